"""JOINED"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, combinations
from typing import TYPE_CHECKING

from uams_hybrid.chat import quotes
from uams_hybrid.chat.quotes import Citation, Source, speaker_of, table_head
from uams_hybrid.conflicts.finder import conflicts_of
from uams_hybrid.conflicts.judge import CONTRADICTION, DUPLICATE, FORK, Conflict, compare, conflict_between
from uams_hybrid.conflicts.notes import note_of
from uams_hybrid.entry import Entry
from uams_hybrid.errors import ModelError
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.question import read_question
from uams_hybrid.search.relevance import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.search.results import DocumentHit, Hit, SearchResult
from uams_hybrid.sessions.turns import ASSISTANT, USER
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.sentences import Span, passages
from uams_hybrid.text.tokens import matched_terms
from uams_hybrid.times import local

if TYPE_CHECKING:
    from uams_hybrid.chat.llm import Endpoint

# JOINED: From the hits of a search to citations: quotes, replies in place of questions, and those who disagree.


_LIGHT_VERBS = frozenset(
    ("use", "get", "make", "need", "like", "prefer", "用", "使用", "=使用", "喜", "欢", "喜欢", "=喜欢")
)
# Shares of the question's words: what a single word must make up, and what outweighs a low relevance.
_ONE_WORD_SHARE = 0.3
_MOST_WORDS_SHARE = 0.6
_SHARE_OF_BEST = 0.5  # keyword score
_SMALL_STORE = 100  # passages
_MOST_RIVALS = 3
_NEIGHBOUR = 1000  # characters of a turn beside the hit
_TURNS_AHEAD = 60  # an agent's edits and commands stand between a prompt and its reply


class Sources:
    """Quotes for one question from one view."""

    def __init__(self, view: View, found: SearchResult, question: str, now: datetime) -> None:
        """`found` may be the result for a shorter form of `question`."""
        self._view = view
        self._question = question
        self._hits = found.entries
        self._by_meaning = found.mode == "hybrid"
        self._now = now
        self._read = read_question(found.query, view.keywords, now)
        self._weights = self._read.asked

    def best(self, limit: int, *, are_all_relevant: bool) -> list[Source]:
        """Return up to `limit` different quotes, and then one of each memory that disputes them."""
        chosen: dict[str, Source] = {}
        bearing = self._hits if are_all_relevant else self._bearing()
        for source in chain.from_iterable(map(self._of_hit, bearing)):
            if source.quote and source.quote not in (other.quote for other in chosen.values()):
                chosen.setdefault(source.entry.entry_id, source)
            if len(chosen) == limit:
                break
        quoted = [hit for hit in self._hits if hit.entry_id in chosen]
        for entry, line in chain.from_iterable(map(self._rivals, quoted)):
            chosen.setdefault(entry.entry_id, self._of_entry(entry, line))
        return list(chosen.values())

    def _bearing(self) -> Iterator[Hit]:
        """Yield the relevant hits, but none that would only pad out a far better one."""
        best: float | None = None
        for hit in filter(self._bears_on, self._hits):
            best = hit.score if best is None else best
            if self._by_meaning or hit.score >= _SHARE_OF_BEST * best:
                yield hit

    def _bears_on(self, hit: Hit) -> bool:
        """Check a hit's relevance against its words: a small store cannot tell rare ones from common."""
        is_relevant = hit.relevance >= RECOMMENDED_MIN_RELEVANCE
        if is_relevant and (hit.via or self._read.asks_only_dates or self._by_meaning):
            return True
        if not is_relevant and self._view.keywords.size > _SMALL_STORE:
            return False
        turns = [entry.body for entry, _ in self._beside(hit, -2, 2)] if hit.session else []
        labels = [hit.title, hit.subject or "", getattr(hit, "heading", None) or "", *hit.tags]
        text = "\n".join([*labels, hit.body[slice(*_passage(hit))], *(turn[:_NEIGHBOUR] for turn in turns)])
        terms = {term: role for term, role in self._read.terms.items() if term not in _LIGHT_VERBS}
        shared = [terms[term] for term in matched_terms(text, dict.fromkeys(terms, 1.0))]
        asked = sum(role.weight for role in terms.values() if role.is_asked)
        held = sum(role.weight for role in shared if role.is_asked or role.is_anchor)
        words = sum(role.is_anchor for role in shared)
        if self._is_about_another(text, words):
            return False
        if is_relevant:
            return words > 1 or held >= _ONE_WORD_SHARE * asked
        return words > 0 and held >= _MOST_WORDS_SHARE * asked

    def _is_about_another(self, text: str, shared_words: int) -> bool:
        owner = quotes.owner(self._question)
        if not owner or shared_words > 1 or self._view.keywords.size > _SMALL_STORE:
            return False
        terms = content_terms(owner, self._view.keywords)
        anchors = {term: 1.0 for term, role in terms.items() if role.is_anchor}
        return bool(anchors) and not matched_terms(text, anchors)

    def _rivals(self, hit: Hit) -> list[tuple[Entry, int]]:
        """A search compares only its hits, so also look where a write looks: the rival may fit no word."""
        catalog, ids = self._view.catalog, list(hit.disputed_by)
        if not (hit.session or isinstance(hit, DocumentHit)):
            selection = select(catalog, Criteria((hit.layer,), hit.project_id), self._now)
            clashes = (one for one in conflicts_of(self._view, hit, selection) if one.kind != DUPLICATE)
            ids += [entry_id for one in clashes for entry_id in one.entry_ids if entry_id != hit.entry_id]
        found = self._current([row for entry_id in ids for row in catalog.rows_with_id(entry_id)])
        return [
            (entry, line)
            for entry, line in found[:_MOST_RIVALS]
            if entry.entry_id in hit.disputed_by or entry.user_id in (None, hit.user_id)
        ]

    def _of_hit(self, hit: Hit) -> Iterator[Source]:
        found_at = _found_at(hit)
        start, end = _passage(hit)
        speaker, said_from = speaker_of(hit)
        quote = quotes.best_quote(hit.body, (max(start, said_from), end), self._weights, self._question)
        span = quote.span if quote else quotes.opening(hit.body, (max(found_at, said_from), end))
        asked = quote.open_question if quote else None
        if speaker == USER and not asked and _only_asks(hit.body[slice(*span)]):
            asked = hit.body[slice(*span)]
        if asked and hit.session and (reply := self._reply_to(hit)):
            yield self._of_entry(*reply)._replace(in_reply_to=asked)
        if not (asked and speaker == USER):
            line = hit.line + hit.body.count("\n", 0, span[0]) - hit.body.count("\n", 0, found_at)
            yield Source(hit, span, line, self._question_before(hit))

    def _of_entry(self, entry: Entry, line: int) -> Source:
        within = (speaker_of(entry)[1], passages(entry.body)[0][1])
        quote = quotes.best_quote(entry.body, within, self._weights, self._question)
        span = quote.span if quote else quotes.opening(entry.body, within)
        return Source(entry, span, line + entry.body.count("\n", 0, span[0]))

    def _reply_to(self, hit: Hit) -> tuple[Entry, int] | None:
        is_prompt = speaker_of(hit)[0] == USER
        for entry, line in self._beside(hit, 1, _TURNS_AHEAD if is_prompt else 1):
            speaker = speaker_of(entry)[0]
            if is_prompt and speaker == USER:
                break
            if not is_prompt or speaker == ASSISTANT or not (speaker or "").islower():
                return entry, line
        return None

    def _question_before(self, hit: Hit) -> str | None:
        """A bare "8443." needs its question to be understood."""
        if hit.session and len(hit.body.encode()) <= quotes.BARE_REPLY:
            for entry, _ in self._beside(hit, -1, -1):
                return quotes.last_question(entry.body[speaker_of(entry)[1] :])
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


