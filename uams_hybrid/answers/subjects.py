"""The subject of a statement: the same for two that cannot both hold, as far as words can tell."""

from __future__ import annotations

import re

from uams_hybrid.answers.cues import any_of
from uams_hybrid.index.folding import fold
from uams_hybrid.index.wordlists import ENGLISH_STOP_WORDS

_MOST_WORDS = 4
_LONGEST_WORD = 24
_LONGEST_PHRASE = 8  # Chinese characters
_CHOICE = r"(?:use|uses|using|prefer|with|to|on|chose|picked|用|选了?|成|到|喜欢) ?"

# Choices whose alternatives share no word, so that the words alone would never bring them together.
_SLOTS = {
    "tools/js-packages": re.compile(rf"(?:{_CHOICE}|[?:] ?)(?:pnpm|npm|yarn|bun)(?![a-z]| [a-z]+ -)"),
    "tools/python-packages": re.compile(rf"{_CHOICE}(?:uv|pip|poetry|pipenv|pdm|conda)(?![a-z])"),
    "style/indentation": any_of(
        r"(?:use|prefer|with|always)_(?:\w+[_-])?(?:tabs|spaces) indentation", "缩进"
    ),
    "replies/language": any_of(
        r"(?:answer|reply|respond|talk_to_me)_in_(?:\w+_)?(?:\w+(?:ish|ese|an|ch))",
        "[中英日]文(?:回答|回复|交流)",
    ),
    "person/name": any_of("my_name call_me", "我叫 叫我 我的名字"),
    "person/home": any_of("i_(?:now_)?live_in i_moved_to", "我(?:现在|目前|家)?住在 我.{0,6}搬到"),
}
_CUES = """
    always never please now going forward future next time use uses used using prefer prefers like love hate
    avoid rather want usually only decided agreed chose picked settled go let decision final answer instead
    runs run whenever default stop really team
"""
_CUE_WORDS = ENGLISH_STOP_WORDS | set(_CUES.split())
_CHINESE_CUES = re.compile(
    "以后|今后|下次|从现在开始|每次|永远|一律|统一|必须|禁止|不要|不许|不再|别再|尽量|优先|默认|原则上"
    "|我们|大家|已经|最终|决定|采用|使用|改用|选了|不?喜欢|讨厌|习惯|希望|结论|定了|能不能|都要"
    "|请(?!求)|这么|[我你那都就的了是在吧用把]"
)


def subject_of(text: str) -> str:
    folded = fold(text)
    for subject, pattern in _SLOTS.items():
        if pattern.search(folded):
            return subject
    bare = _CHINESE_CUES.sub(" ", re.sub(r"\w{1,30}n't|'\w+", "", folded))
    found = re.findall(r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[+#]|\.(?=\w))*", bare)
    words = [word for word in found if word not in _CUE_WORDS]
    # An early number says which thing is meant ("node 2"); a later one is the value, which may change.
    named = words[:2] + [word for word in words[2:] if not word[0].isdigit()]
    parts = (word[: _LONGEST_WORD if word.isascii() else _LONGEST_PHRASE] for word in named[:_MOST_WORDS])
    return "-".join(parts) or "general"
