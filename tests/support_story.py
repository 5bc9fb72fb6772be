"""A memory to which one thing is said or saved each day."""

from datetime import UTC, datetime, timedelta

import pytest

from uams_hybrid import Memory


class Story:
    def __init__(self, root):
        self.now = datetime(2026, 3, 1, 12, tzinfo=UTC)
        self.memory = Memory.open(root, identity="claude", clock=lambda: self.now)

    def say(self, *texts, role="user", **fields):
        """Capture a session. After the first text, the person and the agent take turns."""
        self.now += timedelta(days=1)
        roles = [role, "assistant", "user", "assistant"]
        when = {"time": self.now.isoformat(), **fields}
        turns = [{"role": one, "text": text, **when} for one, text in zip(roles, texts, strict=False)]
        self.memory.capture(f"session-{self.now:%j}", turns)

    def save(self, text, title=None, **fields):
        self.now += timedelta(days=1)
        return self.memory.write(title or text, text, **fields).entry.entry_id

    def replaced(self, query, **filters):
        return [hit.body for hit in self.memory.search(query, **filters) if hit.replaced_by]


@pytest.fixture
def story(root):
    told = Story(root)
    with told.memory:
        yield told
