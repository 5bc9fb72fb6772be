"""The roots that questions are asked of, and the models that they share during a run."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from uams_hybrid.config import Settings, user_cache_folder
from uams_hybrid.entry import Entry
from uams_hybrid.errors import ModelError, StorageError
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import Store
from uams_hybrid.index.selection import default_user
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.index.semantic.engine import Engine
from uams_hybrid.memory import Memory, new_context
from uams_hybrid.result import Progress
from uams_hybrid.store import files
from uams_hybrid.store.lock import locked
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.protocol import Message
from uams_hybrid.store.root import Root
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.times import utc_now

Hits = list[tuple[str, float]]  # ids with their relevance, which is 1 for a system that has none

_BATCH = 256
_LOCK_WAIT_SECONDS = 60.0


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
        context = new_context(
            root,
            "eval",
            read_only=read_only,
            progress=progress,
            clock=lambda: self.now,
            transport=self.transport,
            logs_usage=False,
        )
        self.memory = Memory(context)

    def transport(self, request: Message, deadline: float) -> Message:
        return self.engine().handle(request)

    @contextmanager
    def at(self, time: datetime | None) -> Iterator[None]:
        """Set the clock to a question's own time, if it has one, while that question is asked."""
        usual, self.now = self.now, time or self.now
        try:
            yield
        finally:
            self.now = usual

    def search(
        self, text: str, limit: int, *, semantic: bool = False, rerank: bool = False, **more: Any
    ) -> Hits:
        """Search as `uams search` does, but raise ModelError where that would go on without a model."""
        result = self.memory.search(
            text, limit=limit, semantic=semantic, rerank=rerank, **more, **self.project._asdict()
        )
        if (semantic and result.mode != "hybrid") or (rerank and result.count and not result.reranked):
            raise ModelError("; ".join(result.warnings))
        return [(self.id_of(hit), hit.relevance) for hit in result]

    def current(self) -> tuple[list[Entry], list[str]]:
        """Return all that a search can find, whatever its tier, and the warnings of reading it."""
        read, user = self.memory.read(originals=True, **self.project._asdict()), default_user(self.root)
        return [one for one in read.entries if not user or one.user_id in (None, user)], list(read.warnings)

    def id_of(self, entry: Entry) -> str:
        return self.labelled_ids.get(entry.external_id, entry.entry_id)


@contextmanager
def throwaway_root(store: Store, engines: Engines, progress: Progress) -> Iterator[OpenRoot]:
    """Import a store into a new root in a temporary folder."""
    with scratch_folder() as folder:
        lines = folder / "memories.jsonl"
        with files.writing(lines), lines.open("w", encoding="utf-8") as file:
            file.writelines(
                json.dumps(item._asdict(), default=datetime.isoformat) + "\n" for item in store.items
            )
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
    """Open the user's root with an index in a temporary folder, so that no byte of it changes."""
    root = Root(options.root)
    root.require()
    with scratch_folder() as folder:
        root.index_elsewhere = folder
        opened = OpenRoot(root, engines, progress, read_only=True)
        opened.project = ProjectName(options.project_id, options.project_path, options.workspace_path)
        with opened.memory:
            yield opened


class Engines(ExitStack):
    """Starts an engine when a system first needs a model, and keeps it for all roots with those settings."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._started: dict[Settings, SharedEngine] = {}

    def __call__(self, settings: Settings) -> SharedEngine:
        if settings not in self._started:
            hub.require_embedder(settings)
            # The worker's output goes to a log. Here the libraries' bars would land on the user's terminal.
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
            folder, cache = self.enter_context(scratch_folder()), user_cache_folder() / "eval"
            # Runs may share the cache, but of two that create it at once one would take it for damaged.
            with locked(cache / "open.lock", _LOCK_WAIT_SECONDS):
                engine = SharedEngine(folder, settings, self._progress, shared_cache=cache / "vectors.sqlite")
            self._started[settings] = self.enter_context(closing(engine))
        return self._started[settings]


class SharedEngine(Engine):
    """The worker's engine, run in this process. A worker would load the models anew for each store."""

    def whole_text_scorer(self, texts: list[str], progress: Progress) -> Callable[[str], Vectors]:
        """Score by cosine, with one vector for each text, of as much of it as the model reads."""
        embedder = self._models.embedder
        batches = []
        for start in range(0, len(texts), _BATCH):
            progress("Embedding for the baseline", start, len(texts))
            batches.append(self._cache.vectors(embedder, texts[start : start + _BATCH]))
        vectors = np.concatenate(batches)
        return lambda question: vectors @ embedder.query(question)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        folder = TemporaryDirectory(prefix="uams-eval-", ignore_cleanup_errors=True)
    except OSError as error:
        raise StorageError(f"cannot make a temporary folder ({error}); set TMPDIR to one") from error
    with folder as name:
        yield Path(name)
