"""Where a hook's turns go: nowhere if excluded, to a server if their project is joined, or else here."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from uams_hybrid.hooks import outbox
from uams_hybrid.hooks.local import Local
from uams_hybrid.hooks.outbox import Parcel, Send
from uams_hybrid.hooks.state import State
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.turns import EDIT, FAILED, PASSED, Turn
from uams_hybrid.store.root import Root
from uams_hybrid.store.worktrees import top_of

if TYPE_CHECKING:
    from uams_hybrid.hooks.remote import Remote


class Delivery:
    def __init__(self, root: Root, named: str | None, url: str | None, state: State, until: float) -> None:
        self._local = Local(root, named, state)
        self._local_box = str(root.path)
        self._exclusions = Exclusions(root)
        self._state = state
        self._until = until
        self._remote: Remote | None = None
        if url:
            from uams_hybrid.hooks.remote import Remote

            self._remote = Remote(root, url, state, self._to_root)

    def memory_of(self, folder: str, others: Iterable[str]) -> Local | Remote:
        """Return what tells a session what is known. It works in `folder`, and perhaps in `others`."""
        return self._remote if self._remote and self._is_joined(folder, others) else self._local

    def _is_joined(self, folder: str, others: Iterable[str]) -> bool | None:
        """A session that also works in a folder which is not joined may speak of it at any time."""
        if self._remote is None:
            return False
        answers = {self._remote.takes(one) for one in {folder, *filter(os.path.isdir, others)}}
        return False if False in answers else None if None in answers else True

    def deliver(self, box: str, parcel: Parcel | None, folder: str) -> None:
        """Deliver all that waits, and then `parcel`. In `box` are the turns that waited for the settings."""
        if parcel is None:
            self._to_root(None)
        if remote := self._remote:
            remote.work_in(folder, self._checking)
            # A server that is down must not slow each event of work that is not its own.
            if remote.takes(folder) or not self._state.is_briefed:
                outbox.post(remote.url, self._checking(remote.capture), None, self._until)
        outbox.post(box, self._route, parcel, self._until)

    def _route(self, parcel: Parcel) -> None:
        remote = self._remote
        is_joined = self._is_joined(parcel["folder"], parcel.get("folders", ()))
        # While only the server could say whether a project is joined, its turns are kept here, and wait too.
        if not is_joined:
            self._to_root(parcel)
        if remote and is_joined is not False:
            bound = remote.addressed(parcel, is_here=not is_joined)
            outbox.post(remote.url, self._checking(remote.capture), bound, self._until)

    def _to_root(self, parcel: Parcel | None) -> None:
        outbox.post(self._local_box, self._checking(self._local.capture), parcel, self._until)

    def _checking(self, send: Send) -> Send:
        """The settings of the moment of delivery decide, since a turn may have waited for them."""

        def checked(parcel: Parcel) -> None:
            if not self._exclusions.silence({parcel["folder"], *parcel.get("folders", ())}):
                turns = [kept for turn in parcel["turns"] if (kept := self._admitted(turn, parcel))]
                if turns:
                    send(parcel | {"turns": turns})

        return checked

    def _admitted(self, turn: Turn, parcel: Parcel) -> Turn | None:
        folder = parcel.get("cwd") or parcel["folder"]
        if turn["role"] in (FAILED, PASSED):
            return None if self._exclusions.cover_any_in(turn["text"].partition("\n")[0], folder) else turn
        if turn["role"] != EDIT:
            return turn
        top = top_of(parcel["folder"])
        paths = [
            path for path in turn["text"].split("\n") if not self._exclusions.cover(os.path.join(top, path))
        ]
        return turn | {"text": "\n".join(paths)} if paths else None
