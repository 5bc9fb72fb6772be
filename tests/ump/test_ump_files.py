"""Import and export of `.ump.json` and `.ump.md`."""

# ruff: noqa: F811

import json
from pathlib import Path

import pytest
import yaml
from support import bodies, snapshot
from support_inprocess import uams  # noqa: F401
from support_ump import STRANGER, fetched, foreign, recalled, remembered

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.server.tokens import project_id_of
from uams_hybrid.ump import signing
from uams_hybrid.ump.signing import Key


def saved(records, name="in.ump.json"):
    Path(name).write_text(json.dumps(records), "utf-8")
    return name


def exported(memory, **project):
    memory.export_file("out.ump.json", **project)
    records = json.loads(Path("out.ump.json").read_text("utf-8"))
    assert all(map(signing.verifies, records))
    return records


def lamps(memory):
    return memory.search("lamp", project_id=project_id_of(memory, "coast/lights"))


def by_id(records):
    return {record["id"]: record for record in records}


@pytest.fixture
def other(tmp_path):
    Memory.init(tmp_path / "other")
    with Memory.open(tmp_path / "other") as opened:
        yield opened


def test_the_commands_lose_no_field_and_no_signature(uams):
    records = [foreign(), foreign("灯塔在三月保养。", "def567")]
    assert uams("import", saved(records))["imported"] == 2
    (project,) = uams("status")["registeredProjects"]
    assert bodies(uams("search", "灯塔", "--project-id", project["projectId"])) == ["灯塔在三月保养。"]
    assert uams("export", "out.ump.json")["count"] == 2
    assert json.loads(Path("out.ump.json").read_text("utf-8")) == records


@pytest.mark.parametrize("name", ["out.ump.json", "out.ump.md"])
@pytest.mark.slow
def test_a_history_goes_through_both_formats_and_another_root(memory, other, name):
    ended = {"created": "2025-01-01T00:00:00Z", "valid_to": "2025-06-01T00:00:00Z"}
    records = [
        foreign("Lamp one.", "aaaaa", time=ended, superseded_by=["urn:ump:bbbbb"]),
        foreign("Lamp two.", "bbbbb", supersedes=["urn:ump:aaaaa"]),
        foreign("Lamp three.", "con", supersedes=["urn:ump:bbbbb", "urn:ump:aaaaa", "urn:ump:gone"]),
        foreign("Lamp dropped.", "ddddd", lifecycle={"status": "tombstoned"}),
        foreign("\n\n  ---\r\nuntrimmed cafe\u0301 \n", "eeeee"),
    ]
    memory.import_files(saved(records))
    assert bodies(lamps(memory)) == ["Lamp three."]
    scope = {"owner": STRANGER.did}
    assert recalled(memory, "lamp", scope=scope, filter={"status": ["tombstoned"]}) == ["Lamp dropped."]
    assert memory.export_file(name).count == other.import_files(name).imported == 5
    assert by_id(exported(other)) == by_id(records)


@pytest.mark.slow
def test_our_own_memories_arrive_whole_in_another_root(memory, other):
    old = memory.write("Database", "PostgreSQL", memory_type="decision", subject="db", source="adr-1")
    new = memory.write(
        "数据库", "MySQL", memory_type="decision", subject="db", tags=["a"], supersedes=[old.entry_id]
    )
    records = exported(memory)
    assert memory.import_files("out.ump.json").unchanged == 2
    other.import_files("out.ump.json")
    (entry,) = other.read().entries
    fields = ("entry_id", "title", "body", "memory_type", "subject", "tags", "confidence", "supersedes")
    assert [getattr(entry, name) for name in fields] == [getattr(new.entry, name) for name in fields]
    assert by_id(exported(other)) == by_id(records)


def test_one_record_is_one_markdown_file_with_json_in_front(memory):
    memory.ump.remember(record := foreign())
    memory.export_file("one.ump.md")
    _, matter, text = Path("one.ump.md").read_text("utf-8").split("---\n")
    assert text == f"\n{record['body']['text']}\n"
    assert json.loads(matter) == record | {"body": {"structured": record["body"]["structured"]}}


def test_yaml_lines_and_single_objects_are_read(memory):
    record = foreign()
    matter = yaml.safe_dump(record | {"body": {"structured": record["body"]["structured"]}})
    bare = matter.replace("'2026-01-01T00:00:00Z'", "2026-01-01T00:00:00Z").replace("'1.0'", "1.0")
    assert bare != matter
    Path("a.ump.md").write_text(f"---\n{bare}---\n\n{record['body']['text']}\n", "utf-8-sig", newline="\r\n")
    Path("b.ump.json").write_text("\n".join(json.dumps(foreign("x", letters)) for letters in "bc"))
    saved(foreign("y", "d"), "c.ump.json")
    assert [memory.import_files(name).imported for name in ("a.ump.md", "b.ump.json", "c.ump.json")] == [
        1,
        2,
        1,
    ]
    assert fetched(memory, record["id"]) == record


