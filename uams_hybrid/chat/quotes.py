"""JOINED"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.result import Result
from uams_hybrid.search.results import Hit
from uams_hybrid.search.snippets import is_heading
from uams_hybrid.sessions.cues import any_of
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import Span, sentences
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS, matched_terms

# JOINED: The words of a question that only ask, and those that say whom or what it is about.


# No memory holds "do you remember" or "what kind of", yet each counts as a word that it lacks.
_ASKING = any_of(
    r"""(?:do|did)_you_(?:remember|recall|know) remind_me tell_me i_(?:forgot|forget|wonder) please again
    how_(?:long|many|much|often|old) (?:kind|sort|type)s?_of look_like names? called place city period
    still exactly usually normally currently anything something supposed ok okay allowed""",
    """你?还?记得 你?知道 告诉我 提醒我 我忘了 请 一下 来着 到底 究竟 一般会? 通常 平时 目前 现在 还有 还是
    多久 多长时间 多大 啥 名字 地方 城市 东西 可以 能不能 可不可以 有没有 是不是 应该 我家""",
)
_EMPTY = re.compile("|".join(["'s", *sorted(CHINESE_STOP_WORDS, key=len, reverse=True)]))
_OWNER = re.compile(
    r"\b(?!(?:what|who|where|when|how|it|that|there|let)'s)(\w+)'s\b|\b(?:name|birthday|address|age) of "
    r"(?:the |my |our )?(\w+)|\bmy (\w+)|我[的家]([\u3400-\u9fff]{1,2}?)(?=[的叫是在有什哪几多])"
    r"|我([\u3400-\u9fff]{2})的"
)


def gist(question: str) -> str | None:
    """Return a question without the words that only ask; None if it has none, or nothing else."""
    folded = fold(question)
    bare = " ".join(_ASKING.sub(" ", folded).split())
    words = re.findall(r"\w+", _EMPTY.sub(" ", bare))
    return bare if _ASKING.search(folded) and not ENGLISH_STOP_WORDS.issuperset(words) else None


def owner(question: str) -> str | None:
    """Return the "son" of "my son's birthday": what is known of anyone else's is no answer."""
    found = _OWNER.search(fold(question))
    return found[found.lastindex or 0] if found else None


# JOINED: A quote, and the memory that it is from.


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


# JOINED: The sentences of one memory that best answer a question.


# In UTF-8 bytes, which weigh Chinese and English about alike.
BARE_REPLY = 80
_SHORT = 300  # a line up to this is quoted whole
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
# A sentence that starts so leans on the one before it, or takes a part of it back.
_LEANS = re.compile(
    r"(?i)(?:it|its|that|this|they|these|he|she|but|however|unless|except|otherwise|not|only)\b"
    r"|[它他她其该这但]|不过|除非|否则"
)


class Quote(NamedTuple):
    span: Span
    # The question in the text that fits ours better than any statement in it does.
    open_question: str | None = None


def best_quote(body: str, within: Span, weights: Mapping[str, float], question: str) -> Quote | None:
    """Return the span to quote, which is empty if the text only asks; None if no word of it matches."""
    spans = list(sentences(body, within, _LONGEST_SENTENCE))
    texts = [body[slice(*span)] for span in spans]
    matches = [set(matched_terms(text, dict(weights))) for text in texts]
    # A term found all over the passage says little about where to look.
    spread = Counter(term for match in matches for term in match)

    def worth(terms: set[str]) -> float:
        return float(sum(weights[term] / spread[term] ** 0.5 for term in terms))

    asks_number = _ASKS_NUMBER.search(question)
    scores: dict[int, float] = {}
    lead: set[str] = set()
    for at, (text, match) in enumerate(zip(texts, matches, strict=True)):
        if _TABLE_RULE.match(body, spans[at][1]):
            continue  # the head of a table fits every question about it, and answers none
        if is_question(text) or is_heading(text):
            lead = match
        elif any(map(str.isalnum, text)) and not text.startswith(("```", "~~~")):
            before = matches[at - 1] if at else set()
            score = (
                worth(match)
                + _FROM_LEAD * worth(lead - match)
                + _FROM_NEIGHBOUR * worth(before - match - lead)
            )
            scores[at] = score * _WITH_NUMBER if asks_number and _NUMBER.search(text) else score
            lead = set()
    last_statement = max(scores, default=-1)
    asked = [at for at, text in enumerate(texts) if is_question(text) and at > last_statement]
    nearest = max(asked, key=lambda at: worth(matches[at]), default=None)
    is_open = nearest is not None and (not scores or worth(matches[nearest]) > max(scores.values()))
    open_question = texts[nearest] if is_open and nearest is not None else None
    if not scores:
        return Quote((within[0], within[0]), open_question)
    if not spread:
        return None
    return Quote(_widened(body, spans, texts, scores), open_question)


def opening(body: str, within: Span) -> Span:
    """Return the first statements in a span, for a text that was not found by its words."""
    spans = list(sentences(body, within, _LONGEST_SENTENCE))
    texts = [body[slice(*span)] for span in spans]
    order = {at: -float(at) for at, text in enumerate(texts) if not (is_question(text) or is_heading(text))}
    return _widened(body, spans, texts, order) if order else (within[0], within[0])


def table_head(body: str, start: int) -> str | None:
    """Return the head of the table, if `start` is in one of its rows."""
    rows = list(takewhile(lambda line: line.startswith("|"), reversed(body[: start + 1].split("\n"))))
    return rows[-1] if len(rows) > 2 and not rows[-2].strip("-:| ") else None


def last_question(text: str) -> str | None:
    texts = [text[slice(*span)] for span in sentences(text, (0, len(text)), _LONGEST_SENTENCE)]
    return texts[-1] if texts and is_question(texts[-1]) else None


def is_question(sentence: str) -> bool:
    return bool(_ASKS.search(sentence))


def _widened(body: str, spans: list[Span], texts: list[str], scores: dict[int, float]) -> Span:
    """Return the best sentence, with the neighbours that it needs and those that there is room for."""
    first = last = max(scores, key=scores.__getitem__)

    def fits(start: int, end: int, room: int) -> bool:
        if start < 0 or end >= len(spans) or is_heading(texts[start]) or is_heading(texts[end]):
            return False
        return len(body[spans[start][0] : spans[end][1]].encode()) <= room

    def is_one_line(start: int, end: int) -> bool:
        return "\n" not in body[spans[start][1] : spans[end][0]]

    if first and fits(first - 1, last, LONGEST_QUOTE):
        leans = _LEANS.match(texts[first]) and is_one_line(first - 1, first)
        first -= bool(leans or is_question(texts[first - 1]))
    opens_list = texts[last].endswith((":", "："))
    while fits(first, last + 1, LONGEST_QUOTE) and not is_question(texts[last + 1]):
        is_needed = _LEANS.match(texts[last + 1]) or texts[last].endswith("；")
        has_room = fits(first, last + 1, _SHORT)
        if not (opens_list or (is_one_line(last, last + 1) and (is_needed or has_room))):
            break
        last += 1
    while fits(first - 1, last, _SHORT) and first - 1 in scores and is_one_line(first - 1, first):
        first -= 1
    return spans[first][0], spans[last][1]
