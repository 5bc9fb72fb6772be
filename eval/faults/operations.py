"""The changes that get killed, each with what it must bring about."""

import json
import random
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid import Memory

from . import ledger
from .children import apart
from .ledger import CLAIMED, COOLED, CURRENT, DELETED, NOTE, OLD, SUPERSEDED, States, new_word, text_of


class Operation(NamedTuple):
    run: Callable[[Memory], Any]
    changes: States
    is_atomic: bool = False  # all of its changes, or none; one that happened is not repeated
    halfway: States = {}  # noqa: RUF012 - what else it may leave if it is interrupted


class World:
    """A root, another clone of it, and what they should hold. An operation is None if it has no object."""

    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.root, self.peer = folder / ".dot" / "记忆 root", folder / "peer"
        self.states: States = {}
        self.ids: dict[str, str] = {}
        self.runs: list[tuple[str, list[str]]] = []  # of decay, with the words that each cooled
        self._folder, self._chance, self._remote = folder, chance, folder / "remote.git"
        subprocess.run(["git", "init", "--quiet", "--bare", self._remote], check=True)
        apart(self._set_up)

    def _set_up(self) -> None:
        Memory.init(self.root)
        Memory.init(self.peer)
        Memory.open(self.root).kb.create(ledger.BASE)

    def write(self) -> Operation:
        word = new_word(self._chance)
        return Operation(lambda memory: memory.write("Note", text_of(word)), {word: CURRENT}, True)

    def supersede(self) -> Operation | None:
        old, new = self._any((NOTE, OLD), CURRENT), new_word(self._chance)
        if old is None:
            return None
        return Operation(
            lambda memory: memory.write("Note", text_of(new), supersedes=[self.ids[old]]),
            {old: SUPERSEDED, new: CURRENT},
            True,
        )

    def import_(self) -> Operation:
        """Notes and a conversation, all old enough to go cold."""
        words = [new_word(self._chance, OLD) for _ in range(8)]
        time = f"20{self._chance.randint(10, 19)}-05-08T09:30:00+00:00"
        lines = [{"id": word, "text": text_of(word), "time": time} for word in words]
        lines[5:] = [line | {"session": "talk"} for line in lines[5:]]
        path = self._folder / f"{self._chance.getrandbits(32)}.jsonl"
        path.write_text("\n".join(map(json.dumps, lines)))
        changes: States = dict.fromkeys(words, CURRENT)
        return Operation(lambda memory: memory.import_files(path, is_global=True), changes)

    def decay(self) -> Operation | None:
        changes: States = dict.fromkeys(self._all(OLD, CURRENT), COOLED)
        return Operation(lambda memory: memory.decay(apply=True).run_id, changes) if changes else None

    def delete(self) -> Operation | None:
        if (word := self._any((NOTE, OLD, ledger.TURN), CURRENT)) is None:
            return None
        return Operation(lambda memory: memory.delete(self.ids[word]), {word: DELETED}, True)

    def restore(self) -> Operation | None:
        """Undo a deletion, or else the last run of decay."""
        if word := self._any((NOTE, OLD, ledger.TURN), DELETED):
            return Operation(lambda memory: memory.restore(self.ids[word]), {word: CURRENT}, True)
        run, words = self.runs.pop() if self.runs else ("", [])
        changes: States = {word: CURRENT for word in words if self.states.get(word) == COOLED}
        return Operation(lambda memory: memory.restore(run), changes) if changes else None

    def hard_delete(self) -> Operation | None:
        if (word := self._any((NOTE, OLD, ledger.TURN), CURRENT, COOLED, SUPERSEDED, DELETED)) is None:
            return None
        # Its summary goes first, which makes it hot.
        halfway: States = {word: CURRENT} if self.states[word] == COOLED else {}
        return Operation(
            lambda memory: memory.delete(self.ids[word], hard=True), {word: None}, False, halfway
        )

    def sync(self) -> Operation:
        """Send what happened here since the last one, and receive three notes of the other clone."""
        words = [new_word(self._chance) for _ in range(3)]

        def write_there() -> None:
            for word in words:
                (self.peer / "memory" / f"{word}.md").write_text(text_of(word), "utf-8")
            self.exchange(Memory.open(self.peer))

        apart(write_there)
        # A killed sync may have brought only some of the earlier ones.
        missed = (path.stem for path in self.peer.glob("memory/*.md") if path.stem not in self.ids)
        return Operation(self.exchange, dict.fromkeys(missed, CURRENT))

    def exchange(self, memory: Memory) -> None:
        memory.sync(self._remote, sessions=True)

    def unsent(self) -> States:
        """Return what was deleted before any sync sent it. That stays here, so the other clone lacks it."""
        history = subprocess.check_output(["git", "--git-dir", self._remote, "log", "--all", "--patch"])
        return {word: None for word in self._all("", DELETED) if word.encode() not in history}

    def rebuild(self) -> Operation:
        return Operation(lambda memory: memory.index(rebuild=True), {})

    def capture(self) -> Operation:
        words = [new_word(self._chance, ledger.TURN) for _ in range(2)]
        turns = [{"role": "user", "text": text_of(word)} for word in words]
        return Operation(lambda memory: memory.capture("work", turns), dict.fromkeys(words, CURRENT), True)

    def task(self) -> Operation:
        """Claim a task, or else add one."""
        if word := self._any(ledger.TASK, CURRENT):
            return Operation(lambda memory: memory.tasks.claim(self.ids[word]), {word: CLAIMED}, True)
        new = new_word(self._chance, ledger.TASK)
        return Operation(lambda memory: memory.tasks.add("Task", text_of(new)), {new: CURRENT}, True)

    def document(self) -> Operation:
        """Put a new version of one of two documents in place."""
        word, name = new_word(self._chance, ledger.DOCUMENT), self._chance.choice(["a.md", "b.md"])
        (path := self._folder / name).write_text(text_of(word), "utf-8")
        changes: States = {word: CURRENT}
        if (stored := self.root / "kb" / ledger.BASE / name).exists():
            changes[ledger.word_in(stored.read_text("utf-8"))] = None
        return Operation(lambda memory: memory.kb.add_file(ledger.BASE, path), changes, True)

    def _all(self, kinds: str | tuple[str, ...], *states: str) -> list[str]:
        return sorted(w for w, state in self.states.items() if state in states and w.startswith(kinds))

    def _any(self, kinds: str | tuple[str, ...], *states: str) -> str | None:
        words = self._all(kinds, *states)
        return self._chance.choice(words) if words else None


OPERATIONS: dict[str, Callable[[World], Operation | None]] = {
    "write": World.write,
    "import": World.import_,
    "supersede": World.supersede,
    "capture": World.capture,
    "delete": World.delete,
    "decay": World.decay,
    "sync": World.sync,
    "restore": World.restore,
    "hard delete": World.hard_delete,
    "rebuild": World.rebuild,
    "task": World.task,
    "document": World.document,
}
