"""Tasks and their claims."""

import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support import drop
from support_hooks import repository
from support_windows import delete_index

from uams_hybrid import Memory
from uams_hybrid.errors import CredentialError, InvalidInputError, NotFoundError, RuleError, TaskClaimedError
from uams_hybrid.times import utc_now


@pytest.fixture
def task_id(memory):
    return memory.tasks.add("给订单表加索引", "On user_id.", task_type="Bug").task.entry_id


@pytest.mark.slow
def test_a_task_from_the_command_line(root, memory, uams, tmp_path):
    shop = repository(tmp_path / "shop")
    task = uams("task", "add", "Add an index", "--type", "bug", cwd=shop)["task"]
    assert (task["status"], task["taskType"], task["owner"], task["body"]) == ("open", "bug", None, "")
    assert task["projectId"]
    assert memory.tasks.list().count == 0
    short = task["entryId"][:8]
    assert uams("task", "claim", short, "--ai-identity", "Codex")["task"]["owner"] == "codex"
    assert "claimed by codex until" in uams.refused("task", "done", short)
    assert "claimed by codex" in uams.run("task", "list", "--format", "text", cwd=shop).stdout
    uams("--ai-identity", "codex", "task", "block", short, "--note", "No access")
    with pytest.raises(RuleError, match="No access"):
        memory.tasks.claim(short)
    uams("task", "release", short)
    uams("task", "done", short, "--note", "Merged")
    delete_index(root)
    (task,) = uams("task", "list", "--status", "done", cwd=shop)["tasks"]
    assert (task["owner"], task["note"], task["leaseUntil"]) == ("user", "Merged", None)
    assert "status: done" in Path(task["path"]).read_text()
    accepted = [event.operation for event in memory.audit(entry_id=short, outcome="accepted").events]
    assert accepted == ["task-add", "task-claim", "task-block", "task-release", "task-done"]


@pytest.mark.slow
def test_of_eight_claims_at_once_one_wins(memory, uams, task_id):
    # Pairs share a name, as two sessions of one agent do.
    names = [f"agent{number // 2}" for number in range(8)]
    with memory.context.root.changing():
        racers = [
            subprocess.Popen(
                [*uams.command, "task", "claim", task_id, "--ai-identity", name],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
            for name in names
        ]
    refusals = [racer.communicate()[1] for racer in racers]
    (winner,) = (name for name, racer in zip(names, racers, strict=True) if racer.returncode == 0)
    assert sum(f"claimed by {winner} " in refusal for refusal in refusals) == 7
    assert memory.tasks.list(owner=winner).count == 1


def test_a_lease_runs_out_unless_it_is_renewed(root, memory, task_id):
    def after(minutes, identity):
        return Memory.open(
            root, identity=identity, clock=lambda: utc_now() + timedelta(minutes=minutes)
        ).tasks

    memory.tasks.claim(task_id, lease=10)
    with pytest.raises(TaskClaimedError) as refusal:
        after(9, "codex").claim(task_id, renew=True)
    assert refusal.value.owner == "claude"
    after(9, "claude").claim(task_id, lease=10, renew=True)
    assert after(15, "codex").list().tasks[0].status == "claimed"
    assert (after(20, "codex").list().tasks[0].status, after(20, "codex").list().tasks[0].owner) == (
        "open",
        None,
    )
    after(20, "codex").claim(task_id)
    with pytest.raises(TaskClaimedError):
        after(21, "claude").done(task_id)
    assert after(21, "claude").claim(task_id, force=True).task.owner == "claude"


def test_an_unfinished_task_is_not_added_twice(memory, task_id):
    assert memory.tasks.add("给订单表加索引").task.entry_id == task_id
    assert memory.tasks.add("给订单表加索引", "On shop_id.").outcome == "accepted"
    memory.tasks.done(task_id)
    assert memory.tasks.add("给订单表加索引", "On user_id.").outcome == "accepted"
    assert (memory.tasks.list().count, memory.tasks.list(status="all").count) == (2, 3)


def test_a_finished_task_keeps_who_finished_it_and_what_came_of_it(memory, task_id):
    memory.tasks.done(task_id, note="Merged", identity="codex")
    again = memory.tasks.done(task_id).task
    assert (again.status, again.owner, again.note) == ("done", "codex", "Merged")
    with pytest.raises(RuleError, match="is done"):
        memory.tasks.block(task_id, note="Late")


def test_tasks_written_by_hand(root, memory):
    plain = drop(root, "tasks/global/Fix the docs.md", "They are stale.\n")
    edited = drop(
        root, "tasks/global/b.md", "---\r\nStatus: Claimed  # mine\r\nowner: Me\r\n---\r\n# Ship\r\n"
    )
    by_title = {task.title: task for task in memory.tasks.list().tasks}
    assert (by_title["Fix the docs"].status, by_title["Ship"].owner) == ("open", "me")
    memory.tasks.claim(by_title["Fix the docs"].entry_id)
    with pytest.raises(TaskClaimedError):
        memory.tasks.claim(by_title["Ship"].entry_id)
    memory.tasks.done(by_title["Ship"].entry_id, force=True)
    assert b"Status: done # mine\r\n" in edited.read_bytes().replace(b"  #", b" #")
    assert plain.read_text().endswith("---\nThey are stale.\n")
    assert [task.title for task in memory.tasks.list(status="claimed").tasks] == ["Fix the docs"]


def test_a_task_is_found_deleted_and_restored_like_any_memory(memory, task_id):
    memory.tasks.claim(task_id)
    assert memory.search("索引")[0].entry_id == task_id
    memory.delete(task_id)
    assert memory.tasks.list().count == 0
    memory.restore(task_id)
    assert memory.tasks.list().tasks[0].owner == "claude"


def test_a_replaced_task_takes_no_claim(memory, task_id):
    successor = memory.write("Index", "No index is needed.", supersedes=[task_id]).entry_id
    assert memory.tasks.list().count == 0
    with pytest.raises(RuleError, match=successor):
        memory.tasks.claim(task_id)


def test_refusals(memory, task_id):
    note = memory.write("Note", "No task").entry_id
    for error, action in (
        (InvalidInputError, lambda: memory.tasks.add(" ")),
        (InvalidInputError, lambda: memory.tasks.add("T", is_global=True, project_id="shop")),
        (InvalidInputError, lambda: memory.tasks.claim(task_id, lease=float("nan"))),
        (InvalidInputError, lambda: memory.tasks.block(task_id)),
        (InvalidInputError, lambda: memory.tasks.list(status="late")),
        (CredentialError, lambda: memory.tasks.add("T", "password: not-a-real-one")),
        (CredentialError, lambda: memory.tasks.done(task_id, note="password: not-a-real-one")),
        (NotFoundError, lambda: memory.tasks.claim(note)),
    ):
        with pytest.raises(error):
            action()
    memory.tasks.done(task_id)
    with pytest.raises(RuleError, match="release it first"):
        memory.tasks.claim(task_id)
