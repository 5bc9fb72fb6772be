"""Merging three versions of a root, in memory."""

import pytest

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
