"""The memory on this machine, as a hook uses it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from uams_hybrid.agents import capture
from uams_hybrid.hooks.outbox import Parcel
from uams_hybrid.hooks.state import State
from uams_hybrid.store import lookahead
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import SESSIONS, TOP_FOLDERS, Place
from uams_hybrid.store.root import Root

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
        lookahead.start(tops, self._root.settings.scan_up_to)

    def capture(self, parcel: Parcel) -> None:
        """Finding a folder's project takes the whole library, so only a session's first turn there does."""
        state, agent, session = self._state, parcel["agent"], parcel["session"]
        if self._root.exists:
            if state.folder == parcel["folder"]:
                folder = Place.active(state.project_id).folder(SESSIONS)
                capture.append(self._root, folder, agent, session, parcel["turns"], _LOCK_WAIT_SECONDS)
                return
            # The library would wait for a busy root past our deadline.
            with locked(self._root.write_lock, _LOCK_WAIT_SECONDS):
                pass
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

    def _memory(self, agent: str | None = None) -> Memory:
        from uams_hybrid.memory import Memory

        return Memory.open(self._named, identity=agent)
