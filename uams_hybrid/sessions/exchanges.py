"""Cutting a session into exchanges and threads, when it is indexed.

An exchange is a request, the work on it and its answer. A thread is a run of exchanges on one matter: it
goes on for as long as each prompt reacts to what came before.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.entry import Entry
from uams_hybrid.index.annotations import Annotation
from uams_hybrid.index.queries import threads
from uams_hybrid.sessions.turns import ASSISTANT, AUTOMATED, USER, WORK_ROLES, role_and_text

# In tokens. A longer prompt holds details that are worth having, whatever its form.
_NOD = 4
_BARE_FOLLOW_UP = 18
_BARE_QUESTION = 35
_BARE_ORDER = 70
_SHORT_PROMPT = 60  # too short to open a matter by itself
_SHORT_ANSWER = 220  # after such an answer, a conversation is a dialogue rather than a series of essays
_OPENING = 200  # characters by which a prompt's form is told

_OBJECTION = r"""(?xi)
    ^\W*(?:no|nope|not|ugh|wait|stop|wrong|actually|instead|don['’]?t|do\ not|never|revert|undo|still
        |that['’]?s\ (?:not|wrong)|(?:that|this|it)\ (?:doesn|didn|isn|won)['’]?t|why\ (?:did|are|would)\ you
        |thinking\ again|on\ second\ thoughts?|scratch\ that|i\ (?:said|told|meant))
    \b(?!\ (?:problem|worries))
    | ^\W*(?:不对|不是|不行|不要|别|错了|等等|等一下|算了|撤销|我说的是|还是不|你怎么|怎么又)
"""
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


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    turns = [(at, *role_and_text(entry.body)) for at, entry in enumerate(entries) if entry.session]
    has_work = any(role in WORK_ROLES for _, role, _ in turns)
    thread = exchange = 0
    has_worked, before, answer = False, "", ""
    for number, role, text in (turn for turn in turns if turn[1]):
        if role in (USER, AUTOMATED):
            typed = _typed(text) if role == USER and not entries[number].unattended else ""
            goes_on = bool(before) and _goes_on(typed or text, answer)
            thread, exchange, has_worked, answer = thread + (not goes_on), exchange + 1, False, ""
            part = _part_of_prompt(typed, is_reaction=goes_on and before not in (USER, AUTOMATED))
        elif role == ASSISTANT:
            is_advice = not has_work and estimate_tokens(text) >= _SHORT_ANSWER
            part = threads.REPORT if has_worked else threads.ADVICE if is_advice else threads.ANSWER
            answer = text
        else:
            part, has_worked = threads.WORK, True
        before = role
        yield Annotation(number, "exchange", role)
        yield Annotation(number, threads.TURN, part, f"{thread} {exchange}")


def is_bare_order(prompt: str) -> bool:
    return estimate_tokens(prompt) < _BARE_ORDER and bool(re.match(_ORDER, prompt))


def _typed(prompt: str) -> str:
    from uams_hybrid.sessions.pasted import typed_in

    return typed_in(prompt)


def _goes_on(prompt: str, answer: str) -> bool:
    """Tell whether a prompt continues the thread that ended with `answer`."""
    opening = prompt[:_OPENING]
    is_short = estimate_tokens(prompt) < _SHORT_PROMPT or estimate_tokens(answer) < _SHORT_ANSWER
    was_asked = estimate_tokens(answer) < 3 * _SHORT_ANSWER and any(c in answer[-_OPENING:] for c in "?？")
    return is_short or was_asked or bool(re.match(_REACTION, opening) or re.match(_OBJECTION, opening))


def _part_of_prompt(typed: str, *, is_reaction: bool) -> str:
    tokens, opening = estimate_tokens(typed), typed[:_OPENING]
    if is_reaction and re.match(_OBJECTION, opening):
        return threads.CORRECTION
    is_bare_question = tokens < (_BARE_FOLLOW_UP if is_reaction else _BARE_QUESTION) and re.search(
        _QUESTION, opening
    )
    return threads.REQUEST if tokens < _NOD or is_bare_question or is_bare_order(typed) else threads.STATEMENT
