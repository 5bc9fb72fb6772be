// The tasks that agents share, in a column for each status.

import { call, changeablePlaces, mayChange, placeIn, scopeOf } from "./api.js";
import { action, ask, field } from "./dialog.js";
import { h } from "./dom.js";
import { placeField } from "./entry-actions.js";
import { entryLink } from "./entry-parts.js";
import { number, t } from "./language.js";
import { empty, heading, region, remarks } from "./states.js";
import { taskActions, taskFacts } from "./task-parts.js";

const STATUSES = ["open", "claimed", "blocked", "done"];
const MOST_DONE = 20;

export default function tasksView({ project }) {
  const board = region(async (reload) => {
    const result = await call("tasks.list", { status: "all", ...scopeOf(project) });
    const columns = STATUSES.map((status) => column(status, result.tasks, reload));
    return [
      remarks(result.warnings),
      result.count ? h("div.board", {}, columns) : empty(t("tasks.none"), t("tasks.none.advice")),
    ];
  });
  const adding = () => ({
    title: t("tasks.add"),
    fields: [
      field(t("form.title"), h("input", { name: "title", required: true })),
      field(t("form.details"), h("textarea", { name: "body", rows: 4 })),
      placeField(project),
    ],
    confirm: t("tasks.add.confirm"),
    draft: "task",
    change: ({ project, ...values }) => call("tasks.add", { ...values, ...placeIn(project) }),
    done: ({ outcome }) => t(outcome === "duplicate" ? "tasks.add.duplicate" : "tasks.add.done"),
    reload: board.reload,
  });
  const add =
    changeablePlaces().length > 0 && action(t("tasks.add"), () => ask(adding()), { style: ".primary" });
  return [heading(t("view.tasks"), t("tasks.lead"), add), board];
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
    shown.length < tasks.length && h("p.remark", {}, t("more", { count: tasks.length - shown.length })),
  );
}

const card = (task, reload) =>
  h(
    "article.card.task",
    {},
    h("h3.headline", {}, entryLink(task.entryId, task.title)),
    task.body && h("p.text.snippet", {}, task.body),
    task.note && h("p.text.quote", {}, task.note),
    taskFacts(task),
    mayChange(task.projectId) && h("div.buttons", {}, taskActions(task, reload)),
  );
