"""Retention, tiers and digests, and undoing them."""

# ruff: noqa: F811

import math
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import pytest
from support import bodies, configure, json_lines, snapshot
from support_clock import clock, memory  # noqa: F401
from support_windows import delete_index

from uams_hybrid import Entry, Memory
from uams_hybrid.config import DecaySettings
from uams_hybrid.decay import run
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError
from uams_hybrid.search.signals import retention
from uams_hybrid.store import usage
from uams_hybrid.store.usage import Use

START = datetime(2024, 1, 10, 12, tzinfo=UTC)
FILLER = "We talked it over at some length and everyone had something to say about it. "
LONG = f"{FILLER * 3}Do not run `make reset` on db-07; it fails with E1042. {FILLER * 3}"
WARM_DAY, COLD_DAY = 100, 400


def tier_of(memory, entry_id):
    return next(entry.tier for entry in memory.read(originals=True).entries if entry.entry_id == entry_id)


def stored(root):
    return {top: snapshot(root / top) for top in ("memory", "sessions", "digests")}


def chat(memory, tmp_path, turns):
    records = [
        {"id": n, "text": text, "session": "s1", "time": START.isoformat()} for n, text in enumerate(turns)
    ]
    memory.import_files(json_lines(tmp_path / "chat.jsonl", records))
    return [entry.entry_id for entry in memory.read(originals=True).entries if entry.session]


@pytest.mark.parametrize(
    ("fields", "use", "days", "expected"),
    [
        ({}, Use(), 90, 0.5),
        ({}, Use(), -5, 1.0),
        ({"memory_type": "architecture"}, Use(), 730, 0.25),
        ({"session": "s"}, Use(), 90, 0.125),
        ({}, Use(1.0, START.timestamp()), 180, 0.5),
        ({}, Use(1.0, START.timestamp() + 86_400 * 500), 500, 1.0),
        ({"pinned": True}, Use(), 9999, 1.0),
        ({"memory_type": "preference"}, Use(), 9999, 1.0),
        ({"memory_type": "decision"}, Use(), 9999, 1.0),
        ({"memory_type": "decision", "superseded_by": ("x",)}, Use(), 90, 0.5),
    ],
)
def test_retention(fields, use, days, expected):
    entry = Entry(entry_id="e", title="T", body="B", created_at=START, updated_at=START, **fields)
    assert math.isclose(retention(entry, use, START + timedelta(days), DecaySettings().half_lives), expected)


def test_a_note_goes_warm_and_then_cold_and_its_file_never_changes(root, memory, clock):
    entry = memory.write("Reset", LONG, tags=["Database"]).entry
    original = snapshot(root / "memory")
    assert (memory.decay(apply=True).hot, memory.decay().digests) == (1, ())

    clock.day = WARM_DAY
    assert (memory.decay().warm, tier_of(memory, entry.entry_id)) == (1, "hot"), "a preview changes nothing"
    memory.decay(apply=True)
    (warm,) = memory.read().entries
    assert (warm.entry_id, warm.tier) == (entry.entry_id, "warm")
    assert "Do not run `make reset` on db-07" in warm.body
    assert len(warm.body) < len(LONG) / 2

    clock.day = COLD_DAY
    memory.decay(apply=True)
    (digest,) = memory.read().entries
    assert (digest.tier, digest.covers, digest.title) == ("cold", (entry.entry_id,), "2024-01 · database")
    assert memory.get(digest.entry_id[:8]) == digest
    (link,) = re.findall(r"\]\((.*?)\)", Path(digest.path).read_text("utf-8"))
    assert (Path(digest.path).parent / unquote(link)).resolve() == Path(entry.path)

    (hit,) = memory.search("what fails with E1042?")
    assert (hit.entry_id, hit.body, hit.tier, hit.digest_id) == (
        entry.entry_id,
        LONG,
        "cold",
        digest.entry_id,
    )
    assert snapshot(root / "memory") == original


