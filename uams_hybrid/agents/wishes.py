"""Lasting preferences and decisions that the user only said in a prompt, and that nobody saved."""

from __future__ import annotations

from collections.abc import Collection

from uams_hybrid.answers.extraction import statements
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.view import View
from uams_hybrid.ingest.turns import USER, role_and_text
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CAPTURED

_PROMPTS_READ = 300
_LONGEST_PROMPT = 1500  # a longer one is mostly pasted, and its "always" and "never" are someone else's


def wishes(view: View, place: Place, saved: Collection[Entry]) -> list[tuple[Entry, str]]:
    """Return each wish with the turn that holds it, newest first. Of two on one subject the later holds."""
    rows = view.catalog.column(
        "SELECT row FROM memories CROSS JOIN records USING (row) WHERE shelf = ? AND source = ? "
        "AND instr(record, ?) ORDER BY created DESC LIMIT ?",
        place.shelf,
        CAPTURED,
        f'"body":"{USER}: ',
        _PROMPTS_READ,
    )
    saved_at = {entry.subject: entry.created_at for entry in saved}
    saved_text = match_key("\n".join(entry.body for entry in saved))
    latest: dict[str | None, tuple[Entry, str]] = {}
    for turn in view.entries(rows).values():
        prompt = role_and_text(turn.body)[1]
        for wish in statements(prompt) if len(prompt) <= _LONGEST_PROMPT else ():
            is_overtaken = wish.subject in saved_at and saved_at[wish.subject] > turn.created_at
            if wish.memory_type != "note" and not is_overtaken:
                latest.setdefault(wish.subject, (turn, wish.text))
    return [(turn, text) for turn, text in latest.values() if match_key(text) not in saved_text]
