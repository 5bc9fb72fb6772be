"""Read-only and unreadable files, met by a process that has no privilege to ignore permissions."""

import ctypes
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import bodies, drop, snapshot

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="drops privileges the Linux way"),
]

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2


def _drop_privileges():
    if os.geteuid() == 0:
        for capability in (CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH):
            assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0


PLAIN_USER = {"preexec_fn": _drop_privileges}


@contextmanager
def without(bits, *paths):
    modes = {path: path.stat().st_mode for path in paths}
    for path, mode in modes.items():
        path.chmod(mode & ~bits)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def test_a_read_only_root_is_searched_through_the_users_cache_and_refuses_changes(root, memory, uams, home):
    memory.write("Port", "The port is 8080.")
    memory.close()
    drop(root, "memory/later.md", "Another port, never indexed.")
    lines = drop(home, "in.jsonl", '{"text": "x"}')
    before = snapshot(root)
    with without(0o222, root, *root.rglob("*")):
        assert uams("search", "port", **PLAIN_USER)["count"] == 2
        assert uams("health", **PLAIN_USER)["healthy"]
        for change in (
            ["write", "--title", "T", "--body", "B"],
            ["register-project", "--project-path", "."],
            ["import", lines],
            ["health", "--repair"],
            ["init"],
        ):
            assert "read-only" in uams.refused(*change, **PLAIN_USER)
    assert snapshot(root) == before
    assert list(home.glob(".cache/uams/roots/*/index/CURRENT"))


def test_a_read_only_entries_folder_refuses_the_write(root, uams):
    with without(0o222, root / "memory/global/entries"):
        assert "read-only" in uams.refused("write", "--title", "T", "--body", "B", **PLAIN_USER)
    assert uams("audit")["events"][0]["reason"] == "read-only"


def test_a_write_that_cannot_be_audited_is_saved_and_says_so(root, uams):
    (root / "audit").mkdir()
    with without(0o222, root / "audit"):
        assert "audit log" in uams("write", "--title", "T", "--body", "B", **PLAIN_USER)["warnings"][0]
    assert bodies(uams("read")) == ["B"]


@pytest.mark.parametrize("hidden", ["memory/private", "memory/private/b.md"])
def test_what_cannot_be_read_is_not_taken_for_deleted(root, uams, hidden):
    drop(root, "memory/a.md", "note open")
    file = drop(root, "memory/private/b.md", "note closed")
    uams("index")
    with without(0o777, root / hidden):
        indexed, found = uams("index", **PLAIN_USER), uams("search", "note", **PLAIN_USER)
        assert indexed["entryCount"] == found["count"] == 2
        assert str(Path(hidden)) in found["warnings"][0]
        assert uams("health", **PLAIN_USER)["issues"][0].startswith(f"unreadable: {hidden}")
    file.write_text("note reopened")
    found = uams("search", "reopened", **PLAIN_USER)
    assert (bodies(found), found["warnings"]) == (["note reopened"], [])
