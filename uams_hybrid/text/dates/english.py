"""The grammar of dates in English. Each rule reads at the cursor, and returns None if it does not fit."""

from datetime import timedelta

from uams_hybrid.text.dates import periods
from uams_hybrid.text.dates.grammar import YEARS, Cursor, Grammar, is_attached, read_figures
from uams_hybrid.text.dates.periods import Days
from uams_hybrid.text.numerals import ENGLISH_NUMBERS, FULL_MONTHS, MONTHS, WEEKDAYS, numbered


def _words(names: str) -> set[str]:
    return set(names.split())


_MONTHS = MONTHS | {"sept": 9}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_HOLIDAYS = {
    **dict.fromkeys(("new year's day", "new years day", "new year's"), (1, 1)),
    **dict.fromkeys(("valentine's day", "valentines day"), (2, 14)),
    **dict.fromkeys(("christmas", "christmas day", "xmas"), (12, 25)),
    **dict.fromkeys(("new year's eve", "new years eve"), (12, 31)),
    "halloween": (10, 31),
    "christmas eve": (12, 24),
}
_NEAR_DAYS = {
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
    **dict.fromkeys(("yesterday", "last night"), -1),
    "day before yesterday": -2,
    "tomorrow": 1,
    "day after tomorrow": 2,
}
_OFFSETS = {"last": -1, "previous": -1, "this past": -1, "this": 0, "next": 1}
_UNITS = {
    name: unit for unit in _words("hour day week weekend month quarter year") for name in (unit, unit + "s")
}
_COUNTS = ENGLISH_NUMBERS | {"a": 1} | dict.fromkeys(("a couple of", "a couple", "couple of", "couple"), 2)
# A count after one of these is only the end of the amount: "forty five days", "half a year".
_AMOUNT_STARTS = _words("half twenty thirty forty fifty sixty seventy eighty ninety hundred")
_FEW = ("a few", "few", "several")
_ORDINALS = numbered(("first", "second", "third", "fourth", "fifth"))
_ORDINALS |= numbered(("1st", "2nd", "3rd", "4th", "5th"))
_PARTS = {
    **dict.fromkeys(("early", "early in", "beginning of", "start of"), "early"),
    **dict.fromkeys(("mid", "middle of"), "mid"),
    **dict.fromkeys(("late", "late in", "end of"), "late"),
    "first half of": "first half",
    "second half of": "second half",
}
_RANGE_WORDS = _words("- ~ to through thru until till")
_LIST_WORDS = {"and", "or", "&", ",", ", and"}

# Words that show a month, season or year to be a date when nothing else in the phrase does.
_CUES = _words("in during since before after until till through throughout around")
_PLAIN_MONTHS = _words("january february july september october november december")
# What may follow a date but hardly follows the verbs "may" and "march", or a count.
_FOLLOWERS = _words(
    "and or to at in on for with about when what who where why how which that the a i we you he she they "
    "it did was were is are last this next of through until"
)
_MEASURES = _words("ms s sec secs seconds minutes hours days px kb mb gb bytes bits tokens words lines rows")


def _read_date(cursor: Cursor) -> Days | None:
    start = cursor.at
    cursor.skip("the")
    return cursor.first(read_figures, _part, _week_of_month, _relative, _named) or _in_context(cursor, start)


def _read_next(cursor: Cursor, previous: Days) -> Days | None:
    if found := cursor.first(_read_date, _bare):
        return found
    cursor.skip("the")
    number = _day_number(cursor) if previous.length == 1 and cursor.peek(-1) != "," else None
    if number is None or number <= previous.start.day or not _ends_date(cursor):
        return None
    return periods.day_of(previous, number).in_year(cursor.first(_year_after))


def _in_context(cursor: Cursor, start: int) -> Days | None:
    """Read a word that only its neighbours show to be a date: June, summer, 2023."""
    before = cursor.words[start - 1] if start else ""
    word = cursor.peek()
    article = cursor.at > start
    framework = word == "spring" and cursor.is_capitalised()
    found = None if is_attached(cursor) or framework else _bare(cursor)
    if found is None or (article and word not in _SEASONS):
        return None
    if word in _SEASONS:
        cued = before in _CUES or (article and before in ("over", "for") and word != "fall")
        return found if cued and cursor.peek() != "of" else None
    if word in _PLAIN_MONTHS or _leads_to_date(cursor, before):
        return found
    if word.isdigit():
        # "A limit of 2048" is no date, but "the budget for 2023" is.
        recent = 2000 < found.start.year <= cursor.today.year + 1
        return found if before in _CUES or (recent and before in ("of", "for", "from", "year")) else None
    acts = cursor.peek().endswith("ed") or cursor.peek() in ("left", "said", "came", "got")
    is_person = cursor.peek() == "'" or (acts and before in ("before", "after", "since", "until"))
    cued = before in _CUES or (before == "of" and cursor.peek(-3) in ("month", "as"))
    return found if cued and not is_person else None


