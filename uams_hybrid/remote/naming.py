"""The name by which a server knows the project of a folder on this machine."""

from __future__ import annotations

import os
from pathlib import Path

from uams_hybrid.store.checkouts import folder_key
from uams_hybrid.store.projects import PathLike, Registry, normalize_path
from uams_hybrid.store.root import Root, copy_name


def name_of(root: Root, folder: PathLike) -> str:
    """Return what teammates' folders of one project share or, failing that, a name for this folder alone."""
    path = normalize_path(folder)
    return _shared_name(root, path) or f"folder:{copy_name(Path(path))}/{os.path.basename(path) or 'top'}"


def name_at_hand(root: Root) -> str | None:
    """Return the name of the working directory's project, if it is in one."""
    try:
        return _shared_name(root, normalize_path(os.getcwd()))
    except OSError:
        return None


def _shared_name(root: Root, path: str) -> str | None:
    if key := folder_key(path):
        return key
    registered = Registry(root.path).containing(path)
    return registered.project_id if registered else None
