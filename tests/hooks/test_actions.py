"""What an agent is told when a command fails or a file is touched, and what a subagent is told."""

# ruff: noqa: F811
import subprocess
import sys
from itertools import count

import pytest
from support import configure
from support_hooks import Session, faults, repository, session, shop  # noqa: F401

from uams_hybrid import processes
from uams_hybrid.hooks import Deadline, answering
from uams_hybrid.hooks.handling import handle
from uams_hybrid.index.selection import select
from uams_hybrid.index.semantic import hub
from uams_hybrid.sessions import caller
from uams_hybrid.sessions.fixes import fix_for
from uams_hybrid.store.projects import ProjectName

LOCKED = """Traceback (most recent call last):
  File "{0}/ledger/store.py", line {1}, in save
    raise error
sqlite3.OperationalError: database table is locked: entries_{1}
=== {1} failed in 0.{1}s ==="""
EXPLAINED = f"""All 31 tests pass. Here's a summary:

## Root cause

The report kept its cursor open while the writer ran.

I tried a longer timeout, to no avail.

## Fix

Read the rows before writing:

```python
rows = cursor.fetchall()
```

## Also

{"I tidied the imports of the exporter. " * 12}"""
FIX = (
    "| The report kept its cursor open while the writer ran. "
    "Read the rows before writing: rows = cursor.fetchall()\n"
)
RULE = "argh, proto/out is generated, you changed it by hand. use buf generate"

_numbers = count()


def fail(session, output, command="pytest", **fields):
    fields |= {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"{next(_numbers)}"}
    if session.agent == "codex":
        return session.send("PostToolUse", tool_response=f"Exit code: 1\nOutput:\n{output}", **fields)
    return session.send("PostToolUseFailure", error=f"Exit code 1\n{output}", **fields)


def touch(session, path, event="PreToolUse", tool="Edit", **fields):
    fields |= {"tool_input": {"file_path": str(session.folder / path)}, "tool_use_id": f"{next(_numbers)}"}
    return session.send(event, tool_name=tool, **fields)


def mend(session, output, answer):
    fail(session, output)
    touch(session, "ledger/report.py", "PostToolUse")
    session.tool("Bash", {"command": "pytest -q"}, tool_response={"stdout": "ok"})
    session.answer(answer)


@pytest.fixture
def later(root, shop):
    def started(agent="claude", folder=shop):
        session = Session(root, folder, agent, f"later {next(_numbers)}")
        session.start()
        return session

    yield started
    assert faults() == []


def test_an_error_that_is_back_gets_its_cause_and_fix_once(session, later, tmp_path):
    mend(session, LOCKED.format("/srv/app", 12), EXPLAINED)
    again = LOCKED.format("/home/ann/ledger", 907)
    for agent in ("claude", "codex"):
        second = later(agent)
        assert fail(second, "sqlite3.OperationalError: no such column: due") == ""
        assert FIX in fail(second, again, "python -m ledger")
        assert fail(second, again) == ""
    assert fail(later(folder=repository(tmp_path / "other")), again) == ""


def test_a_pasted_error_is_paired_unless_the_person_says_that_it_stays(session, later, memory, shop):
    error = "fatal: detected dubious ownership in repository at '/srv/{}'"
    session.prompt(f"the deploy prints this\n```\n{error.format('a')}\n```")
    session.answer("It is because the disk is full. I removed old logs.")
    session.prompt("no, same error")
    assert fail(later(), error.format("b")) == ""
    session.answer("原因是 root 克隆了仓库，已改成用 deploy 用户克隆。")
    assert "deploy 用户" in fail(later(), error.format("b"))

    context = memory.context
    criteria = caller.injectable(context, context.scope(None, ProjectName(project_path=shop)))

    def found(text):
        return context.read(lambda view: fix_for(view, select(view.catalog, criteria, context.clock()), text))

    assert "deploy 用户" in found(f"what now? {error.format('c')}")[1]
    assert "deploy 用户" in found(f"```\n{error.format('c')}\n```")[1]
    assert found("who has ownership of the repository?") is None


