"""An export imports back whole, and is safe to import from anyone."""

# ruff: noqa: F811

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from support import bodies, drop, json_lines, snapshot
from support_inprocess import uams  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.grants import Grant
from uams_hybrid.imports import export

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
EVERYTHING = {"include_superseded": True, "include_expired": True, "include_archived": True}


@pytest.fixture
def other(tmp_path):
    Memory.init(tmp_path / "other/root")
    with Memory.open(tmp_path / "other/root") as opened:
        yield opened


def contents(memory, **options):
    entries = memory.read(**EVERYTHING, originals=True, **options).entries
    return {e.entry_id: replace(e, path=Path(e.path).relative_to(memory.root).as_posix()) for e in entries}


def carried(memory, other, tmp_path, **options):
    return other.import_files(memory.export_file(tmp_path / "all.jsonl", **options).path)


def memory_line(path, text="Text.", entry_id="one", **stored):
    return {"id": entry_id, "text": text, "uams": {"version": 1, "path": path, "frontMatter": ""} | stored}


@pytest.mark.slow
def test_a_whole_root_comes_back(root, uams, memory, other, tmp_path):
    memory.register_project(tmp_path / "app", project_id="app")
    memory.register_project(tmp_path / "idle", project_id="idle")
    decision = {"memory_type": "decision", "subject": "storage/orders", "source": "adr", "project_id": "app"}
    first = memory.write("Store", "Orders in MySQL.", **decision).entry_id
    second = memory.write("Store", "Orders in SQLite.", supersedes=[first], **decision).entry_id
    memory.delete(memory.write("Store", "Regretted.", supersedes=[second], **decision).entry_id)
    memory.pin(memory.write("口味", "喜欢乌龙茶\u2028---\n", user_id="ann", tags=["茶"]).entry_id)
    memory.archive(memory.write("Old", "Archived.", project_id="app").entry_id)
    memory.tasks.claim(memory.tasks.add("Ship it", project_id="app").task.entry_id)
    turns = [{"id": n, "text": f"Ann: turn {n}\n<!-- turn {{}} -->", "session": "s"} for n in range(3)]
    aged = {"text": "An old note about the printer.", "time": "2020-01-01"}
    memory.import_files(json_lines(tmp_path / "chat.jsonl", [*turns, aged]))
    memory.delete(memory.search("turn 1")[0].entry_id)
    memory.decay(apply=True)
    drop(root, "memory/手写.md", "用中文回复".encode("gbk"))
    drop(root, "memory/flow.md", "---\n{title: Flow}\n---\nBeyond editing.")
    own_fields = "---\n# mine\ndate: 2024-01-02\nnested:\n  a: [1.10]\n---\nWith fields of its own.\n"
    drop(root, "memory/own.md", own_fields)
    memory.kb.create("manuals", description="How things work")
    memory.kb.add_file("manuals", drop(tmp_path, "kettle.md", "# Kettle\nDescale it monthly."))

    file = tmp_path / "all.jsonl"
    assert uams("export", file)["count"] == 11
    assert uams.run("export").stdout == file.read_text("utf-8")
    assert other.import_files(file).imported == 11
    before = contents(memory, project_id="app")
    assert contents(other, project_id="app") == before
    assert {entry.tier for entry in before.values()} == {"hot", "cold"}
    assert before[second].superseded_by
    assert (other.root / "memory/own.md").read_text() == own_fields
    assert snapshot(other.root / "kb") == snapshot(root / "kb")
    assert snapshot(other.root / "tasks") == snapshot(root / "tasks")
    assert [project.paths for project in other.context.registry().projects] == [
        p.paths for p in memory.context.registry().projects
    ]
    assert "Regretted" not in file.read_text("utf-8")

    for again in (other, memory):
        stored = snapshot(again.root / "memory"), snapshot(again.root / "trash")
        assert again.import_files(file).unchanged == 11
        assert (snapshot(again.root / "memory"), snapshot(again.root / "trash")) == stored


