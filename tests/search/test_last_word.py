"""A later statement that updates an earlier one comes first, and the earlier is named as replaced."""

from datetime import UTC, datetime, timedelta

import pytest

from uams_hybrid import Memory
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.search.last_word import last_word

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


class Story:
    """Says and saves one thing a day."""

    def __init__(self, root):
        self.now = START
        self.memory = Memory.open(root, identity="claude", clock=lambda: self.now)

    def say(self, text, role="user", **fields):
        self.now += timedelta(days=1)
        turn = {"role": role, "text": text, "time": self.now.isoformat(), **fields}
        self.memory.capture(f"session-{self.now:%j}", [turn])

    def save(self, text, **fields):
        self.now += timedelta(days=1)
        return self.memory.write(text, text, **fields).entry.entry_id

    def last_word_on(self, sentence):
        entry = next(one for one in self.memory.search(sentence) if sentence in one.body)

        def read(view):
            selection = select(view.catalog, Criteria(), self.now)
            return last_word(view, selection, view.find(entry.entry_id)[0], sentence)

        found = self.memory.context.read(read)
        return found and found[1]


@pytest.fixture
def story(root):
    told = Story(root)
    with told.memory:
        yield told


def test_a_chain_of_updates_is_followed_to_its_end(story):
    story.say("fyi the preview site is on port 7001")
    story.say("we moved the preview site to 7002 btw")
    story.say("Done. I moved it from 7002 to 7003 in the preview config.", "assistant")
    assert "7003" in story.last_word_on("fyi the preview site is on port 7001")
    assert story.last_word_on("I moved it from 7002 to 7003 in the preview config.") is None
