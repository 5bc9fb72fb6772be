"""Each signal of the ranker, through the public search. Vectors and logits come from a scripted model."""

import json
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path

import pytest
from support import drop, json_lines

from uams_hybrid import Memory
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.memory import new_context
from uams_hybrid.search.ranker import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.store.root import Root


@pytest.fixture
def remember(memory, tmp_path):
    """Imports memories, each a dict or a text, with their texts for ids."""

    def remember(*records, **shared):
        records = [{"text": record} if isinstance(record, str) else record for record in records]
        lines = [{"id": record["text"]} | shared | record for record in records]
        memory.import_files(json_lines(tmp_path / "memories.jsonl", lines))

    return remember


def found(memory, query, **options):
    return [hit.body for hit in memory.search(query, **options)]


def at(time, text):
    return {"text": text, "time": time}


def days_ago(days):
    return (datetime.now() - timedelta(days)).isoformat()


class ScriptedModel:
    """Answers in the worker's place, with the closeness and the logit given for each text."""

    def __init__(self, closeness, logit=lambda text: 0.0):
        self.closeness, self.logit, self.read = closeness, logit, []

    def memory(self, root):
        return Memory(new_context(Root(root), "user", transport=self))

    def __call__(self, request, deadline):
        if request["op"] == "rerank":
            self.read += request["texts"]
            return {"scores": [self.logit(text) for text in request["texts"]]}
        catalog = Catalog(Path(request["catalog"]))
        bodies = {row: json.loads(record)["body"] for row, record in catalog.query("SELECT * FROM records")}
        catalog.close()
        given = {row: self.closeness[body] for row, body in bodies.items() if body in self.closeness}
        rows = [(row, 4 * close, close, 0, len(bodies[row])) for row, close in given.items()]
        # A row that the catalog lacks, as when the worker has seen a later write.
        rows.append((10**6, 0.0, 0.0, 0, 1))
        return {"rows": rows, "pending": 0, "chromaFailed": None, "total": len(rows)}


def test_a_title_or_an_opening_counts_for_more_than_a_late_mention(memory, remember):
    filler = "some other words follow here " * 6
    remember(f"Backups {filler}", f"{filler} backups")
    assert found(memory, "backups")[0].startswith("Backups")


def test_subject_and_tags_are_searched(memory):
    memory.write("Limits", "At most five.", memory_type="decision", subject="uploads", tags=["quota"])
    assert found(memory, "uploads") == found(memory, "quota") == ["At most five."]


def test_an_abbreviation_adds_to_a_score_but_makes_no_hit(memory, remember):
    remember("merge a dict", "merge a list", "dict of dicts")
    assert found(memory, "merge dictionary") == ["merge a dict", "merge a list"]


@pytest.mark.parametrize(
    "question",
    ["dentist in May 2023", "dentist in May", "dentist on 2023-05-11", "2023年5月的dentist", "5月dentist"],
)
def test_a_date_in_the_question_picks_among_matches(memory, remember, question):
    remember(
        at("2023-02-10", "dentist one"), at("2023-05-10", "dentist two"), at("2023-09-10", "dentist six")
    )
    hits = found(memory, question)
    assert (hits[0], len(hits)) == ("dentist two", 3)


@pytest.mark.parametrize(
    ("words", "first"), [("before May 2023", "dentist one"), ("since June 2023", "dentist six")]
)
def test_a_period_can_be_open_at_one_end(memory, remember, words, first):
    remember(
        at("2022-02-10", "dentist one"), at("2023-05-20", "dentist two"), at("2024-09-10", "dentist six")
    )
    assert found(memory, f"dentist {words}")[0] == first


@pytest.mark.slow
def test_a_dated_memory_is_found_behind_many_better_matches(memory, remember):
    remember(*(at("2024-01-10", f"standup {number}") for number in range(300)))
    remember(at("2023-05-10", "standup, and a good many other things besides it"))
    assert found(memory, "standup in May 2023")[0].startswith("standup, and")


