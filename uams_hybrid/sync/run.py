"""One sync: fetch, merge into the root's files, and push what the remote lacks as one commit on top of it.

The root's own history is never pushed, so neither is a credential or an erased text that it once held.
"""

from __future__ import annotations

import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress

from uams_hybrid.changes import echoes
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import erase_derived
from uams_hybrid.changes.projects import refresh_repositories
from uams_hybrid.conflicts.finder import all_forks
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError
from uams_hybrid.index import dictionary
from uams_hybrid.result import Progress, Result
from uams_hybrid.sessions.handoff_files import write_built_handoffs
from uams_hybrid.store import files, git, scaffold
from uams_hybrid.store.lock import is_held, locked
from uams_hybrid.store.places import KB, SESSIONS
from uams_hybrid.store.projects import REGISTRY
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import paths
from uams_hybrid.sync.merge import merge
from uams_hybrid.sync.outgoing import HISTORY, Outgoing, is_raw_session
from uams_hybrid.sync.repository import (
    NO_REMOTE,
    Changes,
    PushRefusedError,
    Remote,
    Repository,
    changes_between,
    checked_address,
    with_changes,
)
from uams_hybrid.sync.settings import restrictions_in
from uams_hybrid.sync.sides import Sides
from uams_hybrid.sync.worktree import Snapshot, SyncState, Worktree
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.vocabulary import HANDOFF

_PUSHES = 8  # tries, while other clones are quicker
_MERGES = 7  # tries, while other processes write to the same files
_WAIT_SECONDS = 120.0  # for another sync of this root
_MERGES_WITHOUT_LOCK = 2
# Files are put in place and indexed in batches, each sized to hold the write lock for about this long.
_BATCH_SECONDS = 0.3
_BULK_BYTES = 2_000_000  # above this they are indexed in a new build instead, without the lock
_FIRST_BATCH_BYTES = 50_000
_BYTES_PER_FILE = 2000  # what any file costs, as so much text
_PAUSE_SECONDS = 0.01  # in which whoever waits can take the lock
_MOST_WARNINGS = 30
_LONGEST_TIMEOUT = 86_400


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
    *,
    sessions: bool | None,
) -> SyncResult:
    """`sessions` says whether raw sessions are sent from now on. Handoffs are built to go in their stead."""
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
        with closing(Repository(root.path)) as repository, _sync_lock(repository):
            scaffold.create(root, forwarders=False)
            if not (repository.folder / "uams" / "state.json").exists():
                git.prepare(root.path)
            refresh_repositories(root)
            write_built_handoffs(editor)
            run = _Run(editor, repository, Remote(repository, address, timeout), progress)
            return run.exchange(sessions)


@contextmanager
def _sync_lock(repository: Repository) -> Iterator[None]:
    """Keep other syncs of this root waiting, and clear up after one that was killed."""
    running = repository.root / ".locks" / "sync.running"
    with locked(running.with_suffix(".lock"), _WAIT_SECONDS):
        if running.exists():
            with git.committing(repository.root):
                git.clear_stale_locks(repository.root, was_killed=True)
        files.write_file(running, b"")
        try:
            yield
        except (StorageError, KeyboardInterrupt):
            raise  # git may have been killed instead of us
        except Exception:
            running.unlink(missing_ok=True)
            raise
        running.unlink(missing_ok=True)


