"""The turns that one step of a session makes. Hooks and transcripts both come through here, and so agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from uams_hybrid.ingest.turns import ASSISTANT, USER, Line, kept_lines
from uams_hybrid.privacy.exclusions import Exclusions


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
        from uams_hybrid.ingest.prompts import prompt_lines

        lines += prompt_lines(step.prompt, is_automated=step.is_from_agent or step.is_unattended)
    if step.call:
        from uams_hybrid.ingest.tools import tool_lines

        lines += tool_lines(step, step.call, run, exclusions, top)
    if step.is_unattended or any(role == USER for role, _ in lines):
        run.is_unattended = step.is_unattended
    if not (run.private or "<private" in step.prompt.lower()):
        return kept_lines(lines)
    from uams_hybrid.privacy import repeats

    run.private = [*run.private, *repeats.marks_of(step.prompt)][-repeats.MOST_MARKS :]
    return [
        (role, text if role == USER else repeats.without_repeats(text, run.private))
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
