// Buttons that change something, the questions that they ask first, and the notice of what came of it.

import { h, setChildren } from "./dom.js";
import { t } from "./language.js";
import { failureTitle } from "./states.js";

const NOTICE_MILLISECONDS = 8000;

export function notify(text, details = [], { isFailure = false } = {}) {
  const close = h("button.plain", { "aria-label": t("close"), "onclick": () => notice.remove() }, "×");
  const lines = [h("strong", {}, text), details.map((detail) => h("p", {}, detail))];
  const notice = h(isFailure ? "div.notice.failed" : "div.notice", {}, h("div", {}, lines), close);
  setChildren(document.getElementById("notices"), notice);
  if (!isFailure && !details.length) setTimeout(() => notice.remove(), NOTICE_MILLISECONDS);
}

/** Do `change`, say `done` or why not, and `reload`: a refusal mostly means that someone else was quicker. */
export async function attempt(change, done, reload) {
  try {
    notify(done, (await change()).warnings);
  } catch (error) {
    notify(failureTitle(error), [error.message], { isFailure: true });
    if (error.status === 0) return;
  }
  await reload();
}

/** A button that does not start again while `run` is under way. */
export function action(label, run, style = "") {
  const button = h(`button${style}`, { type: "button", onclick }, label);
  async function onclick() {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await run().finally(() => (button.ariaDisabled = null));
  }
  return button;
}

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** Ask first, then `change(values)`. After a refusal the dialog stays, so that nothing typed is lost. */
export function ask({ title, lead, fields = [], confirm, change, done, reload }) {
  const problem = h("p.warning", { role: "alert", hidden: true });
  const submit = h("button.primary", {}, confirm);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, t("cancel"));
  const content = [h("h2", {}, title), lead && h("p", {}, lead), fields, problem];
  const form = h("form", { onsubmit }, content, h("div.buttons", {}, cancel, submit));
  const dialog = h("dialog", { "aria-label": title, "onclose": () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const result = await change(Object.fromEntries(new FormData(form)));
      dialog.close();
      notify(done, result.warnings);
      reload();
    } catch (error) {
      problem.textContent = error.message || failureTitle(error);
      problem.hidden = submit.disabled = false;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
}

/** A button that opens such a dialog. */
export const asking = (label, question, style = "") =>
  h(`button${style}`, { type: "button", onclick: () => ask(question()) }, label);
