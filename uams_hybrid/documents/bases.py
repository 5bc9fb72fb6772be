"""The results of the operations on knowledge bases, and the steps that they share."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import NotFoundError
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import files, knowledge
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import ProjectName


class KnowledgeBase(Result):
    name: str
    description: str
    file_count: int
    path: str


class KnowledgeBasesResult(Result):
    count: int
    total: int
    offset: int
    bases: tuple[KnowledgeBase, ...]
    warnings: tuple[str, ...] = ()


class Document(Result, kw_only=True):
    document_id: str  # what the audit log knows it by
    kb: str
    file: str
    title: str
    source: str | None  # the path or URL that it came from
    source_digest: str | None  # SHA-256 of the bytes that came from there
    format: str
    tags: tuple[str, ...]
    pages: int | None
    sections: int
    added_at: datetime
    ai_identity: str | None
    path: str


class DocumentsResult(Result):
    kb: str
    count: int
    total: int
    offset: int
    files: tuple[Document, ...]
    warnings: tuple[str, ...] = ()


class DocumentText(Document, kw_only=True):
    text: str
    warnings: tuple[str, ...] = ()


class AddedDocument(Document, kw_only=True):
    outcome: str  # "added", "updated" or "unchanged"


class SkippedSource(Result):
    source: str
    reason: str


class AddFileResult(Result):
    outcome: str  # "added" if any file was, else "updated" if any was, else "unchanged"
    kb: str
    count: int
    files: tuple[AddedDocument, ...]
    skipped: tuple[SkippedSource, ...]
    warnings: tuple[str, ...] = ()


class KnowledgeChange(Result):
    outcome: str  # "created", "existing", "updated", "deleted", "restored", "preview" or "erased"
    kb: str
    file: str | None = None  # None if the whole knowledge base is meant
    warnings: tuple[str, ...] = ()


@contextmanager
def changing(editor: Editor, operation: str) -> Iterator[Path]:
    """Hold the write lock, with the index up to date, and yield the root's folder."""
    with editor.changing(operation):
        editor.place(ProjectName())  # it takes the same rights as a change to a global memory
        editor.index.read(lambda view: None, scan_files=True)
        yield editor.root.path


def find(view: View, base: str, file: str) -> Document:
    if document := look_up(view, base, file):
        return document
    raise NotFoundError(f"{base} has no document {file[:200]!r}; `uams kb list-file {base}` shows the names")


def copy_to_trash(editor: Editor, base: str, path: Path) -> None:
    """Keep a file that is about to be replaced, if there is one. After a move, a crash would leave a gap."""
    if os.path.isfile(path) and not os.path.islink(path):
        with files.writing(path):
            editor.save({path_in_trash(editor.root.path, base, path): path.read_bytes()})


def audit_event(editor: Editor, operation: str, outcome: str, base: str, path: Path | None) -> AuditEvent:
    """Describe a change for the audit log. A document is named by its id, since its name may be secret."""
    entry_id = derived_id(path.relative_to(editor.root.path).as_posix()) if path else None
    return editor.event(operation, outcome, target_layer=knowledge.partition_key(base), entry_id=entry_id)


def look_up(view: View, base: str, file: str) -> Document | None:
    row = queries.document_named(view.catalog, base, knowledge.document_name(file))
    return document_of(view, base, *row) if row else None


def document_of(view: View, base: str, stored_facts: str, path: bytes) -> Document:
    facts = json.loads(stored_facts)
    facts.update(tags=tuple(facts["tags"]), added_at=datetime.fromisoformat(facts["added_at"]))
    return Document(kb=base, path=str(view.root / os.fsdecode(path)), **facts)


def path_in_trash(root: Path, base: str, path: Path) -> Path:
    return knowledge.new_trash_folder(root, base) / path.relative_to(root / KB / base)