def test_a_second_run_changes_nothing_and_deleting_the_index_loses_no_tier(root, memory, clock, tmp_path):
    chat(memory, tmp_path, ["Ann: I moved to Lisbon in 2019.", "Bo: Lovely!"])
    for number in range(12):
        memory.write(f"备份{number}", f"第{number}号数据库每天凌晨三点备份，不要在白天执行。")
    clock.day = COLD_DAY
    assert memory.decay(apply=True).cooled == 14
    before, shown = stored(root), memory.read()
    again = memory.decay(apply=True)
    assert (again.digests, again.run_id, stored(root)) == ((), None, before)
    memory.close()
    delete_index(root)
    assert memory.read() == shown
    assert shown.count <= 3


def test_pins_preferences_and_decisions_never_fade(root, memory, clock):
    pinned = memory.write("Pinned", "One.").entry
    unpinned = Path(pinned.path).read_bytes()
    memory.pin(pinned.entry_id)
    for kind in ("preference", "decision"):
        memory.write(kind, kind, memory_type=kind, subject=kind)
    clock.day = 9999
    assert memory.decay(apply=True).hot == 3
    memory.unpin(pinned.entry_id)
    assert Path(pinned.path).read_bytes() == unpinned
    assert memory.decay(apply=True).cold == 1
    memory.pin(pinned.entry_id)
    assert "One." in bodies(memory.read())
    assert (memory.stats().hot, memory.stats().pinned) == (3, 1)


def test_opening_and_feedback_count_as_use_and_being_listed_counts_little(root, memory, clock):
    ids = {
        name: memory.write(name, f"note {name}").entry_id
        for name in ("opened", "followed", "ignored", "listed")
    }
    clock.day = COLD_DAY
    memory.decay(apply=True)
    memory.get(ids["opened"])
    memory.feedback(ids["followed"])
    memory.feedback(ids["ignored"], "ignored")
    for _ in range(5):
        memory.search("listed")
    memory.index(rebuild=True)
    assert memory.decay(apply=True).rewarmed == 2
    assert [tier_of(memory, entry_id) for entry_id in ids.values()] == ["hot", "hot", "cold", "cold"]
    assert math.isclose(usage.read(root)[ids["listed"]].weight, 0.1)
    with pytest.raises(InvalidInputError, match="followed"):
        memory.feedback(ids["opened"], "great")


def test_being_handed_over_is_use_but_makes_nothing_immortal(memory, clock):
    names = ("reminded", "briefed", "ignored", "forgiven", "unused")
    ids = {name: memory.write(name, f"About {name}.").entry_id for name in names}
    memory.feedback(ids["ignored"], "ignored")
    memory.feedback(ids["forgiven"], "contradicted")

    def tiers_after(days, *, handed_over):
        for clock.day in days if handed_over else ():
            memory.context.note_use(usage.BRIEFED, [ids["briefed"]])
            memory.context.note_use(
                usage.REMINDED, [ids[name] for name in ("reminded", "ignored", "forgiven")]
            )
        clock.day = days[-1]
        memory.decay(apply=True)
        return " ".join(tier_of(memory, ids[name]) for name in names)

    assert tiers_after(range(7, 120, 7), handed_over=True) == "hot hot warm warm warm"
    memory.feedback(ids["forgiven"], "followed")
    assert tiers_after(range(126, 1000, 7), handed_over=True) == "hot cold cold hot cold"
    assert tiers_after([2000], handed_over=False) == "cold cold cold cold cold"


def test_the_log_of_hand_overs_stops_growing(root):
    ids = [f"{number:036}" for number in range(40)]
    for day in range(300):
        usage.record(root, usage.REMINDED, ids if day else ["once"], START + timedelta(day))
    (log,) = (root / "usage").iterdir()
    assert log.stat().st_size < 70_000
    uses = usage.read(root)
    assert (uses["once"].last, uses[ids[0]].last) == (START.timestamp(), (START + timedelta(299)).timestamp())


def test_the_successor_of_a_pinned_memory_is_pinned(memory):
    old, plain = (memory.write("Port", f"The port is {port}.").entry_id for port in (1, 2))
    memory.pin(old)
    new = memory.write("Port", "The port is 3.", supersedes=[old]).entry_id
    other = memory.write("Port", "The port is 4.", supersedes=[plain]).entry_id
    assert (memory.get(new).pinned, memory.get(other).pinned) == (True, False)
    memory.resolve(new, other, keep=other)
    memory.ump.revise({"id": other, "patch": {"body": {"text": "The port is 5."}}})
    assert [(entry.body, entry.pinned) for entry in memory.read().entries] == [("The port is 5.", True)]


