"""The options that several commands share, and the state that they set."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from uams_hybrid import config
from uams_hybrid.cli import parsing
from uams_hybrid.cli.parsing import FOLDER, Choice
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import SCOPES, SMALLEST_BUDGET, SNAPSHOT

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
        scan.start([f"{root.path}/{top}" for top in TOP_FOLDERS], root.settings.scan_up_to)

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

            return Memory.open(self.uams_root, identity=self.identity, read_only=read_only, progress=progress)

        if not (url := self.server_url):
            return local()
        from uams_hybrid.remote.memory import RemoteMemory
        from uams_hybrid.remote.routing import RoutedMemory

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
        from uams_hybrid.cli.progress_bar import ProgressBar

        bar = ProgressBar()
        try:
            yield bar.show
        finally:
            bar.close()


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        setattr(context.obj, option.name or "", value)


def _shared(flag: str, **details: Any) -> Callable[[Any], Any]:
    return click.option(flag, expose_value=False, callback=_remember, **details)


shared_options = combined(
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

project_options = combined(
    click.option("--project-id", metavar="ID", help="A registered project; wins over the paths."),
    click.option(
        "--project-path", type=FOLDER, metavar="DIR", help="Any folder or git worktree of the project."
    ),
    click.option(
        "--workspace-path", type=FOLDER, metavar="DIR", help="The same, or an alias of the project."
    ),
)

history_options = combined(
    click.option("--as-of", metavar="TIME", help="Show what was current at this time."),
    click.option("--include-archived", is_flag=True, help="Also the project's archive."),
    click.option("--include-superseded", is_flag=True, help="Also entries that were replaced."),
    click.option("--include-expired", is_flag=True, help="Also entries past their --valid-until."),
)

detail_option = click.option(
    "--detail",
    type=Choice(["simple", "detail"]),
    help="simple: the gist. detail: every field and the body.",
)


def scope_option(*without: str) -> Callable[[Command], Command]:
    scopes = [scope for scope in SCOPES if scope not in without]
    snapshot = f", {SNAPSHOT}" if SNAPSHOT in scopes else ""
    archive = ", project-archive" if "project-archive" in scopes else ""
    return click.option(
        "--scope",
        type=Choice(scopes),
        metavar="SCOPE",
        help=f"global, project-active{archive}{snapshot}. Default: global and the current project.",
    )


global_option = click.option(
    "--global", "is_global", is_flag=True, help="For all projects, not the current one."
)

all_users_option = click.option("--all-users", is_flag=True, help="Ignore the default person of uams.toml.")
hard_option = click.option("--hard", is_flag=True, help="Erase the text everywhere. This cannot be undone.")

paging_options = combined(
    click.option("--limit", default=20, metavar="N", show_default=True, help="The most to show."),
    click.option("--offset", default=0, metavar="N", help="Skip this many first."),
)

entry_options = combined(
    click.option("--tag", "tags", multiple=True, help="A word to filter by; repeatable."),
    click.option("--valid-until", metavar="TIME", help="Hide it from this time on."),
    click.option(
        "--supersedes", metavar="ID", multiple=True, help="An entry that this one replaces; repeatable."
    ),
    click.option("--user-id", metavar="ID", help="The person that it is about."),
)


def _locally(name: str, function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def run(invocation: Invocation, /, **options: Any) -> None:
        if invocation.server is not None:
            raise InvalidInputError(f"`uams {name}` works only on a root of this machine; leave out --server")
        invocation.is_local = True
        function(invocation, **options)

    return run


def command(name: str, parent: click.Group | None = None) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command that takes the shared options too, and gets the `Invocation` first."""

    def decorate(function: Callable[..., None]) -> click.Command:
        top = parent.name if parent else name
        called = _locally(top, function) if top in _LOCAL_COMMANDS else function
        return shared_options((parent or click).command(name, cls=parsing.Command)(click.pass_obj(called)))

    return decorate


def group(name: str) -> Callable[[Callable[..., None]], click.Group]:
    """Make a command that has verbs. The shared options may stand before a verb too."""
    return lambda function: click.group(name, cls=parsing.Group)(shared_options(function))
