"""What the methods of `Memory.kb` return."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.result import Result


@dataclass(frozen=True)
class KnowledgeBase(Result):
    name: str
    description: str
    file_count: int
    path: str


@dataclass(frozen=True)
class KnowledgeBasesResult(Result):
    count: int
    total: int
    offset: int
    bases: tuple[KnowledgeBase, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Document(Result):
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


@dataclass(frozen=True)
class DocumentsResult(Result):
    kb: str
    count: int
    total: int
    offset: int
    files: tuple[Document, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DocumentText(Document):
    text: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AddedDocument(Document):
    outcome: str  # "added", "updated" or "unchanged"


@dataclass(frozen=True)
class SkippedSource(Result):
    source: str
    reason: str


@dataclass(frozen=True)
class AddFileResult(Result):
    outcome: str  # "added" if any file was, else "updated" if any was, else "unchanged"
    kb: str
    count: int
    files: tuple[AddedDocument, ...]
    skipped: tuple[SkippedSource, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class KnowledgeChange(Result):
    outcome: str  # "created", "existing", "updated", "deleted", "restored", "preview" or "erased"
    kb: str
    file: str | None = None  # None if the whole knowledge base is meant
    warnings: tuple[str, ...] = ()
