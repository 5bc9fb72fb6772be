"""The grammar of dates in Chinese. Traditional and full-width forms are folded before they get here."""

from datetime import timedelta

from uams_hybrid.text.dates import periods
from uams_hybrid.text.dates.grammar import YEARS, Cursor, Grammar, is_attached, read_figures
from uams_hybrid.text.dates.periods import Days
from uams_hybrid.text.numerals import HAN_DIGITS, HAN_POWERS, HAN_WEEKDAYS, han_number

_NUMERALS = {*HAN_DIGITS, *HAN_POWERS, "几"}
_NEAR_YEARS = {"大前年": -3, "前年": -2, "去年": -1, "上一年": -1, "今年": 0, "本年": 0, "明年": 1, "后年": 2}
_NEAR_DAYS = {
    **dict.fromkeys(("今天", "今日", "今早", "今晚", "今夜"), 0),
    **dict.fromkeys(("昨天", "昨日", "昨晚", "昨夜"), -1),
    **dict.fromkeys(("明天", "明日", "明早", "明晚"), 1),
    "大前天": -3,
    "前天": -2,
    "前晚": -2,
    "后天": 2,
    "大后天": 3,
}
_OFFSETS = {"上上": -2, "上": -1, "上一": -1, "这": 0, "这一": 0, "本": 0, "下": 1, "下下": 2}
_WEEK = ("周", "星期", "礼拜")
_UNITS = {
    **dict.fromkeys(("周", "星期", "个星期", "礼拜", "个礼拜"), "week"),
    **dict.fromkeys(("天", "日"), "day"),
    **dict.fromkeys(("小时", "个小时"), "hour"),
    "个月": "month",
    "个季度": "quarter",
    "年": "year",
}
_HALVES = {"半年": ("month", 6), "半个月": ("day", 15), "半月": ("day", 15)}
_SEASONS = {
    name + suffix: month for name, month in zip("春夏秋冬", (3, 6, 9, 12), strict=True) for suffix in "天季"
}
# Month, day and length in days.
_HOLIDAYS = {
    **dict.fromkeys(("五一", "劳动节", "五一劳动节", "五一节"), (5, 1, 5)),
    **dict.fromkeys(("国庆", "国庆节", "十一假期", "十一长假"), (10, 1, 7)),
    **dict.fromkeys(("圣诞", "圣诞节"), (12, 25, 1)),
    **dict.fromkeys(("双十一", "双11"), (11, 11, 1)),
    "元旦": (1, 1, 1),
    "情人节": (2, 14, 1),
    "妇女节": (3, 8, 1),
    "儿童节": (6, 1, 1),
    "万圣节": (10, 31, 1),
    "平安夜": (12, 24, 1),
}
_ENDS = {"初": "early", "头": "early", "底": "late", "末": "late", "尾": "late"}
# The first and the last part that each word covers.
_MONTH_PARTS = {
    **{word: (part, part) for word, part in _ENDS.items()},
    "上旬": ("early", "early"),
    "中旬": ("mid", "mid"),
    "下旬": ("late", "late"),
    "上中旬": ("early", "mid"),
    "中上旬": ("early", "mid"),
    "中下旬": ("mid", "late"),
    "上半月": ("first half", "first half"),
    "下半月": ("second half", "second half"),
}
_YEAR_PARTS = {"年初": "early", "年中": "mid", "年底": "late", "年末": "late", "年尾": "late"}
_YEAR_PARTS |= {"上半年": "first half", "下半年": "second half"}

