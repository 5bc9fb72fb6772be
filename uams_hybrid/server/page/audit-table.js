// Events of the audit log, newest first.

import { h } from "./dom.js";
import { badge, entryLink, placeOf } from "./entry-parts.js";
import { fullTime, t, term } from "./language.js";

const MOST_LINKS = 3;
const TONES = new Map([
  ["refused", "bad"],
  ["accepted", "good"],
]);

export function eventTable(events, { namesEntries }) {
  const cells = {
    time: (event) => h("time", { datetime: event.timestamp }, fullTime(event.timestamp)),
    who: (event) => [event.aiIdentity, event.user].filter(Boolean).join("@"),
    what: (event) => event.operation && term("operation", event.operation),
    outcome: (event) => [
      badge(TONES.get(event.outcome) ?? "past", term("outcome", event.outcome)),
      event.reason && h("span.remark", {}, term("reason", event.reason)),
    ],
    ...(namesEntries && {
      project: (event) => (event.projectId || event.targetLayer) && placeOf(event.projectId),
      entries,
    }),
  };
  const row = (event) =>
    h(
      "tr",
      {},
      Object.entries(cells).map(([name, cell]) => h(`td.text.${name}`, {}, cell(event))),
    );
  const head = h(
    "tr",
    {},
    Object.keys(cells).map((name) => h("th", { scope: "col" }, t(`audit.${name}`))),
  );
  return h(
    "div.card.sheet",
    {},
    h("table.events", {}, h("thead", {}, head), h("tbody", {}, events.toReversed().map(row))),
  );
}

function entries(event) {
  const ids = [...new Set([event.entryId, ...event.relatedIds].filter(Boolean))];
  return [
    ids.slice(0, MOST_LINKS).map((id) => [entryLink(id), " "]),
    ids.length > MOST_LINKS && `+${ids.length - MOST_LINKS}`,
  ];
}
