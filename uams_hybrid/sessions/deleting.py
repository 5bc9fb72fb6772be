"""Deleting, erasing and restoring a session as a whole. `changes/` does it, once the session is known."""

from __future__ import annotations

from contextlib import suppress

from uams_hybrid.changes import delete as deletion
from uams_hybrid.changes import restore as restoration
from uams_hybrid.changes.delete import Choice, ChosenSession, DeleteResult
from uams_hybrid.changes.plan import PREVIEW, Plan
from uams_hybrid.changes.restore import RestoreResult
from uams_hybrid.context import Context
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError
from uams_hybrid.index.queries.sessions import sessions_without_turns
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import replace
from uams_hybrid.sessions.lookup import find_session
from uams_hybrid.sessions.turns import file_stem
from uams_hybrid.store import told
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.decoding import clean_text


def delete_session(
    context: Context, name: str, choice: Choice, plan: Plan, *, hard: bool, confirmed: bool
) -> DeleteResult:
    if choice.entry_ids or choice.author or choice.user_id or choice.project != ProjectName():
        raise InvalidInputError("a session is deleted as a whole, so give " + option("session") + " alone")

    def chosen(view: View) -> ChosenSession:
        left = sessions_without_turns(view.catalog, deleted=hard, built=True)
        try:
            found = find_session(view, name)
            session, paths = found.session_id, found.paths
        except NotFoundError:
            # It is in the trash, or only its handoff has come from another machine.
            if (other := _named(left, name)) is None:
                raise
            session, paths = other, []
        if name in left and name != session:
            session, paths = name, []  # a whole id counts for more than the start of another
        return ChosenSession(session, paths, file_stem(session))

    session = context.read(chosen)
    result = deletion.delete(
        context, choice._replace(session=session), hard=hard, confirmed=confirmed, plan=plan
    )
    if result.outcome != PREVIEW and not context.as_owner().grant:
        told.delete(str(context.root.path), session.session_id, hard=hard)
    return replace(result, session=session.session_id)


def restore(context: Context, name: str, version: str | None, plan: Plan, *, both: bool) -> RestoreResult:
    """Restore whatever has this id or, failing that, the deleted session that has."""
    name = clean_text(name)
    deleted: list[str] = context.read(
        lambda view: sessions_without_turns(view.catalog, deleted=True, built=False), []
    )
    session = None
    if version is None and (name in deleted or not _is_memory(context, name)):
        session = _named(deleted, name)
    if session is None:
        return restoration.restore(context, name, version, plan, both=both)
    result = restoration.restore_session(context, session, plan)
    if not (plan.dry_run or context.as_owner().grant):
        told.restore(str(context.root.path), session)
    return result


def _is_memory(context: Context, name: str) -> bool:
    with suppress(NotFoundError):
        return context.read(lambda view: bool(view.catalog.rows_with_id(name.strip())))
    return False


def _named(sessions: list[str], name: str) -> str | None:
    wanted = name.strip()
    found = [one for one in sessions if wanted and wanted in (one, one.rpartition("@")[0])]
    found = found or [one for one in sessions if wanted and one.lower().startswith(wanted.lower())]
    if len(found) > 1:
        raise AmbiguousError(
            f"{wanted[:80]!r} fits several sessions ({', '.join(found[:5])}); give one of those"
        )
    return found[0] if found else None
