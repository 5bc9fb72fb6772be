"""Two roots and a bare repository between them."""

import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import snapshot

from uams_hybrid import Memory

SHARED = ("memory", "sessions", "tasks", "digests", "trash", "kb", "registry", "uams.toml")
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def git(folder, *arguments, feed=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, input=feed, capture_output=True, check=True
    )
    return done.stdout.decode(errors="replace").strip()


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "--template=", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def new_root(tmp_path):
    opened = []

    def make(name, **options):
        Memory.init(tmp_path / name / "记忆 库", **options)
        opened.append(Memory.open(tmp_path / name / "记忆 库", identity=name))
        return opened[-1]

    yield make
    for memory in opened:
        memory.close()


@pytest.fixture
def a(new_root):
    return new_root("ada")


@pytest.fixture
def b(new_root):
    return new_root("bo")


def shared_files(memory):
    files = snapshot(memory.root).items()
    return {path: data for path, data in files if path.parts[0] in SHARED and not path.name.startswith(".")}


def hand_over(a, b, remote):
    a.sync(remote)
    return b.sync(remote)


def converge(a, b, remote):
    """Sync until both have everything, and return the result of the sync that merged."""
    merged = hand_over(a, b, remote)
    a.sync()
    first, second = shared_files(a), shared_files(b)
    differing = {path for path in first | second if first.get(path) != second.get(path)}
    assert not differing, {path: (first.get(path), second.get(path)) for path in differing}
    assert not any(b"<<<<<<<" in data for data in shared_files(a).values())
    return merged


def edit(memory, entry_id, old, new):
    file = Path(memory.origin(entry_id).path)
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def texts(memory, **scope):
    return sorted(entry.body for entry in memory.read(originals=True, **scope).entries)


def all_objects(repository):
    return git(repository, "cat-file", "--batch-all-objects", "--batch")


def holding(memory, text):
    files = snapshot(memory.root).items()
    return [path for path, data in files if path.parts[0] != ".git" and text.lower().encode() in data.lower()]


def id_of(memory, word):
    return memory.search(word)[0].entry_id


RULE = "Never hire anyone from Zebrafish Industries."


def work(memory, shop, session, said):
    turns = [("user", said), ("edit", "a.py"), ("assistant", "It is half done.")]
    memory.capture(session, [{"role": role, "text": text} for role, text in turns], project_path=shop)


def decay(memory):
    with Memory.open(memory.root, clock=lambda: datetime.now(UTC) + timedelta(days=900)) as later:
        assert later.decay(apply=True).outcome == "applied"
