"""A team's server, as a hook uses it. Only a hook that is given a server imports this."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any

from uams_hybrid import config
from uams_hybrid.errors import (
    CredentialError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    UamsError,
    UnreachableError,
)
from uams_hybrid.hooks import outbox
from uams_hybrid.hooks.outbox import Batch, Send
from uams_hybrid.remote.client import REPOSITORY, Client, SlowError
from uams_hybrid.remote.membership import Membership
from uams_hybrid.sessions.turns import without_edited_paths
from uams_hybrid.store.checkouts import split_key, worktree_of
from uams_hybrid.store.root import Root
from uams_hybrid.store.told import checksum

# The user waits for all of these. A brief is asked for once, and may take whatever time the hook has left.
_CONNECT_SECONDS, _ANSWER_SECONDS, _BRIEF_SECONDS = 1.5, 2.5, 5.0
_SECONDS_TO_FINISH = 0.5
# A server that let so many requests of one hook time out, and answered none, counts as hanging for a while.
_SILENCES, _HANGING_SECONDS = 2, 300
# These refuse what was sent. Any other error passes with a new token or a mended root, so the turns wait.
_REFUSALS = (ForbiddenError, InvalidInputError, CredentialError, NotFoundError)


class Remote:
    def __init__(self, root: Root, url: str, store_locally: Send, deadline: float) -> None:
        """`store_locally` gets the turns that must not go to the server, or that it refuses."""
        self.name = self.url = url
        self._store_locally = store_locally
        self._client = Client(url, root.user_table("server"), timeout=_CONNECT_SECONDS)
        self._membership = Membership(root, url, self._client.token, lambda: self._call("status", {}))
        self._joined: dict[str, bool | None] = {}
        self._until = deadline - _SECONDS_TO_FINISH
        self._outage: UnreachableError | None = None
        self._slow: dict[str, SlowError] = {}  # by method; the others may still be quick
        self._has_answered = False
        self._hanging_mark = config.user_cache_folder() / "hooks" / f"hanging-{checksum(url)}"
        self._own_queue = ""

    def is_joined(self, folder: str) -> bool | None:
        """Tell whether work in `folder` goes to the server; None if only the server knows, and is down."""
        if folder not in self._joined:
            try:
                self._joined[folder] = self._membership.has(self._membership.name_of(folder), folder)
            except UamsError:
                self._joined[folder] = None
        return self._joined[folder]

    def project_of(self, folder: str) -> dict[str, Any]:
        """Return the argument by which a request names the folder's project."""
        return {REPOSITORY: self._membership.name_of(folder)}

    def enter(self, folder: str) -> str:
        """Note where this hook runs. Return the queue of turns that hooks elsewhere left for it."""
        self._own_queue = self._queue_of(self.project_of(folder))
        return self._own_queue

    def capture(self, batch: Batch) -> None:
        with suppress(ForbiddenError, NotFoundError):
            if self._membership.has(batch[REPOSITORY], batch["folder"]):
                if turns := without_edited_paths(batch["turns"], _is_outside_project):
                    sent = {"session": batch["session"], REPOSITORY: batch[REPOSITORY], "turns": turns}
                    self._call("capture", sent, batch["agent"])
                return
        # Each repository may have a token of its own, so only a hook that runs there can tell for sure.
        if self._queue_of(batch) != self._own_queue:
            outbox.enqueue(self._queue_of(batch), batch)
        elif not batch.get("isHere"):
            self._store_locally(batch)

    def ask(self, method: str, folder: str, **arguments: Any) -> dict[str, Any]:
        where = worktree_of(folder).fields if method == "brief" else {}
        return self._call(method, arguments | where | self.project_of(folder))

    def learn(self, folder: str) -> None:
        self.ask("rules", folder, learn=True)

    def _queue_of(self, batch: Batch) -> str:
        return f"{self.url} {split_key(batch[REPOSITORY])[0]}"

    def _call(self, method: str, arguments: dict[str, Any], agent: str | None = None) -> dict[str, Any]:
        # One wait for a server that is down, or for what it is slow at, is enough.
        if known := self._outage or self._slow.get(method):
            raise known
        is_hanging = not self._has_answered and self._was_hanging()
        patience = (
            _CONNECT_SECONDS if is_hanging else _BRIEF_SECONDS if method == "brief" else _ANSWER_SECONDS
        )
        self._client.timeout = min(patience, self._until - time.monotonic())
        if self._client.timeout <= 0:
            raise SlowError(f"{self.url} was so slow that no time was left for {method}")
        try:
            answer = self._client.call(method, arguments, agent, None)
        except _REFUSALS:
            raise
        except SlowError as error:
            self._slow[method], self._outage = error, error if is_hanging else None
            if len(self._slow) >= _SILENCES and not self._has_answered:
                with suppress(OSError):
                    self._hanging_mark.touch()
            raise
        except UamsError as error:
            self._outage = UnreachableError(error.message)
            raise self._outage from error
        self._has_answered = True
        return answer

    def _was_hanging(self) -> bool:
        with suppress(OSError):
            return 0 <= time.time() - self._hanging_mark.stat().st_mtime < _HANGING_SECONDS
        return False


def _is_outside_project(path: str) -> bool:
    return os.path.isabs(path) or path.startswith("../")
