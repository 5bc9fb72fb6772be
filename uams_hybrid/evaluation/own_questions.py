"""Questions that a root's own memories give, with labels that no search had a part in."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

import rjieba

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.evaluation.readers import content_words
from uams_hybrid.evaluation.sets import Item, Question
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.turns import EDIT, FAILED, USER, role_and_text
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import STOP_WORDS

PROMPTS, ERRORS, WORDS, TITLES, SENTENCES = "prompts", "errors", "words", "titles", "sentences"

_LONGEST_QUESTION = 1500  # characters
_FEWEST_WORDS = 4  # by which a prompt or a sentence names its matter
_FEWEST_LEFT = 12  # words; the two sentences of a short rule seldom share any
_OPENING_PROMPTS = 3  # later ones lean on their session: "yes, add a test for that"
_WORDS_ASKED = 3
_MOST_SESSIONS = 3  # a file that more have edited says nothing of a prompt's matter

Turns = list[Entry]
Mark = str | triggers.Words  # a file that was edited, or an error


def from_sessions(entries: Iterable[Entry]) -> Iterator[Question]:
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


def from_words(notes: Sequence[Entry], seed: int) -> Iterator[Question]:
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


def taken_out(notes: Sequence[Entry]) -> tuple[list[Item], list[Question]]:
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
