"""Several processes on one root, and processes that are killed."""

import json
import os
import stat
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Cli, bodies, drop, eventually, snapshot
from support_windows import posix_only

from uams_hybrid.errors import StorageError

pytestmark = pytest.mark.slow

WRITER = """
import sys
from uams_hybrid import Memory
with Memory.open(identity=sys.argv[1]) as memory:
    for number in range(25):
        print(memory.write("Note", f"note {sys.argv[1]} {number}").entry_id, flush=True)
"""


def python(code, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )


def test_four_writers_on_a_brand_new_root_with_one_killed_lose_nothing():
    victim, *others = writers = [python(WRITER, f"writer{number}") for number in range(4)]
    acknowledged = [victim.stdout.readline().strip() for _ in range(5)]
    victim.kill()
    for writer in writers:
        acknowledged += writer.stdout.read().split()
    assert [writer.wait() for writer in others] == [0, 0, 0]

    uams = Cli()
    found = Counter(hit["entryId"] for hit in uams("search", "note", "--limit", 200)["entries"])
    assert len(acknowledged) >= 80
    assert [found[entry_id] for entry_id in acknowledged] == [1] * len(acknowledged)
    assert uams("health")["healthy"]


@pytest.mark.parametrize("subject", [["--type", "decision", "--subject", "manager"], []])
def test_of_several_that_supersede_one_note_one_wins_and_the_others_are_told(uams, subject):
    old = uams("write", "--title", "T", "--body", "use npm", *subject)["entryId"]

    def replace(tool):
        return uams.run("write", "--title", "T", "--body", f"use {tool}", "--supersedes", old, *subject)

    with ThreadPoolExecutor() as pool:
        winner, *losers = sorted(
            pool.map(replace, ["pnpm", "yarn", "bun", "deno"]), key=lambda p: p.returncode
        )
    winner_id = json.loads(winner.stdout)["entryId"]
    assert [(loser.returncode, winner_id in loser.stderr) for loser in losers] == [(2, True)] * 3
    assert uams("read")["count"] == 1


def test_threads_may_share_one_memory(memory):
    def write_and_find(number):
        entry_id = memory.write("Note", f"marker{number % 10}x").entry_id
        return memory.search(f"marker{number % 10}x")[0].entry_id == entry_id

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write_and_find, range(30)))
    assert memory.health().entry_count == 10


def test_a_writer_killed_right_after_its_reply_has_saved(root, uams):
    code = "import os, sys; from uams_hybrid import Memory; Memory.open(sys.argv[1]).write('T', 'durable')"
    assert python(f"{code}; os.kill(os.getpid(), 9)", root).wait() != 0
    assert bodies(uams("search", "durable")) == ["durable"]


@pytest.mark.parametrize(
    ("victim", "survives"),
    [
        ("uams_hybrid.store.files.retry_while_open", False),
        ("uams_hybrid.store.audit.record", True),
        ("uams_hybrid.index.bm25.Bm25Index.commit", True),
    ],
)
def test_a_writer_killed_half_way_leaves_the_rules_in_force(root, uams, victim, survives):
    uams("write", "--title", "T", "--body", "Earlier.")
    code = f"""
import os, sys, unittest.mock
from uams_hybrid import Memory
with unittest.mock.patch({victim!r}, lambda *_: os.kill(os.getpid(), 9)):
    Memory.open(sys.argv[1]).write("T", "First.", subject="s")
"""
    assert python(code, root).wait() != 0
    assert uams.run("write", "--title", "T", "--body", "Second.", "--subject", "s").returncode == 2 * survives
    assert sorted(bodies(uams("read"))) == ["Earlier.", "First." if survives else "Second."]
    assert uams("health", "--repair")["repaired"] is not survives
    assert len(list((root / "memory/global/entries").iterdir())) == 2


@posix_only("Windows cannot flush a folder")
def test_the_file_and_its_folder_are_flushed_before_a_write_returns(memory, monkeypatch):
    memory.write("T", "Earlier.")
    flushed, fsync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: (flushed.append(os.fstat(descriptor)), fsync(descriptor))
    )
    path = memory.write("T", "Body.").entry.path
    assert [status.st_ino for status in flushed[:2]] == [
        os.stat(path).st_ino,
        os.stat(os.path.dirname(path)).st_ino,
    ]
    assert stat.S_ISREG(flushed[0].st_mode)


def test_a_full_disk_refuses_the_write_and_leaves_no_scrap(root, memory, monkeypatch):
    memory.write("T", "Earlier.")
    before = snapshot(root / "memory")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space"):
        memory.write("T", "Body.")
    assert snapshot(root / "memory") == before


def test_an_interrupted_rebuild_harms_nothing(root, memory, uams):
    old = memory.write("Manager", "use npm", identity="codex")
    memory.write("Manager", "use pnpm", supersedes=[old.entry_id])
    memory.close()
    for number in range(1500):
        drop(root, f"memory/bulk/{number}.md", f"filler {number}")
    before = snapshot(root / "memory")
    (catalog,) = root.glob("index/*/catalog.sqlite")
    os.truncate(catalog, 100)

    rebuild = subprocess.Popen([*uams.command, "index"], stdout=subprocess.DEVNULL)
    eventually(lambda: len(list(root.glob("index/build-*"))) == 2)
    rebuild.kill()
    assert rebuild.wait() != 0

    assert bodies(uams("search", "manager")) == ["use pnpm"]
    assert uams("get", old.entry_id)["aiIdentity"] == "codex"
    assert snapshot(root / "memory") == before
    assert len(list(root.glob("index/build-*"))) == 1


def test_searches_and_writes_go_on_during_rebuilds(root, memory):
    code = "import sys, uams_hybrid as u\nfor _ in range(12): u.Memory.open(sys.argv[1]).index(rebuild=True)"
    for number in range(200):
        drop(root, f"memory/bulk/{number}.md", f"filler {number}")
    rebuilder, written = python(code, root), 0
    while rebuilder.poll() is None:
        memory.write("T", f"marker {written}")
        written += 1
        assert len(memory.search("marker", limit=1000)) == written
    assert rebuilder.returncode == 0
    assert memory.health().healthy
