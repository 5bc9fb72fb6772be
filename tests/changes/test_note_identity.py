"""What happened to a note that was made by hand follows the note, not its path."""

import shutil

import pytest
from support import bodies, drop
from support_sync import a, b, converge, hand_over, new_root, remote, texts  # noqa: F401

OLD, NEW = "The plan is to ship in May.", "周四去看牙医。"


def superseded(memory, way="write", content=OLD):
    file = drop(memory.root, "memory/plan.md", content)
    old_id = memory.read().entries[0].entry_id
    successor = memory.write("Plan", "Ship in June.", supersedes=[old_id] * (way == "write")).entry_id
    if way == "keep":
        memory.resolve(old_id, successor, keep=successor)
    return file, old_id, successor


def current(memory):
    """As it is now, and as a new index has it."""
    found = {entry.entry_id: entry.body for entry in memory.read().entries}
    memory.index(rebuild=True)
    assert found == {entry.entry_id: entry.body for entry in memory.read().entries}
    assert memory.health().issues == ()
    return sorted(found.values())


@pytest.mark.parametrize("way", ["write", "keep"])
@pytest.mark.parametrize("fate", ["overwritten", "renamed", "renamed and edited", "deleted", "erased"])
@pytest.mark.slow
def test_a_superseded_note_stays_so_and_a_namesake_is_current(memory, way, fate):
    file, old_id, successor = superseded(memory, way)
    if fate in ("deleted", "erased"):
        memory.delete(old_id, hard=fate == "erased")
    elif fate != "overwritten":
        moved = file.rename(file.with_name("旧计划.md"))
        moved.write_text(moved.read_text("utf-8") + " Or not." * ("edited" in fate), "utf-8")
        assert current(memory) == ["Ship in June."]
        assert memory.get(old_id).superseded_by == (successor,)
    drop(memory.root, "memory/plan.md", NEW)
    assert current(memory) == ["Ship in June.", NEW]

    # The same again, with the second note of that name.
    second = memory.search("牙医")[0].entry_id
    memory.write("Dentist", "On Friday.", supersedes=[second])
    drop(memory.root, "memory/plan.md", "A third.")
    memory.delete(successor)
    assert (current(memory), second != old_id) == (["A third.", "On Friday."], True)


def test_a_note_keeps_its_title_date_and_bytes(memory):
    content = "План: выпуск в мае.\r\n".encode("cp1251")
    file = drop(memory.root, "memory/plan.md", content)
    (before,) = memory.read().entries
    memory.write("Plan", "Ship in June.", supersedes=[before.entry_id])
    after = memory.get(before.entry_id)
    assert (after.title, after.created_at, after.body) == (before.title, before.created_at, before.body)
    assert file.read_bytes().endswith(content)


def test_a_new_note_at_the_path_of_an_archived_one_is_another(root, memory, tmp_path):
    memory.register_project(tmp_path, project_id="shop")
    drop(root, "memory/projects/shop/active/plan.md", OLD)
    memory.archive(old_id := memory.search("plan", project_id="shop")[0].entry_id)
    drop(root, "memory/projects/shop/active/plan.md", NEW)
    assert (memory.get(old_id).body, bodies(memory.read(project_id="shop"))) == (OLD, [NEW])
    assert memory.health().issues == ()


@pytest.mark.parametrize("meanwhile", ["renamed", "overwritten"])
@pytest.mark.slow
def test_it_holds_across_a_sync(a, b, remote, meanwhile):  # noqa: F811
    drop(a.root, "memory/plan.md", OLD)
    hand_over(a, b, remote)
    a.write("Plan", "Ship in June.", supersedes=[old_id := a.read().entries[0].entry_id])
    if meanwhile == "renamed":
        shutil.move(b.root / "memory/plan.md", b.root / "memory/other.md")
    else:
        drop(b.root, "memory/plan.md", NEW)
    converge(a, b, remote)
    assert texts(a) == texts(b) == ["Ship in June.", *[NEW] * (meanwhile == "overwritten")]
    assert b.get(old_id).body == OLD