def _leads_to_date(cursor: Cursor, before: str) -> bool:
    """Tell whether a range or a dated list goes on from here: "May to July", "May and June 2023"."""
    start = cursor.at
    is_range = cursor.take(_RANGE_WORDS) is not None
    other = cursor.first(_named, _bare) if is_range or cursor.take(_LIST_WORDS) else None
    cursor.at = start
    if other is None:
        return False
    if cursor.peek(-1).isdigit():
        # "Ports 2000-2010" are not years.
        return before in ("from", "between")
    return is_range or before == "between" or other.year_known


def _bare(cursor: Cursor) -> Days | None:
    """Read a month, season or year with nothing to qualify it."""
    if year := _year(cursor):
        return periods.months(year, 1, 12)
    if season := cursor.look_up(_SEASONS):
        return periods.months(None, season, 3)
    doubtful = _could_be_verb(cursor)
    month = cursor.look_up(_MONTHS)
    if month is None or (doubtful and not _ends_date(cursor)):
        return None
    return periods.months(None, month)


def _named(cursor: Cursor) -> Days | None:
    return cursor.first(_day_first, _month_first, _holiday, _quarter, _with_year)


def _day_first(cursor: Cursor) -> Days | None:
    """Read "8 May, 2023", "8th of May", "8-May-2023" or "3-5 May"."""
    if is_attached(cursor):
        return None
    cued = cursor.peek(-1) == "on" or cursor.peek(-1) in _CUES
    between = "between" in (cursor.peek(-1), cursor.peek(-2))
    first = cursor.look_up(_ORDINALS) if cursor.peek(1) == "of" else _day_number(cursor)
    if first is None:
        return None
    ranged = cursor.take(_RANGE_WORDS) or (between and cursor.skip("and"))
    last = (_day_number(cursor) if ranged else None) or first
    cued = cursor.skip("of") or cued
    doubtful = _could_be_verb(cursor) and not cued
    month = cursor.look_up(_MONTHS)
    if month is None or last < first:
        return None
    year = cursor.first(_year_after)
    if year is None and doubtful and not _ends_date(cursor):
        return None
    return periods.day(year, month, first).through(periods.day(year, month, last))


def _month_first(cursor: Cursor) -> Days | None:
    """Read "May 8th 2023" or "Sept. 3"."""
    doubtful = _could_be_verb(cursor) and cursor.peek(-1) != "on" and cursor.peek(-1) not in _CUES
    name = cursor.take(_MONTHS)
    if name is None:
        return None
    if name not in FULL_MONTHS:
        cursor.skip(".")
    if cursor.peek(1).isdigit() and cursor.peek(2) in ("st", "nd", "rd", "th"):
        cursor.skip("the")
    number = _day_number(cursor)
    if number is None or cursor.peek() in _MEASURES:
        return None
    counts = cursor.peek(-1).isdigit() and not _ends_date(cursor)
    year = cursor.first(_year_after)
    if year is None and doubtful and counts:
        return None
    return periods.day(year, _MONTHS[name], number)


def _holiday(cursor: Cursor) -> Days | None:
    holiday = cursor.look_up(_HOLIDAYS)
    return periods.day(cursor.first(_year_after), *holiday) if holiday else None


def _quarter(cursor: Cursor) -> Days | None:
    """Read "Q3", "2023 Q3", "H1 2023" or "third quarter of 2023"."""
    if is_attached(cursor):
        return None
    year = _year(cursor)
    if year:
        cursor.skip("-")
    size = 6 if cursor.peek() == "h" else 3
    if cursor.touches(1) and cursor.skip("q", "h"):
        number = cursor.digits(1, 1)
        if cursor.touches() and cursor.peek().isascii() and (cursor.peek().isalpha() or cursor.peek() == "_"):
            return None
    else:
        number = cursor.look_up(_ORDINALS)
        if not cursor.skip("quarter"):
            return None
    year = year or cursor.first(_year_after)
    # With no year, h1 is a heading, and "the third quarter of" is of a game.
    if not number or number * size > 12 or (year is None and (size == 6 or cursor.peek() == "of")):
        return None
    return periods.months(year, (number - 1) * size + 1, size)


def _with_year(cursor: Cursor) -> Days | None:
    """Read "May 2023", "summer of 2022" or "June last year"."""
    if name := cursor.take(_MONTHS):
        if name not in FULL_MONTHS:
            cursor.skip(".")
        yearly = periods.months(None, _MONTHS[name])
    elif season := cursor.look_up(_SEASONS):
        yearly = periods.months(None, season, 3)
    else:
        return None
    year = _year_after(cursor)
    return yearly.in_year(year) if year else None


def _part(cursor: Cursor) -> Days | None:
    """Read "mid-May", "end of last month" or "first half of 2023"."""
    part = cursor.look_up(_PARTS)
    if part is None:
        return None
    cursor.skip("-")
    whole = _whole(cursor)
    return periods.part_of(whole, part) if whole else None


def _week_of_month(cursor: Cursor) -> Days | None:
    """Read "first week of June". A weekend counts as its week, which holds in any year."""
    number = -1 if cursor.skip("last", "final") else cursor.look_up(_ORDINALS)
    if number is None or not (cursor.skip("week", "weekend") and cursor.skip("of", "in")):
        return None
    whole = _whole(cursor)
    return periods.week_of(whole, number) if whole and whole.length >= 28 else None


