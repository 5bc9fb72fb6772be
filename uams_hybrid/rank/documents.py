"""What a search of a knowledge base returns. Other searches are spared the cost of making this class."""

from __future__ import annotations

from dataclasses import dataclass

from uams_hybrid.rank.results import Hit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DocumentHit(Hit):
    """A section of a document, and where it stands."""

    kb: str
    file: str  # the document's name in its knowledge base
    heading: str | None  # with those above it, as in "Setup › Ports"
    page: int | None  # counted from 1, if the document has pages
