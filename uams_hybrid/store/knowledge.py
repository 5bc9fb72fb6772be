"""Reading a document of a knowledge base. Each of its sections is searched like a memory."""

from __future__ import annotations

import re
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text, decode
from uams_hybrid.entry import Entry, digest
from uams_hybrid.store import bases, frontmatter, sections
from uams_hybrid.store.documents import Document, Located, derived_id, inherited
from uams_hybrid.store.fields import list_field, text_field
from uams_hybrid.times import read_time

_SEPARATOR = " › "
_TITLE_LENGTH = 200


class Facts(NamedTuple):
    """What is known of a document as a whole."""

    document_id: str
    file: str
    title: str
    source: str | None
    source_digest: str | None
    format: str
    tags: tuple[str, ...]
    pages: int | None
    sections: int
    added_at: str
    ai_identity: str | None


class Citation(NamedTuple):
    heading: str | None
    page: int | None


class Shelved(NamedTuple):
    base: str
    facts: Facts
    document: Document
    citations: list[Citation]  # one for each of the document's memories
    was_masked: bool


def read_shelved(path: str, data: bytes, modified: datetime) -> Shelved:
    """Return all that can be read in `kb/<base>/<file>`. Never raises."""
    _, base, stored = path.split("/", 2)
    written, remark = decode(data)
    written = clean_text(written)
    # As a whole, since a private key can span sections.
    text = mask_credentials(written)
    matter = frontmatter.parse(text)
    fields, name = matter.fields, mask_credentials(bases.document_name(stored))
    parts = sections.split(text[matter.body_start :])
    added = read_time(text_field(fields, "addedat") or "") or modified
    pages = text_field(fields, "pages") or ""
    facts = Facts(
        document_id=derived_id(path),
        file=name,
        title=(text_field(fields, "title") or _own_title(name, parts))[:_TITLE_LENGTH],
        source=text_field(fields, "source"),
        source_digest=text_field(fields, "sourcedigest"),
        format=text_field(fields, "format") or bases.MARKDOWN,
        tags=list_field(fields, "tags", "tag"),
        pages=int(pages) if re.fullmatch("[0-9]{1,9}", pages) else None,
        sections=len(parts),
        added_at=added.isoformat(),
        ai_identity=text_field(fields, "aiidentity"),
    )
    problems = [problem for problem in (remark and f"it {remark}", matter.problem) if problem]
    of_whole: frontmatter.Fields = {"aiidentity": facts.ai_identity, "source": facts.source}
    shared = inherited(of_whole | {"tags": list(facts.tags)}, problems)
    tags = list_field(shared, "tags")
    first_line = text.count("\n", 0, matter.body_start) + 1
    seen: Counter[str] = Counter()
    memories = []
    for part in parts:
        text_digest = digest(part.text)
        seen[text_digest] += 1
        entry = Entry(
            entry_id=derived_id(path, text_digest, str(seen[text_digest])),
            layer=bases.shelf_of(base),
            title=_SEPARATOR.join(dict.fromkeys((facts.title, *part.headings))),
            body=part.text,
            created_at=added,
            updated_at=added,
            content_digest=text_digest,
            tags=tags,
            source=text_field(shared, "source") or name,
            confidence="confirmed",
            ai_identity=text_field(shared, "aiidentity"),
        )
        memories.append(Located(entry, first_line + part.line))
    citations = [Citation(_SEPARATOR.join(part.headings) or None, part.page) for part in parts]
    return Shelved(base, facts, Document(memories, problems), citations, text != written)


def _own_title(name: str, parts: list[sections.Section]) -> str:
    """Return the heading that the whole document stands under, or else the name of its file."""
    outermost = {part.headings[0] for part in parts if part.headings}
    return outermost.pop() if len(outermost) == 1 else name.rpartition("/")[2].rpartition(".")[0]
