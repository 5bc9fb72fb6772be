"""Runs of whole days, and calendar arithmetic on them. Impossible dates raise ValueError or OverflowError."""

from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

Relation = Literal["in", "before", "after"]

# Dates with no year wait in a leap year, where all of them exist.
_ANY_YEAR = 2000
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12}
# Each part as (first, last): days of a month, then months of a year.
_PARTS = {
    "early": ((1, 10), (1, 3)),
    "mid": ((11, 20), (5, 8)),
    "late": ((21, 31), (10, 12)),
    "first half": ((1, 15), (1, 6)),
    "second half": ((16, 31), (7, 12)),
}
# "A few days ago" is taken to reach this far back.
FEW = 5


class Period(NamedTuple):
    """The days that a question names, from `start` up to but not including `end`.

    `span` is where the words stand in the question. Unless `year_known`, the period is the latest of
    its kind that has begun. It is always the one named (June, for "since June"), whatever `relation` is.
    """

    start: datetime
    end: datetime
    span: tuple[int, int]
    year_known: bool = True
    relation: Relation = "in"

    def in_year(self, year: int) -> "Period | None":
        """Return the same days starting in `year`, or None if that year lacks them (29 February)."""
        try:
            start, end = _move_to_year(self.start.date(), self.end.date(), year)
        except (ValueError, OverflowError):
            return None
        midnight = time(tzinfo=self.start.tzinfo)
        return self._replace(start=datetime.combine(start, midnight), end=datetime.combine(end, midnight))


class Days(NamedTuple):
    """A run of days while a phrase is being read. It becomes a `Period`."""

    start: date
    end: date  # exclusive
    year_known: bool = True

    @property
    def length(self) -> int:
        return (self.end - self.start).days

    def in_year(self, year: int | None) -> "Days":
        return self if year is None else Days(*_move_to_year(self.start, self.end, year))

    def through(self, last: "Days") -> "Days":
        return self._replace(end=last.end)


def run(start: date, length: int = 1) -> Days:
    return Days(start, start + timedelta(length))


def day(year: int | None, month: int, number: int, length: int = 1) -> Days:
    start = date(_ANY_YEAR if year is None else year, month, number)
    return Days(start, start + timedelta(length), year is not None)


def months(year: int | None, first: int, count: int = 1) -> Days:
    start = date(_ANY_YEAR if year is None else year, first, 1)
    return Days(start, _add_months(start, count), year is not None)


def day_of(month: Days, number: int) -> Days:
    """Return a day of the month in which `month` starts."""
    return run(month.start.replace(day=number))._replace(year_known=month.year_known)


def week_of(month: Days, number: int) -> Days:
    """Return the n-th seven days of a month, or for -1 its last seven."""
    start = month.end - timedelta(7) if number == -1 else month.start.replace(day=7 * number - 6)
    return month._replace(start=start, end=min(start + timedelta(7), month.end))


def part_of(whole: Days, part: str) -> Days:
    """Return the early, mid or late part of a month, year or season, or a half. Shorter runs stay whole."""
    (first_day, last_day), (first_month, last_month) = _PARTS[part]
    if whole.length < 28:
        return whole
    if whole.length <= 31:
        end = min(whole.start + timedelta(last_day), whole.end)
        return whole._replace(start=whole.start + timedelta(first_day - 1), end=end)
    count = round(whole.length / 30.4)
    start = _add_months(whole.start, round((first_month - 1) * count / 12))
    return whole._replace(start=start, end=_add_months(whole.start, round(last_month * count / 12)))


def relative(today: date, unit: str, offset: int) -> Days:
    """Return the calendar unit that lies `offset` such units from today's. Weeks start on Monday."""
    if unit == "day":
        return run(today + timedelta(offset))
    if unit in ("week", "weekend"):
        monday = today + timedelta(7 * offset - today.weekday())
        return run(monday, 7) if unit == "week" else run(monday + timedelta(5), 2)
    size = _MONTHS_IN[unit]
    first = _add_months(today.replace(day=1), offset * size - (today.month - 1) % size)
    return months(first.year, first.month, size)


def ago(today: date, unit: str, count: int | None) -> Days:
    """Return the calendar unit `count` units back, or for None ("a few") all that could be meant."""
    if count is None:
        return relative(today, unit, -FEW).through(relative(today, unit, -1))
    return relative(today, unit, -count)


def trailing(today: date, unit: str, count: int) -> Days:
    """Return the days from `count` units ago through today."""
    if unit in _MONTHS_IN:
        start = _add_months(today, -count * _MONTHS_IN[unit])
    elif unit == "hour":
        start = today + timedelta(-count // 24)
    else:
        start = today - timedelta(count if unit == "day" else 7 * count)
    return Days(start, today + timedelta(1))


def latest(yearly: Days, today: date) -> Days:
    """Return the latest occurrence of `yearly` that has begun by `today`."""
    # Leap years can be eight years apart.
    for year in range(today.year, today.year - 9, -1):
        try:
            found = yearly.in_year(year)
        except ValueError:
            continue
        if found.start <= today:
            return found
    raise ValueError("no such day")


def occurrence(yearly: Days, today: date, offset: int) -> Days:
    """Return the last finished (-1), the current (0) or the coming (1) occurrence of `yearly`."""
    begun = latest(yearly, today)
    running = today < begun.end
    if offset == 0:
        return begun if running else yearly.in_year(today.year)
    if offset < 0 and not running:
        return begun
    return yearly.in_year(begun.start.year + offset)


def _move_to_year(start: date, end: date, year: int) -> tuple[date, date]:
    """Move a run of days so that it starts in `year`. Raises ValueError if there is no such start."""
    moved = start.replace(year=year)
    if (end - start).days == 1:
        return moved, moved + timedelta(1)
    # Counting from the first of the month turns an end on 29 February into 1 March where it must.
    return moved, date(end.year + year - start.year, end.month, 1) + timedelta(end.day - 1)


def _add_months(start: date, count: int) -> date:
    year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
    moved = date(year, month + 1, 1) + timedelta(start.day - 1)
    # A day that the month lacks becomes its last.
    return moved if moved.day == start.day else moved - timedelta(moved.day)
