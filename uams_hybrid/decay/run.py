"""Carrying out a decay plan, one whole digest at a time."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from uams_hybrid.answers import endpoint
from uams_hybrid.decay.plan import Change, Plan, is_unchanged, make_plan
from uams_hybrid.decay.rewording import Rewording
from uams_hybrid.decay.summarizer import shorten, summarize
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.govern.digest_files import read_digest, save_digests
from uams_hybrid.govern.editor import Editor
from uams_hybrid.index.index import Index
from uams_hybrid.index.view import View
from uams_hybrid.progress import Progress
from uams_hybrid.result import Result
from uams_hybrid.store import digests
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import COLD, HOT, WARM

_SHARES = {WARM: 0.5, COLD: 0.25}
# The lock is released between batches, so that other agents can write during a long run.
_BATCH = 50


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


def preview(root: Root, index: Index, now: datetime) -> DecayResult:
    return _result(root, _plan(root, index, now), None, applied=False)


def apply(editor: Editor, progress: Progress) -> DecayResult:
    run = f"run-{editor.now:%Y%m%d}-{os.urandom(3).hex()}"
    with editor.attempt("decay"):
        editor.root.require_authoritative()
        model = endpoint.configured(editor.root, endpoint.DECAY)
        rewording = Rewording(model) if model else None
        plan = _plan(editor.root, editor.index, editor.now)
        for start in range(0, len(plan.changes), _BATCH):
            progress("Summarizing", start, len(plan.changes))
            batch = [
                (change, _summaries(change, rewording)) for change in plan.changes[start : start + _BATCH]
            ]
            with editor.root.changing():
                save_digests(
                    editor, editor.index.read(partial(_rewritten, editor.root, batch, run), scan_files=False)
                )
                editor.log(
                    *(editor.event("decay", "accepted", entry_id=c.digest_id, reason=run) for c, _ in batch)
                )
    warnings = (*editor.warnings, *(rewording.warnings if rewording else ()))
    return _result(editor.root, plan, run, applied=True, warnings=warnings)


def _plan(root: Root, index: Index, now: datetime) -> Plan:
    return index.read(lambda view: make_plan(view, root.decay, now), scan_files=True, patient=True)


def _summaries(change: Change, rewording: Rewording | None) -> list[tuple[Entry, str]]:
    if not change.added:
        return []
    if change.tier == WARM and change.added[0].session is None:
        kept = [shorten(entry.body) for entry in change.added]
    else:
        kept = summarize([text_of(entry) for entry in change.added], _SHARES[change.tier])
    lines = zip(change.added, kept, strict=True)
    return [(entry, rewording.line(text_of(entry), line) if rewording else line) for entry, line in lines]


def _rewritten(
    root: Root, batch: list[tuple[Change, list[tuple[Entry, str]]]], run: str, view: View
) -> dict[str, str | None]:
    texts = {}
    for change, summaries in batch:
        text = read_digest(root, change.path)
        before = digests.parse(text) if text else None
        present = {(line.entry_id, line.key) for line in before.lines} - change.dropped if before else set()
        # The plan was made without the lock: a memory may since have been erased, or cooled.
        lines = [
            digests.render_line(line, entry.created_at, entry.path, change.path)
            for entry, kept in summaries
            if is_unchanged(view, entry)
            and (line := digests.new_line(entry.entry_id, entry.body, run, kept))[:2] not in present
        ]
        head = digests.render_head(change.digest_id, change.tier, change.period, change.topic)
        texts[change.path] = digests.changed(text if text and before else head, _among(change.dropped), lines)
    return texts


def _among(dropped: set[tuple[str, str]]) -> Callable[[digests.Line], bool]:
    return lambda line: (line.entry_id, line.key) in dropped


def _result(
    root: Root, plan: Plan, run: str | None, *, applied: bool, warnings: tuple[str, ...] = ()
) -> DecayResult:
    counts = Counter(plan.tiers.values())
    cooled = sum(len(change.added) for change in plan.changes)
    changes = tuple(
        DigestChange(
            c.digest_id, c.tier, c.period, c.topic, len(c.added), len(c.dropped), str(root.path / c.path)
        )
        for c in plan.changes
    )
    return DecayResult(
        "applied" if applied else "preview",
        run if cooled else None,
        counts[HOT],
        counts[WARM],
        counts[COLD],
        cooled,
        plan.rewarmed,
        changes,
        warnings,
    )
