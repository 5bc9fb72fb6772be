// What is shown of a task, and what can be done with it, on the board and on its own page.

import { call, ownName, seen } from "./api.js";
import { action, ask, attempt, field } from "./dialog.js";
import { h } from "./dom.js";
import { facts, placeOf, when } from "./entry-parts.js";
import { relativeTime, t, term } from "./language.js";

export function taskFacts(task) {
  const lease = task.leaseUntil && t("tasks.lease", { time: relativeTime(task.leaseUntil) });
  return facts(
    term("type", task.taskType),
    placeOf(task.projectId),
    task.owner,
    lease ?? when(task.updatedAt),
  );
}

export function taskActions(task, reload) {
  const done = t("tasks.changed");
  const send = (method, values) =>
    call(`tasks.${method}`, { task_id: task.entryId, ...seen(task), ...values });
  const atOnce = (name, method, values) =>
    action(t(`tasks.${name}`), () => attempt({ change: () => send(method, values), done, reload }));
  // Each of these replaces the note, so the present one is shown and can stay.
  const withNote = (name, method, values) => {
    const note = () => h("input", { name: "note", value: task.note, required: name === "block" });
    const plan = () => ({
      title: t(`tasks.${name}.question`),
      lead: name === "takeBack" && t("tasks.takeBack.lead", { owner: task.owner }),
      fields: [
        h("p.text.quote", {}, task.title),
        field(t(name === "block" ? "form.reason" : "form.note"), note()),
      ],
      confirm: t(`tasks.${name}.confirm`),
      draft: `task ${task.entryId}`,
      change: (typed) => send(method, { ...typed, ...values }),
      done,
      reload,
    });
    return action(t(`tasks.${name}`), () => ask(plan()));
  };

  if (task.status === "blocked" || task.status === "done") return withNote("reopen", "release");
  if (task.status === "claimed" && task.owner !== ownName()) {
    return withNote("takeBack", "release", { force: true });
  }
  return [
    task.status === "open"
      ? atOnce("claim", "claim")
      : [atOnce("renew", "claim", { renew: true }), withNote("release", "release")],
    withNote("done", "done"),
    withNote("block", "block"),
  ];
}