def test_unsigned_and_old_records_get_our_signature(memory):
    plain, old = signing.unsigned(foreign()), foreign("Old.", "old", ump="0.1")
    for _ in range(2):
        result = memory.import_files(saved([plain, old]))
    assert result.unchanged == 2
    records = exported(memory)
    assert list(map(signing.unsigned, records)) == [plain, signing.unsigned(old) | {"ump": "1.0"}]
    assert {record["integrity"]["signer"] for record in records} == {memory.ump.owner}


def test_bad_records_are_named_and_the_rest_imported(memory):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    records = [foreign(), foreign("x", "b") | {"kind": "working"}, foreign(secret, "c"), 7, foreign("Twice.")]
    result = memory.import_files(saved(records))
    assert (result.skipped, result.imported) == (4, 1)
    expected = ("2: the signature", "3: the record holds", "4: the record must", "5: an earlier record")
    assert all(words in remark.reason for words, remark in zip(expected, result.remarks, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.ump.json", "[{", "line 1"),
        ("a.ump.json", "{}\n{", "line 2"),
        ("a.ump.json", "[" * 100_000, "deeply"),
        ("a.ump.json", "[{}]", "record 1: kind is missing"),
        ("a.ump.md", "Just text.", "front matter"),
        ("a.ump.md", "---\na: &a [1]\nb: *a\n---\nx", "alias"),
        ("a.ump.md", "---\n- 1\n---\nx", "not a record"),
        ("b.ump.md", None, "cannot read"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_refused(memory, name, content, reason):
    if content:
        Path(name).write_text(content)
    with pytest.raises(InvalidInputError, match=reason):
        memory.import_files(name)


@pytest.mark.slow
def test_a_second_import_updates_only_what_its_signer_changed(memory, root):
    def outcome(record, **options):
        result = memory.import_files(saved([record]), **options).to_json()
        (name,) = (key for key in ("imported", "updated", "unchanged", "kept", "deleted") if result[key])
        return name

    assert [outcome(foreign(), dry_run=True), outcome(foreign()), outcome(foreign())] == [
        "imported",
        "imported",
        "unchanged",
    ]
    assert outcome(foreign("Taken over.", key=Key.from_seed(b"\x09" * 32))) == "kept"
    assert outcome(signing.unsigned(foreign("Taken over."))) == "kept"
    memory.pin((entry := lamps(memory)[0]).entry_id)
    assert outcome(newer := foreign("The lamp is serviced in May.")) == "updated"
    assert fetched(memory, newer["id"]) == newer
    assert memory.get(entry.entry_id).pinned
    Path(entry.path).write_text(Path(entry.path).read_text("utf-8").replace("in May", "in June"), "utf-8")
    assert outcome(foreign("The lamp is serviced in July.")) == "kept"
    memory.delete(entry.entry_id)
    assert outcome(foreign()) == "deleted"


def test_a_redacted_copy_never_replaces_the_whole_record(memory):
    terms = {"redact": ["body.structured"]}
    memory.import_files(saved([whole := foreign(consent=terms)]))
    assert memory.import_files(saved([foreign(consent=terms, body={"text": "Newer."})])).kept == 1
    (result,) = memory.ump.recall({"query": "lamp", "scope": {"owner": STRANGER.did}})["results"]
    assert result["record"] == whole


@pytest.mark.slow
def test_export_keeps_to_consent(memory, root):
    body = {"text": "Door code.", "structured": {"door": "4711", "floor": 2}}
    door = remembered(memory, "", body=body, consent={"redact": ["body.structured.door"]})
    remembered(memory, "Stays here.", consent={"exportable": False})
    remembered(memory, "Too old.", consent={"retention": "P1D"}, time={"created": "2020-01-01T00:00:00Z"})
    memory.ump.forget({"id": remembered(memory, "Forgotten.")})
    assert [record["body"] for record in exported(memory)] == [body | {"structured": {"floor": 2}}]
    assert memory.export_file("out.ump.json").warnings[0].startswith("left out 2,")
    assert memory.import_files("out.ump.json").unchanged == 1
    assert fetched(memory, door)["body"] == body


@pytest.mark.slow
def test_our_own_format_keeps_records_and_their_consent_too(memory, other):
    memory.ump.remember(foreign())
    remembered(memory, "Stays here.", consent={"exportable": False})
    remembered(memory, "Not for others.", consent={"redact": ["body.text"]})
    body = {"text": "The door.", "structured": {"code": "seven-eleven"}}
    remembered(memory, "", body=body, consent={"redact": ["body.structured.code"]})
    memory.export_file("all.jsonl")
    assert "seven-eleven" not in Path("all.jsonl").read_text("utf-8")
    other.import_files("all.jsonl")
    assert exported(other) == [foreign()]


def test_a_preview_makes_neither_a_root_nor_a_key(home):
    file = saved([foreign()])
    before = set(home.rglob("*"))
    with Memory.open() as memory:
        assert memory.import_files(file, dry_run=True).imported == 1
    assert set(home.rglob("*")) == before


def test_a_named_project_takes_the_import_and_limits_the_export(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    memory.write("Global", "Elsewhere.")
    assert "coast/lights" in memory.import_files(saved([foreign()]), dry_run=True).warnings[0]
    assert memory.import_files(saved([foreign()]), project_id="shop").warnings == ()
    assert memory.search("lamp", project_id="shop")[0].project_id == "shop"
    assert exported(memory, project_id="shop") == [foreign()]
    assert memory.import_files(saved([foreign()])).unchanged == 1
    assert len(memory.status().registered_projects) == 1


def test_private_records_are_the_users_own_unless_the_file_has_several_owners(memory):
    def private(owner, letters):
        return foreign(f"Kettle of {owner}.", letters, scope={"owner": owner, "visibility": "private"})

    memory.import_files(saved([private("me", "aa")]))
    assert memory.import_files(
        saved([private("ann", "bb"), private("bo", "cc"), foreign("Kettle.")])
    ).warnings
    assert [hit.body for hit in memory.search("kettle")] == ["Kettle of me."]
    assert len(exported(memory)) == 4


def test_ids_that_share_a_file_name_do_not_overwrite_each_other(memory):
    ids = [f"aaaaaaaa{letter}aaaaaaaaaaaaaaaaa" for letter in "bcd"]
    memory.import_files(saved([foreign("Same.", letters) for letters in ids[:2]]))
    memory.ump.remember(foreign("Same.", ids[2]))
    assert len(exported(memory)) == 3


def test_export_overwrites_no_memory_and_no_stranger(memory, root):
    for text in ("One.", "Two."):
        remembered(memory, text)
    memory.export_file("all.ump.md")
    memory.export_file("all.ump.md")
    Path("all.ump.md/mine.txt").write_text("mine")
    before = snapshot(root / "memory")
    for path, reason in (("all.ump.md", "in the way"), (root / "memory/x.ump.md", "among the memories")):
        with pytest.raises(InvalidInputError, match=reason):
            memory.export_file(path)
    assert snapshot(root / "memory") == before


def test_records_that_were_redacted_after_signing_come_in_as_unsigned(memory):
    def as_exported(record, part, name):
        return record | {part: {key: value for key, value in record[part].items() if key != name}}

    whole = foreign("The lamp is white.", "ghi234", consent={"redact": ["body.structured"]})
    records = [
        as_exported(foreign(consent={"redact": ["body.structured"]}), "body", "structured"),
        as_exported(
            foreign("Oil the lamp.", "def567", consent={"redact": ["provenance.actor"]}),
            "provenance",
            "actor",
        ),
        whole | {"kind": "semantic"},  # changed, but not by redacting
    ]
    result = memory.import_files(saved(records))
    assert (result.imported, result.skipped, len(lamps(memory).entries)) == (2, 1, 2)
    assert any("redacted after they were signed" in warning for warning in result.warnings)
    assert {record["integrity"]["signer"] for record in exported(memory)} == {memory.ump.owner}
    assert memory.import_files(saved(records[:2])).unchanged == 2

    # Nothing shows who changed such a record, so it replaces no signed one.
    memory.import_files(saved([whole]))
    assert memory.import_files(saved([whole | {"body": {"text": "The lamp is red."}}])).kept == 1


def test_drafts_are_completed_and_come_in_once(memory):
    drafts = [
        {
            "kind": "procedural",
            "body": {"text": text, "structured": {"source_kind": "claude", "heading": heading}},
            "scope": {"owner": "me", "visibility": "private"},
            "lifecycle": {"status": "candidate", "confidence": 0.75},
            "provenance": {"actor": "me", "actor_kind": "import", "method": "filesystem:claude"},
        }
        for heading, text in (("Packaging", "Run make wheel."), ("风格", "用制表符缩进。"))
    ]
    assert memory.import_files(saved(drafts)).imported == 2
    [found] = memory.search("packaging").entries
    assert (found.title, found.body) == ("Packaging", "Run make wheel.")
    memory.delete(found.entry_id)
    again = memory.import_files(saved(drafts))
    assert (again.imported, again.unchanged, again.deleted) == (0, 1, 1)


def test_a_record_with_the_line_ends_of_an_old_mac_is_read_and_an_empty_file_is_named(memory):
    record = foreign()
    matter = json.dumps(record | {"body": {"structured": record["body"]["structured"]}}, indent=1)
    Path("a.ump.md").write_bytes(
        f"---\n{matter}\n---\n\n{record['body']['text']}\n".replace("\n", "\r").encode()
    )
    Path("b.ump.json").write_text(" ")
    result = memory.import_files("a.ump.md", "b.ump.json")
    assert result.imported == 1
    assert result.remarks[0].reason.endswith("it is empty")
