"""The measurements of `uams extract` and `uams chat`, and the report that all measurements share."""

# ruff: noqa: F811
import json
from pathlib import Path

import pytest
from support import json_lines
from support_inprocess import command  # noqa: F401

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import answering, extraction
from uams_hybrid.evaluation.report import Figures, Options, Report, render

SETS = Path(__file__).resolve().parents[2] / "eval" / "extraction"


class Counted(Figures):
    turn_count: int
    share: float | None
    mistakes: tuple[str, ...] = ()


def test_a_measurement_needs_only_fields_to_be_shown():
    report = Report((Counted("记忆库", 1200, 0.5), Counted("b", 3, None, ("one", "two"))))
    assert render(report).splitlines() == [
        "name    turn count  share",
        "------  ----------  -----",
        "记忆库       1,200  0.500",
        "b                3      -",
        "",
        "b: mistakes",
        "  one",
        "  two",
    ]
    assert report.to_json()["sets"][0] == {"name": "记忆库", "turnCount": 1200, "share": 0.5, "mistakes": []}


def test_the_held_out_messages_keep_their_figures(command):
    whole = json.loads(command("eval", SETS / "held-out.jsonl"))["sets"][0]
    assert (whole["method"], whole["part"], whole["messages"]) == ("rules", "all", 149)
    assert whole["precision"] >= 0.9 and whole["recall"] >= 0.65


def test_the_figures_count_misses_and_false_alarms(tmp_path):
    def line(message, *phrases):
        return {"message": message, "durable": [{"type": "decision", "phrase": phrase} for phrase in phrases]}

    lines = [line("I prefer tabs.", "tabs"), line("Always use uv."), line("hello there", "hello", "there")]
    report = extraction.evaluate([json_lines(tmp_path / "set.jsonl", lines)], Options(misses=True))
    (scores,) = report.sets
    assert (scores.precision, scores.recall, scores.right_type) == (0.5, 0.3333, 0)
    assert "not durable: Always use uv." in render(report)
    with pytest.raises(InvalidInputError, match="line 1: each"):
        extraction.evaluate([json_lines(tmp_path / "bad.jsonl", [line("a", "b")])], Options())


def test_answers_are_counted_by_evidence_words_and_store(tmp_path):
    notes = [("a", "Otters sleep in holts."), ("a", "Herons nest in trees."), ("b", "Otters sleep afloat.")]
    questions = [
        {"store": "a", "text": "otters sleep", "relevant": [0], "answer": "holts and burrows"},
        {"store": "a", "text": "herons nest", "relevant": [0]},
        {"store": "a", "text": "badgers dig", "relevant": [0]},
        {"store": "b", "text": "afloat", "relevant": [2]},
    ]
    memories = [{"store": store, "id": at, "text": text} for at, (store, text) in enumerate(notes)]
    json_lines(tmp_path / "memories.jsonl", memories)
    json_lines(tmp_path / "questions.jsonl", questions)
    report = answering.evaluate([tmp_path], Options())
    (scores,) = report.sets
    assert max(map(len, render(report).splitlines())) <= 80
    assert (scores.answered, scores.first_from_evidence) == (0.75, 0.6667)
    assert (scores.answer_words, scores.wrong_store) == (0.5, 0.25)


@pytest.mark.slow
@pytest.mark.long
def test_the_bundled_set_keeps_its_figures(command):
    (scores,) = json.loads(command("eval", "--chat"))["sets"]
    assert scores["answered"] >= 0.55 and scores["anyFromEvidence"] >= 0.75 and scores["wrongStore"] <= 0.05
