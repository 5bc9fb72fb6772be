"""`uams install` and `uams uninstall`, on real files in a throwaway home folder."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from support import Cli, drop, snapshot
from support_clients import install, no_real_clients, outcomes, tree, uninstall  # noqa: F401
from support_hooks import Session, repository
from support_server import serving
from support_windows import posix_only

from uams_hybrid import Memory, config
from uams_hybrid.clients import catalog, configs, installer
from uams_hybrid.clients.launch import our_program
from uams_hybrid.errors import InvalidInputError, NotFoundError

NAMES = (
    *("claude", "codex", "cursor", "gemini", "opencode", "copilot", "vscode", "windsurf", "devin"),
    *("cline", "kiro", "claude-desktop", "trae", "workbuddy", "dsh"),
)
THEIRS = {
    ".json": '// mine\n{\n\t"theme": "暗", /* kept */\n\t"mcpServers": {},\n\t"hooks": { },\n}',
    ".toml": '# mine\nmodel = "o3"\n\n[mcp_servers.other]\ncommand = "x"\n',
    ".yml": "# mine\n- id: a\n  config: !!js ctx.x\n",
    ".md": "# Mine\n\n用中文回答。",
}
posix = posix_only("needs links, modes or sh")


def read(path):
    return json.loads(path.read_text("utf-8"))


def hook_command(path, event):
    return read(path)["hooks"][event][-1]["hooks"][0]["command"]


@pytest.mark.parametrize("name", NAMES)
def test_in_an_empty_home_uninstall_leaves_nothing(root, home, name):
    assert set(outcomes(install(root, name)).values()) == {"created"}
    installed = tree(home)
    assert all(root.name.encode() in part.path.read_bytes() for part in catalog.named((name,))[0].parts)
    assert set(outcomes(install(root, name)).values()) == {"unchanged"}
    assert tree(home) == installed
    assert set(outcomes(uninstall(name)).values()) == {"removed"}
    assert tree(home) == {}


@pytest.mark.parametrize(
    ("mark", "line_end", "encoding"),
    [("", "\n", "utf-8"), ("\ufeff", "\r\n", "utf-8"), ("\ufeff", "\r\n", "utf-16-le"), ("", "\n", "gbk")],
)
def test_every_clients_config_is_restored_byte_for_byte(root, home, mark, line_end, encoding):
    paths = {part.path for client in catalog.clients() for part in client.parts if part.path.suffix in THEIRS}
    paths.remove(home / ".kiro/hooks/uams.json")  # ours as a whole
    (home / ".copilot/session-state").mkdir(parents=True)
    for path in paths:
        drop(home, path, (mark + THEIRS[path.suffix].replace("\n", line_end)).encode(encoding)).chmod(0o640)
    before, memories = tree(home), snapshot(root)
    result = install(root)
    assert ([client.agent for client in result.clients], result.skipped) == (list(NAMES), [])
    for path in paths:
        text = path.read_bytes().decode(encoding, "replace")
        assert text.startswith(mark + THEIRS[path.suffix][:6])
        assert "uams" in text
        assert text.count("\n") == text.count(line_end)
    uninstall()
    assert (tree(home), snapshot(root)) == (before, memories)


@pytest.mark.parametrize("content", ["", "\n", "\ufeff", "{}", "{\n}\n"])
def test_a_blank_config_stays_one(root, home, content):
    drop(home, ".gemini/settings.json", content)
    before = tree(home)
    assert outcomes(install(root, "gemini"))["settings.json"] == "updated"
    uninstall("gemini")
    assert tree(home) == before


def test_later_edits_survive_uninstall(root, home):
    install(root, "claude", "cursor")
    state, hooks, rules = home / ".claude.json", home / ".cursor/hooks.json", home / ".claude/CLAUDE.md"
    state.write_text(json.dumps({"starts": 3, "mcpServers": read(state)["mcpServers"] | {"b": {}}}, indent=4))
    edited = read(hooks)
    edited["hooks"]["sessionStart"].append({"command": "mine"})
    hooks.write_text(json.dumps(edited))
    rules.write_bytes(b"Above.\n\n" + rules.read_bytes() + b"Below.\n")
    uninstall()
    assert read(state) == {"starts": 3, "mcpServers": {"b": {}}}
    assert read(hooks) == {"version": 1, "hooks": {"sessionStart": [{"command": "mine"}]}}
    assert rules.read_bytes() == b"Above.\nBelow.\n"
    assert not any(b"uams" in data for data in snapshot(home).values())


def test_uninstall_needs_no_receipt(root, home):
    install(root, *NAMES)
    config.user_config_path().with_name("installed.json").write_text("{broken")
    uninstall()
    assert snapshot(home) == {}


def test_another_root_replaces_the_old_in_place_and_keeps_the_users_changes(root, home, tmp_path):
    install(root, "claude")
    state, settings = home / ".claude.json", home / ".claude/settings.json"
    state.write_bytes(state.read_bytes().replace(b'"claude"', b'"work", "--read-only"'))
    settings.write_bytes(settings.read_bytes().replace(b'"timeout": 10', b'"timeout": 20'))
    other = Memory.init(tmp_path / "other").uams_root
    assert set(outcomes(install(other, "claude")).values()) == {"updated"}
    args = read(state)["mcpServers"]["uams"]["args"]
    assert args[-5:] == ["--uams-root", other, "--ai-identity", "work", "--read-only"]
    assert [
        [group["hooks"][0]["timeout"] for group in groups] for groups in read(settings)["hooks"].values()
    ] == [[20]] * 8
    assert not any(root.name.encode() in data for data in snapshot(home).values())


def test_semantic_hooks_stay_until_they_are_switched_off_and_can_be_uninstalled(root, home):
    def semantic_files():
        return len([data for data in snapshot(home).values() if b"--semantic" in data])

    agents = ("claude", "cursor", "opencode", "kiro", "cline")
    install(root, *agents)
    plain = snapshot(home)
    install(root, *agents, semantic=True)
    assert semantic_files() == 10
    assert set(outcomes(install(root, *agents)).values()) == {"unchanged"}
    install(root, *agents, semantic=False)
    assert snapshot(home) == plain
    install(root, *agents, semantic=True)
    uninstall()
    assert snapshot(home) == {}


def test_a_hand_made_entry_is_given_back_and_its_key_is_never_copied_or_shown(root, home):
    key = "ghp_" + "a1B2c3D4e5" * 4
    entry = {"command": "python", "args": ["kit.py"], "env": {"GITHUB_TOKEN": key}}
    file = drop(home, ".cursor/mcp.json", json.dumps({"mcpServers": {"uams": entry}}))
    before = tree(home)
    assert key not in json.dumps(install(root, "cursor", dry_run=True).to_json())
    install(root, "cursor")
    assert read(file)["mcpServers"]["uams"]["command"] == our_program()[0]
    assert [path.name for path, data in snapshot(home).items() if key.encode() in data] == ["mcp.json"]
    uninstall("cursor")
    assert tree(home) == before


@posix
def test_a_config_that_we_make_is_closed_to_other_users(root, home):
    install(root, "kiro")
    assert (home / ".kiro/settings/mcp.json").stat().st_mode & 0o777 == 0o600


@posix
def test_links_stay_links_and_a_shared_rule_file_serves_until_its_last_client_goes(root, home):
    shared = drop(home, "dotfiles/AGENTS.md", "Be brief.\n")
    for link in (home / ".claude/CLAUDE.md", home / ".codex/AGENTS.md"):
        link.parent.mkdir()
        link.symlink_to(shared)
    before = tree(home)
    install(root, "claude", "codex")
    uninstall("claude")
    assert shared.read_text("utf-8").count("uams:begin") == 1
    uninstall("codex")
    assert tree(home) == before


def test_rules_go_where_the_client_reads_them_and_hide_no_others(root, home):
    files = [drop(home, path, "Mine.\n") for path in (".claude/CLAUDE.md", ".codex/AGENTS.override.md")]
    drop(home, ".config/opencode/opencode.jsonc", "{}")
    before = tree(home)
    assert not {"AGENTS.md", "opencode.json"}.intersection(outcomes(install(root, "opencode", "codex")))
    assert all(b"uams_search" in file.read_bytes() for file in files)
    uninstall("opencode", "codex")
    assert tree(home) == before


def test_variables_that_move_a_client_are_followed(root, home, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    install(root, "claude", "codex", "gemini")
    for path in (
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CODEX_HOME/hooks.json",
        "GEMINI_CLI_HOME/.gemini/GEMINI.md",
    ):
        assert (tmp_path / path).is_file()
    assert [path.name for path in snapshot(home)] == ["installed.json"]


def test_reading_tools_are_allowed_in_claude_code_and_the_users_own_rules_stay(root, home):
    theirs = ["Bash(ls)", "mcp__uams__uams_get"]
    path = drop(home, ".claude/settings.json", json.dumps({"permissions": {"allow": theirs}}))
    before = tree(home)
    install(root, "claude")
    install(root, "claude", semantic=True)
    allowed = read(path)["permissions"]["allow"]
    assert (allowed[:2], len(allowed)) == (theirs, len(set(allowed)))
    assert "mcp__uams__uams_search" in allowed
    assert not {"mcp__uams", "mcp__uams__uams_write", "mcp__uams__uams_task"}.intersection(allowed)
    uninstall()
    assert tree(home) == before


def test_an_older_entry_in_claude_code_comes_to_be_loaded_at_once_unless_the_user_said_no(root, home):
    install(root, "claude")
    path = home / ".claude.json"
    entry = read(path)["mcpServers"]["uams"]
    del entry["alwaysLoad"]
    for older, expected in ((entry, True), (entry | {"alwaysLoad": False}, False)):
        path.write_text(json.dumps({"mcpServers": {"uams": older}}))
        install(root, "claude")
        assert read(path)["mcpServers"]["uams"]["alwaysLoad"] is expected


def test_copilot_has_the_tools_that_the_rules_of_vs_code_name(root, home):
    install(root, "vscode")
    assert read(home / ".copilot/mcp-config.json")["mcpServers"]["uams"]["args"][-1] == "copilot"
    assert set(outcomes(install(root, "copilot")).values()) == {"unchanged"}
    assert "since VS Code uses it too" in uninstall("copilot").warnings[0]
    (home / ".copilot/session-state").mkdir()
    assert outcomes(uninstall("vscode")) == {"mcp.json": "removed"}
    assert set(outcomes(uninstall("copilot")).values()) == {"removed"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep this elsewhere")
def test_cline_is_followed_to_its_moved_folders_and_the_users_hook_stays(root, home, monkeypatch):
    install(root, "cline")
    monkeypatch.setenv("CLINE_DIR", str(home / "moved"))
    drop(home, ".config/user-dirs.dirs", 'XDG_DOCUMENTS_DIR="$HOME/文档"\n')
    mine = drop(home, "文档/Cline/Hooks/TaskStart", "#!/bin/sh\necho mine\n")
    assert [file.path for file in install(root, "cline").skipped] == [str(mine)]
    assert (home / "moved/data/settings/cline_mcp_settings.json").is_file()
    assert (home / "文档/Cline/Rules/uams.md").is_file()
    uninstall("cline")
    assert [path.name for path in home.glob("*/Cline/*/*")] == ["TaskStart"]


def test_a_client_is_found_by_its_folder_or_its_program(root, home, monkeypatch):
    with pytest.raises(NotFoundError, match="--print"):
        install(root)
    (home / ".kiro").mkdir()
    monkeypatch.setattr(catalog, "which", lambda program: program == "codex")
    assert [client.agent for client in install(root).clients] == ["codex", "kiro"]


def test_a_dry_run_shows_the_diff_and_writes_nothing(root, home):
    drop(home, ".claude/CLAUDE.md", "Mine.\n")
    before = tree(home)
    diff = install(None, "claude", dry_run=True).clients[0].files[2].diff
    assert "\n+## Shared memory (uams)\n" in diff
    assert tree(home) == before
    install(root, "claude")
    before = tree(home)
    (client,) = uninstall(dry_run=True).clients
    assert "\n-## Shared memory (uams)\n" in client.files[2].diff
    assert tree(home) == before


def test_the_default_root_is_made_and_a_named_one_must_exist(home):
    with pytest.raises(NotFoundError, match="uams init"):
        install(home / "typo", "claude")
    assert tree(home) == {}
    install(None, "claude")
    Memory.open(home / ".uams").write("It works", "The root is there.")


def test_a_server_is_passed_on_but_never_a_login(home):
    with pytest.raises(InvalidInputError, match="no login"):
        install(None, "codex", server="https://ann:pw@memory.example")
    install(None, "codex", server="https://memory.example")
    tables = tomllib.loads((home / ".codex/config.toml").read_text("utf-8"))
    assert tables["mcp_servers"]["uams"]["args"][-4:-2] == ["--server", "https://memory.example"]
    assert hook_command(home / ".codex/hooks.json", "Stop").endswith(" --server https://memory.example")


def test_files_that_are_locked_foreign_or_being_changed_are_left_alone(root, home, monkeypatch):
    drop(home, ".config/opencode/opencode.json", "{}").chmod(0o444)
    drop(home, ".config/opencode/plugins/uams.js", "// mine\n")
    rules = drop(home, ".config/opencode/AGENTS.md", "Mine.\n")
    monkeypatch.setattr(configs.Receipt, "save", lambda _: rules.write_text("Newer."))
    reasons = [file.reason for file in install(root, "opencode").skipped]
    assert reasons == [
        "it is read-only",
        "it was not written by `uams install`",
        "another program changed it just now",
    ]
    uninstall()
    assert sorted(snapshot(home).values()) == [b"// mine\n", b"Newer.", b"{}"]


def test_without_a_script_the_module_is_started(root, monkeypatch, tmp_path):
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    entry = installer.snippets(installer.Root(root), None, ("zed",), dry_run=False).mcp_servers["uams"]
    assert [entry["command"], *entry["args"][:4]] == [sys.executable, "-P", "-m", "uams_hybrid", "mcp"]


@pytest.mark.slow
def test_the_commands(uams, root, home):
    assert "--print" in uams.refused("install", "--agent", "zed")
    printed = uams("install", "--print", "--agent", "zed")
    assert printed["mcpServers"]["uams"]["args"][-3:] == [str(root), "--ai-identity", "zed"]
    broken = drop(home, ".codex/config.toml", "model = \n")
    before = tree(home)
    process = uams.run("install", "--agent", "codex", "--format", "text")
    assert process.returncode == 2
    assert f"{broken} was left alone: it is not valid TOML at line 1" in process.stderr
    hooks = home / ".codex/hooks.json" if sys.platform == "win32" else "~/.codex/hooks.json"
    assert f"created    {hooks} (hooks)" in process.stdout
    assert "/hooks" in process.stdout
    assert "disconnect Codex; add --yes" in uams.refused("uninstall", stdin=subprocess.DEVNULL)
    assert Cli(home / "no root")("uninstall", "--agent", "codex", "--yes")["clients"][0]["agent"] == "codex"
    assert tree(home) == before


def installed_session(home, folder, agent):
    file = home / {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}[agent]
    (command,) = {hook_command(file, event) for event in read(file)["hooks"]}
    return Session(None, folder, agent, name=agent, command=command)


@posix
@pytest.mark.slow
def test_codex_takes_over_from_claude_code_through_the_installed_hooks(home, tmp_path):
    root = Memory.init(tmp_path / 'Ann\'s "记忆" $HOME `x` 库').uams_root
    nested = repository(tmp_path / "project") / "src"
    nested.mkdir()
    os.chdir(nested)
    assert "for a variable" in install(root, "claude", "codex").warnings[-1]
    claude = installed_session(home, nested, "claude")
    claude.start()
    claude.prompt("Move the invoices to PostgreSQL")
    claude.tool("Edit", {"file_path": str(nested / "db.py")}, tool_response={})
    failure = "Exit code 1\nERROR: pgloader cannot read the money column"
    claude.tool("Bash", {"command": "pgloader invoices.db"}, "PostToolUseFailure", error=failure)
    Memory.open(root, identity="claude").tasks.add("迁移退款表", project_path=nested)

    brief = installed_session(home, nested, "codex").start()
    for words in (
        "Move the invoices to PostgreSQL",
        "db.py",
        "pgloader invoices.db",
        "money column",
        "迁移退款表",
    ):
        assert words in brief
    uninstall()
    assert subprocess.check_output(["git", "status", "--short", "--ignored"]) == b""
    assert os.listdir(nested) == []


@posix
@pytest.mark.anyio
@pytest.mark.slow
async def test_with_a_server_both_hooks_and_mcp_reach_it_and_no_config_has_the_token(
    root, memory, home, tmp_path
):
    from mcp import Client, StdioServerParameters

    shop = repository(tmp_path / "shop")
    subprocess.run(["git", "remote", "add", "origin", "git@example.com:acme/shop"], cwd=shop, check=True)
    memory.write(
        "Indents", "Use three spaces.", memory_type="preference", subject="style", source="user-stated"
    )
    with serving(root) as served:
        token = served.token(user="ann")
        drop(home, config.user_config_path(), f'[server]\nurl = "{served.url}"\ntoken = "{token}"\n')
        Cli()("install", "--agent", "claude")
        Cli()("join", cwd=shop)
        assert "three spaces" in installed_session(home, shop, "claude").start()
        entry = read(home / ".claude.json")["mcpServers"]["uams"]
        program = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=shop)
        async with Client(program) as client:
            assert (
                "three spaces"
                in (await client.call_tool("uams_search", {"query": "indents"})).content[0].text
            )
    assert [path.name for path, data in snapshot(home).items() if token.encode() in data] == ["config.toml"]
    assert not (home / ".uams").exists()
