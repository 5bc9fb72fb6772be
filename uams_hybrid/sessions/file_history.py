"""What was decided, corrected and fixed about one file: whatever names it, and the exchanges that edited it.

Paths are compared in lower case, and from the top of the worktree.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import AmbiguousError, InvalidInputError
from uams_hybrid.index.queries import threads
from uams_hybrid.index.queries import timeline as queries
from uams_hybrid.index.queries.sessions import FILE_NOTE, triggered
from uams_hybrid.index.selection import Criteria, Filters, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.search.hits import Hit, SearchResult
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.lookup import all_sessions
from uams_hybrid.sessions.turns import AUTOMATED, EDIT, FAILED, PASSED, PLAN, role_and_text
from uams_hybrid.store import usage
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.typed_paths import FROM_TOP, locate, with_slashes
from uams_hybrid.text.decoding import clean_text

_LONGEST_PATH = 300
_SNIPPET_LENGTH = 300
_MOST_NAMED = 5
_ABSOLUTE = r"/|~/|[a-z]:/"
_PROMPTS = (threads.REQUEST, threads.STATEMENT, threads.CORRECTION)


class _Wanted(NamedTuple):
    path: str
    is_whole: bool  # or else it may be the end of a path, or lead to the file from another machine


class _History(NamedTuple):
    name: str
    said: set[int]
    lasting: set[int]  # those of `said` that were saved, or lay down a rule on the file
    work: set[int]  # the other turns of the exchanges that edited it


def about_file(
    context: Context, filters: Filters, criteria: Criteria, *, with_work: bool = False
) -> Criteria:
    """Narrow `criteria` to what is about the file of `filters`."""
    wanted = _wanted(context, filters, criteria)
    history = context.read(lambda view: _history(view, criteria, wanted), _History("", set(), set(), set()))
    return criteria.among(history.said | history.work if with_work else history.said)


def latest_about(context: Context, filters: Filters, criteria: Criteria, limit: int) -> SearchResult:
    """Return the newest that was said about a file. Up to half of the places are kept for what lasts."""
    wanted, limit = _wanted(context, filters, criteria), max(limit, 1)

    def latest(view: View) -> SearchResult:
        view.warnings += criteria.warnings
        history, selection = _history(view, criteria, wanted), select(view.catalog, criteria, context.clock())
        rows = list(filter(selection.allows, queries.newest_first(view.catalog, history.said)))
        lasting = [row for row in rows if row in history.lasting][: (limit + 1) // 2]
        chosen = set(list(dict.fromkeys(lasting + rows))[:limit])
        loaded = view.load([row for row in rows if row in chosen]).values()
        hits = tuple(_hit(Entry(**fields), line, history.name) for fields, line in loaded)
        if len(rows) > limit:
            view.warnings.append(
                f"{len(rows) - limit:,} more are left out; add a query, or raise " + option("limit")
            )
        return SearchResult("", criteria.scope, "keyword", False, len(hits), hits, tuple(view.warnings))

    found = context.read(latest, SearchResult("", criteria.scope, "keyword", False, 0, ()))
    context.note_use(usage.LISTED, [hit.entry_id for hit in found])
    return found


def _wanted(context: Context, filters: Filters, criteria: Criteria) -> _Wanted:
    typed, folder = clean_text(str(filters.file)), filters.project_path or filters.workspace_path
    path = with_slashes(typed)
    if context.grant is not None:
        # The caller's folders are not on this disk.
        top = str(folder or "\0").replace("\\", "/").rstrip("/") + "/"
        return _Wanted(path.removeprefix(top), path.startswith((top, FROM_TOP)))
    registry, own = context.registry(), criteria.project_id
    current = registry.current()
    if filters.project_id and not folder and not (current and current.project_id == own):
        named = registry.resolve(ProjectName(own))
        folder = named.normalized_project_path if named else None
    if not (found := locate(typed, folder)):
        return _Wanted(path, is_whole=False)
    holder = registry.containing(posixpath.dirname(found.whole))
    if own and holder and holder.project_id != own:
        advice = option("project_path", holder.normalized_project_path) + " or " + option("all_projects")
        raise InvalidInputError("that file belongs to another project; add " + advice)
    if own and not holder and os.path.lexists(found.whole):
        return _Wanted(found.whole, is_whole=True)  # as a session records an edit outside its project
    return _Wanted(found.inner or found.whole, is_whole=bool(found.inner))


def _history(view: View, criteria: Criteria, wanted: _Wanted) -> _History:
    catalog, name = view.catalog, posixpath.basename(wanted.path).lower()
    entries = catalog.entries(queries.rows_holding(catalog, criteria.partition_keys, name))
    typed_parts = threads.typed_parts(catalog, entries)
    edits: dict[int, set[str]] = {}
    mentions: dict[int, set[str]] = {}
    edited_in: dict[str | None, set[str]] = defaultdict(set)  # by session
    for row, entry in entries.items():
        role, text = role_and_text(entry.body) if entry.session else ("", f"{entry.title}\n{entry.body}")
        if role == EDIT:
            paths = text.lower().replace("\\", "/").split("\n")
            edits[row] = {path for path in paths if posixpath.basename(path) == name}
            edited_in[entry.session] |= edits[row]
        elif role not in (AUTOMATED, FAILED, PASSED, PLAN):
            # A pasted log or diff names many files, and decides nothing about them.
            mentions[row] = set(_paths_in(f"{typed_parts.get(row, text)}\n{entry.subject or ''}", name))
    known = _known_paths(set().union(*edits.values()), set().union(*mentions.values()))
    path = _meant(wanted, known, set().union(*edits.values()))
    naming = {
        row
        for row, named in mentions.items()
        if any(_means(one, path, known, entries[row], edited_in[entries[row].session]) for one in named)
    }
    everything = Selection(criteria.partition_keys)
    notes = {row for row, *_ in triggered(catalog, everything, FILE_NOTE, triggers.of_paths([path]))}
    notes -= {row for row, named in mentions.items() if named} - naming
    said, work = _exchanges(view, {row for row, paths in edits.items() if path in paths})
    saved = {row for row in naming if not entries[row].is_chatter}
    return _History(name, naming | notes | said, notes | saved, work)


def _paths_in(text: str, name: str) -> Iterator[str]:
    """Return each path in `text` whose file is called `name`."""
    text = text.lower().replace("\\", "/")
    for found in _whole_name(name).finditer(text):
        before = text[max(found.start() - _LONGEST_PATH, 0) : found.start()]
        run = takewhile(lambda sign: sign.isalnum() or sign in "/._-~@:", reversed(before))
        folders = "".join(run)[::-1] if before.endswith("/") else ""
        # Chinese runs on into a path without a space, but may also be a folder's name.
        folders = re.sub(r"^[^/]*[^ -~/](?=[!-.0-~])|^[^/]{2,}:(?!/)|^@", "", folders)
        yield re.sub(r"^(?:\.\.?/)+", "", folders) + name


def _whole_name(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?ai)(?<![\w.-]){re.escape(name)}(?![\w/-]|\.\w)")


def _known_paths(edited: set[str], mentioned: set[str]) -> set[str]:
    """Return the files that bear one name: those that were edited, and others that a text spells out."""
    relative = {path for path in mentioned if not re.match(_ABSOLUTE, path) and "://" not in path}
    everything = edited | relative
    return edited | {path for path in relative if not any(one.endswith(f"/{path}") for one in everything)}


def _meant(wanted: _Wanted, known: Collection[str], edited: Collection[str]) -> str:
    """Return the path from the top for one that may be only an end of it, or lead to it from elsewhere."""
    path = posixpath.normpath(wanted.path).lower()
    if wanted.is_whole or path in edited:
        return path
    if re.match(_ABSOLUTE, path):
        return max((one for one in known if path.endswith(f"/{one}")), key=len, default=path)
    fitting = _ending_in(path, edited) or _ending_in(path, known)
    if len(fitting) > 1:
        names = ", ".join(sorted(fitting)[:_MOST_NAMED])
        raise AmbiguousError(f"several files are called {path} ({names}); give one of those")
    return fitting.pop() if fitting else path


def _means(named: str, path: str, known: set[str], entry: Entry, edited: set[str]) -> bool:
    """Tell whether an entry that names a file so means `path`. `edited` are its session's namesakes."""
    if named != path and (re.match(_ABSOLUTE, named) or not named.partition("/")[0].isascii()):
        longest = max((one for one in (path, *edited) if _leads_to(named, one)), key=len, default=None)
        return longest == path and ("/" in path or path in edited)
    fitting = _ending_in(named, {path, *known})
    if path not in fitting or len(fitting) == 1:
        return path in fitting
    # What was saved under a bare name may be about any file of that name.
    return path in edited if fitting & edited else named == path or not entry.is_chatter


