"""JOINED"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from uams_hybrid.evaluation import recall
from uams_hybrid.evaluation.report import Comparison, Difference, Miss, Report, SetReport, Threshold
from uams_hybrid.result import Result

# JOINED: A report as a person reads it.


_MISSES_SHOWN = 10
_HITS_SHOWN = 3


def render(report: Report) -> str:
    return "\n\n\n".join("\n\n".join(filter(None, _sections(one))) for one in report.sets)


def heading(one: SetReport) -> str:
    counts = {"questions": one.overall.questions, "memories": one.memories, "stores": one.stores}
    facts = [f"{name} {count:,}" for name, count in counts.items()]
    return f"{one.name}: {', '.join([*facts, f'split {one.split}'] if one.split else facts)}"


def interval(difference: Difference) -> str:
    star = " *" if difference.low > 0 or difference.high < 0 else "  "
    return f"{difference.mean:+.3f} [{difference.low:+.3f}, {difference.high:+.3f}]{star}"


def _sections(one: SetReport) -> list[str]:
    sections = [heading(one), _systems(one.overall, one.k), _differences(one.overall), _categories(one)]
    if sample := one.rerank_sample:
        title = f"On the sample that was reranked: questions {sample.questions:,}, seed {one.seed}"
        sections += [title, _systems(sample, one.k), _differences(sample)]
    sections.append(_thresholds(one.relevance))
    if one.misses:
        shown = one.misses[:_MISSES_SHOWN]
        title = f"The worst {len(shown)} of {len(one.misses)} misses of {shown[0].system} (JSON has them all)"
        sections += [title, *(_miss(miss, one.headline) for miss in shown)]
    return sections


def _systems(comparison: Comparison, k: int) -> str:
    wanted = ("R@1", "R@5", f"R@{k}", f"hit@{k}", f"MRR@{k}", f"nDCG@{k}")
    names = [name for name in dict.fromkeys(wanted) if all(name in s.metrics for s in comparison.systems)]
    rows = [
        [s.system, *(f"{s.metrics[name]:.3f}" for name in names), f"{s.median_ms:.1f}", f"{s.p95_ms:.1f}"]
        for s in comparison.systems
    ]
    return table(["system", *names, "median ms", "p95 ms"], rows)


def _differences(comparison: Comparison) -> str:
    rows: dict[str, list[str]] = {}
    for difference in comparison.differences:
        pair = f"{difference.system} - {difference.against}"
        rows.setdefault(pair, [pair]).append(interval(difference))
    names = dict.fromkeys(f"{difference.metric} [95% interval]  " for difference in comparison.differences)
    return table(["difference (* beyond chance)", *names], list(rows.values()))


def _categories(one: SetReport) -> str:
    rows = [
        [group.name, str(group.questions), *(f"{s.metrics[one.headline]:.3f}" for s in group.systems)]
        for group in one.categories
    ]
    return table([f"{one.headline} by category", "n", *(s.system for s in one.overall.systems)], rows)


def _thresholds(thresholds: Sequence[Threshold]) -> str:
    rows: dict[float, list[str]] = {}
    for point in thresholds:
        cell = f"{point.wrong_store:.0%} / {point.kept:4.0%}{' *' if point.meets_target else '  '}"
        rows.setdefault(point.min_relevance, [f"{point.min_relevance:.2f}"]).append(cell)
    names = dict.fromkeys(f"{point.system}  " for point in thresholds)
    drawn = table(["--min-relevance", *names], list(rows.values()))
    return drawn and (
        "Questions that a wrong store answers / hit@3 that the right store keeps "
        f"(* at most {recall.MOST_WRONG:.0%} / at least {recall.LEAST_KEPT:.0%})\n{drawn}"
    )


def _miss(miss: Miss, headline: str) -> str:
    facts = ", ".join(filter(None, (miss.store, miss.category, f"{headline} {miss.recall:.2f}")))
    lines = [f"{' '.join(miss.question.split())}  ({facts})"]
    lines += [f"  missed  {excerpt.id}  {excerpt.text}" for excerpt in miss.missed[:_HITS_SHOWN]]
    for rank, excerpt in enumerate(miss.returned[:_HITS_SHOWN], 1):
        lines.append(f"  got {rank}{' +' if excerpt.relevant else '  '} {excerpt.id}  {excerpt.text}")
    return "\n".join(lines if miss.returned else [*lines, "  got nothing"])


def figure(share: float | None) -> str:
    return "-" if share is None else f"{share:.3f}"


def table(head: list[str], rows: list[list[str]]) -> str:
    """Align the first column left and the others right, counting a Chinese character as two."""
    widths = [max(map(cell_len, column)) for column in zip(head, *rows, strict=False)]
    lines = []
    for row in [head, ["-" * width for width in widths], *rows] if rows else ():
        first, *rest = [
            (cell, " " * (width - cell_len(cell))) for cell, width in zip(row, widths, strict=False)
        ]
        lines.append("  ".join(["".join(first), *(space + cell for cell, space in rest)]).rstrip())
    return "\n".join(lines)


# JOINED: A report in few words, for a model's context. What matters most comes first, since the end may be cut.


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
