// The audit log: who changed what, or was refused.

import { call } from "./api.js";
import { eventTable } from "./audit-table.js";
import {
  choiceFilter,
  dayFilter,
  filteredAway,
  filterForm,
  pageNumber,
  paging,
  period,
  textFilter,
} from "./filters.js";
import { t, terms } from "./language.js";
import { route } from "./router.js";
import { empty, heading, region } from "./states.js";

const PER_PAGE = 50;

export default function auditView() {
  const events = region(async () => {
    const { project, outcome, operation, who, ...given } = route().parameters;
    const filters = { outcome, operation, author: who, ...period(given) };
    const end = pageNumber() * PER_PAGE;
    const result = await call("audit", { ...filters, project_id: project, limit: end + 1, titles: true });
    const shown = result.events.slice(-end, PER_PAGE - end || undefined);
    if (shown.length) return [eventTable(shown, result.titles), paging(result.count > end)];
    return Object.values(filters).some(Boolean)
      ? filteredAway()
      : empty(t("audit.none"), t("audit.none.advice"));
  });
  const controls = [
    choiceFilter("operation", terms("operation")),
    choiceFilter("outcome", terms("outcome")),
    textFilter("who"),
    dayFilter("since"),
    dayFilter("until"),
  ];
  return [heading(t("view.audit"), t("audit.lead")), filterForm(controls, events.reload), events];
}
