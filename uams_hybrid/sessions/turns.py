"""JOINED"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

# JOINED: A turn of a working session, and what is taken out of its text before it goes anywhere.


USER, ASSISTANT, EDIT, FAILED, PASSED, PLAN = "user", "assistant", "edit", "failed", "passed", "plan"
AUTOMATED = "automated"  # a prompt that another agent, a hook, a schedule or a script sent
# The most characters that are kept of a turn, by its role.
LIMITS = {USER: 100_000, AUTOMATED: 6000, ASSISTANT: 6000, EDIT: 400, FAILED: 600, PASSED: 300, PLAN: 1500}
CUT = " […] "

# A dict, since it also travels as JSON: role, text, time (ISO 8601), key (the client's id of the event) and,
# where they apply, branch, worktree, unattended ("true") and corrects (its role when first sent).
Turn = dict[str, str]
Line = tuple[str, str]  # a turn's role and text

_MOST_SCANNED = 200_000
_TAG_LENGTH = 6
_HARMLESS_WORDS = ("-x", "-q", "-s", "-v", "-vv", "--quiet", "--verbose", "2>&1")


def kept_lines(lines: Iterable[Line]) -> list[Line]:
    """Return the lines as they may be stored, without those of which nothing is left."""
    kept = ((role, kept_text(text, LIMITS[role])) for role, text in lines if text)
    return [(role, text) for role, text in kept if text.replace(PRIVATE, "").strip()]


def kept_text(text: str, limit: int) -> str:
    """Return `text` without private spans, our own blocks and credentials, in at most `limit` characters."""
    from uams_hybrid.text.credentials import mask_credentials

    text = without_own_blocks(without_private(clean_text(text))).strip()
    # Masked before it is cut, since half of a secret is no longer recognised.
    if len(text) > _MOST_SCANNED:
        text = f"{text[: _MOST_SCANNED // 2]}\n{text[-_MOST_SCANNED // 2 :]}"
    text = mask_credentials(text)
    if len(text) <= limit:
        return text
    # A request tends to stand at the start, and a conclusion at the end.
    tail = limit // 3
    return mask_credentials(f"{text[: limit - tail - len(CUT)]}{CUT}{text[-tail:]}")


def without_own_blocks(text: str) -> str:
    """Drop what we injected: some clients hand it back as part of the prompt, and models quote it."""
    if BLOCK_OPENING not in text:
        return text
    kept, is_inside = [], False
    for line in text.split("\n"):
        if not is_inside and BLOCK_OPENING in line:
            kept.append(line.partition(BLOCK_OPENING)[0])
            is_inside = True
        elif not is_inside:
            kept.append(line)
        elif line.lstrip().startswith(BLOCK_CLOSING):
            kept.append(line.partition(BLOCK_CLOSING)[2])
            is_inside = False
        elif not line.lstrip().startswith(("|", "- ", "#", "(")):
            # The block was quoted without its end.
            kept.append(line)
            is_inside = False
    return "\n".join(kept).replace("<hook_context>", "").replace("</hook_context>", "")


def plain_run(command: str) -> str:
    """Return a command without the flags that only change how much it prints, or how soon it stops."""
    words = (word for word in command.split() if word not in _HARMLESS_WORDS and not word.startswith("--tb="))
    return " ".join(word.rstrip("/") for word in words)


def covering_runs(command: str) -> list[str]:
    """Return the runs whose passing shows that `command` would pass: `pytest` for `pytest tests/a.py`."""
    runs = [run := plain_run(command)]
    program, _, target = run.rpartition(" ")
    if program.endswith((" -k", " -t", " -run")):
        return [run, *covering_runs(program.rpartition(" ")[0])]
    if any(word in program for word in ("test", "spec", "check", "lint", "mypy")) and {*"./"} & {*target}:
        cuts = (at for at in range(len(target)) if target.startswith(("/", "::"), at))
        runs += [program, f"{program} .", *(f"{program} {target[:at]}" for at in cuts)]
    return runs


def file_stem(session: str) -> str:
    """Return how the names of a captured session's files start."""
    return f"session--{turn_id(session)[:13]}"


