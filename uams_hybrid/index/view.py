"""The index at one moment, as a request sees it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError
from uams_hybrid.grants import Grant
from uams_hybrid.index.audience import is_readable
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.messages import command
from uams_hybrid.store import scan
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import DELETED, LASTING_TYPES

_ROWS_AT_ONCE = 500


class StaleError(Exception):
    """These files differ from the catalog. The index takes them in and runs the request again."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


class Loaded(NamedTuple):
    fields: dict[str, Any]  # of an `Entry`
    line: int


class View:
    def __init__(self, root: Path, catalog: Catalog, bm25: Bm25Index, *, can_retry: bool) -> None:
        self.root = root
        self.catalog = catalog
        self.generation = catalog.generation
        self.keywords = bm25.searcher(self.generation)
        self.warnings: list[str] = []
        self.grant: Grant | None = None  # if it is a token's; see `access.py`
        self.can_retry = can_retry  # only if the index has taken in every change
        self._checked: set[str] = set()  # the files that were found as the catalog has them

    @property
    def is_limited(self) -> bool:
        """Whether some projects are hidden."""
        return self.grant is not None and self.grant.projects is not None

    def load(self, rows: Collection[int]) -> dict[int, Loaded]:
        """Return these memories in the same order, each one checked against its file during this request."""
        stored = self.catalog.load(rows)
        files = {memory.path: memory.file_digest for memory in stored.values()}
        stale = [
            path
            for path, digest in files.items()
            if path not in self._checked and self._differs(path, digest)
        ]
        if stale and self.can_retry:
            raise StaleError(stale)
        self._checked |= files.keys() - stale
        self.warnings += [f"{path} is being changed and was left out; try again" for path in stale]
        successors = defaultdict(list)
        for old, _, new_id in self.catalog.successors(rows):
            successors[old].append(new_id)
        digest_lines = self.catalog.digest_lines(rows)
        loaded = {}
        for row in rows:
            if not (memory := stored.get(row)) or memory.path in stale:
                continue
            fields = memory.fields
            fields.update(path=str(self.root / memory.path), superseded_by=tuple(successors.get(row, ())))
            line = digest_lines.get(row)
            if line and not fields.get("pinned") and fields["memory_type"] not in LASTING_TYPES:
                fields.update(tier=line.tier, digest_id=line.digest_id)
            if self.is_limited and not fields.get("project_id"):
                # A global entry may name an entry of a hidden project.
                fields["compatible_with"] = tuple(filter(self.has, fields.get("compatible_with", ())))
            loaded[row] = Loaded(fields, memory.line)
        return loaded

    def entries(self, rows: Collection[int]) -> dict[int, Entry]:
        return {row: Entry(**memory.fields) for row, memory in self.load(rows).items()}

    def each(self, rows: Sequence[int]) -> Iterator[tuple[int, Entry]]:
        """Yield `entries`, of which only a few are in memory at a time."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield from self.entries(rows[start : start + _ROWS_AT_ONCE]).items()

    def find(self, id_or_prefix: str, *, deleted: bool = False) -> tuple[int, Entry]:
        """Return the row and entry with this id, or the only id that starts so; a tombstone if `deleted`."""
        wanted = clean_text(id_or_prefix).strip()
        if not wanted:
            raise InvalidInputError("the id is blank; give an entry's id, or its first few characters")
        found = self.entries(self.catalog.rows_with_id(wanted) or self.catalog.rows_with_id(wanted.lower()))
        if not found and self.find_digest(wanted):
            advice = command("get") + " shows the ids of the memories that it covers"
            raise NotFoundError(f"{wanted} is a digest; " + advice)
        if not found:
            advice = command("search") + " and " + command("read") + " show ids"
            raise NotFoundError(f"no entry has the id {wanted[:80]!r}; " + advice)
        if len(ids := sorted({entry.entry_id for entry in found.values()})) > 1:
            raise AmbiguousError(f"several ids start with {wanted!r} ({', '.join(ids[:5])}); give more of it")
        # A crash can leave a tombstone beside its memory.
        live = {row: entry for row, entry in found.items() if entry.status != DELETED}
        if not (live or deleted):
            raise NotFoundError(f"{ids[0]} was deleted; unless it was erased, `uams restore` brings it back")
        if not live:
            return max(found.items(), key=lambda pair: pair[1].updated_at)
        if len({entry.body for entry in live.values()}) > 1:
            paths = " and ".join(entry.path for entry in live.values())
            raise AmbiguousError(f"{paths} have the same entryId; give one of them an entryId of its own")
        return min(live.items(), key=lambda pair: (pair[1].status, pair[1].path))

    def sees(self, entry: Entry) -> bool:
        """Tell whether the caller may read an entry that came from elsewhere than the catalog."""
        return self.grant is None or is_readable(entry, self.grant)

    def hides(self, entry_ids: Collection[str]) -> set[str]:
        """Return those of these ids whose memories exist, and are hidden."""
        having = f"SELECT entry_id FROM {{}}memories WHERE entry_id {IN_LIST}"
        query = f"{having.format('main.')} EXCEPT {having.format('')}"
        return set(self.catalog.column(query, list(entry_ids), list(entry_ids)))

    def hidden_private_paths(self) -> list[str]:
        """Return the files of the private records that the caller may not read."""
        paths = self.catalog.column(
            "SELECT path FROM main.memories JOIN main.files USING (file) "
            "WHERE private_to IS NOT NULL AND row NOT IN (SELECT row FROM memories)"
        )
        return list(map(os.fsdecode, paths))

    def has(self, entry_id: str) -> bool:
        return bool(self.catalog.query("SELECT 1 FROM memories WHERE entry_id = ?", entry_id))

    def find_digest(self, id_or_prefix: str) -> str | None:
        """Return the id of the only digest whose id starts so."""
        starting = "SELECT DISTINCT digest_id FROM digest_lines WHERE instr(digest_id, ?) = 1"
        ids: list[str] = self.catalog.column(starting, clean_text(id_or_prefix).strip())
        return ids[0] if len(ids) == 1 else None

    def _differs(self, path: str, digest: bytes) -> bool:
        try:
            with open(f"{self.root}/{path}", "rb", buffering=0) as file:
                return scan.file_digest(scan.read_within_limit(file)) != digest
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return True
        except OSError:
            # Unreadable is not deleted; the request's warnings already name it.
            return False
