"""One sync: fetch, merge into the root's files, and push what the remote lacks as one commit on top of it.

The root's own history is never pushed, so neither is a credential or an erased text that it once held.
"""

from __future__ import annotations

import json
import os
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import erase_derived
from uams_hybrid.changes.projects import follow_all
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.conflicts.relations import all_forks
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.result import Progress, Result
from uams_hybrid.store import files, git, projects, scaffold
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import outgoing
from uams_hybrid.sync.intake import Intake
from uams_hybrid.sync.outgoing import is_raw_session
from uams_hybrid.sync.remote import NO_REMOTE, PushRefusedError, Remote, checked_address
from uams_hybrid.sync.repository import Changes, Repository, changed, is_log
from uams_hybrid.sync.settings import restrictions_in
from uams_hybrid.sync.state import State
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.ump.consent import may_leave

_PUSHES = 8
_WAIT_SECONDS = 120.0  # for another sync of this root
_REBUILD_ABOVE = 2000  # changed files; a rebuild does not hold the write lock
_MOST_WARNINGS = 30
_LONGEST_TIMEOUT = 86_400


@dataclass(frozen=True)
class SyncResult(Result):
    outcome: str  # "synced", or "up-to-date" if only logs changed
    remote: str
    branch: str
    commit: str | None  # the remote's latest
    received: int  # files that were added, changed or removed here, logs aside
    sent: int
    withheld: tuple[str, ...]  # files that were not sent, since they hold a credential
    conflicts: tuple[Conflict, ...]  # the open forks of the whole root
    sessions: bool  # whether raw sessions are sent too
    warnings: tuple[str, ...] = ()


def sync(
    editor: Editor,
    address: str | None,
    timeout: float,
    progress: Progress,
    derive: Callable[[Editor], None],
    *,
    sessions: bool | None = None,
) -> SyncResult:
    """`sessions` says whether raw sessions are sent from now on. `derive` writes what goes in their stead."""
    root = editor.root
    with editor.attempt("sync"):
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise InvalidInputError("the timeout is in seconds, more than none and at most a day")
        address = None if address is None else checked_address(address)
        root.require_authoritative()
        if os.path.lexists(root.path / ".git") and not git.is_repository(root.path):
            raise RuleError(f"{root.path} is a git worktree or submodule; sync a clone of its own instead")
        if address is None and not git.is_repository(root.path):
            raise InvalidInputError(NO_REMOTE)
        with closing(Repository(root.path)) as repository, _alone(repository):
            _prepare(editor, repository)
            derive(editor)
            remote = Remote(repository, address, timeout)
            return _exchange(editor, repository, remote, progress, derive, sessions)


@contextmanager
def _alone(repository: Repository) -> Iterator[None]:
    """Keep other syncs of this root waiting, and clear up after one that was killed."""
    running = repository.root / ".locks" / "sync.running"
    with locked(running.with_suffix(".lock"), _WAIT_SECONDS):
        if running.exists():
            repository.clear_locks()
        files.write_file(running, b"")
        try:
            yield
        except (StorageError, KeyboardInterrupt):
            raise  # git may have been killed instead of us
        except Exception:
            running.unlink(missing_ok=True)
            raise
        running.unlink(missing_ok=True)


def _prepare(editor: Editor, repository: Repository) -> None:
    scaffold.create(editor.root, forwarders=False)
    if not (repository.folder / "uams" / "state.json").exists():
        git.prepare(repository.root)
    follow_all(editor.root)


