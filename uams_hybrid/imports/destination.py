"""The root that an import goes into. In a preview it is only read, and need not exist."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from uams_hybrid.changes import echoes
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import place_registering
from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.index import Index
from uams_hybrid.index.view import View
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName, Registry, normalize_path
from uams_hybrid.store.root import Root
from uams_hybrid.store.trash import ErasedSentences, ErasedTexts

T = TypeVar("T")

# The lock is released between batches, so that other agents can write during a long import.
BATCH = 1000


@dataclass
class Destination:
    root: Root
    index: Index | None
    registry: Callable[[], Registry]
    identity: str
    now: datetime
    editor: Editor | None  # None in a preview
    # The folders that a preview would have registered. Each stands in for the id of its project.
    new_projects: set[str] = field(default_factory=set)

    @cached_property
    def erased(self) -> ErasedTexts:
        return ErasedTexts.of(self.root.path)

    def read(self, request: Callable[[View], T], if_empty: T, *, scan_files: bool | None = False) -> T:
        return self.index.read(request, scan_files=scan_files) if self.index else if_empty

    def known(self, ids: Collection[str]) -> dict[str, Entry]:
        """Return the memories and tombstones with these ids."""

        def find(view: View) -> dict[str, Entry]:
            # Tombstones sort first, so a memory beside one wins.
            rows = view.catalog.column(
                f"SELECT row FROM memories WHERE entry_id {IN_LIST} ORDER BY shelf", json.dumps(list(ids))
            )
            return {entry.entry_id: entry for entry in view.entries(rows).values()}

        return self.read(find, {})

    def changing(self, *kit_lock: str) -> AbstractContextManager[None]:
        return self.root.changing(*kit_lock) if self.editor else nullcontext()

    def save(self, contents: Mapping[Path, bytes], outcomes: Sequence[tuple[str, Entry]]) -> None:
        if editor := self.editor:
            if erased := ErasedSentences(self.root.path):
                ids = {entry.entry_id for _, entry in outcomes}
                contents = {
                    path: echoes.without_erased(
                        path.relative_to(self.root.path).as_posix(), data, erased, ids
                    )
                    for path, data in contents.items()
                }
            editor.save(contents)
            editor.log(*(editor.event("import", outcome, entry) for outcome, entry in outcomes))
            editor.index.record([path.relative_to(self.root.path).as_posix() for path in contents])

    def place(self, name: ProjectName) -> Place:
        if self.editor:
            return self.editor.place(name)
        project = self.registry().resolve(name)
        return Place.active(project.project_id if project else None)

    def place_of_folder(self, folder: str, *, even_without_git: bool) -> Place:
        """Return the place of the project that holds `folder`, which becomes one if it is a repository."""
        path = Path(normalize_path(folder))
        if project := self.registry().containing(path.as_posix()):
            return self.place(ProjectName(project.project_id))
        home, checkout = Path.home().resolve(), checkout_of(path)
        top = checkout.main_top if checkout and not home.is_relative_to(checkout.main_top) else None
        if top is None and (outer := [new for new in self.new_projects if path.is_relative_to(new)]):
            return Place.active(max(outer, key=len))
        if home.is_relative_to(top or path) or not (top or even_without_git):
            return Place.active(None)
        if self.editor:
            return place_registering(self.editor, ProjectName(project_path=path))
        self.new_projects.add(str(top or path))
        return Place.active(str(top or path))
