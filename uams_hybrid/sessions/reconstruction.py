"""JOINED"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.entry import Entry
from uams_hybrid.sessions.handoffs import Handoff
from uams_hybrid.sessions.pasted import gives_a_role, parts_of
from uams_hybrid.sessions.statements import REQUEST, LeftOut, sift
from uams_hybrid.sessions.turns import (
    ASSISTANT,
    EDIT,
    FAILED,
    PASSED,
    PLAN,
    USER,
    covering_runs,
    plain_run,
    role_and_text,
)

# JOINED: What the wording of a prompt or an answer tells of the work, in English and Chinese.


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


# JOINED: A handoff for a session that just broke off, put together from its captured turns by rules.


_MOST_ITEMS = 5
_MOST_FILES = 12
_LONGEST_ITEM = 300
_LONGEST_REPLY = 50  # bytes
_UNANSWERED = "last asked, with no answer yet: "
_INHERITED = "planned before: "
_LATEST = " — latest request: "

Said = list[tuple[str, str]]  # each turn's role and text


def said_in(turns: Sequence[Entry]) -> Said:
    """Of a prompt only what the person typed counts, and one of which they typed nothing is left out."""
    said = (role_and_text(turn.body) for turn in turns)
    own = ((role, _typed(text) if role == USER else text) for role, text in said)
    return [(role, text) for role, text in own if text and (role != FAILED or not is_look_up(text))]


def _typed(prompt: str) -> str:
    """Return what the person asks for with a prompt, or says in it."""
    # Claude Code sends a plan that the person has approved as a prompt.
    if plan := re.match(r"Implement the following plan:\s{1,9}# (?:Plan: )?(.+)", prompt):
        return f"Implement the plan: {plan[1]}"
    typed, pasted = parts_of(prompt)
    if not typed and gives_a_role(prompt):
        # The rules of a role are nobody's, but the job that comes with it is the person's.
        found = sift(pasted[: 5 * _LONGEST_ITEM])
        return " ".join(one.text for one in found if isinstance(one, LeftOut) and one.reason == REQUEST)
    return f"{typed} [pasted text]" if pasted and typed.endswith((":", "：")) else typed


def is_unfinished_reconstruction(said: Said, handoff: Handoff) -> bool:
    """Tell work that broke off, still fails or has steps left. An offer to do more is none of these."""
    has_broken_off = has_work(said) and not _answer_to_work(said)
    is_told = is_unfinished(_last(said, ASSISTANT))
    has_steps = any(not step.startswith((_INHERITED, _UNANSWERED)) for step in handoff.next_steps)
    is_waiting = said[-1][0] == USER and is_request(said[-1][1])
    return has_broken_off or is_told or has_steps or is_waiting or bool(_still_failing(said))


def has_work(said: Said) -> bool:
    return any(role in (EDIT, FAILED, PLAN) for role, _ in said)


def requests(said: Said) -> list[str]:
    """Return the prompts that opened a piece of work or, if none led to any, a subject."""
    opened: list[str] = []
    worked: list[str] = []
    previous = ""
    for role, text in said:
        # What follows the agent's question is mostly the answer to it.
        is_answer = bool(opened) and is_question(previous) and len(text.encode()) <= _LONGEST_REPLY
        if role == USER and is_request(text) and not is_answer:
            opened.append(text)
        elif has_work([(role, text)]):
            worked += opened[-1:]
        previous = text if role == ASSISTANT else ""
    return list(dict.fromkeys(worked or opened))


def goes_on_reconstruction(said: Said) -> bool:
    """Tell whether a session takes up earlier work before it asks for anything of its own."""
    telling = (text for text in _texts(said, USER) if goes_on(text) or is_request(text))
    return goes_on(next(telling, ""))


def handoff_of(turns: Sequence[Entry]) -> Handoff:
    said = said_in(turns)
    prompts, asked = _texts(said, USER), requests(said)
    spoken = [(role, text) for role, text in said if role in (USER, ASSISTANT)]
    is_unanswered = bool(spoken) and spoken[-1][0] == USER
    last_answer = sentences(_last(said, ASSISTANT))
    report = sentences(_answer_to_work(said)) or last_answer
    told_failures = [
        sentence
        for role, text in spoken
        # In a request, "it doesn't work" is the bug and no attempt at it.
        if role == ASSISTANT or not (is_request(text) or text == prompts[0])
        for sentence in sentences(text)
        if is_dead_end(sentence)
    ]
    told_steps = [
        step
        for step in (*steps(last_answer), *steps(report))
        if not is_question(step) and step not in told_failures
    ]
    told_done = [s for s in report if is_report(s) and s not in (*told_failures, *told_steps)]
    first_and_latest = asked[:1] + asked[1:][-1:]
    goals = first_and_latest or sorted(prompts, key=len)[-1:]
    last = turns[-1]
    return Handoff(
        entry_id=last.entry_id,
        project_id=last.project_id,
        ai_identity=last.ai_identity,
        created_at=last.created_at,
        built=True,
        goal=_LATEST.join(map(_short, goals)) or None,
        done=_items([*_edited(said), *told_done[:3], *_planned(said, "- [x] ")]),
        dead_ends=_items([*told_failures[-3:], *_still_failing(said)]),
        # A later prompt has most likely answered them.
        open_questions=() if is_unanswered else _items(filter(is_question, last_answer)),
        next_steps=_items(
            [
                *([_UNANSWERED + prompts[-1]] if is_unanswered else []),
                *(_planned(said, "- [ ] ") or _approved(said)),
                *told_steps,
            ]
        ),
        path=last.path,
    )


def continued(earlier: Handoff, turns: Sequence[Entry]) -> Handoff:
    """Return the handoff of `turns` that went on from `earlier`, whose goal and dead ends still hold."""
    own, said = handoff_of(turns), said_in(turns)
    goals = [earlier.goal] if earlier.goal else []
    if asked := requests(said):
        goals = [*(goal.partition(_LATEST)[0] for goal in goals), _short(asked[-1])]
    passed = {plain_run(text) for text in _texts(said, PASSED)}
    dead_ends = (
        text
        for text in earlier.dead_ends
        if passed.isdisjoint(covering_runs(text.partition("` failed")[0].removeprefix("`")))
    )
    planned = (
        _INHERITED + step.removeprefix(_INHERITED)
        for step in earlier.next_steps
        if not step.startswith(_UNANSWERED) and not (earlier.built and _texts(said, PLAN))
    )
    return replace(
        own,
        goal=_LATEST.join(goals) or own.goal,
        done=_joined(own.done, earlier.done),
        dead_ends=_joined(own.dead_ends, dead_ends),
        open_questions=own.open_questions
        if earlier.built
        else _joined(own.open_questions, earlier.open_questions),
        next_steps=_joined(own.next_steps, planned),
    )


def _texts(said: Said, role: str) -> list[str]:
    return [text for speaker, text in said if speaker == role]


def _last(said: Said, role: str) -> str:
    return next(reversed(_texts(said, role)), "")


def _planned(said: Said, box: str) -> list[str]:
    """Return the items of the latest plan that start with this box, ticked or empty."""
    return [line.removeprefix(box) for line in _last(said, PLAN).splitlines() if line.startswith(box)]


def _approved(said: Said) -> list[str]:
    """Return the items of a plan that has no boxes, if the session broke off before an answer to it."""
    plan = "" if _answer_to_work(said) else _last(said, PLAN)
    items = (line for line in sentences(plan) if re.match(LIST_MARK, line))
    return [item for item in items if not item.startswith("- [x] ")]


def _answer_to_work(said: Said) -> str:
    """Return the answer that followed the last piece of work; later ones may only say goodbye."""
    last_work = max((at for at, turn in enumerate(said) if has_work([turn])), default=len(said))
    return next(iter(_texts(said[last_work:], ASSISTANT)), "")


def _edited(said: Said) -> list[str]:
    paths = list(dict.fromkeys(path for text in _texts(said, EDIT)[::-1] for path in text.splitlines()))
    more = f" and {len(paths) - _MOST_FILES} more" if len(paths) > _MOST_FILES else ""
    return [f"edited {', '.join(paths[:_MOST_FILES])}{more}"] if paths else []


def _still_failing(said: Said) -> list[str]:
    """Return the commands that failed and have not passed since, alone or among more; the latest first."""
    failing: list[str] = []
    settled: set[str] = set()
    for role, text in said[::-1]:
        command, _, error = text.partition("\n")
        if role == FAILED and settled.isdisjoint(covering_runs(command)):
            failing.append(f"`{command}` failed: {error}".removesuffix(": "))
        if role in (FAILED, PASSED):
            settled.add(plain_run(command))
    return failing


def _items(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_short(re.sub(LIST_MARK, "", text)) for text in texts))[:_MOST_ITEMS]


def _joined(own: Iterable[str], earlier: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*own, *earlier]))[: 3 * _MOST_ITEMS]


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_ITEM else line[: _LONGEST_ITEM - 1] + "…"
