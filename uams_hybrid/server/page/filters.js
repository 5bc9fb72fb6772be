// The filters above a list, and its pages. They write to the address, from which the list is read.

import { h, select } from "./dom.js";
import { t } from "./language.js";
import { changed, link, record, route } from "./router.js";
import { empty } from "./states.js";

export function filterForm(controls, onChange) {
  const form = h("form.filters", { onchange: apply, onsubmit: apply }, controls);
  function apply(event) {
    event.preventDefault();
    const address = changed({ page: "", ...Object.fromEntries(new FormData(form)) });
    if (address === location.hash) return;
    record(address, { replace: false });
    onChange();
  }
  return form;
}

export const textFilter = (name) =>
  h("input", {
    name,
    "value": route().parameters[name],
    "placeholder": t(`filter.${name}`),
    "aria-label": t(`filter.${name}`),
  });

export const dayFilter = (name) =>
  h(
    "label.check",
    {},
    t(`filter.${name}`),
    h("input", { name, type: "date", value: route().parameters[name] }),
  );

export const choiceFilter = (name, options) =>
  select(
    { name, "aria-label": t(`filter.${name}`) },
    [["", t(`filter.${name}.any`)], ...options],
    route().parameters[name],
  );

/** The days of the two day filters are the browser's, and the server may be in another zone. */
export const period = ({ since, until }) => ({
  since: since && new Date(`${since}T00:00`).toJSON(),
  until: until && new Date(`${until}T23:59:59.999`).toJSON(),
});

export const filteredAway = (kept = {}) =>
  empty(t("filter.none"), "", h("a.button", { href: link(route().view, kept) }, t("filter.clear")));

// Links to the pages before and after this one.

/** Counted from one. */
export const pageNumber = () => Math.max(1, Number.parseInt(route().parameters.page, 10) || 1);

export function paging(hasMore) {
  const page = pageNumber();
  const step = (to, label) => h("a.button", { href: changed({ page: to > 1 && to }) }, label);
  return (
    (page > 1 || hasMore) &&
    h(
      "div.paging",
      {},
      page > 1 && step(page - 1, t("page.previous")),
      hasMore && step(page + 1, t("page.next")),
    )
  );
}
