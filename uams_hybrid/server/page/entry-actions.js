// What can be done to a memory. Each change names the revision that is shown, and says first what else it does.

import { ApiError, call, changeablePlaces, mayErase, placeIn, seen, status } from "./api.js";
import { action, ask, askIfMore, attempt, field } from "./dialog.js";
import { h, select } from "./dom.js";
import { entryFacts, hasOwnTitle, isTurn, placeOf, roleAndText, stateOf, titleOf } from "./entry-parts.js";
import { t, term } from "./language.js";
import { difference } from "./marks.js";
import { refusal } from "./refusal.js";
import { go, link } from "./router.js";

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

// Adding a memory and correcting one.

export const TYPES =
  "note decision preference architecture protocol bug build deployment hardware task audit".split(" ");

const BY_A_PERSON = "user-stated";

export function placeField(chosen, places = changeablePlaces()) {
  const options = places.map((id) => [id, placeOf(id)]);
  return field(t("project"), select({ name: "project" }, options, chosen));
}

export function askToAdd(project) {
  let replaced = []; // the entries that hold the subject, once they were shown
  let subject;
  ask({
    title: t("add.question"),
    fields: [textFields({}), placeField(project), moreFields({ source: BY_A_PERSON })],
    confirm: t("form.save"),
    draft: "add",
    change: ({ project, ...values }) => {
      const isSame = subject === `${project} ${values.memory_type} ${values.subject}`;
      subject = `${project} ${values.memory_type} ${values.subject}`;
      return add(values, project, isSame ? replaced : []);
    },
    async recover(error) {
      replaced = error.details.entryIds ?? [];
      return replaced.length ? { shown: await refusal(error), confirm: t("add.replace") } : null;
    },
    done: saved,
    after: open,
  });
}

async function add({ body, tags, confidence, ...values }, project, supersedes = []) {
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value.trim()));
  const result = await call("add", {
    text: body,
    tags: listed(tags),
    supersedes,
    ...given,
    ...placeIn(project),
  });
  if (!result.count) throw new ApiError(400, { case: "conversation" });
  return result;
}

function askToCorrect(entry, { reload, after = open }) {
  const before = {
    title: hasOwnTitle(entry) ? entry.title : "",
    body: isTurn(entry) ? roleAndText(entry.body)[1] : entry.body,
    memory_type: TYPES.includes(entry.memoryType) ? entry.memoryType : "note",
    subject: entry.subject ?? "",
    tags: entry.tags.join(", "),
    source: isTurn(entry) ? BY_A_PERSON : (entry.source ?? ""),
    confidence: isTurn(entry) ? "confirmed" : entry.confidence,
  };
  let target = entry;
  ask({
    title: t("correct.question"),
    lead: t("correct.lead"),
    fields: [textFields(before), moreFields(before)],
    confirm: t("form.save"),
    draft: `correct ${entry.entryId}`,
    change(values) {
      if (!target) return add(values, entry.projectId);
      // What the person left alone stays as it is, also where a colleague has changed it since.
      const isKept = ([name, value]) => value === before[name] && !(isTurn(entry) && name !== "title");
      const changes = Object.fromEntries(Object.entries(values).filter((pair) => !isKept(pair)));
      if ("source" in changes) changes.confidence = values.confidence;
      const tags = "tags" in changes ? listed(changes.tags) : undefined;
      return call("correct", { entry_id: target.entryId, ...changes, tags, ...seen(target) });
    },
    async recover(error) {
      if (error.details.code !== "changed") return null;
      const { entries } = await call("history", { entry_id: entry.entryId });
      target = entries.findLast((one) => stateOf(one) === "current");
      if (!target) return { shown: await refusal(error), confirm: t("correct.asNew") };
      const text = target.body === entry.body ? null : difference(entry.body, target.body);
      const present = h("div.present", {}, h("h3.text", {}, target.title), text, entryFacts(target));
      return { shown: [h("strong", {}, t("correct.changed")), present], confirm: t("correct.anyway") };
    },
    done: saved,
    reload,
    after,
  });
}

const listed = (tags) => tags.split(/[,，、]/);

const open = ({ entryId }) => go(link("entry", { id: entryId }));

function saved({ outcome, conflicts }) {
  const review = h("a", { href: link("review") }, t("saved.conflict"));
  return outcome === "accepted"
    ? [t("saved"), conflicts.length > 0 && [" · ", review]]
    : term("saved", outcome);
}

function textFields({ title, body }) {
  // A text area drops the first line break of its content, and its value does not.
  const area = h("textarea", { name: "body", rows: 7, required: true, autofocus: true });
  area.value = body ?? "";
  area.setSelectionRange(0, 0);
  const line = h("input", { name: "title", value: title, placeholder: t("form.title.hint") });
  return [field(t("form.text"), area), field(t("form.title"), line)];
}

function moreFields(values) {
  const input = (name) => h("input", { name, value: values[name] });
  const choice = (name, options) => select({ name }, options, values[name]);
  const types = TYPES.map((type) => [type, term("type", type)]);
  const levels = ["confirmed", "tentative"].map((level) => [level, term("confidence", level)]);
  const fields = [
    field(
      t("search.type"),
      choice("memory_type", values.memory_type ? types : [["", t("form.auto")], ...types]),
    ),
    field(t("field.subject"), input("subject"), t("form.subject.hint")),
    field(t("field.source"), input("source"), t("form.source.hint")),
    values.confidence && field(t("field.confidence"), choice("confidence", levels)),
    field(t("field.tags"), input("tags"), t("form.tags.hint")),
  ];
  return h("details", {}, h("summary", {}, t("form.more")), h("div.fields", {}, fields));
}
