"""Deleting memories. Each leaves a tombstone in `trash/`; beside it lie its bytes, unless they were erased.

A tombstone holds ids and times only. It keeps what the memory superseded hidden, and a repeated import
from bringing it back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import config
from uams_hybrid.changes import echoes, erase
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.erase import erase_from_digests
from uams_hybrid.changes.plan import PREVIEW, Effect, Plan
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError
from uams_hybrid.grants import ADMIN, user_in
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.sessions import built_handoffs, rows_of_session
from uams_hybrid.index.selection import choose_user
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result, replace
from uams_hybrid.store import conversations, files, trash, versions
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.projects import Project, ProjectName
from uams_hybrid.store.trash import as_it_was
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF

_SHORTEST_ID_TO_ERASE = 8
_NAMED_IN_WARNING = 5
_ASKED_OF_GIT = 20  # with more memories than this, we warn without looking
_LONGEST_CHOSEN_NAME = 20


class Choice(NamedTuple):
    """Which memories to delete: those with these ids, or all that meet every other condition given."""

    entry_ids: Sequence[str]
    author: str | None
    user_id: str | None
    project: ProjectName
    all_users: bool = False
    session: ChosenSession | None = None  # given alone


@dataclass(frozen=True)
class DeletedEntry(Result):
    entry_id: str
    title: str | None  # None once it is erased
    ai_identity: str | None
    project_id: str | None
    revision: str | None = field(default=None, compare=False)  # only in a preview


class DeleteResult(Result):
    outcome: str  # "preview", "deleted" or "erased"
    count: int
    deleted: tuple[DeletedEntry, ...]
    warnings: tuple[str, ...] = ()
    session: str | None = None  # if a whole one was meant
    effects: tuple[Effect, ...] = ()


def delete(
    context: Context, choice: Choice, *, hard: bool, confirmed: bool, plan: Plan | None = None
) -> DeleteResult:
    """Move memories to the trash or, with `hard`, erase them. Without ids, this previews until confirmed."""
    is_own = choice.session and context.grant and user_in(choice.session.session_id) == context.grant.name
    if not (hard or choice.entry_ids or is_own):
        context.require(ADMIN)
    # Erasing rewrites the digests and indexes of the whole root, and reaches others' private records.
    editor = editor_for(context.as_admin() if hard else context)
    if hard:
        editor.index.arrivals.wait()  # what a sync is bringing may repeat the text
    plan = plan or Plan()
    plan.dry_run = plan.dry_run or not (choice.entry_ids or confirmed)
    result = _delete(editor, choice, plan, hard=hard)
    named = [*(one.entry_id for one in result.deleted), *(one.entry_id for one in plan.effects)]
    if hard and not plan.dry_run:
        hidden = set(named)
    else:
        hidden = context.read(lambda view: view.hides(named)) if context.grant and hard else set()
    return replace(
        result,
        deleted=tuple(replace(one, title=None) if one.entry_id in hidden else one for one in result.deleted),
        effects=tuple(replace(one, text=None) if one.entry_id in hidden else one for one in plan.effects),
    )


def _delete(editor: Editor, choice: Choice, plan: Plan, *, hard: bool) -> DeleteResult:
    outcome = "erased" if hard else "deleted"
    with editor.changing("delete"):
        plan.require_unchanged(editor, choice.entry_ids)
        entries = _select(editor, choice, hard=hard)
        plan.require_seen([] if choice.entry_ids else entries)
        if plan.dry_run and not (choice.session or choice.entry_ids):
            return _preview(editor, entries, choice, hard=hard)
        for entry in entries:
            editor.require_change(editor.aim_at(entry).project_id)
        texts = [whole for entry in entries if (whole := _with_text(editor, entry))]
        derived = _handoffs_quoting(editor, entries) + echoes.learned_from(editor, entries, texts, hard=hard)
        if choice.session and hard:
            derived += editor.read(handoffs_continuing, texts)
        # A turn has echoes only if it is erased by its id.
        meant = [entry for entry in texts if not entry.is_chatter or (hard and choice.entry_ids)]
        entries += derived
        live = [entry for entry in entries if entry.status != DELETED]
        hidden = sorted({old for one in live for old in one.supersedes} - {one.entry_id for one in entries})
        plan.note("deleted", (as_it_was(editor.root.path, one) for one in derived))
        plan.note("outdated", editor.read(queries.with_ids, hidden, with_trash=False) if hidden else ())
        if plan.dry_run:
            echoed = [one for ids in echoes.changed_bodies(editor, meant, hard=hard).values() for one in ids]
            plan.note("silenced", editor.read(queries.with_ids, echoed, with_trash=False))
            return _preview(editor, entries, choice, hard=hard)
        session = choice.session.session_id if choice.session else None
        texts += (whole for entry in derived if (whole := _with_text(editor, entry)))
        paths = {entry.entry_id: trash.former_path(editor.root.path, entry) for entry in entries}
        # The memories' own files go last: after an interruption they can be found and deleted again.
        if hard and session and is_from_a_client(session, entries):
            keep_away(editor, session)
        if hard:
            erase_from_digests(editor, {*paths, *choice.entry_ids}, [entry.body for entry in texts])
        echoed = echoes.silence(editor, meant, hard=hard)
        changed = _take_out_of_files(editor, live, session, hard=hard)
        if hard:
            tombstones = [entry for entry in entries if entry.status == DELETED]
            changed += trash.erase(editor.root.path, tombstones, editor.now)
        editor.index.record(changed)
        if hard:
            erase.remove_emptied_conversations(editor, set(filter(None, paths.values())))
        editor.log(*(editor.event("delete", outcome, entry) for entry in entries))
    if hard and (entries or choice.entry_ids):
        erase.erase_derived(editor)
        erase.erase_stray_copies(editor, texts, paths)
        _warn_of_git(editor, paths)
        _warn_of_forks(editor, entries)
        _warn_of_quotes(editor, texts)
    if echoed:
        fate = "lost its very words, and " if hard and not all(one.is_chatter for one in meant) else ""
        editor.warnings.append(
            f"it was also said in sessions; these turns {fate}are no longer handed to agents, "
            f"though a search finds them: {', '.join(echoed)}"
        )
    if hidden:
        shown = ", ".join(hidden[:_NAMED_IN_WARNING])
        editor.warnings.append(f"what was superseded stays so ({shown}); `uams restore` brings it back")
    return _result(outcome, entries, editor.warnings)


def _preview(editor: Editor, entries: list[Entry], choice: Choice, *, hard: bool) -> DeleteResult:
    action = "erase these for good" if hard else "delete these"
    advice = [] if choice.entry_ids else ["nothing was deleted; add " + option("yes") + f" to {action}"]
    return _result(PREVIEW, entries, [*advice, *editor.warnings])


def _select(editor: Editor, choice: Choice, *, hard: bool) -> list[Entry]:
    """Return what `choice` names. A person given with ids is a check; the default person is only a filter."""
    if session := choice.session:
        return editor.index.read(lambda view: members(view, session, hard=hard), scan_files=True)
    person = choose_user(editor.root, choice.user_id, all_users=choice.all_users)
    project = editor.registry().resolve(choice.project)
    entries = editor.index.read(lambda view: _matching(view, choice, project, hard=hard), scan_files=True)
    if choice.entry_ids:
        for entry in entries:
            if choice.user_id is not None and entry.user_id != person:
                raise NotFoundError(f"{entry.entry_id} is not about that person, so nothing was deleted")
        return entries
    kept = [entry for entry in entries if person is None or entry.user_id in (None, person)]
    if left := len(entries) - len(kept):
        editor.warnings.append(
            f"{left} about other people were left; " + option("all_users") + " includes them"
        )
    return kept


def _matching(view: View, choice: Choice, project: Project | None, *, hard: bool) -> list[Entry]:
    """A hard delete reaches the trash too, and so can be repeated after a crash."""
    filters = (
        project.project_id if project else None,
        choice.author and clean_text(choice.author).strip().lower(),
        None if choice.entry_ids else choice.user_id and clean_text(choice.user_id).strip(),
    )
    if bool(choice.entry_ids) == any(value is not None for value in filters):
        others = option("author") + ", " + option("user_id") + " and a project, or " + option("session")
        raise InvalidInputError("say what to delete: either ids, or some of " + others)
    if not choice.entry_ids:
        return queries.belonging_to(view, *filters, with_trash=hard)
    ids = [_full_id(view, name, hard=hard) for name in choice.entry_ids]
    return _without_namesakes(view.root, queries.with_ids(view, ids, with_trash=hard))


def _full_id(view: View, name: str, *, hard: bool) -> str:
    # A memory whose file was removed by hand may live on in a digest.
    if hard and queries.summarized_ids(view, "entry_id", clean_text(name)):
        return name
    entry_id = view.find(name, deleted=hard)[1].entry_id
    if hard and len(name.strip()) < min(len(entry_id), _SHORTEST_ID_TO_ERASE):
        raise InvalidInputError(
            f"erasing cannot be undone, so give at least {_SHORTEST_ID_TO_ERASE} characters of the id"
        )
    return entry_id


def _without_namesakes(root: Path, entries: list[Entry]) -> list[Entry]:
    """Spare the unrelated notes in the trash that share a live note's id only because they had its path."""
    present = {entry.entry_id: entry.body for entry in entries if entry.status != DELETED}

    def is_namesake(entry: Entry) -> bool:
        remains = entry.status == DELETED and entry.entry_id in present and trash.remains_of(root, entry)
        if not remains or remains.turns or remains.field("entryid"):
            return False
        repeats = similarity.repeating([present[entry.entry_id]])
        return not any(map(repeats, similarity.sentences(remains.body)))

    return [entry for entry in entries if not is_namesake(entry)]


