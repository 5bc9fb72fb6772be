"""From single dates to periods: ranges, lists, "before" and "after", whatever the language."""

from collections.abc import Callable, Container, Iterator, Mapping
from datetime import datetime, time, tzinfo
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.rank.dates import days
from uams_hybrid.rank.dates.cursor import Cursor
from uams_hybrid.rank.dates.days import Days
from uams_hybrid.rank.dates.period import Period, Relation

# A phrase starts at most this many tokens before its first cue.
_REACH = 8


class Grammar(NamedTuple):
    """What a language supplies."""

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
    periods: list[Period] = []
    done = 0
    for start in _starts(cursor.words, cues):
        if start < done:
            continue
        readings = [_read_at(cursor, grammar, start, zone) for grammar in grammars]
        done, found = max(readings, key=lambda reading: reading[0])
        periods += found
    return periods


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
        dated = named if named.year_known else days.latest(named, cursor.today)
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
