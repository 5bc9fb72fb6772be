// Searching, and with no query, browsing from the newest memory back.

import { call, changeablePlaces, scopeOf } from "./api.js";
import { action } from "./dialog.js";
import { h, select, styled } from "./dom.js";
import { askToAdd, TYPES } from "./entry-actions.js";
import { badges, entryFacts, entryLink, hasOwnTitle, isTurn, roleAndText, titleOf } from "./entry-parts.js";
import { filteredAway, pageNumber, paging } from "./filters.js";
import { t, term } from "./language.js";
import { highlighted } from "./marks.js";
import { changed, link, record, route } from "./router.js";
import { empty, heading, region, remarks } from "./states.js";

const PER_PAGE = 20;
const PREVIEW_CHARACTERS = 400;
const SPARE = 30; // hits that are asked for in place of those that are left out
const LEAST_RELEVANCE = 0.01;
const MOST_MARKED = 12;

export default function searchView({ project }) {
  const results = region(() => {
    const given = route().parameters;
    return given.q?.trim() ? found(given) : latest(given);
  });
  return [heading(t("view.search"), "", addButton(project)), searchForm(results.reload), results];
}

export const addButton = (project) =>
  changeablePlaces().length > 0 && action(t("add"), () => askToAdd(project), { style: ".primary" });

function filters({ project, type, past, global }) {
  const included = past && { include_superseded: true, include_expired: true, include_archived: true };
  return {
    ...(global ? { scope: "global" } : scopeOf(project)),
    memory_type: type,
    all_users: true,
    ...included,
  };
}

async function found(given) {
  const end = pageNumber() * PER_PAGE;
  // Left to itself, the server goes by meaning too if its model is ready, and does not wait for it.
  const semantic = given.keywords ? false : null;
  const asked = { query: given.q, limit: end + SPARE, explain: true, semantic };
  const [result, named] = await Promise.all([
    call("search", { ...filters(given), ...asked }),
    withId(given.q),
  ]);
  // A turn may be listed only because its session has a hit.
  const all = result.entries.filter((hit) => hit.relevance >= LEAST_RELEVANCE || hit.signals?.keyword > 0);
  const hits = all.slice(end - PER_PAGE, end);
  const summary = t(all.length > end ? "search.best" : "search.found", { count: Math.min(all.length, end) });
  const cards = hits.map((hit) => card(hit, score(hit)));
  return [
    named && listing(t("search.byId"), [card(named)]),
    hits.length > 0 && listing(`${summary} · ${t(`search.mode.${result.mode}`)}`, cards, result.warnings),
    !hits.length && !named && [nothingFound(given), remarks(result.warnings)],
    paging(all.length > end),
  ];
}

/** The memory or session whose id was pasted. A deleted one is found too. */
async function withId(query) {
  const entry_id = query.trim();
  if (!/^\S{6,}$/.test(entry_id) || !/[\d-]|^[a-f]{8}$/.test(entry_id)) return null;
  const asked = call("get", { entry_id, around: 0 }).catch(() => call("history", { entry_id }));
  const result = await asked.catch(() => null);
  return result?.entries.find(({ entryId }) => entryId === result.entryId);
}

function nothingFound({ q, type, global, project }) {
  if (type || global) return filteredAway({ q });
  const wider = project && h("a.button", { href: changed({ project: "" }) }, t("search.everywhere"));
  return empty(t("search.none"), t("search.none.advice"), wider);
}

async function latest(given) {
  const offset = (pageNumber() - 1) * PER_PAGE;
  const asked = { limit: PER_PAGE, offset, tier: given.tier, include_chatter: Boolean(given.chatter) };
  const result = await call("list", { ...filters(given), ...asked });
  const cards = result.entries.map((entry) => card(entry));
  if (cards.length) {
    const summary = t("search.latest", { count: result.total });
    return [listing(summary, cards, result.warnings), paging(offset + result.count < result.total)];
  }
  if (given.type || given.tier || given.global || pageNumber() > 1) return filteredAway();
  const sessions =
    result.chatterLeftOut > 0 && h("a.button", { href: link("sessions") }, t("home.allSessions"));
  return [empty(t("search.empty"), t("search.empty.advice"), sessions), remarks(result.warnings)];
}

