"""Cut a memory into passages, and make tantivy's document for each. `postings.py` names their fields.

Only single words are indexed. Word pairs and character triples gave no steady gain, and lost on code.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tantivy

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index import postings
from uams_hybrid.index.audience import private_to
from uams_hybrid.store.places import Place
from uams_hybrid.text import sentences
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import (
    MAX_TERM_LENGTH,
    TIME_WORDS,
    index_terms,
    pairs,
    script_runs,
    token_terms,
    tokens,
)

_LEAD_BYTES = 100
# Each further passage repeats only so many, or a long title on a long body would fill the memory.
_REPEATED_LABEL_TERMS = 300
_LONGEST_NAME = 30
_SCRIPT_SAMPLE = 1000
_CACHED_WORDS = 150_000
_TIME_TERMS = frozenset(index_terms(word)[0] if word.isascii() else word for word in TIME_WORDS)


class Passages(NamedTuple):
    """All that the BM25 index holds of a memory, but for its row."""

    partitions: list[str]
    names: list[str]
    created: float
    parts: list[tuple[int, str, str, int]]  # each one's span, text, lead and features


class _TermsOfWords(dict[str, str]):
    """The terms of each stretch between spaces, joined. Looking one up is far quicker than reading it."""

    def __missing__(self, word: str) -> str:
        terms = " ".join(index_terms(word))
        if word.isascii() and len(word) <= MAX_TERM_LENGTH:  # others seldom recur
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = terms
        return terms


_terms_of_words = _TermsOfWords()


def passages_of(entry: Entry) -> Passages:
    title = entry.title if has_own_title(entry) else ""
    labels = [title, entry.subject or "", *entry.tags, *entry.aliases]
    if entry.memory_type != "note":
        labels.append(entry.memory_type)
    label_terms, shared, parts = _terms("\n".join(labels)), _features(entry), []
    for start, end in sentences.passages(entry.body):
        text = entry.body[start:end]
        opening = (
            text[:_LEAD_BYTES].encode()[: max(_LEAD_BYTES - len(title.encode()), 0)].decode(errors="ignore")
        )
        terms = f"{label_terms} {_terms(text)}".strip()
        lead = terms if opening == text else f"{label_terms} {_terms(opening)}".strip()
        parts.append(
            (start << 32 | end, terms, lead, shared | (_turn_features(terms) if entry.session else 0))
        )
        label_terms = " ".join(label_terms.split()[:_REPEATED_LABEL_TERMS])
    partitions = [
        Place(entry.layer, entry.project_id).partition_key,
        postings.EVERY_PASSAGE,
        *([postings.CAPTURED] if entry.is_chatter else []),
        *([postings.WIDE] if shared & postings.IS_WIDE else []),
    ]
    if (owner := private_to(entry)) is not None:
        partitions += [postings.PRIVATE, postings.PRIVATE_TO + owner]
    names = (entry.title.lstrip("# "), entry.subject, entry.entry_id, entry.external_id, *entry.aliases)
    link_names = [] if entry.session else [postings.link_name(name) for name in names if name]
    return Passages(partitions, link_names, entry.created_at.timestamp(), parts)


def documents(row: int, passages: Passages) -> Iterator[tantivy.Document]:
    for number, (span, text, lead, features) in enumerate(passages.parts):
        document = tantivy.Document()
        passage = row << 32 | number << 16
        for field, terms in ((postings.TEXT, text), (postings.LEAD, lead)):
            document.add_text(field, terms)
            document.add_unsigned(postings.LENGTH[field], length := _count(terms))
            passage |= _length_code(length) << postings.LENGTH_SHIFT[field]
        document.add_unsigned(postings.PASSAGE, passage)
        for partition in passages.partitions:
            document.add_text(postings.PARTITION, partition)
        document.add_unsigned(postings.ROW, row)
        document.add_unsigned(postings.SPAN, span)
        document.add_unsigned(postings.FEATURES, features)
        document.add_float(postings.CREATED, passages.created)
        document.add_integer(postings.WEEK, postings.week_of(passages.created))
        for name in () if number else passages.names:
            document.add_text(postings.NAME, name)
        yield document


def _terms(text: str) -> str:
    return " ".join(filter(None, map(_terms_of_words.__getitem__, text.split())))


def _count(terms: str) -> int:
    return terms.count(" ") + 1 if terms else 0


def _features(entry: Entry) -> int:
    """Return the features that all passages of `entry` share."""
    features = postings.name_code(entry.entry_id) << postings.ID_SHIFT
    if "[[" in entry.body:
        features |= postings.HAS_LINKS
    if postings.is_wide(entry.body[:_SCRIPT_SAMPLE]):
        features |= postings.IS_WIDE
    if entry.is_chatter:
        features |= postings.IS_CAPTURED
    if entry.session:
        name, colon, _ = fold(entry.body[:_LONGEST_NAME]).partition(":")
        features |= postings.IS_TURN | (_speaker_code(name) if colon else 0) << postings.SPEAKER_SHIFT
        if "?" in entry.body or "？" in entry.body:
            features |= postings.ASKS
    return features


def _turn_features(terms: str) -> int:
    length = min(_count(terms), postings.MAX_TURN_LENGTH) << postings.TURN_LENGTH_SHIFT
    return length if _TIME_TERMS.isdisjoint(terms.split()) else length | postings.TELLS_TIME


@cache
def _length_code(length: int) -> int:
    return length if length <= 40 else bisect_right(range(256), length, key=postings.length_of) - 1


def _speaker_code(name: str) -> int:
    """Return the code of the name in `Name: text`, made from the first term that a query gives for it."""
    for run, unspaced in script_runs(name) if len(name.split()) <= 3 else ():
        terms = (
            [*pairs(run), run] if unspaced else [term for token in tokens(run) for term in token_terms(token)]
        )
        if terms:
            return postings.name_code(terms[0])
    return 0
