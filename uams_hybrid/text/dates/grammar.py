"""The part of reading dates that all languages share.

That is a cursor over the question's tokens, dates in figures, and the phrases that join dates: ranges, lists,
"before" and "after".
"""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from datetime import date, datetime, time, tzinfo
from itertools import pairwise
from typing import NamedTuple, TypeVar

from uams_hybrid.text.dates.periods import Days, Period, Relation, day, latest, months

T = TypeVar("T")

_LONGEST_PHRASE = 5  # tokens

# A phrase starts at most this many tokens before its first cue.
_REACH = 8

YEARS = range(1900, 2100)
_VERSION_WORDS = ("v", "version", "ver", "release", "=", "@", "本", "版")
# After one of these, or at the start, 2025.3 is a month. After another word it is that program's version.
_BEFORE_A_MONTH = ("", "in", "during", "since", "from", "of", "for", "before", "after", "until", "在")


class Cursor:
    """A position in a question's tokens, which the rules move as they read.

    Tokens are runs of letters, runs of digits and single other characters, folded to lower case.
    """

    def __init__(self, question: str, folded: str, today: date) -> None:
        self.today = today
        self.spans = [match.span() for match in re.finditer(r"[a-z]+|[0-9]+|\S", folded)]
        self.words = [folded[start:end] for start, end in self.spans]
        self.at = 0
        self._question = question
        self._folded = folded
        self._phrases: dict[int, list[tuple[str, int]]] = {}

    def peek(self, ahead: int = 0) -> str:
        """Return a token near the position, or "" beyond either end."""
        index = self.at + ahead
        return self.words[index] if 0 <= index < len(self.words) else ""

    def touches(self, ahead: int = 0) -> bool:
        """Tell whether that token follows the one before it with no space between."""
        index = self.at + ahead
        return 0 < index < len(self.words) and self.spans[index - 1][1] == self.spans[index][0]

    def is_capitalised(self) -> bool:
        return self.at < len(self.words) and self._question[self.spans[self.at][0]].isupper()

    def take(self, phrases: Container[str]) -> str | None:
        """Move past the longest of `phrases` that stands here, and return it."""
        if self.at not in self._phrases:
            ends = range(min(self.at + _LONGEST_PHRASE, len(self.words)), self.at, -1)
            self._phrases[self.at] = [
                (self._folded[self.spans[self.at][0] : self.spans[end - 1][1]], end) for end in ends
            ]
        for phrase, end in self._phrases[self.at]:
            if phrase in phrases:
                self.at = end
                return phrase
        return None

    def skip(self, *phrases: str) -> bool:
        return self.take(phrases) is not None

    def look_up(self, table: Mapping[str, T]) -> T | None:
        phrase = self.take(table)
        return None if phrase is None else table[phrase]

    def digits(self, shortest: int = 1, longest: int = 2) -> int | None:
        word = self.peek()
        if not (shortest <= len(word) <= longest and word.isascii() and word.isdigit()):
            return None
        self.at += 1
        return int(word)

    def first(self, *rules: Callable[["Cursor"], T | None]) -> T | None:
        """Return what the first fitting rule reads. A rule that returns None need not move back."""
        start = self.at
        for rule in rules:
            found = rule(self)
            if found is not None:
                return found
            self.at = start
        return None


class Grammar(NamedTuple):
    """The rules and the words of one language."""

    read_date: Callable[[Cursor], Days | None]
    # Reads what follows a range or list word, given the date before it: the 5 of "May 3-5".
    read_next: Callable[[Cursor, Days], Days | None]
    openers: Mapping[str, Relation]
    # None marks a word that only starts like a closer, as 后端 does.
    closers: Mapping[str, Relation | None]
    range_words: Container[str]
    list_words: Container[str]


class _Mention(NamedTuple):
    days: Days
    first_token: int
    end_token: int
    ends_range: bool = False


def find_periods(
    cursor: Cursor, grammars: list[Grammar], cues: set[str], zone: tzinfo | None
) -> list[Period]:
    """Try each grammar at each token near a cue, and keep the longest reading."""
    periods: list[Period] = []
    done = 0
    for start in _starts(cursor.words, cues):
        if start < done:
            continue
        readings = [_read_at(cursor, grammar, start, zone) for grammar in grammars]
        done, found = max(readings, key=lambda reading: reading[0])
        periods += found
    return periods


def read_figures(cursor: Cursor) -> Days | None:
    """Read 2023-05-08, 2023/5/8, 2023.5.8, 20230508, 2023-05, 2023.05, 5/8/2023, 8.5.2023 or 05/2023."""
    before, word, mark = cursor.peek(-1), cursor.peek(), cursor.peek(1)
    if len(word) == 8 and word.isascii() and word.isdigit() and not is_attached(cursor):
        cursor.at += 1
        is_date = _is_recent(word[:4], cursor) and not (
            cursor.touches() and cursor.peek().isascii() and cursor.peek().isalpha()
        )
        return _day([word[:4], word[4:6], word[6:]], "") if is_date else None
    if mark not in ("-", "/", ".", "_") or (mark == "." and cursor.peek(-1) in _VERSION_WORDS):
        return None
    attached = is_attached(cursor)
    if attached and (cursor.peek(-1) == "." or cursor.peek(-2).isdigit()):
        return None
    fields = [cursor.peek()]
    cursor.at += 1
    while len(fields) < 3 and _continues(cursor, mark):
        fields.append(cursor.peek(1))
        cursor.at += 2
    if not all(field.isascii() and field.isdigit() and len(field) <= 4 for field in fields):
        return None
    if _continues(cursor, ".") or _continues(cursor, "/"):
        return None
    if len(fields) == 3:
        return _day(fields, mark)
    # Two numbers are weak evidence, so they must stand free: not CVE-2023-11.
    if len(fields) != 2 or attached:
        return None
    if mark != ".":
        return _month(fields)
    is_month = (
        before in _BEFORE_A_MONTH
        or before.startswith(("note", "journal"))
        or (len(fields[1]) == 2 and not before.isascii())
    )
    is_other = cursor.peek() in (*_VERSION_WORDS, "元", "块") or not _is_recent(fields[0], cursor)
    return _month([fields[0], fields[1].zfill(2)]) if is_month and not is_other else None