const listing = (summary, cards, warnings) => [
  h("div.top", {}, h("p.summary", { role: "status" }, summary), remarks(warnings)),
  h("ol.results", {}, cards),
];

/** A turn opens in its session. Either way the words that matched are marked there. */
function addressOf(entry) {
  const characters = Array.from(entry.snippet ?? "");
  const words = (entry.highlights?.snippet ?? []).map((span) => characters.slice(...span).join(""));
  const mark = [...new Set(words)].slice(0, MOST_MARKED).join(" ");
  const isInPlace = isTurn(entry) && entry.status !== "deleted";
  return link(isInPlace ? "session" : "entry", { id: entry.entryId, at: isInPlace && "1", mark });
}

function card(entry, aside) {
  const shown = entry.snippet ?? entry.body.slice(0, PREVIEW_CHARACTERS);
  const [start, ...rest] = highlighted(shown, entry.highlights?.snippet).flat(2);
  const text = [isTurn(entry) ? roleAndText(start)[1] : start, rest];
  const isTitled = hasOwnTitle(entry);
  const title = isTitled ? highlighted(titleOf(entry), entry.highlights?.title) : text;
  const other = (key, id) => h("p.remark", {}, entryLink(id, t(key)));
  return h(
    "li.card.result",
    {},
    h(
      "div",
      {},
      h(
        isTitled ? "h2.headline" : "h2.headline.untitled",
        {},
        h("a.text", { "href": addressOf(entry), "data-stop": true }, title),
        badges(entry),
      ),
      isTitled && h("p.text.snippet", {}, text),
      entry.via && other("search.via", entry.via),
      entry.replacedBy && other("search.replacedBy", entry.replacedBy),
      entry.disputedBy?.map((id) => other("search.disputedBy", id)),
      entryFacts(entry),
    ),
    aside,
  );
}

// The search box and its filters. They write to the address, from which the results are read.

const TIERS = ["hot", "warm", "cold"];
const TYPING_MILLISECONDS = 200;

function searchForm(onChange) {
  const given = route().parameters;
  const choice = (name, values) =>
    select(
      { name, "aria-label": t(`search.${name}`), "onchange": apply },
      [["", t(`search.${name}.any`)], ...values.map((value) => [value, term(name, value)])],
      given[name],
    );
  const check = (name) =>
    h(
      "label.check",
      { title: t(`search.${name}.title`) },
      h("input", { type: "checkbox", name, value: "1", checked: Boolean(given[name]), onchange: apply }),
      t(`search.${name}`),
    );
  const box = h("input", {
    "type": "search",
    "name": "q",
    "value": given.q,
    "placeholder": t("search.placeholder"),
    "aria-label": t("search.label"),
    "autocomplete": "off",
    // Half-typed pinyin is not a query.
    "oninput": (event) => event.isComposing || typed(),
    "oncompositionend": typed,
  });
  const forBrowsing = h("span.group", {}, choice("tier", TIERS), check("chatter"));
  const forSearching = h("span.group", {}, check("keywords"));
  const types = choice("type", [...TYPES, "handoff"]);
  const form = h(
    "form.search",
    { role: "search", onsubmit: apply },
    box,
    h("div.filters", {}, types, forBrowsing, forSearching, check("past"), check("global")),
  );
  let timer;
  let isTyping = false;

  function showFilters() {
    forBrowsing.hidden = Boolean(box.value.trim());
    forSearching.hidden = !forBrowsing.hidden;
  }

  function typed() {
    clearTimeout(timer);
    timer = setTimeout(() => form.isConnected && apply(), TYPING_MILLISECONDS);
  }

  /** One run of typing is one step for the back button. */
  function apply(event) {
    event?.preventDefault();
    clearTimeout(timer);
    const unchecked = { keywords: "", global: "", chatter: "", past: "", page: "" };
    const address = changed({ ...unchecked, ...Object.fromEntries(new FormData(form)) });
    record(address, { replace: isTyping || address === location.hash });
    isTyping = !event;
    showFilters();
    onChange();
  }

  showFilters();
  return form;
}

// A hit's score, and the signals that add up to it.

const SMALLEST_SHOWN = 0.005;

/** The bar is as long as the hit is relevant, and shared among the signals that speak for it. */
function score(hit) {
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
