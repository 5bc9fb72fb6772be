"""Work out what the index holds of a file. This needs no index, so other processes can do it."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry, digest, has_own_title, title_from
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.catalog import Annotation, Annotator, encode
from uams_hybrid.index.postings import Passage, passages_of
from uams_hybrid.store import root, scan
from uams_hybrid.store.entries import ParsedFile, parse_file
from uams_hybrid.store.places import DIGESTS, KB
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under

# Work is counted in bytes, and each file counts for so many more.
_WORK_OF_A_FILE = 1000
_BATCH = 300_000
_FEWEST_BATCHES = 8  # that repay starting other processes
_SHORT_FIELD = 200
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


class Prepared(NamedTuple):
    """A memory with its credentials masked. What only a new row needs may be left for later."""

    entry: Entry
    line: int
    record: str
    audience: tuple[str | None, ...] | None = None
    passages: list[Passage] | None = None


class PreparedFile(NamedTuple):
    memories: Sequence[Prepared] = ()
    annotations: Sequence[Annotation] = ()
    problems: Sequence[str] = ()
    was_masked: bool = False
    is_conversation: bool = False
    is_named_by_path: bool = False


Ahead = tuple[bytes, PreparedFile]  # with the digest of the bytes that it was made from


class Preparer:
    def __init__(self, root: Path, audiences: Audiences, annotate: Annotator) -> None:
        self._root = root
        self.audiences = audiences
        self._annotate = annotate

    def prepare(self, document: ParsedFile) -> PreparedFile:
        memories, was_masked = [], bool(find_credentials(document.front_matter))
        for as_written, line in document.memories:
            entry = _masked(as_written)
            was_masked |= entry is not as_written
            if entry.ai_identity is None and entry.entry_id in self._kit_authors:
                entry = replace(entry, ai_identity=self._kit_authors[entry.entry_id])
            memories.append(Prepared(entry, line, encode(entry)))
        annotations = list(self._annotate([one.entry for one in memories])) if memories else []
        return PreparedFile(
            memories,
            annotations,
            document.problems,
            was_masked,
            document.is_conversation,
            document.is_named_by_path,
        )

    def ahead(self, paths: Sequence[str]) -> Generator[Ahead | None, None, None]:
        """Yield for each path what other cores have prepared, if anything. A few files are left alone."""
        batches: list[list[str]] = []
        work = _BATCH
        for path in paths:
            if work >= _BATCH:
                batches.append([])
                work = 0
            batches[-1].append(path)
            with suppress(OSError):
                work += _WORK_OF_A_FILE + os.path.getsize(f"{self._root}/{path}")
        if len(batches) < _FEWEST_BATCHES or (os.cpu_count() or 1) < 2:
            yield from (None for _ in paths)
            return
        from uams_hybrid.index.parallel import mapped

        for batch in mapped(self._prepare_batch, batches):
            yield from batch

    def _prepare_batch(self, paths: list[str]) -> list[Ahead | None]:
        return list(map(self._prepare_fully, paths))

    def _prepare_fully(self, path: str) -> Ahead | None:
        if path.startswith((f"{DIGESTS}/", f"{KB}/")):
            return None
        try:
            content = scan.read_file(f"{self._root}/{path}")
        except OSError:
            return None
        if len(content.data) > scan.MAX_FILE_BYTES:
            return None
        prepared = self.prepare(parse_file(path, content.data, modified_at(content)))
        memories = [
            one._replace(audience=self.audiences.of(one.entry, path), passages=passages_of(one.entry))
            for one in prepared.memories
        ]
        return scan.file_digest(content.data), prepared._replace(memories=memories)

    @cached_property
    def _kit_authors(self) -> dict[str, str]:
        return root.kit_authors(self._root)


def modified_at(content: scan.Content) -> datetime:
    return datetime.fromtimestamp(max(content.modified, 0), UTC)  # Windows refuses earlier ones


def _masked_field(text: str) -> str:
    """The turns of a session share most of their fields."""
    return _masked_short_field(text) if len(text) <= _SHORT_FIELD else mask_credentials(text)


_masked_short_field = lru_cache(32)(mask_credentials)


def _masked(entry: Entry) -> Entry:
    """Return `entry` itself, or a copy without the credentials that a person put in its file."""
    changes: dict[str, Any] = {
        name: masked
        for name in _MASKED_FIELDS
        if (text := getattr(entry, name)) and (masked := _masked_field(text)) != text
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
