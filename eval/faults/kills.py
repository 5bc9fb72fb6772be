"""SIGKILL at a random moment of an operation. The next command must work, and find nothing lost."""

import os
import pickle
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from uams_hybrid import Memory

from . import ledger
from .children import KILLED, SIGKILL, Child, Fault, apart, reply, require, warm_up
from .operations import OPERATIONS, Operation, World

# Then a new root is begun, since looking through one takes as long as it is large.
_KILLS_ON_A_ROOT = 120
_COLUMNS = ("killed inside", "none applied", "some applied", "all applied", "acknowledged")


class Killer:
    def __init__(self, chance: random.Random) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._chance = chance
        self._seconds: dict[str, list[float]] = defaultdict(list)

    def strike(self, world: World, name: str, *, spare: bool) -> None:
        if (operation := OPERATIONS[name](world)) is None:
            return
        # An operation is first timed; the moments then reach a little past its usual end.
        usual = None if spare or not self._seconds[name] else median(self._seconds[name][-3:])
        delay = None if usual is None else self._chance.uniform(0, 1.1 * usual)
        try:
            if self._run(world, name, operation, delay):
                return
            applied = self._check(world, operation, is_acknowledged=False)
            self.counts[name].update(["killed inside", applied])
            # Some people run the command again, and some carry on with whatever it left.
            is_done = applied == "all applied" and (operation.is_atomic or name == "restore")
            if not is_done and self._chance.random() < 0.5:
                self._run(world, name, operation, None)
        except Fault as fault:
            raise Fault(f"{name}: {fault}") from None

    def _run(self, world: World, name: str, operation: Operation, delay: float | None) -> bool:
        """Tell whether the operation was acknowledged before the kill."""

        def work() -> None:
            warm_up()  # or on Windows most kills would meet an import
            memory = Memory.open(world.root)
            os.write(1, b"begun\n")
            result = operation.run(memory)
            reply(result if isinstance(result, str) else None)
            # Whatever closing would have saved is not saved.
            os.kill(os.getpid(), SIGKILL)

        with Child(work) as child:
            child.line()
            begun = time.perf_counter()
            if delay is not None and not child.has_spoken(delay):
                child.kill()
            answer = child.rest()
            require(child.code == KILLED, f"it ended with {child.code}: {child.errors()}")
        if not answer:
            return False
        if delay is None:
            self._seconds[name].append(time.perf_counter() - begun)
        if run := pickle.loads(answer):
            world.runs.append((run, [w for w in operation.changes if world.states[w] == ledger.CURRENT]))
        self._check(world, operation, is_acknowledged=True)
        if name == "hard delete":
            ledger.require_erased(world.root, *operation.changes)
        self.counts[name]["acknowledged"] += 1
        return True

    def _check(self, world: World, operation: Operation, *, is_acknowledged: bool) -> str:
        """Look at the root from a new process, whose first command is a write as often as a read."""
        changes = operation.changes
        expected = world.states | (changes if is_acknowledged else {})
        first = world.write() if not is_acknowledged and self._chance.random() < 0.5 else None
        expected |= first.changes if first else {}
        searched = [*list(changes)[-3:], *self._chance.sample(sorted(expected), min(len(expected), 2))]

        def next_commands() -> ledger.Seen:
            if first:
                first.run(Memory.open(world.root))
            return ledger.look(world.root, searched)

        seen = apart(next_commands)
        ledger.require_states(seen.states, expected, changes, {} if is_acknowledged else operation.halfway)
        world.states = seen.states
        world.ids |= seen.ids
        done = sum(seen.states.get(word) == state for word, state in changes.items())
        require(done in (0, len(changes)) or not operation.is_atomic, "it was applied by half")
        return "none applied" if not done else "all applied" if done == len(changes) else "some applied"

    @property
    def total(self) -> int:
        return sum(counts["killed inside"] for counts in self.counts.values())

    def harass(self, world: World, until: int) -> None:
        names = list(OPERATIONS)
        while self.total < until:
            for name in names:
                self.strike(world, name, spare=self._chance.random() < 0.1)
            self._chance.shuffle(names)
        self.strike(world, "sync", spare=True)
        ledger.require_states(apart(lambda: _synced_peer(world)), world.states | world.unsent())


def kill_operations(folder: Path, chance: random.Random, kills: int) -> dict[str, Any]:
    killer = Killer(chance)
    while killer.total < kills:
        (place := folder / f"from-{killer.total}").mkdir()
        killer.harass(World(place, chance), min(kills, killer.total + _KILLS_ON_A_ROOT))
    table = {name: {column: killer.counts[name][column] for column in _COLUMNS} for name in OPERATIONS}
    return {"killed inside": killer.total, "operations": table}


def _synced_peer(world: World) -> ledger.States:
    world.exchange(Memory.open(world.peer))
    return ledger.look(world.peer).states
