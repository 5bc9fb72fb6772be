// What a view shows while it loads, when it is empty, and when it fails.

import { ApiError } from "./api.js";
import { h, setChildren } from "./dom.js";
import { t, term } from "./language.js";

const KNOWN_FAILURES = [0, 403, 404, 429];

export const heading = (title, lead) => h("div.heading", {}, h("h1", {}, title), lead && h("p", {}, lead));

export const empty = (title, advice) => h("div.empty", {}, h("h2", {}, title), h("p", {}, advice));

export const warnings = (texts = []) => texts.map((text) => h("p.warning", {}, text));

export function failureTitle(error) {
  if (!(error instanceof ApiError)) console.error(error);
  return term("failure", KNOWN_FAILURES.includes(error.status) ? error.status : "other");
}

export function failure(error, retry) {
  return h(
    "div.empty.failure",
    { role: "alert" },
    h("h2", {}, failureTitle(error)),
    h("p", {}, error.status === 0 ? t("failure.advice") : error.message),
    h("button", { onclick: retry }, t("failure.retry")),
  );
}

/** A part of a view that `load(reload)` fills. What it holds stays until the latest load is done. */
export function region(load) {
  const placeholder = h("div.loading", { role: "status" }, t("loading"));
  const element = h("div.region", { tabindex: -1 }, placeholder);
  let latest = 0;

  async function reload() {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await load(reload).catch((error) => failure(error, reload));
    if (turn !== latest) return;
    const hadFocus = element.contains(document.activeElement);
    setChildren(element, content);
    element.ariaBusy = "false";
    if (hadFocus) element.focus({ preventScroll: true });
  }

  return Object.assign(element, { reload, loaded: reload() });
}
