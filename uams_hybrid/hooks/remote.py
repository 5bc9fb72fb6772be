"""A team's server, as a hook uses it."""

from __future__ import annotations

from typing import Any

from uams_hybrid.errors import StorageError, UnreachableError
from uams_hybrid.grants import UnauthorizedError
from uams_hybrid.hooks.outbox import Parcel
from uams_hybrid.hooks.state import State
from uams_hybrid.remote import naming
from uams_hybrid.remote.client import Client
from uams_hybrid.remote.methods import REPOSITORY
from uams_hybrid.store.root import Root

# A prompt makes up to three requests, and the user waits for them.
_TIMEOUT_SECONDS = 1.5


class Remote:
    def __init__(self, root: Root, url: str, state: State) -> None:
        self._root = root
        self._state = state
        self._client = Client(url, root.user_table("server"), timeout=_TIMEOUT_SECONDS)
        self._fault: UnreachableError | None = None

    def prepare_search(self) -> None:
        """The server keeps its own index warm."""

    def capture(self, parcel: Parcel) -> None:
        turns = {"session": parcel["session"], "turns": parcel["turns"]}
        self._call("capture", parcel["folder"], turns, parcel["agent"])

    def brief(self, folder: str, budget: int) -> tuple[str, list[str]]:
        found = self._call("brief", folder, {"budget": budget})
        return found["text"], found["entryIds"]

    def remind(self, folder: str, prompt: str, session: str, budget: int) -> tuple[str, list[str]]:
        asked = {"prompt": prompt, "session": session, "seen": self._state.seen, "budget": budget}
        found = self._call("remind", folder, asked)
        return found["text"], found["entryIds"]

    def _call(
        self, method: str, folder: str, arguments: dict[str, Any], agent: str | None = None
    ) -> dict[str, Any]:
        if self._fault:
            raise self._fault  # one wait for a server that is down is enough
        project = {REPOSITORY: naming.name_of(self._root, folder)}
        try:
            return self._client.call(method, arguments | project, agent, None)
        except (UnreachableError, UnauthorizedError, StorageError) as error:
            # A new token or a mended disk will let these turns through, so the outbox must keep them.
            self._fault = UnreachableError(str(error))
            raise self._fault from error
