"""The measurement of tiered decay, on sets small enough to count by hand."""

# ruff: noqa: F811
import json

import pytest
from support import json_lines
from support_inprocess import command  # noqa: F401

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.ageing import AnswerWords, evaluate, first_sentences
from uams_hybrid.evaluation.readers import content_words
from uams_hybrid.evaluation.report import Options, render

SMALL_TALK = "It is really so good to hear from you again after such a long time, and I hope you are happy."
FACTS = {"dog": "I adopted a greyhound.", "town": "We moved to Lisbon."}


def question(text, relevant, split, **more):
    return {"text": text, "relevant": [relevant], "split": split, **more}


def make_set(folder, questions):
    folder.mkdir()
    turns = [
        {"id": name, "session": name, "time": "2024-03-01T10:00:00", "text": f"Ana: {SMALL_TALK} {fact}"}
        for name, fact in FACTS.items()
    ]
    json_lines(folder / "memories.jsonl", turns)
    json_lines(folder / "questions.jsonl", questions)
    return folder


def test_a_set_is_aged_and_measured(tmp_path):
    questions = [
        question("what was adopted", "dog", "tune", answer="a greyhound"),
        # Lisbon is kept, but not in the digest that covers the relevant memory.
        question("where was it adopted", "dog", "check", answer="Lisbon"),
        question("who moved", "town", "check", answer="B"),
    ]
    make_set(tmp_path / "chat", questions)
    report = evaluate([tmp_path], Options())
    (aged,) = report.sets
    assert (aged.name, aged.hot, aged.warm, aged.cold, aged.digests) == ("chat", 0, 0, 2, 2)
    assert aged.text.saved > 0.5
    both, check, tune = aged.splits
    assert (both.questions, both.recall_before, both.recall_kept) == (3, 1.0, 1.0)
    assert both.answer_words == AnswerWords(2, 0.5, 0.5, 0.0, None)
    assert both.answer_words_anywhere == AnswerWords(2, 1.0, 1.0, 0.0, None)
    assert (check.answer_words.digests, tune.answer_words.digests) == (0.0, 1.0)
    assert report.to_json()["sets"][0]["splits"][0]["answerWords"]["firstSentences"] == 0.0
    assert report.warnings == ()
    shown = [" ".join(line.split()) for line in render(report).splitlines()]
    assert {"all 3 1.000 1.000 1.000", "all, own digests 2 0.500 0.500 0.000 -"} <= set(shown)


def test_without_answers_the_rest_is_measured(tmp_path):
    folder = make_set(tmp_path / "chat", [question("who moved", "town", "tune")])
    report = evaluate([folder], Options())
    (figures,) = report.sets[0].splits
    assert (figures.recall_after, figures.answer_words) == (1.0, None)
    assert "summaries were not measured" in report.warnings[0]


def test_ones_own_root_is_never_aged(tmp_path):
    json_lines(tmp_path / "mine.jsonl", [question("who moved", "town", "tune")])
    with pytest.raises(InvalidInputError, match="no memories to age"):
        evaluate([tmp_path / "mine.jsonl"], Options())


def test_content_words():
    assert content_words("She painted the 2 horses") == {"paint", "2", "hors"}
    assert content_words("他的花生和蘋果。") == {"花生", "苹果"}
    assert content_words("B") == set()


def test_first_sentences_fill_the_same_length():
    texts = ["One. Two.", "三。四。"]
    assert first_sentences(texts, 7) == "One.\n三。"
    assert first_sentences(texts, 10) == "One.\n三。\nTw"


@pytest.mark.slow
def test_the_command_ages_the_bundled_set(command):
    (aged,) = json.loads(command("eval", "--decay", "--sample", 10))["sets"]
    assert aged["cold"] > aged["hot"] + aged["warm"]
    assert aged["text"]["saved"] > 0.4
