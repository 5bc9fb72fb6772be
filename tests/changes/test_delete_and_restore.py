"""Origin, history, deleting, erasing and restoring."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import tantivy
from support import bodies, drop, eventually, json_lines, snapshot
from support_inprocess import uams  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import CredentialError, InvalidInputError, NotFoundError, RuleError, SubjectTakenError

# ruff: noqa: F811

CANARY = "CANARY-紫色-41"


def git(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, encoding="utf-8").stdout


def chain(memory, *texts):
    ids = []
    for number, text in enumerate(texts):
        options = {"subject": "manager", "source": f"adr-{number}", "identity": f"agent{number}"}
        ids.append(memory.write("Manager", text, supersedes=ids[-1:], **options).entry_id)
    return ids


def chat(memory, tmp_path, *texts):
    records = [{"id": number, "text": text, "session": "s"} for number, text in enumerate(texts)]
    return memory.import_files(json_lines(tmp_path / "chat.jsonl", records))


def test_origin_and_history_show_the_whole_chain(memory):
    ids = chain(memory, "use npm", "use yarn", "改用pnpm")
    origin = memory.origin(ids[1][:8])
    assert (origin.ai_identity, origin.source) == ("agent1", "adr-1")
    assert [[link.entry_id for link in side] for side in (origin.supersedes, origin.superseded_by)] == [
        ids[:1],
        ids[2:],
    ]
    history = memory.history(ids[0])
    assert (bodies(history), history.versions) == (["use npm", "use yarn", "改用pnpm"], ())
    assert [event.entry_id for event in history.events] == ids[:2]


def test_a_deleted_entry_is_gone_until_it_is_restored_byte_for_byte(root, memory):
    file = drop(root, "memory/global/笔记.md", "每天备份数据库\r\n".encode("gbk"))
    (hit,) = memory.search("备份")
    before = snapshot(root / "memory")
    assert memory.delete(hit.entry_id[:8]).outcome == "deleted"
    assert (
        file.exists(),
        bodies(memory.search("备份", include_superseded=True)),
        memory.health().entry_count,
    ) == (False, [], 0)
    with pytest.raises(NotFoundError, match="uams restore"):
        memory.get(hit.entry_id)
    memory.index(rebuild=True)
    assert memory.restore(hit.entry_id).outcome == "undeleted"
    assert (snapshot(root / "memory"), snapshot(root / "trash")) == (before, {})
    assert memory.get(hit.entry_id).created_at == hit.created_at


@pytest.mark.parametrize("hard", [False, True])
def test_deleting_a_link_of_a_chain_revives_nothing(memory, hard):
    ids = chain(memory, "use npm", "use yarn", "use pnpm")
    assert ids[0] in memory.delete(ids[1], hard=hard).warnings[0]
    assert bodies(memory.read()) == ["use pnpm"]
    assert [link.status for link in memory.origin(ids[2]).supersedes] == ["active", "deleted"]
    assert memory.health().healthy


def test_restoring_never_makes_two_current_entries_on_a_subject(memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    ids = []
    for remove in (memory.delete, memory.archive, None):
        ids.append(memory.write("T", f"Version {len(ids)}.", subject="s", project_id="app").entry_id)
        if remove:
            remove(ids[-1])
    for entry_id in ids[:2]:
        with pytest.raises(SubjectTakenError, match=ids[2]):
            memory.restore(entry_id)
    memory.delete(ids[2])
    assert memory.restore(ids[1]).outcome == "unarchived"
    assert bodies(memory.read(project_id="app")) == ["Version 1."]


def test_turns_come_back_in_their_places_and_an_import_does_not_revive_them(root, memory, tmp_path):
    texts = ["Ann: one", "Bo: two", "Ann: three"]
    chat(memory, tmp_path, *texts)
    before, ids = snapshot(root / "sessions"), [entry.entry_id for entry in memory.read().entries]
    memory.delete(*ids[1:])
    assert chat(memory, tmp_path, *texts).deleted == 2
    assert bodies(memory.read()) == texts[:1]
    for entry_id in reversed(ids[1:]):
        memory.restore(entry_id)
    assert snapshot(root / "sessions") == before


def test_deleting_by_author_user_or_project_needs_a_yes(memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    memory.write("T", "by codex", identity="Codex")
    memory.write("T", "about ann", user_id="ann")
    memory.write("T", "in app", project_id="app")
    memory.write("T", "stays")
    for choice in ({"author": "CODEX"}, {"user_id": "ann"}, {"project_path": tmp_path}):
        count = memory.health().entry_count
        preview = memory.delete(**choice)
        assert (preview.outcome, preview.count, memory.health().entry_count) == ("preview", 1, count)
        assert memory.delete(yes=True, **choice).deleted == preview.deleted
    assert memory.delete(author="", yes=True).count == 0
    with pytest.raises(InvalidInputError):
        memory.delete(yes=True)
    assert bodies(memory.read(project_id="app")) == ["stays"]


def test_one_unknown_id_deletes_nothing(memory):
    entry_id = memory.write("T", "Body.").entry_id
    with pytest.raises(NotFoundError):
        memory.delete(entry_id, "nope")
    assert memory.read().count == 1


def test_a_tombstone_cannot_lead_a_restore_out_of_the_root(root, memory):
    drop(root, "trash/global/x.md", "---\nentryId: planted\ntitle: D\nformerPath: memory/../../out.md\n---\n")
    drop(root, "trash/global/x.deleted", "payload")
    with pytest.raises(RuleError):
        memory.restore("planted")
    assert not (root.parent / "out.md").exists()


@pytest.mark.parametrize("trashed_first", [False, True])
def test_a_hard_delete_leaves_no_trace(root, memory, tmp_path, trashed_first):
    doomed = [memory.write(f"Secret {CANARY}", f"The code is {CANARY}.", tags=["canary"]).entry_id]
    memory.write("Other", "Something else.")
    chat(memory, tmp_path, "Ann: hello there", f"Bo: it is {CANARY}, on 3 May")
    doomed.append(next(hit.entry_id for hit in memory.search(CANARY) if hit.session))
    drop(root, "index/search.json", '{"postings": {"canary": []}}')
    drop(root, "memory/global/entries/.0123.uams-tmp", CANARY)
    with Memory.open(root, clock=lambda: datetime(2099, 1, 1, tzinfo=UTC)) as later:
        later.decay(apply=True)
    memory.get(doomed[0])
    if trashed_first:
        memory.delete(*doomed)

    erased = memory.delete(*doomed, hard=True)
    assert (erased.outcome, erased.warnings, "CANARY" in str(erased)) == ("erased", (), False)
    for path, content in snapshot(root).items():
        assert not any(word.encode() in bytes(path) + content.lower() for word in ("canary", "紫色")), path
    (folder,) = root.glob("index/*/bm25")
    searcher = tantivy.Index.open(str(folder)).searcher()
    terms = [term for field in ("text", "lead", "name") for term, _ in searcher.terms_with_prefix(field, "")]
    assert "hello" in terms
    assert [term for term in terms if "canar" in term or "紫" in term] == []
    assert memory.read(originals=True).count == 2
    with pytest.raises(RuleError, match="erased"):
        memory.restore(doomed[0])


def test_expiry_hides_and_does_not_erase(memory):
    entry = memory.write("Freeze", "freeze until Friday", valid_until="2020-01-04").entry
    assert bodies(memory.search("freeze")) == []
    assert memory.get(entry.entry_id).body == "freeze until Friday"


@pytest.fixture
def committed(root):
    """Makes the root a repository, and gives a way to wait for the commits that follow a change."""
    Memory.init(root, git=True)
    return lambda: eventually(
        lambda: not git(root, "--no-optional-locks", "status", "--porcelain", "--", "memory", "sessions")
    )


@pytest.mark.slow
def test_a_bad_overwrite_is_restored_byte_for_byte(root, memory, uams, committed):
    entry = memory.write("Port", "port 8080").entry
    committed()
    file = Path(entry.path)
    good = file.read_bytes()
    assert "index" not in git(root, "ls-files")

    file.write_bytes(good.replace(b"8080", b"oops").replace(b"\n", b"\r\n"))
    assert uams("restore", entry.entry_id[:8])["outcome"] == "reverted"
    assert "already" in uams.refused("restore", entry.entry_id)
    assert file.read_bytes() == good
    committed()
    versions = memory.history(entry.entry_id).versions
    assert [version.body for version in versions] == ["port 8080", "port oops", "port 8080"]
    memory.restore(entry.entry_id, version=versions[1].version)
    assert b"port oops\r\n" in file.read_bytes()
    with pytest.raises(NotFoundError, match="uams history"):
        memory.restore(entry.entry_id, version="fffffff")
    committed()


@pytest.mark.parametrize("ruin", [Path.unlink, lambda file: file.write_text("nothing left")])
@pytest.mark.slow
def test_a_file_that_was_removed_or_ruined_by_hand_comes_back(memory, committed, ruin):
    entry = memory.write("中文 标题", "port 8080").entry
    committed()
    ruin(Path(entry.path))
    memory.restore(entry.entry_id)
    assert memory.get(entry.entry_id) == entry
    committed()


@pytest.mark.slow
def test_reverting_a_turn_leaves_the_other_turns_alone(memory, tmp_path, committed):
    chat(memory, tmp_path, "Ann: one", "Bo: two")
    committed()
    first, _ = memory.read().entries
    Path(first.path).write_text(Path(first.path).read_text().replace("one", "ONE").replace("two", "TWO"))
    memory.restore(first.entry_id)
    assert bodies(memory.read()) == ["Ann: one", "Bo: TWO"]
    committed()


def test_a_credential_in_git_is_neither_shown_nor_restored(root, memory):
    file = drop(root, "memory/ci.md", "---\nentryId: ci-note\n---\npassword: not-a-real-one")
    Memory.init(root, git=True)
    file.write_text("---\nentryId: ci-note\n---\nIn the vault.")
    assert memory.history("ci-note").versions[0].body == "password: [masked]"
    with pytest.raises(CredentialError):
        memory.restore("ci-note")


@pytest.mark.slow
def test_a_hard_delete_says_that_git_still_holds_the_text(memory, committed):
    entry_id = memory.write("T", CANARY).entry_id
    committed()
    assert "git history still holds" in memory.delete(entry_id, hard=True).warnings[0]
    committed()


@pytest.mark.slow
def test_git_stays_optional_and_is_never_used_unasked(root, uams, tmp_path, monkeypatch):
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", str(tmp_path))
        assert "install" in uams.refused("init", "--git")
        entry_id = uams("write", "--title", "T", "--body", "B")["entryId"]
        assert uams("history", entry_id)["versions"] == []
    git(root, "init")
    uams("pin", entry_id)
    assert not os.path.exists(root / ".locks" / "git-queue.lock")
    assert uams("history", entry_id)["versions"] == []


def test_the_trash_keeps_every_deleted_text_of_one_path_or_id(root, memory):
    for text in ("first text", "second text"):
        file = drop(root, "memory/todo.md", text)
        entry_id = memory.search("text")[0].entry_id
        memory.delete(entry_id)
    memory.restore(entry_id)
    file.rename(root / "memory/renamed.md")
    memory.restore(entry_id)
    assert sorted(bodies(memory.read())) == ["first text", "second text"]

    for name in "ab":
        drop(root, f"memory/{name}.md", f"---\nentryId: twice\nauthor: codex\n---\ncopy {name}")
    assert memory.delete(author="codex", yes=True).count == 2
    assert [memory.restore("twice").outcome for _ in "ab"] == ["undeleted"] * 2
    assert memory.search("copy").count == 2


def test_what_a_bad_entry_superseded_can_be_reinstated(memory):
    good, bad = chain(memory, "use pnpm", "use nonsense")
    with pytest.raises(SubjectTakenError, match=bad):
        memory.restore(good, both=True)
    memory.delete(bad)
    assert memory.restore(good).outcome == "reinstated"
    assert bodies(memory.read()) == ["use pnpm"]
    memory.restore(bad)
    assert bodies(memory.read()) == ["use nonsense"]


def test_a_new_note_at_the_path_of_a_superseded_one_is_named_by_health(root, memory):
    drop(root, "memory/todo.md", "old plan")
    entry_id = memory.search("plan")[0].entry_id
    # As format 1 has it: the link names an id that only the path gives.
    drop(root, "memory/next.md", f"---\nsupersedes: [{entry_id}]\n---\nnewer plan")
    os.utime(drop(root, "memory/todo.md", "buy zebra food"), (2**32, 2**32))
    assert f"uams restore {entry_id}" in memory.health().issues[0]
    memory.restore(entry_id)
    assert bodies(memory.search("zebra")) == ["buy zebra food"]


def test_text_below_a_deleted_turn_is_neither_hidden_nor_lost(memory, tmp_path):
    chat(memory, tmp_path, "Ann: one", "Bo: two")
    last = memory.read().entries[-1]
    memory.delete(last.entry_id)
    with open(last.path, "a") as file:
        file.write("my own note about a walrus")
    with pytest.raises(RuleError):
        memory.restore(last.entry_id)
    assert "walrus" in memory.search("walrus")[0].body


def test_erasing_reaches_equal_turns_names_user_ids_and_orphaned_digest_lines(root, memory):
    turn = "<!-- turn {} -->\nthe canary sings\n\n"
    drop(root, "sessions/global/canary.md", f"---\nkind: conversation\nuserId: canary\n---\n{turn}{turn}")
    removed = memory.write("Bird", "A canary.").entry
    with Memory.open(root, clock=lambda: datetime(2099, 1, 1, tzinfo=UTC)) as later:
        later.decay(apply=True)
    Path(removed.path).unlink()
    assert memory.delete(user_id="canary", yes=True, hard=True).count == 2
    memory.delete(removed.entry_id, hard=True)
    assert [path for path, content in snapshot(root).items() if b"canary" in bytes(path) + content] == []


def test_erasing_takes_no_short_prefix(memory):
    entry_id = memory.write("T", "B").entry_id
    with pytest.raises(InvalidInputError, match="8 characters"):
        memory.delete(entry_id[:3], hard=True)


def test_restore_overwrites_nothing_that_git_could_not_bring_back(root, memory):
    file = drop(root, "memory/note.md", "---\nentryId: my-note\n---\nfirst")
    Memory.init(root, git=True)
    (root / ".git/uams-commits").unlink()
    file.write_text("---\nentryId: another\n---\nunrelated")
    with pytest.raises(RuleError, match="in the way"):
        memory.restore("my-note")
    drop(root, ".gitignore", "memory/")
    git(root, "rm", "--cached", "--force", "memory/note.md")
    git(root, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--message", "Untrack")
    file.write_text("---\nentryId: my-note\n---\nsecond")
    with pytest.raises(RuleError, match="git ignores"):
        memory.restore("my-note")
    assert file.read_text().endswith("second")


def test_text_above_the_first_turn_is_not_deleted_as_if_it_were_one(root, memory):
    text = "---\nkind: conversation\n---\nA walrus.\n\n<!-- turn {} -->\nsaid\n"
    file = drop(root, "sessions/global/talk.md", text)
    with pytest.raises(RuleError, match="above its first turn"):
        memory.delete(memory.search("walrus")[0].entry_id)
    assert file.read_text() == text


def test_an_old_version_does_not_come_back_to_a_subject_that_is_taken(root, memory):
    file = drop(root, "memory/db.md", "---\nentryId: db-note\nsubject: orders\n---\nSQLite.")
    Memory.init(root, git=True)
    (root / ".git/uams-commits").unlink()
    file.write_text(file.read_text().replace("orders", "carts"))
    with pytest.raises(
        SubjectTakenError, match=(rival := memory.write("T", "MySQL.", subject="orders").entry_id)
    ):
        memory.restore("db-note")
    assert (memory.get("db-note").subject, memory.get(rival).subject) == ("carts", "orders")


def test_entries_that_supersede_each_other_are_named_by_health(root, memory):
    for name, other in ("ab", "ba"):
        drop(root, f"memory/{name}.md", f"---\nentryId: {name}\nsupersedes: [{other}]\n---\nI am {name}")
    assert memory.health().issues[0].startswith("supersession-circle")
