"""Whole runs of the recall measurement that need no real model."""

# ruff: noqa: F811
import json
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec

import numpy as np
import pytest
from support import Cli, json_lines, snapshot
from support_inprocess import command  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.config import user_config_path
from uams_hybrid.errors import ModelError, UamsError
from uams_hybrid.evaluation.readers import read_set
from uams_hybrid.evaluation.recall import evaluate
from uams_hybrid.evaluation.recall_report import figure
from uams_hybrid.evaluation.report import Options
from uams_hybrid.index.semantic.calibration import Calibration

ANIMALS = ["otter", "heron", "badger", "lynx", "stoat", "puffin"]

needs_extra = pytest.mark.skipif(not find_spec("chromadb"), reason="needs the semantic extra")


def make_set(folder, memories, questions):
    folder.mkdir()
    json_lines(folder / "memories.jsonl", memories)
    json_lines(folder / "questions.jsonl", questions)
    return folder


@pytest.fixture
def zoo(tmp_path):
    """Two stores with the same ids. Each question finds its animal, but one is labelled with another."""
    places = [("ab"[at // 3], str(at % 3), animal) for at, animal in enumerate(ANIMALS)]
    memories = [
        {"store": store, "id": name, "text": f"The {animal} sleeps."} for store, name, animal in places
    ]
    questions = [
        {"store": store, "text": animal, "relevant": [name], "category": "兽", "split": "tune"}
        for store, name, animal in places
    ]
    questions[1] |= {"relevant": ["0"], "category": "bird", "split": "check"}
    return make_set(tmp_path / "zoo", memories, questions)


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """The intervals have their own tests, and would take much of these runs' time."""
    monkeypatch.setattr("uams_hybrid.evaluation.metrics._RESAMPLES", 10)


@pytest.fixture
def fake_models(monkeypatch):
    """Puts bags of words in place of the models, and returns a log of what they did."""
    log = {"loads": 0, "embedded": [], "queries": 0, "breaks_at": None}

    class Embedder:
        identity = "fake"
        calibration = Calibration("fake", [], [0.0] * 512, 0.1, 0.0, 0.5)

        def __init__(self, settings, progress):
            log["loads"] += 1

        def passages(self, texts):
            log["embedded"] += texts
            return np.stack([vector(text) for text in texts])

        def query(self, text):
            log["queries"] += 1
            if log["queries"] == log["breaks_at"]:
                raise ModelError("out of memory")
            return vector(text)

    class Reranker:
        def logits(self, pairs):
            return np.array([[vector(query) @ vector(text)] for query, text in pairs])

    def vector(text):
        counts = np.bincount([zlib.crc32(word.encode()) % 512 for word in text.split()], minlength=512)
        return (counts / np.linalg.norm(counts)).astype(np.float32)

    monkeypatch.setattr("uams_hybrid.index.semantic.models.Embedder", Embedder)
    monkeypatch.setattr("uams_hybrid.index.semantic.models.Models.reranker", Reranker())
    return log


def figures(comparison, metric="R@1"):
    return comparison.by_system(metric)


@pytest.mark.slow
def test_a_run_is_quiet_and_leaves_nothing_behind(zoo, tmp_path, home):
    temp = tmp_path / "temp"
    temp.mkdir()
    strict = Cli(command=[sys.executable, "-W", "error", "-m", "uams_hybrid"])
    result = strict("eval", zoo, env={"TMPDIR": str(temp), "UAMS_ROOT": str(home / "mine")})
    (measured,) = result["sets"]
    assert (measured["name"], measured["stores"], measured["memories"]) == ("zoo", 2, 6)
    assert [(s["system"], s["metrics"]["R@1"]) for s in measured["overall"]["systems"]] == [
        ("bm25", 0.8333),
        ("keyword", 0.8333),
    ]
    assert [*temp.iterdir(), *home.iterdir()] == []


def test_categories_and_misses(zoo):
    (measured,) = evaluate([zoo], Options(misses=True)).sets
    assert [(group.name, group.questions, figures(group)["keyword"]) for group in measured.categories] == [
        ("bird", 1, 0),
        ("兽", 5, 1),
    ]
    (miss,) = measured.misses
    assert (miss.system, miss.store, miss.question) == ("keyword", "a", "heron")
    assert [excerpt.text for excerpt in miss.missed] == ["The otter sleeps."]
    assert [(excerpt.text, excerpt.relevant) for excerpt in miss.returned] == [("The heron sleeps.", False)]


def test_split_sample_and_k(zoo, command):
    (checked,) = evaluate([zoo], Options(split="check", k=2)).sets
    assert (checked.overall.questions, checked.stores) == (1, 1)
    assert figures(checked.overall, "R@2") == {"bm25": 0, "keyword": 0}
    assert "use one of check, tune" in command("eval", zoo, "--split", "test", code=2)
    assert evaluate([zoo], Options(sample=3)).sets[0].overall.questions == 3


def test_a_sample_depends_on_its_seed_alone(zoo):
    (labelled,) = read_set(zoo)

    def sampled(seed):
        return tuple(question.text for question in labelled.chosen(Options(sample=3, seed=seed)).questions)

    first = [sampled(seed) for seed in range(4)]
    assert {len(texts) for texts in first} == {3} and len(set(first)) > 1
    assert first == [sampled(seed) for seed in range(4)]


def test_yesterday_counts_from_the_question_or_else_the_latest_memory(tmp_path):
    days = {"04": "soup", "11": "rice", "19": "fish"}
    memories = [
        {"id": dish, "text": f"Lunch was {dish}.", "time": f"2021-03-{day}"} for day, dish in days.items()
    ]
    memories.append({"id": "latest", "text": "Mended the gate.", "time": "2021-03-20"})
    questions = [
        {"text": "lunch yesterday", "relevant": ["fish"]},
        {"text": "lunch yesterday", "relevant": ["soup"], "time": "2021-03-05T12:00"},
        {"text": "lunch yesterday", "relevant": ["fish"]},
    ]
    (measured,) = evaluate([make_set(tmp_path / "meals", memories, questions)], Options()).sets
    assert figures(measured.overall)["keyword"] == 1


def test_relevance_asks_the_other_store(zoo, tmp_path):
    with (zoo / "memories.jsonl").open("a") as file:
        file.write(json.dumps({"store": "b", "id": "3", "text": "An otter came by."}))
    lowest = evaluate([zoo], Options(relevance=True)).sets[0].relevance[0]
    assert (lowest.system, lowest.min_relevance, lowest.wrong_store, lowest.kept) == ("keyword", 0, 0.1667, 1)

    lone = make_set(tmp_path / "lone", [{"id": "1", "text": "otter"}], [{"text": "otter", "relevant": ["1"]}])
    assert "two stores" in evaluate([lone], Options(relevance=True)).warnings[0]


def test_text_and_agent_formats(zoo, command):
    rows = [
        line.split()
        for line in command("eval", zoo, "--format", "text", "--misses", "--relevance").splitlines()
    ]
    assert ["keyword", *["0.833"] * 6] in [row[:7] for row in rows]
    assert ["兽", "5", "1.000", "1.000"] in rows
    assert ["missed", "0", "The", "otter", "sleeps."] in rows
    assert ["0.00", "0%", "/", "100%", "*"] in rows
    first, result, *_, last = command(
        "eval", zoo, "--format", "agent", "--budget", 200, "--misses"
    ).splitlines()
    assert (first[:12], last) == ("[uams memory", "[end of uams memory]")
    assert "R@10 bm25 0.833, keyword 0.833" in result


def test_a_saved_report_is_shown_again_without_its_set(zoo, command, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(command("eval", zoo, "--misses", "--relevance"), "utf-8")
    (zoo / "memories.jsonl").unlink()
    assert command("eval", saved) == saved.read_text("utf-8")
    saved.write_text(saved.read_text("utf-8").replace('"R@10":', '"R@2":'), "utf-8")
    assert "not a whole report" in command("eval", saved, code=2)


@pytest.mark.slow
def test_the_plot_shows_each_sets_headline(zoo, command, tmp_path):
    pytest.importorskip("matplotlib")
    report = evaluate([zoo], Options())
    assert "only recall has a chart" in command("eval", zoo, "--chat", "--plot", tmp_path / "a.png", code=2)
    (axes,) = figure(report).axes
    assert [bar.get_height() for bar in axes.patches] == [0.8333, 0.8333]
    assert axes.get_xticklabels()[0].get_text() == "zoo\nR@10, 6 questions"
    command("eval", zoo, "--plot", tmp_path / "图.png")
    assert (tmp_path / "图.png").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in command("eval", zoo, "--plot", tmp_path / "plot.txt", code=2)
    assert "no folder" in command("eval", zoo, "--plot", tmp_path / "absent" / "plot.png", code=2)


def test_own_questions_change_no_byte_of_the_root(root, command, tmp_path, home):
    project = tmp_path / "project"
    project.mkdir()
    with Memory.open(root) as memory:
        cents = memory.write("Money", "Amounts are whole cents.").entry_id
        port = memory.write(
            "Port", "服务监听 8080 端口", project_path=project, register_project=True
        ).entry_id
        memory.import_files(
            json_lines(tmp_path / "notes.jsonl", [{"id": "n-1", "text": "Tabs, not spaces."}])
        )
    (root / "memory" / "global" / "dropped.md").write_text("A note that the index has not seen yet.")
    labels = {"amounts": cents, "哪个端口": port[:8], "tabs": "n-1"}
    lines = [{"text": text, "relevant": [name]} for text, name in labels.items()]
    questions = json_lines(tmp_path / "mine.jsonl", lines)
    before = snapshot(root)

    (measured,) = json.loads(command("eval", questions, "--uams-root", root, "--project-path", project))[
        "sets"
    ]
    assert (measured["name"], measured["memories"]) == ("mine", 4)
    assert measured["overall"]["systems"][-1]["metrics"]["R@1"] == 1
    assert "mine.jsonl, line 2: no current memory" in command("eval", questions, "--uams-root", root, code=2)
    assert snapshot(root) == before
    assert list(home.iterdir()) == []


def test_own_questions_may_name_a_cold_memory_or_a_turn(root, tmp_path):
    with Memory.open(root, clock=lambda: datetime.now(UTC) - timedelta(days=900)) as earlier:
        lunch = earlier.write("Lunch", "The canteen closed early. Everybody went out for noodles.").entry_id
    with Memory.open(root) as memory:
        assert memory.decay(apply=True).cold == 1
        memory.capture("one", [{"role": "user", "text": "Why is checkout slow?"}], project_path=tmp_path)
        turn = memory.search("checkout", project_path=tmp_path)[0].entry_id
    lines = [{"text": "noodles", "relevant": [lunch]}, {"text": "checkout", "relevant": [turn]}]
    options = Options(root=str(root), project_path=str(tmp_path))
    (measured,) = evaluate([json_lines(tmp_path / "mine.jsonl", lines)], options).sets
    assert (measured.memories, figures(measured.overall)["keyword"]) == (2, 1)


def test_an_own_label_must_name_one_memory(memory, tmp_path):
    for source in ("one", "two"):
        memory.import_files(json_lines(tmp_path / "n.jsonl", [{"id": "n-1", "text": source}]), source=source)
    questions = json_lines(tmp_path / "mine.jsonl", [{"text": "one", "relevant": ["n-1"]}])
    with pytest.raises(UamsError, match=r"line 1: 'n-1' fits .*give a whole entry id"):
        evaluate([questions], Options(root=str(memory.root)))


def test_project_options_are_not_ignored_in_silence(zoo, command):
    assert "your own questions" in command("eval", zoo, "--project-id", "shop", code=2)


@pytest.mark.slow
def test_without_the_extra_the_rest_is_measured(zoo, monkeypatch):
    monkeypatch.setattr("uams_hybrid.index.semantic.hub.find_spec", lambda name: None)
    for options in (Options(semantic=True, rerank=True), Options(rerank=True)):
        report = evaluate([zoo], options)
        assert list(figures(report.sets[0].overall)) == ["bm25", "keyword"]
        (warning,) = report.warnings
        assert "reranked" in warning
        assert "semantic extra is not installed" in warning


@needs_extra
@pytest.mark.slow
def test_without_the_model_the_rest_is_measured(zoo, monkeypatch, tmp_path):
    monkeypatch.setenv("UAMS_MODEL", str(tmp_path / "absent"))
    report = evaluate([zoo], Options(semantic=True))
    assert (list(figures(report.sets[0].overall)), report.sets[0].model) == (["bm25", "keyword"], None)
    assert "absent does not exist" in report.warnings[0]


@needs_extra
@pytest.mark.slow
def test_one_fallback_to_keyword_is_enough_to_drop_hybrid(zoo, fake_models):
    assert "hybrid" in figures(evaluate([zoo], Options(semantic=True)).sets[0].overall)
    fake_models["breaks_at"] = 2 * fake_models["queries"]  # the last hybrid search of the next run
    report = evaluate([zoo], Options(semantic=True))
    assert "hybrid" not in figures(report.sets[0].overall)
    assert "answered by keyword only: out of memory" in report.warnings[0]


@needs_extra
@pytest.mark.slow
def test_the_model_loads_once_and_a_second_run_embeds_nothing(zoo, fake_models):
    first = evaluate([zoo, zoo], Options(semantic=True)).sets[0]
    assert figures(first.overall) == dict.fromkeys(
        ["bm25", "embeddings", "rrf", "vectors", "keyword", "hybrid"], 0.8333
    )
    assert fake_models["loads"] == 1
    assert "The otter sleeps." in fake_models["embedded"]
    fake_models["embedded"].clear()
    assert figures(evaluate([zoo], Options(semantic=True)).sets[0].overall) == figures(first.overall)
    assert fake_models["embedded"] == []


@needs_extra
@pytest.mark.slow
def test_a_store_too_large_for_exact_scoring_is_searched_by_chroma(zoo, fake_models, monkeypatch):
    from uams_hybrid.index.semantic.chroma import ChromaIndex

    asked = []
    nearest_keys = ChromaIndex.nearest_keys
    monkeypatch.setattr(ChromaIndex, "nearest_keys", lambda *given: asked.append(1) or nearest_keys(*given))
    evaluate([zoo], Options(semantic=True))
    assert not asked
    user_config_path().parent.mkdir(parents=True, exist_ok=True)
    user_config_path().write_text("[semantic]\nexact_up_to = 2\n")
    assert figures(evaluate([zoo], Options(semantic=True)).sets[0].overall)["hybrid"] == 0.8333
    assert asked


@needs_extra
@pytest.mark.slow
def test_runs_at_once_share_the_cache(zoo, fake_models):
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda _: evaluate([zoo], Options(semantic=True)), range(3)))
    assert [(figures(r.sets[0].overall)["hybrid"], r.warnings) for r in reports] == [(0.8333, ())] * 3


@needs_extra
@pytest.mark.slow
def test_a_reranked_sample_is_compared_on_that_sample_alone(zoo, fake_models):
    (measured,) = evaluate([zoo], Options(semantic=True, rerank_sample=2)).sets
    sample = measured.rerank_sample
    assert "reranked" not in figures(measured.overall)
    assert (measured.overall.questions, sample.questions) == (6, 2)
    assert figures(sample)["reranked"] == figures(sample)["hybrid"] != figures(measured.overall)["hybrid"]
    assert ("reranked", "hybrid") in {
        (difference.system, difference.against) for difference in sample.differences
    }

    (whole,) = evaluate([zoo], Options(rerank=True)).sets
    assert (list(figures(whole.overall))[-1], whole.rerank_sample) == ("reranked-keyword", None)


def test_no_temporary_folder_is_one_clear_line(zoo, command, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert "TMPDIR" in command("eval", zoo, code=2)
