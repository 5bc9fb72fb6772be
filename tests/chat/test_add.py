"""`add`: the easy write."""

# ruff: noqa: F811
import json
import subprocess

import pytest
from support import bodies, configure
from support_inprocess import command  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import CredentialError, InvalidInputError, ReadOnlyError, SubjectTakenError

TOKEN = "ghp_" + "8fK2mQx7LwT3vB9nRk2YhC5dE0fG4jUp6sIo"
TALK = f"""user: Hi! We decided to use Stripe for billing. My token is {TOKEN}. Which port does staging use?
assistant: 8443.
user: 谢谢。以后都用 pnpm。把这个函数改一下。"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", folder], check=True)
    monkeypatch.chdir(folder)
    return folder


def test_the_command_saves_to_the_current_project_unless_global(command, uams, root, checkout, home):
    here = json.loads(command("add", "Staging", "listens on port 8443.", "--uams-root", root))
    everywhere = command("add", "--global", "以后都用 pnpm", "--format", "text", "--uams-root", root)
    assert (here["outcome"], here["entries"][0]["layer"]) == ("accepted", "project-active")
    assert "以后都用 pnpm  (preference · tools/js-packages · global)" in everywhere
    assert bodies(uams("search", "staging pnpm", cwd=home)) == ["以后都用 pnpm"]


def test_a_text_is_kept_whole_whatever_it_reads_like(memory):
    for text in (
        "fix this test",
        "User: deploy\nHost: db-07",
        '{"role": "admin"}',
        "[1, 2]",
        "a\n\n```\nb\n```",
    ):
        (entry,) = memory.add(text).entries
        assert (entry.body, entry.memory_type, entry.subject, entry.confidence) == (
            text,
            "note",
            None,
            "tentative",
        )


def test_what_is_given_wins_over_what_is_guessed(memory):
    given = memory.add("I prefer tabs.", title="Tabs", memory_type="Note", source="me", tags=["x"]).entries[0]
    assert (given.title, given.memory_type, given.confidence, given.tags) == (
        "Tabs",
        "note",
        "confirmed",
        ("x",),
    )
    assert memory.add("Builds need JDK 21.", memory_type="build").entries[0].subject == "builds-need-jdk"


def test_a_conversation_gives_tentative_statements_once(memory):
    result = memory.add(TALK, source="standup")
    assert [(entry.memory_type, entry.body) for entry in result.entries] == [
        ("decision", "We decided to use Stripe for billing."),
        ("note", "Which port does staging use? 8443."),
        ("preference", "以后都用 pnpm。"),
    ]
    assert {(entry.confidence, entry.source) for entry in result.entries} == {("tentative", "standup")}
    assert result.left_out[0].reason == "secret"
    assert not any(TOKEN.encode() in path.read_bytes() for path in memory.root.rglob("*") if path.is_file())
    again = memory.add(TALK)
    assert (again.outcome, len(again.duplicate_ids), memory.read().count) == ("duplicate", 3, 3)


def test_a_conversation_with_nothing_durable_says_so(memory, checkout):
    result = memory.add("Can you fix it?", answer="Done.")
    assert (result.outcome, result.entry_id) == ("nothing", None)
    assert "uams write" in result.warnings[0]


def test_a_rival_on_the_subject_is_neither_replaced_nor_a_reason_to_drop(memory):
    old, new = memory.add("以后都用 pnpm"), memory.add("以后都用 yarn")
    assert {entry.memory_type for entry in memory.read().entries} == {"preference"}
    assert memory.read().count == 2
    assert [conflict.kind for conflict in new.conflicts] == ["contradiction"]
    assert memory.conflicts().count == 1
    assert memory.add("以后都用 yarn").warnings == ()

    *ids, flag, keep = new.warnings[0].partition("uams resolve ")[2].split()
    assert flag == "--keep" and old.entry_id.startswith(*ids)
    memory.resolve(*ids, keep=keep)
    assert bodies(memory.read()) == ["以后都用 yarn"]


def test_any_number_of_rivals_are_saved(memory):
    assert {memory.add(f"Call me Sam{number}.").outcome for number in range(7)} == {"accepted"}
    assert memory.read().count == 7


def test_a_subject_that_was_named_is_governed_as_in_write(memory):
    old = memory.add("Orders live in MySQL.", memory_type="decision", subject="orders")
    with pytest.raises(SubjectTakenError):
        memory.add("Orders live in PostgreSQL.", memory_type="decision", subject="orders")
    memory.add(
        "Orders live in PostgreSQL.", memory_type="decision", subject="orders", supersedes=[old.entry_id]
    )
    assert bodies(memory.read()) == ["Orders live in PostgreSQL."]


def test_a_plain_correction_keeps_the_type_and_subject_of_what_it_replaces(memory):
    (old,) = memory.add("我们决定用 Redis 做缓存").entries
    (new,) = memory.add("缓存改用 Valkey", supersedes=[old.entry_id[:8]]).entries
    assert (new.memory_type, new.subject) == ("decision", old.subject)
    (note,) = memory.add("缓存在 6379 端口", memory_type="note", supersedes=[new.entry_id]).entries
    assert (note.memory_type, note.subject) == ("note", None)


def test_a_refusal_leaves_no_entry_and_no_project(memory, checkout):
    with pytest.raises(CredentialError):
        memory.add(f"The token is {TOKEN}")
    with pytest.raises(InvalidInputError, match="several entries"):
        memory.add(TALK, title="One")
    with pytest.raises(InvalidInputError, match="exclude each other"):
        memory.add("Text", is_global=True, project_path=checkout)
    with pytest.raises(InvalidInputError, match="in parts"):
        memory.add("x" * 1_000_001)
    with Memory.open(memory.root, read_only=True) as reading, pytest.raises(ReadOnlyError):
        reading.add("Text")
    assert not list(memory.root.glob("memory/**/entries/*.md"))
    assert "shop" not in "".join(path.read_text("utf-8") for path in memory.root.glob("registry/*.json"))


def test_people_have_a_default_and_are_no_rivals(root):
    configure(root, "people", user_id="ann")
    with Memory.open(root) as memory:
        results = memory.add("I prefer tabs."), memory.add("I prefer spaces.", user_id="bo")
        assert [(one.entries[0].user_id, one.warnings) for one in results] == [("ann", ()), ("bo", ())]
        assert memory.chat("prefer tabs or spaces?").answer == "“I prefer tabs.” [1]"
        assert memory.chat("prefer tabs or spaces?", all_users=True).conflicts == ()


def test_a_private_span_may_hold_several_turns(memory):
    talk = "user: <private>\nassistant: ok\nuser: I am allergic to peanuts.\n</private>\nassistant: ok\n"
    assert [entry.body for entry in memory.add(f"{talk}user: I prefer tabs.").entries] == ["I prefer tabs."]
    said = ("<private>", "I am allergic to peanuts.", "</private>\nI live in Bath.")
    talk = json.dumps([{"role": "user", "content": text} for text in said])
    assert [entry.body for entry in memory.add(talk).entries] == ["I live in Bath."]


def test_a_private_span_may_run_from_a_question_into_its_answer(memory):
    found = memory.extract("I prefer tabs. <private>", answer="We chose Zurich for the vault.</private>")
    assert "Zurich" not in json.dumps(found.to_json())
    found = memory.extract("I prefer tabs. <private>\n> The vault is in Zurich.\n</private>")
    assert (found.count, "Zurich" in json.dumps(found.to_json())) == (1, False)


def test_a_span_that_is_never_closed_ends_with_its_turn(memory):
    talk = "user: hi\nassistant: Wrap secrets in <private> tags.\nuser: I live in Bath.\nassistant: ok"
    assert [entry.body for entry in memory.add(talk).entries] == ["I live in Bath."]


@pytest.mark.parametrize("question", ["怎么减少token消耗？", "How can we cut token usage?"])
def test_a_question_that_only_sounds_like_one_for_a_secret_keeps_its_answer(memory, question):
    assert memory.add(question, answer="We decided to use Haiku for summaries.").count == 1


@pytest.mark.parametrize("question", ["你的PIN是多少？", "你的token是什么？", "What is your PIN?"])
def test_the_reply_to_a_question_for_a_secret_is_not_saved(memory, question):
    added = memory.add(question, answer="4821")
    assert added.outcome == "nothing" and "4821" not in str(added.to_json())


def test_a_conversation_in_traditional_script_is_read_like_one_in_simplified(memory):
    added = memory.add("使用者：對了，我住在台北\n助理：好的")
    assert [entry.body for entry in added.entries] == ["我住在台北"]


def test_a_private_span_is_not_saved(memory):
    added = memory.add("I live at <private>Elm Street 4</private> in Bath.")
    assert "Bath" in added.entries[0].body and "Elm" not in str(added.to_json())
    assert "was not saved" in added.warnings[0]
