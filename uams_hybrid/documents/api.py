"""`Memory.kb`: creating, listing, removing and restoring knowledge bases and their documents."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.erase import erase_derived
from uams_hybrid.context import Context
from uams_hybrid.documents.bases import (
    AddFileResult,
    DocumentsResult,
    DocumentText,
    KnowledgeBase,
    KnowledgeBasesResult,
    KnowledgeChange,
    audit_event,
    changing,
    copy_to_trash,
    document_of,
    find,
    look_up,
    path_in_trash,
)
from uams_hybrid.errors import ForbiddenError, InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.grants import ADMIN
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.store import files, frontmatter, knowledge, places
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.text.markdown import PAGE_MARK
from uams_hybrid.vocabulary import GLOBAL

_DESCRIPTION_LENGTH = 2000


class Knowledge:
    """Named collections of documents. `Memory.search(query, kb=name)` searches them."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def create(self, name: str, *, description: str | None = None) -> KnowledgeChange:
        """Make a knowledge base, or give one that exists a new description."""
        editor = editor_for(self._context)
        name, about = clean_text(name).strip(), rules.public_label(description) or ""
        with changing(editor, "kb-create") as root:
            rules.refuse_credentials([("name", name), ("description", about)])
            if not places.is_safe_folder_name(name) or name.startswith("-"):
                raise InvalidInputError(
                    "a knowledge base's name is also its folder's; "
                    'choose a short one without \\ / : * ? " < > |, and with no dot or dash in front'
                )
            if len(about) > _DESCRIPTION_LENGTH:
                raise InvalidInputError(
                    f"the description is over {_DESCRIPTION_LENGTH:,} characters; shorten it"
                )
            existing = knowledge.same_name(name, knowledge.base_names(root))
            folder = root / KB / (existing or name)
            if existing and (description is None or about == _description(folder)):
                return KnowledgeChange("existing", existing)
            editor.save({folder / knowledge.DESCRIPTION: f"{about}\n".encode()})
            return _recorded(editor, "kb-create", "updated" if existing else "created", folder.name)

    def list(self, *, limit: int = 20, offset: int = 0) -> KnowledgeBasesResult:
        page = Page.checked(limit, offset)
        self._context.scope(GLOBAL, ProjectName())

        def listed(view: View) -> KnowledgeBasesResult:
            names = knowledge.base_names(view.root)
            folders = [view.root / KB / name for name in names[page.offset :][: page.limit]]
            shown = tuple(
                KnowledgeBase(
                    it.name, _description(it), queries.document_count(view.catalog, it.name), str(it)
                )
                for it in folders
            )
            return KnowledgeBasesResult(len(shown), len(names), page.offset, shown, tuple(view.warnings))

        return self._context.read(listed, KnowledgeBasesResult(0, 0, page.offset, ()))

    def remove(self, name: str, *, hard: bool = False, yes: bool = False) -> KnowledgeChange:
        """Move a knowledge base to the trash; with `hard`, once `yes` confirms it, erase it."""
        if hard:
            self._context.require(ADMIN, everywhere=True)
            return _erase(editor_for(self._context), name, confirmed=yes)
        editor = editor_for(self._context)
        with changing(editor, "kb-remove") as root:
            base = knowledge.find_base(root, name)
            _move(editor, root / KB / base, knowledge.new_trash_folder(root, base, whole=True))
            return _recorded(editor, "kb-remove", "deleted", base)

    def add_file(
        self,
        kb: str,
        *sources: PathLike,
        name: str | None = None,
        title: str | None = None,
        tags: Sequence[str] = (),
        replace: bool = False,
        exclude: Sequence[str] = (),
    ) -> AddFileResult:
        """Keep these files, folders or URLs as Markdown. Raises only if none of them could be added."""
        from uams_hybrid.documents.add import AddOptions, add

        if self._context.grant is not None:
            raise ForbiddenError("a server reads no files or URLs for its callers; add them on its machine")
        if not sources:
            raise InvalidInputError("name a file, a folder or a URL to add")
        options = AddOptions(name, title, tags, replace, exclude)
        return add(editor_for(self._context), kb, sources, options, self._context.progress)

    def list_files(self, kb: str, *, limit: int = 20, offset: int = 0) -> DocumentsResult:
        page, base = Page.checked(limit, offset), self._readable(kb)

        def listed(view: View) -> DocumentsResult:
            shown = tuple(
                document_of(view, base, *row) for row in queries.document_page(view.catalog, base, *page)
            )
            total = queries.document_count(view.catalog, base)
            return DocumentsResult(base, len(shown), total, page.offset, shown, tuple(view.warnings))

        return self._context.read(listed)

    def get_file(self, kb: str, file: str, *, page: int | None = None) -> DocumentText:
        """Return a document with its Markdown, or with that of one page."""
        base = self._readable(kb)
        return self._context.read(lambda view: _document_text(view, base, file, page))

    def delete_file(self, kb: str, file: str, *, hard: bool = False) -> KnowledgeChange:
        """Move a document to the trash; with `hard`, erase it and its earlier versions."""
        if hard:
            self._context.require(ADMIN, everywhere=True)
            return _erase_file(editor_for(self._context), kb, file)
        editor = editor_for(self._context)
        with changing(editor, "kb-delete-file") as root:
            base = knowledge.find_base(root, kb)
            document = editor.read(find, base, file)
            path = Path(document.path)
            _move(editor, path, path_in_trash(root, base, path))
            return _recorded(editor, "kb-delete-file", "deleted", base, path, document.file)

    def restore(self, kb: str, file: str | None = None) -> KnowledgeChange:
        """Bring back a knowledge base, or the version of a document that was last deleted or replaced."""
        editor = editor_for(self._context)
        if file is not None:
            return _restore_file(editor, kb, file)
        with changing(editor, "kb-restore") as root:
            removed = knowledge.trashed_bases(root, kb)
            if present := knowledge.same_name(kb, knowledge.base_names(root)):
                raise RuleError(f"{present} exists; to bring back one of its documents, name that too")
            if not removed:
                raise NotFoundError(f"no knowledge base {kb[:80]!r} is in the trash; " + knowledge.TRASH_HINT)
            base = removed[0].parent.name
            _move(editor, removed[0], root / KB / base)
            return _recorded(editor, "kb-restore", "restored", base)

    def _readable(self, kb: str) -> str:
        self._context.scope(GLOBAL, ProjectName())
        return knowledge.find_base(self._context.root.path, kb)


