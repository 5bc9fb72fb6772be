"""What tiered decay saves and what it loses: a set is aged until most is cold, and measured again."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from uams_hybrid.entry import Entry, text_of
from uams_hybrid.evaluation import metrics, readers
from uams_hybrid.evaluation.readers import Answers, sets_with_answers
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.roots import Engines, OpenRoot, throwaway_root
from uams_hybrid.evaluation.sets import LabelledSet, Question
from uams_hybrid.evaluation.systems import choose
from uams_hybrid.evaluation.tables import figure, table
from uams_hybrid.index.listing import ReadResult
from uams_hybrid.result import Progress, Result, no_progress
from uams_hybrid.text.sentences import sentences
from uams_hybrid.text.tokens import matched_terms

MOST = 0.9
_STEP = timedelta(days=90)
_MOST_STEPS = 40


@dataclass(frozen=True)
class Shrinkage(Result):
    before: int
    after: int
    saved: float


@dataclass(frozen=True)
class AnswerWords(Result):
    """Mean shares of an answer's content words that are found in each kind of text."""

    questions: int
    originals: float  # the most that any extract could keep
    digests: float
    first_sentences: float
    ratio: float | None  # of the last two


@dataclass(frozen=True)
class SplitFigures(Result):
    split: str
    questions: int
    recall_before: float
    recall_after: float
    recall_kept: float | None
    answer_words: AnswerWords | None  # in the digests that cover the question's relevant memories
    answer_words_anywhere: AnswerWords | None  # in any digest of its store


@dataclass(frozen=True)
class AgedSet(Result):
    name: str
    k: int
    hot: int
    warm: int
    cold: int
    digests: int
    text: Shrinkage  # what `read` returns, in characters of titles and bodies
    json: Shrinkage  # and in characters of JSON
    splits: tuple[SplitFigures, ...]  # "all" comes first


@dataclass(frozen=True)
class AgeingReport(Result):
    sets: tuple[AgedSet, ...]
    warnings: tuple[str, ...] = ()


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


def evaluate_ageing(
    paths: Sequence[str | Path], options: Options, progress: Progress = no_progress
) -> AgeingReport:
    """Age the sets at `paths`, or the bundled one, in throwaway roots. Searches are by keyword."""
    found = sets_with_answers(paths, options.split, needed_to="age")
    sets = tuple(_measure(labelled, answers, options, progress) for labelled, answers in found)
    warnings = [f"{labelled.name}: {warning}" for labelled, _ in found for warning in labelled.warnings]
    warnings += [
        f'{one.name}: summaries were not measured, since that takes an "answer" in {readers.QUESTIONS}'
        for one in sets
        if one.splits[0].answer_words is None
    ]
    return AgeingReport(sets, tuple(warnings))


def render(report: AgeingReport) -> str:
    return "\n\n\n".join("\n\n".join(filter(None, _sections(aged))) for aged in report.sets)


def _sections(aged: AgedSet) -> Iterator[str]:
    yield f"{aged.name}: hot {aged.hot:,}, warm {aged.warm:,}, cold {aged.cold:,}, digests {aged.digests:,}"
    sizes = [
        [name, f"{size.before:,}", f"{size.after:,}", f"{size.saved:.1%}"]
        for name, size in (("as text", aged.text), ("as JSON", aged.json))
    ]
    yield table(["characters read", "before", "after", "saved"], sizes)
    recalls = [
        [one.split, str(one.questions), *map(figure, (one.recall_before, one.recall_after, one.recall_kept))]
        for one in aged.splits
    ]
    yield table([f"R@{aged.k} by split", "n", "before", "after", "kept"], recalls)
    words = [
        _words_row(f"{one.split}, {where}", shares)
        for one in aged.splits
        for where, shares in (("own digests", one.answer_words), ("any digest", one.answer_words_anywhere))
        if shares
    ]
    yield table(["answer words", "n", "originals", "digests", "first sentences", "ratio"], words)


def _words_row(name: str, words: AnswerWords) -> list[str]:
    shares = (words.originals, words.digests, words.first_sentences, words.ratio)
    return [name, str(words.questions), *map(figure, shares)]


def first_sentences(texts: Sequence[str], length: int) -> str:
    """Return each text's first sentence, then each one's second and so on, cut to `length` characters."""
    ranked = sorted(
        (rank, at, text[start:end])
        for at, text in enumerate(texts)
        for rank, (start, end) in enumerate(sentences(text, (0, len(text)), len(text)))
    )
    return "\n".join(sentence for _, _, sentence in ranked)[:length]


