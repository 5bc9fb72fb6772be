"""Measuring how well `extract` tells what is durable, in labelled messages or in the prompts of sessions."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from uams_hybrid.chat import llm
from uams_hybrid.chat.extract import Extraction, as_said, conversation_in, extract
from uams_hybrid.evaluation.report import Figures, Options, Report, ratio
from uams_hybrid.evaluation.sets import Paths, Record, line_records, line_sets
from uams_hybrid.index.postings import is_wide
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions.lasting import KINDS
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store.root import Root

KEYS = {"message", "durable"}  # by which a file of messages is recognised
PROMPT_LABELS = (
    "lasting.jsonl"  # the name of a file that labels the prompts of the `memories.jsonl` beside it
)

_LONGEST_PROMPT = 1500  # characters; longer ones are not labelled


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


class PromptFigures(Figures):
    prompts: int
    sure: int  # prompts that surely state something lasting
    arguable: int
    extracted: int  # prompts in which a statement was found
    precision: float  # the share of those that are sure or arguable
    recall: float  # the share of the sure ones in which a statement was found
    mistakes: tuple[str, ...]  # only with --misses


class Prompt(NamedTuple):
    text: str
    session: str
    kind: str | None  # None if it states nothing lasting
    is_sure: bool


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


def are_prompt_labels(paths: Paths) -> bool:
    return bool(paths) and all(Path(path).name == PROMPT_LABELS for path in paths)


def evaluate_prompts(
    paths: Paths, options: Options, progress: Progress = no_progress
) -> Report[PromptFigures]:
    model = llm.configured(Root(options.root), llm.EXTRACT)
    figures = []
    for file in map(Path, paths):
        name, prompts, taken = file.resolve().parent.name, labelled_prompts(file), []
        for done, prompt in enumerate(prompts):
            progress(name, done, len(prompts))
            if extract(as_said(prompt.text), model).count:
                taken.append(prompt)
        sure, false = [one for one in prompts if one.is_sure], [one for one in taken if not one.kind]
        missed = [one for one in sure if one not in taken]
        mistakes = [
            *(f"missed: {one.text!r}" for one in missed),
            *(f"not durable: {one.text!r}" for one in false),
        ]
        figures.append(
            PromptFigures(
                name,
                len(prompts),
                len(sure),
                sum(bool(one.kind) for one in prompts) - len(sure),
                len(taken),
                ratio(len(taken) - len(false), len(taken)) or 0.0,
                ratio(len(sure) - len(missed), len(sure)) or 0.0,
                tuple(mistakes) if options.misses else (),
            )
        )
    return Report(tuple(figures), ())


def labelled_prompts(file: Path) -> list[Prompt]:
    """Return the prompts of the `memories.jsonl` beside a file of labels. Most have no label."""
    labels = {(one.optional("store"), one.text("id")): one for one in line_records(file)}
    prompts = []
    for turn in line_records(file.with_name("memories.jsonl")):
        role, text = role_and_text(turn.text("text"))
        if role == USER and text.strip() and len(text) <= _LONGEST_PROMPT:
            label = labels.get((turn.optional("store"), turn.text("id")))
            is_sure = label is not None and label.fields.get("sure") is not False
            prompts.append(
                Prompt(text, turn.optional("session") or "", label.text("kind") if label else None, is_sure)
            )
    return prompts


def _message(record: Record) -> _Message:
    phrases = {label.text("phrase"): label.text("type") for label in record.children("durable")}
    message = _Message(record.query("message"), phrases)
    if any(phrase not in message.text or kind not in KINDS for phrase, kind in phrases.items()):
        raise record.fault(f'each "phrase" must be in the message, and each "type" one of {", ".join(KINDS)}')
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
