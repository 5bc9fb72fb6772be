"""What the wording of a prompt or an answer tells of the work, in English and Chinese."""

from __future__ import annotations

import re

from uams_hybrid.agent_format import estimate_tokens

LIST_MARK = r"^(?:[-*•] |\d{1,2}[.)] |\d{1,2}、)"

_SHORTEST_REQUEST = 8  # tokens; "hi" and "继续" are no goal
_DEAD_END = (
    r"(?i)\b(?:(?:did|does|do|wo|would|will|can|could)(?: not|n[’']t|not) (?:work|help|fix|solve)"
    r"|no luck|dead end|made no difference|made (?:it|things) worse"
    r"|still (?:fails?|failing|crash\w*|hangs?|times? out|broken)|tried\b.{1,200}\bbut"
    r"|reverted|rolled (?:it |that )?back|backed (?:it |that )?out|gave up on|abandoned|ruled out)\b"
    r"|(?<![行执运])不行|行不通|走不通|没有?(?:效果|解决|成功|提升|改善)|没用(?![到过的])|不管用|不起作用"
    r"|(?:还是|仍然|依然|依旧).{0,8}(?:失败|报错|超时|崩溃)"
    r"|回滚了|已回滚|撤销了|改回去了|放弃了|(?:试了|试过|尝试).{1,80}(?:但|可是|不过)"
)
_NEXT_STEP = (
    r"(?i)^(?:next\b|then,|todo\b|to do\b|remaining\b|\[ \] )"
    r"|\b(?:next steps?|still (?:needs?|have to|to do)|(?:not|\w+n[’']t) (?:\w+ ){0,6}yet|remains? to"
    r"|left to do|I(?:[’']ll| will| am going to|[’']m going to))\b"
    r"|下一步|接下来|待办|还(?:需要?|没有?|差|要)|尚未|剩下"
)
_UNFINISHED = (
    r"(?i)\b(?:half(?:way| done)|partly|partially|in progress|unfinished|not (?:done|finished)|wip|so far"
    r"|still (?:fails?|failing|missing|open)|remains?|remaining)\b|一半|未完成|没做完|没写完|进行中"
)
_SUPPOSED = r"(?i)^(?:if|unless|in case)\b|\blet me know\b|^(?:如果|要是|万一|如需|若)|告诉我"
_GOES_ON = (
    r"(?i)^\W*(?:(?:ok|okay|please|now|let[’']?s|can you|could you)\W+)*"
    r"(?:continue|resume(?! \w+ing)|go on|go ahead|carry on|keep going|proceed|pick up|take over)\b"
    r"|\bleft off\b|\bwhere were we\b|^(?:好的?|请|我们|你|\W)*(?:继续|接着|接手)"
)
_REPLY = (
    r"(?i)^\W*(?:yes|yeah|yep|no|nope|sure|thanks|thank you|still|same|also|and|but|that|it|try"
    r"|(?:looks|sounds) good)\b"
    r"|^(?:对|是的|不是|不对|不行|不用|可以|行|还是|仍然|另外|还有|但|再试|那就|(?:好的?\W?)?谢谢)"
)
# A command that only looks fails whenever it finds nothing.
_LOOK_UP = (
    r"(?:cd \S+ (?:&&|;) )?(?:ls|cat|head|tail|[ef]?grep|rg|find|fd|which|type|command -v|test|\[|stat|wc|nl"
    r"|sed -n|diff|cmp|pgrep|lsof|dir|git (?:grep|diff|log|show|status|rev-parse)"
    r"|Get-\w+|Select-String)(?: |$)"
)


def sentences(text: str) -> list[str]:
    """Split prose. An item of a list stays whole, a heading ends in a colon, and code and tables go."""
    found = []
    for line in re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text).splitlines():
        plain = line.replace("**", "").strip().lstrip("# ")
        if not re.search(r"\w", plain) or plain.startswith("|"):
            continue
        if re.fullmatch(r"#+ .*|\*\*[^*]*[^*.!?。！？]\*\*", line.strip()):
            found.append(plain.rstrip(":：") + ":")
        elif re.match(LIST_MARK, plain):
            found.append(plain)
        else:
            pieces = re.split(r"(?<=[。！？])|(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) +", plain)
            found += filter(None, map(str.strip, pieces))
    return found


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def is_report(sentence: str) -> bool:
    """Tell a sentence that says something from a heading, a cheer or an offer."""
    longest_cheer = 3 if sentence.isascii() else 6  # tokens
    is_cheer = sentence[-1] in "!！.。" and estimate_tokens(sentence[:-1]) <= longest_cheer
    return not (is_cheer or sentence[-1] in ":：?？" or re.search(_SUPPOSED, sentence))


def is_dead_end(sentence: str) -> bool:
    return bool(re.search(_DEAD_END, sentence)) and not (
        is_question(sentence) or re.search(_SUPPOSED, sentence)
    )


def is_unfinished(answer: str) -> bool:
    return bool(re.search(_UNFINISHED, answer))


def steps(said: list[str]) -> list[str]:
    """Return the sentences that announce work, and the items of a list below a heading that does."""
    found, is_in_list = [], False
    for sentence in said:
        announces = bool(re.search(_NEXT_STEP, re.sub(LIST_MARK, "", sentence)))
        is_heading = announces and (sentence[-1] in ":：" or estimate_tokens(sentence) <= 4)
        is_in_list = is_heading or (is_in_list and bool(re.match(LIST_MARK, sentence)))
        if (announces or is_in_list) and not is_heading and not re.search(_SUPPOSED, sentence):
            found.append(sentence)
    return found


def goes_on(prompt: str) -> bool:
    """Tell whether a prompt asks to go on with earlier work."""
    return bool(re.search(_GOES_ON, prompt[:200]))


def is_request(prompt: str) -> bool:
    """Tell a prompt that asks for something new from a greeting, a reply or a nudge."""
    return estimate_tokens(prompt) >= _SHORTEST_REQUEST and not (goes_on(prompt) or re.search(_REPLY, prompt))


def is_look_up(command: str) -> bool:
    return bool(re.match(_LOOK_UP, command))
