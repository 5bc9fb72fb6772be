"""The memory on this machine, as a hook uses it."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from uams_hybrid.hooks.outbox import Parcel
from uams_hybrid.hooks.state import State
from uams_hybrid.sessions import capture
from uams_hybrid.store import scan
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import SESSIONS, TOP_FOLDERS, Place
from uams_hybrid.store.root import Root
from uams_hybrid.store.worktrees import top_of

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

_LOCK_WAIT_SECONDS = 1.0


class Local:
    def __init__(self, root: Root, named: str | None, state: State) -> None:
        self._root = root
        self._named = named
        self._state = state

    def prepare_search(self) -> None:
        tops = [f"{self._root.path}/{top}" for top in TOP_FOLDERS if top != SESSIONS]
        scan.start(tops, self._root.settings.scan_up_to)

    def capture(self, parcel: Parcel) -> None:
        """Finding a folder's project takes the whole library, so only a session's first turn there does."""
        state, agent, session = self._state, parcel["agent"], parcel["session"]
        if (configured_at := _configured_at(parcel["folder"])) != state.configured_at:
            state.folder, state.configured_at = "", configured_at
        if self._root.exists:
            self._root.require_writable()
            # The library would wait for a busy root past our deadline.
            with locked(self._root.write_lock, _LOCK_WAIT_SECONDS):
                if state.folder == parcel["folder"] and self._is_registered(state.project_id):
                    folder = Place.active(state.project_id).folder(SESSIONS)
                    capture.append(self._root, folder, agent, session, parcel["turns"], _LOCK_WAIT_SECONDS)
                    return
        saved = self._memory(agent).capture(session, parcel["turns"], project_path=parcel["folder"])
        state.folder, state.project_id = parcel["folder"], saved.resolved_project_id

    def brief(self, folder: str, budget: int) -> tuple[str, list[str]]:
        found = self._memory().brief(budget=budget, project_path=folder)
        return found.text, list(found.entry_ids)

    def remind(self, folder: str, prompt: str, session: str, budget: int) -> tuple[str, list[str]]:
        found = self._memory().remind(
            prompt, session=session, seen=self._state.seen, budget=budget, project_path=folder
        )
        return found.text, list(found.entry_ids)

    def _is_registered(self, project_id: str | None) -> bool:
        """Tell cheaply that a project has not been merged into another since the session's last event."""
        with suppress(OSError):
            field = f'"projectId": {json.dumps(project_id, ensure_ascii=False)}'.encode(errors="replace")
            return project_id is None or field in (self._root.path / "registry/projects.json").read_bytes()
        return False

    def _memory(self, agent: str | None = None) -> Memory:
        from uams_hybrid.memory import Memory

        return Memory.open(self._named, identity=agent)


def _configured_at(folder: str) -> float:
    with suppress(OSError, ValueError):
        return os.stat(f"{top_of(folder)}/.git/config").st_mtime
    return 0.0
