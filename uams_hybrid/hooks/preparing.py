"""Prepare the next session's start after an answer, in a process that nobody waits for.

It indexes the session and works out the brief, which the index then keeps until something that it rests on
changes. So a start never shows anything outdated, and without this process it is only slower.
In a large root it then stays, as the resident.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import UamsError
from uams_hybrid.hooks.answering import BRIEF_TOKENS, budget_of
from uams_hybrid.hooks.state import State
from uams_hybrid.resident import client
from uams_hybrid.sessions.turns import Turn
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root
from uams_hybrid.store.told import state_path

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

LEARN = "--learn"  # first save the sure rules

_LONG_SESSION = 100_000  # characters; below that, a start in a small root is quick enough by itself
_MARKER_LENGTH = 100  # of each turn
_WAIT_SECONDS = 600.0


def is_due(root: Root, turns: Sequence[Turn], state: State, *, is_answer: bool) -> bool:
    """Count these turns. A long stretch of work is indexed as it goes, since it may never get its answer."""
    before = state.captured // _LONG_SESSION
    state.captured += sum(len(turn["text"]) + _MARKER_LENGTH for turn in turns)
    if state.captured // _LONG_SESSION > (0 if is_answer else before):
        return True
    return is_answer and root.is_large


def start(root: Path, folder: str, *flags: str) -> None:
    from uams_hybrid.processes import start_detached

    with suppress(OSError):
        start_detached(__name__, root, folder, *flags, cwd=root)


def prepare(root: str, folder: str, *flags: str) -> None:
    """Of the processes for one folder, one works and one waits. Any further one has nothing to add."""
    lock = state_path(root, f"preparing {folder}")
    with suppress(UamsError), ExitStack() as working:
        if LEARN in flags:
            with _open(root, read_only=False) as memory:
                while memory.rules(learn=True, project_path=folder).saved_ids:
                    pass  # each call saves only some, so that other writers get their turn
        with locked(lock.with_suffix(".waiting"), 0):
            working.enter_context(locked(lock.with_suffix(".lock"), _WAIT_SECONDS))
        # Read-only, so that nothing counts as used.
        with _open(root, read_only=True) as memory:
            if budget := budget_of(memory.context.root, BRIEF_TOKENS):
                memory.brief(project_path=folder, budget=budget)
            memory.triggers(project_path=folder)


def _open(root: str, *, read_only: bool) -> Memory:
    from uams_hybrid.memory import Memory

    memory = Memory.open(root, read_only=read_only)
    memory.context.index.scan_once()
    return memory


def main(root: str, folder: str, *flags: str) -> None:
    prepare(root, folder, *flags)
    if client.idle_seconds(found := Root(root)) and not client.is_listening(found):
        from uams_hybrid.resident.process import stay

        stay(root)


if __name__ == "__main__":
    main(*sys.argv[1:])
