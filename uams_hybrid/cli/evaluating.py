"""The command that measures how well searches find what they should."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import FILE
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.options import Options

_COUNT = click.IntRange(min=1)


@command("eval")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
@click.option("--semantic", is_flag=True, help="Also hybrid search and the baselines that embed.")
@click.option("--rerank", is_flag=True, help="Also reranked search (slow).")
@click.option("--rerank-sample", type=_COUNT, metavar="N", help="The same, on only N questions of each set.")
@click.option("--relevance", is_flag=True, help="Also --min-relevance, by asking the wrong store.")
@click.option("--split", metavar="NAME", help="Only the questions of this split.")
@click.option("--sample", type=_COUNT, metavar="N", help="Only N questions of each set.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For samples and intervals.")
@click.option("--k", type=click.IntRange(1, 1000), default=10, metavar="N", help="Hits that count (10).")
@click.option("--misses", is_flag=True, help="List the worst questions, with what came back.")
@click.option("--plot", "plot_file", type=Path, metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")
@click.option(
    "--plant-among", multiple=True, metavar="PATH", help="Hide the pairs among this set's memories."
)
@click.option("--decay", is_flag=True, help="Age the memories until most are cold, and measure that instead.")
@click.option("--chat", is_flag=True, help="Measure the answers of `uams chat` instead.")
@project_options
def evaluate(
    invocation: Invocation,
    paths: tuple[str, ...],
    plot_file: Path | None,
    plant_among: tuple[str, ...],
    decay: bool,
    chat: bool,
    **options: Any,
) -> None:
    """Measure how well searches find the right memories.

    PATH is a folder with memories.jsonl and questions.jsonl, a BEIR folder, LoCoMo's or LongMemEval's JSON
    file, a file of questions about your own root, or the saved JSON of an earlier run. With none, a small
    bundled set is measured. Lines of "a", "b" and "conflict" measure the detection of contradictions
    instead, and lines of "message" and "durable" measure `uams extract`. Your root is never changed.

    \b
      uams eval --semantic
      uams eval my-questions.jsonl --misses
    """
    from uams_hybrid.evaluation import answering, digest, extraction, plot, run, tables
    from uams_hybrid.evaluation.readers import pairs

    is_pairs = plant_among or any(pairs.files_at(Path(path).expanduser()) for path in paths)
    is_messages = any(extraction.files_at(Path(path).expanduser()) for path in paths)
    if decay and chat:
        raise InvalidInputError("--decay and --chat are two measurements; run them one by one")
    if plot_file and (decay or chat or is_pairs or is_messages):
        raise InvalidInputError("only recall has a chart; leave out --plot")
    if decay:
        _evaluate_ageing(invocation, paths, Options(**options))
        return
    if chat or is_messages:
        module: Any = answering if chat else extraction
        with invocation.progress() as progress:
            scores = module.evaluate(paths, Options(root=invocation.uams_root, **options), progress)
        show(invocation, scores, as_text=lambda _: module.render(scores))
        return
    if is_pairs:
        _evaluate_conflicts(invocation, paths, plant_among, Options(**options))
        return
    if plot_file:
        plot.check(plot_file)
    with invocation.progress() as progress:
        report = run.evaluate(paths, Options(root=invocation.uams_root, **options), progress)
    shown = digest.digest(report) if invocation.format == "agent" else report
    show(invocation, shown, as_text=lambda _: tables.render(report))
    if plot_file:
        plot.draw(report, plot_file)


def _evaluate_conflicts(
    invocation: Invocation, paths: tuple[str, ...], among: tuple[str, ...], options: Options
) -> None:
    from uams_hybrid.evaluation import conflicts

    with invocation.progress() as progress:
        report = conflicts.evaluate(paths, among, options, progress)
    show(invocation, report, as_text=lambda _: conflicts.render(report))


def _evaluate_ageing(invocation: Invocation, paths: tuple[str, ...], options: Options) -> None:
    from uams_hybrid.evaluation.ageing import evaluate_ageing

    with invocation.progress() as progress:
        report = evaluate_ageing(paths, options, progress)
    show(invocation, report, as_text=lambda fields: "\n".join(_outline(fields["sets"])))


def _outline(sections: list[dict[str, Any]], margin: str = "") -> Iterator[str]:
    for section in sections:
        for key, value in section.items():
            if isinstance(value, list):
                yield from _outline(value, f"{margin}  ")
            elif isinstance(value, dict):
                yield f"{margin}{key}: {', '.join(f'{name} {figure}' for name, figure in value.items())}"
            elif value is not None:
                yield f"{margin}{key}: {value}"
