"""A stretch of time that a question names."""

from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

Relation = Literal["in", "before", "after"]


class Period(NamedTuple):
    """Whole days, from `start` up to but not including `end`.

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
            start, end = move_to_year(self.start.date(), self.end.date(), year)
        except (ValueError, OverflowError):
            return None
        midnight = time(tzinfo=self.start.tzinfo)
        return self._replace(start=datetime.combine(start, midnight), end=datetime.combine(end, midnight))


def move_to_year(start: date, end: date, year: int) -> tuple[date, date]:
    """Move a run of days so that it starts in `year`. Raises ValueError if there is no such start."""
    moved = start.replace(year=year)
    if (end - start).days == 1:
        return moved, moved + timedelta(1)
    # Counting from the first of the month turns an end on 29 February into 1 March where it must.
    return moved, date(end.year + year - start.year, end.month, 1) + timedelta(end.day - 1)
