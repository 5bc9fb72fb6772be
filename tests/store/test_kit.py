"""Switching in place from the UAMS kit, and being able to go back."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from support import Cli, bodies, drop, json_lines, snapshot
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.errors import LockTimeoutError, RuleError
from uams_hybrid.store import root as root_module

KIT_KEYS = {
    *("schemaVersion", "entryId", "layer", "projectId", "title", "body", "status", "createdAt", "updatedAt"),
    *("contentDigest", "memoryType", "subject", "tags", "source", "confidence", "validUntil", "supersedes"),
}


BAKERY = "7d1c0a52-3b64-4f0e-8a19-5c2e9b7f4d30"
OVEN = {"memoryType": "decision", "subject": "oven/log"}


def kit_id(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


# The author, project, body and further fields of each entry in `used_kit_root`.
USED = {
    "scale": ("trae", None, "The flour scale reads two grams high.\n", {"memoryType": "hardware"}),
    "units": ("kiro", None, "配方一律用克。\n---\n不用杯。", {"memoryType": "preference", "tags": ["配方"]}),
    "fair": ("codex", None, "Bake double for the fair.", {"validUntil": "2025-04-01T00:00:00+08:00"}),
    "oven-1": ("claude", BAKERY, "烤箱温度记在纸上。", OVEN),
    "oven-2": ("claude", BAKERY, "烤箱温度记在表格里。", OVEN | {"supersedes": [kit_id("oven-1")]}),
    "oven-3": ("dsh", BAKERY, "烤箱温度用探针自动记录。", OVEN | {"supersedes": [kit_id("oven-2")]}),
    "labels": (
        "workbuddy",
        BAKERY,
        "Reprint the partition_key labels.",
        {"layer": "project-archive", "status": "archived"},
    ),
}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def kit_file(entry_id, body, project=None, **fields):
    fields = {
        "schemaVersion": 2,
        "entryId": entry_id,
        "layer": "project-active" if project else "global",
        "projectId": project,
        "title": "From the kit",
        "body": body,
        "status": "active",
        "createdAt": "2025-03-01T08:00:00.000001+00:00",
        "updatedAt": "2025-03-01T08:00:00.000001+00:00",
        **fields,
    }
    return f"---\n{json.dumps(fields, ensure_ascii=False, sort_keys=True)}\n---\n{body}\n"


@pytest.fixture
def kit_root(tmp_path):
    """A small root in the kit's format, with a stand-in for its engine."""
    root = tmp_path.resolve() / "uams-root"
    drop(root, "migration/write-source-state.json", '{"source": "uams", "manifestId": "m"}')
    drop(root, "migration/acceptance/m.json", '{"result": "success", "failures": []}')
    project = {"projectId": "app", "normalizedProjectPath": "D:/code/app", "colour": "red"}
    drop(root, "registry/projects.json", json.dumps([project]))
    drop(root, "index/current.json", "{}")
    drop(root, "index/.uams-write.lock", "0")
    drop(root, "uams/adapters/uams_memory.py", "print('old engine')\n")
    drop(
        root,
        "memory/projects/app/active/entries/e1--x.md",
        kit_file("e1", "Builds need cmake.", "app", extra=[1]),
    )
    return root


@pytest.fixture
def used_kit_root(tmp_path):
    """A root as the kit leaves it after some work, with all its logs, locks and indexes but no engine."""
    root, time = tmp_path.resolve() / "uams-root", "2025-03-01T08:00:00.000001+00:00"
    decisions, journal = [], []
    for name, (author, project, body, own) in USED.items():
        entry_id = kit_id(name)
        fields = {"memoryType": "note", "subject": name, "tags": [], "source": "the baker", "supersedes": []}
        fields |= {"confidence": "confirmed", "validUntil": None, "contentDigest": sha256(body), **own}
        folder = f"projects/{project}/{'archive' if 'layer' in own else 'active'}" if project else "global"
        text = kit_file(entry_id, body, project, **fields).rstrip("\n") + "\n"
        drop(root, f"memory/{folder}/entries/{entry_id}--from-the-kit.md", text)
        event = {"eventId": f"audit-{entry_id}", "entryId": entry_id, "projectId": project, "timestamp": time}
        decisions.append(event | {"aiIdentity": author, "operation": "write", "outcome": "accepted"})
        step = {"transactionId": f"memory-{entry_id}", "timestamp": time}
        journal.append(step | {"phase": "begin", "operation": "save", "details": {"entryId": entry_id}})
        journal.append(step | {"phase": "complete"})
    # Neither makes its agent the author.
    decisions.append(decisions[0] | {"aiIdentity": "k3", "outcome": "duplicate"})
    decisions.append(decisions[-2] | {"aiIdentity": "k3", "operation": "archive"})
    rejection = {
        "eventType": "access_rejected",
        "operation": "read",
        "requestedPath": "/x",
        "timestamp": time,
    }
    logs = {"policy-decisions": decisions, "recovery-journal": journal, "access-rejections": [rejection]}
    for name, events in logs.items():
        drop(root, f"audit/{name}.jsonl", "".join(f"{json.dumps(event)}\n" for event in events))
    project = {
        "projectId": BAKERY,
        "normalizedProjectPath": "/home/baker/bakery",
        "normalizedWorkspaceAliases": ["/home/baker/bakery-night"],
        "memoryLocation": f"/home/baker/uams-root/memory/projects/{BAKERY}",
        "createdAt": time,
        "updatedAt": time,
    }
    for path, content in {
        "registry/projects.json": {"schemaVersion": 2, "projects": [project]},
        "migration/write-source-state.json": {"source": "uams", "manifestId": "uams-bootstrap-v1"},
        "migration/acceptance/uams-bootstrap-v1.json": {"result": "success", "failures": []},
        "index/current.json": {"schemaVersion": 2, "entries": []},
        "index/archive-catalog.json": {"schemaVersion": 2, "entries": []},
        "index/search.json": {"schemaVersion": 1, "entries": {}, "postings": {}},
    }.items():
        drop(root, path, json.dumps(content))
    for lock in ("index/.uams-write.lock", "registry/.projects.lock", "audit/policy-decisions.jsonl.lock"):
        drop(root, lock, "0")
    return root


