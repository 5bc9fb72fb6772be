"""What is easy to break on Windows: files that are open or read-only, and the many spellings of a path."""

import sys
import threading
from pathlib import Path

import pytest
from support import bodies, drop, snapshot
from support_hooks import Session, captured, repository
from support_mcp import call, connected
from support_server import Served

from uams_hybrid import Memory
from uams_hybrid.server.answers import outward
from uams_hybrid.store import git
from uams_hybrid.store.checkouts import folder_key

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has these spellings of a path")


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


def test_a_knowledge_base_with_a_read_only_document_can_be_erased(root, memory):
    memory.kb.create("books")
    drop(root, "kb/books/door.md", "The code is zebrafish.").chmod(0o444)
    memory.kb.remove("books", hard=True, yes=True)
    assert holding(root, "zebrafish") == []


def test_a_git_in_the_working_directory_is_not_run(home):
    drop(home, "git.exe", "no program")
    assert git.run(home, "--version").startswith(b"git version")


def as_in_git_bash(path):
    return f"/{path.drive[0].lower()}{path.as_posix()[2:]}"


@on_windows
@pytest.mark.parametrize("spelled", [str, str.lower, lambda path: as_in_git_bash(Path(path))])
def test_an_edit_is_stored_as_on_other_systems(root, memory, tmp_path, spelled):
    shop = repository(tmp_path / "Shop")
    (session := Session(root, shop)).prompt("Round the totals to whole cents.")
    session.tool("Write", {"file_path": spelled(str(shop / "app/main.py"))})
    assert captured(memory, shop)[1:] == ["edit: app/main.py"]
    assert memory.search(file="app\\main.py", project_path=shop).count == 1


@on_windows
def test_a_command_that_names_an_excluded_file_as_git_bash_does_is_not_stored(root, memory, tmp_path):
    session = Session(root, shop := repository(tmp_path / "shop"))
    drop(tmp_path, "secret/.no-uams", "")
    for name in ("secret", "open"):
        command = f"cat {as_in_git_bash(tmp_path / name / 'key.txt')}"
        session.tool("Bash", {"command": command}, "PostToolUseFailure", error=f"denied: {name}")
    assert [text.rpartition(" ")[2] for text in captured(memory, shop)] == ["open"]


def test_a_clone_by_a_file_url_has_the_key_of_its_source(tmp_path):
    source, clone = repository(tmp_path / "first"), repository(tmp_path / "second")
    drop(clone, ".git/config", f'[remote "origin"]\nurl = {source.as_uri()}\n')
    assert folder_key(clone) == folder_key(source)


@pytest.mark.parametrize("spelled", [str, Path.as_posix])
def test_a_server_hides_its_folders_in_either_spelling(root, home, spelled):
    answer = {"paths": [spelled(root / "uams.toml"), spelled(home / "shop")]}
    assert outward(root, answer) == {"paths": ["uams.toml", "~/shop"]}
