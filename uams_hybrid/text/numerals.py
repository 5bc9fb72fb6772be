"""The values of number words, months and weekdays, in English and Chinese."""

from collections.abc import Iterable


def numbered(names: Iterable[str], first: int = 1) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, first)}


_UP_TO_TWELVE = "zero one two three four five six seven eight nine ten eleven twelve"
_MONTH_NAMES = "january february march april may june july august september october november december"
_WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"

ENGLISH_NUMBERS = numbered(_UP_TO_TWELVE.split(), 0) | {"thirteen": 13, "fourteen": 14, "fifteen": 15}
ENGLISH_NUMBERS |= {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
HAN_DIGITS = numbered("零一二三四五六七八九", 0) | {"〇": 0, "○": 0, "两": 2}
HAN_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}

FULL_MONTHS = numbered(_MONTH_NAMES.split())
MONTHS = FULL_MONTHS | {name[:3]: number for name, number in FULL_MONTHS.items()}
# Monday is 0, as in `datetime`. The Chinese ones follow 周, 星期 or 礼拜.
WEEKDAYS = numbered(_WEEKDAY_NAMES.split(), 0)
HAN_WEEKDAYS = numbered("一二三四五六日", 0) | {"天": 6}


def han_number(numerals: str) -> int:
    """Return the value of a run of `HAN_DIGITS` and `HAN_POWERS`, such as 三百二十 or 二〇二六."""
    total = digits = 0
    for numeral in numerals:
        if numeral == "万":
            total, digits = (total + digits) * HAN_POWERS["万"], 0
        elif numeral in HAN_POWERS:
            total, digits = total + (digits or 1) * HAN_POWERS[numeral], 0
        else:
            digits = digits * 10 + HAN_DIGITS[numeral]
    return total + digits
