"""Extractive summaries: quote the pieces that say the most new things for their length.

This is the greedy method for budgeted coverage (Khuller, Moss and Naor, 1999), over keywords. What is kept
of a text comes from that text alone, so its line can be dropped when its memory is deleted or superseded.
"""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.decay.pieces import GREETINGS, Piece, join, one_line, pieces
from uams_hybrid.text.folding import fold
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.sentences import Span
from uams_hybrid.text.tokens import (
    CONTRACTION,
    MAX_TERM_LENGTH,
    SEGMENTER_WINDOW,
    STOP_WORDS,
    script_runs,
    stem,
    tokens,
)

# In UTF-8 bytes, which weigh Chinese and English about alike.
_ONE_LINER = 90
SHORT_NOTE = 200
LONGEST_SUMMARY = 600

_GAP_COST = 2  # characters
_SCRAP_COST = 5  # so that a clause is preferred to a scrap of two words
_LEAST_WORTH = 0.4  # less is small talk, or was said already
_RECURRENCE = 0.4  # a word that n texts hold is worth n to this power
_LATENESS = 0.15  # and the nth piece of a text is divided by n to this one
_LEAD = 0.5  # what is left of a word's worth in a label or the opening of a list
_CODE = 2.0  # a factor for code
_REPLY = 1.3  # and one for a text that follows a question
_VITAL_FIRST = 100.0

_SPEAKER = re.compile(r"([A-Z][a-z]+): ")
_FIRST_PERSON = re.compile(r"(?i)(?<![a-z])(?:i|me|my|we|our)(?![a-z])|我")
_SECOND_PERSON = re.compile(r"(?i)(?<![a-z])your?(?![a-z])|[你您]")

# A word and whether it is denied: "do not use npm" does not repeat "use npm".
_Claim = tuple[str, bool]

_SMALL_TALK = """
    absolutely actually agree amazing anyway appreciate awesome basically certainly cool definitely
    especially exactly excited exciting fantastic glad gonna good gotta great honestly hope incredible
    indeed kinda lovely luck nice pretty quite really seriously sound super sure totally truly wanna wonderful
    anything everything something stuff thing lot bit way much more many like get go let ca wo
    真 真是 真的 确实 其实 非常 特别 挺 很 太 不错 一下 一些 一点 有点 东西 事情 就是 还是 然后
    那么 这么 这样 那样
"""
_EVERYDAY_WORDS = """
    able again ahead always another around awhile back bad beautiful best better big bring care chat check
    come cute day different enjoy even experience feel find forward fun give happen happy hard hear help
    idea important inspire journey joy keep kind know life little long look love make matter mean moment
    motivate need never new now one own part people positive proud put real remember remind right say
    see seem share show since soon special start stay still support take talk tell think time together tough
    try use wait want work worth
    进行 可以 需要 已经 已 会 要 有 去 来 到 做 说 看 想 让 能 用 请 觉得 感觉 知道 记得 希望 注意
    继续 保持 相关 情况 问题 时候 时间 方面 内容 开始 完成 表示 通过 包括 主要 重要 一起 一个
    现在 点击 查看 详情
"""

# Filler weighs nothing, and an everyday word next to nothing.
_FILLER = frozenset(map(stem, (GREETINGS + _SMALL_TALK).split())) | STOP_WORDS
_EVERYDAY = frozenset(map(stem, _EVERYDAY_WORDS.split()))

# Weights, against 1 for an ordinary noun.
_IDENTIFIER = 3.0  # nobody can guess one back
_NUMBER = 2.0
_NAME = 1.75
_VERB = 0.5
_VAGUE = 0.1

_IDENTIFIER_SIGN = re.compile(r"^(?=\D).*?(?:[\d_/.+#]|[a-z][A-Z]|[A-Z]{3})|^\.")
# By the first letter of jieba's tag. Nouns, abbreviations, set phrases, places and unknown words come first.
_NOUN_TAGS = frozenset("njlisx")
_TAG_WEIGHTS = dict.fromkeys(_NOUN_TAGS, 1.0) | dict.fromkeys("vtmb", _VERB) | dict.fromkeys("aqz", _VAGUE)
# Inverse document frequencies in jieba's table: of an ordinary noun, and of any rare word.
_USUAL_IDF, _RARE_IDF = 8.0, 12.0


class _Candidate(NamedTuple):
    text: int  # its place among the texts
    spans: frozenset[Span]
    worth: dict[_Claim, float]
    emphasis: float
    is_vital: bool  # holds a negation, a number, an identifier or code


