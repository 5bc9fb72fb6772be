"""The command group: it loads only the command that was asked for, and turns errors into one line."""

from __future__ import annotations

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from uams_hybrid import __version__
from uams_hybrid.cli import commands
from uams_hybrid.cli.options import Invocation, shared_options
from uams_hybrid.cli.parsing import Group
from uams_hybrid.errors import UamsError
from uams_hybrid.operations import SECTIONS
from uams_hybrid.text.terminal import harmless, shown_reason

# The commands that are no operation: heading in --help -> command -> the module that has it.
_OWN = {
    "Work across agents": {"hook": "setup"},
    "Set up": dict.fromkeys(("install", "uninstall", "init", "mcp", "completion"), "setup"),
    "Share": dict.fromkeys(("join", "leave", "serve", "token", "ui"), "serving"),
    "Check": {"doctor": "setup", "eval": "evaluating"},
}
_MODULES = {name: module for section in _OWN.values() for name, module in section.items()}
_SECTIONS = {
    heading: dict.fromkeys(commands.name_of(row).split()[0] for row in rows if row.help)
    | _OWN.get(heading, {})
    for heading, rows in SECTIONS.items()
}


class Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return commands.build(cmd_name) if cmd_name in self.list_commands(ctx) else None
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


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@shared_options
@click.version_option(__version__, prog_name="uams")
def uams() -> None:
    """One local memory for all your AI agents.

    \b
      uams install                      # connect the agents on this machine
      uams add "Amounts are stored as whole cents."
      uams search "how do we store amounts"
    """


def run(
    arguments: list[str] | None = None, invocation: Invocation | None = None, **settings: Any
) -> NoReturn:
    # Programs read our output as UTF-8, whatever the locale's code page is.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = uams.main(
            arguments,
            "uams",
            standalone_mode=False,
            windows_expand_args=False,
            obj=invocation or Invocation(),
            **settings,
        )
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "uams"
        code = _refuse(f"{error.format_message()} See `{command} --help`.")
    except UamsError as error:
        code = _refuse(error.message)
    except MemoryError:
        code = _refuse("this needs more memory than there is; give it less at a time")
    except click.Abort:
        code = 130
    except OSError as error:
        # Python would fail again on exit, over what it still has to print.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has seen enough, as with `| head`, is no fault.
        code = 0 if isinstance(error, BrokenPipeError) else _refuse(f"{error}; fix that and try again")
    # Collecting garbage on the way out would take a tenth of a whole search.
    gc.freeze()
    sys.exit(code or 0)


def _refuse(reason: str) -> int:
    print(f"uams: {harmless(shown_reason(reason))}", file=sys.stderr)
    return 2
