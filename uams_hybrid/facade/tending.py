"""The part of `Memory` that keeps a root clean as it ages, and that undoes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError, ReadOnlyError
from uams_hybrid.facade.access import Access
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.vocabulary import FEEDBACK_OUTCOMES

if TYPE_CHECKING:
    from uams_hybrid.changes.delete import DeleteResult
    from uams_hybrid.changes.history import History, Origin
    from uams_hybrid.changes.restore import RestoreResult
    from uams_hybrid.changes.verdicts import EntryChange, Resolution
    from uams_hybrid.conflicts.finder import ConflictsResult
    from uams_hybrid.decay.run import DecayResult
    from uams_hybrid.decay.stats import Stats
    from uams_hybrid.index.view import View


class Tending(Access):
    def conflicts(
        self,
        *,
        semantic: bool = False,
        scope: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        allow_unregistered: bool = False,
    ) -> ConflictsResult:
        """List the contradictions, duplicates, overrides and forks among the memories of a scope."""
        from uams_hybrid.conflicts.finder import ConflictsResult, report

        name = ProjectName(project_id, project_path, workspace_path)
        covered = self._scope(scope, name, allow_unregistered=allow_unregistered)
        if not self._exists:
            return ConflictsResult(covered.name, "keyword", 0, ())
        models = self._semantic() if semantic else None
        return self._index.read(lambda view: report(view, covered, models, self._clock(), self._progress))

    def resolve(
        self,
        *entry_ids: str,
        keep: str | None = None,
        merge: str | None = None,
        title: str | None = None,
        both: bool = False,
        identity: str | None = None,
    ) -> Resolution:
        """Settle a conflict: `keep` one entry, `merge` them into a new body, or record that `both` hold."""
        from uams_hybrid.changes.verdicts import resolve

        return resolve(self._editor(identity), entry_ids, keep=keep, merge=merge, title=title, both=both)

    def feedback(self, entry_id: str, outcome: str = "followed") -> EntryChange:
        """Record what came of a memory. Having followed it counts as use, twice as much as opening it."""
        from uams_hybrid.changes.verdicts import EntryChange

        if outcome not in FEEDBACK_OUTCOMES:
            raise InvalidInputError(f"the outcome must be one of {', '.join(FEEDBACK_OUTCOMES)}")
        entry = self._entry(entry_id)
        self._require_writable()
        if not self._note_use(outcome, entry.covers or [entry.entry_id]):
            raise ReadOnlyError(
                f"cannot write to {self.root / 'usage'}; check its permissions and the free space"
            )
        return EntryChange(outcome, entry.entry_id)

    def pin(self, entry_id: str) -> EntryChange:
        """Keep a memory hot for ever."""
        from uams_hybrid.changes.verdicts import set_pinned

        return set_pinned(self._editor(), entry_id, pinned=True)

    def unpin(self, entry_id: str) -> EntryChange:
        from uams_hybrid.changes.verdicts import set_pinned

        return set_pinned(self._editor(), entry_id, pinned=False)

    def decay(self, *, apply: bool = False) -> DecayResult:
        """Show, or with `apply` write, the summaries and digests of what has not been used for long."""
        from uams_hybrid.decay import run

        self._require("admin", everywhere=True)
        if not self._exists:
            return run.DecayResult("applied" if apply else "preview")
        if apply:
            return run.apply(self._editor(), self._progress)
        return run.preview(self._root, self._index, self._clock())

    def delete(
        self,
        *entry_ids: str,
        author: str | None = None,
        user_id: str | None = None,
        all_users: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        yes: bool = False,
        hard: bool = False,
    ) -> DeleteResult:
        """Delete these entries, or, once `yes` confirms the preview, all of an author, person or project."""
        from uams_hybrid.changes.delete import Choice, delete

        if hard or not entry_ids:
            # Erasing rewrites digests and rebuilds the indexes of the whole root.
            self._require("admin", everywhere=hard)
        name = ProjectName(project_id, project_path, workspace_path)
        choice = Choice(entry_ids, author, user_id, name, all_users)
        # An admin erases other people's private records too, without learning their titles.
        result = delete((self._for_upkeep() if hard else self)._editor(), choice, hard=hard, confirmed=yes)
        if self._grant and hard:
            hidden = self._index.read(lambda view: view.hides([one.entry_id for one in result.deleted]))
            shown = (replace(one, title=None) if one.entry_id in hidden else one for one in result.deleted)
            return replace(result, deleted=tuple(shown))
        return result

    def restore(self, name: str, *, version: str | None = None) -> RestoreResult:
        """Bring back the entry, the digest's originals or the decay run with this id."""
        from uams_hybrid.changes.restore import restore

        editor = self._editor()
        if self._grant and self._grant.projects is not None:
            # Only an entry of its own: a decay run, and git's history, reach into every project.
            with editor.attempt("restore"):
                _, entry = self._index.read(lambda view: view.find(name, deleted=True))
                editor.require_change(entry.project_id)
            name = entry.entry_id
        return restore(editor, name, version)

    def origin(self, entry_id: str) -> Origin:
        from uams_hybrid.changes.history import origin

        return self._stored().read(lambda view: origin(view, entry_id))

    def history(self, entry_id: str) -> History:
        from uams_hybrid.changes.history import history

        def told(view: View) -> History:
            whole = history(view, self._root, entry_id)
            if self._grant is None or self._grant.projects is None:
                return whole
            from uams_hybrid.facade.remote_reports import visible_events

            return replace(whole, events=tuple(visible_events(view, self._grant, list(whole.events))))

        return self._stored().read(told)

    def stats(self) -> Stats:
        from uams_hybrid.decay.stats import Stats, gather

        if not self._exists:
            return Stats()
        return self._index.read(lambda view: gather(view, self._clock(), self._progress))
