// What needs a person: learned rules, conflicts, and memories whose code is gone. Keys work through it.

import { call, mayChange, scopeOf, seen } from "./api.js";
import { action, ask, askIfMore, attempt, field } from "./dialog.js";
import { h, setChildren } from "./dom.js";
import { correcting, deleting, question } from "./entry-actions.js";
import {
  badge,
  badges,
  entryFacts,
  entryLink,
  facts,
  hasOwnTitle,
  placeOf,
  titleOf,
  when,
} from "./entry-parts.js";
import { number, t, term, word } from "./language.js";
import { differing } from "./marks.js";
import { inline, richText } from "./rich-text.js";
import { link } from "./router.js";
import { heading, region, remarks } from "./states.js";

const CARDS = { rules: ruleCard, conflicts: conflictCard, code: codeCard };
export const KINDS = Object.keys(CARDS);
const AT_ONCE = 5;

export default function reviewView({ project, kind }) {
  const keys = h("p.remark.keys", {}, h("kbd", {}, "j"), h("kbd", {}, "k"), t("review.keys"));
  const sections = KINDS.map((name) => section(name, project, name === kind));
  return [heading(t("view.review"), t("review.lead"), keys), sections];
}

function section(kind, project, isWanted) {
  const count = h("span.count.figure", {});
  let limit = AT_ONCE;
  const list = region(
    async (reload) => {
      const result = await call("review", { kind, limit, ...scopeOf(project) });
      const waiting = new Set(result.items);
      const showCount = () => setChildren(count, number(result.total - result.count + waiting.size));
      const idsOf = (item) => item.entries.map(({ entryId }) => entryId);

      /** A settled card leaves a line in its place, and the keys go on to the next one. */
      async function settled(item, element) {
        waiting.delete(item);
        const all = [...document.querySelectorAll(".review")];
        const line = item.rule?.text ?? titleOf(item.entries[0]);
        element.replaceWith(h("p.settled.text.clamped", {}, line));
        showCount();
        // Another conflict of one of its memories is no longer as it is shown.
        const isTied = [...waiting].some((other) => idsOf(other).some((id) => idsOf(item).includes(id)));
        if (isTied || (!waiting.size && result.count < result.total)) await reload();
        const left = document.querySelectorAll(".review");
        left[Math.min(all.indexOf(element), left.length - 1)]?.focus();
      }

      function card(item) {
        const element = h(`article.card.review.${kind}`, { "tabindex": 0, "data-stop": true });
        return setChildren(element, CARDS[kind](item, { reload, after: () => settled(item, element) }));
      }

      const more = () => ((limit += 2 * AT_ONCE), reload());
      showCount();
      return [
        remarks(result.warnings),
        result.total ? result.items.map(card) : h("p.settled", {}, t(`review.${kind}.none`)),
        result.count < result.total && h("div.paging", {}, action(t("review.more"), more)),
      ];
    },
    { waiting: word(`review.${kind}.loading`) },
  );
  const title = h("h2", { "data-start": isWanted }, t(`review.${kind}`), count);
  return h("section.queue", {}, title, h("p.remark", {}, t(`review.${kind}.lead`)), list);
}

function ruleCard({ rule }, then) {
  const answer = (verdict, more) =>
    call("rules", { [verdict]: [rule.ruleId], project_id: rule.projectId, ...seen(rule), ...more });
  const settle = (name, options) =>
    action(t(name), () => attempt({ change: () => answer(name), done: t(`${name}.done`), ...then }), options);
  const reword = () => {
    const text = h("textarea", { name: "wording", rows: 4, required: true }, rule.text);
    const plan = { fields: field(t("form.text"), text), draft: `rule ${rule.ruleId}`, previews: false };
    ask(question("reword", { ...plan, change: (typed) => answer("accept", typed), ...then }));
  };
  const [turn] = rule.turnIds;
  const buttons = [
    settle("accept", { key: "a" }),
    action(t("reword"), reword, { key: "e" }),
    settle("reject", { key: "x", style: ".danger" }),
  ];
  const isSure = rule.state !== "doubtful";
  return [
    h("h3.text", {}, inline(rule.text), badge(isSure ? "good" : "past", term("rule", rule.state))),
    facts(
      rule.isGlobal ? t("project.all") : placeOf(rule.projectId),
      when(rule.saidAt),
      turn && h("a", { href: link("session", { id: turn, at: "1" }) }, t("entry.inSession")),
    ),
    mayChange(rule.projectId) && h("div.buttons", {}, buttons),
  ];
}

function codeCard({ entries: [entry], goneFromCode }, then) {
  const change = () => call("acknowledge", { entry_id: entry.entryId, ...seen(entry) });
  const holds = action(t("holds"), () => attempt({ change, done: t("holds.done"), ...then }), { key: "a" });
  const lost = ([name, path]) => [h("code.tag.text", {}, name), path && ["→ ", h("code.tag.text", {}, path)]];
  const names = goneFromCode.map(([name]) => name);
  return [
    h(
      "h3",
      {},
      entryLink(entry.entryId, hasOwnTitle(entry) ? titleOf(entry) : term("type", entry.memoryType)),
    ),
    h("div.whole", {}, richText(entry.body, names, { opensThere: false })),
    h("p.remark", {}, t("review.gone"), goneFromCode.map(lost)),
    entryFacts(entry),
    mayChange(entry.projectId) &&
      h("div.buttons", {}, holds, correcting(entry, then, "e"), deleting(entry, then, "x")),
  ];
}

// Memories that disagree, side by side, and the three ways to settle them.

const SHOWN_CHARACTERS = 4000;

function conflictCard({ conflict: { entryIds, kind, reason }, entries }, then) {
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
