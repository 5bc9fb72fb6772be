"""A handoff says where the work stands: its sections, its Markdown, and building one from a session."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.entry import Entry, title_from
from uams_hybrid.result import Result, replace
from uams_hybrid.sessions.pasted import gives_a_role, parts_of
from uams_hybrid.sessions.steps import covering_commands, normalize_command
from uams_hybrid.sessions.turns import (
    ASSISTANT,
    EDIT,
    FAILED,
    PASSED,
    PLAN,
    USER,
    WORK_ROLES,
    role_and_text,
)
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.sentences import split_sentences, without_bold
from uams_hybrid.vocabulary import CAPTURED

HEADINGS = {
    "goal": "Goal",
    "done": "Done",
    "dead_ends": "Dead ends",
    "open_questions": "Open questions",
    "next_steps": "Next steps",
}

_MAX_ITEMS = 5
_MAX_FILES = 12
_MAX_ITEM_LENGTH = 300
_MAX_REPLY_BYTES = 50
_MIN_REQUEST_TOKENS = 8  # "hi" and "继续" are no goal
_UNANSWERED = "last asked, with no answer yet: "
_INHERITED = "planned before: "
LATEST = " — latest request: "

_LIST_MARK = r"^(?:[-*•] |\d{1,2}[.)] |\d{1,2}、)"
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
_CONDITIONAL = r"(?i)^(?:if|unless|in case)\b|\blet me know\b|^(?:如果|要是|万一|如需|若)|告诉我"
_RESUMES = (
    r"(?i)^\W*(?:(?:ok|okay|please|now|let[’']?s|can you|could you)\W+)*"
    r"(?:continue|resume(?! \w+ing)|go on|go ahead|carry on|keep going|proceed|pick up|take over)\b"
    r"|\bleft off\b|\bwhere were we\b|^(?:好的?|请|我们|你|\W)*(?:继续|接着|接手)"
)
_REPLY = (
    r"(?i)^\W*(?:yes|yeah|yep|no|nope|sure|thanks|thank you|still|same|also|and|but|that|it|try"
    r"|(?:looks|sounds) good)\b"
    r"|^(?:对|是的|不是|不对|不行|不用|可以|行|还是|仍然|另外|还有|但|再试|那就|(?:好的?\W?)?谢谢)"
)
# Commands that only look something up. They fail whenever they find nothing, which is no dead end.
_LOOK_UP = (
    r"(?:cd \S+ (?:&&|;) )?(?:ls|cat|head|tail|[ef]?grep|rg|find|fd|which|type|command -v|test|\[|stat|wc|nl"
    r"|sed -n|diff|cmp|pgrep|lsof|dir|git (?:grep|diff|log|show|status|rev-parse)"
    r"|Get-\w+|Select-String)(?: |$)"
)


class Handoff(Result, kw_only=True):
    entry_id: str  # for one that was built, of the last captured turn
    project_id: str | None
    ai_identity: str | None
    created_at: datetime
    built: bool  # from a captured session, rather than written down
    branch: str | None = None
    worktree: str | None = None  # git's name for a linked one
    goal: str | None = None
    done: tuple[str, ...] = ()
    dead_ends: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    path: str


class HandoffResult(Result):
    outcome: str  # "accepted" or "duplicate" on recording one; "found" or "none" on asking for the last
    handoff: Handoff | None
    warnings: tuple[str, ...] = ()


def title_of(body: str) -> str:
    return f"Handoff: {title_from(body.partition('- ')[2])}"


def sections_of(handoff: Handoff) -> dict[str, Sequence[str]]:
    """Return the items of each section, by the keys of `HEADINGS`."""
    return {part: getattr(handoff, part) for part in HEADINGS} | {
        "goal": [handoff.goal] if handoff.goal else []
    }


def render(parts: Mapping[str, Sequence[str]]) -> str:
    """Return a handoff's body: a heading and a list for each section that has items."""
    sections = []
    for part, heading in HEADINGS.items():
        given = parts[part]
        items = [" ".join(item.split()) for item in ([given] if isinstance(given, str) else given)]
        if lines := [f"- {item}" for item in items if item]:
            sections.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(sections)


