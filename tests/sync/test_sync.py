"""Two clones that each changed things merge with no manual step, and keep both sides of a disagreement."""

# ruff: noqa: F811

import json
import os
import shutil
import subprocess
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import Cli, bodies, configure, drop, json_lines, snapshot
from support_sync import a, all_objects, b, converge, decay, edit, git, hand_over, new_root, remote, texts  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import RuleError
from uams_hybrid.store.files import remove_folder

pytestmark = pytest.mark.slow


def forks(memory, **scope):
    return [set(found.entry_ids) for found in memory.conflicts(**scope).conflicts if found.kind == "fork"]


def clone_of(url, folder):
    folder.mkdir(parents=True)
    git(folder, "init", "--template=")
    git(folder, "remote", "add", "origin", url)
    return folder


def turn(number, text, minute):
    marker = {"entryId": f"turn-{number}", "createdAt": f"2026-05-08T09:{minute:02}:00+00:00"}
    return f"<!-- turn {json.dumps(marker)} -->\n{text}\n\n"


def test_two_roots_with_their_own_pasts_add_ten_notes_each(new_root, remote):
    a, b = new_root("ada"), new_root("bo")
    for number in range(10):
        a.write(f"Note {number}", f"The shard s{number} is in Oslo")
        b.write(f"笔记 {number}", f"第{number}号机房在杭州")
    drop(b.root, "README.md", "My own file")
    git(b.root, "init", "--initial-branch=mine")
    git(b.root, "add", ".")
    git(b.root, "commit", "-m", "My own history")

    first = Cli(a.root)("sync", "--remote", remote)
    assert (first["outcome"], first["received"], first["warnings"]) == ("synced", 0, [])
    joined = converge(a, b, remote)
    assert (joined.received, joined.sent, joined.conflicts, joined.warnings) == (10, 10, (), ())
    assert len(texts(a)) == 20
    assert bodies(a.search("第3号机房"))[0] == "第3号机房在杭州"
    assert {event.ai_identity for event in a.audit(outcome="accepted").events} == {"ada", "bo"}
    assert "My own history" in git(b.root, "log")
    assert git(b.root, "status", "--porcelain") == ""
    assert "README.md" not in git(remote, "ls-tree", "HEAD")

    a.sync()
    head = git(remote, "rev-parse", "HEAD")
    assert "Up to date" in Cli(a.root).run("sync", "--format", "text").stdout
    assert git(remote, "rev-parse", "HEAD") == head


def test_a_root_made_by_git_clone_syncs_and_plain_git_still_works(a, remote, tmp_path):
    entry_id = a.write("Port", "port 8080").entry_id
    a.sync(remote)
    git(tmp_path, "clone", remote, "cloned")
    with Memory.open(tmp_path / "cloned") as cloned:
        edit(cloned, entry_id, "8080", "9090")
        assert cloned.sync().conflicts == ()
        edit(cloned, entry_id, "9090", "7070")
        git(cloned.root, "commit", "-am", "By hand")
        # It would send all of the history, so it must be asked for by name.
        with pytest.raises(subprocess.CalledProcessError):
            git(cloned.root, "push")
        git(cloned.root, "push", "origin", "HEAD")
        edit(cloned, entry_id, "7070", "6060")
        assert converge(cloned, a, remote).conflicts == ()
    assert texts(a) == ["port 6060"]
    assert [version.body for version in a.history(entry_id).versions][-1] == "port 8080"


