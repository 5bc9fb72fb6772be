"""Say which days a text meant by "tomorrow" or 下周三, given when it was written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from uams_hybrid.text.dates import read_periods
from uams_hybrid.text.numerals import ENGLISH_NUMBERS, han_number

_READ = 1000  # characters
_MOST = 3
_FAR_OFF = timedelta(days=800)
# Questions do not look ahead like this, so the grammars lack it.
_AHEAD = (
    r"(?i)\bin (\d{1,3}|[a-z]{1,9}) (day|week)s?\b"
    r"|(\d{1,3}|[一二两三四五六七八九十]{1,3}) ?(天|周|个?星期)[之以]?后"
)


def days_meant(text: str, said_at: datetime, now: datetime) -> str | None:
    """Return a remark such as "tomorrow = 2026-03-03", or None if `text` needs none when it is read `now`.

    Both times are aware, and the days are those of the zone of `now`.
    """
    try:
        said_at, text = said_at.astimezone(now.tzinfo), text[:_READ]
        if said_at.date() == now.date():
            return None
        meant = {words: _span(first, last) for words, first, last in _relative_days(text, said_at)}
    except (OverflowError, ValueError):  # a time at the edge of the calendar
        return None
    return ", ".join(f"{words} = {days}" for words, days in list(meant.items())[:_MOST]) or None


def _relative_days(text: str, said_at: datetime) -> Iterator[tuple[str, date, date]]:
    if periods := [period for period in read_periods(text, said_at) if period.year_known]:
        # A date is relative if it would be another one when said on another day.
        fixed = {(period.span, period.start) for period in read_periods(text, said_at + _FAR_OFF)}
        for period in periods:
            if (period.span, period.start) not in fixed:
                yield text[slice(*period.span)], period.start.date(), period.end.date() - timedelta(1)
    if "后" in text or " day" in text or " week" in text:
        for found in re.finditer(_AHEAD, text):
            if count := _count((found[1] or found[3]).lower()):
                day = said_at.date() + timedelta(
                    count * (1 if (found[2] or found[4]) in ("day", "天") else 7)
                )
                yield found[0], day, day


def _count(word: str) -> float:
    if word.isdecimal():
        return int(word)
    return ENGLISH_NUMBERS.get(word, word == "a") if word.isascii() else han_number(word)


def _span(first: date, last: date) -> str:
    return f"{first}" if first == last else f"{first} to {last}"
