"""How well `extract` tells what is durable, on lines of `message` and `durable`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.chat import llm
from uams_hybrid.chat.extract import Extraction, as_said, conversation_in, extract
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import Record, files_with_keys, line_records
from uams_hybrid.evaluation.systems import sample
from uams_hybrid.evaluation.tables import table
from uams_hybrid.index.postings import is_wide
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.sessions.statements import DURABLE
from uams_hybrid.store.root import Root


@dataclass(frozen=True)
class ExtractionScores(Result):
    name: str
    part: str  # "all", "English" or "Chinese"
    messages: int
    labelled: int
    extracted: int
    precision: float  # the share of the extracted statements that hold a labelled phrase
    recall: float  # the share of the labelled phrases that a statement holds
    right_type: float  # of those
    mistakes: tuple[str, ...]  # only with --misses


@dataclass(frozen=True)
class ExtractionReport(Result):
    method: str
    sets: tuple[ExtractionScores, ...]
    warnings: tuple[str, ...] = ()


class _Message(NamedTuple):
    text: str
    phrases: dict[str, str]  # each with its type


def files_at(path: Path) -> list[Path]:
    return files_with_keys(path, {"message", "durable"})


def evaluate(
    paths: Sequence[str | Path], options: Options, progress: Progress = no_progress
) -> ExtractionReport:
    found = [files_at(Path(path).expanduser()) for path in paths]
    if not all(found):
        raise InvalidInputError(
            'every PATH must then hold lines of "message" and "durable"; run other sets apart'
        )
    sets = [(file.stem, [*map(_message, line_records(file))]) for files in found for file in files]
    model = llm.configured(Root(options.root), llm.EXTRACT)
    scores: list[ExtractionScores] = []
    warnings: list[str] = []
    for name, messages in sets:
        messages = sample(messages, options.sample, options.seed)
        outcomes: list[tuple[_Message, Extraction]] = []
        for message in messages:
            progress(name, len(outcomes), len(messages))
            outcomes.append((message, extract(conversation_in(message.text) or as_said(message.text), model)))
        warnings += [warning for _, outcome in outcomes for warning in outcome.warnings]
        scores.append(_scores(name, "all", outcomes, misses=options.misses))
        for part, wide in (("English", False), ("Chinese", True)):
            some = [outcome for outcome in outcomes if is_wide(outcome[0].text) == wide]
            scores += [_scores(name, part, some, misses=False)] if 0 < len(some) < len(outcomes) else []
    return ExtractionReport("model" if model else "rules", tuple(scores), tuple(dict.fromkeys(warnings)))


def render(report: ExtractionReport) -> str:
    rows = [
        [
            f"{one.name} ({one.part})",
            *map(str, (one.messages, one.labelled, one.extracted)),
            *(f"{share:.3f}" for share in (one.precision, one.recall, one.right_type)),
        ]
        for one in report.sets
    ]
    head = [f"extract by {report.method}", "messages", "labelled", "extracted", "precision", "recall", "type"]
    mistakes = ["\n  ".join([one.name, *one.mistakes]) for one in report.sets if one.mistakes]
    return "\n\n".join([table(head, rows), *mistakes])


def _message(record: Record) -> _Message:
    labels = record.parts(record.array("durable"), "durable")
    phrases = {label.text("phrase"): label.text("type") for label in labels}
    message = _Message(record.query("message"), phrases)
    if any(phrase not in message.text or kind not in DURABLE for phrase, kind in phrases.items()):
        raise record.fault(
            f'each "phrase" must be in the message, and each "type" one of {", ".join(DURABLE)}'
        )
    return message


def _scores(
    name: str, part: str, outcomes: list[tuple[_Message, Extraction]], *, misses: bool
) -> ExtractionScores:
    missed, false, typed = [], [], 0
    for message, found in outcomes:
        for phrase, kind in message.phrases.items():
            kinds = [one.memory_type for one in found.statements if phrase in one.text]
            typed += kind in kinds
            missed += [] if kinds else [f"missed: {phrase} | {message.text!r}"]
        texts = (one.text for one in found.statements)
        false += [
            f"not durable: {text}" for text in texts if not any(phrase in text for phrase in message.phrases)
        ]
    labelled = sum(len(message.phrases) for message, _ in outcomes)
    extracted = sum(found.count for _, found in outcomes)
    recalled = labelled - len(missed)
    return ExtractionScores(
        name,
        part,
        len(outcomes),
        labelled,
        extracted,
        round((extracted - len(false)) / (extracted or 1), 4),
        round(recalled / (labelled or 1), 4),
        round(typed / (recalled or 1), 4),
        (*missed, *false) if misses else (),
    )
