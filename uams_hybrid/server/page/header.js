// The bar at the top: the views, the project, the language, the theme, and who is signed in.

import { h, select, setChildren } from "./dom.js";
import { isChinese, locale, switchLanguage, t, term } from "./language.js";
import { changed, go, link, route } from "./router.js";
import { projectIds, projectName, status } from "./session.js";
import { preferences } from "./storage.js";
import { signOut } from "./token.js";

const TABS = ["search", "conflicts", "tiers", "tasks", "audit"];
const OF_ONE_PROJECT = ["search", "conflicts", "tasks"];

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
    h("span.user.text", {}, `${status.user} · ${term("role", status.role)}`),
    h("button.plain", { onclick: then(signOut) }, t("signOut")),
  ];
  setChildren(
    document.querySelector("header"),
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, t("skip")),
    h("a.brand", { href: link("search") }, "uams"),
    status && h("nav", {}, TABS.map(tab)),
    h("div.tools", {}, status && projectPicker(), language, theme, account),
  );
}

const tab = (view) =>
  h("a", { "href": link(view), "aria-current": view === route().view && "page" }, t(`view.${view}`));

function projectPicker() {
  const { view, parameters } = route();
  const ids = [...new Set([...projectIds(), parameters.project].filter(Boolean))];
  if (!ids.length || !OF_ONE_PROJECT.includes(view)) return null;
  const named = ids.map((id) => [id, projectName(id)]).sort(([, a], [, b]) => a.localeCompare(b, locale()));
  function onchange({ target }) {
    preferences.set("project", target.value);
    go(changed({ project: target.value, page: "" }));
  }
  const attributes = { "id": "project", "aria-label": t("project"), "title": t("project.title"), onchange };
  return select(attributes, [["", t("project.none")], ...named], parameters.project);
}

/** Going back to the system's own theme follows the system again. */
function switchTheme() {
  const page = document.documentElement;
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  page.dataset.theme = page.dataset.theme === other ? "" : other;
  preferences.set("theme", page.dataset.theme);
}
