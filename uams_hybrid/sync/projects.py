"""Merging the registry, and making one project of two: in a sync, or when a person asks for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import RegisterResult, register
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.messages import command
from uams_hybrid.result import Result, replace
from uams_hybrid.store import entries, files, frontmatter
from uams_hybrid.store.checkouts import LOCAL_KEY
from uams_hybrid.store.places import KB, TOP_FOLDERS, is_safe_folder_name, place_of, stays_inside
from uams_hybrid.store.project_folders import is_same_project
from uams_hybrid.store.projects import (
    IN_PASSING,
    KIT_LOCK,
    REGISTRY,
    REGISTRY_FAULTS,
    PathLike,
    Project,
    ProjectName,
    Registry,
    normalize_path,
    parse_registry,
    project_from,
    render_registry,
    sightings_in,
)
from uams_hybrid.sync import file_merge, paths
from uams_hybrid.sync.file_merge import MergeConflictError, field, is_conversation, merged_set, three_way
from uams_hybrid.text.decoding import decode_exactly

Record = dict[str, Any]
_ALIASES = "normalizedWorkspaceAliases"
_PATH = "normalizedProjectPath"


class MergeResult(Result):
    outcome: str  # "merged"
    project: Project
    moved: int  # files
    warnings: tuple[str, ...] = ()


def register_and_merge(
    editor: Editor, folder: PathLike, aliases: Sequence[PathLike], project_id: str | None
) -> RegisterResult:
    """Register a folder. A project that an agent's work in one of the aliases made is merged into it."""
    registry = editor.registry()
    others, first = set(map(normalize_path, aliases)), registry.containing(normalize_path(folder))
    joining = [
        p for p in registry.projects if p != first and others & {*p.paths} and registry.is_in_passing(p)
    ]
    if joining:
        kept = register(editor, folder, (), project_id).project
        for project in joining:
            merge_projects(editor, project.project_id, kept.project_id)
    result = register(editor, folder, aliases, project_id)
    merged = (f"the project {project.project_id} was merged into this one" for project in joining)
    return replace(result, warnings=(*merged, *result.warnings))


