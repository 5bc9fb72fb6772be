"""Measuring what tiered decay saves and loses: a set is aged until most of it is cold, and searched again."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from statistics import fmean
from typing import NamedTuple

from uams_hybrid.entry import Entry, text_of
from uams_hybrid.evaluation import metrics
from uams_hybrid.evaluation.readers import QUESTIONS, answer_words, measure_each
from uams_hybrid.evaluation.report import Figures, Options, Report, columns, ratio, table
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import LabelledSet, Paths, Question
from uams_hybrid.index.listing import ReadResult
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.text.sentences import sentences
from uams_hybrid.text.tokens import matched_terms

_COLD_SHARE = 0.9
_STEP = timedelta(days=90)
_MOST_STEPS = 40


class Shrinkage(Result):
    before: int
    after: int
    saved: float


class AnswerWords(Result):
    """Mean shares of an answer's content words that are found in each kind of text."""

    questions: int
    originals: float  # the most that any extract could keep
    digests: float
    first_sentences: float
    ratio: float | None  # of the last two


class SplitFigures(Result):
    split: str
    questions: int
    recall_before: float
    recall_after: float
    recall_kept: float | None
    answer_words: AnswerWords | None  # in the digests that cover the question's relevant memories
    answer_words_anywhere: AnswerWords | None  # in any digest of its store


class AgeingFigures(Figures):
    k: int
    hot: int
    warm: int
    cold: int
    digests: int
    text: Shrinkage  # what `read` returns, in characters of titles and bodies
    json: Shrinkage  # and in characters of JSON
    splits: tuple[SplitFigures, ...]  # "all" comes first

    def details(self) -> Iterator[str]:
        sizes = {"as text": self.text, "as JSON": self.json}
        yield table({f"{self.name}: characters read": form, **columns(size)} for form, size in sizes.items())
        yield table(columns(one, without=("answer_words", "answer_words_anywhere")) for one in self.splits)
        yield table(
            {"answer words": f"{one.split}, {where}", **columns(words)}
            for one in self.splits
            for where, words in (("own digests", one.answer_words), ("any digest", one.answer_words_anywhere))
            if words
        )


class _Digest(NamedTuple):
    covers: set[str]
    # The store's answer words that are in the originals, in the digest, and in the first sentences.
    words: tuple[set[str], ...]


class _Outcome(NamedTuple):
    split: str | None
    before: float
    after: float
    near: tuple[float, ...]  # shares in the order of `_Digest.words`; empty if there is nothing to count
    anywhere: tuple[float, ...]


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[AgeingFigures]:
    """Age the sets at `paths`, or the bundled one, in throwaway roots. Searches are by keyword."""
    report = measure_each(paths, options, lambda one: _measure(one, options.k, progress), needed_to="age")
    warnings = [
        f'{one.name}: summaries were not measured, since that takes an "answer" in {QUESTIONS}'
        for one in report.sets
        if one.splits[0].answer_words is None
    ]
    return Report(report.sets, (*report.warnings, *warnings))


def first_sentences(texts: Sequence[str], length: int) -> str:
    """Return the baseline for a digest: each text's first sentence, then its second, up to `length`."""
    ranked = sorted(
        (rank, at, text[start:end])
        for at, text in enumerate(texts)
        for rank, (start, end) in enumerate(sentences(text, (0, len(text)), len(text)))
    )
    return "\n".join(sentence for _, _, sentence in ranked)[:length]


