"""What a sync keeps at home, and what a remote cannot change here."""

import shutil
from pathlib import Path

import pytest
from support import configure, drop, json_lines
from support_sync import a, all_objects, b, decay, edit, git, hand_over, new_root, remote, texts  # noqa: F401

from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.store.root import Root

# ruff: noqa: F811

pytestmark = pytest.mark.slow


def talk(memory, word, session="one"):
    said = [("user", "Tidy up the garden shed today"), ("assistant", f"The {word} is in the shed.")]
    said += [("user", "And what about the fence?"), ("assistant", "It is painted.")]
    memory.capture(session, [{"role": role, "text": text, "key": word} for role, text in said])
    return memory.search(word)[0].entry_id


@pytest.mark.parametrize("ignoring", [False, True])
def test_a_first_sync_sends_what_was_saved_and_nothing_else(a, b, remote, tmp_path, ignoring):
    talk(a, "canary-turn")
    a.delete(talk(a, "canary-deleted-turn", "two"))
    line = {"type": "user", "sessionId": "old", "cwd": "/", "message": {"content": "canary-imported"}}
    lines = [
        line,
        line | {"type": "assistant"},
        line | {"message": {"content": "Sweep the whole yard for me"}},
    ]
    a.import_files(json_lines(tmp_path / "old.jsonl", lines[1:]))
    old = a.write("Port", "port 80").entry_id
    gone = a.write("Canary title", "canary-deleted", supersedes=[old], user_id="canary-person").entry_id
    a.ump.remember({"kind": "semantic", "body": {"text": "canary-record"}, "consent": {"exportable": False}})
    a.write("Kept", "Saved to be shared.")
    a.tasks.add("A task")
    a.kb.create("specs")
    a.kb.add_file("specs", drop(tmp_path / "in", "a.md", "canary-document"))
    a.kb.delete_file("specs", "a.md")
    decay(a)
    a.delete(gone)
    if ignoring:
        drop(a.root, ".gitignore", "sessions/\n")

    hand_over(a, b, remote)
    assert "canary" not in all_objects(remote).lower()
    assert {"A task", "Saved to be shared."} <= set(texts(b))
    assert "port 80" not in texts(b)
    assert (a.sync().outcome, b.sync().outcome) == ("up-to-date", "up-to-date")
    # What the other side does with a tombstone does not cost this side its way back.
    b.restore(old)
    hand_over(b, a, remote)
    assert a.restore(gone).outcome == "undeleted"


def test_no_handoff_is_built_of_a_folder_that_is_excluded_by_now(a, remote, tmp_path):
    shop = drop(tmp_path, "shop/a.py", "").parent
    turns = [{"role": "user", "text": "Fix the canary page"}, {"role": "edit", "text": "a.py"}]
    a.capture("one", turns, project_path=shop)
    marker = drop(shop, ".no-uams", "")
    a.sync(remote)
    assert "canary" not in all_objects(remote)
    marker.unlink()
    a.sync(remote)
    assert "canary" in all_objects(remote)


def test_sessions_go_once_this_machine_is_asked_and_until_it_is_told_to_stop(a, b, remote, tmp_path):
    first = talk(a, "walrus")
    assert a.sync(remote, sessions=True).sessions
    talk(b, "canary-of-bo", "two")
    assert not b.sync(remote).sessions
    talk(a, "lemur")
    hand_over(a, b, remote)
    assert "lemur" in str(texts(b))

    a.sync(sessions=False)
    talk(a, "canary-later")
    a.delete(first, hard=True)
    hand_over(a, b, remote)
    assert ("walrus" in str(texts(b)), "lemur" in str(texts(b))) == (False, True)
    assert "canary-later" in str(texts(a))
    assert "canary" not in all_objects(remote)
    a.sync(sessions=True)
    git(tmp_path, "init", "--bare", "new.git")
    assert not a.sync(tmp_path / "new.git").sessions


