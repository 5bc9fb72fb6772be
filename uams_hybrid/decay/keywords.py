"""JOINED"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS, script_runs, stem, tokens

# JOINED: Words that a summary can do without, and words that it must not cut around.


_GREETINGS = """
    ah aw aww btw bye cheers congrats congratulations goodbye haha hello hey hi hmm lol oh ok okay omg ooh
    oops please sorry thank thanks well whoa woah woohoo wow yay yeah yep yes yup
    你好 您好 大家好 早上好 晚上好 早安 晚安 再见 谢谢 感谢 多谢 辛苦 客气 恭喜 加油 麻烦 尊敬 亲爱
    好 好的 好啊 好嘞 行 嗯 嗯嗯 哦 哈 哈哈 哈哈哈 啦 嘛 哇 对了 收到 明白 没问题 太好了 太棒了
"""
_SMALL_TALK = """
    absolutely actually agree amazing anyway appreciate awesome basically certainly cool definitely
    especially exactly excited exciting fantastic glad gonna good gotta great honestly hope incredible
    indeed kinda lovely luck nice pretty quite really seriously sound super sure totally truly wanna wonderful
    anything everything something stuff thing lot bit way much more many like get go let ca wo
    真 真是 真的 确实 其实 非常 特别 挺 很 太 不错 一下 一些 一点 有点 东西 事情 就是 还是 然后
    那么 这么 这样 那样
"""
_EVERYDAY = """
    able again ahead always another around awhile back bad beautiful best better big bring care chat check
    come cute day different enjoy even experience feel find forward fun give happen happy hard hear help
    idea important inspire journey joy keep kind know life little long look love make matter mean moment
    motivate need never new now one own part people positive proud put real remember remind right say
    see seem share show since soon special start stay still support take talk tell think time together tough
    try use wait want work worth
    进行 可以 需要 已经 已 会 要 有 去 来 到 做 说 看 想 让 能 用 请 觉得 感觉 知道 记得 希望 注意
    继续 保持 相关 情况 问题 时候 时间 方面 内容 开始 完成 表示 通过 包括 主要 重要 一起 一个
    现在 点击 查看 详情
