"""What we add to click: options from the table, suggestions after a slip, completion, help in sections."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from uams_hybrid.arguments import FLAG, INTEGER, LIST, NUMBER, OPTION, TEXT, WORD, Argument
from uams_hybrid.cli.invocation import SHARED_OPTIONS, Invocation
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import closest, flag_of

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
_SHARED = tuple(flag_of(one.name) for one in SHARED_OPTIONS)
# These are about a root on this machine, whichever server the user has configured.
_LOCAL_COMMANDS = ("init", "eval", "sync", "serve", "token", "ui")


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


def parameter_for(argument: Argument, **details: Any) -> click.Parameter:
    """Return the option or positional argument by which a command takes an argument of an operation."""
    details |= {"metavar": argument.metavar, "required": argument.required}
    if argument.completion == "choices":
        details["type"] = Completed(argument.choices)
    elif argument.completion:
        details["type"] = Completed(path=argument.completion)
    elif argument.choices:
        details["type"] = Choice(argument.choices, case_sensitive=False)
    elif argument.kind in (INTEGER, NUMBER):
        details["type"] = int if argument.kind == INTEGER else float
    if argument.place != OPTION:
        return click.Argument([argument.name], nargs=1 if argument.place == WORD else -1, **details)
    if argument.default is not None:
        details |= {
            "default": argument.default,
            "show_default": argument.kind != TEXT and argument.default > 0,
        }
    if argument.kind in (FLAG, LIST):
        details["is_flag" if argument.kind == FLAG else "multiple"] = True
    names = [flag_of(argument.name), argument.name]
    return Option(names, help=argument.help, heading=argument.heading, **details)


def shared_options() -> list[click.Parameter]:
    def take(context: click.Context, option: click.Parameter, value: object) -> None:
        context.obj.take(option.name, value)

    return [parameter_for(one, expose_value=False, callback=take) for one in SHARED_OPTIONS]


def command(
    name: str, *, params: Iterable[click.Parameter] = (), **settings: Any
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command, such as "token list", that takes the shared options and gets the `Invocation` first."""
    words = name.split()

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(invocation: Invocation, /, **options: Any) -> None:
            invocation.is_local = words[0] in _LOCAL_COMMANDS
            if invocation.is_local and invocation.server is not None:
                raise InvalidInputError(
                    f"`uams {words[0]}` works only on a root of this machine; leave out --server"
                )
            function(invocation, **options)

        make = click.command(words[-1], cls=Command, params=[*params, *shared_options()], **settings)
        return make(click.pass_obj(run))

    return decorate


def group(name: str, text: str, verbs: Sequence[click.Command]) -> click.Group:
    """Make a command that has verbs. The shared options may stand before a verb too."""
    return Group(name, verbs, help=text, params=shared_options())


def help_text(text: str, examples: Iterable[str]) -> str:
    """Return a command's help, with its examples in a block that click does not wrap."""
    return "\n".join([text, "", "\b", *(f"  uams {example}".rstrip() for example in examples)])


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
