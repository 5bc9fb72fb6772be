"""The clients that word their events in ways of their own, with their documented payloads."""

# ruff: noqa: F811

import json
import subprocess
import threading
import time

import pytest
from support import drop
from support_clients import install, no_real_clients  # noqa: F401
from support_hooks import Session, captured, faults, hook_command, shop  # noqa: F401
from support_windows import posix_only

from uams_hybrid.clients import catalog
from uams_hybrid.hooks import events, state
from uams_hybrid.hooks.dialects import DIALECTS, has_installed_hooks

PROMPT, ANSWER, ERROR = (
    "Which database do orders use?",
    "订单在 PostgreSQL 里。",
    "error: no table named orders",
)
TURNS = [f"user: {PROMPT}", "edit: db.py", f"failed: make seed\n{ERROR}", f"assistant: {ANSWER}"]
COMMAND = {"command": "make seed"}


def logged(kind, content, *, calls=(), **fields):
    return (
        json.dumps({"type": f"{kind}.message", "data": {"content": content, "toolRequests": calls}, **fields})
        + "\n"
    )


def like_claude(base, edit, failure, stop):
    named = [("SessionStart", {}), ("UserPromptSubmit", {"prompt": PROMPT}), ("PostToolUse", edit)]
    named += [("PostToolUse", failure), ("Stop", stop)]
    return [{"hook_event_name": name, "session_id": "one", **base, **fields} for name, fields in named]


def copilot(shop):
    log = drop(shop.parent, "events.jsonl", logged("user", PROMPT) + logged("assistant", ANSWER))
    result = {
        "result_type": "success",
        "text_result_for_llm": f"{ERROR}\n<shellId: 0 completed with exit code 2>",
    }
    return like_claude(
        {"cwd": str(shop)},
        {"tool_name": "Edit", "tool_input": "*** Begin Patch\n*** Update File: db.py\n*** End Patch"},
        {"tool_name": "Bash", "tool_input": COMMAND, "tool_result": result},
        {"transcript_path": str(log)},
    )


def vscode(shop):
    log = drop(shop.parent, "GitHub.copilot-chat/transcripts/one.jsonl", logged("assistant", ANSWER))
    output = f"{ERROR}\n\nCommand exited with code 2"
    return like_claude(
        {"cwd": str(shop), "transcript_path": str(log)},
        {"tool_name": "editFiles", "tool_input": {"files": ["db.py"]}},
        {"tool_name": "run_in_terminal", "tool_input": COMMAND, "tool_response": output},
        {},
    )


def devin(shop):
    response = {"success": True, "output": f"{ERROR}\n\nExit code: 2", "error": None}
    return like_claude(
        {},
        {"tool_name": "edit", "tool_input": {"file_path": str(shop / "db.py")}},
        {"tool_name": "exec", "tool_input": COMMAND, "tool_response": response},
        {"last_assistant_message": ANSWER},
    )


def kiro(shop):
    return like_claude(
        {"cwd": str(shop)},
        {"tool_name": "fs_write", "tool_input": {"path": "db.py"}},
        {"tool_name": "execute_bash", "tool_input": COMMAND, "tool_response": f"{ERROR}\nExit Code: 2"},
        {"assistant_response": ANSWER},
    )


def cline(shop):
    output = f"Command failed with exit code 2.\n{ERROR}"
    named = [
        ("TaskStart", {"taskMetadata": {"initialTask": PROMPT}}),
        ("UserPromptSubmit", {"prompt": f"<task>\n{PROMPT}\n</task>"}),
        ("PostToolUse", {"toolName": "write_to_file", "parameters": {"path": "db.py"}, "success": True}),
        ("PostToolUse", {"toolName": "write_to_file", "parameters": {"path": "no.py"}, "success": False}),
        ("PostToolUse", {"toolName": "execute_command", "parameters": COMMAND, "result": output}),
        ("TaskComplete", {"taskMetadata": {"result": ANSWER}}),
    ]
    base = {"taskId": "one", "workspaceRoots": [str(shop)], "agent_id": "main", "parent_agent_id": None}
    return [{"hookName": name, name[0].lower() + name[1:]: fields, **base} for name, fields in named]


