"""Every type that a method of `Memory` returns, or that such a result holds. Import them from here."""

from uams_hybrid.agents.brief import Brief
from uams_hybrid.agents.handoffs import Handoff, HandoffResult
from uams_hybrid.agents.receiving import CaptureResult
from uams_hybrid.agents.tasks import Task, TaskResult, TasksResult
from uams_hybrid.answers.adding import AddResult
from uams_hybrid.answers.chat import Answer
from uams_hybrid.answers.citations import Citation
from uams_hybrid.answers.extracting import Extraction
from uams_hybrid.answers.sifting import LeftOut, Statement
from uams_hybrid.conflicts.pairs import Conflict
from uams_hybrid.conflicts.report import ConflictsResult
from uams_hybrid.decay.run import DecayResult, DigestChange
from uams_hybrid.decay.stats import Month, Stats
from uams_hybrid.entry import Entry
from uams_hybrid.govern.archiving import ArchiveResult
from uams_hybrid.govern.curating import EntryChange, Resolution
from uams_hybrid.govern.deleting import DeletedEntry, DeleteResult
from uams_hybrid.govern.health import Health
from uams_hybrid.govern.lineage import FileVersion, History, Link, Origin
from uams_hybrid.govern.registering import RegisterResult
from uams_hybrid.govern.restoring import RestoreResult
from uams_hybrid.govern.writing import WriteResult
from uams_hybrid.index.listing import ListResult
from uams_hybrid.index.reports import IndexResult, ReadResult
from uams_hybrid.ingest.exporting import Export, ExportResult
from uams_hybrid.ingest.report import ImportResult, Remark, Source
from uams_hybrid.knowledge.results import (
    AddedDocument,
    AddFileResult,
    Document,
    DocumentsResult,
    DocumentText,
    KnowledgeBase,
    KnowledgeBasesResult,
    KnowledgeChange,
    SkippedSource,
)
from uams_hybrid.rank.documents import DocumentHit
from uams_hybrid.rank.highlights import Highlights
from uams_hybrid.rank.results import Hit, Reminder, SearchResult
from uams_hybrid.result import Result
from uams_hybrid.store.audit import AuditEvent, AuditResult
from uams_hybrid.store.discovery import Discovery, Status
from uams_hybrid.store.projects import Project
from uams_hybrid.store.scaffold import InitResult
from uams_hybrid.sync.run import SyncResult
from uams_hybrid.sync.uniting import MergeResult

__all__ = [
    "AddFileResult",
    "AddResult",
    "AddedDocument",
    "Answer",
    "ArchiveResult",
    "AuditEvent",
    "AuditResult",
    "Brief",
    "CaptureResult",
    "Citation",
    "Conflict",
    "ConflictsResult",
    "DecayResult",
    "DeleteResult",
    "DeletedEntry",
    "DigestChange",
    "Discovery",
    "Document",
    "DocumentHit",
    "DocumentText",
    "DocumentsResult",
    "Entry",
    "EntryChange",
    "Export",
    "ExportResult",
    "Extraction",
    "FileVersion",
    "Handoff",
    "HandoffResult",
    "Health",
    "Highlights",
    "History",
    "Hit",
    "ImportResult",
    "IndexResult",
    "InitResult",
    "KnowledgeBase",
    "KnowledgeBasesResult",
    "KnowledgeChange",
    "LeftOut",
    "Link",
    "ListResult",
    "MergeResult",
    "Month",
    "Origin",
    "Project",
    "ReadResult",
    "RegisterResult",
    "Remark",
    "Reminder",
    "Resolution",
    "RestoreResult",
    "Result",
    "SearchResult",
    "SkippedSource",
    "Source",
    "Statement",
    "Stats",
    "Status",
    "SyncResult",
    "Task",
    "TaskResult",
    "TasksResult",
    "WriteResult",
]
