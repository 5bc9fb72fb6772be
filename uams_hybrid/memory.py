"""`Memory`, the library's one entrance. Each method hands the context and its arguments to a package.

Start-up is most of a command's time, so a method imports what it needs when it is called.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from uams_hybrid import config
from uams_hybrid.context import Context, ProjectArguments
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.index.selection import Criteria, Filters, choose_user
from uams_hybrid.indexing import open_index
from uams_hybrid.messages import option
from uams_hybrid.result import Progress, no_progress, replace
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.store.root import Root
from uams_hybrid.times import parse_time, utc_now

if TYPE_CHECKING:
    from uams_hybrid import results
    from uams_hybrid.changes.editor import Editor
    from uams_hybrid.changes.plan import Plan
    from uams_hybrid.documents.api import Knowledge
    from uams_hybrid.imports.records import UmpImport
    from uams_hybrid.sessions.tasks import Tasks
    from uams_hybrid.ump.api import Ump

Time = str | datetime | None


class Memory:
    """A memory root, opened with `Memory.open`. Threads and processes may share one root freely.

    A project is named by `project_id`, or by any folder of it as `project_path` or `workspace_path`.
    Every error raised on purpose is a `UamsError`.

    A change with `if_revision` is refused unless each memory that it names has one of those revisions.
    With `dry_run` it only returns its `effects`.
    """

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def open(
        cls,
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        read_only: bool = False,
        progress: Progress = no_progress,
        clock: Callable[[], datetime] = utc_now,
    ) -> Self:
        """Open `root`; by default `UAMS_ROOT`, the root in the user's config, or `~/.uams`.

        A root that is named must exist. The default one appears on the first write.
        """
        found = Root(root)
        found.require()
        author = config.choose_identity(identity)
        return cls(new_context(found, author, read_only=read_only, progress=progress, clock=clock))

    @staticmethod
    def init(
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        force: bool = False,
        forwarders: bool = True,
        default: bool = False,
        git: bool = False,
    ) -> results.InitResult:
        """Create a root, or add what it lacks. `force` puts our forwarders in place of the kit's engine."""
        from uams_hybrid.changes.projects import refresh_repositories
        from uams_hybrid.store.scaffold import init

        made = init(
            Root(root),
            config.choose_identity(identity),
            forwarders=forwarders,
            force=force,
            default=default,
            with_git=git,
        )
        # A root of format 1 knows its repositories by their paths alone.
        with suppress(UamsError):
            refresh_repositories(Root(root))
        return made

    def close(self) -> None:
        self.context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def root(self) -> Path:
        return self.context.root.path

    @property
    def kb(self) -> Knowledge:
        from uams_hybrid.documents.api import Knowledge

        return Knowledge(self.context)

    @property
    def tasks(self) -> Tasks:
        from uams_hybrid.sessions.tasks import Tasks

        return Tasks(self.context)

    @property
    def ump(self) -> Ump:
        from uams_hybrid.ump.api import Ump

        return Ump(self.context)

    def search(
        self,
        query: str = "",
        *,
        limit: int = 8,
        semantic: bool | None = None,
        rerank: bool = False,
        explain: bool = False,
        min_relevance: float = 0.0,
        **filters: Any,
    ) -> results.SearchResult:
        """Find the memories that best answer `query`. Without a model, `semantic` falls back and says why.

        Left out, it is off, except in an MCP or HTTP server that has the model at hand.
        `filters` are the fields of `Filters`. With `kb`, it searches those knowledge bases instead.
        With `file` and no query, it returns what was said about that file, the newest first.
        """
        from uams_hybrid.search.code import CodeCheck
        from uams_hybrid.search.search import find, request_for

        chosen = Filters(**filters)
        if chosen.file is None or query.strip():
            criteria = self._criteria(chosen)
            request = request_for(self.context, query, criteria)
            request = request._replace(limit=limit, min_relevance=min_relevance, explain=explain)
            found = find(self.context, request._replace(semantic=semantic, rerank=rerank))
        else:
            from uams_hybrid.sessions.file_history import latest_about

            criteria = self.context.criteria(chosen)
            found = latest_about(self.context, chosen, criteria, limit)
        found = replace(found, entries=criteria.with_projects(found))
        name = ProjectName(chosen.project_id, chosen.project_path, chosen.workspace_path)
        return CodeCheck(self.context.as_owner(), name).marked(found)

    @overload
    def get(self, entry_id: str) -> Entry: ...

    @overload
    def get(self, entry_id: str, *, around: int) -> results.Neighbours: ...

    def get(self, entry_id: str, *, around: int | None = None) -> Entry | results.Neighbours:
        """Return the entry or digest with this id or unique prefix. Opening an entry counts as using it.

        With `around`, return it among that many turns on each side.
        """
        if around is not None:
            from uams_hybrid.sessions.looking_back import neighbours

            return neighbours(self.context, entry_id, around)
        entry = self.context.entry(entry_id)
        self.context.note_use("opened", [] if entry.covers else [entry.entry_id])
        return entry

    def list(
        self, *, limit: int = 20, offset: int = 0, include_chatter: bool = False, **filters: Any
    ) -> results.ListResult:
        """Return one page of a scope's memories, newest first, and their total."""
        from uams_hybrid.index.listing import ListResult, Page, list_page

        page, criteria, now = (
            Page.checked(limit, offset),
            self._criteria(Filters(**filters)),
            self.context.clock(),
        )
        return self.context.read(
            lambda view: list_page(view, criteria, page, now, include_chatter=include_chatter),
            ListResult(criteria.scope, offset=page.offset),
        )

    def timeline(self, *, limit: int = 20, offset: int = 0, **filters: Any) -> results.Timeline:
        """Return one page of each day's sessions, handoffs and saved memories, newest first."""
        from uams_hybrid.sessions.looking_back import timeline

        return timeline(self.context, Filters(**filters), limit, offset)

    def sessions(self, *, limit: int = 20, offset: int = 0, **filters: Any) -> results.Timeline:
        """Return one page of whole sessions, the last one active first."""
        from uams_hybrid.sessions.looking_back import timeline

        return timeline(self.context, Filters(**filters), limit, offset, only_sessions=True)

    def projects(self) -> results.Projects:
        """Return how much each project holds, the last one worked on first."""
        from uams_hybrid.sessions.looking_back import Projects, projects

        criteria = self.context.criteria(Filters(all_projects=True, all_users=True))
        return self.context.read(lambda view: projects(view, criteria, self.context.clock()), Projects())

    def read(
        self, *, archive_query: str | None = None, originals: bool = False, **filters: Any
    ) -> results.ReadResult:
        """Return a scope's current memories: warm ones by summary and cold by digest, unless `originals`."""
        from uams_hybrid.index.listing import ReadResult, read_scope

        criteria, now = self.context.criteria(Filters(**filters, all_users=True)), self.context.clock()
        return self.context.read(
            lambda view: read_scope(view, criteria, archive_query, now, originals=originals),
            ReadResult(criteria.scope, 0, ()),
        )

    def chat(
        self, question: str, *, limit: int = 3, min_relevance: float | None = None, **options: Any
    ) -> results.Answer:
        """Answer from up to `limit` memories, with citations. `options` are those of `search`."""
        from uams_hybrid.chat.answer import chat

        person = choose_user(
            self.context.root, options.get("user_id"), all_users=options.get("all_users", False)
        )
        return chat(self.context, partial(self.search, **options), question, limit, min_relevance, person)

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
        aliases: Sequence[str] = (),
        register_project: bool = False,
        identity: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.WriteResult:
        """Save an entry, globally unless a project is named. On return it is durable and findable."""
        from uams_hybrid.changes.rules import Draft
        from uams_hybrid.changes.write import write

        draft = Draft(
            title, body, memory_type, subject, tags, source, confidence, valid_until, supersedes, user_id
        )
        name = ProjectName(**project)
        return write(self._editor(identity), draft._replace(aliases=aliases), name, register=register_project)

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
        identity: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.AddResult:
        """Save a text in the current project. Of a conversation, save what `extract` finds, as tentative."""
        from uams_hybrid.changes.rules import Draft
        from uams_hybrid.chat.add import add

        person = choose_user(self.context.root, user_id)
        given = Draft(
            title or "", text, memory_type, subject, tags, source, None, valid_until, supersedes, person
        )
        return add(self.context, identity, given, answer, ProjectName(**project), is_global=is_global)

    def correct(
        self, entry_id: str, *, identity: str | None = None, if_revision: Sequence[str] = (), **fields: Any
    ) -> results.WriteResult:
        """Supersede a memory by a copy with other `fields`, as `write` names them. A blank one is cleared."""
        from uams_hybrid.changes.write import correct

        return correct(self._editor(identity), entry_id, fields, _plan(if_revision))

    def extract(self, text: str, *, answer: str | None = None) -> results.Extraction:
        """Preview what is durable in a message, a conversation, or a question and its `answer`."""
        from uams_hybrid.chat import extract, llm
        from uams_hybrid.chat.extract import as_said, conversation_in

        messages = conversation_in(text, answer) or as_said(text)
        return extract.extract(messages, llm.configured(self.context.root, llm.EXTRACT))

    def archive(
        self, entry_id: str, *, if_revision: Sequence[str] = (), **project: Unpack[ProjectArguments]
    ) -> results.ArchiveResult:
        """Move a project's entry to its archive. If a project is named, the entry must be in it."""
        from uams_hybrid.changes.curation import archive

        return archive(self._editor(), entry_id, ProjectName(**project), _plan(if_revision))

    def import_files(
        self,
        *paths: PathLike,
        discover: bool = False,
        dry_run: bool = False,
        source: str | None = None,
        exclude: Sequence[str] = (),
        is_global: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.ImportResult:
        """Import files and folders and, with `discover`, what agents and Obsidian keep on this machine.

        Repeating this adds nothing, and a changed source updates what came from it.
        """
        from uams_hybrid.imports.importer import Request, import_files

        def import_ump(path: Path) -> UmpImport:
            from uams_hybrid.ump.files import import_file

            return import_file(self.context, path, name, dry_run=dry_run)

        name = ProjectName(**project)
        return import_files(
            self.context,
            Request(paths, discover, source, name, is_global, dry_run, exclude),
            import_ump,
        )

    def export(self, *, is_global: bool = False, **project: Unpack[ProjectArguments]) -> results.Export:
        """Return the whole root, one project or what is global, as lines that import back whole."""
        from uams_hybrid.imports.export import export

        return export(self.context, ProjectName(**project), is_global=is_global)

    def export_file(
        self, path: PathLike, *, is_global: bool = False, **project: Unpack[ProjectArguments]
    ) -> results.ExportResult:
        """Write `export` to a file; as UMP records if its name ends in `.ump.json` or `.ump.md`."""
        from uams_hybrid.imports import export
        from uams_hybrid.imports.records import is_ump

        name = ProjectName(**project)
        if not is_ump(Path(path)):
            return export.export_file(self.context, name, path, is_global=is_global)
        if is_global:
            raise InvalidInputError(
                "an export for UMP holds all projects or one; leave out " + option("is_global")
            )
        from uams_hybrid.ump.files import export_file

        return export_file(self.context, path, name)

    def brief(
        self,
        *,
        budget: int = 2000,
        branch: str | None = None,
        worktree: str | None = None,
        subagent: bool = False,
        seen: Sequence[str] = (),
        user_id: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.Brief:
        """Return what an agent should know before it starts, within `budget` tokens.

        The work of `branch` and `worktree` comes first. They default to those of the project's folder.
        A `subagent` is told of no handoff and no task. The ids in `seen` are left out.
        """
        from uams_hybrid.sessions.brief import brief

        return brief(
            self.context,
            ProjectName(**project),
            Worktree(worktree, branch),
            budget,
            subagent=subagent,
            seen=seen,
            user_id=user_id,
        )

    def remind(
        self,
        prompt: str,
        *,
        session: str | None = None,
        seen: Collection[str] = (),
        budget: int = 600,
        semantic: bool = False,
        user_id: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.Reminder:
        """Return the few memories that bear on `prompt`, but for the ids `seen` and `session` itself.

        With `semantic` it also goes by meaning if the model is warm, and otherwise starts that for next time.
        """
        from uams_hybrid.sessions.reminders import remind

        return remind(
            self.context,
            ProjectName(**project),
            prompt,
            session,
            seen,
            budget,
            semantic=semantic,
            user_id=user_id,
        )

    def triggers(self, **project: Unpack[ProjectArguments]) -> results.Triggers:
        """Return hashes of the errors and paths on which `advise` has something to say. Hooks keep them."""
        from uams_hybrid.sessions.advice import known_triggers

        return known_triggers(self.context, ProjectName(**project))

    def advise(
        self, triggers: Sequence[str], *, seen: Collection[str] = (), **project: Unpack[ProjectArguments]
    ) -> results.Reminder:
        """Return the fix for an error or the rule on a file, by their `triggers`, but for the ids `seen`."""
        from uams_hybrid.sessions.advice import advise

        return advise(self.context, ProjectName(**project), triggers, seen)

    def capture(
        self,
        session: str,
        turns: Sequence[Mapping[str, Any]],
        *,
        user_id: str | None = None,
        identity: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.CaptureResult:
        """Add turns to a session, as hooks do. Each has `role`, and `text` or `content`.

        It may have `time`, `key`, `branch`, `worktree`, and `unattended` ("true") if no person ran it.
        """
        from uams_hybrid.sessions.receiving import receive

        return receive(self.context, identity, session, turns, ProjectName(**project), user_id)

    def rules(
        self,
        *,
        accept: Sequence[str] = (),
        reject: Sequence[str] = (),
        wording: str | None = None,
        learn: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
        **project: Unpack[ProjectArguments],
    ) -> results.RulesResult:
        """List the rules that were said in sessions, after saving or dropping those with these ids.

        With `learn`, the sure ones are saved as tentative entries. `wording` rewords the accepted one.
        """
        from uams_hybrid.sessions.learning import rules

        name, plan = ProjectName(**project), _plan(if_revision)
        return rules(self.context, identity, name, accept, reject, plan, learn=learn, wording=wording)

    def told(
        self, session: str | None = None, *, limit: int = 20, record: Sequence[dict[str, str]] = ()
    ) -> results.ToldResult:
        """Return what hooks told a session, by default the latest, and why. `record` is for a server."""
        from uams_hybrid.sessions.told import told

        return told(self.context, session, limit, record)

    def pause(self, *, session: str | None = None, duration: str | None = None) -> results.PauseResult:
        """Keep this machine's hooks from storing and saying anything, for a `duration` such as "2h"."""
        from uams_hybrid.sessions.pausing import pause

        return pause(self.context, session, duration)

    def resume(self, *, session: str | None = None) -> results.PauseResult:
        from uams_hybrid.sessions.pausing import resume

        return resume(self.context, session)

    def handoff(
        self,
        *,
        goal: str | None = None,
        done: Sequence[str] = (),
        dead_ends: Sequence[str] = (),
        open_questions: Sequence[str] = (),
        next_steps: Sequence[str] = (),
        is_global: bool = False,
        identity: str | None = None,
        branch: str | None = None,
        worktree: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> results.HandoffResult:
        """Record where the work stands. Given nothing, return the last handoff, written or built."""
        from uams_hybrid.sessions import caller, handoff_files, handoffs
        from uams_hybrid.sessions.current_work import last_handoff

        name = ProjectName(**project)
        given = ([] if goal is None else [goal], done, dead_ends, open_questions, next_steps)
        here = (
            Worktree()
            if is_global
            else caller.current_worktree(self.context, name, Worktree(worktree, branch))
        )
        if not any(given):
            return last_handoff(self.context, name, here, is_global=is_global)
        parts = dict(zip(handoffs.HEADINGS, given, strict=True))
        return handoff_files.record(self._editor(identity), parts, name, here, is_global=is_global)

    def conflicts(
        self,
        *,
        semantic: bool = False,
        scope: str | None = None,
        allow_unregistered: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.ConflictsResult:
        """List the contradictions, duplicates, overrides and forks among the memories of a scope."""
        from uams_hybrid.conflicts.finder import report

        covered = self.context.scope(scope, ProjectName(**project), allow_unregistered=allow_unregistered)
        return report(self.context, covered, semantic=semantic)

    def review(
        self,
        kind: str,
        *,
        limit: int = 20,
        offset: int = 0,
        all_projects: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.Review:
        """Return what waits for a person: unconfirmed "rules", "conflicts", or memories of lost "code"."""
        from uams_hybrid.index.listing import Page
        from uams_hybrid.sessions.review import review

        scope = self.context.wide_scope(ProjectName(**project), all_projects=all_projects)
        return review(self.context, kind, scope, Page.checked(limit, offset))

    def acknowledge(self, entry_id: str, *, if_revision: Sequence[str] = ()) -> results.EntryChange:
        """Record that a memory is still true, although code that it names is gone."""
        from uams_hybrid.sessions.review import acknowledge

        return acknowledge(self.context, entry_id, _plan(if_revision))

    def resolve(
        self,
        *entry_ids: str,
        keep: str | None = None,
        merge: str | None = None,
        title: str | None = None,
        both: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
        dry_run: bool = False,
    ) -> results.Resolution:
        """Settle a conflict: `keep` one entry, `merge` them into a new body, or record that `both` hold."""
        from uams_hybrid.changes.curation import resolve

        plan = _plan(if_revision, dry_run=dry_run)
        return resolve(
            self._editor(identity), entry_ids, plan, keep=keep, merge=merge, title=title, both=both
        )

    def feedback(
        self,
        entry_id: str,
        outcome: str = "followed",
        *,
        if_revision: Sequence[str] = (),
        dry_run: bool = False,
    ) -> results.FeedbackResult:
        """Record what came of a memory. A "wrong" one is no longer handed over, until it is "helpful"."""
        from uams_hybrid.changes.curation import feedback

        return feedback(self.context, entry_id, outcome, _plan(if_revision, dry_run=dry_run))

    def move(
        self,
        entry_id: str,
        *,
        is_global: bool = False,
        if_revision: Sequence[str] = (),
        dry_run: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.MoveResult:
        """Make a memory global, or a project's. It keeps its id, and what it replaced goes with it."""
        from uams_hybrid.changes.move import move

        plan = _plan(if_revision, dry_run=dry_run)
        return move(self._editor(), entry_id, ProjectName(**project), plan, is_global=is_global)

    def pin(self, entry_id: str, *, if_revision: Sequence[str] = ()) -> results.EntryChange:
        """Keep a memory hot for ever."""
        from uams_hybrid.changes.curation import set_pinned

        return set_pinned(self._editor(), entry_id, _plan(if_revision), pinned=True)

    def unpin(self, entry_id: str, *, if_revision: Sequence[str] = ()) -> results.EntryChange:
        from uams_hybrid.changes.curation import set_pinned

        return set_pinned(self._editor(), entry_id, _plan(if_revision), pinned=False)

    def decay(self, *, apply: bool = False) -> results.DecayResult:
        """Show, or with `apply` write, the summaries and digests of what has not been used for long."""
        from uams_hybrid.decay.run import decay

        return decay(self.context, apply=apply)

    def origin(self, entry_id: str) -> results.Origin:
        from uams_hybrid.changes.history import origin

        return self.context.read(lambda view: origin(view, entry_id))

    def history(self, entry_id: str) -> results.History:
        from uams_hybrid import upkeep

        return upkeep.history(self.context, entry_id)

    def delete(
        self,
        *entry_ids: str,
        session: str | None = None,
        author: str | None = None,
        user_id: str | None = None,
        all_users: bool = False,
        yes: bool = False,
        hard: bool = False,
        if_revision: Sequence[str] = (),
        dry_run: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.DeleteResult:
        """Delete these entries, or, once `yes` confirms the preview, a session, or all that filters match."""
        from uams_hybrid.changes.delete import Choice, delete

        choice = Choice(entry_ids, author, user_id, ProjectName(**project), all_users)
        plan = _plan(if_revision, dry_run=dry_run)
        if session is not None:
            from uams_hybrid.sessions.deleting import delete_session

            return delete_session(self.context, session, choice, plan, hard=hard, confirmed=yes)
        return delete(self.context, choice, hard=hard, confirmed=yes, plan=plan)

    def trash(
        self,
        *,
        limit: int = 20,
        offset: int = 0,
        all_projects: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> results.Trash:
        """Return one page of the memories and sessions that `restore` can bring back."""
        from uams_hybrid.changes.history import Trash, list_trash
        from uams_hybrid.index.listing import Page

        scope = self.context.wide_scope(ProjectName(**project), all_projects=all_projects)
        page = Page.checked(limit, offset)
        return self.context.read(lambda view: list_trash(view, scope, page), Trash(scope.name))

    def restore(
        self,
        name: str,
        *,
        version: str | None = None,
        both: bool = False,
        if_revision: Sequence[str] = (),
        dry_run: bool = False,
    ) -> results.RestoreResult:
        """Bring back the entry, the session, the digest's originals or the decay run with this id.

        A superseded entry supersedes what replaced it, unless `both` hold.
        """
        from uams_hybrid.sessions.deleting import restore

        return restore(self.context, name, version, _plan(if_revision, dry_run=dry_run), both=both)

    def register_project(
        self, project_path: PathLike, *, aliases: Sequence[PathLike] = (), project_id: str | None = None
    ) -> results.RegisterResult:
        """Make a folder a project. An alias in which an agent has worked brings its memories along."""
        from uams_hybrid.sync.projects import register_and_merge

        return register_and_merge(self._editor(), project_path, aliases, project_id)

    def merge_projects(self, source: PathLike, target: PathLike) -> results.MergeResult:
        """Give `target` all that `source` has, its id too. Each is named by an id or a folder."""
        from uams_hybrid.sync.projects import merge_projects

        return merge_projects(self._editor(), os.fspath(source), os.fspath(target))

    def sync(
        self, remote: PathLike | None = None, *, timeout: float = 120.0, sessions: bool | None = None
    ) -> results.SyncResult:
        """Exchange changes with a git remote, which is remembered. `timeout` is for each network step."""
        from uams_hybrid.sync.run import sync

        return sync(
            self._editor(),
            None if remote is None else os.fspath(remote),
            timeout,
            self.context.progress,
            sessions=sessions,
        )

    def status(self, *, identity: str | None = None) -> results.Status:
        from uams_hybrid import upkeep

        return upkeep.status(self.context, identity)

    def discover(self) -> results.Discovery:
        from uams_hybrid import upkeep

        return upkeep.discover(self.context)

    def stats(self, *, quick: bool = False) -> results.Stats:
        """Return tiers and growth and, unless `quick`, the number of conflicts, which takes far longer."""
        from uams_hybrid.decay.stats import Stats, gather

        context = self.context
        return context.read(
            lambda view: gather(view, context.clock(), context.progress, quick=quick), Stats()
        )

    def health(self, *, repair: bool = False) -> results.Health:
        """Name every problem in the root. `repair` rebuilds the index and clears what crashes left."""
        from uams_hybrid import upkeep

        return upkeep.health(self.context, repair=repair)

    def index(self, *, semantic: bool = False, rebuild: bool = False) -> results.IndexResult:
        """Bring the indexes up to date and return when they are. Searches do this by themselves too."""
        from uams_hybrid import upkeep

        return upkeep.index(self.context, semantic=semantic, rebuild=rebuild)

    def audit(
        self,
        *,
        entry_id: str | None = None,
        outcome: str | None = None,
        operation: str | None = None,
        author: str | None = None,
        project_id: str | None = None,
        since: Time = None,
        until: Time = None,
        limit: int = 50,
        titles: bool = False,
    ) -> results.AuditResult:
        """Return the latest accepted and refused changes, oldest first; with `titles`, of what."""
        from uams_hybrid import upkeep
        from uams_hybrid.changes.history import EventFilter

        now, project = self.context.clock(), self.context.registry().resolve(ProjectName(project_id))
        start = parse_time(since, option("since"), now=now)
        end = parse_time(until, option("until"), whole_day=True, now=now)
        wanted = EventFilter(operation, author, project.project_id if project else None, start, end)
        return upkeep.audit_log(self.context, entry_id, outcome, wanted, limit, titles=titles)

    def _criteria(self, filters: Filters) -> Criteria:
        criteria = self.context.criteria(filters)
        if filters.file is None:
            return criteria
        from uams_hybrid.sessions.file_history import about_file

        return about_file(self.context, filters, criteria)

    def _editor(self, identity: str | None = None) -> Editor:
        from uams_hybrid.changes.editor import editor_for

        return editor_for(self.context, identity)


def _plan(if_revision: Sequence[str], *, dry_run: bool = False) -> Plan:
    from uams_hybrid.changes.plan import Plan

    return Plan(if_revision, dry_run)


def new_context(root: Root, identity: str, **options: Any) -> Context:
    return Context(root, identity, open_index, **options)
