"""Reading each format, from small files that follow the publishers' descriptions."""

import json
from datetime import datetime

import pytest
from support import json_lines

from uams_hybrid.errors import UamsError
from uams_hybrid.evaluation import readers
from uams_hybrid.evaluation.recall import evaluate
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import any_file_has

NOTE = {"store": "a", "id": "1", "text": "Kites need wind."}
QUESTION = {"store": "a", "text": "kites", "relevant": ["1"]}

LOCOMO = {
    "sample_id": "conv-1",
    "conversation": {
        "speaker_a": "Ana",
        "speaker_b": "Bo",
        "session_10_date_time": "12:05 am on 2 June, 2023",
        "session_10": [{"speaker": "Bo", "dia_id": "D10:1", "text": "I sold the canoe."}],
        "session_2_date_time": "1:56 pm on 8 May, 2023",
        "session_2": [
            {"speaker": "Ana", "dia_id": "D2:1", "text": "Look!", "blip_caption": "a red kite"},
            {"speaker": "Bo", "dia_id": "D2:2", "text": "I bought a canoe."},
        ],
        "session_11_date_time": "9:00 am on 3 June, 2023",
    },
    "qa": [
        {"question": "What colour is the kite?", "answer": "red", "evidence": ["D2:1"], "category": 4},
        {"question": "What of the canoe?", "answer": 2023, "evidence": ["D2:2; D10:1"], "category": 1},
        {"question": "When was it sold?", "evidence": ["D:10:01", "D", "D7:7"], "category": 2},
        {"question": "Would Bo like sailing?", "answer": "yes", "evidence": [], "category": 3},
        {
            "question": "What did Ana sell?",
            "adversarial_answer": "canoe",
            "evidence": ["D10:1"],
            "category": 5,
        },
    ],
}
LONGMEMEVAL = {
    "question_id": "q1",
    "question_type": "temporal-reasoning",
    "question": "What did I plant yesterday?",
    "answer": "tulips",
    "question_date": "2023/05/21 (Sun) 09:00",
    "haystack_session_ids": ["filler", "answer_1", "filler"],
    "haystack_dates": ["2023/04/02 (Sun) 10:00", "2023/05/20 (Sat) 14:21", "2023/05/28 (Sun) 08:00"],
    "haystack_sessions": [
        [{"role": "user", "content": "I planted beans."}],
        [
            {"role": "user", "content": "", "has_answer": False},
            {"role": "user", "content": "I planted tulips.", "has_answer": True},
            {"role": "assistant", "content": "Lovely.", "has_answer": False},
        ],
        [{"role": "user", "content": "I planted beans."}],
    ],
    "answer_session_ids": ["answer_1"],
}


def local(*parts):
    return datetime(*parts).astimezone()


def json_file(folder, *records):
    path = folder / "data.json"
    path.write_text(json.dumps(records, indent=1))
    return path


def native(folder, memories=(NOTE,), questions=(QUESTION,)):
    folder.mkdir(exist_ok=True)
    json_lines(folder / "memories.jsonl", memories)
    json_lines(folder / "questions.jsonl", questions)
    return folder


def beir(folder, **qrels):
    corpus = [
        {"_id": "d1", "title": "Kites", "text": "They need wind.", "metadata": {}},
        {"_id": "d2", "title": "Wind and kites", "text": ""},
        {"_id": "d3", "title": "", "text": ""},
        {"_id": "q1", "title": "", "text": "do kites need wind"},
    ]
    json_lines(folder / "corpus.jsonl", corpus)
    queries = [{"_id": "q1", "text": "do kites need wind"}, {"_id": "q2", "text": "canoes"}]
    json_lines(folder / "queries.jsonl", queries)
    (folder / "qrels").mkdir()
    for split, rows in qrels.items():
        (folder / "qrels" / f"{split}.tsv").write_bytes(f"query-id\tcorpus-id\tscore\r\n{rows}".encode())
    return folder


def refusal(path, split=None):
    with pytest.raises(UamsError) as caught:
        readers.read_set(path, split)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def keyword_metrics(path):
    (measured,) = evaluate([path], Options()).sets
    return measured.overall.systems[-1].metrics


