"""Measuring the detection of contradictions: pair by pair, or planted among ordinary memories."""

from __future__ import annotations

import random
import time
from collections import Counter
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from uams_hybrid.conflicts.finder import find_conflicts
from uams_hybrid.conflicts.judge import CONTRADICTION
from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation.readers import read_labelled
from uams_hybrid.evaluation.report import Figures, Options, Report
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import Item, Paths, Record, Store, line_sets
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.vocabulary import GLOBAL

KEYS = {"a", "b"}  # by which a file of pairs is recognised

_RULES, _MODEL = "rules", "rules+model"
_ORDINARY = 5000


class PairFigures(Figures):
    system: str
    pairs: int
    conflicts: int
    precision: float
    recall: float
    f1: float
    mistakes: tuple[str, ...]  # only with --misses


class PlantedFigures(Figures):
    system: str
    ordinary: int
    planted: int
    found: int
    false_alarms: int  # contradictions that name an ordinary memory
    false_alarms_per_thousand: float
    duplicates: int  # that name an ordinary memory; real stores have them, so they are not false alarms
    across_pairs: int  # reports on statements of two different pairs, for which there is no label
    seconds: float


class _Pair(NamedTuple):
    a: Item
    b: Item
    conflict: bool


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[Figures]:
    """Measure the pairs at `paths`: each by itself, or planted among the memories of other sets."""
    sets = line_sets(paths, KEYS, '"a", "b" and "conflict"', _pair, options)
    ordinary = _ordinary(options.plant_among, options.seed) if options.plant_among else []
    figures: list[Figures] = []
    with Engines(progress) as engines:
        for name, pairs in sets:
            chosen = [pair for pair in pairs if pair.conflict or not options.plant_among]
            store = Store(name, ordinary + [item for pair in chosen for item in (pair.a, pair.b)], [])
            with throwaway_root(store, engines, progress) as opened:
                for system in (_RULES, _MODEL) if options.semantic else (_RULES,):
                    if options.plant_among:
                        figures.append(_planted(opened, store, chosen, system))
                    else:
                        flagged = _flagged(opened, chosen, system, progress)
                        figures.append(_pair_figures(name, system, chosen, flagged, options))
    return Report(tuple(figures))


def _pair(record: Record, number: int) -> _Pair:
    conflict = record.fields.get("conflict")
    if not isinstance(conflict, bool):
        raise record.fault('"conflict" must be true or false')
    a, b = (record.importable(Item(f"pair-{number}-{key}", record.text(key))) for key in "ab")
    return _Pair(a, b, conflict)


def _ordinary(paths: Paths, seed: int) -> list[Item]:
    """Take an unbroken run of memories from each set: a scattered sample would hold fewer look-alikes."""
    runs = []
    for labelled in read_labelled(paths, None, needed_to="plant among"):
        items = [item for store in labelled.stores for item in store.items]
        start = random.Random(seed).randrange(len(items) or 1)
        runs.append(items[start:] + items[:start])
    taken = islice(filter(None, chain(*zip_longest(*runs))), _ORDINARY)
    # Turns become notes here; in a conversation they would not be examined at all.
    return [item._replace(id=f"ordinary-{at}", session=None) for at, item in enumerate(taken)]


def _flagged(opened: OpenRoot, pairs: list[_Pair], system: str, progress: Progress) -> list[bool]:
    """Run what `uams conflicts` runs, on a selection of just the two memories of each pair."""
    context = opened.memory.context
    semantic = context.semantic() if system == _MODEL else None
    entry_ids = {opened.id_of(entry): entry.entry_id for entry in opened.memory.read(scope=GLOBAL).entries}

    def flag_each(view: View) -> list[bool]:
        flags = []
        for done, pair in enumerate(pairs):
            progress("Comparing", done, len(pairs))
            rows = frozenset(view.find(entry_ids[item.id])[0] for item in (pair.a, pair.b))
            found = find_conflicts(view, Selection((GLOBAL,), only=rows), semantic)
            flags.append(any(conflict.kind == CONTRADICTION for conflict in found))
        return flags

    return context.read(flag_each)


def _pair_figures(
    name: str, system: str, pairs: list[_Pair], flagged: list[bool], options: Options
) -> PairFigures:
    conflicts = sum(pair.conflict for pair in pairs)
    right = sum(pair.conflict and flag for pair, flag in zip(pairs, flagged, strict=True))
    mistakes = tuple(
        f"{'false alarm' if flag else 'missed'}: {pair.a.text} | {pair.b.text}"
        for pair, flag in zip(pairs, flagged, strict=True)
        if options.misses and flag != pair.conflict
    )
    precision, recall = right / (sum(flagged) or 1), right / (conflicts or 1)
    f1 = 2 * right / (sum(flagged) + conflicts or 1)
    return PairFigures(name, system, len(pairs), conflicts, precision, recall, f1, mistakes)


def _planted(opened: OpenRoot, store: Store, pairs: list[_Pair], system: str) -> PlantedFigures:
    item_ids = {entry.entry_id: opened.id_of(entry) for entry in opened.memory.read(scope=GLOBAL).entries}
    started = time.perf_counter()
    result = opened.memory.conflicts(semantic=system == _MODEL, scope=GLOBAL)
    seconds = time.perf_counter() - started
    if system == _MODEL and result.mode != "hybrid":
        raise ModelError("; ".join(result.warnings))
    pair_of = {item.id: number for number, pair in enumerate(pairs) for item in (pair.a, pair.b)}
    counts: Counter[str] = Counter()
    for conflict in result.conflicts:
        first, second = (pair_of.get(item_ids[entry_id]) for entry_id in conflict.entry_ids)
        if first is None or second is None:
            counts["false" if conflict.kind == CONTRADICTION else "duplicates"] += 1
        elif first != second:
            counts["across"] += 1
        else:
            counts["found"] += conflict.kind == CONTRADICTION
    ordinary = len(store.items) - len(pair_of)
    return PlantedFigures(
        store.name,
        system,
        ordinary,
        len(pairs),
        counts["found"],
        counts["false"],
        1000 * counts["false"] / (ordinary or 1),
        counts["duplicates"],
        counts["across"],
        seconds,
    )