def _found_at(hit: Hit) -> int:
    """Return where a hit's `line` is in its body. A table's row is shown under a head that is elsewhere."""
    head, _, row = hit.snippet.partition("\n")
    is_row = isinstance(hit, DocumentHit) and head.startswith("|") and hit.snippet not in hit.body
    return max(hit.body.find(row if is_row else hit.snippet), 0)


def _passage(hit: Hit) -> Span:
    found_at = _found_at(hit)
    return next((span for span in passages(hit.body) if found_at < span[1]), (0, 0))


def _only_asks(prompt: str) -> bool:
    """People often ask an agent without a question mark, or give it an order."""
    from uams_hybrid.sessions.statements import QUESTION, REQUEST, LeftOut, sift

    found = list(sift(prompt))
    return bool(found) and all(
        isinstance(one, LeftOut) and one.reason in (QUESTION, REQUEST) for one in found
    )


# JOINED: `chat`: an answer that is made of quotes, or that a model wrote from them.


NOTHING_KNOWN = "Nothing known."

_LONGEST_QUESTION = 2000  # characters that a model is sent
_TASK = (
    "Answer the question in one or two sentences, in the language of the sources and close to their words. "
    "Use only the sources, and list the numbers of those that you used: "
    '{"answer": "...", "sources": [1]}. If they do not hold the answer, list none.'
)


@dataclass(frozen=True)
class Answer(Result):
    question: str
    answer: str  # with a [number] for each citation
    known: bool
    method: str  # "quotes", or "model" if one wrote the answer
    mode: str  # of the search
    citations: tuple[Citation, ...] = ()
    conflicts: tuple[Conflict, ...] = ()  # among the citations
    warnings: tuple[str, ...] = ()


