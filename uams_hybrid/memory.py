"""The library's one entrance. The CLI, MCP, the hooks and the server are thin faces on it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Self

from uams_hybrid import config
from uams_hybrid.errors import UamsError
from uams_hybrid.facade.asking import Asking
from uams_hybrid.facade.finding import Finding
from uams_hybrid.facade.importing import Importing
from uams_hybrid.facade.saving import Saving
from uams_hybrid.facade.sharing import Sharing
from uams_hybrid.facade.tending import Tending
from uams_hybrid.facade.upkeep import Upkeep
from uams_hybrid.facade.working import Working
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store.projects import PathLike
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now

if TYPE_CHECKING:
    from uams_hybrid.store.scaffold import InitResult


class Memory(Asking, Finding, Saving, Importing, Working, Sharing, Tending, Upkeep):
    """A memory root, opened with `Memory.open`. Threads and processes may share one root freely.

    A project is named by `project_id`, or by any folder of it as `project_path` or `workspace_path`.
    Every error raised on purpose is a `UamsError`.
    """

    @classmethod
    def open(
        cls,
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        read_only: bool = False,
        progress: Progress = no_progress,
        clock: Callable[[], datetime] = utc_now,
    ) -> Self:
        """Open `root`; by default `UAMS_ROOT`, the root in the user's config, or `~/.uams`.

        A root that is named must exist. The default one appears on the first write.
        """
        found = Root(root)
        found.require()
        return cls(
            found, config.choose_identity(identity), read_only=read_only, progress=progress, clock=clock
        )

    @staticmethod
    def init(
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        force: bool = False,
        forwarders: bool = True,
        default: bool = False,
        git: bool = False,
    ) -> InitResult:
        """Create a root, or add what it lacks. `force` puts our forwarders in place of the kit's engine."""
        from uams_hybrid.changes.projects import follow_all
        from uams_hybrid.store.scaffold import init

        made = init(
            Root(root),
            config.choose_identity(identity),
            forwarders=forwarders,
            force=force,
            default=default,
            with_git=git,
        )
        # A root of format 1 knows its repositories by their paths alone.
        with suppress(UamsError):
            follow_all(Root(root))
        return made
