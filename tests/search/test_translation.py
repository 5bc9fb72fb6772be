"""Keywords that cross languages by dictionary."""

import pytest
from support import bodies

from uams_hybrid import processes
from uams_hybrid.index import dictionary
from uams_hybrid.search import translation

NOTES = (
    "日志文件保留三十天，然后自动删除。",
    "每周五下午不允许部署生产环境。",
    "Passwords must be at least twelve characters long.",
    "Invoices are sent to customers on the first day of each month.",
    "图片上传之前必须先压缩。",
    "The office printer is on the third floor.",
)


@pytest.fixture(autouse=True)
def notes(memory):
    dictionary.prepare()
    for note in NOTES:
        memory.write(note, note)


@pytest.mark.parametrize(
    ("question", "number"),
    [
        ("how long are log files kept before they are deleted", 0),
        ("may I deploy to production on Friday afternoon", 1),
        ("密码至少要多长", 2),
        ("什麼時候給客戶發送發票", 3),
    ],
)
def test_a_question_finds_a_memory_in_the_other_language(memory, question, number):
    assert bodies(memory.search(question))[0] == NOTES[number]


def test_a_reminder_crosses_too_and_small_talk_does_not(memory):
    assert NOTES[3] in memory.remind("每个月什么时候给客户发送发票？").text
    assert memory.remind("好的，谢谢，你再试一次看看").text + memory.remind("今晚吃什么比较好？").text == ""


def test_explain_shows_the_gloss_that_matched(memory, uams):
    assert memory.search("打印机在哪里", explain=True)[0].glosses == ("打印机 = printer",)
    assert (
        "translated: 打印机 = printer" in uams.run("search", "打印机", "--explain", "--format", "text").stdout
    )


def test_a_question_that_its_own_language_answers_is_not_translated(memory, monkeypatch):
    monkeypatch.setattr(translation, "translate", lambda *_, **__: pytest.fail("it was translated"))
    assert bodies(memory.search("office printer third floor"))[0] == NOTES[5]


def test_a_hook_does_not_wait_for_the_dictionary(memory, monkeypatch, tmp_path):
    started = []
    monkeypatch.setenv("UAMS_DICTIONARY", str(tmp_path / "new.sqlite"))
    monkeypatch.setattr(processes, "start_detached", lambda *arguments: started.append(arguments))
    assert memory.remind("每个月什么时候给客户发送发票？").text == ""
    assert started
    assert not (tmp_path / "new.sqlite").exists()


def test_a_damaged_table_is_dropped_and_the_search_goes_on(memory, monkeypatch):
    monkeypatch.delenv("UAMS_DICTIONARY")
    (path := dictionary.table_path()).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"no database" * 500)
    assert memory.search("打印机在哪里").count == 0
    assert not path.exists()


def test_a_memory_with_the_very_words_is_not_outranked_by_a_gloss(memory):
    memory.write("Cache", "The cache lasts a week, until the assembly.")
    memory.write("手写", "周会改到周三下午。")
    assert bodies(memory.search("周会")) == ["周会改到周三下午。"]