def _exchange(
    editor: Editor,
    repository: Repository,
    remote: Remote,
    progress: Progress,
    derive: Callable[[Editor], None],
    sessions: bool | None,
) -> SyncResult:
    state = State(repository)
    state.recover()
    intake = Intake(editor, repository, state)
    refusal: PushRefusedError | None = None
    tip = None
    try:
        for attempt in range(1, _PUSHES + 1):
            progress("Fetching", 0, 3)
            before, tip = tip, remote.fetch()
            # If the remote has not moved, the refusal was not for another clone's being quicker.
            if refusal and tip == before and attempt > 2:
                raise refusal
            _require_root(repository, remote, tip)
            _decide_on_sessions(repository, state, remote.address, tip, sessions)
            editor.warnings += remote.remember()
            progress("Merging", 1, 3)
            sides = intake.take(tip)
            if intake.has_silenced:
                # What was built of those turns may quote the erased words in part.
                derive(editor)
                sides = intake.take(tip)
            state.restrictions = sorted(
                {*state.restrictions, *restrictions_in(sides.read(sides.theirs, CONFIG_NAME))}
            )
            sending = outgoing.choose(sides, state.exceptions, _terms(editor, state))
            progress("Sending", 2, 3)
            try:
                tip = _send(repository, remote, state, tip, sending.changes)
                break
            except PushRefusedError as error:
                if attempt == _PUSHES:
                    raise
                refusal = error
                time.sleep(random.uniform(0, 0.1 * attempt))
    finally:
        _update_indexes(editor, state, len(intake.received))
    if settings := sending.changes.get(CONFIG_NAME):
        state.restrictions = sorted({*state.restrictions, *restrictions_in(repository.read(settings))})
    state.save()
    intake.worktree.keep_notes(changed(sides.theirs, sending.changes))
    if tip:
        _follow(editor, repository, remote, tip)
    received, sent = (sum(not is_log(p) for p in side) for side in (intake.received, sending.changes))
    warnings = list(dict.fromkeys(map(mask_credentials, [*sending.warnings, *editor.warnings])))
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more warnings"]
    return SyncResult(
        "synced" if received or sent else "up-to-date",
        remote.address,
        remote.branch,
        tip,
        received,
        sent,
        tuple(map(mask_credentials, sending.withheld)),
        tuple(editor.index.read(lambda view: all_forks(view, editor.now), patient=True)),
        bool(state.sessions),
        tuple(warnings),
    )


def _decide_on_sessions(
    repository: Repository, state: State, address: str, tip: str | None, asked: bool | None
) -> None:
    """Unless asked, only a root whose sessions this remote has already goes on sending them."""
    if state.remote not in (None, address):
        state.sessions, state.restrictions = None, []
    if asked is None and state.sessions is None:
        sent = (
            path for path in repository.listing(tip).shared.items() if (repository.root / path[0]).is_file()
        )
        asked = any(
            is_raw_session(path, repository.read(content))
            for path, content in sent
            if path.startswith(SESSIONS)
        )
    state.remote, state.sessions = address, state.sessions if asked is None else asked
    state.save()


def _terms(editor: Editor, state: State) -> outgoing.Terms:
    def paths_of(ids: Collection[str]) -> dict[str, str]:
        query = f"SELECT entry_id, path FROM live JOIN files USING (file) WHERE entry_id {IN_LIST}"
        found = editor.index.read(
            lambda view: view.catalog.query(query, json.dumps(list(ids))), scan_files=False
        )
        return {entry_id: os.fsdecode(path) for entry_id, path in found}

    return outgoing.Terms(
        bool(state.sessions), partial(may_leave, now=editor.now), paths_of, state.restrictions
    )


def _require_root(repository: Repository, remote: Remote, tip: str | None) -> None:
    """A mistaken address must not put memories into a repository of code."""
    shared, foreign = repository.listing(tip)
    is_root = CONFIG_NAME in shared or projects.REGISTRY in shared
    is_root = is_root or any(path.startswith(("memory/global/", "memory/projects/")) for path in shared)
    others = [path for path in foreign if not path.lower().startswith(("readme", "licen", ".git"))]
    if others and not is_root:
        raise RuleError(
            f"{remote.address} holds other files and no memory root; name an empty repository, "
            "or one that a root was synced to"
        )


def _send(
    repository: Repository, remote: Remote, state: State, tip: str | None, changes: Changes
) -> str | None:
    if not changes:
        return tip
    # For those who start with `git clone`.
    seed = {} if tip else {".gitignore": repository.hold(scaffold.IGNORED.encode())}
    message = f"Sync memory\n\n{outgoing.lines_for(repository, changes)}"
    commit = repository.commit([tip] if tip else [], changes | seed, message)
    state.sent.append(commit)
    state.save()
    remote.push(commit)
    state.reach(commit, state.exceptions)
    return commit


def _follow(editor: Editor, repository: Repository, remote: Remote, tip: str) -> None:
    try:
        remote.track(tip)
        repository.follow(tip)
    except StorageError as error:
        editor.warnings.append(f"the files are synced, but the local branch lags behind: {error}")


def _update_indexes(editor: Editor, state: State, received: int) -> None:
    if state.must_erase:
        erase_derived(editor)
        state.must_erase = False
        state.save()
    elif received > _REBUILD_ABOVE:
        editor.index.rebuild()
