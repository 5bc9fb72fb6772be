"""Measuring a person's own root, with questions that are made from it (`own_questions.py`)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation import own_questions as kinds
from uams_hybrid.evaluation.report import Figures, Options, Report, Row, columns, mean
from uams_hybrid.evaluation.roots import Engines, OpenRoot, own_root, throwaway_root
from uams_hybrid.evaluation.sets import Paths, Question, Store, sample
from uams_hybrid.index.selection import default_user
from uams_hybrid.messages import option
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions.reminders import remind
from uams_hybrid.vocabulary import HANDOFF

_SAMPLE = 100  # questions of each kind, unless another number is given
_FEW = 30  # with fewer questions, a share is uncertain by about 0.2 or more
_REMINDER_TOKENS = 600
_SHOWN = 160  # characters of a question that was missed

_MEANINGS = {
    kinds.PROMPTS: "Prompts that open a session, asked of what was stored before it. A hit is a turn of "
    "earlier work on one of the files that were then edited. That work need not have helped, and other "
    "work may have, so 1 is out of reach.",
    kinds.ERRORS: "Errors that came back, asked of what was stored before their session. A hit is a turn "
    "of the earlier work that met the error. This does not show that a fix was there, or was right.",
    kinds.WORDS: "Three words of a saved memory. This is the easiest kind of question, so a figure well "
    "below 1 means that other memories crowd these out. It says nothing of questions in other words.",
    kinds.TITLES: "The title of a saved memory, asked of a copy of your saved memories that lacks it. This "
    "is like a question in other words, but a vague title fits many memories.",
    kinds.SENTENCES: "One sentence of a longer saved memory, asked of a copy of your saved memories that "
    "lacks it. It may have little to do with the rest, so this is harder than most real questions.",
}
_LEGEND = (
    "first, found: the share of questions with a hit in first place, and among the first {k}, by keyword.\n"
    "by chance: found, when another of the questions is asked instead. Only what lies above this counts.\n"
    "hybrid: found, by keyword and meaning.\n"
    "reminded: the share for which a hook's reminder holds a hit, which may be by chance too.\n"
    "Nobody has checked these labels. Compare runs on one root, and not one root with another."
)


@dataclass(frozen=True)
class OwnFigures(Figures):
    questions: int
    first: float | None
    found: float | None
    by_chance: float | None
    hybrid: float | None  # only with --semantic
    reminded: float | None  # only for what was said in a session
    meaning: str
    misses: tuple[str, ...]  # only with --misses

    def summary(self) -> Row:
        return columns(self, without=("meaning",))

    def details(self) -> Iterable[str]:
        yield "\n  ".join([f"{self.name}: {self.meaning}", *(f"missed: {one}" for one in self.misses)])


@dataclass(frozen=True)
class OwnReport(Report[OwnFigures]):
    legend: str = ""

    def explanation(self) -> str:
        return self.legend


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> OwnReport:
    if paths or options.split or options.rerank or options.rerank_sample or options.relevance:
        allowed = ", ".join(map(option, ("semantic", "k", "sample", "seed", "misses")))
        raise InvalidInputError(option("own") + " takes no PATH, and only a project and " + allowed)
    with Engines(progress) as engines, own_root(options, engines, progress) as own:
        current = own.memory.read(originals=True, **own.project._asdict())
        user = default_user(own.root)  # searches leave out what is about others
        entries = [entry for entry in current.entries if not user or entry.user_id in (None, user)]
        notes = [entry for entry in entries if not entry.session and entry.memory_type != HANDOFF]
        run = _Run(options, progress)
        figures = [*run.measure(own, [*kinds.from_sessions(entries), *kinds.from_words(notes, options.seed)])]
        items, questions = kinds.taken_out(notes)
        if questions:
            with throwaway_root(Store("own", items, questions), engines, progress) as copy:
                copy.root.settings, copy.engine = own.root.settings, own.engine
                figures += run.measure(copy, questions)
    if not figures:
        raise InvalidInputError(
            f"no question can be made from the {len(entries)} memories in scope; save some more, "
            "or name a project with " + option("project_path")
        )
    warnings = [*current.warnings, *run.warnings]
    if few := [one.name for one in figures if one.questions < _FEW]:
        warnings.append(f"too few questions to tell more than a large difference: {', '.join(few)}")
    return OwnReport(tuple(figures), tuple(warnings), _LEGEND.format(k=options.k))


class _Run:
    def __init__(self, options: Options, progress: Progress) -> None:
        self._options = options
        self._progress = progress
        self.warnings: list[str] = []

    def measure(self, opened: OpenRoot, questions: Sequence[Question]) -> Iterator[OwnFigures]:
        options = self._options
        for kind, meaning in _MEANINGS.items():
            of_kind = [question for question in questions if question.category == kind]
            if not (asked := sample(of_kind, options.sample or _SAMPLE, options.seed)):
                continue
            places = self._places(opened, asked)
            # Half a list away, since a neighbour is often of the same session.
            shift = len(asked) // 2
            others = [one._replace(text=asked[at - shift].text) for at, one in enumerate(asked) if shift]
            missed = (one.text for one, place in zip(asked, places, strict=True) if not place)
            yield OwnFigures(
                kind,
                len(asked),
                mean(place == 1 for place in places),
                mean(map(bool, places)),
                mean(map(bool, self._places(opened, others))),
                self._hybrid(opened, asked),
                mean(_is_reminded(opened, one) for one in asked if one.time),
                meaning,
                tuple(" ".join(text.split())[:_SHOWN] for text in missed if options.misses),
            )

    def _hybrid(self, opened: OpenRoot, asked: Sequence[Question]) -> float | None:
        if not self._options.semantic or self.warnings:
            return None
        try:
            return mean(map(bool, self._places(opened, asked, semantic=True)))
        except ModelError as error:
            self.warnings.append("not measured (hybrid): " + error.message)
            return None

    def _places(self, opened: OpenRoot, asked: Sequence[Question], *, semantic: bool = False) -> list[int]:
        """Return the place of each question's first hit, counted from 1, or 0 if it has none."""
        places: list[int] = []
        for question in asked:
            self._progress(f"Asking {question.category}", len(places), len(asked))
            with opened.at(question.time):
                result = opened.memory.search(
                    question.text,
                    limit=self._options.k,
                    semantic=semantic,
                    as_of=question.time,
                    **opened.project._asdict(),
                )
            if semantic and result.mode != "hybrid":
                raise ModelError("; ".join(result.warnings))
            hits = (at for at, hit in enumerate(result, 1) if opened.id_of(hit) in question.relevant)
            places.append(next(hits, 0))
        return places


def _is_reminded(opened: OpenRoot, question: Question) -> bool:
    with opened.at(question.time):
        reminder = remind(
            opened.memory.context,
            opened.project,
            question.text,
            None,
            (),
            _REMINDER_TOKENS,
            semantic=False,
            user_id=None,
            as_of=question.time,
        )
    return not question.relevant.keys().isdisjoint(reminder.entry_ids)
