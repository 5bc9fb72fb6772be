"""Tasks that agents share. Each is a Markdown file, claimed under the write lock for a limited time."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Unpack

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.plan import Plan
from uams_hybrid.changes.projects import named_or_current_place
from uams_hybrid.context import Context, ProjectArguments
from uams_hybrid.entry import Entry, match_key, revision_of
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError, TaskClaimedError
from uams_hybrid.index.queries.sessions import task_rows
from uams_hybrid.index.selection import Criteria, Scope, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result, replace
from uams_hybrid.store import frontmatter, places
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.places import TASKS, Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.times import read_time
from uams_hybrid.vocabulary import BLOCKED, CLAIMED, DONE, LEASE_MINUTES, OPEN, TASK_STATUSES

_MAX_LEASE_MINUTES = 366 * 24 * 60
_MAX_TYPE_LENGTH = 40
_AUDITED_AS = {OPEN: "task-release", BLOCKED: "task-block", DONE: "task-done"}


class Task(Result, kw_only=True):
    entry_id: str
    project_id: str | None
    title: str
    body: str
    task_type: str
    status: str  # open again once its lease has run out
    owner: str | None
    lease_until: datetime | None
    note: str | None  # why it is blocked, or what came of it
    fork_of: str | None  # the task of which this is another version, kept by a sync
    ai_identity: str | None  # who added it
    created_at: datetime
    updated_at: datetime
    path: str
    revision: str  # names this state of it


class TaskResult(Result):
    outcome: str  # "accepted", or "duplicate" with the unfinished task that was there already
    task: Task
    warnings: tuple[str, ...] = ()


class TasksResult(Result):
    scope: str
    count: int
    tasks: tuple[Task, ...]
    warnings: tuple[str, ...] = ()


class Tasks:
    """`Memory.tasks`. Only `force` changes a task that someone else has claimed."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def add(
        self,
        title: str,
        body: str = "",
        *,
        task_type: str = "task",
        is_global: bool = False,
        identity: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> TaskResult:
        """Add a task to the project that is named, or else to that of the working directory."""
        editor, name = editor_for(self._context, identity), ProjectName(**project)
        with editor.attempt("task-add", name):
            # Checked as a note, which needs no subject: a task is finished rather than replaced.
            draft = rules.Draft(title, body.strip() or title.strip(), None, None, (), None, None, None, ())
            entry = rules.new_entry(draft, editor.identity, editor.now)
            editor.note_private(title, body)
            task_type = (_checked_field("type", task_type) or "task").lower()
            if len(task_type) > _MAX_TYPE_LENGTH:
                raise InvalidInputError("a task's type is a short word, such as bug, feature or review")
            place = named_or_current_place(editor, name, is_global=is_global)
            with editor.root.changing():
                if same := editor.index.read(lambda view: _find_duplicate(view, place, entry, editor.now)):
                    return TaskResult("duplicate", same, tuple(editor.warnings))
                path = f"{place.folder(TASKS)}/{places.file_name(entry.title, entry.entry_id)}"
                file, content = editor.root.path / path, _render(entry, task_type)
                editor.save({file: content})
                entry = replace(entry, layer=place.layer, project_id=place.project_id, path=str(file))
                editor.log(editor.event("task-add", "accepted", entry))
                editor.index.record([path])
        return TaskResult(
            "accepted", _parse(entry, OpenFile(path, content), editor.now), tuple(editor.warnings)
        )

    def list(
        self,
        *,
        status: str | None = None,
        owner: str | None = None,
        all_projects: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> TasksResult:
        """Return the global tasks and the project's: those not done, unless `status` is one or "all"."""
        if status not in (None, "all", *TASK_STATUSES):
            raise InvalidInputError(f"the status must be all or one of {', '.join(TASK_STATUSES)}")
        scope = self._context.wide_scope(ProjectName(**project), all_projects=all_projects)

        def read(view: View) -> TasksResult:
            found = tuple(
                task
                for task in tasks_in(view, scope, self._context.clock())
                if (task.status != DONE if status is None else status in ("all", task.status))
                and (owner is None or task.owner == owner.strip().lower())
            )
            return TasksResult(scope.name, len(found), found, (*scope.warnings, *view.warnings))

        return self._context.read(read, TasksResult(scope.name, 0, ()))

    def claim(
        self,
        task_id: str,
        *,
        lease: float = LEASE_MINUTES,
        renew: bool = False,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Take a task for `lease` minutes. Of all who try at once, one succeeds; the rest are told who."""
        editor = editor_for(self._context, identity)
        if not 0 < lease <= _MAX_LEASE_MINUTES:
            raise InvalidInputError("the lease is in minutes, more than none and at most a year")
        actor = editor.identity.lower()

        def changes(task: Task) -> dict[str, object]:
            if task.status in (BLOCKED, DONE) and not force:
                why = f" ({task.note})" if task.note else ""
                raise RuleError(
                    f"{task.entry_id} is {task.status}{why}; release it first to work on it again"
                )
            # Two sessions of one agent have the same name, so the name alone does not renew a claim.
            if task.status == CLAIMED and not (force or (renew and task.owner == actor)):
                yours = "; if that is you, add " + option("renew") if task.owner == actor else ""
                raise _claimed_error(task, "pick another task" + yours)
            until = editor.now + timedelta(minutes=lease)
            return {"status": CLAIMED, "owner": actor, "leaseUntil": until.isoformat()}

        return _change(editor, "task-claim", task_id, changes, Plan(if_revision))

    def release(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Make a claimed, blocked or finished task open again."""
        return self._set_status(task_id, OPEN, note, force, identity, if_revision)

    def block(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Record that a task cannot go on; `note` must say why."""
        return self._set_status(task_id, BLOCKED, note, force, identity, if_revision)

    def done(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        return self._set_status(task_id, DONE, note, force, identity, if_revision)

    def _set_status(
        self,
        task_id: str,
        status: str,
        note: str | None,
        force: bool,
        identity: str | None,
        seen: Sequence[str],
    ) -> TaskResult:
        """End any claim and leave the task open, blocked or done."""
        editor = editor_for(self._context, identity)
        actor = editor.identity.lower()

        def changes(task: Task) -> dict[str, object]:
            if checked := _checked_field("note", note):
                editor.require_storable_here()
                editor.note_private(note)
            if status == BLOCKED and not checked:
                raise InvalidInputError("say what blocks the task; add " + option("note"), case="blank")
            if task.status == CLAIMED and task.owner != actor and not force:
                raise _claimed_error(task, "leave it to them, or add " + option("force"))
            if task.status == DONE and status == BLOCKED and not force:
                raise RuleError(f"{task.entry_id} is done; release it first to work on it again")
            if task.status == status == DONE:
                return {"note": checked} if checked else {}  # it keeps who finished it, and its note
            owner = None if status == OPEN else actor
            return {"status": status, "owner": owner, "leaseUntil": None, "note": checked}

        return _change(editor, _AUDITED_AS[status], task_id, changes, Plan(seen))


def tasks_in(view: View, scope: Scope, now: datetime) -> list[Task]:
    """Return the tasks of a scope, oldest first."""
    criteria = Criteria(scope.layers, scope.project_id, project_names=scope.project_names)
    selection = select(view.catalog, criteria, now)
    rows = [row for row in task_rows(view.catalog, selection.partitions) if selection.allows(row)]
    return [read_task(view.root, entry, now) for entry in view.entries(rows).values()]


def read_task(root: Path, entry: Entry, now: datetime) -> Task:
    return _parse(entry, OpenFile.read(root, entry.path), now)


def _change(
    editor: Editor, operation: str, task_id: str, decide: Callable[[Task], dict[str, object]], plan: Plan
) -> TaskResult:
    """Under the write lock, read a task and set the fields that `decide` returns for it."""
    root = editor.root.path
    with editor.changing(operation):
        _, entry = editor.read(View.find, task_id)
        editor.aim_at(entry)
        if not entry.path.startswith(os.path.join(root, TASKS, "")):
            raise NotFoundError(f"{entry.entry_id} is a memory, not a task; `uams task list` shows the tasks")
        if entry.superseded_by:
            raise RuleError(f"{entry.entry_id} was replaced by {entry.superseded_by[0]}; use that one")
        plan.require_seen([task := read_task(root, entry, editor.now)])
        changes = decide(task)
        editor.edit(operation, entry, changes | {"updatedAt": editor.now.isoformat()})
        task = read_task(root, replace(entry, updated_at=editor.now), editor.now)
    return TaskResult("accepted", task, tuple(editor.warnings))


def _parse(entry: Entry, file: OpenFile, now: datetime) -> Task:
    """Read a task's own fields. A person may have written them, so they are masked and read leniently."""
    task_type, status, owner, lease, note = (
        text and mask_credentials(text)
        for text in map(file.field, ("tasktype", "status", "owner", "leaseuntil", "note"))
    )
    lease_until = read_time(lease) if lease else None
    status = (status or OPEN).lower()
    if status not in TASK_STATUSES or (status == CLAIMED and lease_until and lease_until <= now):
        status, owner, lease_until = OPEN, None, None
    return Task(
        entry_id=entry.entry_id,
        project_id=entry.project_id,
        title=entry.title,
        body="" if entry.body == entry.title else entry.body,
        task_type=task_type or "task",
        status=status,
        owner=owner and owner.lower(),
        lease_until=lease_until,
        note=note,
        fork_of=entry.fork_of,
        ai_identity=entry.ai_identity,
        created_at=entry.created_at,
        updated_at=entry.updated_at,
        path=entry.path,
        revision=revision_of(entry.entry_id, entry.title, entry.body, status, owner, note),
    )


def _find_duplicate(view: View, place: Place, entry: Entry, now: datetime) -> Task | None:
    """Return the unfinished task with this title and, if `entry` has details, the same ones."""
    has_details = entry.body != entry.title
    for task in tasks_in(view, Scope(place.layer, (place.layer,), place.project_id), now):
        has_title = match_key(task.title) == match_key(entry.title)
        if task.status != DONE and has_title and (task.body == entry.body or not has_details):
            return task
    return None


def _render(entry: Entry, task_type: str) -> bytes:
    fields = {
        "entryId": entry.entry_id,
        "title": entry.title,
        "memoryType": "task",
        "taskType": task_type,
        "status": OPEN,
        "createdAt": entry.created_at.isoformat(),
        "aiIdentity": entry.ai_identity,
    }
    return f"{frontmatter.render_yaml(fields)}{entry.body}\n".encode()


def _checked_field(name: str, text: str | None) -> str | None:
    """Return a short field as it is stored, or refuse one that is too long or holds a credential."""
    checked = rules.public_label(text)
    rules.check_sizes("", [(name, checked)])
    rules.refuse_credentials([(name, checked)])
    return checked


def _claimed_error(task: Task, advice: str) -> TaskClaimedError:
    until = f" until {task.lease_until:%Y-%m-%d %H:%M %Z}" if task.lease_until else ""
    owner = task.owner or "someone"
    return TaskClaimedError(f"{task.entry_id} is claimed by {owner}{until}; " + advice, owner)