@pytest.mark.slow
def test_credentials_leave_in_no_part_of_a_file(root, memory, other, tmp_path):
    drop(root, f"memory/{TOKEN}.md", f"---\ntitle: Keys\nextra:\n  token: {TOKEN}\n---\nPush with {TOKEN}.")
    drop(root, "memory/kit.md", "---\n" + json.dumps({"entryId": "k", "body": f"a\n{TOKEN}"}) + "\n---\nKit.")
    drop(root, "kb/manuals/a.md", f"Use {TOKEN}.")
    carried(memory, other, tmp_path)
    assert TOKEN[4:] not in (tmp_path / "all.jsonl").read_text()
    assert contents(other).keys() == contents(memory).keys()
    other.import_files(json_lines(tmp_path / "s.jsonl", [memory_line("memory/s.md", f"Raw {TOKEN}")]))
    assert not any(TOKEN[4:].encode() in content for content in snapshot(other.root).values())


@pytest.mark.slow
def test_a_later_export_adds_what_is_new_and_replaces_nothing(memory, other, tmp_path):
    def chat(*numbers):
        turns = [{"id": n, "text": f"turn {n}", "session": "s"} for n in numbers]
        memory.import_files(json_lines(tmp_path / "chat.jsonl", turns))

    chat(1, 3)
    edited, deleted = (memory.write("Note", text).entry_id for text in ("Edited.", "Deleted."))
    carried(memory, other, tmp_path)
    other.pin(edited)
    other.delete(deleted)
    chat(1, 2, 3)
    result = carried(memory, other, tmp_path)
    assert (result.imported, result.unchanged, result.kept, result.deleted) == (1, 2, 1, 1)
    assert bodies(other.read()) == ["Edited.", "turn 1", "turn 2", "turn 3"]
    assert other.get(edited).pinned


@pytest.mark.slow
def test_a_project_that_is_here_under_another_id_takes_in_its_memories(root, memory, other, tmp_path):
    memory.register_project(tmp_path / "app", project_id="theirs")
    other.register_project(tmp_path / "app", project_id="mine")
    memory.write("Global", "Left behind.")
    drop(root, "memory/projects/theirs/active/todo.md", "Theirs.")
    drop(other.root, "memory/projects/mine/active/todo.md", "Mine.")
    carried(memory, other, tmp_path, project_id="theirs")
    assert sorted(bodies(other.read(project_id="mine"))) == ["Mine.", "Theirs."]
    (entry,) = memory.search("theirs", project_id="theirs")
    assert other.get(entry.entry_id).title == "todo"


def test_no_path_of_a_strangers_export_leaves_the_memories(other, tmp_path, home):
    (tmp_path / "elsewhere").mkdir()
    (other.root / "memory/link").symlink_to(tmp_path / "elsewhere")
    paths = ["../out.md", str(tmp_path / "out.md"), "memory/../../out.md", "memory/.git/x.md", "uams.toml"]
    paths += ["memory/run.sh", "memory", "memory//x.md", "memory/link/x.md", "templates/x.md", "kb/x/y.md", 7]
    lines = [memory_line(path, entry_id=f"id{n}") for n, path in enumerate(paths)]
    lines += [
        {"uams": {"version": 1, "path": path, "content": "x"}}
        for path in ("registry/x.md", "trash/x.deleted")
    ]
    lines += [{"uams": {"version": 1, "projectId": "../up", "folders": ["/srv/up"]}}]
    lines += [
        memory_line("sessions/x.md", frontMatter="---\nkind: conversation\n---\n<!-- turn {} -->\nHidden")
    ]
    harmless = [
        memory_line("memory/a\\..\\..\\b:c.md", "Renamed.", "safe"),
        {"uams": {"version": 1, "projectId": "wide", "folders": ["/", str(home), "relative"]}},
    ]
    result = other.import_files(json_lines(tmp_path / "s.jsonl", lines + harmless))
    assert sorted(remark.line for remark in result.remarks) == list(range(1, len(lines) + 1))
    assert [Path(entry.path).name for entry in other.read().entries] == ["a-..-..-b-c.md"]
    assert os.listdir(tmp_path / "elsewhere") == []
    assert not list(tmp_path.rglob("out.md"))
    assert other.context.registry().projects == []


