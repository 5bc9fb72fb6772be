// The small pieces that show a memory wherever it appears.

import { projectName } from "./api.js";
import { h } from "./dom.js";
import { fullTime, relativeTime, t, term } from "./language.js";
import { link } from "./router.js";

const TURN = /^(user|assistant|automated|edit|failed|passed|plan): /;
const TONES = { open: "past", claimed: "cold", blocked: "bad", done: "good" };

export const badge = (tone, label) => h("span.badge", { "data-tone": tone }, label);

export const statusBadge = (task) => badge(TONES[task.status], t(`status.${task.status}`));

export const when = (time) => h("time", { datetime: time, title: fullTime(time) }, relativeTime(time));

export const entryLink = (id, label = h("code", {}, id.slice(0, 8))) =>
  h("a.text", { href: link("entry", { id }) }, label);

export const titleOf = (entry) =>
  entry.status === "deleted" && !entry.body ? t("entry.gone") : entry.title || t("entry.untitled");

export const placeOf = (projectId) => (projectId ? projectName(projectId) : t("project.global"));

export const isTurn = (entry) => Boolean(entry.session) && entry.memoryType !== "handoff";

/** A stored turn starts with its role. One that was imported from a chat may have none. */
export function roleAndText(text) {
  const [start = "", role = "other"] = text.match(TURN) ?? [];
  return [role, text.slice(start.length)];
}

/** Tell a title that says something from one that only repeats the start of the text. */
export const hasOwnTitle = (entry) =>
  entry.title.endsWith("…")
    ? !entry.body.trimStart().startsWith(entry.title.slice(0, -1))
    : entry.body.trimStart().split("\n", 1)[0].trim() !== entry.title;

/** "current", or why the agents no longer see it. */
export function stateOf(entry) {
  if (entry.status === "deleted" || entry.status === "archived") return entry.status;
  if (entry.supersededBy.length) return "superseded";
  return entry.validUntil && new Date(entry.validUntil) <= Date.now() ? "expired" : "current";
}

export function badges(entry) {
  const state = stateOf(entry);
  return [
    state !== "current" && badge("past", term("state", state)),
    entry.feedback && badge("bad", term("state", entry.feedback)),
    entry.disputedBy?.length > 0 && badge("bad", t("entry.disputed")),
    entry.goneFromCode?.length > 0 && badge("warm", t("entry.codeGone")),
    entry.pinned && badge("good", t("entry.pinned")),
    entry.tier !== "hot" && badge(entry.tier, term("tier", entry.tier)),
  ];
}

export const facts = (...items) =>
  h(
    "p.facts",
    {},
    items.filter(Boolean).map((item) => h("span.text", {}, item)),
  );

export const entryFacts = (entry, ...more) =>
  facts(
    isTurn(entry)
      ? t("entry.turn", { role: t(`turn.${roleAndText(entry.body)[0]}`) })
      : term("type", entry.memoryType),
    placeOf(entry.projectId),
    entry.aiIdentity,
    when(entry.createdAt),
    entry.confidence === "tentative" &&
      !entry.session &&
      entry.memoryType !== "task" &&
      t("confidence.tentative"),
    ...more,
  );
