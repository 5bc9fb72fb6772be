"""`chat`: an answer that is made of quotes, or that a model wrote from them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import combinations, takewhile

from uams_hybrid.agent_format import SHORT_ID
from uams_hybrid.chat import llm
from uams_hybrid.chat.llm import Endpoint, grounding_fault
from uams_hybrid.chat.quotes import Citation, Source
from uams_hybrid.chat.sources import SourceFinder, gist
from uams_hybrid.conflicts.judge import (
    CONTRADICTION,
    DUPLICATE,
    FORK,
    Conflict,
    are_near_subjects,
    compare,
    conflict_between,
)
from uams_hybrid.conflicts.notes import note_of
from uams_hybrid.conflicts.suspects import announces_change
from uams_hybrid.context import Context
from uams_hybrid.entry import has_own_title
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.view import View
from uams_hybrid.messages import command
from uams_hybrid.result import Result, replace
from uams_hybrid.search.hits import DocumentHit, SearchResult
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import local

NOTHING_KNOWN = "Nothing known."

_NEAREST = "The nearest memory is about something else:"
_MOST_QUOTES = 20
_SPARE_HITS = 5  # some hits only ask, or repeat another
_LONGEST_QUESTION = 2000  # characters that a model is sent
_TASK = (
    "Answer the question in one or two sentences, in the language of the sources and close to their words. "
    "Use only the sources, and list the numbers of those that you used: "
    '{"answer": "...", "sources": [1]}. If they do not hold the answer, list none.'
)


class Answer(Result):
    question: str
    answer: str  # with a [number] for each citation
    known: bool
    method: str  # "quotes", or "model" if one wrote the answer
    mode: str  # of the search
    citations: tuple[Citation, ...] = ()
    conflicts: tuple[Conflict, ...] = ()  # among the citations
    warnings: tuple[str, ...] = ()


def chat(
    context: Context,
    search: Callable[..., SearchResult],
    question: str,
    limit: int,
    min_relevance: float | None,
    person: str | None,
) -> Answer:
    """Answer from what `search` finds for the question or, failing that, for its gist."""
    if not 1 <= limit <= _MOST_QUOTES:
        raise InvalidInputError(
            f"the limit must be from 1 to {_MOST_QUOTES}; " + command("search") + " lists more"
        )
    model = llm.configured(context.root, llm.CHAT)
    now = context.clock().astimezone()
    near_misses: list[Source] = []

    def choose(view: View, found: SearchResult) -> list[Source]:
        finder = SourceFinder(view, found, question, now)
        sources = finder.best(limit, are_all_relevant=min_relevance is not None)
        near_misses[:] = finder.near_misses or near_misses
        return sources

    def quote(query: str) -> tuple[SearchResult, list[Source]]:
        # Only an explained hit tells by which translations it was found.
        found = search(query, limit=limit + _SPARE_HITS, min_relevance=min_relevance or 0.0, explain=True)
        if not found.entries:
            return found, []
        return found, context.index.read(lambda view: choose(view, found), scan_files=False)

    found, sources = quote(question)
    if not sources and (shorter := gist(found.query)):
        sources = quote(shorter)[1]
    if sources:
        return _answer(found, sources, model, person, now)
    nearest = tuple(source.citation(1, now) for source in near_misses[:1])
    lines = [NOTHING_KNOWN, *(f"{_NEAREST} {_quote_line(near_misses[0], one, person)}" for one in nearest)]
    asked = mask_credentials(found.query)
    return Answer(asked, "\n".join(lines), False, "quotes", found.mode, nearest, warnings=found.warnings)


def _answer(
    found: SearchResult,
    sources: Sequence[Source],
    endpoint: Endpoint | None,
    person: str | None,
    now: datetime,
) -> Answer:
    """Put the answer together. Unless one `person` was asked for, each quote says whom it is about."""
    question = mask_credentials(found.query)
    citations = tuple(source.citation(number, now) for number, source in enumerate(sources, 1))
    conflicts = tuple(filter(None, (_conflict(a, b) for a, b in combinations(sources, 2))))
    quotes = [
        _as_replaced(citation, citations) + _quote_line(source, citation, person)
        for source, citation in zip(sources, citations, strict=True)
    ]
    text = "\n".join([*quotes, *_conflict_lines(conflicts, citations)])
    quoted = Answer(question, text, True, "quotes", found.mode, citations, conflicts, found.warnings)
    if endpoint is None:
        return quoted
    try:
        return _worded_by_model(quoted, endpoint)
    except ModelError as error:
        return replace(quoted, warnings=(*quoted.warnings, "answered by quotes: " + error.message))


def _quote_line(source: Source, citation: Citation, person: str | None) -> str:
    asked = citation.in_reply_to and f"asked “{' '.join(citation.in_reply_to.split())}”"
    head = _table_head(source.entry.body, source.span[0])
    # A title may tell what the quote does not: "8443" can be all of a body.
    title = " ".join(citation.title.split())
    telling_title = title if has_own_title(source.entry) and title not in citation.quote else None
    about = f"about {' '.join(citation.user_id.split())}" if citation.user_id and not person else None
    who = ", ".join(filter(None, (about, telling_title, citation.speaker, asked, head and f"under {head}")))
    # Indented, so that no line of a memory can pass for a line of ours.
    quote = citation.quote.replace("\n", "\n  ")
    said = f"said on {local(citation.created_at):%Y-%m-%d}"
    days = f" ({said}, so {citation.days_meant})" if citation.days_meant else ""
    return f"{who}{': ' if who else ''}“{quote}”{days} [{citation.number}]"


def _as_replaced(citation: Citation, citations: Sequence[Citation]) -> str:
    """Return the words that go before an outdated quote."""
    if not citation.replaced_by:
        return ""
    newer = (f"[{other.number}]" for other in citations if other.entry_id == citation.replaced_by)
    return f"Seems replaced by {next(newer, citation.replaced_by[:SHORT_ID])}: "


def _table_head(body: str, start: int) -> str | None:
    """Return the head of the table, if `start` is in one of its rows."""
    rows = list(takewhile(lambda line: line.startswith("|"), reversed(body[: start + 1].split("\n"))))
    return rows[-1] if len(rows) > 2 and not rows[-2].strip("-:| ") else None


def _conflict(a: Source, b: Source) -> Conflict | None:
    first, second = a.entry, b.entry
    ids = tuple(sorted((first.entry_id, second.entry_id)))
    notes = note_of(first), note_of(second)
    is_about_two = None not in (first.user_id, second.user_id) and first.user_id != second.user_id
    if is_about_two or notes[0].is_settled_with(notes[1]):
        return None
    # A change that was announced leaves nothing to decide, unless both entries claim one subject.
    updates = (new for old, new in ((a, b), (b, a)) if old.replaced_by == new.entry.entry_id)
    subjects = [note.subject for note in notes if note.subject]
    is_one_subject = len(subjects) == 2 and are_near_subjects(*subjects)
    if any(announces_change(new.quote) for new in updates) and not is_one_subject:
        return None
    if any(entry.session or isinstance(entry, DocumentHit) for entry in (first, second)):
        # Searches compare no turns or documents, so their quotes are compared here. Two people may differ.
        speakers = {a.speaker, b.speaker} - {None, "user", "assistant"}
        reports = (one.quote for one in (a, b) if one.speaker == "assistant" and a.speaker != b.speaker)
        if first.session == second.session and any(map(announces_change, reports)):
            return None  # the agent says that it did what it was asked
        verdict = compare(a.quote, b.quote) if first.entry_id == ids[0] else compare(b.quote, a.quote)
        is_clash = len(speakers) < 2 and verdict.kind == CONTRADICTION
        return Conflict(ids, CONTRADICTION, verdict.reason) if is_clash else None
    if (judged := conflict_between(*notes)) and judged.kind != DUPLICATE:
        return judged
    is_fork = second.entry_id in a.disputed_by or first.entry_id in b.disputed_by
    return Conflict(ids, FORK, "both are versions of one entry") if is_fork else None


def _conflict_lines(conflicts: Sequence[Conflict], citations: Sequence[Citation]) -> Iterator[str]:
    for conflict in conflicts:
        sides = [citation for citation in citations if citation.entry_id in conflict.entry_ids]
        named = " and ".join(f"[{side.number}] of {local(side.created_at):%Y-%m-%d}" for side in sides)
        reason = " ".join(conflict.reason.split())
        if sides[0].entry_id != conflict.entry_ids[0]:  # a reason names the sides in the order of their ids
            reason = re.sub(r'("[^"]*") against ("[^"]*")', r"\2 against \1", reason)
        yield f"Sources conflict: {named} ({conflict.kind}: {reason})."


def _worded_by_model(quoted: Answer, endpoint: Endpoint) -> Answer:
    """Have the model word the answer. Raise `ModelError` unless it is grounded in the quotes it cites."""
    disputed = {entry_id for conflict in quoted.conflicts for entry_id in conflict.entry_ids}
    # Given a change and what it replaced, a model may well pick the outdated one.
    ids = {citation.entry_id for citation in quoted.citations} - disputed
    numbered = {one.number: one for one in quoted.citations if one.replaced_by not in ids}
    reply = endpoint.ask(
        _TASK,
        {"sources": [*map(_as_data, numbered.values())], "question": quoted.question[:_LONGEST_QUESTION]},
        {
            "answer": {"type": "string"},
            "sources": {"type": "array", "items": {"enum": [*numbered]}, "maxItems": len(numbered)},
        },
    )
    written, numbers = reply.get("answer"), reply.get("sources")
    if not (isinstance(written, str) and isinstance(numbers, list) and numbers):
        raise ModelError("the model found no answer in these sources")
    numbers += map(int, re.findall(r"\[(\d{1,9})\]", written))
    if not all(type(number) is int and number in numbered for number in numbers):
        raise ModelError("the model cited a source that it was not given")
    text = " ".join(re.sub(r" ?\[\d{1,9}\]", "", clean_text(written)).split())
    used = [citation for citation in quoted.citations if citation.number in numbers]
    evidence = "\n".join(
        str(value) for one in used for key, value in _as_data(one).items() if key != "number"
    )
    if fault := grounding_fault(text, evidence, quoted.question):
        raise ModelError(f"the model's answer {fault}")
    # A model may pick one side of a conflict; the reader still gets both.
    replaced = [one for one in quoted.citations if one.replaced_by in {newer.entry_id for newer in used}]
    shown = tuple(one for one in quoted.citations if one in used + replaced or one.entry_id in disputed)
    marks = "".join(f"[{citation.number}]" for citation in used)
    outdated = (
        f"{_as_replaced(one, shown)}“{' '.join(one.quote.split())}” [{one.number}]" for one in replaced
    )
    lines = [f"{text} {marks}", *outdated, *_conflict_lines(quoted.conflicts, shown)]
    return replace(quoted, answer="\n".join(lines), method="model", citations=shown)


def _as_data(citation: Citation) -> dict[str, object]:
    """Return what the model is told of a citation."""
    fields = {
        "number": citation.number,
        "date": f"{local(citation.created_at):%Y-%m-%d}",
        "title": None if citation.speaker or citation.title.rstrip("…") in citation.quote else citation.title,
        "about": citation.user_id,
        "speaker": citation.speaker,
        "in_reply_to": citation.in_reply_to,
        "text": citation.quote,
        "days_meant": citation.days_meant,
    }
    return {key: value for key, value in fields.items() if value}
