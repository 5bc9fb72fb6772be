"""Importing JSON Lines, and importing them again."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from support import bodies, json_lines, snapshot

from uams_hybrid.errors import InvalidInputError, RuleError

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def load(memory, tmp_path):
    return lambda records, name="in.jsonl", **options: memory.import_files(
        json_lines(tmp_path / name, records), **options
    )


def turn(number, text):
    return {"id": f"D1:{number}", "text": text, "session": "chat 1", "time": "2023-05-08T13:56:00"}


def test_a_line_comes_back_with_its_id_title_and_time(memory, load):
    load(
        [{"store": "x", "id": 7, "title": "紧急抢修", "text": "处理电缆故障", "time": "2025-03-05T16:30:00"}]
    )
    load([{"id": "b", "title": "", "text": "No title\u2028here."}])
    (hit,) = memory.search("电缆")
    assert (hit.external_id, hit.title, hit.ai_identity) == ("7", "紧急抢修", "claude")
    assert hit.created_at == datetime(2025, 3, 5, 16, 30).astimezone()
    assert memory.search("title")[0].title == "No title\u2028here."


@pytest.mark.slow
def test_identity_is_source_and_id(memory, load):
    same_text = [{"id": "a", "text": "Same."}, {"id": "b", "text": "Same."}]
    assert load(same_text).imported == 2
    assert load(same_text, "other.jsonl").imported == 2
    assert load(same_text, "one.jsonl", source="app").imported == 2
    assert load(same_text, "two.jsonl", source="app").unchanged == 2
    assert memory.health().entry_count == 6


def test_importing_again_changes_no_file(root, load):
    records = [
        {"id": 1, "text": "A"},
        {"text": "No id"},
        turn(1, "Hi"),
        *[{"text": "yes", "session": "s"}] * 2,
    ]
    assert load(records).imported == 5
    before = snapshot(root / "memory"), snapshot(root / "sessions"), snapshot(root / "audit")
    assert load(records).unchanged == 5
    assert (snapshot(root / "memory"), snapshot(root / "sessions"), snapshot(root / "audit")) == before


def test_a_changed_line_updates_its_memory_and_keeps_what_was_added_by_hand(memory, load):
    load([{"id": 1, "title": "Port", "text": "port 8080"}])
    before = memory.search("port")[0]
    file = Path(before.path)
    file.write_text(file.read_text().replace("---\n", "---\n# mine\n", 1))
    assert load([{"id": 1, "text": "port 9090", "tags": ["net"]}]).updated == 1
    after = memory.get(before.entry_id)
    assert (after.title, after.body, after.tags) == ("port 9090", "port 9090", ("net",))
    assert after.created_at == before.created_at
    assert "# mine" in file.read_text()


@pytest.mark.parametrize("extra", [{}, {"session": "s"}])
@pytest.mark.slow
def test_a_hand_edit_outlives_every_later_import(memory, load, extra):
    load([{"id": 1, "text": "port 8080"} | extra])
    file = Path(memory.search("port")[0].path)
    file.write_text(file.read_text().replace("port 8080", "port 8080, checked by me"))
    assert load([{"id": 1, "text": "port 8080"} | extra]).unchanged == 1
    result = load([{"id": 1, "text": "port 9090"} | extra])
    assert result.kept == 1
    assert "line 1" in result.warnings[0]
    assert bodies(memory.read()) == ["port 8080, checked by me"]


@pytest.mark.slow
def test_a_conversation_is_one_file_and_each_turn_a_memory(root, memory, load):
    load([turn(1, "Ann: I adopted a cat."), turn(3, "Ann: Her name is Miso.")])
    result = load(
        [turn(1, "Ann: I adopted a kitten."), turn(2, "Bo: Lovely!"), turn(3, "Ann: Her name is Miso.")]
    )
    load([turn(4, "Bo: Good night.")])
    assert (result.imported, result.updated, result.unchanged) == (1, 1, 1)
    (file,) = root.glob("sessions/**/*.md")
    assert [entry.external_id for entry in memory.read().entries] == ["D1:1", "D1:2", "D1:3", "D1:4"]
    hit = memory.search("Miso")[0]
    assert (hit.external_id, hit.session, hit.path) == ("D1:3", "chat 1", str(file))
    assert file.read_text().splitlines()[hit.line - 1] == "Ann: Her name is Miso."
    assert memory.write("Cat", "Ann: Her name is Miso.").outcome == "accepted"


def test_an_import_can_go_to_a_project(memory, load, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    load([turn(1, "marker turn"), {"text": "marker note"}], project_id="app")
    assert bodies(memory.search("marker")) == []
    assert len(memory.search("marker", project_id="app")) == 2
    with pytest.raises(RuleError, match="conversation"):
        memory.archive(memory.search("turn", project_id="app")[0].entry_id)


def test_credentials_are_masked_and_reported(root, memory, load):
    result = load([{"text": "Fine."}, {"id": TOKEN, "title": TOKEN, "text": f"Push with {TOKEN} now."}])
    assert (result.imported, result.masked) == (2, 1)
    assert "line 2" in result.warnings[0]
    assert bodies(memory.search("push")) == ["Push with [masked] now."]
    assert not any(
        TOKEN[4:].lower() in f"{path} {content}".lower() for path, content in snapshot(root).items()
    )


@pytest.mark.parametrize(
    "bad",
    [
        '{"text": "torn',
        "[1]",
        '{"title": "no text"}',
        '{"text": " "}',
        '{"text": "x", "time": "yesterday"}',
        '{"text": "x", "time": 1701011200000}',
        '{"text": "x", "id": {"a": 1}}',
        '{"text": "x", "tags": [[]]}',
        "[" * 100_000,
    ],
    ids=lambda line: line[:32],
)
def test_a_malformed_line_is_named_and_nothing_is_imported(memory, tmp_path, bad):
    (tmp_path / "in.jsonl").write_text(f'{{"text": "good"}}\n\n{bad}\n')
    with pytest.raises(InvalidInputError, match=r"in\.jsonl, line 3"):
        memory.import_files(tmp_path / "in.jsonl")
    assert memory.health().entry_count == 0


def test_a_repeated_id_is_reported_with_both_lines(memory, load):
    with pytest.raises(InvalidInputError, match=r"line 3: the id 'a' is also on line 1"):
        load([{"id": "a", "text": "One"}, {"id": "b", "text": "Two"}, {"id": "a", "text": "Three"}])
    assert memory.health().entry_count == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_files_from_windows_import_alike(memory, tmp_path, encoding):
    (tmp_path / "in.jsonl").write_bytes('{"text": "每天备份数据库"}\r\n{"text": "第二条"}'.encode(encoding))
    memory.import_files(tmp_path / "in.jsonl")
    assert sorted(bodies(memory.read())) == ["每天备份数据库", "第二条"]


@pytest.mark.parametrize(("name", "store"), [("locomo", "conv26"), ("lifebench", "lumingqiang")])
@pytest.mark.slow
@pytest.mark.long
def test_a_real_store_imports_whole_and_answers_its_questions(shared, memory, load, name, store):
    def lines(file):
        records = map(json.loads, (shared / "data" / name / file).read_text("utf-8").splitlines())
        return [record for record in records if record["store"] == store]

    memories, questions = lines("memories.jsonl"), lines("questions.jsonl")[::3]
    assert load(memories).imported == memory.health().entry_count == len(memories)
    answered = [
        any(hit.external_id in question["relevant"] for hit in memory.search(question["text"], limit=10))
        for question in questions
    ]
    assert sum(answered) / len(answered) > 0.6


@pytest.mark.slow
def test_a_changed_turn_keeps_its_pin_and_its_neighbours_wherever_the_file_was_moved(root, memory, load):
    load([turn(1, "Ann: one"), turn(2, "Bo: two")])
    first, second = memory.read().entries
    memory.pin(second.entry_id)
    memory.resolve(first.entry_id, keep=second.entry_id)
    Path(first.path).rename(root / "memory/global/chat.md")
    load([turn(1, "Ann: one"), turn(2, "Bo: two!"), turn(3, "Ann: three")])
    assert bodies(memory.read(include_superseded=True)) == ["Ann: one", "Bo: two!", "Ann: three"]
    changed = memory.get(second.entry_id)
    assert (changed.pinned, changed.supersedes) == (True, (first.entry_id,))
    assert snapshot(root / "sessions") == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "big5"])
@pytest.mark.slow
def test_a_session_that_was_saved_in_another_encoding_stays_in_it(memory, load, encoding):
    first = turn(1, "每天凌晨備份資料庫，然後檢查日誌。")
    load([first])
    file = Path(memory.read().entries[0].path)
    file.write_bytes(saved := file.read_text("utf-8").encode(encoding))
    assert load([first, turn(2, "Fine.")]).imported == 1
    assert file.read_bytes().startswith(saved)
    result = load([first, turn(3, "A kettle: 🫖"), {"text": "Another file."}])
    assert (result.imported, result.skipped) == ((1, 1) if encoding == "big5" else (2, 0))
    assert ("🫖" in file.read_text(encoding)) == (encoding != "big5")


def test_a_session_that_is_too_large_stops_nothing_else(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("uams_hybrid.store.scan.MAX_FILE_BYTES", 3000)
    turns = [{"id": n, "text": "word " * 100, "session": "long"} for n in range(10)]
    result = memory.import_files(json_lines(tmp_path / "all.jsonl", [*turns, {"text": "Short."}]))
    assert (result.imported, result.skipped) == (1, 1)
    assert "the session long is over" in result.warnings[0]
    assert bodies(memory.read()) == ["Short."]
