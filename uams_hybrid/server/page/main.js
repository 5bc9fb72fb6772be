// Drawing the view that the address names.

import { setChildren } from "./dom.js";
import { drawHeader } from "./header.js";
import { onShortcut } from "./keyboard.js";
import { t } from "./language.js";
import { link, record, restorePosition, route } from "./router.js";
import { closeSession, openSession, projectIds, status } from "./session.js";
import { signInForm } from "./sign-in.js";
import { failure } from "./states.js";
import { preferences } from "./storage.js";
import { setToken, shareBetweenTabs, takeTokenFromAddress, token } from "./token.js";
import audit from "./view-audit.js";
import conflicts from "./view-conflicts.js";
import entry from "./view-entry.js";
import search from "./view-search.js";
import tasks from "./view-tasks.js";
import tiers from "./view-tiers.js";

const VIEWS = { search, entry, conflicts, tiers, tasks, audit };
const main = document.querySelector("main");
let wasRefused = false;
let latest = 0;

async function draw() {
  const turn = ++latest;
  if (takeTokenFromAddress() || !token()) closeSession();
  if (!token()) return show(t("signIn.title"), signInForm(wasRefused, draw));
  if (!status) {
    drawHeader(draw);
    const error = await openSession().catch((caught) => caught);
    if (turn !== latest) return;
    if (error) return show(t("failure.other"), failure(error, draw));
    wasRefused = false;
  }
  if (!Object.hasOwn(VIEWS, route().view))
    record(link("search", { project: firstProject() }), { replace: true });
  const { view, parameters } = route();
  show(t(`view.${view}`), VIEWS[view](parameters));
  await main.querySelector(".region").loaded;
  if (turn === latest) restorePosition();
}

function show(title, content) {
  const focused = document.activeElement.id;
  document.title = `${title} · uams`;
  document.querySelector("dialog")?.close();
  setChildren(document.getElementById("notices"));
  drawHeader(draw);
  setChildren(main, content);
  // On a phone, focusing a field would cover the page with the keyboard.
  const field = matchMedia("(pointer: fine)").matches && main.querySelector("input");
  (document.getElementById(focused) || field || main).focus({ preventScroll: true });
}

/** The project that was chosen last time, or else the one at hand, or the only one. */
function firstProject() {
  const ids = projectIds();
  const wanted = [preferences.get("project"), status.currentProjectId, ids.length === 1 && ids[0]];
  return wanted.find((id) => id === "" || ids.includes(id));
}

addEventListener("hashchange", draw);
addEventListener("keydown", onShortcut);
addEventListener("unauthorized", () => {
  wasRefused = true;
  setToken("");
  draw();
});
draw();
shareBetweenTabs(draw);
