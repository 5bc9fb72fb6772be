"""The words of a question that only ask, and those that say whom or what it is about."""

import re

from uams_hybrid.answers.cues import any_of
from uams_hybrid.index.folding import fold
from uams_hybrid.index.wordlists import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS

# No memory holds "do you remember" or "what kind of", yet each counts as a word that it lacks.
_ASKING = any_of(
    r"""(?:do|did)_you_(?:remember|recall|know) remind_me tell_me i_(?:forgot|forget|wonder) please again
    how_(?:long|many|much|often|old) (?:kind|sort|type)s?_of look_like names? called place city period
    still exactly usually normally currently anything something supposed ok okay allowed""",
    """你?还?记得 你?知道 告诉我 提醒我 我忘了 请 一下 来着 到底 究竟 一般会? 通常 平时 目前 现在 还有 还是
    多久 多长时间 多大 啥 名字 地方 城市 东西 可以 能不能 可不可以 有没有 是不是 应该 我家""",
)
_EMPTY = re.compile("|".join(["'s", *sorted(CHINESE_STOP_WORDS, key=len, reverse=True)]))
_OWNER = re.compile(
    r"\b(?!(?:what|who|where|when|how|it|that|there|let)'s)(\w+)'s\b|\b(?:name|birthday|address|age) of "
    r"(?:the |my |our )?(\w+)|\bmy (\w+)|我[的家]([\u3400-\u9fff]{1,2}?)(?=[的叫是在有什哪几多])"
    r"|我([\u3400-\u9fff]{2})的"
)


def gist(question: str) -> str | None:
    """Return a question without the words that only ask; None if it has none, or nothing else."""
    folded = fold(question)
    bare = " ".join(_ASKING.sub(" ", folded).split())
    words = re.findall(r"\w+", _EMPTY.sub(" ", bare))
    return bare if _ASKING.search(folded) and not ENGLISH_STOP_WORDS.issuperset(words) else None


def owner(question: str) -> str | None:
    """Return the "son" of "my son's birthday": what is known of anyone else's is no answer."""
    found = _OWNER.search(fold(question))
    return found[found.lastindex or 0] if found else None
