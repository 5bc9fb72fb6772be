"""Every type that a method of `Memory` returns, or that such a result holds. Import them from here."""

from uams_hybrid.changes.curation import ArchiveResult, EntryChange, FeedbackResult, Resolution
from uams_hybrid.changes.delete import DeletedEntry, DeleteResult
from uams_hybrid.changes.history import FileVersion, History, Link, Origin, Trash, TrashItem
from uams_hybrid.changes.move import MoveResult
from uams_hybrid.changes.plan import Effect
from uams_hybrid.changes.projects import RegisterResult
from uams_hybrid.changes.restore import RestoreResult
from uams_hybrid.changes.write import WriteResult
from uams_hybrid.chat.add import AddResult
from uams_hybrid.chat.answer import Answer
from uams_hybrid.chat.extract import Extraction
from uams_hybrid.chat.quotes import Citation
from uams_hybrid.conflicts.finder import ConflictsResult
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.decay.run import DecayResult, DigestChange
from uams_hybrid.decay.stats import Month, Stats
from uams_hybrid.documents.bases import (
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
from uams_hybrid.entry import Entry
from uams_hybrid.imports.export import Export, ExportResult
from uams_hybrid.imports.records import ImportResult, Remark, Source
from uams_hybrid.index.listing import IndexResult, ListResult, ReadResult
from uams_hybrid.result import Result
from uams_hybrid.search.hits import DocumentHit, Highlights, Hit, Reminder, SearchResult
from uams_hybrid.sessions.advice import Triggers
from uams_hybrid.sessions.brief import Brief
from uams_hybrid.sessions.handoffs import Handoff, HandoffResult
from uams_hybrid.sessions.learning import RulesResult, SaidRule
from uams_hybrid.sessions.looking_back import Neighbours, ProjectActivity, Projects, Timeline, TimelineItem
from uams_hybrid.sessions.pausing import Pause, PauseResult
from uams_hybrid.sessions.receiving import CaptureResult
from uams_hybrid.sessions.review import Review, ReviewItem
from uams_hybrid.sessions.statements import LeftOut, Statement
from uams_hybrid.sessions.tasks import Task, TaskResult, TasksResult
from uams_hybrid.sessions.told import Telling, ToldMemory, ToldResult
from uams_hybrid.store.audit import AuditEvent, AuditResult
from uams_hybrid.store.projects import Project
from uams_hybrid.store.scaffold import Discovery, InitResult, Status
from uams_hybrid.sync.projects import MergeResult
from uams_hybrid.sync.run import SyncResult
from uams_hybrid.upkeep import CodeMention, Health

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
    "CodeMention",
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
    "Effect",
    "Entry",
    "EntryChange",
    "Export",
    "ExportResult",
    "Extraction",
    "FeedbackResult",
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
    "MoveResult",
    "Neighbours",
    "Origin",
    "Pause",
    "PauseResult",
    "Project",
    "ProjectActivity",
    "Projects",
    "ReadResult",
    "RegisterResult",
    "Remark",
    "Reminder",
    "Resolution",
    "RestoreResult",
    "Result",
    "Review",
    "ReviewItem",
    "RulesResult",
    "SaidRule",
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
    "Telling",
    "Timeline",
    "TimelineItem",
    "ToldMemory",
    "ToldResult",
    "Trash",
    "TrashItem",
    "Triggers",
    "WriteResult",
]
