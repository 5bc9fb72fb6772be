"""The quick form of the fault harness (docs/durability.md), and moments that it meets only by chance."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from support import bodies, drop, eventually
from support_hooks import Session, captured

from uams_hybrid import Memory
from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.index import index as index_module
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.index.view import View
from uams_hybrid.store.lock import locked

CHECKOUT = Path(__file__).resolve().parent.parent


@pytest.mark.parametrize(
    ("part", "figure", "least"),
    [
        ("kills", "killed inside", 8),
        pytest.param("crowd", "supersessions", 2, marks=pytest.mark.long),
        ("damage", "kinds of damage", 24),
        pytest.param("mishaps", "torn logs", 3, marks=pytest.mark.long),
        pytest.param("churn", "lowest R@10", 0.5, marks=pytest.mark.long),
    ],
)
@pytest.mark.slow
def test_the_harness_finds_no_fault(part, figure, least):
    if sys.platform == "win32" and part in ("damage", "mishaps"):
        pytest.skip("it damages files that are in use, and needs the limits and modes of POSIX")
    command = [sys.executable, "-m", "eval.faults", part, "--quick"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[figure] >= least


def in_thread(work):
    """Run `work` with locks and an index of its own."""
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    thread.join()
    return results[0]


def stop_between_commits(patch):
    commit = Bm25Index.commit

    def commit_and_fail(self):
        commit(self)
        raise Bm25Error("stopped")

    patch.setattr(Bm25Index, "commit", commit_and_fail)


def test_half_a_commit_is_undone_without_a_rebuild(root, memory, monkeypatch):
    kept = memory.write("A", "note one").entry_id
    memory.kb.create("books")
    drop(root, "kb/books/old.md", "first chapter")
    assert bodies(memory.search("chapter", kb="books")) == ["first chapter"]
    build = (root / "index/CURRENT").read_text()

    # The changes are taken back in the files too, so only the catalog can tell what BM25 now lacks.
    with monkeypatch.context() as patch:
        stop_between_commits(patch)
        path = Path(memory.get(kept).path)
        content = path.read_bytes()
        path.unlink()
        (root / "kb/books/old.md").unlink()
        passing = [drop(root, "memory/passing.md", "ghost"), drop(root, "kb/books/passing.md", "ghost")]
        changed = [path, root / "kb/books/old.md", *passing]
        memory.context.index.record([file.relative_to(root).as_posix() for file in changed])
    path.write_bytes(content)
    drop(root, "kb/books/old.md", "first chapter")
    for file in passing:
        file.unlink()

    memory.write("B", "note two")
    assert sorted(bodies(memory.search("note"))) == ["note one", "note two"]
    assert bodies(memory.search("chapter", kb="books")) == ["first chapter"]
    assert (len(memory.search("ghost")), len(memory.search("ghost", kb="books"))) == (0, 0)
    assert memory.health().healthy
    assert (root / "index/CURRENT").read_text() == build


def test_a_search_between_a_writers_commits_finds_the_memory_that_is_being_changed(root, memory, monkeypatch):
    entry_id = memory.write("A", "note one").entry_id
    pins = [lambda: memory.pin(entry_id)]

    def view_after_a_pin(*arguments, **options):
        with monkeypatch.context() as patch:
            stop_between_commits(patch)
            while pins:
                in_thread(pins.pop())
        return View(*arguments, **options)

    monkeypatch.setattr(index_module, "View", view_after_a_pin)
    assert bodies(Memory.open(root).search("note")) == ["note one"]


def test_what_is_saved_during_a_rebuild_is_found_even_behind_a_busy_writer(root, memory, monkeypatch):
    monkeypatch.setattr(index_module, "_READER_WAIT_SECONDS", 0.05)
    memory.write("A", "note one")
    writes = [lambda: memory.write("B", "note two")]
    Memory.open(root, progress=lambda *_: writes and in_thread(writes.pop())).context.index.rebuild()
    assert not writes
    with locked(root / ".locks" / "write.lock", 1):
        found = in_thread(lambda: memory.search("note"))
    assert (sorted(bodies(found)), found.warnings) == (["note one", "note two"], ())


def test_a_disk_that_fills_in_the_middle_of_a_log_line_is_reported(tmp_path):
    pytest.importorskip("resource")
    code = """
import pathlib, resource, sys
from uams_hybrid.store.files import append_line
resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))
append_line(pathlib.Path(sys.argv[1]), "a line that does not fit")
"""
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, tmp_path / "log"], capture_output=True, text=True
    )
    assert "StorageError: cannot write" in done.stderr


def test_a_lock_that_was_waited_for_keeps_others_out_until_it_is_released(tmp_path):
    path = tmp_path / "lock"

    def is_free(seconds):
        with suppress(LockTimeoutError), locked(path, seconds):
            return True
        return False

    def wait_and_hold():
        with locked(path, 60):
            return in_thread(lambda: is_free(0))

    with ThreadPoolExecutor() as pool, locked(path, 0):
        waiter = pool.submit(wait_and_hold)
        assert not in_thread(lambda: is_free(0.1))
    assert (waiter.result(), is_free(60)) == (False, True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the system's queue in /proc")
def test_those_who_wait_for_a_lock_get_it_in_their_order_and_one_who_gave_up_keeps_nobody_out(tmp_path):
    path, order = tmp_path / "lock", []

    def take(number):
        with locked(path, 60):
            order.append(number)

    def waiting():
        lines = Path("/proc/locks").read_text().splitlines()
        return sum("->" in line and f":{path.stat().st_ino} " in line for line in lines)

    threads = [threading.Thread(target=take, args=[number]) for number in range(6)]
    with locked(path, 0):
        with ThreadPoolExecutor() as pool, pytest.raises(LockTimeoutError):
            pool.submit(locked(path, 0.01).__enter__).result()
        eventually(lambda: waiting() == 1)
        for ahead, thread in enumerate(threads, 1):
            thread.start()
            eventually(lambda ahead=ahead: waiting() > ahead)
    for thread in threads:
        thread.join()
    assert order == list(range(6))


def test_a_hook_that_runs_out_of_time_keeps_its_turn_for_the_next(root, memory, home):
    program = """
import sys, time
from uams_hybrid import hooks
from uams_hybrid.hooks.delivery import Local
sleep, hooks.time.sleep = time.sleep, lambda _: stuck.acquire()
(stuck := hooks._thread.allocate_lock()).acquire()
Local.capture = lambda *_: (stuck.release(), sleep(60))
hooks.main(["--uams-root", sys.argv[1]])
"""
    Session(root, home, command=[sys.executable, "-c", program, str(root)]).answer("The first answer")
    assert captured(memory, home) == []
    Session(root, home).answer("The second answer")
    assert captured(memory, home) == ["assistant: The first answer", "assistant: The second answer"]
