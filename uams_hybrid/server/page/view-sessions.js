// The timeline: each day's sessions, handoffs and saved memories, across agents and projects.

import { call, scopeOf } from "./api.js";
import { h } from "./dom.js";
import { badge, facts, placeOf } from "./entry-parts.js";
import { dayFilter, filteredAway, filterForm, pageNumber, paging, period, textFilter } from "./filters.js";
import { dayName, t, term, timeOfDay } from "./language.js";
import { inline } from "./rich-text.js";
import { link, route } from "./router.js";
import { empty, heading, region, remarks } from "./states.js";

const PER_PAGE = 20;
const MOST_FILES = 4;
const LATEST = " — latest request: "; // in a goal, before what a long session was asked last

export default function sessionsView() {
  const list = region(async () => {
    const { project, agent, file, ...given } = route().parameters;
    const filters = { author: agent, file, ...period(given) };
    const offset = (pageNumber() - 1) * PER_PAGE;
    const asked = { ...filters, ...scopeOf(project), all_users: true, limit: PER_PAGE, offset };
    const result = await call("timeline", asked);
    if (!result.total) return Object.values(filters).some(Boolean) ? filteredAway() : noSessions();
    return [remarks(result.warnings), days(result.items), paging(offset + result.count < result.total)];
  });
  const controls = [textFilter("agent"), textFilter("file"), dayFilter("since"), dayFilter("until")];
  return [heading(t("view.sessions"), t("sessions.lead")), filterForm(controls, list.reload), list];
}

export const noSessions = () => empty(t("sessions.none"), t("sessions.none.advice"));

export const days = (items) =>
  [...Map.groupBy(items, (item) => dayName(item.startedAt))].map(([day, own]) =>
    h("section.day", {}, h("h3", {}, day), h("ol.card.rows", {}, own.map(row))),
  );

function row(item) {
  const isSession = item.kind === "session";
  const href = link(isSession ? "session" : "entry", { id: item.entryId });
  const file = (path) => h("code.tag.text", { title: path }, path.split("/").at(-1));
  const [goal, latest] = item.goal.split(LATEST);
  const more = item.files.length - MOST_FILES;
  return h(
    isSession ? "li.row.work" : "li.row.work.saved",
    {},
    h("time.figure", { datetime: item.startedAt }, timeOfDay(item.startedAt)),
    h(
      "div",
      {},
      h(
        "h4",
        {},
        h("a.text", { href, "data-stop": true }, inline(goal)),
        !isSession && badge("past", term("type", item.kind)),
        item.unfinished && badge("warm", t("sessions.unfinished")),
        item.unattended && badge("past", t("sessions.unattended")),
      ),
      latest && h("p.text.clamped.remark", {}, t("sessions.latest", { request: latest })),
      item.outcome && h("p.text.snippet", {}, inline(item.outcome)),
      item.files.length > 0 &&
        h("p.remark", {}, item.files.slice(0, MOST_FILES).map(file), more > 0 && t("more", { count: more })),
      facts(
        item.aiIdentity,
        placeOf(item.projectId),
        item.branch,
        isSession && t("sessions.turns", { count: item.turns }),
        item.moreSaved > 0 &&
          h("a", { href: link("search") }, t("sessions.moreSaved", { count: item.moreSaved })),
      ),
    ),
  );
}
