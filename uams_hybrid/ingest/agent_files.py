"""Instruction files such as CLAUDE.md: a memory for each section, and where no heading is, for each rule."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.entry import digest
from uams_hybrid.ingest.records import NATIVE_MEMORY, Record, SourceFile
from uams_hybrid.ingest.report import SKIPPED
from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import text_field

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_OWN_BLOCK = re.compile(
    r"^<!-- uams:begin\b(?:(?!^<!-- uams:).)*+^<!-- uams:end\b[^\n]*", re.MULTILINE | re.DOTALL
)
_INCLUDE = re.compile(r"(?:@\S++\s*+)++")
_INDEX_LINE = re.compile(r"\s*[-*] +\[[^\]]*\]\(([^)/\\]+\.md)\)")
_NO_TEXT = re.compile(r"(?:\s|<!--(?:(?!-->).)*+-->|[-*_=])*+", re.DOTALL)
_LONGEST_HEADING = 300


class _Piece(NamedTuple):
    start: int  # lines count from 0 here
    headings: tuple[str, ...]
    text: str


def read_sections(file: SourceFile, text: str) -> None:
    matter = frontmatter.parse(text)
    lines = _own_lines(file, text, matter.body_start)
    # What Cursor, Copilot and Claude Code put above a rule.
    description = text_field(matter.fields, "description")
    patterns = text_field(matter.fields, "globs", "paths", "applyto")
    scope = f"\n\nApplies to: {patterns}" if patterns and patterns.strip("*/") else ""
    seen: Counter[str] = Counter()
    for start, headings, body in _pieces(lines, is_one_rule=bool(matter.fields)):
        if _INCLUDE.fullmatch(body):
            file.remarks.append((start + 1, SKIPPED, "it only includes another file; import that one"))
            continue
        named = [description, *headings] if description and description not in headings else headings
        title = " > ".join(mask_credentials(part)[:_LONGEST_HEADING] for part in named) or None
        key = " > ".join(headings) or description
        key = mask_credentials(key)[: 4 * _LONGEST_HEADING] if key else digest(mask_credentials(body))[:12]
        seen[key] += 1
        key += f" ({seen[key]})" if seen[key] > 1 else ""
        file.records.append(Record(start + 1, body + scope, key, title))


def _own_lines(file: SourceFile, text: str, body_start: int) -> list[str]:
    """Return the file's lines, with those blanked that are no rules of the user's."""
    line, counted_to = 1, 0

    def blanked(match: re.Match[str]) -> str:
        nonlocal line, counted_to
        line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
        file.remarks.append((line, SKIPPED, "`uams install` wrote this block"))
        return "\n" * match[0].count("\n")

    text = "\n" * text.count("\n", 0, body_start) + text[body_start:]
    lines = _OWN_BLOCK.sub(blanked, text).split("\n")
    for at, written in enumerate(lines if file.kind == NATIVE_MEMORY else ()):
        if (link := _INDEX_LINE.match(written)) and (file.path.parent / link[1]).is_file():
            file.remarks.append((at + 1, SKIPPED, "it only points to another memory of this folder"))
            lines[at] = ""
    return lines


def _pieces(lines: list[str], *, is_one_rule: bool) -> Iterator[_Piece]:
    tokens = _PARSER.parse("\n".join(lines))
    headings = [
        (token.map[0], token.map[1], int(token.tag[1]), " ".join(tokens[at + 1].content.split()))
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    first = headings[0][0] if headings else len(lines)
    starts = [start for start in _rule_starts(tokens, lines) if start < first][: 1 if is_one_rule else None]
    for start, end in zip(starts, [*starts[1:], first], strict=False):
        if body := _text(lines[start:end]):
            yield _Piece(start, (), body)
    trail: list[tuple[int, str]] = []
    for heading, following in zip(headings, [*headings[1:], (len(lines), 0, 0, "")], strict=False):
        start, body_start, level, name = heading
        trail = [*(outer for outer in trail if outer[0] < level), (level, name)]
        # A heading with nothing at all below it may be the rule itself.
        is_bare = following[2] <= level and level > 1
        if body := _text(lines[body_start : following[0]]) or (name if is_bare else ""):
            yield _Piece(start, tuple(name for _, name in trail if name), body)


def _rule_starts(tokens: list[Token], lines: list[str]) -> Iterator[int]:
    """A rule is a paragraph or an item of a list, with the code, table or list that it introduces."""
    is_introduced = is_in_introduced_list = has_begun = False
    for token in tokens:
        if token.map is None or token.level > (token.type == "list_item_open"):
            continue
        if token.type.endswith("list_open"):
            is_in_introduced_list = is_introduced
        elif token.type == "list_item_open":
            if not is_in_introduced_list:
                yield token.map[0]
        elif not has_begun or not (is_introduced or token.type in ("fence", "code_block", "table_open")):
            yield token.map[0]
        has_begun = True
        is_introduced = token.type == "paragraph_open" and lines[token.map[1] - 1].rstrip("* ").endswith(
            (":", "：")
        )


def _text(lines: list[str]) -> str:
    text = re.sub(r"\A\s*\n", "", "\n".join(lines)).rstrip()
    return "" if _NO_TEXT.fullmatch(text) else re.sub(r"\n\n[-*_]{3,}\Z", "", text).rstrip()
