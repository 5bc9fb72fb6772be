"""The server's lanes, its worker processes, and writes that share a commit."""

import os
import signal
import sys
import threading
from contextlib import contextmanager
from functools import partial

import pytest
from support import drop, eventually

from uams_hybrid import Memory
from uams_hybrid.errors import NotFoundError, SubjectTakenError
from uams_hybrid.grants import Grant
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.server import scheduler
from uams_hybrid.server.answers import Guest
from uams_hybrid.server.scheduler import Lane, Scheduler, Workers
from uams_hybrid.store.files import read_json


@contextmanager
def held_up(*lanes):
    """Keep a turn going in each lane, so that what is submitted meanwhile waits together."""
    release = threading.Event()
    try:
        for lane in lanes:
            lane.submit(release.wait)
        yield
    finally:
        release.set()


@pytest.fixture
def queue(memory, monkeypatch):
    monkeypatch.setattr(scheduler, "_TURN_SECONDS", 60)
    monkeypatch.setattr(scheduler, "_COMMIT_SECONDS", 60)
    memory.context.watch_files()
    return Scheduler(memory, cores=1)


def test_a_search_waits_for_neither_briefs_nor_writes(queue):
    with held_up(*[queue.slow, queue.writes] * 20):
        assert queue.quick.submit(lambda: "found").result(30) == "found"


def test_writes_that_wait_together_share_a_commit_and_are_found_once_answered(
    queue, memory, root, monkeypatch
):
    memory.write("First", "The folder exists.")
    commits, commit = [], Bm25Index.commit
    monkeypatch.setattr(Bm25Index, "commit", lambda index: commits.append(1) or commit(index))
    commits_when_answered = []
    with held_up(queue.writes):
        writes = [queue.submit_entry(partial(memory.write, name, f"Quokka {name}.")) for name in "abcde"]
        writes[0].add_done_callback(lambda _: commits_when_answered.append(len(commits)))
    assert [write.result(30).outcome for write in writes] == ["accepted"] * 5
    assert commits_when_answered == [1]
    assert Memory.open(root).search("quokka").count == 5
    assert len(commits) == 1
    assert len(memory.audit(outcome="accepted").events) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="a scan cannot tell whose files are new")
def test_a_search_does_not_wait_for_writes_that_are_not_yet_answered(queue, memory):
    memory.write("First", "Quokka one.")
    memory.search("quokka")
    with held_up(queue.writes):
        queue.submit_entry(partial(memory.write, "Second", "Quokka two."))
        meanwhile = queue.submit_entry(lambda: queue.quick.submit(partial(memory.search, "quokka")).result())
    assert (meanwhile.result(30).count, meanwhile.result().warnings) == (1, ())
    assert queue.quick.submit(partial(memory.search, "quokka")).result(30).count == 2


def test_a_claim_waits_for_one_commit_however_many_writes_wait(queue, monkeypatch):
    monkeypatch.setattr(scheduler, "_COMMIT_SECONDS", 0)
    order = []
    with held_up(queue.writes):
        eventually(lambda: not queue.writes._waiting)
        for number in range(3):
            queue.submit_entry(partial(order.append, number))
        eventually(lambda: queue.writes._waiting)
        queue.writes.submit(partial(order.append, "claim"))
    eventually(lambda: len(order) == 4)
    assert order == [0, "claim", 1, 2]


def test_writes_that_share_a_commit_still_repeat_and_refuse_each_other(queue, memory):
    old = memory.write("Port", "Staging is on 8443.").entry_id
    decide = partial(memory.write, "Store", memory_type="decision")
    with held_up(queue.writes):
        writes = [
            queue.submit_entry(write)
            for write in (
                *[partial(memory.write, "Cache", "The cache is warm.")] * 2,
                partial(decide, "Use Redis.", subject="storage/cache"),
                partial(decide, "Use Valkey.", subject="Storage Cache"),
                *(
                    partial(memory.write, "Port", f"Staging is on {port}.", supersedes=[old])
                    for port in (1, 2)
                ),
                partial(memory.write, "Last", "A refusal stops no other write."),
            )
        ]
    outcomes = [
        type(write.exception(30)) if write.exception(30) else write.result().outcome for write in writes
    ]
    taken = SubjectTakenError
    assert outcomes == ["accepted", "duplicate", "accepted", taken, "accepted", taken, "accepted"]
    assert memory.list().total == 4


@pytest.mark.slow
def test_a_worker_keeps_to_the_grant_sees_edits_and_may_die(memory, root, tmp_path):
    for name in ("shop", "vault"):
        memory.register_project(tmp_path / name, project_id=name)
    note = drop(root, "memory/projects/shop/active/a.md", "Staging is blue.")
    hidden = memory.write("Plan", "Staging is secret.", project_id="vault").entry_id
    guest, workers = Guest(Grant("ann", "read", frozenset(["shop"])), "claude", False), Workers(memory, 2)
    lane = Lane(memory, workers)
    assert workers.take(0, is_crowded=False) is None
    workers.take(0, is_crowded=True)
    eventually(lambda: workers._idle)

    def ask(name, here, **arguments):
        job = partial(guest.answer, name, arguments)
        return lane.submit(partial(job, memory) if here else lambda: None, job).result(60)

    search = partial(ask, "search", query="staging green", all_projects=True)
    assert [hit["body"] for hit in search(here=False)["entries"]] == ["Staging is blue."]
    note.write_text("It is green.")
    assert [hit["body"] for hit in search(here=False)["entries"]] == ["It is green."]
    briefing = workers.take(0, is_crowded=False, is_slow=True)
    # With no end to the wait, this would hang if a search waited for the worker that a brief has.
    assert workers.take(threading.TIMEOUT_MAX, is_crowded=False) is None
    workers._release(briefing)
    with pytest.raises(NotFoundError):
        ask("get", here=True, entry_id=hidden)
    os.kill(workers._idle[0]._process.pid, signal.SIGTERM)
    assert search(here=True)["count"] == 1
    assert workers.take(60, is_crowded=False) is None


@pytest.mark.slow
def test_writers_that_stay_open_leave_no_files_of_each_others_behind(memory, root):
    with Memory.open(root) as other:
        for number in range(12):
            (memory, other)[number % 2].write("Note", f"Number {number} of the quokkas.")
    (folder,) = root.glob("index/*/bm25")
    segments = {one["segment_id"].replace("-", "") for one in read_json(folder / "meta.json")["segments"]}
    assert {path.stem for path in folder.glob("*.idx")} == segments