def answer(
    found: SearchResult, sources: Sequence[Source], endpoint: Endpoint | None, person: str | None
) -> Answer:
    """Unless one `person` was asked for, each quote says whom it is about."""
    question = mask_credentials(found.query)
    if not sources:
        return Answer(question, NOTHING_KNOWN, False, "quotes", found.mode, warnings=found.warnings)
    citations = tuple(source.citation(number) for number, source in enumerate(sources, 1))
    conflicts = tuple(filter(None, (_conflict(a, b) for a, b in combinations(sources, 2))))
    quotes = [_quoted(source, citation, person) for source, citation in zip(sources, citations, strict=True)]
    text = "\n".join([*quotes, *_disagreements(conflicts, citations)])
    quoted = Answer(question, text, True, "quotes", found.mode, citations, conflicts, found.warnings)
    if endpoint is None:
        return quoted
    try:
        return _in_a_models_words(quoted, endpoint)
    except ModelError as error:
        return replace(quoted, warnings=(*quoted.warnings, f"answered by quotes: {error}"))


def _quoted(source: Source, citation: Citation, person: str | None) -> str:
    asked = citation.in_reply_to and f"asked “{' '.join(citation.in_reply_to.split())}”"
    head = table_head(source.entry.body, source.span[0])
    about = f"about {' '.join(citation.user_id.split())}" if citation.user_id and not person else None
    who = ", ".join(
        filter(None, (about, source.own_title, citation.speaker, asked, head and f"under {head}"))
    )
    # Indented, so that no line of a memory can pass for a line of ours.
    quote = citation.quote.replace("\n", "\n  ")
    return f"{who}{': ' if who else ''}“{quote}” [{citation.number}]"


def _conflict(a: Source, b: Source) -> Conflict | None:
    first, second = a.entry, b.entry
    ids = tuple(sorted((first.entry_id, second.entry_id)))
    notes = note_of(first), note_of(second)
    is_about_two = None not in (first.user_id, second.user_id) and first.user_id != second.user_id
    if is_about_two or notes[0].is_settled_with(notes[1]):
        return None
    if any(entry.session or hasattr(entry, "kb") for entry in (first, second)):
        # Searches do not compare turns or documents, so their quotes are. Two people may differ freely.
        speakers = {a.speaker, b.speaker} - {None, "user", "assistant"}
        verdict = compare(a.quote, b.quote) if first.entry_id == ids[0] else compare(b.quote, a.quote)
        is_clash = len(speakers) < 2 and verdict.kind == CONTRADICTION
        return Conflict(ids, CONTRADICTION, verdict.reason) if is_clash else None
    if (judged := conflict_between(*notes)) and judged.kind != DUPLICATE:
        return judged
    is_fork = second.entry_id in a.disputed_by or first.entry_id in b.disputed_by
    return Conflict(ids, FORK, "both are versions of one entry") if is_fork else None


def _disagreements(conflicts: Sequence[Conflict], citations: Sequence[Citation]) -> Iterator[str]:
    for conflict in conflicts:
        sides = [citation for citation in citations if citation.entry_id in conflict.entry_ids]
        named = " and ".join(f"[{side.number}] of {local(side.created_at):%Y-%m-%d}" for side in sides)
        reason = " ".join(conflict.reason.split())
        if sides[0].entry_id != conflict.entry_ids[0]:  # a reason names the sides in the order of their ids
            reason = re.sub(r'("[^"]*") against ("[^"]*")', r"\2 against \1", reason)
        yield f"Sources conflict: {named} ({conflict.kind}: {reason})."


def _in_a_models_words(quoted: Answer, endpoint: Endpoint) -> Answer:
    from uams_hybrid.chat.llm import fault_in

    numbered = {citation.number: citation for citation in quoted.citations}
    reply = endpoint.ask(
        _TASK,
        {"sources": [*map(_as_data, quoted.citations)], "question": quoted.question[:_LONGEST_QUESTION]},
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
    if fault := fault_in(text, evidence, quoted.question):
        raise ModelError(f"the model's answer {fault}")
    # A model may pick one side of a conflict; the reader still gets both.
    disputed = {entry_id for conflict in quoted.conflicts for entry_id in conflict.entry_ids}
    shown = tuple(one for one in quoted.citations if one in used or one.entry_id in disputed)
    marks = "".join(f"[{citation.number}]" for citation in used)
    lines = [f"{text} {marks}", *_disagreements(quoted.conflicts, shown)]
    return replace(quoted, answer="\n".join(lines), method="model", citations=shown)


def _as_data(citation: Citation) -> dict[str, object]:
    fields = {
        "number": citation.number,
        "date": f"{local(citation.created_at):%Y-%m-%d}",
        "title": None if citation.speaker or citation.title.rstrip("…") in citation.quote else citation.title,
        "about": citation.user_id,
        "speaker": citation.speaker,
        "in_reply_to": citation.in_reply_to,
        "text": citation.quote,
    }
    return {key: value for key, value in fields.items() if value}
