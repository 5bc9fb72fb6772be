"""The index follows the files with no command run, and losing it loses nothing."""

import os
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest
from support import bodies, configure, drop, snapshot
from support_windows import delete_index

from uams_hybrid import Memory
from uams_hybrid.index import index as index_module
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.store import files, scan
from uams_hybrid.store.lock import locked


def edit_in_secret(file, old, new):
    """Change a file in place, keeping its size and its modification time."""
    if sys.platform == "win32":
        pytest.skip("only the ctime of POSIX tells of such an edit")
    before = file.stat()
    with file.open("r+b") as stream:
        content = stream.read().replace(old.encode(), new.encode())
        stream.seek(0)
        stream.write(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def build_folder(root):
    return root / "index" / (root / "index" / "CURRENT").read_text()


def test_edits_new_files_moves_and_deletions_show_in_the_next_search(root, memory, uams):
    file = Path(memory.write("Port", "The port is 8080.").entry.path)
    edit_in_secret(file, "8080", "9090")
    assert bodies(memory.search("9090")) == ["The port is 9090."]
    edit_in_secret(file, "9090", "7070")
    assert bodies(uams("search", "7070")) == ["The port is 7070."]
    assert bodies(memory.search("9090")) == []

    drop(root, "memory/new/deep/note.md", "Another port.")
    file.unlink()
    assert bodies(memory.search("port")) == ["Another port."]
    (root / "memory/new").rename(root / "memory/moved")
    assert [hit.path for hit in memory.search("port")] == [str(root / "memory/moved/deep/note.md")]
    shutil.rmtree(root / "memory/moved")
    assert bodies(uams("search", "port")) == []


def test_in_a_large_root_an_edit_in_place_shows_to_a_command_and_to_a_program(root, memory, uams):
    configure(root, "index", scan_up_to=0, sweep_seconds=3600 if sys.platform == "linux" else 0)
    file = Path(memory.write("Port", "port 1111").entry.path)
    with Memory.open(root) as program:
        for old, new in (("1111", "2222"), ("2222", "3333"), ("3333", "4444")):
            edit_in_secret(file, old, new)
            assert bodies(program.search(new)) == [f"port {new}"]
    edit_in_secret(file, "4444", "5555")
    assert bodies(uams("search", "5555")) == ["port 5555"]


def test_in_a_large_root_without_a_watch_only_an_edit_in_place_waits_for_the_sweep(root, monkeypatch):
    monkeypatch.setattr("uams_hybrid.index.watching.is_on_network", lambda _: True)
    configure(root, "index", scan_up_to=0, sweep_seconds=3600)
    with Memory.open(root) as memory:
        first, second = (Path(memory.write("Port", f"port {n}").entry.path) for n in (1111, 2222))
        drop(root, "memory/global/entries/new.md", "port 3333")
        assert bodies(memory.search("3333")) == ["port 3333"]
        edit_in_secret(first, "1111", "4444")
        edit_in_secret(second, "2222", "5555")
        assert bodies(memory.search("5555")) == []
        assert bodies(memory.search("1111")) == [], "a hit must never differ from its file"
        assert "port 4444" in bodies(memory.search("4444"))
        hour_later = time.monotonic() + 3600
        monkeypatch.setattr(time, "monotonic", lambda: hour_later)
        assert "port 5555" in bodies(memory.search("5555"))


def test_a_write_does_not_scan_and_a_search_does_not_read_unchanged_files(memory, monkeypatch):
    memory.write("A", "First.")
    memory.search("first")
    with monkeypatch.context() as patch:
        patch.setattr(scan, "_items", None)
        memory.write("B", "Second.")
    monkeypatch.setattr(scan, "read_file", None)
    assert bodies(memory.search("second")) == ["Second."]


def test_changing_one_note_leaves_the_others_indexed(root, memory):
    notes = [drop(root, f"memory/{name}.md", f"note {name}") for name in ("one", "two", "three")]
    memory.index()
    notes[0].write_text("note uno")
    assert memory.index().entry_count == 3
    assert sorted(bodies(memory.search("note"))) == ["note three", "note two", "note uno"]


def test_what_is_gone_from_the_files_takes_no_place_among_the_hits(root, memory):
    best = drop(root, "memory/best.md", "note note note")
    drop(root, "memory/other.md", "a note among other words")
    assert bodies(memory.search("note", limit=1)) == ["note note note"]
    best.unlink()
    assert bodies(memory.search("note", limit=1)) == ["a note among other words"]
    assert memory.health().healthy


def test_a_folder_made_during_a_write_is_not_missed(root, memory, monkeypatch):
    memory.write("A", "note one")
    write_files = files.write_files

    def write_and_meddle(contents):
        write_files(contents)
        drop(root, "memory/global/entries/sub/by-hand.md", "note three")

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_files", write_and_meddle)
        memory.write("B", "note two")
    assert len(memory.search("note")) == 3


DAMAGE = {
    "deleted": delete_index,
    "catalog emptied": lambda root: [os.truncate(file, 0) for file in build_folder(root).glob("catalog*")],
    "catalog cut": lambda root: os.truncate(build_folder(root) / "catalog.sqlite", 5000),
    "catalog deleted": lambda root: (build_folder(root) / "catalog.sqlite").unlink(),
    "bm25 deleted": lambda root: shutil.rmtree(build_folder(root) / "bm25"),
    "bm25 cut": lambda root: [os.truncate(file, 9) for file in build_folder(root).glob("bm25/*.idx")],
    "bm25 emptied": lambda root: [os.truncate(file, 0) for file in build_folder(root).glob("bm25/*")],
    "pointer astray": lambda root: drop(root, "index/CURRENT", "../../elsewhere"),
    "all cut": lambda root: [
        os.truncate(file, file.stat().st_size // 2) for file in root.glob("index/**/*.*")
    ],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_loses_nothing(root, memory, damage):
    old = memory.write("Manager", "use npm", identity="codex")
    memory.write("Manager", "use pnpm", supersedes=[old.entry_id], source="adr-2")
    expected, before = memory.read(include_superseded=True).to_json(), snapshot(root / "memory")
    memory.close()
    DAMAGE[damage](root)
    with Memory.open(root) as reopened:
        assert bodies(reopened.search("manager")) == ["use pnpm"]
        assert reopened.read(include_superseded=True).to_json() == expected
        assert reopened.write("T", "Still writable.").outcome == "accepted"
    assert snapshot(root / "memory").items() > before.items()


@pytest.mark.slow
def test_an_open_memory_follows_a_deleted_or_rebuilt_index(root, memory, uams):
    memory.write("A", "note one")
    delete_index(root)
    uams("write", "--title", "B", "--body", "note two")
    assert len(memory.search("note")) == 2
    uams("index", "--rebuild")
    uams("write", "--title", "C", "--body", "note three")
    assert len(memory.search("note")) == 3
    if sys.platform == "win32":  # the build that we had open goes with the next rebuild
        memory.index(rebuild=True)
    assert len(list(root.glob("index/build-*"))) == 1


@pytest.mark.parametrize("after_bm25_commit", [False, True])
def test_an_index_fault_never_fails_a_write(memory, monkeypatch, after_bm25_commit):
    memory.write("A", "note one")
    commit = Bm25Index.commit

    def fail(self):
        if after_bm25_commit:
            commit(self)
        raise Bm25Error("disk on fire")

    with monkeypatch.context() as patch:
        patch.setattr(Bm25Index, "commit", fail)
        assert memory.write("B", "note two").outcome == "accepted"
    assert memory.write("B", "note two").outcome == "duplicate"
    assert sorted(bodies(memory.search("note"))) == ["note one", "note two"]
    assert memory.health().healthy


def test_a_search_does_not_wait_for_ever_behind_a_writer(root, memory, monkeypatch):
    monkeypatch.setattr(index_module, "_READER_WAIT_SECONDS", 0.05)
    memory.write("A", "note one")
    edit_in_secret(Path(memory.write("B", "note two").entry.path), "two", "2nd")
    results = []
    with locked(root / ".locks" / "write.lock", 1):
        searcher = threading.Thread(target=lambda: results.append(memory.search("note")))
        searcher.start()
        searcher.join()
    assert bodies(results[0]) == ["note one"]
    assert "another process is writing" in results[0].warnings[0]
    assert sorted(bodies(memory.search("note"))) == ["note 2nd", "note one"]


@pytest.mark.slow
def test_the_index_does_not_grow_with_repeated_changes(root, memory):
    sizes = []
    for version in range(8):
        for number in range(200):
            drop(root, f"memory/{number}.md", f"note {number} version {version}")
        assert memory.search(f"17 version {version}")[0].body == f"note 17 version {version}"
        memory.close()
        sizes.append(sum(map(len, snapshot(root / "index").values())))
    assert max(sizes[4:]) < 1.2 * max(sizes[:4])


def test_a_crash_between_the_two_commits_leaves_no_second_copy_in_bm25(root, memory, monkeypatch):
    drop(root, "memory/a.md", "note one")
    memory.index()
    commit = Bm25Index.commit

    def commit_and_die(self):
        commit(self)
        raise KeyboardInterrupt

    drop(root, "memory/a.md", "note two")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Bm25Index, "commit", commit_and_die)
        memory.index()
    # The catalog never had the second text, so it sees no change.
    drop(root, "memory/a.md", "note one")
    build = build_folder(root)
    assert (bodies(memory.search("one")), bodies(memory.search("two"))) == (["note one"], [])
    assert build_folder(root) == build


def test_many_deleted_passages_lead_to_a_rebuild(root, memory, monkeypatch):
    monkeypatch.setattr(index_module, "_DELETED_PASSAGES", 2)
    notes = [drop(root, f"memory/{number}.md", f"note {number}") for number in range(8)]
    memory.index()
    build = build_folder(root)
    for note, is_rebuilt in zip(notes, (False, False, True), strict=False):
        note.unlink()
        memory.index()
        memory.search("note")
        assert (build_folder(root) != build) == is_rebuilt
    assert len(memory.search("note")) == 5


def test_where_no_index_can_be_kept_one_in_memory_answers(root, memory):
    drop(root, "memory/a.md", "note one")
    shutil.rmtree(root / "index", ignore_errors=True)
    drop(root, "index", "a file in the folder's place")
    assert "cannot keep an index" in memory.search("note").warnings[0]
    drop(root, "memory/b.md", "note two")
    assert sorted(bodies(memory.search("note"))) == ["note one", "note two"]


def test_a_credential_in_a_file_never_reaches_the_index(root, memory):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    drop(root, "memory/a.md", f"---\ntags: {token}\n---\nThe deploy key is {token}")
    (hit,) = memory.search("deploy key")
    assert token not in repr(hit.to_json())
    assert not any(token.encode() in content for content in snapshot(root / "index").values())
