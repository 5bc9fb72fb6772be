"""The options in --help: a command's own come first, and those that all commands take are only named."""

from __future__ import annotations

import click

_OWN = "Options"
_SECTIONS = {
    "Filters": (
        *("--author", "--tier", "--user-id", "--all-users", "--type", "--confidence", "--subject"),
        *("--source", "--tag", "--since", "--until"),
    ),
    "Older memories": ("--as-of", "--include-archived", "--include-superseded", "--include-expired"),
    "Project": ("--global", "--scope", "--project-id", "--project-path", "--workspace-path"),
}
# Elsewhere these flags are what the command is about, and stay among its own.
_ONLY_IN = {"Filters": ("uams search", "uams list")}
_NOT_IN = {"Project": ("uams register-project",)}
_SHARED = ("--uams-root", "--server", "--ai-identity", "--format", "--budget")


def write_options(context: click.Context, formatter: click.HelpFormatter) -> None:
    is_top = context.parent is None
    rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (_OWN, *_SECTIONS)}
    for option in context.command.get_params(context):
        row = option.get_help_record(context) if isinstance(option, click.Option) else None
        if row and (is_top or not {*_SHARED, "--help"}.intersection(option.opts)):
            rows[_heading(option.opts[0], context.command_path)].append(row)
    for heading, section in rows.items():
        if section:
            with formatter.section(heading):
                formatter.write_dl(section, col_max=24)
    formatter.write_paragraph()
    if is_top:
        formatter.write_text("`uams COMMAND --help` shows a command's options, with examples.")
    else:
        formatter.write_text(f"Also {', '.join(_SHARED)}: see `uams -h`.")


def _heading(flag: str, command: str) -> str:
    for heading, flags in _SECTIONS.items():
        applies = command in _ONLY_IN.get(heading, (command,)) and command not in _NOT_IN.get(heading, ())
        if flag in flags and applies:
            return heading
    return _OWN
