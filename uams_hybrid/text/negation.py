"""The words that negate a statement, in English and Chinese."""

import re
from functools import cache

ENGLISH_NEGATIONS = "no not never none nothing nobody neither nor cannot without"

_ENGLISH_FORMS = r"[a-z]{2,6}n['’]t dont cant wont avoid\w{0,3} forbid\w{0,3} prohibit\w{0,3}"
# In both scripts, less the common words in which the character negates nothing: 不错, 未来, 特别, 非常.
_CHINESE = r"""
    不(?![错錯少断斷仅僅]|客气) 没(?!问题) 沒 未(?![来來]) 无 無 勿 (?<![特分区性级告类识个差])[别別]
    非(?!常) 否 禁 避免 切忌
"""
# Two negations that only urge: "don't forget to test" says "test".
URGING = (
    r"(?i:\b(?:do not|don['’]?t|never) (?:forget|hesitate|fail) to\b)"
    r"|(?:[别別]|不要|不能|勿)忘[了记記]?|不得不"
)


def has_negation(text: str) -> bool:
    """Tell whether any word of `text` negates. The text need not be folded."""
    return any(not found["urging"] for found in _pattern().finditer(text))


@cache
def _pattern() -> re.Pattern[str]:
    english = "|".join(f"{ENGLISH_NEGATIONS} {_ENGLISH_FORMS}".split())
    return re.compile(
        "|".join([f"(?P<urging>{URGING})", f"(?<![a-z])(?:{english})(?![a-z])", *_CHINESE.split()]),
        re.IGNORECASE,
    )
