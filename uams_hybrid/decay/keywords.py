"""The words of a text that carry information, each with a weight for how much."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import (
    CONTRACTION,
    MAX_TERM_LENGTH,
    SEGMENTER_WINDOW,
    STOP_WORDS,
    script_runs,
    stem,
    tokens,
)

GREETINGS = """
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
_EVERYDAY_WORDS = """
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

# Filler weighs nothing, and an everyday word next to nothing.
_FILLER = frozenset(map(stem, (GREETINGS + _SMALL_TALK).split())) | STOP_WORDS
_EVERYDAY = frozenset(map(stem, _EVERYDAY_WORDS.split()))

# Weights, against 1 for an ordinary noun.
_IDENTIFIER = 3.0  # nobody can guess one back
_NUMBER = 2.0
_NAME = 1.75
_VERB = 0.5
_VAGUE = 0.1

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
            elif word.key not in _FILLER:
                yield word._replace(weight=_VAGUE, is_noun=False) if word.key in _EVERYDAY else word


def _spaced_words(run: str) -> Iterator[Keyword]:
    for at, token in enumerate(tokens(run.replace("’", "'"))):
        # Very long tokens (encoded data, mostly) are kept out of the cache.
        read = _cached_keyword if len(token) <= MAX_TERM_LENGTH else _keyword
        if word := read(token, at > 0):
            yield word


def _keyword(token: str, is_inside: bool) -> Keyword | None:
    key = stem(CONTRACTION.sub("", fold(token)))
    if token[0].isdigit():
        return Keyword(key, token, _NUMBER, is_noun=False, is_exact=True)
    if key not in _FILLER and _IDENTIFIER_SIGN.match(token):
        return Keyword(key, token, _IDENTIFIER, is_noun=True, is_exact=True)
    return (
        Keyword(key, token, _NAME if is_inside and token[0].isupper() else 1.0, is_noun=True)
        if token[1:]
        else None
    )


_cached_keyword = lru_cache(30_000)(_keyword)


def _unspaced_words(run: str) -> Iterator[Keyword]:
    """Weigh Chinese words by their part of speech and their rarity."""
    import rjieba

    for start in range(0, len(run), SEGMENTER_WINDOW):
        written = run[start : start + SEGMENTER_WINDOW]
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
