"""Deleting memories. Each leaves a tombstone in `trash/`; beside it lie its bytes, unless they were erased.

A tombstone holds ids and times only. It keeps what the memory superseded hidden, and a repeated import
from bringing it back.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes import echoes, erase
from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.selection import choose_user
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import conversation, files, trash
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.projects import Project, ProjectName
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import DELETED, HANDOFF

_SHORTEST_ID_TO_ERASE = 8


class Choice(NamedTuple):
    """Which memories to delete: those with these ids, or all that meet every other condition given."""

    entry_ids: Sequence[str]
    author: str | None
    user_id: str | None
    project: ProjectName
    all_users: bool = False


@dataclass(frozen=True)
class DeletedEntry(Result):
    entry_id: str
    title: str | None  # None once it is erased
    ai_identity: str | None
    project_id: str | None


@dataclass(frozen=True)
class DeleteResult(Result):
    outcome: str  # "preview", "deleted" or "erased"
    count: int
    deleted: tuple[DeletedEntry, ...]
    warnings: tuple[str, ...] = ()


def delete(editor: Editor, choice: Choice, *, hard: bool, confirmed: bool) -> DeleteResult:
    outcome = "erased" if hard else "deleted"
    with editor.changing("delete"):
        person = choose_user(editor.root, choice.user_id, all_users=choice.all_users)
        project = editor.registry().resolve(choice.project)
        chosen = editor.index.read(lambda view: _chosen(view, choice, project, hard=hard), scan_files=True)
        entries = _about(editor, person, choice, chosen)
        if not (choice.entry_ids or confirmed):
            advice = f"nothing was deleted; add --yes to {'erase these for good' if hard else 'delete these'}"
            return _result("preview", entries, [advice, *editor.warnings])
        built = editor.index.read(partial(_handoffs_built_from, entries), scan_files=False)
        entries += built
        live = [entry for entry in entries if entry.status != DELETED]
        paths = {entry.entry_id: trash.former_path(editor.root.path, entry) for entry in entries}
        said = [whole for entry in entries if (whole := _with_text(editor, entry))]
        # Before the files: if we are interrupted, what is left can still be found and deleted again.
        if hard:
            erase.erase_from_digests(editor, {*paths, *choice.entry_ids}, [entry.body for entry in said])
        meant = [e for e in said if e not in built and (not e.is_chatter or (hard and choice.entry_ids))]
        echoed = echoes.silence(editor, meant, hard=hard)
        changed = _bury(editor, live, hard=hard)
        if hard:
            buried = [entry for entry in entries if entry.status == DELETED]
            changed += trash.erase(editor.root.path, buried, editor.now)
        editor.index.record(changed)
        if hard:
            erase.remove_emptied_conversations(editor, set(filter(None, paths.values())))
        editor.log(*(editor.event("delete", outcome, entry) for entry in entries))
    if hard and (entries or choice.entry_ids):
        erase.erase_derived(editor)
        erase.warn_of_git(editor, paths)
        erase.warn_of_forks(editor, entries)
    if echoed:
        fate = "lost its very words, and " if hard else ""
        editor.warnings.append(
            f"it was also said in sessions; these turns {fate}are no longer handed to agents, "
            f"though a search finds them: {', '.join(echoed)}"
        )
    if hidden := sorted({old for entry in live for old in entry.supersedes} - paths.keys()):
        shown = ", ".join(hidden[: erase.NAMED_IN_WARNING])
        editor.warnings.append(f"what was superseded stays so ({shown}); `uams restore` brings it back")
    return _result(outcome, entries, editor.warnings)


def _with_text(editor: Editor, entry: Entry) -> Entry | None:
    """Return a memory as it is, or as it was before it went to the trash."""
    if entry.status != DELETED:
        return entry
    remains = trash.remains_of(editor.root.path, entry)
    found = entries_in(remains.path, remains.data) if remains else []
    # A turn's own marker does not say that it was one.
    return replace(found[0], session="") if remains and remains.turns else next(iter(found), None)


def _handoffs_built_from(entries: list[Entry], view: View) -> list[Entry]:
    """A handoff that a sync made of a session quotes its turns."""
    rows = view.catalog.column(
        "SELECT row FROM live JOIN records USING (row) "
        f"WHERE type = ? AND json_extract(record, '$.session') {IN_LIST}",
        HANDOFF,
        json.dumps(
            list({entry.session for entry in entries if entry.session and entry.memory_type != HANDOFF})
        ),
    )
    chosen = {entry.entry_id for entry in entries}
    return [entry for entry in view.entries(rows).values() if entry.entry_id not in chosen]


def _result(outcome: str, entries: list[Entry], warnings: list[str]) -> DeleteResult:
    doomed = tuple(
        DeletedEntry(e.entry_id, None if outcome == "erased" else e.title, e.ai_identity, e.project_id)
        for e in entries
    )
    return DeleteResult(outcome, len(doomed), doomed, tuple(warnings))


def _about(editor: Editor, person: str | None, choice: Choice, entries: list[Entry]) -> list[Entry]:
    """A person that is named guards a delete by ids. The default person only narrows the other kinds."""
    if choice.entry_ids:
        for entry in entries:
            if choice.user_id is not None and entry.user_id != person:
                raise NotFoundError(f"{entry.entry_id} is not about that person, so nothing was deleted")
        return entries
    kept = [entry for entry in entries if person is None or entry.user_id in (None, person)]
    if left := len(entries) - len(kept):
        editor.warnings.append(f"{left} about other people were left; --all-users includes them")
    return kept


def _chosen(view: View, choice: Choice, project: Project | None, *, hard: bool) -> list[Entry]:
    conditions = {
        "project = ?": project and project.project_id,
        "lower(json_extract(record, '$.ai_identity')) = ?": choice.author
        and clean_text(choice.author).strip().lower(),
        "user_id = ?": None if choice.entry_ids else choice.user_id and clean_text(choice.user_id).strip(),
    }
    given = {condition: value for condition, value in conditions.items() if value is not None}
    if bool(choice.entry_ids) == bool(given):
        raise InvalidInputError(
            "say what to delete: either ids, or some of --author, --user-id and a project"
        )
    if choice.entry_ids:
        ids = [_full_id(view, name, hard=hard) for name in choice.entry_ids]
        given = {f"entry_id {IN_LIST}": json.dumps(ids)}
    # Erasing reaches the trash too, and can be repeated after a crash.
    table = "memories" if hard else "live"
    where = " AND ".join([*given, "shelf NOT LIKE 'kb/%'"])
    query = f"SELECT row FROM {table} JOIN records USING (row) WHERE {where} ORDER BY created, row"
    found = list(view.entries(view.catalog.column(query, *given.values())).values())
    return _without_namesakes(view, found) if choice.entry_ids else found


def _without_namesakes(view: View, entries: list[Entry]) -> list[Entry]:
    """Spare the notes in the trash that merely lay at a present one's path, and so share its id."""
    present = {entry.entry_id: entry.body for entry in entries if entry.status != DELETED}

    def is_another(entry: Entry) -> bool:
        remains = entry.status == DELETED and entry.entry_id in present and trash.remains_of(view.root, entry)
        if not remains or remains.turns or remains.field("entryid"):
            return False
        return not any(
            map(similarity.repeating([present[entry.entry_id]]), similarity.sentences(remains.body))
        )

    return [entry for entry in entries if not is_another(entry)]


