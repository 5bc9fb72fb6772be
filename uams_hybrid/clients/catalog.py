"""The clients that we know, each a row: how to tell that it is here, and what goes into which file."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import NamedTuple

from uams_hybrid.clients.editors import Keys
from uams_hybrid.clients.parts import Hooks, Part, Patch, Plugin, Rules, Server, has_users_rules
from uams_hybrid.errors import InvalidInputError

_HOOK_SECONDS = 10  # the hook's own deadline comes first

_CLAUDE_TOOLS = (
    "Bash|PowerShell|Edit|Write|MultiEdit|NotebookEdit"
    "|TodoWrite|TaskCreate|TaskUpdate|ExitPlanMode|AskUserQuestion"
)
# Claude Code reads a file before it edits it, so a rule that comes with the reading is in time.
_CLAUDE_FILE_TOOLS = "Read|Edit|Write|MultiEdit|NotebookEdit"
_CODEX_TOOLS = "Bash|apply_patch|update_plan|request_user_input"
_GEMINI_TOOLS = "^(run_shell_command|read_file|replace|write_file|write_todos|ask_user)$"
_CURSOR_TOOLS = "Shell|Read|Write|StrReplace|Delete|TodoWrite"
_COMMAND = {"type": "command", "timeout": _HOOK_SECONDS}
_STDIO = {"type": "stdio"}
# Codex hides all but a few variables from a server, which would then miss the user's config and models.
_CODEX_SERVER = {
    "startup_timeout_sec": 30,
    "env_vars": ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_ENDPOINT", "UAMS_MODEL", "UAMS_TOKEN"],
}
_SKILL = (
    "name: uams\ndescription: The memory that the user's agents share. Use it at the start of any task, "
    "and to save or look up preferences, decisions and past work."
)


class Switch(NamedTuple):
    """A setting of the client that keeps what we installed from running."""

    path: Path
    keys: Keys
    off: bool


class Client(NamedTuple):
    name: str
    title: str
    folders: tuple[Path, ...]
    program: str | None
    parts: tuple[Part, ...]
    next_step: str = ""  # what the user must still do there
    switches: tuple[Switch, ...] = ()

    @property
    def is_present(self) -> bool:
        return any(map(os.path.isdir, self.folders)) or bool(self.program and which(self.program))


def named(names: tuple[str, ...]) -> list[Client]:
    known = {client.name: client for client in clients()}
    aliases = {"claude-code": "claude", "gemini-cli": "gemini", "vs-code": "vscode", "devin": "windsurf"}
    wanted = dict.fromkeys(aliases.get(name.lower(), name.lower()) for name in names)
    if unknown := [name for name in wanted if name not in known]:
        raise InvalidInputError(
            f"--agent must be one of {', '.join(known)}, not {unknown[0]!r}; "
            "for any other client, `uams install --print` shows what to paste"
        )
    return [known[name] for name in wanted]


def clients() -> list[Client]:
    return [_claude(), _codex(), _cursor(), _gemini(), _opencode(), *_without_hooks()]


def _claude() -> Client:
    folder = _env_path("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    # SessionEnd captures what the person said on refusing a tool, if no other event followed.
    events = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart", "Stop", "SessionEnd"), None)
    tool_events = dict.fromkeys(("PostToolUse", "PostToolUseFailure"), _CLAUDE_TOOLS)
    tool_events["PreToolUse"] = _CLAUDE_FILE_TOOLS
    parts = (
        Server(_env_path("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json", defaults=_STDIO),
        Hooks(folder / "settings.json", {**events, **tool_events}, _COMMAND, windows_shell="bash"),
        Rules(folder / "CLAUDE.md"),
    )
    switches = (Switch(folder / "settings.json", ("disableAllHooks",), True),)
    return Client("claude", "Claude Code", (folder,), "claude", parts, switches=switches)


def _codex() -> Client:
    folder = _env_path("CODEX_HOME", Path.home() / ".codex")
    config, rules, override = folder / "config.toml", folder / "AGENTS.md", folder / "AGENTS.override.md"
    events = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart", "Stop"), None)
    tool_events = {"PreToolUse": "apply_patch", "PostToolUse": _CODEX_TOOLS}
    parts = (
        Server(config, "mcp_servers", _CODEX_SERVER),
        Hooks(folder / "hooks.json", {**events, **tool_events}, _COMMAND),
        Rules(override if _has_rules(override) else rules, other_paths=(rules, override)),
    )
    switches = (
        Switch(config, ("features", "hooks"), False),
        Switch(config, ("mcp_servers", "uams", "enabled"), False),
    )
    step = "start Codex and trust the new hooks in /hooks; it skips them until then"
    return Client("codex", "Codex", (folder,), "codex", parts, step, switches)


def _cursor() -> Client:
    folder = Path.home() / ".cursor"
    events = dict.fromkeys(("sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "preCompact"), None)
    tool_events = dict.fromkeys(("postToolUse", "postToolUseFailure"), _CURSOR_TOOLS)
    parts = (
        Server(folder / "mcp.json", defaults=_STDIO),
        Hooks(folder / "hooks.json", {**events, **tool_events}, {"timeout": _HOOK_SECONDS}, is_flat=True),
        Rules(folder / "rules" / "uams.mdc", "alwaysApply: true"),
    )
    return Client("cursor", "Cursor", (folder,), "cursor", parts)


def _gemini() -> Client:
    folder = _env_path("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    settings = folder / "settings.json"
    events = dict.fromkeys(("SessionStart", "BeforeAgent", "AfterAgent"), None)
    # It sends an automatic PreCompress before every call of the model, whether or not it compresses.
    narrowed = {"AfterTool": _GEMINI_TOOLS, "PreCompress": "manual"}
    handler = {"type": "command", "name": "uams", "timeout": _HOOK_SECONDS * 1000}
    parts = (
        Server(settings),
        Hooks(settings, {**events, **narrowed}, handler),
        Rules(folder / "GEMINI.md"),
    )
    step = "trust your project's folder in Gemini CLI; elsewhere it runs no hook and no server"
    switches = (Switch(settings, ("hooksConfig", "enabled"), False),)
    return Client("gemini", "Gemini CLI", (folder,), "gemini", parts, step, switches)


def _opencode() -> Client:
    folder = _env_path("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    configs = (folder / "opencode.json", folder / "opencode.jsonc")
    config = next(filter(os.path.exists, configs), configs[0])
    # While it has no rules of its own it reads Claude Code's, which a new file would hide.
    rules, borrowed = folder / "AGENTS.md", Path.home() / ".claude" / "CLAUDE.md"
    is_borrowing = not os.path.exists(rules) and _has_rules(borrowed)
    parts = (
        Server(config, "mcp", {"type": "local"}, has_args=False, other_paths=configs),
        Plugin(folder / "plugins" / "uams.js"),
        Rules(borrowed if is_borrowing else rules, other_paths=(rules, borrowed)),
    )
    switches = (Switch(config, ("mcp", "uams", "enabled"), False),)
    return Client("opencode", "OpenCode", (folder,), "opencode", parts, switches=switches)


def _without_hooks() -> list[Client]:
    home, apps = Path.home(), _applications()
    copilot, kiro = _env_path("COPILOT_HOME", home / ".copilot"), _env_path("KIRO_HOME", home / ".kiro")
    cline = _env_path("CLINE_DATA_DIR", home / ".cline" / "data")
    cline_servers = _env_path("CLINE_MCP_SETTINGS_PATH", cline / "settings" / "cline_mcp_settings.json")
    extension = apps / "Code" / "User" / "globalStorage" / "saoudrizwan.claude-dev"
    devin = (apps if sys.platform == "win32" else home / ".config") / "devin"
    codeium = home / ".codeium/windsurf"
    dsh, buddy = _env_path("DSH_HOME", home / ".dsh"), home / ".workbuddy"
    windsurf: dict[Path, tuple[Part, ...]] = {
        codeium: (Server(codeium / "mcp_config.json"), Rules(codeium / "memories" / "global_rules.md")),
        devin: (Server(devin / "mcp_config.json"), Rules(devin / "AGENTS.md")),
    }
    trae: dict[Path, tuple[Part, ...]] = {
        apps / "Trae": (Server(apps / "Trae/User/mcp.json"),),
        apps / "Trae CN": (
            Server(apps / "Trae CN/User/mcp.json"),
            Rules(home / ".trae-cn/user_rules/uams.md"),
        ),
    }
    return [
        Client(
            "claude-desktop",
            "Claude Desktop",
            (apps / "Claude",),
            None,
            (Server(apps / "Claude" / "claude_desktop_config.json"),),
            "quit Claude Desktop fully and start it again",
        ),
        Client(
            "vscode",
            "VS Code",
            (apps / "Code" / "User",),
            "code",
            (
                Server(apps / "Code" / "User" / "mcp.json", "servers", _STDIO),
                Rules(copilot / "instructions" / "uams.instructions.md", 'applyTo: "**"'),
            ),
        ),
        Client("windsurf", "Windsurf", tuple(windsurf), "windsurf", _parts_of_installed(windsurf)),
        Client(
            "cline",
            "Cline",
            (cline, extension),
            "cline",
            # Without a timeout it gives a server 3 s to start.
            (Server(cline_servers, defaults={"timeout": 60}), Rules(home / "Documents/Cline/Rules/uams.md")),
        ),
        Client(
            "kiro",
            "Kiro",
            (kiro,),
            "kiro",
            (Server(kiro / "settings" / "mcp.json"), Rules(kiro / "steering" / "uams.md")),
        ),
        Client("trae", "Trae", tuple(trae), "trae", _parts_of_installed(trae)),
        Client(
            "workbuddy",
            "WorkBuddy",
            (buddy,),
            None,
            (Server(buddy / "mcp.json"), Rules(buddy / "skills" / "uams" / "SKILL.md", _SKILL)),
            "trust the server uams in WorkBuddy's connector panel",
        ),
        Client("dsh", "DSH", (dsh,), "dsh", (Patch(dsh / "cordis.patch.yml"), Rules(dsh / "AGENTS.md"))),
    ]


def _parts_of_installed(builds: dict[Path, tuple[Part, ...]]) -> tuple[Part, ...]:
    """Return the parts for those builds of a client whose folder exists, or else for its first build."""
    folders = list(filter(os.path.isdir, builds)) or list(builds)[:1]
    return tuple(part for folder in folders for part in builds[folder])


def _applications() -> Path:
    """Return the folder in which desktop applications keep their settings."""
    if sys.platform == "win32":
        return _env_path("APPDATA", Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return _env_path("XDG_CONFIG_HOME", Path.home() / ".config")


def _env_path(variable: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def _has_rules(path: Path) -> bool:
    with suppress(OSError):
        return has_users_rules(path.read_text("utf-8-sig", "replace"))
    return False
