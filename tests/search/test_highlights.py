"""Where a hit is marked for the words of its query."""

import pytest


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
