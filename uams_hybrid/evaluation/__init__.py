"""What `uams eval` runs: measurements of search, answers, decay, conflicts and extraction on labelled data.

Each measurement is one module with an `evaluate` function that returns a `report.Report`.
"""

from __future__ import annotations

from collections.abc import Sequence

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import ageing, answering, conflicts, delivery, extraction, own, recall
from uams_hybrid.evaluation.recall_report import check_plot
from uams_hybrid.evaluation.report import Figures, Options, Report
from uams_hybrid.evaluation.sets import any_file_has
from uams_hybrid.messages import option
from uams_hybrid.result import Progress


def measure(paths: Sequence[str], options: Options, progress: Progress) -> Report[Figures]:
    """Run the measurement that was asked for, or else the one that the files are made for.

    A plot is only checked here, so that the figures are shown before it can fail.
    """
    if len(chosen := [name for name in ("decay", "chat", "delivered", "own") if getattr(options, name)]) > 1:
        raise InvalidInputError(
            option(chosen[0]) + " and " + option(chosen[1]) + " are two measurements; run them one by one"
        )
    for is_wanted, evaluate in (
        (options.own, own.evaluate),
        (options.decay, ageing.evaluate),
        (options.chat, answering.evaluate),
        (options.delivered, delivery.evaluate),
        (extraction.are_prompt_labels(paths), extraction.evaluate_prompts),
        (any_file_has(paths, extraction.KEYS), extraction.evaluate),
        (options.plant_among or any_file_has(paths, conflicts.KEYS), conflicts.evaluate),
    ):
        if is_wanted and options.plot:
            raise InvalidInputError("only recall has a chart; leave out " + option("plot"))
        if is_wanted:
            return evaluate(paths, options, progress)
    if options.plot:
        check_plot(options.plot)
    return recall.evaluate(paths, options, progress)
