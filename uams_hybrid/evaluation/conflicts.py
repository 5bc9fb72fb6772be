"""How well contradictions are detected: pair by pair, and planted among ordinary memories."""

from __future__ import annotations

import math
import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from uams_hybrid.conflicts.finder import find_conflicts
from uams_hybrid.conflicts.judge import CONTRADICTION
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation import readers
from uams_hybrid.evaluation import readers as pair_files
from uams_hybrid.evaluation.readers import Pair
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import Item, LabelledSet, Store
from uams_hybrid.evaluation.systems import sample
from uams_hybrid.evaluation.tables import table
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.vocabulary import GLOBAL

RULES = "rules"
MODEL = "rules+model"
_ORDINARY = 5000


@dataclass(frozen=True)
class PairScores(Result):
    name: str
    system: str
    pairs: int
    conflicts: int
    precision: float
    recall: float
    f1: float
    mistakes: tuple[str, ...]  # only with --misses


@dataclass(frozen=True)
class PlantedScores(Result):
    name: str
    system: str
    ordinary: int
    planted: int
    found: int
    false_alarms: int  # contradictions that name an ordinary memory
    false_alarms_per_thousand: float
    duplicates: int  # that name an ordinary memory; real stores have them, so they are not false alarms
    across_pairs: int  # reports on statements of two different pairs, for which there is no label
    seconds: float


@dataclass(frozen=True)
class ConflictReport(Result):
    pairs: tuple[PairScores, ...]
    planted: tuple[PlantedScores, ...]
    warnings: tuple[str, ...] = ()


def evaluate(
    paths: Sequence[str | Path],
    among: Sequence[str | Path],
    options: Options,
    progress: Progress = no_progress,
) -> ConflictReport:
    """Measure the pairs at `paths`: each by itself, or planted among memories of the sets `among`."""
    found = [pair_files.files_at(Path(path).expanduser()) for path in paths]
    if not (found and all(found)):
        raise InvalidInputError(
            'every PATH must then hold lines of "a", "b" and "conflict"; run other sets apart'
        )
    sets = [
        (file.stem, sample(pair_files.read_pairs(file), options.sample, options.seed))
        for file in chain(*found)
    ]
    ordinary = _ordinary(among, options.seed)
    systems = (RULES, MODEL) if options.semantic else (RULES,)
    alone: list[PairScores] = []
    planted: list[PlantedScores] = []
    with Engines(progress) as engines:
        for name, pairs in sets:
            chosen = [pair for pair in pairs if pair.conflict or not among]
            store = Store(name, ordinary + [item for pair in chosen for item in (pair.a, pair.b)], [])
            with throwaway_root(store, engines, progress) as opened:
                for system in systems:
                    if among:
                        planted.append(_planted(opened, store, chosen, system))
                    else:
                        flagged = _flagged(opened, chosen, system, progress)
                        alone.append(_scores(name, system, chosen, flagged, options))
    return ConflictReport(tuple(alone), tuple(planted))


def render(report: ConflictReport) -> str:
    alone = [
        [f"{s.name} ({s.system})", str(s.pairs), *(f"{x:.3f}" for x in (s.precision, s.recall, s.f1))]
        for s in report.pairs
    ]
    planted = [
        [
            f"{s.name} ({s.system})",
            f"{s.ordinary:,}",
            f"{s.found} of {s.planted}",
            f"{s.false_alarms_per_thousand:.1f}",
            str(s.duplicates),
            f"{s.seconds:.1f}",
        ]
        for s in report.planted
    ]
    sections = [
        table(["pairs", "n", "precision", "recall", "F1"], alone),
        table(["planted", "among", "found", "false alarms per 1,000", "duplicates", "seconds"], planted),
        *("\n  ".join([f"{s.name} ({s.system})", *s.mistakes]) for s in report.pairs if s.mistakes),
    ]
    return "\n\n".join(filter(None, sections))


