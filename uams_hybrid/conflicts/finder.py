"""Find the conflicts in a scope, and those that a new entry would bring.

Each memory is compared with only a few likely partners, so the work grows with the size of the store and not
with its square.
"""

from __future__ import annotations

import heapq
import json
import math
import threading
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import combinations, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.conflicts import judge, languages
from uams_hybrid.conflicts.judge import CONTRADICTION, FORK, Conflict, Statement, Verdict
from uams_hybrid.conflicts.lexicon import CHOICE, EXCLUSIONS, stand_ins
from uams_hybrid.conflicts.notes import Note, load_notes, note_of
from uams_hybrid.conflicts.suspects import words_of
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import ModelError, StorageError
from uams_hybrid.index import dictionary
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.queries import conflicts as queries
from uams_hybrid.index.query import WORD
from uams_hybrid.index.selection import Criteria, Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.store import files
from uams_hybrid.text.folding import normalize
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS, stem, token_terms

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

Pair = tuple[int, int]  # two places in a list of notes

_REPORT_EVERY = 500
# The partners of one memory in a scan.
_RARE_TERMS = 16
_PARTNERS = 4
_WINDOW = 15  # of the memories that share a term or a subject, so many on either side are looked at
_FOREIGN_PARTNERS = 3
_FOREIGN_TERMS = 3
_NEIGHBOURS = 3  # by meaning

# The model takes most look-alikes for contradictions and reads some ten pairs a second. So it never overrules
# the rules, and is asked only about the closest of the pairs that they leave open.
_LEAST_CLOSENESS = 0.4  # a cosine, or the share of words in common
_LEAST_PROBABILITY = 0.6
_QUESTIONS = 200
_MEMORIES_PER_QUESTION = 20  # each so many allow one more

# The bounds on what a write does.
_OPENING = 600  # characters
_SHORT_NOTE = 100  # for such, translations and alternatives are sought too
_TERMS_COUNTED = 80
_TERMS_SOUGHT = 12
_POSTINGS = 20_000
_MATCHES = 40
_NEAREST = 5

_ALWAYS_SCANNED = 100  # memories
_MOST_NEW = 0.25  # the share of them beyond which a scan is no slower than checking each

# Two requests for one scope would only do the same long scan side by side.
_locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


class ConflictsResult(Result):
    scope: str
    mode: str  # the one really used: "keyword" or "hybrid"
    count: int
    conflicts: tuple[Conflict, ...]
    warnings: tuple[str, ...] = ()


def report(context: Context, scope: Scope, *, semantic: bool) -> ConflictsResult:
    """Return what `uams conflicts` shows. If the model fails, the rules answer alone."""
    if not context.exists:
        return ConflictsResult(scope.name, "keyword", 0, ())
    models = context.semantic() if semantic else None
    return context.read(lambda view: _report(view, scope, models, context.clock(), context.progress))


def _report(
    view: View, scope: Scope, semantic: Semantic | None, now: datetime, progress: Progress
) -> ConflictsResult:
    selection = select(view.catalog, Criteria(scope.layers, scope.project_id), now)
    if view.keywords.has_script(wide=True) and view.keywords.has_script(wide=False):
        dictionary.prepare()
    try:
        found = find_conflicts(view, selection, semantic, progress)
    except ModelError as error:
        view.warnings.append("compared by rules only: " + error.message)
        found, semantic = find_conflicts(view, selection, None, progress), None
    mode = "hybrid" if semantic else "keyword"
    return ConflictsResult(scope.name, mode, len(found), tuple(found), (*scope.warnings, *view.warnings))