def merge_projects(editor: Editor, source: str, target: str) -> MergeResult:
    """Give `target` the files, folders and id of `source`. Each is named by its id or by a folder."""
    root = editor.root
    with editor.changing("merge-projects"), root.changing(KIT_LOCK):
        if editor.grant:
            raise RuleError("projects are merged on the server's own machine; ask its owner")
        registry = Registry(root.path)
        gone, kept = (_named(registry, name) for name in (source, target))
        if gone == kept:
            raise InvalidInputError(
                f"both are the project {kept.project_id}; " + command("status") + " lists the others"
            )
        # The files go first: if we are interrupted, each memory is in a project that can be searched.
        moved = _move_files(editor, gone.project_id, kept.project_id)
        listed = (root.path / REGISTRY).read_bytes()
        records = _records(listed)
        records[kept.project_id] = _absorbed(records.pop(gone.project_id), records[kept.project_id])
        files.write_file(root.path / REGISTRY, _with_records(listed, records))
        editor.log(editor.event("merge-projects", "merged", project_id=kept.project_id))
        editor.index.record(moved)
        merged = _named(Registry(root.path), kept.project_id)
    return MergeResult("merged", merged, len(moved) // 2, tuple(editor.warnings))


def fault_in(data: bytes) -> str | None:
    """Return why this is no usable registry, if it is none."""
    try:
        parse_registry(data)
    except REGISTRY_FAULTS as error:
        return repr(error)
    return None


def merge(base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    """Return both sides' projects, the remote's first."""
    old, mine, other = (_records(data) for data in (base, ours, theirs))
    keys = merged_set(old, mine, other)
    # Each side may have folded a project into one that the other folded away. They are united later.
    absorbing = [
        key
        for side in (other, mine)
        for key, record in side.items()
        if key not in keys and record.get("formerIds") != old.get(key, {}).get("formerIds")
    ]
    records = [
        _merge_records(old.get(key, {}), mine[key], other[key])
        if key in mine and key in other
        else (mine | other)[key]
        for key in dict.fromkeys([*keys, *absorbing])
    ]
    return render_registry(parse_registry(ours)[0] | parse_registry(theirs)[0] | {"projects": records})


def unite_twins(data: bytes, warnings: list[str]) -> bytes:
    """Fold each project into an earlier one that is the same repository, or the same folder."""
    kept: dict[str, Record] = {}
    records = _records(data)
    places = {project_id: place for place, project_id in enumerate(records)}
    having: dict[str, set[str]] = defaultdict(set)  # twins share an id, a key or a folder
    for project_id, record in records.items():
        project = project_from(record)
        marks = [*project.ids, *project.repository_keys, *filter(None, project.paths)]
        alike = sorted({other for mark in marks for other in having[mark]}, key=places.__getitem__)
        twin = next((other for other in alike if _are_twins(kept[other], record)), None)
        kept[twin or project_id] = _absorbed(record, kept[twin]) if twin else record
        for mark in marks:
            having[mark].add(twin or project_id)
        if twin:
            warnings.append(f"the project {project_id} is {twin}; they are now one, with that id")
    return data if len(kept) == len(records) else _with_records(data, kept)


def new_ids_in(data: bytes | None) -> dict[str, str]:
    """Return the present id for each former one."""
    records = _records(data)
    return {
        former: project_id
        for project_id, record in records.items()
        for former in project_from(record).former_ids
        if former not in records and is_safe_folder_name(project_id)
    }


def moved_path(path: str, new_ids: dict[str, str]) -> str:
    old_id = place_of(path).project_id if new_ids and not path.startswith(f"{KB}/") else None
    if old_id is None or old_id not in new_ids:
        return path
    return path.replace(f"/projects/{old_id}/", f"/projects/{new_ids[old_id]}/", 1)


def moved_content(path: str, data: bytes, new_ids: dict[str, str], modified: datetime | None) -> bytes:
    """Return a file that moves to another project, with its ids as they were and its links mended."""
    old_id = place_of(path).project_id or ""
    if paths.is_digest(path):
        return data.replace(f"/projects/{old_id}/".encode(), f"/projects/{new_ids[old_id]}/".encode())
    if not paths.is_entry_file(path) or is_conversation(data):
        return data
    changes: dict[str, object] = {}
    for entry in entries.entries_in(path, data):
        changes |= file_merge.implied_fields(entry, data, modified)
    if "projectid" in frontmatter.parse(decode_exactly(data)[0]).fields:
        changes["projectId"] = new_ids[old_id]
    if paths.is_in_trash(path) and (former := field(data, "formerpath")):
        changes["formerPath"] = moved_path(former, new_ids)
    with suppress(InvalidInputError):
        return entries.edit_file(data, changes) if changes else data
    return data


def _named(registry: Registry, name: str) -> Project:
    is_id = any(name in project.ids for project in registry.projects)
    project = registry.resolve(ProjectName(name) if is_id else ProjectName(project_path=name))
    if project is None or not stays_inside(project.project_id):
        raise RuleError(f"the id of {name[:80]!r} cannot be a folder; change it in {REGISTRY}")
    return project


def _move_files(editor: Editor, old_id: str, new_id: str) -> list[str]:
    """Move a project's files, and return their paths before and after."""
    root, new_ids = editor.root.path, {old_id: new_id}
    moves = {}
    for folder in (root / top / "projects" / old_id for top in TOP_FOLDERS if top != KB):
        for file in sorted(folder.rglob("*")):
            path = file.relative_to(root).as_posix()
            if file.is_file() and not file.is_symlink() and path != moved_path(path, new_ids):
                moves[path] = moved_path(path, new_ids)
    editor.root.require_unlinked([root / path for path in (*moves, *moves.values())])
    for path, target in moves.items():
        with files.writing(root / path):
            modified = datetime.fromtimestamp((root / path).stat().st_mtime, UTC)
            content = moved_content(path, (root / path).read_bytes(), new_ids, modified)
            moves[path], content = _avoid_overwriting(root, path, target, content)
        files.write_file(root / moves[path], content)
        files.remove([root / path])
    return [*moves, *moves.values()]


def _avoid_overwriting(root: Path, path: str, target: str, content: bytes) -> tuple[str, bytes]:
    """A session that went on in both projects becomes one file. Other namesakes stay apart."""
    there = (root / target).read_bytes() if (root / target).exists() else content
    if there == content:
        return target, content
    if is_conversation(there) and is_conversation(content):
        with suppress(MergeConflictError):
            return target, file_merge.merge_conversations(target, None, content, there) or content
    return file_merge.fork_path(target, entries.derived_id(path)), content


def _are_twins(earlier: Record, later: Record) -> bool:
    first, second = project_from(earlier), project_from(later)
    if not is_safe_folder_name(first.project_id):
        return False
    if not set(first.ids).isdisjoint(second.ids):
        return True
    seen = [
        {(sighting.copy, sighting.top) for sighting in sightings_in(record)} for record in (earlier, later)
    ]
    keys = [[key for key in it.repository_keys if not key.startswith(LOCAL_KEY)] for it in (first, second)]
    if seen[0] & seen[1]:
        # One machine has seen both at one path and told them apart, so only a shared address unites them.
        return bool(set(keys[0]) & set(keys[1]))
    return is_same_project(first.repository_keys, first.paths, second.repository_keys, second.paths)


def _absorbed(old: Record, kept: Record) -> Record:
    """Return `kept` with the folders, addresses and ids of `old`."""
    former = {"formerIds": list(project_from(old).ids)}
    merged = _merge_records({}, old | former, kept)
    merged["formerIds"] = [one for one in merged["formerIds"] if one != kept["projectId"]]
    if not (old.get(IN_PASSING) and kept.get(IN_PASSING)):
        merged.pop(IN_PASSING, None)
    return merged


def _merge_records(base: Record, ours: Record, theirs: Record) -> Record:
    merged = {}
    for key in theirs | ours:
        old, mine, other = (record.get(key) for record in (base, ours, theirs))
        try:
            merged[key] = three_way(old, mine, other)
        except MergeConflictError:
            are_lists = all(isinstance(side or [], list) for side in (old, mine, other))
            sides = (list(map(str, side or ())) for side in (old, mine, other))
            merged[key] = sorted(merged_set(*sides)) if are_lists else other
    # If the remote's folder won, ours still leads to the project.
    if ours.get(_PATH) not in (None, "", base.get(_PATH), merged[_PATH]):
        merged[_ALIASES] = sorted({*map(str, merged.get(_ALIASES) or ()), str(ours[_PATH])})
    return {key: value for key, value in merged.items() if value is not None}


def _with_records(data: bytes, records: dict[str, Record]) -> bytes:
    return render_registry(parse_registry(data)[0] | {"projects": list(records.values())})


def _records(data: bytes | None) -> dict[str, Record]:
    with suppress(*REGISTRY_FAULTS):
        return {str(record["projectId"]): record for record in parse_registry(data or b"")[0]["projects"]}
    return {}
