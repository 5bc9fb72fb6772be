"""The figures of `uams stats`: a root's tiers, its growth and its conflicts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from uams_hybrid.conflicts.finder import all_forks, find_conflicts
from uams_hybrid.index.queries import decay as queries
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import command
from uams_hybrid.result import Progress, Result
from uams_hybrid.vocabulary import COLD, GLOBAL, HOT, PROJECT_ACTIVE, WARM

# Comparing costs a millisecond or so for each memory, and all else here next to nothing.
_MOST_READ = 1000


class Month(Result):
    month: str
    added: int
    total: int
    hot: int = 0  # those added in this month that are current, by their tier now
    warm: int = 0
    cold: int = 0


class Stats(Result, kw_only=True):
    entry_count: int = 0
    hot: int = 0  # the three tiers add up to the current memories
    warm: int = 0
    cold: int = 0
    pinned: int = 0
    superseded: int = 0
    expired: int = 0
    archived: int = 0
    deleted: int = 0
    digest_count: int = 0
    conflict_count: int | None = 0  # None if they were not counted
    growth: tuple[Month, ...] = ()
    warnings: tuple[str, ...] = ()


def gather(view: View, now: datetime, progress: Progress, *, quick: bool = False) -> Stats:
    catalog = view.catalog
    memories = queries.states_and_months(catalog, now)
    states = {row: state for row, state, _ in memories}
    counts = Counter(states.values())
    digest_lines = catalog.digest_lines([row for row, state in states.items() if state is None])
    tier_of = {
        row: digest_lines[row].tier if row in digest_lines else HOT
        for row, state in states.items()
        if state in (None, "pinned")
    }
    tiers = Counter(tier_of.values())
    return Stats(
        entry_count=len(states),
        hot=tiers[HOT],
        warm=tiers[WARM],
        cold=tiers[COLD],
        pinned=counts["pinned"],
        superseded=counts["superseded"],
        expired=counts["expired"],
        archived=counts["archived"],
        deleted=queries.deleted_count(catalog),
        digest_count=len({line.digest_id for line in digest_lines.values()}),
        conflict_count=None if quick else _count_conflicts(view, now, progress),
        growth=tuple(_growth((month, tier_of.get(row)) for row, _, month in memories)),
        warnings=tuple(view.warnings),
    )


def _growth(months_and_tiers: Iterable[tuple[str, str | None]]) -> Iterator[Month]:
    months: dict[str, Counter[str | None]] = defaultdict(Counter)
    for month, tier in months_and_tiers:
        months[month][tier] += 1
    total = 0
    for month, tiers in months.items():
        total += tiers.total()
        yield Month(month, tiers.total(), total, tiers[HOT], tiers[WARM], tiers[COLD])


def _count_conflicts(view: View, now: datetime, progress: Progress) -> int:
    rows, projects = _newest_notes(view)
    found = all_forks(view, now)
    layers = (GLOBAL, PROJECT_ACTIVE)
    whole = select(view.catalog, Criteria(layers, project_names=dict.fromkeys(projects, "")), now)
    for scope in [Criteria(layers, project) for project in projects] or [Criteria()]:
        selection = whole._replace(partitions=scope.partition_keys, only=rows, has_every_partition=False)
        found += find_conflicts(view, selection, None, progress, forks=False)
    return len({conflict.entry_ids for conflict in found})


def _newest_notes(view: View) -> tuple[frozenset[int], set[str]]:
    """Return the rows to compare, and their projects. A global note counts once for each project."""
    rows: list[int] = []
    projects: set[str] = set()
    global_count = 0
    for row, project in queries.newest_notes(view.catalog, _MOST_READ + 1):
        if len(rows) + global_count * max(len(projects) - 1, 0) >= _MOST_READ:
            view.warnings.append(
                f"conflicts were counted among the newest {len(rows):,} memories only; "
                + command("conflicts")
                + " compares all of a scope's"
            )
            break
        rows.append(row)
        if project:
            projects.add(project)
        else:
            global_count += 1
    return frozenset(rows), projects