class _Run:
    """The steps of one sync. The write lock is held only while files are compared, renamed and indexed."""

    def __init__(self, editor: Editor, repository: Repository, remote: Remote, progress: Progress) -> None:
        self._progress = progress
        self._editor = editor
        self._repository = repository
        self._remote = remote
        self._state = SyncState(repository)
        self._worktree = Worktree(repository)
        self._tip: str | None = None  # the remote's latest commit
        self._mtimes: dict[str, float] = {}  # by content
        self._received: set[str] = set()
        self._has_silenced = False

    def exchange(self, sessions: bool | None) -> SyncResult:
        editor, state = self._editor, self._state
        state.recover()
        try:
            sides, outgoing = self._merge_and_push(sessions)
        finally:
            self._erase_from_indexes()
        if sent_settings := outgoing.changes.get(CONFIG_NAME):
            self._note_restrictions(self._repository.read(sent_settings))
        state.save()
        self._worktree.save_cache(with_changes(sides.theirs, outgoing.changes))
        if self._tip:
            try:
                self._remote.track(self._tip)
                self._repository.advance_branch(self._tip)
            except StorageError as error:
                editor.warnings.append(f"the files are synced, but the local branch lags behind: {error}")
        received, sent = (
            sum(not paths.is_log(p) for p in side) for side in (self._received, outgoing.changes)
        )
        warnings = list(dict.fromkeys(map(mask_credentials, [*outgoing.warnings(), *editor.warnings])))
        if len(warnings) > _MOST_WARNINGS:
            warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more warnings"]
        return SyncResult(
            "synced" if received or sent else "up-to-date",
            self._remote.address,
            self._remote.branch,
            self._tip,
            received,
            sent,
            tuple(map(mask_credentials, outgoing.withheld)),
            tuple(editor.index.read(lambda view: all_forks(view, editor.now), patient=True)),
            bool(state.sessions),
            tuple(warnings),
        )

    def _merge_and_push(self, sessions: bool | None) -> tuple[Sides, Outgoing]:
        progress, refusal = self._progress, None
        for attempt in range(1, _PUSHES + 1):
            progress("Fetching", 0, 3)
            before, self._tip = self._tip, self._remote.fetch()
            # If the remote has not moved, the refusal was not for another clone's being quicker.
            if refusal and self._tip == before and attempt > 2:
                break
            self._require_root_on_remote()
            self._decide_on_sessions(sessions)
            self._editor.warnings += self._remote.remember()
            progress("Merging", 1, 3)
            sides = self._receive()
            if self._has_silenced:
                # What was built of those turns may quote the erased words in part.
                write_built_handoffs(self._editor)
                sides = self._receive()
            self._note_restrictions(sides.find(sides.theirs, CONFIG_NAME))
            outgoing = Outgoing(self._editor, sides, self._state)
            progress("Sending", 2, 3)
            try:
                self._push(outgoing.changes)
                return sides, outgoing
            except PushRefusedError as error:
                refusal = error
                time.sleep(random.uniform(0, 0.1 * attempt))
        assert refusal
        raise refusal

    def _require_root_on_remote(self) -> None:
        """A mistaken address must not put memories into a repository of code."""
        shared, foreign = self._repository.listing(self._tip)
        has_memories = any(path.startswith(("memory/global/", "memory/projects/")) for path in shared)
        has_others = any(not path.lower().startswith(("readme", "licen", ".git")) for path in foreign)
        if has_others and not (CONFIG_NAME in shared or REGISTRY in shared or has_memories):
            raise RuleError(
                f"{self._remote.address} holds other files and no memory root; name an empty repository, "
                "or one that a root was synced to"
            )

    def _decide_on_sessions(self, asked: bool | None) -> None:
        """Unless asked, only a root whose sessions this remote has already goes on sending them."""
        state, repository = self._state, self._repository
        if state.remote not in (None, self._remote.address):
            state.sessions, state.restrictions = None, []
        state.remote = self._remote.address
        if asked is not None:
            state.sessions = asked
        elif state.sessions is None:
            state.sessions = any(
                is_raw_session(path, repository.read(content))
                for path, content in repository.listing(self._tip).shared.items()
                if path.startswith(SESSIONS) and (repository.root / path).is_file()
            )
        state.save()

    def _note_restrictions(self, remote_settings: bytes | None) -> None:
        self._state.restrictions = sorted({*self._state.restrictions, *restrictions_in(remote_settings)})

    def _receive(self) -> Sides:
        """Merge the remote's commit until nothing is left to change here, and return the last sides."""
        state, tip = self._state, self._tip
        # The branch counts too, since the root may have been cloned, pulled or pushed by hand.
        start = tip and self._repository.latest_shared(tip, ["HEAD", state.base, *state.sent])
        if start is None and state.base:
            # Another remote, or a rewritten one. With no base, what it lacks is not taken for deleted.
            state.set_base(None, {})
        self._warn_of_foreign_paths(start)
        if tip and tip != start:
            self._read_mtimes(f"{start}..{tip}" if start else tip)
        interruptions = 0
        for _ in range(_MERGES):
            # The first tries merge without the lock. If writers keep getting in between, the next holds it.
            with self._editor.root.changing() if interruptions >= _MERGES_WITHOUT_LOCK else nullcontext():
                now, sides = self._merged(start)
                if self._silence_echoes(sides):
                    now, sides = self._merged(start)
                changes, overrides = self._feasible_changes(now, sides)
                is_applied = self._apply(sides, changes, overrides)
            if is_applied:
                self._editor.warnings += sides.warnings
                start = tip
                if not changes:
                    return sides
            interruptions += not is_applied
        raise StorageError("files that the remote changed keep changing here too; sync again when they rest")

    def _warn_of_foreign_paths(self, start: str | None) -> None:
        known = set(self._repository.listing(start).foreign)
        new = [path for path in self._repository.listing(self._tip).foreign if path not in known]
        if odd := [path for path in new if not path.lower().startswith(("readme", "licen", ".gitignore"))]:
            self._editor.warnings.append(
                f"{len(odd)} of the remote's paths, such as {odd[0][:200]!r}, are links, submodules "
                "or no part of a root, and were not taken"
            )

    def _merged(self, start: str | None) -> tuple[Snapshot, Sides]:
        repository = self._repository
        synced, theirs = repository.listing(start).shared, repository.listing(self._tip).shared
        overrides = {
            path: content
            for path, content in self._state.overrides.items()
            if content is None or repository.find(content) is not None
        }
        base = with_changes(synced, overrides)
        in_git = {*base.values(), *theirs.values()}
        # The reading is done before the lock; under it, no move or deletion is seen half done.
        self._worktree.snapshot(in_git)
        with self._editor.root.changing():
            now = self._worktree.snapshot(in_git)
        # What we cannot see counts as unchanged, and not as removed.
        ours = now.tree | {path: content for path, content in base.items() if now.overlooks(path)}
        sides = Sides(repository, synced, base, ours, theirs)
        sides.warnings += [f"{path} {why}, and is not synced" for path, why in sorted(now.unseen.items())]
        merge(sides)
        return now, sides

    def _silence_echoes(self, sides: Sides) -> bool:
        """Sessions stay on their machines, so each must take out of its own what another has erased."""
        if not (saved := [e for e in sides.erased if not e.is_chatter or e.memory_type == HANDOFF]):
            return False
        self._state.must_erase = True
        self._state.save()
        with self._editor.root.changing():
            self._editor.index.read(lambda view: None, scan_files=True)  # brings the index up to date
            self._has_silenced |= bool(echoes.silence(self._editor, saved, hard=True))
        return True

    def _feasible_changes(self, now: Snapshot, sides: Sides) -> tuple[Changes, Changes]:
        """Return the changes that can be made, and the base of the paths that must wait for a later sync."""
        changes = changes_between(sides.ours, sides.result)
        blocked = self._worktree.blocked(now, changes)
        for path in sorted(blocked):
            if changes.pop(path) not in (None, sides.theirs.get(path)):
                # It would hold text of ours that another change is about to replace.
                raise StorageError(f"something is in the way of {self._repository.root / path}; move it away")
            sides.warnings.append(f"{path} was not taken from the remote, since something here is in its way")
        return changes, {path: sides.base.get(path) for path in blocked | sides.refused}

    def _apply(self, sides: Sides, changes: Changes, overrides: Changes) -> bool:
        """Make the changes, up to the first batch with a file that has changed since the merge."""
        state, editor = self._state, self._editor
        if not changes:
            state.set_base(self._tip, overrides)
            return True
        # New files come first, so that no text is gone from one place before it is in the other.
        ordered = sorted(changes.items(), key=lambda it: (it[1] is None, it[0] in sides.ours, it[0]))
        state.stage(ordered, self._mtimes)
        erases = _indexes_hold_erased_text(sides, changes)
        state.must_erase |= erases
        state.begin(ordered, sides.theirs)
        size = sum(_BYTES_PER_FILE + state.size_of(number) for number in range(len(ordered)))
        is_bulk = size > _BULK_BYTES and not is_held(editor.root.write_lock)
        if is_bulk:
            dictionary.prepare()  # or the first write among two languages would have to
        with editor.index.receiving(changes) if is_bulk else nullcontext():
            is_whole = self._apply_in_batches(sides, ordered, indexes=not is_bulk)
        if not is_whole:
            state.recover()
            return False
        state.set_base(self._tip, overrides)
        if erases:
            sides.warnings.append(f"what another clone erased is now gone from the files here; {HISTORY}")
        if trashed := sides.trashed:
            sides.warnings.append(
                f"files that were removed are in the trash now ({len(trashed)}, such as {trashed[0]}); "
                "`uams restore ID` brings one back, and `uams delete --hard ID` erases it"
            )
        if not all(map(paths.is_log, changes)):
            editor.log(editor.event("sync", "accepted"))
        return True

    def _apply_in_batches(
        self, sides: Sides, changes: list[tuple[str, str | None]], *, indexes: bool
    ) -> bool:
        """Put the staged files in place. Any that nobody indexes would fall to the next writer."""
        editor, first, most_bytes = self._editor, 0, float(_FIRST_BATCH_BYTES)
        while first < len(changes):
            batch: list[tuple[str, str | None]] = []
            size = 0
            while first + len(batch) < len(changes) and size < most_bytes:
                size += _BYTES_PER_FILE + self._state.size_of(first + len(batch))
                batch.append(changes[first + len(batch)])
            changed = [path for path, _ in batch]
            with editor.root.changing():
                started = time.monotonic()
                if not self._worktree.matches(sides.ours, changed):
                    return False
                if indexes:
                    editor.read(lambda view: None)  # opens the build that is in use now
                self._state.apply(batch, first)
                if indexes:
                    editor.index.record(list(filter(paths.is_indexed, changed)))
                most_bytes = min(2 * most_bytes, size * _BATCH_SECONDS / (time.monotonic() - started + 1e-3))
            self._received.update(changed)
            if (first := first + len(batch)) < len(changes):
                self._progress("Receiving", first, len(changes))
                time.sleep(_PAUSE_SECONDS)
        return True

    def _push(self, changes: Changes) -> None:
        if not changes:
            return
        repository, state, tip = self._repository, self._state, self._tip
        # For those who start with `git clone`.
        seed = {} if tip else {".gitignore": repository.hold(scaffold.IGNORED.encode())}
        message = f"Sync memory\n\n{''.join(self._mtime_lines(changes))}"
        commit = repository.commit([tip] if tip else [], changes | seed, message)
        # If we are killed during the push, the next sync must know this commit for ours.
        state.sent.append(commit)
        state.save()
        self._remote.push(commit)
        state.set_base(commit, state.overrides)
        self._tip = commit

    def _mtime_lines(self, changes: Changes) -> Iterator[str]:
        """A note with no date is as old as its file. Git keeps no such time, so our commit messages do."""
        for path, content in changes.items():
            if content and paths.is_entry_file(path) and b"createdAt" not in self._repository.read(content):
                with suppress(OSError):
                    yield f"Modified: {int(os.stat(self._repository.root / path).st_mtime)} {content}\n"

    def _read_mtimes(self, commits: str) -> None:
        messages = self._repository.ask("rev-list", "--reverse", "--format=%b", commits, "--")
        for seconds, content in re.findall(r"(?m)^Modified: ([0-9]{1,11}) (\w+)$", messages):
            self._mtimes[content] = min(float(seconds), time.time())

    def _erase_from_indexes(self) -> None:
        if self._state.must_erase:
            erase_derived(self._editor)
            self._state.must_erase = False
            self._state.save()


def _indexes_hold_erased_text(sides: Sides, changes: Changes) -> bool:
    replaced = [path for path in changes if path in sides.ours and not paths.is_log(path)]
    # Documents leave no tombstone, but one that is now nowhere, not even in the trash, was erased.
    documents = {sides.ours[path] for path in replaced if path.startswith(f"{KB}/") and not changes[path]}
    has_lost_document = not documents.issubset(sides.result.values())
    return sides.had_erased_text or bool(sides.remote_erased and replaced) or has_lost_document
