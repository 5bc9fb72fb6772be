"""The registry of projects, and finding the one that a folder belongs to."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from uams_hybrid.decoding import normalized
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.result import Result
from uams_hybrid.store.checkouts import LOCAL_KEY, Checkout, checkout_of, folder_key, key_of, split_key
from uams_hybrid.store.files import write_file
from uams_hybrid.store.places import compared_path
from uams_hybrid.store.root import copy_name
from uams_hybrid.store.scan import MAX_FILE_BYTES
from uams_hybrid.times import utc_now

if TYPE_CHECKING:
    from uams_hybrid.grants import Grant

PathLike = str | os.PathLike[str]
KIT_LOCK = "registry/.projects.lock"
REGISTRY = "registry/projects.json"
_OPTIONAL = ("repositoryKeys", "formerIds")
_IN_PASSING = "registeredInPassing"
_COPIES = "registeredInCopies"  # the copies of the root on whose machines the paths were given


@dataclass(frozen=True)
class Project(Result):
    project_id: str
    normalized_project_path: str
    normalized_workspace_aliases: tuple[str, ...]
    memory_location: str
    created_at: str
    updated_at: str
    repository_keys: tuple[str, ...] = ()  # each a `folder_key`, by which any clone finds the project
    former_ids: tuple[str, ...] = ()  # of the projects that a sync found to be this one

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.normalized_project_path, *self.normalized_workspace_aliases)


class ProjectName(NamedTuple):
    """The ways in which a caller may name a project; the id wins."""

    project_id: str | None = None
    project_path: PathLike | None = None
    workspace_path: PathLike | None = None

    def refuse_beside(self, *, is_global: bool) -> None:
        if is_global and self != ProjectName():
            raise InvalidInputError("--global and a project exclude each other; give one of them")


def normalize_path(path: PathLike) -> str:
    text = os.fspath(path)
    if not text.strip() or "\0" in text:
        raise InvalidInputError("the project path is blank or malformed; give the path of a folder")
    return normalized("NFC", Path(os.path.realpath(os.path.expanduser(text))).as_posix())


class Registry:
    """`registry/projects.json` as it was when this object was made."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = root / REGISTRY
        try:
            with open(self._path, "rb") as file:
                # What is cut off here fails to parse.
                loaded = json.loads(file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES)))
            self._document: dict[str, Any] = {"projects": loaded} if isinstance(loaded, list) else loaded
            self.projects = [project_from(record) for record in self._document["projects"]]
        except FileNotFoundError:
            self._document, self.projects = {"schemaVersion": 2, "projects": []}, []
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise StorageError(f"cannot read {self._path} ({error!r}); mend or restore that file") from error

    def resolve(self, name: ProjectName) -> Project | None:
        """Return the project that `name` names, or None if it names none."""
        if name.project_id is not None:
            found = [project for project in self.projects if project.project_id == name.project_id]
            found = found or [project for project in self.projects if name.project_id in project.former_ids]
            if not found:
                raise NotFoundError(f"no project has the id {name.project_id!r}; `uams status` lists them")
            return found[0]
        paths = [
            normalize_path(path) for path in (name.project_path, name.workspace_path) if path is not None
        ]
        matches = {project for path in paths if (project := self.containing(path))}
        if len(matches) > 1:
            ids = " and ".join(sorted(project.project_id for project in matches))
            raise AmbiguousError(f"the paths belong to different projects, {ids}; give one, or --project-id")
        if paths and not matches:
            raise NotFoundError(
                f"no registered project holds {paths[0]}; register it with: "
                f'uams register-project --project-path "{paths[0]}"'
            )
        return next(iter(matches), None)

    def current(self) -> Project | None:
        """Return the project of the working directory."""
        try:
            return self.containing(normalize_path(os.getcwd())) if self.projects else None
        except OSError:
            return None

    def containing(self, path: str) -> Project | None:
        """Return the innermost project whose folder, in any worktree or clone, holds `path`."""
        return self._innermost(path)[1]

    def with_key(self, key: str) -> Project | None:
        """Return the innermost project that holds the folder with this `folder_key`. Reads no folder."""
        repository, inner = split_key(key)
        holding = [
            (own_inner, project)
            for project in self.projects
            for own, own_inner in map(split_key, project.repository_keys)
            if own == repository and (not own_inner or f"{inner}/".startswith(f"{own_inner}/"))
        ]
        return max(holding, key=lambda pair: len(pair[0]), default=("", None))[1]

    def _innermost(self, path: str) -> tuple[str, Project | None]:
        folders = [(folder, project) for project in self.projects for folder in project.paths if folder]
        checkout = checkout_of(Path(path)) if self.projects else None
        if checkout:
            # Having once worked in ~/code must not make one project of all the repositories in it.
            passing = {r["projectId"] for r in self._document["projects"] if r.get(_IN_PASSING)}
            folders = [
                (folder, project)
                for folder, project in folders
                if project.project_id not in passing or Path(folder) not in checkout.top.parents
            ]
        if checkout and os.path.isdir(checkout.common / "worktrees"):
            for folder, project in list(folders):
                other = checkout_of(Path(folder)) if os.path.isabs(folder) else None
                if other and other.common == checkout.common:
                    folders.append(((checkout.top / Path(folder).relative_to(other.top)).as_posix(), project))
        holding = [pair for pair in folders if _holds(pair[0], path)]
        if checkout and any(project.repository_keys for project in self.projects):
            holding = self._with_clones(holding, checkout, path)
        return max(holding, key=lambda pair: len(pair[0]), default=("", None))

    def _with_clones(
        self, by_path: list[tuple[str, Project]], checkout: Checkout, path: str
    ) -> list[tuple[str, Project]]:
        """Add the projects of this repository, and of those around it, wherever they were registered."""
        top, key = checkout.top.as_posix(), key_of(checkout)
        holding = [pair for pair in by_path if not (_holds(top, pair[0]) and self._is_foreign(pair[1], key))]
        for project in self.projects:
            for own, inner in map(split_key, project.repository_keys):
                if own == key and _holds(folder := f"{top}/{inner}".rstrip("/"), path):
                    holding.append((folder, project))
        outer = None if holding or checkout.top == checkout.top.parent else checkout_of(checkout.top.parent)
        return self._with_clones([], outer, path) if outer else holding

    def _is_foreign(self, project: Project, key: str) -> bool:
        """Tell whether a project's path is that of another repository, on another machine."""
        keys = {split_key(own)[0] for own in project.repository_keys}
        if key in keys or key.startswith(LOCAL_KEY) or all(own.startswith(LOCAL_KEY) for own in keys):
            return False
        return not self._is_from_here(project)  # if it is, the repository only has a new address

    def _is_from_here(self, project: Project) -> bool:
        copies = self._record(project.project_id).get(_COPIES)
        return not isinstance(copies, list) or copy_name(self._root) in copies

    def _record(self, project_id: str) -> dict[str, Any]:
        return next((r for r in self._document["projects"] if str(r["projectId"]) == project_id), {})

    def lacking_keys(self) -> list[Project]:
        """Return, now with their keys, the projects whose repositories had no address when registered."""
        return [
            replace(project, repository_keys=(*project.repository_keys, key))
            for project in self.projects
            if all(own.startswith(LOCAL_KEY) for own in project.repository_keys)
            and self._is_from_here(project)
            and os.path.isabs(project.normalized_project_path)
            and os.path.isdir(project.normalized_project_path)
            and (key := folder_key(project.normalized_project_path))
            and key not in project.repository_keys
        ]

    def plan(
        self, path: PathLike, aliases: Sequence[PathLike], project_id: str | None
    ) -> tuple[str, Project]:
        """Return the outcome of a registration and the project that it leads to, saving nothing."""
        folder = normalize_path(path)
        wanted = {normalize_path(alias) for alias in aliases}
        matched, known = self._innermost(folder)
        # A folder inside a project may become a project of its own; another worktree of it may not.
        known = known if compared_path(matched) == compared_path(folder) else None
        if known and project_id not in (None, known.project_id, *known.former_ids):
            raise RuleError(f"{folder} is already the project {known.project_id}; leave out --project-id")
        # One that a server or a UMP record brought has no folder yet, and gets this one.
        vacant = next((p for p in self.projects if p.project_id == project_id and not any(p.paths)), None)
        for other in self.projects:
            if other is known or other is vacant:
                continue
            # Ids are folder names, and many disks ignore case.
            if project_id and project_id.casefold() in map(
                str.casefold, (other.project_id, *other.former_ids)
            ):
                raise RuleError(f"the id {project_id} belongs to {other.paths[0]}; choose another")
            if taken := wanted.intersection(other.paths):
                raise RuleError(
                    f"{min(taken)} belongs to the project {other.project_id}; choose another alias"
                )
        if known is None:
            project = self.new_project(folder, folder_key(folder), project_id)
            if vacant:
                keys = tuple(dict.fromkeys((*vacant.repository_keys, *project.repository_keys)))
                project = replace(vacant, normalized_project_path=folder, repository_keys=keys)
            return "registered", replace(
                project, normalized_workspace_aliases=tuple(sorted(wanted - {folder}))
            )
        now = utc_now().isoformat()
        if wanted.issubset(known.paths):
            return "existing", known
        merged = tuple(sorted(wanted.union(known.paths) - {known.normalized_project_path}))
        return "aliases-updated", replace(known, normalized_workspace_aliases=merged, updated_at=now)

    def new_project(self, folder: str, key: str | None, project_id: str | None = None) -> Project:
        """Return a project to save. It reads no folder, so `folder` may be one of another machine."""
        project_id, now = _new_id(project_id), utc_now().isoformat()
        location = (self._root / "memory" / "projects" / project_id).as_posix()
        return Project(project_id, folder, (), location, now, now, (key,) if key else ())

    def save(self, project: Project, *, in_passing: bool = False) -> None:
        """Add or update `project`, keeping whatever else the file holds. The caller holds the lock."""
        records: list[dict[str, Any]] = self._document["projects"]
        record = self._record(project.project_id)
        if not record:
            records.append(record)
        record |= {key: value for key, value in project.to_json().items() if value or key not in _OPTIONAL}
        if in_passing:
            record[_IN_PASSING] = True
        if project.repository_keys:
            record[_COPIES] = sorted({*_texts(record, _COPIES), copy_name(self._root)})
        write_file(self._path, render_registry(self._document))
        self.projects = [project_from(record) for record in records]


