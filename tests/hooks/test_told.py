"""Seeing what an agent was told and why, and changing that by feedback."""

# ruff: noqa: F811
import pytest
from support import snapshot
from support_hooks import Session, faults, session, shop  # noqa: F401
from support_inprocess import printed_by
from support_server import limited_to

from uams_hybrid import config
from uams_hybrid.errors import ForbiddenError
from uams_hybrid.grants import Grant
from uams_hybrid.store import told as records

PORT = "Staging listens on port 8443."
ASKED = "Which port is staging on?"
RULE = "From now on, never run migrations on Fridays."


@pytest.fixture
def port(memory, shop):
    return memory.write("Port", PORT, project_path=shop, register_project=True).entry_id


def told(memory, name=None):
    return [
        (one.kind, one.prompt, [(item.text, item.reason, item.state) for item in one.memories])
        for one in memory.told(name).told
    ]


def test_each_brief_reminder_and_advice_is_shown_with_its_reason(root, memory, shop, port):
    earlier = Session(root, shop, name="earlier")
    earlier.prompt(f"Good morning. {RULE}")
    memory.add("We decided that gen/api.py is generated, so never edit it.", project_path=shop)
    now = Session(root, shop, name="now")
    now.start()
    now.prompt(ASKED)
    assert now.send("PreToolUse", tool_name="Edit", tool_input={"file_path": str(shop / "gen/api.py")})
    brief, reminder, advice = told(memory)
    assert {reason for _, reason, _ in brief[2]} >= {"where the work stood"}
    assert any("migrations" in text and reason == "a standing rule" for text, reason, _ in brief[2])
    assert reminder == ("reminder", ASKED, [(f"Port: {PORT}", "shares: port, staging", None)])
    assert [reason for _, reason, _ in advice[2]] == ["a rule on this file"]
    assert memory.told("no", limit=1).left_out == 2
    assert "shares: port, staging" in printed_by("told", "now", "--uams-root", root, "--format", "text")
    assert "staging" in printed_by("told", "--uams-root", root, "--format", "agent")
    assert not faults()


def test_the_record_has_no_text_and_follows_an_erasure(memory, session, port):
    session.start()
    session.prompt(ASKED)
    kept = b"".join(snapshot(config.user_cache_folder() / "hooks/told").values()).lower()
    assert port.encode() in kept
    assert b"staging" not in kept
    memory.delete(port, memory.told().told[0].prompt_id, hard=True)
    assert told(memory) == [("reminder", None, [(None, "it fits the prompt", "gone")])]


def test_the_record_is_bounded(memory, port):
    line = {"kind": "brief", "time": "2026-05-08T10:00:00Z", "session": "s", "folder": "/"}
    for _ in range(60):
        records.record(line | {"memory": str(memory.root)}, [port] * 200, [])
    (data,) = snapshot(config.user_cache_folder() / "hooks/told").values()
    assert len(data) <= 200_000
    assert memory.told(limit=1).count == 1


def test_what_is_wrong_stays_out_until_it_is_called_helpful(root, memory, shop, port):
    Session(root, shop, name="said").prompt(PORT)
    memory.feedback(port, "wrong")
    memory.feedback(port, "useless")
    assert "8443" not in memory.remind(ASKED, project_path=shop).text
    assert {hit.feedback for hit in memory.search(ASKED, project_path=shop)} == {"wrong"}
    shown = printed_by("search", ASKED, "--project-path", shop, "--uams-root", root, "--format", "agent")
    assert "marked wrong" in shown
    memory.feedback(port, "helpful")
    assert port in memory.remind(ASKED, project_path=shop).entry_ids
    assert {hit.feedback for hit in memory.search(ASKED, project_path=shop)} == {None}


def test_a_correction_is_not_marked_with_what_it_corrects(root, memory, shop, port):
    Session(root, shop, name="said").prompt("Staging listens on port 9443.")
    memory.feedback(port, "contradicted")
    assert "9443" in memory.remind(ASKED, project_path=shop).text


def test_what_is_useless_needs_a_prompt_that_is_all_about_it(memory, shop):
    saved = memory.write(
        "Port", PORT, memory_type="decision", subject="port", project_path=shop, register_project=True
    ).entry_id
    assert memory.remind(ASKED, project_path=shop).text
    memory.feedback(saved, "useless")
    assert memory.brief(project_path=shop).text == memory.remind(ASKED, project_path=shop).text == ""
    assert memory.remind("Which port does staging listen on?", project_path=shop).entry_ids == (saved,)


@pytest.mark.parametrize("outcome", ["wrong", "useless"])
@pytest.mark.parametrize("marked", ["turn", "unlearned turn", "entry"])
def test_feedback_on_a_rule_reaches_its_turn_and_its_entry(memory, shop, session, outcome, marked):
    session.prompt(RULE)
    (rule,) = memory.rules(learn=marked != "unlearned turn", project_path=shop).rules
    named = rule.rule_id if marked == "entry" else rule.turn_ids[0]
    memory.feedback(named, outcome)
    memory.rules(learn=True, project_path=shop)
    assert "Said by the user" not in memory.brief(project_path=shop).text
    assert memory.remind("Please run the migrations for the orders table", project_path=shop).text == ""
    memory.feedback(named, "helpful")
    assert "migrations" in memory.brief(project_path=shop).text.partition("Said by the user")[2]


def test_a_wrong_handoff_is_not_built_again_from_its_other_turns(memory, shop, session):
    session.prompt("Make the checkout page load in under a second.")
    session.tool("Edit", {"file_path": "db/pool.py"})
    session.answer("I profiled the page. Next I will add an index.")
    (handoff,) = memory.brief(project_path=shop).entry_ids
    Session(memory.root, shop, name="next").start()
    assert told(memory)[0][2][0][0].startswith("Make the checkout page load")
    memory.feedback(handoff, "wrong")
    assert memory.brief(project_path=shop).text == ""


def test_only_who_may_change_a_memory_silences_it(memory):
    tabs = memory.add("I prefer tabs.", is_global=True).entries[0].entry_id
    with pytest.raises(ForbiddenError):
        limited_to(memory, Grant("ann", "read")).feedback(tabs, "wrong")
    result = limited_to(memory, Grant("bo", "write", frozenset({"shop"}))).feedback(tabs, "wrong")
    assert (result.feedback, len(result.warnings)) == (None, 1)
    assert memory.brief().entry_ids == (tabs,)
