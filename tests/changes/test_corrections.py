"""Correcting, merging and restoring; what a change says first; and the revision that it names."""

import subprocess

import pytest
from support import bodies, drop, snapshot
from support_inprocess import printed_by
from support_server import limited_to

from uams_hybrid.conflicts import finder
from uams_hybrid.errors import ChangedError, CredentialError, RuleError
from uams_hybrid.grants import Grant


@pytest.fixture
def shop(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    return lambda body, title="Port", **fields: memory.write(title, body, project_id="shop", **fields).entry


def stored(memory):
    return {top: snapshot(memory.root / top) for top in ("memory", "sessions", "tasks", "trash")}


def effects(result):
    return [(one.kind, one.entry_id) for one in result.effects]


def test_a_correction_keeps_every_field_that_it_does_not_name(memory, shop):
    fields = {"memory_type": "decision", "subject": "port", "source": "adr-7", "user_id": "mei"}
    old = shop("It is 8443.", tags=["net"], aliases=["端口"], **fields)
    memory.pin(old.entry_id)
    new = memory.correct(old.entry_id, body="It is 9443.").entry
    assert {name: getattr(new, name) for name in fields} == fields
    assert (new.title, new.tags, new.aliases, new.pinned) == ("Port", ("net",), ("端口",), True)
    assert (new.confidence, new.project_id, new.supersedes) == ("confirmed", "shop", (old.entry_id,))
    assert memory.get(new.entry_id).revision == new.revision
    assert memory.correct(new.entry_id, body="It is 9443.").outcome == "unchanged"
    bare = memory.correct(new.entry_id, title="", source="", tags=[""]).entry
    assert (bare.title, bare.source, bare.confidence, bare.tags) == ("It is 9443.", None, "tentative", ())
    assert [event.operation for event in memory.audit().events][-2:] == ["correct", "correct"]


def test_a_correction_is_refused_as_a_write_is_and_shows_hooks_nothing_new(memory, root, shop):
    with pytest.raises(CredentialError):
        memory.correct(shop("It is 8443.").entry_id, body="See postgres://admin:hunter2secret@db/logs")
    assert memory.audit(outcome="refused").events[0].project_id == "shop"
    drop(
        root, "memory/diary.md", "---\nentryId: diary\ninject: never\nconfidence: confirmed\n---\nI felt low."
    )
    diary = memory.correct("diary", body="I felt better.").entry
    assert (diary.is_injectable, diary.confidence) == (False, "confirmed")
    with pytest.raises(RuleError, match="is a task"):
        memory.correct(memory.tasks.add("Ship it", is_global=True).task.entry_id, body="Later.")


CHANGES = {
    "correct": lambda memory, one, other, **seen: memory.correct(one, body="It is 1.", **seen),
    "pin": lambda memory, one, other, **seen: memory.pin(one, **seen),
    "archive": lambda memory, one, other, **seen: memory.archive(one, **seen),
    "feedback": lambda memory, one, other, **seen: memory.feedback(one, "wrong", **seen),
    "move": lambda memory, one, other, **seen: memory.move(one, is_global=True, **seen),
    "delete": lambda memory, one, other, **seen: memory.delete(one, **seen),
    "keep": lambda memory, one, other, **seen: memory.resolve(one, other, keep=other, **seen),
    "merge": lambda memory, one, other, **seen: memory.resolve(one, other, merge="It is 2.", **seen),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_has_moved_on_is_refused_with_its_present_state(memory, root, shop, change):
    one, other = shop("It is 8443."), shop("It is 9443.")
    file = root / one.path
    file.write_text(file.read_text().replace("It is 8443.", "It is 7443."))
    before = stored(memory)
    with pytest.raises(ChangedError) as refusal:
        change(memory, one.entry_id, other.entry_id, if_revision=[one.revision, other.revision])
    (present,) = refusal.value.present
    assert (present["body"], stored(memory)) == ("It is 7443.", before)
    change(memory, one.entry_id, other.entry_id, if_revision=[present["revision"], other.revision])
    assert stored(memory) != before


def test_a_preview_names_what_would_also_change_and_changes_nothing(memory, shop):
    rule = "Always run the linter before every commit to this repository."
    old = shop("Run the linter now and then.", "Lint")
    new = shop(rule, "Lint", supersedes=[old.entry_id])
    memory.capture("one", [{"role": "assistant", "text": rule}], project_id="shop")
    turn = memory.get("one", around=0).entry_id
    shared = memory.write("Lint", "Never run the linter.").entry_id
    before = stored(memory)
    assert effects(memory.delete(new.entry_id, dry_run=True)) == [
        ("outdated", old.entry_id),
        ("silenced", turn),
    ]
    assert effects(memory.move(new.entry_id, is_global=True, dry_run=True)) == [("moved", old.entry_id)]
    assert effects(memory.restore(old.entry_id, dry_run=True)) == [("superseded", new.entry_id)]
    assert effects(memory.feedback(new.entry_id, "wrong", dry_run=True)) == [("marked", turn)]
    assert effects(memory.resolve(new.entry_id, keep=shared, dry_run=True)) == [("archived", new.entry_id)]
    shown = printed_by("restore", old.entry_id, "--dry-run", "--uams-root", memory.root, "--format", "text")
    assert shown == f"Preview: nothing was changed.\n  {new.entry_id[:8]}  superseded: Lint: {rule}\n"
    assert stored(memory) == before
    memory.delete(new.entry_id)
    assert effects(memory.restore(new.entry_id, dry_run=True)) == [("revived", turn)]


def test_a_merge_takes_neither_claim_for_its_title_and_stays_confirmed(memory, shop):
    right, wrong = (f"The staging API listens on port {port}." for port in (8443, 9443))
    ids = [shop(right, "Staging", source="nginx.conf").entry_id, shop(wrong, "It is 9443").entry_id]
    with pytest.raises(RuleError, match="both claims"):
        memory.resolve(*ids, merge=f"{wrong}\n\n{right}")
    merged = memory.get(memory.resolve(*ids, merge="Staging is on 8443.").entry_id)
    assert (merged.title, merged.confidence, merged.source) == (merged.body, "confirmed", "nginx.conf")
    assert memory.audit().events[-1].operation == "merge"


def test_a_restored_memory_supersedes_what_replaced_it_and_the_chain_stays(memory, shop):
    first = shop("It is 1.").entry_id
    second = shop("It is 2.", supersedes=[first]).entry_id
    third = shop("It is 3.", supersedes=[second]).entry_id
    memory.delete(second)
    assert third in memory.restore(first).warnings[0]
    # Its own file still names the first, which now comes after it.
    memory.restore(second)
    assert bodies(memory.list(project_id="shop")) == ["It is 1."]
    assert {entry.entry_id for entry in memory.history(first).entries} == {first, second, third}
    memory.restore(third, both=True)
    assert sorted(bodies(memory.list(project_id="shop"))) == ["It is 1.", "It is 3."]


@pytest.mark.slow
def test_an_older_version_keeps_the_pin_and_the_links_that_came_later(memory, root):
    git = ["git", "-C", root, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    wrong = memory.write("Freeze", "Deploy at any time.").entry_id
    for day in ("Fridays", "Mondays"):
        file = drop(root, "memory/freeze.md", f"---\nentryId: freeze\n---\nNo deploys on {day}.")
        subprocess.run([*git, "add", file], check=True)
        subprocess.run([*git, "commit", "-qm", day], check=True)
    memory.resolve(wrong, keep="freeze")
    memory.pin("freeze")
    memory.restore("freeze", version=memory.history("freeze").versions[-1].version)
    assert [(entry.body, entry.pinned) for entry in memory.list()] == [("No deploys on Fridays.", True)]


def test_the_trash_shows_what_can_be_restored_to_those_who_may_read_it(memory, root, shop):
    gone, erased = shop("It is 1.", memory_type="decision", subject="port"), shop("It is 2.")
    drop(root, "memory/db.md", "---\nentryId: db\n---\nUse postgres://admin:hunter2secret@db/logs")
    memory.capture("one", [{"role": "user", "text": text} for text in ("Hello", "Bye")], project_id="shop")
    memory.delete(gone.entry_id)
    memory.delete("db")
    memory.delete(erased.entry_id, hard=True)
    memory.delete(session="one", yes=True)
    session, masked, decision = memory.trash(all_projects=True).deleted
    assert (session.name, session.turns) == ("one", 2)
    assert (decision.entry.title, decision.entry.memory_type) == ("Port", "decision")
    assert "hunter2secret" not in str(masked.to_json())
    assert [memory.history(one.entry_id).in_trash for one in (gone, erased)] == [True, False]
    stranger = limited_to(memory, Grant("bob", "admin", frozenset(["vault"])))
    assert [item.name for item in stranger.trash(all_projects=True).deleted] == ["db"]
    for item in (session, decision):
        memory.restore(item.name, if_revision=item.revisions)
        with pytest.raises(ChangedError):
            memory.restore(item.name, if_revision=item.revisions)


def test_a_rule_is_reworded_or_left_as_it_was(memory, shop):
    said = "From now on always use pnpm instead of npm."
    memory.capture("one", [{"role": "user", "text": said}], project_id="shop")
    rule = memory.review("rules", all_projects=True).items[0].rule
    answer = {"accept": [rule.rule_id], "if_revision": [rule.revision], "project_id": "shop"}
    with pytest.raises(CredentialError):
        memory.rules(wording="Use postgres://admin:hunter2secret@db/logs", **answer)
    memory.rules(wording="Always install packages with pnpm.", **answer)
    brief = memory.brief(project_id="shop").text
    assert "Always install packages with pnpm." in brief
    assert memory.review("rules", all_projects=True).total == 0
    assert [one.text for one in memory.rules(project_id="shop").rules] == [
        "Always install packages with pnpm."
    ]
    with pytest.raises(ChangedError):
        memory.rules(reject=answer.pop("accept"), **answer)


def test_a_large_scope_is_scanned_once_and_its_conflicts_stay_current(memory, root, shop, monkeypatch):
    def listed():
        items = memory.review("conflicts", project_id="shop").items
        return sorted(sorted(entry.body[-5:-1] for entry in item.entries) for item in items)

    monkeypatch.setattr(finder.standing_conflicts, "__defaults__", (0,))
    for word in ["apples", "bricks", "clouds", "drums", "eagles", "ferns", "grapes", "harps", "inks", "jars"]:
        drop(root, f"memory/projects/shop/active/{word}.md", f"A note on {word}.")
    first, second = (shop(f"The staging API listens on port {port}.") for port in (8443, 9443))
    assert listed() == [["8443", "9443"]]
    monkeypatch.delattr(finder, "find_conflicts")
    memory.pin(first.entry_id)
    for size in (1000, 2000):
        shop(f"The upload limit in megabytes is {size}.", "Uploads")
    assert listed() == [["1000", "2000"], ["8443", "9443"]]
    memory.resolve(first.entry_id, second.entry_id, both=True)
    assert listed() == [["1000", "2000"]]
