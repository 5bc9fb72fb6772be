// Why the server said no, in the language of the page and with memories in place of their ids.

import { ApiError, call } from "./api.js";
import { h } from "./dom.js";
import { badge, badges, entryFacts, entryLink, facts, statusBadge, titleOf } from "./entry-parts.js";
import { t, term, word } from "./language.js";

const MOST_SHOWN = 3;
const SAYS_ENOUGH = ["changed", "subject-taken", "task-claimed", "credential", "forbidden", "not-found"];

/** A sentence for `error`, and the server's own words where that sentence is only a general one. */
export function reason(error) {
  if (!(error instanceof ApiError)) console.error(error);
  if (error.status === 0) return [t("refusal.unreachable"), h("p", {}, t("refusal.unreachable.advice"))];
  const { code, case: kind, owner } = error.details ?? {};
  const key = [`refusal.${kind}`, `refusal.${code}`, "refusal.other"].find(word);
  const isClear = key === `refusal.${kind}` || SAYS_ENOUGH.includes(code);
  const own = h("details", {}, h("summary", {}, t("details")), h("p.text", { lang: "en" }, error.message));
  return [t(key, { owner }), !isClear && own];
}

/** The reason, with the present state of what stood in the way. */
export async function refusal(error) {
  const [sentence, details] = reason(error);
  const { present = [], entryIds = [] } = error.details ?? {};
  const named = new Set([...entryIds, ...present.flatMap((one) => one.supersededBy ?? [])]);
  const ids = [...named].filter((id) => !present.some(({ entryId }) => entryId === id)).slice(0, MOST_SHOWN);
  const others = await Promise.all(ids.map((id) => call("get", { entry_id: id }).catch(() => null)));
  const shown = [...present.slice(0, MOST_SHOWN), ...others.filter(Boolean)];
  return [h("strong", {}, sentence), details, shown.map(presentState)];
}

function presentState(one) {
  const card = (...content) => h("div.present", {}, content);
  const text = (words) => words && h("p.text.snippet", {}, words);
  if (one.ruleId) return card(text(one.text), one.confirmed && badge("good", t("confidence.confirmed")));
  const title = entryLink(one.entryId, titleOf(one));
  if (one.taskType) return card(h("h3", {}, title, statusBadge(one)), text(one.note), facts(one.owner));
  return card(h("h3", {}, title, badges(one)), text(one.body !== one.title && one.body), entryFacts(one));
}
