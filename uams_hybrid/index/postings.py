"""What the BM25 index holds for a memory: tantivy's schema, and one document for each passage.

Only single words are indexed. Word pairs and character triples gave no steady gain, and lost on code.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cache
from typing import NamedTuple
from zlib import crc32

import tantivy

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.audience import private_to
from uams_hybrid.store.places import Place
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import passages
from uams_hybrid.text.tokens import (
    MAX_TERM_LENGTH,
    TIME_WORDS,
    index_terms,
    pairs,
    script_runs,
    token_terms,
    tokens,
)

ROW = "row"
TEXT = "text"
LEAD = "lead"  # a passage's title and opening, which tend to say what it is about
NAME = "name"  # what a `[[link]]` may call the memory
PARTITION = "partition_key"
SPAN = "span"
CREATED = "created"
WEEK = "week"
FEATURES = "traits"
# For `access.py`: the number of terms in each scored field, and one number that tells a passage
# from all others and holds the codes of those lengths.
LENGTH = {TEXT: "text_length", LEAD: "lead_length"}
PASSAGE = "passage"
LENGTH_SHIFT = {TEXT: 8, LEAD: 0}

# Values of `PARTITION` that a passage has beside its partition's key, for filters to match.
EVERY_PASSAGE = "*"
PRIVATE = "*private"
PRIVATE_TO = "*private/"  # and the user
CAPTURED = "*chatter"
WIDE = "*wide"

# `FEATURES` packs what ranking needs besides the words: these flags, then a turn's length and speaker,
# then a hash of the id, which only breaks ties.
IS_TURN = 1
ASKS = 2
TELLS_TIME = 4
HAS_LINKS = 8
IS_WIDE = 16
IS_CAPTURED = 32
_TURN_LENGTH_SHIFT = 8
_SPEAKER_SHIFT = 20
_ID_SHIFT = 42
_MAX_TURN_LENGTH = 0xFFF
_MAX_CODE = 0x3FFFFF

_LEAD_BYTES = 100
# Each further passage repeats only so many, or a long title on a long body would fill the memory.
_REPEATED_LABEL_TERMS = 300
_LONGEST_NAME = 30
_MAX_LINKS = 50
_SCRIPT_SAMPLE = 1000
_WEEK_SECONDS = 7 * 86400
_CACHED_WORDS = 150_000


class Passage(NamedTuple):
    span: int  # its start and its end in the body
    text: str  # terms, with spaces between them
    lead: str
    features: int


class _TermsOfWords(dict[str, str]):
    """The terms of each stretch between spaces, joined. Looking one up is far quicker than reading it."""

    def __missing__(self, word: str) -> str:
        terms = " ".join(index_terms(word))
        if word.isascii() and len(word) <= MAX_TERM_LENGTH:  # others seldom recur
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = terms
        return terms


def _schema() -> tantivy.Schema:
    """All is stored, so that an index can be copied without its deleted passages, reading no text again."""
    builder = tantivy.SchemaBuilder()
    for name in (TEXT, LEAD):
        builder.add_text_field(name, stored=True, tokenizer_name="whitespace", index_option="freq")
    for name in (NAME, PARTITION):
        builder.add_text_field(name, stored=True, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field(ROW, stored=True, indexed=True, fast=True)
    for name in (SPAN, FEATURES, PASSAGE, *LENGTH.values()):
        builder.add_unsigned_field(name, stored=True, fast=True)
    builder.add_float_field(CREATED, stored=True, fast=True)
    builder.add_integer_field(WEEK, stored=True, indexed=True)
    return builder.build()


SCHEMA = _schema()
_terms_of_words = _TermsOfWords()


def passages_of(entry: Entry) -> list[Passage]:
    title = entry.title if has_own_title(entry) else ""
    labels = [title, entry.subject or "", *entry.tags, *entry.aliases]
    if entry.memory_type != "note":
        labels.append(entry.memory_type)
    label_terms = _terms("\n".join(labels))
    made = []
    for start, end in passages(entry.body):
        text = entry.body[start:end]
        opening = text.encode()[: max(_LEAD_BYTES - len(title.encode()), 0)].decode(errors="ignore")
        terms = f"{label_terms} {_terms(text)}".strip()
        lead = terms if opening == text else f"{label_terms} {_terms(opening)}".strip()
        made.append(Passage(start << 32 | end, terms, lead, _features(entry, terms)))
        label_terms = " ".join(label_terms.split()[:_REPEATED_LABEL_TERMS])
    return made


def documents(row: int, entry: Entry, passages: list[Passage]) -> list[tantivy.Document]:
    """Return one document for each passage of `entry`."""
    partitions = [
        Place(entry.layer, entry.project_id).partition_key,
        EVERY_PASSAGE,
        *([CAPTURED] if entry.is_chatter else []),
        *([WIDE] if passages[0].features & IS_WIDE else []),
    ]
    if (owner := private_to(entry)) is not None:
        partitions += [PRIVATE, PRIVATE_TO + owner]
    made, created = [], entry.created_at.timestamp()
    for number, (span, text, lead, features) in enumerate(passages):
        document = tantivy.Document()
        passage = row << 32 | number << 16
        for field, terms in ((TEXT, text), (LEAD, lead)):
            document.add_text(field, terms)
            document.add_unsigned(LENGTH[field], length := _count(terms))
            passage |= _length_code(length) << LENGTH_SHIFT[field]
        document.add_unsigned(PASSAGE, passage)
        for partition in partitions:
            document.add_text(PARTITION, partition)
        document.add_unsigned(ROW, row)
        document.add_unsigned(SPAN, span)
        document.add_unsigned(FEATURES, features)
        document.add_float(CREATED, created)
        document.add_integer(WEEK, week_of(created))
        made.append(document)
    if not entry.session:
        names = (entry.title.lstrip("# "), entry.subject, entry.entry_id, entry.external_id, *entry.aliases)
        for name in filter(None, names):
            made[0].add_text(NAME, link_name(name))
    return made


def row_of(passage: int) -> int:
    return passage >> 32


def length_of(code: int) -> int:
    """Decode a field's length, which tantivy keeps in one byte: past 24, only its four leading bits."""
    exponent, mantissa = divmod(code - 24, 8)
    return code if exponent < 1 else 24 + ((mantissa + 8) << (exponent - 1))


