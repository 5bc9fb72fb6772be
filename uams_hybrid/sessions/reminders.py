"""The few memories that really bear on a prompt, or none."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from uams_hybrid import agent_format
from uams_hybrid.entry import title_from
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import select
from uams_hybrid.search import search
from uams_hybrid.search.relevance import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.search.results import Hit, Reminder
from uams_hybrid.sessions.turns import ASSISTANT, USER, file_stem, role_and_text
from uams_hybrid.store.places import SESSIONS, TASKS, Place
from uams_hybrid.text.tokens import index_terms
from uams_hybrid.vocabulary import DONE, HANDOFF

if TYPE_CHECKING:
    from uams_hybrid.index.view import View

_MOST_HITS = 3
_CANDIDATES = 10
_MOST_QUERIES = 4
_SHORTEST_QUERY = 5  # tokens; "go on" and "继续" ask nothing
_LONGEST_QUERY = 400  # characters
_LONGEST_WHOLE = 400
_SURE_RELEVANCE = 0.8  # for what was merely said, of which there is always some that looks alike
_ASKING = ("why", "what", "how", "where", "when", "which", "who", "is ", "are ", "does ", "did ")
_ASKING_ZH = ("吗", "什么", "怎么", "如何", "哪", "多少", "为何")
_STATING = (" is ", " are ", " use", " has ", " have ", " run", " live", " must ", "是", "在", "用", "必须")


def remind(
    view: View, asking: search.Request, session: str | None, seen: Collection[str], budget: int
) -> Reminder:
    """Search as `asking` says, whose query is the whole prompt."""
    # An agent knows its own session. Left in, its turns would also be the best matches of each prompt.
    stem = f"{Place.active(asking.criteria.project_id).folder(SESSIONS)}/{file_stem(session or '')}"
    own_turns = view.catalog.column(
        "SELECT row FROM files CROSS JOIN memories USING (file) WHERE path BETWEEN ?1 AND ?2",
        *(os.fsencode(stem + end) for end in "-/"),  # around "-2.md" and ".md"
    )
    criteria = asking.criteria._replace(without_rows=frozenset(own_turns))
    asking = asking._replace(criteria=criteria, limit=_CANDIDATES, min_relevance=RECOMMENDED_MIN_RELEVANCE)
    queries = _queries(asking.query)
    found: dict[str, Hit] = {}
    for query in queries:
        hits = search.search(view, search.checked(asking._replace(query=query)), None).entries
        hits = tuple(hit for hit in hits if hit.memory_type != HANDOFF or hit.session != session)
        saved = [hit for hit in hits if not hit.is_chatter and not _is_finished(view, hit, asking)]
        # Cut before those seen are dropped, or asking twice would bring up ever weaker memories.
        found = {hit.entry_id: hit for hit in [*saved[:_MOST_HITS], *_said(query, hits)]} | found
    if queries and all(hit.is_chatter for hit in found.values()):
        found |= {hit.entry_id: hit for hit in _named(view, asking, "\n".join(queries))}
    unseen = (hit for hit in found.values() if hit.entry_id not in seen)
    best = sorted(unseen, key=lambda hit: (hit.is_chatter, -hit.relevance))[:_MOST_HITS]
    # Half of a short rule would mislead.
    shown = [
        hit.to_json() | ({"snippet": hit.body} if len(hit.body) <= _LONGEST_WHOLE else {}) for hit in best
    ]
    text = agent_format.render({"entries": shown}, None, budget) if best else ""
    return Reminder(text, tuple(hit.entry_id for hit in best if hit.entry_id[:13] in text))


def _queries(prompt: str) -> list[str]:
    """Ask by sentence: a memory seldom bears on the whole of a long prompt, and so would seem irrelevant."""
    prose = re.sub(r"(?s)```.*?(?:```|\Z)", "\n", prompt)
    pieces = [piece.strip() for piece in re.split(r"[\n。！？；]|[.!?;](?: |$)", prose)]
    asked = [
        piece[:_LONGEST_QUERY] for piece in pieces if agent_format.estimate_tokens(piece) >= _SHORTEST_QUERY
    ]
    half = _MOST_QUERIES // 2
    return list(dict.fromkeys(asked[:half] + asked[-half:]))


def _named(view: View, asking: search.Request, text: str) -> list[Hit]:
    """Return the best matches whose whole title stands in `text`.

    An order is mostly words that no memory holds, so the rule on "Refunds" seems irrelevant to
    "build an endpoint for refunds".
    """
    terms = content_terms(text, view.keywords)
    selection = select(view.catalog, asking.criteria, asking.now)
    rows = list(view.keywords.search(terms, selection, _MOST_HITS, chatter=False))[:_MOST_HITS]
    hits: list[Hit] = []
    for stored in view.catalog.load(rows).values():
        title = stored.fields["title"].rpartition(" > ")[2]
        asked = [term for term, role in content_terms(title, view.keywords).items() if role.is_anchor]
        if asked and all(term in terms for term in asked):
            request = asking._replace(query=title, min_relevance=0.0)
            hits += (h for h in search.search(view, request, None) if h.entry_id == stored.fields["entry_id"])
    return [hit for hit in hits if not _is_finished(view, hit, asking)]


def _is_finished(view: View, hit: Hit, asking: search.Request) -> bool:
    """A task reads like an order, also when it is done."""
    if not hit.path.startswith(os.path.join(view.root, TASKS, "")):
        return False
    from uams_hybrid.sessions.tasks import status_of

    return status_of(view, hit, asking.now) == DONE


def _said(query: str, hits: Sequence[Hit]) -> list[Hit]:
    """Return the one turn of another session that can be news, if there is one."""
    turns = [(hit, *role_and_text(hit.body)) for hit in hits if hit.is_chatter]
    # How a routine went the last time says nothing of this time.
    is_routine = not _asks(query) and any(
        role == USER and text.lower().startswith(query.lower()) for _, role, text in turns
    )
    sure = (turn for turn in turns if turn[0].relevance >= _SURE_RELEVANCE)
    telling = (
        hit if role == ASSISTANT or hit.memory_type == HANDOFF else _as_stated(hit, text, query)
        for hit, role, text in sure
        if role in (ASSISTANT, USER) or hit.memory_type == HANDOFF
    )
    return [] if is_routine else list(islice(filter(None, telling), 1))


def _as_stated(hit: Hit, prompt: str, query: str) -> Hit | None:
    """Return a prompt with only what the person typed, if that states what was found."""
    if hit.unattended or not any(word in prompt.lower() for word in _STATING):
        return None
    # Only now, since their rules take as long to load as a search takes.
    from uams_hybrid.sessions.pasted import typed_in
    from uams_hybrid.sessions.statements import statements

    typed = typed_in(prompt)
    # An old order, unlike a statement, is something that a model might carry out again.
    if _asks(typed) or not any(word in typed.lower() for word in _STATING) or not statements(typed):
        return None
    if typed == prompt.strip():
        return hit
    asked = set(index_terms(query))
    if 2 * len(asked.intersection(index_terms(typed))) <= len(asked.intersection(index_terms(prompt))):
        return None  # it was found by what is pasted
    body = f"{USER}: {typed}"
    return replace(hit, title=title_from(body), body=body, snippet=body[:_LONGEST_WHOLE])


def _asks(text: str) -> bool:
    said = text.lower().rstrip()
    return said.startswith(_ASKING) or said.endswith(("?", "？")) or any(word in said for word in _ASKING_ZH)
