"""Where a record is stored. What is global reaches every project, so what is meant for fewer is not."""

from __future__ import annotations

import os
import re
from hashlib import sha256

from uams_hybrid.govern.editor import Editor
from uams_hybrid.govern.registering import place_at_hand, place_registering, register_named
from uams_hybrid.store.granted_projects import is_folder, key_from, named
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import Project, ProjectName, Registry, normalize_path
from uams_hybrid.ump.signing import Json

_PLAIN = re.compile(r"\w[\w.+/-]{0,199}")


def project_named(record: Json, user: str | None) -> str | None:
    """Return the record's project. If it has none, and is private to another than `user`, its owner's."""
    scope = record["scope"]
    if not scope.get("project") and scope["visibility"] == "private" and user not in (None, scope["owner"]):
        return _coded("private", scope["owner"])
    return scope.get("project") or None


def registered(registry: Registry, name: str | None, *, is_local: bool) -> str | None:
    """Return the project with this id, git remote or folder, or the only one whose address ends so."""
    if not name:
        return None
    project = named(registry, name) or named(registry, _name_to_register(name))
    if project is None and is_local and _is_folder_here(name):
        project = registry.containing(normalize_path(name))
    elif project is None and is_folder(name):
        project = (
            next((p for p in registry.projects if name in p.paths), None) if is_local else registry.current()
        )
    elif project is None:
        alike = [other for other in registry.projects if _ends_in(other, name)]
        project = alike[0] if len(alike) == 1 else None
    return project.project_id if project else None


def place_of(editor: Editor, name: str | None) -> Place:
    """Return the place of the project that goes by this name, which is registered if it is new."""
    is_local = editor.grant is None
    project_id = registered(editor.registry(), name, is_local=is_local)
    if name and project_id is None:
        editor.root.require_authoritative()
        if is_local and _is_folder_here(name):
            return place_registering(editor, ProjectName(project_path=name))
        project_id = register_named(editor, _name_to_register(name)).project_id
    return editor.place(ProjectName(project_id))


def place_to_remember(editor: Editor, record: Json, user: str) -> Place:
    """What a caller of the server remembers in a project stays there, unless it holds everywhere."""
    name = project_named(record, user)
    holds_everywhere = record["kind"] == "identity" or record["scope"]["visibility"] == "public"
    if editor.grant and not (name or holds_everywhere):
        return place_at_hand(editor, ProjectName())
    return place_of(editor, name)


def _name_to_register(name: str) -> str:
    key = key_from(name)
    return key if _PLAIN.fullmatch(key) else _coded("project", name)


def _coded(kind: str, name: str) -> str:
    """Return a project's id that every machine derives alike."""
    return f"{kind}-{sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def _is_folder_here(name: str) -> bool:
    # Two slashes would have Windows ask another machine.
    return os.path.isabs(name) and not re.match(r"[/\\]{2}", name) and os.path.isdir(name)


def _ends_in(project: Project, name: str) -> bool:
    ending = f"/{name}".casefold()
    return any(key.casefold().endswith(ending) for key in project.repository_keys or project.paths)
