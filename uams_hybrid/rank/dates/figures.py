"""Dates written in figures alone, which read the same in every language."""

from uams_hybrid.rank.dates import days
from uams_hybrid.rank.dates.cursor import Cursor
from uams_hybrid.rank.dates.days import Days

YEARS = range(1900, 2100)
_VERSION_WORDS = ("v", "version", "ver", "=", "@", "本")


def read_figures(cursor: Cursor) -> Days | None:
    """Read 2023-05-08, 2023/5/8, 2023.5.8, 2023-05, 5/8/2023, 5/8/23, 8.5.2023 or 05/2023."""
    mark = cursor.peek(1)
    if mark not in ("-", "/", ".") or (mark == "." and cursor.peek(-1) in _VERSION_WORDS):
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
    # Two numbers are weak evidence, so they must stand free: not CVE-2023-11 or 2023.10.
    return _month(fields) if len(fields) == 2 and mark != "." and not attached else None


def is_attached(cursor: Cursor) -> bool:
    """Tell whether the token here is the tail of a name or a number, as in `utf8` or `v2.3`."""
    before = cursor.peek(-1)
    if not (cursor.touches() and before.isascii()):
        return False
    if before in ("-", "/", ".", "_", ":"):
        return cursor.touches(-1) and cursor.peek(-2).isascii() and cursor.peek(-2).isalnum()
    return before.isalnum() or before in ("#", "$")


def _continues(cursor: Cursor, mark: str) -> bool:
    return cursor.peek() == mark and cursor.peek(1).isdigit() and cursor.touches() and cursor.touches(1)


def _day(fields: list[str], mark: str) -> Days | None:
    first, second, third = map(int, fields)
    if first in YEARS:
        return days.day(first, second, third)
    if mark == "/" and len(fields[2]) == 2:
        third += 2000 if third < 70 else 1900
    if third not in YEARS:
        return None
    # Dots are the European style; with slashes the month leads unless it cannot.
    return days.day(third, second, first) if mark == "." or first > 12 else days.day(third, first, second)


def _month(fields: list[str]) -> Days | None:
    month, year = sorted(fields, key=len)
    if len(month) == 2 and 1 <= int(month) <= 12 and int(year) in YEARS:
        return days.months(int(year), int(month))
    return None
