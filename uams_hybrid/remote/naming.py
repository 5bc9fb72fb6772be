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


def is_in_project(root: Root, folder: PathLike) -> bool:
    return _shared_name(root, normalize_path(folder)) is not None


def _shared_name(root: Root, path: str) -> str | None:
    if key := folder_key(path):
        return key
    registry = Registry(root.path)
    registered = registry.containing(path)
    return registered.project_id if registered and not registry.is_in_passing(registered) else None