def turn_id(*parts: str) -> str:
    """Return an id in the form of a UUID that a replay of the same event derives too."""
    code = sha256("\0".join(parts).encode(errors="replace")).hexdigest()
    return f"{code[:8]}-{code[8:12]}-{code[12:16]}-{code[16:20]}-{code[20:32]}"


def captured_id(session: str, key: str, body: str) -> str:
    """Return a captured turn's id. It ends in a tag of the text, which outlasts an edit or a deletion."""
    return turn_id(session, key, body)[:-_TAG_LENGTH] + text_tag(session, body)


def text_tag(session: str, body: str) -> str:
    """Return enough to know a turn again in its transcript, and too little to tell what it said."""
    return turn_id(session, body)[-_TAG_LENGTH:]


def role_and_text(body: str) -> Line:
    """Read the body of a stored turn."""
    role, colon, text = body.partition(": ")
    return (role, text) if colon and role in LIMITS else ("", body)


# JOINED: The turns that one step of a session makes. Hooks and transcripts both come through here, and so agree.


class Call(NamedTuple):
    """A tool's call that has ended."""

    tool: str
    given: object
    response: object = None
    error: str | None = None  # None unless the client says that it failed
    exit_code: int | None = None  # if it is known from elsewhere than the response
    needs_exit_code: bool = False  # this client reports a failed command like any other
    folder: str = ""  # from which its paths start


class Step(NamedTuple):
    """A prompt, a final answer or a tool's call."""

    prompt: str = ""
    answer: str = ""
    call: Call | None = None
    is_from_agent: bool = False  # from a subagent, or sent by another agent
    is_unattended: bool = False  # started by a script or a schedule


class Run:
    """What a step must know of the steps before it. Hooks keep it as JSON."""

    def __init__(self) -> None:
        self.failing: list[str] = []  # checksums of commands whose last run failed
        self.tasks: dict[str, dict[str, str]] = {}  # the client's to-do list, by id
        self.is_unattended = False  # from an unattended prompt until the person's next
        self.private: list[Sequence[int]] = []  # marks of what the person has put between private tags


def lines_of(step: Step, run: Run, exclusions: Exclusions, top: str) -> list[Line]:
    """Return the step's turns, with their text as it may be stored. Paths are given from `top`."""
    lines: list[Line] = [(ASSISTANT, step.answer)]
    if step.prompt:
        from uams_hybrid.sessions.prompts import prompt_lines

        lines += prompt_lines(step.prompt, is_automated=step.is_from_agent or step.is_unattended)
    if step.call:
        from uams_hybrid.sessions.tool_calls import tool_lines

        lines += tool_lines(step, step.call, run, exclusions, top)
    if step.is_unattended or any(role == USER for role, _ in lines):
        run.is_unattended = step.is_unattended
    if not (run.private or "<private" in step.prompt.lower()):
        return kept_lines(lines)
    from uams_hybrid.privacy import spans

    run.private = [*run.private, *spans.marks_of(step.prompt)][-spans.MOST_MARKS :]
    return [
        (role, text if role == USER else spans.without_repeats(text, run.private))
        for role, text in kept_lines(lines)
    ]


def is_unattended_entrypoint(entrypoint: str) -> bool:
    """Tell by how Claude Code was started that a program writes its prompts: `-p`, an SDK, or an action."""
    return entrypoint.startswith("sdk") or entrypoint.endswith("github-action")


def first_text(fields: object, *keys: str) -> str:
    values = map(fields.get, keys) if isinstance(fields, dict) else ()
    return next((value for value in values if isinstance(value, str) and value), "")


def part_of(fields: object, key: str) -> dict[str, object]:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, dict) else {}