def parse(entry: Entry) -> Handoff:
    """Read a handoff's sections. What a person wrote under another heading, or none, counts as done."""
    by_heading = {heading.lower(): part for part, heading in HEADINGS.items()}
    items: dict[str, list[str]] = {part: [] for part in HEADINGS}
    part = "done"
    for line in filter(None, map(str.strip, entry.body.splitlines())):
        if line.startswith("#"):
            part = by_heading.get(line.strip("#: ").lower(), "done")
        else:
            items[part].append(re.sub(r"^[-*] ", "", line))
    return from_entry(entry, " ".join(items.pop("goal")), built=entry.source == CAPTURED, **items)


def from_entry(entry: Entry, goal: str, *, built: bool, **sections: Sequence[str]) -> Handoff:
    """Return a handoff with these sections, and with the id, author, time and place of `entry`."""
    return Handoff(
        entry_id=entry.entry_id,
        project_id=entry.project_id,
        ai_identity=entry.ai_identity,
        created_at=entry.created_at,
        built=built,
        branch=entry.branch,
        worktree=entry.worktree,
        goal=goal or None,
        path=entry.path,
        **{part: tuple(items) for part, items in sections.items()},
    )


class Activity:
    """What turns of a session asked, did and reported. Of a prompt, only what the person typed counts."""

    def __init__(self, turns: Sequence[Entry]) -> None:
        self._turns = turns
        stored = (role_and_text(turn.body) for turn in turns)
        own = ((role, _own_words(text) if role == USER else text) for role, text in stored)
        self._said = [(r, text) for r, text in own if text and not (r == FAILED and re.match(_LOOK_UP, text))]
        worked = [at for at, (role, _) in enumerate(self._said) if role in WORK_ROLES]
        self.has_work = bool(worked)
        self.requests = self._requests()
        # The answer that followed the last piece of work; later ones may only say goodbye.
        after_work = self._said[worked[-1] :] if worked else []
        self._report = next((text for role, text in after_work if role == ASSISTANT), "")
        self.broke_off = self.has_work and not self._report

    def resumes_work(self) -> bool:
        """Tell whether the session takes up earlier work before it asks for anything of its own."""
        return _resumes(next((text for text in self._texts(USER) if _resumes(text) or _is_request(text)), ""))

    def is_unfinished(self, handoff: Handoff) -> bool:
        """Tell work that broke off, still fails or has steps left. An offer to do more is none of these."""
        last_role, last_text = self._said[-1]
        return bool(
            self.broke_off
            or re.search(_UNFINISHED, self._last(ASSISTANT))
            or any(not step.startswith((_INHERITED, _UNANSWERED)) for step in handoff.next_steps)
            or (last_role == USER and _is_request(last_text))
            or self._failing_commands()
        )

    def handoff(self) -> Handoff:
        prompts = self._texts(USER)
        spoken = [(role, text) for role, text in self._said if role in (USER, ASSISTANT)]
        is_unanswered = bool(spoken) and spoken[-1][0] == USER
        last_answer = _sentences(self._last(ASSISTANT))
        report = _sentences(self._report) or last_answer
        dead_ends = [
            sentence
            for role, text in spoken
            # In a request, "it doesn't work" is the bug and no attempt at it.
            if role == ASSISTANT or not (_is_request(text) or text == prompts[0])
            for sentence in _sentences(text)
            if _is_dead_end(sentence)
        ]
        announced = (*_announced_steps(last_answer), *_announced_steps(report))
        steps = [step for step in announced if not _is_question(step) and step not in dead_ends]
        done = [one for one in report if _is_informative(one) and one not in (*dead_ends, *steps)]
        goals = self.requests[:1] + self.requests[1:][-1:] or sorted(prompts, key=len)[-1:]
        unanswered = [_UNANSWERED + prompts[-1]] if is_unanswered else []
        return from_entry(
            self._turns[-1],
            LATEST.join(map(_shorten, goals)),
            built=True,
            done=_items(self._edited_files(), done[:3], self._plan_items("- [x] ")),
            dead_ends=_items(dead_ends[-3:], self._failing_commands()),
            # A later prompt has most likely answered them.
            open_questions=() if is_unanswered else _items(filter(_is_question, last_answer)),
            next_steps=_items(unanswered, self._plan_items("- [ ] ") or self._unstarted_plan(), steps),
        )

    def handoff_after(self, earlier: Handoff) -> Handoff:
        """Return the handoff of work that went on from `earlier`, whose goal and dead ends still hold."""
        own = self.handoff()
        goals = [earlier.goal] if earlier.goal else []
        if self.requests:
            goals = [*(goal.partition(LATEST)[0] for goal in goals), _shorten(self.requests[-1])]
        passed = set(map(normalize_command, self._texts(PASSED)))
        dead_ends = (
            text
            for text in earlier.dead_ends
            if passed.isdisjoint(covering_commands(text.partition("` failed")[0].removeprefix("`")))
        )
        planned = (
            _INHERITED + step.removeprefix(_INHERITED)
            for step in earlier.next_steps
            if not step.startswith(_UNANSWERED) and not (earlier.built and self._texts(PLAN))
        )
        return replace(
            own,
            goal=LATEST.join(goals) or own.goal,
            done=_merge(own.done, earlier.done),
            dead_ends=_merge(own.dead_ends, dead_ends),
            open_questions=_merge(own.open_questions, () if earlier.built else earlier.open_questions),
            next_steps=_merge(own.next_steps, planned),
        )

    def edited_paths(self) -> list[str]:
        """Return the edited files, the latest first."""
        return list(dict.fromkeys(path for text in self._texts(EDIT)[::-1] for path in text.splitlines()))

    def outcome(self, handoff: Handoff) -> Sequence[str]:
        """Return what its handoff gives as done, but for the list of files; or else what failed."""
        return handoff.done[bool(self.edited_paths()) :] or handoff.dead_ends or handoff.open_questions

    def _texts(self, role: str) -> list[str]:
        return [text for speaker, text in self._said if speaker == role]

    def _last(self, role: str) -> str:
        return next(reversed(self._texts(role)), "")

    def _requests(self) -> list[str]:
        """Return the prompts that led to work or, if none did, those that opened a subject."""
        opened: list[str] = []
        led_to_work: list[str] = []
        previous_answer = ""
        for role, text in self._said:
            # A short prompt after the agent's question is mostly the reply to it.
            is_reply = opened and _is_question(previous_answer) and len(text.encode()) <= _MAX_REPLY_BYTES
            if role == USER and _is_request(text) and not is_reply:
                opened.append(text)
            elif role in WORK_ROLES:
                led_to_work += opened[-1:]
            previous_answer = text if role == ASSISTANT else ""
        return list(dict.fromkeys(led_to_work or opened))

    def _plan_items(self, box: str) -> list[str]:
        """Return the items of the latest plan that start with this box, ticked or empty."""
        return [line.removeprefix(box) for line in self._last(PLAN).splitlines() if line.startswith(box)]

    def _unstarted_plan(self) -> list[str]:
        """Return the items of a plan that has no boxes, if the session broke off before any report."""
        lines = [] if self._report else _sentences(self._last(PLAN))
        return [line for line in lines if re.match(_LIST_MARK, line) and not line.startswith("- [x] ")]

    def _edited_files(self) -> list[str]:
        """Return one item that names the edited files, the latest first; or none."""
        paths = self.edited_paths()
        more = f" and {len(paths) - _MAX_FILES} more" if len(paths) > _MAX_FILES else ""
        return [f"edited {', '.join(paths[:_MAX_FILES])}{more}"] if paths else []

    def _failing_commands(self) -> list[str]:
        """Return the commands that failed and have not passed since, even in a wider run; latest first."""
        failing: list[str] = []
        run_later: set[str] = set()
        for role, text in reversed(self._said):
            command, _, error = text.partition("\n")
            if role == FAILED and run_later.isdisjoint(covering_commands(command)):
                failing.append(f"`{command}` failed: {error}".removesuffix(": "))
            if role in (FAILED, PASSED):
                run_later.add(normalize_command(command))
        return failing


