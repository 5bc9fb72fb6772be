// What can be done to a memory. Each change names the revision that is shown, and says first what else it does.

import { action, attempt } from "./actions.js";
import { call, placeIn, seen } from "./api.js";
import { ask, askIfMore } from "./dialog.js";
import { h } from "./dom.js";
import { askToCorrect, placeField } from "./entry-form.js";
import { isTurn, stateOf, titleOf } from "./entry-parts.js";
import { t } from "./language.js";
import { changeablePlaces, mayErase, status } from "./session.js";

/** The words of the question called `name`, and the plan for the rest. */
export const question = (name, plan) => ({
  title: t(`${name}.question`),
  confirm: t(`${name}.confirm`),
  done: t(`${name}.done`),
  previews: true,
  ...plan,
});

const quoted = (entry) => h("p.text.quote", {}, titleOf(entry));

export function entryActions(entry, { inTrash }, reload) {
  const state = stateOf(entry);
  const then = { reload };
  if (entry.covers.length) return status.allProjects && restoring(entry, "rewarm", then);
  if (state === "deleted") return inTrash && [restoring(entry, "restore", then), erasing(entry, then)];
  const pin = entry.pinned ? "unpin" : "pin";
  const change = () => call(pin, { entry_id: entry.entryId, ...seen(entry) });
  return [
    state === "superseded" && restoring(entry, "reinstate", then),
    state === "archived" && restoring(entry, "restore", then),
    (state === "current" || state === "expired") && entry.memoryType !== "handoff" && correcting(entry, then),
    state === "current" && [
      judging(entry, then),
      action(t(pin), () => attempt({ change, done: t(`${pin}.done`), reload })),
      entry.tier !== "hot" && restoring(entry, "rewarm", then),
    ],
    moving(entry, then),
    deleting(entry, then),
  ];
}

export const correcting = (entry, then, key) =>
  action(t("correct"), () => askToCorrect(entry, then), { key, style: key ? "" : ".primary" });

export function deleting(entry, then, key) {
  const change = (_, more) => call("delete", { entry_ids: [entry.entryId], ...seen(entry), ...more });
  const plan = { lead: t("delete.lead"), fields: quoted(entry), change, ...then };
  return action(t("delete"), () => ask(question("delete", plan)), { style: ".danger", key });
}

export function erasing(entry, then) {
  const named = { entry_ids: [entry.entryId], hard: true, ...seen(entry) };
  const change = (_, more) => call("delete", { ...named, ...more });
  const plan = { lead: t("erase.lead"), fields: quoted(entry), isDanger: true, change, ...then };
  return mayErase() && action(t("erase"), () => ask(question("erase", plan)), { style: ".danger" });
}

/** `name` is "restore", "rewarm", "reinstate" or, with a `version`, "revert". */
export function restoring(entry, name, then, { version, shown = quoted(entry) } = {}) {
  const change = ({ both }, more) =>
    call("restore", { name: entry.entryId, version, both: Boolean(both), ...seen(entry), ...more });
  const both = h("label.check", {}, h("input", { type: "checkbox", name: "both" }), t("reinstate.both"));
  const plan = () => question(name, { fields: [shown, name === "reinstate" && both], change, ...then });
  const isPlain = name === "restore" || name === "rewarm";
  return action(t(name), () => (isPlain ? askIfMore({ ...plan(), previews: false }) : ask(plan())));
}

export function moving(entry, then) {
  const places = changeablePlaces().filter((id) => id !== (entry.projectId ?? ""));
  const change = ({ project }, more) =>
    call("move", { entry_id: entry.entryId, ...placeIn(project), ...seen(entry), ...more });
  const plan = () => ({
    lead: t("move.lead"),
    fields: [quoted(entry), placeField("", places)],
    change,
    ...then,
  });
  return places.length > 0 && !entry.session && action(t("move"), () => ask(question("move", plan())));
}

function judging(entry, then) {
  const [name, outcome] = entry.feedback ? ["trust", "helpful"] : ["distrust", "wrong"];
  const change = (_, more) => call("feedback", { entry_id: entry.entryId, outcome, ...seen(entry), ...more });
  const plan = { lead: t(`${name}.lead`), fields: !isTurn(entry) && quoted(entry), change, ...then };
  return action(t(name), () => ask(question(name, plan)));
}
