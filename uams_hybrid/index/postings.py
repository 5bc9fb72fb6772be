"""What the BM25 index holds for a memory."""

from bisect import bisect_right

import tantivy

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index import traits
from uams_hybrid.index.analysis import index_terms
from uams_hybrid.index.audience import private_to
from uams_hybrid.index.passages import passages
from uams_hybrid.store.places import Place

ROW = "row"
TEXT = "text"
LEAD = "lead"
NAME = "name"
SHELF = "shelf"
SPAN = "span"
CREATED = "created"
WEEK = "week"
TRAITS = "traits"
# For `limited_searcher.py`: the number of terms in each scored field, and one number that tells a passage
# from all others and holds the codes of those lengths.
LENGTH = {TEXT: "text_length", LEAD: "lead_length"}
PASSAGE = "passage"
LENGTH_SHIFT = {TEXT: 8, LEAD: 0}
EVERY_SHELF = "*"
PRIVATE = "*private"
PRIVATE_TO = "*private/"  # and the user
CHATTER = "*chatter"
_WEEK_SECONDS = 7 * 86400

# The lead is a passage's title and opening, which tend to say what it is about.
_LEAD_BYTES = 100
# Each further passage repeats only so many, or a long title on a long body would fill the memory.
_REPEATED_LABEL_TERMS = 300


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(TEXT, tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(LEAD, tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(NAME, tokenizer_name="raw", index_option="basic")
    builder.add_text_field(SHELF, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field(ROW, indexed=True, fast=True)
    builder.add_unsigned_field(SPAN, fast=True)
    builder.add_unsigned_field(TRAITS, fast=True)
    for name in (PASSAGE, *LENGTH.values()):
        builder.add_unsigned_field(name, fast=True)
    builder.add_float_field(CREATED, fast=True)
    builder.add_integer_field(WEEK, indexed=True)
    return builder.build()


SCHEMA = _schema()


def documents(row: int, entry: Entry) -> list[tantivy.Document]:
    """Return one document for each passage of `entry`."""
    title = entry.title if has_own_title(entry) else ""
    labels = [title, entry.subject or "", *entry.tags, *entry.aliases]
    if entry.memory_type != "note":
        labels.append(entry.memory_type)
    label_terms = index_terms("\n".join(labels))
    owner = private_to(entry)
    made = []
    for number, (start, end) in enumerate(passages(entry.body)):
        text = entry.body[start:end]
        opening = text.encode()[: max(_LEAD_BYTES - len(title.encode()), 0)].decode(errors="ignore")
        terms = label_terms + index_terms(text)
        document = tantivy.Document()
        passage = row << 32 | number << 16
        lead = terms if opening == text else label_terms + index_terms(opening)
        for field, held in ((TEXT, terms), (LEAD, lead)):
            document.add_text(field, " ".join(held))
            document.add_unsigned(LENGTH[field], len(held))
            passage |= _length_code(len(held)) << LENGTH_SHIFT[field]
        document.add_unsigned(PASSAGE, passage)
        document.add_text(SHELF, Place(entry.layer, entry.project_id).shelf)
        document.add_text(SHELF, EVERY_SHELF)
        if entry.is_chatter:
            document.add_text(SHELF, CHATTER)
        if owner is not None:
            document.add_text(SHELF, PRIVATE)
            document.add_text(SHELF, PRIVATE_TO + owner)
        document.add_unsigned(ROW, row)
        document.add_unsigned(SPAN, start << 32 | end)
        document.add_unsigned(TRAITS, traits.pack(entry, terms))
        document.add_float(CREATED, entry.created_at.timestamp())
        document.add_integer(WEEK, week_of(entry.created_at.timestamp()))
        made.append(document)
        del label_terms[_REPEATED_LABEL_TERMS:]
    if not entry.session:
        for name in filter(
            None, (entry.title.lstrip("# "), entry.subject, entry.entry_id, entry.external_id, *entry.aliases)
        ):
            made[0].add_text(NAME, traits.link_name(name))
    return made


def row_of(passage: int) -> int:
    return passage >> 32


def length_of(code: int) -> int:
    """tantivy keeps a length in one byte, as Lucene does: past 24, only its four leading bits."""
    exponent, mantissa = divmod(code - 24, 8)
    return code if exponent < 1 else 24 + ((mantissa + 8) << (exponent - 1))


def _length_code(length: int) -> int:
    return length if length <= 40 else bisect_right(range(256), length, key=length_of) - 1


def week_of(moment: float) -> int:
    return int(moment // _WEEK_SECONDS)
