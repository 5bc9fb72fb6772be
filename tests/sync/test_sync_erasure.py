"""Across clones too, only a hard delete destroys, and what it destroys stays away."""

# ruff: noqa: F811

import re
from pathlib import Path

import pytest
from support import drop, json_lines
from support_hooks import repository
from support_sync import (  # noqa: F401
    RULE,
    a,
    b,
    converge,
    decay,
    edit,
    git,
    hand_over,
    holding,
    id_of,
    new_root,
    remote,
    texts,
    work,
)

from uams_hybrid.store.files import remove_folder

pytestmark = pytest.mark.slow


def test_an_erasure_reaches_the_sessions_of_another_machine(a, b, remote):
    entry_id = a.write("Door", "The door code is zebrafish-41.").entry_id
    b.capture("one", [{"role": "user", "text": "The door code is zebrafish-41. Water the plants."}])
    hand_over(a, b, remote)
    a.delete(entry_id, hard=True)
    hand_over(a, b, remote)
    assert (holding(b, "zebrafish"), "user: [erased]. Water the plants." in texts(b)) == ([], True)


@pytest.mark.parametrize("erased", ["prompt", "handoff", "memory"])
def test_erased_words_leave_the_handoffs_that_quoted_them(a, b, remote, tmp_path, erased):
    shop = repository(tmp_path / "shop")
    work(a, shop, "one", RULE)
    saved = a.write("Rule", RULE).entry_id if erased == "memory" else None
    hand_over(a, b, remote)
    if erased == "handoff":
        b.delete(b.search("zebrafish", project_path=shop)[0].entry_id, hard=True)
        hand_over(b, a, remote)
    work(a, shop, "two", "continue")
    hand_over(a, b, remote)
    if erased != "handoff":
        assert "Zebrafish" in b.handoff(project_path=shop).handoff.goal
        (turn,) = (hit for hit in a.search("zebrafish", project_path=shop) if hit.body.startswith("user: "))
        a.delete(saved or turn.entry_id, hard=True)
        hand_over(a, b, remote)
        assert holding(a, "zebrafish") == []
    assert holding(b, "zebrafish") == []


def test_the_sync_that_brings_an_erasure_sends_no_handoff_that_quotes_it(a, b, remote, tmp_path):
    entry_id = a.write("Rule", RULE).entry_id
    hand_over(a, b, remote)
    work(b, repository(tmp_path / "shop"), "one", f"Fix the hiring page. {RULE}")
    a.delete(entry_id, hard=True)
    for side in (a, b, a):
        side.sync(remote)
    assert holding(a, "zebrafish") + holding(b, "zebrafish") == []


def test_an_erased_rule_does_not_return_in_imported_turns(a, b, remote, tmp_path):
    work(a, shop := repository(tmp_path / "shop"), "one", f"Hello. {RULE}")
    entry_id = a.write("Rule", RULE).entry_id
    export = a.export_file(tmp_path / "old.jsonl").path
    a.delete(entry_id, hard=True)
    hand_over(a, b, remote)
    b.import_files(export)
    line = {"type": "user", "sessionId": "old", "cwd": str(shop), "message": {"content": f"{RULE} Go on."}}
    a.import_files(json_lines(tmp_path / "before.jsonl", [line | {"timestamp": "2020-01-01T00:00:00Z"}]))
    assert holding(a, "zebrafish") + holding(b, "zebrafish") == []
    assert "user: [erased]. Go on." in texts(a, project_path=shop)
    # To say it again is the person's choice.
    later = line | {"sessionId": "new", "timestamp": "2099-01-01T00:00:00Z"}
    a.import_files(json_lines(tmp_path / "after.jsonl", [later]))
    assert holding(a, "zebrafish")


@pytest.mark.parametrize("meanwhile", ["never synced", "remote replaced"])
def test_an_erased_note_does_not_return_with_a_machine_that_shares_no_history(
    a, b, remote, tmp_path, meanwhile
):
    for side in (a, b):
        drop(
            side.root, "memory/door.md", "# Door\n\nThe code is zebrafish-41.\nIt opens the side gate too.\n"
        )
    if meanwhile == "remote replaced":
        hand_over(a, b, remote)
    a.delete(id_of(a, "zebrafish"), hard=True)
    if meanwhile == "remote replaced":
        for folder in (a.root / ".git", b.root / ".git", remote):
            remove_folder(folder)
        git(tmp_path, "init", "--bare", remote)
    for side in (a, b, a):
        side.sync(remote)
    assert holding(a, "zebrafish") == holding(b, "zebrafish") == []


