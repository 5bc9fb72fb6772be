"""Bring the catalog and BM25 in line with the files. Whoever calls this holds the lock."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from pathlib import Path

from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import IN_LIST, Catalog, File
from uams_hybrid.index.passages import Passages, documents, passages_of
from uams_hybrid.index.preparing import Content, Job, Prepared, Preparer
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import SESSIONS, TOP_FOLDERS
from uams_hybrid.times import local_zone

_TABLES_BY_FILE = ("digest_lines", "documents", "path_ids", "local_times")
_TABLES_BY_ROW = ("records", "annotations", "supersessions", "sections", "memories")
_ID_IS_TAKEN = """
SELECT 1 FROM live WHERE entry_id = ?1 AND file != ?2 AND file NOT IN (SELECT file FROM path_ids)
UNION ALL SELECT 1 FROM supersessions WHERE old_id = ?1 AND is_named
"""


class Updater:
    def __init__(
        self, root: Path, catalog: Catalog, bm25: Bm25Index, preparer: Preparer, progress: Progress
    ) -> None:
        self._root = root
        self._catalog = catalog
        self._bm25 = bm25
        self._preparer = preparer
        self._progress = progress
        self._is_filling = False
        self._changed_ids: set[str] = set()  # of the memories that came, and of the notes that they supersede

    def fill(self) -> None:
        """Index all files in an empty build, which nobody reads yet."""
        self._is_filling = True
        self.update_folders(TOP_FOLDERS)

    def update_folders(self, folders: Collection[str], passed_over: Set[str] = frozenset()) -> None:
        """Index every change in `folders`, and in any new folder below them."""
        with self._committing():
            known = self._catalog.folders()
            waiting, changed, missing = list(folders), [], []
            while waiting:
                folder = waiting.pop()
                listing = self._list_folder(folder)
                if listing is None:
                    continue
                files = {f"{folder}/{name}": fingerprint for name, fingerprint in listing.files.items()}
                found = self._catalog.query(
                    "SELECT path, fingerprint FROM files WHERE folder = ?", os.fsencode(folder)
                )
                indexed = {os.fsdecode(path): fingerprint for path, fingerprint in found}
                changed += [path for path in files if files[path] != indexed.get(path)]
                for path in indexed.keys() - files.keys() - passed_over:
                    self._drop_file(path)
                waiting += {f"{folder}/{name}" for name in listing.folders} - known.keys()
                if listing.stamp == scan.ABSENT and folder not in TOP_FOLDERS:
                    missing.append(folder)
            self._update_all(sorted(set(changed) - passed_over), self._progress)
            for folder in missing:
                self._catalog.query("DELETE FROM folders WHERE path = ?", os.fsencode(folder))
                self._set_problems(folder, [])

    def update_files(self, paths: Collection[str], *, ours: bool) -> None:
        """Index these files without listing their folders. `ours` says that nothing else there changed."""
        with self._committing():
            self._update_all(list(dict.fromkeys(paths)), no_progress)
            for folder in {path.rpartition("/")[0] for path in paths} if ours else ():
                self._put_folder(folder, scan.fingerprint_at(f"{self._root}/{folder}"))

    def copy_from(self, catalog_path: Path, bm25: Bm25Index) -> None:
        """Fill an empty index with what another one holds, and nothing of what was deleted from it."""
        self._catalog.copy_from(catalog_path)
        self._note_generation()
        with self._committing():
            # A row stands for one text for ever, so it does no harm if a writer came in between.
            self._add_to_bm25(self._bm25.copy_from(bm25, set(self._catalog.searchable_rows())))

    @contextmanager
    def _committing(self) -> Iterator[None]:
        """Commit BM25, then the catalog with BM25's generation: a crash in between leaves them unequal."""
        try:
            with self._catalog.transaction(write=True):
                self._roll_back_bm25()
                yield
                for path in self._notes_with_wrong_ids():
                    self._store(path, self._preparer.prepare(self._job_for(path)._replace(digest=b"")))
                self._bm25.commit()
                self._note_generation()
        finally:
            self._bm25.abandon()

    def _roll_back_bm25(self) -> None:
        """After a crash between the commits, take BM25 back to the catalog. The files are read again."""
        generation = self._bm25.last_commit().generation
        if generation < self._catalog.generation:
            raise Bm25Error("the BM25 index is older than its catalog")
        if generation > self._catalog.generation:
            self._add_to_bm25(self._bm25.keep_only(set(self._catalog.searchable_rows())))

    def _note_generation(self) -> None:
        self._catalog.query("UPDATE state SET generation = ?", self._bm25.last_commit().generation)

    def _add_to_bm25(self, rows: Collection[int]) -> None:
        for row, entry in self._catalog.entries(rows).items():
            self._add_passages(row, passages_of(entry))

    def _add_passages(self, row: int, passages: Passages) -> None:
        self._bm25.add(passages.partitions[0], documents(row, passages))

    def _list_folder(self, folder: str) -> scan.Listing | None:
        """List and record a folder. One that cannot be read gives None, and keeps what it had."""
        location = f"{self._root}/{folder}"
        try:
            listing = scan.list_folder(location)
        except (FileNotFoundError, NotADirectoryError):
            listing = scan.Listing(scan.ABSENT, {}, [], [])
        except OSError as error:
            self._put_folder(folder, scan.fingerprint_at(location), readable=False)
            self._set_problems(folder, [("unreadable", f"cannot be read: {error.strerror}")])
            return None
        self._put_folder(folder, listing.stamp)
        links = [("link", f"holds the link {name!r}, which is not followed") for name in listing.links]
        self._set_problems(folder, links)
        return listing

    def _update_all(self, paths: Sequence[str], progress: Progress) -> None:
        with closing(self._preparer.prepare_all(paths, self._job_for)) as results:
            for done, (path, prepared) in enumerate(zip(paths, results, strict=True)):
                progress("Indexing", done, len(paths))
                if self._is_filling and path.startswith(f"{SESSIONS}/"):
                    # The turns start a segment of their own, which erasing a note then need not rewrite.
                    self._is_filling = False
                    self._bm25.end_segment()
                self._store(path, prepared)

    def _job_for(self, path: str) -> Job:
        if (old := self._catalog.file(path)) is None:
            return Job(path)
        in_other_zone = self._catalog.query(
            "SELECT 1 FROM local_times WHERE file = ? AND zone != ?", old.file, local_zone()
        )
        return Job(
            path, b"" if in_other_zone else old.digest, [record for _, record in self._records_in(old.file)]
        )

    def _store(self, path: str, prepared: Prepared | OSError) -> None:
        old = self._catalog.file(path)
        # A note that has no id of its own gets the first free id that its path gives.
        path_id = prepared.content.path_id if isinstance(prepared, Prepared) and prepared.content else None
        own_id = path_id and self._free_id(old.file if old else 0, path_id)
        if own_id != path_id:
            prepared = self._preparer.prepare(self._job_for(path)._replace(digest=b"", entry_id=own_id))
        if isinstance(prepared, FileNotFoundError | NotADirectoryError | IsADirectoryError):
            self._drop_file(path)
        elif isinstance(prepared, OSError):
            # The memories stay; with no digest, the file is read anew as soon as it can be.
            file = self._put_file(path, old, scan.fingerprint_at(f"{self._root}/{path}"), b"")
            self._catalog.query("DELETE FROM local_times WHERE file = ?", file)
            self._set_problems(path, [("unreadable", f"cannot be read: {prepared.strerror}")])
        else:
            file = self._put_file(path, old, prepared.fingerprint, prepared.digest)
            if prepared.content:
                self._replace_content(file, path, prepared.content, is_new=old is None)
                if prepared.content.path_id:
                    self._catalog.insert("path_ids", file, path_id, own_id != path_id)

    def _drop_file(self, path: str) -> None:
        if old := self._catalog.file(path):
            self._replace_content(old.file, path, Content(), is_new=False)
            self._adjust_folder(path, -old.fingerprint, -1)
            self._catalog.query("DELETE FROM files WHERE file = ?", old.file)

    def _replace_content(self, file: int, path: str, content: Content, *, is_new: bool) -> None:
        catalog = self._catalog
        rows = self._replace_memories(file, content)
        if not is_new:
            catalog.query(f"DELETE FROM annotations WHERE row {IN_LIST}", rows)
            for table in _TABLES_BY_FILE:
                catalog.query(f"DELETE FROM {table} WHERE file = ?", file)
        if content.problems or not is_new:
            self._set_problems(path, content.problems)
        catalog.insert_all("annotations", ((rows[number], *rest) for number, *rest in content.annotations))
        catalog.insert_all("digest_lines", ((file, *line) for line in content.digest_lines))
        if content.document:
            catalog.insert("documents", file, *content.document)
            catalog.insert_all(
                "sections", ((row, *one) for row, one in zip(rows, content.sections, strict=True))
            )
        if content.has_local_times:
            catalog.insert("local_times", file, local_zone())

    def _replace_memories(self, file: int, content: Content) -> list[int]:
        """Index what is new in a file and drop what is gone. Return its rows."""
        catalog, rows, indexed = self._catalog, [], defaultdict(list)
        for row, record in self._records_in(file):
            indexed[record].append(row)
        for number, (record, line, new) in enumerate(content.memories):
            position = number if content.is_conversation else None
            if new is None:
                row = indexed[record].pop()
                # Most have not moved, and their entries in the catalog's indexes need not be written again.
                move = "UPDATE memories SET position = ?1, line = ?2 WHERE row = ?3"
                catalog.query(f"{move} AND (position IS NOT ?1 OR line != ?2)", position, line, row)
            else:
                row = catalog.insert("memories", None, file, position, line, *new.columns)
                catalog.insert("records", row, record)
                for supersession in new.supersessions:
                    catalog.insert("supersessions", row, *supersession)
                if position is None:
                    self._changed_ids.update(new.named_ids)
                if new.passages:
                    self._add_passages(row, new.passages)
            rows.append(row)
        catalog.query(
            "INSERT INTO changes SELECT partition_key, 1 FROM memories WHERE file = ? LIMIT 1 "
            "ON CONFLICT (partition_key) DO UPDATE SET count = count + 1",
            file,
        )
        for row in (row for gone in indexed.values() for row in gone):
            self._bm25.remove(catalog.value("SELECT partition_key FROM memories WHERE row = ?", row), row)
            for table in _TABLES_BY_ROW:
                catalog.query(f"DELETE FROM {table} WHERE row = ?", row)
        return rows

    def _records_in(self, file: int) -> list[tuple[int, str]]:
        return self._catalog.query(
            "SELECT row, record FROM memories JOIN records USING (row) WHERE file = ?", file
        )

    def _free_id(self, file: int, path_id: str) -> str:
        """Return `path_id`, or the next id derived from it if an earlier note at that path has kept it."""
        entry_id = path_id
        while self._catalog.query(_ID_IS_TAKEN, entry_id, file):
            entry_id = derived_id(entry_id)
        return entry_id

    def _notes_with_wrong_ids(self) -> list[str]:
        """Return the notes whose path gives them another id, now that ids were taken or are free again."""
        found = self._catalog.query(
            "SELECT file, path, path_id, entry_id FROM path_ids "
            "JOIN files USING (file) JOIN memories USING (file) "
            f"WHERE path_id {IN_LIST} OR file IN (SELECT file FROM path_ids WHERE has_moved_on)",
            self._changed_ids,
        )
        return [
            os.fsdecode(path) for file, path, path_id, own in found if self._free_id(file, path_id) != own
        ]

    def _put_file(self, path: str, old: File | None, fingerprint: int, digest: bytes) -> int:
        self._adjust_folder(path, fingerprint - (old.fingerprint if old else 0), 0 if old else 1)
        location = os.fsencode(path), os.fsencode(path.rpartition("/")[0])
        return self._catalog.insert("files", old and old.file, *location, fingerprint, digest)

    def _adjust_folder(self, path: str, fingerprints: int, files: int) -> None:
        """Add to the sums of the folder in which this file lies."""
        self._catalog.query(
            "UPDATE folders SET checksum = (checksum + ?) % ?, file_count = file_count + ? WHERE path = ?",
            fingerprints % scan.CHECKSUM_MODULUS,
            scan.CHECKSUM_MODULUS,
            files,
            os.fsencode(path.rpartition("/")[0]),
        )

    def _put_folder(self, folder: str, stamp: int, *, readable: bool = True) -> None:
        self._catalog.query(
            "INSERT INTO folders (path, stamp, readable) VALUES (?, ?, ?) "
            "ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, readable = excluded.readable",
            os.fsencode(folder),
            stamp,
            readable,
        )

    def _set_problems(self, path: str, problems: Sequence[tuple[str, str]]) -> None:
        self._catalog.query("DELETE FROM problems WHERE path = ?", os.fsencode(path))
        self._catalog.insert_all("problems", ((os.fsencode(path), *problem) for problem in problems))
