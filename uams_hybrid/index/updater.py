"""Bring the catalog and BM25 in line with the files. Whoever calls this holds the lock."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from uams_hybrid.entry import match_key
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import IN_LIST, Annotator, Catalog
from uams_hybrid.index.preparing import Ahead, PreparedFile, Preparer, modified_at
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import digests, scan
from uams_hybrid.store.entries import Located, derived_id, parse_file
from uams_hybrid.store.places import DIGESTS, KB, TOP_FOLDERS
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.times import local_zone, was_local
from uams_hybrid.vocabulary import DELETED

_ID_IS_TAKEN = """
SELECT 1 FROM live WHERE entry_id = ?1 AND file != ?2 AND file NOT IN (SELECT file FROM path_ids)
UNION ALL SELECT 1 FROM supersessions WHERE old_id = ?1 AND is_named
"""


class Updater:
    def __init__(
        self,
        root: Path,
        catalog: Catalog,
        bm25: Bm25Index,
        audiences: Audiences,
        annotate: Annotator,
        progress: Progress,
    ) -> None:
        self._root = root
        self._catalog = catalog
        self._bm25 = bm25
        self._preparer = Preparer(root, audiences, annotate)
        self._progress = progress
        self._changed_ids: set[str] = set()  # of the memories that came, and of the notes that they supersede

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
                indexed = self._catalog.fingerprints(folder)
                changed += [path for path in files if files[path] != indexed.get(path)]
                for path in indexed.keys() - files.keys() - passed_over:
                    self._drop_file(path)
                waiting += {f"{folder}/{name}" for name in listing.folders} - known.keys()
                if listing.stamp == scan.ABSENT and folder not in TOP_FOLDERS:
                    missing.append(folder)
            self._update_all(sorted(set(changed) - passed_over), self._progress)
            for folder in missing:
                self._catalog.drop_folder(folder)

    def update_files(self, paths: Collection[str], *, ours: bool) -> None:
        """Index these files without listing their folders. `ours` says that nothing else there changed."""
        with self._committing():
            self._update_all(list(paths), no_progress)
            for folder in {path.rpartition("/")[0] for path in paths} if ours else ():
                self._catalog.put_folder(folder, scan.fingerprint_at(f"{self._root}/{folder}"))

    def copy_from(self, catalog_path: Path, bm25: Bm25Index) -> None:
        """Fill an empty index with what another one holds, and nothing of what was deleted from it."""
        self._catalog.copy_from(catalog_path)
        self._catalog.query("UPDATE state SET generation = ?", self._bm25.last_commit().generation)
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
                    self._update_file(path, anew=True)
                if (generation := self._bm25.commit()) is not None:
                    self._catalog.query("UPDATE state SET generation = ?", generation)
        finally:
            self._bm25.abandon()

    def _roll_back_bm25(self) -> None:
        """After a crash between the commits, take BM25 back to the catalog. The files are read again."""
        generation = self._bm25.last_commit().generation
        if generation < self._catalog.generation:
            raise Bm25Error("the BM25 index is older than its catalog")
        if generation > self._catalog.generation:
            self._add_to_bm25(self._bm25.keep_only(set(self._catalog.searchable_rows())))
            self._catalog.query("UPDATE state SET generation = ?", generation)

    def _add_to_bm25(self, rows: Collection[int]) -> None:
        for row, entry in self._catalog.entries(rows).items():
            self._bm25.add(row, entry)

    def _list_folder(self, folder: str) -> scan.Listing | None:
        """List and record a folder. One that cannot be read gives None, and keeps what it had."""
        location = f"{self._root}/{folder}"
        try:
            listing = scan.list_folder(location)
        except (FileNotFoundError, NotADirectoryError):
            listing = scan.Listing(scan.ABSENT, {}, [], [])
        except OSError as error:
            self._catalog.put_folder(folder, scan.fingerprint_at(location), readable=False)
            self._catalog.set_problems(folder, [("unreadable", f"cannot be read: {error.strerror}")])
            return None
        self._catalog.put_folder(folder, listing.stamp)
        links = [("link", f"holds the link {name!r}, which is not followed") for name in listing.links]
        self._catalog.set_problems(folder, links)
        return listing

    def _update_all(self, paths: Sequence[str], progress: Progress) -> None:
        with closing(self._preparer.ahead(paths)) as prepared:
            for done, (path, ahead) in enumerate(zip(paths, prepared, strict=True)):
                progress("Indexing", done, len(paths))
                self._update_file(path, ahead)

    def _update_file(self, path: str, ahead: Ahead | None = None, *, anew: bool = False) -> None:
        old = self._catalog.file(path)
        location = f"{self._root}/{path}"
        try:
            content = scan.read_file(location)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            self._drop_file(path)
            return
        except OSError as error:
            # The memories stay; with no digest, the file is read anew as soon as it can be.
            file = self._catalog.put_file(path, old, scan.fingerprint_at(location), b"")
            self._catalog.query("DELETE FROM local_times WHERE file = ?", file)
            self._catalog.set_problems(path, [("unreadable", f"cannot be read: {error.strerror}")])
            return
        file_digest = scan.file_digest(content.data)
        file = self._catalog.put_file(path, old, content.fingerprint, file_digest)
        zone = self._catalog.column("SELECT zone FROM local_times WHERE file = ?", file) if old else []
        if old and old.digest == file_digest and not anew and zone in ([], [local_zone()]):
            return
        if zone:
            self._catalog.query("DELETE FROM local_times WHERE file = ?", file)
        if len(content.data) > scan.MAX_FILE_BYTES:
            self._catalog.query("DELETE FROM documents WHERE file = ?", file)
            prepared = _ignored(f"it is over {scan.MAX_FILE_BYTES >> 20} MB and was skipped; split it")
        elif path.startswith(f"{DIGESTS}/"):
            prepared = self._replace_digest(file, content.data)
        elif not path.startswith(f"{KB}/"):
            ready = ahead[1] if ahead and ahead[0] == file_digest else None
            prepared = self._with_free_id(file, path, content, ready)
        elif path.count("/") == 1:
            prepared = _ignored("it is in no knowledge base, and was ignored; move it into a folder")
        else:
            self._replace_sections(file, path, content.data, modified_at(content))
            return
        self._replace_memories(file, path, prepared)
        if any(
            was_local(one.entry.created_at) or was_local(one.entry.valid_until) for one in prepared.memories
        ):
            self._catalog.insert("local_times", file, local_zone())
        if old or prepared.was_masked or prepared.problems:
            self._note_problems(path, prepared)

    def _with_free_id(
        self, file: int, path: str, content: scan.Content, ready: PreparedFile | None
    ) -> PreparedFile:
        """Prepare a file. A note that has no id of its own gets the first free id that its path gives."""
        self._catalog.query("DELETE FROM path_ids WHERE file = ?", file)
        parse = partial(parse_file, path, content.data, modified_at(content))
        prepared = ready or self._preparer.prepare(parse())
        # An archived note has the id of its active path, and keeps it.
        if not prepared.is_named_by_path or prepared.memories[0].entry.status != "active":
            return prepared
        path_id = prepared.memories[0].entry.entry_id
        own = self._free_id(file, path_id)
        self._catalog.insert("path_ids", file, path_id, own != path_id)
        if own == path_id:
            return prepared
        entry, line = (document := parse()).memories[0]
        return self._preparer.prepare(
            document._replace(memories=[Located(replace(entry, entry_id=own), line)])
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

    def _note_problems(self, path: str, prepared: PreparedFile) -> None:
        problems = [("malformed", problem) for problem in prepared.problems]
        if prepared.was_masked:
            problems.append(("credential", "it holds a credential, which is masked; remove it from the file"))
        self._catalog.set_problems(path, problems)

    def _replace_sections(self, file: int, path: str, data: bytes, modified: datetime) -> None:
        # Most roots have no documents, and are spared the Markdown parser.
        from uams_hybrid.store.knowledge import parse_document

        parsed = parse_document(path, data, modified)
        base, name, facts = clean_text(parsed.base), parsed.facts.file, json.dumps(parsed.facts._asdict())
        prepared = self._preparer.prepare(parsed.document)._replace(was_masked=parsed.was_masked)
        rows = self._replace_memories(file, path, prepared)
        self._catalog.insert("documents", file, base, name, match_key(name), facts)
        for row, citation in zip(rows, parsed.citations, strict=True):
            self._catalog.insert("sections", row, *citation)
        self._note_problems(path, prepared)

    def _replace_digest(self, file: int, data: bytes) -> PreparedFile:
        """Index a digest's lines. A digest holds no memory of its own, and is not searched."""
        self._catalog.query("DELETE FROM digest_lines WHERE file = ?", file)
        parsed = digests.parse(clean_text(decode(data)[0]))
        if parsed is None:
            return _ignored("it is no digest, and was ignored; move notes into memory/")
        digest_id, tier, period, topic, lines = parsed
        heading = (file, digest_id, tier, period, mask_credentials(topic))
        for line in lines:
            self._catalog.insert("digest_lines", *heading, *line._replace(text=mask_credentials(line.text)))
        return PreparedFile()

    def _drop_file(self, path: str) -> None:
        if old := self._catalog.file(path):
            self._replace_memories(old.file, path, PreparedFile())
            self._catalog.drop_file(path, old)

    def _replace_memories(self, file: int, path: str, prepared: PreparedFile) -> list[int]:
        """Index what is new in a file and drop what is gone. Return its rows."""
        unchanged = defaultdict(list)
        for row, record in self._catalog.records_in(file):
            unchanged[record].append(row)
        kept = []
        for number, (entry, line, record, audience, passages) in enumerate(prepared.memories):
            position = number if prepared.is_conversation else None
            if unchanged.get(record):
                row = unchanged[record].pop()
                self._catalog.move_memory(row, position, line)
            else:
                audience = audience or self._preparer.audiences.of(entry, path)
                row = self._catalog.add_memory(entry, record, (file, position, line), audience)
                if position is None:
                    self._changed_ids.update((entry.entry_id, *entry.supersedes_notes))
                if entry.status != DELETED:
                    self._bm25.add(row, entry, passages)
            kept.append(row)
        self._catalog.count_change(file)
        for rows in unchanged.values():
            for row in rows:
                self._bm25.remove(row, self._catalog.drop_memory(row))
        if unchanged:
            self._catalog.query(f"DELETE FROM annotations WHERE row {IN_LIST}", kept)
        for one in prepared.annotations:
            self._catalog.insert("annotations", kept[one.number], one.kind, one.key, one.value)
        return kept


def _ignored(reason: str) -> PreparedFile:
    return PreparedFile(problems=[reason])
