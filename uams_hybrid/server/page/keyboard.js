// Shortcuts: "/" for the search box, and the arrows, or j and k, to walk through the results.

import { go, link } from "./router.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1 };

export function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog")) return;
  const box = document.querySelector("input[type=search]");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const stops = [box, ...document.querySelectorAll(".result h2 a")];
  const at = stops.indexOf(event.target);
  const isArrow = event.key.startsWith("Arrow");

  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    if (box) box.select();
    else go(link("search"));
    box?.focus();
  } else if (box && Object.hasOwn(STEPS, event.key) && (isArrow ? at >= 0 : !isTyping)) {
    // Elsewhere the arrows still scroll.
    event.preventDefault();
    stops[Math.max(at, 0) + STEPS[event.key]]?.focus();
  }
}