def render_registry(document: dict[str, Any]) -> bytes:
    text = json.dumps({"schemaVersion": 2} | document, ensure_ascii=False, indent=2)
    return f"{text}\n".encode(errors="backslashreplace")


def _holds(folder: str, path: str) -> bool:
    return compared_path(path + "/").startswith(compared_path(folder.rstrip("/") + "/"))


def _new_id(chosen: str | None) -> str:
    import uuid

    from uams_hybrid.store.names import is_safe_folder_name

    if chosen is None:
        return str(uuid.uuid4())
    if not is_safe_folder_name(chosen):
        raise InvalidInputError(
            'a project id becomes a folder name: use up to 100 bytes without / \\ : * ? " < > |, '
            "and no dot or space at either end"
        )
    return normalized("NFC", chosen)


def registry_for(root: Path, grant: Grant | None) -> Registry:
    """Return the registry as the local user sees it or, with a `grant`, a caller of the server."""
    if grant is None:
        return Registry(root)
    from uams_hybrid.store.granted_projects import GrantedRegistry

    return GrantedRegistry(root, grant)


def project_from(record: dict[str, Any]) -> Project:
    return Project(
        project_id=str(record["projectId"]),
        normalized_project_path=str(record["normalizedProjectPath"]),
        normalized_workspace_aliases=_texts(record, "normalizedWorkspaceAliases"),
        memory_location=str(record.get("memoryLocation", "")),
        created_at=str(record.get("createdAt", "")),
        updated_at=str(record.get("updatedAt", "")),
        repository_keys=_texts(record, "repositoryKeys"),
        former_ids=_texts(record, "formerIds"),
    )


def _texts(record: dict[str, Any], key: str) -> tuple[str, ...]:
    return tuple(map(str, record.get(key) or ()))
