"""Reminders: the few memories that bear on a prompt, or none. This runs while the person waits."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, render
from uams_hybrid.context import Context
from uams_hybrid.entry import title_from
from uams_hybrid.index.queries.sessions import session_rows
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import select
from uams_hybrid.index.view import View
from uams_hybrid.search.hits import Hit, Reminder
from uams_hybrid.search.ranker import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.search.search import SearchRequest, checked, request_for, search
from uams_hybrid.sessions import caller
from uams_hybrid.sessions.turns import ASSISTANT, USER, file_stem, role_and_text
from uams_hybrid.store.places import SESSIONS, TASKS, Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.similarity import sentences
from uams_hybrid.text.tokens import index_terms
from uams_hybrid.vocabulary import DONE, HANDOFF

_MAX_HITS = 3
_CANDIDATES = 10
_QUERIES_FROM_EACH_END = 2
_MIN_QUERY_TOKENS = 5  # "go on" and "继续" ask nothing
_MAX_QUERY_LENGTH = 400
_MAX_WHOLE_LENGTH = 400  # a memory up to this long is shown whole: half of a short rule would mislead
_MIN_TURN_RELEVANCE = 0.8  # higher than for saved memories, since some turn always looks alike
_QUESTION_STARTS = ("why", "what", "how", "where", "when", "which", "who", "is ", "are ", "does ", "did ")
_QUESTION_WORDS_ZH = ("吗", "什么", "怎么", "如何", "哪", "多少", "为何")
_STATING = (" is ", " are ", " use", " has ", " have ", " run", " live", " must ", "是", "在", "用", "必须")


def remind(
    context: Context, name: ProjectName, prompt: str, session: str | None, seen: Collection[str], budget: int
) -> Reminder:
    caller.require_budget(budget)
    scope = context.scope(None, name, allow_unregistered=True)
    if not context.exists:
        return Reminder()
    request = request_for(context, prompt, caller.injectable(context, scope))
    own = session and caller.own_session(context, session)
    # Some session has always just changed, and indexing it would double the time that a prompt waits.
    with context.index.ignoring_changes_in(SESSIONS):
        return context.read(lambda view: _remind(view, request, own, seen, budget))


def _remind(
    view: View, request: SearchRequest, session: str | None, seen: Collection[str], budget: int
) -> Reminder:
    """Return reminders for the prompt in `request.query`, but for the ids `seen` and `session` itself."""
    # An agent knows its own session. Left in, its turns would also be the best matches of each prompt.
    stem = f"{Place.active(request.criteria.project_id).folder(SESSIONS)}/{file_stem(session or '')}"
    criteria = request.criteria._replace(without_rows=frozenset(session_rows(view.catalog, stem)))
    request = request._replace(criteria=criteria, limit=_CANDIDATES, min_relevance=RECOMMENDED_MIN_RELEVANCE)
    queries = _queries(request.query)
    found: dict[str, Hit] = {}
    for query in queries:
        hits = search(view, checked(request._replace(query=query)), None).entries
        hits = tuple(hit for hit in hits if hit.memory_type != HANDOFF or hit.session != session)
        saved = [hit for hit in hits if not hit.is_chatter and not _is_finished_task(view, hit, request)]
        # Cut before those seen are dropped, or asking twice would bring up ever weaker memories.
        found = {hit.entry_id: hit for hit in [*saved[:_MAX_HITS], *_best_turn(query, hits)]} | found
    if queries and all(hit.is_chatter for hit in found.values()):
        found |= {hit.entry_id: hit for hit in _named_by_title(view, request, "\n".join(queries))}
    unseen = (hit for hit in found.values() if hit.entry_id not in seen)
    best = sorted(unseen, key=lambda hit: (hit.is_chatter, -hit.relevance))[:_MAX_HITS]
    shown = [replace(hit, snippet=hit.body) if len(hit.body) <= _MAX_WHOLE_LENGTH else hit for hit in best]
    text = render({"entries": [hit.to_json() for hit in shown]}, None, budget) if best else ""
    return Reminder(text, tuple(hit.entry_id for hit in best if hit.entry_id[:SHORT_ID] in text))


def _queries(prompt: str) -> list[str]:
    """Return the first and last sentences. Beside the whole of a long prompt, any memory seems irrelevant."""
    pieces = sentences(without_code_blocks(prompt))
    asked = [piece[:_MAX_QUERY_LENGTH] for piece in pieces if estimate_tokens(piece) >= _MIN_QUERY_TOKENS]
    return list(dict.fromkeys(asked[:_QUERIES_FROM_EACH_END] + asked[-_QUERIES_FROM_EACH_END:]))


def _named_by_title(view: View, request: SearchRequest, text: str) -> list[Hit]:
    """Return the best matches whose whole title stands in `text`.

    An order is mostly words that no memory holds, so by relevance alone "build an endpoint for refunds"
    would miss the rule on "Refunds".
    """
    terms = content_terms(text, view.keywords)
    selection = select(view.catalog, request.criteria, request.now)
    rows = list(view.keywords.search(terms, selection, _MAX_HITS, chatter=False))[:_MAX_HITS]
    hits: list[Hit] = []
    for stored in view.catalog.load(rows).values():
        title = stored.fields["title"].rpartition(" > ")[2]
        anchors = [term for term, role in content_terms(title, view.keywords).items() if role.is_anchor]
        if anchors and all(term in terms for term in anchors):
            by_title = search(view, request._replace(query=title, min_relevance=0.0), None)
            hits += (hit for hit in by_title if hit.entry_id == stored.fields["entry_id"])
    return [hit for hit in hits if not _is_finished_task(view, hit, request)]


def _is_finished_task(view: View, hit: Hit, request: SearchRequest) -> bool:
    """Such a task must not be shown, since it still reads like an order."""
    if not hit.path.startswith(os.path.join(view.root, TASKS, "")):
        return False
    from uams_hybrid.sessions.tasks import read_task

    return read_task(view.root, hit, request.now).status == DONE


def _best_turn(query: str, hits: Sequence[Hit]) -> list[Hit]:
    """Return at most one hit from other sessions: an answer, a handoff, or a prompt that states something."""
    turns = [(hit, *role_and_text(hit.body)) for hit in hits if hit.is_chatter]
    is_repeated = any(role == USER and text.lower().startswith(query.lower()) for _, role, text in turns)
    # How a routine order went the last time says nothing of this time.
    if is_repeated and not _is_question(query):
        return []
    for hit, role, text in turns:
        if hit.relevance < _MIN_TURN_RELEVANCE:
            continue
        if role == ASSISTANT or hit.memory_type == HANDOFF:
            return [hit]
        if role == USER and (stated := _as_statement(hit, text, query)):
            return [stated]
    return []


def _as_statement(hit: Hit, prompt: str, query: str) -> Hit | None:
    """Return a prompt's hit with only what the person typed, if that is a statement and is what matched."""
    if hit.unattended or not _may_state(prompt):
        return None
    # Imported only now, since their rules take as long to load as a search takes.
    from uams_hybrid.sessions.pasted import typed_in
    from uams_hybrid.sessions.statements import statements

    typed = typed_in(prompt)
    # An old order, unlike a statement, is something that a model might carry out again.
    if _is_question(typed) or not _may_state(typed) or not statements(typed):
        return None
    if typed == prompt.strip():
        return hit
    asked = set(index_terms(query))
    if 2 * len(asked.intersection(index_terms(typed))) <= len(asked.intersection(index_terms(prompt))):
        return None  # it was found by what is pasted
    body = f"{USER}: {typed}"
    return replace(hit, title=title_from(body), body=body, snippet=body[:_MAX_WHOLE_LENGTH])


def _may_state(text: str) -> bool:
    return any(word in text.lower() for word in _STATING)


def _is_question(text: str) -> bool:
    text = text.lower().rstrip()
    has_question_word = text.startswith(_QUESTION_STARTS) or any(word in text for word in _QUESTION_WORDS_ZH)
    return has_question_word or text.endswith(("?", "？"))
