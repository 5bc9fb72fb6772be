"""Registering projects: when asked to, and when a change is the first in its folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import NotFoundError, RuleError
from uams_hybrid.result import Result, replace
from uams_hybrid.store import projects
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import PathLike, Project, ProjectName, Registry
from uams_hybrid.store.root import Root


class RegisterResult(Result):
    outcome: str  # "registered", "existing" or "aliases-updated"
    project: Project
    warnings: tuple[str, ...] = ()


def register(
    editor: Editor, path: PathLike, aliases: Sequence[PathLike], project_id: str | None
) -> RegisterResult:
    with editor.attempt("register-project"):
        if editor.grant:
            raise RuleError("folders are registered on the server's own machine; ask its owner")
        outcome, project = _register(editor, path, aliases, project_id, in_passing=False)
    return RegisterResult(outcome, project, tuple(editor.warnings))


def register_named(editor: Editor, name: str) -> Project:
    """Return the project with this id or repository, which is made if need be. No folder is read."""
    if editor.grant and editor.grant.projects is not None:
        editor.require_change(None)
    with editor.root.changing(projects.KIT_LOCK):
        registry = Registry(editor.root.path)
        if known := projects.find_by_name(registry, name):
            return known
        rules.refuse_credentials([("project", projects.repository_key(name))])
        project = projects.project_for_name(registry, name)
        registry.save(project)
        editor.log(editor.event("register-project", "registered", project_id=project.project_id))
    editor.warnings.append(f"registered {project.project_id} as a new project")
    return project


def named_or_current_place(editor: Editor, name: ProjectName, *, is_global: bool = False) -> Place:
    """Return the place of the project that is named, or else of the one that the caller works in."""
    name.refuse_beside(is_global=is_global)
    editor.require_storable_here()
    if is_global:
        return editor.place(name)
    if name == ProjectName() and editor.grant:
        current = editor.registry().current()
        name = ProjectName(current.project_id) if current else ProjectName(None, editor.grant.at_hand)
    elif name == ProjectName() and (Registry(editor.root.path).current() or checkout_of(Path.cwd())):
        name = ProjectName(project_path=Path.cwd())
    return place_or_register(editor, name)


def place_or_register(editor: Editor, name: ProjectName) -> Place:
    """Like `Editor.place`, but a `project_path` that is in no project becomes one."""
    try:
        place = editor.place(name)
    except NotFoundError:
        if name.project_id is not None or name.project_path is None:
            raise
    else:
        if name.project_path is not None and not editor.grant:
            _refresh(editor.root, [projects.normalize_path(name.project_path)])
        return place
    if editor.grant:
        named = os.fspath(name.project_path)
        is_at_hand = editor.grant.at_hand and projects.is_folder(named)
        return Place.active(register_named(editor, (is_at_hand and editor.grant.at_hand) or named).project_id)
    return _place_in_new_project(editor, Path(projects.normalize_path(name.project_path)))


def refresh_repositories(root: Root) -> None:
    """Bring the registry up to date with the repositories of all projects on this machine."""
    registry = Registry(root.path)
    folders = (
        path for project in registry.projects if registry.is_from_here(project) for path in project.paths
    )
    _refresh(root, [folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder)])


def _place_in_new_project(editor: Editor, folder: Path) -> Place:
    checkout = checkout_of(folder)
    # The project is the whole repository, unless that is the home folder with its dotfiles.
    home = Path.home().resolve()
    if checkout and not home.is_relative_to(checkout.main_top):
        folder = checkout.main_top
    if home.is_relative_to(folder):
        # As a project it would swallow every later one.
        editor.warnings.append(f"{folder} is too wide to be a project, so the entry is global")
        return Place.active(None)
    others = Registry(editor.root.path).projects
    _, project = _register(editor, folder, (), None, in_passing=True)
    missing = "" if os.path.isdir(folder) else ", although there is no such folder; check the path"
    editor.warnings.append(f"registered {folder} as a new project{missing}")
    editor.warnings += [
        f"the project {other.project_id} was another repository at that path, and stays apart; "
        f"if they are one: uams merge-projects {project.project_id} {other.project_id}"
        for other in others
        if folder.as_posix() in other.paths
    ]
    return Place.active(project.project_id)


def _refresh(root: Root, folders: Iterable[str]) -> None:
    """Record in the registry if the repository of one of these folders has moved or has a new address."""
    registry = Registry(root.path)
    if changed := [folder for folder in folders if registry.followed(folder)]:
        with root.changing(projects.KIT_LOCK):
            registry = Registry(root.path)
            for folder in changed:
                if project := registry.followed(folder):
                    registry.save(project, worked_in=[folder])


def _register(
    editor: Editor, path: PathLike, aliases: Sequence[PathLike], project_id: str | None, *, in_passing: bool
) -> tuple[str, Project]:
    """`in_passing` means that nobody asked for it: a change was the first in its folder."""
    rules.refuse_credentials(
        [("project id", project_id), *(("path", os.fspath(folder)) for folder in (path, *aliases))]
    )
    with editor.root.changing(projects.KIT_LOCK):
        registry = Registry(editor.root.path)
        outcome, project = registry.plan(path, aliases, project_id)
        if in_passing and not os.path.lexists(os.path.join(path, ".git")):
            project = replace(project, repository_keys=())  # the repository around it is not its own
        # A project that was registered in passing gains its subfolders once someone asks for it.
        if outcome != "existing" or (registry.is_in_passing(project) and not in_passing):
            folders = [projects.normalize_path(folder) for folder in (path, *aliases)]
            registry.save(project, in_passing=in_passing, worked_in=folders)
            editor.log(editor.event("register-project", outcome, project_id=project.project_id))
    return outcome, project
