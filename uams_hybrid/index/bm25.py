"""Open the BM25 index, which tantivy holds, and change it safely. `searcher.py` reads it."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import tantivy

from uams_hybrid.index import postings
from uams_hybrid.index.searcher import Bm25Error, Searcher, any_of, faults_as_bm25_errors
from uams_hybrid.store.files import write_file, write_pieces
from uams_hybrid.store.places import KB

_WRITER_HEAP_BYTES = 64_000_000
_SMALL_SEGMENT = 100  # passages
_MOST_SMALL_SEGMENTS = 4
_MEDIUM_SEGMENT = 1000
_MOST_DELETED = 0.002  # of a medium segment
# tantivy's files.
_META, _MANAGED = "meta.json", ".managed.json"
_SEGMENT_FILES = ("fast", "fieldnorm", "idx", "pos", "store", "term")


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
        self._parts = self._memories, self._documents

    def unmap_if_cut(self) -> None:
        for part in self._parts:
            part.unmap_if_cut()

    def last_commit(self) -> Commit:
        try:
            metas = [part.meta() for part in self._parts]
            segments = [segment for meta in metas for segment in meta["segments"]]
            return Commit(
                sum(meta["opstamp"] for meta in metas),
                sum(segment["max_doc"] for segment in segments),
                sum(map(_deleted, segments)),
            )
        except (KeyError, TypeError) as error:
            raise Bm25Error(str(error)) from error

    def searcher(self, generation: int) -> Searcher:
        return self._memories.searcher(generation, partial(self._documents.searcher, generation))

    def add(self, partition_key: str, documents: Iterable[tantivy.Document]) -> None:
        self._part_for(partition_key).add(documents)

    def copy_from(self, other: Self, rows: Set[int]) -> set[int]:
        """Add the passages that `other` has of these rows, and return the rows that it lacks."""
        copied = self._memories.copy_from(other._memories, rows)
        return set(rows) - copied - self._documents.copy_from(other._documents, rows)

    def remove(self, partition_key: str, row: int) -> None:
        self._part_for(partition_key).remove([row])

    def keep_only(self, rows: Set[int]) -> set[int]:
        """Remove every other row, and return those of `rows` that are lacking."""
        lacking = set(rows)
        for part in self._parts:
            lacking -= (own := part.rows())
            part.remove(own - rows)
        return lacking

    def commit(self) -> None:
        for part in self._parts:
            part.commit()

    def end_segment(self) -> None:
        self._memories.end_segment()

    def abandon(self) -> None:
        for part in self._parts:
            part.abandon()

    def _part_for(self, partition_key: str) -> "_Part":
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

    def meta(self) -> Any:
        """Return tantivy's record of its last commit. It lists the segments in the order of a searcher's."""
        try:
            with open(f"{self._folder}/{_META}", "rb", buffering=0) as file:
                return json.loads(file.read())
        except (OSError, ValueError) as error:
            raise Bm25Error(str(error)) from error

    def searcher(self, generation: int, documents: Callable[[], Searcher] | None = None) -> Searcher:
        if self._loaded is None or self._loaded[0] != generation:
            with faults_as_bm25_errors():
                self._index.reload()
                self._note_sizes()
                self._loaded = generation, Searcher(self._index.searcher(), documents)
        return self._loaded[1]

    @faults_as_bm25_errors()
    def rows(self) -> set[int]:
        self._index.reload()
        return {row for row, _ in _passages(self._index.searcher(), tantivy.Query.all_query())}

    @faults_as_bm25_errors()
    def add(self, documents: Iterable[tantivy.Document]) -> None:
        for document in documents:
            self._open_writer().add_document(document)

    @faults_as_bm25_errors()
    def remove(self, rows: Collection[int]) -> None:
        if rows:
            # Deleting by term would take a row for a signed number, and silently match nothing.
            self._open_writer().delete_documents_by_query(any_of(postings.ROW, list(rows)))

    @faults_as_bm25_errors()
    def copy_from(self, other: Self, rows: Set[int]) -> set[int]:
        """Fill an empty index with the passages of these rows, and return the rows that `other` has.

        A segment that holds nothing else, not even a deleted passage, is taken over as it is.
        """
        meta = other.meta()
        other._index.reload()
        source = other._index.searcher()
        segments = meta["segments"] if other.meta() == meta else []  # or else they may not be the searcher's
        held, wanted = set(), defaultdict(list)
        for row, address in _passages(source, tantivy.Query.all_query()):
            held.add(row)
            if row in rows:
                wanted[address.segment_ord].append(address)
        for number, segment in enumerate(segments):
            is_whole = not segment["deletes"] and len(wanted[number]) == segment["max_doc"]
            if is_whole and self._adopt(other._folder, segment):
                del wanted[number]
        for addresses in wanted.values():
            self._add_again(source, addresses)
            self.end_segment()
        return held

    @faults_as_bm25_errors()
    def commit(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.commit()
            self._merging = writer

    def end_segment(self) -> None:
        self.commit()
        self.abandon()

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
            index = self._index_to_write()
            self._writer = index.writer(_WRITER_HEAP_BYTES, num_threads=1)
            # Files left by a killed writer would block every later commit.
            self._writer.garbage_collect_files()
            self._join_small_segments(index.searcher())
        return self._writer

    def _join_small_segments(self, searcher: tantivy.Searcher) -> None:
        """Each commit adds one. At eight, tantivy would merge them with any of up to 17,000 passages."""
        small = [(at, one["max_doc"]) for at, one in enumerate(self.meta()["segments"]) if _is_to_join(one)]
        if len(small) >= _MOST_SMALL_SEGMENTS:
            addresses = [tantivy.DocAddress(number, at) for number, size in small for at in range(size)]
            rows = list(set(cast("list[int]", searcher.fast_field_values(postings.ROW, addresses))))
            self.remove(rows)
            self._add_again(
                searcher, [address for _, address in _passages(searcher, any_of(postings.ROW, rows))]
            )

    def _add_again(self, source: tantivy.Searcher, addresses: list[tantivy.DocAddress]) -> None:
        # In the order in which they lie, since they are compressed in blocks.
        self.add(map(source.doc, sorted(addresses, key=lambda one: (one.segment_ord, one.doc))))

    def _adopt(self, source: Path, segment: Any) -> bool:
        """Copy a segment into this index, which must not be open yet. Fail if a merge has removed it."""
        names = [f"{segment['segment_id'].replace('-', '')}.{suffix}" for suffix in _SEGMENT_FILES]
        try:
            # tantivy removes only the files that it has listed, once they are of no more use.
            listed = json.loads((self._folder / _MANAGED).read_bytes())
            write_file(self._folder / _MANAGED, json.dumps([*listed, *names]).encode())
            for name in names:
                with open(source / name, "rb") as file:
                    write_pieces(self._folder / name, iter(partial(file.read, 1 << 20), b""))
        except OSError:
            return False
        meta = self.meta()
        meta["segments"].append(segment)
        write_file(self._folder / _META, json.dumps(meta).encode())
        return True


class _PartInMemory(_Part):
    """A part with no files, which counts its own commits."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        super().__init__(folder, create=False)
        self._opened = tantivy.Index(postings.SCHEMA)
        self._opened.config_reader(reload_policy="manual")
        self._commits = 0

    def meta(self) -> Any:
        return {"opstamp": self._commits, "segments": []}

    def _index_to_write(self) -> tantivy.Index:
        return self._index

    def commit(self) -> None:
        self._commits += self._writer is not None
        super().commit()


def _deleted(segment: Any) -> int:
    return int(segment["deletes"]["num_deleted_docs"]) if segment["deletes"] else 0


def _is_to_join(segment: Any) -> bool:
    """Deleted passages count in the statistics, and in a small store a few of them change the ranking."""
    size: int = segment["max_doc"]
    return size < _SMALL_SEGMENT or (size < _MEDIUM_SEGMENT and _deleted(segment) > _MOST_DELETED * size)


def _passages(searcher: tantivy.Searcher, query: tantivy.Query) -> Iterator[tuple[int, tantivy.DocAddress]]:
    """Return the row and address of each passage that matches."""
    addresses = [address for _, address in searcher.search(query, searcher.num_docs or 1, count=False).hits]
    return zip(cast("list[int]", searcher.fast_field_values(postings.ROW, addresses)), addresses, strict=True)


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0
