"""JOINED"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.documents.results import (
    Document,
    DocumentsResult,
    DocumentText,
    KnowledgeBase,
    KnowledgeBasesResult,
    KnowledgeChange,
)
from uams_hybrid.entry import match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.index.listing import Page
from uams_hybrid.index.view import View
from uams_hybrid.store import files, frontmatter, knowledge, places
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.text.markdown import PAGE_MARK

# JOINED: Listing knowledge bases and their documents, and showing one.


DESCRIPTION_LENGTH = 2000


def list_bases(view: View, page: Page) -> KnowledgeBasesResult:
    names = knowledge.base_names(view.root)
    shown = tuple(
        KnowledgeBase(
            name,
            description_of(view.root / KB / name),
            document_count(view, name),
            str(view.root / KB / name),
        )
        for name in names[page.offset :][: page.limit]
    )
    return KnowledgeBasesResult(len(shown), len(names), page.offset, shown, tuple(view.warnings))


def description_of(folder: Path) -> str:
    path = folder / knowledge.DESCRIPTION
    # In a cloned root, a link could point at any file of ours.
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    return mask_credentials(_text_at(path)).strip()[:DESCRIPTION_LENGTH]


def document_count(view: View, base: str) -> int:
    return int(view.catalog.column("SELECT count(*) FROM documents WHERE base = ?", clean_text(base))[0])


def list_documents(view: View, base: str, page: Page) -> DocumentsResult:
    shown = _documents(view, base, "ORDER BY key, name LIMIT ? OFFSET ?", *page)
    return DocumentsResult(
        base, len(shown), document_count(view, base), page.offset, shown, tuple(view.warnings)
    )


def lookup(view: View, base: str, file: str) -> Document | None:
    name = knowledge.document_name(file)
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


# JOINED: Creating and removing knowledge bases, deleting documents, and undoing that.


@contextmanager
def changing(editor: Editor, operation: str) -> Iterator[None]:
    with editor.changing(operation):
        editor.place(ProjectName())  # a knowledge base is as global as a global memory
        editor.index.read(lambda view: None, scan_files=True)
        yield


def record_documents(editor: Editor, operation: str, base: str, outcomes: Mapping[Path, str]) -> None:
    """Audit and index changes. The log names a document by its id, since its name tells of its title."""
    paths = {path.relative_to(editor.root.path).as_posix(): outcome for path, outcome in outcomes.items()}
    layer = knowledge.shelf_of(base)
    editor.log(
        *(
            editor.event(operation, paths[path], target_layer=layer, entry_id=derived_id(path))
            for path in paths
        )
    )
    editor.index.record(paths)


def _record(editor: Editor, operation: str, outcome: str, base: str) -> None:
    editor.log(editor.event(operation, outcome, target_layer=knowledge.shelf_of(base)))
    editor.index.record([])


def create(editor: Editor, name: str, description: str | None) -> KnowledgeChange:
    name, about = clean_text(name).strip(), rules.public_label(description) or ""
    with changing(editor, "kb-create"):
        rules.refuse_credentials([("name", name), ("description", about)])
        if not places.is_safe_folder_name(name) or name.startswith("-"):
            raise InvalidInputError(
                "a knowledge base's name is also its folder's; "
                'choose a short one without \\ / : * ? " < > |, and with no dot or dash in front'
            )
        if len(about) > DESCRIPTION_LENGTH:
            raise InvalidInputError(f"the description is over {DESCRIPTION_LENGTH:,} characters; shorten it")
        existing = knowledge.same_name(name, knowledge.base_names(editor.root.path))
        folder = editor.root.path / KB / (existing or name)
        if existing and (description is None or about == description_of(folder)):
            return KnowledgeChange("existing", existing)
        outcome = "updated" if existing else "created"
        editor.save({folder / knowledge.DESCRIPTION: f"{about}\n".encode()})
        _record(editor, "kb-create", outcome, folder.name)
    return KnowledgeChange(outcome, folder.name, None, tuple(editor.warnings))


def remove(editor: Editor, name: str) -> KnowledgeChange:
    root = editor.root.path
    with changing(editor, "kb-remove"):
        base = knowledge.find_base(root, name)
        _move(editor, root / KB / base, knowledge.new_folder(root, base, whole=True))
        _record(editor, "kb-remove", "deleted", base)
    return KnowledgeChange("deleted", base, None, tuple(editor.warnings))


def erase(editor: Editor, name: str, *, confirmed: bool) -> KnowledgeChange:
    """Erase a knowledge base, and all of it that is in the trash."""
    root = editor.root.path
    with changing(editor, "kb-remove"):
        trashed = knowledge.folders_of(root, name)
        present = knowledge.same_name(name, knowledge.base_names(root))
        base = present or (trashed[0].name if trashed else knowledge.find_base(root, name))
        if not confirmed:
            count = editor.index.read(lambda view: document_count(view, base), scan_files=False)
            advice = (
                f"nothing was erased; add --yes to erase its documents ({count:,}) and its trash for good"
            )
            return KnowledgeChange("preview", base, None, (advice,))
        for folder in [*trashed, *([root / KB / base] if present else [])]:
            with files.writing(folder):
                shutil.rmtree(folder)
        _record(editor, "kb-remove", "erased", base)
    return _erased(editor, base, None)


def delete_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    root = editor.root.path
    with changing(editor, "kb-delete-file"):
        base = knowledge.find_base(root, name)
        document = editor.index.read(lambda view: find(view, base, file), scan_files=False)
        path = Path(document.path)
        _move(editor, path, _place_in_trash(editor, base, path))
        record_documents(editor, "kb-delete-file", base, {path: "deleted"})
    return KnowledgeChange("deleted", base, document.file, tuple(editor.warnings))


def erase_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Erase a document, and its copies in the trash."""
    root = editor.root.path
    with changing(editor, "kb-delete-file"):
        base = knowledge.find_base(root, name)
        copies = knowledge.versions(root, base, file)
        look = lookup if copies else find
        document = editor.index.read(lambda view: look(view, base, file), scan_files=False)
        path = Path(document.path) if document else root / KB / base / copies[0][1]
        files.remove([*(copy for copy, _ in copies), path, *files.leftovers(root)])
        for gone in (*(copy for copy, _ in copies), path):
            _remove_empty_folders(gone.parent, up_to=(root / KB, root / KB / base))
        record_documents(editor, "kb-delete-file", base, {path: "erased"})
    return _erased(editor, base, document.file if document else knowledge.document_name(copies[0][1]))


