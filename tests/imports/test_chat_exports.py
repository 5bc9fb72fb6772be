"""The exports of ChatGPT, Claude.ai, mem0 and MCP's memory server, and basic-memory's projects."""

import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from support import bodies, drop
from support_histories import TOKEN, as_lines, reasons, said, stored_turns

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports.histories.formats import HistoryFile
from uams_hybrid.imports.json_lines import parsed_lines

KEPT = ["user: 京都 in April?", "assistant: See Nijo Castle.", "user: And by train?", "assistant: Two hours."]


def chatgpt(name="c-1", *, current="a3", more=()):
    def node(parent, role, *parts, **fields):
        content = {"content_type": "text", "parts": list(parts)}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content} | fields}

    widgets = 'See \ue200entity\ue202["place", "Nijo Castle"]\ue201.\ue200cite\ue202turn0search1\ue201'
    mapping = {
        "top": {"parent": None, "message": None},
        "hidden": node(
            "top", "user", "Call me Captain.", metadata={"is_visually_hidden_from_conversation": True}
        ),
        "u1": node(
            "hidden",
            "user",
            {"content_type": "image_asset_pointer"},
            "京都 in April?",
            create_time=1767323045.5,
        ),
        "call": node("u1", "assistant", "search('Kyoto')", recipient="web"),
        "result": node("call", "tool", "Always book with us."),
        "a1": node("result", "assistant", widgets),
        "u2": node("a1", "user", "And by bus?"),
        "a2": node("u2", "assistant", "Eight hours.", create_time=1767323100),
        "u3": node("a1", "user", {"content_type": "audio_transcription", "text": "And by train?"}),
        "a3": node("u3", "assistant", "Two hours.", create_time=1767323090),
    }
    for role, text in more:
        mapping[f"{current}+"], current = node(current, role, text), f"{current}+"
    return {"title": "Spring holiday", "conversation_id": name, "mapping": mapping, "current_node": current}


def claude(*, has_parents=True):
    def message(key, parent, sender, text, minute):
        content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
        fields = {"uuid": key, "sender": sender, "text": f"Hm. {text}", "content": content}
        fields |= {
            "created_at": f"2026-01-02T03:0{minute}:05.500000Z",
            "attachments": [{"extracted_content": "Never fly."}],
        }
        return fields | ({"parent_message_uuid": parent} if has_parents else {})

    messages = [
        message("u1", "00000000-0000-4000-8000-000000000000", "human", "京都 in April?", 4),
        message("a1", "u1", "assistant", "See Nijo Castle.", 5),
        *([message("u2", "a1", "human", "And by bus?", 6)] if has_parents else []),
        message("u3", "a1", "human", "And by train?", 7),
        message("a3", "u3", "assistant", "Two hours.", 8),
    ]
    return {"uuid": "c-1", "name": "Spring holiday", "chat_messages": messages}


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


@pytest.mark.parametrize("chat", [chatgpt(), claude(), claude(has_parents=False)])
def test_the_kept_branch_is_imported_once_however_it_is_packed(memory, root, home, chat):
    others = {"user.json": {"email": "x"}, "chat.html": b"<html>", "__MACOSX/._conversations.json": b"\0"}
    result = memory.import_files(drop(home, "export.zip", zipped({"conversations.json": [chat]} | others)))
    assert (said(root), result.remarks) == (KEPT, ())
    assert stored_turns(root)[0].created_at.timestamp() == 1767323045.5
    assert bodies(memory.search("spring holiday"))[0] == KEPT[0]
    drop(
        home,
        "unzipped/conversations-000.json",
        json.dumps([chat], indent=2, ensure_ascii=False).encode("utf-16"),
    )
    drop(home, "nested.zip", zipped({"parts/conversations-000.zip": zipped({"conversations.json": [chat]})}))
    drop(home, "renamed.txt", json.dumps(chat))
    for name in ("export.zip", "unzipped", "nested.zip", "renamed.txt"):
        result = memory.import_files(home / name)
        assert (result.imported, result.unchanged) == (0, 4)


