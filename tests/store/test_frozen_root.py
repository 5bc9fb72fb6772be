"""A root as each format version wrote it. Every later release must open them; never change one to suit it."""

import hashlib
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import Cli, bodies, json_lines, snapshot

from uams_hybrid import Memory
from uams_hybrid.config import FORMAT_VERSION
from uams_hybrid.store import trash, usage
from uams_hybrid.store.root import Root
from uams_hybrid.ump import signing

FROZEN = Path(__file__).parents[1] / "frozen"
NOW = datetime(2026, 5, 8, 6, 0, tzinfo=UTC)
SHOP = {"project_id": "shop"}
EVERYTHING = {"include_archived": True, "include_superseded": True, "include_expired": True, **SHOP}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def frozen(request):
    return FROZEN / f"format-{request.param}"


@pytest.fixture
def memory(frozen, tmp_path):
    shutil.copytree(frozen, tmp_path / "copy")
    with Memory.open(tmp_path / "copy", clock=lambda: NOW) as opened:
        yield opened


def by_body(memory, **scope):
    return {entry.body.strip(): entry for entry in memory.read(originals=True, **scope).entries}


def test_the_bytes_are_those_that_were_frozen(frozen):
    lines = frozen.with_suffix(".sha256").read_text("utf-8").splitlines()
    found = snapshot(frozen).items()
    assert {
        f"{hashlib.sha256(data).hexdigest()}  {frozen.name}/{path.as_posix()}" for path, data in found
    } == {*lines}


@pytest.mark.slow
def test_it_opens_and_reading_changes_no_file(frozen, memory):
    uams = Cli(memory.root)
    (issue,) = uams("health")["issues"]
    assert "手写.md: it is not UTF-8" in issue
    assert bodies(uams("search", "金额怎么存"))[0] == "金额一律用整数分存储。\n\n---\n不用浮点数。\n"
    kept = {path: data for path, data in snapshot(memory.root).items() if path.parts[0] != "usage"}
    assert kept.items() >= {it for it in snapshot(frozen).items() if it[0].parts[0] != "usage"}


def test_entries_keep_their_fields_and_states(memory):
    current, every = by_body(memory, **SHOP), by_body(memory, **EVERYTHING)
    new, old = current["Orders live in PostgreSQL."], every["Orders live in SQLite."]
    assert (new.title, new.memory_type, new.subject) == ("Order database", "decision", "storage/orders")
    assert (new.source, new.confidence, new.tags) == ("adr-007", "confirmed", ("1.10", "db"))
    assert (new.layer, new.project_id, new.ai_identity, new.created_at) == (
        "project-active",
        "shop",
        "claude",
        NOW,
    )
    assert (new.supersedes, old.superseded_by) == ((old.entry_id,), (new.entry_id,))

    archived, expired = every["Staging ran on the attic box."], every["No deploys during the spring sale."]
    assert every.keys() - current.keys() == {old.body, archived.body, expired.body}
    assert (archived.status, expired.valid_until) == ("archived", datetime(2026, 5, 1, tzinfo=UTC))
    assert current["The assembly point is the car park."].pinned
    assert bodies(memory.list(user_id="mei")) == ["Mei drinks oolong."]


def test_files_made_by_hand_keep_their_ids(memory):
    (printer,), (meeting,) = memory.search("glossy paper"), memory.search("周会")
    assert (printer.title, printer.entry_id) == ("Printer", "e232f2d9-2e8d-519f-9c33-c1fa202ffe2a")
    assert (meeting.body.strip(), meeting.created_at.month) == ("周会改到周三下午。", 5)


def test_conversations_sessions_and_the_handoff(memory, tmp_path):
    turns = {body: entry for body, entry in by_body(memory, **SHOP).items() if entry.session}
    answer, captured = turns["assistant: Staging uses 8443."], turns["user: Why is checkout slow?"]
    assert (answer.session, answer.external_id) == ("standup", "1")
    assert answer.created_at == datetime(2026, 5, 7, 1, 31, tzinfo=UTC)
    assert (captured.source, captured.project_id, captured.session) == ("capture", "shop", "session-1")
    assert {"user: Which port does staging use?", "assistant: A table scan."} <= turns.keys()
    assert {"edit: db/pool.py", "failed: pytest: 1 failed", "passed: pytest", "plan: [x] Profile it"} <= {
        *turns
    }

    handoff = memory.handoff(**SHOP).handoff
    assert (handoff.goal, handoff.done, handoff.built) == ("Speed up checkout", ("Profiled it",), False)
    assert handoff.dead_ends + handoff.open_questions == ("A bigger pool", "Is staging as slow?")
    assert handoff.next_steps == ("加索引",)

    line = {"id": "1", "text": answer.body, "session": "standup", "time": "2026-05-07T09:31:00+08:00"}
    again = memory.import_files(
        json_lines(tmp_path / "again.jsonl", [line]), source=answer.source, is_global=True
    )
    assert (again.imported, again.unchanged) == (0, 1)