def assert_the_kit_can_read(root):
    files = [file for folder in root.rglob("entries") for file in folder.iterdir()]
    assert files
    for file in files:
        opening, line, closing, _ = file.read_text("utf-8").split("\n", 3)
        fields = json.loads(line)
        assert (opening, closing) == ("---", "---")
        assert fields.keys() >= {"entryId", "layer", "title", "body", "status", "createdAt", "updatedAt"}
        assert re.fullmatch(rf"{fields['entryId']}--[a-z0-9_-]+\.md", file.name)
        assert (fields["layer"] == "project-archive") == (file.parent.parent.name == "archive")
        assert re.search(r"[+-]\d\d:\d\d$", fields.get("validUntil") or "+00:00")


@posix_only("the kit's recorded root has the paths of Linux")
def test_a_used_root_of_the_kit_opens_whole_and_unchanged(used_kit_root):
    before = snapshot(used_kit_root)
    with Memory.open(used_kit_root) as memory:
        health = memory.health()
        assert (health.healthy, health.entry_count, health.archive_entry_count) == (True, 7, 1)
        assert {name: memory.get(kit_id(name)).ai_identity for name in USED} == {
            name: author for name, (author, *_) in USED.items()
        }
        assert memory.get(kit_id("oven-1")).superseded_by == (kit_id("oven-2"),)
        assert memory.get(kit_id("oven-2")).superseded_by == (kit_id("oven-3"),)
        assert set(bodies(memory.read())) == {USED["scale"][2].rstrip(), USED["units"][2]}
        assert memory.get(kit_id("scale")).content_digest == sha256(USED["scale"][2])
        by_alias = memory.search("烤箱温度用什么记录", workspace_path="/home/baker/bakery-night")
        assert by_alias[0].entry_id == kit_id("oven-3")
        archived = memory.search("labels", scope="project-archive", project_id=BAKERY)
        assert archived[0].entry_id == kit_id("labels")
        assert {event.outcome for event in memory.audit().events} == {"accepted", "duplicate", "refused"}
        memory.write("Oven log", "A new probe logs it.", supersedes=[kit_id("oven-3")], project_id=BAKERY)
        memory.health(repair=True)
    Memory.init(used_kit_root, force=True)
    after = snapshot(used_kit_root)
    assert {path: after[path] for path in before} == before
    assert_the_kit_can_read(used_kit_root)


def test_all_that_we_put_into_entries_is_in_the_kits_format(kit_root, tmp_path):
    records = [{"id": 1, "text": "Imported."}, {"id": 2, "text": "A turn.", "session": "s"}]
    with Memory.open(kit_root, identity="Codex") as memory:
        saved = memory.write("中文标题", "a\u2028b\n---\nc", valid_until="2099-01-01").entry
        memory.import_files(json_lines(tmp_path / "in.jsonl", records))
        memory.import_files(json_lines(tmp_path / "in.jsonl", [{"id": 1, "text": "Imported, then changed."}]))
        memory.archive("e1", project_id="app")
        assert memory.get(saved.entry_id) == saved
    assert_the_kit_can_read(kit_root)
    fields = json.loads(Path(saved.path).read_text("utf-8").splitlines()[1])
    assert fields.keys() == KIT_KEYS | {"aiIdentity"}
    assert fields["contentDigest"] == sha256(saved.body)
    assert '"extra": [1]' in (kit_root / "memory/projects/app/archive/entries/e1--x.md").read_text()


