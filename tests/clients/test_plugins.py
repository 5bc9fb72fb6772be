"""The repository's plugins: in step with the installer, and harmless beside it or without us."""

# ruff: noqa: F811

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND
from support_clients import install, no_real_clients  # noqa: F401
from support_hooks import Session, shop  # noqa: F401
from support_windows import posix_only

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDERS = {"claude": "plugins/claude", "codex": "plugins/codex", "gemini": "."}
posix = posix_only("needs sh")


def commands(agent):
    hooks = json.loads((CHECKOUT / FOLDERS[agent] / "hooks/hooks.json").read_bytes())["hooks"]
    return {event: groups[0]["hooks"][0]["command"] for event, groups in hooks.items()}


def test_the_files_are_what_the_catalog_gives():
    wanted = runpy.run_path(str(CHECKOUT / "scripts/make_plugins.py"))["files"]()
    found = {path: (CHECKOUT / path).read_text("utf-8") for path in wanted}
    assert found == wanted, "run scripts/make_plugins.py"


@posix
@pytest.mark.parametrize("agent", FOLDERS)
def test_without_our_command_the_start_says_so_and_nothing_is_blocked(agent, tmp_path):
    for event, command in commands(agent).items():
        done = subprocess.run(command, shell=True, env={"PATH": str(tmp_path)}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        if event == "SessionStart":
            assert "not on PATH" in json.loads(done.stdout)["systemMessage"]
        else:
            assert done.stdout == b""


@posix
@pytest.mark.slow
def test_the_plugins_hooks_make_way_for_installed_ones(root, memory, shop, monkeypatch):
    memory.write("Language", "用中文回复", memory_type="preference", subject="language")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("UAMS_ROOT", str(root))
    session = Session(root, shop, command=commands("claude")["SessionStart"])
    assert "用中文回复" in session.start()
    install(root, "claude")
    assert session.start() == ""


@pytest.mark.slow
@pytest.mark.anyio
async def test_the_plugins_server_lists_no_tools_beside_the_installed_one(root):
    from mcp import Client, StdioServerParameters

    install(root, "claude")
    entry = json.loads((CHECKOUT / "plugins/claude/.mcp.json").read_bytes())["mcpServers"]["uams"]
    program = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *entry["args"]], env={**os.environ}
    )
    async with Client(program) as client:
        assert (await client.list_tools()).tools == []
