// Searching, and with no query, browsing from the newest memory back.

import { action } from "./actions.js";
import { call, scopeOf } from "./api.js";
import { h } from "./dom.js";
import { askToAdd } from "./entry-form.js";
import { badges, entryFacts, entryLink, hasOwnTitle, isTurn, roleAndText, titleOf } from "./entry-parts.js";
import { filteredAway } from "./filters.js";
import { t } from "./language.js";
import { highlighted } from "./marks.js";
import { pageNumber, paging } from "./paging.js";
import { changed, link, route } from "./router.js";
import { score } from "./score.js";
import { searchForm } from "./search-form.js";
import { changeablePlaces } from "./session.js";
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
