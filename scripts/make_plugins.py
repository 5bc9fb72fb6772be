"""Write the plugins of Claude Code and Codex, and Gemini CLI's extension, from the installer's catalog.

Run it with the Python in which uams-hybrid is installed, after a change to the hooks or the version.
"""

import json
import shlex
from pathlib import Path

from uams_hybrid import __version__
from uams_hybrid.clients import catalog
from uams_hybrid.clients.parts import Hooks, Server
from uams_hybrid.mcp import READ_ONLY_TOOLS

CHECKOUT = Path(__file__).resolve().parent.parent
NAME, _, MARKETPLACE = catalog.PLUGIN.partition("@")
ABOUT = {"name": NAME, "version": __version__, "description": "One local memory for all your AI agents."}
MISSING = (
    "The uams plugin does nothing yet, since the command uams is not on PATH. "
    "Install uams-hybrid as its README says, and start a new session."
)


def _echo(fields: object) -> str:
    return f"echo {shlex.quote(json.dumps(fields))}"


def _hooks(agent: str) -> dict[str, list[object]]:
    (part,) = (part for part in catalog.named((agent,))[0].parts if isinstance(part, Hooks))
    hooks: dict[str, list[object]] = {}
    # The model is told too, since not every client shows the message.
    notice = {
        "systemMessage": MISSING,
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": MISSING},
    }
    for event, pattern in part.events.items():
        # Any exit code but 0 could block the prompt.
        command = f"command -v uams >/dev/null && exec uams hook --agent {agent} --plugin; "
        command += _echo(notice) if event == "SessionStart" else "exit 0"
        matcher = {"matcher": pattern} if pattern else {}
        hooks[event] = [matcher | {"hooks": [{"command": command, **part.defaults}]}]
    return hooks


def _servers(agent: str) -> dict[str, object]:
    """With --plugin it offers no tools beside an installed server, which may have another root."""
    (part,) = (part for part in catalog.named((agent,))[0].parts if isinstance(part, Server))
    return {
        "mcpServers": {
            NAME: part.entry(["uams", "mcp", "--ai-identity", agent, "--plugin"])
            | {**part.defaults, **part.needs}
        }
    }


def _claude_hooks() -> dict[str, list[object]]:
    """Add a hook that allows the tools which only read, since a plugin cannot bring rules of permission."""
    hooks = _hooks("claude")
    allow = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    tools = "|".join(f"mcp__plugin_{NAME}_{NAME}__{tool}" for tool in READ_ONLY_TOOLS)
    hooks["PreToolUse"].append(
        {"matcher": f"^({tools})$", "hooks": [{"type": "command", "command": _echo(allow)}]}
    )
    return hooks


def files() -> dict[str, str]:
    """Return each file's text by its path in the checkout."""
    in_claude = {"name": NAME, "source": "./plugins/claude", "description": ABOUT["description"]}
    in_codex = {"name": NAME, "source": {"source": "local", "path": "./plugins/codex"}}
    contents = {
        ".claude-plugin/marketplace.json": {
            "name": MARKETPLACE,
            "owner": {"name": MARKETPLACE},
            "plugins": [in_claude],
        },
        "plugins/claude/.claude-plugin/plugin.json": ABOUT,
        "plugins/claude/.mcp.json": _servers("claude"),
        "plugins/claude/hooks/hooks.json": {"hooks": _claude_hooks()},
        ".agents/plugins/marketplace.json": {"name": MARKETPLACE, "plugins": [in_codex]},
        "plugins/codex/.codex-plugin/plugin.json": ABOUT | {"mcpServers": "./.mcp.json"},
        "plugins/codex/.mcp.json": _servers("codex"),
        "plugins/codex/hooks/hooks.json": {"hooks": _hooks("codex")},
        # Gemini CLI looks for these two at the top, and nowhere else.
        "gemini-extension.json": ABOUT | _servers("gemini"),
        "hooks/hooks.json": {"hooks": _hooks("gemini")},
    }
    return {path: json.dumps(content, indent=2) + "\n" for path, content in contents.items()}


if __name__ == "__main__":
    for path, text in files().items():
        (CHECKOUT / path).parent.mkdir(parents=True, exist_ok=True)
        (CHECKOUT / path).write_text(text, "utf-8", newline="\n")