def week_of(moment: float) -> int:
    return int(moment // _WEEK_SECONDS)


def is_wide(text: str) -> bool:
    """Tell whether much of `text` is in a script other than Latin."""
    return len(text.encode()) > 1.5 * len(text)


def turn_length(features: int) -> int:
    """Return the number of terms in a turn."""
    return features >> _TURN_LENGTH_SHIFT & _MAX_TURN_LENGTH


def speaker(features: int) -> int:
    """Return the `name_code` of a turn's speaker, or 0 if it names none."""
    return features >> _SPEAKER_SHIFT & _MAX_CODE


def name_code(term: str) -> int:
    return crc32(term.encode()) & _MAX_CODE


def link_targets(body: str) -> list[str]:
    """Return the names in `[[name]]`, `[[folder/name#heading]]` and `[[name|label]]`."""
    targets = re.findall(r"\[\[([^\[\]|#\n]{1,200})(?:[|#][^\[\]\n]{0,200})?\]\]", body)
    return [link_name(target) for target in targets[:_MAX_LINKS]]


def link_name(name: str) -> str:
    """Return the form in which a link and a title, subject or id are compared."""
    name = fold(name).rpartition("/")[2].strip().removesuffix(".md")
    return " ".join(name.replace("-", " ").replace("_", " ").split())


def _terms(text: str) -> str:
    return " ".join(filter(None, map(_terms_of_words.__getitem__, text.split())))


def _count(terms: str) -> int:
    return terms.count(" ") + 1 if terms else 0


def _features(entry: Entry, terms: str) -> int:
    """Return the `FEATURES` of the passage of `entry` that has these terms."""
    features = name_code(entry.entry_id) << _ID_SHIFT
    if "[[" in entry.body:
        features |= HAS_LINKS
    if is_wide(entry.body[:_SCRIPT_SAMPLE]):
        features |= IS_WIDE
    if entry.is_chatter:
        features |= IS_CAPTURED
    if entry.session:
        features |= IS_TURN | min(_count(terms), _MAX_TURN_LENGTH) << _TURN_LENGTH_SHIFT
        features |= _speaker_of(entry.body) << _SPEAKER_SHIFT
        if "?" in entry.body or "？" in entry.body:
            features |= ASKS
        if not _time_terms().isdisjoint(terms.split()):
            features |= TELLS_TIME
    return features


@cache
def _length_code(length: int) -> int:
    return length if length <= 40 else bisect_right(range(256), length, key=length_of) - 1


def _speaker_of(body: str) -> int:
    """Return the code of the speaker in `Name: text`, made from the first term that a query gives for it."""
    name, colon, _ = fold(body[:_LONGEST_NAME]).partition(":")
    if not colon or len(name.split()) > 3:
        return 0
    for run, unspaced in script_runs(name):
        terms = (
            [*pairs(run), run] if unspaced else [term for token in tokens(run) for term in token_terms(token)]
        )
        if terms:
            return name_code(terms[0])
    return 0


@cache
def _time_terms() -> frozenset[str]:
    return frozenset(word if not word.isascii() else index_terms(word)[0] for word in TIME_WORDS)
