"""Only a hard delete destroys, and what it destroys stays away."""

import json
import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import Cli, bodies, drop, json_lines, snapshot
from support_hooks import Session, repository
from support_sync import a, b, converge, edit, git, hand_over, new_root, remote, texts  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.hooks import outbox

# ruff: noqa: F811


def holding(memory, text):
    files = snapshot(memory.root).items()
    return [path for path, data in files if path.parts[0] != ".git" and text.lower().encode() in data.lower()]


def id_of(memory, word):
    return memory.search(word)[0].entry_id


@pytest.mark.parametrize("hard", [True, False])
@pytest.mark.parametrize(
    ("saved", "said", "word"),
    [
        (
            "Always deploy through the zebrafish bastion.",
            "Hi. Always deploy through the zebrafish bastion. Now fix the login.",
            "zebrafish",
        ),
        (
            "Deploys go through the zebrafish bastion.",
            "From now on, always deploy via the zebrafish bastion.",
            "zebrafish",
        ),
        ("以后一律用斑马鱼跳板机部署", "以后一律用斑马鱼跳板机部署。先修登录。", "斑马鱼"),
    ],
)
def test_a_deleted_rule_does_not_return_from_the_turn_that_said_it(
    root, memory, tmp_path, saved, said, word, hard
):
    shop = repository(tmp_path / "shop")
    session = Session(root, shop)
    session.prompt("Rename the checkout page to basket")
    session.prompt(said)
    session.answer(f"Noted: {saved}")
    turns = [hit.entry_id for hit in memory.search(word, project_path=shop) if word in hit.body]
    entry_id = memory.write("Rule", saved, memory_type="preference", subject="deploys").entry_id

    warnings = " ".join(memory.delete(entry_id, hard=hard).warnings)
    later = Session(root, shop, name="two")
    told = later.start() + later.prompt(f"How do we deploy, with the {word} bastion?")
    assert (word in told, "basket" in told) == (False, True)
    assert [turn in warnings for turn in turns] == [True, True]
    assert bool(holding(memory, saved.rstrip("."))) is not hard
    assert memory.get(turns[0]).body and memory.search("login 登录 bastion", project_path=shop).count


def test_an_erasure_reaches_the_sessions_of_another_machine(a, b, remote):
    entry_id = a.write("Door", "The door code is zebrafish-41.").entry_id
    b.capture("one", [{"role": "user", "text": "The door code is zebrafish-41. Water the plants."}])
    hand_over(a, b, remote)
    a.delete(entry_id, hard=True)
    hand_over(a, b, remote)
    assert (holding(b, "zebrafish"), "user: [erased]. Water the plants." in texts(b)) == ([], True)


RULE = "Never hire anyone from Zebrafish Industries."


def work(memory, shop, session, said):
    turns = [("user", said), ("edit", "a.py"), ("assistant", "It is half done.")]
    memory.capture(session, [{"role": role, "text": text} for role, text in turns], project_path=shop)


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


def test_a_delete_silences_no_other_rule_and_a_restore_undoes_it(memory, tmp_path):
    shop = repository(tmp_path / "shop")
    rules = ["Never run the migration tests on Friday.", "Always run the migration tests with pytest."]
    for number, rule in enumerate(rules):
        work(memory, shop, f"session-{number}", rule)
    entry_id = memory.write("Tests", "Run the migration tests with pytest.").entry_id
    memory.delete(entry_id)
    assert [rule in memory.brief(project_path=shop).text for rule in rules] == [True, False]
    memory.restore(entry_id)
    assert [rule in memory.brief(project_path=shop).text for rule in rules] == [True, True]


@pytest.mark.parametrize(
    "meanwhile", ["never synced", "remote replaced", "renamed", "renamed and edited", "deleted"]
)
def test_an_erased_note_does_not_return_with_a_machine_that_was_away(a, b, remote, tmp_path, meanwhile):
    text = "# Door\n\nThe code is zebrafish-41.\nIt opens the side gate too.\n"
    file = drop(b.root, "memory/door.md", text)
    drop(a.root, "memory/door.md", text)
    if meanwhile != "never synced":
        hand_over(a, b, remote)
    a.delete(id_of(a, "zebrafish"), hard=True)
    if meanwhile == "remote replaced":
        for folder in (a.root / ".git", b.root / ".git", remote):
            shutil.rmtree(folder)
        git(tmp_path, "init", "--bare", remote)
    elif meanwhile == "deleted":
        b.delete(id_of(b, "zebrafish"))
    elif meanwhile != "never synced":
        file.rename(file.with_name("gate.md")).write_text(text + "Ask Bo.\n" * ("edited" in meanwhile))
    for side in (a, b, a):
        side.sync(remote)
    assert holding(a, "zebrafish") == holding(b, "zebrafish") == []


def test_an_erased_note_does_not_return_with_an_old_export_or_its_source(memory, tmp_path):
    file = drop(memory.root, "memory/door.md", "The code is zebrafish-41.")
    source = drop(tmp_path, "CLAUDE.md", "## Vault\nThe vault word is axolotl-7.\n")
    memory.import_files(source)
    memory.export_file(tmp_path / "old.jsonl")
    file.rename(file.with_name("gate.md"))
    memory.delete(id_of(memory, "zebrafish"), id_of(memory, "axolotl"), hard=True)
    source.write_text("## Another heading\nThe vault word is axolotl-7.\n")
    assert memory.import_files(tmp_path / "old.jsonl", source).imported == 0
    assert holding(memory, "zebrafish") == holding(memory, "axolotl") == []


