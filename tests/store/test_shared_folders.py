"""A root in a folder that Dropbox or the like keeps in step, and the copies that such programs leave."""

import shutil
from pathlib import Path

import pytest
from support import bodies, drop, snapshot

from uams_hybrid import Memory
from uams_hybrid.store.places import conflict_original

OURS = "port--0123456789ab"


def carry_over(source, target, pattern):
    for file in filter(Path.is_file, source.glob(pattern)):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)


def holding(root, word):
    return sorted(path.as_posix() for path, data in snapshot(root).items() if word.encode() in data)


@pytest.mark.slow
def test_copies_whose_index_files_are_mixed_give_right_answers_and_keep_their_builds(root, tmp_path):
    with Memory.open(root) as memory:
        erased = memory.write("First", "The zanzibar merger closes in June.").entry_id
    other = shutil.copytree(root, tmp_path / "laptop")
    for side, animal in ((root, "quokka"), (other, "wombat")):
        with Memory.open(side) as memory:
            memory.write("Animal", f"A {animal} lives here.")
    before = {side: {path.relative_to(side) for path in side.glob("index/build-*")} for side in (root, other)}
    # Each copy's latest change wins, file by file.
    (made_there,) = before[other] - before[root] or before[other]
    carry_over(other, root, f"{made_there}/bm25/*")
    for source, target in ((root, other), (other, root)):
        carry_over(source, target, "memory/**/*")
        carry_over(source, target, "index/CURRENT*")
    for side in (root, other):
        with Memory.open(side) as memory:
            for animal in ("quokka", "wombat"):
                assert bodies(memory.search(animal)) == [f"A {animal} lives here."]
            assert memory.health().healthy
        assert before[side] <= {path.relative_to(side) for path in side.glob("index/build-*")}
    with Memory.open(other) as memory:
        memory.delete(erased, hard=True)
    assert holding(other, "zanzibar") == []


def test_a_root_that_is_renamed_keeps_its_index(root, memory):
    memory.write("First", "A quokka lives here.")
    memory.close()
    steps = []
    with Memory.open(
        root.rename(root.with_name("moved")), progress=lambda *step: steps.append(step)
    ) as moved:
        assert (moved.search("quokka").count, steps) == (1, [])


@pytest.mark.parametrize(
    ("name", "original"),
    [
        ("plan (Ann's conflicted copy 2026-05-08)", "plan"),
        ("plan (Ann's conflicted copy 2026-05-08 (1))", "plan"),
        ("plan (v2) (conflicted copy 2026-05-08 101500)", "plan (v2)"),
        ("计划 (小林的冲突副本 2026-05-08)", "计划"),
        ("plan (SFConflict ann@example.com 2026-05-08-10-15-00)", "plan"),
        ("plan.sync-conflict-20260508-101500-ABCDEF7", "plan"),
        ("plan.sync-conflict-20260508-101500-ABCDEF7.sync-conflict-20260509-101500-ABCDEF7", "plan"),
        *((f"{OURS}{added}", OURS) for added in (" 2", " (1)", "-DESKTOP-4F2K", "-Ann’s MacBook Pro")),
        *((name, None) for name in ("Meeting 2", "plan (1)", "Merge (冲突)", OURS, f"{OURS}--fork-01234567")),
    ],
)
def test_a_conflict_copy_is_known_by_its_name(name, original):
    assert conflict_original(f"memory/{name}.md") == (original and f"memory/{original}.md")


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_conflict_copy_is_a_fork_that_can_be_resolved(memory, root, by_hand):
    if by_hand:
        file = drop(root, "memory/plan.md", "The kiln is fired on Mondays.")
    else:
        file = Path(memory.write("Kiln", "The kiln is fired on Mondays.").entry.path)
    copy = file.with_stem(f"{file.stem} (Ann's conflicted copy 2026-05-08)")
    copy.write_text(file.read_text().replace("The kiln is fired on Mondays", "Glaze needs a day to dry"))
    (conflict,) = memory.conflicts().conflicts
    kept = memory.search("glaze")[0].entry_id
    assert (conflict.kind, kept in conflict.entry_ids, memory.health().issues) == ("fork", True, ())
    assert "fork" in memory.brief().text
    memory.resolve(*conflict.entry_ids, keep=kept)
    assert (bodies(memory.read()), memory.conflicts().count) == (["Glaze needs a day to dry."], 0)
    memory.delete(kept)
    memory.restore(kept)
    assert bodies(memory.read()) == ["Glaze needs a day to dry."]


def test_a_hard_delete_erases_backups_and_names_the_other_copies(memory, root):
    saved = memory.write("Merger", "The zanzibar merger closes in June.").entry
    file, folder = Path(saved.path), "memory/global/entries"
    removed = [f"{folder}/{name}" for name in (f"{file.name}~", f"{file.name}.bak", f"#{file.name}#")]
    named = [f"{folder}/.{file.name}.swp", ".stversions/memory/old~20260508.md", f"{folder}/renamed.txt"]
    conflict = f"{folder}/{file.stem}.sync-conflict-20260508-101500-ABCDEF7.md"
    for path in (*removed, *named, conflict):
        drop(root, path, file.read_text())
    unrelated = drop(root, f"{folder}/other.md~", "Another note's backup.")
    (fork,) = {hit.entry_id for hit in memory.search("zanzibar")} - {saved.entry_id}
    warnings = " ".join(memory.delete(saved.entry_id, hard=True).warnings)
    assert all(name in warnings for name in (*named, fork))
    assert unrelated.exists()
    assert unrelated.name not in warnings
    memory.delete(fork, hard=True)
    assert holding(root, "zanzibar") == sorted(named)
