"""What is easy to break on Windows, which neither replaces nor removes an open or read-only file."""

import threading

import pytest
from support import bodies, drop, snapshot
from support_mcp import call, connected
from support_server import Served

from uams_hybrid import Memory
from uams_hybrid.store import git


def holding(root, text):
    return [path for path, data in snapshot(root).items() if text.encode() in data]


def test_an_erasure_removes_the_indexes_that_idle_readers_have_open(root, memory):
    entry_id = memory.write("Door", "The code is zebrafish.").entry_id
    with Memory.open(root) as early, Memory.open(root) as late:
        assert early.search("zebrafish").count == 1
        memory.index(rebuild=True)
        assert late.search("zebrafish").count == 1
        assert memory.delete(entry_id, hard=True).warnings == ()
        assert holding(root, "zebrafish") == []
        assert early.search("zebrafish").count == late.search("zebrafish").count == 0


@pytest.mark.anyio
@pytest.mark.slow
async def test_an_erasure_leaves_nothing_while_an_agent_and_a_server_run(root, memory):
    entry_id = memory.write("Door", "The code is zebrafish.").entry_id
    memory.write("Gate", "The code is axolotl.")
    (server := Served(root)).start()

    async def found():
        served = server.request("POST", "/api/search", server.token(), {"query": "code"}).json
        return [sorted(bodies(result)) for result in (served, await call(agent, "search", query="code"))]

    try:
        async with connected(root) as agent:
            assert await found() == [["The code is axolotl.", "The code is zebrafish."]] * 2
            assert memory.delete(entry_id, hard=True).warnings == ()
            assert holding(root, "zebrafish") == []
            assert await found() == [["The code is axolotl."]] * 2
    finally:
        server.kill()


def test_a_commit_that_meets_a_reader_of_the_index_causes_no_rebuild(root, memory):
    memory.write("A", "note one")
    build = (root / "index/CURRENT").read_text()
    with open(root / "index" / build / "bm25/meta.json", "rb") as reader:
        drop(root, "memory/two.md", "note two")
        threading.Timer(0.3, reader.close).start()
        found = memory.search("note")
    assert (sorted(bodies(found)), found.warnings) == (["note one", "note two"], ())
    assert (root / "index/CURRENT").read_text() == build


def test_a_note_that_is_marked_read_only_can_be_changed_and_erased(root, memory):
    note = drop(root, "memory/door.md", "The code is zebrafish.")
    note.chmod(0o444)
    entry_id = memory.search("zebrafish")[0].entry_id
    memory.pin(entry_id)
    assert memory.get(entry_id).pinned and not note.stat().st_mode & 0o222
    memory.delete(entry_id, hard=True)
    assert holding(root, "zebrafish") == []


def test_a_git_in_the_working_directory_is_not_run(home):
    drop(home, "git.exe", "no program")
    assert git.run(home, "--version").startswith(b"git version")
