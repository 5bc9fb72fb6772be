"""Commands that set up a root, connect agent clients to it, and check and measure them."""

from __future__ import annotations

import io
import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from uams_hybrid.cli.invocation import Fields, Invocation, warn
from uams_hybrid.cli.parsing import FILE, Choice, Completed, command, parameter_for
from uams_hybrid.cli.text import short_path, table
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.operations import PROJECT
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.clients.installer import InstallResult

# Named here too, since help and completion should not wait for the catalog.
AGENTS = (
    *("claude", "codex", "cursor", "gemini", "opencode", "copilot", "vscode", "windsurf", "devin"),
    *("cline", "kiro", "claude-desktop", "trae", "workbuddy", "dsh"),
)
_agent_option = partial(
    click.option, "--agent", "agents", type=Completed(AGENTS), metavar="NAME", multiple=True
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes as a diff, and make none.")
_COUNT = click.IntRange(min=1)
_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command("init")
@click.option("--identity", metavar="NAME", help="The agent to list first in UAMS_ENTRY.json.")
@click.option(
    "--force", is_flag=True, help="Replace the kit's engine, keeping a backup, and the UAMS_ENTRY files."
)
@click.option("--no-copy-pkg", is_flag=True, help="Leave out the scripts in uams/adapters.")
@click.option("--default", is_flag=True, help="Use this root from now on when none is named.")
@click.option("--git", is_flag=True, help="Keep a history of every change in git.")
def init(invocation: Invocation, identity: str | None, no_copy_pkg: bool, **options: Any) -> None:
    """Create a memory root, or add what it lacks. Safe to repeat.

    It comes with templates/preferences.md: fill that in and copy it into memory/global/.

    \b
      uams init
      uams init --uams-root ~/notes/memory --default --git
    """
    from uams_hybrid.memory import Memory

    identity = invocation.identity if identity is None else identity
    invocation.show(
        Memory.init(invocation.uams_root, identity=identity, forwarders=not no_copy_pkg, **options),
        _initialized,
    )


@command("install")
@_agent_option(help=f"{', '.join(AGENTS)}; repeatable. Default: all that are found.")
@_dry_run_option
@click.option("--print", "prints", is_flag=True, help="Show what to paste into any other client.")
@click.option("--semantic", is_flag=True, help="Let hooks match by meaning too, while the model is loaded.")
@click.option("--no-semantic", is_flag=True, help="Go back to hooks that match by keyword alone.")
def install(
    invocation: Invocation,
    agents: tuple[str, ...],
    dry_run: bool,
    prints: bool,
    semantic: bool,
    no_semantic: bool,
) -> None:
    """Connect your agents to the memory: MCP, rules and hooks.

    Your other settings stay as they are, and a repeat changes nothing.

    \b
      uams install --dry-run
      uams install --agent claude --agent codex
    """
    from uams_hybrid.clients import installer

    root, server = Root(invocation.uams_root), invocation.server_url
    if prints:
        invocation.show(installer.snippets(root, server, agents, dry_run=dry_run), _snippets)
    else:
        chosen = False if no_semantic else semantic or None
        _report(invocation, installer.install(root, server, agents, dry_run=dry_run, semantic=chosen))


@command("uninstall")
@_agent_option(help="A client; repeatable. Default: all.")
@_dry_run_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
def uninstall(invocation: Invocation, agents: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Take out what `uams install` put in. The memories stay.

    \b
      uams uninstall --agent cursor
    """
    from uams_hybrid.clients import installer

    if not (yes or dry_run):
        planned = [
            client.title for client in installer.uninstall(agents, dry_run=True).clients if client.files
        ]
        if planned and not _can_ask():
            raise InvalidInputError(
                f"this would disconnect {', '.join(planned)}; add --yes to do it, or --dry-run to see how"
            )
        if planned:
            click.confirm(f"Disconnect {', '.join(planned)}?", abort=True, err=True)
    _report(invocation, installer.uninstall(agents, dry_run=dry_run))


@command("doctor")
def doctor(invocation: Invocation) -> None:
    """Check the root, index, model and clients, and say how to mend them.

    \b
      uams doctor
    """
    from uams_hybrid.clients.doctor import diagnose

    with invocation.progress() as progress:
        result = diagnose(invocation.uams_root, invocation.server_url, invocation.identity, progress)
    invocation.show(result, _checks)


@command("eval", params=map(parameter_for, PROJECT))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
@click.option("--semantic", is_flag=True, help="Also hybrid search and the baselines that embed.")
@click.option("--rerank", is_flag=True, help="Also reranked search (slow).")
@click.option("--rerank-sample", type=_COUNT, metavar="N", help="The same, on only N questions of each set.")
@click.option("--relevance", is_flag=True, help="Also --min-relevance, by asking the wrong store.")
@click.option("--split", metavar="NAME", help="Only the questions of this split.")
@click.option("--sample", type=_COUNT, metavar="N", help="Only N questions of each set.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For samples and intervals.")
@click.option("--k", type=click.IntRange(1, 1000), default=10, metavar="N", help="Hits that count (10).")
@click.option("--misses", is_flag=True, help="List the worst questions, with what came back.")
@click.option("--plot", type=Path, metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")
@click.option(
    "--plant-among",
    multiple=True,
    type=FILE,
    metavar="PATH",
    help="Hide the pairs among this set's memories.",
)
@click.option("--decay", is_flag=True, help="Age the memories until most are cold, and measure that instead.")
@click.option("--chat", is_flag=True, help="Measure the answers of `uams chat` instead.")
@click.option("--delivered", is_flag=True, help="Measure what the hooks hand a new session instead.")
@click.option("--own", is_flag=True, help="Measure your own root, with questions that are made from it.")
def evaluate(invocation: Invocation, paths: tuple[str, ...], **given: Any) -> None:
    """Measure how well searches find the right memories.

    PATH is a folder with memories.jsonl and questions.jsonl, a BEIR folder, LoCoMo's or LongMemEval's JSON
    file, a file of questions about your own root, or the saved JSON of an earlier run. With none, a small
    bundled set is measured. Lines of "a", "b" and "conflict" measure the detection of contradictions
    instead, and lines of "message" and "durable" measure `uams extract`. Your root is never changed.

    \b
      uams eval --semantic
      uams eval --own
      uams eval my-questions.jsonl --misses
    """
    from uams_hybrid.evaluation import measure
    from uams_hybrid.evaluation.recall_report import digest, draw_plot, is_recall
    from uams_hybrid.evaluation.report import Options, render

    options = Options(root=invocation.uams_root, **given)
    with invocation.progress() as progress:
        report = measure(paths, options, progress)
    shown = digest(report) if is_recall(report) and invocation.format == "agent" else report
    invocation.show(shown, lambda _: render(report))
    if options.plot and is_recall(report):
        draw_plot(report, options.plot)


@command("mcp")
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option(
    "--tools",
    type=Choice(("uams", "ump", "all")),
    default="uams",
    help="Offer our own tools (the default), those of the Universal Memory Protocol, or both.",
)
@click.option("--plugin", is_flag=True, hidden=True)
def mcp(invocation: Invocation, read_only: bool, tools: str, plugin: bool) -> None:
    """Serve the memory to an agent over MCP, on standard input and output.

    \b
      uams mcp --ai-identity claude
      uams mcp --read-only --tools all
    """
    memory = invocation.open_memory(read_only=read_only, for_agent=True)
    if _can_ask():
        warn("this waits for an agent's client; `uams install` connects yours")
    from uams_hybrid.mcp.server import TOOL_SETS, serve
    from uams_hybrid.memory import Memory

    is_second = plugin and _has_installed_server(invocation.identity)
    if isinstance(memory, Memory) and not is_second:
        memory.context.prefer_meaning()
    serve(memory, read_only=read_only, tools=() if is_second else TOOL_SETS[tools])


@command("hook")
@click.option("--agent", metavar="NAME", help="The client, by its name in `uams install`.")
@click.option("--semantic", is_flag=True, help="Match prompts by meaning too, while the model is loaded.")
def hook(invocation: Invocation, agent: str | None, semantic: bool) -> None:
    """Take one event of a client on standard input. `uams install` sets this up.

    \b
      uams hook --agent claude < event.json
    """
    # `cli.main` runs a hook without click if it is the first word; this is for --help and all other orders.
    from uams_hybrid.hooks import main

    given = {"--agent": agent, "--uams-root": invocation.uams_root, "--server": invocation.server}
    flags = [f"{flag}={value}" for flag, value in given.items() if value is not None]
    main([*flags, *["--semantic"] * semantic])


@command("completion")
@click.argument("shell", type=Choice(tuple(_SHELLS)))
def completion(invocation: Invocation, shell: str) -> None:
    """Print the script that makes Tab complete commands and flags.

    Put the line for your shell into ~/.bashrc, ~/.zshrc (after compinit) or ~/.config/fish/config.fish:

    \b
      eval "$(uams completion bash)"
      eval "$(uams completion zsh)"
      uams completion fish | source
    """
    top = click.get_current_context().find_root().command
    print(_SHELLS[shell](top, {}, "uams", "_UAMS_COMPLETE").source())


def _has_installed_server(agent: str) -> bool:
    from uams_hybrid.clients import catalog, installer

    return any(
        installer.is_installed(part) for part in catalog.named((agent,))[0].parts if part.kind == "mcp"
    )


def _initialized(fields: Fields) -> str:
    said = "Created the root" if fields["outcome"] == "created" else "There is a root at"
    rows = [
        ("for agents", ", ".join(map(short_path, fields["discoveryFiles"]))),
        (
            "preferences",
            f"fill in {short_path(fields['preferencesTemplate'])}, and copy it to memory/global/",
        ),
        ("kit's engine", fields["kitBackup"] and f"kept in {short_path(fields['kitBackup'])}"),
    ]
    return f"{said} {short_path(fields['uamsRoot'])}\n{table(rows)}"


def _report(invocation: Invocation, result: InstallResult) -> None:
    invocation.show(result, _changes)
    if result.skipped:
        sys.stdout.flush()
        reasons = "; ".join(f"{file.path} was left alone: {file.reason}" for file in result.skipped)
        raise StorageError(f"{reasons}; mend that and run this again")


def _changes(fields: Fields) -> str:
    lines = []
    for client in fields["clients"]:
        lines.append(client["title"] + ("" if client["files"] else ": nothing of ours is there"))
        for file in client["files"]:
            lines.append(f"  {file['outcome']:<9}  {short_path(file['path'])} ({', '.join(file['parts'])})")
            lines += [file["diff"]] if file["diff"] else []
        lines += [f"  Next, {client['nextStep']}."] if client["nextStep"] else []
    outcomes = {file["outcome"] for client in fields["clients"] for file in client["files"]}
    ending = []
    if fields["outcome"] == "preview":
        ending = ["This is a preview; nothing was changed."]
    elif fields["outcome"] == "installed" and outcomes & {"created", "updated"}:
        ending = ["Restart the clients that are running; `uams doctor` checks the connections."]
    return "\n".join((lines or ["No client is connected."]) + ending)


def _snippets(fields: Fields) -> str:
    servers = json.dumps({"mcpServers": fields["mcpServers"]}, ensure_ascii=False, indent=2)
    return f"Add to the client's MCP config:\n\n{servers}\n\nAdd to its rules:\n\n{fields['rule']}"


def _checks(fields: Fields) -> str:
    width = max(len(check["name"]) for check in fields["checks"])
    lines = []
    for check in fields["checks"]:
        lines.append(f"{check['status']:<7}  {check['name']:<{width}}  {check['message']}")
        lines += [f"{'':<{width + 11}}-> {check['remedy']}"] if check["remedy"] else []
    return "\n".join(lines)


def _can_ask() -> bool:
    """Tell whether the input is a terminal. Windows says so of NUL too, but that is read as a plain file."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    return sys.platform != "win32" or not isinstance(getattr(sys.stdin.buffer, "raw", None), io.FileIO)
