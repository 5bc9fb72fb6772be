"""Deleting, restoring and erasing a session with all that came of it."""

# ruff: noqa: F811
import pytest
from support import json_lines, snapshot
from support_hooks import Session, captured, session, shop  # noqa: F401
from support_server import limited_to
from support_sync import RULE, a, b, converge, decay, hand_over, holding, new_root, remote, work  # noqa: F401

from uams_hybrid import config
from uams_hybrid.errors import ForbiddenError, InvalidInputError
from uams_hybrid.grants import Grant


@pytest.fixture
def said(root, memory, shop, session):
    memory.add("I prefer short answers.", is_global=True)
    session.prompt(RULE)
    session.answer("Understood, Zebrafish is out.")
    Session(root, shop, name="two").prompt("Tidy the readme.")
    assert memory.rules(project_path=shop).rules[0].state == "saved"


@pytest.mark.usefixtures("said")
def test_a_session_is_previewed_deleted_and_restored_as_a_whole(root, memory, shop):
    before = snapshot(root / "sessions") | snapshot(root / "memory")
    assert (memory.delete(session="on").outcome, memory.delete(session="on").count) == ("preview", 3)
    with pytest.raises(InvalidInputError):
        memory.delete(session="one", author="claude", yes=True)
    assert memory.delete(session="one", yes=True).session == "one"
    assert memory.search("Zebrafish", project_path=shop).count == 0
    assert not any(b'"one"' in data for path, data in told_files().items() if path.suffix == ".jsonl")
    assert captured(memory, shop) == ["user: Tidy the readme."]
    assert memory.restore("one").count == 3
    assert snapshot(root / "sessions") | snapshot(root / "memory") == before
    assert memory.told("one").count == 1


def told_files():
    return snapshot(config.user_cache_folder() / "hooks/told")


@pytest.mark.slow
@pytest.mark.usefixtures("said")
@pytest.mark.parametrize("deleted_first", ["nothing", "a turn", "all"])
def test_an_erased_session_is_nowhere_and_no_transcript_brings_it_back(memory, shop, tmp_path, deleted_first):
    decay(memory)
    if deleted_first == "a turn":
        memory.delete(memory.search("understood", project_path=shop)[0].entry_id)
    elif deleted_first == "all":
        memory.delete(session="one", yes=True)
    memory.delete(session="one", hard=True, yes=True)
    line = {"type": "user", "sessionId": "one", "cwd": str(shop), "timestamp": "2026-01-02T03:04:05Z"}
    texts = ("Before the hooks ran: Zebrafish called.", RULE)
    lines = [line | {"uuid": text, "message": {"role": "user", "content": text}} for text in texts]
    memory.import_files(json_lines(tmp_path / "one.jsonl", lines))
    assert holding(memory, "zebrafish") == []
    assert not any(b'"one"' in data for data in told_files().values())
    assert captured(memory, shop) == ["user: Tidy the readme."]
    assert memory.health().healthy


@pytest.mark.slow
@pytest.mark.parametrize("sends_sessions", [False, True])
def test_an_erasure_reaches_the_turns_that_only_another_clone_has(a, b, remote, shop, sends_sessions):
    work(a, shop, "monday", "Draft the Zebrafish contract.")
    a.sync(remote, sessions=sends_sessions)
    b.sync(remote)
    work(a, shop, "monday", RULE)
    assert a.rules(learn=True, project_path=shop).saved_ids
    b.delete(session="monday", hard=True, yes=True)
    hand_over(b, a, remote)
    b.sync()
    assert holding(a, "zebrafish") == holding(b, "zebrafish") == []


def test_on_a_server_a_user_deletes_only_their_own_session(memory):
    ann, bo = (limited_to(memory, Grant(user, "write")) for user in ("ann", "bo"))
    ann.capture("monday", [{"role": "user", "text": "Draft the contract."}])
    with pytest.raises(ForbiddenError):
        bo.delete(session="monday", yes=True)
    assert ann.delete(session="monday", yes=True).count == 1
    assert ann.restore("monday").count == 1
