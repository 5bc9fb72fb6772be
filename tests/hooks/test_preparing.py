"""A brief is prepared after an answer and kept, and yet never outlives what it rests on."""

# ruff: noqa: F811
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from support import eventually, snapshot
from support_hooks import Session, hook_command, repository, shop  # noqa: F401

from uams_hybrid import Memory, processes
from uams_hybrid.conflicts import finder
from uams_hybrid.hooks import preparing
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.handling import handle
from uams_hybrid.hooks.state import State
from uams_hybrid.index.index import Index
from uams_hybrid.search import last_word
from uams_hybrid.sessions import brief as briefs
from uams_hybrid.sessions import current_work
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now


@pytest.fixture
def decided(memory, shop):
    memory.register_project(shop, project_id="shop")
    options = {"memory_type": "decision", "subject": "orders", "project_id": "shop"}
    entry = memory.write("Orders", "Orders live in PostgreSQL.", **options).entry
    assert "PostgreSQL" in brief(memory)
    return entry


def brief(memory):
    return memory.brief(project_id="shop").text


def test_a_brief_is_kept_while_only_other_projects_change(memory, decided, tmp_path, monkeypatch):
    before = brief(memory)
    memory.capture(
        "one", [{"role": "user", "text": "Fix the cart."}], project_path=repository(tmp_path / "b")
    )
    monkeypatch.setattr(briefs, "_lasting_sections", pytest.fail)
    monkeypatch.setattr(briefs, "_work_sections", pytest.fail)
    assert brief(memory) == before


def test_a_kept_brief_follows_edits_rules_of_other_projects_and_deletions(root, memory, decided, tmp_path):
    file = Path(decided.path)
    file.write_text(file.read_text().replace("PostgreSQL", "Cassandra!"))
    assert "Cassandra" in brief(memory)
    rule = [{"role": "user", "text": "In all my projects, always write commit messages in English."}]
    memory.capture("one", rule, project_path=repository(tmp_path / "b"))
    assert "commit messages" in brief(memory)
    memory.delete(decided.entry_id, hard=True)
    assert not any(b"Cassandra" in content for content in snapshot(root / "index").values())
    assert "Cassandra" not in brief(memory)


def test_a_kept_brief_follows_the_clock(root, decided):
    now = utc_now()
    with Memory.open(root, clock=lambda: now, identity="codex") as memory:
        task = memory.tasks.add("Move the cart", project_id="shop").task
        memory.tasks.claim(task.entry_id, lease=10)
        options = {"memory_type": "decision", "subject": "freeze", "project_id": "shop"}
        memory.write("Freeze", "Deploys are frozen.", valid_until=now + timedelta(minutes=30), **options)
        for claimed, frozen in ((True, True), (False, True), (False, False)):
            assert ("claimed by codex" in brief(memory), "frozen" in brief(memory)) == (claimed, frozen)
            now += timedelta(minutes=20)


def test_a_damaged_memo_is_worked_out_again(root, memory, decided):
    before = brief(memory)
    memos = list(root.glob("index/*/memos/*"))
    assert any(b"PostgreSQL" in file.read_bytes() for file in memos)
    for file in memos:
        file.write_bytes(file.read_bytes().replace(b"PostgreSQL", b"Postgres!!"))
    assert brief(memory) == before


def test_a_hook_that_gives_up_leaves_the_brief_to_another_process(root, shop, monkeypatch):
    started, deadline = [], Deadline(6)
    monkeypatch.setattr(processes, "start_detached", lambda *command, cwd: started.append(command))
    handle(Session(root, shop).payload("SessionStart"), "claude", {"--uams-root": str(root)}, deadline)
    assert not deadline.should_prepare
    deadline.give_up("claude")
    assert started == [(preparing.__name__, root, str(shop))]


