"""The format of digest files. Each line links to one memory and summarizes it; the original never changes.

A memory is warm or cold because such a line names it, so removing the line undoes that exactly.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from uams_hybrid.entry import body_key
from uams_hybrid.store import frontmatter
from uams_hybrid.store.frontmatter import text_field
from uams_hybrid.vocabulary import COLD, KEY_LENGTH, WARM

_LINK = re.compile(r"- \[[^\]]*\]\([^)]*\) ?")
_MARK = re.compile(r"(run-\S+) ([0-9a-f]+) (.+) -->")


class Line(NamedTuple):
    entry_id: str
    key: str  # of the body that was summarized; after an edit the line no longer applies
    run: str  # the run of `uams decay` that wrote it
    text: str


class Digest(NamedTuple):
    digest_id: str
    tier: str
    period: str
    topic: str
    lines: list[Line]


def parse(text: str) -> Digest | None:
    matter = frontmatter.parse(text)
    digest_id, tier, period, topic = (
        text_field(matter.fields, key) for key in ("entryid", "tier", "period", "topic")
    )
    if digest_id is None or tier not in (WARM, COLD):
        return None
    return Digest(digest_id, tier, period or "", topic or "", lines_in(text[matter.body_start :]))


def lines_in(text: str) -> list[Line]:
    return list(filter(None, map(parse_line, text.split("\n"))))


def key_of(body: str) -> str:
    return body_key(body)[:KEY_LENGTH]


def parse_line(row: str) -> Line | None:
    start, _, comment = row.rstrip().rpartition(" <!-- ")
    link, mark = _LINK.match(start), _MARK.fullmatch(comment)
    return Line(mark[3], mark[2], mark[1], start[link.end() :]) if link and mark else None


def render_head(digest_id: str, tier: str, period: str, topic: str) -> str:
    fields = {"kind": "digest", "entryId": digest_id, "tier": tier, "period": period, "topic": topic}
    return frontmatter.render_yaml(fields)


def new_line(entry_id: str, body: str, run: str, kept: str) -> Line:
    return Line(entry_id, key_of(body), run, " ".join(kept.splitlines()))


def render_line(line: Line, created: datetime, original_path: str, digest_path: str) -> str:
    link = posixpath.relpath(f"/{original_path}", posixpath.dirname(f"/{digest_path}"))
    target = re.sub(r"[\s()<>%\ud800-\udfff]", lambda match: quote(match[0], errors="surrogateescape"), link)
    words = [f"- [{created.date()}]({target})", line.text, f"<!-- {line.run} {line.key} {line.entry_id} -->"]
    return " ".join(filter(None, words)) + "\n"


def changed(text: str, drop: Callable[[Line], bool], add: Iterable[str] = ()) -> str | None:
    """Return a digest with some lines dropped and others added, or None if it then names no memory."""
    rows = [
        row for row in re.split(r"(?<=\n)", text) if row and not ((line := parse_line(row)) and drop(line))
    ]
    if added := list(add):
        rows += added if rows[-1].endswith("\n") else ["\n", *added]
    return "".join(rows) if any(map(parse_line, rows)) else None
