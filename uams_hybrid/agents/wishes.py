"""Lasting preferences and decisions that the user only said in a prompt, and that nobody saved."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from datetime import datetime

from uams_hybrid.agents.timeline import SAID
from uams_hybrid.answers.pasted import typed_in
from uams_hybrid.answers.sifting import statements
from uams_hybrid.answers.subjects import replaces
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.ingest.turns import USER, role_and_text
from uams_hybrid.store.places import Place

_PROMPTS_READ = 300
_LONGEST_PROMPT = 1500  # a longer one is mostly pasted, and its "always" and "never" are someone else's
# A pick from a list that the agent offered says nothing without that list.
_PICKED = (
    r"(?i)\b(?:option|approach|plan) [a-d\d]\b|\bthe (?:(?:first|second|third|last) (?:one|option|approach)"
    r"|former|latter)\b|方案 ?[a-d\d一二三](?![a-z])|第[一二三][个种]"
)


def wishes(view: View, place: Place, saved: Collection[Entry], now: datetime) -> list[tuple[Entry, str]]:
    """Return each wish with the turn that holds it, newest first, but for those that a later one replaces."""
    rows = view.catalog.column(
        f"SELECT row FROM memories CROSS JOIN records USING (row) WHERE shelf {IN_LIST} AND {SAID} "
        "AND injectable AND instr(record, ?) AND NOT instr(record, ?) "
        "ORDER BY created DESC, position DESC LIMIT ?",
        json.dumps([place.shelf, Place.active(None).shelf]),
        f'"body":"{USER}: ',
        '"unattended":true',
        _PROMPTS_READ,
    )
    saved_text = match_key("\n".join(entry.body for entry in saved))
    found: list[tuple[Entry, str]] = []
    for turn in view.entries(rows).values():
        typed = typed_in(role_and_text(turn.body)[1]) if turn.is_current(now) else ""
        for wish in statements(typed) if len(typed) <= _LONGEST_PROMPT else ():
            if wish.memory_type == "note" or re.search(_PICKED, wish.text):
                continue
            later = [text for _, text in found] + [e.body for e in saved if e.created_at > turn.created_at]
            if not any(replaces(text, wish.text) for text in later if len(text) <= _LONGEST_PROMPT):
                found.append((turn, wish.text))
    return [(turn, text) for turn, text in found if match_key(text) not in saved_text]
