// Links to the pages before and after this one.

import { h } from "./dom.js";
import { t } from "./language.js";
import { changed, route } from "./router.js";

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