@pytest.mark.parametrize("kit", [False, True])
def test_changes_to_different_things_of_one_entry_add_up(a, b, remote, tmp_path, kit):
    drop(a.root, "uams.toml", f"kit_compatible = {str(kit).lower()}\n")
    with Memory.open(a.root) as a:
        a.register_project(tmp_path / "shop", project_id="shop")
        pinned, archived, twice, deleted = (
            a.write(name, f"{name} is old", project_id="shop").entry_id for name in ("p", "q", "r", "s")
        )
        drop(a.root, "memory/hand.md", "---\ntags: [x]\nmine:\n  deep: 1 # why\n---\nBy hand\n")
        hand_over(a, b, remote)
        a.pin(pinned)
        edit(b, pinned, "old", "new")
        edit(a, archived, "old", "new")
        b.archive(archived)
        for side in (a, b):
            side.archive(twice)
            side.delete(deleted)
        drop(a.root, "memory/hand.md", "---\ntags: [x, y]\nmine:\n  deep: 2 # why\n---\nBy hand\n")
        drop(b.root, "memory/hand.md", "---\n# note\ntags: [z]\nmine:\n  deep: 1 # why\n---\nBy my hand\n")

        assert converge(a, b, remote).conflicts == ()
        assert (a.get(pinned).pinned, a.get(pinned).body) == (True, "p is new")
        assert texts(a, scope="project-archive", project_id="shop") == ["q is new", "r is old"]
        expected = '---\ntags: ["y", z]\nmine:\n  deep: 2 # why\n# note\n---\nBy my hand\n'
        assert (a.root / "memory/hand.md").read_text() == expected
        assert a.health().issues == ()
        a.restore(deleted)
        hand_over(a, b, remote)
        assert b.get(deleted).body == "s is old"


def test_two_edits_of_one_entry_are_both_kept_until_resolved(a, b, remote):
    entry_id = a.write("Port", "Staging listens on 8080").entry_id
    drop(a.root, "memory/笔记.md", "周五不部署")
    hand_over(a, b, remote)
    for side, port, day in ((a, "8443", "周四"), (b, "9090", "周三")):
        edit(side, entry_id, "8080", port)
        drop(side.root, "memory/笔记.md", f"{day}不部署")

    merged = converge(a, b, remote)
    assert [set(conflict.entry_ids) for conflict in merged.conflicts] == forks(a) == forks(b)
    assert len(merged.conflicts) == a.conflicts().count == 2
    assert texts(a) == ["Staging listens on 8443", "Staging listens on 9090", "周三不部署", "周四不部署"]
    assert [entry.title for entry in a.search("部署").entries] == ["笔记", "笔记"]
    (fork_id,) = next(pair for pair in forks(a) if entry_id in pair) - {entry_id}
    assert (a.get(fork_id).fork_of, a.get(fork_id).body) == (entry_id, "Staging listens on 9090")
    assert all(hit.disputed_by for hit in a.search("staging").entries)
    assert fork_id in a.delete(entry_id, hard=True).warnings[-1]
    a.resolve(*forks(a)[0], merge="周三和周四不部署")
    assert hand_over(a, b, remote).conflicts == ()
    assert texts(b) == ["Staging listens on 9090", "周三和周四不部署"]


def test_two_successors_fork_and_opposite_verdicts_hide_neither(a, b, remote):
    old = a.write("Tool", "use npm").entry_id
    hand_over(a, b, remote)
    ids = [side.write("Tool", tool, supersedes=[old]).entry_id for side, tool in ((a, "pnpm"), (b, "yarn"))]
    assert [set(conflict.entry_ids) for conflict in converge(a, b, remote).conflicts] == [set(ids)]
    a.resolve(*ids, keep=ids[0])
    b.resolve(*ids, keep=ids[1])
    assert "neither hides the other" in converge(a, b, remote).warnings[0]
    assert (texts(a), forks(a)) == (["pnpm", "yarn"], [set(ids)])
    # A longer circle, through a turn: pnpm over yarn, yarn over the turn, it over bun, and bun after pnpm.
    a.resolve(*ids, keep=ids[0])
    b.sync(sessions=True)
    b.capture("one", [{"role": "user", "text": "deno"}])
    turn = b.search("deno")[0].entry_id
    b.resolve(b.write("Tool", "bun", supersedes=ids[:1]).entry_id, keep=turn)
    b.resolve(turn, keep=ids[1])
    converge(a, b, remote)
    assert texts(a) == ["user: deno", "yarn"]


