"""The turns in which a deleted memory was also said. Left alone, they would bring it into the next brief."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import partial

from uams_hybrid import config
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import paths_of_digests, save_digests, without_lines
from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.store import files, trash
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.root import read_json
from uams_hybrid.store.trash import ErasedSentences
from uams_hybrid.text import similarity
from uams_hybrid.vocabulary import HANDOFF, NEVER

ERASED = "[erased]"

_SILENT: dict[str, object] = {"inject": NEVER}
# A person frames a rule with these, and an agent saves it without.
_FRAMING = r"(?i)\b(?:from now on|going forward|always|please|remember)\b|以后|今后|一律|记住"
_MOST_SENTENCES = 40  # of one memory that are looked for
_MOST_TURNS = 200  # for each of them
_SAME_MATTER = 0.8  # the share of a said sentence's words that the memory's sentence has too
_SHORTEST_WHOLE, _SHORTEST_PART = 8, 25  # bytes; less is said too often to be this memory's


def silence(editor: Editor, gone: Sequence[Entry], *, hard: bool) -> list[str]:
    """Keep such turns out of briefs and reminders; with `hard`, also cut the very words out of them.

    Return the ids of those that changed. The caller holds the lock.
    """
    changes: dict[str, dict[str, str]] = defaultdict(dict)  # by path and id: the new body
    ids = {entry.entry_id for entry in gone}
    has_turns = editor.index.read(
        lambda view: view.catalog.column("SELECT 1 FROM live WHERE chatter LIMIT 1"), scan_files=False
    )
    wordings = []
    for entry in gone:
        wording = _wording(entry) if hard else None
        wordings += [wording] if wording and not entry.is_chatter else []
        for turn in editor.index.read(partial(_echoes, entry), scan_files=False) if has_turns else ():
            body = changes[turn.path].get(turn.entry_id, turn.body)
            # Another turn with the same words is a turn of its own, but a handoff only quotes.
            if wording and (not entry.is_chatter or turn.memory_type == HANDOFF):
                body = wording.sub(ERASED, body)
            is_changed = turn.inject != NEVER or body != turn.body
            if is_changed and turn.entry_id not in ids and _may_change(editor, turn):
                changes[turn.path][turn.entry_id] = body
    if wordings:
        saved = (entry for entry in gone if not entry.is_chatter)
        ErasedSentences(editor.root.path).add(
            [text for entry in saved for text in quotable(entry)], editor.now
        )
        _cut_from_trash_and_outbox(editor, re.compile("|".join(one.pattern for one in wordings), re.I))
    changed = [entry_id for bodies in changes.values() for entry_id in bodies]
    if hard and changed:
        paths = editor.index.read(lambda view: paths_of_digests(view, "entry_id", changed), scan_files=False)
        save_digests(editor, without_lines(editor.root, paths, lambda line: line.entry_id in changed))
    for path, bodies in changes.items():
        file = OpenFile.read(editor.root.path, path)
        if turns := {
            entry_id: _cut(file, entry_id, body) if ERASED in body else file.edited_turn(entry_id, _SILENT)
            for entry_id, body in bodies.items()
            if entry_id in file.turns
        }:
            editor.save({editor.root.path / file.path: file.with_turns(turns)})
            editor.index.record([file.path])
    return changed


def revive(editor: Editor, entry: Entry) -> None:
    """Hand over again the turns that the deletion of a memory, now restored, had silenced."""
    turns = editor.index.read(partial(_echoes, entry), scan_files=False)
    for turn in (turn for turn in turns if turn.inject == NEVER and ERASED not in turn.body):
        file = OpenFile.read(editor.root.path, turn.path)
        if turn.entry_id in file.turns and _may_change(editor, turn):
            editor.save({editor.root.path / file.path: file.with_fields(turn, {"inject": None})})
            editor.index.record([file.path])


def without_erased(path: str, data: bytes, sentences: ErasedSentences, ids: Container[str]) -> bytes:
    """Return a conversation in which the turns with these ids do not say what was erased since."""
    file, turns = OpenFile(path, data), {}
    for turn in entries_in(path, data) if file.turns else ():
        said = _said_in(turn) if turn.entry_id in ids and turn.is_chatter else []
        if erased := [text for text in said if sentences.was_erased(text, turn.created_at)]:
            turns[turn.entry_id] = _cut(file, turn.entry_id, _pattern(erased).sub(ERASED, turn.body))
    return file.with_turns(turns) if turns else data


def quotable(entry: Entry) -> list[str]:
    """Return the sentences that can only be this memory's."""
    said = _said_in(entry)[:_MOST_SENTENCES]
    return [
        text for text in said if len(text.encode()) >= (_SHORTEST_WHOLE if len(said) == 1 else _SHORTEST_PART)
    ]


