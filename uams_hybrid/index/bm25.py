"""The BM25 index on disk: opening tantivy, and changing it safely."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

import tantivy

from uams_hybrid.entry import Entry
from uams_hybrid.index import postings
from uams_hybrid.index.faults import Bm25Error, faults_as_bm25_errors

_WRITER_HEAP_BYTES = 64_000_000


class Commit(NamedTuple):
    generation: int
    passages: int
    deleted: int


class Bm25Index:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self._folder = folder
        with faults_as_bm25_errors():
            if create:
                folder.mkdir()
                self._index = tantivy.Index(postings.SCHEMA, str(folder))
            else:
                self._index = tantivy.Index.open(str(folder))
            self._index.config_reader(reload_policy="manual")
        self._loaded: tuple[int, postings.Searcher] | None = None
        self._writer: tantivy.IndexWriter | None = None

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

    def searcher(self, generation: int) -> postings.Searcher:
        if self._loaded is None or self._loaded[0] != generation:
            with faults_as_bm25_errors():
                self._index.reload()
                self._loaded = generation, postings.Searcher(self._index.searcher())
        return self._loaded[1]

    def add(self, row: int, entry: Entry) -> None:
        documents = postings.documents(row, entry)
        with faults_as_bm25_errors():
            for document in documents:
                self._open_writer().add_document(document)

    def remove(self, row: int) -> None:
        with faults_as_bm25_errors():
            # Deleting by term would take the row for a signed number, and silently match nothing.
            passages = tantivy.Query.term_query(postings.SCHEMA, postings.ROW, row, index_option="basic")
            self._open_writer().delete_documents_by_query(passages)

    def commit(self) -> int | None:
        """Publish the changes and return the new generation, or None if there were none."""
        writer, self._writer = self._writer, None
        if writer is None:
            return None
        with faults_as_bm25_errors():
            generation = writer.commit()
            # Without this, small segments pile up.
            writer.wait_merging_threads()
        return generation

    def abandon(self) -> None:
        """Drop any changes that were not committed, and with them tantivy's own lock."""
        self._writer = None

    def _open_writer(self) -> tantivy.IndexWriter:
        if self._writer is None:
            self._writer = self._index.writer(_WRITER_HEAP_BYTES, num_threads=1)
            # Files left by a killed writer would block every later commit.
            self._writer.garbage_collect_files()
        return self._writer