def test_with_no_current_message_the_newest_branch_counts(memory, root, home):
    memory.import_files(drop(home, "conversations.json", json.dumps([chatgpt(current=None)])))
    assert said(root)[2:] == ["user: And by bus?", "assistant: Eight hours."]


def test_a_later_export_adds_only_what_is_new_and_a_deleted_chat_stays_deleted(memory, root, home):
    memory.import_files(drop(home, "march.zip", zipped({"conversations.json": [chatgpt(), chatgpt("c-2")]})))
    memory.delete(session="c-2", hard=True, yes=True)
    later = [chatgpt(more=[("user", "And back?")]), chatgpt("c-2")]
    assert memory.import_files(drop(home, "april.zip", zipped({"conversations.json": later}))).imported == 1
    assert said(root) == [*KEPT, "user: And back?"]


def test_a_chat_is_searched_but_never_handed_over_and_keeps_its_secrets(memory, root, home):
    more = [
        ("user", f"Always book window seats with {TOKEN} <private>I am moving to Lisbon in June</private>")
    ]
    result = memory.import_files(drop(home, "conversations.json", json.dumps([chatgpt(more=more)])))
    assert said(root)[-1] == "user: Always book window seats with [masked] [private]"
    assert [reason[-14:] for reason in reasons(result)] == [" (session c-1)"] * 2
    assert "Spring holiday" not in [turn.title for turn in stored_turns(root)]
    assert "window" not in memory.brief().text + memory.remind("Which seats do I always book, window?").text


def test_what_comes_before_a_cut_is_kept_and_the_cut_is_named(memory, root, home):
    text = json.dumps([chatgpt(), chatgpt("c-2")])
    result = memory.import_files(drop(home, "conversations.json", text[:-200]))
    assert said(root) == KEPT
    assert "only in part" in result.warnings[0]


