"""Three clones do anything in any order, and three things hold after every step.

Text that nobody erased can be had, erased text never returns, and the remote never receives what should
stay at home. Each sentence has a mark of its own, by which it is followed through files.

For a long run: UAMS_TEST_SEEDS=200 UAMS_TEST_STEPS=120 pytest tests/sync/test_three_clones.py
"""

import os
import random
import re
import string
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import drop
from support_sync import all_objects, git, new_root, remote  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import AmbiguousError, RuleError

pytestmark = pytest.mark.slow

FIRST_SEED = int(os.environ.get("UAMS_TEST_FIRST_SEED", 0))
SEEDS = int(os.environ.get("UAMS_TEST_SEEDS", 1))
STEPS = int(os.environ.get("UAMS_TEST_STEPS", 40))
MARK = re.compile(r"mark\d+x")
NAMES = ("plan", "todo", "notes", "草稿")


def marks_in(*texts):
    return {mark for text in texts for mark in MARK.findall(text)}


def text_of(file):
    return file.read_text("utf-8", "replace")


def marks_below(folder, *tops):
    files = (file for top in tops for file in (folder / top).rglob("*") if file.is_file())
    return marks_in(*map(text_of, files))


def stored(clone):
    return marks_below(clone.root, "memory", "sessions", "tasks", "trash", "digests")


def layout(clone):
    """Return which marks lie in which file, for the story of a run that fails."""
    files = (file for top in ("memory", "sessions", "trash") for file in (clone.root / top).rglob("*.*"))
    return {f"{file.name[-16:]}{sorted(marks_in(text_of(file)))}" for file in files}


