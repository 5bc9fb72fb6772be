"""Writing Markdown in which a document's own text never passes for structure."""

from __future__ import annotations

import re
from collections.abc import Sequence

_STARTS_A_BLOCK = re.compile(r"( *)(?=#{1,6}(?:\s|$)|```|~~~|<[!?a-zA-Z]|[=-]{2,}\s*$)")


def escaped(line: str) -> str:
    start = _STARTS_A_BLOCK.match(line)
    return f"{start[1]}\\{line[start.end() :]}" if start else line


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:]))


def is_monospaced(font: str) -> bool:
    return bool(re.search("mono(?!type)|courier|consol|menlo|monaco|code(?:pro)?\\b|cmtt|sftt", font, re.I))
