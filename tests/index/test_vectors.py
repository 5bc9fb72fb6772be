"""Vectors in memory, in their cache and in the embedded Chroma. The engine runs in this process."""

import pytest
from support import bodies, configure, drop
from support_models import in_process, save_tiny_models, with_pets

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
    assert table.in_context(query, np.array([0, 2])).tolist() == pytest.approx([0.8 / 2**0.5, 0.6])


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
    memory = in_process(pets)
    indexed = memory.index(semantic=True)
    assert (indexed.embedded, indexed.warnings) == (3, ())
    assert bodies(memory.search("pet", semantic=True))[0] == "cat"