class World:
    def __init__(self, clones, remote, folder, seed):  # noqa: F811
        self.clones, self.remote, self.folder, self.random = clones, remote, folder, random.Random(seed)
        self.count = 0
        self.kept, self.at_home = set(), set()
        self.unshared = {}  # marks that only their writer has ever had
        self.erased = {clone: set() for clone in clones}  # as far as each has learned
        self.erased_on_remote = set()
        self.exports = []

    def sentence(self, clone):
        self.count += 1
        words = ("".join(self.random.choices(string.ascii_lowercase, k=6)) for _ in range(4))
        self.kept.add(mark := f"mark{self.count}x")
        self.unshared[mark] = clone
        return f"{' '.join(words)} {mark}.\n"

    def pick(self, items):
        items = list(items)
        return self.random.choice(items) if items else None

    def entry(self, clone):
        entries = clone.read(originals=True, include_superseded=True).entries
        return self.pick(sorted((one for one in entries if marks_in(one.body)), key=lambda one: one.body))

    def note(self, clone):
        return self.pick(sorted((clone.root / "memory/global/hand").glob("*.md")))

    def trash(self, clone):
        """Return each deleted id with the marks in what is kept of it."""
        found = {}
        for remains in clone.root.glob("trash/**/*.deleted"):
            entry_id = re.search(r'entryId: "?([\w-]+)', text_of(remains.with_suffix(".md")))[1]
            found.setdefault(entry_id, set()).update(marks_in(text_of(remains)))
        return dict(sorted(found.items(), key=lambda pair: sorted(pair[1])))

    # What a person may do.

    def write(self, clone):
        clone.write("Note", self.sentence(clone))

    def write_privately(self, clone):
        self.at_home |= marks_in(secret := self.sentence(clone))
        self.kept -= marks_in(secret)
        clone.write("Note", f"{self.sentence(clone)}<private>{secret}</private>")

    def supersede(self, clone):
        if (old := self.entry(clone)) and not old.superseded_by:
            # A refused sentence was never kept.
            self.kept -= marks_in(text := self.sentence(clone))
            clone.write("Successor", text, supersedes=[old.entry_id])
            self.kept |= marks_in(text)

    def talk(self, clone):
        said = self.sentence(clone)
        self.at_home |= marks_in(said)
        texts = ("Tidy up the garden shed today", said, "And what about the fence?", "It is painted.")
        turns = [{"role": role, "text": t} for role, t in zip(("user", "assistant") * 2, texts, strict=True)]
        clone.capture(f"session-{self.count}", turns)

    def remember_for_here(self, clone):
        self.at_home |= marks_in(text := self.sentence(clone))
        clone.ump.remember({"kind": "semantic", "body": {"text": text}, "consent": {"exportable": False}})

    def make_by_hand(self, clone):
        """Over whatever has that name: what a person overwrites is not ours to keep."""
        path = f"memory/global/hand/{self.pick(NAMES)}.md"
        if (clone.root / path).exists():
            self.kept -= marks_in(text_of(clone.root / path))
        drop(clone.root, path, self.sentence(clone) + self.sentence(clone))

    def edit(self, clone):
        if (entry := self.entry(clone)) and not (entry.session or entry.ump):
            Path(entry.path).write_text(text_of(Path(entry.path)) + self.sentence(clone), "utf-8")

    def rename(self, clone):
        if (file := self.note(clone)) and not (new := file.with_stem(self.pick(NAMES))).exists():
            file.rename(new)

    def remove_file(self, clone):
        """What was synced from here is kept; the rest we never saw."""
        if (entry := self.entry(clone)) and not entry.session:
            path = Path(entry.path).relative_to(clone.root).as_posix()
            synced = git(clone.root, "ls-tree", "HEAD", "--", path) and git(
                clone.root, "show", f"HEAD:{path}"
            )
            self.kept -= marks_in(entry.body) - marks_in(synced)
            os.unlink(entry.path)

    def delete(self, clone):
        if entry := self.entry(clone):
            clone.delete(entry.entry_id)
            if all(self.unshared.get(mark) is clone for mark in marks_in(entry.body)) and not self.was_sent(
                entry
            ):
                self.at_home |= {f"deleted {mark}" for mark in marks_in(entry.body)}

    def was_sent(self, entry):
        return "/hand/" in entry.path or entry.entry_id in all_objects(self.remote)

    def restore(self, clone):
        if entry_id := self.pick(trash := self.trash(clone)):
            self.at_home -= {f"deleted {mark}" for mark in trash[entry_id]}
            clone.restore(entry_id)

    def erase(self, clone):
        """As a person would: a memory, and then each other one here that still holds some of its text."""
        entry = self.entry(clone)
        doomed = (
            marks_in(entry.body)
            if entry and self.random.random() < 0.7
            else self.pick(self.trash(clone).values())
        )
        while doomed and doomed & stored(clone):
            live = clone.read(originals=True, include_superseded=True).entries
            holders = [*((one.entry_id, marks_in(one.body)) for one in live), *self.trash(clone).items()]
            entry_id = next(entry_id for entry_id, marks in holders if marks & doomed)
            named = set().union(*(marks for other, marks in holders if other == entry_id))
            before = stored(clone)
            clone.delete(entry_id, hard=True)
            assert before != stored(clone) or holders != [
                *(
                    (one.entry_id, marks_in(one.body))
                    for one in clone.read(originals=True, include_superseded=True).entries
                ),
                *self.trash(clone).items(),
            ]
            doomed = (
                doomed
                | (named - stored(clone))
                | next(marks for other, marks in holders if other == entry_id)
            )
        self.kept -= doomed or set()
        self.erased[clone] |= doomed or set()

    def decay(self, clone):
        with Memory.open(clone.root, clock=lambda: datetime.now(UTC) + timedelta(days=900)) as later:
            later.decay(apply=True)

    def export(self, clone):
        self.exports.append(self.folder / f"export-{len(self.exports)}.jsonl")
        clone.export_file(self.exports[-1])
        self.share(marks_in(text_of(self.exports[-1])))

    def import_(self, clone):
        if (path := self.pick(self.exports)) and path.stat().st_size:
            clone.import_files(path)

    def sync(self, clone):
        self.share(marks_below(clone.root, "memory"))
        outcome = clone.sync(self.remote).outcome
        self.erased_on_remote |= self.erased[clone]
        self.erased[clone] |= self.erased_on_remote
        at_home = {mark.removeprefix("deleted ") for mark in self.at_home}
        assert not marks_in(all_objects(self.remote)) & at_home, "the remote received what should stay"
        on_remote = git(self.remote, "archive", git(self.remote, "rev-list", "-1", "--all"))
        assert not marks_in(on_remote) & self.erased_on_remote, "erased text is on the remote"
        return outcome

    def share(self, marks):
        self.unshared = {mark: clone for mark, clone in self.unshared.items() if mark not in marks}

    def check(self):
        have = {clone: stored(clone) for clone in self.clones}
        lost = self.kept - set().union(*have.values()) - self.on_remote_only(have)
        assert not lost
        for clone in self.clones:
            assert not have[clone] & self.erased[clone], "erased text has returned"

    def on_remote_only(self, have):
        """A file that was just removed by hand is in git until the next sync puts it in the trash."""
        is_missing = self.kept - set().union(*have.values())
        return marks_in(all_objects(self.remote)) if is_missing else set()

    def settle(self):
        """Sync until all agree. Then each kept text is shown, if need be after a restore."""
        rounds = ([self.sync(clone) for clone in self.clones] for _ in range(4))
        assert ["up-to-date"] * 3 in rounds
        shown = [self.shown(clone) - self.at_home for clone in self.clones]
        assert shown[0] == shown[1] == shown[2]
        for clone in self.clones:
            assert not marks_below(clone.root, "index") & self.erased_on_remote
        found = set()
        for clone in self.clones:
            found |= self.shown(clone)
            while lacking := [i for i, marks in self.trash(clone).items() if marks & self.kept - found]:
                for file in clone.root.glob("memory/**/*.md"):
                    file.unlink()  # it could be in the way
                clone.restore(lacking[0])
                found |= self.shown(clone)
        lost = self.kept - found
        assert not lost

    def shown(self, clone):
        return marks_in(*(one.body for one in clone.read(originals=True, include_superseded=True).entries))


WEIGHTS = {
    "sync": 9,
    "write": 3,
    "make_by_hand": 3,
    "edit": 4,
    "delete": 3,
    "erase": 3,
    "restore": 2,
    "rename": 2,
    "export": 2,
    "import_": 2,
    "supersede": 2,
    "remove_file": 1,
    "talk": 1,
    "decay": 1,
    "write_privately": 0.5,
    "remember_for_here": 0.5,
}


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_nothing_is_lost_nothing_erased_returns_and_nothing_leaks(new_root, remote, tmp_path, seed):  # noqa: F811
    clones = [new_root(name) for name in ("ada", "bo", "cy")]
    world = World(clones, remote, tmp_path, seed)
    for clone in clones:
        world.make_by_hand(clone)
        world.write(clone)
        world.sync(clone)
    for step in range(STEPS):
        (action,) = world.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        clone = world.pick(clones)
        before = layout(clone)
        # A refusal, such as of a restore whose place is taken, must lose nothing either.
        try:
            with suppress(RuleError, AmbiguousError):
                getattr(world, action)(clone)
        finally:
            after = layout(clone)
            print(step, action, clone.root.parent.name, "-", *before - after, "+", *after - before)
        world.check()
    world.settle()
