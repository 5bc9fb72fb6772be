"""What the catalog knows of documents, besides the rows of their sections."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from uams_hybrid.decoding import clean_text
from uams_hybrid.entry import match_key
from uams_hybrid.index.catalog import IN_LIST, Catalog

if TYPE_CHECKING:
    from uams_hybrid.store.knowledge import Shelved


def put_document(catalog: Catalog, file: int, shelved: Shelved, rows: list[int]) -> None:
    """Record a document whose sections have these rows."""
    facts = shelved.facts
    catalog.query(
        "REPLACE INTO documents VALUES (?, ?, ?, ?, ?)",
        file,
        clean_text(shelved.base),
        facts.file,
        match_key(facts.file),
        json.dumps(facts._asdict()),
    )
    for row, citation in zip(rows, shelved.citations, strict=True):
        catalog.query("REPLACE INTO sections VALUES (?, ?, ?)", row, *citation)


def citations(catalog: Catalog, rows: Collection[int]) -> dict[int, dict[str, Any]]:
    """Return the fields that a `DocumentHit` adds, for each of these sections."""
    found = catalog.query(
        "SELECT row, base, name, heading, page "
        f"FROM sections JOIN memories USING (row) JOIN documents USING (file) WHERE row {IN_LIST}",
        json.dumps(list(rows)),
    )
    return {row: dict(zip(("kb", "file", "heading", "page"), cited, strict=True)) for row, *cited in found}
