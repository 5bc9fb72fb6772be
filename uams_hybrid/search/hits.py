"""What a search returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from uams_hybrid.entry import Entry
from uams_hybrid.result import Result
from uams_hybrid.text.sentences import Span


class Highlights(Result):
    """Where a hit shows the words of its query. Each span is a start and an end, counted in code points."""

    title: tuple[Span, ...]
    snippet: tuple[Span, ...]


class Hit(Entry, kw_only=True):
    """An entry that was found, and why."""

    score: float  # orders the hits of one search
    relevance: float  # from 0 to 1, comparable between searches
    snippet: str
    line: int  # of the file at `path`, where the snippet starts
    via: str | None = None  # the id of the superseded or outdated entry that matched and led here
    replaced_by: str | None = None  # the id of a later memory that seems to update the snippet
    disputed_by: tuple[str, ...] = ()  # the ids of current memories that seem to contradict this one
    gone_from_code: tuple[str, ...] = ()  # files and symbols that it names, and its repository has lost
    moved_in_code: Mapping[str, str] = {}  # the present paths of some of those
    signals: tuple[tuple[str, float], ...] = ()  # each signal's part of the score, if asked for
    highlights: Highlights | None = None  # where the query's words stand, likewise
    glosses: tuple[str, ...] = ()  # the translations by which it matched, such as "部署 = deploy"; likewise

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        del fields["signals"]
        if not self.glosses:
            del fields["glosses"]
        if self.highlights is None:
            del fields["highlights"]
        return fields | {"signals": dict(self.signals)} if self.signals else fields


class DocumentHit(Hit, kw_only=True):
    """A section of a document, and where it stands."""

    kb: str
    file: str  # the document's name in its knowledge base
    heading: str | None  # with those above it, as in "Setup › Ports"
    page: int | None  # counted from 1, if the document has pages


class SearchResult(Result):
    """The hits, best first. It can be iterated and indexed like `entries`."""

    query: str
    scope: str
    mode: str  # the one really used: "keyword" or "hybrid"
    reranked: bool
    count: int
    entries: tuple[Hit, ...]
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.entries)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, position: int) -> Hit:
        return self.entries[position]


class Reminder(Result):
    """What a search found for a prompt, as a block for a model's context."""

    text: str = ""  # empty if nothing is relevant
    entry_ids: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # one for each id; see `sessions/reasons.py`
