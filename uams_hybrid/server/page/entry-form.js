// Adding a memory and correcting one.

import { ApiError, call, placeIn, seen } from "./api.js";
import { ask, field } from "./dialog.js";
import { h, select } from "./dom.js";
import { entryFacts, hasOwnTitle, isTurn, placeOf, roleAndText, stateOf } from "./entry-parts.js";
import { t, term } from "./language.js";
import { difference } from "./marks.js";
import { refusal } from "./refusal.js";
import { go, link } from "./router.js";
import { changeablePlaces } from "./session.js";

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

export function askToCorrect(entry, { reload, after = open }) {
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
