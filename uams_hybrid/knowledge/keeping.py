"""Creating and removing knowledge bases, deleting documents, and undoing that."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError
from uams_hybrid.govern import rules
from uams_hybrid.govern.editor import Editor
from uams_hybrid.knowledge import reading, trash
from uams_hybrid.knowledge.results import KnowledgeChange
from uams_hybrid.store import bases, files, names
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.documents import derived_id
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import ProjectName


@contextmanager
def changing(editor: Editor, operation: str) -> Iterator[None]:
    with editor.changing(operation):
        editor.place(ProjectName())  # a knowledge base is as global as a global memory
        editor.index.read(lambda view: None, scan_files=True)
        yield


def record_documents(editor: Editor, operation: str, base: str, outcomes: Mapping[Path, str]) -> None:
    """Audit and index changes. The log names a document by its id, since its name tells of its title."""
    paths = {path.relative_to(editor.root.path).as_posix(): outcome for path, outcome in outcomes.items()}
    layer = bases.shelf_of(base)
    editor.log(
        *(
            editor.event(operation, paths[path], target_layer=layer, entry_id=derived_id(path))
            for path in paths
        )
    )
    editor.index.record(paths)


def _record(editor: Editor, operation: str, outcome: str, base: str) -> None:
    editor.log(editor.event(operation, outcome, target_layer=bases.shelf_of(base)))
    editor.index.record([])


def create(editor: Editor, name: str, description: str | None) -> KnowledgeChange:
    name, about = clean_text(name).strip(), rules.public_label(description) or ""
    with changing(editor, "kb-create"):
        rules.refuse_credentials([("name", name), ("description", about)])
        if not names.is_safe_folder_name(name) or name.startswith("-"):
            raise InvalidInputError(
                "a knowledge base's name is also its folder's; "
                'choose a short one without \\ / : * ? " < > |, and with no dot or dash in front'
            )
        if len(about) > reading.DESCRIPTION_LENGTH:
            raise InvalidInputError(
                f"the description is over {reading.DESCRIPTION_LENGTH:,} characters; shorten it"
            )
        existing = bases.same_name(name, bases.base_names(editor.root.path))
        folder = editor.root.path / KB / (existing or name)
        if existing and (description is None or about == reading.description_of(folder)):
            return KnowledgeChange("existing", existing)
        outcome = "updated" if existing else "created"
        editor.save({folder / bases.DESCRIPTION: f"{about}\n".encode()})
        _record(editor, "kb-create", outcome, folder.name)
    return KnowledgeChange(outcome, folder.name, None, tuple(editor.warnings))


def remove(editor: Editor, name: str) -> KnowledgeChange:
    root = editor.root.path
    with changing(editor, "kb-remove"):
        base = bases.find_base(root, name)
        _move(editor, root / KB / base, trash.new_folder(root, base, whole=True))
        _record(editor, "kb-remove", "deleted", base)
    return KnowledgeChange("deleted", base, None, tuple(editor.warnings))


def erase(editor: Editor, name: str, *, confirmed: bool) -> KnowledgeChange:
    """Erase a knowledge base, and all of it that is in the trash."""
    root = editor.root.path
    with changing(editor, "kb-remove"):
        trashed = trash.folders_of(root, name)
        present = bases.same_name(name, bases.base_names(root))
        base = present or (trashed[0].name if trashed else bases.find_base(root, name))
        if not confirmed:
            count = editor.index.read(lambda view: reading.count(view, base), scan_files=False)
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
        base = bases.find_base(root, name)
        document = editor.index.read(lambda view: reading.find(view, base, file), scan_files=False)
        path = Path(document.path)
        _move(editor, path, _place_in_trash(editor, base, path))
        record_documents(editor, "kb-delete-file", base, {path: "deleted"})
    return KnowledgeChange("deleted", base, document.file, tuple(editor.warnings))


def erase_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Erase a document, and its copies in the trash."""
    root = editor.root.path
    with changing(editor, "kb-delete-file"):
        base = bases.find_base(root, name)
        copies = trash.versions(root, base, file)
        look = reading.lookup if copies else reading.find
        document = editor.index.read(lambda view: look(view, base, file), scan_files=False)
        path = Path(document.path) if document else root / KB / base / copies[0][1]
        files.remove([*(copy for copy, _ in copies), path, *files.leftovers(root)])
        for gone in (*(copy for copy, _ in copies), path):
            _remove_empty_folders(gone.parent, up_to=(root / KB, root / KB / base))
        record_documents(editor, "kb-delete-file", base, {path: "erased"})
    return _erased(editor, base, document.file if document else bases.document_name(copies[0][1]))


def restore(editor: Editor, name: str) -> KnowledgeChange:
    root = editor.root.path
    with changing(editor, "kb-restore"):
        removed = trash.wholes(root, name)
        if present := bases.same_name(name, bases.base_names(root)):
            raise RuleError(f"{present} exists; to bring back one of its documents, name that too")
        if not removed:
            raise NotFoundError(f"no knowledge base {name[:80]!r} is in the trash; {trash.WHERE}")
        base = removed[0].parent.name
        _move(editor, removed[0], root / KB / base)
        _record(editor, "kb-restore", "restored", base)
    return KnowledgeChange("restored", base, None, tuple(editor.warnings))


def restore_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Bring back the latest copy in the trash. A document that is in its way takes its place there."""
    root = editor.root.path
    with changing(editor, "kb-restore"):
        base = bases.find_base(root, name)
        copies = trash.versions(root, base, file)
        if not copies:
            raise NotFoundError(f"the trash of {base} has no document {file[:200]!r}; {trash.WHERE}")
        copy, stored = copies[0]
        present = editor.index.read(lambda view: reading.lookup(view, base, file), scan_files=False)
        path = Path(present.path) if present else root / KB / base / stored
        keep_in_trash(editor, base, path)
        _move(editor, copy, path)
        record_documents(editor, "kb-restore", base, {path: "restored"})
    return KnowledgeChange("restored", base, bases.document_name(stored), tuple(editor.warnings))


def keep_in_trash(editor: Editor, base: str, path: Path) -> None:
    """Copy a file that is about to be replaced, if there is one. A move would leave a gap for a crash."""
    if os.path.isfile(path) and not os.path.islink(path):
        with files.writing(path):
            editor.save({_place_in_trash(editor, base, path): path.read_bytes()})


def _place_in_trash(editor: Editor, base: str, path: Path) -> Path:
    return trash.new_folder(editor.root.path, base) / path.relative_to(editor.root.path / KB / base)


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
    from uams_hybrid.govern.erasing import erase_derived

    erase_derived(editor)
    if checkout_of(editor.root.path):
        editor.warnings.append(
            "git history may still hold the text, as does any clone or backup; "
            "to erase it there, rewrite the history (git filter-repo does that)"
        )
    return KnowledgeChange("erased", base, file, tuple(editor.warnings))
