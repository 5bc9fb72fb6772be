"""Cutting a quote out of a memory: the sentences that answer a question, and those that they depend on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Mapping
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.result import Result
from uams_hybrid.search.hits import DocumentHit, Hit
from uams_hybrid.search.snippets import is_heading
from uams_hybrid.text.dates.relative import days_meant
from uams_hybrid.text.sentences import Span, passages, sentences
from uams_hybrid.text.tokens import matched_terms

# In UTF-8 bytes, which weigh Chinese and English about alike.
SHORT_LINE = 300  # a line up to this is quoted whole
LONGEST_QUOTE = 600
_LONGEST_SENTENCE = 500  # characters
# What a sentence gets of the words of the heading or question above it, and of the sentence before it.
_FROM_LEAD = 0.9
_FROM_NEIGHBOUR = 0.3
_WITH_NUMBER = 1.3

_ASKS_NUMBER = re.compile(
    r"(?i)\b(?:when|how (?:many|much|long|old|often))\b|多[少久大长高]|几|何时|时候|哪一?[年天]"
)
_NUMBER = re.compile(r"\d|[两二三四五六七八九十百]")
_TABLE_RULE = re.compile(r"(?<=\|) *\n\|[-:| ]+\n")
_ASKS = re.compile(r"(?:[?？]|[吗嗎呢][。!！]?)[\"'”’)）*]*$")
# A sentence that starts like this depends on the one before it, or takes a part of it back.
_DEPENDENT = re.compile(
    r"(?i)(?:it|its|that|this|they|these|he|she|but|however|unless|except|otherwise|not|only)\b"
    r"|[它他她其该这但]|不过|除非|否则"
)
_SPEAKER = re.compile(r"([^\W\d][\w.'-]{0,23}(?: [\w.'-]{1,24}){0,2})(?:: |：)")


class Citation(Result, kw_only=True):
    number: int
    entry_id: str
    quote: str  # word for word
    speaker: str | None  # of a turn of a conversation
    in_reply_to: str | None  # the question that the turn answers
    replaced_by: str | None  # the id of a later memory that seems to update the quote
    days_meant: str | None  # by words such as "tomorrow"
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
    """A quote, and the memory that it is from."""

    entry: Entry
    span: Span
    line: int
    in_reply_to: str | None = None
    replaced_by: str | None = None

    @property
    def quote(self) -> str:
        return self.entry.body[slice(*self.span)]

    @property
    def speaker(self) -> str | None:
        return speaker_of(self.entry)[0]

    @property
    def disputed_by(self) -> tuple[str, ...]:
        return self.entry.disputed_by if isinstance(self.entry, Hit) else ()

    def citation(self, number: int, now: datetime) -> Citation:
        entry = self.entry
        return Citation(
            number=number,
            entry_id=entry.entry_id,
            quote=self.quote,
            speaker=self.speaker,
            in_reply_to=self.in_reply_to,
            replaced_by=self.replaced_by,
            # The day on which a document was added says nothing of it.
            days_meant=None
            if isinstance(entry, DocumentHit)
            else days_meant(self.quote, entry.created_at, now),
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


class Passage:
    """The sentences of a part of a memory's body."""

    def __init__(self, entry: Entry, start: int = 0, end: int | None = None) -> None:
        """By default it is the first passage. A speaker's name is no part of it."""
        body = entry.body
        within = max(start, speaker_of(entry)[1]), passages(body)[0][1] if end is None else end
        self._body = body
        self._empty = (within[0], within[0])
        self._spans = list(sentences(body, within, _LONGEST_SENTENCE))
        self._texts = [body[start:end] for start, end in self._spans]

    def best_quote(self, weights: Mapping[str, float], question: str) -> tuple[Span | None, str | None]:
        """Return the span that best answers `question`, and any open question that fits it better.

        The span is empty if the passage only asks, and None if no word of it matches. An open question is
        one of the passage's own with no statement after it.
        """
        matches = [set(matched_terms(text, weights)) for text in self._texts]
        # A term found all over the passage says little about where to look.
        spread = Counter(term for match in matches for term in match)

        def worth(terms: set[str]) -> float:
            return float(sum(weights[term] / spread[term] ** 0.5 for term in terms))

        asks_number = _ASKS_NUMBER.search(question)
        scores: dict[int, float] = {}
        lead: set[str] = set()
        for at, (text, match) in enumerate(zip(self._texts, matches, strict=True)):
            if _TABLE_RULE.match(self._body, self._spans[at][1]):
                continue  # the head of a table fits every question about it, and answers none
            if not _is_statement(text):
                lead = match
            elif any(map(str.isalnum, text)) and not text.startswith(("```", "~~~")):
                before = matches[at - 1] if at else set()
                score = worth(match) + _FROM_LEAD * worth(lead - match)
                score += _FROM_NEIGHBOUR * worth(before - match - lead)
                scores[at] = score * _WITH_NUMBER if asks_number and _NUMBER.search(text) else score
                lead = set()
        after_statements = range(max(scores, default=-1) + 1, len(matches))
        unanswered = {at: worth(matches[at]) for at in after_statements if _ASKS.search(self._texts[at])}
        is_open = unanswered and max(unanswered.values()) > max(scores.values(), default=-1)
        open_question = self._texts[max(unanswered, key=unanswered.__getitem__)] if is_open else None
        if not scores:
            return self._empty, open_question
        best = max(scores, key=scores.__getitem__)
        return (self._widened(best, scores), open_question) if spread else (None, None)

    def opening(self) -> Span:
        """Return the first statements, for a text that was not found by its words."""
        statements = [at for at, text in enumerate(self._texts) if _is_statement(text)]
        return self._widened(statements[0], statements) if statements else self._empty

    def closing_question(self) -> str | None:
        return self._texts[-1] if self._texts and _ASKS.search(self._texts[-1]) else None

    def _widened(self, best: int, statements: Container[int]) -> Span:
        """Return the best sentence, with the neighbours that it needs and those that there is room for."""
        texts, first, last = self._texts, best, best
        if self._fits(first - 1, last, LONGEST_QUOTE):
            depends = _DEPENDENT.match(texts[first]) and self._line_goes_on(first - 1)
            first -= bool(depends or _ASKS.search(texts[first - 1]))
        opens_list = texts[last].endswith((":", "："))
        while self._fits(first, last + 1, LONGEST_QUOTE) and not _ASKS.search(texts[last + 1]):
            is_needed = _DEPENDENT.match(texts[last + 1]) or texts[last].endswith("；")
            has_room = self._fits(first, last + 1, SHORT_LINE)
            if not (opens_list or (self._line_goes_on(last) and (is_needed or has_room))):
                break
            last += 1
        while first - 1 in statements and self._fits(first - 1, last, SHORT_LINE):
            if not self._line_goes_on(first - 1):
                break
            first -= 1
        return self._spans[first][0], self._spans[last][1]

    def _fits(self, first: int, last: int, room: int) -> bool:
        if first < 0 or last >= len(self._spans):
            return False
        size = len(self._body[self._spans[first][0] : self._spans[last][1]].encode())
        return size <= room and not (is_heading(self._texts[first]) or is_heading(self._texts[last]))

    def _line_goes_on(self, at: int) -> bool:
        return "\n" not in self._body[self._spans[at][1] : self._spans[at + 1][0]]


def _is_statement(sentence: str) -> bool:
    return not (_ASKS.search(sentence) or is_heading(sentence))


def speaker_of(entry: Entry) -> tuple[str | None, int]:
    """Return who spoke a turn, and where their words start."""
    named = _SPEAKER.match(entry.body) if entry.session else None
    return (named[1], named.end()) if named else (None, 0)