def _ordinary(paths: Sequence[str | Path], seed: int) -> list[Item]:
    """Take an unbroken run from each set, since a scattered sample would hold fewer look-alikes."""
    runs = []
    for path in paths:
        for source in readers.read_set(Path(path).expanduser()):
            if not isinstance(source, LabelledSet):
                raise InvalidInputError(f"{path} holds no memories to plant among; give a set's folder")
            items = [item for store in source.stores for item in store.items]
            start = random.Random(seed).randrange(len(items) or 1)
            runs.append(items[start:] + items[:start])
    taken = islice(filter(None, chain(*zip_longest(*runs))), _ORDINARY)
    # Turns become notes here; in a conversation they would not be examined at all.
    return [item._replace(id=f"ordinary-{at}", session=None) for at, item in enumerate(taken)]


def _flagged(opened: OpenRoot, pairs: list[Pair], system: str, progress: Progress) -> list[bool]:
    """Run what `uams conflicts` runs, on a selection of just the two memories of each pair."""
    semantic = Semantic(opened.transport, math.inf, no_progress) if system == MODEL else None

    def flag_each(view: View) -> list[bool]:
        entries = view.entries(view.catalog.column("SELECT row FROM memories"))
        rows = {opened.id_of(entry): row for row, entry in entries.items()}
        flags = []
        for done, pair in enumerate(pairs):
            progress("Comparing", done, len(pairs))
            selection = Selection((GLOBAL,), only=frozenset({rows[pair.a.id], rows[pair.b.id]}))
            flags.append(any(one.kind == CONTRADICTION for one in find_conflicts(view, selection, semantic)))
        return flags

    with closing(Index(opened.root, progress)) as index:
        return index.read(flag_each)


def _scores(name: str, system: str, pairs: list[Pair], flagged: list[bool], options: Options) -> PairScores:
    conflicts = sum(pair.conflict for pair in pairs)
    right = sum(pair.conflict and flag for pair, flag in zip(pairs, flagged, strict=True))
    mistakes = tuple(
        f"{'false alarm' if flag else 'missed'}: {pair.a.text} | {pair.b.text}"
        for pair, flag in zip(pairs, flagged, strict=True)
        if options.misses and flag != pair.conflict
    )
    precision, recall = right / (sum(flagged) or 1), right / (conflicts or 1)
    f1 = 2 * right / (sum(flagged) + conflicts or 1)
    return PairScores(name, system, len(pairs), conflicts, precision, recall, f1, mistakes)


def _planted(opened: OpenRoot, store: Store, pairs: list[Pair], system: str) -> PlantedScores:
    entries = {entry.entry_id: entry for entry in opened.memory.read(scope=GLOBAL).entries}
    started = time.perf_counter()
    result = opened.memory.conflicts(semantic=system == MODEL, scope=GLOBAL)
    seconds = time.perf_counter() - started
    if system == MODEL and result.mode != "hybrid":
        raise ModelError("; ".join(result.warnings))
    pair_of = {item.id: number for number, pair in enumerate(pairs) for item in (pair.a, pair.b)}
    counts: Counter[str] = Counter()
    for conflict in result.conflicts:
        a, b = (entries[entry_id] for entry_id in conflict.entry_ids)
        first, second = pair_of.get(opened.id_of(a)), pair_of.get(opened.id_of(b))
        if first is None or second is None:
            counts["false" if conflict.kind == CONTRADICTION else "duplicates"] += 1
        elif first != second:
            counts["across"] += 1
        else:
            counts["found"] += conflict.kind == CONTRADICTION
    ordinary = len(store.items) - len(pair_of)
    rate = 1000 * counts["false"] / (ordinary or 1)
    return PlantedScores(
        store.name,
        system,
        ordinary,
        len(pairs),
        counts["found"],
        counts["false"],
        rate,
        counts["duplicates"],
        counts["across"],
        seconds,
    )
