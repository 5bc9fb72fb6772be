"""The resident answers as a hook or a search would alone, and nothing depends on its being there."""

# ruff: noqa: F811
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import COMMAND, configure, eventually, resident_pid
from support_hooks import Session, captured, faults, hook_command, repository, shop  # noqa: F401
from support_windows import posix_only

from uams_hybrid.index import watching
from uams_hybrid.resident import client, process
from uams_hybrid.store import protocol
from uams_hybrid.store.root import Root

pytestmark = [pytest.mark.slow, posix_only("Windows has no resident")]

QUESTION = "Which database do the orders live in?"
# It prints whether the index was opened in its own process.
SEARCH = (
    "import atexit, sys; from uams_hybrid import cli;"
    "atexit.register(lambda: print('tantivy' in sys.modules, file=sys.stderr)); cli.main()"
)


@pytest.fixture
def note(root, memory, shop):
    """A note in a root that is large."""
    memory.register_project(shop, project_id="shop")
    entry = memory.write("Orders database", "The orders live in PostgreSQL.", project_id="shop").entry
    memory.capture("old", [{"role": "user", "text": f"{n} {'é' * 90_000}"} for n in range(6)])
    memory.index(rebuild=True)
    assert Root(root).is_large
    return entry


@pytest.fixture
def session(root, shop, note):
    """A session whose start has left a resident."""
    started = Session(root, shop, command=hook_command(root))
    started.start()
    eventually(lambda: resident_pid(root))
    return started


def search(root, folder, *words):
    """Return the result, and whether the command had to read the root itself."""
    done = subprocess.run(
        [sys.executable, "-c", SEARCH, "--uams-root", root, "search", *words], capture_output=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr == b"True\n"


def reminder(root, folder, name, monkeypatch):
    """Return what a prompt is told by a hook that cannot open the root."""
    with monkeypatch.context() as patch:
        patch.setattr("uams_hybrid.hooks.delivery.Local._reader", None)
        (session := Session(root, folder, name=name)).start()
        return session.prompt(QUESTION)


def test_it_follows_edits_and_each_callers_folder(root, memory, shop, note, session, tmp_path, monkeypatch):
    configure(root, "capture", brief_tokens=0)
    old = resident_pid(root)
    session.prompt("Hello there.")  # which tells it of the new setting
    eventually(lambda: resident_pid(root) != old)
    session.prompt("Hello again.")
    eventually(lambda: resident_pid(root))
    assert "PostgreSQL" in reminder(root, shop, "before", monkeypatch)
    file = Path(note.path)
    file.write_text(file.read_text().replace("PostgreSQL", "Cassandra!"))
    told = reminder(root, shop, "after", monkeypatch)
    assert "Cassandra" in told and "PostgreSQL" not in told

    found, is_alone = search(root, shop, "Cassandra")
    assert ([hit["entryId"] for hit in found["entries"]], is_alone) == ([note.entry_id], False)
    assert found == json.loads(json.dumps(memory.search("Cassandra", project_path=shop).to_json()))
    found, is_alone = search(root, repository(tmp_path / "other"), "Cassandra")
    assert (found["count"], is_alone) == (0, False)

    refused = subprocess.run(
        [*COMMAND, "--uams-root", root, "search", "x", "--since", "?"], capture_output=True
    )
    assert refused.returncode == 2 and b"--since" in refused.stderr
    assert not search(root, shop, "Cassandra")[1]
    assert faults() == []


def test_where_it_cannot_watch_it_looks_at_every_file_each_time(root, shop, note, monkeypatch):
    monkeypatch.setattr(watching, "is_on_network", lambda _: True)
    configure(root, "index", scan_up_to=1)
    (resident := threading.Thread(target=process.stay, args=[str(root)], daemon=True)).start()
    arguments, file = {"query": "Cassandra", "project_id": "shop"}, Path(note.path)
    assert eventually(lambda: client.ask(Root(root), "search", arguments))["count"] == 0
    file.write_text(file.read_text().replace("PostgreSQL", "Cassandra!"))
    assert eventually(lambda: client.ask(Root(root), "search", arguments))["count"] == 1
    configure(root, "index", scan_up_to=2)  # it leaves when it hears of that
    eventually(lambda: not (client.ask(Root(root), "search", arguments) or resident.is_alive()))


def test_one_that_hangs_or_was_killed_is_done_without(root, memory, shop, session):
    pid = resident_pid(root)
    os.kill(pid, signal.SIGSTOP)
    try:
        found, is_alone = search(root, shop, QUESTION)
        assert "PostgreSQL" in found["entries"][0]["body"] and is_alone
    finally:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not resident_pid(root))
    memory.write("Staging port", "The staging server listens on port 8443.", project_id="shop")
    assert "8443" in session.prompt("Which port does the staging server listen on?")
    assert captured(memory, shop)[-1] == "user: Which port does the staging server listen on?"
    assert eventually(lambda: resident_pid(root)) != pid


def test_it_answers_nobody_without_its_token_and_leaves_after_an_erasure(root, memory, note, session):
    connection, token = client.endpoint_of(root).connect()
    request = {"method": "search", "arguments": {"query": "orders"}, "cwd": str(session.folder)}
    with connection, connection.makefile("rb") as stream:
        connection.settimeout(60)
        connection.sendall(
            protocol.encode(request | {"setup": client.setup_of(Root(root)), "token": token[1:]})
        )
        assert stream.read() == client.READY
    assert resident_pid(root)
    memory.delete(note.entry_id, hard=True)
    eventually(lambda: not client.endpoint_of(root).card.exists())


@pytest.mark.parametrize("seconds", [0, 0.5])
def test_it_stays_no_longer_than_it_is_told(root, shop, note, seconds):
    configure(root, "capture", resident_seconds=seconds)
    subprocess.run([sys.executable, "-m", "uams_hybrid.hooks.preparing", root, shop], check=True, timeout=120)
    assert client.endpoint_of(root).card.with_suffix(".lock").exists() == bool(seconds)
