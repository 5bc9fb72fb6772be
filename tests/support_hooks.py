"""Playing a client's events through the real hook command."""

import json
import subprocess
from itertools import count
from pathlib import Path

import pytest
from support import COMMAND, drop

from uams_hybrid.hooks import state
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.handling import handle
from uams_hybrid.sessions.turns import file_stem, turn_id
from uams_hybrid.store import scan
from uams_hybrid.times import utc_now

SECRET = "ghp_" + "Zq8" * 12

_EVENT_NAMES = {
    "claude": ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"),
    "codex": ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"),
    "cursor": ("sessionStart", "beforeSubmitPrompt", "postToolUse", "afterAgentResponse"),
    "gemini": ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent"),
}
_ANSWER_KEYS = {"cursor": "text", "gemini": "prompt_response"}


class Session:
    """One session of a client. With no `command` the hook runs in this process, which is quicker."""

    def __init__(self, root, folder, agent="claude", name="one", command=None):
        self.root, self.folder, self.agent, self.name, self.command = root, folder, agent, name, command
        self._names = _EVENT_NAMES[agent]
        self._numbers = count()

    def payload(self, event, **fields):
        if self.agent == "cursor":
            where = {
                "conversation_id": self.name,
                "cursor_version": "3.20",
                "workspace_roots": [str(self.folder)],
            }
        else:
            where = {"session_id": self.name, "cwd": str(self.folder), "transcript_path": None}
        return json.dumps({"hook_event_name": event, **where, **fields}, ensure_ascii=False).encode(
            errors="backslashreplace"
        )

    def printed(self, payload):
        if self.command is None:
            return handle(payload, self.agent, {"--uams-root": str(self.root)}, Deadline(3600))
        is_line = isinstance(self.command, str)
        done = subprocess.run(
            self.command, shell=is_line, input=payload, capture_output=True, cwd=self.folder
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode("ascii")

    def send(self, event, **fields):
        """Return the context that the client would add."""
        answer = json.loads(self.printed(self.payload(event, **fields)) or "{}")
        if self.agent == "cursor":
            return answer.get("additional_context", "")
        if answer:
            assert list(answer) == ["hookSpecificOutput"]
            assert answer["hookSpecificOutput"]["hookEventName"] == event
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, source="startup"):
        return self.send(self._names[0], source=source)

    def prompt(self, text):
        return self.send(self._names[1], prompt=text, prompt_id=f"prompt-{next(self._numbers)}")

    def tool(self, name, given, event=None, **fields):
        fields = {
            "tool_name": name,
            "tool_input": given,
            "tool_use_id": f"use-{next(self._numbers)}",
            **fields,
        }
        assert self.send(event or self._names[2], **fields) == ""

    def answer(self, text):
        assert (
            self.send(self._names[3], **{_ANSWER_KEYS.get(self.agent, "last_assistant_message"): text}) == ""
        )


def hook_command(root, agent="claude"):
    return [*COMMAND, "hook", "--agent", agent, "--uams-root", str(root)]


def faults():
    return [message for _, _, message in state.faults(0)]


def repository(folder):
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder.resolve()


def captured(memory, folder):
    """Return the bodies of the turns that were captured in a folder's project, in order."""
    is_project = any(
        project.normalized_project_path == folder.as_posix()
        for project in memory.status().registered_projects
    )
    found = memory.read(originals=True, project_path=folder if is_project else None).entries
    return [
        entry.body for entry in sorted(found, key=lambda entry: entry.created_at) if entry.source == "capture"
    ]


def worktree(repo, folder, branch):
    git = ["git", "-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "x"], check=True)
    subprocess.run([*git, "worktree", "add", "--quiet", "-b", branch, folder], check=True)
    return folder.resolve()


def turns_in(memory, folder):
    """Return a project's turns in the order of their files, wherever they came from."""
    entries = (entry for entry in memory.read(originals=True, project_path=folder).entries if entry.session)
    return sorted(entries, key=lambda e: (e.path, Path(e.path).read_text("utf-8").index(f'"{e.entry_id}"')))


def stored_by_0_3(memory, folder, session, *said):
    """Write a session as release 0.3 captured it. Each of `said` is the id of an event and a turn's body."""
    project = memory.register_project(folder).project.project_id
    text = f"---\nkind: conversation\nsession: {session}\nsource: capture\nconfidence: tentative\n---\n\n"
    for key, body in said:
        fields = {"entryId": turn_id(session, key, body), "createdAt": utc_now().isoformat()}
        text += f"<!-- turn {json.dumps(fields)} -->\n{body}\n\n"
    return drop(memory.root, f"sessions/projects/{project}/active/{file_stem(session)}.md", text)


def section(memory, folder, heading):
    return memory.brief(project_path=folder).text.partition(f"## {heading}\n")[2].partition("\n## ")[0]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository for hooks that run in this process, which has threads and so must not fork to scan."""
    monkeypatch.setattr(scan, "start", lambda *arguments: None)
    return repository(tmp_path / "商店 shop")


@pytest.fixture
def session(root, shop):
    return Session(root, shop)
