// Drawing the view that the address names.

import {
  closeSession,
  dropToken,
  openSession,
  projectIds,
  projectName,
  setToken,
  shareBetweenTabs,
  status,
  takeTokenFromAddress,
  token,
} from "./api.js";
import { field } from "./dialog.js";
import { h, setChildren } from "./dom.js";
import { drawHeader } from "./header.js";
import { t } from "./language.js";
import { go, link, record, restorePosition, route } from "./router.js";
import { failure } from "./states.js";
import { preferences } from "./storage.js";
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

// Asking for a token.

function signInForm(wasRefused, onToken) {
  const input = h("input", { type: "password", autocomplete: "off", required: true });
  function onsubmit(event) {
    event.preventDefault();
    // The whole link that `uams ui` prints will do too.
    setToken(input.value.trim().split("#token=").at(-1));
    onToken();
  }
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", {}, t("signIn.title")),
    h("p", {}, t("signIn.lead")),
    wasRefused && h("p.warning", { role: "alert" }, t("signIn.refused")),
    field(t("signIn.token"), input),
    h("button.primary", {}, t("signIn.button")),
  );
}

// Shortcuts: "/" for the search box, the arrows or j and k to walk a list, and the keys on a card's buttons.

const STEPS = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1 };

function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog")) return;
  const box = document.querySelector("input[type=search]");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const stops = [...document.querySelectorAll("input[type=search], [data-stop]")];
  const here = event.target.closest("input[type=search], [data-stop]");
  const keyed = [...(here?.querySelectorAll("[aria-keyshortcuts]") ?? [])];
  const button = keyed.find((one) => one.getAttribute("aria-keyshortcuts") === event.key);

  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    if (box) box.select();
    else go(link("search"));
    box?.focus();
  } else if (button) {
    event.preventDefault();
    // A key that is held down must not settle one card after another.
    if (!event.repeat) button.click();
  } else if (Object.hasOwn(STEPS, event.key) && (event.key.startsWith("Arrow") ? here && box : !isTyping)) {
    // Elsewhere the arrows still scroll.
    event.preventDefault();
    const inSight = stops.find((stop) => stop !== box && stop.getBoundingClientRect().bottom > 0);
    (here ? stops[stops.indexOf(here) + STEPS[event.key]] : inSight)?.focus();
  }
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
