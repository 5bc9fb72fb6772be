// Searching, and with no query, browsing from the newest memory back.

import { call, scopeOf } from "./api.js";
import { h } from "./dom.js";
import { badges, entryFacts, entryLink, titleOf } from "./entry-parts.js";
import { t } from "./language.js";
import { highlighted } from "./marks.js";
import { pageNumber, paging } from "./paging.js";
import { route } from "./router.js";
import { score } from "./score.js";
import { searchForm } from "./search-form.js";
import { projectIds } from "./session.js";
import { empty, region, warnings } from "./states.js";

const PER_PAGE = 20;
const PREVIEW_CHARACTERS = 400;

export default function searchView() {
  const results = region(() => {
    const given = route().parameters;
    return given.q?.trim() ? found(given) : latest(given);
  });
  return [h("h1.unseen", {}, t("view.search")), searchForm(results.reload), results];
}

function filters({ project, type, past }) {
  const included = past && { include_superseded: true, include_expired: true, include_archived: true };
  return { ...scopeOf(project), memory_type: type, all_users: true, ...included };
}

async function found(given) {
  const end = pageNumber() * PER_PAGE;
  const asked = { query: given.q, limit: end + 1, explain: true, semantic: Boolean(given.meaning) };
  const result = await call("search", { ...filters(given), ...asked });
  const hits = result.entries.slice(end - PER_PAGE, end);
  const full = Math.max(...result.entries.map((hit) => hit.score));
  const count = Math.min(result.count, end);
  const summary = t(result.count > end ? "search.best" : "search.found", { count });
  return [
    warnings(result.warnings),
    hits.length
      ? listing(
          `${summary} · ${t(`search.mode.${result.mode}`)}`,
          hits.map((hit) => card(hit, score(hit, full))),
        )
      : empty(t("search.none"), t(hasProjectsLeftOut(given) ? "search.none.global" : "search.none.advice")),
    paging(result.count > end),
  ];
}

async function latest(given) {
  const offset = (pageNumber() - 1) * PER_PAGE;
  const asked = { limit: PER_PAGE, offset, tier: given.tier, include_chatter: Boolean(given.chatter) };
  const result = await call("list", { ...filters(given), ...asked });
  return [
    warnings(result.warnings),
    result.count
      ? listing(
          t("search.latest", { count: result.total }),
          result.entries.map((entry) => card(entry)),
        )
      : nothingListed(given),
    paging(offset + result.count < result.total),
  ];
}

const hasProjectsLeftOut = (given) => !given.project && projectIds().length > 0;

function nothingListed(given) {
  if (given.type || given.tier || pageNumber() > 1) return empty(t("search.none"), t("search.none.filters"));
  return empty(
    t("search.empty"),
    t(hasProjectsLeftOut(given) ? "search.empty.global" : "search.empty.advice"),
  );
}

const listing = (summary, cards) => [h("p.summary", { role: "status" }, summary), h("ol.results", {}, cards)];

function card(entry, aside) {
  const text = entry.snippet ?? entry.body.slice(0, PREVIEW_CHARACTERS);
  const title = entryLink(entry.entryId, highlighted(titleOf(entry), entry.highlights?.title));
  return h(
    "li.card.result",
    {},
    h(
      "div",
      {},
      h("h2", {}, title, badges(entry)),
      text !== entry.title && h("p.text.snippet", {}, highlighted(text, entry.highlights?.snippet)),
      entry.via && h("p.remark", {}, t("search.via"), entryLink(entry.via)),
      entry.disputedBy?.map((id) => h("p.remark", {}, t("search.disputedBy"), entryLink(id))),
      entryFacts(entry),
    ),
    aside,
  );
}
