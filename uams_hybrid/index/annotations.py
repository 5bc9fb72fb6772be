"""What higher packages work out about a file's memories when it is indexed, so that requests only read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from uams_hybrid.entry import Entry


class Annotation(NamedTuple):
    number: int  # of the memory in its file
    kind: str
    key: str  # by which it is looked up
    value: str | float | None = None


# It gets a file's memories in their order, with credentials masked. It must depend on nothing else, and
# `INDEX_VERSION` must rise when its results change.
Annotator = Callable[[Sequence[Entry]], Iterable[Annotation]]