@pytest.mark.parametrize("question", ["yesterday", "what happened yesterday?", "昨天做了什么"])
def test_a_date_alone_lists_that_day(memory, remember, question):
    remember(at(days_ago(1), "fixed the importer"), at(days_ago(40), "ordered a desk"))
    assert found(memory, question, min_relevance=RECOMMENDED_MIN_RELEVANCE) == ["fixed the importer"]


def test_a_date_does_not_make_hits_of_unrelated_memories(memory, remember):
    remember(at(days_ago(0), "周五不要部署到生产环境"))
    assert found(memory, "今天天气怎么样") == found(memory, "weather today") == []


@pytest.mark.parametrize(
    ("query", "note"), [("2023 budget", "The 2023 budget is final"), ("Q3 roadmap", "Q3 roadmap")]
)
def test_a_date_that_a_memory_spells_out_is_a_name(memory, remember, query, note):
    remember(
        at("2024-02-01", note), at("2023-08-01", "Old budget talk"), at("2023-08-02", "Some roadmap talk")
    )
    hits = memory.search(query)
    assert hits[0].body == note
    assert hits[0].relevance >= RECOMMENDED_MIN_RELEVANCE


def test_matches_near_in_time_to_the_best_rise_and_others_stay_out(memory, remember):
    remember(
        at("2024-03-01T10:00", "kite festival"),
        at("2024-03-01T11:00", "kite string"),
        at("2024-03-01T11:00", "paid for parking"),
        at("2024-08-01T11:00", "kite paper"),
    )
    assert found(memory, "kite festival") == ["kite festival", "kite string", "kite paper"]


def test_a_batch_of_weak_matches_does_not_bury_a_better_one(memory, remember):
    remember("rotate signing keys", *(f"keys {number}" for number in range(20)), time="2024-03-01")
    remember(at("2022-01-01", "the signing keys expire"))
    assert found(memory, "rotate signing keys")[1] == "the signing keys expire"


def test_the_answer_to_a_matching_question_is_found(memory, remember):
    remember("Ann: Which instrument do you play?", "Bo: The oboe, since school.", session="one")
    remember("Ann: Lunch at noon.", "Bo: Fine by me.", session="two")
    assert found(memory, "Which instrument does Bo play?")[0] == "Bo: The oboe, since school."
    assert "Ann: Lunch at noon." not in found(memory, "instrument")


def test_only_the_turn_after_a_question_gains_as_its_reply(memory, remember):
    remember("Ann: Which instrument?", "Bo: The oboe.", "Ann: Nice.", session="one")
    hits = memory.search("instrument", explain=True)
    assert [hit.body for hit in hits if "reply" in dict(hit.signals)] == ["Bo: The oboe."]


def test_captured_turns_stay_behind_a_saved_memory_that_answers(root, memory):
    saved = "The staging port is 8443, as the platform team decided after the last outage."
    memory.write("Ports", saved)
    said = f"user: Staging port, staging port, staging port{', and so on' * 12}"
    turns = "".join(f'<!-- turn {{"entryId": "t{number}"}} -->\n{said}\n\n' for number in range(3))
    drop(root, "sessions/global/s.md", f"---\nkind: conversation\nsession: s\n---\n{turns}")
    first, *others = memory.search("staging port", explain=True)
    assert (first.body, len(others)) == (saved, 3)
    assert all(dict(hit.signals)["chatter"] < 0 for hit in others)


def test_of_two_equal_matches_the_one_in_use_comes_first(memory, remember):
    remember("kite red", "kite tan", time=days_ago(400))
    first, second = memory.search("kite")
    memory.get(second.entry_id)
    assert found(memory, "kite") == [second.body, first.body]


def test_a_neighbour_outside_the_selection_stays_out(memory, remember):
    remember(at("2024-01-01", "Ann: Which instrument?"), at("2024-06-01", "Bo: The oboe."), session="one")
    assert found(memory, "instrument", until="2024-02-01") == ["Ann: Which instrument?"]


