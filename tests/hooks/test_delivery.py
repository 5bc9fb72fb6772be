"""Where a hook's turns go: not at all, to the right project, or into the outbox."""

# ruff: noqa: F811

import errno
import json
import math
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support import COMMAND, bodies, configure, drop
from support_hooks import SECRET, Session, captured, faults, hook_command, repository, session, shop  # noqa: F401
from support_windows import posix_only

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.hooks import delivery, outbox
from uams_hybrid.store.root import Root


def test_opting_out(root, memory, shop, session, tmp_path):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    configure(root, "capture", exclude=["*.env", "secrets/", f"{tmp_path.as_posix()}/clients/*"])
    drop(shop, "vendor/.no-uams", "")
    drop(tmp_path, "clients/acme/src/a.py", "")
    for folder in (shop / "vendor", tmp_path / "clients/acme/src"):
        silent = Session(root, folder, name=folder.name)
        assert (silent.start(), silent.prompt("Tell me the language to use")) == ("", "")
    assert not list(root.glob("sessions/**/*.md"))
    for path in ("prod.env", "app/secrets/key.txt", "vendor/lib.c", "app/main.py"):
        session.tool("Write", {"file_path": str(shop / path)})
        session.tool("Bash", {"command": f"cat '{path}'"}, "PostToolUseFailure", error="denied")
    assert captured(memory, shop) == ["edit: app/main.py", "failed: cat 'app/main.py'\ndenied"]
    configure(root, "capture", enabled=False)
    session.answer("More")
    assert len(captured(memory, shop)) == 2


def test_an_opt_out_follows_the_session_and_the_repository(root, shop, tmp_path, monkeypatch):
    git = ["git", "-C", shop, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "x"], check=True)
    subprocess.run([*git, "worktree", "add", "--quiet", tmp_path / "tree"], check=True)
    drop(shop, ".no-uams", "")
    other = repository(tmp_path / "other")
    Session(root, tmp_path / "tree").answer("In a worktree")
    Session(root, other, "cursor").send(
        "afterAgentResponse", text="Two", workspace_roots=[str(other), str(shop)]
    )
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop))
    Session(root, other).answer("After a change of folder")
    assert not list(root.glob("sessions/**/*.md"))
    (shop / ".no-uams").unlink()
    Session(root, tmp_path / "tree").answer("In a worktree")
    assert list(root.glob("sessions/**/*.md"))


def test_a_mistake_in_the_exclusions_captures_nothing(root, memory, shop):
    configure(root, "capture", exclude=[1])
    Session(root, shop).answer("Private, perhaps")
    assert captured(memory, shop) == []
    assert "exclude in [capture]" in faults()[0]


@pytest.mark.parametrize(
    "setting",
    [
        "brief_tokens",
        "prompt_tokens",
        pytest.param("resident_seconds", marks=posix_only("Windows has no resident")),
    ],
)
def test_a_mistake_in_a_number_loses_no_turn(root, memory, shop, setting, monkeypatch):
    monkeypatch.setattr(Root, "is_large", True)
    configure(root, "capture", **{setting: "lots"})
    session = Session(root, shop)
    with suppress(InvalidInputError):
        session.tool("Edit", {"file_path": str(shop / "cart.py")})
    with pytest.raises(InvalidInputError, match=setting):
        session.prompt("Move the cart.")
    assert captured(memory, shop) == ["edit: cart.py", "user: Move the cart."]


@pytest.mark.usefixtures("shop")
def test_nothing_crosses_between_projects(root, memory, tmp_path):
    code = tmp_path / "code"
    code.mkdir()
    Session(root, code, name="above").prompt("Tidy up all my repositories please")
    first, second = (Session(root, repository(code / name), name=name) for name in ("a", "b"))
    first.prompt("The marker of this project is purple-41")
    first.answer("Noted: the marker of this project is purple-41.")
    memory.write("Marker", "purple-41", memory_type="decision", subject="marker", project_path=code / "a")
    memory.tasks.add("Paint it purple-41", project_path=code / "a")
    assert second.start() + second.prompt("What is the marker of this project?") == ""
    assert "purple-41" not in str(memory.search("marker", project_path=code / "b"))
    assert "purple-41" in Session(root, code / "a" / "src", name="later").start()


def test_a_busy_root_delays_a_turn_without_losing_it(root, memory, shop, session, monkeypatch):
    session.answer("One")
    monkeypatch.setattr(delivery, "_LOCK_WAIT_SECONDS", 0.01)
    with memory.context.root.changing(), ThreadPoolExecutor() as pool:
        pool.submit(session.answer, f"Two {SECRET}").result()
    (waiting,) = outbox.waiting(str(root))
    assert SECRET not in waiting.read_text()
    session.answer("Three")
    assert captured(memory, shop) == ["assistant: One", "assistant: Two [masked]", "assistant: Three"]
    assert outbox.waiting(str(root)) == []


def test_a_turn_waits_out_a_full_disk_and_then_an_unplugged_drive(root, memory, shop, session, monkeypatch):
    def fill_up(descriptor, fsync=os.fsync):
        if os.path.samestat(os.fstat(descriptor), file.stat()):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    session.answer("One")
    (file,) = root.glob("sessions/**/*.md")
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", fill_up)
        session.answer("Two")
    assert captured(memory, shop) == ["assistant: One"]
    away = root.rename(root.with_name("unplugged"))
    session.answer("Away")
    away.rename(root)
    session.answer("Three")
    assert captured(memory, shop) == [f"assistant: {said}" for said in ("One", "Two", "Away", "Three")]


@pytest.mark.slow
def test_sessions_at_once_lose_nothing(root, memory, shop):
    sessions = [Session(root, shop, name=f"s{number % 2}", command=hook_command(root)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Session.answer, sessions, map(str, range(8))))
    sessions[0].answer("8")
    assert sorted(captured(memory, shop)) == [f"assistant: {number}" for number in range(9)]
    assert len(memory.status().registered_projects) == 1


@pytest.mark.slow
def test_the_first_capture_makes_the_default_root(home, shop, uams):
    Session(None, shop, command=[*COMMAND, "hook"]).answer("A first answer")
    found = subprocess.check_output([*COMMAND, "search", "first answer"], cwd=shop)
    assert bodies(json.loads(found)) == ["assistant: A first answer"]


@pytest.mark.parametrize(("error", "still_waiting"), [(InvalidInputError("no"), 0), (KeyError(), 1)])
def test_a_batch_that_fails_holds_up_no_other_and_is_dropped_only_if_refused(error, still_waiting):
    sent = []

    def send(batch):
        if batch["session"] == "bad":
            raise error
        sent.append(batch["session"])

    outbox.enqueue("queue", {"agent": "claude", "session": "bad"})
    outbox.flush("queue", send, {"agent": "claude", "session": "good"}, math.inf)
    assert (sent, len(outbox.waiting("queue")), len(faults())) == (["good"], still_waiting, 1)


def test_a_remote_that_is_added_during_a_session_is_noticed(memory, shop, session):
    session.answer("One")
    subprocess.run(["git", "-C", shop, "remote", "add", "origin", "https://example.com/shop"], check=True)
    session.answer("Two")
    (project,) = memory.status().registered_projects
    assert "example.com/shop" in project.repository_keys
