"""From the hits of a search to citations: quotes, replies in place of questions, and those who disagree."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.answers import quoting
from uams_hybrid.entry import Entry
from uams_hybrid.index.passages import Span, passages
from uams_hybrid.index.view import View
from uams_hybrid.rank.question import read_question
from uams_hybrid.rank.results import Hit
from uams_hybrid.result import Result

_SPEAKER = re.compile(r"([^\W\d][\w.'-]{0,23}(?: [\w.'-]{1,24}){0,2})(?:: |：)")
_USER, _ASSISTANT = "user", "assistant"
_TURNS_AHEAD = 60  # an agent's edits and commands stand between a prompt and its reply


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
        return _speaker(self.entry)[0]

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
            confidence=entry.confidence,
            external_id=entry.external_id,
            path=entry.path,
            line=self.line,
            **{name: getattr(entry, name, None) for name in ("kb", "file", "heading", "page")},
        )


class Sources:
    """Quotes for one question from one view."""

    def __init__(self, view: View, question: str, now: datetime) -> None:
        self._view = view
        self._question = question
        self._now = now
        self._weights = read_question(question, view.keywords, now).asked

    def best(self, hits: Sequence[Hit], limit: int) -> list[Source]:
        """Return up to `limit` different quotes, and then one of each memory that disputes them."""
        chosen: dict[str, Source] = {}
        for source in (source for hit in hits for source in self._of_hit(hit)):
            if source.quote and source.quote not in (other.quote for other in chosen.values()):
                chosen.setdefault(source.entry.entry_id, source)
            if len(chosen) == limit:
                break
        rivals = [rival for hit in hits if hit.entry_id in chosen for rival in hit.disputed_by]
        rows = [
            row for rival in rivals if rival not in chosen for row in self._view.catalog.rows_with_id(rival)
        ]
        for entry, line in self._current(rows):
            chosen.setdefault(entry.entry_id, self._of_entry(entry, line))
        return list(chosen.values())

    def _of_hit(self, hit: Hit) -> Iterator[Source]:
        found_at = max(hit.body.find(hit.snippet), 0)
        start, end = next((span for span in passages(hit.body) if found_at < span[1]), (0, 0))
        speaker, said_from = _speaker(hit)
        quote = quoting.best_quote(hit.body, (max(start, said_from), end), self._weights, self._question)
        span = quote.span if quote else quoting.opening(hit.body, (max(found_at, said_from), end))
        asked = quote.open_question if quote else None
        if speaker == _USER and not asked and _only_asks(hit.body[slice(*span)]):
            asked = hit.body[slice(*span)]
        if asked and hit.session and (reply := self._reply_to(hit)):
            yield self._of_entry(*reply)._replace(in_reply_to=asked)
        if not (asked and speaker == _USER):
            line = hit.line + hit.body.count("\n", 0, span[0]) - hit.body.count("\n", 0, found_at)
            yield Source(hit, span, line, self._question_before(hit))

    def _of_entry(self, entry: Entry, line: int) -> Source:
        within = (_speaker(entry)[1], passages(entry.body)[0][1])
        quote = quoting.best_quote(entry.body, within, self._weights, self._question)
        span = quote.span if quote else quoting.opening(entry.body, within)
        return Source(entry, span, line + entry.body.count("\n", 0, span[0]))

    def _reply_to(self, hit: Hit) -> tuple[Entry, int] | None:
        is_prompt = _speaker(hit)[0] == _USER
        for entry, line in self._beside(hit, 1, _TURNS_AHEAD if is_prompt else 1):
            speaker = _speaker(entry)[0]
            if is_prompt and speaker == _USER:
                break
            if not is_prompt or speaker == _ASSISTANT or not (speaker or "").islower():
                return entry, line
        return None

    def _question_before(self, hit: Hit) -> str | None:
        """A bare "8443." needs its question to be understood."""
        if hit.session and len(hit.body.encode()) <= quoting.BARE_REPLY:
            for entry, _ in self._beside(hit, -1, -1):
                return quoting.last_question(entry.body[_speaker(entry)[1] :])
        return None

    def _beside(self, hit: Hit, first: int, last: int) -> list[tuple[Entry, int]]:
        """Return the turns from `first` to `last` places after a hit, in the order spoken."""
        rows = self._view.catalog.column(
            "SELECT near.row FROM memories turn JOIN memories near ON near.file = turn.file "
            "AND near.position BETWEEN turn.position + ? AND turn.position + ? "
            "WHERE turn.entry_id = ? ORDER BY near.position",
            first,
            last,
            hit.entry_id,
        )
        return [(entry, line) for entry, line in self._current(rows) if entry.user_id in (None, hit.user_id)]

    def _current(self, rows: Sequence[int]) -> list[tuple[Entry, int]]:
        loaded = [(Entry(**fields), line) for fields, line in self._view.load(rows).values()]
        return [(entry, line) for entry, line in loaded if entry.is_current(self._now)]


def _speaker(entry: Entry) -> tuple[str | None, int]:
    """Return who spoke a turn, and where their words start."""
    named = _SPEAKER.match(entry.body) if entry.session else None
    return (named[1], named.end()) if named else (None, 0)


def _only_asks(prompt: str) -> bool:
    """People often ask an agent without a question mark, or give it an order."""
    from uams_hybrid.answers.extraction import QUESTION, REQUEST, LeftOut, sift

    found = list(sift(prompt))
    return bool(found) and all(
        isinstance(one, LeftOut) and one.reason in (QUESTION, REQUEST) for one in found
    )