def _handoffs_quoting(editor: Editor, entries: list[Entry]) -> list[Entry]:
    """Return the handoffs that a sync built from the sessions of these turns. They go with the turns."""
    spoken_in = {entry.session for entry in entries if entry.session and entry.memory_type != HANDOFF}
    chosen = {entry.entry_id for entry in entries}
    return [one for one in editor.read(queries.handoffs_of_sessions, spoken_in) if one.entry_id not in chosen]


def _with_text(editor: Editor, entry: Entry) -> Entry | None:
    """Return a memory as it is, or as it was before it went to the trash."""
    if entry.status != DELETED:
        return entry
    remains = trash.remains_of(editor.root.path, entry)
    found = entries_in(remains.path, remains.data) if remains else []
    # A turn's own marker does not say that it was one.
    return replace(found[0], session="") if remains and remains.turns else next(iter(found), None)


def _take_out_of_files(editor: Editor, entries: list[Entry], session: str | None, *, hard: bool) -> list[str]:
    """Leave a tombstone for each of `entries`, remove it from its file, and return the paths that changed."""
    root = editor.root.path
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_file[entry.path].append(entry)
    opened = [(OpenFile.read(root, path), members) for path, members in by_file.items()]

    # Tombstones first: one beside a memory that is still there does no harm.
    contents: dict[Path, bytes] = {}
    remains: dict[str, Path] = {}
    whole = {"session": session} if session else {}  # by which they are restored together
    for file, members in opened:
        for entry in members:
            if file.turns and entry.entry_id not in file.turns:
                raise RuleError(
                    f"{root / file.path} has text above its first turn; remove that text by hand first"
                )
            tombstone = root / trash.tombstone_path(entry)
            remains[file.path] = trash.remains_path(tombstone)
            if hard:
                contents[tombstone] = trash.render_erasure(entry, editor.now, file)
                continue
            contents[tombstone] = trash.render_tombstone(entry, file.path, editor.now, **whole)
            if file.turns:
                contents[remains[file.path]] = file.turn_text(entry.entry_id).encode(errors="surrogateescape")
    editor.save(contents)

    for file, members in opened:
        if file.turns:
            gaps = {entry.entry_id: conversations.gap(entry.entry_id) for entry in members}
            files.write_file(root / file.path, file.with_turns(gaps))
        elif hard:
            files.remove([root / file.path])
        else:
            files.move(root / file.path, remains[file.path])
    tombstones = [path.relative_to(root).as_posix() for path in contents if path.suffix == ".md"]
    return [*tombstones, *(file.path for file, _ in opened)]


