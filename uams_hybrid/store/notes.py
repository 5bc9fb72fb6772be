"""What a person's note says of itself, in the ways of Obsidian, Logseq, Notion and their like."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from uams_hybrid.store.frontmatter import Fields, field_key, text_field
from uams_hybrid.times import read_time

# As `field_key` gives them, the surest first.
DATE_KEYS = (
    *("createdat", "created", "datecreated", "createddate", "creationdate", "createdtime", "createdon"),
    *("创建时间", "创建日期", "建立時間", "建立日期", "date", "日期"),
)
CHANGE_KEYS = ("updatedat", "updated", "modified", "datemodified", "lasteditedtime", "lastmod", "更新时间")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_NAME = (
    rf"{_YEAR}[-_. 年](?P<month>\d\d?)[-_. 月](?P<day>\d\d?)(?!\d)",
    # With the time of day, it is the id of a Zettelkasten's note.
    rf"(?<![a-z]){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:t?\d{{4}}|t?\d{{6}})?(?![\da-z])",
    rf"(?<![a-z])(?:{_MONTH}[-_ ]{_DAY}|{_DAY}[-_ ]?{_MONTH}),?[-_ ]?(?<!\d)\d{{4}}(?!\d)",
    rf"{_YEAR}[-_ ](?P<name>{_MONTH})[-_ ](?P<day>\d\d?)(?!\d)",
    r"\d\d?([-_.])\d\d?\1(?:19|20)\d\d(?!\d)",
)
# 2026/03/14, 2026/03-March/14, 2026-03/14 and 2026/03-14
_IN_FOLDERS = (
    rf"(?:^|/){_YEAR}年?[/_-](?:(?P<month>\d\d?)(?:月|[ _.-]{_MONTH})?|(?P<name>{_MONTH}))"
    r"(?:/|(?<!\D)[-.]|(?<=月))(?P<day>\d\d?)日?(?:[ _-][a-z]{3,9}day)?$"
)
_WEEK_OR_MONTH = rf"{_YEAR}[-_年](?:(?P<week>w\d\d)|(?P<month>\d\d|\d(?=月))月?)"
_NOTION_ID = r" [0-9a-f]{32}$"
_PROPERTY = r"(?:[-*] )?\**([^\W\d][\w -]{0,30})\**(?:::? |：|:\*\* )\** *(\S.{0,300})"
_SUPERSEDED = r"superseded|replaced(?= by)|已?被.{0,40}[取替]代"
_OUTDATED = rf"{_SUPERSEDED}|deprecated|obsolete|outdated|已?(?:[废廢][弃棄]|[过過][时時])"
_MOST_PROPERTIES = 40


def without_notion_id(name: str) -> str:
    return re.sub(_NOTION_ID, "", name)


def properties(body: str) -> Fields:
    """Return the lines such as `date:: …` or `Created: …` that open a note, perhaps below its heading."""
    found: Fields = {}
    for at, line in enumerate(filter(None, map(str.strip, body[:20_000].split("\n")[:_MOST_PROPERTIES]))):
        if match := re.match(_PROPERTY, line.replace("\xa0", " ")):
            found.setdefault(field_key(match[1]), match[2].strip())
        elif at or not line.startswith("# "):
            break
    return found


def stated_time(text: str | None) -> datetime | None:
    """Read a property's time, which may be a link, a mention, a range or a count since 1970."""
    if not text:
        return None
    if text.isascii() and text.isdigit() and text[0] == "1" and len(text) in (10, 13):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    if re.fullmatch(r"(?:19|20)\d{10}(?:\d\d)?", text, re.ASCII):
        return read_time(f"{text[:8]}T{text[8:]}")  # the id of a Zettelkasten's note
    return read_time(text.partition(" → ")[0].strip("@[] "))


def written_at(fields: Fields, opening: Fields, path: str, modified: datetime) -> datetime | None:
    """Return when a note was written, by its front matter, its `opening` properties or its path."""
    if time := next(filter(None, (stated_time(text_field(fields, key)) for key in DATE_KEYS)), None):
        return time
    times = filter(None, (stated_time(text_field(opening, key)) for key in DATE_KEYS))
    return next((time for time in times if _is_past(time, modified)), None) or _time_in_path(path, modified)


def is_outdated(fields: Fields, opening: Fields) -> bool:
    """Tell whether a note says that it no longer holds. In its text, "deprecated" may mean its subject."""

    def says(words: str, said: Fields) -> bool:
        status = text_field(said, "status", "状态", "狀態") or ""
        return bool(
            status and re.match(rf"(?i)\W{{0,4}}(?:{words})(?:\W*+$|[ -](?:by|since)\b| ?[(（])", status)
        )

    successor = text_field(opening | fields, "supersededby") or ""
    has_successor = successor.strip("-—[] ").lower() not in ("", "none", "n/a", "no", "false")
    return has_successor or says(_OUTDATED, fields) or says(_SUPERSEDED, opening)


def has_unclear_day(name: str) -> bool:
    """Tell a name with a day that may be read in two ways, such as 03-04-2025 or 25-09-04, or has no year."""
    return bool(
        re.search(r"(?<![\w.])\d\d([-_.])\d\d\1\d\d(?:\d\d)?(?![\w.])|^\d\d?月\d\d?日", name, re.ASCII)
    )


def _is_past(day: datetime, modified: datetime) -> bool:
    """A note that names a later day, such as "Launch 2030-01-01", is about it and was not written on it."""
    return day - modified <= timedelta(days=1)


def _time_in_path(path: str, modified: datetime) -> datetime | None:
    """Return the day that a note's name, or else its folders, give. `path` has slashes and a suffix."""
    *folders, name = (without_notion_id(part) for part in path.lower().rpartition(".")[0].split("/")[-3:])
    for start, day in _days_in(name):
        if not start or _is_past(day, modified):
            return day
    if found := re.search(_IN_FOLDERS, "/".join([*folders, name])):
        return _day_of(found)
    if found := re.fullmatch(_WEEK_OR_MONTH, name):
        return read_time(
            f"{found['year']}-{found['week'].upper() if found['week'] else found['month'] + '-1'}"
        )
    of_folder = (day for start, day in _days_in(folders[-1] if folders else "") if not start)
    return next((day for day in of_folder if _is_past(day, modified)), None)


def _days_in(name: str) -> Iterator[tuple[int, datetime]]:
    """Yield each day that `name` spells, with its place."""
    for pattern in _IN_NAME if re.search(r"\d{4}", name) else ():
        for found in re.finditer(rf"(?<!\d){pattern}", name):
            if day := _day_of(found):
                yield found.start(), day


def _day_of(found: re.Match[str]) -> datetime | None:
    parts = found.groupdict()
    if parts.get("name"):
        return read_time("{name} {day}, {year}".format_map(parts))
    if parts:
        return read_time("{year}-{month}-{day}".format_map(parts))
    return read_time(re.sub("[-_]", " " if re.search("[a-z]", found[0]) else "-", found[0]))
