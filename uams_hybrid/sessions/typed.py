"""Record what the person typed of a prompt, so that a pasted text never passes for their last word."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.entry import Entry
from uams_hybrid.index.annotations import Annotation
from uams_hybrid.index.queries.conflicts import TYPED
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.turns import USER, role_and_text


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body)
        if entry.session and role == USER and (typed := typed_in(text)) != text.strip():
            yield Annotation(number, TYPED, "", typed)