def is_attached(cursor: Cursor) -> bool:
    """Tell whether the token here is the tail of a name or a number, as in `utf8` or `v2.3`."""
    before = cursor.peek(-1)
    if not (cursor.touches() and before.isascii()):
        return False
    if before in ("-", "/", ".", "_", ":"):
        return cursor.touches(-1) and cursor.peek(-2).isascii() and cursor.peek(-2).isalnum()
    return before.isalnum() or before in ("#", "$")


def _starts(words: list[str], cues: set[str]) -> Iterator[int]:
    reached = 0
    for index, word in enumerate(words):
        if word in cues:
            yield from range(max(reached, index - _REACH), index + 1)
            reached = index + 1


def _read_at(cursor: Cursor, grammar: Grammar, start: int, zone: tzinfo | None) -> tuple[int, list[Period]]:
    """Return the token at which to go on, and the periods of the phrase at `start`."""
    cursor.at = start
    try:
        periods = _read_phrase(cursor, grammar, zone)
    except (ValueError, OverflowError):
        # Pass over all of an impossible date, or "31 April 2023" would be read as April 2023.
        return cursor.at, []
    return (cursor.at if periods else start), periods


def _read_phrase(cursor: Cursor, grammar: Grammar, zone: tzinfo | None) -> list[Period]:
    start = cursor.at
    opener = cursor.take(grammar.openers)
    mentions = _read_mentions(cursor, grammar)
    if not mentions:
        return []
    end = cursor.at
    closer = cursor.take(grammar.closers) or ""
    closing = grammar.closers.get(closer)
    if closing is None:
        cursor.at = end
    relation = closing or grammar.openers.get(opener or "", "in")
    if len(mentions) == 2 and (opener == "between" or closer == "之间"):
        mentions[1] = mentions[1]._replace(ends_range=True)
    mentions[0] = mentions[0]._replace(first_token=start)
    mentions[-1] = mentions[-1]._replace(end_token=cursor.at)

    periods = []
    midnight = time(tzinfo=zone)
    for mention in _join_ranges(_share_years(mentions)):
        named = mention.days
        dated = named if named.year_known else latest(named, cursor.today)
        bounds = datetime.combine(dated.start, midnight), datetime.combine(dated.end, midnight)
        span = cursor.spans[mention.first_token][0], cursor.spans[mention.end_token - 1][1]
        periods.append(Period(*bounds, span, named.year_known, relation))
    return periods


def _read_mentions(cursor: Cursor, grammar: Grammar) -> list[_Mention]:
    """Read a date and any that range or list words tie to it."""
    start = cursor.at
    found = grammar.read_date(cursor)
    mentions: list[_Mention] = []
    ends_range = False
    while found is not None:
        mentions.append(_Mention(found, start, cursor.at, ends_range))
        ends_range = cursor.take(grammar.range_words) is not None
        tied = ends_range or cursor.take(grammar.list_words)
        start = cursor.at
        found = grammar.read_next(cursor, found) if tied else None
    if mentions:
        cursor.at = mentions[-1].end_token
    return mentions


def _share_years(mentions: list[_Mention]) -> list[_Mention]:
    """Give a date with no year that of its neighbour: 2025年3月至5月, "May and July 2023"."""
    indexes = range(len(mentions))
    for source, target in [*pairwise(indexes), *pairwise(reversed(indexes))]:
        known, unknown = mentions[source].days, mentions[target].days
        if known.year_known and not unknown.year_known:
            dated = unknown.in_year(known.start.year)
            earlier, later = (known, dated) if source < target else (dated, known)
            if mentions[max(source, target)].ends_range and later.end <= earlier.start:
                dated = unknown.in_year(known.start.year + target - source)
            mentions[target] = mentions[target]._replace(days=dated)
    return mentions


def _join_ranges(mentions: list[_Mention]) -> list[_Mention]:
    joined: list[_Mention] = []
    for mention in mentions:
        if mention.ends_range:
            first, last = joined[-1].days, mention.days
            if not last.year_known and last.end <= first.start:
                last = last.in_year(first.start.year + 1)
            # "Moved from 8 May 2023 to 3 May 2023" names two days, not a range.
            if last.end > first.start:
                joined[-1] = joined[-1]._replace(days=first.through(last), end_token=mention.end_token)
                continue
        joined.append(mention)
    return joined


def _is_recent(year: str, cursor: Cursor) -> bool:
    return 2000 < int(year) <= cursor.today.year + 1


def _continues(cursor: Cursor, mark: str) -> bool:
    return cursor.peek() == mark and cursor.peek(1).isdigit() and cursor.touches() and cursor.touches(1)


def _day(fields: list[str], mark: str) -> Days | None:
    first, second, third = map(int, fields)
    if first in YEARS:
        return day(first, second, third)
    if mark == "/" and len(fields[2]) == 2:
        third += 2000 if third < 70 else 1900
    if third not in YEARS:
        return None
    # Dots are the European style; with slashes the month leads unless it cannot.
    return day(third, second, first) if mark == "." or first > 12 else day(third, first, second)


def _month(fields: list[str]) -> Days | None:
    month, year = sorted(fields, key=len)
    if len(month) == 2 and 1 <= int(month) <= 12 and int(year) in YEARS:
        return months(int(year), int(month))
    return None
