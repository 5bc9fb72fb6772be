"""Times as people and files give them. A time without a zone is local."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from uams_hybrid.errors import InvalidInputError


def utc_now() -> datetime:
    return datetime.now(UTC)


def with_zone(moment: datetime) -> datetime:
    if moment.tzinfo is not None:
        return moment
    try:
        return moment.astimezone()
    except (OverflowError, OSError, ValueError):
        # The platform has no zone rules for years such as 1 or 9999.
        return moment.replace(tzinfo=UTC)


def read_time(text: str) -> datetime | None:
    """Return the time that `text` spells, year first, or None."""
    import re

    text = text.strip()
    if text.isdigit() and len(text) > len("20260508"):
        return None  # seconds or milliseconds since 1970, which would pass for a year and a month
    if spelled := re.match(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)日?\s*T?(.*)", text):
        year, month, day, clock = spelled.groups()
        clock = "0" + clock if clock[1:2] == ":" else clock
        text = f"{year}-{month:0>2}-{day:0>2}" + (f"T{clock}" if clock else "")
    try:
        return with_zone(datetime.fromisoformat(text))
    except ValueError:
        return None


def why_not_a_time(text: str) -> str:
    return "is not a date such as 2026-05-08"


def parse_time(value: str | datetime | None, name: str, *, whole_day: bool = False) -> datetime | None:
    """Read an argument called `name`. With `whole_day`, a bare date stands for its last moment."""
    if value is None:
        return None
    if isinstance(value, datetime):
        return with_zone(value)
    value = str(value)  # such as a `date`
    moment = read_time(value)
    if moment is None:
        raise InvalidInputError(
            f"{name} is not a date; write it as 2026-05-08 or 2026-05-08T14:30:00+08:00 (ISO 8601)"
        )
    if whole_day and ":" not in value and "T" not in value:
        return moment + timedelta(days=1, microseconds=-1)
    return moment
