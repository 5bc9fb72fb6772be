"""Finding conflicts in a store: all at once, for a new entry, and among search hits."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from support import drop, json_lines

from uams_hybrid.conflicts import finder, judge
from uams_hybrid.conflicts.disputes import disputes
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.semantic import vectors as index_semantic_vectors
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.index.semantic.vectors import Chunk, VectorTable
from uams_hybrid.result import no_progress
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now


@pytest.fixture
def put(root):
    """Adds a file by hand, which no write rule can refuse."""

    def put(name, body, **fields):
        lines = "".join(f"{key}: {value}\n" for key, value in {"entryId": name, **fields}.items())
        drop(root, f"memory/global/entries/{name}.md", f"---\n{lines}---\n{body}\n")

    return put


def ask(root, question):
    with closing(Index(Root(root), no_progress)) as index:
        return index.read(lambda view: question(view, select(view.catalog, Criteria(), utc_now())))


def found(root, semantic=None):
    conflicts = ask(
        root, lambda view, selection: finder.find_conflicts(view, selection, semantic, no_progress)
    )
    return [(conflict.kind, *conflict.entry_ids) for conflict in conflicts]


def disputed(root, *names):
    def question(view, selection):
        rows = {view.find(name)[0]: name for name in names}
        return {rows[row]: ids for row, ids in disputes(view, list(rows), [], selection).items()}

    return ask(root, question)


def test_notes_without_a_subject(root, put):
    put("a", "The proxy listens on port 8080.")
    put("b", "The proxy listens on port 9090.")
    put("c", "备份保留两周。")
    put("d", "备份保留 14 天。")
    put("e", "The mailer listens on port 25.")
    assert found(root) == [("contradiction", "a", "b"), ("duplicate", "c", "d")]
    assert disputed(root, "a", "b", "c", "d", "e") == {"a": ("b",), "b": ("a",)}


def test_one_subject_and_type_twice_is_always_reported(root, put):
    put("a", "Keep it simple.", subject="架构/数据库", memoryType="decision")
    put("b", "Ask Ines first.", subject="架構 / 數據庫", memoryType="decision")
    put("c", "Drawn on the wall.", subject="架构/数据库", memoryType="architecture")
    assert found(root) == [("contradiction", "a", "b")]
    assert disputed(root, "a") == {"a": ("b",)}


@pytest.mark.parametrize(
    ("first", "second", "is_reported"),
    [
        ("mailer/retries", "mailer/retries", True),
        ("mailer/retries", "mailers/retries", True),
        ("mailer/retries", "retries-mailer", True),
        ("node-a/retries", "node-b/retries", False),
        ("node1/retries", "node12/retries", False),
    ],
)
def test_near_subjects_and_other_types(root, put, first, second, is_reported):
    put("a", "It is 5.", subject=first, memoryType="decision")
    put("b", "It is 7.", subject=second, memoryType="protocol")
    assert found(root) == [("contradiction", "a", "b")] * is_reported


@pytest.mark.parametrize(
    ("text", "first", "second", "is_reported"),
    [
        ("We decided to use {} for caching", "Redis", "Memcached", True),
        ("Let's go with {} for orders", "PostgreSQL", "MySQL", True),
        ("我们决定用 {} 做缓存", "Redis", "Memcached", True),
        ("决定用 {} 存订单", "PostgreSQL", "MySQL", True),
        ("缓存用 {}", "Redis", "Memcached", True),
        ("We decided to use {}", "PostgreSQL for orders", "MySQL for the wiki", False),
        ("我们决定用 {}", "Redis 做缓存", "Kafka 做消息队列", False),
        ("We decided that {}", "billing runs on port 8080", "search runs on port 9090", False),
    ],
)
def test_a_guessed_subject_does_not_hide_a_changed_decision(memory, text, first, second, is_reported):
    memory.add(text.format(first), is_global=True)
    assert len(memory.add(text.format(second), is_global=True).conflicts) == is_reported
    assert memory.conflicts().count == is_reported


def test_a_fork_is_followed_to_its_heads(root, put):
    put("old", "The first plan.")
    put("left", "Paint it.", supersedes="[old]")
    put("right", "Sell it.", supersedes="[old]")
    put("tip", "Rent it out.", supersedes="[right]")
    assert found(root) == [("fork", "left", "tip")]
    assert (disputed(root, "left"), disputed(root, "tip")) == ({"left": ("tip",)}, {"tip": ("left",)})
    put("joined", "Paint it and rent it out.", supersedes="[left, tip]")
    assert found(root) == []


def test_both_hold_when_either_says_so(root, put):
    put("a", "The proxy listens on port 8080.", subject="proxy")
    put("b", "The proxy listens on port 9090.", subject="proxy", compatibleWith="[a]")
    assert (found(root), disputed(root, "a", "b")) == ([], {})


def test_what_is_known_of_two_people_is_not_compared(root, put):
    put("a", "The proxy listens on port 8080.", userId="ann")
    put("b", "The proxy listens on port 9090.", userId="bo")
    assert (found(root), disputed(root, "a", "b")) == ([], {})
    put("c", "The proxy listens on port 7070.")
    assert found(root) == [("contradiction", "a", "c"), ("contradiction", "b", "c")]


def test_notes_about_others_do_not_take_the_places_of_a_new_entrys_partners(memory, put):
    for number in range(6):
        put(f"other-{number}", "The proxy listens on port 80.", userId=f"user-{number}")
    put("own", "The proxy listens on port 80.\nIt came with the rack, long before we did.", userId="ann")
    memory.index()
    (conflict,) = memory.write("Proxy", "The proxy listens on port 90.", user_id="ann").conflicts
    assert "own" in conflict.entry_ids


def test_hits_that_only_share_whole_sentences_are_not_judged(root, put, monkeypatch):
    footer = "This page is kept by the platform team. Ask in their channel before editing anything."
    put("a", f"Kettle broke. {footer}")
    put("b", f"Invoices overdue. {footer}")
    monkeypatch.setattr(judge, "contradict", lambda a, b: True)
    assert disputed(root, "a", "b") == {}


def test_a_project_overrides_what_is_global(memory, tmp_path):
    project = memory.register_project(tmp_path).project.project_id
    general = memory.write("Style", "Indent with tabs.").entry_id
    local = memory.write("Style", "Indent with spaces.", project_id=project)
    assert [(one.kind, set(one.entry_ids)) for one in local.conflicts] == [
        ("override", {general, local.entry_id})
    ]
    assert memory.conflicts(project_id=project).conflicts == local.conflicts


def test_a_new_entry_does_not_conflict_with_what_it_replaces(memory):
    old = memory.write("Proxy", "The proxy listens on port 8080.").entry_id
    assert memory.write("Proxy", "The proxy listens on port 9090.", supersedes=[old]).conflicts == ()
    (conflict,) = memory.write("Edge notes", "The proxy listens on port 7070.").conflicts
    assert old not in conflict.entry_ids


def test_turns_are_not_examined_and_do_not_hide_notes(root, memory, tmp_path):
    turns = [{"text": f"The proxy listens on port {8000 + port}.", "session": "s"} for port in range(8)]
    memory.import_files(json_lines(tmp_path / "chat.jsonl", turns))
    assert memory.write("Proxy", "For now the proxy listens on port 80, behind the wall.").conflicts == ()
    assert found(root) == []
    assert len(memory.write("Proxy", "The proxy listens on port 90.").conflicts) == 1


@pytest.mark.slow
def test_the_work_grows_with_the_store_and_not_with_its_square(root, memory, tmp_path, monkeypatch):
    lines = [{"text": f"Host web-{number} has 8 cores."} for number in range(300)]
    memory.import_files(json_lines(tmp_path / "hosts.jsonl", [*lines, {"text": "Host web-77 has 4 cores."}]))
    judged, verdict_on = [], judge.verdict_on
    monkeypatch.setattr(judge, "verdict_on", lambda *pair: judged.append(pair) or verdict_on(*pair))
    assert len(found(root)) == 1
    assert 0 < len(judged) < 5 * len(lines)


def test_the_model_is_asked_only_what_the_rules_leave_open(root, put):
    put("a", "Tariq works at Acme.")
    put("b", "Tariq earns a living with Globex.")
    put("c", "Staging has 2 replicas.")
    put("d", "Production has 6 replicas.")
    asked = []

    def transport(request, deadline):
        if request["op"] == "neighbours":
            return {"pairs": [(*request["rows"][:2], 0.9), (*request["rows"][2:], 0.9)]}
        asked.extend(request["pairs"])
        return {"scores": [1.0] * len(request["pairs"])}

    assert found(root) == []
    assert found(root, Semantic(transport, 1, no_progress)) == [("contradiction", "a", "b")]
    assert {text.split()[0] for pair in asked for text in pair} == {"Tariq"}


def test_the_model_is_not_asked_across_languages(root, put):
    put("a", "Tariq works at Acme.")
    put("b", "Tariq 喜欢在 Acme 食堂吃饭。")

    def transport(request, deadline):
        if request["op"] == "neighbours":
            return {"pairs": [(*request["rows"], 0.9)]}
        return {"scores": [1.0] * len(request["pairs"])}

    assert found(root, Semantic(transport, 1, no_progress)) == []


def test_the_model_must_find_a_contradiction_both_ways(root, put):
    put("a", "Tariq works at Acme.")
    put("b", "Tariq earns a living with Globex.")

    def transport(request, deadline):
        if request["op"] == "neighbours":
            return {"pairs": [(*request["rows"], 0.9)]}
        return {"scores": [float("Acme" in first) for first, _ in request["pairs"]]}

    assert found(root, Semantic(transport, 1, no_progress)) == []


@pytest.mark.parametrize("exact_up_to", [10_000, 10])
def test_vector_neighbours(monkeypatch, exact_up_to):
    monkeypatch.setattr(index_semantic_vectors, "_EXACT_UP_TO", exact_up_to)
    monkeypatch.setattr(index_semantic_vectors, "_CELL", 20)
    vectors = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    vectors[[150, 160]] = vectors[[3, 4]]
    table = VectorTable()
    chunks = [Chunk(row, "global", row, 0, 0, "") for row in range(200)]
    table.add(chunks, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    assert [pair[:2] for pair in index_semantic_vectors.neighbours(table, list(range(155)), 3, 0.9)] == [
        (3, 150)
    ]


def test_a_search_loads_the_judge_only_for_hits_that_look_alike(root, put):
    put("a", "The proxy listens on port 8080.")
    put("b", "Restart the proxy after changing its certificate.")
    put("c", "The mailer retries 3 times.")
    put("d", "The mailer retries 5 times.")
    script = f"""
import sys
from uams_hybrid import Memory
memory = Memory.open(sys.argv[1])
for query in ("proxy", "mailer"):
    print(memory.search(query).count, {judge.__name__!r} in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, root], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["2 False", "2 True"]


def test_a_write_finds_a_rival_in_the_other_language(memory):
    memory.add("Backups are kept for 30 days.")
    assert [conflict.kind for conflict in memory.add("备份保留 90 天。").conflicts] == ["contradiction"]
