// Memories that disagree, side by side, and the three ways to settle them.

import { action, attempt } from "./actions.js";
import { call, seen } from "./api.js";
import { ask, askIfMore, field } from "./dialog.js";
import { h } from "./dom.js";
import { question } from "./entry-actions.js";
import { badge, badges, entryFacts, entryLink, hasOwnTitle, titleOf } from "./entry-parts.js";
import { t, term } from "./language.js";
import { differing } from "./marks.js";
import { mayChange } from "./session.js";

const SHOWN_CHARACTERS = 4000;

export function conflictCard({ conflict: { entryIds, kind, reason }, entries }, then) {
  const resolve = (verdict) => call("resolve", { entry_ids: entryIds, ...seen(...entries), ...verdict });
  const mayChangeAll = entries.every((entry) => mayChange(entry.projectId));

  const side = (entry, at) => {
    const [text, other] = [entry, entries.at(at - 1)].map(({ body }) => body.slice(0, SHOWN_CHARACTERS));
    const marked = [differing(text, other), text !== entry.body && "…"];
    const change = (_, more) => resolve({ keep: entry.entryId, ...more });
    const keep = () => askIfMore(question("keep", { change, ...then }), ["superseded"]);
    return h(
      "div.side",
      {},
      h("h3", {}, entryLink(entry.entryId, hasOwnTitle(entry) ? titleOf(entry) : marked), badges(entry)),
      hasOwnTitle(entry) && h("p.text.whole", {}, marked),
      entryFacts(entry),
      entry.source && h("p.remark.text", {}, t("conflicts.source", { source: entry.source })),
      mayChange(entry.projectId) && h("div.buttons", {}, action(t("keep"), keep, { key: String(at + 1) })),
    );
  };
  const both = () => attempt({ change: () => resolve({ both: true }), done: t("both.done"), ...then });
  const merge = () => {
    const plan = { lead: t("merge.lead"), fields: mergeFields(entries), draft: `merge ${entryIds}` };
    ask(question("merge", { ...plan, previews: false, change: resolve, ...then }));
  };
  // A project's entry and a global one have no place in common to be merged into.
  const isOnePlace = new Set(entries.map((entry) => entry.projectId)).size === 1;
  const why = inWords(reason, { isSwapped: entries[0].entryId !== entryIds[0] });
  const kindBadge = badge(kind === "contradiction" ? "bad" : "warm", term("kind", kind));
  const buttons = [
    action(t("both"), both, { key: "b" }),
    isOnePlace && action(t("merge"), merge, { key: "m" }),
  ];
  return [
    h("p.why", {}, kindBadge, h("span.text", {}, why)),
    h("div.sides", {}, entries.map(side)),
    mayChangeAll && h("div.buttons", {}, buttons),
  ];
}

/** The text starts empty, since neither side is known to be right. Either can be taken as a start. */
function mergeFields(entries) {
  const text = h("textarea", { name: "merge", rows: 5, required: true, autofocus: true });
  const take = (entry) => {
    text.value += `${text.value && "\n\n"}${entry.body}`;
    text.focus();
  };
  const side = (entry) =>
    h(
      "div.present",
      {},
      h("p.text.snippet", {}, entry.body),
      action(t("merge.take"), () => take(entry)),
    );
  return [
    h("div.sides", {}, entries.map(side)),
    field(t("form.text"), text),
    field(t("form.title"), h("input", { name: "title", placeholder: t("form.title.hint") })),
  ];
}

/** The server says it in English, and quotes the two in the order of their ids. */
function inWords(reason, { isSwapped }) {
  const [, ...quotes] = reason.match(/^"(.*)" against "(.*)"$/s) ?? [];
  if (quotes.length) {
    const [first, second] = isSwapped ? quotes.reverse() : quotes;
    return t("conflicts.against", { first, second });
  }
  const [, type, subject] = reason.match(/^both are the current (\S+) on "(.*)"$/s) ?? [];
  if (type) return t("conflicts.sameSubject", { type: term("type", type).toLowerCase(), subject });
  if (reason.startsWith("both replace ")) return t("conflicts.bothReplace");
  if (reason.startsWith("two clones each ")) return t("conflicts.clones");
  return reason === "both say the same" ? t("conflicts.same") : reason;
}
