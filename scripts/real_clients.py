"""The clients that check_clients.py runs, and how to make each take one turn with a stand-in model."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from stand_in_model import Call

FAILING = "ls no-such-folder"
SEARCH = {"query": "pelicans"}
TASK = {"description": "Count", "prompt": "Count the birds."}
KEY = "not-a-key"


class Setup(NamedTuple):
    arguments: list[str]  # for one turn; the prompt follows
    variables: dict[str, str]


class Client(NamedTuple):
    agent: str
    package: str
    listed: str  # a pattern for what `mcp list` says of us
    calls: Callable[[Path], list[Call]]  # edit this file, run FAILING, search through MCP
    setup: Callable[[str], Setup]  # for the model at this URL
    transcripts: str  # their folder in the home folder
    tells_of_compaction: bool = True
    delegation: Sequence[Call] = ()  # start a subagent, and wait for it
    plugin: Sequence[str] = ()  # the commands that install our plugin from the folder CHECKOUT


def _claude(url: str) -> Setup:
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "DISABLE_AUTOUPDATER": "1"}
    # As with Anthropic's own address, tools are hidden behind a search unless they ask not to be.
    variables["ENABLE_TOOL_SEARCH"] = "true"
    return Setup(
        ["--permission-mode", "default", "--allowedTools", "Write,Bash,mcp__uams__uams_pause", "-p"],
        variables,
    )


def _codex(url: str) -> Setup:
    provider = f'model_providers.local={{name="local", base_url="{url}/v1", wire_api="responses"}}'
    # A person trusts the hooks in /hooks; the flag stands in for that.
    flags = ["--dangerously-bypass-hook-trust", "--sandbox", "workspace-write"]
    return Setup(["exec", *flags, "-c", provider, "-c", 'model_provider="local"', "-m", "gpt-5.5"], {})


def _gemini(url: str) -> Setup:
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return Setup(["--approval-mode", "yolo", "-m", "gemini-2.5-pro", "-p"], variables)


def _opencode(url: str) -> Setup:
    models = {"stand-in": {"limit": {"context": 200_000, "output": 8000}}}
    provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": models}
    config = {"provider": {"local": provider | {"npm": "@ai-sdk/anthropic"}}}
    variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    # With any plugin, version 1 first fetches its own kit, and would go on trying for over a minute.
    return Setup(["run", "-m", "local/stand-in"], variables | {"npm_config_fetch_retries": "0"})


def _copilot(url: str) -> Setup:
    provider = {"TYPE": "anthropic", "BASE_URL": url, "API_KEY": KEY}
    variables = {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
    variables |= {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "claude-sonnet-4.5"}
    return Setup(["--allow-all-tools", "-p"], variables)


CLIENTS = {
    "claude": Client(
        "claude",
        "@anthropic-ai/claude-code",
        r"uams: .*Connected",
        lambda file: [
            ("Write", {"file_path": str(file), "content": "draft\n"}),
            ("Bash", {"command": FAILING}),
            ("mcp__uams__uams_search", SEARCH),
        ],
        _claude,
        transcripts=".claude/projects",
        delegation=[("Agent", TASK | {"subagent_type": "general-purpose"}), ("Bash", {"command": "sleep 5"})],
        plugin=["plugin marketplace add CHECKOUT", "plugin install uams@uams-hybrid"],
    ),
    "codex": Client(
        "codex",
        "@openai/codex",
        r"uams .* enabled",
        lambda file: [
            ("apply_patch", f"*** Begin Patch\n*** Add File: {file.name}\n+draft\n*** End Patch\n"),
            ("exec_command", {"cmd": FAILING}),
            ("mcp__uams.uams_search", SEARCH),
        ],
        _codex,
        transcripts=".codex/sessions",
        delegation=[
            ("multi_agent_v1.spawn_agent", {"message": TASK["prompt"]}),
            ("exec_command", {"cmd": "sleep 5"}),
        ],
        plugin=["plugin marketplace add CHECKOUT", "plugin add uams@uams-hybrid"],
    ),
    "gemini": Client(
        "gemini",
        "@google/gemini-cli",
        r"uams: .* Connected",
        lambda file: [
            ("write_file", {"file_path": str(file), "content": "draft\n"}),
            ("run_shell_command", {"command": FAILING}),
            ("mcp_uams_uams_search", SEARCH),
        ],
        _gemini,
        transcripts=".gemini/tmp",
        tells_of_compaction=False,
        plugin=["extensions link CHECKOUT --consent"],
    ),
    "copilot": Client(
        "copilot",
        "@github/copilot",
        r"uams \(",
        lambda file: [
            ("create", {"path": str(file), "file_text": "draft\n"}),
            ("bash", {"command": FAILING, "description": "List a folder"}),
            ("uams-uams_search", SEARCH),
        ],
        _copilot,
        transcripts=".copilot/session-state",
        tells_of_compaction=False,
        delegation=[("task", TASK | {"agent_type": "general-purpose", "name": "counter"})],
    ),
    "opencode": Client(
        "opencode",
        "opencode-ai",
        r"uams +connected",
        lambda file: [
            ("write", {"filePath": str(file), "content": "draft\n"}),
            ("bash", {"command": FAILING, "description": "List a folder"}),
            ("uams_uams_search", SEARCH),
        ],
        _opencode,
        transcripts=".local/share/opencode",
        delegation=[("task", TASK | {"subagent_type": "general"})],
    ),
    "opencode2": Client(
        "opencode",
        "@opencode/cli",
        r"uams +connected",
        lambda file: [
            ("write", {"path": str(file), "content": "draft\n"}),
            ("shell", {"command": FAILING}),
            ("execute", {"code": f"return await tools.uams.uams_search({json.dumps(SEARCH)})"}),
        ],
        _opencode,
        transcripts=".local/share/opencode",
    ),
}
# What a client needs before its first start, and so also a config of the user's for us to edit.
SETTINGS = {
    "claude": (".claude.json", '{"projects": {"PROJECT": {"hasTrustDialogAccepted": true}}}'),
    "gemini": (
        ".gemini/settings.json",
        '{\n  // mine\n  "security": {"auth": {"selectedType": "gemini-api-key"}}\n}\n',
    ),
}
