"""What belongs to a session that is deleted as a whole, and what keeps it away once it is erased."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from uams_hybrid import config
from uams_hybrid.changes import erase
from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.steering import built_handoffs, rows_of_session
from uams_hybrid.index.view import View
from uams_hybrid.store import files, trash
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF

_LONGEST_CHOSEN_NAME = 20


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
