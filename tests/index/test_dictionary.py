"""Compiling the dictionary takes seconds, so no writer is kept waiting for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from uams_hybrid import processes
from uams_hybrid.index import dictionary
from uams_hybrid.store.lock import is_held, locked


@pytest.fixture
def compilings(memory, monkeypatch, tmp_path):
    """Tell for each whether it was under the write lock."""
    compiled, were_locked = dictionary.table_path().read_bytes(), []

    def compile_table(path, _):
        were_locked.append(is_held(memory.context.root.write_lock))
        path.write_bytes(compiled)

    monkeypatch.setenv("UAMS_DICTIONARY", str(tmp_path / "new.sqlite"))
    monkeypatch.setattr(dictionary, "_compile", compile_table)
    monkeypatch.setattr(processes, "start_detached", lambda *_: None)
    memory.write("Port", "The staging server's port is 8080.")
    return were_locked


def test_the_first_write_in_a_second_language_compiles_it_before_taking_the_lock(memory, compilings):
    assert compilings == []
    assert memory.write("端口", "staging 服务器的端口是 9090。").conflicts
    assert compilings == [False]


def test_whoever_holds_the_lock_goes_without_it(memory, compilings):
    with memory.context.root.changing():
        assert memory.write("端口", "staging 服务器的端口是 9090。").outcome == "accepted"
    assert compilings == []


def test_a_write_does_not_wait_while_someone_else_compiles_it(memory, monkeypatch, tmp_path):
    monkeypatch.setenv("UAMS_DICTIONARY", str(tmp_path / "new.sqlite"))
    monkeypatch.setattr(processes, "start_detached", lambda *_: None)
    memory.write("Port", "The staging server's port is 8080.")
    with ThreadPoolExecutor() as pool, locked(tmp_path / "new.lock", 0):
        written = pool.submit(memory.write, "端口", "staging 服务器的端口是 9090。")
        assert written.result(timeout=20).outcome == "accepted"
