"""Any order of changes leaves the store agreeing with a simple model of it."""

import shutil
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import log2
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support_windows import delete_index

from uams_hybrid import Memory
from uams_hybrid.errors import UamsError

pytestmark = pytest.mark.slow

picks = st.integers(0, 99)
subjects = st.sampled_from([None, "db", "port"])


@dataclass
class Note:
    body: str
    subject: str | None
    supersedes: set[str]
    touched: int  # the day of its last change
    state: str = "active"  # or "archived"
    deleted: bool = False
    erased: bool = False
    superseded: bool = False
    tier: str = "hot"
    restores: int = 0  # each counts as a use
    last_used: int = 0

    @property
    def is_current(self):
        return self.state == "active" and not (self.deleted or self.superseded)


@seed(20260508)
class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.day, self.words = 0, 0
        self.notes = {}
        Memory.init(self.folder / "root", forwarders=False)
        self.memory = Memory.open(self.folder / "root", clock=self.clock)
        self.memory.register_project(self.folder, project_id="app")

    def clock(self):
        return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=self.day)

    def teardown(self):
        self.memory.close()
        shutil.rmtree(self.folder)

    def pick(self, number):
        return list(self.notes.items())[number % len(self.notes)]

    def new_body(self):
        self.words += 1
        return f"note 笔记 word{self.words}"

    def is_taken(self, subject, but=None):
        return subject and any(
            n.is_current and n.subject == subject and n is not but for n in self.notes.values()
        )

    def attempt(self, is_allowed, action):
        if is_allowed:
            return action()
        with pytest.raises(UamsError):
            action()
        return None

    def save(self, subject, is_allowed, supersedes=()):
        body = self.new_body()
        options = {"subject": subject, "supersedes": supersedes, "project_id": "app"}
        if saved := self.attempt(is_allowed, lambda: self.memory.write("T", body, **options)):
            self.notes[saved.entry_id] = Note(body, subject, set(supersedes), self.day)
        return saved

    @initialize()
    def start(self):
        for subject in ("db", None):
            self.save(subject, True)

    @rule(subject=subjects)
    def write(self, subject):
        self.save(subject, not self.is_taken(subject))

    @rule(number=picks)
    def supersede(self, number):
        entry_id, note = self.pick(number)
        if not note.superseded and self.save(note.subject, note.is_current, [entry_id]):
            note.superseded = True

    @rule(number=picks)
    def archive(self, number):
        entry_id, note = self.pick(number)
        if self.attempt(note.state == "active" and not note.deleted, lambda: self.memory.archive(entry_id)):
            note.state, note.touched = "archived", self.day

    @rule(number=picks, hard=st.booleans())
    def delete(self, number, hard):
        entry_id, note = self.pick(number)
        if self.attempt(hard or not note.deleted, lambda: self.memory.delete(entry_id, hard=hard)):
            note.deleted, note.erased = True, hard

    @rule(number=picks)
    def restore(self, number):
        entry_id, note = self.pick(number)
        is_archived = note.state == "archived"
        if note.deleted:
            outcome, returns = not note.erased and "undeleted", not (is_archived or note.superseded)
        elif is_archived or note.superseded:
            outcome, returns = "unarchived" if is_archived else "reinstated", is_archived != note.superseded
        else:
            outcome, returns = note.tier != "hot" and "rewarmed", False
        is_allowed = outcome and not (returns and self.is_taken(note.subject, but=note))
        if restored := self.attempt(is_allowed, lambda: self.memory.restore(entry_id, both=True)):
            assert restored.outcome == outcome
            if outcome == "undeleted":
                note.deleted = False
                # A successor's own file still names what it superseded.
                for old_id in note.supersedes:
                    self.notes[old_id].superseded = True
            elif outcome == "unarchived":
                note.state, note.touched = "active", self.day
            elif outcome == "reinstated":
                note.superseded = False
                for other in self.notes.values():
                    other.supersedes -= set() if other.deleted else {entry_id}
            else:
                note.tier, note.last_used = "hot", self.day
                note.restores += 1

    @rule(days=st.sampled_from([0, 100, 400]))
    def decay(self, days):
        self.day += days
        self.memory.decay(apply=True)
        assert self.memory.decay().digests == ()
        for note in self.notes.values():
            half_lives = (self.day - max(note.touched, note.last_used)) / (90 * (1 + log2(1 + note.restores)))
            if note.is_current:
                note.tier = "cold" if half_lives > 3 else "warm" if half_lives > 1 else "hot"
            elif note.deleted:
                note.tier = "hot"

    @rule(number=picks)
    def edit_by_hand(self, number):
        entry_id, note = self.pick(number)
        if not note.deleted:
            file, body = Path(self.memory.origin(entry_id).path), self.new_body()
            file.write_bytes(file.read_bytes().replace(note.body.encode(), body.encode()))
            note.body, note.tier = body, "hot"

    @rule(from_nothing=st.booleans())
    def rebuild(self, from_nothing):
        if from_nothing:
            delete_index(self.folder / "root")
        else:
            self.memory.index(rebuild=True)

    @invariant()
    def agrees_with_the_model(self):
        current = {
            entry_id: (note.body, note.tier) for entry_id, note in self.notes.items() if note.is_current
        }
        kept = {entry_id for entry_id, note in self.notes.items() if not note.deleted}
        # Read-only, so that looking does not count as use.
        with Memory.open(self.folder / "root", read_only=True, clock=self.clock) as view:
            for entries in (
                view.read(project_id="app", originals=True).entries,
                view.search("笔记", project_id="app", limit=99),
            ):
                assert {entry.entry_id: (entry.body, entry.tier) for entry in entries} == current
            shown = [
                id_
                for entry in view.read(project_id="app").entries
                for id_ in entry.covers or [entry.entry_id]
            ]
            assert sorted(shown) == sorted(current)
            everything = view.read(project_id="app", include_archived=True, include_superseded=True)
            assert {entry.entry_id for entry in everything.entries} == kept
            assert view.health().issues == ()


TestStore = Store.TestCase
TestStore.settings = settings(
    max_examples=4,
    stateful_step_count=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
