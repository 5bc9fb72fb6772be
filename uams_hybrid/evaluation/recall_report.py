"""The figures of the recall measurement: their fields, tables and chart, and the digest for a model."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.report import Figures, Report, Row, table
from uams_hybrid.messages import how_to_install
from uams_hybrid.result import Result
from uams_hybrid.store import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BM25, EMBEDDINGS, RRF = BASELINES = ("bm25", "embeddings", "rrf")
VECTORS = "vectors"  # the side of hybrid search that keyword search lacks, by itself
KEYWORD, HYBRID, RERANKED_KEYWORD, RERANKED = SHIPPED = ("keyword", "hybrid", "reranked-keyword", "reranked")
RERANKERS = (RERANKED_KEYWORD, RERANKED)
SYSTEMS = (*BASELINES, VECTORS, *SHIPPED)

# The target for a relevance threshold, in the terms of `Threshold`.
MOST_WRONG = 0.1
LEAST_KEPT = 0.8

_MISSES_SHOWN = 10
_HITS_SHOWN = 3
_SUFFIXES = (".png", ".svg", ".pdf")
# The baselines in greys and ours in colour, each darker than the last, so that print tells them apart too.
_BARS = {
    BM25: ("BM25 over jieba words", "#d5d9de"),
    EMBEDDINGS: ("Embeddings alone", "#aeb5bd"),
    RRF: ("Their rank fusion", "#7f8893"),
    KEYWORD: ("uams search", "#63b3ed"),
    HYBRID: ("uams search --semantic", "#1565c0"),
    RERANKED_KEYWORD: ("uams search --rerank", "#0b3a75"),
    RERANKED: ("uams search --semantic --rerank", "#0b2545"),
}
_INK, _FAINT = "#1f2933", "#66717e"
_CHINESE_FONTS = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
_GROUP_WIDTH = 0.84


class Scores(Result):
    system: str
    metrics: dict[str, float]  # means over the questions
    median_ms: float
    p95_ms: float


class Difference(Result):
    system: str
    against: str
    metric: str
    mean: float
    low: float  # of the 95% paired bootstrap interval
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.3f} [{self.low:+.3f}, {self.high:+.3f}]"


class Comparison(Result):
    """Systems that answered the same questions."""

    name: str
    questions: int
    systems: tuple[Scores, ...]
    differences: tuple[Difference, ...] = ()

    def by_system(self, metric: str) -> dict[str, float]:
        return {scores.system: scores.metrics[metric] for scores in self.systems}


class Threshold(Result):
    system: str
    min_relevance: float
    wrong_store: float  # the share of questions for which another store returns anything
    kept: float  # the share of its hit@3 that the right store keeps
    meets_target: bool


class Excerpt(Result):
    id: str
    text: str
    relevant: bool


class Miss(Result):
    system: str
    store: str
    question: str
    category: str | None
    recall: float
    missed: tuple[Excerpt, ...]
    returned: tuple[Excerpt, ...]


@dataclass(frozen=True)
class RecallFigures(Figures):
    stores: int
    memories: int
    k: int
    split: str | None
    seed: int
    model: str | None
    headline: str  # the metric that the plot and the categories show
    overall: Comparison
    categories: tuple[Comparison, ...]
    rerank_sample: Comparison | None
    relevance: tuple[Threshold, ...]
    misses: tuple[Miss, ...]

    def __post_init__(self) -> None:
        """Refuse a saved report that could not be shown."""
        for comparison in filter(None, (self.overall, *self.categories, self.rerank_sample)):
            measured = [s.system in SYSTEMS and self.headline in s.metrics for s in comparison.systems]
            if not (measured and all(measured)):
                raise ValueError(f"{comparison.name} lacks the figures of its systems")

    @property
    def heading(self) -> str:
        counts = f"questions {self.overall.questions:,}, memories {self.memories:,}, stores {self.stores:,}"
        return f"{self.name}: {counts}" + (f", split {self.split}" if self.split else "")

    def summary(self) -> Row:
        return {}  # each set has tables of its own

    def details(self) -> Iterator[str]:
        yield self.heading
        yield from _comparison_tables(self.overall, self.k)
        yield table(
            {f"{self.headline} by category": one.name, "n": one.questions, **one.by_system(self.headline)}
            for one in self.categories
        )
        if sample := self.rerank_sample:
            yield f"On the sample that was reranked: questions {sample.questions:,}, seed {self.seed}"
            yield from _comparison_tables(sample, self.k)
        if self.relevance:
            yield _threshold_table(self.relevance)
        if shown := self.misses[:_MISSES_SHOWN]:
            worst = f"The worst {len(shown)} of {len(self.misses)} misses"
            yield f"{worst} of {shown[0].system} (JSON has them all)"
            yield from (_miss_lines(miss, self.headline) for miss in shown)


class Digest(Result):
    """A report in few words. What matters most comes first, since the end may be cut to fit a budget."""

    result: tuple[str, ...]
    detail: tuple[str, ...]
    miss: tuple[str, ...]
    warnings: tuple[str, ...]


def is_recall(report: Report[Figures]) -> TypeGuard[Report[RecallFigures]]:
    return all(isinstance(figures, RecallFigures) for figures in report.sets)


def digest(report: Report[RecallFigures]) -> Digest:
    return Digest(
        tuple(f"{one.heading}; {_one_line(one.overall, one.headline)}" for one in report.sets),
        tuple(f"{one.name}: {line}" for one in report.sets for line in _digest_details(one)),
        tuple(
            f"{one.name}: {miss.question} missed {', '.join(excerpt.id for excerpt in miss.missed)}; "
            f"got {', '.join(excerpt.id for excerpt in miss.returned[:_HITS_SHOWN]) or 'nothing'}"
            for one in report.sets
            for miss in one.misses
        ),
        report.warnings,
    )


def _comparison_tables(comparison: Comparison, k: int) -> Iterator[str]:
    shown = ("R@1", "R@5", f"R@{k}", f"hit@{k}", f"MRR@{k}", f"nDCG@{k}")
    yield table(
        {
            "system": scores.system,
            **{metric: scores.metrics[metric] for metric in shown if metric in scores.metrics},
            "median ms": f"{scores.median_ms:.1f}",
            "p95 ms": f"{scores.p95_ms:.1f}",
        }
        for scores in comparison.systems
    )
    rows: dict[str, dict[str, str]] = {}
    for one in comparison.differences:
        pair = f"{one.system} - {one.against}"
        row = rows.setdefault(pair, {"difference (* beyond chance)": pair})
        row[_starred(f"{one.metric} [95% interval]", False)] = _starred(str(one), one.low > 0 or one.high < 0)
    yield table(rows.values())


def _threshold_table(thresholds: Sequence[Threshold]) -> str:
    rows: dict[float, dict[str, str]] = {}
    for one in thresholds:
        row = rows.setdefault(one.min_relevance, {"--min-relevance": f"{one.min_relevance:.2f}"})
        shares = f"{one.wrong_store:.0%} / {one.kept:4.0%}"
        row[_starred(one.system, False)] = _starred(shares, one.meets_target)
    return (
        "Questions that a wrong store answers / hit@3 that the right store keeps "
        f"(* at most {MOST_WRONG:.0%} / at least {LEAST_KEPT:.0%})\n{table(rows.values())}"
    )


def _starred(text: str, has_star: bool) -> str:
    """Add a star or as much space, so that a column stays aligned."""
    return f"{text} *" if has_star else f"{text}  "


def _miss_lines(miss: Miss, headline: str) -> str:
    facts = ", ".join(filter(None, (miss.store, miss.category, f"{headline} {miss.recall:.2f}")))
    lines = [f"{' '.join(miss.question.split())}  ({facts})"]
    lines += [f"  missed  {excerpt.id}  {excerpt.text}" for excerpt in miss.missed[:_HITS_SHOWN]]
    for rank, excerpt in enumerate(miss.returned[:_HITS_SHOWN], 1):
        lines.append(f"  got {rank}{' +' if excerpt.relevant else '  '} {excerpt.id}  {excerpt.text}")
    return "\n".join(lines if miss.returned else [*lines, "  got nothing"])


def _one_line(comparison: Comparison, metric: str) -> str:
    figures = (f"{system} {value:.3f}" for system, value in comparison.by_system(metric).items())
    return f"{metric} {', '.join(figures)}"


def _digest_details(one: RecallFigures) -> Iterator[str]:
    if sample := one.rerank_sample:
        yield f"reranked sample of {sample.questions}; {_one_line(sample, one.headline)}"
    for difference in one.overall.differences:
        if difference.metric == one.headline:
            yield f"{difference.system} - {difference.against} {difference}"
    for system in dict.fromkeys(point.system for point in one.relevance):
        good = [f"{p.min_relevance:.2f}" for p in one.relevance if p.system == system and p.meets_target]
        yield f"{system} meets the relevance target at {', '.join(good) or 'no threshold'}"
    for group in one.categories:
        yield f"category {group.name} ({group.questions}); {_one_line(group, one.headline)}"


def check_plot(path: Path) -> None:
    """Refuse before the run what `draw_plot` could only refuse after it."""
    if not find_spec("matplotlib"):
        raise InvalidInputError(f"a plot needs matplotlib; {how_to_install('eval')}")
    if path.suffix.lower() not in _SUFFIXES:
        raise InvalidInputError(f"the name of a plot must end in one of {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise InvalidInputError(f"there is no folder {path.parent} for the plot; create it first")


def draw_plot(measured: Report[RecallFigures], path: Path) -> None:
    from matplotlib import font_manager, rc_context

    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in installed)]
    # With no Chinese font, each character of a set's name would be warned of.
    with rc_context({"font.family": fonts}), warnings.catch_warnings(action="ignore"), files.writing(path):
        figure(measured).savefig(path, dpi=160, facecolor="white", bbox_inches="tight", pad_inches=0.2)


def figure(measured: Report[RecallFigures]) -> Figure:
    from matplotlib.figure import Figure

    sets = measured.sets
    systems = [name for name in _BARS if any(name in one.overall.by_system(one.headline) for one in sets)]
    width = max(7.5, 0.8 + len(sets) * (0.45 + 0.34 * len(systems)))
    drawing = Figure(figsize=(width, 4.6), layout="constrained")
    axes = drawing.subplots()
    for system in systems:
        _bars(axes, sets, system, systems)
    _frame(axes, sets)
    drawing.suptitle("Share of the right memories found", x=0.012, ha="left", size=15, weight="bold", c=_INK)
    columns = len(systems) if width >= 2 * len(systems) else 3
    drawing.legend(loc="outside lower center", ncols=columns, frameon=False, labelcolor=_INK, handlelength=1)
    return drawing


def _bars(axes: Axes, sets: tuple[RecallFigures, ...], system: str, systems: list[str]) -> None:
    width = _GROUP_WIDTH / len(systems)
    offset = (systems.index(system) + 0.5) * width - _GROUP_WIDTH / 2
    shares = [one.overall.by_system(one.headline) for one in sets]
    heights = {at + offset: share[system] for at, share in enumerate(shares) if system in share}
    name, colour = _BARS[system]
    bars = axes.bar(list(heights), list(heights.values()), width * 0.92, color=colour, label=name)
    ink, weight = (_INK, "bold") if system in SHIPPED else (_FAINT, "normal")
    axes.bar_label(bars, fmt=lambda share: f"{100 * share:.0f}", padding=2, size=10, color=ink, weight=weight)


def _frame(axes: Axes, sets: tuple[RecallFigures, ...]) -> None:
    labels = [f"{one.name}\n{one.headline}, {one.overall.questions:,} questions" for one in sets]
    axes.set_xticks(range(len(sets)), labels, color=_INK, parse_math=False)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25", "50", "75", "100%"], color=_FAINT, size=9)
    axes.set(xlim=(-0.5, len(sets) - 0.5), ylim=(0, 1.06))
    axes.tick_params(length=0, pad=6)
    axes.set_xlabel(" ", size=4)  # room above the legend
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_FAINT)
