// A hit's score, and the signals that add up to it.

import { h, styled } from "./dom.js";
import { t, term } from "./language.js";

const SMALLEST_SHOWN = 0.005;

/** The bar is as long as the hit is relevant, and shared among the signals that speak for it. */
export function score(hit) {
  const parts = Object.entries(hit.signals ?? {})
    .filter(([, part]) => Math.abs(part) >= SMALLEST_SHOWN)
    .sort(([, a], [, b]) => b - a);
  const gains = parts.filter(([, part]) => part > 0);
  const scale = hit.relevance / gains.reduce((sum, [, part]) => sum + part, 0);
  const slice = ([signal, part]) =>
    styled(h("span", { "data-signal": signal }), { width: `${100 * part * scale}%` });
  const row = ([signal, part]) =>
    h(
      "li",
      { "data-signal": signal },
      h("span", {}, term("signal", signal)),
      h("span.figure", {}, `${part < 0 ? "−" : "+"}${Math.abs(part).toFixed(2)}`),
    );
  const total = h("p", {}, t("score.total"), h("strong.figure", {}, hit.score.toFixed(2)));
  const summary = h(
    "summary",
    { title: t("score.title") },
    t("score.relevance", { percent: Math.round(100 * hit.relevance) || "<1" }),
    h("span.bar", { "aria-hidden": "true" }, gains.map(slice)),
  );
  return h("details.score", {}, summary, h("ul", {}, parts.map(row)), total);
}
