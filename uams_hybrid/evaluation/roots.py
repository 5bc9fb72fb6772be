"""JOINED"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from uams_hybrid.config import Settings
from uams_hybrid.entry import Entry
from uams_hybrid.errors import StorageError
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import Item, Store
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.client import Message
from uams_hybrid.memory import Memory
from uams_hybrid.result import Progress
from uams_hybrid.store import files
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.root import Root
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.times import utc_now

if TYPE_CHECKING:
    from uams_hybrid.evaluation.models import SharedEngine

# JOINED: Temporary folders.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        folder = TemporaryDirectory(prefix="uams-eval-", ignore_cleanup_errors=True)
    except OSError as error:
        raise StorageError(f"cannot make a temporary folder ({error}); set TMPDIR to one") from error
    with folder as name:
        yield Path(name)


# JOINED: The engines of a run, started only if a system needs a model.


class Engines(ExitStack):
    """One engine serves all stores, unless the user's own root names other models."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._started: dict[Settings, SharedEngine] = {}

    def __call__(self, settings: Settings) -> SharedEngine:
        if settings not in self._started:
            hub.require()
            from uams_hybrid.evaluation.models import SharedEngine

            engine = SharedEngine(self.enter_context(scratch_folder()), settings, self._progress)
            self._started[settings] = self.enter_context(closing(engine))
        return self._started[settings]


# JOINED: The roots that questions are asked of: a throwaway one for each store, or the user's own, untouched.


class OpenRoot:
    """A root whose clock can be set, and whose entries go by the ids that the labels use."""

    def __init__(self, root: Root, engines: Engines, progress: Progress, *, read_only: bool) -> None:
        # A search that stopped waiting for the model would be measured on half of the vectors.
        root.settings = root.settings._replace(wait_seconds=math.inf)
        self.root = root
        self.engine = partial(engines, root.settings)
        self.now = utc_now()
        self.project = ProjectName(None, None, None)
        self.labelled_ids: dict[str | None, str] = {}
        self.memory = Memory(
            root,
            "eval",
            read_only=read_only,
            progress=progress,
            clock=lambda: self.now,
            transport=self.transport,
            logs_usage=False,
        )

    def transport(self, request: Message, deadline: float) -> Message:
        return self.engine().handle(request)

    def id_of(self, entry: Entry) -> str:
        return self.labelled_ids.get(entry.external_id, entry.entry_id)


@contextmanager
def throwaway_root(store: Store, engines: Engines, progress: Progress) -> Iterator[OpenRoot]:
    with scratch_folder() as folder:
        lines = folder / "memories.jsonl"
        with files.writing(lines), lines.open("w", encoding="utf-8") as file:
            file.writelines(map(_line, store.items))
        Memory.init(folder / "root", identity="eval", forwarders=False)
        opened = OpenRoot(Root(folder / "root"), engines, progress, read_only=False)
        opened.now = store.latest or opened.now
        opened.labelled_ids = {mask_credentials(item.id): item.id for item in store.items}
        with opened.memory as memory:
            # Entry ids derive from the source and break ties, so it must not be the temporary path.
            memory.import_files(lines, source="eval")
            yield opened


@contextmanager
def own_root(options: Options, engines: Engines, progress: Progress) -> Iterator[OpenRoot]:
    root = Root(options.root)
    root.require()
    with scratch_folder() as folder:
        root.index_elsewhere = folder
        opened = OpenRoot(root, engines, progress, read_only=True)
        opened.project = ProjectName(options.project_id, options.project_path, options.workspace_path)
        with opened.memory:
            yield opened


def _line(item: Item) -> str:
    return json.dumps(item._asdict(), default=datetime.isoformat) + "\n"