def test_an_answer_about_other_work_or_an_error_that_stays_is_no_fix(session, later):
    slip = "ledger/tax.go:4:2: declared and not used: rate"
    touch(session, "ledger/tax.go", "PostToolUse")
    mend(session, slip, EXPLAINED)
    fail(session, LOCKED.format("/srv", 1))
    session.answer("It still fails, because the database table is locked. I added a retry.")
    assert fail(later(), slip) == fail(later(), LOCKED.format("/srv", 1)) == ""


@pytest.mark.parametrize(
    ("answer", "is_fix"),
    [
        ("Windows 默认用 GBK 打开文件，加上 encoding='utf-8' 就好了。", True),
        ("The file is UTF-8, so I pass that to open.", True),
        ("Added the export command. All 12 tests pass.", False),
        ("That is green. Next, the exporter:", False),
    ],
)
def test_a_short_answer_after_a_slip_is_a_fix_if_it_explains(session, later, answer, is_fix):
    error = "UnicodeDecodeError: 'gbk' codec can't decode byte 0xa6 in position {}"
    touch(session, "ledger/load.py", "PostToolUse")
    mend(session, error.format(12), answer)
    told = fail(later(), error.format(907))
    assert answer in told if is_fix else told == ""


def test_a_saved_fix_comes_back_until_it_is_deleted(later, memory):
    body = "`Error: EMFILE: too many open files, watch` means that watchman is not there. Install it."
    saved = memory.write("Watcher", body).entry
    first, second = later(), later()
    error = "Error: EMFILE: too many open files, watch '/app/src'"
    assert "watchman is not there" in fail(first, error)
    memory.delete(saved.entry_id)
    assert fail(second, error) == ""


def test_a_correction_comes_back_once_for_each_context_that_touches_its_folder(session, later):
    session.prompt(RULE)
    second = later()
    assert touch(second, "proto/api.proto") == touch(second, "proto/outline.md") == ""
    assert f"by user, on this file\n| {RULE}\n" in touch(second, "proto/out/api_pb2.py", tool="Read")
    assert touch(second, "proto/out/other.py") == touch(second, "proto/out/api_pb2.py", "PostToolUse") == ""
    assert RULE in touch(second, "proto/out/other.py", agent_id="child")
    second.start("compact")
    assert RULE in touch(second, "proto/out/other.py")


@pytest.mark.parametrize(
    ("agent", "event", "tool", "given"),
    [
        ("codex", "PreToolUse", "apply_patch", {"command": "*** Update File: proto/out/a.py\n"}),
        ("codex", "PostToolUse", "Bash", {"command": "pwd && sed -n '1,80p' proto/out/a.py"}),
        ("gemini", "AfterTool", "replace", {"file_path": "proto/out/a.py"}),
        ("cursor", "postToolUse", "Write", {"file_path": "proto/out/a.py"}),
    ],
)
def test_each_client_gets_the_rule(session, later, agent, event, tool, given):
    session.prompt(RULE)
    assert RULE in later(agent).send(event, tool_name=tool, tool_input=given)


def test_the_last_word_on_a_file_wins(session, later, memory, shop):
    session.prompt("In web/theme.css, always write colours as hex.")
    session.prompt("web/theme.css must stay under 20 KB")
    session.prompt("From now on in web/theme.css, always write colours as oklch.")
    told = touch(later(), "web/theme.css")
    assert ("oklch" in told, "20 KB" in told, "hex" in told) == (True, True, False)
    session.prompt(RULE)
    session.prompt("proto/out is no longer generated")
    assert touch(later(), "proto/out/a.py") == ""
    terms = {"memory_type": "decision", "subject": "rates", "source": "user-stated", "project_path": shop}
    old = memory.write("Rates", "We keep the rates in tax.py.", **terms).entry
    assert "We keep the rates" in touch(later(), "ledger/tax.py")
    memory.write("Rates", "The rates come from the database.", supersedes=[old.entry_id], **terms)
    assert touch(later(), "ledger/tax.py") == ""


def test_a_correction_that_names_no_file_is_about_the_one_edited_again(session, later):
    for path in ("api/clock.py", "README.md"):
        touch(session, path, "PostToolUse")
    session.prompt("no, we never use naive datetimes")
    touch(session, "api/clock.py", "PostToolUse")
    second = later()
    assert touch(second, "README.md") == ""
    assert "naive datetimes" in touch(second, "api/clock.py")


