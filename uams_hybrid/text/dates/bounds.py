"""Read the words that a person gives as the start or the end of a period, such as "last week"."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from uams_hybrid.text.dates import read_periods
from uams_hybrid.text.folding import fold

_LONGEST = 100
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CHINESE_WEEKDAY = r"(?:周|星期|礼拜)([一二三四五六日天])"
_AGO = r"(\d{1,4}|an?|one|一|两) ?个? ?(h|hours?|小时|min|minutes?|分钟) ?(?:ago|前|以前|之前)?"
_NUMBERS = {"a": 1, "an": 1, "one": 1, "一": 1, "两": 2}
_TICK = timedelta(microseconds=1)


def first_and_last(words: str, now: datetime) -> tuple[datetime, datetime] | None:
    """Return the first and the last moment that all of `words` name, or None.

    Days come without a zone, since summer time may have begun or ended between them and `now`.
    """
    text = " ".join(fold(words[: _LONGEST + 1]).split())
    if len(words) > _LONGEST:
        return None
    if text in ("now", "现在"):
        return now, now
    if ago := re.fullmatch(_AGO, text):
        minutes = (_NUMBERS.get(ago[1]) or int(ago[1])) * (60 if ago[2][0] in "h小" else 1)
        return (now - timedelta(minutes=minutes),) * 2
    if (weekday := _weekday(text)) is not None:
        today = datetime(now.year, now.month, now.day)
        start = today - timedelta((now.weekday() - weekday) % 7)
        return start, start + timedelta(1) - _TICK
    # In a question "May" or "2026" is a date only after such a word.
    for phrase in (text, f"in {text}"):
        for period in read_periods(phrase, now):
            rest = phrase[: period.span[0]] + phrase[period.span[1] :]
            if period.relation == "in" and rest.strip() in ("", "in", "on", "the", "in the"):
                return period.start.replace(tzinfo=None), period.end.replace(tzinfo=None) - _TICK
    return None


def _weekday(text: str) -> int | None:
    if found := re.fullmatch(_CHINESE_WEEKDAY, text):
        return min("一二三四五六日天".index(found[1]), 6)
    return next((at for at, name in enumerate(_WEEKDAYS) if text in (name, name[:3])), None)