def windsurf(shop):
    response = f"### Planner Response\n\nI will look.\n\n*Edited db.py*\n\n### Planner Response\n\n{ANSWER}"
    named = [
        ("pre_user_prompt", {"user_prompt": PROMPT}),
        ("post_write_code", {"file_path": str(shop / "db.py"), "edits": []}),
        ("post_cascade_response", {"response": response}),
    ]
    return [{"agent_action_name": name, "trajectory_id": "one", "tool_info": info} for name, info in named]


def nested(printed):
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"]


def play(root, shop, agent, payloads, command=None):
    session = Session(root, shop, command=command)
    session.agent = agent
    return [session.printed(json.dumps(payload).encode()) for payload in payloads]


@pytest.fixture(autouse=True)
def memories(memory):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    memory.write("Order database", "Orders live in PostgreSQL.")


@pytest.mark.parametrize(
    ("client", "flag", "context_of"),
    [
        (copilot, "copilot", lambda printed: json.loads(printed)["additionalContext"]),
        (vscode, "copilot", nested),
        (devin, "devin", nested),
        (kiro, "kiro", lambda printed: printed.startswith("[uams") and printed),
        (cline, "cline", lambda printed: json.loads(printed)["contextModification"]),
    ],
)
def test_a_client_is_briefed_reminded_and_captured(root, memory, shop, monkeypatch, client, flag, context_of):
    monkeypatch.setenv("DEVIN_PROJECT_DIR", str(shop))
    brief, reminder, *rest = play(root, shop, flag, client(shop))
    assert "用中文回复" in context_of(brief)
    assert "Orders live" in context_of(reminder)
    assert set(rest) == {'{"cancel": false}\n' if client is cline else ""}
    assert captured(memory, shop) == TURNS
    turns = memory.search("订单", source="capture", project_path=shop)
    assert {hit.ai_identity for hit in turns} == {client.__name__}
    assert (bool(state.last_call(client.__name__)), faults()) == (True, [])


def test_windsurf_is_captured_and_told_nothing(root, memory, shop, monkeypatch):
    monkeypatch.chdir(shop)
    assert play(root, shop, "windsurf", windsurf(shop)) == ["", "", ""]
    assert captured(memory, shop) == [turn for turn in TURNS if "make seed" not in turn]
    assert state.last_call("windsurf")


@pytest.mark.parametrize("client", [devin, vscode])
def test_the_hooks_of_claude_code_serve_another_client_until_it_has_its_own(root, shop, monkeypatch, client):
    monkeypatch.setenv("DEVIN_PROJECT_DIR", str(shop))
    start = client(shop)[:1]
    assert "用中文回复" in nested(play(root, shop, "claude", start)[0])
    assert (bool(state.last_call(client.__name__)), state.last_call("claude")) == (True, None)
    install(root, client.__name__)
    assert play(root, shop, "claude", start) == [""]
    assert "用中文回复" in Session(root, shop, name="in Claude Code itself").start()


@pytest.mark.parametrize("agent", [agent for agent, row in DIALECTS.items() if row.installed_in])
def test_hooks_find_those_that_were_installed(root, home, monkeypatch, agent):
    if DIALECTS[agent].installed_in[0].endswith(("_HOME", "_DIR")):
        monkeypatch.setenv(DIALECTS[agent].installed_in[0], str(home / "moved"))
    assert not has_installed_hooks(agent)
    install(root, agent)
    assert has_installed_hooks(agent)


