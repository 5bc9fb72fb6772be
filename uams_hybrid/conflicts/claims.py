"""Read what a sentence claims, and of a change also what gave way to what.

Unlike `clauses`, this expects talk: a claim may stand between a greeting and a question.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.clauses import NAME, VALUE, Glosses, Token, read_tokens
from uams_hybrid.conflicts.lexicon import CHOICE, FILLER, LINK, NOT, POLE, SINGLE, WEAK
from uams_hybrid.conflicts.suspects import LEAVING, NOWADAYS
from uams_hybrid.text.folding import normalize
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import BASE_FORMS

_MAX_TOKENS = 150
_BREAKS = lexicon.word_set(
    ", ; ( ) — – | and but so because since which after though although 但 但是 所以 因为 并 并且 然后"
)
_OPENINGS = lexicon.word_set("when for in on")  # a part that starts so belongs to the next
_TO = lexicon.word_set("to into onto → 到 至 为 成 去")
_PREPOSITIONS = lexicon.word_set("from for in on at as by with to until 做 作为")
_ASKING = lexicon.word_set("can could should would will shall how what why where is are do does did any")
_ASKING_ANYWHERE = lexicon.word_set("吗 要不要 是不是 能不能 怎么 为什么 是否")
# What may happen, or holds only for the moment. The first also cover the rest of their sentence.
_SUPPOSING = lexicon.word_set(
    "if unless whether suppose example e.g temporarily for_now this_time just_once "
    "如果 若 假如 要是 比如 例如 这次 暂时 临时"
)
_HEDGING = lexicon.word_set(
    "would could might maybe perhaps consider considering thinking wondering option 考虑 建议 可能 也许 打算"
)
_SPEAKER = lexicon.word_set("i i'm i've we've")
_PLANNED = lexicon.word_set(
    "will i'll we'll let's let should can may need plan planning want gets 会 可以 计划"
)
_DONE = lexicon.word_set("now 已 已经 了 现在")
_BEING = lexicon.word_set("is are was were been got be")
_UP_OR_DOWN = ("up to", "down to")
_TRENDS = lexicon.word_set("went gone go goes came come it back bumped scaled")  # before "up to"
_NOW = lexicon.word_set(NOWADAYS)
_LEAVING = lexicon.word_set(LEAVING)
_ROUTINE = r"\b(?:is|are) [a-z]{2,12}ed (?:after|when|once|every|automatically)\b"
_LONGEST_OPENING = 10  # tokens


class Claim(NamedTuple):
    sentence: str
    tokens: list[Token]
    topic: list[Token]  # all of a claim that tells of no change
    new: list[Token]
    old: list[Token]
    cue: Token | None = None  # the word that tells of a change

    @property
    def held(self) -> list[Token]:
        return self.topic + self.new

    @property
    def is_denial(self) -> bool:
        return any(token.role == NOT for token in self.held)

    @property
    def is_done(self) -> bool:
        """Tell the report of a change from an order or a plan."""
        said = {token.word for token in self.tokens}
        if self.cue is None or not said.isdisjoint(_PLANNED):
            return False
        word = self.cue.word
        return (
            word.endswith(("ed", "了"))
            or word in (*BASE_FORMS, *_LEAVING, "no longer")
            or not said.isdisjoint(_DONE)
        )

    def is_name(self, token: Token) -> bool:
        """Tell a word that stands out: an identifier, a product, or a Latin word in Chinese."""
        if token.role in (NAME, CHOICE):
            return True
        before = self.sentence[: token.start]
        is_capital = self.sentence[token.start].isupper() and before.rstrip()[-1:].isalnum()
        is_foreign = any(other.word > "\u3400" for other in self.tokens)
        stands_out = is_capital or is_foreign or self.is_quoted(token)
        return bool(token.weight) and token.word.isascii() and stands_out

    def is_quoted(self, token: Token) -> bool:
        return self.sentence[token.start - 1 : token.start] == "`"


@lru_cache(256)
def read_claims(text: str, glosses: Glosses = ()) -> tuple[Claim, ...]:
    """Return the claims of a short text. Questions, and what is only supposed, claim nothing."""
    claims: list[Claim] = []
    for sentence in split_sentences(normalize(text).replace("->", "→")):
        for part in _asserted_parts(sentence, glosses):
            claims.append(_change(sentence, part) or Claim(sentence, part, part, [], []))
    return tuple(claims)


def telling(tokens: list[Token]) -> list[Token]:
    """Return the words that say what something is about."""
    return [t for t in tokens if t.weight and t.role != WEAK and t.key not in lexicon.TALK]


def _asserted_parts(sentence: str, glosses: Glosses) -> Iterator[list[Token]]:
    parts = _parts(sentence, glosses)
    is_question = False
    for number, part in enumerate(parts, 1):
        words = [token.word for token in part]
        is_request = words[0] in _ASKING and words[1:2] in (["you"], ["we"], ["i"])
        is_marked = sentence.endswith("?") and (number == len(parts) or words[0] in _ASKING)
        is_question |= is_request or is_marked or not _ASKING_ANYWHERE.isdisjoint(words)
        is_question |= number == 1 and words[0] in ("why", "how", "what")
        if not _SUPPOSING.isdisjoint(words):
            return
        # "How do I cope now that I moved to Oslo?" also tells something.
        if (not is_question or (number > 1 and words[0] in _SPEAKER)) and _HEDGING.isdisjoint(words):
            yield part


def _parts(sentence: str, glosses: Glosses) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in read_tokens(sentence, glosses)[:_MAX_TOKENS]:
        part = parts[-1]
        opens = any(first.word in _OPENINGS for first in part[:1]) and len(part) < _LONGEST_OPENING
        if token.word in _BREAKS and not (opens and token.word == ","):
            parts.append([])
        elif token.word in _SPEAKER and part and part[-1].word == "that":
            parts.append([token])
        elif token.word not in ("`", "*", "'", '"'):
            part.append(token)
    return [part for part in parts if part]


def _change(sentence: str, part: list[Token]) -> Claim | None:
    if re.search(_ROUTINE, sentence[part[0].start : part[-1].end + len(" after")]):
        return None
    for read in (_move, _preference, _withdrawal, _present):
        if found := read(part):
            cue, topic, new, old = found
            denials = (t for t in part if t.role == NOT and t.start < cue.start)
            if read is not _present and any(denials):
                return Claim(sentence, part, [], [], [])  # "don't switch to X" holds neither X nor a change
            return Claim(sentence, part, topic, new, old, cue)
    return None


_Parts = tuple[Token, list[Token], list[Token], list[Token]]  # the cue, topic, new value and old value


def _move(part: list[Token]) -> _Parts | None:
    """Read "moved X from A to B", "replaced A with B" and 把 X 从 A 改成 B."""
    verb = next((at for at in range(len(part)) if _is_changing(part, at)), None)
    if verb is None:
        return None
    cue, to = part[verb], _start_of_new(part, verb)
    swaps = cue.word.startswith(("replac", "swap"))
    if to is None:
        if swaps and cue.word.endswith("s"):
            return cue, [], part[:verb], part[verb + 1 :]
        away = _find(part[: verb + 2], ("off", "away"), verb)
        return (cue, part[:verb], [], part[away + 1 :]) if away else None
    before, (new, rest) = part[: verb - 1 if cue.word in _UP_OR_DOWN else to], _phrase(part[to + 1 :])
    if cue.key == "push" and not any(token.quantity for token in new):
        return None  # only a date is changed by pushing it
    if (source := _find(before, ("from", "从", "由"))) is not None:
        return cue, before[:source] + rest, new, [t for t in before[source + 1 :] if t is not cue]
    if swaps or part[to].word == "→":
        old, where = _phrase(before[verb + 1 :] or before[:verb])
        return cue, where + rest, new, old
    old, rest = _phrase(rest[1:]) if rest[:1] and rest[0].word == "from" else ([], rest)
    return cue, [token for token in before if token is not cue] + rest, new, old


def _start_of_new(part: list[Token], verb: int) -> int | None:
    """Return the place of the "to" or the like, after which a verb of change has its new value."""
    word, following = part[verb].word, part[verb + 1 : verb + 2]
    if word in (*lexicon.CHANGES_TO, *_UP_OR_DOWN, "→"):
        return verb
    if word.isascii():
        swaps, rewrites = word.startswith(("replac", "swap")), word.startswith("rewr")
        return _find(part, ("with", "by", "for") if swaps else ("in",) if rewrites else _TO, verb + 1)
    if word in ("改", "换") and any(token.quantity or token.word.isascii() for token in following):
        return verb
    to = _find(part, _TO, verb + 1)
    return to if to == verb + 1 or _find(part, ("从", "由")) is not None else None


def _preference(part: list[Token]) -> _Parts | None:
    """Read "use B instead of A"."""
    at = _find(part, ("instead", "rather", "而不是"))
    old = [token for token in part[at + 1 :] if token.word not in ("of", "than")] if at is not None else []
    if at is None or not any(token.weight or token.quantity for token in old):
        return None
    leads = (number for number, token in enumerate(part[:at]) if token.role == LINK or token.word in _NOW)
    link = max(leads, default=-1)
    old, rest = _phrase(old)
    return part[at], part[: link + 1] + rest, part[link + 1 : at], old


def _withdrawal(part: list[Token]) -> _Parts | None:
    """Read "dropped A", "A is removed" and A 不要了."""
    at = next((at for at in range(len(part)) if _is_withdrawing(part, at)), None)
    if at is None:
        return None
    before, after = part[:at], [token for token in part[at + 1 :] if token.key != "use"]
    is_passive = part[at].word.endswith(("ed", "gone")) and any(token.word in _BEING for token in before[-2:])
    if is_passive or not (telling(after) or any(token.quantity for token in after)):
        return part[at], after, [], before
    old, rest = _phrase(after)
    return part[at], before + rest, [], old


def _present(part: list[Token]) -> _Parts | None:
    """Read "X now runs on B", "B is X now", "my new X is B" and "make X 5"."""
    words = [token.word for token in part]
    now = next((at for at, word in enumerate(words) if word in _NOW and words[at - 1 : at] != ["from"]), None)
    if now is None and words[:2] in (["my", "new"], ["our", "new"]):
        now = 1
    value = next((at for at, token in enumerate(part) if token.quantity), None)
    if now is None and value and words[0] in ("make", "set"):
        return part[0], part[1:value], part[value:], []
    if now is None:
        return None
    cue, part = part[now], part[:now] + part[now + 1 :]
    links = [at for at, token in enumerate(part[:-1]) if token.role == LINK and token.key not in ("for", ":")]
    if not links:
        return (cue, [], [token for token in part if token.quantity], []) if words[0] == "it's" else None
    link = next((at for at in links if at >= now), links[-1])
    new, rest = _phrase(part[link + 1 :])
    if part[link].key == "is" and any(token.role == SINGLE for token in new) and len(part[:link]) <= 2:
        return cue, new, part[:link], []
    return cue, part[: link + 1] + rest, new, []


def _is_changing(part: list[Token], at: int) -> bool:
    token = part[at]
    is_trend = token.word in _UP_OR_DOWN and at > 0 and part[at - 1].word in _TRENDS
    # A bare arrow stands for much else: "plan → build → test".
    is_arrow = token.word == "→" and at <= 2 and sum(other.word == "→" for other in part) == 1
    return is_trend or is_arrow or token.key == "change" or token.word in (*lexicon.CHANGES_TO, "pushed")


def _is_withdrawing(part: list[Token], at: int) -> bool:
    token, following = part[at], part[at + 1 : at + 2]
    if token.word.startswith(("stop", "停止")):  # to stop a server is not to give it up
        return any(verb.key == "use" or verb.word.endswith("ing") for verb in following)
    is_not = token.role == NOT and (
        token.word.endswith(("not", "n't", "dont")) or token.word in ("别", "不要")
    )
    for_good = _find(part, ("anymore", "any more")) or any(verb.key == "use" for verb in following)
    return (
        bool(is_not and for_good) or token.word in (*_LEAVING, "不用") or lexicon.is_withdrawing(token.word)
    )


def _find(tokens: list[Token], words: frozenset[str] | tuple[str, ...], start: int = 0) -> int | None:
    return next((at for at in range(start, len(tokens)) if tokens[at].word in words), None)


def _phrase(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """Split off the tokens before the first preposition that follows a word or value."""
    first = next(
        (at for at, t in enumerate(tokens) if t.role not in (FILLER, LINK, POLE) or t.role == VALUE), 0
    )
    end = _find(tokens, _PREPOSITIONS, first + 1) or len(tokens)
    return tokens[:end], tokens[end:]