def _cut(file: OpenFile, entry_id: str, body: str) -> str:
    # A title of its own is the start of the old text.
    return file.edited_turn(entry_id, _SILENT | {"title": None}, body)


def _may_change(editor: Editor, turn: Entry) -> bool:
    return not editor.grant or editor.grant.projects is None or turn.project_id in editor.grant.projects


def _said_in(entry: Entry) -> list[str]:
    body = entry.body.partition(": ")[2] if entry.is_chatter and ": " in entry.body[:12] else entry.body
    return similarity.sentences(body)


def _wording(entry: Entry) -> re.Pattern[str] | None:
    return _pattern(said) if (said := quotable(entry)) else None


def _pattern(sentences: Sequence[str]) -> re.Pattern[str]:
    """Match these sentences, however they are spaced."""
    patterns = (r"\s+".join(map(re.escape, text.split())) for text in sentences)
    return re.compile(f"(?<![a-z0-9])(?:{'|'.join(patterns)})(?![a-z0-9])", re.I)


def _echoes(entry: Entry, view: View) -> list[Entry]:
    """Return the turns that say the same: of its project, or of any if it was global."""
    shelves = view.catalog.column(
        "SELECT DISTINCT shelf FROM live WHERE ?1 = '' OR project IN ('', ?1)", entry.project_id or ""
    )

    def words(sentence: str) -> set[str]:
        return {
            term
            for term, role in content_terms(re.sub(_FRAMING, " ", sentence), view.keywords).items()
            if role.is_anchor and role.is_asked
        }

    said, wording = _said_in(entry)[:_MOST_SENTENCES], _wording(entry)
    terms, selection = (
        (content_terms(sentence, view.keywords) for sentence in said),
        Selection(tuple(shelves)),
    )
    found = {row for one in terms for row in view.keywords.search(one, selection, _MOST_TURNS)}
    rows = view.catalog.column(f"SELECT row FROM live WHERE chatter AND row {IN_LIST}", json.dumps([*found]))
    own = list(filter(None, map(words, said)))

    def says_it(turn: Entry) -> bool:
        is_quoted = bool(wording and wording.search(turn.body))
        return is_quoted or any(
            _agree(one, other)
            for other in map(words, _said_in(turn)[: 5 * _MOST_SENTENCES])
            if other
            for one in own
        )

    return list(filter(says_it, view.entries(rows).values()))


def _agree(own: set[str], other: set[str]) -> bool:
    """Count letters, since long words say more than short ones."""
    shared, in_own, in_other = (sum(map(len, words)) for words in (own & other, own, other))
    return shared >= _SAME_MATTER * in_other and 2 * shared >= in_own


def _cut_from_trash_and_outbox(editor: Editor, wording: re.Pattern[str]) -> None:
    """Turns that were deleted, or that still wait to be saved, would bring the words back later."""
    root = editor.root.path
    for path in root.glob("trash/**/*.deleted"):
        file = trash.opened_remains(path.relative_to(root).as_posix(), OpenFile.read(root, path).data)
        for entry_id, turn in file.turns.items():
            if wording.search(turn.body):
                edited = _cut(file, entry_id, wording.sub(ERASED, turn.body))
                editor.save({path: edited.encode(errors="surrogateescape")})
    for path in config.outbox_folder().glob("*/*.json"):
        parcel = read_json(path)
        if parcel.get("root", str(root)) != str(root):
            continue
        if turns := [turn for turn in parcel.get("turns", ()) if wording.search(turn["text"])]:
            for turn in turns:
                turn["text"] = wording.sub(ERASED, turn["text"])
            files.write_file(path, json.dumps(parcel).encode())
