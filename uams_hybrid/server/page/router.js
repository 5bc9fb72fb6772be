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

// A view loads after the browser has given up restoring its position, so we keep that ourselves.
history.scrollRestoration = "manual";
document.addEventListener("click", () => history.replaceState({ top: scrollY }, ""), true);

export const restorePosition = () => scrollTo(0, history.state?.top ?? 0);