def _whole(cursor: Cursor) -> Days | None:
    if cursor.skip("the year"):
        return periods.months(cursor.first(_year), 1, 12)
    if cursor.skip("the month"):
        return periods.relative(cursor.today, "month", 0)
    cursor.skip("the")
    return cursor.first(_relative, _named, _bare)


def _relative(cursor: Cursor) -> Days | None:
    return cursor.first(_near_day, _ago, _trailing, _last_or_next)


def _near_day(cursor: Cursor) -> Days | None:
    if cursor.peek(-1) == "the" and cursor.peek() == "last":
        return None
    offset = cursor.look_up(_NEAR_DAYS)
    return None if offset is None else periods.relative(cursor.today, "day", offset)


def _ago(cursor: Cursor) -> Days | None:
    if is_attached(cursor) or cursor.peek(-1) in _AMOUNT_STARTS:
        return None
    few = cursor.take(_FEW)
    count = None if few else _count(cursor)
    unit = cursor.look_up(_UNITS) if few or count else None
    if unit is None or unit == "hour" or not cursor.skip("ago"):
        return None
    cursor.skip("today")  # "a year ago today" does not ask about today
    return periods.ago(cursor.today, unit, count)


def _trailing(cursor: Cursor) -> Days | None:
    """Read "past two weeks", "last 30 days" or "the last month", all of which run up to today."""
    article = cursor.peek(-1) == "the"
    word = cursor.take(("past", "last", "previous"))
    if word is None:
        return None
    count = periods.FEW if cursor.take(_FEW) else _count(cursor)
    plural = cursor.peek().endswith("s")
    unit = cursor.look_up(_UNITS)
    if unit is None or cursor.peek() == "of":
        return None
    runs_to_today = word == "past" or (article and word == "last" and unit not in ("day", "hour"))
    if count is None and (plural or unit == "weekend" or not runs_to_today):
        return None
    return periods.trailing(cursor.today, unit, count or 1)


def _last_or_next(cursor: Cursor) -> Days | None:
    """Read "last week", "this month", "next Friday", "last summer" or "last May"."""
    article = cursor.peek(-1) == "the"
    offset = cursor.look_up(_OFFSETS)
    if offset is None or (article and offset > 0):
        return None
    today = cursor.today
    if cursor.peek() in ("week", "weekend", "month", "quarter", "year"):
        found = periods.relative(today, _UNITS[cursor.take(_UNITS) or ""], offset)
    elif (weekday := cursor.look_up(WEEKDAYS)) is not None:
        ahead = weekday - today.weekday()
        if offset:
            ahead = offset * ((offset * ahead) % 7 or 7)
        found = periods.run(today + timedelta(ahead))
    else:
        yearly = cursor.first(_named, _bare)
        if yearly is None or yearly.year_known:
            return None
        found = periods.occurrence(yearly, today, offset)
    # "The last week of the project" is not last week.
    return None if cursor.peek() == "of" or (article and cursor.peek() == "in") else found


def _year_after(cursor: Cursor) -> int | None:
    """Read the year that closes a date: ", 2023", "of 2023" or "last year"."""
    cursor.skip(",", "of", "in", "-")
    if year := _year(cursor):
        return year
    offset = cursor.look_up(_OFFSETS)
    return cursor.today.year + offset if offset is not None and cursor.skip("year") else None


def _year(cursor: Cursor) -> int | None:
    year = cursor.digits(4, 4)
    if year is None or year not in YEARS or cursor.peek() in _MEASURES:
        return None
    # The head of a longer number: 2023.1, 2023-02-30.
    longer = cursor.peek() in ("-", ".", "/") and cursor.touches(1) and cursor.peek(1).isdigit()
    return None if longer and len(cursor.peek(1)) != 4 else year


def _day_number(cursor: Cursor) -> int | None:
    number = cursor.digits()
    if number is None or (cursor.peek() in (":", ".") and cursor.touches(1) and cursor.peek(1).isdigit()):
        return None
    if cursor.touches():
        cursor.skip("st", "nd", "rd", "th")
    return number


def _count(cursor: Cursor) -> int | None:
    return cursor.digits(1, 3) or cursor.look_up(_COUNTS)


def _could_be_verb(cursor: Cursor) -> bool:
    return cursor.peek() in ("may", "march", "mar") and not cursor.is_capitalised()


def _ends_date(cursor: Cursor) -> bool:
    word = cursor.peek()
    return word in _FOLLOWERS or not (word.isascii() and word.isalpha())


ENGLISH = Grammar(
    _read_date,
    _read_next,
    openers={
        **dict.fromkeys(("before", "until", "till", "prior to", "up to", "earlier than"), "before"),
        **dict.fromkeys(("after", "since", "later than"), "after"),
        "between": "in",
    },
    closers={"onwards": "after", "onward": "after"},
    range_words=_RANGE_WORDS,
    list_words=_LIST_WORDS,
)