def test_an_erased_note_goes_though_it_was_renamed_edited_or_deleted_meanwhile(a, b, remote):
    notes = {
        "zebrafish": "# Door\n\nThe code is zebrafish-41.\nIt opens the side gate too.\n",
        "axolotl": "# Vault\n\nSay axolotl at the desk.\nBring your passport along.\n",
        "quokka": "# Shed\n\nLook under the quokka statue.\nMind the wasps up there.\n",
    }
    for side in (a, b):
        for word, text in notes.items():
            drop(side.root, f"memory/{word[0]}.md", text)
    hand_over(a, b, remote)
    a.delete(*(id_of(a, word) for word in notes), hard=True)
    (b.root / "memory/z.md").rename(b.root / "memory/gate.md")
    (b.root / "memory/a.md").rename(b.root / "memory/bank.md").write_text(notes["axolotl"] + "Ask Bo.\n")
    b.delete(id_of(b, "quokka"))
    for side in (a, b, a):
        side.sync(remote)
    assert [word for word in notes if holding(a, word) or holding(b, word)] == []


@pytest.mark.parametrize("export", ["today's", "an older release's", "imported by an older release"])
def test_an_exports_tombstone_erases_nothing(a, b, remote, tmp_path, export):
    drop(a.root, "memory/port.md", "port 80")
    ids = [id_of(a, "port"), a.write("Host", "host alpha").entry_id]
    a.sync(remote)
    a.delete(*ids)
    path = Path(a.export_file(tmp_path / "backup.jsonl").path)
    for entry_id in ids:
        a.restore(entry_id)
    a.sync()
    if export == "an older release's":
        path.write_text(path.read_text().replace(r"formerPath: elsewhere\n", ""))
    b.import_files(path)
    for tombstone in b.root.glob("trash/**/*.md") if export == "imported by an older release" else ():
        tombstone.write_text(re.sub("formerPath.*\n", "", tombstone.read_text()))
    hand_over(b, a, remote)
    assert texts(a) == texts(b) == ["host alpha", "port 80"]


def test_an_older_releases_erasure_still_holds(a, b, remote):
    entry_id = a.write("Door", "The code is zebrafish-41.").entry_id
    hand_over(a, b, remote)
    a.delete(entry_id, hard=True)
    (tombstone,) = a.root.glob("trash/**/*.md")
    tombstone.write_text(tombstone.read_text().replace("erased: true\n", ""))
    edit(b, entry_id, "code", "door code")
    converge(a, b, remote)
    assert holding(b, "zebrafish") == []


@pytest.mark.parametrize("eraser_first", [True, False])
def test_what_was_written_while_another_erased_is_not_destroyed(a, b, remote, eraser_first):
    old = [
        "The code is zebrafish-41.",
        "Say axolotl on arrival.",
        "Look under quokka statues.",
        "Dial pangolin nine.",
    ]
    new = [
        "周四去看牙医，记得带医保卡。",
        "屋顶等到六月再修，先找两家报价。",
        "邮票和信封都要买。",
        "梯子还给隔壁。",
    ]
    words = ["zebrafish", "axolotl", "quokka", "pangolin"]
    files = [
        drop(a.root, f"memory/{name}.md", f"# {name}\n{old[at]}\n")
        for at, name in enumerate(["Scratch", "Todo"])
    ]
    files += [Path(a.write("T", text).entry.path) for text in old[2:]]
    hand_over(a, b, remote)
    a.delete(*(id_of(a, word) for word in words), hard=True)
    replaced, under_old_heading, added_to, rewritten = (b.root / file.relative_to(a.root) for file in files)
    replaced.write_text(new[0], "utf-8")
    under_old_heading.write_text(f"# Todo\n{new[1]}\n", "utf-8")
    added_to.write_text(f"{added_to.read_text()}{new[2]}\n", "utf-8")
    rewritten.write_text(rewritten.read_text().replace(old[3], new[3]), "utf-8")

    sides = (a, b, a) if eraser_first else (b, a, b)
    warnings = " ".join(warning for side in sides for warning in side.sync().warnings)
    # The notes made by hand stay as they are. What was written into an entry waits in the trash.
    assert [body.strip() for body in texts(sides[1])] == sorted(new[:2])
    for entry_id in re.findall(r"uams restore (\S+)` brings back", warnings):
        sides[1].restore(entry_id)
    hand_over(sides[1], sides[0], remote)
    assert [body.strip() for body in (*texts(a), *texts(b))] == sorted(new) * 2
    assert [word for word in words if holding(a, word) or holding(b, word)] == []


