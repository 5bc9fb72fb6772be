// Why two memories conflict. The server says it in English, and quotes them in the order of their ids.

import { entryLink } from "./entry-parts.js";
import { t, term } from "./language.js";

export function conflictReason(reason, { isSwapped }) {
  const [, ...quotes] = reason.match(/^"(.*)" against "(.*)"$/s) ?? [];
  if (quotes.length) {
    const [first, second] = isSwapped ? quotes.reverse() : quotes;
    return t("conflicts.against", { first, second });
  }
  const [, type, subject] = reason.match(/^both are the current (\S+) on "(.*)"$/s) ?? [];
  if (type) return t("conflicts.sameSubject", { type: term("type", type).toLowerCase(), subject });
  const [, replaced] = reason.match(/^both replace (.*)$/s) ?? [];
  if (replaced) return [t("conflicts.bothReplace"), entryLink(replaced)];
  return reason === "both say the same" ? t("conflicts.same") : reason;
}
