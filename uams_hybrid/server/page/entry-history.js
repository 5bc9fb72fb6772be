// A memory's past: what it replaced and was replaced by, its versions in git, and who did what to it.

import { eventTable } from "./audit-table.js";
import { h } from "./dom.js";
import { restoring } from "./entry-actions.js";
import { badge, entryLink, facts, hasOwnTitle, stateOf, titleOf, when } from "./entry-parts.js";
import { t, term } from "./language.js";
import { difference } from "./marks.js";
import { mayChange } from "./session.js";

const MOST_COMPARED = 50;

export function historySections({ entries, versions, events }, entry, reload) {
  const section = (title, content) => h("section", {}, h("h2", {}, t(title)), content);
  const list = (items) => h("ol.timeline", {}, items);
  const links = entries.map((link, at) => [link, entries[at - 1], link === entry]).reverse();
  const earlier = versions.filter((version) => whole(version) !== whole(entry)).slice(0, MOST_COMPARED);
  return [
    entries.length > 1 &&
      section("history.chain", list(links.slice(0, MOST_COMPARED).map((link) => chainLink(...link)))),
    earlier.length > 0 &&
      section("history.versions", list(earlier.map((version) => fileVersion(version, entry, reload)))),
    events.length > 0 && section("history.events", eventTable(events)),
  ];
}

const whole = (one) => (hasOwnTitle(one) ? `${one.title}\n${one.body}` : one.body);

const compared = (a, b) =>
  a.title === b.title ? difference(a.body, b.body) : difference(whole(a), whole(b));

function changes(entry, earlier) {
  // An erased one has no text to compare with.
  if (!earlier?.body || !entry.body) return entry.body !== entry.title && h("p.text.snippet", {}, entry.body);
  const names = ["memoryType", "subject", "source", "confidence", "tags"];
  const changed = names.filter((name) => String(entry[name]) !== String(earlier[name]));
  const line = (name) => {
    const [before, after] = [earlier, entry].map((one) => String(one[name] ?? ""));
    return h("p.text.remark", {}, t(`field.${name}`), " ", h("del", {}, before), " ", h("ins", {}, after));
  };
  return [whole(entry) !== whole(earlier) && compared(earlier, entry), changed.map(line)];
}

function chainLink(entry, earlier, isShown) {
  const state = stateOf(entry);
  const title = isShown ? t("history.this") : entryLink(entry.entryId, titleOf(entry));
  return h(
    "li",
    { "aria-current": isShown && "true" },
    h("h3", {}, title, badge(state === "current" ? "good" : "past", term("state", state))),
    changes(entry, earlier),
    facts(entry.aiIdentity, when(entry.createdAt)),
  );
}

/** The difference is what restoring the version would do to the present text. */
function fileVersion(old, entry, reload) {
  const changed = () => compared(entry, old);
  return h(
    "li",
    {},
    facts(when(old.timestamp), h("code", {}, old.version)),
    changed(),
    mayChange(entry.projectId) &&
      restoring(entry, "revert", { reload }, { version: old.version, shown: changed() }),
  );
}
