"""Words that a summary can do without, and words that it must not cut around."""

import re

from uams_hybrid.index.analysis import stem
from uams_hybrid.index.wordlists import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS

_GREETINGS = """
    ah aw aww btw bye cheers congrats congratulations goodbye haha hello hey hi hmm lol oh ok okay omg ooh oops
    please sorry thank thanks well whoa woah woohoo wow yay yeah yep yes yup
    你好 您好 大家好 早上好 晚上好 早安 晚安 再见 谢谢 感谢 多谢 辛苦 客气 恭喜 加油 麻烦 尊敬 亲爱
    好 好的 好啊 好嘞 行 嗯 嗯嗯 哦 哈 哈哈 哈哈哈 啦 嘛 哇 对了 收到 明白 没问题 太好了 太棒了
"""
_SMALL_TALK = """
    absolutely actually agree amazing anyway appreciate awesome basically certainly cool definitely
    especially exactly excited exciting fantastic glad gonna good gotta great honestly hope incredible
    indeed kinda lovely luck nice pretty quite really seriously sound super sure totally truly wanna wonderful
    anything everything something stuff thing lot bit way much more many like get go let ca wo
    真 真是 真的 确实 其实 非常 特别 挺 很 太 不错 一下 一些 一点 有点 东西 事情 就是 还是 然后 那么 这么 这样 那样
"""
_EVERYDAY = """
    able again ahead always another around awhile back bad beautiful best better big bring care chat check come
    cute day different enjoy even experience feel find forward fun give happen happy hard hear help
    idea important inspire journey joy keep kind know life little long look love make matter mean moment
    motivate need never new now one own part people positive proud put real remember remind right say
    see seem share show since soon special start stay still support take talk tell think time together tough
    try use wait want work worth
    进行 可以 需要 已经 已 会 要 有 去 来 到 做 说 看 想 让 能 用 请 觉得 感觉 知道 记得 希望 注意 继续 保持 相关
    情况 问题 时候 时间 方面 内容 开始 完成 表示 通过 包括 主要 重要 一起 一个 现在 点击 查看 详情
"""

FILLER = frozenset(map(stem, (_GREETINGS + _SMALL_TALK).split())) | ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS
EVERYDAY = frozenset(map(stem, _EVERYDAY.split()))


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![a-z])(?:{'|'.join(english.split())})(?![a-z])|{'|'.join(chinese.split())}", re.I
    )


NEGATION = _any_of(
    r"""no not never none nothing nobody neither nor cannot [a-z]{2,6}n['’]t dont without
    avoid\w{0,3} forbid\w{0,3} prohibit\w{0,3}""",
    r"""不(?!错|錯|少|断|斷|仅|僅|客气) 没(?!问题) 沒 未(?!来|來) 无 無 勿 (?<![特分区性级告类识个差])[别別]
    非(?!常) 否 禁 避免 切忌""",
)
# What makes the rest of its sentence less than a plain fact: a condition, an exception, hearsay, doubt.
CONDITION = _any_of(
    r"""if unless when whenever once until while only except provided assuming suppose otherwise whether
    in\scase as\slong\sas although though maybe perhaps""",
    r"""如 若 假设 假設 要是 万一 萬一 一旦 只要 只有 除 仅 僅 即使 哪怕 虽然 雖然 尽管 前提 的话 的話 才 等到 直到
    [时時前后後下][，,] 据说 听说 聽說 可能 也许 或者 以为 原本 本来 原定""",
)
