"""The clients that we know, each a row: how to tell that it is here, and what goes into which file."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import NamedTuple

from uams_hybrid.clients.configs import Keys
from uams_hybrid.clients.parts import (
    HookList,
    Hooks,
    Part,
    Patch,
    Permissions,
    Plugin,
    Rules,
    Script,
    Server,
    has_users_rules,
)
from uams_hybrid.config import applications, cline_data, env_path, xdg_config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.mcp import READ_ONLY_TOOLS
from uams_hybrid.result import replace

PLUGIN = "uams@uams-hybrid"  # the plugin and its marketplace

_HOOK_SECONDS = 10  # the hook's own deadline comes first

# Each list has the tool that pauses, since only a hook can tell which session called it.
_CLAUDE_TOOLS = (
    "Bash|PowerShell|Edit|Write|MultiEdit|NotebookEdit"
    "|TodoWrite|TaskCreate|TaskUpdate|ExitPlanMode|AskUserQuestion"
    "|mcp__uams__uams_pause|mcp__plugin_uams_uams__uams_pause"
)
# Claude Code reads a file before it edits it, so a rule that comes with the reading is in time.
_CLAUDE_FILE_TOOLS = "Read|Edit|Write|MultiEdit|NotebookEdit"
_CODEX_TOOLS = "Bash|apply_patch|update_plan|request_user_input|mcp__uams__uams_pause"
_GEMINI_TOOLS = "^(run_shell_command|read_file|replace|write_file|write_todos|ask_user|.*uams_pause)$"
_CURSOR_TOOLS = "Shell|Read|Write|StrReplace|Delete|TodoWrite|.*uams_pause"
_COPILOT_TOOLS = "Bash|powershell|Read|Edit|Write|apply_patch|uams-uams_pause"
_DEVIN_TOOLS = "^(exec|read|edit|write|apply_patch|.*uams_pause)$"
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
    """A setting of the client, with one of its values."""

    path: Path
    keys: Keys
    value: bool


class Client(NamedTuple):
    name: str
    title: str
    folders: tuple[Path, ...]
    program: str | None
    parts: tuple[Part, ...]
    next_step: str = ""  # what the user must still do there
    switches: tuple[Switch, ...] = ()  # that keep what we installed from running
    plugin: Switch | Path | None = None  # by which we know that it has our plugin

    @property
    def is_present(self) -> bool:
        return any(map(os.path.isdir, self.folders)) or bool(self.program and which(self.program))


def named(names: tuple[str, ...]) -> list[Client]:
    known = {client.name: client for client in clients()}
    aliases = {"claude-code": "claude", "gemini-cli": "gemini", "vs-code": "vscode", "copilot-cli": "copilot"}
    wanted = dict.fromkeys(aliases.get(name.lower(), name.lower()) for name in names)
    if unknown := [name for name in wanted if name not in known]:
        raise InvalidInputError(
            f"--agent must be one of {', '.join(known)}, not {unknown[0]!r}; "
            "for any other client, `uams install --print` shows what to paste"
        )
    return [known[name] for name in wanted]


def clients() -> list[Client]:
    first = (_claude(), _codex(), _cursor(), _gemini(), _opencode(), _copilot(), _vscode())
    return [*first, _windsurf(), _devin(), _cline(), _kiro(), *_without_hooks()]


def _claude() -> Client:
    folder = env_path("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    # SessionEnd captures what the person said on refusing a tool, if no other event followed.
    events = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart", "Stop", "SessionEnd"), None)
    tool_events = dict.fromkeys(("PostToolUse", "PostToolUseFailure"), _CLAUDE_TOOLS)
    tool_events["PreToolUse"] = _CLAUDE_FILE_TOOLS
    at_once = {"alwaysLoad": True}  # or else it sends its first request without waiting for our tools
    parts = (
        Server(env_path("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json", defaults=_STDIO, needs=at_once),
        Hooks(folder / "settings.json", {**events, **tool_events}, _COMMAND, windows_shell="bash"),
        Permissions(folder / "settings.json", tuple(f"mcp__uams__{tool}" for tool in READ_ONLY_TOOLS)),
        Rules(folder / "CLAUDE.md"),
    )
    switches = (Switch(folder / "settings.json", ("disableAllHooks",), True),)
    plugin = Switch(folder / "settings.json", ("enabledPlugins", PLUGIN), True)
    return Client("claude", "Claude Code", (folder,), "claude", parts, "", switches, plugin)


def _codex() -> Client:
    folder = env_path("CODEX_HOME", Path.home() / ".codex")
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
    plugin = Switch(config, ("plugins", PLUGIN, "enabled"), True)
    return Client("codex", "Codex", (folder,), "codex", parts, step, switches, plugin)


def _cursor() -> Client:
    folder = Path.home() / ".cursor"
    events = dict.fromkeys(("sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "preCompact"), None)
    tool_events = dict.fromkeys(("postToolUse", "postToolUseFailure"), _CURSOR_TOOLS)
    parts = (
        Server(folder / "mcp.json", defaults=_STDIO),
        Hooks(
            folder / "hooks.json",
            {**events, **tool_events},
            {"timeout": _HOOK_SECONDS},
            is_flat=True,
            has_version=True,
        ),
        Rules(folder / "rules" / "uams.mdc", "alwaysApply: true"),
    )
    return Client("cursor", "Cursor", (folder,), "cursor", parts)


def _gemini() -> Client:
    folder = env_path("GEMINI_CLI_HOME", Path.home()) / ".gemini"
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
    return Client(
        "gemini", "Gemini CLI", (folder,), "gemini", parts, step, switches, folder / "extensions/uams"
    )


def _opencode() -> Client:
    folder = xdg_config() / "opencode"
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


def _copilot() -> Client:
    folder = env_path("COPILOT_HOME", Path.home() / ".copilot")
    events = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart", "Stop", "PreCompact"), None)
    events["PostToolUse"] = _COPILOT_TOOLS
    parts = (
        Server(folder / "mcp-config.json", defaults={"type": "stdio", "tools": ["*"]}),
        Hooks(folder / "hooks" / "uams.json", events, _COMMAND, is_flat=True, has_version=True),
        Rules(folder / "instructions" / "uams.instructions.md", 'applyTo: "**"'),
    )
    switches = tuple(
        Switch(folder / name, ("disableAllHooks",), True) for name in ("settings.json", "config.json")
    )
    # Its folder says nothing, since VS Code uses that too.
    return Client("copilot", "Copilot CLI", (folder / "session-state",), "copilot", parts, switches=switches)


def _vscode() -> Client:
    folder = applications() / "Code" / "User"
    # It reads Copilot CLI's hooks and rules, and that must then have the tools which the rules name.
    shared = (replace(part, owner="copilot") for part in _copilot().parts)
    return Client(
        "vscode", "VS Code", (folder,), "code", (Server(folder / "mcp.json", "servers", _STDIO), *shared)
    )


def _windsurf() -> Client:
    folder = Path.home() / ".codeium" / "windsurf"
    # Its event after a command does not say how that ended.
    events = ("pre_user_prompt", "post_write_code", "post_mcp_tool_use", "post_cascade_response")
    parts = (
        Server(folder / "mcp_config.json"),
        Hooks(folder / "hooks.json", dict.fromkeys(events), {"show_output": False}, is_flat=True),
        Rules(folder / "memories" / "global_rules.md"),
    )
    return Client("windsurf", "Windsurf", (folder,), "windsurf", parts)


def _devin() -> Client:
    folder = (applications() if sys.platform == "win32" else Path.home() / ".config") / "devin"
    events = dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop", "PostCompaction"), None)
    parts = (
        Server(folder / "mcp_config.json"),
        Hooks(folder / "config.json", {**events, "PostToolUse": _DEVIN_TOOLS}, _COMMAND),
        Rules(folder / "AGENTS.md"),
    )
    return Client("devin", "Devin", (folder,), "devin", parts)


def _cline() -> Client:
    data = cline_data()
    servers = env_path("CLINE_MCP_SETTINGS_PATH", data / "settings" / "cline_mcp_settings.json")
    extension = applications() / "Code" / "User" / "globalStorage" / "saoudrizwan.claude-dev"
    folder, usual = _documents() / "Cline", Path.home() / "Documents" / "Cline"
    events = ("TaskStart", "TaskResume", "UserPromptSubmit", "PostToolUse", "TaskComplete", "PreCompact")
    scripts = (f"Hooks/{event}{'.ps1' if sys.platform == 'win32' else ''}" for event in events)
    parts = (
        Server(servers, defaults={"timeout": 60}),  # without a timeout it gives a server 3 s to start
        *(Script(folder / name, other_paths=(usual / name,)) for name in scripts),
        Rules(folder / "Rules/uams.md", other_paths=(usual / "Rules/uams.md",)),
    )
    return Client("cline", "Cline", (data, extension), "cline", parts, "switch hooks on in Cline's settings")


def _kiro() -> Client:
    folder = env_path("KIRO_HOME", Path.home() / ".kiro")
    events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
    parts = (
        Server(folder / "settings" / "mcp.json"),
        HookList(folder / "hooks" / "uams.json", events, _HOOK_SECONDS),
        Rules(folder / "steering" / "uams.md"),
    )
    return Client("kiro", "Kiro", (folder,), "kiro", parts)


def _without_hooks() -> list[Client]:
    home, apps = Path.home(), applications()
    dsh, buddy = env_path("DSH_HOME", home / ".dsh"), home / ".workbuddy"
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


def _documents() -> Path:
    """Return the Documents folder, which OneDrive or a Linux desktop may have moved or renamed."""
    if sys.platform == "win32":
        import winreg

        folders = r"Software\Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, folders) as key:
            moved = Path(os.path.expandvars(winreg.QueryValueEx(key, "Personal")[0]))
            # The registry does not follow a home folder that a variable has replaced.
            if moved.is_relative_to(Path.home()):
                return moved
    elif sys.platform != "darwin":
        with suppress(OSError):
            text = (applications() / "user-dirs.dirs").read_text("utf-8", "surrogateescape")
            if found := re.search(r'(?m)^XDG_DOCUMENTS_DIR="(\$HOME/|/)([^"\n]+)"', text):
                return (Path("/") if found[1] == "/" else Path.home()) / found[2]
    return Path.home() / "Documents"


def _has_rules(path: Path) -> bool:
    with suppress(OSError):
        return has_users_rules(path.read_text("utf-8-sig", "replace"))
    return False
