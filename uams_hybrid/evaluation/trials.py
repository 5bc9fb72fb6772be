"""Choosing the questions of a run, and keeping what each system answered."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.options import Options
from uams_hybrid.evaluation.sets import LabelledSet, Question, Store
from uams_hybrid.evaluation.systems import Found

_Item = TypeVar("_Item")


class Answer(NamedTuple):
    hits: list[Found]
    seconds: float

    @property
    def ids(self) -> list[str]:
        return [hit.id for hit in self.hits]


@dataclass(eq=False)
class Trial:
    store: Store
    question: Question
    is_reranked: bool = False
    answers: dict[str, Answer] = field(default_factory=dict)  # by system
    wrong_store_answers: dict[str, Answer] = field(default_factory=dict)


def choose(labelled: LabelledSet, options: Options) -> list[Trial]:
    stores = [store for store in labelled.stores if store.items]
    trials = [Trial(store, question) for store in stores for question in store.questions if question.relevant]
    if not trials:
        raise InvalidInputError(f"{labelled.name} has no question with a relevant memory; add some")
    if options.split:
        splits = sorted({trial.question.split for trial in trials if trial.question.split})
        if options.split not in splits:
            advice = f"use one of {', '.join(splits)}" if splits else "it has no splits, so leave out --split"
            raise InvalidInputError(f"{labelled.name} has no question in the split {options.split}; {advice}")
        trials = [trial for trial in trials if trial.question.split == options.split]
    trials = sample(trials, options.sample, options.seed)
    for trial in sample(trials, options.rerank_sample, options.seed):
        trial.is_reranked = True
    return trials


def sample(items: list[_Item], size: int | None, seed: int) -> list[_Item]:
    if size is None or size >= len(items):
        return items
    return [items[at] for at in sorted(random.Random(seed).sample(range(len(items)), size))]
