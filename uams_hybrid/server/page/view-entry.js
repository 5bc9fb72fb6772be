// One memory: its text, its fields, what can be done with it, and its history.

import { call, mayChange } from "./api.js";
import { eventTable } from "./audit-table.js";
import { action, notify } from "./dialog.js";
import { h } from "./dom.js";
import { deleting, entryActions, moving, restoring } from "./entry-actions.js";
import {
  badge,
  badges,
  entryFacts,
  entryLink,
  facts,
  hasOwnTitle,
  isTurn,
  roleAndText,
  stateOf,
  statusBadge,
  titleOf,
  when,
} from "./entry-parts.js";
import { fullTime, t, term } from "./language.js";
import { difference } from "./marks.js";
import { richText } from "./rich-text.js";
import { link, wordsToMark } from "./router.js";
import { region } from "./states.js";
import { taskActions, taskFacts } from "./task-parts.js";

export default function entryView({ id }) {
  return region(async (reload) => {
    const history = await call("history", { entry_id: id ?? "" }).catch((error) => digestInstead(id, error));
    const entry = history.entries.find(({ entryId }) => entryId === history.entryId);
    if (entry.status === "deleted" && !history.inTrash) return erased(history);
    const task = await taskOf(entry);
    const actions = task
      ? [taskActions(task, reload), moving(entry, { reload }), deleting(entry, { reload })]
      : entryActions(entry, history, reload);
    const newer = history.entries.filter(({ entryId }) => entry.supersededBy.includes(entryId));
    const [title, text] = titleAndText(entry);
    const article = h(
      "article.card",
      { "data-title": titleOf(entry) },
      h("h1", {}, h("span.text", {}, title), task && statusBadge(task), badges(entry)),
      task ? taskFacts(task) : entryFacts(entry),
      newer.map((one) => h("p.warning", {}, t("entry.replacedBy"), entryLink(one.entryId, titleOf(one)))),
      entry.status === "deleted" &&
        h("p.warning", {}, t("entry.inTrash", { time: fullTime(entry.updatedAt) })),
      entry.feedback && h("p.warning", {}, term("entry.feedback", entry.feedback)),
      text && richText(text, wordsToMark()),
      task?.note && h("p.text.quote", {}, task.note),
      h("div.buttons", {}, mayChange(entry.projectId) && actions, conversation(entry), copyLink()),
    );
    return h(
      "div.entry",
      {},
      h("div", {}, article, historySections(history, entry, reload)),
      h("aside", {}, h("dl", {}, fields(entry, task))),
    );
  });
}

/** A digest has no history of its own. */
async function digestInstead(id, error) {
  if (error.status !== 404) throw error;
  const digest = await call("get", { entry_id: id });
  return { entryId: digest.entryId, entries: [digest], events: [], versions: [] };
}

async function taskOf(entry) {
  if (!/^tasks[/\\]/.test(entry.path)) return null;
  const { tasks } = await call("tasks.list", { status: "all", project_id: entry.projectId });
  return tasks.find(({ entryId }) => entryId === entry.entryId);
}

/** Nothing is said twice: a title that only starts the text gives way to the kind of memory. */
function titleAndText(entry) {
  if (isTurn(entry)) {
    const [role, text] = roleAndText(entry.body);
    return [t(`turn.${role}`), text];
  }
  if (entry.body.trim() === entry.title) return [entry.title, ""];
  return [hasOwnTitle(entry) ? titleOf(entry) : term("type", entry.memoryType), entry.body];
}

function erased(history) {
  const title = h("h1", {}, t("entry.gone"), badge("past", t("state.deleted")));
  const article = h("article.card", {}, title, h("p.remark", {}, t("entry.gone.lead")));
  return h("div.entry", {}, h("div", {}, article, historySections(history, {}, null)));
}

function conversation(entry) {
  const isSaid = isTurn(entry) || entry.source?.startsWith("said in turn ");
  const href = link("session", { id: entry.entryId, at: "1" });
  return isSaid && entry.status !== "deleted" && h("a.button", { href }, t("entry.inSession"));
}

function fields(entry, task) {
  const links = (ids) => ids.length > 0 && ids.map((id) => [entryLink(id), " "]);
  const values = {
    subject: entry.subject,
    tags: entry.tags.length > 0 && entry.tags.map((tag) => h("span.tag.text", {}, tag)),
    source: entry.source,
    confidence: !task && !entry.session && term("confidence", entry.confidence),
    tier: !task && term("tier", entry.tier),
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

function copyLink() {
  const copy = () =>
    navigator.clipboard.writeText(location.href).then(
      () => notify(t("entry.copy.done")),
      () => notify(t("entry.copy.failed"), h("p", {}, location.href)),
    );
  // There is no clipboard on a page that came over plain HTTP from another machine.
  return navigator.clipboard && action(t("entry.copy"), copy, { style: ".plain" });
}

// A memory's past: what it replaced and was replaced by, its versions in git, and who did what to it.

const MOST_COMPARED = 50;

function historySections({ entries, versions, events }, entry, reload) {
  const section = (title, content) => h("section", {}, h("h2", {}, t(title)), content);
  const list = (items) => h("ol.timeline", {}, items);
  const links = entries.map((link, at) => [link, entries[at - 1], link === entry]).reverse();
  const earlier = versions.filter((version) => whole(version) !== whole(entry)).slice(0, MOST_COMPARED);
  return [
    entries.length > 1 &&
      section("history.chain", list(links.slice(0, MOST_COMPARED).map((link) => chainLink(...link)))),
    earlier.length > 0 &&
      section("history.versions", list(earlier.map((version) => fileVersion(version, entry, reload)))),
    events.length > 0 && section("history.events", eventTable(events)),
  ];
}

const whole = (one) => (hasOwnTitle(one) ? `${one.title}\n${one.body}` : one.body);

const compared = (a, b) =>
  a.title === b.title ? difference(a.body, b.body) : difference(whole(a), whole(b));

function changes(entry, earlier) {
  // An erased one has no text to compare with.
  if (!earlier?.body || !entry.body) return entry.body !== entry.title && h("p.text.snippet", {}, entry.body);
  const names = ["memoryType", "subject", "source", "confidence", "tags"];
  const changed = names.filter((name) => String(entry[name]) !== String(earlier[name]));
  const line = (name) => {
    const [before, after] = [earlier, entry].map((one) => String(one[name] ?? ""));
    return h("p.text.remark", {}, t(`field.${name}`), " ", h("del", {}, before), " ", h("ins", {}, after));
  };
  return [whole(entry) !== whole(earlier) && compared(earlier, entry), changed.map(line)];
}

function chainLink(entry, earlier, isShown) {
  const state = stateOf(entry);
  const title = isShown ? t("history.this") : entryLink(entry.entryId, titleOf(entry));
  return h(
    "li",
    { "aria-current": isShown && "true" },
    h("h3", {}, title, badge(state === "current" ? "good" : "past", term("state", state))),
    changes(entry, earlier),
    facts(entry.aiIdentity, when(entry.createdAt)),
  );
}

/** The difference is what restoring the version would do to the present text. */
function fileVersion(old, entry, reload) {
  const changed = () => compared(entry, old);
  return h(
    "li",
    {},
    facts(when(old.timestamp), h("code", {}, old.version)),
    changed(),
    mayChange(entry.projectId) &&
      restoring(entry, "revert", { reload }, { version: old.version, shown: changed() }),
  );
}
