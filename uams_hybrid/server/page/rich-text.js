// A memory's text for reading: code in a fixed font, and the words of a search marked. Nothing becomes a link.

import { h } from "./dom.js";

const FENCE = /^\s{0,12}(`{3,}|~{3,})[\w+#.-]*\s*$/;
const TABLE_RULE = /^\|[-:| ]+$/;
const CELL_EDGE = /(?<!\\)\|/;
const INLINE = /`([^`]+)`|\*\*([^*\s][^*]*)\*\*/g;

/** With `words`, the line that has the most of them is where the page opens. */
export function richText(text, words = [], { opensThere = true } = {}) {
  const mark = marker(words);
  const element = h("div.text.body", {}, blocks(text).map(drawn));
  const distinct = (line) => new Set([...line.querySelectorAll("mark")].map((one) => one.textContent)).size;
  const lines = [...element.querySelectorAll(".line:has(mark)")];
  const best = lines.reduce((a, b) => (distinct(b) > distinct(a) ? b : a), lines[0]);
  best?.querySelector("mark").toggleAttribute("data-start", opensThere);
  return element;

  function row(line) {
    const cells = line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(CELL_EDGE);
    return h(
      "tr",
      {},
      cells.map((cell) => h("td.line", {}, inline(cell.trim(), mark))),
    );
  }

  function drawn({ isCode, isRow, lines }) {
    if (isRow && TABLE_RULE.test(lines[1] ?? ""))
      return h("div.sheet", {}, h("table", {}, lines.toSpliced(1, 1).map(row)));
    if (isCode)
      return h(
        "pre",
        {},
        h(
          "code",
          {},
          lines.map((line) => h("span.line", {}, mark(line))),
        ),
      );
    const [start = ""] = lines[0].match(/^#{1,6} /) ?? [];
    return h(start ? "p.line.title" : "p.line", {}, inline(lines[0].slice(start.length), mark));
  }
}

/** Cut a text into lines of prose, and runs of code or of a table. */
function blocks(text) {
  const found = [];
  let fence = null;
  for (const line of text.trim().split("\n")) {
    const [, edge] = line.match(FENCE) ?? [];
    const isRow = !fence && line.startsWith("|");
    if (edge && (!fence || edge.startsWith(fence))) {
      fence = fence ? null : edge;
      if (fence) found.push({ isCode: true, lines: [] });
    } else if (fence || (isRow && found.at(-1)?.isRow)) found.at(-1).lines.push(line);
    else found.push({ isCode: isRow, isRow, lines: [line] });
  }
  return found;
}

export function inline(line, mark = (text) => text) {
  const pieces = line.split(INLINE);
  const wrapped = [mark, (code) => h("code", {}, mark(code)), (bold) => h("strong", {}, inline(bold, mark))];
  return pieces.map((piece, at) => piece && wrapped[at % 3](piece));
}

function marker(words) {
  const literal = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = (word) => (/^\w+$/.test(word) ? `(?<![a-z])${word}(?![a-z])` : literal(word));
  const longestFirst = words.filter(Boolean).sort((a, b) => b.length - a.length);
  if (!longestFirst.length) return (text) => text;
  const pattern = new RegExp(`(${longestFirst.map(whole).join("|")})`, "i");
  return (text) => text.split(pattern).map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece));
}
