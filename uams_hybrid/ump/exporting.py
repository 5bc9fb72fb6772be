"""Exporting to UMP files, as far as each record's consent allows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.view import View
from uams_hybrid.ingest.exporting import ExportResult
from uams_hybrid.store import files
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.ump import consent, formats, names
from uams_hybrid.ump.cards import cards_on
from uams_hybrid.ump.reading import Reader
from uams_hybrid.ump.signing import Json

_NAME_LENGTH = 100


def exportable(view: View, reader: Reader, shelves: Sequence[str]) -> tuple[list[Json], int]:
    """Return the records that may leave, oldest first, and how many may not."""
    cards = cards_on(view, shelves, reader.key.did)
    entries = {entry.entry_id: (cards[row], entry) for row, entry in view.entries(cards).items()}
    records = [
        reader.sealed(record, card)
        for card, entry in sorted(entries.values(), key=lambda pair: (pair[1].created_at, pair[0].id))
        if not card.is_forgotten(reader.now)
        and consent.is_exportable(record := reader.whole(view, entry, for_export=True))
    ]
    return records, len(entries) - len(records)


def write(path: Path, records: list[Json], withheld: int, root: Path) -> ExportResult:
    warnings = [f"left out {withheld}, whose consent forbids export or has run out"] if withheld else []
    if any(path.resolve().is_relative_to(root / top) for top in TOP_FOLDERS):
        raise InvalidInputError(f"{path} is among the memories themselves; export to another folder")
    if not records and not withheld and path.is_file():
        raise InvalidInputError(
            f"there is no memory to export, so {path} stays as it is; check the root, or give another name"
        )
    if path.name.lower().endswith(names.JSON_ENDING):
        _write_privately(path.parent, {path: formats.render_json(records)})
    elif len(records) == 1 and not path.is_dir():
        _write_privately(path.parent, {path: formats.render_markdown(records[0])})
    else:
        contents = {path / _file_name(record): formats.render_markdown(record) for record in records}
        if path.is_file() or (path.is_dir() and not contents.keys() >= set(path.iterdir())):
            # What is left of an earlier export could hold what was forgotten since.
            raise InvalidInputError(
                f"{path} is in the way of a folder of records; remove it or choose another"
            )
        files.make_folder(path)
        with files.writing(path):
            path.chmod(0o700)
        _write_privately(path, contents)
        warnings.append(f"a {names.MARKDOWN_ENDING} file holds one record, so {path} is a folder of them")
    return ExportResult("accepted", str(path), len(records), tuple(warnings))


def _write_privately(folder: Path, contents: Mapping[Path, bytes]) -> None:
    """Write files of `folder` that nobody else can read, not even while they are being written."""
    files.make_folder(folder)
    with files.writing(folder), TemporaryDirectory(files.TEMPORARY_SUFFIX, ".", folder) as staging:
        files.write_files({Path(staging, path.name): data for path, data in contents.items()})
        for path in contents:
            Path(staging, path.name).chmod(0o600)
            files.when_free(os.replace, Path(staging, path.name), path)
    files.sync_folder(folder)


def _file_name(record: Json) -> str:
    letters: str = record["id"].removeprefix(names.ID_START)
    # Windows keeps a few short names, such as "con", for itself.
    is_fit = 4 < len(letters) <= _NAME_LENGTH
    return (letters if is_fit else names.entry_ids(record["id"])[-1]) + names.MARKDOWN_ENDING
