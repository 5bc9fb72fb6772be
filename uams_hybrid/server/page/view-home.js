// The first view: the projects, what waits for review, and the latest work.

import { call, scopeOf } from "./api.js";
import { h } from "./dom.js";
import { facts, placeOf, when } from "./entry-parts.js";
import { number, t } from "./language.js";
import { link } from "./router.js";
import { empty, heading, region } from "./states.js";
import { KINDS } from "./view-review.js";
import { addButton } from "./view-search.js";
import { days, noSessions } from "./view-sessions.js";

const MOST_PROJECTS = 8;
const MOST_RECENT = 8;

export default function homeView({ project }) {
  const waiting = h("div.waiting", {});
  const content = region(
    async () => {
      const [{ projects }, recent] = await Promise.all([
        call("projects"),
        call("timeline", { ...scopeOf(project), all_users: true, limit: MOST_RECENT }),
      ]);
      if (!projects.length) return empty(t("home.empty"), t("home.empty.advice"));
      // Looking for conflicts takes longest, so it starts last and nothing waits for it.
      waiting.replaceChildren(...KINDS.map((kind) => tile(kind, project)));
      const cards = (some) =>
        h(
          "ul.projects",
          {},
          some.map((one) => projectCard(one, project)),
        );
      const rest = projects.slice(MOST_PROJECTS);
      const all = h("a", { href: link("sessions") }, t("home.allSessions"));
      return [
        h("h2", {}, t("home.projects")),
        cards(projects.slice(0, MOST_PROJECTS)),
        rest.length > 0 && h("details", {}, h("summary", {}, t("more", { count: rest.length })), cards(rest)),
        h("h2", {}, t("home.waiting")),
        waiting,
        h("div.top", {}, h("h2", {}, t("home.recent")), recent.count > 0 && all),
        recent.count ? days(recent.items) : noSessions(),
      ];
    },
    { style: ".home" },
  );
  return [heading(project ? placeOf(project) : t("view.home"), "", addButton(project)), content];
}

function projectCard({ projectId, memories, sessions, activeAt, aiIdentity }, chosen) {
  const global = link("search", { project: "", global: "1" });
  const own = (view) => link(view, { project: projectId });
  const href = projectId ? link("home", { project: projectId === chosen ? "" : projectId }) : global;
  return h(
    "li.card.project",
    { "aria-current": projectId === chosen && "true" },
    h("h3.clamped", {}, h("a.text", { href, "data-stop": true }, placeOf(projectId))),
    facts(
      h("a", { href: projectId ? own("search") : global }, t("home.memories", { count: memories })),
      sessions > 0 && h("a", { href: own("sessions") }, t("home.sessions", { count: sessions })),
    ),
    facts(activeAt ? when(activeAt) : t("home.idle"), aiIdentity),
  );
}

function tile(kind, project) {
  const figure = h("strong.figure", {}, "…");
  const element = h("a.card", { href: link("review", { kind }) }, figure, t(`review.${kind}`));
  call("review", { kind, limit: 1, ...scopeOf(project) }).then(
    ({ total }) => {
      figure.textContent = number(total);
      element.classList.toggle("due", total > 0);
    },
    () => (figure.textContent = "?"),
  );
  return element;
}
