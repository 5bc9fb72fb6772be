"""A team's server, as a hook uses it."""

from __future__ import annotations

import time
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
from uams_hybrid.hooks.outbox import Parcel
from uams_hybrid.hooks.state import State
from uams_hybrid.remote import naming
from uams_hybrid.remote.client import Client
from uams_hybrid.remote.methods import REPOSITORY
from uams_hybrid.store.checkouts import split_key
from uams_hybrid.store.root import Root

# A prompt makes up to three requests, and the user waits for them.
_TIMEOUT_SECONDS = 1.5
# These are about what was sent. Any other ends with a new token or a mended root, so the turns must wait.
_VERDICTS = (ForbiddenError, InvalidInputError, CredentialError, NotFoundError)


class Remote:
    def __init__(self, root: Root, url: str, state: State) -> None:
        self._root = root
        self._state = state
        self._client = Client(url, root.user_table("server"), timeout=_TIMEOUT_SECONDS)
        self._fault: UnreachableError | None = None

    def prepare_search(self) -> None:
        """The server keeps its own index warm."""

    def addressed(self, parcel: Parcel) -> Parcel:
        """Name the project of a parcel that must wait: its folder may be gone when it is sent."""
        return parcel | self._project(parcel["folder"])

    def capture(self, parcel: Parcel) -> None:
        has_waited = REPOSITORY in parcel
        parcel = parcel if has_waited else self.addressed(parcel)
        aside = f"{self._client.url} {split_key(parcel[REPOSITORY])[0]}"
        if has_waited:
            try:
                self._send(parcel)
            except ForbiddenError:
                # Each repository may have a token of its own, so only a hook there can tell.
                outbox.keep(aside, parcel)
        elif outbox.send_waiting(aside, self._send, time.monotonic() + _TIMEOUT_SECONDS):
            self._send(parcel)
        else:
            outbox.keep(aside, parcel)

    def brief(self, folder: str, budget: int) -> tuple[str, list[str]]:
        found = self._call("brief", {"budget": budget} | self._project(folder))
        return found["text"], found["entryIds"]

    def remind(self, folder: str, prompt: str, session: str, budget: int) -> tuple[str, list[str]]:
        asked = {"prompt": prompt, "session": session, "seen": self._state.seen, "budget": budget}
        found = self._call("remind", asked | self._project(folder))
        return found["text"], found["entryIds"]

    def _project(self, folder: str) -> dict[str, Any]:
        return {REPOSITORY: naming.name_of(self._root, folder)}

    def _send(self, parcel: Parcel) -> None:
        self._call("capture", {key: parcel[key] for key in ("session", "turns", REPOSITORY)}, parcel["agent"])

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
