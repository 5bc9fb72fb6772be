"""Reading and changing digest files. The caller holds the write lock."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Mapping

from uams_hybrid.decoding import decode
from uams_hybrid.govern.editor import Editor
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.store import digests, files
from uams_hybrid.store.root import Root


def read_digest(root: Root, path: str) -> str | None:
    file = root.path / path
    with files.writing(file):
        return decode(file.read_bytes())[0] if file.exists() else None


def save_digests(editor: Editor, texts: Mapping[str, str | None]) -> None:
    """Write each digest whole or not at all; None removes one."""
    root = editor.root.path
    editor.save({root / path: text.encode() for path, text in texts.items() if text is not None})
    files.remove([root / path for path, text in texts.items() if text is None])
    editor.index.record(list(texts))


def paths_of_digests(view: View, column: str, values: Collection[str]) -> list[str]:
    """Return the digests that have a line whose `entry_id`, `digest_id` or `run` is one of `values`."""
    paths = view.catalog.column(
        f"SELECT DISTINCT path FROM digest_lines JOIN files USING (file) WHERE {column} {IN_LIST}",
        json.dumps(list(values)),
    )
    return [os.fsdecode(path) for path in paths]


def without_lines(
    root: Root, paths: list[str], drop: Callable[[digests.Line], bool]
) -> dict[str, str | None]:
    return {path: digests.changed(read_digest(root, path) or "", drop) for path in paths}