def test_what_was_deleted_and_moved_stays_once(a, b, remote, tmp_path):
    a.register_project(tmp_path / "shop", project_id="shop")
    renamed, archived = (a.write("Note", text, project_id="shop").entry_id for text in ("one", "two"))
    hand_over(a, b, remote)
    edit(a, archived, "two", "three")
    a.delete(renamed, archived)
    b.pin(renamed)
    file = Path(b.get(renamed).path)
    file.rename(file.with_name("renamed.md"))
    b.archive(archived)
    assert "moved on the other" in converge(a, b, remote).warnings[0]
    assert a.restore(archived).outcome == "unarchived"
    assert (texts(a, project_id="shop"), a.stats().deleted) == (["one", "two"], 1)
    assert a.health().issues == ()


def test_a_deleted_edit_stays_in_the_trash_when_an_older_copy_outlives_it(a, b, new_root, remote):
    c, entry_id = new_root("cy"), a.write("Note", "one").entry_id
    hand_over(a, c, remote)
    edit(a, entry_id, "\none", "\nzeppelin")
    hand_over(a, b, remote)
    b.delete(entry_id)
    edit(c, entry_id, "\none", "\nthree")
    hand_over(b, c, remote)
    a.pin(entry_id)
    a.sync()
    assert texts(a) == ["three"]
    assert b"zeppelin" in b"".join(snapshot(a.root / "trash").values())


def test_two_claims_fork_and_other_changes_to_a_task_do_not(a, b, remote):
    claimed, finished, renewed = (a.tasks.add(f"Fix bug {n}", is_global=True).task.entry_id for n in "123")
    a.tasks.claim(renewed)
    hand_over(a, b, remote)
    for side in (a, b):
        side.tasks.claim(claimed)
        side.tasks.claim(renewed, renew=True, identity="ada")
    a.tasks.claim(finished)
    b.tasks.done(finished, note="shipped")

    (conflict,) = converge(a, b, remote).conflicts
    assert a.conflicts().conflicts == (conflict,)
    owners = {task.entry_id: task.owner for task in a.tasks.list().tasks}
    (second,) = set(conflict.entry_ids) - {claimed}
    assert owners == {claimed: "ada", second: "bo", renewed: "ada"}
    with pytest.raises(RuleError, match="`keep`"):
        a.resolve(claimed, second, merge="Fix it")
    a.resolve(claimed, keep=second)
    assert hand_over(a, b, remote).conflicts == ()
    assert [task.owner for task in b.tasks.list().tasks if task.title == "Fix bug 1"] == ["bo"]


def test_an_edit_outlives_a_deletion_but_not_an_erasure(a, b, remote):
    deleted, trashed, erased = (a.write(name, f"{name} CANARY-{name}").entry_id for name in ("d", "t", "e"))
    head = "---\nkind: conversation\n---\n"
    drop(a.root, "sessions/global/talk.md", head + turn(1, "CANARY-turn", 1) + turn(2, "hello", 2))
    drop(a.root, "memory/hand.md", "CANARY-hand")
    by_hand = a.search("hand").entries[0].entry_id
    hand_over(a, b, remote)
    a.delete(deleted)
    a.delete(trashed, erased, by_hand, "turn-1", hard=True)
    for entry_id in (deleted, erased, by_hand, "turn-1"):
        edit(b, entry_id, "CANARY", "more CANARY")
    decay(b)
    b.delete(trashed)

    assert "git history still holds" in a.sync().warnings[0]
    warnings = " ".join(converge(a, b, remote).warnings)
    assert "git history still holds" in warnings
    assert "deleted on one side and changed on the other" in warnings
    assert texts(b) == ["d more CANARY-d", "hello"]
    for side in (a, b):
        left = b"".join(data for path, data in snapshot(side.root).items() if path.parts[0] != ".git").lower()
        assert [word for word in ("t", "e", "hand") if f"canary-{word}".encode() in left] == []


