"""The fields that the BM25 index holds for each passage, and how to read the packed ones."""

import re
from zlib import crc32

import tantivy

from uams_hybrid.text.folding import fold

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
TURN_LENGTH_SHIFT = 8
SPEAKER_SHIFT = 20
ID_SHIFT = 42
MAX_TURN_LENGTH = 0xFFF
_MAX_CODE = 0x3FFFFF

_MAX_LINKS = 50
_WEEK_SECONDS = 7 * 86400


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
    return features >> TURN_LENGTH_SHIFT & MAX_TURN_LENGTH


def speaker(features: int) -> int:
    """Return the `name_code` of a turn's speaker, or 0 if it names none."""
    return features >> SPEAKER_SHIFT & _MAX_CODE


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
