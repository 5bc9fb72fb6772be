"""JOINED"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Collection, Mapping

from uams_hybrid import config
from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.semantic.erasure import erase_from_server, erase_unused_vectors
from uams_hybrid.index.view import View
from uams_hybrid.store import digests, files, frontmatter, git, trash
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.entries import OpenFile, read_document
from uams_hybrid.store.root import Root, index_files
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import CAPTURED, KEY_LENGTH

# JOINED: Reading and changing digest files. The caller holds the write lock.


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


# JOINED: What a hard delete erases beyond a memory's own file, and its warnings of what it cannot reach.


NAMED_IN_WARNING = 5
_ASKED_OF_GIT = 20


def remove_emptied_conversations(editor: Editor, paths: set[str]) -> None:
    """Remove files that hold only the places of erased turns, since their names tell of the conversation."""

    def is_emptied(view: View, file: OpenFile) -> bool:
        # A captured session's name tells nothing, and its file keeps the transcript from being imported.
        if file.field("source") == CAPTURED:
            return False
        if not file.turns or read_document(file.path, file.data, editor.now).memories:
            return False
        rows = view.catalog.column(
            f"SELECT row FROM memories WHERE entry_id {IN_LIST}", json.dumps(list(file.turns))
        )
        return not any(map(trash.can_restore, view.entries(rows).values()))

    root = editor.root.path
    opened = [OpenFile.read(root, path) for path in paths if (root / path).exists()]
    emptied = editor.index.read(
        lambda view: [f.path for f in opened if is_emptied(view, f)], scan_files=False
    )
    files.remove([root / path for path in emptied])


def erase_from_digests(editor: Editor, erased: set[str], bodies: list[str]) -> None:
    def rewritten(view: View) -> dict[str, str | None]:
        # A line may still name the id that a note had before it was renamed.
        orphans = view.catalog.query(
            "SELECT entry_id, text FROM digest_lines line WHERE NOT EXISTS "
            f"(SELECT 1 FROM live WHERE entry_id = line.entry_id AND substr(body_key, 1, {KEY_LENGTH}) = key)"
        )
        repeats = similarity.repeating(bodies if orphans else ())
        entry_ids = erased | {one for one, text in orphans if any(map(repeats, similarity.sentences(text)))}
        paths = paths_of_digests(view, "entry_id", entry_ids)
        texts = without_lines(editor.root, paths, lambda line: line.entry_id in entry_ids)
        return {path: text and _without_orphaned_topic(view, text) for path, text in texts.items()}

    save_digests(editor, editor.index.read(rewritten, scan_files=False))


def _without_orphaned_topic(view: View, text: str) -> str:
    """Blank a digest's topic if it came from the erased memories alone."""
    digest = digests.parse(text)
    if digest is None:
        return text
    records = view.catalog.column(
        f"SELECT record FROM live JOIN records USING (row) WHERE entry_id {IN_LIST}",
        json.dumps([line.entry_id for line in digest.lines]),
    )
    is_shared = any(match_key(digest.topic) in match_key(record) for record in records)
    return text if is_shared else frontmatter.update(text, {"topic": ""})


def erase_derived(editor: Editor) -> None:
    root, index = editor.root, editor.index
    with root.changing():
        files.remove([*files.leftovers(root.path), *index_files(root.path)])
    old_build = index.read(lambda view: view.catalog.path.parent, scan_files=False)
    # tantivy and SQLite keep what they delete, so only new files are clean.
    index.rebuild()
    catalog_path = index.read(lambda view: view.catalog.path, scan_files=False)
    erase_unused_vectors(index.home, catalog_path)
    # Windows deletes no file that another process has open or mapped.
    if old_build.exists():
        editor.warnings.append(
            f"an old index in {index.folder} is in use and may still hold the text; "
            "close your agents and `uams serve`, then run `uams index --rebuild`"
        )
    editor.warnings += erase_from_server(root, catalog_path)
    cache = config.user_cache_folder()
    for folder in {cache / "roots" / root.key, cache / "eval"} - {index.home}:
        shutil.rmtree(folder, ignore_errors=True)


def warn_of_forks(editor: Editor, erased: list[Entry]) -> None:
    ids = {entry.entry_id for entry in erased}
    families = ids | {entry.fork_of for entry in erased if entry.fork_of}
    query = (
        f"SELECT entry_id FROM live JOIN records USING (row) WHERE entry_id {IN_LIST} "
        f"OR json_extract(record, '$.fork_of') {IN_LIST} ORDER BY entry_id"
    )
    listed = json.dumps(sorted(families))
    others = editor.index.read(lambda view: view.catalog.column(query, listed, listed), scan_files=False)
    if others:
        shown = ", ".join(others[:NAMED_IN_WARNING])
        editor.warnings.append(f"a sync kept other versions ({shown}); erase them too if they hold the text")


def warn_of_git(editor: Editor, paths: dict[str, str | None]) -> None:
    root = editor.root.path
    is_many = len(paths) > _ASKED_OF_GIT and checkout_of(root) is not None
    if is_many or any(git.is_in_history(root, entry_id, path) for entry_id, path in paths.items()):
        editor.warnings.append(
            f"git history {'may still hold' if is_many else 'still holds'} the text, "
            "as do its remotes and any backup; `uams sync` erases it from the files of other clones, "
            "and to erase it from history you must rewrite that (git filter-repo does)"
        )
