// Marking parts of a text: what a search matched, and where two texts differ.

import { h } from "./dom.js";

const LEAST_SHARED = 0.3;
const segmenter = new Intl.Segmenter("zh", { granularity: "word" });

/** The server counts `spans` in code points, where JavaScript would count an emoji twice. */
export function highlighted(text, spans = []) {
  const characters = Array.from(text);
  const part = (start, end) => characters.slice(start, end).join("");
  const before = (at) => part(spans[at - 1]?.[1] ?? 0, spans[at]?.[0]);
  return [
    spans.map(([start, end], at) => [before(at), h("mark", {}, part(start, end))]),
    before(spans.length),
  ];
}

/** Mark the words of `text` that `other` lacks, unless that is nearly all of them. */
export function differing(text, other) {
  const known = new Set(Array.from(segmenter.segment(other), ({ segment }) => segment.toLowerCase()));
  const words = Array.from(segmenter.segment(text)).filter((piece) => piece.isWordLike);
  const own = words.filter(({ segment }) => !known.has(segment.toLowerCase()));
  if (own.length > (1 - LEAST_SHARED) * words.length) return text;

  const runs = [];
  for (const { index, segment } of own) {
    const last = runs.at(-1);
    if (last && !text.slice(last.end, index).trim()) last.end = index + segment.length;
    else runs.push({ start: index, end: index + segment.length });
  }
  const before = (at) => text.slice(runs[at - 1]?.end ?? 0, runs[at]?.start);
  const marked = runs.map(({ start, end }, at) => [before(at), h("mark", {}, text.slice(start, end))]);
  return [marked, before(runs.length)];
}
