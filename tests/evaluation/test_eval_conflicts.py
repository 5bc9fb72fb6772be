"""`uams eval` on labelled pairs."""

# ruff: noqa: F811
import json
from importlib.util import find_spec

import pytest
from support import json_lines
from support_inprocess import command  # noqa: F401
from support_models import default_models

from uams_hybrid.evaluation import conflicts, readers
from uams_hybrid.evaluation.report import Options, render

PAIRS = [
    {"a": "The kiln fires at 900 degrees.", "b": "The kiln fires at 1200 degrees.", "conflict": True},
    {"a": "Tariq works at Acme.", "b": "Tariq earns a living with Globex.", "conflict": True},
    {"a": "用户喜欢李子。", "b": "用户喜欢桃子。", "conflict": False},
]


@pytest.fixture
def pairs(tmp_path):
    return json_lines(tmp_path / "mine.jsonl", PAIRS)


def test_a_folder_of_pairs_is_recognised(pairs, command):
    (scores,) = json.loads(command("eval", pairs.parent, "--misses"))["sets"]
    assert (scores["name"], scores["precision"], scores["recall"]) == ("mine", 1, 0.5)
    assert scores["mistakes"] == ["missed: Tariq works at Acme. | Tariq earns a living with Globex."]


def test_a_false_alarm_lowers_the_precision(pairs):
    json_lines(pairs, [PAIRS[0], PAIRS[0] | {"conflict": False}])
    (scores,) = conflicts.evaluate([pairs], Options()).sets
    assert (scores.precision, scores.recall, scores.f1) == (0.5, 1, 2 / 3)


@pytest.mark.slow
def test_planted_pairs_are_sought_among_ordinary_memories(pairs):
    report = conflicts.evaluate([pairs], Options(plant_among=[readers.bundled_folder()]))
    (scores,) = report.sets
    assert (scores.planted, scores.found) == (2, 1)
    assert scores.ordinary > 0
    assert ["found", "1"] in [line.split() for line in render(report).splitlines()]


def test_faults_are_named(pairs, command):
    assert "run other sets apart" in command("eval", pairs, readers.bundled_folder(), code=2)
    json_lines(pairs, [PAIRS[0], PAIRS[1] | {"conflict": "yes"}])
    assert 'line 2: "conflict" must be true or false' in command("eval", pairs, code=2)


@pytest.mark.slow
@pytest.mark.xdist_group("real models")
@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the semantic extra")
@pytest.mark.long
def test_the_real_model_adds_what_the_rules_miss(pairs):
    with default_models():
        by_rules, with_model = conflicts.evaluate([pairs], Options(semantic=True)).sets
    assert (by_rules.recall, with_model.recall, with_model.precision) == (0.5, 1, 1)