def test_a_token_exports_only_what_it_may_read(root, memory, tmp_path):
    for name in ("ours", "theirs"):
        memory.register_project(tmp_path / name, project_id=name)
        hidden = memory.write(name, f"Plans of {name}.", project_id=name).entry_id
    drop(root, "memory/shared.md", f"---\ncompatibleWith: [{hidden}]\n---\nFor all.")
    grant = Grant("ann", "read", frozenset({"ours"}))
    lines = Memory(memory.context.limited_to(grant)).export().lines
    assert [line["text"] for line in lines if "text" in line] == ["Plans of ours.", "For all."]
    assert not any(word in json.dumps(lines) for word in ("theirs", hidden, str(tmp_path)))


def test_an_export_into_a_root_of_the_kit_stays_out_of_its_way(memory, other, tmp_path):
    entry_id = memory.write("Note", "In YAML.").entry_id
    drop(other.root, "uams.toml", "kit_compatible = true")
    with Memory.open(other.root) as for_kit:
        carried(memory, for_kit, tmp_path)
        assert Path(for_kit.get(entry_id).path).parent.name == "imported"


@pytest.mark.slow
def test_ump_files_go_by_their_names(memory, other, tmp_path):
    memory.write("Tea", "Oolong.")
    memory.export_file(tmp_path / "all.ump.json")
    assert other.import_files(tmp_path / "all.ump.json", dry_run=True).imported == 1
    assert bodies(other.read()) == []
    assert other.import_files(tmp_path / "all.ump.json").sources[0].kind == "ump"
    assert bodies(other.read()) == ["Oolong."]


def test_what_would_go_wrong_is_refused(memory, other, tmp_path):
    memory.write("Tea", "Oolong.")
    notes = drop(tmp_path, "notes.md", "Mine.")
    with pytest.raises(InvalidInputError, match="not an export"):
        memory.export_file(notes)
    assert notes.read_text() == "Mine."
    with pytest.raises(InvalidInputError, match="name no project"):
        other.import_files(memory.export_file(tmp_path / "all.jsonl").path, is_global=True)
    with pytest.raises(InvalidInputError, match="UMP"):  # as the command does with a server's answer
        export.save(tmp_path / "all.ump.json", memory.export().to_json())
    with pytest.raises(InvalidInputError, match="upgrade"):
        other.import_files(json_lines(tmp_path / "new.jsonl", [memory_line("memory/x.md", version=2)]))


def test_files_of_an_export_that_would_share_a_path_both_arrive(other, tmp_path):
    lines = [memory_line("memory/a:b.md", "One.", "one"), memory_line("memory/A?b.md", "Two.", "two")]
    other.import_files(json_lines(tmp_path / "s.jsonl", lines))
    assert {Path(entry.path).name: entry.body for entry in other.read().entries} == {
        "a-b.md": "One.",
        "A-b-2.md": "Two.",
    }


def test_an_earlier_export_becomes_private_and_is_never_replaced_by_an_empty_one(memory, other, tmp_path):
    memory.write("Tea", "Oolong.")
    file = Path(memory.export_file(tmp_path / "all.jsonl").path)
    file.chmod(0o644)
    memory.export_file(file)
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InvalidInputError, match="no memory to export"):
        other.export_file(file)
    assert "Oolong." in file.read_text("utf-8")


def test_an_earlier_export_brings_back_no_summary_of_an_erased_memory(memory, tmp_path):
    texts = ("The quokka vault opens on Mondays.", "The printer jams.")
    notes = [
        {"text": text, "time": f"2020-0{n}-01", "tags": [text.split()[1]]} for n, text in enumerate(texts, 1)
    ]
    memory.import_files(json_lines(tmp_path / "notes.jsonl", notes))
    memory.decay(apply=True)
    backup = memory.export_file(tmp_path / "all.jsonl").path
    memory.delete(memory.search("quokka")[0].entry_id, hard=True)
    assert memory.import_files(backup).deleted == 1
    assert not any(b"quokka" in content for content in snapshot(memory.root / "digests").values())
    assert memory.search("printer")[0].tier == "cold"
