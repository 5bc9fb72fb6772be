"""Over UMP too, private spans are never stored, no record is lost as a duplicate, and exports are safe."""

import json

import pytest
from support import snapshot
from support_ump import fetched, foreign, partial, remembered
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.errors import ConsentError, NotFoundError
from uams_hybrid.ump import signing
from uams_hybrid.ump.signing import owner_key

SPAN = "<private>the zanzibar deal</private>"
BODIES = [
    {"text": f"The call was about {SPAN}."},
    {"text": "会议纪要：<private>zanzibar 收购"},
    {"text": "A call.", "structured": {"notes": [{"topic": SPAN}], SPAN: 1, "uams": {"title": f"On {SPAN}"}}},
]


def is_stored(root):
    return any(b"zanzibar" in data + bytes(path) for path, data in snapshot(root).items())


def as_file(folder, *records):
    (folder / "in.ump.json").write_text(json.dumps(records))
    return folder / "in.ump.json"


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.slow
def test_a_private_span_is_stored_by_no_operation(memory, root, tmp_path, body):
    record = {"kind": "semantic", "body": body}
    answer = memory.ump.remember(record)
    assert "was not saved" in answer["warnings"][0]
    assert "[private]" in json.dumps(fetched(memory, answer["id"])["body"])
    assert memory.ump.remember(record)["result"] == "merged"
    assert memory.ump.revise({"id": remembered(memory, "Plain."), "patch": {"body": body}})["warnings"]
    unsigned, ours = (
        signing.unsigned(foreign(body=body)),
        foreign(letters="own234", body=body, key=owner_key()),
    )
    assert "was not saved" in str(memory.import_files(as_file(tmp_path, unsigned, ours)).warnings)
    assert all("[private]" in json.dumps(fetched(memory, r["id"])["body"]) for r in (unsigned, ours))
    assert not is_stored(root)


@pytest.mark.parametrize("body", BODIES)
def test_a_record_that_another_signed_with_a_span_is_refused(memory, root, tmp_path, body):
    with pytest.raises(ConsentError, match="would break the signature"):
        memory.ump.remember(foreign(body=body))
    result = memory.import_files(as_file(tmp_path, foreign(body=body), foreign(letters="other2")))
    assert "would break the signature" in str(result.to_json())
    assert fetched(memory, "urn:ump:other2")
    assert not is_stored(root)


@pytest.mark.parametrize(
    "differing",
    [
        lambda name: {"body": {"text": "Not allowed.", "structured": {"uams": {"title": name}}}},
        lambda name: {"body": {"text": "Not allowed.", "structured": {"uams": {"subject": name}}}},
        lambda name: {"scope": {"owner": name, "visibility": "shared"}},
    ],
)
@pytest.mark.slow
def test_one_text_under_two_names_is_two_records(memory, differing):
    records = [
        partial("Not allowed.") | differing(name) for name in ("Force pushes", "周五发布", "Force pushes")
    ]
    assert [memory.ump.remember(record)["result"] for record in records] == ["created", "created", "merged"]


@posix_only("Windows has no such modes")
@pytest.mark.parametrize(("name", "count"), [("all.ump.json", 2), ("one.ump.md", 1), ("all.ump.md", 2)])
def test_only_its_maker_can_read_an_export(memory, tmp_path, name, count):
    for number in range(count):
        remembered(memory, f"Fact {number}.")
    for _ in range(2):  # the second replaces one that all may read
        memory.export_file(tmp_path / "out" / name)
        made = list((tmp_path / "out").rglob("*"))
        assert {path.stat().st_mode & 0o777 for path in made if path.is_file()} == {0o600}
        assert all(path.stat().st_mode & 0o777 == 0o700 for path in made if path.is_dir())
        for path in made:
            path.chmod(0o755)


@pytest.mark.parametrize("name", ["backup.ump.json", "backup.ump.md"])
def test_an_export_of_a_root_that_is_not_there_is_refused(memory, tmp_path, name):
    remembered(memory, "Worth keeping.")
    memory.export_file(tmp_path / name)
    with Memory.open() as missing, pytest.raises(NotFoundError, match="nothing was exported"):
        missing.export_file(tmp_path / name)
    assert "Worth keeping." in (tmp_path / name).read_text()
