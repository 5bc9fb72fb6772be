"""`uams` as a click group. It builds only the command that was asked for, most of them from the table."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from uams_hybrid import __version__
from uams_hybrid.arguments import CLI
from uams_hybrid.cli.invocation import Invocation
from uams_hybrid.cli.parsing import (
    FILE,
    Group,
    Option,
    command,
    group,
    help_text,
    parameter_for,
    shared_options,
)
from uams_hybrid.cli.running import run_operation
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.operations import OPERATIONS, SECTIONS, Operation

_GROUPS = {
    "kb": (
        "Keep documents in knowledge bases, apart from the memories.",
        (
            "kb create handbook",
            "kb add-file handbook runbook.pdf docs/",
            'search "how do we roll back" --kb handbook',
        ),
    ),
    "task": (
        "Share tasks between agents, and claim them.",
        ('task add "Add an index on orders.user_id" --type bug', "task claim 3aaffd74 --ai-identity codex"),
    ),
}
# The commands that are no operation: heading in --help -> command -> the module that has it.
_OWN = {
    "Work across agents": {"hook": "setup"},
    "Set up": dict.fromkeys(("install", "uninstall", "init", "mcp", "completion"), "setup"),
    "Share": dict.fromkeys(("join", "leave", "serve", "token", "ui"), "serving"),
    "Check": dict.fromkeys(("doctor", "eval"), "setup"),
}
_MODULES = {name: module for section in _OWN.values() for name, module in section.items()}


def _name_of(operation: Operation) -> str:
    """Return the words of an operation's command, such as "kb add-file"."""
    return operation.command or operation.name.replace("tasks.", "task.").replace(".", " ").replace("_", "-")


_SECTIONS = {
    heading: dict.fromkeys(_name_of(row).split()[0] for row in rows if row.help) | _OWN.get(heading, {})
    for heading, rows in SECTIONS.items()
}


class Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return _build(cmd_name) if cmd_name in self.list_commands(ctx) else None
        module = import_module(f"uams_hybrid.cli.{_MODULES[cmd_name]}")
        return next(
            one for one in vars(module).values() if isinstance(one, click.Command) and one.name == cmd_name
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            rows = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [(name, command.get_short_help_str(80)) for name, command in rows if command]
                )


@click.group(
    cls=Commands,
    params=shared_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="uams")
def uams() -> None:
    """One local memory for all your AI agents.

    \b
      uams install                      # connect the agents on this machine
      uams add "Amounts are stored as whole cents."
      uams search "how do we store amounts"
    """


def run_command(words: list[str], invocation: Invocation, defaults: dict[str, Any] | None) -> int:
    """Return the exit code."""
    try:
        code = uams.main(
            words,
            "uams",
            standalone_mode=False,
            windows_expand_args=False,
            obj=invocation,
            default_map=defaults,
        )
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "uams"
        raise InvalidInputError(f"{error.format_message()} See `{path} --help`.") from error
    except click.Abort as error:
        raise KeyboardInterrupt from error
    return code or 0


def _build(word: str) -> click.Command:
    """Return the command, or the group of commands, that starts with this word."""
    rows = (row for row in OPERATIONS.values() if row.help and _name_of(row).split()[0] == word)
    commands = [_command_for(row) for row in rows]
    return group(word, help_text(*_GROUPS[word]), commands) if word in _GROUPS else commands[0]


def _command_for(operation: Operation) -> click.Command:
    name, arguments = _name_of(operation), operation.arguments_on(CLI)

    def run(invocation: Invocation, **options: Any) -> None:
        run_operation(invocation, operation, options)

    parameters = {one.name: one for one in (*map(parameter_for, arguments), *_own_parameters(operation.name))}
    text = help_text(operation.help, (f"{name} {example}" for example in operation.examples))
    return command(name, help=text, params=list(parameters.values()))(run)


def _own_parameters(name: str) -> list[click.Parameter]:
    """Return what a command takes beside, or in place of, the arguments of its operation."""
    if name == "archive":
        return [
            click.Argument(["named"], metavar="ID", required=False),
            Option(["--entry-id"], metavar="ID", help="The same as the argument."),
        ]
    if name == "import_files":
        return [Option(["--yes"], is_flag=True, help="Import what --discover finds.")]
    if name == "export":
        return [click.Argument(["path"], metavar="[FILE]", required=False, type=FILE)]
    if name == "sync":
        return [Option(["--sessions/--no-sessions"], default=None, help=OPERATIONS[name].arguments[-1].help)]
    return []