def test_each_cold_note_leaves_its_gist(memory, clock):
    facts = [f"The {thing} service is restarted by the night shift." for thing in ("mail", "cart", "search")]
    facts += ["备份在凌晨三点执行，由小王负责。", "The mail service is restarted by hand."]
    for fact in [*facts, LONG]:
        memory.write(fact[:60] if fact in facts else "Reset", fact, tags=["ops"])
    clock.day = COLD_DAY
    memory.decay(apply=True)
    (digest,) = memory.read().entries
    (rest,) = set(digest.body.splitlines()) - set(facts)
    assert len(digest.body.splitlines()) == len(facts) + 1
    assert "Do not run `make reset`" in rest and len(rest) < len(LONG) / 3


def test_a_read_only_view_logs_no_use(root, memory):
    entry_id = memory.write("T", "Body.").entry_id
    with Memory.open(root, read_only=True) as view:
        view.get(entry_id)
        view.search("body")
    assert not (root / "usage").exists()


def test_retention_breaks_a_tie_but_an_old_exact_answer_still_wins(memory, clock):
    used = memory.write("Port", "the service port was opened for alpha").entry_id
    exact = memory.write("Port", "the billing service port is 8443").entry_id
    clock.day = 1000
    newer = memory.write("Port", "the service port was opened for gamma").entry_id
    clock.day = 1200
    assert [hit.entry_id for hit in memory.search("service port open")][:2] == [newer, used]
    memory.feedback(used)
    first, second, *_ = memory.search("service port open", explain=True)
    assert (first.entry_id, second.entry_id) == (used, newer)
    assert 0 < dict(first.signals)["retention"] <= 0.01 * first.score
    assert memory.search("billing service port")[0].entry_id == exact


def test_half_lives_come_from_the_config(root, memory, clock):
    memory.write("T", "Body.")
    clock.day = 10
    configure(root, "decay.half_lives", note=2)
    assert Memory.open(root, clock=clock).decay().cold == 1
    configure(root, "decay.half_lives", note=0)
    with pytest.raises(InvalidInputError, match="above zero"):
        Memory.open(root)


def test_a_conversation_cools_and_warms_as_a_whole(memory, clock, tmp_path):
    ids = chat(memory, tmp_path, ["Ann: Hi!", "Bo: I adopted a cat called Miso on 3 May.", "Ann: Nice."])
    clock.day = 45
    assert memory.decay(apply=True).warm == 3
    assert memory.read().entries[0].covers == tuple(ids)
    clock.day = COLD_DAY
    assert memory.decay(apply=True).cold == 3
    assert memory.restore(ids[0]).count == 3
    assert memory.decay(apply=True).hot == 3
    memory.pin(ids[2])
    clock.day = 9999
    assert memory.decay().hot == 3


def test_a_digest_never_tells_of_what_was_superseded_edited_or_deleted(memory, clock):
    old, edited, deleted, kept = (
        memory.write(f"S{n}", f"Port {n} is open.", tags=["net"]).entry for n in range(4)
    )
    clock.day = COLD_DAY
    memory.decay(apply=True)
    memory.write("S0", "Closed now.", supersedes=[old.entry_id])
    Path(edited.path).write_text(Path(edited.path).read_text().replace("is open", "is shut"))
    memory.delete(deleted.entry_id)
    (digest,) = (entry for entry in memory.read().entries if entry.covers)
    assert digest.covers == (kept.entry_id,)
    assert not re.search("Port [012]", digest.body)
    assert {"Closed now.", "Port 1 is shut."} < set(bodies(memory.read()))


def test_the_next_run_replaces_the_line_of_an_edited_memory(root, memory, clock):
    path = Path(memory.write("Door", "The cellar door is open.").entry.path)
    clock.day = COLD_DAY
    memory.decay(apply=True)
    path.write_text(path.read_text().replace("is open", "is shut"))
    clock.day = 9999
    assert [(digest.added, digest.removed) for digest in memory.decay(apply=True).digests] == [(1, 1)]
    (digest,) = root.glob("digests/global/*.md")
    assert re.findall("is (open|shut)", digest.read_text("utf-8")) == ["shut"]


