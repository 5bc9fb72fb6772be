"""Words that a summary can do without, and words that it must not cut around."""

import re

from uams_hybrid.index.analysis import stem
from uams_hybrid.index.wordlists import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS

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
