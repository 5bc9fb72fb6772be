"""`Memory.kb`."""

from __future__ import annotations

from collections.abc import Sequence

from uams_hybrid.changes.editor import editor_for
from uams_hybrid.context import Context
from uams_hybrid.documents import bases
from uams_hybrid.documents.bases import (
    AddFileResult,
    DocumentsResult,
    DocumentText,
    KnowledgeBasesResult,
    KnowledgeChange,
)
from uams_hybrid.errors import ForbiddenError, InvalidInputError
from uams_hybrid.grants import ADMIN
from uams_hybrid.index.listing import Page
from uams_hybrid.store.knowledge import find_base
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.vocabulary import GLOBAL


class Knowledge:
    """Named collections of documents. `Memory.search(query, kb=name)` searches them."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def create(self, name: str, *, description: str | None = None) -> KnowledgeChange:
        """Make a knowledge base, or give one that exists a new description."""
        return bases.create(editor_for(self._context), name, description)

    def list(self, *, limit: int = 20, offset: int = 0) -> KnowledgeBasesResult:
        page = Page.checked(limit, offset)
        self._context.scope(GLOBAL, ProjectName())
        if not self._context.exists:
            return KnowledgeBasesResult(0, 0, page.offset, ())
        return self._context.index.read(lambda view: bases.list_bases(view, page))

    def remove(self, name: str, *, hard: bool = False, yes: bool = False) -> KnowledgeChange:
        """Move a knowledge base to the trash; with `hard`, once `yes` confirms it, erase it."""
        if not hard:
            return bases.remove(editor_for(self._context), name)
        self._context.require(ADMIN, everywhere=True)
        return bases.erase(editor_for(self._context), name, confirmed=yes)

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
        wishes = AddOptions(name, title, tags, replace, exclude)
        return add(editor_for(self._context), kb, sources, wishes, self._context.progress)

    def list_files(self, kb: str, *, limit: int = 20, offset: int = 0) -> DocumentsResult:
        page, base = Page.checked(limit, offset), self._readable(kb)
        return self._context.index.read(lambda view: bases.list_documents(view, base, page))

    def get_file(self, kb: str, file: str, *, page: int | None = None) -> DocumentText:
        """Return a document with its Markdown, or with that of one page."""
        base = self._readable(kb)
        return self._context.index.read(lambda view: bases.document_text(view, base, file, page))

    def delete_file(self, kb: str, file: str, *, hard: bool = False) -> KnowledgeChange:
        """Move a document to the trash; with `hard`, erase it and its earlier versions."""
        if not hard:
            return bases.delete_file(editor_for(self._context), kb, file)
        self._context.require(ADMIN, everywhere=True)
        return bases.erase_file(editor_for(self._context), kb, file)

    def restore(self, kb: str, file: str | None = None) -> KnowledgeChange:
        """Bring back a knowledge base, or the version of a document that was last deleted or replaced."""
        editor = editor_for(self._context)
        return bases.restore(editor, kb) if file is None else bases.restore_file(editor, kb, file)

    def _readable(self, kb: str) -> str:
        self._context.scope(GLOBAL, ProjectName())
        return find_base(self._context.root.path, kb)
