"""The project registry, `registry/projects.json`, as the local user and a caller of the server see it."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import digest
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.grants import Grant
from uams_hybrid.messages import command, option
from uams_hybrid.result import Result, replace
from uams_hybrid.store import checkouts, project_folders
from uams_hybrid.store.checkouts import LOCAL_KEY, split_key
from uams_hybrid.store.files import write_file
from uams_hybrid.store.places import compared_path, is_safe_folder_name
from uams_hybrid.store.project_folders import Claim, Sighting
from uams_hybrid.store.root import copy_name
from uams_hybrid.store.scan import MAX_FILE_BYTES
from uams_hybrid.text.decoding import normalized
from uams_hybrid.times import utc_now

PathLike = str | os.PathLike[str]
KIT_LOCK = "registry/.projects.lock"
REGISTRY = "registry/projects.json"
REGISTRY_FAULTS = (ValueError, TypeError, KeyError, AttributeError, RecursionError)

# The keys that a project's record has beyond the fields of `Project`.
IN_PASSING = "registeredInPassing"
_COPIES = "registeredInCopies"  # the copies of the root on whose machines the paths were given
_SIGHTINGS = "repositorySightings"
_FORMER_KEYS = "formerRepositoryKeys"  # each is "<time at which it was given up> <key>"
_INODES = "folderInodes"  # each is "<name of the copy that looked> <inode>"

_OMITTED_IF_EMPTY = ("repositoryKeys", "formerIds")
_MAX_KEY_LENGTH = 1000
_UNKNOWN = "the server has no such project for you; name one by its git remote, or by an id from " + command(
    "status"
)


class Project(Result):
    project_id: str
    normalized_project_path: str
    normalized_workspace_aliases: tuple[str, ...]
    memory_location: str
    created_at: str
    updated_at: str
    repository_keys: tuple[str, ...] = ()  # each a `folder_key`, by which any clone finds the project
    former_ids: tuple[str, ...] = ()  # of the projects that were merged into this one

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.project_id, *self.former_ids)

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
            raise InvalidInputError(
                option("is_global") + " and a project exclude each other; give one of them"
            )


class Registry:
    """`registry/projects.json` as it was when this object was made."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = root / REGISTRY
        self._copy = copy_name(root)
        try:
            with open(self._path, "rb") as file:
                # What is cut off here fails to parse.
                self._load(file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES)))
        except FileNotFoundError:
            self._load(b'{"schemaVersion": 2, "projects": []}')
        except (OSError, *REGISTRY_FAULTS) as error:
            raise StorageError(f"cannot read {self._path} ({error!r}); mend or restore that file") from error

    def _load(self, data: bytes, *, to_change: bool = False) -> None:
        self._data = data
        self._document, self._records, projects = (parse_registry if to_change else _parsed)(data)
        self.projects = list(projects)
        self._by_folder: dict[str, list[Project]] = {}
        self._keys: Counter[str] = Counter()

    def resolve(self, name: ProjectName) -> Project | None:
        """Return the project that `name` names, or None if it names none."""
        if name.project_id is not None:
            found = [project for project in self.projects if project.project_id == name.project_id]
            found = found or [project for project in self.projects if name.project_id in project.former_ids]
            if not found:
                raise NotFoundError(
                    f"no project has the id {name.project_id!r}; " + command("status") + " lists them"
                )
            return found[0]
        paths = [
            normalize_path(path) for path in (name.project_path, name.workspace_path) if path is not None
        ]
        matches = {project for path in paths if (project := self.containing(path))}
        if len(matches) > 1:
            ids = " and ".join(sorted(project.project_id for project in matches))
            raise AmbiguousError(
                f"the paths belong to different projects, {ids}; give one, or " + option("project_id")
            )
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

    def is_in_passing(self, project: Project) -> bool:
        """Tell whether it was registered only because an agent worked in its folder."""
        return self._claim(project).in_passing

    def is_from_here(self, project: Project) -> bool:
        """Tell whether its folders were given on this machine."""
        return self._claim(project).is_from_here

    def followed(self, path: str) -> Project | None:
        """Return the project of `path` with its repository's present path and address, if they are news."""
        if self._is_as_last_seen(path):
            return None
        folder, project = self._innermost(path)
        if not (project and (found := self._follow(project, folder))):
            return None
        (first, *aliases), keys = found
        return replace(
            project,
            normalized_project_path=first,
            normalized_workspace_aliases=tuple(aliases),
            repository_keys=keys,
        )

    def plan(
        self, path: PathLike, aliases: Sequence[PathLike], project_id: str | None
    ) -> tuple[str, Project]:
        """Return the outcome of a registration and the project that it leads to, saving nothing."""
        folder = normalize_path(path)
        wanted = {normalize_path(alias) for alias in aliases}
        matched, known = self._innermost(folder)
        # A folder inside a project may become a project of its own; another worktree of it may not.
        known = known if compared_path(matched) == compared_path(folder) else None
        if known and project_id not in (None, *known.ids):
            raise RuleError(
                f"{folder} is already the project {known.project_id}; leave out "
                + option("project_id")
                + f", or make the two one: uams merge-projects {known.project_id} {project_id}"
            )
        # One that a server or a UMP record brought has no folder yet, and gets this one.
        vacant = next((p for p in self.projects if p.project_id == project_id and not any(p.paths)), None)
        for other in self.projects:
            if other is known or other is vacant:
                continue
            # Ids are folder names, and many disks ignore case.
            if project_id and project_id.casefold() in map(str.casefold, other.ids):
                raise RuleError(f"the id {project_id} belongs to {other.paths[0]}; choose another")
            if taken := wanted.intersection(other.paths):
                raise RuleError(
                    f"{min(taken)} belongs to the project {other.project_id}; choose another alias, "
                    f'or make the two one: uams merge-projects {other.project_id} "{folder}"'
                )
        if known is None:
            project = self.new_project(folder, checkouts.folder_key(folder), project_id)
            if vacant:
                keys = tuple(dict.fromkeys((*vacant.repository_keys, *project.repository_keys)))
                project = replace(vacant, normalized_project_path=folder, repository_keys=keys)
            return "registered", replace(
                project, normalized_workspace_aliases=tuple(sorted(wanted - {folder}))
            )
        if wanted.issubset(known.paths):
            return "existing", known
        merged = tuple(sorted(wanted.union(known.paths) - {known.normalized_project_path}))
        now = utc_now().isoformat()
        return "aliases-updated", replace(known, normalized_workspace_aliases=merged, updated_at=now)

    def new_project(self, folder: str, key: str | None, project_id: str | None = None) -> Project:
        """Return a project to save. It reads no folder, so `folder` may be one of another machine."""
        project_id, now = _new_id(project_id), utc_now().isoformat()
        location = (self._root / "memory" / "projects" / project_id).as_posix()
        return Project(project_id, folder, (), location, now, now, (key,) if key else ())

    def save(
        self, project: Project, *, in_passing: bool | None = None, worked_in: Sequence[str] = ()
    ) -> None:
        """Add or update `project`, keeping whatever else the file holds. The caller holds the lock.

        `worked_in` are folders whose repositories are known to be the project's.
        """
        self._load(self._data, to_change=True)
        record = self._records.setdefault(project.project_id, {})
        if not record:
            self._document["projects"].append(record)
        if worked_in and (checkout := checkouts.checkout_of(Path(worked_in[0]))):
            given_up = set(_texts(record, "repositoryKeys")).difference(project.repository_keys)
            time = project_folders.configured_at(checkout)
            former = (f"{time} {key}" for key in given_up if not key.startswith(LOCAL_KEY))
            record[_FORMER_KEYS] = sorted({*_texts(record, _FORMER_KEYS), *former})
        if not record.get(_FORMER_KEYS):
            record.pop(_FORMER_KEYS, None)
        is_plain_folder = in_passing and not project.repository_keys
        if is_plain_folder and (inode := project_folders.inode_of(project.normalized_project_path)):
            record[_INODES] = [f"{self._copy} {inode}"]
        record |= {
            key: value for key, value in project.to_json().items() if value or key not in _OMITTED_IF_EMPTY
        }
        if in_passing:
            record[IN_PASSING] = True
        elif in_passing is not None:
            record.pop(IN_PASSING, None)
        if project.repository_keys and (worked_in or _COPIES not in record):
            record[_COPIES] = sorted({*_texts(record, _COPIES), self._copy})
            if sightings := project_folders.updated_sightings(self._claim(project), worked_in):
                record[_SIGHTINGS] = sorted(map(str, sightings))
        write_file(self._path, data := render_registry(self._document))
        self._load(data)

    def _is_as_last_seen(self, path: str) -> bool:
        """Tell that a folder has no news, without weighing every project's claim to it."""
        if (checkout := checkouts.checkout_of(Path(path))) is None:
            return True
        if not self._by_folder:
            for project in self.projects:
                for folder in project.paths:
                    self._by_folder.setdefault(folder, []).append(project)
        here = self._by_folder.get(path, [])
        seen = project_folders.sighting_of(self._copy, checkout, checkout.inner(Path(path)))
        is_known = any(seen is None or seen in self._claim(project).sightings for project in here)
        return is_known and not any(self._follow(project, path) for project in here)

    def _follow(self, project: Project, folder: str) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
        self._keys = self._keys or Counter(key for one in self.projects for key in set(one.repository_keys))
        only_own = {key for key in project.repository_keys if self._keys[key] == 1}
        return project_folders.follow(self._claim(project), folder, self._keys.keys() - only_own)

    def _innermost(self, path: str) -> tuple[str, Project | None]:
        folder, project_id = project_folders.innermost(list(map(self._claim, self.projects)), path)
        return folder, next((project for project in self.projects if project.project_id == project_id), None)

    def _claim(self, project: Project) -> Claim:
        record = self._records.get(project.project_id, {})
        copies = record.get(_COPIES)
        inodes = (int(n) for copy, n in _pairs(record, _INODES) if copy == self._copy and _is_number(n))
        return Claim(
            project_id=project.project_id,
            folders=project.paths,
            keys=project.repository_keys,
            former_keys={key: int(time) for time, key in _pairs(record, _FORMER_KEYS) if _is_number(time)},
            sightings=sightings_in(record),
            inode=next(inodes, None),
            changed_at=project.updated_at,
            in_passing=bool(record.get(IN_PASSING)),
            is_from_here=not isinstance(copies, list) or self._copy in copies,
            copy=self._copy,
        )


