"""A process that watches its root shows every edit in the next search, and scans only if it has to."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from support import bodies, drop

from uams_hybrid import Memory
from uams_hybrid.index import watching
from uams_hybrid.store import scan

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems are scanned")


@pytest.fixture
def watcher(root):
    """Its root counts as large, so that a command would not look at every file."""
    config = root / "uams.toml"
    config.write_text("[index]\nscan_up_to = 0\n")
    drop(root, "memory/notes/a.md", "Staging is blue.")
    with Memory.open(root) as memory:
        assert memory.context.root.settings.scan_up_to == 0
        memory.context.watch_files()
        assert memory.search("blue").count == 1
        yield memory


def edit_in_place(path, text):
    with open(path, "r+") as file:
        file.truncate()
        file.write(text)


@on_linux
def test_each_kind_of_change_shows_at_once_and_without_a_scan(watcher, root, monkeypatch):
    monkeypatch.setattr(scan, "survey", None)
    note = root / "memory/notes/a.md"
    for colour in ("green", "mauve", "ochre"):
        edit_in_place(note, f"Staging is {colour}.")
        assert bodies(watcher.search(colour)) == [f"Staging is {colour}."]
    deep = drop(root, "memory/new/deep/b.md", "Cache is warm.")
    assert watcher.search("warm").count == 1
    edit_in_place(deep, "Cache is cold.")
    assert watcher.search("cold").count == 1
    os.utime(deep.parent)  # as a hook does after appending a turn
    deep.rename(root / "memory/notes/c.md")
    note.unlink()
    assert [Path(hit.path).name for hit in watcher.search("cold staging")] == ["c.md"]
    (root / "memory/notes/link.md").symlink_to(drop(root.parent, "outside.md", "A secret."))
    assert watcher.search("secret").count == 0


@on_linux
def test_a_request_that_follows_no_change_looks_at_no_folder(watcher, monkeypatch):
    watcher.write("Cache", "Cache is warm.")
    watcher.search("warm")
    for name in ("survey", "list_folder", "fingerprint_at"):
        monkeypatch.setattr(scan, name, None)
    assert watcher.search("warm").count == 1


def move_the_folder(root):
    return (root / "memory/notes").rename(root / "memory/moved") / "a.md"


def restore_a_backup(root):
    shutil.copytree(root.rename(root.with_name("old")), root, ignore=shutil.ignore_patterns("index"))
    return root / "memory/notes/a.md"


def overflow_the_queue(root):
    files = [drop(root, f"memory/notes/.{name}", "") for name in "xy"]
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(files[number % 2])  # equal events in a row would be merged
    return root / "memory/notes/a.md"


@on_linux
@pytest.mark.parametrize("mishap", [move_the_folder, restore_a_backup, overflow_the_queue])
def test_a_watch_that_lost_track_is_made_up_for_and_renewed(watcher, root, mishap, monkeypatch):
    edit_in_place(note := mishap(root), "Staging is green.")
    assert watcher.search("green").count == 1
    monkeypatch.setattr(scan, "survey", None)
    edit_in_place(note, "Staging is mauve.")
    assert watcher.search("mauve").count == 1


@on_linux
def test_an_edit_that_another_processs_rebuild_missed_still_shows(watcher, root):
    stale = shutil.copytree(root / "index", root.with_name("stale"))
    edit_in_place(root / "memory/notes/a.md", "Staging is green.")
    assert watcher.search("green").count == 1
    name = (stale / "CURRENT").read_text()
    shutil.copytree(stale / name, root / "index" / f"{name}0")
    (root / "index/CURRENT").write_text(f"{name}0")
    assert watcher.search("green").count == 1


@on_linux
def test_a_reminder_that_overlooks_sessions_leaves_them_to_the_next_search(watcher, root):
    watcher.capture("one", [{"role": "user", "text": "The quokka build is slow."}])
    assert watcher.search("quokka").count == 1
    (session,) = (root / "sessions").rglob("*.md")
    edit_in_place(session, session.read_text().replace("quokka", "wombat"))
    watcher.remind("Is staging blue?")
    assert watcher.search("wombat").count == 1


def test_without_a_watch_requests_that_wait_together_share_a_scan(root, memory, monkeypatch):
    monkeypatch.setattr(watching, "is_on_network", lambda _: True)
    note = drop(root, "memory/a.md", "Staging is blue.")
    memory.context.watch_files()
    with memory.context.answering(time.monotonic() - 1):
        assert memory.search("blue").count == 1
        with monkeypatch.context() as patch:
            patch.setattr(scan, "survey", None)
            assert memory.search("blue").count == 1
    edit_in_place(note, "Staging is green.")
    assert memory.search("green").count == 1
