"""The conflicts in a store, and those that a new entry would bring."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from uams_hybrid.conflicts import candidates, ties
from uams_hybrid.conflicts.forks import forks
from uams_hybrid.conflicts.notes import IS_ALSO_FOR, IS_NOTE, Note, load_notes, note_of
from uams_hybrid.conflicts.pairs import (
    Conflict,
    conflict_between,
    conflict_from,
    statement_of,
    verdict_on,
)
from uams_hybrid.entry import Entry
from uams_hybrid.index.analysis import pairs, script_runs, token_terms, tokens
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.folding import normalize
from uams_hybrid.index.query import WORD
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.index.wordlists import ENGLISH_STOP_WORDS
from uams_hybrid.progress import Progress, no_progress

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.session import Semantic

__all__ = ["Conflict", "conflicts_of", "find_conflicts"]

_REPORT_EVERY = 500
# The bounds on what a write does.
_OPENING = 600  # characters
_TERMS_COUNTED = 80
_TERMS_SOUGHT = 12
_POSTINGS = 20_000
_MATCHES = 40
_NEAREST = 5


def find_conflicts(
    view: View, selection: Selection, semantic: Semantic | None = None, progress: Progress = no_progress
) -> list[Conflict]:
    """Return the conflicts among the selected memories, by kind and ids. Tasks and turns can only fork."""
    on_shelves = view.catalog.column(
        f"SELECT row FROM memories WHERE shelf {IN_LIST} AND position IS NULL", json.dumps(selection.shelves)
    )
    by_row = load_notes(view.catalog, [row for row in on_shelves if selection.allows(row)])
    # By id and not by row, so that a rebuilt index gives the same answer; and person by person, since
    # candidates are sought among neighbours.
    rows = sorted(by_row, key=lambda row: (by_row[row].user_id or "", by_row[row].entry_id))
    notes = [by_row[row] for row in rows]
    statements = []
    for done, note in enumerate(notes):
        if done % _REPORT_EVERY == 0:
            progress("Reading memories", done, len(notes))
        statements.append(statement_of(note))

    suspects = {*candidates.by_subject(notes), *candidates.by_rare_terms(notes, statements)}
    if semantic:
        from uams_hybrid.conflicts import second_opinion

        closeness = second_opinion.close_pairs(view, semantic, rows)
        closeness |= dict.fromkeys(candidates.by_subject(notes), 1.0)
        closeness |= {(b, a): cosine for (a, b), cosine in closeness.items()}
        suspects.update(closeness)
    verdicts = {}
    ordered = sorted({(a, b) if notes[a].entry_id <= notes[b].entry_id else (b, a) for a, b in suspects})
    for done, (a, b) in enumerate(ordered):
        if done % _REPORT_EVERY == 0:
            progress("Comparing", done, len(ordered))
        if notes[a].is_comparable_with(notes[b]) and not notes[a].is_settled_with(notes[b]):
            verdicts[a, b] = verdict_on(notes[a], notes[b], statements[a], statements[b])
    if semantic:
        verdicts |= second_opinion.revised(semantic, verdicts, closeness, len(notes))

    judged = (conflict_from(notes[a], notes[b], verdict) for (a, b), verdict in verdicts.items())
    found = {
        conflict.entry_ids: conflict for conflict in (*judged, *forks(view.catalog, selection)) if conflict
    }
    return sorted(found.values(), key=lambda conflict: (conflict.kind, conflict.entry_ids))


def conflicts_of(view: View, entry: Entry, selection: Selection) -> list[Conflict]:
    """Return the conflicts that `entry`, which is not indexed yet, has with the selected memories."""
    new = note_of(entry)
    rows = ties.on_subject(view.catalog, new, selection)[:_NEAREST] if new.subject else []
    rows += _nearest(view, new, selection)
    judged = {row: conflict_between(new, old) for row, old in load_notes(view.catalog, rows).items()}
    found = {row: conflict for row, conflict in judged.items() if conflict}
    # Loading checks each against its file, so that nothing is reported that a person has since changed.
    current = {found[row] for row in view.entries(found)} if found else set()
    return sorted(current, key=lambda conflict: (conflict.kind, conflict.entry_ids))


def _nearest(view: View, note: Note, selection: Selection) -> list[int]:
    """Return the memories that best match the note's rarest terms."""
    terms: list[str] = []
    text = f"{note.written_subject}\n{note.own_title}\n{note.body[:_OPENING]}"
    for run, unspaced in script_runs(normalize(text)):
        terms += pairs(run) if unspaced else (term for token in tokens(run) for term in token_terms(token))
    telling = [term for term in dict.fromkeys(terms) if term not in ENGLISH_STOP_WORDS and not term.isdigit()]
    counted = sorted(
        (count, term) for term in telling[:_TERMS_COUNTED] if (count := view.keywords.frequency(term))
    )
    sought, postings = {}, 0
    for count, term in counted[:_TERMS_SOUGHT]:
        if postings < _POSTINGS:
            sought[term] = WORD
            postings += count
    # Turns, tasks and what is about others match too, and must not take the places.
    best = list(view.keywords.search(sought, selection, _MATCHES))
    notes = view.catalog.column(
        f"SELECT row FROM memories WHERE row {IN_LIST} AND {IS_NOTE} AND {IS_ALSO_FOR}",
        json.dumps(best),
        note.user_id,
        note.user_id,
    )
    return sorted(notes, key=best.index)[:_NEAREST]
