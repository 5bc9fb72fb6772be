"""An index that has followed many changes, against one built afresh from the same files."""

import json
import random
import shutil
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from uams_hybrid import Memory

from .children import PATIENCE_SECONDS, apart, require
from .ledger import bundled, new_word, text_of

MOST_RECALL_GAP = 0.005
_CHANGES_BETWEEN_LOOKS = 100
_NOW = datetime(2026, 1, 1, tzinfo=UTC)


def compare_after_churn(folder: Path, chance: random.Random, changes: int) -> dict[str, Any]:
    return apart(partial(_compare, folder, chance, changes), PATIENCE_SECONDS + changes)


def _compare(folder: Path, chance: random.Random, changes: int) -> dict[str, Any]:
    root = folder / "root"
    Memory.init(root)
    source = folder / "bundled.jsonl"
    lines = (memory | {"store": None} for memory in bundled("memories.jsonl"))
    source.write_text("\n".join(map(json.dumps, lines)))
    memory = Memory.open(root, clock=lambda: _NOW)
    memory.import_files(source, is_global=True)
    churn = Churn(memory, chance)
    gaps, recalls = [], []
    for done in range(1, changes + 1):
        churn.step()
        if done % _CHANGES_BETWEEN_LOOKS == 0 or done == changes:
            incremental, rebuilt = _both(root, folder / "copy")
            recalls.append(_recall(rebuilt))
            gaps.append(abs(_recall(incremental) - recalls[-1]))
    require(max(gaps) <= MOST_RECALL_GAP, f"R@10 differs from a rebuilt index's by {gaps}")

    # Deletions alone bring a compaction about; what is added later leaves it as clean as it is.
    build = (root / "index" / "CURRENT").read_text()
    passing = [root / "memory" / f"passing-{number}.md" for number in range(300)]
    for path in passing:
        path.write_text(text_of(new_word(chance)), "utf-8")
    memory.search("anything")
    for path in passing[1:]:
        path.unlink()
    for _ in range(2):
        memory.search("anything")
    require((root / "index" / "CURRENT").read_text() != build, "the index was not compacted")
    for _ in range(10):
        churn.write()
    incremental, rebuilt = _both(root, folder / "copy")
    differing = [question for question in rebuilt if incremental[question] != rebuilt[question]]
    require(not differing, f"a compacted index answers these otherwise than a rebuilt one: {differing}")
    return {
        "changes": changes,
        "comparisons": len(gaps),
        "questions": len(rebuilt),
        "lowest R@10": round(min(recalls), 4),
        "widest gap": round(max(gaps), 4),
    }


class Churn:
    """Changes the memories that the questions ask for only in ways that leave them the answer."""

    def __init__(self, memory: Memory, chance: random.Random) -> None:
        self._memory, self._chance = memory, chance
        self._asked_for = sorted(memory.read().entries, key=lambda entry: entry.external_id or "")
        self._written: list[str] = []
        self._by_hand = [memory.root / "memory" / f"by-hand-{number}.md" for number in range(20)]

    def step(self) -> None:
        steps = (self.write, self._supersede, self._delete, self._pin, self._delete_and_restore, self._edit)
        self._chance.choice(steps)()

    def write(self, supersedes: tuple[str, ...] = ()) -> None:
        text = text_of(new_word(self._chance))
        self._written.append(self._memory.write("Note", text, supersedes=supersedes).entry_id)

    def _supersede(self) -> None:
        self.write((self._written.pop(),) if self._written else ())

    def _delete(self) -> None:
        if self._written:
            self._memory.delete(self._written.pop(0))

    def _pin(self) -> None:
        entry_id = self._chance.choice(self._asked_for).entry_id
        self._memory.pin(entry_id)
        self._memory.unpin(entry_id)

    def _delete_and_restore(self) -> None:
        entry_id = self._chance.choice(self._asked_for).entry_id
        self._memory.delete(entry_id)
        self._memory.restore(entry_id)

    def _edit(self) -> None:
        self._chance.choice(self._by_hand).write_text(text_of(new_word(self._chance)), "utf-8")


Answers = dict[str, list[tuple[str | None, str, float]]]  # by question: external id, id and score


def _both(root: Path, copy: Path) -> tuple[Answers, Answers]:
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(root, copy, ignore=shutil.ignore_patterns("index"))
    (memories, incremental), (rebuilt_memories, rebuilt) = _contents(root), _contents(copy)
    require(memories == rebuilt_memories, "a rebuilt index holds other memories")
    return incremental, rebuilt


def _contents(root: Path) -> tuple[dict[str, Any], Answers]:
    with Memory.open(root, read_only=True, clock=lambda: _NOW) as memory:
        entries = memory.read(originals=True, include_superseded=True).entries
        memories = {e.entry_id: e.to_json() | {"path": Path(e.path).relative_to(root)} for e in entries}
        hits = {q["text"]: memory.search(q["text"], limit=10) for q in bundled("questions.jsonl")}
    return memories, {text: [(h.external_id, h.entry_id, h.score) for h in hits[text]] for text in hits}


def _recall(answers: Answers) -> float:
    return mean(
        len({hit[0] for hit in answers[question["text"]]}.intersection(relevant)) / len(relevant)
        for question in bundled("questions.jsonl")
        if (relevant := question["relevant"])
    )
