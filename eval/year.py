"""A root as a year of daily work leaves it: long captured sessions and many notes, all in one project.

python eval/year.py FOLDER [SET...] [--years N]
"""

import argparse
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from uams_hybrid import Memory
from uams_hybrid.entry import Entry, title_from
from uams_hybrid.sessions import capture
from uams_hybrid.sessions.turns import ASSISTANT, LIMITS, USER, Turn, Utterance, role_and_text
from uams_hybrid.store.entries import derived_id, entry_path, render_entry
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import PROJECT_ACTIVE

BUNDLED = Path(__file__).resolve().parent / "bundled"
SESSIONS, TURNS, NOTES = 1_000, 40, 2_000
NOTE_TYPES = ("note", "note", "note", "note", "decision", "architecture", "bug", "build")
SEED = 7


class Year:
    """The sets' turns make the sessions, and their other texts the notes."""

    def __init__(self, sets: list[Path]) -> None:
        lines = [line for folder in sets for line in (folder / "memories.jsonl").read_bytes().splitlines()]
        texts = [role_and_text(json.loads(line)["text"]) for line in lines]
        self._notes = [text for role, text in texts if not role] or [text for _, text in texts]
        self._said = [(role, text) for role, text in texts if role] or [
            ((USER, ASSISTANT)[number % 2], text) for number, text in enumerate(self._notes)
        ]
        self._chance = random.Random(SEED)

    def turns(self, count: int, start: datetime) -> list[Turn]:
        """Return a stretch of a real conversation, at a turn in every ten seconds."""
        times = (start + timedelta(seconds=10 * number) for number in range(count))
        return [
            {"role": role, "text": text[: LIMITS[role]], "time": time.isoformat(), "key": str(time)}
            for time, (role, text) in zip(times, self._stretch(), strict=False)
        ]

    def write(self, folder: Path, years: float) -> Path:
        """Make `root`, not yet indexed, and its project's folder `project` in `folder`. Return the root."""
        path, project = folder / "root", folder / "project"
        (project / ".git").mkdir(parents=True)
        Memory.init(path)
        with Memory.open(path) as memory:
            memory.capture("first", [{"role": USER, "text": "Hello"}], project_path=project)
        (sessions,) = path.glob("sessions/projects/*/active")
        root, now = Root(path), datetime.now(UTC)
        for number in range(count := round(SESSIONS * years)):
            start = now - timedelta(days=365) * (1 - number / count)
            turns = self.turns(TURNS, start)
            capture.append(root, sessions.relative_to(path).as_posix(), "claude", f"day {number}", turns, 60)
        for _ in range(round(NOTES * years)):
            body, kind = " ".join(self._chance.sample(self._notes, 2)), self._chance.choice(NOTE_TYPES)
            time = now - timedelta(days=365) * self._chance.random()
            write_note(
                path, body, time, layer=PROJECT_ACTIVE, project_id=sessions.parent.name, memory_type=kind
            )
        return path

    def _stretch(self) -> Iterator[Utterance]:
        at = self._chance.randrange(len(self._said))
        while True:
            role, text = self._said[(at := at + 1) % len(self._said)]
            # The sets have fewer turns than a year, and equal texts would flatter any cache.
            is_prose = role in (USER, ASSISTANT)
            yield role, f"{text}\n(#{self._chance.randrange(10**6)})" if is_prose else text


def write_note(root: Path, body: str, time: datetime, **fields: Any) -> str:
    """Write an entry's file without the checks and the fsync of `uams write`. Return its id."""
    entry_id = derived_id(body, time.isoformat())
    known = {"title": title_from(body), "source": "user", "confidence": "confirmed", **fields}
    note = Entry(entry_id=entry_id, body=body, created_at=time, updated_at=time, **known)
    file = root / entry_path(note, for_kit=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(render_entry(note, for_kit=False))
    return entry_id


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", type=Path, default=[BUNDLED], metavar="SET")
    parser.add_argument("--years", type=float, default=1, help="the size; the times always span one year")
    arguments = parser.parse_args()
    print(Year(arguments.sets).write(arguments.folder.resolve(), arguments.years))
