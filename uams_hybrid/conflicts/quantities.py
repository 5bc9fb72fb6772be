"""Numbers, versions, dates and times, read so that two spellings of one value are equal."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from uams_hybrid.text.numerals import ENGLISH_NUMBERS, HAN_POWERS, HAN_WEEKDAYS, MONTHS, WEEKDAYS, han_number

NUMBER = "number"
VERSION = "version"
DATE = "date"
WEEKDAY = "weekday"
CLOCK = "clock"
DAY = "day"  # yesterday, last year: it says when something happened, and is never compared as a value
DAYPART = "daypart"
PERIOD = "period"  # daily, every week
TIMES = (DATE, WEEKDAY, CLOCK, DAY, DAYPART, PERIOD)

_POWERS = HAN_POWERS | {"k": 1000, "million": 10**6, "亿": 10**8}
_WORDS_FOR_NUMBERS = {"半": 0.5, "a": 1, "an": 1}
_UNITS = {
    name.replace("_", " "): (dimension, size)
    for dimension, size, names in (
        ("duration", 0.001, "ms millisecond 毫秒"),
        ("duration", 1, "s sec second 秒 秒钟"),
        ("duration", 60, "min minute 分钟"),
        ("duration", 3600, "h hr hour 小时 个小时"),
        ("duration", 86400, "d day 天"),
        ("duration", 7 * 86400, "week 周 星期 个星期"),
        ("duration", 30 * 86400, "month 个月"),
        ("duration", 360 * 86400, "year 年"),
        ("bytes", 1, "byte 字节"),
        ("bytes", 2**10, "kb kib"),
        ("bytes", 2**20, "mb mib"),
        ("bytes", 2**30, "gb gib"),
        ("bytes", 2**40, "tb tib"),
        ("share", 1, "% percent"),
        (NUMBER, 1, "dollar usd euro eur yuan rmb 元 块 美元"),
        (NUMBER, 1, "公里 公斤 斤 米 轮 级 核 种 项 节 行 页 杯 瓶 粒 套 遍 步 号 分 只 组 列 期"),
        (NUMBER, 1, "years_old 个人 time 次 个 台 条 位 人 片 名 份 张 件 层 楼 岁 度 倍"),
    )
    for name in names.split()
}
_PERIODS = {"hour": "时", "dai": "天", "day": "天", "night": "天", "日": "天", "晚": "天", "小时": "时"}
_PERIODS |= {"minute": "分钟", "week": "周", "month": "月", "quarter": "季度", "year": "年", "annual": "年"}

_HAN = "[零一二两三四五六七八九十百千万]"
_SMALL = rf"(?:\d\d?|{_HAN}{{1,3}})"
_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_NUMBER_WORD = "|".join(ENGLISH_NUMBERS)
_END = "(?![a-z0-9])"
_UNIT = "|".join(
    f"{name}s?{_END}" if name.isalpha() and name.isascii() else re.escape(name)
    for name in sorted(_UNITS, key=len, reverse=True)
)
_PATTERN = rf"""
    (?P<iso>\d{{4}})[-/](?P<iso_month>\d\d?)[-/](?P<iso_day>\d\d?)t?
    | (?:(?P<han_year>\d{{4}})\ ?年\ ?)?(?P<han_month>{_SMALL})\ ?月份?
        (?:\ ?初?(?P<han_day>{_SMALL})\ ?[日号]?)?
    | (?:(?P<day_first>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<month>{_MONTH}){_END}
        (?:\ (?P<day>\d\d?)(?:st|nd|rd|th)?{_END})?(?:,?\ (?P<month_year>\d{{4}}))?
    | (?:(?P<year>(?:19|20)\d\d)\ ?年|(?<=in\ )(?P<in_year>(?:19|20)\d\d){_END})
    | (?:q|第)(?P<quarter>[1-4一二三四])(?:季度|(?<=q\d){_END})
    | (?:(?P<weekday>{"|".join(WEEKDAYS)})s?{_END}
        |每?(?:周|星期|礼拜)(?P<han_weekday>[一二三四五六日天])(?![次天个]))
    | (?P<relative>(?:yesterday|today|tonight|tomorrow|(?:last|next|this)\ (?:week|month|year|night)){_END}
        |[昨今明前后][天晚]|[昨今明]日|[去明]年|[上下本]个?[周月])
    | (?P<part>凌晨|早上|上午|中午|下午|晚上)?\ ?(?P<hour>{_SMALL}|{_NUMBER_WORD})
        (?::(?P<minute>\d\d)(?::\d\d)?|\ ?点(?:(?P<half>半)|(?P<han_minute>\d\d)分?)?
            |(?=\ ?[ap]m{_END})|\ o'clock)
        (?:\ ?(?P<noon>[ap]m){_END})?
    | (?:(?P<period>hour|dai|night|week|month|quarter|year|annual)ly{_END}
        |(?:every\ |each\ |per\ |once\ a\ |(?<=s\ )a\ |每)(?:(?P<every>{_SMALL}|{_NUMBER_WORD})\ ?)?个?
        (?P<each>minute|hour|day|night|week|month|quarter|year|分钟|小时|季度|[天日晚周月年])s?)
    | (?:v(?P<version>\d+(?:\.\d+)*)|(?P<dotted>\d+(?:\.\d+){{2,}})){_END}
    | (?P<currency>[$€£¥])?
        (?P<number>\d{{1,3}}(?:,\d{{3}})+|\d{{1,12}}(?:\.\d{{1,12}})?(?:e-?\d\d?{_END})?
        |{_HAN}{{1,12}}|半|an?(?=\ (?:minute|hour|day|week|month|year){_END})|(?:{_NUMBER_WORD}){_END})
        (?:\ ?(?P<power>[万亿]|(?:k|million){_END}))?(?:[ -]?(?P<unit>{_UNIT}))?
"""
# The pattern is tried only where one of these starts.
_FIRST_CHARACTERS = frozenset(
    "0123456789$€£¥零一二两三四五六七八九十百千万半第每周星礼昨今明前后去上下本凌早中晚"
)
_OPENERS = {"last", "next", "this", "every", "each", "per", "once", "a", "an"}
_PERIOD_WORDS = (*_PERIODS, "a ", *"123456789", *ENGLISH_NUMBERS)
_FIRST_WORDS = {"yesterday", "today", "tonight", "tomorrow", *_OPENERS}
_FIRST_WORDS |= {*MONTHS, *WEEKDAYS, *ENGLISH_NUMBERS}
_FIRST_WORDS |= {f"{day}s" for day in WEEKDAYS} | {f"{period}ly" for period in _PERIODS}


class Quantity(NamedTuple):
    dimension: str
    parts: tuple[float | str | None, ...]  # None where the text leaves a part open

    def agrees_with(self, other: Quantity) -> bool:
        """Tell whether both can be one value: Python 3 and Python 3.12, March and 14 March."""
        dimensions = {self.dimension, other.dimension}
        if len(dimensions) > 1 and dimensions != {NUMBER, VERSION}:
            return False
        return all(a == b or None in (a, b) for a, b in zip(self.parts, other.parts, strict=False))


def quantity_at(text: str, start: int, word: str) -> tuple[Quantity, int] | None:
    """Return the quantity that begins with `word` at `start` of a lower-case text, and where it ends."""
    is_marked = word[0] in "vq" and word[1:2].isdigit()
    if not (word[0] in _FIRST_CHARACTERS or word in _FIRST_WORDS or is_marked):
        return None
    if word in _OPENERS and not text.startswith(_PERIOD_WORDS, start + len(word) + 1):
        return None  # most sentences hold one, and need not wait for the pattern
    match = _pattern().match(text, start)
    quantity = match and (_time(match) or _amount(match))
    return (quantity, match.end()) if match and quantity else None


@cache
def _pattern() -> re.Pattern[str]:
    # Compiled late: it takes 6 ms.
    return re.compile(_PATTERN, re.VERBOSE | re.ASCII)


def _time(match: re.Match[str]) -> Quantity | None:
    def first(*names: str) -> float | None:
        return next((_number(match[name]) for name in names if match[name]), None)

    if match["number"]:
        return None
    year = first("iso", "han_year", "month_year", "year", "in_year")
    month = MONTHS.get(match["month"]) or first("iso_month", "han_month")
    day = first("iso_day", "han_day", "day_first", "day")
    if year or month:
        # Alone, "may" and "mar" are more often other words.
        is_word = len(match[0]) == 3 and match["month"] and not match.string.endswith("in ", 0, match.start())
        return None if is_word else Quantity(DATE, (year, month, day))
    if match["quarter"]:
        return Quantity(DATE, (None, f"q{first('quarter')}"))
    if match["weekday"] or match["han_weekday"]:
        return Quantity(WEEKDAY, ((WEEKDAYS | HAN_WEEKDAYS)[match["weekday"] or match["han_weekday"]],))
    if match["relative"]:
        return Quantity(DAY, (match["relative"],))
    if (hour := first("hour")) is not None:
        if match[0] == "一点":  # "a little"
            return None
        is_late = hour >= 12 or match["noon"] == "pm" or match["part"] in ("中午", "下午", "晚上")
        half_of_day = "pm" if is_late else "am" if match["noon"] or match["part"] else None
        minute = 30 if match["half"] else first("minute", "han_minute") or 0
        return Quantity(CLOCK, (hour % 12, minute, half_of_day))
    if period := match["period"] or match["each"]:
        return Quantity(PERIOD, (_PERIODS.get(period, period), first("every") or 1))
    return None


def _amount(match: re.Match[str]) -> Quantity | None:
    if version := match["version"] or match["dotted"]:
        return Quantity(VERSION, tuple(float(part) for part in version.split(".")))
    written, unit = match["number"], match["unit"]
    if not written or match[0] == "一个":  # "a"
        return None
    if len(written) == 1 and not (written.isdigit() or unit or match["power"]):
        return None  # a lone Chinese numeral is mostly part of a word
    if "." in written and "e" not in written and not (unit or match["power"] or match["currency"]):
        return Quantity(VERSION, tuple(float(part) for part in written.split(".")))
    dimension, size = _UNITS.get(unit or "") or _UNITS.get((unit or "")[:-1], (NUMBER, 1))
    value = (_WORDS_FOR_NUMBERS.get(written) or _number(written)) * _POWERS.get(match["power"], 1) * size
    return Quantity(dimension, (float(f"{value:.12g}"),))


def _number(written: str) -> float:
    if not written.isascii():
        return han_number(written)
    return float(ENGLISH_NUMBERS.get(written, written.replace(",", "")))
