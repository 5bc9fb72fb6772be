"""What we add to click: suggestions after a slip, values for completion, and help in sections."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from uams_hybrid.messages import closest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# What other tools call our commands and verbs.
_HABITS = {
    "add": ("remember", "save", "new", "create"),
    "create": ("add", "new"),
    "search": ("find", "recall", "query", "grep"),
    "chat": ("ask",),
    "get": ("show", "cat"),
    "list": ("ls",),
    "delete": ("rm", "remove", "forget"),
    "remove": ("rm", "delete"),
    "revoke": ("rm", "remove", "delete"),
    "restore": ("undo", "undelete", "unarchive"),
    "done": ("finish", "close", "complete"),
    "audit": ("log",),
    "sync": ("push", "pull"),
    "index": ("reindex", "rebuild"),
    "register-project": ("project",),
}
_CORRECTING = ("edit", "update", "correct")
_FLAG_HABITS = {"--json": "--format json", "--global": "--scope global"}
_HEADINGS = ("Options", "Filters", "Older memories", "Project")
_SHARED = ("--uams-root", "--server", "--ai-identity", "--format", "--budget")


class Option(click.Option):
    """An option with the heading under which --help lists it."""

    def __init__(self, *values: Any, heading: str | None = None, **details: Any) -> None:
        super().__init__(*values, **details)
        self.heading = heading


class Choice(click.Choice[str]):
    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return f"Choose one of {', '.join(self.choices)}."

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        message = super().get_invalid_choice_message(value, ctx)
        close = closest(str(value), self.choices)
        return f"{message} Did you mean {close!r}?" if close else message


class Completed(click.types.StringParamType):
    """Any text, which a shell completes from `words`, or as a "file" or "dir". The library checks it."""

    def __init__(self, words: Sequence[str] = (), *, path: str | None = None) -> None:
        self._words, self._path = words, path

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        if self._path:
            return [CompletionItem(incomplete, type=self._path)]
        return [CompletionItem(word) for word in self._words if word.startswith(incomplete)]


FILE, FOLDER = Completed(path="file"), Completed(path="dir")


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.name == "search":
            # -staging is part of the query, which the space tells click. -limit is a slip for an option.
            flags = {"--help", *(flag for option in self.params for flag in option.opts)}
            args = [
                f" {a}" if a[:1] == "-" and a[1:3].isalpha() and a != "-h" and f"-{a}" not in flags else a
                for a in args
            ]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            meant = _FLAG_HABITS.get(error.option_name)
            if meant and any(meant.split()[0] in option.opts for option in self.params):
                ctx.fail(f"No such option {error.option_name!r}. Did you mean {meant!r}?")
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write_options(ctx, formatter)


class Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word, names = args[0], self.list_commands(ctx)
        if not (word in names or word.startswith("-") or ctx.resilient_parsing):
            meant = _meant(word, args[1:], names)
            ctx.fail(f"No such command {word!r}." + (f" Did you mean {meant!r}?" if meant else ""))
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        _write_options(ctx, formatter)


def _meant(word: str, rest: list[str], names: list[str]) -> str | None:
    if word in ("help", "version"):
        return " ".join([*rest[:2], f"--{word}"])
    if word in _CORRECTING and "write" in names:
        return "add TEXT --supersedes ID"
    if any(name.startswith(word) for name in names):
        return closest(word, names)
    return next((name for name in names if word in _HABITS.get(name, ())), None) or closest(word, names)


def _write_options(context: click.Context, formatter: click.HelpFormatter) -> None:
    """List a command's own options under their headings, and only name those that all commands take."""
    is_top = context.parent is None
    rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in _HEADINGS}
    for option in context.command.get_params(context):
        row = option.get_help_record(context) if isinstance(option, click.Option) else None
        if row and (is_top or not {*_SHARED, "--help"}.intersection(option.opts)):
            rows[getattr(option, "heading", None) or "Options"].append(row)
    for heading, section in rows.items():
        if section:
            with formatter.section(heading):
                formatter.write_dl(section, col_max=24)
    formatter.write_paragraph()
    if is_top:
        formatter.write_text("`uams COMMAND --help` shows a command's options, with examples.")
    else:
        formatter.write_text(f"Also {', '.join(_SHARED)}: see `uams -h`.")
