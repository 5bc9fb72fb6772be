"""`chat` on what has changed, on near misses, and on words such as "tomorrow"."""

# ruff: noqa: F811
from datetime import UTC, datetime, timedelta

import pytest
from support_story import story  # noqa: F401

from uams_hybrid.text.dates.relative import days_meant


def test_the_update_is_the_answer(story):
    story.say("fyi staging is on port 7001", "Noted.", "leave the tests alone, just fix the lint")
    story.say("we moved staging to 7002 btw")
    answer = story.memory.chat("which port is staging on?")
    assert answer.answer.split("\n") == [
        "user: “we moved staging to 7002 btw” [1]",
        "Seems replaced by [1]: user: “fyi staging is on port 7001” [2]",
    ]
    assert [one.replaced_by for one in answer.citations] == [None, answer.citations[0].entry_id]


def test_why_something_was_dropped_gets_the_change_and_its_reason(story):
    story.say("let's go with Sidekiq for the mail jobs")
    options = "Each worker holds a connection for ever.\n\n1. Add a pooler\n2. Move to GoodJob\n\nWhich one?"
    story.say("mail stalls at night", options, "2", "Done. Jobs now run on GoodJob, and Sidekiq is removed.")
    change, reason, choice = story.memory.chat("Why did we drop Sidekiq?").citations
    assert "GoodJob" in change.quote
    assert reason.quote == "Each worker holds a connection for ever."
    assert choice.replaced_by == change.entry_id


def test_an_order_to_remove_and_its_report_agree(story):
    story.say("Memcached 缓存不要了", "已删除 Memcached 缓存")
    answer = story.memory.chat("Memcached 缓存")
    assert (len(answer.citations), answer.conflicts) == (2, ())


@pytest.mark.parametrize(
    ("saved", "fitting", "other"),
    [
        ("The staging queue is at mq.test", "where is the staging queue?", "where is the production queue?"),
        ("The billing database is at db7.test", "where is the database?", "where is the search database?"),
        ("预发环境的数据库地址是 db7.test", "预发环境的数据库地址是什么", "生产环境的数据库地址是什么"),
        ("My sister's favourite editor is Nano.", "my sister's editor?", "what is my favourite editor?"),
    ],
)
def test_a_memory_on_another_thing_is_no_answer(story, saved, fitting, other):
    story.save(saved)
    assert story.memory.chat(fitting).known
    answer = story.memory.chat(other)
    assert not answer.known
    assert answer.answer == f"Nothing known.\nThe nearest memory is about something else: “{saved}” [1]"


def test_a_relative_day_comes_with_the_day_that_it_meant(story):
    story.save("明天上午去修自行车")
    day = story.now.astimezone().date()
    story.now += timedelta(days=60)
    answer = story.memory.chat("什么时候修自行车？").answer
    assert answer == f"“明天上午去修自行车” (said on {day}, so 明天 = {day + timedelta(1)}) [1]"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Vet tomorrow, rent due next Friday", "tomorrow = 2026-03-03, next Friday = 2026-03-06"),
        ("下周出差", "下周 = 2026-03-09 to 2026-03-15"),
        ("三天后复查", "三天后 = 2026-03-05"),
        ("The parcel comes in two weeks.", "in two weeks = 2026-03-16"),
        ("The lease ends on 5 June 2027, and the audit is on March 5.", None),
        ("每天跑步, in some weeks twice", None),
    ],
)
def test_days_meant(text, meant):
    said = datetime(2026, 3, 2, 12, tzinfo=UTC)
    assert days_meant(text, said, said + timedelta(days=60)) == meant
    assert days_meant(text, said, said + timedelta(hours=1)) is None
