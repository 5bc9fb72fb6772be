"""Signs that an index is damaged or gone. They never reach a caller: the answer is a rebuild."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class Bm25Error(Exception):
    """The BM25 index cannot be used as it is."""


INDEX_FAULTS = (sqlite3.DatabaseError, Bm25Error)


@contextmanager
def faults_as_bm25_errors() -> Iterator[None]:
    """Wrap calls into tantivy, which reports faults as a plain ValueError or as a panic."""
    try:
        yield
    except BaseException as error:
        # A panic arrives as a BaseException whose class cannot be imported.
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise Bm25Error(str(error)) from error
        raise