def test_imported_sections(memory):
    sections = memory.list(source="AGENTS.md", **SHOP).entries
    assert sorted((section.source_line, section.body.strip()) for section in sections) == [
        (3, "Run the linter before pushing."),
        (7, "上线前先跑冒烟测试。"),
    ]


def test_tasks(memory):
    tasks = memory.tasks.list(status="all", **SHOP).tasks
    assert {(task.title, task.task_type, task.status, task.owner, task.note) for task in tasks} == {
        ("Open one", "bug", "open", None, None),
        ("Claimed one", "bug", "claimed", "codex", None),
        ("Blocked one", "bug", "blocked", "claude", "No access"),
        ("Done one", "bug", "done", "claude", "Shipped"),
    }
    assert [task.lease_until for task in tasks if task.lease_until] == [NOW.replace(hour=7)]


def test_digests_stand_for_their_originals_and_can_be_undone(memory):
    (warm,), (cold,) = memory.search("canteen"), memory.search("pager")
    assert (warm.tier, cold.tier) == ("warm", "cold")
    assert cold.body == "The pager rota starts on Mondays. It used to be otherwise."
    digest = memory.get(cold.digest_id)
    assert (digest.covers, "Mondays" in digest.body) == ((cold.entry_id,), True)
    memory.restore(cold.digest_id)
    assert memory.get(cold.entry_id).tier == "hot"


def test_the_trash_gives_back_what_was_deleted(memory):
    events = memory.audit(limit=1000).events
    entry, erased, turn, *_ = (event.entry_id for event in events if event.operation.endswith("delete"))
    assert memory.search("wombat quokka").count == 0
    for entry_id in (entry, turn):
        memory.restore(entry_id)
    assert set(bodies(memory.search("wombat")) + bodies(memory.search("quokka"))[:1]) == {
        "The wombat service is retired.",
        "user: Thanks, quokka.",
    }
    assert memory.origin(erased).status == "deleted"
    memory.kb.restore("handbook", "rota.txt")
    assert memory.kb.get_file("handbook", "rota.txt").text.strip() == "Nobody works on holidays."


def test_the_fork_is_open_and_the_settled_conflict_stays_settled(memory):
    (fork,) = memory.conflicts(**SHOP).conflicts
    assert fork.kind == "fork"
    assert {memory.get(it).body for it in fork.entry_ids} == {
        "The cache lasts a week.",
        "The cache lasts an hour.",
    }


def test_the_knowledge_base(memory):
    (base,), (document,) = memory.kb.list().bases, memory.kb.list_files("handbook").files
    assert (base.name, base.description) == ("handbook", "How the shop is run")
    assert (document.file, document.title, document.tags) == ("runbook.md", "Runbook", ("ops",))
    assert "Press the blue button." in memory.search("rolling back", kb="handbook")[0].body


def test_the_ump_record_still_verifies(memory):
    (hit,) = memory.search("indent")
    result = memory.ump.get({"id": hit.external_id})
    assert result["record"]["body"] == {"text": "Indent with tabs.", "structured": {"width": 4}}
    assert result["record"]["integrity"]["signature"] in Path(hit.path).read_text("utf-8")
    assert signing.verifies(result["record"])


def test_registry_logs_and_settings(frozen, memory):
    (project,) = memory.status().registered_projects
    assert (project.project_id, project.normalized_workspace_aliases) == ("shop", ("/tmp/example/shop-docs",))
    assert "example.com/me/shop" in project.repository_keys[0]
    events = memory.audit(limit=1000).events
    logged = b"".join(snapshot(frozen / "audit").values())
    assert len(events) == logged.count(b'"eventId"')
    assert {(it.ai_identity, it.operation) for it in events} >= {("claude", "archive"), ("codex", "sync")}
    followed = by_body(memory)["The API listens on port 8080."]
    assert usage.read(memory.root)[followed.entry_id].weight >= 2
    assert Root(memory.root).table("capture").number("brief_tokens", 0) == 900


def test_it_takes_new_writes_under_its_old_rules(memory):
    decision = {"memory_type": "decision", "subject": "storage/orders", **SHOP}
    old = by_body(memory, **SHOP)["Orders live in PostgreSQL."]
    assert memory.write(old.title, old.body, **SHOP).outcome == "duplicate"
    memory.write("Order database", "Orders live in MySQL.", supersedes=[old.entry_id], **decision)
    assert len(memory.history(old.entry_id).entries) == 3


@pytest.mark.parametrize("frozen", [FROZEN / "format-2"])
def test_what_was_erased_or_called_wrong_stays_away(memory, tmp_path):
    assert memory.search("invoices")[0].feedback == "wrong"
    (tmp_path / "journal.md").write_text("The narwhal clinic called.\n")
    assert memory.import_files(tmp_path / "journal.md", is_global=True).imported == 0
    assert trash.session_erased_at(memory.root, "private") == NOW
