"""A handoff for a session that just broke off, put together from its captured turns by rules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.agents.handoffs import Handoff
from uams_hybrid.entry import Entry
from uams_hybrid.ingest.turns import ASSISTANT, EDIT, FAILED, PASSED, PLAN, USER, role_and_text

_MOST_ITEMS = 5
_MOST_FILES = 12
_LONGEST_ITEM = 300
_SHORTEST_GOAL = 8  # tokens; "hi" and "继续" are no goal
_DEAD_END = (
    r"(?i)\b(?:(?:did|does|do|wo|would|will|can|could)(?: not|n[’']t|not) (?:work|help|fix|solve)"
    r"|no luck|dead end|made no difference|made (?:it|things) worse"
    r"|still (?:fails?|failing|crash\w*|hangs?|times? out|broken)|tried\b.{1,200}\bbut"
    r"|reverted|rolled (?:it |that )?back|backed (?:it |that )?out|gave up on|abandoned|ruled out)\b"
    r"|不行|行不通|走不通|没有?(?:效果|解决|成功)|没用(?![到过])|不管用|不起作用"
    r"|(?:还是|仍然|依然|依旧).{0,8}(?:失败|报错|超时|崩溃)"
    r"|回滚了|已回滚|撤销了|放弃了|(?:试了|试过|尝试).{1,80}(?:但|可是|不过)"
)
_NEXT_STEP = (
    r"(?i)^(?:next\b|then,|todo\b|to do\b|remaining\b|\[ \] )"
    r"|\b(?:next steps?|still (?:needs?|have to|to do)|(?:not|\w+n[’']t) (?:\w+ ){0,6}yet|remains? to"
    r"|left to do|I(?:[’']ll| will| am going to|[’']m going to))\b"
    r"|下一步|接下来|待办|还(?:需要?|没有?|差|要)|尚未|剩下"
)
_LIST_MARK = r"^(?:[-*•] |\d{1,2}[.)] |\d{1,2}、)"

Said = list[tuple[str, str]]  # each turn's role and text


def handoff_of(turns: Sequence[Entry]) -> Handoff:
    said = [role_and_text(turn.body) for turn in turns]
    prompts = _texts(said, USER)
    goal = next(
        (text for text in prompts if estimate_tokens(text) >= _SHORTEST_GOAL), prompts[0] if prompts else ""
    )
    spoken = [(role, text) for role, text in said if role in (USER, ASSISTANT)]
    last_answer = _sentences("".join(_texts(said, ASSISTANT)[-1:]))
    questions = [sentence for sentence in last_answer if sentence.endswith(("?", "？"))]
    is_unanswered = bool(spoken) and spoken[-1][0] == USER
    told_failures = [
        sentence
        for _, text in spoken
        if text != goal
        for sentence in _sentences(text)
        if re.search(_DEAD_END, sentence)
    ]
    told_steps = [step for step in _steps(last_answer) if step not in (*questions, *told_failures)]
    plan = "".join(_texts(said, PLAN)[-1:]).splitlines()
    reports = [
        s for s in last_answer if s not in (*questions, *told_failures, *told_steps) and s[-1] not in ":："
    ]
    last = turns[-1]
    return Handoff(
        entry_id=last.entry_id,
        project_id=last.project_id,
        ai_identity=last.ai_identity,
        created_at=last.created_at,
        built=True,
        goal=_short(goal) or None,
        done=_items(
            [*_edited(said), *reports[:2], *(line[6:] for line in plan if line.startswith("- [x] "))]
        ),
        dead_ends=_items([*told_failures[::-1][:3], *_still_failing(said)]),
        # A later prompt has most likely answered them.
        open_questions=() if is_unanswered else _items(questions),
        next_steps=_items(
            [
                *([f"last asked, with no answer yet: {prompts[-1]}"] if is_unanswered else []),
                *(line[6:] for line in plan if line.startswith("- [ ] ")),
                *told_steps,
            ]
        ),
        path=last.path,
    )


def _texts(said: Said, role: str) -> list[str]:
    return [text for speaker, text in said if speaker == role]


def _sentences(text: str) -> list[str]:
    prose = re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text)
    pieces = re.split(r"\n+|(?<=[。！？])|(?<=[.!?])(?<!\d\.)(?<!e\.g\.)(?<!i\.e\.) +", prose)
    return [sentence for piece in pieces if (sentence := piece.replace("**", "").strip("# "))]


def _steps(sentences: list[str]) -> list[str]:
    """Return the sentences that announce work, and the items of a list below a heading that does."""
    steps, is_in_list = [], False
    for sentence in sentences:
        announces = bool(re.search(_NEXT_STEP, re.sub(_LIST_MARK, "", sentence)))
        is_heading = announces and (sentence[-1] in ":：" or estimate_tokens(sentence) <= 4)
        is_in_list = is_heading or (is_in_list and bool(re.match(_LIST_MARK, sentence)))
        if (announces or is_in_list) and not is_heading:
            steps.append(sentence)
    return steps


def _edited(said: Said) -> list[str]:
    paths = list(dict.fromkeys(path for text in _texts(said, EDIT)[::-1] for path in text.splitlines()))
    more = f" and {len(paths) - _MOST_FILES} more" if len(paths) > _MOST_FILES else ""
    return [f"edited {', '.join(paths[:_MOST_FILES])}{more}"] if paths else []


def _still_failing(said: Said) -> list[str]:
    """Return the commands whose last run failed, the latest first."""
    failing: dict[str, str] = {}
    for role, text in said:
        command, _, error = text.partition("\n")
        if role in (FAILED, PASSED):
            failing.pop(command, None)
        if role == FAILED:
            failing[command] = f"`{command}` failed: {error}".removesuffix(": ")
    return list(failing.values())[::-1]


def _items(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_short(re.sub(_LIST_MARK, "", text)) for text in texts))[:_MOST_ITEMS]


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_ITEM else line[: _LONGEST_ITEM - 1] + "…"
