"""Where a hook's turns go: nowhere if excluded, to a server if their project is joined, else to the root."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from uams_hybrid.hooks import outbox, preparing
from uams_hybrid.hooks.outbox import Batch, Send
from uams_hybrid.hooks.state import State
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.resident import client, reading
from uams_hybrid.sessions import capture
from uams_hybrid.sessions.turns import FAILED, PASSED, Turn, without_edited_paths
from uams_hybrid.store import scan
from uams_hybrid.store.checkouts import top_of
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import SESSIONS, TOP_FOLDERS, Place
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.hooks.remote import Remote
    from uams_hybrid.memory import Memory

_LOCK_WAIT_SECONDS = 1.0
_SECONDS_FOR_OWN_QUEUE = 1.5
_SECONDS_FOR_ANSWERING = 4.0


class Delivery:
    """Routes batches through the outbox. Near the hook's `deadline`, it sends no more of those that wait."""

    def __init__(self, local: Local, url: str | None, exclusions: Exclusions, deadline: float) -> None:
        self._local = local
        self._exclusions = exclusions
        self._until = deadline - _SECONDS_FOR_ANSWERING
        self._remote: Remote | None = None
        if url:
            from uams_hybrid.hooks.remote import Remote

            self._remote = Remote(local.root, url, self._to_root, deadline)

    def memory_for(self, folder: str, others: Iterable[str]) -> Local | Remote:
        """Return the memory that briefs a session which works in `folder`, and perhaps in `others`."""
        return self._remote if self._remote and self._is_joined(folder, others) else self._local

    def deliver(self, undecided: str, batch: Batch | None, folder: str, *, is_briefed: bool) -> None:
        """Deliver all that waits, and then `batch`. The queue `undecided` waited for readable settings."""
        if batch is None:
            self._to_root(None)
        if remote := self._remote:
            own_queue, send = remote.enter(folder), self._filtering(remote.capture)
            outbox.flush(own_queue, send, None, time.monotonic() + _SECONDS_FOR_OWN_QUEUE)
            # A server that is down must not slow each event of a project that does not use it.
            if remote.is_joined(folder) or not is_briefed:
                outbox.flush(remote.url, send, None, self._until)
        outbox.flush(undecided, self._route, batch, self._until)

    def _is_joined(self, folder: str, others: Iterable[str]) -> bool | None:
        """Tell whether all of a session's folders are joined, since any turn may speak of any of them."""
        if self._remote is None:
            return False
        answers = {self._remote.is_joined(one) for one in {folder, *filter(os.path.isdir, others)}}
        return False if False in answers else None if None in answers else True

    def _route(self, batch: Batch) -> None:
        is_joined = self._is_joined(batch["folder"], batch.get("folders", ()))
        # While nobody can say whether a project is joined, its turns are stored here and also wait.
        if not is_joined:
            self._to_root(batch)
        if (remote := self._remote) and is_joined is not False:
            # The project is named now, since its folder may be gone by the time that the batch is sent.
            addressed = batch | remote.project_of(batch["folder"]) | {"isHere": not is_joined}
            outbox.flush(remote.url, self._filtering(remote.capture), addressed, self._until)

    def _to_root(self, batch: Batch | None) -> None:
        outbox.flush(str(self._local.root.path), self._filtering(self._local.capture), batch, self._until)

    def _filtering(self, send: Send) -> Send:
        """Make `send` apply today's exclusions, which may have changed while a batch waited."""

        def send_allowed(batch: Batch) -> None:
            if turns := self._allowed_turns(batch):
                send(batch | {"turns": turns})

        return send_allowed

    def _allowed_turns(self, batch: Batch) -> list[Turn]:
        exclusions, folder = self._exclusions, batch["folder"]
        if exclusions.silence({folder, *batch.get("folders", ())}):
            return []
        turns = (
            turn
            for turn in batch["turns"]
            if turn["role"] not in (FAILED, PASSED)
            or not exclusions.cover_any_in(turn["text"].partition("\n")[0], batch.get("cwd") or folder)
        )
        return without_edited_paths(turns, lambda path: exclusions.cover(os.path.join(top_of(folder), path)))


class Local:
    """The root on this machine, as a hook uses it. `named` is its path if the hook's flag gave one."""

    def __init__(self, root: Root, named: str | None, state: State) -> None:
        self.root = root
        self.name = str(root.path)
        self._named = named
        self._state = state

    def start_scan(self) -> None:
        """Start looking for changed files on another core, while the search is still being imported."""
        if not self._has_resident:
            scan.start([f"{self.root.path}/{top}" for top in TOP_FOLDERS if top != SESSIONS])

    def lacks_resident(self) -> bool:
        return not self._has_resident and bool(client.idle_seconds(self.root))

    def capture(self, batch: Batch) -> None:
        """Append the turns. Finding a folder's project loads the whole library, so the session caches it."""
        state, agent, session, folder = self._state, batch["agent"], batch["session"], batch["folder"]
        configured_at = _git_config_time(folder)
        if self.root.exists:
            self.root.require_writable()
            # The library would wait for a busy root past our deadline.
            with locked(self.root.write_lock, _LOCK_WAIT_SECONDS):
                if self._has_cached_project(folder, configured_at):
                    sessions = Place.active(state.project_id).folder(SESSIONS)
                    capture.append(self.root, sessions, agent, session, batch["turns"], _LOCK_WAIT_SECONDS)
                    return
        saved = self._open(agent).capture(session, batch["turns"], project_path=folder)
        state.folder, state.configured_at, state.project_id = folder, configured_at, saved.resolved_project_id

    def ask(self, method: str, folder: str, **arguments: Any) -> dict[str, Any]:
        arguments["project_path"] = folder
        if self._has_resident and (answer := client.ask(self.root, method, arguments)):
            return answer
        self._has_resident = False
        return reading.answer(self._reader, method, arguments)

    def learn(self, folder: str) -> None:
        """Save the sure rules. Mostly there are none, and what saves them need not be loaded."""
        if not self.ask(reading.TO_LEARN, folder)[reading.TO_LEARN]:
            return
        self.root.require_writable()
        if self.root.is_large:
            preparing.start(self.root.path, folder, preparing.LEARN)
        else:
            with locked(self.root.write_lock, _LOCK_WAIT_SECONDS):
                self._reader.rules(learn=True, project_path=folder)

    def warm_up(self) -> None:
        from uams_hybrid.index.semantic.client import warm_up

        warm_up(self.root)

    def _has_cached_project(self, folder: str, configured_at: float) -> bool:
        """Tell that the cached project still holds: same folder, same git remote, not merged into another."""
        state = self._state
        if (state.folder, state.configured_at) != (folder, configured_at):
            return False
        field = f'"projectId": {json.dumps(state.project_id, ensure_ascii=False)}'.encode(errors="replace")
        with suppress(OSError):
            return (
                state.project_id is None or field in (self.root.path / "registry/projects.json").read_bytes()
            )
        return False

    @cached_property
    def _has_resident(self) -> bool:
        return client.is_listening(self.root)

    @cached_property
    def _reader(self) -> Memory:
        memory = self._open()
        memory.context.index.scan_once()
        return memory

    def _open(self, agent: str | None = None) -> Memory:
        from uams_hybrid.memory import Memory

        return Memory.open(self._named, identity=agent)


def _git_config_time(folder: str) -> float:
    with suppress(OSError, ValueError):
        return os.stat(f"{top_of(folder)}/.git/config").st_mtime
    return 0.0
