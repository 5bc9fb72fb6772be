"""The part of a hit that is shown, and where it is marked for the words of its query."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uams_hybrid.search.snippets import SNIPPET_LENGTH, best_snippet
from uams_hybrid.text.tokens import index_terms


def snippet(body, query):
    return best_snippet(body, (0, len(body)), dict.fromkeys(index_terms(query), 1.0))


def test_the_matching_line_of_a_long_chinese_note():
    lines = [f"第{number}行记录了日常的值班情况" for number in range(1, 401)]
    lines[370] = "熔断阈值是七次"
    body = "\n".join(lines)
    text, offset = snippet(body, "熔断阈值")
    assert text == "熔断阈值是七次"
    assert body.count("\n", 0, offset) + 1 == 371


def test_snippets_match_as_the_index_does():
    body = "Nothing here.\nThe job was retried.\n數據庫很慢\nCall getUserById."
    assert snippet(body, "retry")[0] == "The job was retried."
    assert snippet(body, "数据库")[0] == "數據庫很慢"
    assert snippet(body, "UserById")[0] == "Call getUserById."


def test_a_match_deep_in_a_long_line_is_shown():
    assert "needle" in snippet("hay " * 500 + "needle " + "hay " * 500, "needle")[0]


def test_without_a_match_the_span_starts_the_snippet():
    assert best_snippet("skip\nfirst\nsecond", (5, 17), {}) == ("first", 5)
    assert best_snippet("## Goal\nKeep cents.", (0, 19), {}) == ("Keep cents.", 8)


@given(st.lists(st.sampled_from(["a ", "b. ", "句。", "\n", " ", "x" * 300]), max_size=30))
def test_the_offset_points_at_the_snippet(pieces):
    body = "".join(pieces)
    text, offset = snippet(body, "b 句")
    assert len(text) <= SNIPPET_LENGTH
    assert body[offset : offset + len(text)] == text


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("retrying the payment", "The gateway retried two payments", ["retried", "payments"]),
        ("buy", "She bought it", ["bought"]),
        ("go", "Go has a good algorithm", ["Go"]),
        ("user", "call getUserById, then stop", ["getUserById"]),
        ("cafe file", "😀 ﬁle of the Cafe\u0331", ["ﬁle", "Cafe\u0331"]),
        ("数据库的备份", "每天的数据库备份保留数周", ["数据库备份"]),
        ("备份", "每天備份一次", ["備份"]),
        ("锁", "写入要先加锁", ["锁"]),
        ("redis 缓存", "用Ｒｅｄｉｓ做缓存", ["Ｒｅｄｉｓ", "缓存"]),
    ],
)
def test_the_words_are_marked_as_the_text_spells_them(memory, query, text, marked):
    memory.write(f"On {text}", text)
    hit = memory.search(query, explain=True).to_json()["entries"][0]
    for part in ("title", "snippet"):
        assert [hit[part][start:end] for start, end in hit["highlights"][part]] == marked
    assert "highlights" not in memory.search(query)[0].to_json()