@pytest.mark.parametrize("remover", ["a clone", "a commit"])
def test_files_that_are_merely_removed_go_to_the_trash(a, b, remote, tmp_path, remover):
    a.write("Port", "port 80")
    a.tasks.add("A task")
    drop(a.root, "memory/hand.md", "by hand")
    drop(
        a.root,
        "sessions/global/talk.md",
        '---\nkind: conversation\n---\n<!-- turn {"entryId": "t1"} -->\nsaid\n',
    )
    drop(a.root, "kb/specs/api.md", "a document")
    drop(a.root, "kb/specs/about.txt", "")
    hand_over(a, b, remote)
    before = {entry.entry_id: entry.body for entry in b.read(originals=True).entries}
    if remover == "a commit":
        git(tmp_path, "clone", remote, "other")
    folder = a.root if remover == "a clone" else tmp_path / "other"
    for file in [
        file for top in ("memory", "tasks", "sessions", "kb") for file in (folder / top).rglob("*.md")
    ]:
        file.unlink()
    if remover == "a commit":
        git(folder, "commit", "--all", "--message", "Oops")
        git(folder, "push")
    hand_over(a, b, remote)
    assert (texts(b), b.kb.list_files("specs").count) == ([], 0)
    remove_folder(b.root / ".git")
    assert {b.restore(entry_id).outcome for entry_id in before} == {"undeleted"}
    assert {entry.entry_id: entry.body for entry in b.read(originals=True).entries} == before
    b.kb.restore("specs", "api.md")


def test_a_removal_that_is_taken_back_leaves_no_trace(a, remote, tmp_path):
    a.write("Port", "port 80")
    a.sync(remote)
    git(tmp_path, "clone", remote, "other")
    git(tmp_path / "other", "rm", "-r", "memory")
    for undo in (["commit", "--message", "Oops"], ["revert", "--no-edit", "HEAD"]):
        git(tmp_path / "other", *undo)
        git(tmp_path / "other", "push", "--force")
        a.sync()
    assert (texts(a), list(a.root.glob("trash/**/*.*"))) == (["port 80"], [])


def test_an_erased_document_goes_though_the_other_side_changed_it(a, b, remote):
    drop(a.root, "kb/specs/api.md", "The key word is zebrafish.\n")
    drop(a.root, "kb/specs/about.txt", "")
    hand_over(a, b, remote)
    a.kb.delete_file("specs", "api.md", hard=True)
    drop(b.root, "kb/specs/api.md", "The key word is zebrafish.\nPorts start at 8000.\n")
    hand_over(a, b, remote)
    b.kb.restore("specs", "api.md")
    assert (holding(b, "zebrafish"), b.kb.get_file("specs", "api.md").text.strip()) == (
        [],
        "Ports start at 8000.",
    )


def test_an_erasure_reaches_the_digest_line_of_a_note_that_had_another_name(a, b, remote):
    drop(a.root, "memory/global/plan.md", "The zebrafish tank is cleaned in March.\n")
    hand_over(a, b, remote)
    decay(b)
    (a.root / "memory/global/plan.md").rename(a.root / "memory/global/todo.md")
    hand_over(a, b, remote)
    drop(b.root, "memory/global/todo.md", "Buy stamps.\n")
    b.sync()
    assert any(path.parts[0] == "digests" for path in holding(b, "zebrafish"))
    a.delete(id_of(a, "zebrafish"), hard=True)
    hand_over(a, b, remote)
    assert holding(b, "zebrafish") == []


def test_an_erasure_takes_the_topic_of_a_digest_that_only_the_other_machine_has(a, b, remote):
    entry_id = a.write("One", "The tank is cleaned in March.", tags=["ops"]).entry_id
    a.write("Two", "The shed is painted in May.", tags=["ops"])
    hand_over(a, b, remote)
    decay(b)
    (digest,) = b.root.glob("digests/**/*.md")
    assert "topic: ops" in digest.read_text("utf-8")
    a.delete(entry_id, hard=True)
    hand_over(a, b, remote)
    left = digest.read_text("utf-8")
    assert [word in left for word in ("/two--", "/one--", "topic: ops")] == [True, False, False]
