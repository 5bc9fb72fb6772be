"""Open the BM25 index, which tantivy holds, and change it safely. `searcher.py` reads it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import tantivy

from uams_hybrid.entry import Entry
from uams_hybrid.index import postings
from uams_hybrid.index.searcher import Bm25Error, Searcher, faults_as_bm25_errors
from uams_hybrid.store.places import KB

_WRITER_HEAP_BYTES = 64_000_000


class Commit(NamedTuple):
    generation: int
    passages: int
    deleted: int


class Bm25Index:
    """Two tantivy indexes. Documents have their own, or their words would change how memories rank."""

    def __init__(self, folder: Path, *, create: bool = False, in_memory: bool = False) -> None:
        part = _PartInMemory if in_memory else _Part
        self._memories = part(folder, create=create)
        self._documents = part(folder.with_name(f"{folder.name}-{KB}"), create=create)

    def unmap_if_cut(self) -> None:
        self._memories.unmap_if_cut()
        self._documents.unmap_if_cut()

    def last_commit(self) -> Commit:
        commits = self._memories.last_commit(), self._documents.last_commit()
        return Commit(*map(sum, zip(*commits, strict=True)))

    def searcher(self, generation: int) -> Searcher:
        return self._memories.searcher(generation, partial(self._documents.searcher, generation))

    def add(self, row: int, entry: Entry, passages: list[postings.Passage] | None = None) -> None:
        self._part_for(entry.layer).add(
            postings.documents(row, entry, passages or postings.passages_of(entry))
        )

    def copy_from(self, other: Bm25Index, rows: Set[int]) -> set[int]:
        """Add the passages that `other` has of these rows, and return the rows that it lacks."""
        copied = self._memories.copy_from(other._memories, rows)
        return set(rows) - copied - self._documents.copy_from(other._documents, rows)

    def remove(self, row: int, partition_key: str) -> None:
        self._part_for(partition_key).remove(row)

    def keep_only(self, rows: Set[int]) -> set[int]:
        """Remove every other row, and return those of `rows` that are lacking."""
        searcher = self.searcher(self.last_commit().generation)
        present, of_documents = searcher.rows(), searcher.of_documents().rows()
        for row in present - rows:
            self._memories.remove(row)
            if row in of_documents:
                self._documents.remove(row)
        return set(rows) - present

    def commit(self) -> int | None:
        """Publish the changes and return the new generation, or None if there were none."""
        changed = [part.commit() for part in (self._memories, self._documents)]
        return self.last_commit().generation if any(changed) else None

    def abandon(self) -> None:
        self._memories.abandon()
        self._documents.abandon()

    def _part_for(self, partition_key: str) -> _Part:
        return self._documents if partition_key.startswith(f"{KB}/") else self._memories


class _Part:
    """One tantivy index, opened when it is first needed."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self._folder = folder
        self._opened: tantivy.Index | None = None
        # The mapped files' sizes, noted only from the second request on, so a single command need not.
        self._sizes: dict[str, int] | None = None
        self._loaded: tuple[int, Searcher] | None = None
        self._writer: tantivy.IndexWriter | None = None
        self._merging: tantivy.IndexWriter | None = None
        if create:
            with faults_as_bm25_errors():
                folder.mkdir()
                tantivy.Index(postings.SCHEMA, str(folder))

    @property
    def _index(self) -> tantivy.Index:
        if self._opened is None:
            self._opened = tantivy.Index.open(str(self._folder))
            self._opened.config_reader(reload_policy="manual")
            self._note_sizes()
        return self._opened

    def unmap_if_cut(self) -> None:
        """Close the index if a file shrank: reading it kills the process, opening it anew only raises."""
        if self._sizes is None or any(_size(path) < size for path, size in self._sizes.items()):
            self._opened, self._loaded, self._sizes = None, None, {}

    def _note_sizes(self) -> None:
        if self._sizes is not None:
            self._sizes = {}
            with suppress(OSError):
                for name in os.listdir(self._folder):
                    if not name.endswith((".json", ".lock")):
                        path = f"{self._folder}/{name}"
                        self._sizes[path] = _size(path)

    def last_commit(self) -> Commit:
        try:
            meta = json.loads((self._folder / "meta.json").read_bytes())
            segments = meta["segments"]
            deleted = sum(
                segment["deletes"]["num_deleted_docs"] for segment in segments if segment["deletes"]
            )
            return Commit(meta["opstamp"], sum(segment["max_doc"] for segment in segments), deleted)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Bm25Error(str(error)) from error

    def searcher(self, generation: int, documents: Callable[[], Searcher] | None = None) -> Searcher:
        if self._loaded is None or self._loaded[0] != generation:
            with faults_as_bm25_errors():
                self._index.reload()
                self._note_sizes()
                self._loaded = generation, Searcher(self._index.searcher(), documents)
        return self._loaded[1]

    def add(self, documents: Iterable[tantivy.Document]) -> None:
        with faults_as_bm25_errors():
            for document in documents:
                self._open_writer().add_document(document)

    @faults_as_bm25_errors()
    def copy_from(self, other: _Part, rows: Set[int]) -> set[int]:
        other._index.reload()
        source = other._index.searcher()
        hits = source.search(tantivy.Query.all_query(), source.num_docs or 1, count=False).hits
        # In the order in which they lie, since they are compressed in blocks.
        addresses = sorted((address for _, address in hits), key=lambda one: (one.segment_ord, one.doc))
        held = cast("list[int]", source.fast_field_values(postings.ROW, addresses))
        self.add(source.doc(address) for row, address in zip(held, addresses, strict=True) if row in rows)
        return set(held)

    def remove(self, row: int) -> None:
        with faults_as_bm25_errors():
            # Deleting by term would take the row for a signed number, and silently match nothing.
            passages = tantivy.Query.term_query(postings.SCHEMA, postings.ROW, row, index_option="basic")
            self._open_writer().delete_documents_by_query(passages)

    def commit(self) -> bool:
        """Publish the changes, and tell whether there were any."""
        writer, self._writer = self._writer, None
        if writer is None:
            return False
        with faults_as_bm25_errors():
            writer.commit()
        self._merging = writer
        return True

    def abandon(self) -> None:
        """Drop any changes that were not committed, and with them tantivy's own lock.

        Small segments would pile up if their merges were cut short. Waiting only now holds up no reader.
        """
        merging, self._writer, self._merging = self._merging, None, None
        if merging:
            with faults_as_bm25_errors():
                merging.wait_merging_threads()

    def _index_to_write(self) -> tantivy.Index:
        """Open it anew: tantivy would write back its old list of files, and never remove others' files."""
        index = tantivy.Index.open(str(self._folder))
        index.config_reader(reload_policy="manual")
        return index

    def _open_writer(self) -> tantivy.IndexWriter:
        if self._writer is None:
            self._writer = self._index_to_write().writer(_WRITER_HEAP_BYTES, num_threads=1)
            # Files left by a killed writer would block every later commit.
            self._writer.garbage_collect_files()
        return self._writer


class _PartInMemory(_Part):
    """A part with no files, which counts its own commits."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        super().__init__(folder, create=False)
        self._opened = tantivy.Index(postings.SCHEMA)
        self._opened.config_reader(reload_policy="manual")
        self._commits = 0

    def last_commit(self) -> Commit:
        return Commit(self._commits, passages=0, deleted=0)

    def _index_to_write(self) -> tantivy.Index:
        return self._index

    def commit(self) -> bool:
        has_changed = super().commit()
        self._commits += has_changed
        return has_changed


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0
