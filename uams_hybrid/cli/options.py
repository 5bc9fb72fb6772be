"""The options that all commands share, the state that they set, and how a command is made."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from uams_hybrid import config
from uams_hybrid.arguments import FLAG, INTEGER, LIST, NUMBER, OPTION, TEXT, WORD, Argument
from uams_hybrid.cli import parsing
from uams_hybrid.cli.parsing import FOLDER, Choice, Completed
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import flag_of
from uams_hybrid.operations import PROJECT
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

Command = TypeVar("Command", bound=Callable[..., Any])

# These are about a root on this machine, whichever server the user has configured.
_LOCAL_COMMANDS = ("init", "eval", "sync", "serve", "token", "ui")


class Invocation:
    """What the shared options said, before or after the command's name."""

    def __init__(
        self,
        uams_root: str | None = None,
        default_identity: str = config.DEFAULT_IDENTITY,
        output_format: str | None = None,
    ) -> None:
        self.uams_root = uams_root
        self.server: str | None = None
        self.is_local = False
        self.ai_identity: str | None = None
        self.default_identity = default_identity
        self.format = output_format or ("text" if sys.stdout and sys.stdout.isatty() else "json")
        self.budget = 2000

    @property
    def identity(self) -> str:
        return config.choose_identity(self.ai_identity, self.default_identity)

    @property
    def server_url(self) -> str | None:
        """The server in force, by the flag, the environment or the user's config."""
        from uams_hybrid.remote.address import server_url

        return None if self.is_local else server_url(self.server, self.uams_root)

    def scan_ahead(self) -> None:
        if self.server_url:
            return
        root = Root(self.uams_root)
        scan.start([f"{root.path}/{top}" for top in TOP_FOLDERS])

    @contextmanager
    def memory(self) -> Iterator[Memory]:
        with self.progress() as progress, self.open_memory(progress=progress) as memory:
            yield memory

    def open_memory(
        self, *, read_only: bool = False, progress: Progress = no_progress, for_agent: bool = False
    ) -> Memory:
        """Return the memory, or with a server its stand-in, whose results have only `to_json`."""

        def local() -> Memory:
            from uams_hybrid.memory import Memory

            memory = Memory.open(
                self.uams_root, identity=self.identity, read_only=read_only, progress=progress
            )
            if for_agent:
                memory.context.watch_files()
            return memory

        if not (url := self.server_url):
            return local()
        from uams_hybrid.remote.memory import RemoteMemory, RoutedMemory

        root = Root(self.uams_root)
        # A person who types --server means this very command. An agent was told it once, for all its work.
        if self.server and not for_agent and self.identity == config.DEFAULT_IDENTITY:
            return cast("Memory", RemoteMemory(url, root, self.identity, read_only=read_only))
        routed = RoutedMemory(url, root, self.identity, local, read_only=read_only, for_agent=for_agent)
        return cast("Memory", routed)

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        if not sys.stderr.isatty():
            yield no_progress
            return
        from uams_hybrid.cli.progress import ProgressBar

        bar = ProgressBar()
        try:
            yield bar.show
        finally:
            bar.close()


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        setattr(context.obj, option.name or "", value)


def _shared(flag: str, **details: Any) -> Callable[[Any], Any]:
    return click.option(flag, expose_value=False, callback=_remember, **details)


_SHARED_OPTIONS = (
    _shared(
        "--uams-root",
        type=FOLDER,
        metavar="DIR",
        help="The memory root. Default: UAMS_ROOT, your config, or ~/.uams.",
    ),
    _shared("--server", metavar="URL", help="Use a team's server. Default: UAMS_SERVER, or your config."),
    _shared("--ai-identity", metavar="NAME", help="Who is acting. Default: UAMS_AI_IDENTITY, or user."),
    _shared(
        "--format",
        type=Choice(["text", "json", "agent"]),
        help="Default: text on a terminal, else json.",
    ),
    _shared(
        "--budget",
        type=click.IntRange(min=SMALLEST_BUDGET),
        metavar="TOKENS",
        help="Limit for --format agent (2000).",
    ),
)


def shared_options(command: Command) -> Command:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


def parameter_for(argument: Argument) -> click.Parameter:
    """Return the option or positional argument by which a command takes an argument of an operation."""
    details: dict[str, Any] = {"metavar": argument.metavar, "required": argument.required}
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
    return parsing.Option(names, help=argument.help, heading=argument.heading, **details)


def project_options(function: Command) -> Command:
    """Give a command that is not in the table the options that name a project."""
    vars(function).setdefault("__click_params__", []).extend(map(parameter_for, reversed(PROJECT)))
    return function


def _locally(name: str, function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def run(invocation: Invocation, /, **options: Any) -> None:
        if invocation.server is not None:
            raise InvalidInputError(f"`uams {name}` works only on a root of this machine; leave out --server")
        invocation.is_local = True
        function(invocation, **options)

    return run


def command(name: str, **settings: Any) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command, such as "token list", that takes the shared options and gets the `Invocation` first."""
    words = name.split()

    def decorate(function: Callable[..., None]) -> click.Command:
        called = _locally(words[0], function) if words[0] in _LOCAL_COMMANDS else function
        return shared_options(
            click.command(words[-1], cls=parsing.Command, **settings)(click.pass_obj(called))
        )

    return decorate


def group(name: str, text: str, verbs: Sequence[click.Command]) -> click.Group:
    """Make a command that has verbs. The shared options may stand before a verb too."""
    return shared_options(parsing.Group(name, verbs, help=text))


def help_text(text: str, examples: Iterable[str]) -> str:
    """Return a command's help, with its examples in a block that click does not wrap."""
    return "\n".join([text, "", "\b", *(f"  uams {example}".rstrip() for example in examples)])