@pytest.mark.slow
def test_after_a_long_session_the_next_start_only_reads_what_was_prepared(root, shop):
    session = Session(root, shop)
    session.prompt("Move the cart to Redis.")
    for number in range(20):
        session.answer(f"Step {number}. " + "The cart has one more field now. " * 170)
    Session(root, shop, command=hook_command(root)).answer("The cart is in Redis now.")
    eventually(lambda: any(b"Redis now" in file.read_bytes() for file in root.glob("index/*/memos/*")))
    preparing.prepare(str(root), str(shop))  # waits for the one at work
    program = (
        "import sys; from uams_hybrid.hooks.handling import Deadline, handle;"
        "print(handle(sys.stdin.buffer.read(), 'claude', {'--uams-root': sys.argv[1]}, Deadline(3600)));"
        "print(*sys.modules)"
    )
    payload = Session(root, shop, name="two").payload("SessionStart")
    told, loaded = subprocess.check_output([sys.executable, "-c", program, root], input=payload).split(
        b"\n", 1
    )
    assert b"The cart is in Redis now." in told
    heavy = ("index.updater", "sessions.current_work", "sessions.updates", "changes.editor")
    assert {f"uams_hybrid.{name}" for name in heavy}.isdisjoint(loaded.decode().split())


def test_a_rule_taken_back_in_this_session_is_not_brought_up_from_an_earlier_one(root, memory, shop):
    Session(root, shop, name="earlier").prompt("From now on, never run migrations on Fridays.")
    memory.index()

    def reminder():
        return memory.remind("Run the migrations on Fridays", session="now", project_path=shop).text

    assert "never run migrations" in reminder()
    Session(root, shop, name="now").prompt("You can run migrations on Fridays again.")
    memory.index()
    assert "never run migrations" not in reminder()


def test_long_work_is_prepared_as_it_goes_and_then_at_each_answer(root):
    state, edits = State(), [{"role": "edit", "text": "x" * 400}] * 150
    events = [(edits[:1], True), (edits, False), (edits, False), (edits[:1], False), (edits[:1], True)]
    due = [preparing.is_due(Root(root), turns, state, is_answer=is_answer) for turns, is_answer in events]
    assert due == [False, False, True, False, True]


def test_a_brief_looks_for_later_words_only_among_what_is_new(memory, shop, monkeypatch):
    old, news = "let's go with Huey for background jobs", "Jobs now run on Dramatiq, and Huey is removed."
    memory.register_project(shop, project_id="shop")
    memory.add(old, project_id="shop")
    assert old in brief(memory)
    with monkeypatch.context() as patch:
        patch.setattr(last_word, "last_word", None)
        patch.setattr(current_work, "current_work", None)
        memory.write("Lunch", "The canteen opens at noon.", project_id="shop")
        assert old in brief(memory)
        assert old in memory.brief(project_id="shop", subagent=True, budget=600).text
    update = memory.write("Jobs", news, project_id="shop").entry_id
    for change, is_replaced in ((None, True), (memory.delete, False), (memory.restore, True)):
        if change:
            change(update)
        assert (old in brief(memory), news in brief(memory)) == (not is_replaced, is_replaced)


def test_a_new_memory_is_compared_with_those_of_an_earlier_brief(memory, decided, monkeypatch):
    monkeypatch.setattr(briefs, "_ALWAYS_COMPARED", 0)
    for text in ("The API listens on port 8080.", "Lunch is at noon.", "The wiki has the runbook."):
        memory.write(text[:9], text, project_id="shop")
    assert "Open conflicts" not in brief(memory)
    monkeypatch.setattr(finder, "find_conflicts", None)
    rival = memory.write("The API l", "The API listens on port 9090.", project_id="shop").entry_id
    assert "9090" in brief(memory).partition("Open conflicts")[2]
    memory.delete(rival)
    assert "Open conflicts" not in brief(memory)


def test_a_kept_brief_leaves_out_what_was_removed_while_a_writer_holds_up_the_index(
    memory, decided, monkeypatch
):
    monkeypatch.setattr(Index, "_refresh", lambda *_, **__: False)
    Path(decided.path).unlink()
    assert "PostgreSQL" not in brief(memory)


def test_in_a_large_root_a_start_leaves_the_saving_of_rules_to_another_process(
    root, memory, shop, monkeypatch
):
    rule, started = "From now on, never run migrations on Fridays.", []
    memory.capture("one", [{"role": "user", "text": rule}], project_path=shop)
    monkeypatch.setattr(Root, "is_large", True)
    monkeypatch.setattr(processes, "start_detached", lambda _, *words, cwd: started.append(words))
    later = Session(root, shop, name="later")
    assert rule in later.start()
    assert [one.state for one in memory.rules(project_path=shop).rules] == ["sure"]
    (words,) = started
    preparing.prepare(*map(str, words))
    assert [one.state for one in memory.rules(project_path=shop).rules] == ["saved"]
    assert later.prompt("May I run the migrations on Fridays?") == ""