def restore(editor: Editor, name: str) -> KnowledgeChange:
    root = editor.root.path
    with changing(editor, "kb-restore"):
        removed = knowledge.wholes(root, name)
        if present := knowledge.same_name(name, knowledge.base_names(root)):
            raise RuleError(f"{present} exists; to bring back one of its documents, name that too")
        if not removed:
            raise NotFoundError(f"no knowledge base {name[:80]!r} is in the trash; {knowledge.WHERE}")
        base = removed[0].parent.name
        _move(editor, removed[0], root / KB / base)
        _record(editor, "kb-restore", "restored", base)
    return KnowledgeChange("restored", base, None, tuple(editor.warnings))


def restore_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Bring back the latest copy in the trash. A document that is in its way takes its place there."""
    root = editor.root.path
    with changing(editor, "kb-restore"):
        base = knowledge.find_base(root, name)
        copies = knowledge.versions(root, base, file)
        if not copies:
            raise NotFoundError(f"the trash of {base} has no document {file[:200]!r}; {knowledge.WHERE}")
        copy, stored = copies[0]
        present = editor.index.read(lambda view: lookup(view, base, file), scan_files=False)
        path = Path(present.path) if present else root / KB / base / stored
        keep_in_trash(editor, base, path)
        _move(editor, copy, path)
        record_documents(editor, "kb-restore", base, {path: "restored"})
    return KnowledgeChange("restored", base, knowledge.document_name(stored), tuple(editor.warnings))


def keep_in_trash(editor: Editor, base: str, path: Path) -> None:
    """Copy a file that is about to be replaced, if there is one. A move would leave a gap for a crash."""
    if os.path.isfile(path) and not os.path.islink(path):
        with files.writing(path):
            editor.save({_place_in_trash(editor, base, path): path.read_bytes()})


def _place_in_trash(editor: Editor, base: str, path: Path) -> Path:
    return knowledge.new_folder(editor.root.path, base) / path.relative_to(editor.root.path / KB / base)


def _move(editor: Editor, source: Path, target: Path) -> None:
    editor.root.require_unlinked([source, target])
    files.move(source, target)


def _remove_empty_folders(folder: Path, up_to: tuple[Path, ...]) -> None:
    """Their names tell of what was erased."""
    with suppress(OSError):
        while folder not in up_to:
            folder.rmdir()
            folder = folder.parent


def _erased(editor: Editor, base: str, file: str | None) -> KnowledgeChange:
    from uams_hybrid.changes.erase import erase_derived

    erase_derived(editor)
    if checkout_of(editor.root.path):
        editor.warnings.append(
            "git history may still hold the text, as does any clone or backup; "
            "to erase it there, rewrite the history (git filter-repo does that)"
        )
    return KnowledgeChange("erased", base, file, tuple(editor.warnings))
