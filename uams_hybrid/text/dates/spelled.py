"""Read a timestamp that is not in ISO 8601, such as "8 May 2026, 2:30 pm". Loaded only when one is met."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime

from uams_hybrid.text.numerals import MONTHS

_MONTH = rf"(?P<name>sept|{'|'.join(MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = (
    r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)",
    rf"{_MONTH} ?{_DAY},? (?P<year>\d{{4}})",
    rf"{_DAY}(?: of |\. |[ -])?{_MONTH},?[ -]?(?P<year>\d{{4}})",
    r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4})",
)
_WEEKDAY = re.compile(r"\(?(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?|(?:星期|周|週).)\)?,?")
_CLOCK = re.compile(
    r"(?:[, t日号號]|at)*(?P<part>凌晨|早上|上午|中午|下午|晚上)? ?(?P<hour>\d\d?)"
    r"(?:[:点點时時](?:(?P<minute>\d\d?)分?(?::?(?P<second>\d\d)(?P<fraction>[.,]\d+)?秒?)?)?|(?= ?[ap]\.?m))"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:\(?(?P<utc>utc|gmt|z))? ?(?:(?P<hours>[+-]\d\d?):?(?P<minutes>\d\d)?)?\)?"
    r"(?: \(.*\))?"
)
_LONGEST = 100


def readings(text: str) -> list[datetime]:
    """Return what `text` may mean: nothing, one time, or two if day and month cannot be told apart."""
    if len(text) > _LONGEST:
        return []
    text = " ".join(_WEEKDAY.sub(" ", unicodedata.normalize("NFKC", text).lower()).strip("[] ").split())
    date = next(filter(None, (re.match(rf"{pattern}(?!\d)", text) for pattern in _DATES)), None)
    clock = _clock(text[date.end() :].strip()) if date else None
    if date is None or clock is None:
        return []
    found = set()
    for month, day in _months_and_days(date.groupdict()):
        try:
            found.add(datetime.fromisoformat(f"{date['year']}-{month:0>2}-{day:0>2}T{clock}"))
        except ValueError:
            continue
    return sorted(found)


def _months_and_days(parts: dict[str, str]) -> list[tuple[str, str]]:
    if "first" in parts:
        return [(parts["first"], parts["second"]), (parts["second"], parts["first"])]
    return [(parts.get("month") or str(MONTHS[parts["name"][:3]]), parts["day"])]


def _clock(text: str) -> str | None:
    """Return the time of day in ISO 8601, or None if `text` is none."""
    if not text.strip("日号號 "):
        return "00:00"
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hour, half = int(clock["hour"]), (clock["half"] or "")[:1]
    if half == "p" or clock["part"] in ("下午", "晚上") or (clock["part"] == "中午" and hour < 3):
        hour = hour % 12 + 12
    elif hour == 12 and (half == "a" or clock["part"] in ("凌晨", "上午")):
        hour = 0
    zone = "Z" if clock["utc"] else ""
    if clock["hours"]:
        zone = f"{clock['hours'][0]}{clock['hours'][1:]:0>2}:{clock['minutes'] or '00'}"
    return f"{hour:02}:{clock['minute'] or '':0>2}:{clock['second'] or '00'}{clock['fraction'] or ''}{zone}"
