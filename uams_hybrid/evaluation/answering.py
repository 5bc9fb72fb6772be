"""Measuring `chat`: it should answer from the evidence in the right store, and not at all in a wrong one."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from uams_hybrid.chat.answer import Answer
from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation.readers import answer_words, measure_each
from uams_hybrid.evaluation.report import Figures, Options, Report, mean
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import LabelledSet, Paths, Question
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.text.tokens import matched_terms


class ChatFigures(Figures):
    mode: str
    questions: int
    answered: float
    # These four are shares of the questions that were answered.
    first_from_evidence: float | None
    any_from_evidence: float | None
    answer_words: float | None  # of the labelled answer, in the quotes
    with_conflict: float | None
    wrong_store: float | None  # the share that another person's store answers


class _Outcome(NamedTuple):
    from_evidence: list[bool]  # for each quote
    answer_words: float | None
    has_conflict: bool


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[ChatFigures]:
    with Engines(progress) as engines:
        measure = partial(_measure, options=options, engines=engines, progress=progress)
        return measure_each(paths, options, measure, needed_to="answer from")


def _measure(labelled: LabelledSet, options: Options, engines: Engines, progress: Progress) -> ChatFigures:
    stores = labelled.stores
    answered: list[_Outcome] = []
    wrong: list[bool] = []
    for at, store in enumerate(stores):
        asked = store.questions + (stores[at - 1].questions if len(stores) > 1 else [])
        if not asked:
            continue
        with throwaway_root(store, engines, progress) as opened:
            for done, question in enumerate(asked):
                progress(f"{labelled.name} {at + 1}/{len(stores)}", done, len(asked))
                with opened.at(question.time):
                    answer = opened.memory.chat(question.text, semantic=options.semantic)
                if options.semantic and answer.mode != "hybrid":
                    raise ModelError("; ".join(answer.warnings))
                if done >= len(store.questions):
                    wrong.append(answer.known)
                elif answer.known:
                    answered.append(_outcome(answer, question, opened))
    return ChatFigures(
        labelled.name,
        "hybrid" if options.semantic else "keyword",
        len(labelled.questions),
        round(len(answered) / len(labelled.questions), 4),
        mean(one.from_evidence[0] for one in answered),
        mean(any(one.from_evidence) for one in answered),
        mean(one.answer_words for one in answered if one.answer_words is not None),
        mean(one.has_conflict for one in answered),
        mean(wrong),
    )


def _outcome(answer: Answer, question: Question, opened: OpenRoot) -> _Outcome:
    words = dict.fromkeys(answer_words(question), 1.0)
    quotes = "\n".join(citation.quote for citation in answer.citations)
    return _Outcome(
        [opened.labelled_ids.get(citation.external_id) in question.relevant for citation in answer.citations],
        len(matched_terms(quotes, words)) / len(words) if words else None,
        bool(answer.conflicts),
    )
