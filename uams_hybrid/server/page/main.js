// Drawing the view that the address names.

import { setChildren } from "./dom.js";
import { drawHeader } from "./header.js";
import { onShortcut } from "./keyboard.js";
import { t } from "./language.js";
import { link, record, restorePosition, route } from "./router.js";
import { closeSession, openSession, projectIds, projectName, status } from "./session.js";
import { signInForm } from "./sign-in.js";
import { failure } from "./states.js";
import { preferences } from "./storage.js";
import { dropToken, shareBetweenTabs, takeTokenFromAddress, token } from "./token.js";
import audit from "./view-audit.js";
import entry from "./view-entry.js";
import home from "./view-home.js";
import review from "./view-review.js";
import search from "./view-search.js";
import session from "./view-session.js";
import sessions from "./view-sessions.js";
import tasks from "./view-tasks.js";
import tiers from "./view-tiers.js";
import trash from "./view-trash.js";

const VIEWS = { home, search, entry, sessions, session, review, tasks, trash, tiers, audit };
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
    if (error) return show(t("refusal.other"), failure(error, draw));
    wasRefused = false;
  }
  if (!Object.hasOwn(VIEWS, route().view)) {
    const last = preferences.get("project");
    record(link("home", { project: projectIds().includes(last) && last }), { replace: true });
  }
  const { view, parameters } = route();
  if (!parameters.id) preferences.set("project", parameters.project ?? "");
  show(t(`view.${view}`), VIEWS[view](parameters));
  const loaded = Promise.all(Array.from(main.querySelectorAll(".region"), (region) => region.loaded));
  const watch = new AbortController();
  for (const kind of ["wheel", "keydown", "pointerdown"]) addEventListener(kind, () => watch.abort(), watch);
  await loaded;
  if (turn !== latest) return;
  setTitle(main.querySelector("[data-title]")?.dataset.title ?? t(`view.${view}`));
  // Whoever has gone on while a slow part loaded must not be pulled back.
  if (!watch.signal.aborted) restorePosition();
  watch.abort();
}

function setTitle(title) {
  const { q, project } = route().parameters;
  document.title = [q, title, status && project && projectName(project), "uams"].filter(Boolean).join(" · ");
}

function show(title, content) {
  const focused = document.activeElement.id;
  setTitle(title);
  document.querySelector("dialog")?.close();
  document.querySelector(".notice.failed")?.remove();
  drawHeader(draw);
  setChildren(main, content);
  scrollTo(0, 0);
  // On a phone, focusing a field would cover the page with the keyboard.
  const field = matchMedia("(pointer: fine)").matches && main.querySelector("[type=search], [type=password]");
  (document.getElementById(focused) || field || main).focus({ preventScroll: true });
}

addEventListener("hashchange", draw);
addEventListener("keydown", onShortcut);
addEventListener("unauthorized", () => {
  wasRefused = true;
  dropToken();
  draw();
});
draw();
shareBetweenTabs(draw);
