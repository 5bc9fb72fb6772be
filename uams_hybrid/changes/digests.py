"""Reading and changing the files of digests. The caller holds the write lock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import match_key
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.view import View
from uams_hybrid.store import digests, files, frontmatter
from uams_hybrid.store.root import Root
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode, encode_derived


def read_digest(root: Root, path: str) -> str | None:
    file = root.path / path
    with files.writing(file):
        return decode(file.read_bytes())[0] if file.exists() else None


def save_digests(editor: Editor, texts: Mapping[str, str | None]) -> None:
    """Write each digest whole or not at all; None removes one."""
    root = editor.root.path
    written = {root / path: text for path, text in texts.items() if text is not None}
    editor.save(
        {
            file: encode_derived(text, file.read_bytes() if file.exists() else b"")
            for file, text in written.items()
        }
    )
    files.remove([root / path for path, text in texts.items() if text is None])
    editor.index.record(list(texts))


def drop_digest_lines(editor: Editor, paths: list[str], drop: Callable[[digests.Line], bool]) -> None:
    save_digests(editor, _without_lines(editor.root, paths, drop))


def erase_from_digests(editor: Editor, erased: Collection[str], bodies: list[str]) -> None:
    """Remove the lines that summarize the memories with these ids and bodies."""

    def rewritten(view: View) -> dict[str, str | None]:
        # A line may still name the id that a note had before it was renamed, so those go by their text.
        orphans = queries.orphaned_digest_lines(view)
        repeats = similarity.repeating(bodies if orphans else ())
        ids = {*erased, *(one for one, text in orphans if any(map(repeats, similarity.sentences(text))))}
        paths = queries.digest_paths(view, "entry_id", ids)
        texts = _without_lines(editor.root, paths, lambda line: line.entry_id in ids)
        return {path: text and _without_orphaned_topic(view, text) for path, text in texts.items()}

    save_digests(editor, editor.read(rewritten))


def _without_lines(
    root: Root, paths: list[str], drop: Callable[[digests.Line], bool]
) -> dict[str, str | None]:
    return {path: digests.changed(read_digest(root, path) or "", drop) for path in paths}


def _without_orphaned_topic(view: View, text: str) -> str:
    """Blank a digest's topic if it came from the erased memories alone."""
    digest = digests.parse(text)
    if digest is None:
        return text
    records = queries.records_of(view, [line.entry_id for line in digest.lines])
    is_shared = any(match_key(digest.topic) in match_key(record) for record in records)
    return text if is_shared else frontmatter.update(text, {"topic": ""})
