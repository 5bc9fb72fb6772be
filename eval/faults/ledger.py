"""What a root should hold, and a look at what it does. Each memory is known by a word that only it has."""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid import Memory
from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.sessions import LEARNED_FROM
from uams_hybrid.times import utc_now

from .children import apart, require

BUNDLED = Path(__file__).resolve().parents[1] / "bundled"
BASE = "manuals"

CURRENT, SUPERSEDED, COOLED, CLAIMED, DELETED = "current", "superseded", "cooled", "claimed", "deleted"
# A word starts with the kind of its memory.
NOTE, OLD, TURN, TASK, DOCUMENT = "note", "old", "turn", "task", "doc"
_WORD = rf"\b(?:{NOTE}|{OLD}|{TURN}|{TASK}|{DOCUMENT})\d{{12}}\b"

States = dict[str, str | None]  # by word; None if it is not there


def bundled(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (BUNDLED / name).read_bytes().splitlines()]


_TEXTS = [memory["text"].strip() for memory in bundled("memories.jsonl") if "\n" not in memory["text"]]


def new_word(chance: random.Random, kind: str = NOTE) -> str:
    return f"{kind}{chance.randrange(10**12):012}"


def text_of(word: str) -> str:
    """English and Chinese sentences between the word and an end that a torn text would lack."""
    texts = _TEXTS[word.startswith(TURN) :: 2]  # an erasure would cut a note's sentences out of turns
    return f"{word} {' '.join(random.Random(word).sample(texts, 2))} The end."


def word_in(text: str) -> str:
    found = re.search(_WORD, text)
    require(found, f"a memory that nobody wrote: {text[:80]!r}")
    return found[0] if found else ""


def new_root(root: Path, chance: random.Random, notes: int) -> States:
    """Make a root with notes that a person dropped into it, and index them."""
    words = [new_word(chance) for _ in range(notes)]

    def fill() -> None:
        Memory.init(root)
        for word in words:
            (root / "memory" / f"{word}.md").write_text(text_of(word), "utf-8")
        with Memory.open(root) as memory:
            memory.index()

    apart(fill)
    return dict.fromkeys(words, CURRENT)


class Seen(NamedTuple):
    states: States
    ids: dict[str, str]


def look(root: Path, searched: Iterable[str] = (), clock: Callable[[], datetime] = utc_now) -> Seen:
    """Return what the root holds, after checking that each memory is whole and is there once."""
    seen = Seen({}, {})
    with Memory.open(root, read_only=True, clock=clock) as memory:
        claimed = {task.entry_id for task in memory.tasks.list(status=CLAIMED).tasks}
        for entry in memory.read(originals=True, include_superseded=True).entries:
            if _is_learned(entry):
                continue
            state = SUPERSEDED if entry.superseded_by else COOLED if entry.tier != "hot" else CURRENT
            word = _add(seen, entry.body, CLAIMED if entry.entry_id in claimed else state)
            seen.ids[word] = entry.entry_id
        if (root / "kb" / BASE).exists():
            for document in memory.kb.list_files(BASE, limit=100).files:
                _add(seen, memory.kb.get_file(BASE, document.file).text, CURRENT)
        for word in searched:
            hits = memory.search(word, kb=BASE if word.startswith(DOCUMENT) else ())
            found = sum(word in hit.body and not _is_learned(hit) for hit in hits)
            held = seen.states.get(word)
            require(found == (held not in (None, SUPERSEDED)), f"{word} is {held}, and has {found} hits")
        issues = memory.health().issues
    require(not issues, f"health says {issues}")
    _compare_with_files(root, seen.states)
    return seen


def require_states(seen: States, expected: States, *unacknowledged: States) -> None:
    """Each word must be as `expected`, or as a change that nobody acknowledged would have it."""
    for word in sorted(seen.keys() | expected.keys()):
        allowed = {expected.get(word), *(change[word] for change in unacknowledged if word in change)}
        require(seen.get(word) in allowed, f"{word} is {seen.get(word)}, and should be {allowed}")


def require_holding(root: Path, expected: States) -> None:
    require_states(apart(lambda: look(root, list(expected)[-5:])).states, expected)


def require_erased(root: Path, word: str) -> None:
    """Git's history is the documented exception."""
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    holding = [str(path) for path in files if word.encode() in path.read_bytes()]
    require(not holding, f"{word} was erased, but is in {holding}")


def _is_learned(entry: Entry) -> bool:
    """Hooks save a sentence of a prompt once more if it sounds like a rule."""
    return (entry.source or "").startswith(LEARNED_FROM)


def _add(seen: Seen, text: str, state: str) -> str:
    word = word_in(text)
    require(text.strip().endswith(text_of(word)), f"{word} is not whole: {text!r}")
    require(word not in seen.states, f"{word} is there twice")
    seen.states[word] = state
    return word


def _compare_with_files(root: Path, states: States) -> None:
    """Read the files without the product's help, and add what lies in the trash."""

    def words_in(*patterns: str) -> Counter[str]:
        texts = (path.read_text("utf-8") for pattern in patterns for path in root.glob(pattern))
        return Counter(w for text in texts for w in set(re.findall(_WORD, text)) if text_of(w) in text)

    in_files = words_in("memory/**/*.md", "sessions/**/*.md", "tasks/**/*.md", f"kb/{BASE}/*.md")
    differing = sorted(word for word in in_files.keys() | states.keys() if in_files[word] != (word in states))
    require(not differing, f"the files and the index disagree on {differing[:5]}")
    states |= dict.fromkeys(words_in("trash/**/*.deleted").keys() - states.keys(), DELETED)
