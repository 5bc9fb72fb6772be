"""The queries of imports, exports and knowledge bases."""

import os
from collections.abc import Collection
from typing import NamedTuple

from uams_hybrid.entry import match_key
from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.store.places import KB
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

_DOCUMENTS = "SELECT facts, path FROM documents JOIN files USING (file) WHERE base = ?"


class SessionFile(NamedTuple):
    session: str | None
    project: str
    path: bytes
    is_captured: bool  # by the hooks


def rows_with_ids(catalog: Catalog, entry_ids: Collection[str]) -> list[int]:
    """Return the rows with these ids, those of deleted memories first."""
    query = f"SELECT row FROM memories WHERE entry_id {IN_LIST} ORDER BY partition_key"
    return catalog.column(query, entry_ids) if entry_ids else []


def rows_in_partitions(catalog: Catalog, partitions: Collection[str]) -> list[int]:
    return catalog.column(f"SELECT row FROM memories WHERE partition_key {IN_LIST}", partitions)


def existing_ids(catalog: Catalog, entry_ids: list[str]) -> set[str]:
    query = f"SELECT entry_id FROM memories WHERE entry_id {IN_LIST}"
    return set(catalog.column(query, entry_ids))


def sources_of_notes(catalog: Catalog) -> list[tuple[int, str]]:
    """Return the row and the source, as it is spelled, of each memory that has one and is no turn."""
    return catalog.query(
        "SELECT row, json_extract(record, '$.source') FROM live JOIN records USING (row) "
        "WHERE position IS NULL AND source IS NOT NULL"
    )


def project_of_source(catalog: Catalog, source: str) -> str | None:
    """Return a project that has memories from `source`: "" if some are global, None if there are none."""
    projects: list[str | None] = catalog.column(
        "SELECT min(project) FROM live WHERE source = ?", match_key(source)
    )
    return projects[0]


def session_files(catalog: Catalog) -> list[SessionFile]:
    found = catalog.query(
        "SELECT json_extract(record, '$.session'), project, path, is_captured "
        "FROM (SELECT row, file, project, max(source IS ?) AS is_captured FROM live "
        "WHERE position IS NOT NULL AND type != ? GROUP BY file) "
        "JOIN records USING (row) JOIN files USING (file)",
        CAPTURED,
        HANDOFF,
    )
    return list(map(SessionFile._make, found))


def rows_to_export(catalog: Catalog, project: str | None) -> list[int]:
    """Return the memories and tombstones of a project, or of all, in the order of their files."""
    return catalog.column(
        "SELECT row FROM memories JOIN files USING (file) WHERE (?1 IS NULL OR project = ?1) "
        "AND partition_key NOT LIKE ?2 ORDER BY path, line",
        project,
        f"{KB}/%",
    )


def first_of_each_file(catalog: Catalog, rows: list[int]) -> list[int]:
    return catalog.column(f"SELECT min(row) FROM memories WHERE row {IN_LIST} GROUP BY file", rows)


def paths_with_content(catalog: Catalog) -> set[str]:
    """Return the files that hold a memory or a document."""
    paths = catalog.column(
        "SELECT path FROM files WHERE file IN (SELECT file FROM memories UNION SELECT file FROM documents)"
    )
    return set(map(os.fsdecode, paths))


def knowledge_paths(catalog: Catalog) -> list[str]:
    # "0" is the character after "/".
    paths = catalog.column("SELECT path FROM files WHERE path > ? AND path < ?", b"kb/", b"kb0")
    return list(map(os.fsdecode, paths))


def document_count(catalog: Catalog, base: str) -> int:
    return int(catalog.column("SELECT count(*) FROM documents WHERE base = ?", clean_text(base))[0])


def document_page(catalog: Catalog, base: str, limit: int, offset: int) -> list[tuple[str, bytes]]:
    """Return the facts, as JSON, and the paths of a knowledge base's documents, ordered by name."""
    return catalog.query(f"{_DOCUMENTS} ORDER BY key, name LIMIT ? OFFSET ?", clean_text(base), limit, offset)


def document_named(catalog: Catalog, base: str, name: str) -> tuple[str, bytes] | None:
    """Return one row like those of `document_page`, or None. The exact spelling wins over others."""
    query = f"{_DOCUMENTS} AND key = ? ORDER BY name != ? LIMIT 1"
    return next(iter(catalog.query(query, clean_text(base), match_key(name), name)), None)
