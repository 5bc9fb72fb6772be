"""Read a time that stands by itself: as the bound of a period, or as all that a question asks about."""

from __future__ import annotations

import re
from datetime import datetime, time, timedelta

from uams_hybrid.text.dates import read_periods
from uams_hybrid.text.dates.periods import Period, latest, months, run
from uams_hybrid.text.folding import fold
from uams_hybrid.text.numerals import FULL_MONTHS, HAN_WEEKDAYS, WEEKDAYS

_LONGEST = 100
_AGO = r"(\d{1,4}|an?|one|一|两) ?个? ?(h|hours?|小时|min|minutes?|分钟) ?(?:ago|前|以前|之前)?"
_NUMBERS = {"a": 1, "an": 1, "one": 1, "一": 1, "两": 2}
_TICK = timedelta(microseconds=1)
_WEEKDAYS = WEEKDAYS | {name[:3]: day for name, day in WEEKDAYS.items()}
_WEEKDAYS |= {week + name: day for week in ("周", "星期", "礼拜") for name, day in HAN_WEEKDAYS.items()}
_NAME = (
    rf"(?i)\b(?:({'|'.join(WEEKDAYS)})|({'|'.join(FULL_MONTHS)}))\b"
    r"|(?:[周週]|星期|[礼禮]拜)([一二三四五六日天])"
)
_NOTES = r"(?i)\b(?:notes?|journals?|diary|entry|entries)\b|[笔筆日][记記]|[记記][录錄]"
# "What do we do on Friday" asks for a habit, and "what did June say" for a person's words.
_PAST = r"(?i)\b(?:did|happened)\b|[了过過]"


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
    if (weekday := _WEEKDAYS.get(text)) is not None:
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


def bare_period(question: str, now: datetime) -> Period | None:
    """Return the latest such day or month: "Monday's notes", 周一做了什么, "the journal from March"."""
    if not (found := re.search(_NAME, question, re.ASCII)):
        return None
    weekday, month, numeral = found.groups()
    if not (re.search(_NOTES, question) or (not month and re.search(_PAST, question))):
        return None
    if month:
        days = latest(months(None, FULL_MONTHS[month.lower()]), now.date())
    else:
        number = HAN_WEEKDAYS[numeral] if numeral else WEEKDAYS[weekday.lower()]
        days = run(now.date() - timedelta((now.weekday() - number) % 7))
    midnight = time(tzinfo=now.tzinfo)
    return Period(datetime.combine(days.start, midnight), datetime.combine(days.end, midnight), found.span())