def test_ids_may_be_numbers_and_repeat_between_stores(tmp_path):
    other = {"store": "b", "id": 1, "text": "风筝", "title": "", "time": "2025-01-02", "session": 7}
    questions = [{"store": "b", "text": "风筝", "relevant": [1], "category": 2, "time": "2025-03-04"}]
    (labelled,) = readers.read_set(native(tmp_path, [NOTE, other], questions))
    first, second = labelled.stores
    assert (first.name, first.questions) == ("a", [])
    assert second.items == [("1", "风筝", None, local(2025, 1, 2), "7", ())]
    assert [question[:6] for question in second.questions] == [
        ("风筝", {"1": 1}, "2", None, local(2025, 3, 4), None)
    ]


def test_a_folder_of_sets(tmp_path):
    native(tmp_path / "two"), native(tmp_path / "one"), (tmp_path / "other").mkdir()
    assert [labelled.name for labelled in readers.read_set(tmp_path)] == ["one", "two"]


@pytest.mark.parametrize(
    ("file", "line", "reason"),
    [
        ("memories", '{"id": "2", "text": ', "not valid JSON"),
        ("memories", "[" * 100_000, "not valid JSON"),
        ("memories", '["text"]', "JSON object"),
        ("memories", '{"text": "no id"}', '"id"'),
        ("memories", '{"id": "2", "text": " "}', '"text"'),
        ("memories", '{"id": "2", "text": "x", "time": "soon"}', "not a date"),
        ("memories", '{"id": "2", "text": "x", "tags": [[]]}', '"tags"'),
        ("memories", json.dumps(NOTE | {"id": "2", "title": "x" * 3000}), "shorten"),
        ("memories", json.dumps(NOTE), "used twice"),
        ("questions", json.dumps(QUESTION | {"relevant": "1"}), '"relevant" must be a list'),
        ("questions", json.dumps(QUESTION | {"relevant": ["9"]}), "'9'"),
        ("questions", json.dumps(QUESTION | {"store": "z"}), "'z'"),
        ("questions", json.dumps(QUESTION | {"text": "x" * 200_000}), "shorten"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_names_its_file_and_line(tmp_path, file, line, reason):
    path = native(tmp_path) / f"{file}.jsonl"
    path.write_text(f"{path.read_text()}\n{line}\n")
    message = refusal(tmp_path)
    assert message.startswith(f"{path}, line 3: ")
    assert reason in message


@pytest.mark.parametrize(
    ("layout", "encoding"),
    [
        ("{}\r{}\r", "utf-8"),
        ("```json\n{}\n{}\n```\n", "utf-8"),
        ("[{},\r\n{}]", "utf-8-sig"),
        ("{}\r\n{}", "utf-16"),
    ],
)
def test_questions_and_pairs_are_read_in_any_layout_that_an_import_reads(tmp_path, layout, encoding):
    def save(path, fields):
        path.write_bytes(layout.format(*[json.dumps(fields)] * 2).encode(encoding))
        return path

    questions = save(native(tmp_path) / "questions.jsonl", QUESTION)
    assert [one.text for one in readers.read_set(tmp_path)[0].questions] == [QUESTION["text"]] * 2
    assert readers.read_set(questions) == [questions]
    assert any_file_has([save(tmp_path / "pairs.jsonl", {"a": "x", "b": "y"})], {"a", "b"})


def test_paths_that_are_no_set(tmp_path):
    assert "holds neither" in refusal(tmp_path)
    assert "cannot read" in refusal(tmp_path / "absent")
    assert "give its folder" in refusal(native(tmp_path) / "memories.jsonl")
    assert "line 2: expected a question's" in refusal(json_file(tmp_path, {"query": "kiln"}))
    assert "expected a question's" in refusal(json_file(tmp_path))


def test_locomo(tmp_path):
    path = json_file(tmp_path, LOCOMO)
    (store,) = readers.read_set(path)[0].stores
    assert [(item.id, item.text, item.time, item.session) for item in store.items] == [
        ("D2:1", "Ana: Look! [image: a red kite]", local(2023, 5, 8, 13, 56), "session_2"),
        ("D2:2", "Bo: I bought a canoe.", local(2023, 5, 8, 13, 56), "session_2"),
        ("D10:1", "Bo: I sold the canoe.", local(2023, 6, 2, 0, 5), "session_10"),
    ]
    assert [(question.category, list(question.relevant)) for question in store.questions] == [
        ("single-hop", ["D2:1"]),
        ("multi-hop", ["D2:2", "D10:1"]),
        ("temporal", ["D10:1"]),
        ("open-domain", []),
    ]
    report = evaluate([path], Options())
    assert report.sets[0].overall.questions == 3
    assert report.warnings == (
        "data: left out adversarial questions, which have no answer to find: 1",
        "data: left out evidence ids that name no turn: 2",
        "data: left out questions with no relevant memory: 1",
    )


def test_a_fault_in_a_json_array_names_its_line_and_item(tmp_path):
    path = tmp_path / "data.json"
    whole = json.dumps(LOCOMO)
    path.write_text(f"[\n{whole},\n{json.dumps(LOCOMO | {'qa': [{'category': 1}]})}]")
    assert refusal(path) == f'{path}, line 3, qa[0]: "question" is missing or blank'
    path.write_text(f"[{whole}, {json.dumps(LOCOMO | {'qa': [{'category': 1}]})}]")
    assert refusal(path).startswith(f"{path}, line 1, item 2, qa[0]")
    for cut_short in (f"[\n{whole},\n{whole[:50]}", f"[\n{whole},\n{whole}"):
        path.write_text(cut_short)
        assert refusal(path).startswith(f"{path}, line 3: not valid JSON")


def test_longmemeval(tmp_path):
    (labelled,) = readers.read_set(json_file(tmp_path, LONGMEMEVAL, LONGMEMEVAL | {"question_id": "q2_abs"}))
    (store,) = labelled.stores
    assert [(item.id, item.text, item.time, item.session) for item in store.items] == [
        ("filler_1", "user: I planted beans.", local(2023, 4, 2, 10), "s0"),
        ("answer_1_2", "user: I planted tulips.", local(2023, 5, 20, 14, 21), "s1"),
        ("answer_1_3", "assistant: Lovely.", local(2023, 5, 20, 14, 21), "s1"),
        ("filler#2_1", "user: I planted beans.", local(2023, 5, 28, 8), "s2"),
    ]
    (question,) = store.questions
    assert (question.relevant, question.time) == ({"answer_1_2": 1}, local(2023, 5, 21, 9))
    assert "abstention" in labelled.warnings[0]
    assert "differ in length" in refusal(json_file(tmp_path, LONGMEMEVAL | {"haystack_dates": []}))


def test_beir_has_grades_and_splits(tmp_path):
    beir(tmp_path, dev="q2\td1\t1\n", test="q1\td1\t2\r\nq1\td2\t0\r\nq1\td3\t1\r\n")
    (labelled,) = readers.read_set(tmp_path)
    (store,) = labelled.stores
    assert [item.whole_text for item in store.items[:2]] == ["Kites They need wind.", "Wind and kites"]
    assert [(question.split, question.relevant) for question in store.questions] == [
        ("test", {"d1": 2, "d3": 1})
    ]
    assert labelled.warnings[0].endswith("count as missed: 1")
    assert readers.read_set(tmp_path, "dev")[0].stores[0].questions[0].text == "canoes"
    assert "one of dev, test" in refusal(tmp_path, "train")


def test_a_beir_query_that_finds_itself_loses_no_place(tmp_path):
    assert keyword_metrics(beir(tmp_path, test="q1\td1\t1\nq1\td2\t1\n"))["nDCG@10"] == 1


@pytest.mark.parametrize("row", ["q1 d1 1", "q1\td1\thigh", "q9\td1\t1"])
def test_a_fault_in_qrels(tmp_path, row):
    assert "test.tsv, line 3: " in refusal(beir(tmp_path, test=f"q1\td1\t1\n{row}\n"))
