"""How well `chat` answers: from the evidence in the right store, and not at all in a wrong one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from uams_hybrid.chat.answer import Answer
from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation.readers import Answers, sets_with_answers
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import LabelledSet, Question
from uams_hybrid.evaluation.systems import choose
from uams_hybrid.evaluation.tables import figure, table
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.text.tokens import matched_terms


@dataclass(frozen=True)
class ChatScores(Result):
    name: str
    mode: str
    questions: int
    answered: float
    # These four are shares of the questions that were answered.
    first_from_evidence: float | None
    any_from_evidence: float | None
    answer_words: float | None  # of the labelled answer, in the quotes
    with_conflict: float | None
    wrong_store: float | None  # the share that another person's store answers


@dataclass(frozen=True)
class ChatReport(Result):
    sets: tuple[ChatScores, ...]
    warnings: tuple[str, ...] = ()


class _Answered(NamedTuple):
    from_evidence: list[bool]
    answer_words: float | None
    has_conflict: bool


def evaluate(paths: Sequence[str | Path], options: Options, progress: Progress = no_progress) -> ChatReport:
    found = sets_with_answers(paths, options.split, needed_to="answer from")
    with Engines(progress) as engines:
        sets = tuple(_measure(labelled, answers, options, engines, progress) for labelled, answers in found)
    return ChatReport(sets, tuple(f"{one.name}: {warning}" for one, _ in found for warning in one.warnings))


def render(report: ChatReport) -> str:
    sets = report.sets
    shares: dict[str, list[float | None]] = {
        "answered": [one.answered for one in sets],
        "  first quote from evidence": [one.first_from_evidence for one in sets],
        "  any quote from evidence": [one.any_from_evidence for one in sets],
        "  answer words in the quotes": [one.answer_words for one in sets],
        "  with a conflict": [one.with_conflict for one in sets],
        "answered by a wrong store": [one.wrong_store for one in sets],
    }
    rows = [
        ["search", *(one.mode for one in sets)],
        ["questions", *(str(one.questions) for one in sets)],
        *([name, *map(figure, row)] for name, row in shares.items()),
    ]
    return table(["chat", *(one.name for one in sets)], rows)


def _measure(
    labelled: LabelledSet,
    answers: Answers,
    options: Options,
    engines: Engines,
    progress: Progress,
) -> ChatScores:
    trials = choose(labelled, options)
    stores = [store for store in labelled.stores if store.items]
    answered: list[_Answered] = []
    wrong: list[bool] = []
    for at, store in enumerate(stores):
        asked = [trial for trial in trials if trial.store is store or trial.store is stores[at - 1]]
        if not asked:
            continue
        with throwaway_root(store, engines, progress) as opened:
            latest = opened.now
            for done, trial in enumerate(asked):
                progress(f"{labelled.name} {at + 1}/{len(stores)}", done, len(asked))
                opened.now = trial.question.time or latest
                answer = opened.memory.chat(trial.question.text, semantic=options.semantic)
                if options.semantic and answer.mode != "hybrid":
                    raise ModelError("; ".join(answer.warnings))
                if trial.store is not store:
                    wrong.append(answer.known)
                elif answer.known:
                    expected = answers.get((store.name, trial.question.text), set())
                    answered.append(_judged(answer, trial.question, expected, opened))
    return ChatScores(
        labelled.name,
        "hybrid" if options.semantic else "keyword",
        len(trials),
        round(len(answered) / len(trials), 4),
        _mean([one.from_evidence[0] for one in answered]),
        _mean([any(one.from_evidence) for one in answered]),
        _mean([one.answer_words for one in answered if one.answer_words is not None]),
        _mean([one.has_conflict for one in answered]),
        _mean(wrong),
    )


def _judged(answer: Answer, question: Question, expected: set[str], opened: OpenRoot) -> _Answered:
    words = dict.fromkeys(expected, 1.0)
    quotes = "\n".join(citation.quote for citation in answer.citations)
    return _Answered(
        [opened.labelled_ids.get(citation.external_id) in question.relevant for citation in answer.citations],
        len(matched_terms(quotes, words)) / len(words) if words else None,
        bool(answer.conflicts),
    )


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None
