"""Creating, listing, removing and restoring knowledge bases and their documents, and the results of that."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import erase_derived
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result
from uams_hybrid.store import files, frontmatter, knowledge, places
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.text.markdown import PAGE_MARK

_DESCRIPTION_LENGTH = 2000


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


def list_bases(view: View, page: Page) -> KnowledgeBasesResult:
    names = knowledge.base_names(view.root)
    folders = [view.root / KB / name for name in names[page.offset :][: page.limit]]
    shown = tuple(
        KnowledgeBase(it.name, _description(it), queries.document_count(view.catalog, it.name), str(it))
        for it in folders
    )
    return KnowledgeBasesResult(len(shown), len(names), page.offset, shown, tuple(view.warnings))


def list_documents(view: View, base: str, page: Page) -> DocumentsResult:
    shown = tuple(_document(view, base, *row) for row in queries.document_page(view.catalog, base, *page))
    total = queries.document_count(view.catalog, base)
    return DocumentsResult(base, len(shown), total, page.offset, shown, tuple(view.warnings))


def document_text(view: View, base: str, file: str, page: int | None) -> DocumentText:
    document = find(view, base, file)
    text = _masked_text(Path(document.path))
    text = text[frontmatter.parse(text).body_start :]
    if page is not None:
        _, *parts = re.split(f"^{PAGE_MARK}$", text, flags=re.MULTILINE)
        pages = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
        if not pages:
            raise InvalidInputError(f"{document.file} has no pages; leave out " + option("page"))
        if page not in pages:
            raise InvalidInputError(f"{document.file} has pages {min(pages)} to {max(pages)}")
        text = pages[page]
    return DocumentText(**vars(document), text=text.strip("\n"), warnings=tuple(view.warnings))


def create(editor: Editor, name: str, description: str | None) -> KnowledgeChange:
    name, about = clean_text(name).strip(), rules.public_label(description) or ""
    with changing(editor, "kb-create") as root:
        rules.refuse_credentials([("name", name), ("description", about)])
        if not places.is_safe_folder_name(name) or name.startswith("-"):
            raise InvalidInputError(
                "a knowledge base's name is also its folder's; "
                'choose a short one without \\ / : * ? " < > |, and with no dot or dash in front'
            )
        if len(about) > _DESCRIPTION_LENGTH:
            raise InvalidInputError(f"the description is over {_DESCRIPTION_LENGTH:,} characters; shorten it")
        existing = knowledge.same_name(name, knowledge.base_names(root))
        folder = root / KB / (existing or name)
        if existing and (description is None or about == _description(folder)):
            return KnowledgeChange("existing", existing)
        editor.save({folder / knowledge.DESCRIPTION: f"{about}\n".encode()})
        return _recorded(editor, "kb-create", "updated" if existing else "created", folder.name)


def remove(editor: Editor, name: str) -> KnowledgeChange:
    with changing(editor, "kb-remove") as root:
        base = knowledge.find_base(root, name)
        _move(editor, root / KB / base, knowledge.new_trash_folder(root, base, whole=True))
        return _recorded(editor, "kb-remove", "deleted", base)


def erase(editor: Editor, name: str, *, confirmed: bool) -> KnowledgeChange:
    """Erase a knowledge base, and all of it that is in the trash."""
    with changing(editor, "kb-remove") as root:
        trashed = knowledge.trash_folders(root, name)
        present = knowledge.same_name(name, knowledge.base_names(root))
        base = present or (trashed[0].name if trashed else knowledge.find_base(root, name))
        if not confirmed:
            count = editor.index.read(
                lambda view: queries.document_count(view.catalog, base), scan_files=False
            )
            loss = f" to erase its documents ({count:,}) and its trash for good"
            return KnowledgeChange(
                "preview", base, None, ("nothing was erased; add " + option("yes") + loss,)
            )
        for folder in [*trashed, *([root / KB / base] if present else [])]:
            with files.writing(folder):
                shutil.rmtree(folder)
        _recorded(editor, "kb-remove", "erased", base)
    return _finish_erasing(editor, base, None)


def restore(editor: Editor, name: str) -> KnowledgeChange:
    with changing(editor, "kb-restore") as root:
        removed = knowledge.trashed_bases(root, name)
        if present := knowledge.same_name(name, knowledge.base_names(root)):
            raise RuleError(f"{present} exists; to bring back one of its documents, name that too")
        if not removed:
            raise NotFoundError(f"no knowledge base {name[:80]!r} is in the trash; " + knowledge.TRASH_HINT)
        base = removed[0].parent.name
        _move(editor, removed[0], root / KB / base)
        return _recorded(editor, "kb-restore", "restored", base)


def delete_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    with changing(editor, "kb-delete-file") as root:
        base = knowledge.find_base(root, name)
        document = editor.index.read(lambda view: find(view, base, file), scan_files=False)
        path = Path(document.path)
        _move(editor, path, _path_in_trash(root, base, path))
        return _recorded(editor, "kb-delete-file", "deleted", base, path, document.file)


def erase_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Erase a document, and its copies in the trash."""
    with changing(editor, "kb-delete-file") as root:
        base = knowledge.find_base(root, name)
        copies = knowledge.trashed_copies(root, base, file)
        look = _look_up if copies else find
        document = editor.index.read(lambda view: look(view, base, file), scan_files=False)
        path = Path(document.path) if document else root / KB / base / copies[0][1]
        erased = [*(copy for copy, _ in copies), path]
        files.remove([*erased, *files.leftovers(root)])
        for folder in (gone.parent for gone in erased):
            with suppress(OSError):  # the names of empty folders would give away what was erased
                while folder not in (root / KB, root / KB / base):
                    folder.rmdir()
                    folder = folder.parent
        _recorded(editor, "kb-delete-file", "erased", base, path)
    return _finish_erasing(editor, base, document.file if document else knowledge.document_name(copies[0][1]))