"""

FILLER = frozenset(map(stem, (_GREETINGS + _SMALL_TALK).split())) | ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS
EVERYDAY = frozenset(map(stem, _EVERYDAY.split()))


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    words = rf"(?<![a-z])(?:{'|'.join(english.split())})(?![a-z])"
    return re.compile("|".join([words, *chinese.split()]), re.IGNORECASE)


# "Hey Ann, " or 好的，: the sentence is whole without it, or is nothing else.
_ADDRESS = r"(?i:bye|congrats|hello|hey|hi|thank you|thanks|wow),? [A-Z][a-z]+"
OPENING_GREETING = re.compile(rf"(?:(?:{_ADDRESS}|(?i:{'|'.join(_GREETINGS.split())}))(?:, |，|[.!。！]+$))+")

NEGATION = _any_of(
    r"""no not never none nothing nobody neither nor cannot [a-z]{2,6}n['’]t dont cant wont without
    avoid\w{0,3} forbid\w{0,3} prohibit\w{0,3}""",
    r"""不(?![错錯少断斷仅僅]|客气) 没(?!问题) 沒 未(?![来來]) 无 無 勿 (?<![特分区性级告类识个差])[别別]
    非(?!常) 否 禁 避免 切忌""",
)
# What makes all of its sentence less than a plain fact: a condition, an exception or a doubt.
CONDITION = _any_of(
    r"""if unless when whenever once until while only except provided assuming suppose otherwise whether
    in\scase as\slong\sas although though maybe perhaps""",
    r"""(?<![比例])如(?![何下今]) 若 假设 假設 要是 万一 萬一 一旦 只要 只有 除非 除了 除外 仅 僅 即使
    哪怕 虽然 雖然 尽管 儘管 前提 的话 的話 (?<![刚人])才 等到 直到 可能 也许 也許
    或者 以为 以為 原本 本来 本來 原定""",
)
# What makes a clause the frame of those after it: it says where or when they hold, or whose view they are.
FRAME = _any_of(
    r"said says told thinks? thought claims? claimed plans? planned suggests? suggested",
    r"""^(?:在|对|對|关于|關於|针对|針對|当|當|等|每) (?:[时時前后後下中里裡上]|环境|環境|期间|期間)[，,]$
    说(?!明) 說(?!明) 表示 认为 認為 建议 建議 计划 計劃 打算 预计 預計""",
)
# A sentence that starts so takes back a part of the one before it.
AFTERTHOUGHT = _any_of(
    r"""no not unless except only otherwise provided as\slong\sas but\s(?:not|never|only)
    (?:it|that|this)(?:['’]s|\s[a-z]{2,5})(?:n['’]t|\snot)
    (?:do\snot|don['’]t|never)\s[a-z]+\s(?:it|that|this)""",
    "不行 这不 這不 没用 沒用 不对 不對 不然 否则 否則 除非 前提 仅限 僅限 但不 但只 但是不 但是只",
)

FIRST_PERSON = _any_of("i me my we our", "我")
SECOND_PERSON = _any_of("you your", "你 您")


def is_guarded(sentence: str) -> bool:
    """Say whether a part of `sentence` could be false without the rest."""
    return bool(NEGATION.search(sentence) or CONDITION.search(sentence))


# JOINED: The words of a text that say something, and how much each says.


# Weights, against 1 for an ordinary noun.
_IDENTIFIER = 3.0  # nobody can guess one back
_NUMBER = 2.0
_NAME = 1.75
_VERB = 0.5
_VAGUE = 0.1

_SEGMENTER_WINDOW = 500
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$")
_IDENTIFIER_SIGN = re.compile(r"^(?=\D).*?(?:[\d_/.+#]|[a-z][A-Z]|[A-Z]{3})|^\.")
# By the first letter of jieba's tag. Nouns, abbreviations, set phrases, places and unknown words come first.
_NOUN_TAGS = frozenset("njlisx")
_TAG_WEIGHTS = dict.fromkeys(_NOUN_TAGS, 1.0) | dict.fromkeys("vtmb", _VERB) | dict.fromkeys("aqz", _VAGUE)
# Inverse document frequencies in jieba's table: of an ordinary noun, and of any rare word.
_USUAL_IDF, _RARE_IDF = 8.0, 12.0


class Keyword(NamedTuple):
    key: str  # equal for all forms of the word
    written: str
    weight: float
    is_noun: bool  # as far as can be told: in a spaced script, any word but an everyday one
    is_exact: bool = False  # a number, an identifier, a path or an error code


def keywords(text: str) -> Iterator[Keyword]:
    """Yield the words of `text` in order, with repeats, less stop words and filler."""
    for run, unspaced in script_runs(text):
        for word in _unspaced_words(run) if unspaced else _spaced_words(run):
            if word.is_exact:
                yield word
            elif word.key not in FILLER:
                yield word._replace(weight=_VAGUE, is_noun=False) if word.key in EVERYDAY else word


def _spaced_words(run: str) -> Iterator[Keyword]:
    for at, token in enumerate(tokens(run.replace("’", "'"))):
        key = stem(_CONTRACTION.sub("", fold(token)))
        if token[0].isdigit():
            yield Keyword(key, token, _NUMBER, is_noun=False, is_exact=True)
        elif key not in FILLER and _IDENTIFIER_SIGN.match(token):
            yield Keyword(key, token, _IDENTIFIER, is_noun=True, is_exact=True)
        elif len(token) > 1:
            yield Keyword(key, token, _NAME if at and token[0].isupper() else 1.0, is_noun=True)


def _unspaced_words(run: str) -> Iterator[Keyword]:
    import rjieba

    for start in range(0, len(run), _SEGMENTER_WINDOW):
        written = run[start : start + _SEGMENTER_WINDOW]
        # The dictionary is in simplified script. Folding all but always leaves each character in its place.
        plain = fold(written)
        at = 0
        for word, tag in rjieba.tag(plain):
            if weight := _TAG_WEIGHTS.get(tag[:1]):
                weight *= _common_words().get(word, _RARE_IDF) / _USUAL_IDF
                spelling = written[at : at + len(word)] if len(plain) == len(written) else word
                is_noun = len(word) > 1 and (tag[0] in _NOUN_TAGS or tag == "vn")
                yield Keyword(word, spelling, weight if len(word) > 1 else weight / 2, is_noun)
            at += len(word)


@cache
def _common_words() -> dict[str, float]:
    """Read jieba's keyword table without importing jieba, which warns, logs and caches in a shared folder."""
    package = find_spec("jieba")
    if package is None or package.origin is None:
        return {}
    with (Path(package.origin).parent / "analyse" / "idf.txt").open(encoding="utf-8") as table:
        return {word: idf for word, value in map(str.split, table) if (idf := float(value)) < _RARE_IDF}