def test_a_write_waits_for_the_kits_lock_and_a_search_does_not(kit_root, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    monkeypatch.setattr(root_module, "_KIT_LOCK_WAIT_SECONDS", 0.1)
    lock = kit_root / "index" / ".uams-write.lock"
    with Memory.open(kit_root) as memory:
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            with pytest.raises(LockTimeoutError):
                memory.write("T", "Blocked.")
            assert bodies(memory.search("cmake", project_id="app")) == ["Builds need cmake."]
        assert memory.write("T", "Free again.").outcome == "accepted"
    assert lock.read_text() == "0"


def test_registering_keeps_what_else_the_registry_holds(kit_root, tmp_path):
    Memory.open(kit_root).register_project(tmp_path / "new")
    first, second = json.loads((kit_root / "registry/projects.json").read_text())["projects"]
    assert first == {"projectId": "app", "normalizedProjectPath": "D:/code/app", "colour": "red"}
    assert second["normalizedProjectPath"].endswith("/new")


def test_entries_that_the_kit_lost_under_an_id_with_a_slash_are_found(kit_root):
    drop(kit_root, "registry/projects.json", '[{"projectId": "team/wiki", "normalizedProjectPath": "/w"}]')
    drop(
        kit_root,
        "memory/projects/team/wiki/active/entries/e2--x.md",
        kit_file("e2", "Lost page.", "team/wiki"),
    )
    assert bodies(Memory.open(kit_root).search("lost", project_id="team/wiki")) == ["Lost page."]


def test_repair_finishes_an_archive_that_the_kit_left_half_done(kit_root):
    active = kit_root / "memory/projects/app/active/entries/e1--x.md"
    drop(kit_root, "memory/projects/app/archive/entries/e1--x.md", active.read_bytes())
    with Memory.open(kit_root) as memory:
        assert memory.health().issues[0].startswith("duplicate-id")
        health = memory.health(repair=True)
        assert (health.healthy, health.repaired, active.exists()) == (True, True, False)
        assert memory.get("e1").status == "archived"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("acceptance/m.json", '{"result": "success", "failures": ["x"]}'),
        ("write-source-state.json", '{"source": "legacy", "manifestId": "m"}'),
    ],
)
def test_a_root_whose_migration_was_not_accepted_takes_no_writes_until_init(kit_root, path, content):
    drop(kit_root, f"migration/{path}", content)
    with pytest.raises(RuleError, match="uams init"):
        Memory.open(kit_root).write("T", "Too early.")
    Memory.init(kit_root)
    Memory.open(kit_root).write("T", "Now.")
    assert_the_kit_can_read(kit_root)


@pytest.mark.slow
def test_only_force_replaces_the_old_engine_and_it_keeps_a_backup(kit_root):
    uams, script = Cli(kit_root), kit_root / "uams/adapters/uams_memory.py"
    uams("init")
    assert script.read_text() == "print('old engine')\n"
    assert "old engine" in uams("status")["warnings"][0]

    backup = Path(uams("init", "--force")["kitBackup"])
    assert uams("init", "--force")["kitBackup"] is None
    assert (backup / "adapters/uams_memory.py").read_text() == "print('old engine')\n"
    assert uams("status")["warnings"] == []
    assert Cli(command=[sys.executable, script])("get", "e1")["body"] == "Builds need cmake."


@pytest.mark.slow
def test_the_forwarder_needs_only_the_standard_library_and_keeps_the_kits_defaults(root, memory, tmp_path):
    project = tmp_path / "app"
    drop(project, "click.py", "raise SystemExit('a file of the project was imported')")
    memory.register_project(project)
    memory.write("Port", "The port is 8080.", project_path=project)
    bare_python = [sys.executable, "-I", "-S"]
    forwarder = Cli(command=[*bare_python, root / "uams/adapters/uams_memory.py"])
    options = {"cwd": project, "env": {"UAMS_ROOT": str(tmp_path / "elsewhere")}}

    written = forwarder(
        "--ai-identity", "trae", "write", "--title", "标题", "--body", "-", input="全局设置", **options
    )
    assert (written["entry"]["aiIdentity"], written["entry"]["body"]) == ("trae", "全局设置")
    found = forwarder("--ai-identity", "trae", "search", "port", **options)
    assert (found["scope"], found["entries"]) == ("global", [])
    assert forwarder("search", "port", "--scope", "default", **options)["count"] == 1
    assert "blank" in forwarder.refused("search", " ")
    assert (
        Cli(command=[*bare_python, root / "uams/adapters/kiro_memory.py"])("status")["aiIdentity"] == "kiro"
    )


def test_the_forwarder_prints_json_on_a_terminal_too(root):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, root / "uams/adapters/uams_memory.py", "read"], stdout=theirs, check=True)
    assert json.loads(os.read(ours, 10_000))["entries"] == []


def test_a_forwarder_whose_python_is_gone_says_how_to_mend_it(root):
    script = root / "uams/adapters/uams_memory.py"
    script.write_text(script.read_text().replace(ascii(sys.executable), "'/no/such/python'"))
    forwarder = Cli(command=[sys.executable, script])
    assert "uams init" in forwarder.refused("status")
    Memory.init(root)
    assert forwarder("status")["uamsRoot"] == str(root)
    shutil.rmtree(root / "uams")
    Memory.init(root, forwarders=False)
    assert not (root / "uams").exists()
