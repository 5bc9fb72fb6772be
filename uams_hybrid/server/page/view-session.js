// A session as a conversation: its turns, edits and failures, and what memory told its agent.

import { call, mayChange, seen, status } from "./api.js";
import { action, ask, notify } from "./dialog.js";
import { h } from "./dom.js";
import { question } from "./entry-actions.js";
import { badge, badges, entryLink, facts, placeOf, roleAndText, titleOf } from "./entry-parts.js";
import { fullTime, t, term, timeOfDay, word } from "./language.js";
import { refusal } from "./refusal.js";
import { inline, richText } from "./rich-text.js";
import { go, link, wordsToMark } from "./router.js";
import { region } from "./states.js";

const EACH_SIDE = 60;
const OPENING = 5; // turns, among which is the prompt that names the session
const MOST_TOLD = 1000;
const FOLDED_FROM = 1500; // characters of a turn
const OPEN_UP_TO = 4; // memories that were told at once

/** With `at`, the turn `id` was asked for, and is marked. */
export default function sessionView({ id, at }) {
  return region(async (reload) => {
    const found = await call("get", { entry_id: id ?? "", around: EACH_SIDE });
    const turns = found.entries.filter((entry) => entry.session);
    if (!turns.length) return location.replace(link("entry", { id }));
    const name = turns[0].session;
    const [{ told, session }, opening] = await Promise.all([
      call("told", { session: name, limit: MOST_TOLD }).catch(() => ({ told: [] })),
      found.earlier ? call("get", { entry_id: name, around: OPENING }).catch(() => found) : found,
    ]);
    // A learned rule is not among the turns that it came from.
    const chosen = found.entries.find(({ entryId }) => entryId === found.entryId);
    const isChosen = (turn) => at && (turn === chosen || chosen.source?.includes(turn.entryId));
    const list = h("ol.conversation", {});
    const drawn = new Map();
    const more = { earlier: found.earlier, later: found.later };

    function draw() {
      const made = (key, make) => drawn.get(key) ?? drawn.set(key, make()).get(key);
      const before = Map.groupBy(told, (one) => placeOfTelling(one, turns, more));
      const tellings = (place) => (before.get(place) ?? []).map((one) => made(one, () => telling(one)));
      const items = turns.flatMap((turn, place) => [
        ...tellings(place),
        made(turn.entryId, () => turnItem(turn, isChosen(turn))),
      ]);
      list.replaceChildren(
        ...[moreItem("earlier"), ...items, ...tellings(turns.length), moreItem("later")].flat(),
      );
    }

    function moreItem(side) {
      const load = () =>
        extend(side).catch(async (error) => notify("", await refusal(error), { isFailure: true }));
      return more[side] ? h("li.paging", {}, action(t(`session.${side}`, { count: more[side] }), load)) : [];
    }

    async function extend(side) {
      const edge = turns.at(side === "earlier" ? 0 : -1).entryId;
      const next = await call("get", { entry_id: edge, around: 2 * EACH_SIDE });
      const place = next.entries.findIndex(({ entryId }) => entryId === edge);
      if (side === "earlier") turns.unshift(...next.entries.slice(0, place));
      else turns.push(...next.entries.slice(place + 1));
      more[side] = next[side];
      const { top } = drawn.get(edge).getBoundingClientRect();
      draw();
      scrollBy(0, drawn.get(edge).getBoundingClientRect().top - top);
      drawn.get(edge).focus({ preventScroll: true });
    }

    draw();
    const count = found.earlier + turns.length + found.later;
    return [
      top(
        opening.entries.filter((entry) => entry.session),
        count,
        reload,
      ),
      !told.length && h("p.remark", {}, t(session ? "told.nothing" : "told.elsewhere")),
      list,
    ];
  });
}

function top(turns, count, reload) {
  const [first] = turns;
  const prompt = turns.find((turn) => roleAndText(turn.body)[0] === "user") ?? first;
  const title = roleAndText(prompt.body)[1].trim().split("\n", 1)[0].slice(0, 200);
  const mayDelete = status.role === "admin" || first.session.endsWith(`@${status.user}`);
  const about = [first.aiIdentity, placeOf(first.projectId), first.branch, fullTime(first.createdAt)];
  return h(
    "div.top",
    { "data-title": title },
    h("div.heading", {}, h("h1.text.clamped", {}, title), facts(...about, t("sessions.turns", { count }))),
    mayChange(first.projectId) && mayDelete && deletion(first, reload),
  );
}

/** It deletes the turns that the question counted, and is refused if the session has gone on since. */
function deletion(turn, reload) {
  const lead = h("p", {}, t("session.delete.lead"));
  let counted = [];
  async function change(_, more) {
    const named = { session: turn.entryId, ...(more.dry_run ? more : { yes: true, ...seen(...counted) }) };
    const result = await call("delete", named);
    counted = result.deleted;
    lead.textContent = t("session.delete.count", { count: result.count });
    return result;
  }
  const plan = { fields: lead, change, reload, after: () => go(link("sessions")) };
  return action(t("session.delete"), () => ask(question("session.delete", plan)), { style: ".danger" });
}

/** The place of the turn before which it stands: just after its prompt, or else by its time. */
function placeOfTelling({ promptId, time }, turns, more) {
  const prompt = turns.findIndex(({ entryId }) => entryId === promptId);
  if (prompt >= 0) return prompt + 1;
  const next = turns.findIndex(({ createdAt }) => new Date(createdAt) >= new Date(time));
  if (next < 0) return more.later ? null : turns.length;
  return next === 0 && more.earlier ? null : next;
}

function turnItem(turn, isChosen) {
  const [role, text] = roleAndText(turn.body);
  const isOutput = ["edit", "failed", "passed"].includes(role);
  const words = isChosen ? wordsToMark() : [];
  const body = richText(isOutput ? `~~~~~~\n${text}\n~~~~~~` : text, words);
  const name = role === "assistant" && turn.aiIdentity ? turn.aiIdentity : t(`turn.${role}`);
  const time = h("time", { datetime: turn.createdAt, title: t("turn.open") }, timeOfDay(turn.createdAt));
  const unfold = h(
    "button.plain",
    { onclick: () => (body.classList.remove("folded"), unfold.remove()) },
    t("turn.all"),
  );
  const isFolded = !isChosen && text.length > FOLDED_FROM;
  body.classList.toggle("folded", isFolded);
  const marks = { "aria-current": isChosen && "true", "data-start": isChosen && !body.querySelector("mark") };
  return h(
    "li.turn",
    { "data-role": role, "tabindex": -1, "data-stop": !isOutput, ...marks },
    h("p.speaker", {}, h("strong.text", {}, name), entryLink(turn.entryId, time), badges(turn)),
    turn.memoryType === "handoff" && h("h3.text", {}, titleOf(turn)),
    body,
    isFolded && unfold,
  );
}

function telling({ kind, memories }) {
  const title = t("told.title", { kind: term("told.kind", kind), count: memories.length });
  const list = h("ul", {}, memories.map(toldMemory));
  return h(
    "li.told",
    {},
    h("details", { open: memories.length <= OPEN_UP_TO }, h("summary", {}, title), list),
  );
}

function toldMemory({ entryId, text, state, reasonCode, shared }) {
  const why = [
    word(`told.why.${reasonCode}`) ?? t("told.why.none"),
    shared.length > 0 && t("told.shares", { words: shared.join(", ") }),
  ];
  return h(
    "li",
    {},
    h(
      "p",
      {},
      text && entryLink(entryId, inline(roleAndText(text)[1])),
      state && badge("bad", term("state", state)),
    ),
    facts(...why),
  );
}
