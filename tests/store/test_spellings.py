"""Entries, imports and settings give the same result however people save and spell them."""

import codecs
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from support import drop

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports import json_lines
from uams_hybrid.store import entries
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode
from uams_hybrid.times import parse_time, read_time

NOON = datetime(2026, 5, 8, 12, tzinfo=UTC)
SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gbk": lambda text: text.encode("gbk"),
    "big5": lambda text: text.encode("big5"),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines first": lambda text: f"\n \n{text}".encode(),
}
ENTRY = "---\ntitle: 每天的工作\ncreatedAt: 2026-05-18\ntype: bug\ntags: [a, b c]\npinned: true\n---\n中午"
LINES = '{"id": 1.10, "text": "每天中午休息。", "time": "2026-05-18", "tags": ["a", "b c"]}\n{"text": "B"}\n'
CONFIG = (
    "format_version = 1\nkit_compatible = false\n[index]\nscan_up_to = 50\n[capture]\nenabled = false\n"
    'exclude = ["每天的工作"]\n[decay.half_lives]\nnote = 4.5\n'
)


def entry(data):
    (memory,) = entries.parse_file("memory/x.md", data, NOON).memories
    return memory.entry


def records(data):
    lines = json_lines.parsed_lines(Path("in.jsonl"), decode(data)[0])
    return [record._replace(line=0) for record in json_lines.read_records(Path("in.jsonl"), lines)]


def settings(folder, data):
    root = Root(drop(folder, "uams.toml", data).parent)
    capture = root.table("capture")
    found = root.made_by_kit, root.settings.scan_up_to, capture.flag("enabled", True)
    return *found, capture.texts("exclude"), root.decay.half_lives["note"]


@pytest.mark.parametrize("way", SAVED_AS)
def test_each_way_of_saving_reads_alike(tmp_path, way):
    save = SAVED_AS[way]
    assert entry(save(ENTRY)) == entry(ENTRY.encode())
    assert records(save(LINES)) == records(LINES.encode())
    assert settings(tmp_path, save(CONFIG)) == (False, 50, False, ["每天的工作"], 4.5)


@pytest.mark.parametrize(
    ("usual", "typed"),
    [
        ("createdAt", "CREATED_AT"),
        ("2026-05-18", "18/05/2026"),
        ("title: ", "title:\xa0"),
        ("title: ", "title："),
        ("bug", "Ｂｕｇ."),
        ("[a, b c]", "a；b c"),
        ("[a, b c]", "'#a #b c'"),
        ("true", "Yes"),
    ],
)
def test_front_matter_as_people_type_it(usual, typed):
    assert entry(ENTRY.replace(usual, typed).encode()) == entry(ENTRY.encode())


@pytest.mark.parametrize(
    "typed",
    [
        LINES.replace('"text"', '"Text"').replace('"id"', '"ID"'),
        LINES.replace('["a", "b c"]', '"a, b c"').replace("2026-05-18", "May 18, 2026"),
        "[\n" + LINES.replace("}\n{", "},\n{").replace(', "t', ',\n  "t') + "]",
        f"```json\n// exported today\n{LINES}```",
        LINES.replace("\n", "\n\ufeff"),
    ],
)
def test_json_lines_as_people_type_them(typed):
    assert records(typed.encode()) == records(LINES.encode())


def test_an_array_that_is_cut_off_is_refused():
    with pytest.raises(InvalidInputError, match="line 2: the array is cut off"):
        records(b'[{"text": "A"},\n{"text": "B"},')


@pytest.mark.parametrize(
    "typed",
    [
        CONFIG.upper().replace("FALSE", "False"),
        CONFIG.replace("scan_up_to", "scanUpTo").replace("half_lives", "half-lives"),
        CONFIG.replace("false", '"false"')
        .replace("50", '"50"')
        .replace("4.5", '"4.5"')
        .replace("= 1", '= "1"'),
        CONFIG.replace(" = ", " =\xa0").replace('["', "[“").replace('"]', "”]"),
    ],
)
def test_settings_as_people_type_them(tmp_path, typed):
    assert settings(tmp_path, typed) == settings(tmp_path, CONFIG)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("[index]\nscan_up_to = 1\nScan-Up-To = 2", "set twice"),
        ('[capture]\nexclude = ["C:\\Users\\ann"]', "single quotes"),
        ('[index]\nscan_up_to = "1,000"', "must be a number"),
    ],
)
def test_ambiguous_settings_name_the_file_and_the_cause(tmp_path, typed, cause):
    with pytest.raises(InvalidInputError, match=rf"uams\.toml.*{cause}"):
        settings(tmp_path, typed)


@pytest.mark.parametrize(
    ("hour", "spellings"),
    [
        (0, ["2026/5/18", "2026年5月18号", "２０２６．０５．１８", "18.05.2026", "5/18/2026", "18-May-2026"]),
        (
            0,
            [
                "Monday, May 18th, 2026",
                "18th of May 2026",
                "[[2026-05-18]]",
                "2026年5月18日 星期一",
                "20260518",
            ],
        ),
        (0, ["5/18/2026 12:00 AM"]),
        (9, ["2026-05-18 9:00", "2026.5.18T09:00:00", "2026年5月18日 上午9点"]),
        (14, ["May 18, 2026 at 2 p.m.", "2026/5/18 下午2:00:00", "2026年5月18日14时00分"]),
    ],
)
def test_other_spellings_of_a_date(hour, spellings):
    assert [read_time(text) for text in spellings] == [datetime(2026, 5, 18, hour).astimezone()] * len(
        spellings
    )


def test_zones_are_kept_and_nothing_is_guessed():
    for text in ("Mon, 18 May 2026 14:30:00 +0800", "2026/05/18 06:30 UTC", "May 18 2026 14:30 GMT+8 (CST)"):
        assert read_time(text) == datetime(2026, 5, 18, 14, 30, tzinfo=timezone(timedelta(hours=8)))
    for text in (
        "31/02/2026",
        "May 2026",
        "18/05/26",
        "2026-05-18 14:30 CST",
        "2026-05-18 25:00",
        "1701011200",
    ):
        assert read_time(text) is None
    assert parse_time("18 OCT 2026", "--until", whole_day=True).hour == 23
    with pytest.raises(InvalidInputError, match=r"in\.jsonl, line 1.*01/02/2026.*2026-01-02 or 2026-02-01"):
        records(b'{"text": "A", "time": "01/02/2026"}')
    (problem,) = entries.parse_file("memory/x.md", b"---\ndate: 1.2.2026\n---\nA", NOON).problems
    assert "2026-01-02 or 2026-02-01" in problem


@pytest.mark.parametrize(
    "text",
    [
        "---\nNote: the server restarts at noon\n---\nMore.",
        "---\n注意: 服务器中午重启\n---\nMore.",
        "---\nWarning: never do this: it restarts\n---\nMore.",
        "---\n# A heading\n---\nMore.",
        "---\nport: 8443\n---",
    ],
)
def test_prose_between_two_rules_is_text(text):
    assert entry(text.encode()).body == text


def test_prose_between_two_rules_stays_searchable_after_an_edit(root, memory):
    drop(root, "memory/prose.md", "---\nNote: the server restarts at noon\n---\nMore.")
    drop(root, "memory/properties.md", "---\nrating: 5\n---\nA film.")
    memory.pin(memory.search("restarts")[0].entry_id)
    assert memory.search("restarts")[0].pinned
    assert memory.search("film")[0].body == "A film."