class GrantedRegistry(Registry):
    """The registry as a caller of the server sees it: only its own projects.

    The caller's folders are not on this disk, so a `project_path` is read as a project's id or repository.
    """

    def __init__(self, root: Path, grant: Grant) -> None:
        super().__init__(root)
        self.projects = [project for project in self.projects if grant.sees(project.project_id)]
        self._grant = grant

    def resolve(self, name: ProjectName) -> Project | None:
        given = name.project_path if name.project_path is not None else name.workspace_path
        if name.project_id is not None or given is None:
            return super().resolve(ProjectName(name.project_id))
        if project := self.containing(os.fspath(given)):
            return project
        raise NotFoundError(_UNKNOWN)

    def current(self) -> Project | None:
        if self._grant.at_hand is not None:
            return find_by_name(self, self._grant.at_hand)
        is_for_one = self._grant.projects is not None and len(self.projects) == 1
        return self.projects[0] if is_for_one else None

    def containing(self, path: str) -> Project | None:
        # An agent that talks to the server directly passes the folder that it works in, as it does locally.
        return self.current() if is_folder(path) else find_by_name(self, path)


def registry_for(root: Path, grant: Grant | None) -> Registry:
    """Return the registry as the local user sees it or, with a `grant`, a caller of the server."""
    return Registry(root) if grant is None else GrantedRegistry(root, grant)