@pytest.mark.parametrize(
    ("own", "other", "question"),
    [
        ("Ann: I adopted a puppy at last", "Bo: Ann, I adopted a puppy", "What puppy did Ann adopt?"),
        ("王海：我终于领养了一只小狗", "李明：王海，我领养了小狗", "王海领养了什么小狗"),
    ],
)
def test_the_speaker_that_a_question_names_comes_first(memory, remember, own, other, question):
    remember({"text": own, "session": "one"}, {"text": other, "session": "two"})
    assert found(memory, question) == [own, other]


def test_a_question_of_when_prefers_a_turn_that_tells_a_time(memory, remember):
    dated, undated = "Ann: We moved house last Friday", "Ann: We moved house"
    remember({"text": dated, "session": "one"}, {"text": undated, "session": "two"})
    assert found(memory, "When did Ann move house?") == [dated, undated]


@pytest.mark.parametrize("link", ["[[Pager rota]]", "[[ops/pager-rota.md#Nights|the rota]]"])
def test_a_link_leads_on_to_its_target(memory, link):
    memory.write("Pager rota", "Mei covers nights.")
    memory.write("Lunch", "Noodles.")
    memory.write("Outages", f"Escalate by {link}, or [[a missing note]].")
    assert [hit.title for hit in memory.search("escalate")] == ["Outages", "Pager rota"]


def test_a_link_does_not_lead_out_of_the_selection(memory):
    memory.write("Pager rota", "Mei covers nights.", valid_until="2020-01-01")
    memory.write("Outages", "Escalate by [[Pager rota]].")
    assert [hit.title for hit in memory.search("escalate")] == ["Outages"]


def test_signals_add_up_to_the_score(memory, remember):
    remember("Ann: When is the launch?", "Bo: Next week.", session="one", time="2024-03-01")
    remember(at("2024-03-02", "launch checklist"))
    hits = memory.search("When is Bo's launch in March 2024?", explain=True)
    assert len(hits) == 3
    for hit in hits:
        assert sum(dict(hit.signals).values()) == pytest.approx(hit.score, abs=1e-4)


@pytest.mark.slow
def test_equal_matches_keep_their_order_after_a_rebuild(memory, remember):
    for start in (200, 0):
        remember(*(f"timeout {number}" for number in range(start, start + 200)), time="2024-03-01")
    before = found(memory, "timeout")
    memory.index(rebuild=True)
    assert found(memory, "timeout") == before


@pytest.mark.slow
def test_a_long_document_does_not_crowd_out_other_memories(memory, remember):
    remember({"id": "long", "text": ("quota " * 450 + "\n") * 150}, "the quota is rarely mentioned here")
    assert len(found(memory, "quota")) == 2


@pytest.mark.parametrize("others", [0, 2, pytest.param(500, marks=pytest.mark.slow)])
def test_relevance_tells_an_answer_from_a_shared_word(memory, remember, others):
    answer = "The staging database listens on port 5433"
    remember(answer, *(f"Ticket {number} was closed without comment" for number in range(others)))
    threshold = {"min_relevance": RECOMMENDED_MIN_RELEVANCE}
    assert found(memory, "which port does the staging database use?", **threshold) == [answer]
    assert found(memory, "which wine goes with stilton, port or sherry?") == [answer]
    assert found(memory, "which wine goes with stilton, port or sherry?", **threshold) == []


def test_meaning_alone_is_enough_for_relevance(root, remember):
    closeness = {"金额一律用整数分存储": 1.4, "Sums are whole cents": 1.4, "The printer jams": 0.2}
    remember(*closeness)
    with ScriptedModel(closeness).memory(root) as memory:
        assert len(memory.search("dough", semantic=True)) == 3
        relevant = found(memory, "dough", semantic=True, min_relevance=RECOMMENDED_MIN_RELEVANCE)
    assert set(relevant) == set(closeness) - {"The printer jams"}


def test_a_stray_memory_in_the_other_script_does_not_pass_the_answer(root, remember):
    closeness = {"Sums are whole cents": 0.7, "周五不上线": 0.55, "The printer jams": 0.1}
    remember(*closeness)
    with ScriptedModel(closeness).memory(root) as memory:
        assert found(memory, "how is money kept", semantic=True)[0] == "Sums are whole cents"


