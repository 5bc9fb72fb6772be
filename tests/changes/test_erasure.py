"""Only a hard delete destroys, and what it destroys stays away."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import Cli, bodies, drop
from support_hooks import Session, repository
from support_sync import RULE, a, b, holding, id_of, new_root, work  # noqa: F401

from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError
from uams_hybrid.hooks import outbox
from uams_hybrid.store import git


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
@pytest.mark.slow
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


def test_a_turn_that_shares_one_word_with_a_deleted_memory_is_left_alone(memory):
    memory.capture("one", [{"role": "user", "text": "Deployed. The cache is flushed at midnight."}])
    memory.delete(memory.write("Door", "The code is zebrafish-41. Deployed.").entry_id)
    (turn,) = memory.search("cache midnight")
    assert turn.inject is None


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


def test_erasing_a_note_spares_an_earlier_one_of_that_name(root, memory):
    drop(root, "memory/todo.md", "Call the plumber.")
    memory.delete(entry_id := id_of(memory, "plumber"))
    drop(root, "memory/todo.md", "The code is zebrafish-41.")
    memory.delete(id_of(memory, "zebrafish"), hard=True)
    memory.restore(entry_id)
    assert (bodies(memory.read()), holding(memory, "zebrafish")) == (["Call the plumber."], [])


@pytest.mark.parametrize("name", ["backup.jsonl", "backup.ump.json"])
@pytest.mark.slow
def test_no_export_empties_an_earlier_one(memory, home, tmp_path, name):
    memory.write("Port", "port 80")
    backup = Path(memory.export_file(tmp_path / name).path)
    before = backup.read_bytes()
    assert "no root" in Cli().refused("export", backup)
    shutil.rmtree(memory.root / "memory" / "global")
    with pytest.raises(InvalidInputError):
        memory.export_file(backup)
    assert backup.read_bytes() == before


def test_an_export_keeps_the_record_of_use_and_names_what_it_leaves_out(a, b, tmp_path):  # noqa: F811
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
        outbox.enqueue(place, {"root": place, "turns": [{"role": "user", "text": said}]})
    memory.delete(memory.write("Deploys", said).entry_id, hard=True)
    kept = ["zebrafish" in outbox.waiting(place)[0].read_text() for place in (str(root), "another root")]
    assert kept == [False, True]


def test_erased_words_leave_the_turns_in_the_trash(memory):
    memory.capture("one", [{"role": "user", "text": "The door code is zebrafish-41. Water the plants."}])
    memory.delete(turn := id_of(memory, "plants"))
    memory.delete(memory.write("Door", "The door code is zebrafish-41.").entry_id, hard=True)
    memory.restore(turn)
    assert (holding(memory, "zebrafish"), memory.get(turn).body) == ([], "user: [erased]. Water the plants.")


def test_an_erasure_names_what_else_was_saved_with_its_words(root, memory):
    secret = "The door code is zebrafish-41."
    memory.capture("one", [{"role": "user", "text": f"{secret} Water the plants."}])
    memory.pin(turn := id_of(memory, "plants"))
    drop(root, "kb/house/manual.md", f"# Getting in\n\nRing twice. {secret}\n")
    note = memory.write("Holiday", f"We are away in May, and a neighbour feeds the cat.\n{secret}").entry_id
    alike = memory.write("Gate", "The gate code is not the door code.").entry_id
    passage = memory.search("ring twice", kb="house")[0].entry_id
    (warning,) = memory.delete(memory.write("Door", secret).entry_id, hard=True).warnings
    assert [one in warning for one in (turn, note, passage, alike)] == [True, True, True, False]


def test_a_damaged_marker_outlasts_an_edit_of_its_turn_but_not_an_erasure(root, memory):
    memory.capture("one", [{"role": "user", "text": "The door code is zebrafish-41. Water the plants."}])
    (file,) = root.glob("sessions/**/*.md")
    typed = '"validUntil": "2121-03-04", "title": "The door code is zebrafish-41.",, '
    file.write_text(file.read_text().replace("<!-- turn {", "<!-- turn {" + typed))
    memory.pin(turn := id_of(memory, "plants"))
    assert memory.get(turn).pinned and "2121-03-04" in file.read_text()
    memory.unpin(turn)
    memory.delete(memory.write("Door", "The door code is zebrafish-41.").entry_id, hard=True)
    assert holding(memory, "zebrafish") == []


@pytest.mark.slow
def test_erased_words_return_neither_with_a_turns_history_nor_with_its_restore(new_root, tmp_path):  # noqa: F811
    memory = new_root("ada", git=True)
    work(memory, repository(tmp_path / "shop"), "one", f"Hi. {RULE} Now fix the login.")
    rule = memory.write("Hiring", RULE).entry_id
    turn = memory.search("login", all_projects=True)[0].entry_id
    git.commit(memory.root)
    (before,) = memory.history(turn).versions
    assert RULE in before.body

    memory.delete(rule, hard=True)
    assert "Zebrafish" not in str(memory.history(turn))
    with pytest.raises(RuleError, match="nothing to restore"):
        memory.restore(turn)
    with pytest.raises(NotFoundError):
        memory.restore(turn, version=before.version)
    assert not holding(memory, "Zebrafish")