def _own_words(prompt: str) -> str:
    """Return what the person asks for with a prompt, or says in it."""
    # Claude Code sends a plan that the person has approved as a prompt.
    if plan := re.match(r"Implement the following plan:\s{1,9}# (?:Plan: )?(.+)", prompt):
        return f"Implement the plan: {plan[1]}"
    typed, pasted = parts_of(prompt)
    if not typed and gives_a_role(prompt):
        from uams_hybrid.sessions.statements import REQUEST, LeftOut, sift

        # The rules of a role are not the person's, but the job that comes with it is.
        found = sift(pasted[: 5 * _MAX_ITEM_LENGTH])
        return " ".join(one.text for one in found if isinstance(one, LeftOut) and one.reason == REQUEST)
    return f"{typed} [pasted text]" if pasted and typed.endswith((":", "：")) else typed


def _sentences(text: str) -> list[str]:
    """Split an answer. A list's item stays whole, a heading gets a colon, and code and tables are dropped."""
    found = []
    for line in without_code_blocks(text).splitlines():
        plain = without_bold(line).strip().lstrip("# ")
        if not re.search(r"\w", plain) or plain.startswith("|"):
            continue
        if re.fullmatch(r"#+ .*|\*\*[^*]*[^*.!?。！？]\*\*", line.strip()):
            found.append(plain.rstrip(":：") + ":")
        else:
            found += [plain] if re.match(_LIST_MARK, plain) else split_sentences(plain)
    return found


