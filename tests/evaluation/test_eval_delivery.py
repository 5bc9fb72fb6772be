"""`uams eval --delivered`."""

import json

import pytest
from support import json_lines
from support_inprocess import printed_by

from uams_hybrid.hooks.state import last_call

TURNS = {
    "kettle": "user: The office kettle trips the fuse whenever the toaster is switched on as well.",
    "old": "user: Visitors park their bicycles in the narrow yard behind the bakery on Mill Lane.",
    "far": "user: Yesterday somebody saw guests at the racks near the station.",
    "refusal": "refused: Edit keys.txt\nThe spare keys hang inside the red cupboard beside the boiler.",
}
QUESTIONS = [
    {"text": "Why does the office kettle trip the fuse?", "relevant": ["kettle"], "answer": "toaster, grill"},
    {"text": "Where do the spare keys hang?", "relevant": ["refusal"]},
    {"text": "Where do the spare keys hang now?", "relevant": ["refusal"], "must": "blue"},
    {"text": "Where do visitors park their bicycles?", "relevant": ["far"], "stale": ["old"]},
]


@pytest.mark.slow
def test_each_figure_counts_what_was_really_handed_over(tmp_path):
    # The last session is the brief's handoff, which must not show the others.
    said = TURNS | {"last": "user: Repaint the garden fence before the winter comes"}
    memories = [
        {"id": key, "session": key, "text": text, "time": f"2026-02-0{day}"}
        for day, (key, text) in enumerate(said.items(), 1)
    ]
    json_lines(tmp_path / "memories.jsonl", memories)
    json_lines(tmp_path / "questions.jsonl", QUESTIONS)
    (figures,) = json.loads(printed_by("eval", "--delivered", "--misses", tmp_path))["sets"]
    assert [figures[key] for key in ("shown", "carried", "staleAlone", "unrelated")] == [0.5, 1, 1, 0]
    assert 0 < figures["reminderTokens"] <= 600
    assert [miss.partition("\n")[0] for miss in figures["misses"]] == [one["text"] for one in QUESTIONS[2:]]
    assert "narrow yard" in figures["misses"][1]
    assert last_call("claude") is None
