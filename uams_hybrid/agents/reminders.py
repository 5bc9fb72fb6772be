"""The few memories that really bear on a prompt, or none."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from uams_hybrid import agent_format
from uams_hybrid.agents.capture import file_stem
from uams_hybrid.ingest.turns import ASSISTANT, USER, role_and_text
from uams_hybrid.rank import search
from uams_hybrid.rank.relevance import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.rank.results import Hit, Reminder
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.vocabulary import HANDOFF

if TYPE_CHECKING:
    from uams_hybrid.index.view import View

_MOST_HITS = 3
_CANDIDATES = 10
_MOST_QUERIES = 4
_SHORTEST_QUERY = 5  # tokens; "go on" and "继续" ask nothing
_LONGEST_QUERY = 400  # characters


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
    found: dict[str, Hit] = {}
    for query in _queries(asking.query):
        request = asking._replace(
            query=query, criteria=criteria, limit=_CANDIDATES, min_relevance=RECOMMENDED_MIN_RELEVANCE
        )
        hits = [hit for hit in search.search(view, search.checked(request), None) if _tells(hit)]
        # Cut before those seen are dropped, or asking twice would bring up ever weaker memories.
        found = {hit.entry_id: hit for hit in hits[:_MOST_HITS] if hit.entry_id not in seen} | found
    best = sorted(found.values(), key=lambda hit: (hit.is_chatter, -hit.relevance))[:_MOST_HITS]
    text = agent_format.render({"entries": [hit.to_json() for hit in best]}, None, budget) if best else ""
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


def _tells(hit: Hit) -> bool:
    """Tell whether a hit can be news. An old question is no answer, nor is the name of an edited file."""
    if not hit.is_chatter:
        return True
    role, text = role_and_text(hit.body)
    is_statement = role == ASSISTANT or (role == USER and not text.rstrip().endswith(("?", "？", "吗")))
    return is_statement or hit.memory_type == HANDOFF
