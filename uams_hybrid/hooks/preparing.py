"""Prepare the next session's start after an answer, in a process that nobody waits for.

It indexes the session and works out the brief, which the index then keeps until something that it rests on
changes. So a start never shows anything outdated, and without this process it is only slower.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from uams_hybrid.errors import UamsError
from uams_hybrid.hooks.state import State
from uams_hybrid.sessions.turns import Turn
from uams_hybrid.store.lock import locked
from uams_hybrid.store.told import state_path

# Below both, a start is quick enough by itself.
_LARGE_CATALOG_BYTES = 1_000_000
_LONG_SESSION = 100_000  # characters
_MARKER_LENGTH = 100  # of each turn
_WAIT_SECONDS = 600.0


def is_due(root: Path, turns: Sequence[Turn], state: State, *, is_answer: bool) -> bool:
    """Count these turns. A long stretch of work is indexed as it goes, since it may never get its answer."""
    before = state.captured // _LONG_SESSION
    state.captured += sum(len(turn["text"]) + _MARKER_LENGTH for turn in turns)
    if state.captured // _LONG_SESSION > (0 if is_answer else before):
        return True
    with suppress(OSError):
        catalogs = root.glob("index/*/catalog.sqlite") if is_answer else ()
        return any(catalog.stat().st_size > _LARGE_CATALOG_BYTES for catalog in catalogs)
    return False


def start(root: Path, folder: str, budget: int) -> None:
    from uams_hybrid.processes import start_detached

    with suppress(OSError):
        start_detached(__name__, root, folder, str(budget), cwd=root)


def prepare(root: str, folder: str, budget: int) -> None:
    """Of the processes for one folder, one works and one waits. Any further one has nothing to add."""
    lock = state_path(root, f"preparing {folder}")
    with suppress(UamsError), ExitStack() as working:
        with locked(lock.with_suffix(".waiting"), 0):
            working.enter_context(locked(lock.with_suffix(".lock"), _WAIT_SECONDS))
        from uams_hybrid.memory import Memory
        from uams_hybrid.sessions.learned import rules_if_settled
        from uams_hybrid.store.projects import ProjectName

        # Read-only, so that nothing counts as used.
        with Memory.open(root, read_only=True) as memory:
            memory.context.index.scan_once()
            if budget:
                memory.brief(project_path=folder, budget=budget)
            memory.triggers(project_path=folder)
            rules_if_settled(memory.context, ProjectName(project_path=folder))


if __name__ == "__main__":
    prepare(sys.argv[1], sys.argv[2], int(sys.argv[3]))
