"""Cheap tests of whether two texts may disagree. They spare most requests the loading of the rules."""

from functools import lru_cache

from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS, pairs, script_runs, tokens

# The words that announce a change. English ones are in their base form, and `_` stands for a space.
# These lead to a new value: "moved to", 调到.
CHANGING = """
    change switch move migrate update upgrade downgrade raise increase reduce decrease lower bump extend
    shorten postpone reschedule relocate rename replace swap convert rewrite revise improve transfer cut grow
    rise push_back 改 调 调整 修改 切换 迁移 升级 降级 搬 搬家 换 更换 替换 迁 切 挪 转 更新 延长 延期 推迟
    提前 提高 提升 降低 降 升 涨 增加 减少 缩短 扩容 改名 放宽 跳槽
"""
# These are a verb of change and its "to" in one.
CHANGING_TO = "改成 改为 换成 换为 变成 变为 改用 换用 改由"
# These take something away.
WITHDRAWING = """
    remove delete drop abandon retire ditch scrap quit stop cancel uninstall decommission discontinue
    deprecate no_longer give_up gave_up rid_of 不再 不要了 不用了 删除 删掉 删 去掉 移除 弃用 废弃 取消
    下线 放弃 停止 卸载 戒 作废 砍掉
"""
# These set the present against the past.
NOWADAYS = "now nowadays these_days actually instead 现在 如今 以后 其实"
# These take something away, and yet deny nothing where they mean something else: "the left pane".
LEAVING = "left sold gone ripped_out 离职 离开 卖掉"

_PHRASES = "rather_than anymore any_more up_to down_to pushed rewrote my_new our_new → -> 别用 不用 不要用"
_CUES = f"{CHANGING} {CHANGING_TO} {WITHDRAWING} {LEAVING} {NOWADAYS} {_PHRASES}".split()
# With the space before it and without a final e, a verb is found in most of its forms.
_ENGLISH_CUES = [f" {cue.replace('_', ' ').removesuffix('e')}" for cue in _CUES if cue.isascii()] + ["t use "]
_OTHER_CUES = [cue for cue in _CUES if not cue.isascii()]
_SIGNS_OF_A_REPORT = ("ed ", "ed.", "ed:", "ed*", "now", "no longer", "rewr", "gone", "已", "了", "现在")
_SIGNS_OF_A_VALUE = frozenset("0123456789_")

_ALIKE = 0.5  # the share of their sketches that two suspects have in common
_VERY_ALIKE = 0.6  # for larger sketches, which share more by chance
_SMALL_SKETCHES = 24  # words in both together
# As `sketch` leaves them, without a final s.
_STOP_WORDS = ENGLISH_STOP_WORDS | {"doe", "ha", "wa", "thi", "don't", "doesn't", "never"}
_UNTELLING_CHARACTERS = frozenset(" \n，。、：；！？（）“”的了是在和0123456789.,:-")


def may_update(later: str, earlier: str, *, reported: bool = False) -> bool:
    """The cheap test, which lets through all that `is_update` accepts."""
    if announces_change(later):
        return not reported or any(sign in f"{later.lower()} " for sign in _SIGNS_OF_A_REPORT)
    return not reported and ((has_value(later) and has_value(earlier)) or may_contradict(later, earlier))


def may_contradict(later: str, earlier: str) -> bool:
    return are_in_two_languages(later, earlier) or likeness(sketch(later), sketch(earlier)) > 0


def has_value(text: str) -> bool:
    """Tell whether a text may hold a number or an affix such as `_test`."""
    return not _SIGNS_OF_A_VALUE.isdisjoint(text)


@lru_cache(256)
def announces_change(text: str) -> bool:
    words = " " + text.lower().replace("*", " ").replace("(", " ")
    cues = _ENGLISH_CUES if text.isascii() else _ENGLISH_CUES + _OTHER_CUES
    return any(cue in words for cue in cues)


def likeness(a: set[str], b: set[str]) -> float:
    """Return the share that two sketches have in common, or 0 if it is too little to matter."""
    size = len(a) + len(b)
    share = 2 * len(a & b) / (size or 1)
    return share if share >= (_ALIKE if size <= _SMALL_SKETCHES else _VERY_ALIKE) else 0.0


def sketch(text: str) -> set[str]:
    """Return the telling words of a text, or its characters if it is mostly Chinese."""
    if len(text.encode(errors="ignore")) > 1.3 * len(text):
        return set(text) - _UNTELLING_CHARACTERS
    # Without a final s, "uses" meets "use"; that other words lose theirs does no harm.
    words = set(f"{text.lower()} ".replace(". ", " ").replace(", ", " ").replace("s ", " ").split())
    return words - _STOP_WORDS


def words_of(text: str) -> list[str]:
    """Return the words of a text, and in Chinese each pair of characters."""
    return [word for run, unspaced in script_runs(text) for word in (pairs if unspaced else tokens)(run)]
