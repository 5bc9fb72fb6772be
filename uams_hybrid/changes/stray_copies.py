"""What a hard delete does about the files that no index reaches, such as editors' backups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import distinctive_sentences
from uams_hybrid.entry import Entry
from uams_hybrid.store import copies, files, scan

_MOST_SENTENCES = 200
_NAMED_IN_WARNING = 10


def erase_or_name(editor: Editor, erased: Sequence[Entry], paths: Mapping[str, str | None]) -> None:
    """Remove the backups of erased notes, and name any other file that has their words.

    `paths` says where each memory lay, by its id.
    """
    root, named = editor.root.path, []
    sentences = {entry.entry_id: _sentences_of(entry) for entry in erased}
    sought = [text for own in sentences.values() for text in own][:_MOST_SENTENCES]
    # The backup of a conversation holds other turns too, and may be their only copy.
    notes = [
        (entry, path) for entry in erased if entry.session is None and (path := paths.get(entry.entry_id))
    ]
    for stray in copies.unindexed_files(root) if erased else ():
        if _is_in_our_trash(root, stray):
            continue
        data = _read(root / stray)
        note = next(
            (one for one, path in notes if Path(path).stem in stray and copies.is_backup_of(stray, path)),
            None,
        )
        if note and any(text in data for text in (note.entry_id.encode(), *sentences[note.entry_id])):
            files.remove([root / stray])
        elif note or any(text in data for text in sought):
            named.append(stray)
    if named:
        more = f" and {len(named) - _NAMED_IN_WARNING} more" if len(named) > _NAMED_IN_WARNING else ""
        editor.warnings.append(
            "other programs' files may still hold the text; look at them, and remove them yourself: "
            + ", ".join(sorted(named)[:_NAMED_IN_WARNING])
            + more
        )


def _sentences_of(entry: Entry) -> list[bytes]:
    return [text.encode() for text in distinctive_sentences(entry)]


def _is_in_our_trash(root: Path, path: str) -> bool:
    return path.startswith("kb/.trash/") or (
        path.endswith(".deleted") and (root / path).with_suffix(".md").exists()
    )


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with open(path, "rb", buffering=0) as file:
                return scan.read_within_limit(file)
    return b""
