"""Note the rules and decisions in a session's prompts when its file is indexed. `rules` reads them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from uams_hybrid.entry import Entry
from uams_hybrid.index.annotations import Annotation
from uams_hybrid.index.queries.rules import RULE
from uams_hybrid.sessions.turns import USER, role_and_text

_MAX_PROMPT_LENGTH = 1500


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body)
        if entry.is_chatter and role == USER and not entry.unattended:
            from uams_hybrid.sessions.pasted import typed_in
            from uams_hybrid.sessions.statements import FACT, statements

            typed = typed_in(text)
            for found in statements(typed) if len(typed) <= _MAX_PROMPT_LENGTH else ():
                if found.memory_type != FACT:
                    yield Annotation(number, RULE, "", json.dumps([found.text, False, 0.5]))
