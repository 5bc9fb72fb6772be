"""`uams doctor` finds each fault, and its remedy mends it."""

# ruff: noqa: F811
import json
import shlex
import shutil
import time
from importlib.util import find_spec

import pytest
from support import configure, drop
from support_clients import install, no_real_clients, tree  # noqa: F401
from support_inprocess import command  # noqa: F401
from support_server import serving

from uams_hybrid import Memory
from uams_hybrid.clients import catalog, doctor, installer
from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.hooks import outbox, state
from uams_hybrid.result import no_progress


def checks(root, name, server=None):
    found = doctor.diagnose(root and str(root), server, "user", no_progress)
    assert found.healthy == all(check.status != "problem" for check in found.checks)
    return [check for check in found.checks if check.name == name]


def only(root, name, status, words, server=None):
    (check,) = checks(root, name, server)
    assert (check.status, words in f"{check.message} {check.remedy}") == (status, True), check
    return check


def test_a_fresh_machine_is_healthy_and_stays_untouched(home):
    only(None, "root", "note", "does not exist yet")
    only(None, "clients", "note", "--print")
    assert tree(home) == {}


def test_the_remedy_for_a_client_works_before_there_is_a_root(home, command):
    (home / ".claude").mkdir()
    remedy = only(None, "claude", "note", "not connected").remedy
    command(*shlex.split(remedy.split("`")[1])[1:])
    only(None, "claude", "note", "have not run yet")


def test_every_client_is_well_after_install(root):
    names = [client.name for client in catalog.clients()]
    install(root, *names)
    state.note_call("claude")
    found = {check.name: check for check in doctor.diagnose(str(root), None, "user", no_progress).checks}
    waiting = [name for name in names if found[name].status != "ok"]
    assert waiting == [
        "codex",
        "cursor",
        "gemini",
        "opencode",
        "copilot",
        "vscode",
        "windsurf",
        "devin",
        "cline",
        "kiro",
    ]
    assert all("have not run yet" in found[name].message for name in waiting)
    assert "/hooks" in found["codex"].remedy


@pytest.mark.parametrize(("agent", "file"), [("claude", "settings.json"), ("codex", "hooks.json")])
def test_an_install_that_lacks_newer_events_is_found_and_upgraded(root, home, agent, file):
    install(root, agent, semantic=True)
    path = home / f".{agent}" / file
    whole = json.loads(path.read_bytes())
    older = {name: one for name, one in whole["hooks"].items() if name not in ("PreToolUse", "SubagentStart")}
    path.write_text(json.dumps(whole | {"hooks": older}))
    only(root, agent, "problem", "outdated or incomplete")
    install(root, agent)
    assert json.loads(path.read_bytes()) == whole
    only(root, agent, "note", "have not run yet")


def test_a_client_with_our_plugin_is_connected_if_it_can_find_the_command(root, home, monkeypatch):
    drop(home, ".claude/settings.json", json.dumps({"enabledPlugins": {catalog.PLUGIN: True}}))
    monkeypatch.setattr(doctor, "which", lambda program: None)
    only(root, "claude", "problem", "not on PATH")
    monkeypatch.setattr(doctor, "which", lambda program: program)
    state.note_call("claude")
    only(root, "claude", "ok", "connected by the plugin")


def test_root_and_index(root, tmp_path):
    only(tmp_path / "typo", "root", "problem", "uams init")
    drop(root, "memory/global/a.md", "Fine.")
    only(root, "index", "ok", "memories: 1")
    drop(root, "memory/global/key.md", "ghp_" + "a1B2c3D4e5" * 4)
    only(root, "index", "problem", "credential: memory/global/key.md")
    drop(root, "uams.toml", "format_version = ")
    only(root, "root", "problem", "not valid TOML")


def test_the_model(root, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("uams_hybrid.index.semantic.hub.find_spec", lambda name: None)
        only(root, "model", "note", ".[semantic]")
    if not find_spec("sentence_transformers"):
        pytest.skip("needs the semantic extra")
    configure(root, "semantic", model="nobody/no-model")
    only(root, "model", "note", "uams index --semantic")
    configure(root, "semantic", model=str(tmp_path / "gone"))
    only(root, "model", "problem", "does not exist")


def test_a_client_that_is_unconnected_incomplete_switched_off_or_broken(root, home, command):
    (home / ".claude").mkdir()
    only(root, "claude", "note", "not connected")
    install(root, "claude")
    path = home / ".claude/settings.json"
    settings = json.loads(path.read_bytes())
    path.write_text(json.dumps(settings | {"disableAllHooks": True}))
    only(root, "claude", "problem", "disableAllHooks is true")
    del settings["hooks"]["Stop"]
    path.write_text(json.dumps(settings))
    remedy = only(root, "claude", "problem", "incomplete").remedy
    command(*shlex.split(remedy.split("`")[1])[1:])
    only(root, "claude", "note", "have not run yet")
    path.write_text("{")
    only(root, "claude", "problem", "not valid JSON")


def test_a_command_or_root_that_moved(root, tmp_path, monkeypatch):
    other = Memory.init(tmp_path / "other").uams_root
    install(other, "kiro", "dsh")
    assert f"another memory: {other}" in checks(root, "dsh")[-1].message
    shutil.rmtree(other)
    only(root, "kiro", "problem", f"{other}, which is gone")
    monkeypatch.setattr(installer, "our_program", lambda: (str(tmp_path / "old" / "uams"),))
    install(root, "kiro")
    only(root, "kiro", "problem", "uams, which is gone")


def test_faults_of_hooks_and_turns_that_wait(root, command, monkeypatch):
    for _ in range(3):
        state.note_fault("codex", LockTimeoutError("the root was busy; try again"))
    outbox.enqueue(str(root), {"turns": []})
    only(root, "hooks", "problem", "codex: the root was busy (3 in 7 days")
    only(root, "outbox", "note", ": 1")
    assert "-> try again" in command("doctor", "--format", "text", "--uams-root", root)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 2 * 24 * 3600)
    only(root, "hooks", "note", "busy")


@pytest.mark.slow
def test_a_server(root, monkeypatch):
    with serving(root) as served:
        only(None, "server", "problem", "token", served.url)
        monkeypatch.setenv("UAMS_TOKEN", served.token(user="ann"))
        only(None, "server", "note", "as ann with the role write", served.url)
    only(None, "server", "problem", served.url, served.url)
