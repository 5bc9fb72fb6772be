"""Measuring how well `extract` tells what is durable, on lines of `message` and `durable`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from uams_hybrid.chat import llm
from uams_hybrid.chat.extract import Extraction, as_said, conversation_in, extract
from uams_hybrid.evaluation.report import Figures, Options, Report, ratio
from uams_hybrid.evaluation.sets import Paths, Record, line_sets
from uams_hybrid.index.postings import is_wide
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions.statements import DURABLE
from uams_hybrid.store.root import Root

KEYS = {"message", "durable"}  # by which a file of messages is recognised


@dataclass(frozen=True)
class ExtractionFigures(Figures):
    part: str  # "all", "English" or "Chinese"
    method: str  # "rules" or "model"
    messages: int
    labelled: int
    extracted: int
    precision: float  # the share of the extracted statements that hold a labelled phrase
    recall: float  # the share of the labelled phrases that a statement holds
    right_type: float  # of those
    mistakes: tuple[str, ...]  # only with --misses


class _Message(NamedTuple):
    text: str
    phrases: dict[str, str]  # each with its type


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[ExtractionFigures]:
    sets = line_sets(paths, KEYS, '"message" and "durable"', lambda record, _: _message(record), options)
    model = llm.configured(Root(options.root), llm.EXTRACT)
    method = "model" if model else "rules"
    figures: list[ExtractionFigures] = []
    warnings: list[str] = []
    for name, messages in sets:
        outcomes: list[tuple[_Message, Extraction]] = []
        for message in messages:
            progress(name, len(outcomes), len(messages))
            outcomes.append((message, extract(conversation_in(message.text) or as_said(message.text), model)))
        warnings += [warning for _, outcome in outcomes for warning in outcome.warnings]
        figures.append(_figures(name, "all", method, outcomes, misses=options.misses))
        for part, wide in (("English", False), ("Chinese", True)):
            some = [outcome for outcome in outcomes if is_wide(outcome[0].text) == wide]
            if 0 < len(some) < len(outcomes):
                figures.append(_figures(name, part, method, some, misses=False))
    return Report(tuple(figures), tuple(dict.fromkeys(warnings)))


def _message(record: Record) -> _Message:
    phrases = {label.text("phrase"): label.text("type") for label in record.children("durable")}
    message = _Message(record.query("message"), phrases)
    if any(phrase not in message.text or kind not in DURABLE for phrase, kind in phrases.items()):
        raise record.fault(
            f'each "phrase" must be in the message, and each "type" one of {", ".join(DURABLE)}'
        )
    return message


def _figures(
    name: str, part: str, method: str, outcomes: list[tuple[_Message, Extraction]], *, misses: bool
) -> ExtractionFigures:
    missed, false, typed = [], [], 0
    for message, found in outcomes:
        for phrase, kind in message.phrases.items():
            kinds = [one.memory_type for one in found.statements if phrase in one.text]
            typed += kind in kinds
            if not kinds:
                missed.append(f"missed: {phrase} | {message.text!r}")
        for statement in found.statements:
            if not any(phrase in statement.text for phrase in message.phrases):
                false.append(f"not durable: {statement.text}")
    labelled = sum(len(message.phrases) for message, _ in outcomes)
    extracted = sum(found.count for _, found in outcomes)
    recalled = labelled - len(missed)
    return ExtractionFigures(
        name,
        part,
        method,
        len(outcomes),
        labelled,
        extracted,
        ratio(extracted - len(false), extracted) or 0.0,
        ratio(recalled, labelled) or 0.0,
        ratio(typed, recalled) or 0.0,
        (*missed, *false) if misses else (),
    )
