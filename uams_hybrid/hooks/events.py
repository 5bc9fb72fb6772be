"""Each client's events in one form, and the answer in each client's form."""

from __future__ import annotations

import json
import os
from typing import Any

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.sessions.turns import first_text
from uams_hybrid.text.decoding import decode

START, PROMPT, ANSWER, COMPACTION, END = "start", "prompt", "answer", "compaction", "end"
TOOL, TOOL_FAILURE = "tool", "tool failure"
AGENTS = ("claude", "codex", "cursor", "gemini", "opencode")

# By lower-case name, since Cursor spells the same names with a small first letter.
_KINDS = {
    "sessionstart": START,
    **dict.fromkeys(("userpromptsubmit", "beforesubmitprompt", "beforeagent"), PROMPT),
    **dict.fromkeys(("posttooluse", "aftertool"), TOOL),
    "posttoolusefailure": TOOL_FAILURE,
    **dict.fromkeys(("stop", "afteragentresponse", "afteragent"), ANSWER),
    **dict.fromkeys(("precompact", "precompress", "postcompact"), COMPACTION),
    "sessionend": END,
}
_KEYS = ("tool_use_id", "prompt_id", "turn_id", "generation_id", "timestamp")


class Event:
    def __init__(self, data: bytes, agent: str) -> None:
        try:
            payload = json.loads(decode(data)[0])
        except (ValueError, RecursionError):
            payload = None
        if not isinstance(payload, dict) or agent not in AGENTS:
            raise InvalidInputError(
                "`uams hook` takes a JSON object on standard input, and as --agent "
                f"one of {', '.join(AGENTS)}"
            )
        self.payload: dict[str, Any] = payload
        # Cursor runs the hooks that were installed for Claude Code too.
        self.agent = "cursor" if "cursor_version" in payload else agent
        self.name = self.text("hook_event_name")
        self.kind = _KINDS.get(self.name.lower())
        if (self.name, self.text("trigger")) == ("PreCompress", "auto"):
            # Gemini CLI sends it before every call of the model, whether or not it compresses.
            self.kind = None
        self.session = (self.text("conversation_id", "session_id") or "unknown")[:200]
        self.key = self.text(*_KEYS)

    @property
    def folder(self) -> str:
        """The folder that the user works in. Cursor runs hooks in a folder of its own, and may name none."""
        if roots := self._roots():
            return roots[0]
        if self.agent == "cursor":
            return os.environ.get("CURSOR_PROJECT_DIR") or os.path.expanduser("~")
        return self.text("cwd") or os.getcwd()

    @property
    def folders(self) -> set[str]:
        """All that the session works in: it may have several, or have left the one in which it started."""
        return {self.folder, *self._roots(), os.environ.get("CLAUDE_PROJECT_DIR") or self.folder}

    def _roots(self) -> list[str]:
        roots = self.payload.get("workspace_roots")
        named = [root for root in roots if isinstance(root, str)] if isinstance(roots, list) else []
        # On Windows, Cursor writes /c:/code.
        return [root.lstrip("/") if root[2:3] == ":" else root for root in named]

    def text(self, *keys: str) -> str:
        return first_text(self.payload, *keys)

    def answer(self, context: str) -> str:
        """Return what to print so that the client adds `context`, which may be empty, to the model's."""
        fields: dict[str, object]
        if self.agent == "cursor":
            fields = {"continue": True} if self.kind == PROMPT else {}
            fields |= {"additional_context": context} if context else {}
        else:
            output = {"hookEventName": self.name, "additionalContext": context}
            fields = {"hookSpecificOutput": output} if context else {}
        # In ASCII, which no shell's code page can spoil.
        return json.dumps(fields) + "\n" if fields else ""
