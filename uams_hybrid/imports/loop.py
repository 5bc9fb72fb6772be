"""The loop of every import, be it of memories, an export, UMP records or documents.

Sources are read one by one, and a bad one never stops the rest. What they hold is then stored in batches.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from uams_hybrid.changes import erase
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.projects import place_or_register
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import UamsError
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName, normalize_path
from uams_hybrid.store.trash import ErasedSentences, ErasedTexts

T = TypeVar("T")

BATCH_SIZE = 1000


def try_each(
    sources: Collection[T],
    take: Callable[[T], object],
    on_failure: Callable[[T, UamsError], None],
    *,
    catching: tuple[type[UamsError], ...] = (UamsError,),
    progress: Progress = no_progress,
    task: str = "Reading",
) -> int:
    """Call `take` for each source, pass its errors to `on_failure`, and return how many succeeded."""
    succeeded = 0
    for done, source in enumerate(sources):
        progress(task, done, len(sources))
        try:
            take(source)
            succeeded += 1
        except catching as error:
            on_failure(source, error)
    return succeeded


def store_in_batches(
    items: Collection[T],
    store: Callable[[list[T]], None],
    lock: Callable[[], AbstractContextManager[None]],
    progress: Progress = no_progress,
    *,
    size_of: Callable[[T], int] = lambda item: 1,
    batch_size: int = BATCH_SIZE,
) -> None:
    """Call `store` under the lock for each batch. In between, other agents can write."""
    total, done, size = sum(map(size_of, items)), 0, 0
    batch: list[T] = []
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= batch_size or done + size == total:
            progress("Importing", done, total)
            with lock():
                store(batch)
            batch, done, size = [], done + size, 0


def commit(editor: Editor, contents: Mapping[Path, bytes], events: Iterable[AuditEvent]) -> None:
    """Write files, audit that, and index them. The caller holds the lock."""
    editor.save(contents)
    editor.log(*events)
    editor.index.record([path.relative_to(editor.root.path).as_posix() for path in contents])


class Destination:
    """The root that an import goes into. In a preview it is only read, and need not exist."""

    def __init__(self, context: Context, *, is_preview: bool) -> None:
        self.editor = None if is_preview else editor_for(context)
        self.root, self.registry, self.identity = context.root, context.registry, context.identity
        self.now = self.editor.now if self.editor else context.clock()
        # The folders that a preview would have registered. Each serves as the id of its project.
        self.new_projects: set[str] = set()
        self._index = context.index if context.exists else None

    @cached_property
    def erased(self) -> ErasedTexts:
        return ErasedTexts.of(self.root.path)

    def read(self, request: Callable[[View], T], if_empty: T, *, scan_files: bool | None = False) -> T:
        """Run `request` on the index, or return `if_empty` if there is no root yet."""
        return self._index.read(request, scan_files=scan_files) if self._index else if_empty

    def entries(self, ids: Collection[str]) -> dict[str, Entry]:
        """Return the memories and tombstones with these ids. A memory wins over a tombstone beside it."""
        found: dict[int, Entry] = self.read(
            lambda view: view.entries(queries.rows_with_ids(view.catalog, ids)), {}
        )
        return {entry.entry_id: entry for entry in found.values()}

    def existing_ids(self, ids: list[str]) -> set[str]:
        return self.read(lambda view: queries.existing_ids(view.catalog, ids), set())

    def lock(self, *kit_lock: str) -> AbstractContextManager[None]:
        return self.root.changing(*kit_lock) if self.editor else nullcontext()

    def save(self, contents: Mapping[Path, bytes], outcomes: Sequence[tuple[str, Entry]]) -> None:
        """Write files, without the sentences that were erased here, and audit each entry's outcome."""
        if not (editor := self.editor):
            return
        if erased := ErasedSentences(self.root.path):
            ids = {entry.entry_id for _, entry in outcomes}
            contents = {
                path: erase.without_erased(path.relative_to(self.root.path).as_posix(), data, erased, ids)
                for path, data in contents.items()
            }
        commit(editor, contents, [editor.event("import", outcome, entry) for outcome, entry in outcomes])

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
            return place_or_register(self.editor, ProjectName(project_path=path))
        self.new_projects.add(str(top or path))
        return Place.active(str(top or path))
