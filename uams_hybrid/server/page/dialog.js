// Making a change: its button, the question before it, and the notice of what came of it.

import { h, setChildren } from "./dom.js";
import { t, term } from "./language.js";
import { refusal } from "./refusal.js";
import { remarks } from "./states.js";

const MOST_NAMED = 5;
const drafts = new Map(); // what was typed into a dialog that was then left, by its `draft`

export const field = (label, control, hint) =>
  h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));

/**
 * Ask, then `change(values, {})`. With `previews`, first show the effects of `change(values, {dry_run})`.
 * `recover(error)` may offer a way on from a refusal, as `{shown, confirm}`.
 */
export function ask(plan) {
  const { title, lead, fields, confirm, isDanger, draft, previews, change, recover, reload } = plan;
  const effects = h("div.effects", { "aria-live": "polite" });
  const problem = h("div.problem", { role: "alert", hidden: true });
  const submit = h(isDanger ? "button.primary.danger" : "button.primary", { onclick: onceOnly }, confirm);
  const cancel = h("button", { type: "button", onclick: onCancel }, t("cancel"));
  const content = [h("h2.text", {}, title), lead && h("p.text", {}, lead), fields, effects, problem];
  const form = h("form", { onsubmit, onkeydown }, content, h("div.buttons", {}, cancel, submit));
  const dialog = h("dialog", { "aria-label": title, onclose }, form);
  const values = () => Object.fromEntries(new FormData(form));
  const initial = values();
  let keepsDraft = true;
  let latest = 0;

  async function preview() {
    const turn = ++latest;
    submit.disabled = true;
    setChildren(effects, h("p.remark", {}, t("effects.loading")));
    const result = await change(values(), { dry_run: true }).catch((error) => error);
    if (turn !== latest) return;
    setChildren(effects, effectList(result.effects));
    if (result instanceof Error) return refuse(result);
    submit.disabled = !(problem.hidden = true);
    if (document.activeElement === cancel && !isDanger) submit.focus();
  }

  async function refuse(error) {
    const isStale = error.details?.code === "changed";
    const offer = await recover?.(error).catch(() => null);
    setChildren(problem, offer?.shown ?? (await refusal(error)));
    problem.hidden = false;
    problem.scrollIntoView({ block: "nearest" });
    submit.textContent = offer?.confirm ?? confirm;
    submit.disabled = isStale && !offer;
    if (isStale) reload();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.disabled) return;
    submit.disabled = true;
    const result = await change(values(), {}).catch((error) => error);
    if (result instanceof Error) return refuse(result);
    keepsDraft = false;
    drafts.delete(draft);
    dialog.close();
    finish(result, plan);
  }

  function onkeydown(event) {
    if (event.key !== "Enter") return;
    if (event.repeat) event.preventDefault();
    else if (event.ctrlKey || event.metaKey) form.requestSubmit();
  }

  function onCancel(event) {
    if (event.detail > 1) return;
    keepsDraft = !problem.hidden;
    dialog.close();
  }

  function onclose() {
    const typed = Object.entries(values()).filter(([name, value]) => value !== initial[name]);
    if (draft) drafts.set(draft, keepsDraft ? typed : []);
    dialog.remove();
  }

  for (const [name, value] of drafts.get(draft) ?? []) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  document.body.append(dialog);
  dialog.showModal();
  if (previews) {
    form.addEventListener("change", preview);
    preview();
  }
}

/** Make the change at once, unless it would do more than the `expected` effects; then ask. */
export async function askIfMore(plan, expected = []) {
  const preview = plan.change({}, { dry_run: true });
  const effects = await preview.then(
    (result) => result.effects,
    () => [],
  );
  if (effects.some(({ kind }) => !expected.includes(kind))) ask({ ...plan, previews: true });
  else await attempt({ ...plan, change: () => preview.then(() => plan.change({}, {})) });
}

const onceOnly = (event) => event.detail > 1 && event.preventDefault();

function effectList(effects = []) {
  const name = ({ text }) => h("li.text", {}, text ?? t("effects.hidden"));
  return [...Map.groupBy(effects, ({ kind }) => kind)].map(([kind, all]) => [
    h("h3", {}, term("effect", kind)),
    h("ul", {}, all.slice(0, MOST_NAMED).map(name)),
    all.length > MOST_NAMED && h("p.remark", {}, t("more", { count: all.length - MOST_NAMED })),
  ]);
}

// Buttons that change something, and the notice of what came of it.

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
async function finish(result, { done, reload, after = reload }) {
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
