"""What happens around a root: a full or read-only disk, torn logs, a clock set back, links on its path."""

import os
import random
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from uams_hybrid import Memory
from uams_hybrid.errors import UamsError
from uams_hybrid.index.dictionary import table_path

from . import ledger
from .children import Fault, apart, require
from .disks import SizeLimit, Tmpfs, small_disk
from .faces import Cli, Mcp, Refusal, require_hit
from .ledger import CURRENT, SUPERSEDED, States, new_word, text_of
from .operations import OPERATIONS, Operation, World

_MOST_FREE_BYTES = 400_000  # about what any of the operations needs
_MONTH = 30 * 86400


def meet_mishaps(folder: Path, chance: random.Random, rounds: int) -> dict[str, Any]:
    with small_disk(folder / "disk") as disk:
        figures = {"full disk": {"by": disk.name, **_fill_the_disk(folder / "disk", disk, chance, rounds)}}
        _serve_from_a_full_disk(folder / "disk" / "served", disk, chance)
        if isinstance(disk, Tmpfs):
            _mount_read_only(folder / "disk" / "frozen", disk, chance)
    _set_the_clock_back(folder / "clock", chance)
    _go_through_links(folder, chance)
    cuts = _tear_logs(folder / "torn", chance, rounds)
    return figures | {"read-only mount": isinstance(disk, Tmpfs), "torn logs": cuts}


def _fill_the_disk(folder: Path, disk: Tmpfs | SizeLimit, chance: random.Random, times: int) -> Counter[str]:
    """Each operation happens or is refused, wherever the space runs out, and searches go on."""
    world, counts = World(folder, chance), Counter[str]()
    names = list(OPERATIONS)
    for number in range(times):
        name = names[number % len(names)]
        if (operation := OPERATIONS[name](world)) is None:
            continue
        for free in (0, int(_MOST_FREE_BYTES * chance.random() ** 2), None):
            try:
                if free is None:
                    is_done = apart(partial(_attempt, world.root, operation, may_fail=False))
                    seen = apart(partial(ledger.look, world.root, operation.changes))
                else:
                    with disk.leaving(free):
                        is_done = apart(partial(_attempt, world.root, operation, may_fail=True))
                        seen = apart(partial(ledger.look, world.root, operation.changes))
                    counts["acknowledged" if is_done else "refused"] += 1
                expected = world.states | (operation.changes if is_done else {})
                ledger.require_states(
                    seen.states, expected, operation.changes, {} if is_done else operation.halfway
                )
            except Fault as fault:
                raise Fault(f"{name} with {free} bytes free: {fault}") from None
            world.states = seen.states
            world.ids |= seen.ids
            has_happened = all(seen.states.get(word) == state for word, state in operation.changes.items())
            if is_done or (has_happened and (operation.is_atomic or name == "restore")):
                break
    ledger.require_holding(world.root, world.states)
    return counts


def _attempt(root: Path, operation: Operation, *, may_fail: bool) -> bool:
    try:
        operation.run(Memory.open(root))
    except UamsError:
        if may_fail:
            return False
        raise
    return True


def _serve_from_a_full_disk(root: Path, disk: Tmpfs | SizeLimit, chance: random.Random) -> None:
    expected = ledger.new_root(root, chance, 5)
    cli, by_hand, later = Cli(root), new_word(chance), new_word(chance)
    (root / "memory" / "by-hand.md").write_text(text_of(by_hand), "utf-8")
    with Mcp(root) as mcp:
        with disk.leaving(0):
            require(require_hit(cli, by_hand)["warnings"], "a search does not say that the disk is full")
            require_hit(mcp, by_hand)
            _require_refusal(cli, text_of(new_word(chance)) * 9, "try again")
            # A dictionary that is compiled in the background would keep the disk busy.
            full = {"XDG_CACHE_HOME": str(root.parent / "cache"), "UAMS_DICTIONARY": str(table_path())}
            with patch.dict(os.environ, full):
                told = cli.hook("full", "UserPromptSubmit", prompt=f"What about {by_hand}?" + " ." * 300)
            require(by_hand in told, "a hook tells the model nothing")
        mcp.write(text_of(later))
        cli("index")
        warnings = require_hit(mcp, later)["warnings"]
        require(not warnings, f"there is room again, but a server says {warnings}")
    ledger.require_holding(root, expected | {by_hand: CURRENT, later: CURRENT})


