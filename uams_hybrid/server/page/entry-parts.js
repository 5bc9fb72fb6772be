// The small pieces that show a memory wherever it appears.

import { h } from "./dom.js";
import { fullTime, relativeTime, t, term } from "./language.js";
import { link } from "./router.js";
import { projectName } from "./session.js";

export const badge = (tone, label) => h("span.badge", { "data-tone": tone }, label);

export const when = (time) => h("time", { datetime: time, title: fullTime(time) }, relativeTime(time));

export const entryLink = (id, label = h("code", {}, id.slice(0, 8))) =>
  h("a.text", { href: link("entry", { id }) }, label);

export const titleOf = (entry) => entry.title || t("entry.untitled");

export const placeOf = (projectId) => (projectId ? projectName(projectId) : t("project.global"));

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
    entry.disputedBy?.length > 0 && badge("bad", t("entry.disputed")),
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

export const entryFacts = (entry) =>
  facts(
    term("type", entry.memoryType),
    placeOf(entry.projectId),
    entry.aiIdentity,
    when(entry.createdAt),
    entry.confidence === "tentative" && entry.memoryType !== "task" && t("confidence.tentative"),
  );