def restore_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Bring back the latest copy in the trash. A document that is in its way takes its place there."""
    with changing(editor, "kb-restore") as root:
        base = knowledge.find_base(root, name)
        copies = knowledge.trashed_copies(root, base, file)
        if not copies:
            raise NotFoundError(
                f"the trash of {base} has no document {file[:200]!r}; " + knowledge.TRASH_HINT
            )
        copy, stored = copies[0]
        present = stored_document(editor, base, file)
        path = Path(present.path) if present else root / KB / base / stored
        copy_to_trash(editor, base, path)
        _move(editor, copy, path)
        return _recorded(editor, "kb-restore", "restored", base, path, knowledge.document_name(stored))


@contextmanager
def changing(editor: Editor, operation: str) -> Iterator[Path]:
    """Hold the write lock, with the index up to date, and yield the root's folder."""
    with editor.changing(operation):
        editor.place(ProjectName())  # it takes the same rights as a change to a global memory
        editor.index.read(lambda view: None, scan_files=True)
        yield editor.root.path


def stored_document(editor: Editor, base: str, file: str) -> Document | None:
    return editor.index.read(lambda view: _look_up(view, base, file), scan_files=False)


def find(view: View, base: str, file: str) -> Document:
    if document := _look_up(view, base, file):
        return document
    raise NotFoundError(f"{base} has no document {file[:200]!r}; `uams kb list-file {base}` shows the names")


def copy_to_trash(editor: Editor, base: str, path: Path) -> None:
    """Keep a file that is about to be replaced, if there is one. After a move, a crash would leave a gap."""
    if os.path.isfile(path) and not os.path.islink(path):
        with files.writing(path):
            editor.save({_path_in_trash(editor.root.path, base, path): path.read_bytes()})


def audit_event(editor: Editor, operation: str, outcome: str, base: str, path: Path | None) -> AuditEvent:
    """Describe a change for the audit log. A document is named by its id, since its name may be secret."""
    entry_id = derived_id(path.relative_to(editor.root.path).as_posix()) if path else None
    return editor.event(operation, outcome, target_layer=knowledge.partition_key(base), entry_id=entry_id)


def _recorded(
    editor: Editor, operation: str, outcome: str, base: str, path: Path | None = None, file: str | None = None
) -> KnowledgeChange:
    """Audit and index a change to a whole knowledge base, or to its document at `path`."""
    editor.log(audit_event(editor, operation, outcome, base, path))
    editor.index.record([path.relative_to(editor.root.path).as_posix()] if path else [])
    return KnowledgeChange(outcome, base, file, tuple(editor.warnings))


def _finish_erasing(editor: Editor, base: str, file: str | None) -> KnowledgeChange:
    erase_derived(editor)
    if checkout_of(editor.root.path):
        editor.warnings.append(
            "git history may still hold the text, as does any clone or backup; "
            "to erase it there, rewrite the history (git filter-repo does that)"
        )
    return KnowledgeChange("erased", base, file, tuple(editor.warnings))


def _look_up(view: View, base: str, file: str) -> Document | None:
    row = queries.document_named(view.catalog, base, knowledge.document_name(file))
    return _document(view, base, *row) if row else None


def _document(view: View, base: str, stored_facts: str, path: bytes) -> Document:
    facts = json.loads(stored_facts)
    facts.update(tags=tuple(facts["tags"]), added_at=datetime.fromisoformat(facts["added_at"]))
    return Document(kb=base, path=str(view.root / os.fsdecode(path)), **facts)


def _description(folder: Path) -> str:
    path = folder / knowledge.DESCRIPTION
    # In a cloned root, a link could point at any file of the user's.
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    return _masked_text(path).strip()[:_DESCRIPTION_LENGTH]


def _masked_text(path: Path) -> str:
    try:
        return mask_credentials(clean_text(decode(path.read_bytes())[0]))
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; check its permissions") from error


def _path_in_trash(root: Path, base: str, path: Path) -> Path:
    return knowledge.new_trash_folder(root, base) / path.relative_to(root / KB / base)


def _move(editor: Editor, source: Path, target: Path) -> None:
    editor.root.require_unlinked([source, target])
    files.move(source, target)