def _mount_read_only(root: Path, disk: Tmpfs, chance: random.Random) -> None:
    expected = ledger.new_root(root, chance, 5)
    with disk.read_only():
        _require_refusal(Cli(root), text_of(new_word(chance)), "read-only")
        ledger.require_holding(root, expected)


def _require_refusal(cli: Cli, body: str, reason: str) -> None:
    try:
        cli.write(body)
    except Refusal as refusal:
        require(reason in str(refusal), f"a write is refused with {refusal}")
    else:
        raise Fault("a write was acknowledged although it cannot be saved")


def _tear_logs(root: Path, chance: random.Random, times: int) -> int:
    """Cut each log inside its last line, as a power failure may. Only that line is lost."""
    expected = ledger.new_root(root, chance, 1)
    words = [new_word(chance) for _ in range(times + 1)]

    def write_and_tear() -> None:
        memory = Memory.open(root)
        for word in words:
            whole = memory.write("Note", text_of(word), identity="记忆").entry_id
            memory.get(memory.search(word)[0].entry_id)
            logged = [event.entry_id for event in memory.audit().events]
            require(whole in logged, "a torn line swallowed the next one")
            memory.write("Note", text_of(word), identity="记忆")  # a duplicate, whose line is the one torn
            for log in (*root.glob("audit/events/*"), *root.glob("usage/*")):
                last = log.read_bytes().rstrip().rpartition(b"\n")[2]
                with open(log, "r+b") as file:
                    file.truncate(log.stat().st_size - chance.randint(2, len(last)))
                    file.seek(0, 2)
                    file.write(bytes(chance.choice([0, 100])))
            require(whole in [event.entry_id for event in memory.audit().events], "a whole line is gone")
            memory.stats()
            memory.decay()

    apart(write_and_tear)
    ledger.require_holding(root, expected | dict.fromkeys(words, CURRENT))
    return len(words)


def _set_the_clock_back(folder: Path, chance: random.Random) -> None:
    """Run every operation, each a month before the last; so all that is stored seems to lie ahead."""
    folder.mkdir()
    world = World(folder, chance)
    for step, (name, make) in enumerate(OPERATIONS.items()):
        if (operation := make(world)) is None:
            continue

        def run(operation: Operation = operation, back: int = step * _MONTH) -> ledger.Seen:
            now, now_ns = time.time, time.time_ns
            with patch.multiple(time, time=lambda: now() - back, time_ns=lambda: now_ns() - back * 10**9):
                clock = lambda: datetime.fromtimestamp(time.time(), UTC)  # noqa: E731
                operation.run(Memory.open(world.root, clock=clock))
                return ledger.look(world.root, operation.changes, clock)

        try:
            seen = apart(run)
            ledger.require_states(seen.states, world.states | operation.changes)
        except Fault as fault:
            raise Fault(f"{name} after the clock was set back: {fault}") from None
        world.states = seen.states
        world.ids |= seen.ids
    ledger.require_holding(world.root, world.states)


def _go_through_links(folder: Path, chance: random.Random) -> None:
    """One root under a dot-folder, by three names: its own, a link to it, and a link to a folder above."""
    root = folder / ".dot" / "root"
    expected: States = ledger.new_root(root, chance, 0)
    (folder / "link").symlink_to(root)
    (folder / ".above").symlink_to(root.parent)
    old_id, old = None, None
    for name in (root, folder / "link", folder / ".above" / "root"):
        word = new_word(chance)
        old_id = Cli(name).write(text_of(word), "one subject", old_id)["entryId"]
        expected |= {word: CURRENT} | ({old: SUPERSEDED} if old else {})
        old = word
    with Mcp(folder / "link") as mcp:
        require_hit(mcp, word)
    ledger.require_holding(folder / "link", expected)
