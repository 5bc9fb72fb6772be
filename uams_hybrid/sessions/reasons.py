"""Why a memory was handed over. A reason is kept as a code, which holds no word of a memory or a prompt."""

from __future__ import annotations

from collections.abc import Sequence

MATCH, NAMED, THREAD, REPLACES = "match", "named", "thread", "replaces"  # the last is followed by an id
RULE, DOUBTFUL_RULE = OF_RULES = ("rule", "doubtful-rule")
FIX, FILE = "fix", "file"
PREFERENCE, DECISION, HANDOFF, OTHER_WORK, TASK = "preference", "decision", "handoff", "other-work", "task"
CHANGE, PINNED, CONFLICT = "change", "pinned", "conflict"

_WORDS = {
    MATCH: "it fits the prompt",
    NAMED: "the prompt names its title",
    THREAD: "part of an earlier talk on this matter",
    REPLACES: "replaces",
    RULE: "a standing rule",
    DOUBTFUL_RULE: "perhaps a rule",
    FIX: "the fix for this error",
    FILE: "a rule on this file",
    PREFERENCE: "a current preference",
    DECISION: "a current decision",
    HANDOFF: "where the work stood",
    OTHER_WORK: "unfinished work elsewhere",
    TASK: "an open task",
    CHANGE: "it changes an earlier decision or rule",
    PINNED: "pinned",
    CONFLICT: "one side of an open conflict",
}


def in_words(code: str, shared: Sequence[str]) -> str:
    """`shared` are the words that the memory has in common with the prompt."""
    name, _, other = code.partition(" ")
    said = f"{_WORDS.get(name, 'no reason was recorded')} {other[:8]}".strip()
    if not shared or name in (FIX, REPLACES):
        return said
    shares = f"shares: {', '.join(shared)}"
    return shares if name in (MATCH, THREAD) else f"{said}; {shares}"