def find_conflicts(
    view: View,
    selection: Selection,
    semantic: Semantic | None = None,
    progress: Progress = no_progress,
    *,
    forks: bool = True,
) -> list[Conflict]:
    """Return the conflicts among the selected memories, by kind and ids. Tasks and turns can only fork."""
    by_row = load_notes(view.catalog, queries.selected_without_turns(view.catalog, selection))
    # By id and not by row, so that a rebuilt index gives the same answer; and person by person, since
    # candidates are sought among neighbours.
    rows = sorted(by_row, key=lambda row: (by_row[row].user_id or "", by_row[row].entry_id))
    notes = [by_row[row] for row in rows]
    statements = []
    for done, note in enumerate(notes):
        if done % _REPORT_EVERY == 0:
            progress("Reading memories", done, len(notes))
        statements.append(judge.statement_of(note))

    suspects = {*_pairs_by_subject(notes), *_pairs_by_rare_terms(notes, statements)}
    suspects.update(_pairs_across_languages(notes, statements))
    if semantic:
        closeness = _pairs_by_meaning(view, semantic, rows)
        closeness |= dict.fromkeys(_pairs_by_subject(notes), 1.0)
        closeness |= {(b, a): cosine for (a, b), cosine in closeness.items()}
        suspects.update(closeness)
    verdicts = {}
    ordered = sorted({(a, b) if notes[a].entry_id <= notes[b].entry_id else (b, a) for a, b in suspects})
    for done, (a, b) in enumerate(ordered):
        if done % _REPORT_EVERY == 0:
            progress("Comparing", done, len(ordered))
        if notes[a].is_comparable_with(notes[b]) and not notes[a].is_settled_with(notes[b]):
            verdicts[a, b] = judge.verdict_on(notes[a], notes[b], statements[a], statements[b])
    if semantic:
        verdicts |= _second_opinions(semantic, verdicts, closeness, len(notes))

    judged = (judge.conflict_from(notes[a], notes[b], verdict) for (a, b), verdict in verdicts.items())
    return one_for_each_pair(
        [*filter(None, judged), *(forks_among(view.catalog, selection) if forks else ())]
    )


def needs_dictionary(view: View, body: str) -> bool:
    """Tell whether the conflicts of this text are sought in the other language too."""
    return len(body) <= languages.READ and languages.has_other_language(view.keywords, body)


def conflicts_of(view: View, entry: Entry, selection: Selection) -> list[Conflict]:
    """Return the conflicts that `entry`, which is not indexed yet, has with the selected memories."""
    new = note_of(entry)
    rows = _nearest(view, new, selection)
    if new.subject:
        rows += queries.notes_on_subject(view.catalog, new.subject, new.user_id, selection)[:_NEAREST]
    judged = {row: judge.conflict_between(new, old) for row, old in load_notes(view.catalog, rows).items()}
    found = {row: conflict for row, conflict in judged.items() if conflict}
    # Loading checks each against its file, so that nothing is reported that a person has since changed.
    return one_for_each_pair(found[row] for row in view.entries(found)) if found else []


def all_forks(view: View, now: datetime) -> list[Conflict]:
    """Return the forks of global memory and of every project."""
    return one_for_each_pair(forks_among(view.catalog, queries.everything_current(view.catalog, now)))