def _measure(labelled: LabelledSet, answers: Answers, options: Options, progress: Progress) -> AgedSet:
    trials = choose(labelled, options)
    stores = list({id(trial.store): trial.store for trial in trials}.values())
    outcomes, tiers, sizes_before, sizes_after = [], [], [], []
    for done, store in enumerate(stores):
        progress(f"{labelled.name}: ageing", done, len(stores))
        questions = [trial.question for trial in trials if trial.store is store]
        wanted = [answers.get((store.name, question.text), set()) for question in questions]
        with Engines(no_progress) as engines, throwaway_root(store, engines, no_progress) as opened:
            whole, before = opened.memory.read(), _recalls(opened, questions, options.k)
            _age(opened)
            decayed = opened.memory.decay(apply=True)
            aged, after = opened.memory.read(), _recalls(opened, questions, options.k)
            digests = _digests(opened, whole.entries, aged.entries, set().union(*wanted))
        tiers.append((decayed.hot, decayed.warm, decayed.cold, len(digests)))
        sizes_before.append(_sizes(whole))
        sizes_after.append(_sizes(aged))
        for question, words, *recalls in zip(questions, wanted, before, after, strict=True):
            near = [digest for digest in digests if not digest.covers.isdisjoint(question.relevant)]
            anywhere = _shares(words, digests if near else [])
            outcomes.append(_Outcome(question.split, recalls[0], recalls[1], _shares(words, near), anywhere))

    hot, warm, cold, digest_count = _totals(tiers)
    text, in_json = (
        Shrinkage(old, new, round(1 - new / old, 4))
        for old, new in zip(_totals(sizes_before), _totals(sizes_after), strict=True)
    )
    names = sorted({outcome.split for outcome in outcomes if outcome.split})
    parts = {name: [one for one in outcomes if one.split == name] for name in names if len(names) > 1}
    splits = tuple(_figures(name, part) for name, part in [("all", outcomes), *parts.items()])
    return AgedSet(labelled.name, options.k, hot, warm, cold, digest_count, text, in_json, splits)


def _age(opened: OpenRoot) -> None:
    for _ in range(_MOST_STEPS):
        opened.now += _STEP
        preview = opened.memory.decay()
        if preview.cold >= MOST * (preview.hot + preview.warm + preview.cold):
            return


def _recalls(opened: OpenRoot, questions: Sequence[Question], k: int) -> list[float]:
    now, recalls = opened.now, []
    for question in questions:
        opened.now = question.time or now
        hits = opened.memory.search(question.text, limit=k + (question.ignored is not None))
        names = [name for hit in hits if (name := opened.id_of(hit)) != question.ignored]
        recalls.append(metrics.score(names, question.relevant, k)[f"R@{k}"])
    opened.now = now
    return recalls


def _digests(
    opened: OpenRoot, originals: Sequence[Entry], shown: Sequence[Entry], words: set[str]
) -> list[_Digest]:
    by_id = {entry.entry_id: entry for entry in originals}
    terms = dict.fromkeys(words, 1.0)
    digests = []
    for digest in (entry for entry in shown if entry.covers):
        members = [by_id[entry_id] for entry_id in digest.covers]
        texts = [text_of(member) for member in members]
        versions = ("\n".join(texts), digest.body, first_sentences(texts, len(digest.body)))
        found = tuple(set(matched_terms(version, terms)) for version in versions)
        digests.append(_Digest({opened.id_of(member) for member in members}, found))
    return digests


def _shares(words: set[str], digests: Sequence[_Digest]) -> tuple[float, ...]:
    versions = zip(*(digest.words for digest in digests), strict=True) if words else ()
    return tuple(fmean(any(word in held for held in version) for word in words) for version in versions)


def _sizes(read: ReadResult) -> tuple[int, int]:
    text = sum(len(entry.title) + len(entry.body) for entry in read.entries)
    return text, len(json.dumps(read.to_json(), ensure_ascii=False))


def _totals(rows: Iterable[tuple[int, ...]]) -> list[int]:
    return [sum(column) for column in zip(*rows, strict=True)]


def _figures(name: str, outcomes: Sequence[_Outcome]) -> SplitFigures:
    before, after = fmean(one.before for one in outcomes), fmean(one.after for one in outcomes)
    return SplitFigures(
        name,
        len(outcomes),
        round(before, 4),
        round(after, 4),
        _ratio(after, before),
        _answer_words([one.near for one in outcomes if one.near]),
        _answer_words([one.anywhere for one in outcomes if one.anywhere]),
    )


def _answer_words(shares: Sequence[tuple[float, ...]]) -> AnswerWords | None:
    if not shares:
        return None
    originals, digests, first = (round(fmean(column), 4) for column in zip(*shares, strict=True))
    return AnswerWords(len(shares), originals, digests, first, _ratio(digests, first))


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
