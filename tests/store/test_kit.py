"""Switching in place from the UAMS kit, and being able to go back."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import Cli, bodies, drop, json_lines, snapshot

from uams_hybrid import Memory
from uams_hybrid.errors import LockTimeoutError, RuleError
from uams_hybrid.store import root as root_module

KIT_KEYS = {
    *("schemaVersion", "entryId", "layer", "projectId", "title", "body", "status", "createdAt", "updatedAt"),
    *("contentDigest", "memoryType", "subject", "tags", "source", "confidence", "validUntil", "supersedes"),
}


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


def test_the_kits_own_root_opens_whole_and_unchanged(shared, kit_copy):
    ids = json.loads((shared / "kit" / "transcripts.json").read_text("utf-8"))["ids"]
    entry, shop = ids["entries"], ids["projects"]["shop"]
    before = snapshot(kit_copy)
    with Memory.open(kit_copy) as memory:
        health = memory.health()
        assert (health.healthy, health.entry_count, health.archive_entry_count) == (True, 14, 1)
        assert all(memory.get(entry_id).ai_identity for entry_id in entry.values())
        assert memory.get(entry["hardware"]).ai_identity == "trae"
        assert memory.get(entry["db-1"]).superseded_by == (entry["db-2"],)
        assert memory.get(entry["db-2"]).superseded_by == (entry["db-3"],)
        by_alias = memory.search("订单数据库用的是什么", workspace_path="/srv/demo/shop-worktree")
        assert by_alias[0].entry_id == entry["db-3"]
        assert memory.search("banner", scope="project-archive", project_id=shop)[0].entry_id == entry["task"]
        memory.write("PostgreSQL 17", "Upgraded.", supersedes=[entry["db-3"]], project_id=shop)
        memory.health(repair=True)
    Memory.init(kit_copy, force=True)
    after = snapshot(kit_copy)
    assert {path: after[path] for path in before} == before
    assert_the_kit_can_read(kit_copy)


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
    assert fields["contentDigest"] == hashlib.sha256(saved.body.encode()).hexdigest()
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


def test_a_root_whose_migration_was_not_accepted_takes_no_writes_until_init(kit_root):
    drop(kit_root, "migration/acceptance/m.json", '{"result": "success", "failures": ["x"]}')
    with pytest.raises(RuleError, match="uams init"):
        Memory.open(kit_root).write("T", "Too early.")
    Memory.init(kit_root)
    Memory.open(kit_root).write("T", "Now.")
    assert_the_kit_can_read(kit_root)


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


def test_the_forwarder_needs_only_the_standard_library_and_keeps_the_kits_defaults(root, memory, tmp_path):
    project = tmp_path / "app"
    drop(project, "click.py", "raise SystemExit('a file of the project was imported')")
    memory.register_project(project)
    memory.write("Port", "The port is 8080.", project_path=project)
    bare_python = [sys.executable, "-I", "-S"]
    forwarder = Cli(command=[*bare_python, root / "uams/adapters/uams_memory.py"])
    options = {"cwd": project, "env": {"UAMS_ROOT": str(tmp_path / "elsewhere")}}

    written = forwarder(
        "--ai-identity", "trae", "write", "--title", "标题", "--body", "-", input="全局端口", **options
    )
    assert (written["entry"]["aiIdentity"], written["entry"]["body"]) == ("trae", "全局端口")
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
