"""A weekday or a month that stands by itself. It is a date only in a question about that time's notes."""

from __future__ import annotations

import re
from datetime import datetime, time, timedelta

from uams_hybrid.text.dates.periods import Period, latest, months, run
from uams_hybrid.text.numerals import FULL_MONTHS, HAN_WEEKDAYS, WEEKDAYS

_NAME = (
    rf"(?i)\b(?:({'|'.join(WEEKDAYS)})|({'|'.join(FULL_MONTHS)}))\b"
    r"|(?:[周週]|星期|[礼禮]拜)([一二三四五六日天])"
)
_NOTES = r"(?i)\b(?:notes?|journals?|diary|entry|entries)\b|[笔筆日][记記]|[记記][录錄]"
# "What do we do on Friday" asks for a habit, and "what did June say" for a person's words.
_PAST = r"(?i)\b(?:did|happened)\b|[了过過]"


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
