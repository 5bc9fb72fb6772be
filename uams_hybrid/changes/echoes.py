"""Echoes: the turns that repeat a deleted memory. Left alone, they would bring it into the next brief."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from uams_hybrid.changes import erase
from uams_hybrid.changes.editor import Editor, drop_digest_lines
from uams_hybrid.changes.erase import MOST_SENTENCES
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.sessions import LEARNED_FROM, learned_sources
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.store import trash
from uams_hybrid.store.conversations import ERASED
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.text.tokens import matched_terms
from uams_hybrid.vocabulary import HANDOFF, NEVER

# A person frames a rule with these, and an agent saves it without.
_FRAMING = r"(?i)\b(?:from now on|going forward|always|please|remember)\b|以后|今后|一律|记住"
_MOST_TURNS = 200  # that are looked at for each sentence of the memory
_MOST_QUOTING = 20  # likewise, of the saved memories
_SAME_MATTER = 0.8  # the share of a said sentence's words that the memory's sentence has too


def silence(editor: Editor, deleted: Sequence[Entry], *, hard: bool) -> list[str]:
    """Keep the echoes of these memories out of briefs and reminders; with `hard`, also cut their words out.

    Return the ids of the turns that changed. The caller holds the lock.
    """
    bodies_by_path = changed_bodies(editor, deleted, hard=hard)
    changed = [entry_id for bodies in bodies_by_path.values() for entry_id in bodies]
    if hard:
        erase.keep_words_away(editor, deleted)
    if hard and changed:
        paths = editor.read(queries.digest_paths, "entry_id", changed)
        drop_digest_lines(editor, paths, lambda line: line.entry_id in changed)
    contents = {}
    for path, bodies in bodies_by_path.items():
        file = OpenFile.read(editor.root.path, path)
        if turns := {
            entry_id: erase.redacted_turn(file, entry_id, body)
            if ERASED in body
            else file.edited_turn(entry_id, {"inject": NEVER})
            for entry_id, body in bodies.items()
            if entry_id in file.turns
        }:
            contents[file.path] = file.with_turns(turns)
    if contents:
        editor.save({editor.root.path / path: content for path, content in contents.items()})
        editor.index.record(list(contents))
    return changed


def learned_from(
    editor: Editor, deleted: Sequence[Entry], texts: Sequence[Entry], *, hard: bool
) -> list[Entry]:
    """Return the rules that were learned from these turns, or that repeat these saved `texts`. They go too.

    A hard delete also reaches those in the trash, where their words would outlast the turn's.
    """
    ids = {entry.entry_id for entry in deleted}

    def live(view: View) -> list[Entry]:
        sources = dict(learned_sources(view.catalog))
        named = view.entries([row for row, source in sources.items() if ids & turns_named(source)])
        saved = [one for one in texts if sources and not one.is_chatter]
        return [*named.values(), *(echo for one in saved for echo in _echoes(view, one, sources))]

    found = editor.read(live)
    if hard and any(entry.session is not None for entry in texts):
        for tombstone in editor.read(queries.tombstones):
            remains = trash.remains_of(editor.root.path, tombstone)
            if remains and ids & turns_named(remains.field("source") or ""):
                found.append(tombstone)
    return [
        one
        for one in {one.entry_id: one for one in found}.values()
        if one.entry_id not in ids and _may_change(editor, one)
    ]


def saying_only(editor: Editor, entry: Entry) -> list[Entry]:
    """Return the rules that were learned from a turn, and the turns that say nothing but what it says.

    A turn that is merely alike is not among them, since it may well be the correction.
    """
    own = set(map(match_key, erase.sentences_of(entry)))
    is_telling = editor.read(queries.has_turns) and bool(erase.distinctive_sentences(entry))
    turns = [
        turn
        for turn in (editor.read(_echoes, entry) if is_telling else ())
        if turn.entry_id != entry.entry_id and _may_change(editor, turn)
        if own.issuperset(map(match_key, erase.sentences_of(turn)))
    ]
    return [*turns, *learned_from(editor, [entry], [], hard=False)]


def still_quoting(view: View, erased: Sequence[Entry]) -> list[str]:
    """Return the ids of the saved memories, pinned turns and documents that hold an erased sentence."""
    sentences = [text for entry in erased for text in erase.distinctive_sentences(entry)][:MOST_SENTENCES]
    if (words := erase.pattern_for(sentences)) is None:
        return []
    everywhere = Selection(tuple(queries.partitions_but_trash(view)))
    rows = {
        row
        for keywords in (view.keywords, view.keywords.of_documents())
        for text in sentences
        for row in keywords.search(content_terms(text, keywords), everywhere, _MOST_QUOTING, chatter=False)
    }
    return sorted(one.entry_id for one in view.entries(rows).values() if words.search(one.body))


def turns_named(source: str) -> set[str]:
    return set(source.removeprefix(LEARNED_FROM).split(", ")) if source.startswith(LEARNED_FROM) else set()


def revive(editor: Editor, restored: Entry) -> None:
    """Let agents be handed again the turns that were silenced when this memory was deleted."""
    for turn in silenced_with(editor, restored):
        file = OpenFile.read(editor.root.path, turn.path)
        if turn.entry_id in file.turns:
            editor.save_indexed(file.path, file.with_fields(turn, {"inject": None}))


def silenced_with(editor: Editor, entry: Entry) -> list[Entry]:
    turns = editor.read(_echoes, entry)
    return [
        one for one in turns if one.inject == NEVER and ERASED not in one.body and _may_change(editor, one)
    ]


def changed_bodies(editor: Editor, deleted: Sequence[Entry], *, hard: bool) -> dict[str, dict[str, str]]:
    """Return, by path and id, the body that each echo must get. It is the old one unless words are cut."""
    bodies: dict[str, dict[str, str]] = defaultdict(dict)
    ids = {entry.entry_id for entry in deleted}
    for entry in deleted if editor.read(queries.has_turns) else ():
        words = erase.pattern_for(erase.distinctive_sentences(entry)) if hard else None
        for turn in editor.read(_echoes, entry):
            body = bodies[turn.path].get(turn.entry_id, turn.body)
            # Erasing one turn leaves the words of another that says the same, but a handoff only quotes.
            if words and (not entry.is_chatter or turn.memory_type == HANDOFF):
                body = words.sub(ERASED, body)
            is_changed = turn.inject != NEVER or body != turn.body
            if is_changed and turn.entry_id not in ids and _may_change(editor, turn):
                bodies[turn.path][turn.entry_id] = body
    return bodies


def _may_change(editor: Editor, turn: Entry) -> bool:
    return not editor.grant or editor.grant.projects is None or turn.project_id in editor.grant.projects


def _echoes(view: View, entry: Entry, among: Collection[int] | None = None) -> list[Entry]:
    """Return the turns that quote a memory or say the same: of its project, or of any if it is global.

    With `among`, look at those rows instead of the turns.
    """

    def keywords(sentence: str) -> set[str]:
        terms = content_terms(re.sub(_FRAMING, " ", sentence), view.keywords)
        return {term for term, role in terms.items() if role.is_anchor and role.is_asked}

    sentences = erase.sentences_of(entry)[:MOST_SENTENCES]
    selection = Selection(tuple(queries.partitions_reached_by(view, entry.project_id)))
    rows = {
        row
        for sentence in sentences
        for row in view.keywords.search(content_terms(sentence, view.keywords), selection, _MOST_TURNS)
    }
    words = erase.pattern_for(erase.distinctive_sentences(entry))
    saved = list(filter(None, map(keywords, sentences)))
    # A turn that shares only a "Done." with the memory does not repeat it.
    saved = [one for one in saved if len(one) > 1] or saved
    sought = set().union(*saved)

    def may_say_it(text: str) -> bool:
        """Working out the keywords of every sentence in hundreds of long turns would take many seconds."""
        held = set(matched_terms(text, sought))
        return any(_say_the_same(one, one & held) for one in saved)

    def is_echo(turn: Entry) -> bool:
        if words and words.search(turn.body):
            return True
        sentences = erase.sentences_of(turn)[: 5 * MOST_SENTENCES] if may_say_it(turn.body) else []
        said = filter(None, map(keywords, filter(may_say_it, sentences)))
        return any(_say_the_same(one, other) for other in said for one in saved)

    others = queries.turns_among(view, rows) if among is None else view.entries(rows & {*among}).values()
    return list(filter(is_echo, others))


def _say_the_same(saved: set[str], said: set[str]) -> bool:
    """Compare the keywords of two sentences. Letters are counted, since long words say more."""
    shared, in_saved, in_said = (sum(map(len, words)) for words in (saved & said, saved, said))
    return shared >= _SAME_MATTER * in_said and 2 * shared >= in_saved
