"""The command that measures how well searches find what they should."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import FILE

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
@click.option("--plot", type=Path, metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")
@click.option(
    "--plant-among",
    multiple=True,
    type=FILE,
    metavar="PATH",
    help="Hide the pairs among this set's memories.",
)
@click.option("--decay", is_flag=True, help="Age the memories until most are cold, and measure that instead.")
@click.option("--chat", is_flag=True, help="Measure the answers of `uams chat` instead.")
@click.option("--delivered", is_flag=True, help="Measure what the hooks hand a new session instead.")
@click.option("--own", is_flag=True, help="Measure your own root, with questions that are made from it.")
@project_options
def evaluate(invocation: Invocation, paths: tuple[str, ...], **given: Any) -> None:
    """Measure how well searches find the right memories.

    PATH is a folder with memories.jsonl and questions.jsonl, a BEIR folder, LoCoMo's or LongMemEval's JSON
    file, a file of questions about your own root, or the saved JSON of an earlier run. With none, a small
    bundled set is measured. Lines of "a", "b" and "conflict" measure the detection of contradictions
    instead, and lines of "message" and "durable" measure `uams extract`. Your root is never changed.

    \b
      uams eval --semantic
      uams eval --own
      uams eval my-questions.jsonl --misses
    """
    from uams_hybrid.evaluation import plot
    from uams_hybrid.evaluation.measurements import measure
    from uams_hybrid.evaluation.recall_report import digest, is_recall
    from uams_hybrid.evaluation.report import Options, render

    options = Options(root=invocation.uams_root, **given)
    with invocation.progress() as progress:
        report = measure(paths, options, progress)
    shown = digest(report) if is_recall(report) and invocation.format == "agent" else report
    show(invocation, shown, as_text=lambda _: render(report))
    if options.plot and is_recall(report):
        plot.draw(report, options.plot)
