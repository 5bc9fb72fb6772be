// Memories that disagree, side by side, and the three ways to settle them.

import { action, asking, attempt, field } from "./actions.js";
import { call, scopeOf } from "./api.js";
import { conflictReason } from "./conflict-reason.js";
import { h } from "./dom.js";
import { badge, badges, entryFacts, entryLink, titleOf } from "./entry-parts.js";
import { t, term } from "./language.js";
import { differing } from "./marks.js";
import { pageNumber, paging } from "./paging.js";
import { mayChange } from "./session.js";
import { empty, heading, region, warnings } from "./states.js";

const PER_PAGE = 10;
const SHOWN_CHARACTERS = 4000;

export default function conflictsView({ project }) {
  const list = region(async (reload) => {
    const result = await call("conflicts", scopeOf(project));
    // Resolving the last one of a page must not leave an empty page.
    const start = (Math.min(pageNumber(), Math.ceil(result.count / PER_PAGE)) - 1) * PER_PAGE;
    const shown = result.conflicts.slice(start, start + PER_PAGE);
    return [
      warnings(result.warnings),
      result.count
        ? h("p.summary", {}, t("conflicts.count", { count: result.count }))
        : empty(t("conflicts.none"), t("conflicts.none.advice")),
      await Promise.all(shown.map((conflict) => card(conflict, reload))),
      result.count > PER_PAGE && paging(start + PER_PAGE < result.count),
    ];
  });
  return [heading(t("view.conflicts"), t("conflicts.lead")), list];
}

async function card({ entryIds, kind, reason }, reload) {
  const entries = await Promise.all(entryIds.map((id) => call("get", { entry_id: id })));
  entries.sort((a, b) => new Date(a.createdAt) - new Date(b.createdAt));
  const resolve = (verdict) => call("resolve", { entry_ids: entryIds, ...verdict });
  const settle = (name, verdict) =>
    action(t(`conflicts.${name}`), () =>
      attempt(() => resolve(verdict), t(`conflicts.${name}.done`), reload),
    );
  const mayChangeAll = entries.every((entry) => mayChange(entry.projectId));

  const side = (entry, at) => {
    const [text, other] = [entry, entries.at(at - 1)].map(({ body }) => body.slice(0, SHOWN_CHARACTERS));
    const marked = differing(text, other);
    const isAllTitle = entry.body === entry.title;
    return h(
      "div.side",
      {},
      h("h3", {}, entryLink(entry.entryId, isAllTitle ? marked : titleOf(entry)), badges(entry)),
      !isAllTitle && h("p.text.body", {}, marked, text !== entry.body && "…"),
      entryFacts(entry),
      entry.source && h("p.remark.text", {}, t("conflicts.source", { source: entry.source })),
      mayChange(entry.projectId) && h("div.buttons", {}, settle("keep", { keep: entry.entryId })),
    );
  };
  const merging = () => ({
    title: t("conflicts.merge.question"),
    lead: t("conflicts.merge.lead"),
    fields: mergeFields(entries),
    confirm: t("conflicts.merge.confirm"),
    change: resolve,
    done: t("conflicts.merge.done"),
    reload,
  });
  const why = conflictReason(reason, { isSwapped: entries[0].entryId !== entryIds[0] });
  // A project's entry and a global one have no place in common to be merged into.
  const isOnePlace = new Set(entries.map((entry) => entry.projectId)).size === 1;
  return h(
    "section.card.conflict",
    {},
    h(
      "h2",
      {},
      badge(kind === "contradiction" ? "bad" : "warm", term("kind", kind)),
      h("span.text", {}, why),
    ),
    h("div.sides", {}, entries.map(side)),
    mayChangeAll &&
      h(
        "div.buttons",
        {},
        settle("both", { both: true }),
        isOnePlace && asking(t("conflicts.merge"), merging),
      ),
  );
}

function mergeFields(entries) {
  const text = [...new Set(entries.map((entry) => entry.body))].join("\n\n");
  return [
    field(t("form.title"), h("input", { name: "title", value: entries.at(-1).title })),
    field(t("form.text"), h("textarea", { name: "merge", rows: 7, required: true, autofocus: true }, text)),
  ];
}
