"""A later statement that updates an earlier one comes first, and the earlier is named as replaced."""

# ruff: noqa: F811
import pytest
from support_inprocess import command  # noqa: F401
from support_story import story  # noqa: F401

OLD = "fyi staging is on port 7001"
NEW = "we moved staging to 7002 btw"


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        (
            "The project's database is Cassandra.",
            "We finished migrating from Cassandra to Spanner.",
            "database",
        ),
        ("The upload timeout is 5 seconds.", "把超时改成 20 秒", "upload timeout"),
        ("Install packages with yarn.", "We switched to pnpm.", "install packages"),
    ],
)
def test_an_update_with_no_word_of_the_query_comes_first(story, old, new, query):
    ids = story.save(old), story.save(new)
    newer, older = story.memory.search(query, explain=True)
    assert (newer.body, newer.via, newer.replaced_by) == (new, ids[0], None)
    assert (older.body, older.replaced_by) == (old, ids[1])
    assert sum(part for _, part in newer.signals) == pytest.approx(older.score, abs=0.001)


def test_every_format_names_the_older_as_replaced(story, command, root):
    story.save(OLD)
    new = story.save(NEW)
    search = ("search", "staging port", "--uams-root", root)
    assert f'"replacedBy": "{new}"' in command(*search).replace('":"', '": "')
    for form in ("text", "agent"):
        shown = command(*search, "--format", form)
        assert f"seems replaced by {new[:8]}" in shown and shown.index("7002 btw") < shown.index("port 7001")


def test_a_chain_of_updates_is_followed_to_its_end(story):
    story.say(OLD)
    story.say(NEW)
    story.say("Done. I moved staging from 7002 to 7003.", role="assistant")
    assert "7003" in story.memory.search("port")[0].body


def test_a_chain_keeps_to_its_topic(story):
    story.say("Start class names with 'c_'.")
    story.say("Start class names with 'k_' and method names with 'm_'.")
    story.say("Start method names with 'f_'.")
    assert "k_" in story.memory.search("c_")[0].body


def test_what_was_said_and_what_was_saved_update_each_other(story):
    story.save(OLD)
    story.say(NEW)
    story.save("Staging moved to 7003.")
    assert story.memory.search("port")[0].body == "Staging moved to 7003."


def test_the_update_may_not_be_older(story):
    story.say("Staging moved to Frankfurt, and we changed the staging port to 7002.")
    story.say(OLD)
    assert f"user: {OLD}" not in story.replaced("staging port")


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (NEW, {"role": "automated"}),
        (NEW, {"unattended": "true"}),
        (f"Summarise this email:\n\nHi all,\n{NEW}", {}),
        ("You could move staging to 7002.", {"role": "assistant"}),
        ("Staging is on port 7002.", {"role": "assistant"}),
    ],
)
def test_only_what_was_typed_or_done_is_a_last_word(story, text, fields):
    story.say(OLD)
    story.say(text, **fields)
    assert story.replaced("staging port") == []


def test_an_update_that_the_search_leaves_out_replaces_nothing(story):
    story.save(OLD)
    before = story.now
    story.memory.delete(story.save(NEW))
    story.save(NEW, user_id="ann")
    assert story.replaced("staging port", user_id="ann") == [OLD]
    assert story.replaced("staging port", user_id="bob") == []
    assert story.replaced("staging port", user_id="ann", as_of=before.isoformat()) == []


def test_two_that_both_hold_stay_as_they_are(story):
    story.memory.resolve(story.save(OLD), story.save(NEW), both=True)
    assert story.replaced("staging port") == []


def test_titles_tell_two_things_apart(story):
    story.save("The timeout is 5 s.", "Billing service")
    story.save("I raised the timeout to 9 s.", "Search service")
    assert story.replaced("timeout") == []


def test_a_question_about_a_day_gets_what_held_then(story):
    story.save(OLD)
    story.save(NEW)
    first = story.memory.search("staging port on 2 March 2026")[0]
    assert first.body == OLD and first.replaced_by


def test_a_look_alike_does_not_take_the_place_of_the_name_that_was_asked_for(memory):
    for name in ("node-12", "node-21"):
        memory.write(f"Host {name} is down", f"Host {name} is down")
    found = memory.search("node-12")[0]
    assert (found.body, found.replaced_by) == ("Host node-12 is down", None)
    assert "node-12 is down" in memory.remind("Is host node-12 down?").text


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("The API listens on port 8080.", "The API listens on port 9090.", "port 8080"),
        ("Orders are stored in MySQL.", "Orders are stored in PostgreSQL.", "orders MySQL"),
        ("The request timeout is 30s.", "The request timeout is 60s.", "timeout 30s"),
        ("接口监听 8080 端口。", "接口监听 9090 端口。", "8080 端口"),
    ],
)
def test_who_asks_for_an_old_value_is_shown_the_new_one_first(memory, old, new, query):
    for body in (old, new):
        memory.write("Setup", body)
    assert [hit.body for hit in memory.search(query)] == [new, old]
