"""A team's server, as a hook uses it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from uams_hybrid.errors import (
    CredentialError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    UamsError,
    UnreachableError,
)
from uams_hybrid.hooks import outbox
from uams_hybrid.hooks.outbox import Parcel, Send
from uams_hybrid.hooks.state import State
from uams_hybrid.remote.client import Client
from uams_hybrid.remote.membership import Membership
from uams_hybrid.remote.methods import REPOSITORY
from uams_hybrid.sessions.turns import EDIT, Turn
from uams_hybrid.store.checkouts import split_key
from uams_hybrid.store.root import Root
from uams_hybrid.store.worktrees import worktree_of

# A prompt makes up to three requests, and the user waits for them.
_TIMEOUT_SECONDS = 1.5
# These are about what was sent. Any other ends with a new token or a mended root, so the turns must wait.
_VERDICTS = (ForbiddenError, InvalidInputError, CredentialError, NotFoundError)


class Remote:
    def __init__(self, root: Root, url: str, state: State, keep_here: Send) -> None:
        """`keep_here` takes the turns that the server may not have, or will not."""
        self._state = state
        self._keep_here = keep_here
        self._client = Client(url, root.user_table("server"), timeout=_TIMEOUT_SECONDS)
        self._membership = Membership(root, url, self._client.token, lambda: self._call("status", {}))
        self._fault: UnreachableError | None = None
        self._own_box = ""
        self.url = url

    def prepare_search(self) -> None:
        """The server keeps its own index warm."""

    def takes(self, folder: str) -> bool | None:
        """Tell whether the work in `folder` goes to the server; None if only the server could say."""
        try:
            return self._membership.has(self._membership.name_of(folder), folder)
        except UamsError:
            return None

    def addressed(self, parcel: Parcel, *, is_here: bool) -> Parcel:
        """Name a parcel's project now, since its folder may be gone when it is sent."""
        return parcel | self._project(parcel["folder"]) | {"isHere": is_here}

    def work_in(self, folder: str, checking: Callable[[Send], Send]) -> None:
        """Deliver what the hooks of other repositories have put aside for this one."""
        self._own_box = self._box_of(self._project(folder))
        outbox.post(self._own_box, checking(self.capture), None, time.monotonic() + _TIMEOUT_SECONDS)

    def capture(self, parcel: Parcel) -> None:
        with suppress(ForbiddenError, NotFoundError):
            if self._membership.has(parcel[REPOSITORY], parcel["folder"]):
                sent = {key: parcel[key] for key in ("session", REPOSITORY)}
                if turns := list(filter(None, map(_within_project, parcel["turns"]))):
                    self._call("capture", sent | {"turns": turns}, parcel["agent"])
                return
        # Each repository may have a token of its own, so only a hook there can tell.
        if self._box_of(parcel) != self._own_box:
            outbox.keep(self._box_of(parcel), parcel)
        elif not parcel.get("isHere"):
            self._keep_here(parcel)

    def brief(self, folder: str, budget: int) -> tuple[str, list[str]]:
        found = self._call("brief", {"budget": budget} | worktree_of(folder).fields | self._project(folder))
        return found["text"], found["entryIds"]

    def remind(self, folder: str, prompt: str, session: str, budget: int) -> tuple[str, list[str]]:
        asked = {"prompt": prompt, "session": session, "seen": self._state.seen, "budget": budget}
        found = self._call("remind", asked | self._project(folder))
        return found["text"], found["entryIds"]

    def _project(self, folder: str) -> dict[str, Any]:
        return {REPOSITORY: self._membership.name_of(folder)}

    def _box_of(self, parcel: Parcel) -> str:
        return f"{self.url} {split_key(parcel[REPOSITORY])[0]}"

    def _call(self, method: str, arguments: dict[str, Any], agent: str | None = None) -> dict[str, Any]:
        if self._fault:
            raise self._fault  # one wait for a server that is down is enough
        try:
            return self._client.call(method, arguments, agent, None)
        except _VERDICTS:
            raise
        except UamsError as error:
            self._fault = UnreachableError(error.message)
            raise self._fault from error


def _within_project(turn: Turn) -> Turn | None:
    """Files outside the project have whole paths, and are other work."""
    if turn["role"] != EDIT:
        return turn
    paths = [path for path in turn["text"].split("\n") if not (os.path.isabs(path) or path.startswith("../"))]
    return turn | {"text": "\n".join(paths)} if paths else None
