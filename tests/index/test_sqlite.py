"""The index with an old SQLite, and in a folder on the network."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from support import bodies, drop

from uams_hybrid import Memory
from uams_hybrid.errors import StorageError
from uams_hybrid.index.semantic.vectors import VectorCache
from uams_hybrid.store import files

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's table of mounts")


@pytest.mark.parametrize("version", ["3.7.17", "3.22.0", "3.23.1"])
def test_an_sqlite_that_is_too_old_is_named(memory, monkeypatch, version):
    monkeypatch.setattr(sqlite3, "sqlite_version", version)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    for use in (lambda: memory.search("anything"), lambda: memory.write("Title", "Body."), memory.health):
        with pytest.raises(StorageError, match=rf"SQLite \({version}\) is older than 3.24"):
            use()


def mount_as(kind, root, monkeypatch):
    device = os.stat(root).st_dev
    mine = f"{os.major(device)}:{os.minor(device)}"
    lines = f"20 1 999:1 / / rw - ext4 a rw\n31 20 {mine} / /mnt/a\\040b rw shared:7 - {kind} host:/ rw\n"
    monkeypatch.setattr(files, "_MOUNT_TABLE", drop(root.parent, "mountinfo", lines))


def mode_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


@on_linux
@pytest.mark.parametrize(
    ("kind", "mode"),
    [("nfs4", "delete"), ("cifs", "delete"), ("fuse.sshfs", "delete"), ("ext4", "wal"), ("fuseblk", "wal")],
)
def test_only_a_local_disk_gets_wal(root, monkeypatch, kind, mode):
    mount_as("ext4", root, monkeypatch)
    with Memory.open(root) as memory:
        old = memory.write("Port", "Staging is on 8443.").entry_id
    mount_as(kind, root, monkeypatch)
    with Memory.open(root) as memory, Memory.open(root) as other:
        memory.write("Port", "Staging is on 9443.", supersedes=[old])
        found = other.search("staging")
        assert (bodies(found), found.warnings) == (["Staging is on 9443."], ())
    VectorCache(root / "index" / "vectors" / "cache.sqlite").close()
    assert [mode_of(path) for path in root.glob("index/*/*.sqlite")] == [mode, mode]
