"""Read the times that arguments and files give. A time without a zone is local."""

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


def local(moment: datetime) -> datetime:
    """Return `moment` in this machine's zone, if that has rules for it: on Windows, from 1970 on."""
    try:
        return moment.astimezone()
    except (OverflowError, OSError, ValueError):
        return moment


def was_local(moment: datetime | None) -> bool:
    """Tell whether `with_zone` gave a time its zone. Only then has the zone a name of its own."""
    name = moment.tzname() if moment and moment.tzinfo is not UTC else None
    return bool(name and not name.startswith(("UTC+", "UTC-")))


def local_zone() -> str:
    """Describe this machine's zone, by its offsets in winter and summer."""
    return " ".join(f"{datetime(2026, month, 1).astimezone():%z}" for month in (1, 7))


def read_time(text: str) -> datetime | None:
    """Return the time that `text` spells, or None if it spells none or might mean two."""
    found = _readings(text.strip())
    return with_zone(found[0]) if len(found) == 1 else None


def parse_time(
    value: str | datetime | None, name: str, *, whole_day: bool = False, now: datetime | None = None
) -> datetime | None:
    """Read an argument called `name`. With `now`, words such as "last week" are read too.

    A bare date or a period stands for its first moment or, with `whole_day`, for its last.
    """
    if value is None:
        return None
    if isinstance(value, datetime):
        return with_zone(value)
    value = str(value)  # such as a `date`
    moment = read_time(value)
    if moment is None and now and not _readings(value.strip()):
        from uams_hybrid.text.dates.bounds import first_and_last

        if not (bounds := first_and_last(value, local(now))):
            raise InvalidInputError(name + " " + why_not_a_time(value) + ', or as "yesterday" or "last week"')
        return with_zone(bounds[whole_day])
    if moment is None:
        raise InvalidInputError(name + " " + why_not_a_time(value))
    is_bare = (moment.hour, moment.minute) == (0, 0) and ":" not in value and "T0" not in value
    return moment + timedelta(days=1, microseconds=-1) if whole_day and is_bare else moment


def why_not_a_time(text: str) -> str:
    """Say why `read_time` gave None. Only a text that is a date is repeated: another might be a secret."""
    if days := [f"{moment:%Y-%m-%d}" for moment in _readings(text.strip())]:
        return f"({text.strip()}) may mean {' or '.join(days)}; write the one that is meant"
    return "is not a date; write it as 2026-05-08 or 2026-05-08T14:30:00+08:00 (ISO 8601)"


def _readings(text: str) -> list[datetime]:
    if text.isdigit() and len(text) > len("20260508"):
        return []  # seconds or milliseconds since 1970, which would pass for a year and a month
    try:
        return [datetime.fromisoformat(text)]
    except ValueError:
        from uams_hybrid.text.dates.spelled import readings

        return readings(text)
