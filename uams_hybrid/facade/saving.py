"""The part of `Memory` that saves memories."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from uams_hybrid.facade.access import Access, Time
from uams_hybrid.store.projects import PathLike, ProjectName, normalize_path

if TYPE_CHECKING:
    from uams_hybrid.changes.projects import RegisterResult
    from uams_hybrid.changes.restore import ArchiveResult
    from uams_hybrid.changes.write import WriteResult
    from uams_hybrid.chat.add import AddResult
    from uams_hybrid.sync.uniting import MergeResult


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
        from uams_hybrid.changes.rules import Draft
        from uams_hybrid.changes.write import write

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
        from uams_hybrid.changes.rules import Draft
        from uams_hybrid.chat import add, extract, llm
        from uams_hybrid.chat.extract import conversation_in
        from uams_hybrid.index.selection import choose_user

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
            return add.add_text(self._editor(identity), given, name, is_global=is_global)
        add.require_no_single_fields(given)
        editor = self._editor(identity)
        found = extract.extract(messages, llm.configured(self._root, llm.EXTRACT))
        return add.add_extracted(editor, found, given, name, is_global=is_global)

    def archive(
        self,
        entry_id: str,
        *,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ArchiveResult:
        """Move a project's entry to its archive. If a project is named, the entry must be in it."""
        from uams_hybrid.changes.restore import archive

        return archive(self._editor(), entry_id, ProjectName(project_id, project_path, workspace_path))

    def register_project(
        self, project_path: PathLike, *, aliases: Sequence[PathLike] = (), project_id: str | None = None
    ) -> RegisterResult:
        """Make a folder a project. An alias in which an agent has worked brings its memories along."""
        from uams_hybrid.changes.projects import register

        registry = self._registry()
        folders = set(map(normalize_path, aliases))
        first = registry.containing(normalize_path(project_path))
        joining = [
            p for p in registry.projects if p != first and folders & {*p.paths} and registry.is_in_passing(p)
        ]
        if joining:
            kept = register(self._editor(), project_path, (), project_id).project
            for project in joining:
                self.merge_projects(project.project_id, kept.project_id)
        result = register(self._editor(), project_path, aliases, project_id)
        merged = (f"the project {project.project_id} was merged into this one" for project in joining)
        return replace(result, warnings=(*merged, *result.warnings))

    def merge_projects(self, source: PathLike, target: PathLike) -> MergeResult:
        """Give `target` all that `source` has, its id too. Each is named by an id or a folder."""
        from uams_hybrid.sync.uniting import merge_projects

        return merge_projects(self._editor(), os.fspath(source), os.fspath(target))