# With no spaces to go by, these common words show that a character belongs to its neighbour:
# 目前天气 holds no 前天, and 版本周期 no 本周.
_WORDS_BEFORE = (
    "以前 目前 之前 当前 提前 从前 以后 之后 然后 最后 今后 如今 当今 至今 过去 失去 除去 减去 "
    "说明 证明 声明 表明 发明 聪明 文明 以上 线上 马上 晚上 早上 加上 网上 会上 以下 一下 线下 "
    "剩下 版本 日本 基本 成本 脚本 文本 样本 副本 统一 唯一 同一 每一 第一 这一 那一 每月 每年 "
    "个月 个半 附近 接近 将近 青春 周五 期五 第五 中国 建国"
)
_WORDS_AFTER = "周期 周边 周围 周年 周岁 年轻 年龄 月饼 月亮 月球 日志"
_NO_WEEKDAYS = ("一共", "一直", "一起", "天气", "日志")
# After a date these mean neither "before" nor "after": 上周后半段 and 去年前三季度 lie inside it.
_NO_CLOSERS = [f"前{rest}" for rest in (*"往端台面半期", *"两二三四五六七八九十几", *range(2, 12))]
_NO_CLOSERS += [f"后{rest}" for rest in "端台续来面半期悔"]


def _read_date(cursor: Cursor) -> Days | None:
    if found := cursor.first(read_figures):
        return found
    before, word = cursor.peek(-1), cursor.peek()
    if _splits_word(cursor, _WORDS_BEFORE) or is_attached(cursor):
        return None
    if before in _NUMERALS and word in _NUMERALS:
        return None
    if before == "历" and cursor.peek(-2) in ("农", "阴"):
        # The lunar calendar would take a table of years.
        return None
    return _in_words(cursor)


def _in_words(cursor: Cursor) -> Days | None:
    return cursor.first(_trailing, _in_year, _ago, _near_day, _week, _near_month, _yearly)


def _read_next(cursor: Cursor, previous: Days) -> Days | None:
    month = periods.months(previous.start.year, previous.start.month)._replace(year_known=previous.year_known)
    if previous.length < 28 and cursor.peek() not in _ENDS:
        found = cursor.first(lambda cursor: _within_month(cursor, month, marked=True))
        if found and found.start < previous.start:
            # 3月28日至2日 runs into April.
            following = periods.relative(month.start, "month", 1)._replace(year_known=month.year_known)
            ranged = cursor.peek(-3) in CHINESE.range_words and found.length == 1
            return periods.day_of(following, found.start.day) if ranged else found
        if found:
            return found
    if previous.length == 1 and cursor.take(_WEEK):
        weekday = cursor.look_up(HAN_WEEKDAYS)
        if weekday is None or not previous.year_known:
            return None
        return periods.run(previous.start + timedelta(weekday - previous.start.weekday()))
    return cursor.first(read_figures, _in_words)


def _in_year(cursor: Cursor) -> Days | None:
    """Read a year and whatever narrows it: 2025年1月, 去年夏天, 2024年底."""
    offset = cursor.look_up(_NEAR_YEARS)
    short = offset is None and len(cursor.peek()) == 2
    year = _year_number(cursor) if offset is None else cursor.today.year + offset
    if year is None or (offset is not None and _splits_word(cursor, _WORDS_AFTER)):
        return None
    end = cursor.at
    cursor.skip("的")
    if offset and cursor.skip("今天", "今日"):
        return periods.day(year, cursor.today.month, cursor.today.day)
    if found := cursor.first(lambda cursor: _yearly(cursor, year)):
        # In January, 今年冬天 is the winter that began last year.
        if offset == 0 and found.length > 31 and found.start.month == 12:
            return periods.occurrence(found, cursor.today, 0)
        return found
    cursor.at = end
    if short:
        return None
    whole = periods.months(year, 1, 12)
    if cursor.peek() in ("初", "底", "末"):
        return periods.part_of(whole, _ENDS[cursor.take(_ENDS) or ""])
    return whole


def _year_number(cursor: Cursor) -> int | None:
    """Read 2025年, 二〇二五年 or 25年."""
    if (year := cursor.digits(2, 2)) is not None:
        year += 2000 if year < 70 else 1900
    elif all(cursor.peek(ahead) in HAN_DIGITS for ahead in range(4)):
        year = han_number("".join(map(cursor.peek, range(4))))
        cursor.at += 4
    else:
        year = cursor.digits(4, 4)
    if year is None or year not in YEARS:
        return None
    # The first year of 2023到2025年 borrows its 年.
    borrows = cursor.peek() in CHINESE.range_words and len(cursor.peek(1)) == 4 and cursor.peek(2) == "年"
    return year if borrows or cursor.skip("年") else None