def _pairs_by_subject(notes: Sequence[Note]) -> Iterator[Pair]:
    """Yield the places of notes whose subjects are equal or nearly so."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for at, note in enumerate(notes):
        if note.subject:
            for form in ((note.subject, note.memory_type), *judge.subject_variants(note.subject)):
                groups[form].append(at)
    for group in groups.values():
        for start, at in enumerate(group, 1):
            for other in group[start : start + _WINDOW]:
                if judge.are_near_subjects(notes[at].subject or "", notes[other].subject or ""):
                    yield at, other


def _pairs_by_rare_terms(notes: Sequence[Note], statements: Sequence[Statement]) -> Iterator[Pair]:
    """Yield the places of statements that share the most among their rarest words and pairs of words."""
    terms = dict(enumerate(map(_terms, statements)))
    return _partners(notes, terms, terms, _PARTNERS)


def _pairs_across_languages(notes: Sequence[Note], statements: Sequence[Statement]) -> Iterator[Pair]:
    """Yield each short Chinese note with the English ones that hold most of what its words mean."""
    short = {at: statements[at] for at, note in enumerate(notes) if len(note.body) <= languages.READ}
    chinese = [at for at, statement in short.items() if languages.is_chinese(statement.text)]
    if 0 < len(chinese) < len(short):
        terms = {at: set(map(stem, statement.keys)) for at, statement in short.items()}
        meant = languages.english_terms([short[at].text for at in chinese])
        sought = {at: terms.pop(at) | more for at, more in zip(chinese, meant, strict=True)}
        for a, b in _partners(notes, sought, terms, _FOREIGN_PARTNERS):
            # Some gloss of some word fits any text, and reading a pair again takes a millisecond.
            if len(sought[a] & terms[b]) >= min(len(terms[b]) / 3, _FOREIGN_TERMS):
                yield a, b


def _partners(
    notes: Sequence[Note], sought: Mapping[int, set[str]], terms: Mapping[int, set[str]], most: int
) -> Iterator[Pair]:
    """Pair each place in `sought` with those whose `terms` have the most of its rarest."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for at, own in terms.items():
        for term in own:
            holders[term].append(at)
    for at, own in sought.items():
        itself = at in terms
        shared = ((count, term) for term in own if (count := len(holders[term])) > itself)
        scores: defaultdict[int, float] = defaultdict(float)
        for count, term in heapq.nsmallest(_RARE_TERMS, shared):
            rarity, place = math.log(1 + len(terms) / count), bisect_left(holders[term], at)
            for other in holders[term][max(place - _WINDOW, 0) : place + _WINDOW + 1]:
                scores[other] += rarity
        scores.pop(at, None)
        # Otherwise long texts, which share something with everything, would take every place.
        rivals = [other for other in scores if notes[at].is_comparable_with(notes[other])]
        best = heapq.nlargest(most, rivals, key=lambda other: scores[other] / len(terms[other]) ** 0.25)
        yield from ((at, other) for other in best)


def _terms(statement: Statement) -> set[str]:
    terms = {statement.text}
    for clause in statement.headings + statement.clauses:
        terms.update(token.key for token in clause.words if token.weight == 1)
        # What excludes a word need not share one with it.
        terms.update(f"/{token.family}" for token in clause.words if token.role == CHOICE)
        terms.update(
            f"/{at}" for at, (a, b) in enumerate(EXCLUSIONS) if not (a | b).isdisjoint(clause.weights)
        )
        terms.update(f"{a.key} {b.key}" for a, b in pairwise(clause.words))
    return terms


def _pairs_by_meaning(view: View, semantic: Semantic, rows: list[int]) -> dict[Pair, float]:
    """Return the places in `rows` of memories that are close in meaning, with their cosines."""
    places = {row: at for at, row in enumerate(rows)}
    return {
        (min(places[a], places[b]), max(places[a], places[b])): cosine
        for a, b, cosine in semantic.neighbours(view, rows, each=_NEIGHBOURS, least=_LEAST_CLOSENESS)
    }


