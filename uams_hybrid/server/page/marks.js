// Marking parts of a text: what a search matched, and where two texts differ.

import { h } from "./dom.js";

const LEAST_SHARED = 0.3;
const MOST_CELLS = 4_000_000; // of the table by which two texts are aligned
const LONGEST_BY_WORDS = 10_000; // characters; cutting a longer run of changed lines into words is slow
const AROUND = 120; // characters that are shown on each side of a change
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

/** `text`, with the words marked that `other` lacks, unless that is nearly all of them. */
export function differing(text, other) {
  const runs = aligned(other, text).filter(({ kind }) => kind !== "del");
  const shared = runs.reduce((sum, run) => sum + (run.kind === "same" ? run.text.trim().length : 0), 0);
  if (shared < LEAST_SHARED * text.length) return text;
  return runs.map((run) => (run.kind === "ins" ? h("mark", {}, run.text) : run.text));
}

/** What was taken out of `before` and put into `after`, with a little of the text around each change. */
export function difference(before, after) {
  const runs = aligned(before, after);
  const drawn = ({ kind, text }, at) => {
    if (kind !== "same") return h(kind, {}, text);
    if (text.length < 3 * AROUND) return text;
    const [start, end] = [text.slice(0, AROUND), text.slice(-AROUND)].map((part) => part.toWellFormed());
    return [at > 0 && start, h("span.gap", {}, " … "), at < runs.length - 1 && end];
  };
  return h("p.text.difference", {}, runs.map(drawn));
}

/** Align by lines first, and then the lines that changed by words. */
function aligned(before, after) {
  const lines = (text) => text.split(/(?<=\n)/);
  const words = (text) =>
    text.length > LONGEST_BY_WORDS ? [text] : Array.from(segmenter.segment(text), ({ segment }) => segment);
  return common(lines(before), lines(after))
    .flatMap((part) => ("same" in part ? part : common(words(part.del), words(part.ins))))
    .flatMap((part) => ["same", "del", "ins"].map((kind) => ({ kind, text: part[kind] })))
    .filter(({ text }) => text)
    .reduce((runs, run) => {
      if (runs.at(-1)?.kind === run.kind) runs.at(-1).text += run.text;
      else runs.push(run);
      return runs;
    }, []);
}

/** The longest common subsequence of two lists, as parts that are `{same}` or `{del, ins}`. */
function common(a, b) {
  let [start, end] = [0, 0];
  const shorter = Math.min(a.length, b.length);
  while (start < shorter && a[start] === b[start]) start++;
  while (start + end < shorter && a.at(-1 - end) === b.at(-1 - end)) end++;
  const [x, y] = [a, b].map((list) => list.slice(start, list.length - end));
  const same = (list) => (list.length ? [{ same: list.join("") }] : []);
  const parts = x.length * y.length > MOST_CELLS ? [{ del: x.join(""), ins: y.join("") }] : walked(x, y);
  return [...same(a.slice(0, start)), ...parts, ...same(a.slice(a.length - end))];
}

function walked(a, b) {
  const longest = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    const [row, below] = [longest[i], longest[i + 1]];
    for (let j = b.length - 1; j >= 0; j--) {
      row[j] = a[i] === b[j] ? below[j + 1] + 1 : Math.max(below[j], row[j + 1]);
    }
  }
  const parts = [];
  for (let [i, j] = [0, 0]; i < a.length || j < b.length;) {
    const open = parts.at(-1)?.same ? null : parts.at(-1);
    // A lone space between two changes would cut them into crumbs.
    const isCrumb = open && a[i] === " " && a[i + 1] !== b[j + 1];
    if (a[i] === b[j] && !isCrumb) {
      parts.push({ same: a[i++] });
      j++;
      continue;
    }
    const part = open ?? parts[parts.push({ del: "", ins: "" }) - 1];
    const isTaken =
      a[i] === b[j] || j === b.length || (i < a.length && longest[i + 1][j] >= longest[i][j + 1]);
    if (a[i] === b[j] || !isTaken) part.ins += b[j++];
    if (isTaken) part.del += a[i++];
  }
  return parts;
}
