"""Which texts stand for a memory in the vector index."""

from __future__ import annotations

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.passages import chunks
from uams_hybrid.index.semantic.cache import text_key
from uams_hybrid.index.semantic.table import Chunk
from uams_hybrid.store.places import Place

_TITLE_BYTES = 200  # the model reads only so much, and must get to the chunk itself


def chunks_of(catalog: Catalog, rows: list[int]) -> list[Chunk]:
    """Return the chunks to embed for `rows`; those of one memory lie together."""
    made = []
    for row, stored in catalog.load(rows).items():
        entry = Entry(**stored.fields)
        shelf = Place(entry.layer, entry.project_id).shelf
        title = entry.title.encode()[:_TITLE_BYTES].decode(errors="ignore")
        heading = f"{title}\n" if has_own_title(entry) else ""
        for start, end in chunks(entry.body):
            text = heading + entry.body[start:end]
            made.append(Chunk(row, shelf, text_key(text), start, end, text))
    return made
