"""A build is the same whether one process fills it, several do, or it is copied from another."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from support import drop

from uams_hybrid import Memory
from uams_hybrid.index import parallel, preparing
from uams_hybrid.index.postings import passages_of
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
        patch.setattr("uams_hybrid.index.updater.parse_file", print)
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
    parsed = []
    prepare = preparing.Preparer.prepare
    monkeypatch.setattr(
        preparing.Preparer, "prepare", lambda self, file: parsed.extend(file.memories) or prepare(self, file)
    )
    memory.delete(secret.entry_id, hard=True)
    assert {entry.entry_id for entry, _ in parsed} == {secret.entry_id}
    assert contents(filled)[0] == before
    assert not any(b"quixotr" in file.read_bytes() for file in filled.glob("index/**/*") if file.is_file())


def test_the_terms_of_a_text_are_those_of_its_words():
    text = "Don’t run `build-07`.env (C++), .env  v2.3.1\n\u3000先 部署到 Staging环境。🎉 ﬁles"
    (passage,) = passages_of(entries_in("memory/a.md", f"---\nentryId: a\n---\n{text}".encode())[0])
    assert passage.text.split() == index_terms(text)
