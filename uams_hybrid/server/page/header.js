// The bar beside every view: the project, the views, the language, the theme, and who is signed in.

import { projectIds, projectName, signOut, status } from "./api.js";
import { h, select, setChildren } from "./dom.js";
import { isChinese, locale, switchLanguage, t, term } from "./language.js";
import { changed, go, link, route } from "./router.js";
import { preferences } from "./storage.js";

const TABS = ["home", "search", "sessions", "review", "tasks", "trash", "tiers", "audit"];
const UNDER = { entry: "search", session: "sessions" };

export function drawHeader(redraw) {
  const page = document.documentElement;
  page.lang = locale();
  page.dataset.theme = preferences.get("theme") ?? "";
  const then = (change) => () => {
    change();
    redraw();
  };
  const language = h(
    "button.plain",
    { id: "language", lang: isChinese() ? "en" : "zh-Hans", onclick: then(switchLanguage) },
    isChinese() ? "English" : "中文",
  );
  const theme = h("button.plain", {
    "id": "theme",
    "title": t("theme"),
    "aria-label": t("theme"),
    "onclick": switchTheme,
  });
  const account = status && [
    h("button.plain", { onclick: then(signOut) }, t("signOut")),
    h("span.user.text", {}, `${status.user} · ${term("role", status.role)}`),
  ];
  setChildren(
    document.querySelector("header"),
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, t("skip")),
    h("a.brand", { href: link("home") }, "uams"),
    status && [projectPicker(), h("nav", {}, TABS.map(tab))],
    h("div.tools", {}, language, theme, account),
  );
}

const currentTab = () => (Object.hasOwn(UNDER, route().view) ? UNDER[route().view] : route().view);

const tab = (view) =>
  h("a", { "href": link(view), "aria-current": view === currentTab() && "page" }, t(`view.${view}`));

function projectPicker() {
  const { view, parameters } = route();
  const ids = [...new Set([...projectIds(), parameters.project].filter(Boolean))];
  const named = ids.map((id) => [id, projectName(id)]).sort(([, a], [, b]) => a.localeCompare(b, locale()));
  const onchange = ({ target: { value: project } }) =>
    go(view === currentTab() ? changed({ project, page: "" }) : link(currentTab(), { project }));
  const attributes = { "id": "project", "aria-label": t("project"), "title": t("project.title"), onchange };
  return ids.length > 0 && select(attributes, [["", t("project.all")], ...named], parameters.project);
}

/** Going back to the system's own theme follows the system again. */
function switchTheme() {
  const page = document.documentElement;
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  page.dataset.theme = page.dataset.theme === other ? "" : other;
  preferences.set("theme", page.dataset.theme);
}
