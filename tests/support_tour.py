"""A day's work that runs every command, in this process. It needs a throwaway home folder."""

import subprocess
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
from support import drop, json_lines
from support_inprocess import printed_by

from uams_hybrid import Memory
from uams_hybrid.cli.commands import uams

# These serve until they are stopped, or print something else than a result.
NOT_RESULTS = ("mcp", "serve", "ui", "hook", "completion")


def all_commands(*, with_groups=False):
    """Return each command by its full name, such as "kb add-file"."""
    found = {}
    for name in uams.list_commands(None):
        command = uams.get_command(None, name)
        if with_groups or not isinstance(command, click.Group):
            found[name] = command
        found |= {f"{name} {verb}": it for verb, it in getattr(command, "commands", {}).items()}
    return found


def tour(folder, output_format):
    """Return each command's name with what it printed. Every list in a result is filled at some point."""
    root, printed = folder / "root", []

    def run(name, *arguments):
        options = ("--uams-root", root, "--format", output_format)
        printed.append((name, printed_by(*name.split(), *arguments, *options)))

    (folder / "shop").mkdir()
    with chdir(folder / "shop"):
        run("init", "--git")
        run("register-project", "--project-path", ".", "--project-id", "shop")
        with Memory.open(root) as memory:
            for part in (_remember, _tend, _bring_in, _work, _share, _check):
                part(run, memory, folder)
    return printed


def _remember(run, memory, folder):
    run("write", "--title", "Port", "--body", "The API listens on port 8080.")
    run("write", "--title", "Port", "--body", "The API listens on port 9090.")
    run("add", "--global", "The API listens on port 7070.")
    run("add", "user: 以后都用 pnpm\nuser: Thanks!")
    run("extract", "From now on use tabs. Thanks!")
    run("search", "port", "--explain")
    run("search", "port", "--detail", "simple")
    run("chat", "which port does the API listen on")
    run("list")
    run("read")
    run("conflicts")


def _tend(run, memory, folder):
    first, second, third = (hit.entry_id for hit in memory.search("API port"))
    run("resolve", first, second, "--keep", second)
    run("resolve", second, third, "--keep", third)
    for name in ("get", "feedback", "pin", "unpin", "origin", "history"):
        run(name, second)
    own = memory.write("Cache", "The cache lasts a day.", project_id="shop").entry_id
    for name in ("archive", "restore", "delete"):
        run(name, own)
    run("trash")
    run("restore", own)
    run("move", own, "--global")
    run("correct", own, "--body", "The cache lasts an hour.")
    with Memory.open(memory.root, clock=lambda: datetime.now(UTC) - timedelta(days=900)) as earlier:
        earlier.write("Lunch", "The canteen closed early. Everybody went out for noodles instead.")
    run("decay")
    run("decay", "--apply")
    run("stats")


def _bring_in(run, memory, folder):
    lines = [{"id": "1", "text": "Backups run at night."}, {"id": "2", "text": "password: hunter2hunter2"}]
    run("import", json_lines(folder / "in.jsonl", lines))
    run("export", folder / "out.jsonl")
    drop(folder, "docs/runbook.md", "# Runbook\n\nRoll back with the blue button.\n")
    drop(folder, "docs/broken.pdf", "no PDF")
    run("kb create", "handbook")
    run("kb add-file", "handbook", folder / "docs/runbook.md", folder / "docs/broken.pdf")
    run("kb list")
    run("kb list-file", "handbook")
    run("search", "roll back", "--kb", "handbook")
    for verb in ("get-file", "delete-file", "restore"):
        run(f"kb {verb}", "handbook", "runbook.md")
    run("kb remove", "handbook")


def _work(run, memory, folder):
    run("task add", "给订单加索引")
    (task,) = memory.tasks.list().tasks
    run("task list")
    for verb, *options in (["claim"], ["release"], ["block", "--note", "No access"], ["done"]):
        run(f"task {verb}", task.entry_id, *options)
    run("handoff", "--goal", "Speed up checkout", "--next", "Add an index")
    run("brief")
    memory.capture("one", [{"role": "user", "text": "Why is checkout slow?"}], project_id="shop")
    run("timeline", "--since", "yesterday")
    run("sessions")
    run("rules")
    for name in ("told", "pause", "resume"):
        run(name)


def _share(run, memory, folder):
    subprocess.run(["git", "init", "--quiet", "--bare", "--template=", folder / "remote.git"], check=True)
    run("sync", "--remote", folder / "remote.git")
    run("token create", "--user", "ann")
    run("token list")
    for name in ("join", "leave"):
        run(name, "--server", "http://127.0.0.1:1")
    memory.register_project(folder / "old shop", project_id="old")
    run("merge-projects", "old", "shop")
    run("token revoke", "--user", "ann")
    (Path.home() / ".cursor").mkdir()
    run("install", "--print")
    run("install", "--agent", "cursor")
    run("uninstall", "--yes")


def _check(run, memory, folder):
    for name in ("doctor", "status", "discover", "health", "index", "audit"):
        run(name)
    (folder / "set").mkdir()
    json_lines(folder / "set/memories.jsonl", [{"id": word, "text": word} for word in ("zebra", "otter")])
    json_lines(folder / "set/questions.jsonl", [{"text": "zebra", "relevant": ["zebra"]}])
    run("eval", folder / "set")
