"""Recall on the bundled set, which is model-labelled. Each floor is a little under what was measured."""

import json

import pytest
from support import json_lines
from support_models import default_models

from uams_hybrid.evaluation.readers import bundled_folder
from uams_hybrid.evaluation.recall import evaluate
from uams_hybrid.evaluation.report import Options

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("real models")]


@pytest.fixture(scope="module")
def by_keyword():
    (measured,) = evaluate([], Options(relevance=True)).sets
    return measured


@pytest.fixture(scope="module")
def by_meaning():
    pytest.importorskip("chromadb", reason="needs the semantic extra")
    with default_models():
        report = evaluate([], Options(semantic=True))
    assert report.warnings == ()
    return report.sets[0]


@pytest.fixture(scope="module")
def small_stores():
    pytest.importorskip("chromadb", reason="needs the semantic extra")
    with default_models():
        options = Options(semantic=True, k=3, split="check")
        return evaluate([bundled_folder().with_name("small-stores")], options).sets[0]


def metrics(comparison, system):
    return next(scores.metrics for scores in comparison.systems if scores.system == system)


def beaten(measured, system):
    """Return the systems that `system` outranks beyond the paired interval."""
    differences = measured.overall.differences
    return {d.against for d in differences if (d.system, d.metric) == (system, "nDCG@10") and d.low > 0}


def test_keyword_floors(by_keyword):
    reached = metrics(by_keyword.overall, "keyword")
    assert reached["R@10"] >= 0.76
    assert reached["nDCG@10"] >= 0.65
    assert beaten(by_keyword, "keyword") == {"bm25"}


@pytest.mark.parametrize("category", ["lookup", "identifier", "date"])
def test_keywords_find_what_is_named(by_keyword, category):
    (group,) = [group for group in by_keyword.categories if group.name == category]
    assert metrics(group, "keyword")["R@10"] >= 0.92


def test_keywords_cross_languages(by_keyword):
    (group,) = [group for group in by_keyword.categories if group.name == "cross-language"]
    assert metrics(group, "keyword")["R@10"] >= 0.8


def test_some_threshold_silences_the_wrong_store_and_keeps_the_right_one(by_keyword):
    assert any(point.meets_target for point in by_keyword.relevance)


def test_hybrid_floors(by_meaning):
    reached = metrics(by_meaning.overall, "hybrid")
    assert reached["R@10"] >= 0.93
    assert reached["nDCG@10"] >= 0.71
    assert beaten(by_meaning, "hybrid") == {"bm25", "embeddings", "rrf", "vectors", "keyword"}


def test_hybrid_crosses_languages(by_meaning):
    (group,) = [group for group in by_meaning.categories if group.name == "cross-language"]
    assert metrics(group, "hybrid")["R@10"] >= 0.9


@pytest.mark.long
def test_in_chinese_alone_hybrid_is_no_worse_than_keywords(tmp_path):
    pytest.importorskip("chromadb", reason="needs the semantic extra")

    def chinese(name):
        lines = map(json.loads, (bundled_folder() / name).read_text("utf-8").splitlines())
        return [line for line in lines if not line["text"].isascii()]

    memories = chinese("memories.jsonl")
    kept = {(line["store"], line["id"]) for line in memories}
    questions = [
        q for q in chinese("questions.jsonl") if all((q["store"], id_) in kept for id_ in q["relevant"])
    ]
    json_lines(tmp_path / "memories.jsonl", memories)
    json_lines(tmp_path / "questions.jsonl", questions)
    with default_models():
        (measured,) = evaluate([tmp_path], Options(semantic=True)).sets
    hybrid, *rivals = (
        metrics(measured.overall, system)["nDCG@10"] for system in ("hybrid", "keyword", "bm25")
    )
    assert len(questions) > 40
    assert hybrid >= max(rivals)


@pytest.mark.parametrize(
    ("system", "floors"),
    [
        ("keyword", {"other-language": 0.66, "keywords": 0.95}),
        ("hybrid", {"other-words": 0.6, "other-language": 0.9, "keywords": 0.95}),
    ],
)
def test_floors_of_small_stores_in_both_languages(small_stores, system, floors):
    reached = {group.name: metrics(group, system)["R@3"] for group in small_stores.categories}
    assert {name: reached[name] for name, floor in floors.items() if reached[name] < floor} == {}


def test_in_small_stores_hybrid_is_no_worse_than_either_side(small_stores):
    for group in (small_stores.overall, *small_stores.categories):
        sides = max(metrics(group, side)["R@3"] for side in ("keyword", "vectors"))
        assert metrics(group, "hybrid")["R@3"] >= sides - 0.03, group.name
