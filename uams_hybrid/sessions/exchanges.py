"""Cutting a session into exchanges and threads, when it is indexed.

An exchange is a request, the work on it and its answer. A thread is a run of exchanges on one matter: it
goes on for as long as each prompt reacts to what came before.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import Annotation
from uams_hybrid.index.queries import threads
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.turns import ASSISTANT, AUTOMATED, USER, WORK_ROLES, role_and_text
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS

# In tokens. A longer prompt holds details that are worth having, whatever its form.
_NOD = 4
_BARE_FOLLOW_UP = 18
_BARE_QUESTION = 35
_BARE_ORDER = 70
_SHORT_PROMPT = 60  # too short to open a matter by itself
_SHORT_ANSWER = 220  # after such an answer, a conversation is a dialogue rather than a series of essays
_MOST_COMPARED = 10_000  # characters
_OPENING = 200  # characters by which a prompt's form is told

_NO = r"""(?xi)
    ^\W*(?:no|nope|not|ugh|wait|wrong|actually|instead|revert|undo|still|that['’]?s\ (?:not|wrong)
        |(?:that|this|it)\ (?:doesn|didn|isn|won)['’]?t|why\ (?:did|are|would)\ you|thinking\ again
        |on\ second\ thoughts?|scratch\ that|i\ (?:said|told|meant))\b(?!\ (?:problem|worries))
    | ^\W*(?:不对|不是|不行|错了|等等|等一下|算了|撤销|我说的是|还是不|你怎么|怎么又)
"""
# These object only if the prompt has something else in common with the exchange before it.
_OBJECTION = r"(?i)^\W*(?:(?:stop|don['’]?t|do not|never)\b|不要|别)"
_POINTS_BACK = r"(?i)\b(?:it|this|that|these|those|them|again|instead)\b|[这那][个些样里]|刚才|上面"
_NOD_OF_THE_AGENT = r"(?:[A-Za-z']{1,12}[ ,.!]{0,2}){1,2}|[\u3400-\u9fff，。！]{1,8}"
_REACTION = r"""(?xi)
    ^\W*(?:yes|yeah|yep|ok|okay|sure|right|but|and|also|so|then|hm+|oh|ah|again|why|that|this|it|they|those
        |these|good|great|almost|close|correct|exactly|\d)\b
    | ^\W*(?:对|是的|好|行|可以|嗯|但|那|还有|另外|然后|这样)
"""
_ORDER = r"""(?xi)
    ^\W*(?:(?:please|pls|now|ok|then|can\ you|could\ you|let['’]?s)\W+){0,3}
    (?:add|apply|build|bump|change|check|clean|commit|create|delete|deploy|drop|explain|find|fix|generate|give
        |help|implement|install|list|look|merge|move|open|print|publish|push|read|rebase|refactor|regenerate
        |release|remove|rename|reset|restart|review|run|send|show|summari[sz]e|test|update|upgrade|write)\b
    | ^\W*(?:帮我|帮忙|请你?|麻烦|给我|删除|删掉|提交|部署|运行|添加|加一?个|写一?个|实现|修一?下|修复
        |看一?下)
"""
_QUESTION = r"""(?xi)
    [?？]\s*$ | ^\W*(?:why|what|how|where|when|which|who)\b | [吗呢]\W*$ | 什么|怎么|如何|哪[个里些]|多少
"""


class _Exchange:
    def __init__(self, request: str) -> None:
        self.request, self.answer = request, ""
        self.work: list[str] = []


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    turns = [(at, *role_and_text(entry.body)) for at, entry in enumerate(entries) if entry.session]
    has_work = any(role in WORK_ROLES for _, role, _ in turns)
    thread = number = 0
    exchange = _Exchange("")
    for at, role, text in (turn for turn in turns if turn[1]):
        if role in (USER, AUTOMATED):
            typed = typed_in(text) if role == USER and not entries[at].unattended else ""
            if role == USER and typed != text.strip():
                yield Annotation(at, threads.TYPED, "", typed)
            goes_on = number > 0 and _goes_on(typed or text, exchange)
            part = _part_of_prompt(typed, is_reaction=goes_on and bool(exchange.work or exchange.answer))
            thread, number, exchange = thread + (not goes_on), number + 1, _Exchange(typed or text)
        elif role == ASSISTANT:
            part, exchange.answer = _part_of_answer(text, exchange, has_work=has_work), text
        else:
            part = threads.WORK
            exchange.work.append(text)
        yield Annotation(at, threads.TURN, part, f"{thread} {number}")


def is_bare_order(prompt: str) -> bool:
    return estimate_tokens(prompt) < _BARE_ORDER and bool(re.match(_ORDER, prompt))


def _goes_on(prompt: str, last: _Exchange) -> bool:
    """Tell whether a prompt continues the thread whose `last` exchange this was."""
    opening, answer_tokens = prompt[:_OPENING], estimate_tokens(last.answer)
    was_asked = answer_tokens < 3 * _SHORT_ANSWER and any(mark in last.answer[-_OPENING:] for mark in "?？")
    if was_asked or re.match(_REACTION, opening) or re.match(_NO, opening):
        return True
    if estimate_tokens(prompt) >= _SHORT_PROMPT and answer_tokens >= _SHORT_ANSWER:
        return False
    said = "\n".join([last.request, *last.work, last.answer])[-_MOST_COMPARED:].lower()
    words = _word_starts(prompt[: 2 * _OPENING].lower())
    return len(words) < 2 or bool(re.search(_POINTS_BACK, opening)) or any(word in said for word in words)


def _word_starts(text: str) -> list[str]:
    """Return the starts of the English words that say something, and the pairs of Chinese characters."""
    words = (word for word in re.findall(r"[a-z]{3,}", text) if word not in ENGLISH_STOP_WORDS)
    return [*(word[:5] for word in words), *re.findall(r"(?=([\u3400-\u9fff]{2}))", text)]


def _part_of_answer(text: str, exchange: _Exchange, *, has_work: bool) -> str:
    if re.fullmatch(_NOD_OF_THE_AGENT, text) and not re.search(_QUESTION, exchange.request[:_OPENING]):
        return threads.NOD
    if exchange.work:
        return threads.REPORT
    return threads.ANSWER if has_work or estimate_tokens(text) < _SHORT_ANSWER else threads.ADVICE


def _part_of_prompt(typed: str, *, is_reaction: bool) -> str:
    tokens, opening = estimate_tokens(typed), typed[:_OPENING]
    if is_reaction and (re.match(_NO, opening) or re.match(_OBJECTION, opening)):
        return threads.CORRECTION
    is_bare_question = tokens < (_BARE_FOLLOW_UP if is_reaction else _BARE_QUESTION) and re.search(
        _QUESTION, opening
    )
    if typed and tokens < _NOD:
        return threads.NOD
    return threads.REQUEST if not typed or is_bare_question or is_bare_order(typed) else threads.STATEMENT