@pytest.mark.parametrize("export", ["today's", "an older release's", "imported by an older release"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_an_exports_tombstone_erases_nothing(a, b, remote, tmp_path, export, by_hand):
    drop(a.root, "memory/port.md", "port 80") if by_hand else a.write("Port", "port 80")
    entry_id = id_of(a, "port")
    a.sync(remote)
    a.delete(entry_id)
    path = Path(a.export_file(tmp_path / "backup.jsonl").path)
    a.restore(entry_id)
    a.sync()
    if export == "an older release's":
        path.write_text(path.read_text().replace(r"formerPath: elsewhere\n", ""))
    b.import_files(path)
    for tombstone in b.root.glob("trash/**/*.md") if export == "imported by an older release" else ():
        tombstone.write_text(re.sub("formerPath.*\n", "", tombstone.read_text()))
    hand_over(b, a, remote)
    assert texts(a) == texts(b) == ["port 80"]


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
@pytest.mark.parametrize(
    "kind", ["new note", "new note under the old heading", "added to an entry", "new body"]
)
def test_what_was_written_while_another_erased_is_not_destroyed(a, b, remote, kind, eraser_first):
    old, new = "The code is zebrafish-41.", "周四去看牙医，记得带医保卡。"
    file = (
        drop(a.root, "memory/scratch.md", f"# Scratch\n{old}\n")
        if "note" in kind
        else a.write("T", old).entry.path
    )
    hand_over(a, b, remote)
    a.delete(id_of(a, "zebrafish"), hard=True)
    theirs = b.root / Path(file).relative_to(a.root)
    text = theirs.read_text()
    changed = {"new note": new, "added to an entry": f"{text}{new}\n"}.get(kind, text.replace(old, new))
    theirs.write_text(changed, "utf-8")
    sides = (a, b, a) if eraser_first else (b, a, b)
    warnings = " ".join(warning for side in sides for warning in side.sync().warnings)
    if "note" not in kind:
        sides[1].restore(re.search(r"uams restore (\S+)`", warnings)[1])
        hand_over(sides[1], sides[0], remote)
    assert [body.strip() for body in (*texts(a), *texts(b))] == [new, new]
    assert holding(a, "zebrafish") == holding(b, "zebrafish") == []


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
    shutil.rmtree(b.root / ".git")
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


def test_erasing_a_note_spares_an_earlier_one_of_that_name(root, memory):
    drop(root, "memory/todo.md", "Call the plumber.")
    memory.delete(entry_id := id_of(memory, "plumber"))
    drop(root, "memory/todo.md", "The code is zebrafish-41.")
    memory.delete(id_of(memory, "zebrafish"), hard=True)
    memory.restore(entry_id)
    assert (bodies(memory.read()), holding(memory, "zebrafish")) == (["Call the plumber."], [])


@pytest.mark.parametrize("name", ["backup.jsonl", "backup.ump.json"])
def test_no_export_empties_an_earlier_one(memory, home, tmp_path, name):
    memory.write("Port", "port 80")
    backup = Path(memory.export_file(tmp_path / name).path)
    before = backup.read_bytes()
    assert "no root" in Cli().refused("export", backup)
    shutil.rmtree(memory.root / "memory" / "global")
    with pytest.raises(InvalidInputError):
        memory.export_file(backup)
    assert backup.read_bytes() == before


def test_an_export_keeps_the_record_of_use_and_names_what_it_leaves_out(a, b, tmp_path):
    entry_id = a.write("Port", "port 80").entry_id
    a.feedback(entry_id)
    a.get(entry_id)
    assert a.export().warnings == ()
    others = ["kb/specs/plan.pdf", "memory/big.md", "memory/global/图.png", "templates/meeting.md"]
    for path in others:
        drop(a.root, path, "x")
    os.truncate(a.root / "memory/big.md", 33 * 2**20)
    (warning,) = [one for one in a.export_file(tmp_path / "a.jsonl").warnings if "copy them" in one]
    assert warning.endswith(", ".join(others))
    for _ in range(2):
        b.import_files(tmp_path / "a.jsonl")
    uses = [json.dumps([line for line in side.export().lines if "use" in line["uams"]]) for side in (a, b)]
    assert (uses[0] == uses[1], "followed" in uses[1]) == (True, True)


def test_an_erasure_reaches_the_turns_that_wait_for_its_root_alone(root, memory):
    said = "Always deploy through the zebrafish bastion."
    for place in (str(root), "another root"):
        outbox.keep(place, {"root": place, "turns": [{"role": "user", "text": said}]})
    memory.delete(memory.write("Deploys", said).entry_id, hard=True)
    kept = ["zebrafish" in outbox.waiting(place)[0].read_text() for place in (str(root), "another root")]
    assert kept == [False, True]


def test_an_erasure_reaches_the_digest_line_of_a_note_that_had_another_name(a, b, remote):
    drop(a.root, "memory/global/plan.md", "The zebrafish tank is cleaned in March.\n")
    hand_over(a, b, remote)
    with Memory.open(b.root, clock=lambda: datetime.now(UTC) + timedelta(days=900)) as later:
        later.decay(apply=True)
    (a.root / "memory/global/plan.md").rename(a.root / "memory/global/todo.md")
    hand_over(a, b, remote)
    drop(b.root, "memory/global/todo.md", "Buy stamps.\n")
    b.sync()
    assert any(path.parts[0] == "digests" for path in holding(b, "zebrafish"))
    a.delete(id_of(a, "zebrafish"), hard=True)
    hand_over(a, b, remote)
    assert holding(b, "zebrafish") == []