def test_both_sides_add_to_a_session_and_decay(a, b, remote):
    start = "---\nkind: conversation\nsession: s\n---\n" + turn(1, "first", 1)
    drop(a.root, "sessions/global/talk.md", start)
    a.write("Shared", "Both have this note.", tags=["ops"])
    hand_over(a, b, remote)
    drop(a.root, "sessions/global/talk.md", start.replace("first", "1st") + turn(2, "a", 2) + turn(4, "c", 4))
    drop(b.root, "sessions/global/talk.md", start.replace("first", "one") + turn(3, "b", 3))
    future = {"clock": lambda: datetime.now(UTC) + timedelta(days=900)}
    for side in (a, b):
        side.write("Own", f"Only {side.root.parent.name} has this note.", tags=["ops"])
        with Memory.open(side.root, **future) as later:
            assert later.decay(apply=True).cooled

    (conflict,) = converge(a, b, remote).conflicts
    assert "turn-1" in conflict.entry_ids
    with Memory.open(a.root, **future) as later:
        entries = later.read(originals=True).entries
        assert [entry.body for entry in entries if entry.session] == ["1st", "one", "a", "b", "c"]
        (digest,) = (entry for entry in later.read().entries if entry.title.endswith("ops"))
        assert len(digest.covers) == 3
    assert a.health().issues == ()
    a.resolve(*conflict.entry_ids, keep="turn-1")
    assert forks(a) == []


def test_one_repository_registered_twice_becomes_one_project(a, b, new_root, remote, tmp_path):
    here = clone_of("git@example.com:acme/shop.git", tmp_path / "here" / "shop")
    there = clone_of("https://example.com/acme/shop", tmp_path / "there" / "store")
    first, second = (side.register_project(at).project.project_id for side, at in ((a, here), (b, there)))
    b.register_project(there / "web", project_id="web")
    a.write("A", "from ada", project_path=here)
    drop(b.root, f"memory/projects/{second}/active/old.md", "erased")
    b.delete(b.search("erased", project_path=there).entries[0].entry_id, hard=True)
    drop(b.root, f"memory/projects/{second}/active/old.md", "replaced by hand")
    old = b.search("replaced", project_path=there).entries[0].entry_id
    b.write("B", "from bo", supersedes=[old], project_path=there)
    b.write("W", "for the web", project_id="web")
    b.tasks.add("A task", project_path=there)
    gone = b.write("G", "in the trash", project_path=there).entry_id
    b.delete(gone)
    # A third machine has bo's project under its old id, and goes on working in it.
    c = new_root("cy")
    for name in ("memory", "registry"):
        shutil.copytree(b.root / name, c.root / name, dirs_exist_ok=True)
    c.write("C", "from cy", project_id=second)

    a.sync(remote)
    assert "they are now one" in " ".join(b.sync(remote).warnings)
    assert c.sync(remote).conflicts == ()
    b.sync(remote)
    b.restore(gone)
    converge(b, a, remote)
    assert [project.project_id for project in a.status().registered_projects] == [first, "web"]
    for name in ({"project_path": here}, {"project_path": there}, {"project_id": second}):
        assert texts(a, **name) == ["A task", "from ada", "from bo", "from cy", "in the trash"]
    assert a.get(old).body == "replaced by hand"
    assert texts(a, project_path=here / "web") == ["for the web"]
    assert not list(b.root.glob(f"*/projects/{second}"))
    assert b.health().issues == ()


def test_a_project_from_before_its_repository_had_an_address_is_found_too(a, b, remote, tmp_path):
    a.register_project(tmp_path / "shop")
    a.write("A", "from ada", project_path=tmp_path / "shop")
    clone_of("git@example.com:acme/shop.git", tmp_path / "shop")
    hand_over(a, b, remote)
    assert texts(b, project_path=clone_of("https://example.com/acme/shop", tmp_path / "copy")) == ["from ada"]


