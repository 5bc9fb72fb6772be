"""Finding a session by what a person types, and the short ids by which sessions are listed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError
from uams_hybrid.index.queries import timeline as queries
from uams_hybrid.index.queries.timeline import SessionFile
from uams_hybrid.index.view import View
from uams_hybrid.messages import command
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import CAPTURED

ID_LENGTH = 8
_WHOLE_UP_TO = 20  # characters of an id that a person chose, which a cut would make unreadable
_MOST_NAMED = 5


class Session(NamedTuple):
    session_id: str  # as its turns have it: the client's own, and on a server with "@user"
    project_id: str | None  # of its latest file
    rows: list[int]  # its turns, as spoken; load them with `View.entries`
    paths: list[str]  # the files that hold them, from the root


def find_session(view: View, name: str) -> Session:
    """Return the only session whose own id, or else the id of one of whose turns, is `name` or starts so."""
    wanted = clean_text(name).strip()
    if not wanted:
        raise InvalidInputError("the session is blank; " + command("sessions") + " lists their ids")
    sessions = all_sessions(view)
    found = [files for files in sessions if wanted in _names(files[0].session)]
    if not found:
        rows = view.catalog.rows_with_id(wanted) or view.catalog.rows_with_id(wanted.lower())
        holding = set(queries.files_of(view.catalog, rows).values())
        found = [files for files in sessions if files[0].session.lower().startswith(wanted.lower())]
        found = found or [files for files in sessions if any(one.file in holding for one in files)]
    if not found:
        raise NotFoundError(f"no session has the id {wanted[:80]!r}; " + command("sessions") + " lists them")
    if len(found) > 1:
        ids = ", ".join(short_id(files, sessions) for files in found[:_MOST_NAMED])
        raise AmbiguousError(f"{wanted[:80]!r} fits several sessions ({ids}); give one of those")
    (files,) = found
    rows = queries.rows_in(view.catalog, [one.file for one in files])
    return Session(files[0].session, files[-1].project or None, rows, [one.path for one in files])


def all_sessions(view: View) -> list[list[SessionFile]]:
    """Return the files of each session that the caller may see, in order."""
    sessions: dict[object, list[SessionFile]] = defaultdict(list)
    for one in queries.session_files(view.catalog):
        # A client's id is unique, wherever its session went. Two imports may each have a session "1".
        is_unique = one.source == CAPTURED or len(one.session) > _WHOLE_UP_TO
        sessions[one.session if is_unique else (one.session, one.project, one.source)].append(one)
    return list(sessions.values())


def short_id(files: Sequence[SessionFile], sessions: Iterable[Sequence[SessionFile]]) -> str:
    """Return a short name by which `find_session` finds this one among `sessions`."""
    own = files[0].session
    start = own[:ID_LENGTH].lower()
    alike = [other[0].session for other in sessions if other[0].session[:ID_LENGTH].lower() == start]
    if alike.count(own) > 1:
        return files[0].first_id[:ID_LENGTH]
    if len(own) <= _WHOLE_UP_TO:
        return own
    # Codex's ids start with the time, so those of one minute start alike.
    others = [other.lower() for other in alike if other != own]
    starts = (own[:length] for length in range(ID_LENGTH, len(own)) if own[length - 1].isalnum())
    return next((one for one in starts if not any(other.startswith(one.lower()) for other in others)), own)


def _names(session: str) -> tuple[str, str]:
    """Return a session's id, and the same without the user that a server added."""
    return session, session.rpartition("@")[0]
