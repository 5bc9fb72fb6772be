// A memory's past: what it replaced and was replaced by, its versions in git, and who did what to it.

import { action, attempt } from "./actions.js";
import { call } from "./api.js";
import { eventTable } from "./audit-table.js";
import { h } from "./dom.js";
import { badge, entryLink, facts, stateOf, titleOf, when } from "./entry-parts.js";
import { t, term } from "./language.js";
import { differing } from "./marks.js";
import { mayChange } from "./session.js";

const PREVIEW_CHARACTERS = 600;

export function historySections({ entries, versions, events }, entry, reload) {
  const section = (title, content) => h("section", {}, h("h2", {}, t(title)), content);
  const links = entries.map((link, at) => chainLink(link, entries[at - 1], link === entry)).reverse();
  const edits = versions.map((version) => fileVersion(version, entry, reload));
  return [
    entries.length > 1 && section("history.chain", h("ol.timeline", {}, links)),
    versions.length > 0 && section("history.versions", h("ol.timeline", {}, edits)),
    events.length > 0 && section("history.events", eventTable(events, { namesEntries: false })),
  ];
}

function preview(text, other) {
  const start = (whole) => whole.slice(0, PREVIEW_CHARACTERS);
  const shown = other ? differing(start(text), start(other)) : start(text);
  return h("p.text", {}, shown, text.length > PREVIEW_CHARACTERS && "…");
}

function chainLink(entry, earlier, isShown) {
  const state = stateOf(entry);
  const title = isShown ? h("span.text", {}, titleOf(entry)) : entryLink(entry.entryId, titleOf(entry));
  return h(
    "li",
    { "aria-current": isShown && "true" },
    h("h3", {}, title, badge(state === "current" ? "good" : "past", term("state", state))),
    preview(entry.body, earlier?.body),
    facts(entry.aiIdentity, when(entry.createdAt)),
  );
}

function fileVersion({ version, timestamp, title, body }, entry, reload) {
  const isPresent = title === entry.title && body === entry.body;
  const revert = () => call("restore", { name: entry.entryId, version });
  return h(
    "li",
    { "aria-current": isPresent && "true" },
    h("h3.text", {}, title),
    preview(body, entry.body),
    facts(h("code", {}, version), when(timestamp)),
    !isPresent &&
      mayChange(entry.projectId) &&
      action(t("history.revert"), () => attempt(revert, t("entry.restore.done"), reload)),
  );
}
