"""Find fenced code blocks, in Markdown files and in the looser Markdown that people type into a chat.

Hooks load this module, so it uses no Markdown parser.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A run of marks, and what stands around it in its line. Compiled when first used: most texts have no fence.
_FENCE = r"""(?x)
    (?: (?P<starts_line> (?<![^\r\n]) [ \t>]*+ ) | (?P<after_colon> (?<=[:：]) [ ]? ) )?
    (?P<marks> `{3,}+ | ~{3,}+ )
    (?= (?P<language> [\w+\#-]{0,20} ) [ \t]*+ (?![^\r\n]) )?
"""


class CodeBlock(NamedTuple):
    """Where a block stands in its text, with both of its fences."""

    start: int
    end: int
    is_closed: bool  # if not, it runs to the end of the text


def code_blocks(text: str) -> Iterator[CodeBlock]:
    """Yield the fenced blocks of `text` in order, in linear time.

    A block opens with three or more backticks or tildes at the start of a line, which may be indented or
    quoted. Backticks also open one later in a line: after a colon, at the line's end, or if that line closes
    it again. It closes with at least as many of the same mark, at either end of a line or anywhere in the
    line that opened it.
    """
    if "```" not in text and "~~~" not in text:
        return
    opening = None
    is_first_line = False
    at = 0
    for fence in _fences(text):
        between, at = text[at : fence.start()], fence.end()
        is_first_line = is_first_line and "\n" not in between and "\r" not in between
        if opening and not (is_first_line or _may_span_lines(opening)):
            opening = None  # it was only spoken of
        if opening is None:
            if fence["starts_line"] is not None or fence["marks"][0] == "`":
                opening, is_first_line = fence, True
        elif fence["marks"].startswith(opening["marks"]) and (is_first_line or _is_at_line_edge(fence)):
            yield CodeBlock(opening.start(), fence.end(), is_closed=True)
            opening = None
    if opening and _may_span_lines(opening):
        yield CodeBlock(opening.start(), len(text), is_closed=False)


def without_code_blocks(text: str) -> str:
    """Return `text` with a line break in place of each fenced block."""
    prose, at = [], 0
    for block in code_blocks(text):
        prose.append(text[at : block.start])
        at = block.end
    return "\n".join([*prose, text[at:]])


def _fences(text: str) -> Iterator[re.Match[str]]:
    """Look for the marks first, which is many times as quick as trying the pattern at each character."""
    pattern, at = re.compile(_FENCE), 0
    for marks in re.finditer("````*|~~~~*", text):
        if fence := pattern.search(text, at + len(text[at : marks.start()].rstrip(" \t>"))):
            yield fence
        at = marks.end()


def _may_span_lines(opening: re.Match[str]) -> bool:
    return any(opening[place] is not None for place in ("starts_line", "after_colon", "language"))


def _is_at_line_edge(fence: re.Match[str]) -> bool:
    return fence["starts_line"] is not None or fence["language"] == ""
