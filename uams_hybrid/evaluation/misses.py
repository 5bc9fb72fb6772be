"""The questions that went worst, with what came back in place of the answer."""

from __future__ import annotations

from collections.abc import Sequence

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.evaluation import metrics
from uams_hybrid.evaluation.report import Excerpt, Miss
from uams_hybrid.evaluation.trials import Trial

_EXCERPT_LENGTH = 200


def worst_first(trials: Sequence[Trial], system: str, headline: str, k: int) -> tuple[Miss, ...]:
    """Return every question on which `system` falls short by the `headline` metric."""
    stores = {id(trial.store): trial.store for trial in trials}
    by_store = {key: {item.id: item.whole_text for item in store.items} for key, store in stores.items()}
    ranked = []
    for trial in trials:
        scores = metrics.score(trial.answers[system].ids, trial.question.relevant, k)
        if scores[headline] < 1:
            miss = _miss(trial, system, scores[headline], int(headline[2:]), by_store[id(trial.store)])
            ranked.append(((miss.recall, scores[f"nDCG@{k}"]), miss))
    return tuple(miss for _, miss in sorted(ranked, key=lambda pair: pair[0]))


def _miss(trial: Trial, system: str, recall: float, cut: int, texts: dict[str, str]) -> Miss:
    question, returned = trial.question, trial.answers[system].ids

    def excerpt(name: str) -> Excerpt:
        text = " ".join(mask_credentials(texts.get(name, "")).split())
        short = text if len(text) <= _EXCERPT_LENGTH else f"{text[:_EXCERPT_LENGTH]}…"
        return Excerpt(mask_credentials(name), short, name in question.relevant)

    return Miss(
        system,
        trial.store.name,
        mask_credentials(question.text),
        question.category,
        round(recall, 4),
        tuple(excerpt(name) for name in question.relevant if name not in returned[:cut]),
        tuple(map(excerpt, returned)),
    )