@pytest.mark.parametrize("texts", [[], ["Ann: x?", "x [[x]] [[ ]]"]])
def test_odd_queries_give_ordinary_answers(root, remember, texts):
    dates = ("0001-01-01 x", "before 0001", "since 9999-12-31", "1900 to 2999 x", "29 February")
    if texts:
        remember(*texts, session="one")
    with ScriptedModel(dict.fromkeys(texts, 0.1)).memory(root) as memory:
        for query in ("!!!", "the", "年", "x " * 5000, *dates):
            for options in ({}, {"semantic": True, "rerank": True}):
                assert all(0 <= hit.relevance <= 1 for hit in memory.search(query, **options)), query[:20]


def test_an_exact_name_beats_a_closer_vector(root, remember):
    remember("build-07 has the GPU", "build-70 has the GPU", "not embedded yet: build")
    model = ScriptedModel({"build-07 has the GPU": 0.6, "build-70 has the GPU": 0.7})
    with model.memory(root) as memory:
        hits = found(memory, "build-07", semantic=True)
    assert (hits[0], len(hits)) == ("build-07 has the GPU", 3)


def test_meaning_beats_one_stray_word(root, remember):
    remember("金额一律用整数分存储", "the app store rejected us")
    model = ScriptedModel({"金额一律用整数分存储": 0.8, "the app store rejected us": 0.15})
    with model.memory(root) as memory:
        assert found(memory, "how do we store money amounts", semantic=True)[0] == "金额一律用整数分存储"


def test_the_reranker_reads_a_turn_after_the_one_before_and_can_reorder(root, remember):
    remember("Ann: Which instrument?", "Bo: The oboe.", session="one")
    remember("instrument panel", "instrument case")
    model = ScriptedModel({}, lambda text: 9.0 if "panel" in text else -9.0)
    with model.memory(root) as memory:
        assert found(memory, "instrument", rerank=True)[0] == "instrument panel"
    assert "Ann: Which instrument?\nBo: The oboe." in model.read


def test_the_reranker_reads_no_turn_outside_the_selection(root, remember):
    remember(at("2024-01-01", "Ann: Which one?"), at("2024-06-01", "Bo: The oboe."), session="one")
    model = ScriptedModel({})
    with model.memory(root) as memory:
        memory.search("oboe", rerank=True, since="2024-02-01")
    assert model.read == ["Bo: The oboe."]


@pytest.mark.slow
def test_fewer_long_memories_are_reranked_and_none_is_lost(root, remember):
    remember(*({"id": str(number), "text": f"quota {number} " + "filler " * 300} for number in range(40)))
    model = ScriptedModel({})
    with model.memory(root) as memory:
        scores = [hit.score for hit in memory.search("quota", rerank=True, limit=40)]
    assert len(model.read) == 6
    assert len(scores) == 40
    assert scores == pytest.approx(sorted(scores, reverse=True), abs=1e-4)


@pytest.mark.slow
def test_an_exact_identifier_beats_its_own_parts_in_a_shorter_note(memory, tmp_path):
    filler = "The nightly job copies the ledger and then checks the totals. "
    texts = [f"Note {number}. {filler * 2}" for number in range(300)]
    texts += [f"{filler * 6} It runs on rack-24-node-12.", "rack-12-node-24 is down"]
    memory.import_files(json_lines(tmp_path / "notes.jsonl", [{"text": text} for text in texts]))
    exact, other = memory.search("rack-24-node-12", limit=2)
    assert "rack-24-node-12" in exact.body
    assert "rack-12-node-24" in other.body


def test_a_long_note_with_the_word_is_not_buried_under_turns_that_lack_it(memory):
    lines = [f"Line {number} of the handbook covers topic{number} at length." for number in range(250)]
    lines[140] = "The walrus operator is allowed in loops."
    note = memory.write("Handbook", "\n".join(lines)).entry_id
    for session in "abc":
        said = [
            "Why does the walrus fail?",
            *(f"Then change step {session}{number} too." for number in range(9)),
        ]
        roles = cycle(("user", "assistant"))
        memory.capture(session, [{"role": next(roles), "text": text} for text in said])
    assert note in [hit.entry_id for hit in memory.search("walrus", limit=4)]