def _leads_to(named: str, path: str) -> bool:
    before = named.removesuffix(path)[-1:]
    return named.endswith(path) and (before == "/" or not before.isascii())


def _ending_in(end: str, paths: Collection[str]) -> set[str]:
    return {path for path in paths if f"/{path}".endswith(f"/{end}")}


def _exchanges(view: View, edits: set[int]) -> tuple[set[int], set[int]]:
    """Return the requests, answers and corrections that go with these edits, and the rest of their turns."""
    said: set[int] = set()
    work: set[int] = set()
    editing = set(queries.files_of(view.catalog, edits).values())
    for files in all_sessions(view) if edits else ():
        if editing.isdisjoint(numbers := [one.file for one in files]):
            continue
        rows = queries.rows_in(view.catalog, numbers)
        places = threads.places_of(view.catalog, rows)
        exchanges = _split([row for row in rows if row in places], places)
        for at, exchange in enumerate(exchanges):
            if edits.isdisjoint(exchange):
                continue
            # "Yes, do that" agrees to what was asked before.
            prompts = (earlier[0] for earlier in reversed(exchanges[: at + 1]))
            said.update([row for row in prompts if places[row].part in _PROMPTS][:1])
            said.update([row for row in exchange if places[row].part in threads.ANSWERS][-1:])
            following = (later[0] for later in exchanges[at + 1 : at + 2])
            said.update(row for row in following if places[row].part == threads.CORRECTION)
            work.update(exchange)
    return said, work


def _split(rows: Sequence[int], places: Mapping[int, threads.TurnPlace]) -> list[list[int]]:
    """Group turns by exchange. What opens a later file before any prompt is still the last one's."""
    exchanges: list[list[int]] = []
    last = None
    for row in rows:
        place = places[row]
        if last is None or (place.exchange and (place.file, place.exchange) != last):
            exchanges.append([])
        exchanges[-1].append(row)
        last = place.file, place.exchange
    return exchanges


def _hit(entry: Entry, line: int, name: str) -> Hit:
    """Quote a short text whole, and of a long one the part from the line that names the file."""
    body, start = entry.body, 0
    if len(body) > _SNIPPET_LENGTH and (found := _whole_name(name).search(body)):
        start = max(body.rfind("\n", 0, found.start()) + 1, found.end() - _SNIPPET_LENGTH // 2, 0)
        start = start if found.end() > _SNIPPET_LENGTH // 2 else 0
    text = " ".join(body[start : start + _SNIPPET_LENGTH].split())
    snippet = "…" * bool(start) + text + "…" * (len(body) > start + _SNIPPET_LENGTH)
    return Hit(
        **vars(entry), score=1.0, relevance=1.0, snippet=snippet, line=line + body.count("\n", 0, start)
    )
