"""Some weeks of work on a library's booking service, played through the hooks, and what agents are told."""

# ruff: noqa: F811
from datetime import timedelta

import pytest
from support_hooks import Session, shop  # noqa: F401

from uams_hybrid.hooks import events
from uams_hybrid.times import utc_now

pytestmark = pytest.mark.slow

TRACEBACK = """Traceback (most recent call last):
  File "/srv/loans/export.py", line {line}, in write_rows
    out.write(title)
UnicodeEncodeError: 'charmap' codec can't encode character '\\u0142' in position {line}"""

# By days ago: a prompt, then edited files and failed or passed commands, then the answer.
STORY = {
    30: [
        (
            "how should we hold a reserved book for its reader?",
            "I suggest holding each reservation for 14 days. Does that suit?",
        ),
        ("no, the shelf behind the desk is too small for that", "Then 7 days, with a mail on the fifth?"),
        (
            "Still too long. Three days.",
            "loans/holds.py",
            "Settled: a reservation is held for three days, then it passes to the next reader.",
        ),
        ("by the way the printer on floor two is called hedwig", "Noted."),
    ],
    24: [
        ("the sandbox catalogue listens on port 7100", "Noted."),
        (
            "add a column for the shelf mark to schema/models.py",
            "schema/models.py",
            "I edited `schema/models.py` to add the shelf mark.",
        ),
        (
            "no! schema/models.py is generated from the yaml, run just models",
            "Reverted that and ran `just models`.",
        ),
    ],
    18: [
        (
            TRACEBACK.format(line=31),
            ("pytest tests/test_export.py", TRACEBACK.format(line=31)),
            "loans/export.py",
            ("pytest tests/test_export.py", None),
            "## Cause\n\nThe file was opened in the system's code page, which lacks Polish letters.\n\n"
            '## Fix\n\nI now open it with `encoding="utf-8"` in `loans/export.py`.',
        ),
        ("please fix these", "loans/fines.py", "Perfect! I have updated all of the warnings."),
    ],
    12: [("逾期罚款每天 2 元", "loans/fines.py", "已把逾期罚款设为每天 2 元。")],
    9: [("we moved the sandbox catalogue to 7250", "compose.yml", "Updated `compose.yml`.")],
    7: [("把逾期罚款改成每天 5 元", "loans/fines.py", "已把逾期罚款从每天 2 元改为 5 元。")],
}


@pytest.fixture
def ask(root, shop, monkeypatch):
    """Play the story. Returns what a new session is reminded of by a prompt."""
    for days, exchanges in STORY.items():
        session, time = Session(root, shop, name=f"day-{days}"), [utc_now() - timedelta(days=days)]

        def tick(time=time):
            time[0] += timedelta(seconds=20)
            return time[0]

        with monkeypatch.context() as patch:
            patch.setattr(events, "utc_now", tick)
            for prompt, *work, answer in exchanges:
                session.prompt(prompt)
                for step in work:
                    _do(session, step)
                session.answer(answer)

    def reminder(prompt):
        new = Session(root, shop, name=prompt[:100])
        new.start()
        return new.prompt(prompt)

    return reminder


def _do(session, step):
    if isinstance(step, str):
        event, tool, fields = "PostToolUse", "Edit", {"tool_input": {"file_path": step}}
    else:
        event, tool = "PostToolUseFailure" if step[1] else "PostToolUse", "Bash"
        fields = {"tool_input": {"command": step[0]}, "error": step[1], "tool_response": {"stdout": ""}}
    session.send(event, tool_name=tool, tool_use_id=repr(step), **fields)


def test_the_outcome_is_handed_over_and_not_the_next_matter_nor_the_prompt_at_hand(ask, memory, shop):
    settled = ask(prompt := "How long do we hold a reserved book for a reader?")
    assert "three days" in settled
    assert "hedwig" not in settled
    found = [hit.body for hit in memory.search(prompt, project_path=shop)]
    assert f"user: {prompt}" not in found
    assert any("three days" in body for body in found[:4])
    assert f"user: {prompt}" in [hit.body for hit in memory.search("reserved", project_path=shop)]
    mistake = ask("put the accession date into schema/models.py")
    assert "generated from the yaml" in mistake


def test_only_the_last_word_is_handed_over_and_small_talk_brings_nothing(ask, memory, shop):
    for prompt in ("please fix these", "looks good, thanks", "这样不行，再试试", "How do I poach a pear?"):
        assert ask(prompt) == ""
    port = ask("Which port does the sandbox catalogue listen on?")
    assert ("7250" in port, "7100" in port) == (True, False)
    fine = ask("逾期罚款每天多少钱？")
    assert ("5 元" in fine, "设为每天 2 元" in fine) == (True, False)
    assert (
        "7250"
        in memory.chat("Where does the sandbox catalogue listen?", project_path=shop).citations[0].quote
    )


def test_an_old_error_brings_its_cause_and_fix(ask, memory, shop):
    again = TRACEBACK.format(line=77)
    for prompt in (again, f"it broke again:\n```\n{again}\n```"):
        text = ask(prompt)
        assert ("code page" in text, 'encoding="utf-8"' in text) == (True, True)
    found = memory.search(
        "UnicodeEncodeError charmap codec", project_path=shop, until=utc_now() - timedelta(1)
    )
    assert 'encoding="utf-8"' in found[1].snippet


def test_a_question_about_a_week_gets_that_week(ask, memory, shop):
    memory.capture(
        "old", [{"role": "user", "text": "the last week of term", "time": "2020-01-01"}], project_path=shop
    )
    found = memory.search("What did I do last week?", project_path=shop)
    assert found.count
    assert all(utc_now() - hit.created_at < timedelta(days=15) for hit in found)


def test_why_something_was_dropped_is_answered_by_what_replaced_it(memory, shop):
    story = [
        ("user", "let's go with Huey for background jobs"),
        ("assistant", "Huey is wired up, and the broker is Redis."),
        ("user", "the worker hangs under load, can you look"),
        ("assistant", "Done. Jobs now run on Dramatiq, and Huey is removed from `pyproject.toml`."),
    ]
    for day, (role, text) in enumerate(story, 1):
        memory.capture(
            f"s{(day + 1) // 2}", [{"role": role, "text": text, "time": f"2026-02-0{day}"}], project_path=shop
        )
    assert "Dramatiq" in memory.chat("why did we drop Huey?", project_path=shop).citations[0].quote
