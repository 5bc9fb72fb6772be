"""What is stored of a tool's call, for each client."""

# ruff: noqa: F811

import pytest
from support import json_lines
from support_hooks import SECRET, Session, captured, session, shop  # noqa: F401

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** Add File: 文档/b.md\n+z\n*** End Patch"
FAILURE = "failed: make test\nError: 2 tests failed"


@pytest.mark.parametrize(
    ("agent", "tool", "given", "fields", "line"),
    [
        ("claude", "Edit", {"file_path": "src/a.py", "new_string": "y"}, {}, "edit: src/a.py"),
        ("claude", "Read", {"file_path": "src/a.py"}, {}, None),
        ("claude", "Edit", {"file_path": "a"}, {"event": "PostToolUseFailure", "error": "no match"}, None),
        ("claude", "Bash", {"command": "ls"}, {"tool_response": {"stdout": "error.log", "stderr": ""}}, None),
        (
            "claude",
            "Bash",
            {"command": "make test"},
            {"event": "PostToolUseFailure", "error": "Exit code 2\nrunning\nError: 2 tests failed\nbye"},
            FAILURE,
        ),
        (
            "claude",
            "Bash",
            {"command": "sleep 9"},
            {"event": "PostToolUseFailure", "is_interrupt": True},
            None,
        ),
        (
            "claude",
            "TodoWrite",
            {"todos": [{"content": "a", "status": "completed"}, {"content": "b"}]},
            {},
            "plan: - [x] a\n- [ ] b",
        ),
        ("codex", "apply_patch", {"command": PATCH}, {}, "edit: src/a.py\n文档/b.md"),
        (
            "codex",
            "Bash",
            {"command": "make test"},
            {"tool_response": "Exit code: 2\nOutput:\nError: 2 tests failed"},
            FAILURE,
        ),
        (
            "codex",
            "Bash",
            {"command": "make test"},
            {"tool_response": "Exit code: 0\nOutput:\n0 errors"},
            None,
        ),
        (
            "cursor",
            "Shell",
            {"command": "make test"},
            {"tool_output": '{"exitCode": 2, "stderr": "Error: 2 tests failed"}'},
            FAILURE,
        ),
        (
            "cursor",
            "Shell",
            {"command": "make test"},
            {"event": "postToolUseFailure", "error_message": "Error: 2 tests failed"},
            FAILURE,
        ),
        (
            "gemini",
            "write_file",
            {"file_path": "a.py"},
            {"tool_response": {"llmContent": "ok"}},
            "edit: a.py",
        ),
        (
            "gemini",
            "run_shell_command",
            {"command": "make test"},
            {
                "tool_response": {
                    "llmContent": "<untrusted_context>\nExit Code: 2\n</untrusted_context>",
                    "returnDisplay": "Error: 2 tests failed",
                }
            },
            FAILURE,
        ),
    ],
)
def test_a_tool_leaves_a_short_line_or_none(root, memory, shop, agent, tool, given, fields, line):
    Session(root, shop, agent).tool(tool, given, **fields)
    assert captured(memory, shop) == ([line] if line else [])


def test_codex_tells_how_a_command_ended_only_in_its_transcript(root, memory, shop, tmp_path):
    ended = [
        {"type": "CommandExecution", "id": f"use-{n}", "exit_code": code} for n, code in ((0, 2), (2, 0))
    ]
    log = json_lines(tmp_path / "rollout.jsonl", [{"payload": {"item": item}} for item in ended])
    session = Session(root, shop, "codex")
    for output in ("no rule", "not in the transcript", "built"):
        session.tool("Bash", {"command": "make"}, tool_response=output, transcript_path=str(log))
        assert captured(memory, shop) == ["failed: make\nno rule", "passed: make"][: 1 + (output == "built")]


def test_a_command_that_passes_is_noted_only_after_it_failed(memory, shop, session):
    for _ in range(2):
        session.tool("Bash", {"command": "make"}, "PostToolUseFailure", error="no rule")
        session.tool("Bash", {"command": "make"}, tool_response={"stdout": ""})
        session.tool("Bash", {"command": "make"}, tool_response={"stdout": ""})
    assert captured(memory, shop) == ["failed: make\nno rule", "passed: make"] * 2


def test_colours_are_not_kept_and_hide_no_secret(memory, shop, session):
    error = f"\x1b[31mError\x1b[0m: refused \x1b[1m{SECRET}\x1b[0m"
    session.tool("Bash", {"command": "deploy"}, "PostToolUseFailure", error=error)
    assert captured(memory, shop) == ["failed: deploy\nError: refused [masked]"]


def test_a_file_keeps_its_name_when_the_agent_changes_folder(root, memory, shop):
    Session(root, shop / "web").tool("Edit", {"file_path": "src/../a.ts"})
    assert captured(memory, shop) == ["edit: web/a.ts"]


@pytest.mark.parametrize(
    ("failed", "passed", "is_settled"),
    [
        ("pytest tests/a.py::test_b -x", "pytest -q", True),
        ("pytest tests/a.py::test_b", "pytest tests/", True),
        ("pytest tests/a.py -k race", "pytest tests/a.py", True),
        ("pytest tests/a.py", "pytest tests/b.py", False),
        ("pytest", "pytest tests/b.py", False),
        ("pytest", "pytest --version", False),
        ("make test", "make", False),
    ],
)
def test_a_wider_run_that_passes_settles_a_failure(memory, shop, session, failed, passed, is_settled):
    session.tool("Bash", {"command": failed}, "PostToolUseFailure", error="1 failed")
    session.tool("Bash", {"command": passed}, tool_response={"stdout": ""})
    assert bool(memory.handoff(project_path=shop).handoff.dead_ends) != is_settled


def test_broken_text_in_a_command_does_not_cost_its_turn(memory, shop, session):
    given = {"command": "make ~\ud800/a"}
    session.send("PostToolUseFailure", tool_name="Bash", tool_input=given, error="Exit code 2")
    assert "make ~" in captured(memory, shop)[0]
