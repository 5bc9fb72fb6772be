"""Commands that connect agent clients to the memory, and check them."""

from __future__ import annotations

import json
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import Completed
from uams_hybrid.cli.phrases import Fields, short_path
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.clients.installer import InstallResult

# Named here too, since help and completion should not wait for the catalog.
AGENTS = (
    *("claude", "codex", "cursor", "gemini", "opencode", "claude-desktop", "vscode", "windsurf"),
    *("cline", "kiro", "trae", "workbuddy", "dsh"),
)
_agent_option = partial(
    click.option, "--agent", "agents", type=Completed(AGENTS), metavar="NAME", multiple=True
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes as a diff, and make none.")


@command("install")
@_agent_option(help=f"{', '.join(AGENTS)}; repeatable. Default: all that are found.")
@_dry_run_option
@click.option("--print", "prints", is_flag=True, help="Show what to paste into any other client.")
def install(invocation: Invocation, agents: tuple[str, ...], dry_run: bool, prints: bool) -> None:
    """Connect your agents to the memory: MCP, rules and hooks.

    Your other settings stay as they are, and a repeat changes nothing.

    \b
      uams install --dry-run
      uams install --agent claude --agent codex
    """
    from uams_hybrid.clients import installer

    root, server = Root(invocation.uams_root), invocation.server_url
    if prints:
        show(invocation, installer.snippets(root, server, agents, dry_run=dry_run), as_text=_snippets)
    else:
        _report(invocation, installer.install(root, server, agents, dry_run=dry_run))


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
        if planned and not (sys.stdin and sys.stdin.isatty()):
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
    show(invocation, result, as_text=_checks)


def _report(invocation: Invocation, result: InstallResult) -> None:
    show(invocation, result, as_text=_changes)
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
