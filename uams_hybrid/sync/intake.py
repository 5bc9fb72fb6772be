"""JOINED"""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Container, Iterable
from contextlib import nullcontext, suppress
from typing import NamedTuple

from uams_hybrid.changes import echoes
from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import StorageError
from uams_hybrid.store import files, root, scan
from uams_hybrid.store.places import KB
from uams_hybrid.sync import outgoing, repository
from uams_hybrid.sync.merge import merge
from uams_hybrid.sync.repository import Changes, Repository, Tree, changed, changes_between
from uams_hybrid.sync.sides import Sides
from uams_hybrid.sync.state import State
from uams_hybrid.vocabulary import HANDOFF

# JOINED: The shared files of the root as they are now, and whether a path may be written. No link is followed.


class Snapshot(NamedTuple):
    tree: Tree
    unseen: dict[str, str]  # files and folders that were passed over, and why

    def overlooks(self, path: str) -> bool:
        return bool(self.unseen) and any(place in self.unseen for place in (path, *folders_of(path)))


def folders_of(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


class Worktree:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root
        self._notes = repository.folder / "uams" / "seen.json"
        # Path -> fingerprint and content, so that a file that has not changed is not read again.
        self._seen = root.read_json(self._notes)
        self._held: set[str] = set()

    def snapshot(self, in_git: Container[str]) -> Snapshot:
        """Look at every shared file. Contents that are not `in_git` are held by the repository object."""
        found = Snapshot({}, {})
        waiting = sorted({path.partition("/")[0] for path in (*repository.FOLDERS, *repository.FILES)})
        while waiting:
            path = waiting.pop()
            try:
                status = os.lstat(f"{self._root}/{path}")
                if stat.S_ISDIR(status.st_mode):
                    waiting += filter(_is_of_interest, (f"{path}/{n}" for n in os.listdir(self._root / path)))
                elif not stat.S_ISREG(status.st_mode):
                    found.unseen[path] = "is a link or a special file"
                elif status.st_size > scan.MAX_FILE_BYTES:
                    found.unseen[path] = f"is over {scan.MAX_FILE_BYTES >> 20} MB"
                elif not repository.is_shared(path):
                    found.unseen[path] = "is named like a key, or in a way that other systems refuse"
                else:
                    found.tree[path] = self._content(path, scan.fingerprint(status), in_git)
            except FileNotFoundError:
                continue
            except OSError as error:
                found.unseen[path] = f"cannot be read ({error.strerror})"
        return found

    def keep_notes(self, synced: Tree) -> None:
        notes = {path: self._seen[path] for path in sorted(synced) if path in self._seen}
        files.write_if_changed(self._notes, json.dumps(notes).encode())

    def blocked(self, now: Snapshot, changes: Changes) -> set[str]:
        """Return the paths that cannot be changed, since something that we do not manage is in the way."""
        new = sorted(path for path, content in changes.items() if content and path not in now.tree)
        in_the_way = {
            folder
            for folder in {folder for path in new for folder in folders_of(path)}
            if changes.get(folder) or self._is_no_folder(folder)
        }
        found = {path for path in changes if now.overlooks(path)}
        found |= {
            path
            for path in new
            if os.path.lexists(self._root / path) or not in_the_way.isdisjoint(folders_of(path))
        }
        if os.path.exists(self._root / ".GIT"):  # the disk ignores case
            first = {path.casefold(): path for path in reversed(new)}
            found |= set(new) - set(first.values())
        return found

    def is_as_in(self, tree: Tree, wanted: Iterable[str]) -> bool:
        for path in wanted:
            content = None
            with suppress(OSError):
                content = self._repository.id_of((self._root / path).read_bytes())
            if content != tree.get(path):
                return False
        return True

    def _is_no_folder(self, path: str) -> bool:
        try:
            return not stat.S_ISDIR(os.lstat(self._root / path).st_mode)
        except OSError:
            return False

    def _content(self, path: str, fingerprint: int, in_git: Container[str]) -> str:
        match self._seen.get(path):
            case [seen, str(content)] if seen == fingerprint and (content in in_git or content in self._held):
                return content
        file = scan.read_file(f"{self._root}/{path}")
        content = self._repository.id_of(file.data)
        if content not in in_git:
            self._held.add(self._repository.hold(file.data))
        self._seen[path] = [file.fingerprint, content]
        return content


def _is_of_interest(path: str) -> bool:
    if repository.is_in_shared_folder(path):
        return not repository.is_hidden(path)
    return path in repository.FOLDERS or path in repository.FILES


# JOINED: Taking a commit of the remote into the root's files, while others go on writing to them.


_ROUNDS = 6


class Intake:
    def __init__(self, editor: Editor, repository: Repository, state: State) -> None:
        self._editor = editor
        self._repository = repository
        self._state = state
        self._times: dict[str, float] = {}
        self.worktree = Worktree(repository)
        self.received: set[str] = set()
        self.has_silenced = False

    def take(self, tip: str | None) -> Sides:
        """Merge until nothing is left to change here, and return the sides as they then are."""
        state, repository = self._state, self._repository
        # The branch counts too, since the root may have been cloned, pulled or pushed by hand.
        start = tip and repository.latest_shared(tip, ["HEAD", state.base, *state.sent])
        if start is None and state.base:
            # Another remote, or a rewritten one: nothing here descends from it.
            state.reach(None, {})
        self._warn_of_foreign(start, tip)
        if tip and tip != start:
            self._times |= outgoing.told_between(repository, start, tip)
        is_contended = False
        for _ in range(_ROUNDS):
            # The first try merges without the lock. If a writer gets in between, the next one holds it.
            with self._editor.root.changing() if is_contended else nullcontext():
                now, sides = self._merged(start, tip)
                if self._silence_echoes(sides):
                    now, sides = self._merged(start, tip)
                changes, exceptions = self._feasible(now, sides)
                is_applied = self._apply(sides, changes, tip, exceptions)
            if is_applied:
                self._editor.warnings += sides.warnings
                start = tip
                if not changes:
                    return sides
            is_contended = not is_applied
        raise StorageError("files that the remote changed keep changing here too; sync again when they rest")

    def _merged(self, start: str | None, tip: str | None) -> tuple[Snapshot, Sides]:
        repository = self._repository
        settled, theirs = repository.listing(start).shared, repository.listing(tip).shared
        exceptions = {
            path: content
            for path, content in self._state.exceptions.items()
            if content is None or repository.find(content) is not None
        }
        base = changed(settled, exceptions)
        in_git = {*base.values(), *theirs.values()}
        # The reading is done before the lock; under it, no move or deletion is seen half done.
        self.worktree.snapshot(in_git)
        with self._editor.root.changing():
            now = self.worktree.snapshot(in_git)
        ours = now.tree | {path: content for path, content in base.items() if now.overlooks(path)}
        sides = Sides(repository, settled, base, ours, theirs)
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
            self._editor.index.read(lambda view: None, scan_files=True)
            self.has_silenced |= bool(echoes.silence(self._editor, saved, hard=True))
        return True

    def _feasible(self, now: Snapshot, sides: Sides) -> tuple[Changes, Changes]:
        """Return the changes that can be made, and the base of the paths that must wait for a later sync."""
        changes = changes_between(sides.ours, sides.result)
        blocked = self.worktree.blocked(now, changes)
        for path in sorted(blocked):
            if changes[path] not in (None, sides.theirs.get(path)):
                # It would hold text of ours that another change is about to replace.
                raise StorageError(f"something is in the way of {self._repository.root / path}; move it away")
            del changes[path]
            sides.warnings.append(f"{path} was not taken from the remote, since something here is in its way")
        return changes, {path: sides.base.get(path) for path in blocked | sides.refused}

    def _apply(self, sides: Sides, changes: Changes, tip: str | None, exceptions: Changes) -> bool:
        """Make the changes, unless one of their files has changed since the merge."""
        state, editor = self._state, self._editor
        if not changes:
            state.reach(tip, exceptions)
            return True
        # New files come first, so that no text is gone from one place before it is in the other.
        ordered = sorted(changes.items(), key=lambda change: (change[0] in sides.ours, change[0]))
        state.stage(ordered, self._times)
        erases = _erases(sides, changes)
        with editor.root.changing():
            if not self.worktree.is_as_in(sides.ours, changes):
                return False
            state.must_erase |= erases
            state.apply(ordered, sides.theirs)
            state.reach(tip, exceptions)
        self.received.update(changes)
        if erases:
            sides.warnings.append(
                f"what another clone erased is now gone from the files here; {outgoing.HISTORY}"
            )
        if trashed := sides.trashed:
            sides.warnings.append(
                f"files that were removed are in the trash now ({len(trashed)}, such as {trashed[0]}); "
                "`uams restore ID` brings one back, and `uams delete --hard ID` erases it"
            )
        if not all(map(repository.is_log, changes)):
            editor.log(editor.event("sync", "accepted"))
        return True

    def _warn_of_foreign(self, start: str | None, tip: str | None) -> None:
        known = set(self._repository.listing(start).foreign)
        new = [path for path in self._repository.listing(tip).foreign if path not in known]
        if odd := [path for path in new if not path.lower().startswith(("readme", "licen", ".gitignore"))]:
            self._editor.warnings.append(
                f"{len(odd)} of the remote's paths, such as {odd[0][:200]!r}, are links, submodules "
                "or no part of a root, and were not taken"
            )


def _erases(sides: Sides, changes: Changes) -> bool:
    """Tell whether the indexes hold text that the remote has erased. Documents leave no tombstone."""
    replaced = [path for path in changes if path in sides.ours and not repository.is_log(path)]
    documents = {sides.ours[path] for path in replaced if path.startswith(f"{KB}/") and not changes[path]}
    return (
        sides.knew_erased
        or bool(sides.has_erased and replaced)
        or not documents.issubset(sides.result.values())
    )