def _warn_of_git(editor: Editor, paths: dict[str, str | None]) -> None:
    root = editor.root.path
    is_many = len(paths) > _ASKED_OF_GIT and checkout_of(root) is not None
    if is_many or any(versions.is_in_history(root, entry_id, path) for entry_id, path in paths.items()):
        editor.warnings.append(
            f"git history {'may still hold' if is_many else 'still holds'} the text, "
            "as do its remotes and any backup; `uams sync` erases it from the files of other clones, "
            "and to erase it from history you must rewrite that (git filter-repo does)"
        )


def _warn_of_forks(editor: Editor, erased: list[Entry]) -> None:
    ids = {one for entry in erased for one in (entry.entry_id, entry.fork_of) if one}
    if others := editor.read(queries.ids_with_forks, ids):
        shown = ", ".join(others[:_NAMED_IN_WARNING])
        editor.warnings.append(f"a sync kept other versions ({shown}); erase them too if they hold the text")


def _warn_of_quotes(editor: Editor, erased: list[Entry]) -> None:
    if quoting := editor.read(echoes.still_quoting, erased):
        shown = ", ".join(quoting[:_NAMED_IN_WARNING])
        editor.warnings.append(f"its words also stand in other memories ({shown}); erase or edit those too")


def _result(outcome: str, entries: list[Entry], warnings: list[str]) -> DeleteResult:
    deleted = tuple(
        DeletedEntry(
            e.entry_id, e.title, e.ai_identity, e.project_id, e.revision if outcome == PREVIEW else None
        )
        for e in entries
    )
    return DeleteResult(outcome, len(deleted), deleted, tuple(warnings))


