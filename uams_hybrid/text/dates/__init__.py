"""Read the dates that a question mentions, in English, Chinese or figures.

Every search calls this. So the grammars are plain functions over tokens, which cost nothing to compile, and
each is imported only when the question holds one of its cue words.
"""

from datetime import datetime

from uams_hybrid.text.dates.periods import Period, Relation

__all__ = ["Period", "Relation", "read_periods"]

# One character for one, so that offsets into the folded text hold for the question too.
_FOLD: dict[int, int] = {
    **{code + 0xFEE0: ord(chr(code).lower()) for code in range(0x21, 0x7F)},
    **{code: code + 32 for code in range(ord("A"), ord("Z") + 1)},
    **str.maketrans(
        "號週禮個後來兩節國慶聖誕勞動兒婦萬過這幾從與時間開當內歷曆農陰線統說聲邊圍輕齡餅雙頭–—〜’\u3000",
        "号周礼个后来两节国庆圣诞劳动儿妇万过这几从与时间开当内历历农阴线统说声边围轻龄饼双头--~' ",
    ),
}

# Every date holds a cue of its language, or figures.
_ENGLISH_CUES = (
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec spring summer autumn fall winter q quarter "
    "today tonight yesterday tomorrow ago christmas xmas halloween valentine valentines year years month"
)
# These are cues only together with "last", "this" or the like.
_ENGLISH_UNITS = (
    "hour hours day days week weeks weekend weekends months quarters morning afternoon evening night "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_CHINESE_CUES = (
    "年 月 天 周 季 今 昨 近 过去 明日 明早 明晚 前晚 星期 礼拜 元旦 五一 国庆 圣诞 平安夜 双十 双1 "
    "十一假 十一长 劳动节 情人节 妇女节 儿童节 万圣节"
)


def read_periods(question: str, now: datetime) -> list[Period]:
    """Return the periods that `question` names, in order. `now` is aware and gives the time zone."""
    text = question.translate(_FOLD)
    words = _runs(text, "a", "z")
    english = words.intersection(_ENGLISH_CUES.split())
    if not words.isdisjoint(("last", "past", "previous", "this", "next")):
        english |= words.intersection(_ENGLISH_UNITS.split())
    chinese = {cue[0] for cue in _CHINESE_CUES.split() if cue in text}
    figures = {run for run in _runs(text, "0", "9") if len(run) in (4, 8) or (len(run) == 2 and "/" in text)}
    if not (english or chinese or figures):
        return []

    from uams_hybrid.text.dates.grammar import Cursor, Grammar, find_periods

    grammars: list[Grammar] = []
    if chinese or (figures and not text.isascii()):
        from uams_hybrid.text.dates.chinese import CHINESE

        grammars.append(CHINESE)
    if english or figures:
        from uams_hybrid.text.dates.english import ENGLISH

        grammars.append(ENGLISH)
    return find_periods(Cursor(question, text, now.date()), grammars, english | chinese | figures, now.tzinfo)


def _runs(text: str, low: str, high: str) -> set[str]:
    """Return the runs of characters from `low` to `high`, sooner than a pattern could be compiled."""
    return set("".join([character if low <= character <= high else " " for character in text]).split())
