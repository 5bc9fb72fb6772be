"""The subject of a statement: the same for two that cannot both hold, as far as words can tell."""

from __future__ import annotations

import re
from functools import lru_cache

from uams_hybrid.answers.cues import any_of
from uams_hybrid.entry import Entry, has_own_title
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
# The alternatives of those choices, the words that only name them, and numbers.
_CHOICES = (
    r"(?<![a-z])(?:p?npm|yarn|bun|uv|pip|poetry|pipenv|pdm|conda|tabs?|spaces|two|four|indent|indentation|answer"
    r"|reply|respond|english|chinese|japanese|german|french|spanish)(?![a-z])|\d+"
    r"|[两二四]?个?空格|制表符|缩进|[中英日]文|回答|回复"
)
_NEGATION = r"\b(?:never|not|avoid|stop)\b|n't|不|别|禁止"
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


@lru_cache(maxsize=1024)  # a brief compares each wish with all later ones
def subject_of(text: str) -> str:
    folded = fold(text)
    for subject, pattern in _SLOTS.items():
        if pattern.search(folded):
            return subject
    words = _telling_words(folded)
    # An early number says which thing is meant ("node 2"); a later one is the value, which may change.
    named = words[:2] + [word for word in words[2:] if not word[0].isdigit()]
    parts = (word[: _LONGEST_WORD if word.isascii() else _LONGEST_PHRASE] for word in named[:_MOST_WORDS])
    return "-".join(parts) or "general"


def is_guessed(entry: Entry) -> bool:
    """Tell a subject that `add` took from the text from one that someone gave.

    A file may lack the mark. Then the title tells, which `add` takes from the text too and `write` is given.
    """
    if entry.subject_guessed:
        return True
    subject = re.sub(r"(?:\+{1,3}|/[0-9a-f]{8})$", "", entry.subject or "")
    guess = subject_of(entry.body)
    if subject != entry.subject and subject == guess:
        return True
    # A successor keeps the subject, whatever its own words.
    return not has_own_title(entry) and (guess == entry.subject or subject in _SLOTS)


def replaces(later: str, earlier: str) -> bool:
    """Tell whether two statements are the same but for the choice that they make.

    A shared subject is not enough: "tabs in Makefiles" and "spaces in Python" both hold.
    """
    subject = subject_of(later)
    if subject != subject_of(earlier):
        return False
    if subject.startswith("person/"):
        return True
    texts = [fold(later), fold(earlier)]
    choices = [set(re.findall(_CHOICES, text)) for text in texts]
    # "Never use yarn" holds beside "use pnpm".
    if choices[0] != choices[1] and any(re.search(_NEGATION, text) for text in texts):
        return False
    rests = [set(_telling_words(re.sub(_CHOICES, " ", text))) for text in texts]
    return rests[0] == rests[1]


def _telling_words(folded: str) -> list[str]:
    bare = _CHINESE_CUES.sub(" ", re.sub(r"\w{1,30}n't|'\w+", "", folded))
    found = re.findall(r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[+#]|\.(?=\w))*", bare)
    return [word for word in found if word not in _CUE_WORDS]
