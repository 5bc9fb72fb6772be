"""Patterns for questions and their replies, in English and Chinese. They match folded text."""

import re


def any_of(english: str, chinese: str = "") -> re.Pattern[str]:
    """Compile alternatives. English ones match whole words, with `_` for a space; Chinese ones anywhere."""
    words = one_of(english).replace("_", " ")
    return re.compile(rf"(?<![a-z\d']){words}(?![a-z\d])" + (f"|{one_of(chinese)}" if chinese else ""))


def one_of(alternatives: str) -> str:
    """Join alternatives that white space separates. A backslash continues one on the next line."""
    return "(?:" + "|".join(re.sub(r"\\\n *", "", alternatives).split()) + ")"


# A question whose answer will soon be of no use.
FLEETING_QUESTION = any_of(
    r"""why ^(?:can|could|would|will|shall|should|may|did|want) how_(?:do|can|should|would|to|are|about|come)
    now yet done finished ready still wrong happen\w* errors? fail\w* next else time_is_it this that
    (?:is|does)_it\W*$ you_(?:think|need) me""",
    r"""为什么 为啥 怎么(?:办|样|回事|了|改|修) 能不能 可以 帮 要不要 要.{0,8}吗 [完好]了 现在 几点了 报错
    问题 还有 继续 这 那个""",
)
NO_ANSWER = any_of(
    r"""(?:don't|do_not)_(?:know|have) no_idea sorry unclear depends let_me i'll i_will
    (?:good|great)_question ^(?:sure|ok|okay|certainly|of_course|hi|hello|thanks|hmm)\W*$
    whatever whichever :$""",
    r"""不知道 不清楚 抱歉 看情况 取决于 我来 让我 好问题 随便 都行 ^(?:好的?|嗯+|当然|你好)\W*$ :$""",
)
ASKS_SECRET = any_of(
    # Not `\b`, which sees no boundary in 你的token.
    r"""^(?!where|.*哪[里儿]?\W*$).*(?<![a-z\d])\
    (?:pass(?:word|phrase|code)|pin|token|secret|(?:api|access|private|the)_key|credential)\
    (?!s?_?(?:usage|limit|count|budget|消耗|用量|数量|上限))s?""",
    "^(?!.*哪[里儿]?\\W*$).*(?:密码|口令|密钥|秘钥|私钥|令牌|验证码)",
)
HAND_OVER = any_of("paste send give tell share provide enter i_need", "发[我给一] 给我 告诉 提供 输入 贴")
ASKS_TASTE = any_of("prefer like favou?rite rather", "喜欢 偏好 习惯 倾向")
SPEAKS_OF_ITSELF = any_of(r"i(?:'\w+)? me my", "我(?!们)")
