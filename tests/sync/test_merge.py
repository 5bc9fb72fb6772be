"""Merging three versions of a root, in memory."""

import json
from pathlib import Path

import pytest
from support_sync import a, b, edit, hand_over, new_root, remote  # noqa: F401

from uams_hybrid.store.conversations import gap
from uams_hybrid.store.entries import entries_in
from uams_hybrid.sync.merge import merge
from uams_hybrid.sync.repository import Repository
from uams_hybrid.sync.sides import Sides

PLAN = "The cellar is cleared in March.\nThe boiler is serviced in May.\n"
ERRANDS = "Buy stamps and envelopes.\nReturn the ladder to number nine.\n"


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """Takes three dicts from path to text, and returns the fourth."""
    repository = Repository(tmp_path_factory.mktemp("root"))

    def run(*versions):
        base, ours, theirs = (
            {path: repository.hold(text.encode()) for path, text in files.items()} for files in versions
        )
        merge(sides := Sides(repository, base, base, ours, theirs))
        return {path: sides.read(sides.result, path).decode() for path in sides.result}

    return run


def in_trash(files):
    return "".join(text for path, text in files.items() if path.endswith(".deleted"))


def live(files):
    paths = (path for path in files if not path.startswith("trash/"))
    return [entry for path in paths for entry in entries_in(path, files[path].encode())]


def test_a_removed_note_is_kept_when_an_older_copy_of_it_arrives(merged):
    base = {"memory/global/plan.md": f"{PLAN}The roof waits for June.\n"}
    assert "The roof waits for June." in in_trash(merged(base, {"memory/global/old plan.md": PLAN}, base))


def test_a_removed_note_is_kept_when_another_is_given_its_name(merged):
    base = {"memory/global/plan.md": PLAN, "memory/global/errands.md": ERRANDS}
    result = merged(base, {"memory/global/plan.md": ERRANDS}, base)
    assert ("boiler" in in_trash(result), "ladder" in in_trash(result)) == (True, False)
    assert [entry.body for entry in live(result)] == [ERRANDS.strip()]


def test_a_note_edited_here_and_moved_to_a_taken_name_there_keeps_one_id_for_each_file(merged):
    plan = f"---\nentryId: the-plan\n---\n{PLAN}"
    ours = {"memory/global/plan.md": plan.replace("March", "April"), "memory/global/todo.md": ERRANDS}
    entries = live(merged({"memory/global/plan.md": plan}, ours, {"memory/global/todo.md": plan}))
    assert len(entries) == len({entry.entry_id for entry in entries})
    assert all(word in "".join(entry.body for entry in entries) for word in ("April", "ladder"))


def talk(*turns, title="Talk"):
    return {"sessions/global/talk.md": f"---\nkind: conversation\ntitle: {title}\n---\n{''.join(turns)}"}


def turn(name, text):
    return f"<!-- turn {json.dumps({'entryId': name})} -->\n{text}\n\n"


def test_an_edit_of_a_turn_outweighs_its_deletion(merged):
    deleted, edited = talk(gap("t1")), talk(turn("t1", "edited"))
    for ours, theirs in ((deleted, edited), (edited, deleted)):
        assert merged(talk(turn("t1", "said")), ours, theirs) == edited


def test_our_top_of_a_conversation_is_kept_beside_the_remotes(merged):
    one, two = turn("t1", "first"), turn("t2", "second")
    result = merged(talk(one), talk(one, two, title="Ours"), talk(one, title="Theirs"))
    conversation = {path: result.pop(path) for path in talk()}
    assert conversation == talk(one, two, title="Theirs")
    assert ["title: Ours" in text for text in result.values()] == [True]


def test_a_log_gets_the_lines_of_both_sides(merged):
    versions = ({"usage/log.jsonl": text} for text in ("a\n", "a\nb\nb\n", "a\nc\n"))
    assert merged(*versions) == {"usage/log.jsonl": "a\nc\nb\nb\n"}


@pytest.mark.parametrize(("note", "files"), [("", 1), ("note: half done\n", 2)])
def test_a_finished_task_beats_a_claim_unless_a_note_would_be_lost(merged, note, files):
    states = ("status: open\n", f"status: claimed\nowner: ada\n{note}", "status: done\n")
    result = merged(*({"tasks/global/t.md": f"---\nentryId: t\n{state}---\nFix it\n"} for state in states))
    assert ("status: done" in result["tasks/global/t.md"], len(result)) == (True, files)


@pytest.mark.parametrize(("remains", "stays"), [(PLAN, False), (ERRANDS, True)])
def test_the_tombstone_of_a_removed_file_goes_when_the_same_text_returns(merged, remains, stays):
    head = "---\nentryId: plan\n"
    ours = {
        "trash/global/x.md": f"{head}formerPath: memory/plan.md\nremoved: true\n---\n",
        "trash/global/x.deleted": f"{head}---\n{remains}",
    }
    theirs = {"memory/plan.md": f"{head}---\n{PLAN}"}
    assert merged({}, ours, theirs) == (ours | theirs if stays else theirs)


@pytest.mark.slow
def test_a_note_in_a_code_page_keeps_its_bytes_through_a_merge(a, b, remote):  # noqa: F811
    note = "---\nentryId: cellar\ntags: [house]\n---\n地下室三月清理，锅炉五月检修，钥匙放在门卫那里。\n"
    (a.root / "memory/global/cellar.md").write_bytes(note.encode("gbk"))
    hand_over(a, b, remote)
    for clone, old, new in ((a, "house", "house, spring"), (b, "五月", "六月")):
        (clone.root / "memory/global/cellar.md").write_bytes(note.replace(old, new).encode("gbk"))
    hand_over(a, b, remote)
    both = note.replace("house", "house, spring").replace("五月", "六月")
    assert (b.root / "memory/global/cellar.md").read_bytes() == both.encode("gbk")


@pytest.mark.slow
def test_an_older_copy_from_an_export_does_not_replace_a_removed_note(a, b, remote, tmp_path):  # noqa: F811
    entry = a.write("Cellar", PLAN).entry
    a.export_file(tmp_path / "old.jsonl")
    edit(a, entry.entry_id, "in May.", "in May.\nThe porter keeps the key.")
    hand_over(a, b, remote)
    Path(entry.path).unlink()
    a.import_files(tmp_path / "old.jsonl")
    hand_over(a, b, remote)
    assert any("porter" in file.read_text("utf-8") for file in (b.root / "trash").rglob("*.deleted"))
