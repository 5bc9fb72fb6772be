// What was deleted and can be restored.

import { call, mayChange, scopeOf } from "./api.js";
import { action, attempt } from "./dialog.js";
import { h } from "./dom.js";
import { erasing, restoring } from "./entry-actions.js";
import { entryLink, facts, hasOwnTitle, placeOf, roleAndText, titleOf } from "./entry-parts.js";
import { pageNumber, paging } from "./filters.js";
import { relativeTime, t, term } from "./language.js";
import { empty, heading, region, remarks } from "./states.js";

const PER_PAGE = 20;

export default function trashView({ project }) {
  const list = region(async (reload) => {
    const offset = (pageNumber() - 1) * PER_PAGE;
    const result = await call("trash", { ...scopeOf(project), limit: PER_PAGE, offset });
    const rows = result.deleted.map((item) => row(item, reload));
    return [
      remarks(result.warnings),
      result.count ? h("ol.card.rows", {}, rows) : empty(t("trash.none"), t("trash.none.advice")),
      paging(offset + result.count < result.total),
    ];
  });
  return [heading(t("view.trash"), t("trash.lead")), list];
}

function row({ name, entry, deletedAt, turns, revisions }, reload) {
  const change = () => call("restore", { name, if_revision: revisions });
  const actions = turns
    ? action(t("restore"), () => attempt({ change, done: t("restore.done"), reload }))
    : [restoring(entry, "restore", { reload }), erasing(entry, { reload })];
  const title = roleAndText(titleOf(entry))[1];
  return h(
    "li.row",
    {},
    h(
      "div",
      {},
      h("h2.text.clamped", {}, turns ? title : entryLink(entry.entryId, title)),
      hasOwnTitle(entry) && h("p.text.snippet", {}, entry.body),
      facts(
        turns ? t("trash.session", { count: turns }) : term("type", entry.memoryType),
        placeOf(entry.projectId),
        entry.aiIdentity,
        t("trash.deleted", { time: relativeTime(deletedAt) }),
      ),
    ),
    mayChange(entry.projectId) && h("div.buttons", {}, actions),
  );
}