def summarize(texts: Sequence[str], share: float) -> list[str]:
    """Return what is kept of each text, on one line and often empty: in all, up to `share` of their length.

    If nothing fits or nothing is worth keeping, the best piece is kept all the same.
    """
    return _extract(texts, _candidates(texts), share * sum(map(len, texts)))


def shorten(text: str) -> str:
    """Return the line by which a warm note is shown: all of a short note, about a third of a long one.

    Negations, numbers, identifiers and code come first, and may stretch the line up to a half.
    """
    size = _size(text)
    if size <= SHORT_NOTE:
        return one_line(text)
    candidates = [
        one._replace(emphasis=one.emphasis * _VITAL_FIRST) if one.is_vital else one
        for one in _candidates([text])
    ]
    # There is room for the opening too, which mostly says what the rest is about.
    needed = [*candidates[:1], *(one for one in candidates if one.is_vital)]
    vital = _length({span for one in needed for span in one.spans})
    per_byte = len(text) / size
    room = min(max(len(text) / 3, SHORT_NOTE * per_byte, vital), len(text) / 2, LONGEST_SUMMARY * per_byte)
    return _extract([text], candidates, room)[0]


def gist(text: str, share: float) -> str:
    """Return the line that a cold note leaves: all of a one-liner, or its main piece and up to `share`."""
    size = _size(text)
    if size <= _ONE_LINER:
        return one_line(text)
    candidates = _candidates([text])
    room = min(share * len(text), LONGEST_SUMMARY * len(text) / size)
    if candidates:
        main = _main_piece(candidates)
        candidates[candidates.index(main)] = main._replace(emphasis=main.emphasis * _VITAL_FIRST)
        room = max(room, _length(main.spans))
    return _extract([text], candidates, room)[0]


def _main_piece(candidates: list[_Candidate]) -> _Candidate:
    """The piece that says the most for its length may be a scrap, so here length counts for less."""
    in_all = set(candidates[0].worth).intersection(*(one.worth for one in candidates))  # such as a title

    def merit(one: _Candidate) -> float:
        own = sum(worth for claim, worth in one.worth.items() if claim not in in_all)
        return one.emphasis * own / math.sqrt(_length(one.spans))

    return max(candidates, key=merit)


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def _extract(texts: Sequence[str], candidates: list[_Candidate], room: float) -> list[str]:
    """Take the candidate that adds the most worth for its length, again and again, until `room` is used."""
    kept: list[set[Span]] = [set() for _ in texts]
    said: set[_Claim] = set()

    def cost(one: _Candidate) -> int:
        return _length(one.spans - kept[one.text])

    def new_worth(one: _Candidate) -> float:
        return sum(worth for claim, worth in one.worth.items() if claim not in said)

    def rank(at: int) -> tuple[float, int]:
        one = candidates[at]
        return -one.emphasis * new_worth(one) / (cost(one) + _SCRAP_COST), at

    queue = sorted(map(rank, range(len(candidates))))
    best = candidates[queue[0][1]] if queue else None
    while queue:
        _, at = heapq.heappop(queue)
        one = candidates[at]
        if cost(one) > room or new_worth(one) < _LEAST_WORTH:
            continue
        # A piece seldom gains from another being kept, so only the front of the queue is ranked again.
        if queue and (now := rank(at)) > queue[0]:
            heapq.heappush(queue, now)
            continue
        room -= cost(one)
        kept[one.text] |= one.spans
        said.update(one.worth)
    if best and not any(kept):
        kept[best.text] |= best.spans
    lines = [join(text, spans) for text, spans in zip(texts, kept, strict=True)]
    if not any(lines):  # there are only greetings, or only markup
        first = next((at for at, text in enumerate(texts) if text.strip()), None)
        lines = [one_line(text)[:SHORT_NOTE] if at == first else "" for at, text in enumerate(texts)]
    return lines


def _length(spans: set[Span] | frozenset[Span]) -> int:
    return sum(end - start + _GAP_COST for start, end in spans)


def _candidates(texts: Sequence[str]) -> list[_Candidate]:
    speakers = {named[1] for text in texts if (named := _SPEAKER.match(text))}
    found = [one for at in range(len(texts)) for one in _candidates_of(texts, at, speakers)]
    holders = Counter(claim for _, claim in {(one.text, claim) for one in found for claim in one.worth})
    for one in found:
        for claim in one.worth:
            one.worth[claim] *= holders[claim] ** _RECURRENCE
    return found


