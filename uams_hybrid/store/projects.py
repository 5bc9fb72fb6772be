"""The registry of projects, and finding the one that a folder belongs to."""

from __future__ import annotations

import json
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.result import Result
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.files import write_file
from uams_hybrid.times import utc_now

PathLike = str | os.PathLike[str]
KIT_LOCK = "registry/.projects.lock"
_IN_PASSING = "registeredInPassing"


@dataclass(frozen=True)
class Project(Result):
    project_id: str
    normalized_project_path: str
    normalized_workspace_aliases: tuple[str, ...]
    memory_location: str
    created_at: str
    updated_at: str

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.normalized_project_path, *self.normalized_workspace_aliases)


class ProjectName(NamedTuple):
    """The ways in which a caller may name a project; the id wins."""

    project_id: str | None = None
    project_path: PathLike | None = None
    workspace_path: PathLike | None = None


def normalize_path(path: PathLike) -> str:
    text = os.fspath(path)
    if not text.strip() or "\0" in text:
        raise InvalidInputError("the project path is blank or malformed; give the path of a folder")
    return unicodedata.normalize("NFC", Path(os.path.realpath(os.path.expanduser(text))).as_posix())


class Registry:
    """`registry/projects.json` as it was when this object was made."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = root / "registry" / "projects.json"
        try:
            loaded = json.loads(self._path.read_bytes())
            self._document: dict[str, Any] = {"projects": loaded} if isinstance(loaded, list) else loaded
            self.projects = [_project(record) for record in self._document["projects"]]
        except FileNotFoundError:
            self._document, self.projects = {"schemaVersion": 2, "projects": []}, []
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise StorageError(f"cannot read {self._path} ({error!r}); mend or restore that file") from error

    def resolve(self, name: ProjectName) -> Project | None:
        """Return the project that `name` names, or None if it names none."""
        if name.project_id is not None:
            found = [project for project in self.projects if project.project_id == name.project_id]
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
        """Return the innermost project whose folder, in any worktree, holds `path`."""
        return self._innermost(path)[1]

    def _innermost(self, path: str) -> tuple[str, Project | None]:
        folders = [(folder, project) for project in self.projects for folder in project.paths]
        checkout = checkout_of(Path(path)) if folders else None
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
                other = checkout_of(Path(folder))
                if other and other.common == checkout.common:
                    folders.append(((checkout.top / Path(folder).relative_to(other.top)).as_posix(), project))
        inside = os.path.normcase(path + "/")
        holding = [pair for pair in folders if inside.startswith(os.path.normcase(pair[0].rstrip("/") + "/"))]
        return max(holding, key=lambda pair: len(pair[0]), default=("", None))

    def plan(
        self, path: PathLike, aliases: Sequence[PathLike], project_id: str | None
    ) -> tuple[str, Project]:
        """Return the outcome of a registration and the project that it leads to, saving nothing."""
        folder = normalize_path(path)
        wanted = {normalize_path(alias) for alias in aliases}
        matched, known = self._innermost(folder)
        # A folder inside a project may become a project of its own; another worktree of it may not.
        known = known if matched == folder else None
        if known and project_id not in (None, known.project_id):
            raise RuleError(f"{folder} is already the project {known.project_id}; leave out --project-id")
        for other in self.projects:
            if other is known:
                continue
            # Ids are folder names, and many disks ignore case.
            if project_id and other.project_id.casefold() == project_id.casefold():
                raise RuleError(f"the id {other.project_id} belongs to {other.paths[0]}; choose another")
            if taken := wanted.intersection(other.paths):
                raise RuleError(
                    f"{min(taken)} belongs to the project {other.project_id}; choose another alias"
                )
        now = utc_now().isoformat()
        if known is None:
            project_id = _new_id(project_id)
            location = (self._root / "memory" / "projects" / project_id).as_posix()
            return "registered", Project(
                project_id, folder, tuple(sorted(wanted - {folder})), location, now, now
            )
        if wanted.issubset(known.paths):
            return "existing", known
        merged = tuple(sorted(wanted.union(known.paths) - {known.normalized_project_path}))
        return "aliases-updated", replace(known, normalized_workspace_aliases=merged, updated_at=now)

    def save(self, project: Project, *, in_passing: bool = False) -> None:
        """Add or update `project`, keeping whatever else the file holds. The caller holds the lock."""
        records: list[dict[str, Any]] = self._document["projects"]
        record = next((record for record in records if record["projectId"] == project.project_id), None)
        if record is None:
            records.append(project.to_json() | ({_IN_PASSING: True} if in_passing else {}))
        else:
            record.update(project.to_json())
        text = json.dumps({"schemaVersion": 2} | self._document, ensure_ascii=False, indent=2)
        write_file(self._path, f"{text}\n".encode(errors="backslashreplace"))
        self.projects = [_project(record) for record in records]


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
    return unicodedata.normalize("NFC", chosen)


def _project(record: dict[str, Any]) -> Project:
    return Project(
        project_id=str(record["projectId"]),
        normalized_project_path=str(record["normalizedProjectPath"]),
        normalized_workspace_aliases=tuple(map(str, record.get("normalizedWorkspaceAliases") or ())),
        memory_location=str(record.get("memoryLocation", "")),
        created_at=str(record.get("createdAt", "")),
        updated_at=str(record.get("updatedAt", "")),
    )
