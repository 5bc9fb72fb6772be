// The search box and its filters. They write to the address, from which the results are read.

import { h, select } from "./dom.js";
import { TYPES } from "./entry-form.js";
import { t, term } from "./language.js";
import { changed, record, route } from "./router.js";

const TIERS = ["hot", "warm", "cold"];
const TYPING_MILLISECONDS = 200;

export function searchForm(onChange) {
  const given = route().parameters;
  const choice = (name, values) =>
    select(
      { name, "aria-label": t(`search.${name}`), "onchange": apply },
      [["", t(`search.${name}.any`)], ...values.map((value) => [value, term(name, value)])],
      given[name],
    );
  const check = (name) =>
    h(
      "label.check",
      { title: t(`search.${name}.title`) },
      h("input", { type: "checkbox", name, value: "1", checked: Boolean(given[name]), onchange: apply }),
      t(`search.${name}`),
    );
  const box = h("input", {
    "type": "search",
    "name": "q",
    "value": given.q,
    "placeholder": t("search.placeholder"),
    "aria-label": t("search.label"),
    "autocomplete": "off",
    // Half-typed pinyin is not a query.
    "oninput": (event) => event.isComposing || typed(),
    "oncompositionend": typed,
  });
  const forBrowsing = h("span.group", {}, choice("tier", TIERS), check("chatter"));
  const forSearching = h("span.group", {}, check("keywords"));
  const types = choice("type", [...TYPES, "handoff"]);
  const form = h(
    "form.search",
    { role: "search", onsubmit: apply },
    box,
    h("div.filters", {}, types, forBrowsing, forSearching, check("past"), check("global")),
  );
  let timer;
  let isTyping = false;

  function showFilters() {
    forBrowsing.hidden = Boolean(box.value.trim());
    forSearching.hidden = !forBrowsing.hidden;
  }

  function typed() {
    clearTimeout(timer);
    timer = setTimeout(() => form.isConnected && apply(), TYPING_MILLISECONDS);
  }

  /** One run of typing is one step for the back button. */
  function apply(event) {
    event?.preventDefault();
    clearTimeout(timer);
    const unchecked = { keywords: "", global: "", chatter: "", past: "", page: "" };
    const address = changed({ ...unchecked, ...Object.fromEntries(new FormData(form)) });
    record(address, { replace: isTyping || address === location.hash });
    isTyping = !event;
    showFilters();
    onChange();
  }

  showFilters();
  return form;
}