def _document_text(view: View, base: str, file: str, page: int | None) -> DocumentText:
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


def _erase(editor: Editor, name: str, *, confirmed: bool) -> KnowledgeChange:
    """Erase a knowledge base, and all of it that is in the trash."""
    with changing(editor, "kb-remove") as root:
        trashed = knowledge.trash_folders(root, name)
        present = knowledge.same_name(name, knowledge.base_names(root))
        base = present or (trashed[0].name if trashed else knowledge.find_base(root, name))
        if not confirmed:
            count = editor.read(lambda view: queries.document_count(view.catalog, base))
            advice = "add " + option("yes") + f" to erase its documents ({count:,}) and its trash for good"
            return KnowledgeChange("preview", base, None, ("nothing was erased; " + advice,))
        for folder in [*trashed, *([root / KB / base] if present else [])]:
            files.remove_folder(folder)
        _recorded(editor, "kb-remove", "erased", base)
    return _finish_erasing(editor, base, None)


def _erase_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Erase a document, and its copies in the trash."""
    with changing(editor, "kb-delete-file") as root:
        base = knowledge.find_base(root, name)
        copies = knowledge.trashed_copies(root, base, file)
        document = editor.read(look_up if copies else find, base, file)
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


def _restore_file(editor: Editor, name: str, file: str) -> KnowledgeChange:
    """Bring back the latest copy in the trash. A document that is in its way takes its place there."""
    with changing(editor, "kb-restore") as root:
        base = knowledge.find_base(root, name)
        copies = knowledge.trashed_copies(root, base, file)
        if not copies:
            raise NotFoundError(
                f"the trash of {base} has no document {file[:200]!r}; " + knowledge.TRASH_HINT
            )
        copy, stored = copies[0]
        present = editor.read(look_up, base, file)
        path = Path(present.path) if present else root / KB / base / stored
        copy_to_trash(editor, base, path)
        _move(editor, copy, path)
        return _recorded(editor, "kb-restore", "restored", base, path, knowledge.document_name(stored))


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


def _move(editor: Editor, source: Path, target: Path) -> None:
    editor.root.require_unlinked([source, target])
    files.move(source, target)
