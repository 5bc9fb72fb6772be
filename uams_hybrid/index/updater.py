"""Bring the catalog and BM25 in line with the files. Whoever calls this holds the lock.

`hooks/deadline.py` takes it for a sign of indexing that this module is loaded, so import it only to update.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from uams_hybrid.entry import Entry, digest, has_own_title, match_key, title_from
from uams_hybrid.index.annotations import Annotator
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import IN_LIST, Catalog, encode
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.result import Progress
from uams_hybrid.store import digests, root, scan
from uams_hybrid.store.entries import Located, ParsedFile, derived_id, parse_file
from uams_hybrid.store.places import DIGESTS, KB, TOP_FOLDERS
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.vocabulary import DELETED

_MASKED_FIELDS = (
    "entry_id",
    "title",
    "memory_type",
    "subject",
    "source",
    "ai_identity",
    "session",
    "external_id",
    "user_id",
    "ump",
)
_MASKED_LISTS = ("tags", "aliases", "supersedes", "compatible_with")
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
        self._audiences = audiences
        self._annotate = annotate
        self._progress = progress
        self._changed_ids: set[str] = set()  # of the memories that came, and of the notes that they supersede

    def update_folders(self, folders: Collection[str]) -> None:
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
                for path in indexed.keys() - files.keys():
                    self._drop_file(path)
                waiting += {f"{folder}/{name}" for name in listing.folders} - known.keys()
                if listing.stamp == scan.ABSENT and folder not in TOP_FOLDERS:
                    missing.append(folder)
            for done, path in enumerate(sorted(changed)):
                self._progress("Indexing", done, len(changed))
                self._update_file(path)
            for folder in missing:
                self._catalog.drop_folder(folder)

    def update_files(self, paths: Collection[str], *, ours: bool) -> None:
        """Index these files without listing their folders. `ours` says that nothing else there changed."""
        with self._committing():
            for path in paths:
                self._update_file(path)
            for folder in {path.rpartition("/")[0] for path in paths} if ours else ():
                self._catalog.put_folder(folder, scan.fingerprint_at(f"{self._root}/{folder}"))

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
            lacking = self._bm25.keep_only(set(self._catalog.searchable_rows()))
            for row, entry in self._catalog.entries(lacking).items():
                self._bm25.add(row, entry)
            self._catalog.query("UPDATE state SET generation = ?", generation)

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

    def _update_file(self, path: str, *, anew: bool = False) -> None:
        old = self._catalog.file(path)
        location = f"{self._root}/{path}"
        try:
            content = scan.read_file(location)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            self._drop_file(path)
            return
        except OSError as error:
            # The memories stay; with no digest, the file is read anew as soon as it can be.
            self._catalog.put_file(path, old, scan.fingerprint_at(location), b"")
            self._catalog.set_problems(path, [("unreadable", f"cannot be read: {error.strerror}")])
            return
        file_digest = scan.file_digest(content.data)
        file = self._catalog.put_file(path, old, content.fingerprint, file_digest)
        if old and old.digest == file_digest and not anew:
            return
        modified = datetime.fromtimestamp(max(content.modified, 0), UTC)  # Windows refuses earlier ones
        if len(content.data) > scan.MAX_FILE_BYTES:
            self._catalog.query("DELETE FROM documents WHERE file = ?", file)
            document = ParsedFile(
                [], [f"it is over {scan.MAX_FILE_BYTES >> 20} MB and was skipped; split it"]
            )
        elif path.startswith(f"{DIGESTS}/"):
            document = self._replace_digest(file, content.data)
        elif not path.startswith(f"{KB}/"):
            document = self._with_free_id(file, parse_file(path, content.data, modified))
        elif path.count("/") == 1:
            document = ParsedFile([], ["it is in no knowledge base, and was ignored; move it into a folder"])
        else:
            self._replace_sections(file, path, content.data, modified)
            return
        any_masked = self._replace_memories(file, path, document)[1] or find_credentials(
            document.front_matter
        )
        if old or any_masked or document.problems:
            self._note_problems(path, document, was_masked=bool(any_masked))

    def _with_free_id(self, file: int, document: ParsedFile) -> ParsedFile:
        """Give a note that has no id of its own the first free id that its path gives."""
        self._catalog.query("DELETE FROM path_ids WHERE file = ?", file)
        # An archived note has the id of its active path, and keeps it.
        if not document.is_named_by_path or document.memories[0].entry.status != "active":
            return document
        entry, line = document.memories[0]
        own = self._free_id(file, entry.entry_id)
        self._catalog.insert("path_ids", file, entry.entry_id, own != entry.entry_id)
        return document._replace(memories=[Located(replace(entry, entry_id=own), line)])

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

    def _note_problems(self, path: str, document: ParsedFile, *, was_masked: bool) -> None:
        problems = [("malformed", problem) for problem in document.problems]
        if was_masked:
            problems.append(("credential", "it holds a credential, which is masked; remove it from the file"))
        self._catalog.set_problems(path, problems)

    def _replace_sections(self, file: int, path: str, data: bytes, modified: datetime) -> None:
        # Most roots have no documents, and are spared the Markdown parser.
        from uams_hybrid.store.knowledge import parse_document

        parsed = parse_document(path, data, modified)
        base, name, facts = clean_text(parsed.base), parsed.facts.file, json.dumps(parsed.facts._asdict())
        rows, _ = self._replace_memories(file, path, parsed.document)
        self._catalog.insert("documents", file, base, name, match_key(name), facts)
        for row, citation in zip(rows, parsed.citations, strict=True):
            self._catalog.insert("sections", row, *citation)
        self._note_problems(path, parsed.document, was_masked=parsed.was_masked)

    def _replace_digest(self, file: int, data: bytes) -> ParsedFile:
        """Index a digest's lines. A digest holds no memory of its own, and is not searched."""
        self._catalog.query("DELETE FROM digest_lines WHERE file = ?", file)
        parsed = digests.parse(clean_text(decode(data)[0]))
        if parsed is None:
            return ParsedFile([], ["it is no digest, and was ignored; move notes into memory/"])
        digest_id, tier, period, topic, lines = parsed
        heading = (file, digest_id, tier, period, mask_credentials(topic))
        for line in lines:
            self._catalog.insert("digest_lines", *heading, *line._replace(text=mask_credentials(line.text)))
        return ParsedFile([], [])

    def _drop_file(self, path: str) -> None:
        if old := self._catalog.file(path):
            self._replace_memories(old.file, path, ParsedFile([], []))
            self._catalog.drop_file(path, old)

    def _replace_memories(self, file: int, path: str, document: ParsedFile) -> tuple[list[int], bool]:
        """Index what is new in a file and drop what is gone. Return its rows, and whether any was masked."""
        unchanged = defaultdict(list)
        for row, record in self._catalog.records_in(file):
            unchanged[record].append(row)
        kept, entries, any_masked = [], [], False
        for number, (as_written, line) in enumerate(document.memories):
            entry = _masked(as_written)
            any_masked |= entry is not as_written
            if entry.ai_identity is None and entry.entry_id in self._kit_authors:
                entry = replace(entry, ai_identity=self._kit_authors[entry.entry_id])
            record = encode(entry)
            position = number if document.is_conversation else None
            if unchanged.get(record):
                row = unchanged[record].pop()
                self._catalog.move_memory(row, position, line)
            else:
                audience = self._audiences.of(entry, path)
                row = self._catalog.add_memory(entry, record, (file, position, line), audience)
                if position is None:
                    self._changed_ids.update((entry.entry_id, *entry.supersedes_notes))
                if entry.status != DELETED:
                    self._bm25.add(row, entry)
            kept.append(row)
            entries.append(entry)
        for rows in unchanged.values():
            for row in rows:
                self._bm25.remove(row, self._catalog.drop_memory(row))
        self._catalog.query(f"DELETE FROM annotations WHERE row {IN_LIST}", kept)
        for one in self._annotate(entries) if entries else ():
            self._catalog.insert("annotations", kept[one.number], one.kind, one.key, one.value)
        return kept, any_masked

    @cached_property
    def _kit_authors(self) -> dict[str, str]:
        return root.kit_authors(self._root)


def _masked(entry: Entry) -> Entry:
    """Return `entry` itself, or a copy without the credentials that a person put in its file."""
    changes: dict[str, Any] = {
        name: masked
        for name in _MASKED_FIELDS
        if (text := getattr(entry, name)) and (masked := mask_credentials(text)) != text
    }
    changes |= {
        name: masked_items
        for name in _MASKED_LISTS
        if (masked_items := tuple(map(mask_credentials, getattr(entry, name)))) != getattr(entry, name)
    }
    if (body := mask_under(entry.title, entry.body)) != entry.body:
        changes |= {"body": body, "content_digest": digest(body)}
        if not has_own_title(entry):
            changes["title"] = title_from(body)
    return replace(entry, **changes) if changes else entry
