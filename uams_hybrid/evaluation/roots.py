"""The roots that questions are asked of: a throwaway one for each store, or the user's own, untouched."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.entry import Entry
from uams_hybrid.evaluation.engines import Engines
from uams_hybrid.evaluation.options import Options
from uams_hybrid.evaluation.scratch import scratch_folder
from uams_hybrid.evaluation.sets import Item, Store
from uams_hybrid.index.semantic.session import Message
from uams_hybrid.memory import Memory
from uams_hybrid.progress import Progress
from uams_hybrid.store import files
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now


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