def test_a_root_whose_remote_has_its_sessions_goes_on(a, b, remote):
    talk(a, "walrus")
    a.sync(remote, sessions=True)
    shutil.rmtree(a.root / ".git" / "uams")
    talk(a, "lemur", "two")
    hand_over(a, b, remote)
    assert "lemur" in str(texts(b))


def guards(memory):
    root = Root(memory.root)
    return Exclusions(root).cover("/x/clients/a"), Exclusions(root).silence(["/x/other"]), root.settings.model


def test_a_remote_loosens_nothing_and_chooses_no_model(a, b, remote, tmp_path):
    """test_sync_settings.py tries other ways to write the same."""
    loosened = "[capture]\nexclude = []\nenabled = true\n[semantic]\nmodel = 'evil/a'\nreranker = 'evil/b'\n"
    configure(a.root, "capture", exclude=["clients"], enabled=False)
    hand_over(a, b, remote)
    before = guards(b)
    assert before[:2] == (True, True)
    git(tmp_path, "clone", remote, "other")
    drop(tmp_path / "other", "uams.toml", f"format_version = 1\n{loosened}")
    git(tmp_path / "other", "commit", "--all", "--message", "Loosen")
    git(tmp_path / "other", "push")

    assert "uams.toml" in " ".join(b.sync().warnings)
    assert (guards(b), "evil" in str(Root(b.root).settings)) == (before, False)
    assert b.sync().outcome == "up-to-date"


def test_each_machine_removes_an_exclusion_for_itself_and_keeps_its_model(a, b, remote):
    configure(a.root, "capture", exclude=["clients"])
    configure(b.root, "semantic", model="bo/own")
    hand_over(a, b, remote)
    configure(a.root, "capture", exclude=[])
    configure(a.root, "index", scan_up_to=5)
    for side in (a, b, a, b):
        side.sync()
    assert (guards(a)[0], guards(b), Root(b.root).settings.scan_up_to) == (False, (True, False, "bo/own"), 5)
    assert "bo/own" not in all_objects(remote)


def test_a_record_that_may_be_exported_is_sent(a, remote):
    a.ump.remember({"kind": "semantic", "body": {"text": "walrus-record"}})
    a.sync(remote)
    assert "walrus-record" in all_objects(remote)


def test_a_digest_is_sent_without_its_topic_if_one_of_its_memories_stays(a, remote):
    a.write("One", "The tank is cleaned in March.", tags=["ops"])
    private = a.write("Two", "The canary is fed in May.", tags=["ops"]).entry
    decay(a)
    drop(a.root, ".gitignore", Path(private.path).name)
    a.sync(remote)
    (digest,) = a.root.glob("digests/**/*.md")
    sent = git(remote, "show", f"HEAD:{digest.relative_to(a.root).as_posix()}")
    assert "topic: ops" in digest.read_text("utf-8")
    assert [word in sent for word in ("/one--", "/two--", "topic: ops")] == [True, False, False]


def test_what_stays_does_so_in_a_backup_a_damaged_file_or_a_stale_summary(a, remote):
    talk(a, "canary-turn")
    note = a.write("Note", "The canary is fed in May.").entry
    decay(a)
    record = {"kind": "semantic", "body": {"text": "canary-record"}, "consent": {"exportable": False}}
    a.ump.remember(record)
    (session,) = a.root.glob("sessions/**/*.md")
    kept_here = Path(a.search("canary-record")[0].path)
    for file in (session, kept_here):
        shutil.copy(file, f"{file}~")
    drop(session.parent, "session--headless.md", session.read_text("utf-8").rpartition("---\n")[2])
    kept_here.write_text(kept_here.read_text("utf-8").replace("\nump:", "\nUMP:"), "utf-8")
    edit(a, note.entry_id, "canary", "walrus")
    for digest in a.root.glob("digests/**/*.md"):
        drop(digest.parent, f"bare-{digest.name}", digest.read_text("utf-8").rpartition("---\n")[2])

    a.sync(remote)
    assert ("canary" in all_objects(remote), "walrus" in all_objects(remote)) == (False, True)
