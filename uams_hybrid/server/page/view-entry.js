// One memory: its text, its fields, what can be done with it, and its history.

import { action, asking, attempt, notify } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { historySections } from "./entry-history.js";
import { badges, entryFacts, entryLink, stateOf, titleOf } from "./entry-parts.js";
import { fullTime, t, term } from "./language.js";
import { mayChange, status } from "./session.js";
import { region } from "./states.js";

export default function entryView({ id }) {
  return region(async (reload) => {
    const history = await call("history", { entry_id: id }).catch((error) => digestInstead(id, error));
    const entry = history.entries.find(({ entryId }) => entryId === history.entryId);
    const text =
      entry.status === "deleted" ? h("p.remark", {}, t("entry.inTrash")) : h("p.text.body", {}, entry.body);
    const article = h(
      "article.card",
      {},
      h("h1", {}, h("span.text", {}, titleOf(entry)), badges(entry)),
      entryFacts(entry),
      entry.supersededBy.map((newer) => h("p.warning", {}, t("entry.replacedBy"), entryLink(newer))),
      text,
      h("div.buttons", {}, mayChange(entry.projectId) && changes(entry, reload), copyLink()),
    );
    return h(
      "div.entry",
      {},
      h("div", {}, article, historySections(history, entry, reload)),
      h("aside", {}, h("dl", {}, fields(entry))),
    );
  });
}

/** A digest has no history of its own. */
async function digestInstead(id, error) {
  if (error.status !== 404) throw error;
  const digest = await call("get", { entry_id: id });
  return { entryId: digest.entryId, entries: [digest], events: [], versions: [] };
}

function fields(entry) {
  const links = (ids) => ids.length > 0 && ids.map((id) => [entryLink(id), " "]);
  const values = {
    subject: entry.subject,
    tags: entry.tags.length > 0 && entry.tags.map((tag) => h("span.tag.text", {}, tag)),
    source: entry.source,
    confidence: term("confidence", entry.confidence),
    tier: term("tier", entry.tier),
    digest: entry.digestId && entry.digestId !== entry.entryId && entryLink(entry.digestId),
    covers: links(entry.covers),
    compatibleWith: links(entry.compatibleWith),
    forkOf: entry.forkOf && entryLink(entry.forkOf),
    userId: entry.userId,
    session: entry.session,
    externalId: entry.externalId,
    createdAt: fullTime(entry.createdAt),
    updatedAt: entry.updatedAt !== entry.createdAt && fullTime(entry.updatedAt),
    validUntil: entry.validUntil && fullTime(entry.validUntil),
    entryId: h("code", {}, entry.entryId),
    path: h("code", {}, entry.path),
  };
  return Object.entries(values).map(
    ([name, value]) => value && [h("dt", {}, t(`field.${name}`)), h("dd.text", {}, value)],
  );
}

function changes(entry, reload) {
  const state = stateOf(entry);
  const id = entry.entryId;
  const button = (name, method, parameters) =>
    action(t(`entry.${name}`), () =>
      attempt(() => call(method, parameters), t(`entry.${name}.done`), reload),
    );
  const restore = (name) => button(name, "restore", { name: id });
  if (entry.covers.length) return status.allProjects && restore("rewarm");
  if (state === "deleted") return restore("restore");

  const deletion = () => ({
    title: t("entry.delete.question"),
    lead: t("entry.delete.lead"),
    confirm: t("entry.delete"),
    change: () => call("delete", { entry_ids: [id] }),
    done: t("entry.delete.done"),
    reload,
  });
  const pin = entry.pinned ? "unpin" : "pin";
  return [
    (state === "archived" || state === "superseded") && restore("restore"),
    state === "current" && button(pin, pin, { entry_id: id }),
    state === "current" && entry.tier !== "hot" && restore("rewarm"),
    asking(t("entry.delete"), deletion, ".danger"),
  ];
}

function copyLink() {
  const copy = () =>
    navigator.clipboard.writeText(location.href).then(
      () => notify(t("entry.copy.done")),
      () => notify(t("entry.copy.failed"), [location.href]),
    );
  // There is no clipboard on a page that came over plain HTTP from another machine.
  return navigator.clipboard && action(t("entry.copy"), copy);
}
