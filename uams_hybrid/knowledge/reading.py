"""Listing knowledge bases and their documents, and showing one."""

from __future__ import annotations

import json
import os
import re
from datetime import datetime
from pathlib import Path

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text, decode
from uams_hybrid.entry import match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError, StorageError
from uams_hybrid.index.listing import Page
from uams_hybrid.index.view import View
from uams_hybrid.knowledge.results import (
    Document,
    DocumentsResult,
    DocumentText,
    KnowledgeBase,
    KnowledgeBasesResult,
)
from uams_hybrid.store import bases, frontmatter
from uams_hybrid.store.places import KB
from uams_hybrid.store.sections import PAGE_MARK

DESCRIPTION_LENGTH = 2000


def list_bases(view: View, page: Page) -> KnowledgeBasesResult:
    names = bases.base_names(view.root)
    shown = tuple(
        KnowledgeBase(
            name, description_of(view.root / KB / name), count(view, name), str(view.root / KB / name)
        )
        for name in names[page.offset :][: page.limit]
    )
    return KnowledgeBasesResult(len(shown), len(names), page.offset, shown, tuple(view.warnings))


def description_of(folder: Path) -> str:
    path = folder / bases.DESCRIPTION
    # In a cloned root, a link could point at any file of ours.
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    return mask_credentials(_text_at(path)).strip()[:DESCRIPTION_LENGTH]


def count(view: View, base: str) -> int:
    return int(view.catalog.column("SELECT count(*) FROM documents WHERE base = ?", clean_text(base))[0])


def list_documents(view: View, base: str, page: Page) -> DocumentsResult:
    shown = _documents(view, base, "ORDER BY key, name LIMIT ? OFFSET ?", *page)
    return DocumentsResult(base, len(shown), count(view, base), page.offset, shown, tuple(view.warnings))


def lookup(view: View, base: str, file: str) -> Document | None:
    name = bases.document_name(file)
    found = _documents(view, base, "AND key = ? ORDER BY name != ? LIMIT 1", match_key(name), name)
    return found[0] if found else None


def find(view: View, base: str, file: str) -> Document:
    if document := lookup(view, base, file):
        return document
    raise NotFoundError(f"{base} has no document {file[:200]!r}; `uams kb list-file {base}` shows the names")


def document_text(view: View, base: str, file: str, page: int | None) -> DocumentText:
    document = find(view, base, file)
    text = mask_credentials(_text_at(Path(document.path)))
    text = text[frontmatter.parse(text).body_start :]
    if page is not None:
        _, *parts = re.split(f"^{PAGE_MARK}$", text, flags=re.MULTILINE)
        pages = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
        if page not in pages:
            there = f"pages {min(pages)} to {max(pages)}" if pages else "no pages; leave out --page"
            raise InvalidInputError(f"{document.file} has {there}")
        text = pages[page]
    return DocumentText(**vars(document), text=text.strip("\n"), warnings=tuple(view.warnings))


def _documents(view: View, base: str, clauses: str, *values: object) -> tuple[Document, ...]:
    found = view.catalog.query(
        f"SELECT facts, path FROM documents JOIN files USING (file) WHERE base = ? {clauses}",
        clean_text(base),
        *values,
    )
    return tuple(_document(base, facts, view.root / os.fsdecode(path)) for facts, path in found)


def _document(base: str, record: str, path: Path) -> Document:
    facts = json.loads(record)
    facts.update(tags=tuple(facts["tags"]), added_at=datetime.fromisoformat(facts["added_at"]))
    return Document(kb=base, path=str(path), **facts)


def _text_at(path: Path) -> str:
    try:
        return clean_text(decode(path.read_bytes())[0])
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; check its permissions") from error
