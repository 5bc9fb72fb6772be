"""The hook as each client calls it: its answers, its deadline, and what it loads."""

# ruff: noqa: F811

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import COMMAND, configure, snapshot
from support_hooks import SECRET, Session, captured, faults, hook_command, session, shop  # noqa: F401

from uams_hybrid import config
from uams_hybrid.hooks import state


@pytest.mark.parametrize("agent", ["claude", "codex", "cursor", "gemini"])
def test_each_client_is_briefed_reminded_and_captured(root, memory, shop, agent):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    memory.write("Order database", "Orders live in PostgreSQL.")
    # One client is enough to try the real process, which must also pass on its flags.
    session = Session(root, shop, agent, command=hook_command(root, agent) if agent == "gemini" else None)
    assert "用中文回复" in session.start()
    assert "PostgreSQL" in session.prompt("Which database do orders use?")
    session.answer("订单在 PostgreSQL 里。")
    assert captured(memory, shop) == [
        "user: Which database do orders use?",
        "assistant: 订单在 PostgreSQL 里。",
    ]
    turns = memory.search("订单", source="capture", project_path=shop)
    assert {hit.ai_identity for hit in turns} == {agent}
    assert state.last_call(agent)
    assert faults() == []


@pytest.mark.slow
def test_cursor_runs_both_its_own_hooks_and_those_of_claude(root, memory, shop):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    memory.write("Order database", "Orders live in PostgreSQL.")
    twins = [
        Session(root, shop, "cursor", command=hook_command(root, agent)) for agent in ("cursor", "claude")
    ]
    with ThreadPoolExecutor() as pool:
        briefs = sorted(pool.map(lambda twin: twin.start(), twins))
        reminders = sorted(pool.map(lambda twin: twin.prompt("Which database do orders use?"), twins))
    assert [bool(text) for text in (*briefs, *reminders)] == [False, True, False, True]
    assert captured(memory, shop) == ["user: Which database do orders use?"]
    assert memory.search("which", source="capture", project_path=shop)[0].ai_identity == "cursor"


@pytest.mark.parametrize(("agent", "event"), [("cursor", "preCompact"), ("gemini", "PreCompress")])
def test_clients_with_no_event_after_compaction_are_briefed_at_the_next_prompt(
    root, memory, shop, agent, event
):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    session = Session(root, shop, agent)
    assert "用中文回复" in session.prompt("A first prompt, before any start event")
    assert session.prompt("A second prompt about nothing") == ""
    assert session.send("PreCompress", trigger="auto") + session.prompt("Nothing was compressed") == ""
    assert session.send(event, trigger="manual") == ""
    assert "用中文回复" in session.prompt("A third prompt about nothing")


def test_a_first_prompt_is_not_its_own_handoff(root, shop, session):
    request = "Add refunds to the order service, with a limit for each day."
    assert "Add refunds" not in session.prompt(request)
    assert "Add refunds" in Session(root, shop, name="next").start()


def test_a_budget_of_nothing_switches_injection_off(root, memory, shop, session):
    memory.write("Order database", "Orders live in PostgreSQL.", memory_type="decision", subject="db")
    configure(root, "capture", brief_tokens=0, prompt_tokens=0)
    assert (session.start(), session.prompt("Which database do orders use?")) == ("", "")
    assert len(captured(memory, shop)) == 1


def test_a_new_project_does_not_start_with_the_work_of_the_home_folder(root, memory, home, session):
    Session(root, home, name="h").prompt(
        "Draft a letter to my landlord. From now on, always answer in Chinese."
    )
    assert "landlord" in Session(root, home, name="i").start()
    assert "landlord" not in session.start()
    session.answer("Now it is a project.")
    assert "in Chinese" in session.start("compact")


@pytest.mark.slow
def test_hooks_and_reading_litter_no_repository(root, memory, uams, shop, monkeypatch):
    (nested := shop / "src" / "deep").mkdir(parents=True)
    before = snapshot(shop)
    session = Session(root, nested)
    session.start()
    session.prompt("Look at the deep folder")
    session.tool("Write", {"file_path": "a.py"})
    session.answer("Done.")
    uams("search", "deep", cwd=nested)
    monkeypatch.chdir(nested)
    for read in (memory.brief, memory.handoff, memory.tasks.list, memory.read, memory.status):
        read()
    assert snapshot(shop) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("payload", "flags"),
    [
        (b"", []),
        (b"\xff\x00[" * 5, ["--colour", "--agent"]),
        (b'{"hook_event_name": "Stop", "text": "' + SECRET.encode() + b'"}', ["--agent", "../x"]),
        (b'{"hook_event_name": "Stop", "last_assistant_message": "a", "cwd": "\\u0000"}', []),
        (b'{"hook_event_name": "SessionStart"}', ["--uams-root=/no/such/root"]),
    ],
)
def test_bad_input_is_logged_and_never_reaches_the_client(payload, flags):
    done = subprocess.run([*COMMAND, "hook", *flags], input=payload, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert len(faults()) == 1
    assert SECRET not in faults()[0]


def test_odd_payloads_are_taken_in_stride(memory, shop, session):
    for event in ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SomethingNew"):
        for value in (None, 7, [], {"a": [1]}, "{"):
            keys = (
                "prompt",
                "tool_input",
                "tool_response",
                "last_assistant_message",
                "session_id",
                "turn_id",
            )
            for tool in ("Bash", "apply_patch", "TodoWrite", "Edit"):
                session.send(event, tool_name=tool, **dict.fromkeys(keys, value))
    session.printed(b"\xef\xbb\xbf" + session.payload("Stop", last_assistant_message="After a BOM"))
    assert captured(memory, shop)[-1] == "assistant: After a BOM"


def test_a_hook_ends_at_its_deadline(root):
    program = "from uams_hybrid import hooks; hooks.DEADLINE_SECONDS = 0.2; hooks.main([])"
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as hook:
        assert (hook.wait(60), hook.stderr.read()) == (0, b"")
    assert "gave up" in faults()[0]


def test_capturing_loads_nothing_heavy(root, shop, session):
    session.answer("One")
    program = (
        "import sys; from uams_hybrid.hooks.handling import Deadline, handle;"
        "handle(sys.stdin.buffer.read(), 'claude', {'--uams-root': sys.argv[1]}, Deadline(3600));"
        "print(*sys.modules)"
    )
    payload = session.payload("Stop", last_assistant_message="Three")
    loaded = subprocess.check_output([sys.executable, "-c", program, root], input=payload).decode().split()
    assert "uams_hybrid.sessions.capture" in loaded
    assert not {"click", "dataclasses", "sqlite3", "tantivy", "yaml"}.intersection(loaded)


def test_the_message_of_an_unforeseen_error_is_not_logged():
    with pytest.raises(ValueError, match="salary") as raised:
        int("my salary")
    state.note_fault("claude", raised.value)
    (fault,) = faults()
    assert fault.startswith("ValueError at test_hooks.py:")
    assert "salary" not in fault


def test_the_state_of_old_sessions_is_removed(root, shop, session):
    session.start()
    old = list(config.user_cache_folder().glob("hooks/sessions/*"))
    for path in old:
        os.utime(path, (0, 0))
    Session(root, shop, name="two").start()
    assert {path.exists() for path in old} == {False}
