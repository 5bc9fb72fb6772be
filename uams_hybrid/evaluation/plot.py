"""A bar chart of each set's headline metric of recall."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import recall_report as names
from uams_hybrid.evaluation.recall_report import RecallFigures
from uams_hybrid.evaluation.report import Report
from uams_hybrid.messages import how_to_install
from uams_hybrid.store import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")
# The baselines in greys and ours in colour, each darker than the last, so that print tells them apart too.
_BARS = {
    names.BM25: ("BM25 over jieba words", "#d5d9de"),
    names.EMBEDDINGS: ("Embeddings alone", "#aeb5bd"),
    names.RRF: ("Their rank fusion", "#7f8893"),
    names.KEYWORD: ("uams search", "#63b3ed"),
    names.HYBRID: ("uams search --semantic", "#1565c0"),
    names.RERANKED_KEYWORD: ("uams search --rerank", "#0b3a75"),
    names.RERANKED: ("uams search --semantic --rerank", "#0b2545"),
}
_INK, _FAINT = "#1f2933", "#66717e"
_CHINESE_FONTS = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
_GROUP_WIDTH = 0.84


def check(path: Path) -> None:
    """Refuse before the run what `draw` could only refuse after it."""
    if not find_spec("matplotlib"):
        raise InvalidInputError(f"a plot needs matplotlib; {how_to_install('eval')}")
    if path.suffix.lower() not in _SUFFIXES:
        raise InvalidInputError(f"the name of a plot must end in one of {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise InvalidInputError(f"there is no folder {path.parent} for the plot; create it first")


def draw(measured: Report[RecallFigures], path: Path) -> None:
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
    ink, weight = (_INK, "bold") if system in names.SHIPPED else (_FAINT, "normal")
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
