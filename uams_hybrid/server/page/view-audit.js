// The audit log: who changed what, or was refused.

import { call } from "./api.js";
import { eventTable } from "./audit-table.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { pageNumber, paging } from "./paging.js";
import { link } from "./router.js";
import { empty, heading, region } from "./states.js";

const PER_PAGE = 50;

export default function auditView({ outcome = "" }) {
  const choice = (value, label) =>
    h("a", { "href": link("audit", { outcome: value }), "aria-current": value === outcome && "true" }, label);
  const events = region(async () => {
    const end = pageNumber() * PER_PAGE;
    const result = await call("audit", { outcome, limit: end + 1 });
    const shown = result.events.slice(-end, PER_PAGE - end || undefined);
    return [
      shown.length
        ? eventTable(shown, { namesEntries: true })
        : empty(t("audit.none"), t("audit.none.advice")),
      paging(result.count > end),
    ];
  });
  const choices = h("div.segments", {}, choice("", t("audit.all")), choice("refused", t("audit.refused")));
  return [h("div.top", {}, heading(t("view.audit"), t("audit.lead")), choices), events];
}
