"""A build is the same whether one process fills it, several do, or it is copied from another."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest
from support import drop

from uams_hybrid import Memory
from uams_hybrid.index import bm25, parallel, preparing
from uams_hybrid.index.passages import passages_of
from uams_hybrid.index.queries.changes import is_index_intact
from uams_hybrid.store.entries import entries_in
from uams_hybrid.text.tokens import index_terms

SAID = [
    {"role": "user", "text": "From now on, always run the linter before a commit."},
    {"role": "failed", "text": "pytest\nKeyError: 'billing_region'"},
    {"role": "passed", "text": "pytest"},
    {"role": "assistant", "text": "I added `billing_region` to the defaults. 提交之前先检查。"},
]


@pytest.fixture
def filled(root, memory):
    memory.capture("one", SAID)
    memory.write("Linter", "The linter is ruff; see [[Setup]].", tags=["tools"])
    drop(root, "memory/Setup.md", "# Setup\nThe linter needs no setup. password: hunter2secret9")
    drop(root, "memory/long.md", "A commit is small. " * 400)
    drop(root, "kb/manual/lint.md", "# Linting\nThe linter reads its settings at the start.")
    memory.index()
    return root


def contents(root):
    with Memory.open(root) as memory:
        searches = [memory.search("linter commit 提交"), memory.search("linter", kb="manual")]
        hits = [(hit.entry_id, hit.body, round(hit.score, 4)) for found in searches for hit in found]
    (catalog,) = root.glob("index/build-*/catalog.sqlite")
    with closing(sqlite3.connect(catalog)) as database:
        queries = (
            "SELECT record, kind, key, value FROM records LEFT JOIN annotations USING (row) ORDER BY 1, 2, 3",
            "SELECT * FROM problems",
        )
        return hits, [database.execute(query).fetchall() for query in queries]


@pytest.mark.slow
def test_other_processes_prepare_the_same_index(filled, memory, monkeypatch):
    alone = contents(filled)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(preparing, "_BATCH", 1)
    monkeypatch.setattr(preparing, "_FEWEST_BATCHES", 2)
    with monkeypatch.context() as patch:
        patch.setattr(preparing, "parse_file", None)  # so only a worker can have read a memory
        memory.index(rebuild=True)
    assert contents(filled) == alone


@pytest.mark.parametrize("program", ["/no/such/python", "dies"])
def test_work_that_no_worker_does_is_done_here(monkeypatch, program):
    if program == "dies":
        monkeypatch.setattr(parallel, "_SERVE", "raise SystemExit(1)")
    else:
        monkeypatch.setattr(sys, "executable", program)
    assert list(parallel.mapped(abs, range(0, -20, -1))) == list(range(20))


def test_an_erasure_copies_the_index_and_reads_no_other_file_again(filled, memory, monkeypatch):
    before = contents(filled)[0]
    secret = memory.write("Gone", "The linter is called quixotry.").entry
    read, parse = [], preparing.parse_file
    monkeypatch.setattr(preparing, "parse_file", lambda path, *rest: read.append(path) or parse(path, *rest))
    memory.delete(secret.entry_id, hard=True)
    assert {path.partition("/")[0] for path in read} == {"trash"}
    assert contents(filled)[0] == before
    assert not holds(filled, b"quixotr")


def holds(root, text):
    return any(text in file.read_bytes() for file in root.glob("index/**/*") if file.is_file())


def segments(root):
    (meta,) = root.glob("index/build-*/bm25/meta.json")
    return {one["segment_id"]: one["max_doc"] for one in json.loads(meta.read_bytes())["segments"]}


def test_an_erasure_rewrites_only_the_segments_that_held_the_text(filled, memory):
    secret = memory.write("Gone", "The tool is called quixotry.").entry
    memory.index(rebuild=True)
    before = segments(filled)
    memory.delete(secret.entry_id, hard=True)
    assert [size for name, size in segments(filled).items() if name in before] == [len(SAID)]
    assert not holds(filled, b"quixotr")
    assert memory.search("billing_region").count and memory.context.read(is_index_intact)


def test_a_segment_that_tantivy_merged_keeps_nothing_of_what_was_deleted(root, memory, monkeypatch):
    monkeypatch.setattr(bm25, "_SMALL_SEGMENT", 0)
    drop(root, "memory/kept.md", "A note that stays.")
    drop(root, "memory/gone.md", "The tool is called quixotry.")
    secret = memory.search("quixotry")[0]
    memory.delete(secret.entry_id)
    for number in range(7):
        memory.write("Note", f"Number {number}.")
    assert list((merged := segments(root)).values()) == [8]
    memory.delete(secret.entry_id, hard=True)
    assert segments(root) == merged
    assert not holds(root, b"quixotr")


def test_writes_join_their_own_segments_and_leave_a_larger_one_alone(root, memory, monkeypatch):
    monkeypatch.setattr(bm25, "_SMALL_SEGMENT", 20)
    for number in range(20):
        drop(root, f"memory/{number}.md", f"An old note, {number}.")
    memory.index()
    (large,) = segments(root)
    ids = [memory.write("New", f"A fresh note, {number}.").entry_id for number in range(8)]
    memory.delete(ids.pop(5))
    assert large in segments(root) and len(segments(root)) <= 5
    assert sorted(hit.entry_id for hit in memory.search("fresh", limit=30)) == sorted(ids)
    assert memory.health().healthy


def test_a_small_store_soon_stops_counting_what_was_deleted(root, memory, monkeypatch):
    monkeypatch.setattr(bm25, "_SMALL_SEGMENT", 20)
    for number in range(30):
        drop(root, f"memory/{number}.md", f"An old note, {number}.")
    memory.delete(memory.search("29")[0].entry_id)
    for number in range(5):
        memory.write("New", f"A fresh note, {number}.")
    assert memory.context.read(lambda view: view.keywords.frequency("old")) == 29


def test_of_a_session_that_grew_only_the_new_turn_is_masked_and_cut_into_terms(filled, memory, monkeypatch):
    seen = []
    for name in ("_masked", "passages_of"):
        work = getattr(preparing, name)
        monkeypatch.setattr(preparing, name, lambda entry, work=work: seen.append(entry.body) or work(entry))
    memory.capture("one", [{"role": "user", "text": "And the wombat?"}])
    assert seen == [memory.search("wombat")[0].body] * 2


def test_the_terms_of_a_text_are_those_of_its_words():
    text = "Don’t run `build-07`.env (C++), .env  v2.3.1\n\u3000先 部署到 Staging环境。🎉 ﬁles"
    (entry,) = entries_in("memory/a.md", f"---\nentryId: a\n---\n{text}".encode())
    ((_, terms, _, _),) = passages_of(entry).parts
    assert terms.split() == index_terms(text)
