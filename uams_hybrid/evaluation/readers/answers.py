"""Sets together with the words of their labelled answers, by which summaries and quotes are judged."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import rjieba

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import readers
from uams_hybrid.evaluation.readers import native
from uams_hybrid.evaluation.readers.records import line_records
from uams_hybrid.evaluation.sets import LabelledSet
from uams_hybrid.index.analysis import script_runs, token_terms, tokens
from uams_hybrid.index.folding import fold
from uams_hybrid.index.wordlists import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS

Answers = dict[tuple[str, str], set[str]]


def sets_with_answers(
    paths: Sequence[str | Path], split: str | None, *, needed_to: str
) -> list[tuple[LabelledSet, Answers]]:
    found = []
    for place in readers.places(paths):
        for source in readers.read(place, split):
            if not isinstance(source, LabelledSet):
                raise InvalidInputError(
                    f"{place} holds no memories to {needed_to}; give a set with its memories"
                )
            found.append((source, _answers_at(place, source.name)))
    return found


def content_words(answer: str) -> set[str]:
    """Return stems, numbers and Chinese words, by the index's lists and not by the summarizer's."""
    words: set[str] = set()
    for run, unspaced in script_runs(fold(answer)):
        words.update(rjieba.cut(run) if unspaced else (t for w in tokens(run) for t in token_terms(w)[:1]))
    return (
        {word for word in words if len(word) > 1 or word.isdigit()} - ENGLISH_STOP_WORDS - CHINESE_STOP_WORDS
    )


def _answers_at(place: Path, name: str) -> Answers:
    """Return the words of each answer by store and question. Only our own format is read for them."""
    files = (folder / native.QUESTIONS for folder in (place, place / name))
    file = next(filter(Path.is_file, files), None)
    return {
        (record.optional("store") or "all", record.query("text")): content_words(
            record.optional("answer") or ""
        )
        for record in (line_records(file) if file else ())
    }
