// Buttons that change something, and the notice of what came of it.

import { h, setChildren } from "./dom.js";
import { t } from "./language.js";
import { refusal } from "./refusal.js";
import { remarks } from "./states.js";

const NOTICE_MILLISECONDS = 8000;

export function notify(text, details = [], { isFailure = false } = {}) {
  const close = h("button.plain", { "aria-label": t("close"), "onclick": () => notice.remove() }, "×");
  const content = h("div", {}, text && h("strong", {}, text), details);
  const notice = h(isFailure ? "div.notice.failed" : "div.notice", {}, content, close);
  const leave = () => (notice.querySelector("[open]") ? null : notice.remove());
  setChildren(document.getElementById("notices"), notice);
  if (!isFailure) setTimeout(leave, NOTICE_MILLISECONDS);
}

/** Say what came of a change, and go on. `done` is a text, or gives one for the result. */
export async function finish(result, { done, reload, after = reload }) {
  notify(typeof done === "function" ? done(result) : done, remarks(result.warnings));
  await after(result);
}

/** Do a `change` that needs no question. A refusal mostly means that someone else was quicker. */
export async function attempt(plan) {
  let result;
  try {
    result = await plan.change({});
  } catch (error) {
    notify("", await refusal(error), { isFailure: true });
    return error.status === 0 || plan.reload();
  }
  return finish(result, plan);
}

/** A button that does not start again while `run` is under way. In a card, `key` presses it too. */
export function action(label, run, { style = "", key } = {}) {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  const button = h(`button${style}`, { "type": "button", "aria-keyshortcuts": key, onclick }, label, hint);
  async function onclick(event) {
    // The second click of a double click may land on what took the first one's place.
    if (button.ariaDisabled || event.detail > 1) return;
    button.ariaDisabled = "true";
    await Promise.resolve(run()).finally(() => (button.ariaDisabled = null));
  }
  return button;
}
