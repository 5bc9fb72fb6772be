// How the memories have aged: their tiers now, by the month in which they were learned.

import { call } from "./api.js";
import { h, styled } from "./dom.js";
import { monthName, number, t } from "./language.js";
import { empty, heading, region } from "./states.js";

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

// One stacked column for each month, or for each year once there are too many months to tell apart.

const LAYERS = ["hot", "warm", "cold", "past"];
const MOST_MONTHS = 48;
const LABELS = 6;

function tierChart(months) {
  const columns = periods(months);
  const top = roundedUp(Math.max(...columns.map((column) => column.added)));
  const labelEvery = Math.ceil(columns.length / LABELS);
  const column = (period, at) => {
    const counts = LAYERS.map((layer) => `${t(`tier.${layer}`)} ${number(period[layer])}`);
    const description = `${period.name}: ${counts.join(" · ")}`;
    const slice = (layer) =>
      period[layer] > 0 &&
      styled(h("span", { "data-tone": layer }), { height: `${(100 * period[layer]) / top}%` });
    const rank = (columns.length - 1 - at) / labelEvery;
    const label = Number.isInteger(rank) && h(rank % 2 ? "small.spare" : "small", {}, period.name);
    return h(
      "div.column",
      { "role": "img", "title": description, "aria-label": description },
      LAYERS.map(slice),
      label,
    );
  };
  const scale = [top, top / 2, 0].map((value) => h("span.figure", {}, number(value)));
  return [
    h(
      "ul.legend",
      {},
      LAYERS.map((layer) => h("li", { "data-tone": layer }, t(`tier.${layer}`))),
    ),
    h(
      "div.chart",
      {},
      h("div.scale", { "aria-hidden": "true" }, scale),
      h("div.columns", {}, columns.map(column)),
    ),
  ];
}

/** The server leaves out months in which nothing was added, and an axis of time must not. */
function periods(months) {
  const ordinal = ({ month }) => 12 * Number(month.slice(0, 4)) + Number(month.slice(5)) - 1;
  const length = ordinal(months.at(-1)) - ordinal(months[0]) < MOST_MONTHS ? 1 : 12;
  const place = (month) => Math.floor(ordinal(month) / length);
  const first = place(months[0]);
  const count = place(months.at(-1)) - first + 1;
  // One wrong date, centuries away, must not squeeze the rest into nothing.
  const places =
    count > MOST_MONTHS
      ? [...new Set(months.map(place))]
      : Array.from({ length: count }, (_, at) => first + at);
  return places.map((at) => {
    const members = months.filter((month) => place(month) === at);
    const sum = (name) => [name, members.reduce((total, month) => total + month[name], 0)];
    const digits = (value, width) => String(value).padStart(width, "0");
    const name =
      length === 1 ? monthName(`${digits(Math.floor(at / 12), 4)}-${digits((at % 12) + 1, 2)}`) : String(at);
    return { name, ...Object.fromEntries([...LAYERS, "added"].map(sum)) };
  });
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= value && top % 2 === 0);
}
