// Events of the audit log, newest first.

import { h } from "./dom.js";
import { badge, entryLink, placeOf } from "./entry-parts.js";
import { fullTime, t, term } from "./language.js";

const MOST_LINKS = 2;
const TONES = new Map([
  ["refused", "bad"],
  ["accepted", "good"],
]);

/** With `titles`, which are by id, it also says what each event was about. */
export function eventTable(events, titles) {
  const cells = {
    time: (event) => h("time", { datetime: event.timestamp }, fullTime(event.timestamp)),
    who: (event) => [event.aiIdentity, event.user].filter(Boolean).join("@"),
    what: (event) => event.operation && term("operation", event.operation),
    outcome: (event) => [
      badge(TONES.get(event.outcome) ?? "past", term("outcome", event.outcome)),
      event.reason && h("span.remark", {}, term("reason", event.reason)),
    ],
    ...(titles && {
      project: (event) => (event.projectId || event.targetLayer) && placeOf(event.projectId),
      entries: (event) => event.token ?? entries(event, titles),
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

function entries(event, titles) {
  const ids = [...new Set([event.entryId, ...event.relatedIds].filter(Boolean))];
  const named = (id) => h("p.clamped", {}, entryLink(id, Object.hasOwn(titles, id) ? titles[id] : undefined));
  return [
    ids.slice(0, MOST_LINKS).map(named),
    ids.length > MOST_LINKS && h("p.remark", {}, t("more", { count: ids.length - MOST_LINKS })),
  ];
}