def test_a_memory_that_is_erased_during_a_run_gets_no_line(root, memory, clock, monkeypatch):
    entry_id = memory.write("Door", "The cellar door is open.").entry_id
    clock.day = COLD_DAY
    gist = run.gist

    def erase_meanwhile(*arguments):
        with Memory.open(root, clock=clock) as other:
            other.delete(entry_id, hard=True, yes=True)
        return gist(*arguments)

    monkeypatch.setattr(run, "gist", erase_meanwhile)
    memory.decay(apply=True)
    assert list(root.glob("digests/global/*.md")) == []


def test_restoring_a_run_brings_back_the_same_bytes(root, memory, clock):
    memory.write("A", LONG, tags=["t"])
    clock.day = 15
    memory.write("B", f"Second. {LONG}", tags=["t"])
    states = []
    for clock.day in (WARM_DAY, 275, COLD_DAY):
        before = stored(root), memory.read()
        states.append((memory.decay(apply=True).run_id, before))
    assert len(list(root.glob("digests/global/*cold*"))) == 1, "a later run adds to the digest of its topic"
    for run_id, before in reversed(states):
        assert memory.restore(run_id).outcome == "rewarmed"
        assert (stored(root), memory.read()) == before


def test_restoring_an_entry_or_a_digest(root, memory, clock):
    first, second, third = (memory.write(f"T{n}", f"{n} {LONG}", tags=["t"]).entry_id for n in range(3))
    before = stored(root)
    clock.day = COLD_DAY
    (digest,) = memory.decay(apply=True).digests
    assert memory.restore(first[:8]).entry_ids == (first,)
    assert (tier_of(memory, first), tier_of(memory, second)) == ("hot", "cold")
    assert set(memory.restore(digest.digest_id[:8]).entry_ids) == {second, third}
    assert stored(root) == before
    assert memory.decay().hot == 3
    with pytest.raises(RuleError, match="restored already"):
        memory.restore(first)


def test_an_interrupted_run_leaves_whole_digests_and_the_next_one_finishes(memory, clock, monkeypatch):
    for topic in "ab":
        for number in range(3):
            memory.write(topic, f"{topic} {number}", tags=[topic])
    clock.day = COLD_DAY
    rename, allowed = os.replace, iter([True])

    def fail_after_one(source, target):
        if not next(allowed, False):
            raise OSError(28, "No space left on device")
        rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(os, "replace", fail_after_one)
        memory.decay(apply=True)
    assert (memory.stats().hot, memory.stats().cold) == (3, 3)
    assert memory.decay(apply=True).cooled == 3


def test_stats_show_tiers_growth_and_conflicts(memory, clock, monkeypatch):
    old = memory.write("Old", "Something old.")
    memory.write("Cold", "Something cold.")
    clock.day = COLD_DAY
    memory.write("New", "Something new.", supersedes=[old.entry_id])
    memory.write("Port", "The API listens on port 8080.")
    memory.write("Port", "The API listens on port 9090.")
    memory.delete(memory.write("Gone", "Deleted soon.").entry_id)
    memory.decay(apply=True)
    stats = memory.stats()
    assert (stats.entry_count, stats.hot, stats.cold, stats.superseded, stats.deleted) == (5, 3, 1, 1, 1)
    assert (stats.digest_count, stats.conflict_count) == (1, 1)
    assert [(m.month, m.added, m.total, m.hot, m.warm, m.cold) for m in stats.growth] == [
        ("2024-01", 2, 2, 0, 0, 1),
        ("2025-02", 3, 5, 3, 0, 0),
    ]
    assert stats.warnings == ()
    monkeypatch.setattr("uams_hybrid.decay.stats._MOST_READ", 1)
    bounded = memory.stats()
    assert (bounded.entry_count, bounded.conflict_count) == (5, 0)
    assert "among the newest 1 " in bounded.warnings[0]