def _yearly(cursor: Cursor, year: int | None = None) -> Days | None:
    """Read what comes round each year: 6月, 十二月三日, 上半年, 第三季度, 春天, 国庆."""
    if part := cursor.look_up(_YEAR_PARTS):
        return periods.part_of(periods.months(year, 1, 12), part)
    if season := cursor.look_up(_SEASONS):
        return periods.months(year, season, 3)
    if holiday := cursor.look_up(_HOLIDAYS):
        return periods.day(year, *holiday)
    if year and cursor.skip("q"):
        quarter = cursor.digits(1, 1)
        return periods.months(year, quarter * 3 - 2, 3) if quarter else None
    if cursor.skip("一月一次", "一月一度", "一月一结", "一季度一次"):
        return None
    ordinal = cursor.skip("第")
    number = 1 if cursor.peek(1) == "月" and cursor.skip("元") else _number(cursor)
    if number is None:
        return None
    if cursor.skip("季度") or (ordinal and cursor.skip("个季度")):
        return periods.months(year, number * 3 - 2, 3)
    if ordinal or cursor.peek(-1) == "两":
        return None
    if _borrows(cursor, ("月",)):
        return periods.months(year, number)
    if not cursor.skip("月份", "月") or _splits_word(cursor, _WORDS_AFTER):
        return None
    return _narrow_month(cursor, periods.months(year, number))


def _narrow_month(cursor: Cursor, month: Days) -> Days:
    return cursor.first(lambda cursor: _within_month(cursor, month, marked=False)) or month


def _within_month(cursor: Cursor, month: Days, *, marked: bool) -> Days | None:
    """Read 5日, 下旬, 底 or 第一周. Unless `marked`, a day may go without its 日: 3月5."""
    cursor.skip("的")
    if cursor.peek(1) not in ("中", "次", "步", "级", "层", "班", "款") or cursor.peek() not in _ENDS:
        cursor.skip("月")
        if parts := cursor.look_up(_MONTH_PARTS):
            return periods.part_of(month, parts[0]).through(periods.part_of(month, parts[1]))
    if cursor.skip("最后一周", "最后一个星期"):
        return periods.week_of(month, -1)
    ordinal = cursor.skip("第")
    number = _number(cursor)
    if number is None:
        return None
    if ordinal:
        return periods.week_of(month, number) if cursor.skip(*_WEEK, "个星期", "个周末") else None
    if cursor.skip("日", "号"):
        return None if cursor.peek() in ("线", "楼") else periods.day_of(month, number)
    alone = cursor.peek() in ("", "的", ",", "。", "?", "那") or not cursor.touches()
    if _borrows(cursor, ("日", "号")) or (not marked and alone and cursor.peek(-1).isdigit()):
        return periods.day_of(month, number)
    return None


def _borrows(cursor: Cursor, units: tuple[str, ...]) -> bool:
    """Tell whether the number just read shares the unit of the next: 3到5月, 5、6日."""
    start = cursor.at
    tied = cursor.take(CHINESE.range_words) or cursor.skip("、")
    borrows = bool(tied and _number(cursor) and cursor.peek() in units)
    cursor.at = start
    return borrows


def _near_day(cursor: Cursor) -> Days | None:
    offset = cursor.look_up(_NEAR_DAYS)
    if offset is None or cursor.peek() == "性":
        return None
    return periods.relative(cursor.today, "day", offset)


def _week(cursor: Cursor) -> Days | None:
    """Read 上周, 上周五, 这个星期 or 上个周末."""
    offset = cursor.look_up(_OFFSETS)
    cursor.skip("个")
    if offset is None or not cursor.take(_WEEK) or _splits_word(cursor, _WORDS_AFTER):
        return None
    if cursor.skip("末", "周末"):
        return periods.relative(cursor.today, "weekend", offset)
    week = periods.relative(cursor.today, "week", offset)
    end = cursor.at
    cursor.skip("的")
    if cursor.at > end and not cursor.take(_WEEK):
        cursor.at = end
        return week
    cursor.take(_WEEK)
    # 上周一共 and 上周三次 count things, and 上周天气 is about the weather.
    is_other = cursor.peek(1) in ("个", "次") or cursor.peek() + cursor.peek(1) in _NO_WEEKDAYS
    weekday = None if is_other else cursor.look_up(HAN_WEEKDAYS)
    if weekday is None:
        cursor.at = end
        return week
    return periods.run(week.start + timedelta(weekday))


