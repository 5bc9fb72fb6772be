"""One run of the command: what the shared options said, the memory that they name, and its output."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, cast

from uams_hybrid import config
from uams_hybrid.arguments import INTEGER, Argument
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Progress, Result, as_json_text, no_progress, with_detail
from uams_hybrid.store.root import Root
from uams_hybrid.text.terminal import harmless
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    import rich.progress

    from uams_hybrid.memory import Memory

Fields = dict[str, Any]
# It words the JSON of a result for a person, as one text or line by line.
Report = Callable[[Fields], str | Iterable[str]]

SHARED_OPTIONS = (
    Argument(
        "uams_root",
        "The memory root. Default: UAMS_ROOT, your config, or ~/.uams.",
        metavar="DIR",
        completion="dir",
    ),
    Argument("server", "Use a team's server. Default: UAMS_SERVER, or your config.", metavar="URL"),
    Argument("ai_identity", "Who is acting. Default: UAMS_AI_IDENTITY, or user.", metavar="NAME"),
    Argument("format", "Default: text on a terminal, else json.", choices=("text", "json", "agent")),
    Argument("budget", "Limit for --format agent (2000).", INTEGER, "TOKENS"),
)
_PATIENCE_SECONDS = 0.3
_REDRAW_SECONDS = 0.05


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

    def take(self, name: str, value: Any) -> None:
        """Take the value of a shared option, if it was given."""
        if name == "budget" and value is not None and value < SMALLEST_BUDGET:
            raise InvalidInputError(f"--budget must be at least {SMALLEST_BUDGET}")
        if value is not None:
            setattr(self, name, value)

    @property
    def identity(self) -> str:
        return config.choose_identity(self.ai_identity, self.default_identity)

    @property
    def server_url(self) -> str | None:
        """The server in force, by the flag, the environment or the user's config."""
        from uams_hybrid.remote.address import server_url

        return None if self.is_local else server_url(self.server, self.uams_root)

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
        with ExitStack() as stack:
            yield _ProgressBar(stack).show if sys.stderr.isatty() else no_progress

    def show(self, result: Result, report: Report) -> None:
        if self.format != "text":
            self.show_data(result)
            return
        fields = result.to_json()
        warn(*fields.get("warnings", ()))
        text = report(fields)
        print(harmless(text if isinstance(text, str) else "\n".join(text)))

    def show_data(self, result: Result, detail: str | None = None) -> None:
        """Print a result for a program or a model. With no `detail`, JSON has everything."""
        if self.format == "json":
            print(harmless(as_json_text(with_detail(result.to_json(), detail))))
        else:
            from uams_hybrid.agent_format import render

            print(render(result.to_json(), detail, self.budget))


def warn(*warnings: str) -> None:
    for warning in warnings:
        print(f"warning: {harmless(warning)}", file=sys.stderr)


class _ProgressBar:
    """Appears only once work has gone on for a moment, so quick commands never import rich."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS
        self._bar: rich.progress.Progress | None = None

    def show(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        bar = self._bar = self._bar or self._stack.enter_context(_new_bar())
        if not bar.tasks or bar.tasks[0].description != task:
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task(task, total=total or None, completed=done)
        bar.update(bar.task_ids[0], completed=done, total=total or None)


def _new_bar() -> rich.progress.Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )
