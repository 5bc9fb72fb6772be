// How the memories have aged: their tiers now, by the month in which they were learned.

import { call } from "./api.js";
import { h } from "./dom.js";
import { monthName, number, t } from "./language.js";
import { empty, heading, region } from "./states.js";
import { LAYERS, tierChart } from "./tier-chart.js";

const TIERS = ["hot", "warm", "cold"];
const OTHER_COUNTS = ["pinned", "digestCount", "superseded", "expired", "archived", "deleted"];

export default function tiersView() {
  const content = region(async () => {
    const stats = await call("stats", { quick: true });
    if (!stats.entryCount) return empty(t("search.empty"), t("search.empty.advice"));
    const months = stats.growth
      .filter(({ month }) => month)
      .map((month) => ({ ...month, past: month.added - month.hot - month.warm - month.cold }));
    const count = (name) =>
      h("div", {}, h("dt", {}, t(`tiers.${name}`)), h("dd.figure", {}, number(stats[name])));
    return [
      h(
        "div.tiles",
        {},
        TIERS.map((tier) => tile(tier, stats[tier])),
      ),
      h("section.card", {}, h("h2", {}, t("tiers.chart")), tierChart(months), table(months)),
      h("dl.card.counts", {}, OTHER_COUNTS.map(count)),
    ];
  });
  return [heading(t("view.tiers"), t("tiers.lead")), content];
}

const tile = (tier, count) =>
  h(
    "div.card.tile",
    { "data-tone": tier },
    h("h2", {}, t(`tier.${tier}`)),
    h("strong.figure", {}, number(count)),
    h("p.remark", {}, t(`tiers.${tier}`)),
  );

function table(months) {
  const names = [t("tiers.month"), ...LAYERS.map((layer) => t(`tier.${layer}`)), t("tiers.total")];
  const row = (month) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, monthName(month.month)),
      [...LAYERS, "total"].map((name) => h("td.figure", {}, number(month[name]))),
    );
  const head = h(
    "tr",
    {},
    names.map((name) => h("th", { scope: "col" }, name)),
  );
  const rows = h("table", {}, h("thead", {}, head), h("tbody", {}, months.toReversed().map(row)));
  return h("details", {}, h("summary", {}, t("tiers.table")), h("div.sheet", {}, rows));
}
