"""The part of `Memory` that saves memories."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from uams_hybrid.facade.access import Access, Time
from uams_hybrid.store.projects import PathLike, ProjectName

if TYPE_CHECKING:
    from uams_hybrid.answers.adding import AddResult
    from uams_hybrid.govern.archiving import ArchiveResult
    from uams_hybrid.govern.registering import RegisterResult
    from uams_hybrid.govern.writing import WriteResult


class Saving(Access):
    def write(
        self,
        title: str,
        body: str,
        *,
        memory_type: str | None = None,
        subject: str | None = None,
        tags: Sequence[str] = (),
        source: str | None = None,
        confidence: str | None = None,
        valid_until: Time = None,
        supersedes: Sequence[str] = (),
        user_id: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        register_project: bool = False,
        identity: str | None = None,
    ) -> WriteResult:
        """Save an entry, globally unless a project is named. On return it is durable and findable."""
        from uams_hybrid.govern.rules import Draft
        from uams_hybrid.govern.writing import write

        draft = Draft(
            title, body, memory_type, subject, tags, source, confidence, valid_until, supersedes, user_id
        )
        name = ProjectName(project_id, project_path, workspace_path)
        return write(self._editor(identity), draft, name, register=register_project)

    def add(
        self,
        text: str,
        *,
        answer: str | None = None,
        title: str | None = None,
        memory_type: str | None = None,
        subject: str | None = None,
        tags: Sequence[str] = (),
        source: str | None = None,
        valid_until: Time = None,
        supersedes: Sequence[str] = (),
        user_id: str | None = None,
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        identity: str | None = None,
    ) -> AddResult:
        """Save a text in the current project. Of a conversation, save what `extract` finds, as tentative."""
        from uams_hybrid.answers import adding, endpoint, extracting
        from uams_hybrid.answers.messages import conversation_in
        from uams_hybrid.govern.rules import Draft
        from uams_hybrid.index.people import choose_user

        messages = conversation_in(text, answer)
        person = choose_user(self._root, user_id)
        given = Draft(
            title or "",
            text.strip(),
            memory_type,
            subject,
            tags,
            source,
            None,
            valid_until,
            supersedes,
            person,
        )
        name = ProjectName(project_id, project_path, workspace_path)
        if messages is None:
            return adding.add_text(self._editor(identity), given, name, is_global=is_global)
        adding.require_no_single_fields(given)
        editor = self._editor(identity)
        found = extracting.extract(messages, endpoint.configured(self._root, endpoint.EXTRACT))
        return adding.add_extracted(editor, found, given, name, is_global=is_global)

    def archive(
        self,
        entry_id: str,
        *,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ArchiveResult:
        """Move a project's entry to its archive. If a project is named, the entry must be in it."""
        from uams_hybrid.govern.archiving import archive

        return archive(self._editor(), entry_id, ProjectName(project_id, project_path, workspace_path))

    def register_project(
        self, project_path: PathLike, *, aliases: Sequence[PathLike] = (), project_id: str | None = None
    ) -> RegisterResult:
        from uams_hybrid.govern.registering import register

        return register(self._editor(), project_path, aliases, project_id)