def _full_id(view: View, name: str, *, hard: bool) -> str:
    # A memory whose file was removed by hand may live on in a digest.
    if hard and view.catalog.query("SELECT 1 FROM digest_lines WHERE entry_id = ?", clean_text(name)):
        return name
    entry_id = view.find(name, deleted=hard)[1].entry_id
    if hard and len(name.strip()) < min(len(entry_id), _SHORTEST_ID_TO_ERASE):
        raise InvalidInputError(
            f"erasing cannot be undone, so give at least {_SHORTEST_ID_TO_ERASE} characters of the id"
        )
    return entry_id


def _bury(editor: Editor, entries: list[Entry], *, hard: bool) -> list[str]:
    """Take `entries` out of their files, and return the paths that changed."""
    root = editor.root.path
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_file[entry.path].append(entry)
    opened = [(OpenFile.read(root, path), members) for path, members in by_file.items()]
    for file, members in opened:
        if file.turns and any(entry.entry_id not in file.turns for entry in members):
            raise RuleError(
                f"{root / file.path} has text above its first turn; remove that text by hand first"
            )

    # Tombstones first: one beside a memory that is still there does no harm.
    contents: dict[Path, bytes] = {}
    remains: dict[str, Path] = {}
    for file, members in opened:
        for entry in members:
            tombstone = root / trash.tombstone_path(entry)
            remains[file.path] = trash.remains_path(tombstone)
            contents[tombstone] = (
                trash.render_erasure(entry, editor.now, file)
                if hard
                else trash.render_tombstone(entry, file.path, editor.now)
            )
            if file.turns and not hard:
                contents[trash.remains_path(tombstone)] = file.turn_text(entry.entry_id).encode(
                    errors="surrogateescape"
                )
    editor.save(contents)

    for file, members in opened:
        if file.turns:
            gaps = {entry.entry_id: conversation.gap(entry.entry_id) for entry in members}
            files.write_file(root / file.path, file.with_turns(gaps))
        elif hard:
            files.remove([root / file.path])
        else:
            files.move(root / file.path, remains[file.path])
    tombstones = [path.relative_to(root).as_posix() for path in contents if path.suffix == ".md"]
    return [*tombstones, *(file.path for file, _ in opened)]
