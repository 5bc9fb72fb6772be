"""The figures of an eval, against values worked out by hand."""

import numpy as np
import pytest

from uams_hybrid.evaluation import metrics, systems
from uams_hybrid.evaluation.metrics import Ranking, Trial
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import Item, Question, Store


def answer(*hits, seconds=0.0):
    return Ranking([(hit, 1.0) if isinstance(hit, str) else hit for hit in hits], seconds)


def trial(wrong=None, **answers):
    """A question whose one relevant memory is "yes"."""
    return Trial(Store("s", [], []), Question("?", {"yes": 1}), True, answers, wrong or {})


def test_two_of_three_found_in_second_and_fourth_place():
    scores = metrics.score(["x", "a", "y", "b", "z", "c"], {"a": 1, "b": 1, "c": 1}, 5)
    assert scores == pytest.approx(
        {
            "R@1": 0,
            "R@3": 1 / 3,
            "R@5": 2 / 3,
            "hit@1": 0,
            "hit@3": 1,
            "hit@5": 1,
            "MRR@5": 0.5,
            "nDCG@5": (0.63093 + 0.43068) / (1 + 0.63093 + 0.5),
        },
        abs=1e-5,
    )


def test_the_gain_is_the_grade():
    scores = metrics.score(["fair", "best"], {"best": 3, "fair": 1}, 2)
    assert scores["nDCG@2"] == pytest.approx((1 + 3 * 0.63093) / (3 + 0.63093), abs=1e-5)


def test_the_ideal_ranking_is_cut_at_k_too():
    scores = metrics.score(["a"], {"a": 1, "b": 1}, 1)
    assert scores == {"R@1": 0.5, "hit@1": 1, "MRR@1": 1, "nDCG@1": 1}


def test_no_hits_score_nothing():
    assert set(metrics.score([], {"a": 1}, 10).values()) == {0}


def test_the_interval_is_paired():
    theirs = [0.0, 0.2, 0.4, 0.8] * 5
    assert metrics.paired_interval([x + 0.1 for x in theirs], theirs, 0) == pytest.approx((0.1, 0.1, 0.1))


def test_the_interval_of_a_fair_coin():
    # Of 400 tosses: the standard error is 0.5 / 20, and 1.96 of them are 0.049.
    interval = metrics.paired_interval([1, 0] * 200, [0] * 400, 7)
    assert interval == pytest.approx((0.5, 0.451, 0.549), abs=0.005)
    assert interval == metrics.paired_interval([1, 0] * 200, [0] * 400, 7)


def test_rank_fusion():
    fused = systems.fused(lambda _: np.array([9.0, 1.0, 5.0]), lambda _: np.array([0.1, 0.2, 0.3]))
    assert list(fused("?")) == pytest.approx([1 / 61 + 1 / 63, 1 / 63 + 1 / 62, 1 / 62 + 1 / 61])


def test_the_baseline_reads_jieba_words_without_case_or_punctuation():
    assert systems.jieba_words("我们使用 Redis，对吗?") == ["我们", "使用", "redis", "对", "吗"]
    assert list(systems.bm25(["!!", "…"])("anything")) == [0, 0]


def test_means_latency_and_what_is_compared_with_what():
    right, wrong = answer("yes", seconds=0.001), answer("no", seconds=0.003)
    trials = [
        trial(bm25=wrong, vectors=wrong, keyword=right, hybrid=right),
        trial(bm25=wrong, vectors=right, keyword=wrong, hybrid=right, reranked=right),
    ]
    names = ["bm25", "vectors", "keyword", "hybrid", "reranked"]
    compared = metrics.compare("all", trials, names, Options(), ["R@1"])
    assert [(s.system, s.metrics["R@1"], s.median_ms) for s in compared.systems] == [
        ("bm25", 0, 3),
        ("vectors", 0.5, 2),
        ("keyword", 0.5, 2),
        ("hybrid", 1, 1),
    ]
    assert {(d.system, d.against): d.mean for d in compared.differences} == {
        ("keyword", "bm25"): 0.5,
        ("hybrid", "bm25"): 1,
        ("hybrid", "vectors"): 0.5,
        ("hybrid", "keyword"): 0.5,
    }


def test_the_headline_is_the_first_hit_where_ten_are_too_easy():
    found, lost = trial(bm25=answer("no", "yes")), trial(bm25=answer("no"))
    assert metrics.headline([found] * 24 + [lost], 10) == "R@1"
    assert metrics.headline([found] * 9 + [lost], 10) == "R@10"


def test_what_a_threshold_silences_and_what_it_costs():
    cases = [
        (answer(("yes", 0.9)), answer(("other", 0.1), ("more", 0.35))),
        (answer(("no", 0.9), ("yes", 0.5)), answer(("other", 0.2))),
        (answer(("a", 0.9), ("b", 0.9), ("c", 0.9), ("yes", 0.9)), answer()),
        (answer(), answer()),
    ]
    trials = [trial({"keyword": wrong}, keyword=right) for right, wrong in cases]
    points = {
        point.min_relevance: (point.wrong_store, point.kept, point.meets_target)
        for point in metrics.thresholds(trials, ["bm25", "keyword"])
    }
    assert points[0] == (0.5, 1, False)
    assert points[0.3] == (0.25, 1, False)
    assert points[0.5] == (0, 1, True)
    assert points[0.55] == (0, 0.5, False)


def test_a_miss_shows_no_credential():
    token = "ghp_" + "a1B2c3D4e5" * 4
    store = Store("s", [Item("yes", f"The key is {token}.")], [])
    missing = Trial(store, Question(f"who has {token}", {"yes": 1}), rankings={"keyword": answer()})
    (miss,) = metrics.misses([missing], "keyword", "R@10", 10)
    assert (miss.question, miss.missed[0].text) == ("who has [masked]", "The key is [masked].")
