"""Note the rules and decisions in a file when it is indexed, and what takes one back. `rules` reads them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from uams_hybrid.entry import Entry
from uams_hybrid.index.annotations import Annotation
from uams_hybrid.index.queries.rules import LEARNED_FROM, RULE
from uams_hybrid.sessions.rules import LEARNED, SAVED
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.vocabulary import LASTING_TYPES

_LONGEST_SAVED = 400  # characters; a longer entry holds more than one rule


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body)
        is_prompt = entry.is_chatter and role == USER and not entry.unattended
        is_saved = entry.session is None and entry.memory_type in LASTING_TYPES
        if not (is_prompt or (is_saved and len(entry.body) <= _LONGEST_SAVED)):
            continue
        # Most files hold neither, and are spared the model and its patterns.
        from uams_hybrid.sessions import sayings

        origin = LEARNED if (entry.source or "").startswith(LEARNED_FROM) else SAVED
        for key, noted in sayings.in_prompt(entry, text) if is_prompt else sayings.in_entry(entry, origin):
            yield Annotation(number, RULE, key, json.dumps(noted, ensure_ascii=False))