def _measure(labelled: LabelledSet, k: int, progress: Progress) -> AgeingFigures:
    stores = [store for store in labelled.stores if store.questions]
    outcomes: list[_Outcome] = []
    counts: Counter[str] = Counter()
    reads_before, reads_after = Counter[str](), Counter[str]()
    for done, store in enumerate(stores):
        progress(f"{labelled.name}: ageing", done, len(stores))
        wanted = [answer_words(question) for question in store.questions]
        with Engines(no_progress) as engines, throwaway_root(store, engines, no_progress) as opened:
            whole, before = opened.memory.read(), [_recall(opened, one, k) for one in store.questions]
            _age(opened)
            decayed = opened.memory.decay(apply=True)
            aged, after = opened.memory.read(), [_recall(opened, one, k) for one in store.questions]
            digests = list(_digests(opened, whole.entries, aged.entries, set().union(*wanted)))
        counts.update(hot=decayed.hot, warm=decayed.warm, cold=decayed.cold, digests=len(digests))
        reads_before.update(_sizes(whole))
        reads_after.update(_sizes(aged))
        for question, words, old, new in zip(store.questions, wanted, before, after, strict=True):
            near = [digest for digest in digests if not digest.covers.isdisjoint(question.relevant)]
            anywhere = _shares(words, digests if near else [])
            outcomes.append(_Outcome(question.split, old, new, _shares(words, near), anywhere))

    text, in_json = (
        Shrinkage(old, reads_after[form], round(1 - reads_after[form] / old, 4))
        for form, old in reads_before.items()
    )
    names = sorted({outcome.split for outcome in outcomes if outcome.split})
    parts = {name: [one for one in outcomes if one.split == name] for name in names if len(names) > 1}
    splits = tuple(_split_figures(name, part) for name, part in [("all", outcomes), *parts.items()])
    return AgeingFigures(labelled.name, k, **counts, text=text, json=in_json, splits=splits)


def _age(opened: OpenRoot) -> None:
    for _ in range(_MOST_STEPS):
        opened.now += _STEP
        preview = opened.memory.decay()
        if preview.cold >= _COLD_SHARE * (preview.hot + preview.warm + preview.cold):
            return


def _recall(opened: OpenRoot, question: Question, k: int) -> float:
    with opened.at(question.time):
        hits = opened.search(question.text, k + (question.ignored is not None))
    ids = [name for name, _ in hits if name != question.ignored]
    return metrics.score(ids, question.relevant, k)[f"R@{k}"]


def _digests(
    opened: OpenRoot, originals: Sequence[Entry], shown: Sequence[Entry], words: set[str]
) -> Iterator[_Digest]:
    by_id = {entry.entry_id: entry for entry in originals}
    terms = dict.fromkeys(words, 1.0)
    for digest in (entry for entry in shown if entry.covers):
        members = [by_id[entry_id] for entry_id in digest.covers]
        texts = [text_of(member) for member in members]
        versions = ("\n".join(texts), digest.body, first_sentences(texts, len(digest.body)))
        found = tuple(set(matched_terms(version, terms)) for version in versions)
        yield _Digest({opened.id_of(member) for member in members}, found)


def _shares(words: set[str], digests: Sequence[_Digest]) -> tuple[float, ...]:
    versions = zip(*(digest.words for digest in digests), strict=True) if words else ()
    return tuple(fmean(any(word in held for held in version) for word in words) for version in versions)


def _sizes(read: ReadResult) -> dict[str, int]:
    text = sum(len(entry.title) + len(entry.body) for entry in read.entries)
    return {"text": text, "json": len(json.dumps(read.to_json(), ensure_ascii=False))}


def _split_figures(name: str, outcomes: Sequence[_Outcome]) -> SplitFigures:
    before, after = fmean(one.before for one in outcomes), fmean(one.after for one in outcomes)
    return SplitFigures(
        name,
        len(outcomes),
        round(before, 4),
        round(after, 4),
        ratio(after, before),
        _mean_shares([one.near for one in outcomes if one.near]),
        _mean_shares([one.anywhere for one in outcomes if one.anywhere]),
    )


def _mean_shares(shares: Sequence[tuple[float, ...]]) -> AnswerWords | None:
    if not shares:
        return None
    originals, digests, first = (round(fmean(column), 4) for column in zip(*shares, strict=True))
    return AnswerWords(len(shares), originals, digests, first, ratio(digests, first))
