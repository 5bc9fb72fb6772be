"""Moving a memory between global and a project."""

# ruff: noqa: F811

import pytest
from support import drop, snapshot
from support_server import limited_to
from support_sync import a, b, converge, decay, edit, hand_over, new_root, remote, texts  # noqa: F401

from uams_hybrid.errors import ForbiddenError, InvalidInputError, RuleError, StorageError, SubjectTakenError
from uams_hybrid.grants import Grant
from uams_hybrid.store import files

SHOP = {"project_id": "shop"}


@pytest.fixture(autouse=True)
def _project(memory, tmp_path):
    memory.register_project(tmp_path / "shop", **SHOP)


def chain(memory, *ports, **where):
    ids = []
    for port in ports:
        body = f"Staging listens on port {port}."
        ids += [memory.write("Port", body, subject="port", supersedes=ids[-1:], **where).entry_id]
    return ids


def test_a_memory_moves_with_its_id_its_pin_and_its_whole_chain(memory):
    first, second, third = chain(memory, 1, 2, 3, **SHOP)
    memory.pin(third)
    memory.delete(second)
    assert memory.move(first, is_global=True).moved_ids == (third, first)
    assert [(one.entry_id, one.pinned) for one in memory.read(scope="global").entries] == [(third, True)]
    assert len(texts(memory, **SHOP)) == 1
    assert "move" in [event.operation for event in memory.audit(entry_id=third).events]
    memory.restore(second)
    assert memory.get(second).project_id is None
    assert memory.move(third, is_global=True).outcome == "unchanged"
    assert len(memory.move(third, **SHOP).moved_ids) == 3
    assert texts(memory, scope="global") == []
    assert memory.health().healthy


def test_a_note_made_by_hand_keeps_its_id_and_leaves_no_line_in_a_global_digest(memory):
    drop(memory.root, "memory/global/lunch.md", "The canteen closes early. Everybody goes out for noodles.\n")
    drop(memory.root, "memory/projects/shop/active/entries/lunch.md", "Another note.\n")
    note = memory.search("canteen")[0].entry_id
    decay(memory)
    memory.move(note, **SHOP)
    assert memory.get(note).project_id == "shop"
    assert len(texts(memory, **SHOP)) == 2
    assert not any(b"canteen" in data for data in snapshot(memory.root / "digests").values())


def test_what_cannot_move_is_refused_and_nothing_changes(memory):
    (own,) = chain(memory, 1, **SHOP)
    chain(memory, 2)
    memory.capture("one", [{"role": "user", "text": "Tidy the readme."}])
    before = snapshot(memory.root / "memory")
    with pytest.raises(SubjectTakenError):
        memory.move(own, is_global=True)
    with pytest.raises(InvalidInputError):
        memory.move(own)
    with pytest.raises(RuleError, match="conversation"):
        memory.move(memory.search("readme")[0].entry_id, **SHOP)
    with pytest.raises(ForbiddenError):
        limited_to(memory, Grant("ann", "write", frozenset({"shop"}))).move(own, is_global=True)
    assert snapshot(memory.root / "memory") == before


@pytest.mark.parametrize("steps", range(4))
def test_an_interrupted_move_shows_nothing_old_and_can_be_finished(memory, monkeypatch, steps):
    _, new = chain(memory, 1, 2, **SHOP)
    left = iter(range(steps))

    def failing(real):
        def step(paths):
            if paths and next(left, None) is None:
                raise StorageError("the disk is gone")
            real(paths)

        return step

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        for name in ("write_files", "remove"):
            patch.setattr(files, name, failing(getattr(files, name)))
        memory.move(new, is_global=True)
    assert set(texts(memory, **SHOP)) == {"Staging listens on port 2."}
    memory.move(new, is_global=True)
    assert texts(memory, **SHOP) == texts(memory, scope="global") == ["Staging listens on port 2."]
    assert memory.health().healthy


def test_the_next_import_neither_repeats_a_moved_section_nor_follows_it(memory, tmp_path):
    rules = drop(tmp_path, "shop/CLAUDE.md", "# Style\n\nUse tabs.\n\n# Client\n\nIt is Zebrafish.\n")
    memory.import_files(rules)
    memory.move(memory.search("tabs", **SHOP)[0].entry_id, is_global=True)
    for _ in range(2):
        memory.import_files(rules)
    assert texts(memory, scope="global") == ["Use tabs."]
    assert texts(memory, **SHOP) == ["It is Zebrafish.", "Use tabs."]


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["edited", "superseded", "erased"])
@pytest.mark.parametrize("mover_is_first", [True, False])
def test_a_sync_joins_a_move_with_what_another_clone_did(a, b, remote, tmp_path, meanwhile, mover_is_first):
    a.register_project(tmp_path / "shop", **SHOP)
    (port,) = chain(a, 1, **SHOP)
    hand_over(a, b, remote)
    a.move(port, is_global=True)
    if meanwhile == "edited":
        edit(b, port, "port 1", "port 2")
    elif meanwhile == "superseded":
        b.write("Port", "Staging listens on port 2.", subject="port", supersedes=[port], **SHOP)
    else:
        b.delete(port, hard=True)
    converge(*((a, b) if mover_is_first else (b, a)), remote)
    expected = [] if meanwhile == "erased" else ["Staging listens on port 2."]
    assert texts(a, **SHOP) == texts(a, scope="global") == expected
