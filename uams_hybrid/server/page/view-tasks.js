// The tasks that agents share, in a column for each status.

import { action, asking, attempt, field } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { entryLink, facts, placeOf, when } from "./entry-parts.js";
import { number, relativeTime, t, term } from "./language.js";
import { mayChange, ownName } from "./session.js";
import { empty, heading, region, warnings } from "./states.js";

const STATUSES = ["open", "claimed", "blocked", "done"];
const MOST_DONE = 20;

export default function tasksView({ project }) {
  const board = region(async (reload) => {
    const result = await call("tasks.list", { status: "all", project_id: project });
    const columns = STATUSES.map((status) => column(status, result.tasks, reload));
    return [
      warnings(result.warnings),
      result.count ? h("div.board", {}, columns) : empty(t("tasks.none"), t("tasks.none.advice")),
    ];
  });
  const adding = () => ({
    title: t("tasks.add.question", { place: placeOf(project) }),
    fields: [
      field(t("form.title"), h("input", { name: "title", required: true })),
      field(t("form.details"), h("textarea", { name: "body", rows: 4 })),
    ],
    confirm: t("tasks.add.confirm"),
    change: (values) => call("tasks.add", { ...values, project_id: project, is_global: !project }),
    done: t("tasks.add.done"),
    reload: board.reload,
  });
  const add = mayChange(project) && asking(t("tasks.add"), adding, ".primary");
  return [h("div.top", {}, heading(t("view.tasks"), t("tasks.lead")), add), board];
}

function column(status, all, reload) {
  const tasks = all.filter((task) => task.status === status);
  const byChange = (a, b) => new Date(b.updatedAt) - new Date(a.updatedAt);
  const shown = status === "done" ? tasks.toSorted(byChange).slice(0, MOST_DONE) : tasks;
  return h(
    "section",
    { "data-status": status },
    h("h2", {}, t(`status.${status}`), h("span.figure", {}, number(tasks.length))),
    shown.map((task) => card(task, reload)),
    shown.length < tasks.length &&
      h("p.remark", {}, t("tasks.earlier", { count: tasks.length - shown.length })),
  );
}

function card(task, reload) {
  const lease = task.leaseUntil && t("tasks.lease", { time: relativeTime(task.leaseUntil) });
  return h(
    "article.card.task",
    {},
    h("h3", {}, entryLink(task.entryId, task.title)),
    task.body && h("p.text.snippet", {}, task.body),
    task.note && h("p.text.note", {}, task.note),
    facts(term("type", task.taskType), placeOf(task.projectId), task.owner, lease ?? when(task.updatedAt)),
    mayChange(task.projectId) && h("div.buttons", {}, changes(task, reload)),
  );
}

function changes(task, reload) {
  const change = (method, values) => call(`tasks.${method}`, { task_id: task.entryId, ...values });
  const done = t("tasks.changed");
  const button = (name, method = name) =>
    action(t(`tasks.${name}`), () => attempt(() => change(method), done, reload));
  const question = (name, details) =>
    asking(t(`tasks.${name}`), () => ({ confirm: t(`tasks.${name}.confirm`), done, reload, ...details() }));

  if (task.status === "blocked" || task.status === "done") return button("reopen", "release");
  if (task.status === "claimed" && task.owner !== ownName()) {
    return question("takeBack", () => ({
      title: t("tasks.takeBack.question"),
      lead: t("tasks.takeBack.lead", { owner: task.owner }),
      change: () => change("release", { force: true }),
    }));
  }
  const block = question("block", () => ({
    title: t("tasks.block.question"),
    fields: field(t("form.reason"), h("input", { name: "note", required: true })),
    change: (values) => change("block", values),
  }));
  return [button(task.status === "open" ? "claim" : "release"), button("done"), block];
}
