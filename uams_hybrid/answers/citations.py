"""A quote, and the memory that it is from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.passages import Span
from uams_hybrid.rank.results import Hit
from uams_hybrid.result import Result

_SPEAKER = re.compile(r"([^\W\d][\w.'-]{0,23}(?: [\w.'-]{1,24}){0,2})(?:: |：)")


@dataclass(frozen=True, kw_only=True)
class Citation(Result):
    number: int
    entry_id: str
    quote: str  # word for word
    speaker: str | None  # of a turn of a conversation
    in_reply_to: str | None  # the question that the turn answers
    title: str
    created_at: datetime
    ai_identity: str | None
    user_id: str | None  # the person that the memory is about
    confidence: str
    external_id: str | None
    path: str
    line: int
    kb: str | None  # this and the rest only for a document
    file: str | None
    heading: str | None
    page: int | None


class Source(NamedTuple):
    entry: Entry
    span: Span
    line: int
    in_reply_to: str | None = None

    @property
    def quote(self) -> str:
        return self.entry.body[slice(*self.span)]

    @property
    def speaker(self) -> str | None:
        return speaker_of(self.entry)[0]

    @property
    def own_title(self) -> str | None:
        """The title, if it tells what the quote does not: "8443" may be all of a body."""
        title = " ".join(self.entry.title.split())
        return title if has_own_title(self.entry) and title not in self.quote else None

    @property
    def disputed_by(self) -> tuple[str, ...]:
        return self.entry.disputed_by if isinstance(self.entry, Hit) else ()

    def citation(self, number: int) -> Citation:
        entry = self.entry
        return Citation(
            number=number,
            entry_id=entry.entry_id,
            quote=self.quote,
            speaker=self.speaker,
            in_reply_to=self.in_reply_to,
            title=entry.title,
            created_at=entry.created_at,
            ai_identity=entry.ai_identity,
            user_id=entry.user_id,
            confidence=entry.confidence,
            external_id=entry.external_id,
            path=entry.path,
            line=self.line,
            **{name: getattr(entry, name, None) for name in ("kb", "file", "heading", "page")},
        )


def speaker_of(entry: Entry) -> tuple[str | None, int]:
    """Return who spoke a turn, and where their words start."""
    named = _SPEAKER.match(entry.body) if entry.session else None
    return (named[1], named.end()) if named else (None, 0)
