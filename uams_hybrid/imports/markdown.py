"""Reading Markdown files into records.

A note is one memory. An instruction file, such as CLAUDE.md, gives one for each section or, where it has no
headings, for each rule.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from uams_hybrid.changes.rules import MAX_TAGS, labels
from uams_hybrid.entry import digest
from uams_hybrid.imports.records import GUESSED, NATIVE_MEMORY, SKIPPED, Record, SourceFile
from uams_hybrid.store import frontmatter, notes
from uams_hybrid.store.entries import CREATED_KEYS, word_field
from uams_hybrid.store.frontmatter import list_field, tags_field, text_field
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.fences import code_blocks, without_code_blocks
from uams_hybrid.times import utc_now, why_not_a_time
from uams_hybrid.vocabulary import MEMORY_TYPES

_DISPLAY_KEYS = ("cssclass", "cssclasses", "publish", "layout")
# These keys of front matter become fields, or are dropped. All others are kept as text.
_TAKEN_KEYS = ("title", "tags", "tag", "aliases", "alias", "updatedat", "updated", "modified", *_DISPLAY_KEYS)
# Claude Code's types of memory.
_NATIVE_TYPES = {"user": "preference", "feedback": "preference"}

_INLINE_CODE = re.compile(r"`[^`\n]+`")
_TAG = re.compile(r"(?<![^\s，。、；])#([\w/-]{1,100})")
_CALLOUT = re.compile(r"^((?:>[ \t]*)+)\[!([\w-]{1,40})\][+-]?[ \t]*", re.MULTILINE)
_EMBEDDED_DATA = re.compile(r"(data:[\w/+.-]{1,60};base64,)[\w+/=]{100,}")
_OPENING_HEADING = re.compile(r"#[ \t]+(\S.{0,199})")
_NESTED_TYPE = re.compile(r"^[ \t]+type:[ \t]*(\w+)", re.MULTILINE)
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_OWN_BLOCK = re.compile(
    r"^<!-- uams:begin\b(?:(?!^<!-- uams:).)*+^<!-- uams:end\b[^\n]*", re.MULTILINE | re.DOTALL
)
_INCLUDE = re.compile(r"(?:@\S++\s*+)++")
_INDEX_LINE = re.compile(r"\s*[-*] +\[[^\]]*\]\(([^)/\\]+\.md)\)")
_NO_TEXT = re.compile(r"(?:\s|<!--(?:(?!-->).)*+-->|[-*_=])*+", re.DOTALL)
_LONGEST_HEADING = 300


def read_note(file: SourceFile, text: str, *, in_vault: bool) -> None:
    """Add the one record of a note, or of one of Claude Code's memories, to `file`."""
    matter = frontmatter.parse(text)
    fields, head = matter.fields, text[: matter.body_start]
    file.remark(1, GUESSED, matter.problem)
    body = re.sub(r"\A\s*\n", "", text[matter.body_start :])
    line = text.count("\n", 0, len(text) - len(body)) + 1
    body, embedded = _EMBEDDED_DATA.subn(r"\1…", body.rstrip())
    if embedded:
        file.remark(line, SKIPPED, "the data of an embedded file")

    name = notes.without_notion_id(clean_text(file.path.stem).strip())
    opening = notes.properties(body)
    is_native = file.kind == NATIVE_MEMORY
    title_keys = ("title", "name") if is_native else ("title",)
    heading = None if in_vault else _OPENING_HEADING.match(body)  # Obsidian calls a note by its file's name
    title = text_field(fields, *title_keys) or (heading and heading[1].strip()) or name
    own = opening if re.match(r"[\w-]+:: ", body) else {}  # Logseq's properties stand for front matter
    title = title if title != name else text_field(own, "title") or name
    time = notes.written_at(fields, opening, clean_text(file.path.as_posix()), file.modified or utc_now())
    has_date = notes.stated_time(text_field(fields, *CREATED_KEYS))
    taken = (*_TAKEN_KEYS, *title_keys, *(CREATED_KEYS if has_date else ()))
    if (stated := text_field(opening | fields, *notes.DATE_KEYS)) and not notes.stated_time(stated):
        reason = why_not_a_time(stated)
        file.remark(1, GUESSED, f"it is dated by its {'name' if time else 'file'}, since its date {reason}")
    elif not time and notes.has_unclear_day(name):
        file.remark(1, GUESSED, "it is dated by its file, since the day in its name is unclear; add `date:`")
    whole = "\n\n".join(filter(None, [_with_plain_callouts(body), _properties(head, taken)]))
    if not whole.strip():
        file.remark(None, SKIPPED, "it has no text")
        return

    file.modified = notes.stated_time(text_field(opening | fields, *notes.CHANGE_KEYS)) or file.modified
    listed = [*tags_field(fields), *(tag.strip("[]") for tag in tags_field(opening))]
    tags = list(dict.fromkeys([*(tag.lstrip("#") for tag in listed), *_inline_tags(body)]))
    others = (text_field(own, "alias") or "").replace("[[", "").replace("]]", "").split(",")
    aliases = [
        *(*list_field(fields, "aliases", "alias"), *others)[:MAX_TAGS],
        *([name] if name != title else []),
    ]
    stated_type = word_field(fields, "memorytype", "type")
    if is_native:
        nested = _NESTED_TYPE.search(head)
        stated_type = _NATIVE_TYPES.get(stated_type or (nested[1] if nested else ""), stated_type)
    record = Record(
        line if body else 1,
        whole,
        external_id=clean_text(file.path.name).strip(),
        title=title,
        time=time,
        tags=labels(tags[:MAX_TAGS]),
        aliases=labels(aliases),
        memory_type=stated_type if stated_type in MEMORY_TYPES else None,
        subject=text_field(fields, "subject"),
        is_outdated=notes.is_outdated(fields, opening),
    )
    if record.is_outdated:
        file.remark(1, GUESSED, "it says that it no longer holds, so it is kept as expired")
    file.records.append(record)


