"""Vectors in memory, in their cache and in the embedded Chroma. The engine runs in this process."""

from itertools import count
from types import SimpleNamespace

import pytest
from support import bodies, configure, drop, json_lines
from support_models import in_process, save_tiny_models, use_model, with_pets

pytestmark = pytest.mark.xdist_group("tiny models")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    pytest.importorskip("chromadb", reason="needs the semantic extra")
    return save_tiny_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def pets(root, models):
    return with_pets(root, models)


def test_a_chunk_is_scored_with_its_own_memory_only():
    np = pytest.importorskip("numpy")
    from uams_hybrid.index.semantic.vectors import Chunk, VectorTable

    table = VectorTable()
    table.add([Chunk(row, "global", 0, 0, 1, "") for row in (1, 1, 2)], np.eye(3, dtype=np.float32))
    query = np.array([0.8, 0, 0.6], np.float32)
    assert (table.in_context(np.array([0, 2])) @ query).tolist() == pytest.approx([0.8 / 2**0.5, 0.6])


@pytest.mark.slow
def test_in_a_large_scope_chroma_picks_the_candidates_and_the_answer_is_the_same(pets, monkeypatch):
    from uams_hybrid.index.semantic.chroma import ChromaIndex

    for number in range(1, 900):
        drop(
            pets,
            f"memory/more/{number}.md",
            "dog " * (1 + number // 30) + "cat " * (1 + number % 30) + "tax " * 9,
        )
    exact = bodies(in_process(pets).search("pet", semantic=True))

    asked, nearest_keys = [], ChromaIndex.nearest_keys
    monkeypatch.setattr(ChromaIndex, "nearest_keys", lambda *given: asked.append(1) or nearest_keys(*given))
    configure(pets, "semantic", exact_up_to=10)
    memory = in_process(pets)
    assert memory.index(semantic=True).embedded == 0
    assert bodies(memory.search("pet", semantic=True))[:3] == exact[:3]
    assert asked

    (pets / "memory/cat.md").unlink()
    memory.index(semantic=True)
    assert "cat" not in bodies(memory.search("pet", semantic=True))


@pytest.mark.slow
@pytest.mark.parametrize("damaged", ["cache.sqlite", "chroma/chroma.sqlite3"])
def test_damaged_vector_files_are_made_anew(pets, damaged):
    drop(pets, f"index/vectors/{damaged}", b"not a database" * 100)
    configure(pets, "semantic", exact_up_to=1)
    memory = in_process(pets)
    indexed = memory.index(semantic=True)
    assert (indexed.embedded, indexed.warnings) == (3, ())
    assert bodies(memory.search("pet", semantic=True))[0] == "cat"


def test_a_small_store_does_without_chroma(pets):
    in_process(pets).index(semantic=True)
    assert not (pets / "index/vectors/chroma").exists()


def test_of_a_long_turn_only_the_prose_at_both_ends_is_embedded(memory, tmp_path):
    from uams_hybrid.index.semantic.vectors import chunks_of

    opening, middle, end = (
        f"{word} is told here in plain words. " * 55 for word in ("Plan", "Detail", "Result")
    )
    code, log = (
        "```go\n" + "return parse(input)\n" * 200 + "```\n",
        "2026-01-02 10:11:12 [4711] 200 0.03\n" * 90,
    )
    text = f"{code}\n{opening}\n\n{middle}\n\n{end}\n\n{log}"
    memory.import_files(json_lines(tmp_path / "a.jsonl", [{"text": text, "session": "one"}]))
    memory.write("Saved", text)
    chunks = memory.context.read(lambda view: chunks_of(view.catalog, sorted(view.catalog.searchable_rows())))
    of_turn = [chunk.text for chunk in chunks if chunk.row == chunks[0].row]
    assert ["Plan" in of_turn[0], "Result" in of_turn[-1], len(of_turn)] == [True, True, 3]
    assert not any("parse" in text for text in of_turn)
    assert len(chunks) - len(of_turn) > 10, "a saved memory is embedded whole"


@pytest.fixture
def slow_model(monkeypatch):
    """One text in a step, on a clock of its own."""
    from uams_hybrid.index.semantic import engine

    ticks = count(step=0.06)
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(engine, "_STEP_BYTES", 1)
    monkeypatch.setattr(engine, "_RECENT_TURNS", 2)
    monkeypatch.setattr("uams_hybrid.index.semantic.client._PATIENCE", 0.001)


def test_a_first_search_waits_for_what_was_saved_and_said_last_but_not_for_old_turns(
    pets, slow_model, tmp_path
):
    memory = in_process(pets)
    for number in range(1, 13):
        turn = {"role": "user", "text": "cat " * number + "tax", "time": f"2026-01-{number:02}T10:00:00Z"}
        memory.capture(f"s{number}", [turn])
    found = memory.search("pet", semantic=True, limit=20, all_projects=True)
    assert (found.mode, bodies(found)[0]) == ("hybrid", "cat")
    assert "10 of 15 memories are still being embedded" in found.warnings[0]
    assert sorted(body.count("cat") for body in bodies(found)) == [0, 0, 1, 11, 12]


def test_the_worker_rests_between_its_steps_once_nothing_is_urgent(pets, slow_model, monkeypatch):
    from uams_hybrid.index.semantic import worker

    memory = in_process(pets)
    for number in range(1, 7):
        memory.capture(f"s{number}", [{"role": "user", "text": "cat " * number + "tax"}])
    setup = {"home": pets, "settings": memory.context.root.settings._asdict(), "chroma": None}
    serving = worker.Worker(setup, SimpleNamespace(status=pets / "status"), "token")
    catalog = memory.context.read(lambda view: str(view.catalog.path))
    serving._engine.handle({"op": "catch_up", "catalog": catalog, "first": True})
    pauses, ticks = [], count(step=0.25)

    def wait(*arguments):
        pauses.append(arguments[-1])
        if not serving._engine.has_work:
            raise KeyboardInterrupt
        return [[]]

    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(worker, "select", SimpleNamespace(select=wait))
    with pytest.raises(KeyboardInterrupt):
        serving.serve(None)
    assert (pauses[:3], pauses[-4:-1]) == ([0.02] * 3, [0.25] * 3)


def test_searches_answer_while_the_vectors_move_to_another_model(pets, models, slow_model):
    for number in range(1, 9):
        drop(pets, f"memory/{number}.md", "tax " * number + "return")
    in_process(pets).index(semantic=True)
    use_model(pets, models / "b")
    memory = in_process(pets)
    found = memory.search("cat", semantic=True)
    assert bodies(found)[0] == "cat" and "still being embedded" in found.warnings[0]
    memory.index(semantic=True)
    assert bodies(memory.search("pet", semantic=True))[0] == "dog"