def test_every_installed_event_is_one_that_we_read():
    parts = [part for client in catalog.clients() for part in client.parts if part.kind == "hooks"]
    names = {name for part in parts for name in getattr(part, "events", [part.path.stem])} - {"uams"}
    payloads = (json.dumps({"hook_event_name": name}).encode() for name in names)
    assert all(events.Event(payload, "claude").kind for payload in payloads)


def test_copilots_answer_is_awaited_and_is_neither_an_old_one_nor_a_subagents(root, memory, shop):
    *_, stop = copilot(shop)
    play(root, shop, "copilot", [stop])
    with open(stop["transcript_path"], "a", buffering=1) as log:
        log.write(logged("assistant", "I will ask.", calls=[{}]) + logged("assistant", "Ten.", agentId="a"))
        late = threading.Timer(0.1, log.write, [logged("assistant", "There are ten.")])
        late.start()
        play(root, shop, "copilot", [stop])
        late.join()
    assert captured(memory, shop) == [f"assistant: {ANSWER}", "assistant: There are ten."]


def test_a_subagent_of_copilot_is_briefed_and_is_not_the_person(root, memory, shop):
    child = {"cwd": str(shop), "agent_id": "child", "parent_agent_id": "one"}
    (printed,) = play(root, shop, "copilot", [{"sessionId": "one", **child}])
    prompt = f"{json.loads(printed)['additionalContext']}\n\nCount the orders."
    assert "用中文回复" in prompt
    play(root, shop, "copilot", [{"hook_event_name": "UserPromptSubmit", "prompt": prompt, **child}])
    assert captured(memory, shop) == ["automated: Count the orders."]


@pytest.mark.slow
def test_a_hook_answers_though_its_input_stays_open(root, shop):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(hook_command(root, "kiro"), **pipes) as hook:
        hook.stdin.write(json.dumps(kiro(shop)[0] | {"long": "}" * 200_000}).encode())
        hook.stdin.flush()
        assert "用中文回复" in hook.stdout.read().decode()
    assert faults() == []


@pytest.mark.parametrize("role", ["user", "automated"])
def test_clines_command_sends_no_prompts_so_its_log_gives_them(root, memory, home, shop, role):
    messages = []

    def send(name, *typed, **fields):
        wrapped = (f'<user_input mode="act">{one}</user_input>' for one in typed)
        messages.extend({"role": "user", "content": one, "ts": time.time()} for one in wrapped)
        drop(home, ".cline/data/sessions/one/one.messages.json", json.dumps({"messages": messages}))
        play(
            root,
            shop,
            "cline",
            [{"hookName": name, "taskId": "one", "workspaceRoots": [str(shop)], **fields}],
        )

    manifest = {"prompt": PROMPT, "interactive": role == "user"}
    drop(home, ".cline/data/sessions/one/one.json", json.dumps(manifest))
    failure = f"[Command exited with code 2]\n\n[stderr]\n{ERROR}\n"
    runs = [{"query": "make seed", "result": failure, "success": False}, {"query": "ls", "success": True}]
    send("agent_start")
    send("tool_result", PROMPT, postToolUse={"toolName": "run_commands"}, tool_result={"output": runs})
    send("agent_end", "And invoices?", turn={"outputText": ANSWER})
    turns = [f"{role}: {PROMPT}", TURNS[2], f"{role}: And invoices?", TURNS[3]]
    assert captured(memory, shop) == turns
    if role == "user":
        for typed in ("uams pause", "A secret plan", "uams resume", "Thanks"):
            send("agent_end", typed)
        assert captured(memory, shop) == [*turns, "user: Thanks"]
    assert faults() == []


@pytest.mark.slow
@posix_only("needs sh")
def test_the_programs_that_cline_gets_can_be_run(root, home, shop):
    install(root, "cline")
    (printed,) = play(root, shop, "cline", cline(shop)[:1], [home / "Documents/Cline/Hooks/TaskStart"])
    assert "用中文回复" in json.loads(printed)["contextModification"]
