// The address: `#/<view>?<parameters>`. All that a view shows follows from it, so any view can be linked to.

export function route() {
  const [, view = "", query = ""] = location.hash.match(/^#\/([a-z]*)\??(.*)$/s) ?? [];
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of a view, in the project that is chosen now. */
export function link(view, parameters = {}) {
  const all = { project: route().parameters.project, ...parameters };
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value)).toString();
  return `#/${view}${query && `?${query}`}`;
}

/** The present address with some parameters changed. */
export const changed = (parameters) => link(route().view, { ...route().parameters, ...parameters });

export function go(address) {
  location.hash = address;
}

/** Change the address without drawing the view anew. */
export function record(address, { replace }) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
}

/** The words of the search that led here. */
export const wordsToMark = () => route().parameters.mark?.split(" ") ?? [];

// A view loads after the browser has given up restoring its position and focus, so we keep those ourselves.
history.scrollRestoration = "manual";
document.addEventListener("click", keepPosition, true);

function keepPosition({ target }) {
  history.replaceState({ top: scrollY, left: target.closest("main a")?.getAttribute("href") }, "");
}

/** Go to where the person was when they left this view, or else to where it wants to start. */
export function restorePosition() {
  const { top, left } = history.state ?? {};
  const links = document.querySelectorAll("main a");
  [...links].find((one) => one.getAttribute("href") === left)?.focus({ preventScroll: true });
  const start = document.querySelector("[data-start]");
  if (top !== undefined) scrollTo(0, top);
  else start?.scrollIntoView({ block: start.matches("mark") ? "center" : "start" });
}