class ChosenSession(NamedTuple):
    session_id: str
    paths: Sequence[str]  # the files of its turns, since two imports may each have a session of this name
    stem: str  # how the names of its files start, if hooks captured it


def members(view: View, session: ChosenSession, *, hard: bool) -> list[Entry]:
    """Return a session's turns and built handoffs. To be erased, also what is in the trash or quotes it."""
    paths = {str(view.root / path) for path in session.paths}
    live = [
        entry
        for entry in view.entries(rows_of_session(view.catalog, session.session_id)).values()
        if entry.status != DELETED and (entry.path in paths or entry.source == CAPTURED)
    ]
    if not hard:
        return live

    def was_its_own(tombstone: Entry) -> bool:
        former = trash.former_path(view.root, tombstone) or ""
        is_in_its_files = former in session.paths or former.rpartition("/")[2].startswith(session.stem)
        return is_in_its_files or tombstone.session == session.session_id

    return [*live, *filter(was_its_own, queries.tombstones(view))]


def handoffs_continuing(view: View, texts: Sequence[Entry]) -> list[Entry]:
    """Return the built handoffs of later sessions that took over a sentence from these turns."""
    turns = [one for one in texts if one.is_chatter and one.memory_type != HANDOFF]
    said, ids = match_key("\n".join(one.body for one in turns)), {one.entry_id for one in texts}
    return [
        handoff
        for handoff in view.entries(built_handoffs(view.catalog) if turns else []).values()
        if handoff.entry_id not in ids and handoff.created_at > min(one.created_at for one in turns)
        if any(match_key(sentence) in said for sentence in erase.distinctive_sentences(handoff))
    ]


def is_from_a_client(session: str, entries: Sequence[Entry]) -> bool:
    """Tell a session whose id is its own for good from one of an import, which may be called "1"."""
    return len(session) > _LONGEST_CHOSEN_NAME or any(one.source == CAPTURED for one in entries)


def keep_away(editor: Editor, session: str) -> None:
    """Keep an erased session from coming back with its transcript, another clone or a waiting turn."""
    editor.save_indexed(*trash.session_erasure(session, editor.now))
    drop_waiting_turns(str(editor.root.path), session)


def drop_waiting_turns(root: str, session: str) -> None:
    batches = {path: files.read_json(path) for path in config.outbox_folder().glob("*/*.json")}
    files.remove(
        [p for p, one in batches.items() if (one.get("session"), one.get("root", root)) == (session, root)]
    )