def _is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def _is_informative(sentence: str) -> bool:
    """Tell a sentence that reports something from a heading, a question, a cheer or an offer."""
    longest_cheer = 3 if sentence.isascii() else 6  # tokens
    is_cheer = sentence[-1] in "!！.。" and estimate_tokens(sentence[:-1]) <= longest_cheer
    return not (is_cheer or sentence[-1] in ":：?？" or re.search(_CONDITIONAL, sentence))


def _is_dead_end(sentence: str) -> bool:
    has_cue = bool(re.search(_DEAD_END, sentence))
    return has_cue and not _is_question(sentence) and not re.search(_CONDITIONAL, sentence)


def _announced_steps(sentences: list[str]) -> list[str]:
    """Return the sentences that announce work, and the items of a list below a heading that does."""
    found, is_in_list = [], False
    for sentence in sentences:
        announces = bool(re.search(_NEXT_STEP, re.sub(_LIST_MARK, "", sentence)))
        is_heading = announces and (sentence[-1] in ":：" or estimate_tokens(sentence) <= 4)
        is_in_list = is_heading or (is_in_list and bool(re.match(_LIST_MARK, sentence)))
        if (announces or is_in_list) and not is_heading and not re.search(_CONDITIONAL, sentence):
            found.append(sentence)
    return found


def _resumes(prompt: str) -> bool:
    return bool(re.search(_RESUMES, prompt[:200]))


def _is_request(prompt: str) -> bool:
    """Tell a prompt that asks for something new from a greeting, a reply or a "go on"."""
    is_long_enough = estimate_tokens(prompt) >= _MIN_REQUEST_TOKENS
    return is_long_enough and not _resumes(prompt) and not re.search(_REPLY, prompt)


def _items(*groups: Iterable[str]) -> tuple[str, ...]:
    texts = (_shorten(re.sub(_LIST_MARK, "", text)) for group in groups for text in group)
    return tuple(dict.fromkeys(texts))[:_MAX_ITEMS]


def _merge(own: Iterable[str], earlier: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*own, *earlier]))[: 3 * _MAX_ITEMS]


def _shorten(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_ITEM_LENGTH else line[: _MAX_ITEM_LENGTH - 1] + "…"
