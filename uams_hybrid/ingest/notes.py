"""A note from a folder of Markdown or an Obsidian vault, or one of Claude Code's memories: one file each."""

from __future__ import annotations

import re
from bisect import bisect
from datetime import datetime

from uams_hybrid.decoding import clean_text
from uams_hybrid.govern.rules import MAX_TAGS, labels
from uams_hybrid.ingest.records import NATIVE_MEMORY, Record, SourceFile
from uams_hybrid.ingest.report import GUESSED, SKIPPED
from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import CREATED_KEYS, list_field, tags_field, text_field, word_field
from uams_hybrid.store.frontmatter import Fields
from uams_hybrid.times import read_time, why_not_a_time
from uams_hybrid.vocabulary import MEMORY_TYPES

_TAKEN_KEYS = ("title", "tags", "tag", "aliases", "alias")
_CHANGE_KEYS = ("updatedat", "updated", "modified")
_DISPLAY_KEYS = ("cssclass", "cssclasses", "publish", "layout")
_NATIVE_TYPES = {"user": "preference", "feedback": "preference"}

_CODE = re.compile(r"^[ \t>]*(`{3,}|~{3,}).*?(?:^[ \t>]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_TAG = re.compile(r"(?<![^\s，。、；])#([\w/-]{1,100})")
_CALLOUT = re.compile(r"^((?:>[ \t]*)+)\[!([\w-]{1,40})\][+-]?[ \t]*", re.MULTILINE)
_EMBEDDED_DATA = re.compile(r"(data:[\w/+.-]{1,60};base64,)[\w+/=]{100,}")
_OPENING_HEADING = re.compile(r"#[ \t]+(\S.{0,199})")
_DATE_IN_NAME = re.compile(r"\d{4}[-.年]\d\d?[-.月]\d\d?(?!\d)")
_NESTED_TYPE = re.compile(r"^[ \t]+type:[ \t]*(\w+)", re.MULTILINE)


def read_note(file: SourceFile, text: str, *, in_vault: bool) -> None:
    matter = frontmatter.parse(text)
    fields, head = matter.fields, text[: matter.body_start]
    if matter.problem:
        file.remarks.append((1, GUESSED, matter.problem))
    body = re.sub(r"\A\s*\n", "", text[matter.body_start :])
    line = text.count("\n", 0, len(text) - len(body)) + 1
    body, embedded = _EMBEDDED_DATA.subn(r"\1…", body.rstrip())
    if embedded:
        file.remarks.append((line, SKIPPED, "the data of an embedded file"))

    name = clean_text(file.path.stem).strip()
    is_native = file.kind == NATIVE_MEMORY
    # Obsidian calls a note by its file.
    heading = None if in_vault else _OPENING_HEADING.match(body)
    title = (
        text_field(fields, "title", *(["name"] if is_native else []))
        or (heading and heading[1].strip())
        or name
    )
    time = _stated_time(file, fields)
    taken = (
        *_TAKEN_KEYS,
        *_CHANGE_KEYS,
        *_DISPLAY_KEYS,
        *(CREATED_KEYS if time else ()),
        *(["name"] if is_native else []),
    )
    whole = "\n\n".join(filter(None, [_with_plain_callouts(body), _properties(head, taken)]))
    if not whole.strip():
        file.remarks.append((None, SKIPPED, "it has no text"))
        return

    file.modified = read_time(text_field(fields, *_CHANGE_KEYS) or "") or file.modified
    dated = _DATE_IN_NAME.match(name)
    inline_tags = (
        tag.strip("/") for tag in _TAG.findall(_CODE.sub(" ", body)) if not tag.replace("-", "").isdigit()
    )
    tags = list(dict.fromkeys([*(tag.lstrip("#") for tag in tags_field(fields)), *inline_tags]))
    stated_type = word_field(fields, "memorytype", "type")
    if is_native:
        nested = _NESTED_TYPE.search(head)
        stated_type = _NATIVE_TYPES.get(stated_type or (nested[1] if nested else ""), stated_type)
    record = Record(
        line if body else 1,
        whole,
        external_id=clean_text(file.path.name).strip(),
        title=title,
        time=time or (read_time(dated[0]) if dated else None),
        tags=labels(tags[:MAX_TAGS]),
        aliases=labels(
            [*list_field(fields, "aliases", "alias")[:MAX_TAGS], *([name] if name != title else [])]
        ),
        memory_type=stated_type if stated_type in MEMORY_TYPES else None,
        subject=text_field(fields, "subject"),
    )
    file.records.append(record)


def _stated_time(file: SourceFile, fields: Fields) -> datetime | None:
    text = text_field(fields, *CREATED_KEYS)
    time = read_time(text) if text else None
    if text and time is None:
        file.remarks.append((1, GUESSED, f"it is dated by its file, since its date {why_not_a_time(text)}"))
    return time


def _properties(head: str, taken: tuple[str, ...]) -> str:
    """Return the front matter that has no field of ours. As text it stays searchable, and sets nothing."""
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
    code = [edge for match in _CODE.finditer(body) for edge in match.span()] if "[!" in body else []

    def plain(match: re.Match[str]) -> str:
        is_code = bisect(code, match.start()) % 2
        return match[0] if is_code else f"{match[1]}**{match[2].capitalize()}:** "

    return _CALLOUT.sub(plain, body)
