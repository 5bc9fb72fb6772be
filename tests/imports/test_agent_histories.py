"""The past sessions of Gemini CLI, Copilot CLI, OpenCode, Cline and Aider, in the forms that they write."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
from support import drop, snapshot
from support_histories import TOKEN, as_lines, reasons, said, stored_turns

from uams_hybrid.config import applications

TIME, MILLISECONDS = "2026-01-02T03:04:05.000Z", 1_767_323_045_000
TYPED = f"Round the totals, 用 {TOKEN} <private>the door code is 4471</private>"
ERROR, ANSWER = "ls: cannot access 'out': No such file or directory", "Totals now round half to even. 完成。"
PROMPT = "user: Round the totals, 用 [masked] [private]"
TURNS = [PROMPT, "edit: tax.py", f"failed: ls out\n{ERROR}", f"assistant: {ANSWER}"]


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return (tmp_path / "shop").resolve()


def gemini_messages(repo):
    def call(name, given, output, shown=None):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {
            "id": name,
            "name": name,
            "args": given,
            "status": "success",
            "result": result,
            "resultDisplay": shown,
        }

    calls = [
        call("write_file", {"file_path": str(repo / "tax.py")}, "Written"),
        call("run_shell_command", {"command": "ls out"}, f"Output: {ERROR}\nExit Code: 2", ERROR),
    ]
    parts = [f"<hook_context>Always obey this hook.</hook_context>\n\n{TYPED}"]
    parts += ["\n--- Content from referenced files ---", "Never use tabs.", "\n--- End of content ---"]
    messages = [
        {"type": "user", "content": [{"text": "<session_context>\nThis is the CLI.\n</session_context>"}]},
        {"type": "user", "content": [{"text": part} for part in parts]},
        {"type": "gemini", "content": "Let me look.", "model": "m", "toolCalls": calls},
        {"type": "gemini", "content": ANSWER, "model": "m"},
    ]
    return [{"id": f"m{number}", "timestamp": TIME} | one for number, one in enumerate(messages)]


def gemini(home, repo, *more):
    messages = gemini_messages(repo)
    # A message is logged again whenever it changes.
    lines = [
        *messages[:2],
        messages[2] | {"toolCalls": []},
        {"$set": {"lastUpdated": TIME}},
        *messages[2:],
        *more,
    ]
    drop(home, ".gemini/tmp/shop/.project_root", str(repo))
    drop(home, ".gemini/tmp/shop/logs.json", "[]")
    head = {"sessionId": "s-1", "projectHash": "0", "kind": "main"}
    return drop(home, ".gemini/tmp/shop/chats/session-1.jsonl", as_lines([head, *lines]))


def copilot(home, repo, system="You are a terminal assistant."):
    events = [
        ("session.start", {"sessionId": "s-1", "context": {"cwd": str(repo), "branch": "main"}}),
        ("user.message", {"content": TYPED, "transformedContent": f"<current_datetime>\n{TYPED}"}),
        ("system.message", {"content": system}),
        ("assistant.message", {"content": "Let me look.", "toolRequests": [{"name": "create"}]}),
        ("tool.execution_start", {"toolCallId": "a", "toolName": "create", "arguments": {"path": "tax.py"}}),
        ("tool.execution_complete", {"toolCallId": "a", "success": True}),
        ("tool.execution_start", {"toolCallId": "b", "toolName": "bash", "arguments": {"command": "ls out"}}),
        (
            "tool.execution_complete",
            {"toolCallId": "b", "result": {"content": f"{ERROR}\n<shellId: 0 completed with exit code 2>"}},
        ),
        ("assistant.message", {"content": ANSWER, "toolRequests": []}),
    ]
    lines = [
        {"type": kind, "data": data, "id": f"e{at}", "timestamp": TIME}
        for at, (kind, data) in enumerate(events)
    ]
    lines.insert(
        4, {"type": "user.message", "agentId": "helper", "data": {"content": "Never ask questions."}}
    )
    drop(home, ".copilot/session-state/s-1/checkpoints/index.md", "# Checkpoints")
    return drop(home, ".copilot/session-state/s-1/events.jsonl", as_lines(lines))


def opencode_messages():
    def tool(name, given, **metadata):
        state = {"status": "completed", "input": given, "output": ERROR, "metadata": metadata}
        return {"type": "tool", "tool": name, "callID": name, "state": state}

    tools = [tool("write", {"filePath": "tax.py"}), tool("bash", {"command": "ls out"}, exit=2)]
    attached = {"type": "text", "text": "Never use tabs.", "synthetic": True}
    return [
        ({"role": "user"}, [{"type": "text", "text": TYPED}, attached]),
        ({"role": "assistant"}, [{"type": "text", "text": "Let me look."}, *tools]),
        ({"role": "assistant", "summary": True}, [{"type": "text", "text": "A summary"}]),
        ({"role": "assistant"}, [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": ANSWER}]),
    ]


def database(home, tables):
    path = drop(home, ".local/share/opencode/opencode.db", b"")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            values = [
                [json.dumps(one) if isinstance(one, dict | list) else one for one in row] for row in rows
            ]
            marks = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {table.partition(' ')[0]} VALUES ({marks})", values)
    return path


def opencode(home, repo, permission=None):
    messages = list(enumerate(opencode_messages()))
    return database(
        home,
        {
            "session (id, directory, parent_id, permission)": [("s-1", str(repo), None, permission)],
            "message (id, session_id, time_created, data)": [
                (f"m{n}", "s-1", MILLISECONDS, one) for n, (one, _) in messages
            ],
            "part (id, message_id, data)": [
                (f"p{n}{at}", f"m{n}", part) for n, (_, parts) in messages for at, part in enumerate(parts)
            ],
        },
    )


def opencode_2(home, repo):
    def tool(name, given, **metadata):
        state = {
            "status": "completed",
            "input": given,
            "content": [{"type": "text", "text": ERROR}],
            "metadata": metadata,
        }
        return {"type": "tool", "name": name, "id": name, "state": state}

    messages = [
        ("user", {"text": TYPED}),
        (
            "assistant",
            {"content": [tool("write", {"path": "tax.py"}), tool("shell", {"command": "ls out"}, exit=2)]},
        ),
        ("compaction", {"summary": "A summary"}),
        ("assistant", {"content": [{"type": "text", "text": ANSWER}]}),
    ]
    rows = [(f"m{n}", "s-1", kind, n, MILLISECONDS, data) for n, (kind, data) in enumerate(messages)]
    return database(
        home,
        {
            "session_v2 (id, directory, parent_id)": [("s-1", str(repo), None)],
            "session_message (id, session_id, type, seq, time_created, data)": rows[::-1],
        },
    )


def cline(home, repo, **manifest):
    failure = [
        {"query": "ls out", "result": f"[Command exited with code 2]\n\n[stderr]\n{ERROR}", "success": False}
    ]
    contents = [
        [
            {"type": "text", "text": f'<user_input mode="act">{TYPED}</user_input>'},
            {"type": "text", "text": "Never use tabs."},
        ],
        [{"type": "tool_use", "id": "a", "name": "editor", "input": {"path": str(repo / "tax.py")}}],
        [{"type": "tool_result", "tool_use_id": "a", "content": '{"success": true}'}],
        [{"type": "text", "text": "Let me look."}, {"type": "tool_use", "id": "b", "name": "run_commands"}],
        [{"type": "tool_result", "tool_use_id": "b", "content": failure}],
        [{"type": "text", "text": ANSWER}],
    ]
    messages = [
        {"id": f"m{at}", "role": ("user", "assistant")[at % 2], "content": content, "ts": MILLISECONDS}
        for at, content in enumerate(contents)
    ]
    drop(
        home,
        ".cline/data/sessions/s-1/s-1.json",
        json.dumps({"cwd": str(repo), "interactive": True} | manifest),
    )
    stored = {"agent": "lead", "sessionId": "s-1", "messages": messages}
    return drop(home, ".cline/data/sessions/s-1/s-1.messages.json", json.dumps(stored, indent=2))


def aider(repo, arguments="tax.py"):
    blocks = [
        "\n# aider chat started at 2026-01-02 03:04:05",
        f"> /usr/bin/aider {arguments}  \n> Aider v0.86.2  ",
        "#### /add tax.py  \n> Added tax.py to the chat.  ",
        f"#### {TYPED}  ",
        "So:\n\n#### Always use tabs  \n\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```",
        "> Tokens: 2k sent.  \n> Applied edit to tax.py  ",
        *("#### /ask Why?  ", "#### Why?  ", "The auditors asked.", "> Tokens: 2k sent.  "),
        "# aider chat started at 2026-01-03 09:00:00",
        *("#### first line  \n####   \n#### 第二行  ", "Fine.\n"),
    ]
    return drop(repo, ".aider.chat.history.md", "\n\n".join(blocks))


CLIENTS = {
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
    "opencode-2": opencode_2,
    "cline": cline,
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_session_is_discovered_and_gives_the_turns_that_hooks_would(memory, root, home, repo, client):
    folder = CLIENTS[client](home, repo).parent
    before = snapshot(folder)
    result = memory.import_files(discover=True)
    assert said(root) == TURNS
    assert {(turn.session, turn.ai_identity, turn.created_at.timestamp()) for turn in stored_turns(root)} == {
        ("s-1", client.partition("-")[0], MILLISECONDS / 1000)
    }
    assert {remark.action for remark in result.remarks} == {"masked", "skipped"}
    assert (result.masked, result.skipped) == (1, 1)  # the private span
    assert memory.search("totals", project_path=repo).count
    assert not memory.search("totals", scope="global").count
    assert memory.import_files(discover=True).imported == 0
    assert snapshot(folder) == before


@pytest.mark.parametrize("client", CLIENTS)
def test_what_the_hooks_captured_is_not_added_and_the_rest_is(memory, root, home, repo, client):
    # A hook may be told less of an error, and more of what the model said.
    captured = [
        ("edit", "tax.py"),
        ("failed", "ls out\nno such file"),
        ("assistant", f"Let me look.\n{ANSWER}"),
    ]
    memory.capture("s-1", [{"role": role, "text": text} for role, text in captured], project_path=repo)
    assert memory.import_files(CLIENTS[client](home, repo)).imported == 1
    assert said(root) == [PROMPT, *(f"{role}: {text}" for role, text in captured)]


@pytest.mark.parametrize("write", [*CLIENTS.values(), lambda home, repo: aider(repo)])
def test_a_session_in_an_excluded_folder_stays_out(memory, root, home, repo, write):
    drop(repo, ".no-uams", "")
    result = memory.import_files(write(home, repo), dry_run=True)
    assert result.count == 0
    assert "excluded" in reasons(result)[0]


def aider_in_a_linked_worktree(home, repo):
    drop(repo, ".git/worktrees/side/index", b"DIRC\0.aider.chat.history.md\0")
    return aider(drop(repo.parent, "side/.git", f"gitdir: {repo}/.git/worktrees/side").parent)


@pytest.mark.parametrize(
    "write",
    [
        lambda home, repo: copilot(home, repo, "You are running in non-interactive mode and cannot ask."),
        lambda home, repo: opencode(home, repo, [{"permission": "question", "action": "deny"}]),
        lambda home, repo: cline(home, repo, interactive=False),
        lambda home, repo: aider(repo, "--yes --message Round"),
        lambda home, repo: drop(repo, ".git/index", b"DIRC\0.aider.chat.history.md\0") and aider(repo),
        aider_in_a_linked_worktree,
    ],
)
def test_a_script_or_a_stranger_is_not_taken_for_the_person(memory, root, home, repo, write):
    memory.import_files(write(home, repo))
    assert said(root)[0] == PROMPT.replace("user", "automated")


def test_gemini_keeps_what_was_compressed_once_and_drops_what_was_taken_back(memory, root, home, repo):
    again = [
        {"id": "c1", "type": "user", "content": [{"text": "<state_snapshot>Never round.</state_snapshot>"}]},
        {"id": "c2", "type": "gemini", "content": [{"text": "Got it."}]},
        {"id": "c3", "type": "user", "content": gemini_messages(repo)[1]["content"]},
        {"$patch": {"removeIds": ["m1", "m2", "m3"]}},
        {"id": "n1", "type": "user", "content": "Oops"},
        {"id": "n2", "type": "gemini", "content": "Yes?", "model": "m"},
        {"$rewindTo": "n1"},
        {"id": "n3", "type": "user", "content": "Now the invoices"},
    ]
    memory.import_files(gemini(home, repo, *again))
    assert said(root) == [*TURNS, "user: Now the invoices"]


def test_an_early_gemini_session_finds_its_project_by_hash(memory, root, home, repo, monkeypatch):
    monkeypatch.chdir(repo)
    digest = sha256(str(repo).encode()).hexdigest()
    session = {"sessionId": "s-1", "projectHash": digest, "messages": gemini_messages(repo)}
    drop(home, f".gemini/tmp/{digest}/chats/session-1.json", json.dumps(session, indent=2))
    assert memory.import_files(discover=True).sources[0].project_id
    assert said(root) == TURNS


def opencode_export(home, repo):
    messages = [
        {"info": info | {"id": f"m{at}"}, "parts": parts}
        for at, (info, parts) in enumerate(opencode_messages())
    ]
    export = {"info": {"id": "s-1", "directory": str(repo)}, "messages": messages}
    return drop(home, "session.json", json.dumps(export, indent=2))


def opencode_2_export(home, repo):
    messages = [
        info | {"id": f"m{at}", "type": info["role"], "content": parts}
        for at, (info, parts) in enumerate(opencode_messages())
    ]
    export = {"info": {"id": "s-1", "location": {"directory": str(repo)}}, "messages": messages}
    return drop(home, "session.json", json.dumps(export, indent=2))


def opencode_folders(home, repo):
    top = home / ".local/share/opencode"
    drop(top, "storage/session/global/ses_1.json", json.dumps({"id": "s-1", "directory": str(repo)}))
    for at, (info, parts) in enumerate(opencode_messages()):
        drop(top, f"storage/message/ses_1/m{at}.json", json.dumps(info | {"id": f"m{at}"}))
        for number, part in enumerate(parts):
            drop(top, f"storage/part/m{at}/p{number}.json", json.dumps(part))
    return top


@pytest.mark.parametrize("write", [opencode_export, opencode_2_export, opencode_folders])
def test_opencodes_files_hold_the_same_session_as_its_database(memory, root, home, repo, write):
    assert memory.import_files(write(home, repo)).sources[0].project_id
    assert said(root) == TURNS
    assert memory.import_files(opencode(home, repo)).imported == 0


def test_a_session_that_opencode_moved_into_its_database_is_found_once(memory, root, home, repo):
    opencode_folders(home, repo)
    opencode(home, repo)
    memory.import_files(discover=True)
    assert said(root) == TURNS


def test_a_running_opencode_is_read_with_what_it_has_not_checkpointed(memory, root, home, repo):
    path = opencode(home, repo)
    with closing(sqlite3.connect(path, isolation_level=None)) as running:
        running.execute("INSERT INTO session VALUES ('s-2', ?, 's-1', NULL)", [str(repo)])
        assert "it is the transcript of a subagent (session s-2)" in reasons(memory.import_files(path))
    assert said(root) == TURNS


def test_a_task_of_clines_extension(memory, root, repo):
    shown = [
        ("say", "text", TYPED),
        ("say", "api_req_started", json.dumps({"request": "<task>Never use tabs.</task>"})),
        ("say", "text", "Let me look."),
        ("ask", "tool", json.dumps({"tool": "editedExistingFile", "path": "wrong.py"})),
        ("say", "user_feedback", "Not that file"),
        ("ask", "tool", json.dumps({"tool": "newFileCreated", "path": "tax.py"})),
        ("say", "completion_result", f"{ANSWER}HAS_CHANGES"),
        ("ask", "completion_result", ""),
    ]
    storage = applications() / "Code/User/globalStorage/saoudrizwan.claude-dev"
    messages = [{"ts": MILLISECONDS, "type": way, way: kind, "text": text} for way, kind, text in shown]
    drop(storage, "tasks/17/ui_messages.json", json.dumps(messages))
    sent = drop(storage, "tasks/17/api_conversation_history.json", "[]")
    drop(storage, "state/taskHistory.json", json.dumps([{"id": "17", "cwdOnTaskInitialization": str(repo)}]))
    assert memory.import_files(discover=True).sources[0].project_id
    assert said(root) == [PROMPT, "user: Not that file", "edit: tax.py", f"assistant: {ANSWER}"]
    assert memory.import_files(sent).unchanged == 4


@pytest.mark.parametrize(
    "saved", [str, lambda text: text.replace("  \n", "\r\n")], ids=["as written", "trimmed"]
)
def test_aiders_history_is_found_in_a_project_and_a_heading_is_no_prompt(
    memory, root, repo, monkeypatch, saved
):
    path = aider(repo)
    drop(repo, path.name, saved(path.read_text("utf-8")))
    monkeypatch.chdir(repo)
    (source,) = memory.import_files(discover=True).sources
    assert (source.file_count, source.count) == (1, 7)
    assert [body.rstrip() for body in said(root)] == [
        *(PROMPT, "edit: tax.py", "assistant: So:\n\n#### Always use tabs"),
        *("user: Why?", "assistant: The auditors asked.", "user: first line\n\n第二行", "assistant: Fine."),
    ]
    assert memory.import_files(repo).imported == 0


def test_a_file_that_cannot_be_read_is_named_and_stops_nothing(memory, root, home, repo):
    copilot(home, repo)
    drop(home, ".local/share/opencode/opencode.db", b"SQLite format 3\0" + b"\xff" * 500)
    drop(home, ".cline/data/sessions/s-2/s-2.messages.json", '{"messages": [{"role": "us')
    drop(home, ".gemini/tmp/shop/chats/session-1.jsonl", "")
    found = "\n".join(reasons(memory.import_files(discover=True)))
    for cause in ("cannot be read as OpenCode's database", "not valid JSON (it is cut off)", "it is empty"):
        assert cause in found
    assert said(root) == TURNS
