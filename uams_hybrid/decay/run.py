"""Carry out a decay plan, one whole digest at a time, and let a configured model reword the summaries."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.changes.editor import Editor, editor_for, read_digest, save_digests
from uams_hybrid.chat import llm
from uams_hybrid.chat.grounding import grounding_fault, keeps_specifics
from uams_hybrid.chat.llm import Endpoint, UnusableReplyError
from uams_hybrid.context import Context
from uams_hybrid.decay.pieces import GAP
from uams_hybrid.decay.plan import Change, Plan, entries_at, make_plan
from uams_hybrid.decay.summarizer import SHORT_NOTE, gist, shorten, summarize
from uams_hybrid.entry import Entry, body_key, text_of
from uams_hybrid.errors import ModelError
from uams_hybrid.grants import ADMIN
from uams_hybrid.index.index import Index
from uams_hybrid.index.queries.decay import has_body
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, Result
from uams_hybrid.store import digests
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import COLD, HOT, WARM

_SHARES = {WARM: 0.5, COLD: 0.25}  # of their texts that summaries keep
# The lock is released between batches, so that other agents can write during a long run.
_BATCH = 50

_REWORDED = "≈ "  # tells a reader that the line is no quote

_LONGEST_TEXT = 4000  # characters
_JSON_TOKENS = 20
_TIMEOUTS_PER_RUN = 10
_TASK = (
    "Shorten the text to one sentence in its own language and words, within max_characters. "
    'Keep its numbers, names and negations: {"summary": "..."}.'
)


@dataclass(frozen=True)
class DigestChange(Result):
    digest_id: str
    tier: str
    period: str
    topic: str
    added: int
    removed: int
    path: str


@dataclass(frozen=True)
class DecayResult(Result):
    outcome: str  # "preview" or "applied"
    run_id: str | None = None  # for `restore`; None unless the run cooled something
    hot: int = 0  # the tiers after the run
    warm: int = 0
    cold: int = 0
    cooled: int = 0
    rewarmed: int = 0
    digests: tuple[DigestChange, ...] = ()
    warnings: tuple[str, ...] = ()


def decay(context: Context, *, apply: bool) -> DecayResult:
    context.require(ADMIN, everywhere=True)
    if not context.exists:
        return DecayResult("applied" if apply else "preview")
    if apply:
        return _apply(editor_for(context), context.progress)
    return _result(context.root, _plan(context.root, context.index, context.clock()), None)


def _apply(editor: Editor, progress: Progress) -> DecayResult:
    run = f"run-{editor.now:%Y%m%d}-{os.urandom(3).hex()}"
    with editor.attempt("decay"):
        editor.root.require_authoritative()
        model = llm.configured(editor.root, llm.DECAY)
        rewording = _Rewording(model) if model else None
        plan = _plan(editor.root, editor.index, editor.now)
        for changes in _batches(editor, plan, progress):
            batch = [(change, _summaries(change.tier, added, rewording)) for change, added in changes]
            with editor.root.changing():
                texts = editor.index.read(partial(_rewritten, editor.root, batch, run), scan_files=False)
                save_digests(editor, texts)
                events = [
                    editor.event("decay", "accepted", entry_id=c.digest_id, reason=run) for c, _ in changes
                ]
                editor.log(*events)
    warnings = (*editor.warnings, *(rewording.warnings if rewording else ()))
    return _result(editor.root, plan, run, warnings)


def _batches(editor: Editor, plan: Plan, progress: Progress) -> Iterator[list[tuple[Change, list[Entry]]]]:
    """Yield the changes with the memories they add. A rebuild renumbers those, and needs a new plan."""

    def load(view: View) -> list[tuple[Change, list[Entry]]]:
        changes = plan.changes[done : done + _BATCH] if view.catalog.path == plan.build else []
        return [(change, list(entries_at(view, change.added).values())) for change in changes]

    done = 0
    while done < len(plan.changes):
        progress("Summarizing", done, len(plan.changes))
        if batch := editor.index.read(load, scan_files=False):
            yield batch
            done += len(batch)
        else:
            plan, done = _plan(editor.root, editor.index, editor.now), 0


def _plan(root: Root, index: Index, now: datetime) -> Plan:
    return index.read(lambda view: make_plan(view, root.decay, now), scan_files=True, patient=True)


def _summaries(tier: str, added: list[Entry], rewording: _Rewording | None) -> list[tuple[Entry, str]]:
    if not added:
        return []
    # Much of a conversation may go unquoted, but someone chose to save each note.
    if added[0].session:
        kept = summarize([text_of(entry) for entry in added], _SHARES[tier])
    elif tier == WARM:
        kept = [shorten(entry.body) for entry in added]
    else:
        kept = [gist(text_of(entry), _SHARES[COLD]) for entry in added]
    lines = zip(added, kept, strict=True)
    return [(entry, rewording.line(text_of(entry), line) if rewording else line) for entry, line in lines]


def _rewritten(
    root: Root, batch: list[tuple[Change, list[tuple[Entry, str]]]], run: str, view: View
) -> dict[str, str | None]:
    """Return the new text of each digest by its path, or None for one that has no line left."""
    texts = {}
    for change, summaries in batch:
        text = read_digest(root, change.path)
        before = digests.parse(text) if text else None
        present = {(line.entry_id, line.key) for line in before.lines} - change.dropped if before else set()
        # The plan was made without the lock: a memory may since have been erased, or cooled.
        lines = [
            digests.render_line(line, entry.created_at, entry.path, change.path)
            for entry, kept in summaries
            if has_body(view.catalog, entry.entry_id, body_key(entry.body))
            and (line := digests.new_line(entry.entry_id, entry.body, run, kept))[:2] not in present
        ]
        head = digests.render_head(change.digest_id, change.tier, change.period, change.topic)
        texts[change.path] = digests.changed(text if text and before else head, _among(change.dropped), lines)
    return texts


def _among(dropped: set[tuple[str, str]]) -> Callable[[digests.Line], bool]:
    return lambda line: (line.entry_id, line.key) in dropped


def _result(root: Root, plan: Plan, run: str | None, warnings: tuple[str, ...] = ()) -> DecayResult:
    cooled = sum(len(change.added) for change in plan.changes)
    changes = tuple(
        DigestChange(
            c.digest_id, c.tier, c.period, c.topic, len(c.added), len(c.dropped), str(root.path / c.path)
        )
        for c in plan.changes
    )
    return DecayResult(
        "applied" if run else "preview",
        run if cooled else None,
        plan.tiers[HOT],
        plan.tiers[WARM],
        plan.tiers[COLD],
        cooled,
        plan.rewarmed,
        changes,
        warnings,
    )


class _Rewording:
    """Asks a model for a sentence in place of each extract, during one run.

    Each request holds one memory, so a line can still be erased with its memory.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._deadline = time.monotonic() + _TIMEOUTS_PER_RUN * endpoint.timeout
        self._stopped_by: str | None = None
        self._wanted = self._reworded = 0

    def line(self, text: str, extract: str) -> str:
        """Return the model's sentence if it passes the checks, or else `extract`."""
        is_short = len(text.encode(errors="replace")) <= SHORT_NOTE
        if GAP not in extract or is_short or len(text) > _LONGEST_TEXT:
            return extract
        self._wanted += 1
        if self._stopped_by is None and time.monotonic() > self._deadline:
            self._stopped_by = f"the run has used its {_TIMEOUTS_PER_RUN} times timeout_seconds"
        summary = None if self._stopped_by else self._summary(text, extract)
        self._reworded += summary is not None
        return _REWORDED + summary if summary else extract

    @property
    def warnings(self) -> list[str]:
        if self._reworded == self._wanted:
            return []
        cause = self._stopped_by or "the model's sentences did not pass the checks"
        return [
            f"{self._wanted - self._reworded} of {self._wanted} summaries are extracts after all: " + cause
        ]

    def _summary(self, text: str, extract: str) -> str | None:
        data = {"text": text, "max_characters": len(extract)}
        room = estimate_tokens(extract) + _JSON_TOKENS
        try:
            written = self._endpoint.ask(_TASK, data, {"summary": {"type": "string"}}, room).get("summary")
        except UnusableReplyError:
            return None
        except ModelError as error:
            self._stopped_by = error.message
            return None
        summary = " ".join(clean_text(written).split()) if isinstance(written, str) else ""
        is_sound = len(summary) <= len(extract) and keeps_specifics(summary, extract)
        return summary if is_sound and "<!--" not in summary and not grounding_fault(summary, text) else None
