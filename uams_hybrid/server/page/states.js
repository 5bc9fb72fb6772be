// What a view shows while it loads, when it is empty, and when it fails.

import { h, setChildren } from "./dom.js";
import { t } from "./language.js";
import { reason } from "./refusal.js";

export const heading = (title, lead, ...tools) =>
  h("div.top", {}, h("div.heading", {}, h("h1", {}, title), lead && h("p", {}, lead)), tools);

export const empty = (title, advice, ...more) =>
  h("div.empty", {}, h("h2", {}, title), advice && h("p", {}, advice), more);

/** The server's warnings. They are in English and meant for a terminal, so they stay folded. */
export const remarks = (texts = []) =>
  texts.length > 0 &&
  h(
    "details.remarks",
    {},
    h("summary", {}, t("remarks", { count: texts.length })),
    texts.map((text) => h("p.text", { lang: "en" }, text)),
  );

export function failure(error, retry) {
  const [sentence, details] = reason(error);
  const again = h("button", { onclick: retry }, t("retry"));
  return h("div.empty.failure", { role: "alert" }, h("h2", {}, sentence), details, again);
}

/** A part of a view that `load(reload)` fills. What it holds stays until the latest load is done. */
export function region(load, { style = "", waiting = t("loading") } = {}) {
  const placeholder = h("div.loading", { role: "status" }, waiting);
  const element = h(`div.region${style}`, { tabindex: -1 }, placeholder);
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