def normalize_path(path: PathLike) -> str:
    text = os.fspath(path)
    if not text.strip() or "\0" in text:
        raise InvalidInputError("the project path is blank or malformed; give the path of a folder")
    return normalized("NFC", Path(os.path.realpath(os.path.expanduser(text))).as_posix())


def find_by_name(registry: Registry, name: str) -> Project | None:
    """Return the project with this id, this repository key or this git remote."""
    by_id = (project for project in registry.projects if name in project.ids)
    return next(by_id, None) or registry.with_key(name) or registry.with_key(repository_key(name))


def repository_key(name: str) -> str:
    """Return the key of the whole repository, for a remote's address or a subfolder's key."""
    is_address = re.match(r"[a-z+]{2,}://|(?!file:|folder:)[^/:]{2,}:", name)
    return checkouts.url_key(name) if is_address else split_key(name)[0]


def project_for_name(registry: Registry, name: str) -> Project:
    """Return a new project to save, for an id or a remote that the server does not know yet."""
    key = repository_key(name)
    if is_folder(key) or len(key) > _MAX_KEY_LENGTH or not key.isprintable():
        raise NotFoundError(_UNKNOWN)
    taken = {id_.casefold() for other in registry.projects for id_ in other.ids}
    if is_safe_folder_name(key) and key.casefold() not in taken:
        return registry.new_project("", None, key)
    # Readable, and the same for this repository on any server.
    last = re.sub(r"[^\w-]", "", key.rpartition("/")[2])[:24] or "project"
    project_id = f"{last}-{digest(key)[:8]}"
    return registry.new_project("", key, None if project_id.casefold() in taken else project_id)