def _candidates_of(texts: Sequence[str], at: int, speakers: set[str]) -> Iterator[_Candidate]:
    text = texts[at]
    is_reply = at > 0 and any(mark in texts[at - 1] for mark in "?？")
    for place, piece in enumerate(pieces(text), 1):
        quoted = text[slice(*piece.span)]
        # Calling the listener by name does not make "That's great, Ana!" worth keeping.
        words = [word for word in keywords(quoted) if word.written not in speakers]
        is_denied = any(has_negation(text[slice(*span)]) for span in (piece.span, *piece.leads))
        is_code = piece.is_code or "`" in quoted
        is_small_talk = sum(word.weight for word in words) < _LEAST_WORTH
        leads = [] if is_small_talk else [w for span in piece.leads for w in keywords(text[slice(*span)])]
        emphasis = _emphasis(text, piece) * (_CODE if is_code else 1) * (_REPLY if is_reply else 1)
        yield _Candidate(
            at,
            frozenset((piece.span, *piece.leads)),
            {(word.key, is_denied): word.weight * _LEAD for word in leads}
            | {(word.key, is_denied): word.weight for word in words},
            emphasis / place**_LATENESS,
            is_denied or is_code or any(word.is_exact for word in words),
        )


def _emphasis(text: str, piece: Piece) -> float:
    """Favour what people say of themselves. Questions, compliments and asides hold fewer facts."""
    sentence = text[slice(*piece.sentence)]
    if sentence.endswith(("?", "？")) or (sentence[0] in "([（" and sentence[-1] in ")]）"):
        return 0.6
    if _FIRST_PERSON.search(sentence):
        return 1.25
    return 0.6 if _SECOND_PERSON.search(sentence) else 1.0


class Keyword(NamedTuple):
    key: str  # equal for all forms of the word
    written: str
    weight: float
    is_noun: bool  # as far as can be told: in a spaced script, any word but an everyday one
    is_exact: bool = False  # a number, an identifier, a path or an error code


def keywords(text: str) -> Iterator[Keyword]:
    """Yield the words of `text` in order, with repeats, less stop words and filler."""
    for run, unspaced in script_runs(text):
        for word in _unspaced_words(run) if unspaced else _spaced_words(run):
            if word.is_exact:
                yield word
            elif word.key not in _FILLER:
                yield word._replace(weight=_VAGUE, is_noun=False) if word.key in _EVERYDAY else word


def _spaced_words(run: str) -> Iterator[Keyword]:
    for at, token in enumerate(tokens(run.replace("’", "'"))):
        # Very long tokens (encoded data, mostly) are kept out of the cache.
        read = _cached_keyword if len(token) <= MAX_TERM_LENGTH else _keyword
        if word := read(token, at > 0):
            yield word


def _keyword(token: str, is_inside: bool) -> Keyword | None:
    key = stem(CONTRACTION.sub("", fold(token)))
    if token[0].isdigit():
        return Keyword(key, token, _NUMBER, is_noun=False, is_exact=True)
    if key not in _FILLER and _IDENTIFIER_SIGN.match(token):
        return Keyword(key, token, _IDENTIFIER, is_noun=True, is_exact=True)
    weight = _NAME if is_inside and token[0].isupper() else 1.0
    return Keyword(key, token, weight, is_noun=True) if len(token) > 1 else None


_cached_keyword = lru_cache(30_000)(_keyword)


def _unspaced_words(run: str) -> Iterator[Keyword]:
    """Weigh Chinese words by their part of speech and their rarity."""
    import rjieba

    for start in range(0, len(run), SEGMENTER_WINDOW):
        written = run[start : start + SEGMENTER_WINDOW]
        # The dictionary is in simplified script. Folding all but always leaves each character in its place.
        plain = fold(written)
        at = 0
        for word, tag in rjieba.tag(plain):
            if weight := _TAG_WEIGHTS.get(tag[:1]):
                weight *= _common_words().get(word, _RARE_IDF) / _USUAL_IDF
                spelling = written[at : at + len(word)] if len(plain) == len(written) else word
                is_noun = len(word) > 1 and (tag[0] in _NOUN_TAGS or tag == "vn")
                yield Keyword(word, spelling, weight if len(word) > 1 else weight / 2, is_noun)
            at += len(word)


@cache
def _common_words() -> dict[str, float]:
    """Read jieba's keyword table without importing jieba, which warns, logs and caches in a shared folder."""
    package = find_spec("jieba")
    if package is None or package.origin is None:
        return {}
    with (Path(package.origin).parent / "analyse" / "idf.txt").open(encoding="utf-8") as table:
        return {word: idf for word, value in map(str.split, table) if (idf := float(value)) < _RARE_IDF}