def read_sections(file: SourceFile, text: str) -> None:
    """Add a record for each section or rule of an instruction file to `file`."""
    matter = frontmatter.parse(text)
    lines = _rule_lines(file, text, matter.body_start)
    # What Cursor, Copilot and Claude Code put above a rule.
    description = text_field(matter.fields, "description")
    patterns = text_field(matter.fields, "globs", "paths", "applyto")
    scope = f"\n\nApplies to: {patterns}" if patterns and patterns.strip("*/") else ""
    seen: Counter[str] = Counter()
    if not text.strip():
        file.remark(None, SKIPPED, "it has no text")
    for start, headings, body in _sections(lines, is_one_rule=bool(matter.fields)):
        if _INCLUDE.fullmatch(body):
            file.remark(start + 1, SKIPPED, "it only includes another file; import that one")
            continue
        named = [description, *headings] if description and description not in headings else headings
        title = " > ".join(mask_credentials(part)[:_LONGEST_HEADING] for part in named) or None
        key = " > ".join(headings) or description
        key = mask_credentials(key)[: 4 * _LONGEST_HEADING] if key else digest(mask_credentials(body))[:12]
        seen[key] += 1
        key += f" ({seen[key]})" if seen[key] > 1 else ""
        file.records.append(Record(start + 1, body + scope, key, title))


def _inline_tags(body: str) -> list[str]:
    tags = _TAG.findall(_INLINE_CODE.sub(" ", without_code_blocks(body)))
    return [tag.strip("/") for tag in tags if not tag.replace("-", "").isdigit()]


def _properties(head: str, taken: tuple[str, ...]) -> str:
    """Return the front matter other than the `taken` keys. As text it stays searchable, and sets nothing."""
    block = "\n".join(head.strip().split("\n")[1:-1])
    # An indented line or an item of a list belongs to the key above it.
    pieces = (piece.partition(":") for piece in re.split(r"\n(?=[^\s-])", block))
    return "\n".join(
        f"{key}{colon}{value}".rstrip()
        for key, colon, value in pieces
        if frontmatter.field_key(key.strip("\"' ")) not in taken and (value.strip() if colon else key.strip())
    )


def _with_plain_callouts(body: str) -> str:
    """Turn `> [!warning] Title` into `> **Warning:** Title`, which any reader of Markdown shows."""
    code = [edge for block in code_blocks(body) for edge in (block.start, block.end)] if "[!" in body else []

    def plain(match: re.Match[str]) -> str:
        is_code = bisect(code, match.start()) % 2
        return match[0] if is_code else f"{match[1]}**{match[2].capitalize()}:** "

    return _CALLOUT.sub(plain, body)


def _rule_lines(file: SourceFile, text: str, body_start: int) -> list[str]:
    """Return the file's lines, blanking the front matter, our own blocks and links to other memories."""
    line, counted_to = 1, 0

    def blanked(match: re.Match[str]) -> str:
        nonlocal line, counted_to
        line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
        file.remark(line, SKIPPED, "`uams install` wrote this block")
        return "\n" * match[0].count("\n")

    text = "\n" * text.count("\n", 0, body_start) + text[body_start:]
    lines = _OWN_BLOCK.sub(blanked, text).split("\n")
    for at, written in enumerate(lines if file.kind == NATIVE_MEMORY else ()):
        if (link := _INDEX_LINE.match(written)) and (file.path.parent / link[1]).is_file():
            file.remark(at + 1, SKIPPED, "it only points to another memory of this folder")
            lines[at] = ""
    return lines


def _sections(lines: list[str], *, is_one_rule: bool) -> Iterator[tuple[int, tuple[str, ...], str]]:
    """Yield the first line (counted from 0), the headings and the text of each rule and section."""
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
            yield start, (), body
    trail: list[tuple[int, str]] = []
    for heading, following in zip(headings, [*headings[1:], (len(lines), 0, 0, "")], strict=False):
        start, body_start, level, name = heading
        trail = [*(outer for outer in trail if outer[0] < level), (level, name)]
        # A heading with nothing at all below it may be the rule itself.
        is_bare = following[2] <= level and level > 1
        if body := _text(lines[body_start : following[0]]) or (name if is_bare else ""):
            yield start, tuple(name for _, name in trail if name), body


def _rule_starts(tokens: list[Token], lines: list[str]) -> Iterator[int]:
    """Yield where each rule starts: a paragraph or list item, with any code, table or list it introduces."""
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
