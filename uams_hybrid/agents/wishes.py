"""Lasting preferences and decisions that the user only said in a prompt, and that nobody saved."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from datetime import datetime

from uams_hybrid.answers.sifting import statements
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.ingest.turns import USER, role_and_text
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CAPTURED

_PROMPTS_READ = 300
_LONGEST_PROMPT = 1500  # a longer one is mostly pasted, and its "always" and "never" are someone else's
# A pick from a list that the agent offered says nothing without that list.
_PICKED = (
    r"(?i)\b(?:option|approach|plan) [a-d\d]\b|\bthe (?:(?:first|second|third|last) (?:one|option|approach)"
    r"|former|latter)\b|方案 ?[a-d\d一二三](?![a-z])|第[一二三][个种]"
)


def wishes(view: View, place: Place, saved: Collection[Entry], now: datetime) -> list[tuple[Entry, str]]:
    """Return each wish with the turn that holds it, newest first. Of two on one subject the later holds."""
    rows = view.catalog.column(
        f"SELECT row FROM memories CROSS JOIN records USING (row) WHERE shelf {IN_LIST} AND source = ? "
        "AND instr(record, ?) ORDER BY created DESC LIMIT ?",
        json.dumps([place.shelf, Place.active(None).shelf]),
        CAPTURED,
        f'"body":"{USER}: ',
        _PROMPTS_READ,
    )
    saved_at = {entry.subject: entry.created_at for entry in saved}
    saved_text = match_key("\n".join(entry.body for entry in saved))
    latest: dict[str | None, tuple[Entry, str]] = {}
    for turn in view.entries(rows).values():
        prompt = role_and_text(turn.body)[1]
        for wish in statements(prompt) if len(prompt) <= _LONGEST_PROMPT and turn.is_current(now) else ():
            is_overtaken = wish.subject in saved_at and saved_at[wish.subject] > turn.created_at
            if wish.memory_type != "note" and not (is_overtaken or re.search(_PICKED, wish.text)):
                latest.setdefault(wish.subject, (turn, wish.text))
    return [(turn, text) for turn, text in latest.values() if match_key(text) not in saved_text]
