"""`uams eval --own`."""

# ruff: noqa: F811
import pytest
from support_inprocess import command  # noqa: F401

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.own import evaluate
from uams_hybrid.evaluation.report import Options
from uams_hybrid.search import ranker
from uams_hybrid.search.question import read_question
from uams_hybrid.times import utc_now

FAILURE = "failed: make glaze\nerror: cobalt oxide pigment missing from shelf"
SESSIONS = [
    ["user: The kiln timer drifts during long bisque firings", "edit: kiln/timer.py"],
    ["user: Print shipping labels for fragile parcel orders", "edit: shop/labels.py", FAILURE],
    ["user: Log how far the kiln timer drifts in bisque firings", "edit: kiln/timer.py"],
    ["user: Make the shipping labels of fragile parcel orders larger", "edit: shop/labels.py", FAILURE],
    # No earlier session has its words, so only a look into the future could answer it.
    ["user: Support leap seconds when counting elapsed hours", "edit: kiln/timer.py"],
]
NOTES = {
    "Wheel speed": "Throw tall vases at a low speed, with the wheel well oiled.",
    "釉料保存": "釉料要密封，放在阴凉的架子上，用之前搅拌均匀。",
    "Money": "Prices are whole cents, never floats.",
}


@pytest.fixture
def filled(memory):
    for day, said in enumerate(SESSIONS, 1):
        turns = [
            {"role": role, "text": text, "time": f"2026-03-0{day}T10:0{at}:00Z"}
            for at, (role, _, text) in enumerate(line.partition(": ") for line in said)
        ]
        memory.capture(f"day-{day}", turns)
    for title, body in NOTES.items():
        memory.write(title, body)
    return memory.root


def measured(root, **options):
    return {one.name: one for one in evaluate([], Options(own=True, root=str(root), **options)).sets}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.slow
def test_questions_come_from_the_root_which_stays_as_it_was(filled):
    before = contents(filled)
    kinds = measured(filled, misses=True)
    assert {name: (one.questions, one.found) for name, one in kinds.items()} == {
        "prompts": (3, 0.6667),
        "errors": (1, 1),
        "words": (3, 1),
        "titles": (3, 0.6667),
    }
    assert kinds["prompts"].misses == ("Support leap seconds when counting elapsed hours",)
    assert kinds["prompts"].reminded > 0
    assert kinds["titles"].misses == ("Money",)
    assert kinds["words"].by_chance == 0
    assert contents(filled) == before


@pytest.mark.slow
def test_the_figures_fall_when_searches_are_broken(filled, monkeypatch):
    rank = ranker.rank

    def rank_for_another_question(view, question, *rest, **more):
        return rank(view, read_question("glaze pigment", view.keywords, utc_now()), *rest, **more)

    monkeypatch.setattr(ranker, "rank", rank_for_another_question)
    kinds = measured(filled)
    assert [kinds[name].found for name in ("prompts", "words", "titles")] == [0.3333, 0, 0]
    assert kinds["prompts"].by_chance == kinds["prompts"].found


def test_a_sentence_is_not_found_by_its_own_copy(memory):
    rest = (
        "Wedge each lump twenty times, wrap it tightly, label the bag and rest it overnight below the bench."
    )
    memory.write("Porcelain needs patient preparation", f"Porcelain needs patient preparation. {rest}")
    sentences = measured(memory.root)["sentences"]
    assert (sentences.questions, sentences.found, sentences.by_chance) == (1, 0, None)


def test_what_cannot_be_measured_is_refused(memory, command):
    with pytest.raises(InvalidInputError, match="no question can be made"):
        measured(memory.root)
    assert "takes no PATH" in command("eval", "--own", memory.root, code=2)
