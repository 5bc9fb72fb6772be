"""What `--min-relevance` buys: silence from the wrong store, at the price of hits from the right one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.evaluation.report import Threshold
from uams_hybrid.evaluation.trials import Answer, Trial

MOST_WRONG = 0.1
LEAST_KEPT = 0.8
_THRESHOLDS = [step / 20 for step in range(20)]
_SHOWN = 3  # as many hits as a hook puts before a model


def thresholds(trials: Sequence[Trial], systems: Sequence[str]) -> Iterator[Threshold]:
    for system in systems:
        asked = [trial for trial in trials if system in trial.wrong_store_answers]
        all_hits = _hits(asked, system, 0.0)
        for least in _THRESHOLDS if asked else ():
            wrong = sum(bool(_passing(t.wrong_store_answers[system], least)) for t in asked) / len(asked)
            kept = _hits(asked, system, least) / all_hits if all_hits else 0.0
            meets_target = wrong <= MOST_WRONG and kept >= LEAST_KEPT
            yield Threshold(system, least, round(wrong, 4), round(kept, 4), meets_target)


def _hits(trials: Sequence[Trial], system: str, least: float) -> int:
    return sum(
        any(name in trial.question.relevant for name in _passing(trial.answers[system], least)[:_SHOWN])
        for trial in trials
    )


def _passing(answer: Answer, least: float) -> list[str]:
    return [hit.id for hit in answer.hits if hit.relevance >= least]
