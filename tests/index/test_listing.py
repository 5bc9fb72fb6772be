"""Memories page by page."""

from datetime import UTC, datetime, timedelta

import pytest
from support import bodies, drop

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError


def note(root, name, day, **fields):
    head = "".join(f"{key}: {value}\n" for key, value in fields.items())
    drop(root, f"memory/global/{name}.md", f"---\nentryId: {name}\ndate: 2026-05-{day:02}\n{head}---\n{name}")


@pytest.mark.slow
def test_pages_are_newest_first_and_survive_a_rebuild(root, memory, uams):
    for number in range(7):
        note(root, f"n{number}", 1 + number // 3)
    first = uams("list", "--limit", 4)
    assert (first["count"], first["total"], first["offset"]) == (4, 7, 0)
    memory.index(rebuild=True)
    assert bodies(first) + bodies(memory.list(offset=4)) == ["n6", "n3", "n4", "n5", "n0", "n1", "n2"]
    assert (
        "3 to 4 of 7; --offset 4 shows the next."
        in uams.run("list", "--limit", 2, "--offset", 2, "--format", "text").stdout
    )
    assert (memory.list(offset=10**30).count, memory.list(limit=10**30).count) == (0, 7)


@pytest.mark.parametrize("options", [{"limit": 0}, {"offset": -1}, {"tier": "tepid"}, {"since": "soon"}])
def test_a_bad_page_or_filter_is_refused(memory, options):
    with pytest.raises(InvalidInputError):
        memory.list(**options)


def test_filters(root, memory):
    note(root, "a", 1, author="Codex", type="bug", tags="ops, 部署")
    note(root, "b", 2, author="claude", tags="ops")
    note(root, "c", 3, author="claude", supersedes="old")
    note(root, "old", 1, author="claude")
    note(root, "expired", 1, validUntil="2020-01-01")
    for options, expected in [
        ({}, ["c", "b", "a"]),
        ({"author": "codex"}, ["a"]),
        ({"memory_type": "Bug"}, ["a"]),
        ({"tags": "ops"}, ["b", "a"]),
        ({"tags": ["ops", "部署"]}, ["a"]),
        ({"since": "2026-05-02", "until": "2026-05-02"}, ["b"]),
        ({"author": "claude", "include_superseded": True}, ["c", "b", "old"]),
        ({"until": "2026-05-01", "include_expired": True}, ["a", "expired"]),
    ]:
        listed = memory.list(**options)
        assert (bodies(listed), listed.total) == (expected, len(expected)), options


@pytest.mark.slow
def test_the_tier_filter_agrees_with_the_entries(root):
    now, ids = datetime(2027, 6, 1, tzinfo=UTC), {}
    for name, days in (("cold", 900), ("pinned", 901), ("warm", 120), ("hot", 1)):
        with Memory.open(root, clock=lambda days=days: now - timedelta(days=days)) as memory:
            ids[name] = memory.write(name, f"The {name} build runs on agent {days}.").entry_id
    with Memory.open(root, clock=lambda: now) as memory:
        memory.decay(apply=True)
        memory.pin(ids["pinned"])
        found = {
            tier: [(e.title, e.tier) for e in memory.list(tier=tier)] for tier in ("hot", "warm", "cold")
        }
    assert found == {
        "hot": [("hot", "hot"), ("pinned", "hot")],
        "warm": [("warm", "warm")],
        "cold": [("cold", "cold")],
    }


@pytest.mark.slow
def test_chatter_is_counted_and_listed_only_on_request(root, memory, uams):
    memory.write("Saved", "Ports are fixed.")
    turns = "".join(f'<!-- turn {{"entryId": "t{n}"}} -->\nuser: turn {n}\n\n' for n in range(3))
    drop(root, "sessions/global/s.md", f"---\nkind: conversation\nsession: s\ndate: 2020-01-01\n---\n{turns}")
    listed = memory.list()
    assert (bodies(listed), listed.total, listed.chatter_left_out) == (["Ports are fixed."], 1, 3)
    everything = uams("list", "--include-chatter")
    assert [entry["entryId"] for entry in everything["entries"][1:]] == ["t2", "t1", "t0"]
    assert (everything["total"], everything["chatterLeftOut"]) == (4, 0)


def test_a_list_keeps_to_its_project(memory, tmp_path):
    for name in ("shop", "blog"):
        (tmp_path / name).mkdir()
        memory.register_project(tmp_path / name, project_id=name)
        memory.write(name, name, project_id=name)
    assert bodies(memory.list(project_id="shop")) == ["shop"]
    assert bodies(memory.list()) == []


def test_listing_creates_no_root(home):
    with Memory.open() as memory:
        assert (memory.list().total, memory.kb.list().total) == (0, 0)
    assert not (home / ".uams").exists()
