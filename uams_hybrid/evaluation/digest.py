"""A report in few words, for a model's context. What matters most comes first, since the end may be cut."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from uams_hybrid.evaluation.report import Comparison, Report, SetReport
from uams_hybrid.evaluation.tables import heading, interval
from uams_hybrid.result import Result


@dataclass(frozen=True)
class Digest(Result):
    result: tuple[str, ...]
    detail: tuple[str, ...]
    miss: tuple[str, ...]
    warnings: tuple[str, ...]


def digest(report: Report) -> Digest:
    return Digest(
        tuple(f"{heading(one)}; {_figures(one.overall, one.headline)}" for one in report.sets),
        tuple(f"{one.name}: {line}" for one in report.sets for line in _details(one)),
        tuple(
            f"{one.name}: {miss.question} missed {', '.join(excerpt.id for excerpt in miss.missed)}; "
            f"got {', '.join(excerpt.id for excerpt in miss.returned[:3]) or 'nothing'}"
            for one in report.sets
            for miss in one.misses
        ),
        report.warnings,
    )


def _figures(comparison: Comparison, metric: str) -> str:
    return f"{metric} " + ", ".join(f"{s.system} {s.metrics[metric]:.3f}" for s in comparison.systems)


def _details(one: SetReport) -> Iterator[str]:
    if sample := one.rerank_sample:
        yield f"reranked sample of {sample.questions}; {_figures(sample, one.headline)}"
    for difference in one.overall.differences:
        if difference.metric == one.headline:
            yield f"{difference.system} - {difference.against} {interval(difference).rstrip(' *')}"
    for system in dict.fromkeys(point.system for point in one.relevance):
        good = [f"{p.min_relevance:.2f}" for p in one.relevance if p.system == system and p.meets_target]
        yield f"{system} meets the relevance target at {', '.join(good) or 'no threshold'}"
    for group in one.categories:
        yield f"category {group.name} ({group.questions}); {_figures(group, one.headline)}"