def _near_month(cursor: Cursor) -> Days | None:
    """Read 上个月, 本月5号, 上季度, or a part of this month: 月底."""
    if cursor.peek() == "月" and cursor.peek(1) in _ENDS and not cursor.peek(-1).isdigit():
        found = _within_month(cursor, periods.relative(cursor.today, "month", 0), marked=True)
        return None if cursor.peek(-3) in _NUMERALS else found
    offset = cursor.look_up(_OFFSETS)
    cursor.skip("个")
    if offset is None:
        return None
    if cursor.skip("季度"):
        return periods.relative(cursor.today, "quarter", offset)
    if not cursor.skip("月") or _splits_word(cursor, _WORDS_AFTER):
        return None
    return _narrow_month(cursor, periods.relative(cursor.today, "month", offset))


def _ago(cursor: Cursor) -> Days | None:
    """Read 三天前, 两个月以前, 半年前 or 前几天."""
    if cursor.skip("前几天", "前两天", "前些天"):
        return periods.ago(cursor.today, "day", None)
    amount = _amount(cursor)
    if amount is None or amount[0] == "hour" or not cursor.skip("前", "以前", "之前"):
        return None
    return periods.ago(cursor.today, *amount)


def _trailing(cursor: Cursor) -> Days | None:
    """Read 最近一周, 过去30天 or 这几天."""
    if cursor.skip("这几天", "这两天"):
        return periods.trailing(cursor.today, "day", periods.FEW)
    if not cursor.skip("最近", "近", "过去"):
        return None
    cursor.skip("的", "这")
    amount = _amount(cursor)
    return periods.trailing(cursor.today, amount[0], amount[1] or periods.FEW) if amount else None


def _amount(cursor: Cursor) -> tuple[str, int | None] | None:
    """Read a length of time as its unit and count, the count of 几 being None."""
    if half := cursor.look_up(_HALVES):
        return half
    few = cursor.skip("几")
    count = None if few else _number(cursor, longest=3)
    # 5日前 is a deadline, the fifth, unless 近 leads it.
    if cursor.peek() == "日" and cursor.peek(1) in ("前", "之", "以"):
        return None
    unit = cursor.look_up(_UNITS) if few or count else None
    return (unit, count) if unit else None


def _number(cursor: Cursor, longest: int = 2) -> int | None:
    """Read a number in figures, or one below 100 in characters."""
    if (number := cursor.digits(1, longest)) is not None:
        return number
    digit = cursor.look_up(HAN_DIGITS)
    if not cursor.skip("十"):
        return digit
    return (digit or 1) * 10 + (cursor.look_up(HAN_DIGITS) or 0)


def _splits_word(cursor: Cursor, words: str) -> bool:
    """Tell whether the cursor stands in the middle of one of `words`."""
    pair = cursor.peek(-1) + cursor.peek()
    return len(pair) == 2 and cursor.touches() and pair in words


CHINESE = Grammar(
    _read_date,
    _read_next,
    openers={"截至": "before", "截止到": "before", "早于": "before", "晚于": "after", "自从": "after"},
    closers={
        **dict.fromkeys(("之前", "以前", "前", "为止"), "before"),
        **dict.fromkeys(("之后", "以后", "后", "以来", "至今", "到现在"), "after"),
        **dict.fromkeys(("之间", "期间", "前后"), "in"),
        **dict.fromkeys(_NO_CLOSERS, None),
    },
    range_words={"到", "至", "-", "--", "~"},
    list_words={"、", "和", "与", "及", "或"},
)