def is_folder(name: PathLike) -> bool:
    """Tell a path of any system, or a blank name, from an id or a remote."""
    return bool(re.match(r"[/\\.~]|[A-Za-z]:[/\\]|\s*$", os.fspath(name)))


def sightings_in(record: dict[str, Any]) -> tuple[Sighting, ...]:
    return tuple(filter(None, map(project_folders.parse_sighting, _texts(record, _SIGHTINGS))))


def render_registry(document: dict[str, Any]) -> bytes:
    text = json.dumps({"schemaVersion": 2} | document, ensure_ascii=False, indent=2)
    return f"{text}\n".encode(errors="backslashreplace")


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


def parse_registry(data: bytes) -> tuple[dict[str, Any], dict[str, dict[str, Any]], tuple[Project, ...]]:
    """Return the document, its records by id, and its projects, or raise one of `REGISTRY_FAULTS`."""
    loaded = json.loads(data)
    document = {"projects": loaded} if isinstance(loaded, list) else loaded
    projects = tuple(map(project_from, document["projects"]))
    return document, {str(record["projectId"]): record for record in reversed(document["projects"])}, projects


_parsed = lru_cache(1)(parse_registry)  # a server reads the registry at every request


def _new_id(chosen: str | None) -> str:
    import uuid

    if chosen is None:
        return str(uuid.uuid4())
    if not is_safe_folder_name(chosen):
        raise InvalidInputError(
            'a project id becomes a folder name: use up to 100 bytes without / \\ : * ? " < > |, '
            "and no dot or space at either end"
        )
    return normalized("NFC", chosen)


def _pairs(record: dict[str, Any], key: str) -> list[tuple[str, str]]:
    return [text.partition(" ")[::2] for text in _texts(record, key)]


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 30


def _texts(record: dict[str, Any], key: str) -> tuple[str, ...]:
    return tuple(map(str, record.get(key) or ()))
