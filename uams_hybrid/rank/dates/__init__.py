"""The dates that a question mentions, in English, Chinese or figures.

Every search calls this, so the grammars are plain functions over tokens, which cost nothing to
compile, and each is imported only when the question holds one of its cue words.
"""

import re
from datetime import datetime

from uams_hybrid.rank.dates.period import Period, Relation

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
_TOKEN = r"[a-z]+|[0-9]+|\S"

# Every date holds one of its language's cues, or a number.
_ENGLISH_CUES = (
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec spring summer autumn fall winter q h quarter half "
    "today tonight yesterday tomorrow ago last past previous this next christmas xmas halloween "
    "valentine valentines year years"
)
_CHINESE_CUES = "年月日天周期拜季节旦庆诞夜晚早午时五双"


def read_periods(question: str, now: datetime) -> list[Period]:
    """Return the periods that `question` names, in order. `now` is aware and gives the time zone."""
    text = question.translate(_FOLD)
    words = set(re.findall(_TOKEN, text))
    english = words.intersection(_ENGLISH_CUES.split())
    chinese = words.intersection(_CHINESE_CUES)
    figures = {word for word in words if len(word) == 4 and word.isdigit()} | (words & {"/"})
    if not (english or chinese or figures):
        return []

    from uams_hybrid.rank.dates.cursor import Cursor
    from uams_hybrid.rank.dates.phrases import Grammar, find_periods

    grammars: list[Grammar] = []
    if chinese or (figures and not text.isascii()):
        from uams_hybrid.rank.dates.chinese import CHINESE

        grammars.append(CHINESE)
    if english or figures:
        from uams_hybrid.rank.dates.english import ENGLISH

        grammars.append(ENGLISH)
    cursor = Cursor(question, text, [match.span() for match in re.finditer(_TOKEN, text)], now.date())
    return find_periods(cursor, grammars, english | chinese | figures, now.tzinfo)
