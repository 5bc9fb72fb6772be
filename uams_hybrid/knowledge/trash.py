"""`kb/.trash/<base>/<time>/` holds what left a knowledge base at that time: one document, or all of it."""

from __future__ import annotations

import os
from pathlib import Path

from uams_hybrid.store import bases
from uams_hybrid.store.places import KB
from uams_hybrid.times import utc_now

# No scan enters a folder whose name starts with a dot.
FOLDER = f"{KB}/.trash"
_WHOLE = "-whole"
WHERE = f"look for the name under {FOLDER}/ in the root"


def new_folder(root: Path, base: str, *, whole: bool = False) -> Path:
    # The random part keeps the copies of a synced root apart.
    return root / FOLDER / base / f"{utc_now():%Y%m%dT%H%M%S%f}-{os.urandom(2).hex()}{_WHOLE * whole}"


def folders_of(root: Path, base: str) -> list[Path]:
    """Return the trash of a knowledge base: a folder for each way in which its name was ever spelled."""
    return [folder for folder in _subfolders(root / FOLDER) if bases.same_name(base, [folder.name])]


def wholes(root: Path, base: str) -> list[Path]:
    """Return each removed knowledge base of this name, the latest first."""
    return [folder for folder in _times(root, base) if folder.name.endswith(_WHOLE)]


def versions(root: Path, base: str, file: str) -> list[tuple[Path, str]]:
    """Return each copy of a document with its former path in the knowledge base, the latest first."""
    name = bases.document_name(file)
    found = []
    for folder in _times(root, base):
        paths = (Path(parent, leaf) for parent, _, leaves in os.walk(folder) for leaf in leaves)
        for path in paths:
            stored = path.relative_to(folder).as_posix()
            is_document = bases.format_of(stored) == bases.MARKDOWN and not path.is_symlink()
            if is_document and bases.same_name(name, [bases.document_name(stored)]):
                found.append((path, stored))
    return found


def _times(root: Path, base: str) -> list[Path]:
    times = [time for folder in folders_of(root, base) for time in _subfolders(folder)]
    return sorted(times, key=lambda time: time.name, reverse=True)


def _subfolders(folder: Path) -> list[Path]:
    """Links are left out: in a cloned root they could lead an erasure anywhere."""
    if os.path.islink(folder) or not os.path.isdir(folder):
        return []
    return [path for path in folder.iterdir() if path.is_dir() and not path.is_symlink()]