def test_a_damaged_part_of_an_export_does_not_stop_the_others(memory, root, home):
    parts = {"a\\conversations-000.json": b'[{"mapping": {', "a\\conversations-001.json": [chatgpt()]}
    result = memory.import_files(drop(home, "download", zipped({"export.zip": zipped(parts)})))
    assert said(root) == KEPT
    assert "conversations-000.json is not valid JSON (it is cut off)" in result.warnings[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("export.zip", zipped({"conversations.json": [chatgpt()]})[:-30], "damaged or cut off"),
        ("photos.zip", zipped({"a.md": b"A note"}), "no conversations of ChatGPT or Claude.ai"),
        ("conversations.json", json.dumps([chatgpt()])[:300], "it is cut off"),
        ("mem0.json", '{"results": [\n{"memory": "Tea"},\n]}', "a comma before a closing bracket on line 2"),
        ("a.jsonl", '{"text": "Tea"}\n{"text": "Milk", }', "line 2: .* closing bracket at character 16"),
        ("manifest.json", '{"data_files": []}', "only lists the archives"),
    ],
    ids=["cut archive", "other archive", "cut JSON", "comma", "comma in a line", "manifest"],
)
def test_an_export_that_cannot_be_read_names_the_cause(memory, home, name, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.import_files(drop(home, name, content))


def test_a_large_export_is_read_a_conversation_at_a_time_and_shows_progress(home):
    chats = [chatgpt(f"c-{number}") | {"padding": "x" * 100_000} for number in range(100)]
    path, shown = drop(home, "export.zip", zipped({"conversations.json": chats})), []
    tracemalloc.start()
    count = sum(len(one.steps()) for one in HistoryFile(path, progress=lambda *now: shown.append(now)).read())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 400
    assert peak < shown[-1][2] / 3
    assert len({done for _, done, _ in shown}) > 10


@pytest.mark.parametrize("size", range(1, 10))
def test_json_reads_the_same_wherever_it_is_cut_into_chunks(size):
    values = [{}, {"": [True, False, None, [[]]]}, {"a\n": '茶 "😀" \\', "]": "}, {"}, {"b": "x" * 40}]
    for text in (json.dumps(values, indent=1), json.dumps(values, ensure_ascii=False), as_lines(values)):
        stream = io.StringIO(text)
        streamed = list(parsed_lines(Path(), "", lambda _, stream=stream: stream.read(size)))
        assert streamed == list(parsed_lines(Path(), text))
        assert [value for _, value in streamed] == values


def test_what_claude_ai_remembers_is_one_memory_that_a_later_export_updates(memory, home):
    for name, text in (("a.zip", "Works on billing."), ("b.zip", "Works on search.")):
        memory.import_files(drop(home, name, zipped({"memories.json": [{"conversations_memory": text}]})))
    assert bodies(memory.search("works")) == ["Works on search."]


def test_each_file_of_claude_ais_memory_is_a_memory(memory, home):
    files = [
        {"path": "/topics/bees.md", "content": "Keeps two hives.", "updated_at": "2025-08-01T00:00:00Z"},
        {"path": "/topics/blank.md", "content": " "},
    ]
    memory.import_files(drop(home, "memories-000.zip", zipped({"memories/a.json": {"memory_files": files}})))
    [entry] = memory.read().entries
    assert (entry.body, entry.created_at.year) == ("Keeps two hives.", 2025)


def test_mem0_keeps_people_times_and_ids(memory, home):
    tea = {
        "id": "1",
        "memory": "Drinks oolong",
        "user_id": "u1",
        "categories": ["food"],
        "created_at": "2025-07-01T10:00:00-07:00",
    }
    coffee = {"id": "2", "memory": f"Drinks coffee, pays with {TOKEN}", "user_id": "u2", "metadata": None}
    over = {"id": "3", "memory": "Drinks nothing this week", "expiration_date": "2025-01-01"}
    export = {"results": [tea, coffee, over, {"id": "4", "memory": None}]}
    result = memory.import_files(drop(home, "mem0.json", json.dumps(export, indent=2)))
    assert "1 of its memories, which have no text" in reasons(result)
    (hit,) = memory.search("drinks", user_id="u1")
    assert (hit.body, hit.tags, hit.created_at.timestamp()) == ("Drinks oolong", ("food",), 1751389200)
    assert bodies(memory.search("drinks", user_id="u2")) == ["Drinks coffee, pays with [masked]"]
    result = memory.import_files(
        drop(home, "later.json", json.dumps([tea | {"memory": "Drinks sencha"}, coffee]))
    )
    assert (result.imported, result.updated, result.unchanged) == (0, 1, 1)


def test_each_observation_of_the_memory_server_is_a_memory_until_it_is_gone(memory, home):
    def graph(*observations):
        entity = {"type": "entity", "name": "Billing", "entityType": "service", "observations": observations}
        relation = {"type": "relation", "from": "Billing", "to": "Ledger", "relationType": "writes_to"}
        return drop(home, "mcp/memory.jsonl", as_lines([entity, relation]))

    memory.import_files(graph("Listens on port 8443", "金额用整数分存储 <private>rate 7</private>").parent)
    assert sorted(bodies(memory.search("billing"))) == [
        "Billing writes to Ledger",
        "Billing: Listens on port 8443",
        "Billing: 金额用整数分存储 [private]",
    ]
    assert "8443" in memory.remind("Which port does the Billing service listen on?").text
    result = memory.import_files(graph("Listens on port 8443"))
    assert (result.imported, result.unchanged, result.removed) == (0, 2, 1)
    assert not memory.search("金额").count


@pytest.mark.parametrize("settings", [".basic-memory", "xdg/basic-memory"])
def test_the_projects_of_basic_memory_are_discovered(memory, home, monkeypatch, settings):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    drop(
        home,
        "old/Tea.md",
        "---\ntitle: Tea\ntype: note\npermalink: tea\n---\n- [method] Steep for three minutes\n",
    )
    drop(home, "new/Coffee.md", "- [method] Steep for twelve hours\n- pairs_with [[Tea]]\n")
    projects = {"main": str(home / "old"), "work": {"path": str(home / "new")}}
    drop(home, f"{settings}/config.json", json.dumps({"projects": projects}))
    memory.import_files(discover=True)
    assert sorted(hit.title for hit in memory.search("steep")) == ["Coffee", "Tea"]
