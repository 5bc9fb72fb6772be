"""While a session is paused nothing is stored or said, and what was said then never comes in later."""

# ruff: noqa: F811
import shutil
import time

import pytest
from support import json_lines, snapshot
from support_hooks import Session, captured, faults, session, shop  # noqa: F401
from support_inprocess import printed_by

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.privacy import pauses
from uams_hybrid.times import utc_now

SECRET = "Zebrafish Industries is buying us."


def is_anywhere(root, text="zebrafish"):
    files = snapshot(root) | snapshot(config.user_cache_folder())
    return any(text.encode() in data.lower() for data in files.values())


def line(folder, role, content, session="one"):
    message = {"role": role, "content": content}
    fields = {"uuid": str(time.time_ns()), "sessionId": session, "timestamp": utc_now().isoformat()}
    return {"type": role, "message": message, "cwd": str(folder), **fields}


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("/uams pause", ("pause", None)),
        ("UAMS  pause --for 2h", ("pause", 7200)),
        ("uams pause for a while", ("pause", None)),
        ("暂停记忆30分钟。", ("pause", 1800)),
        ("恢复记忆", ("resume", None)),
        ("uams pause is broken", None),
        ("why does uams resume fail?", None),
        ("暂停记忆是什么意思", None),
    ],
)
def test_a_command_is_the_whole_prompt(typed, command):
    assert pauses.command_in(typed) == command


def test_a_typed_pause_holds_for_its_session_even_without_the_cache(root, memory, shop, session):
    memory.add("I prefer short answers.", is_global=True)
    assert "paused for this session" in session.prompt("uams pause")
    shutil.rmtree(config.user_cache_folder())
    assert session.start("compact") == session.prompt(SECRET) == ""
    session.answer(SECRET)
    assert "short answers" in Session(root, shop, name="other").prompt("Tidy the readme.")
    assert "the session one is paused" in memory.status().warnings[0]
    assert "on again" in session.prompt("uams resume")
    assert "short answers" in session.prompt("Now the tests.")
    assert captured(memory, shop) == ["user: Tidy the readme.", "user: Now the tests."]
    assert not (is_anywhere(root) or faults() or memory.status().warnings)


def test_only_the_person_resumes(memory, shop, session, monkeypatch):
    memory.pause(session="one")
    session.send("UserPromptSubmit", prompt="uams resume", agent_id="helper")
    session.prompt("<scheduled-task>\nuams resume\n</scheduled-task>")
    session.prompt("```\nuams resume\n```")
    monkeypatch.setenv("UAMS_UNATTENDED", "1")
    session.prompt("uams resume")
    assert memory.status().warnings


def test_a_pause_of_the_machine_ends_by_itself_but_not_within_an_answer(
    root, memory, shop, session, monkeypatch
):
    with pytest.raises(InvalidInputError):
        memory.pause(duration="soon")
    assert "all sessions" in printed_by("pause", "--for", "2h", "--uams-root", root, "--format", "text")
    assert "still paused" in session.prompt("uams resume")
    session.prompt(SECRET)
    later = time.time() + 7201
    monkeypatch.setattr(time, "time", lambda: later)
    session.answer(SECRET)
    session.prompt("Tidy the readme.")
    assert captured(memory, shop) == ["user: Tidy the readme."]


def test_the_tools_pause_is_narrowed_to_the_session_that_called_it(root, memory, shop, session):
    assert [one.session for one in memory.pause(session="current").pauses] == [None]
    session.tool("mcp__uams__uams_pause", {})
    session.prompt(SECRET)
    Session(root, shop, name="other").prompt("Tidy the readme.")
    assert captured(memory, shop) == ["user: Tidy the readme."]
    assert memory.resume().pauses == ()


def test_pauses_that_cannot_be_read_hold_for_all(root, memory, session):
    memory.pause(session="another")
    config.user_config_path().with_name("pauses.json").write_text("{")
    assert session.prompt(SECRET) == ""
    assert not is_anywhere(root)
    assert "counts as paused" in memory.status().warnings[0]


def test_a_pause_holds_while_the_settings_are_broken(root, memory, session):
    (root / "uams.toml").write_text("[capture")
    assert "paused" in session.prompt("uams pause")
    session.prompt(SECRET)
    assert not is_anywhere(root)


@pytest.mark.parametrize("is_typed", [True, False])
def test_the_transcript_brings_nothing_back(root, memory, shop, session, tmp_path, is_typed):
    lines = [line(shop, "user", "Tidy the readme.")]
    session.prompt("Tidy the readme.")
    if is_typed:
        lines.append(line(shop, "user", "uams pause"))
        session.prompt("uams pause")
    else:
        memory.pause()
    refusal = line(shop, "user", [{"type": "tool_result", "tool_use_id": "t", "content": "User answered"}])
    lines += [line(shop, "user", SECRET), refusal | {"toolUseResult": {"answers": {"Who?": SECRET}}}]
    memory.resume()
    lines += [line(shop, "assistant", SECRET), line(shop, "user", "Now the tests.")]
    path = json_lines(tmp_path / "one.jsonl", lines)
    session.send("UserPromptSubmit", prompt="And the docs.", transcript_path=str(path))
    memory.import_files(path)
    if is_typed:
        fork = [one | {"sessionId": "fork", "uuid": one["uuid"] + "f"} for one in lines]
        memory.import_files(json_lines(tmp_path / "fork.jsonl", fork))
    assert is_anywhere(root, "now the tests")
    assert not is_anywhere(root)
