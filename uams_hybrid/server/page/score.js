// A hit's score, and the signals that add up to it.

import { h, styled } from "./dom.js";
import { t, term } from "./language.js";

const SMALLEST_SHOWN = 0.005;

/** A score of `full` fills the bar, so that the hits of one search can be compared. */
export function score(hit, full) {
  const parts = Object.entries(hit.signals ?? {})
    .filter(([, part]) => Math.abs(part) >= SMALLEST_SHOWN)
    .sort(([, a], [, b]) => b - a);
  const gains = parts.filter(([, part]) => part > 0);
  // A loss cannot be drawn, so it shortens the gains alike.
  const scale = Math.max(hit.score, 0) / gains.reduce((sum, [, part]) => sum + part, 0) / full;
  const slice = ([signal, part]) =>
    styled(h("span", { "data-signal": signal }), { width: `${100 * part * scale}%` });
  const row = ([signal, part]) =>
    h(
      "li",
      { "data-signal": signal },
      h("span", {}, term("signal", signal)),
      h("span.figure", {}, `${part < 0 ? "−" : "+"}${Math.abs(part).toFixed(2)}`),
    );
  return h(
    "div.score",
    {},
    h(
      "p",
      {},
      h("span", {}, t("score.relevance", { percent: Math.round(100 * hit.relevance) })),
      h("strong.figure", { title: t("score.title") }, hit.score.toFixed(2)),
    ),
    h("div.bar", { "aria-hidden": "true" }, gains.map(slice)),
    h("ul", {}, parts.map(row)),
  );
}
