// Shortcuts: "/" for the search box, the arrows or j and k to walk a list, and the keys on a card's buttons.

import { go, link } from "./router.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1 };

export function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog")) return;
  const box = document.querySelector("input[type=search]");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const stops = [...document.querySelectorAll("input[type=search], [data-stop]")];
  const here = event.target.closest("input[type=search], [data-stop]");
  const keyed = [...(here?.querySelectorAll("[aria-keyshortcuts]") ?? [])];
  const button = keyed.find((one) => one.getAttribute("aria-keyshortcuts") === event.key);

  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    if (box) box.select();
    else go(link("search"));
    box?.focus();
  } else if (button) {
    event.preventDefault();
    // A key that is held down must not settle one card after another.
    if (!event.repeat) button.click();
  } else if (Object.hasOwn(STEPS, event.key) && (event.key.startsWith("Arrow") ? here && box : !isTyping)) {
    // Elsewhere the arrows still scroll.
    event.preventDefault();
    const inSight = stops.find((stop) => stop !== box && stop.getBoundingClientRect().bottom > 0);
    (here ? stops[stops.indexOf(here) + STEPS[event.key]] : inSight)?.focus();
  }
}