def test_settings_documents_and_imports_merge(a, b, remote, tmp_path):
    drop(a.root, "kb/specs/api.md", "Version one")
    hand_over(a, b, remote)
    configure(a.root, "index", scan_up_to=500, sweep_seconds=5)
    configure(b.root, "index", sweep_seconds=9)
    configure(b.root, "decay", warm_below=0.4)
    source = json_lines(tmp_path / "notes.jsonl", [{"id": "1", "text": "Imported on both"}])
    for side, name in ((a, "ada"), (b, "bo")):
        configure(side.root, "capture", exclude=[name])
        drop(side.root, "kb/specs/api.md", f"Version of {name}")
        side.import_files(source)

    merged = converge(a, b, remote)
    text = (a.root / "uams.toml").read_text()
    settings = tomllib.loads(text)
    assert settings["index"] == {"scan_up_to": 500, "sweep_seconds": 5}
    assert (settings["decay"]["warm_below"], settings["capture"]["exclude"]) == (0.4, ["ada", "bo"])
    assert "# Another copy had: index.sweep_seconds = 9" in text
    assert "index.sweep_seconds" in merged.warnings[0]
    assert sorted(snapshot(a.root / "kb").values()) == [b"Version of ada", b"Version of bo"]
    assert (texts(a), merged.conflicts) == (["Imported on both"], ())


def test_a_remote_that_was_emptied_or_rewound_deletes_nothing(a, b, remote, tmp_path):
    a.write("One", "one")
    first = a.sync(remote).commit
    a.write("Two", "two")
    hand_over(a, b, remote)
    git(remote, "update-ref", "HEAD", first)
    assert b.sync().sent == 1
    git(tmp_path, "init", "--bare", "new.git")
    assert "the remote was" in b.sync(tmp_path / "new.git").warnings[0]
    converge(a, b, tmp_path / "new.git")
    assert texts(a) == ["one", "two"]


def test_an_erased_document_leaves_the_other_index_and_a_new_remote_has_no_past(a, b, remote, tmp_path):
    a.kb.create("specs")
    a.kb.add_file("specs", drop(tmp_path, "api.md", "canary"), drop(tmp_path, "other.md", "harmless"))
    hand_over(a, b, remote)
    assert b.search("canary", kb="specs").count == 1
    a.kb.delete_file("specs", "api.md", hard=True)
    converge(a, b, remote)
    assert not any(b"canary" in data for data in snapshot(b.root / "index").values())
    assert "canary" in all_objects(remote)

    git(tmp_path, "init", "--bare", "new.git")
    for side in (a, b):
        remove_folder(side.root / ".git")
    assert converge(a, b, tmp_path / "new.git").outcome == "up-to-date"
    assert not any("canary" in all_objects(place) for place in (a.root, b.root, tmp_path / "new.git"))


def test_roots_that_were_copied_before_they_ever_synced(a, b, remote, tmp_path):
    a.register_project(tmp_path / "shop", project_id="shop")
    kept, archived, deleted = (a.write(name, name, project_id="shop").entry_id for name in "kad")
    shutil.copytree(a.root / "memory", b.root / "memory", dirs_exist_ok=True)
    b.register_project(tmp_path / "shop", project_id="shop")
    a.archive(archived)
    b.delete(deleted)
    b.pin(kept)
    os.utime(drop(a.root, "memory/old.md", "undated"), (1e9, 1e9))
    assert converge(a, b, remote).conflicts == ()
    assert texts(a, project_id="shop") == ["k", "undated"]
    assert (a.get(kept).pinned, b.get(archived).status, b.health().issues) == (True, "archived", ())
    assert b.search("undated").entries[0].created_at.year == 2001