def test_what_a_program_sent_is_no_rule(session, later):
    session.send("UserPromptSubmit", prompt=RULE, agent_id="child")
    assert touch(later(), "proto/out/a.py") == ""


def test_a_long_session_learns_of_new_rules_after_an_answer(session, later, monkeypatch):
    second = later()
    session.prompt(RULE)
    second.answer("One.")
    assert touch(second, "proto/out/a.py") == ""
    monkeypatch.setattr(answering, "_TRIGGERS_KEPT_SECONDS", -1)
    second.answer("Two.")
    assert RULE in touch(second, "proto/out/a.py")


def test_no_budget_for_prompts_switches_advice_off(root, session, later):
    session.prompt(RULE)
    configure(root, "capture", prompt_tokens=0)
    assert touch(later(), "proto/out/a.py") == ""


def test_a_failure_of_one_line_needs_no_word_for_error(session, later):
    mend(
        session, "the ledger is held by another process", "The dev server had it open, so I stop that first."
    )
    assert "dev server" in fail(later(), "the ledger is held by another process")


def test_a_semantic_hook_starts_a_cold_model_once_and_goes_by_keyword(root, session, memory, monkeypatch):
    memory.write("Invoice exporter", "The invoice exporter rounds as the auditors asked.")
    started = []
    monkeypatch.setattr(hub, "is_installed", lambda: True)
    monkeypatch.setattr(
        processes,
        "start_detached",
        lambda *words, **_: started.append(words) if "semantic" in words[0] else None,
    )

    def send(event, **fields):
        options = {"--uams-root": str(root), "--semantic": ""}
        return handle(session.payload(event, **fields), "claude", options, Deadline(3600))

    send("SessionStart")
    assert len(started) == 1
    assert "auditors" in send("UserPromptSubmit", prompt="How does the invoice exporter round?")
    assert (len(started), faults()) == (1, [])


def test_a_subagent_gets_the_rules_and_leaves_its_parents_record_alone(later, memory, shop):
    memory.write(
        "Indents", "Use three spaces.", memory_type="preference", subject="style", source="user-stated"
    )
    memory.write("Invoice exporter", "The invoice exporter rounds as the auditors asked.")
    memory.tasks.add("Paint the shed", project_path=shop)
    parent, question = later("codex"), "How does the invoice exporter round?"
    told = parent.send("SubagentStart", agent_id="child")
    assert ("three spaces" in told, "shed" in told) == (True, False)
    assert "auditors" in parent.send("UserPromptSubmit", prompt=question, agent_id="child")
    told = parent.prompt(question)
    assert ("auditors" in told, "three spaces" in told) == (True, False)


@pytest.mark.slow
def test_a_hook_with_nothing_to_say_opens_no_index_and_keeps_no_text(root, home, session, later):
    session.prompt(RULE)
    mend(session, LOCKED.format("/srv", 1), EXPLAINED)
    second = later()
    second.prompt("go on")
    program = (
        "import sys; from uams_hybrid.hooks.handling import Deadline, handle\n"
        "for line in sys.stdin.buffer: handle(line, 'claude', {'--uams-root': sys.argv[1]}, Deadline(3600))\n"
        "print(*sys.modules)"
    )
    events = [
        second.payload("PreToolUse", tool_name="Edit", tool_input={"file_path": "a.py"}),
        second.payload(
            "PostToolUseFailure", tool_name="Bash", tool_input={"command": "x"}, error="KeyError: 'due'"
        ),
    ]
    loaded = subprocess.check_output([sys.executable, "-c", program, root], input=b"\n".join(events)).split()
    assert b"uams_hybrid.sessions.capture" in loaded
    assert not {b"sqlite3", b"tantivy", b"dataclasses"}.intersection(loaded)
    kept = "".join(file.read_text() for file in home.rglob("hooks/sessions/*.json"))
    assert ("triggers" in kept, "proto" in kept, "locked" in kept) == (True, False, False)