def _second_opinions(
    semantic: Semantic, verdicts: Mapping[Pair, Verdict], closeness: Mapping[Pair, float], memories: int
) -> dict[Pair, Verdict]:
    """Ask the model the open questions, and return a new verdict where it finds a contradiction."""
    ranked = sorted(
        (-round(max(closeness.get(pair, 0), verdict.likeness), 4), pair, verdict.open_question)
        for pair, verdict in verdicts.items()
        if verdict.open_question
    )
    asked = [(pair, question) for rank, pair, question in ranked if -rank >= _LEAST_CLOSENESS]
    del asked[_QUESTIONS + memories // _MEMORIES_PER_QUESTION :]
    # A contradiction holds both ways, and many of the model's mistakes do not.
    for step in (1, -1):
        scores = semantic.contradictions([question[::step] for _, question in asked])
        asked = [item for item, score in zip(asked, scores, strict=True) if score >= _LEAST_PROBABILITY]
    return {pair: Verdict(CONTRADICTION, judge.against(*question)) for pair, question in asked}


def _nearest(view: View, note: Note, selection: Selection) -> list[int]:
    """Return the memories that best match the note's rarest terms."""
    words = words_of(normalize(f"{note.written_subject}\n{note.own_title}\n{note.body[:_OPENING]}"))
    if len(note.body) <= _SHORT_NOTE:
        words += words_of(" ".join(other for word in words for other in stand_ins(word.lower())))
    terms = [term for word in words for term in token_terms(word)]
    rows = _best_notes(view, terms, note, selection)
    if needs_dictionary(view, note.body):
        dictionary.prepare()
        foreign = languages.translated_terms(view.keywords, note.body)
        sought = [*foreign, *filter(str.isascii, terms)]
        rows += [row for row in _best_notes(view, sought, note, selection) if row not in rows][
            :_FOREIGN_PARTNERS
        ]
    return rows


def _best_notes(view: View, terms: list[str], note: Note, selection: Selection) -> list[int]:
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
    return queries.notes_among(view.catalog, best, note.user_id)[:_NEAREST]


def forks_among(catalog: Catalog, selection: Selection) -> Iterator[Conflict]:
    """Yield two successors of one memory, and two versions of one that a sync has kept."""
    rivals = queries.rival_successors(catalog, queries.selected_successors(catalog, selection), selection)
    reasons = {pair: f"both replace {old_id}" for pair, old_id in rivals.items()}
    for original, versions in queries.synced_versions(catalog, selection).items():
        for (a, is_task), (b, _) in combinations(versions, 2):
            what = f"claimed or changed the task {original}" if is_task else f"changed {original}"
            reasons[a, b] = f"two clones each {what}"
    notes = load_notes(catalog, {row for pair in reasons for row in pair}, of_any_kind=True)
    for (a, b), reason in reasons.items():
        if not notes[a].is_settled_with(notes[b]):
            yield Conflict(tuple(sorted((notes[a].entry_id, notes[b].entry_id))), FORK, reason)


def one_for_each_pair(conflicts: Iterable[Conflict]) -> list[Conflict]:
    """Keep the last conflict on each pair of memories, and sort them by kind and ids."""
    by_pair = {conflict.entry_ids: conflict for conflict in conflicts}
    return sorted(by_pair.values(), key=lambda conflict: (conflict.kind, conflict.entry_ids))


def standing_conflicts(
    view: View, selection: Selection, always_scanned: int = _ALWAYS_SCANNED
) -> list[Conflict]:
    """Like `find_conflicts`, but without comparing all of a large scope for each request.

    A full scan costs some milliseconds a memory. Its result is kept beside the catalog, as rows and ids
    without any text. Later requests judge those pairs again, and check each new memory as a write does.
    """
    rows = frozenset(queries.selected_without_turns(view.catalog, selection))
    if len(rows) <= always_scanned or not view.catalog.path.exists():
        return find_conflicts(view, selection)
    path = _scan_path(view, selection)
    with _locks[path]:
        known = files.read_json(path)
        new = rows.difference(known.get("checked", ()))
        if len(new) > _MOST_NEW * len(rows):
            found = find_conflicts(view, selection, forks=False)
        else:
            found = list(_judged_again(view, known.get("pairs", ()), rows))
            for entry in view.entries(load_notes(view.catalog, new)).values():
                found += conflicts_of(view, entry, selection._replace(only=rows))
        state = {"checked": sorted(rows), "pairs": sorted(map(list, {one.entry_ids for one in found}))}
        if state != known:
            with suppress(StorageError):
                files.write_file(path, json.dumps(state).encode())
    return one_for_each_pair([*found, *forks_among(view.catalog, selection)])


def _judged_again(view: View, pairs: list[list[str]], rows: frozenset[int]) -> Iterator[Conflict]:
    for ids in pairs:
        own = [row for entry_id in ids for row in view.catalog.rows_with_id(entry_id) if row in rows]
        notes = {note.entry_id: note for note in load_notes(view.catalog, own).values()}
        if notes.keys() == set(ids) and (conflict := judge.conflict_between(*notes.values())):
            yield conflict


def _scan_path(view: View, selection: Selection) -> Path:
    """Each user of a server has their own, so that what is hidden from them cannot shape it."""
    reader = view.grant and (sorted(view.grant.owners), sorted(view.grant.projects or ()))
    name = zlib.crc32(ascii((sorted(selection.partitions), reader, selection.only is None)).encode())
    return view.catalog.path.with_name(f"conflicts-{name:08x}.json")
