"""Measuring a person's own root, by questions and labels that are made from it without any search."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

import rjieba

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation.readers import content_words
from uams_hybrid.evaluation.report import Figures, Options, Report, Row, columns, mean
from uams_hybrid.evaluation.roots import Engines, OpenRoot, own_root, throwaway_root
from uams_hybrid.evaluation.sets import Item, Paths, Question, Store, sample
from uams_hybrid.messages import option
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.reminders import remind
from uams_hybrid.sessions.turns import EDIT, FAILED, USER, role_and_text
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import STOP_WORDS
from uams_hybrid.vocabulary import HANDOFF

PROMPTS, ERRORS, WORDS, TITLES, SENTENCES = "prompts", "errors", "words", "titles", "sentences"

_LONGEST_QUESTION = 1500  # characters
_FEWEST_WORDS = 4  # by which a prompt or a sentence names its matter
_FEWEST_LEFT = 12  # words; the two sentences of a short rule seldom share any
_OPENING_PROMPTS = 3  # later ones lean on their session: "yes, add a test for that"
_WORDS_ASKED = 3
_MOST_SESSIONS = 3  # a file that more have edited says nothing of a prompt's matter

Turns = list[Entry]
Mark = str | triggers.Words  # a file that was edited, or an error

_SAMPLE = 100  # questions of each kind, unless another number is given
_FEW = 30  # with fewer questions, a share is uncertain by about 0.2 or more
_REMINDER_TOKENS = 600
_SHOWN = 160  # characters of a question that was missed

_MEANINGS = {
    PROMPTS: "Prompts that open a session, asked of what was stored before it. A hit is a turn of "
    "earlier work on one of the files that were then edited. That work need not have helped, and other "
    "work may have, so 1 is out of reach.",
    ERRORS: "Errors that came back, asked of what was stored before their session. A hit is a turn "
    "of the earlier work that met the error. This does not show that a fix was there, or was right.",
    WORDS: "Three words of a saved memory. This is the easiest kind of question, so a figure well "
    "below 1 means that other memories crowd these out. It says nothing of questions in other words.",
    TITLES: "The title of a saved memory, asked of a copy of your saved memories that lacks it. This "
    "is like a question in other words, but a vague title fits many memories.",
    SENTENCES: "One sentence of a longer saved memory, asked of a copy of your saved memories that "
    "lacks it. It may have little to do with the rest, so this is harder than most real questions.",
}
_LEGEND = (
    "first, found: the share of questions with a hit in first place, and among the first {k}, by keyword.\n"
    "by chance: found, when another of the questions is asked instead. Only what lies above this counts.\n"
    "hybrid: found, by keyword and meaning.\n"
    "reminded: the share for which a hook's reminder holds a hit, which may be by chance too.\n"
    "Nobody has checked these labels. Compare runs on one root, and not one root with another."
)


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


class OwnReport(Report[OwnFigures]):
    legend: str = ""

    def explanation(self) -> str:
        return self.legend


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> OwnReport:
    if paths or options.split or options.rerank or options.rerank_sample or options.relevance:
        allowed = ", ".join(map(option, ("semantic", "k", "sample", "seed", "misses")))
        raise InvalidInputError(option("own") + " takes no PATH, and only a project and " + allowed)
    with Engines(progress) as engines, own_root(options, engines, progress) as own:
        entries, warnings = own.current()
        notes = [entry for entry in entries if not entry.session and entry.memory_type != HANDOFF]
        run = _Run(options, progress)
        figures = [*run.measure(own, [*_from_sessions(entries), *_from_words(notes, options.seed)])]
        items, questions = _taken_out(notes)
        if questions:
            with throwaway_root(Store("own", items, questions), engines, progress) as copy:
                copy.root.settings, copy.engine = own.root.settings, own.engine
                figures += run.measure(copy, questions)
    if not figures:
        raise InvalidInputError(
            f"no question can be made from the {len(entries)} memories in scope; save some more, "
            "or name a project with " + option("project_path")
        )
    warnings += run.warnings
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
                hits = opened.search(question.text, self._options.k, semantic=semantic, as_of=question.time)
            places.append(next((at for at, (name, _) in enumerate(hits, 1) if name in question.relevant), 0))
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


def _from_sessions(entries: Iterable[Entry]) -> Iterator[Question]:
    """Yield prompts and errors, each to be asked at the start of its session."""
    sessions: defaultdict[str, Turns] = defaultdict(list)
    for entry in entries:
        if entry.session:
            sessions[entry.session].append(entry)
    # The exchanges that had each mark. Whole sessions would be hit by chance too often.
    seen: defaultdict[Mark, list[Turns]] = defaultdict(list)
    for session in sorted(sessions.values(), key=lambda turns: turns[0].created_at):
        start, exchanges = session[0].created_at - timedelta(seconds=1), _exchanges(session)
        for kind, text, marks in (*_prompts(exchanges), *_errors(session)):
            relevant: dict[str, int] = {}
            for mark in marks:
                earlier = [turn for turns in seen[mark] if turns[-1].created_at <= start for turn in turns]
                if kind == ERRORS or len({turn.session for turn in earlier}) <= _MOST_SESSIONS:
                    relevant |= {turn.entry_id: 1 for turn in earlier}
            if relevant:
                yield Question(text, relevant, kind, time=start)
        for before, exchange in pairwise([[], *exchanges]):
            had: set[Mark] = set()
            had.update(*map(_edited, exchange), *map(_errors_of, exchange))
            for mark in had:
                seen[mark].append(before + exchange)  # "yes, do that" has its matter in the one before


def _from_words(notes: Sequence[Entry], seed: int) -> Iterator[Question]:
    """Yield a few words of each note. Any note that has them all will do."""
    chance = random.Random(seed)
    words = {note.entry_id: _words(note.body) for note in notes}
    holders = defaultdict(set)
    for entry_id, own in words.items():
        for word in own:
            holders[word].add(entry_id)
    for own in (own for own in words.values() if len(own) >= _WORDS_ASKED):
        asked = sorted(chance.sample(own, _WORDS_ASKED), key=own.index)
        relevant = set.intersection(*(holders[word] for word in asked))
        yield Question(" ".join(asked), dict.fromkeys(relevant, 1), WORDS)


def _taken_out(notes: Sequence[Entry]) -> tuple[list[Item], list[Question]]:
    """Take from each note its title, or else one sentence. Return what is left, and those as questions."""
    items = []
    asked: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for note in notes:
        title, body = note.title if has_own_title(note) else None, note.body
        if title and fold(title) not in fold(body) and content_words(title):
            asked[TITLES, title][note.entry_id] = 1
        elif sentence := _sentence_to_ask(body):
            asked[SENTENCES, sentence][note.entry_id] = 1
            body = body.replace(sentence, "")
        # No title stays, since it may repeat the sentence.
        items.append(Item(note.entry_id, body.strip() or note.title, time=note.created_at))
    return items, [Question(text, relevant, kind) for (kind, text), relevant in asked.items()]


def _exchanges(session: Turns) -> list[Turns]:
    """Cut a session before each prompt."""
    exchanges: list[Turns] = []
    for turn in session:
        if not exchanges or role_and_text(turn.body)[0] == USER:
            exchanges.append([])
        exchanges[-1].append(turn)
    return exchanges


def _prompts(exchanges: list[Turns]) -> Iterator[tuple[str, str, Sequence[Mark]]]:
    """Yield the opening prompts that name a matter, each with the files edited before the next prompt."""
    for prompt, *work in exchanges[:_OPENING_PROMPTS]:
        role, text = role_and_text(prompt.body)
        if role == USER and not prompt.unattended and _names_a_matter(text):
            yield PROMPTS, text, [file for turn in work for file in _edited(turn)]


def _errors(session: Turns) -> Iterator[tuple[str, str, Sequence[Mark]]]:
    """Yield the output of each failure that is the first in its session to have an error."""
    known: set[Mark] = set()
    for turn in session:
        if new := [error for error in _errors_of(turn) if error not in known]:
            known.update(new)
            yield ERRORS, turn.body.partition("\n")[2][-_LONGEST_QUESTION:], new


def _edited(turn: Entry) -> list[str]:
    role, text = role_and_text(turn.body)
    return text.splitlines() if role == EDIT else []


def _errors_of(turn: Entry) -> list[triggers.Words]:
    role, text = role_and_text(turn.body)
    return triggers.errors_of_failure(text.partition("\n")[2]) if role == FAILED else []


def _sentence_to_ask(body: str) -> str | None:
    """Return the first sentence that names a matter, if enough is left without it."""
    sentences = split_sentences(without_code_blocks(body))
    fitting = (one for one in sentences if one in body and _names_a_matter(one))
    return next((one for one in fitting if len(content_words(body.replace(one, ""))) >= _FEWEST_LEFT), None)


def _names_a_matter(text: str) -> bool:
    return len(text) <= _LONGEST_QUESTION and len(content_words(text)) >= _FEWEST_WORDS


def _words(text: str) -> list[str]:
    runs = re.findall(r"[a-z]{3,}|[\u3400-\u9fff]{2,}", fold(text[:_LONGEST_QUESTION]))
    words = (word for run in runs for word in ([run] if run.isascii() else rjieba.cut(run)))
    return [word for word in dict.fromkeys(words) if len(word) > 1 and word not in STOP_WORDS]
