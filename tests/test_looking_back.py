"""The timeline, the list of sessions, a turn's neighbours, a file's history, and all projects at once."""

import json
import os
import time
from datetime import datetime, timedelta

import pytest
from support import bodies, configure, drop, json_lines
from support_clock import Clock
from support_inprocess import in_process, printed_by
from support_server import limited_to, serving

from uams_hybrid import Memory
from uams_hybrid.agent_format import estimate_tokens, render
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError
from uams_hybrid.grants import Grant
from uams_hybrid.sessions import capture
from uams_hybrid.sessions.lookup import find_session
from uams_hybrid.times import parse_time

START = datetime(2026, 5, 14, 15).astimezone()  # a Thursday

TAX = (
    "user: Round the tax per invoice line, not on the total.",
    "edit: src/billing/tax.py",
    "assistant: The tax is now rounded on each invoice line.",
)
LOGIN = (
    "user: 登录页在手机上显示不全，帮我修一下",
    "edit: web/login.css",
    "assistant: 已经把登录页改成自适应宽度了。",
)


@pytest.fixture
def clock():
    return Clock(START)


@pytest.fixture
def memory(root, clock):
    with Memory.open(root, identity="claude", clock=clock) as opened:
        yield opened


def project(memory, folder):
    (folder / ".git").mkdir(parents=True)
    memory.register_project(folder)
    return folder.resolve()


@pytest.fixture
def shop(memory, tmp_path, monkeypatch):
    folder = project(memory, tmp_path / "shop")
    monkeypatch.chdir(folder)
    return folder


def say(memory, session, when, *said, folder=".", **options):
    """Capture turns a minute apart, the first at `when`, which is a day and an hour of May."""
    start = datetime(2026, 5, *when)
    turns = [
        {
            "role": role,
            "text": text,
            "time": (start + timedelta(minutes=at)).isoformat(),
            "key": f"{when}{at}",
        }
        for at, (role, _, text) in enumerate(line.partition(": ") for line in said)
    ]
    memory.capture(session, turns, project_path=folder, **options)


def id_of(memory, words):
    return next(e.entry_id for e in memory.list(include_chatter=True, limit=99) if words in e.body)


def goals(timeline):
    return [item.goal for item in timeline]


def shown(memory, *arguments):
    return printed_by(*arguments, "--uams-root", memory.root, "--format", "text")


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("last tuesday", "05-12", "05-12"),
        ("Tuesday", "05-12", "05-12"),
        ("thursday", "05-14", "05-14"),
        ("yesterday", "05-13", "05-13"),
        ("last week", "05-04", "05-10"),
        ("3 days ago", "05-11", "05-11"),
        ("April", "04-01", "04-30"),
        ("2026-04", "04-01", "04-30"),
        ("上周", "05-04", "05-10"),
        ("上週二", "05-05", "05-05"),
        ("周五", "05-08", "05-08"),
        ("最近三天", "05-11", "05-14"),
    ],
)
def test_words_stand_for_the_start_or_the_end_of_their_period(words, first, last):
    since, until = (parse_time(words, "it", whole_day=end, now=START) for end in (False, True))
    assert (f"{since:%m-%d %H:%M}", f"{until:%m-%d %H:%M}") == (f"{first} 00:00", f"{last} 23:59")


def test_hours_ago_are_exact():
    assert {parse_time(words, "it", now=START) for words in ("2 hours ago", "两小时前", "120 min")} == {
        START - timedelta(hours=2)
    }


@pytest.mark.parametrize("words", ["soon", "before june", "yesterday 3pm", "not last week", "", "03/04/2026"])
def test_words_that_are_not_wholly_a_period_are_refused(words):
    with pytest.raises(InvalidInputError):
        parse_time(words, "it", now=START)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set")
def test_a_day_starts_at_its_own_midnight_across_summer_time():
    before = os.environ.get("TZ")
    try:
        os.environ["TZ"] = "CET-1CEST,M3.5.0,M10.5.0/3"
        time.tzset()
        since = parse_time("last week", "it", now=datetime(2026, 4, 1, 12).astimezone())
    finally:
        os.environ.pop("TZ") if before is None else os.environ.update(TZ=before)
        time.tzset()
    assert since.isoformat() == "2026-03-23T00:00:00+01:00"


def test_the_timeline_gives_each_days_work_with_goal_outcome_and_files(memory, shop):
    say(memory, "tax", (5, 9), *TAX)
    say(memory, "login", (12, 10), *LOGIN)
    memory.write(
        "Money", "Amounts are stored in cents.", memory_type="decision", subject="money", project_path=shop
    )
    saved, login, tax = memory.timeline()
    assert (saved.kind, saved.day, saved.goal) == (
        "decision",
        "2026-05-14",
        "Money: Amounts are stored in cents.",
    )
    assert (login.outcome, login.files) == ("已经把登录页改成自适应宽度了。", ("web/login.css",))
    assert (tax.short_id, tax.day, tax.turns, tax.unfinished) == ("tax", "2026-05-05", 3, False)
    assert goals(memory.timeline(since="上周", until="上周")) == [TAX[0].removeprefix("user: ")]
    assert bodies(memory.search("tax 登录页 login", since="last tuesday", limit=1))[0] in LOGIN
    assert memory.list(until="yesterday", include_chatter=True).total == 6
    assert (
        "2026-05-05 Tuesday\n"
        "  09:00  session tax · by claude · 3 turns\n"
        "         Goal: Round the tax per invoice line, not on the total.\n"
        "         Outcome: The tax is now rounded on each invoice line.\n"
        "         Files: src/billing/tax.py\n"
    ) in shown(memory, "timeline")


def test_a_session_is_on_each_day_that_took_it_up_but_is_listed_once(memory, shop):
    say(memory, "long", (5, 23, 59), *TAX)
    say(memory, "short", (6, 12), "user: What does the nightly export do exactly?")
    say(memory, "long", (7, 9), *LOGIN[:2])
    assert [(item.session, item.day[-2:], item.turns, item.unfinished) for item in memory.timeline()] == [
        ("long", "07", 2, True),
        ("short", "06", 1, False),
        ("long", "05", 3, False),
    ]
    assert [(item.session, item.turns) for item in memory.sessions()] == [("long", 5), ("short", 1)]
    assert [item.turns for item in memory.sessions(since="2026-05-07")] == [5]


def test_the_timeline_says_what_it_leaves_out(memory, shop, tmp_path):
    say(memory, "tax", (5, 9), *TAX)
    notes = [{"text": f"Shelf {number} holds tea.", "time": "2026-05-06T10:00"} for number in range(8)]
    memory.import_files(json_lines(tmp_path / "notes.jsonl", notes), project_path=shop)
    assert [item.more_saved for item in memory.timeline()] == [0, 0, 0, 0, 3, 0]
    text = shown(memory, "timeline", "--limit", "5")
    assert "and 3 more saved: uams list --since 2026-05-06 --until 2026-05-06" in text
    assert "1 to 5 of 6; --offset 5 shows the next." in text
    assert "(1 older ones are left out" in render(memory.timeline(limit=5).to_json(), None, 2000)
    assert "(4 older ones are left out; offset 2 shows" in render(memory.timeline().to_json(), None, 200)


def test_a_handoff_is_on_the_timeline_but_is_no_session(memory, shop):
    memory.handoff(goal="Speed up checkout", done=["Added an index", "Measured it"], next_steps=["Deploy"])
    (item,) = memory.timeline()
    assert (item.kind, item.outcome, item.unfinished) == ("handoff", "Added an index; Measured it", True)
    assert memory.sessions().total == 0


def test_what_is_deleted_superseded_or_about_another_person_is_nowhere(memory, shop):
    say(memory, "tax", (5, 9), *TAX, "user: Put the key of tax.py in the vault.", "assistant: It is moved.")
    say(memory, "own", (6, 9), "user: I never touch src/billing/tax.py on Fridays.", user_id="bo")
    configure(memory.root, "people", user_id="mei")
    memory.delete(id_of(memory, "vault"))
    memory.write(
        "Tax", "Rounding is undecided.", supersedes=[id_of(memory, "now rounded")], project_path=shop
    )
    with Memory.open(memory.root) as own:
        results = (own.timeline(), own.search(file="tax.py"), own.get("tax", around=9))
    everything = json.dumps([result.to_json() for result in results])
    assert "Round the tax" in everything
    assert not [word for word in ("vault", "Fridays", "now rounded") if word in everything]


def test_each_listed_id_finds_its_session(memory, shop):
    names = ["0199aaaa-1111-7000-8000-000000000001", "0199aaaa-2222-7000-8000-000000000002", "1", "10"]
    names.append("5e1f0c2d-0000-4000-8000-000000000003")
    for hour, name in enumerate(names):
        say(memory, name, (5, hour), *TAX)
    listed = {item.short_id: item.session for item in memory.sessions()}
    assert set(listed) == {"0199aaaa-1", "0199aaaa-2", "1", "10", "5e1f0c2d"}
    for name, session in listed.items():
        assert {entry.session for entry in memory.get(name, around=5)} == {session}
    turn = memory.get("10", around=2).entries[-1].entry_id
    assert memory.context.read(lambda view: find_session(view, turn[:8])).session_id == "10"
    with pytest.raises(AmbiguousError, match="0199aaaa-1, 0199aaaa-2"):
        memory.context.read(lambda view: find_session(view, "0199aaaa"))
    with pytest.raises(NotFoundError):
        memory.get("nothing", around=1)


def test_neighbours_and_exchanges_run_across_the_files_of_a_session(memory, shop, monkeypatch):
    monkeypatch.setattr(capture, "_PART_BYTES", 1)
    said = (*LOGIN, *TAX)
    for minute, line in enumerate(said):
        say(memory, "parts", (5, 9, minute), line)
    found = memory.get(id_of(memory, "Round the tax"), around=1)
    assert len({entry.path for entry in found}) == 3
    assert ([entry.body for entry in found], found.earlier, found.later) == (list(said[2:5]), 2, 1)
    assert bodies(memory.search(file="src/billing/tax.py")) == [TAX[2], TAX[0]]
    assert memory.get(found.entry_id).body == TAX[0]
    with pytest.raises(InvalidInputError):
        memory.get(found.entry_id, around=-1)


def test_a_saved_memory_is_shown_with_the_turns_that_it_came_from(memory, shop, clock):
    rule = "user: From now on, always run the linter before you commit."
    say(memory, "rule", (5, 9), *TAX, rule, "assistant: Understood, I will.")
    memory.rules(learn=True)
    (learned,) = memory.list()
    around = [entry.body for entry in memory.get(learned.entry_id, around=1)]
    assert around == [learned.body, TAX[2], rule, "assistant: Understood, I will."]

    say(memory, "now", (14, 14, 58), *LOGIN[:2])
    saved = memory.write("Login", "The login page must fit a phone.", project_path=shop).entry
    say(memory, "now", (14, 15, 1), LOGIN[2])
    assert [entry.body for entry in memory.get(saved.entry_id, around=1)] == [LOGIN[1], saved.body, LOGIN[2]]

    clock.advance(days=1)
    alone = memory.get(memory.write("Tea", "Tea is at four.", project_path=shop).entry_id, around=1)
    assert alone.count == 1
    assert "no neighbours" in alone.warnings[0]


def test_long_neighbours_do_not_push_out_the_turn_that_was_asked_for(memory, shop):
    say(memory, "long", (5, 9), "user: " + "日志很长 " * 900, TAX[2], "user: " + "and more " * 900)
    found = memory.get(id_of(memory, "now rounded"), around=1)
    block = render(found.to_json(), None, 600)
    assert TAX[2] in block
    assert "and more" in block
    assert estimate_tokens(block) <= 600
    assert f"> {found.entry_id[:8]} · 2026-05-05 09:01\n  {TAX[2]}" in shown(
        memory, "get", found.entry_id, "--around", "1"
    )


@pytest.fixture
def namesakes(memory, shop):
    """Return what was said about src/billing/tax.py, the newest first. legacy/ has a tax.py too."""
    for path in ("src/billing/tax.py", "legacy/tax.py"):
        (shop / path).parent.mkdir(parents=True)
        (shop / path).touch()
    correction = "user: No, that is wrong for credit notes."
    say(memory, "tax", (5, 9), *LOGIN, *TAX, correction, "assistant: I see.", "user: thanks")
    say(
        memory,
        "old",
        (6, 9),
        "user: Drop the VAT table from tax.py",
        "edit: legacy/tax.py",
        "assistant: Gone.",
    )
    asked = "user: 为什么src/billing/tax.py里用Decimal？"
    say(memory, "talk", (7, 9), asked, "user: See test_tax.py, tax.pyc and legacy/tax.py for the rest.")
    saved = memory.write("Rates", "Rates in billing/tax.py come from the ledger.", project_path=shop)
    return [saved.entry.body, asked, correction, TAX[2], TAX[0]]


def test_a_file_gives_what_was_said_about_it_however_its_path_is_typed(memory, shop, namesakes, monkeypatch):
    for typed in ("src/billing/tax.py", "./src/billing/tax.py", "src\\billing\\tax.py", "billing/tax.py"):
        assert bodies(memory.search(file=typed)) == namesakes, typed
    with pytest.raises(AmbiguousError, match=r"legacy/tax\.py, src/billing/tax\.py"):
        memory.search(file="tax.py")
    assert bodies(memory.search(file="./tax.py")) == []
    assert bodies(memory.search(file="../../elsewhere/src/tax.py")) == []
    monkeypatch.chdir(shop / "src/billing")
    for typed in ("tax.py", "../billing/tax.py", "src/billing/tax.py", shop / "src/billing/tax.py"):
        assert bodies(memory.search(file=typed)) == namesakes, typed
    monkeypatch.chdir(shop.parent)
    assert bodies(memory.search(file="src/billing/tax.py", project_path=shop)) == namesakes
    for typed in (" ", "shop", "src/"):
        with pytest.raises(InvalidInputError):
            memory.search(file=typed)


def test_a_file_narrows_a_search_a_list_and_the_timeline(memory, namesakes):
    path = "src/billing/tax.py"
    assert bodies(memory.search("credit notes VAT table", file=path))[0] == namesakes[2]
    assert bodies(memory.list(file=path)) == namesakes[:1]
    *_, worked = timeline = memory.timeline(file=path).items
    assert [item.session for item in timeline] == [None, "talk", "tax"]
    assert (worked.goal, worked.files) == (TAX[0].removeprefix("user: "), (path,))
    assert in_process(memory.root, "search").code != 0


def test_newer_talk_does_not_push_out_a_rule_on_the_file(memory, shop):
    rule = "user: Never edit anything in src/billing/ by hand, it is generated."
    say(memory, "rule", (4, 9), rule)
    say(memory, "tax", (5, 9), *TAX)
    found = memory.search(file="src/billing/tax.py", limit=2)
    assert bodies(found) == [TAX[2], rule]
    assert "1 more" in found.warnings[0]


@pytest.fixture
def blog(memory, shop, tmp_path, clock):
    folder = project(memory, tmp_path / "博客")
    memory.write("Port", "The API listens on port 8080.", project_path=shop)
    clock.advance(hours=1)
    memory.write("Port", "The API now listens on port 9090.", project_path=folder)
    say(memory, "tax", (5, 9), *TAX)
    say(memory, "login", (6, 9), *LOGIN, folder=folder)
    return folder


def test_all_projects_are_named_and_do_not_overrule_each_other(memory, blog):
    assert [hit.project_name for hit in memory.search("API port")] == [None]
    for query in ("API port", "port 8080"):
        hits = memory.search(query, all_projects=True)
        assert {(hit.project_name, hit.body[-5:-1]) for hit in hits} == {("shop", "8080"), ("博客", "9090")}
        assert not any(hit.disputed_by or hit.replaced_by for hit in hits)
    assert [entry.project_name for entry in memory.list(all_projects=True)] == ["博客", "shop"]
    assert [item.project_name for item in memory.sessions(all_projects=True)] == ["博客", "shop"]
    assert "in 博客" in shown(memory, "search", "port", "--all-projects")
    assert "in 博客" in render(hits.to_json(), None, 2000)
    assert "9090" not in memory.brief().text + memory.remind("Which port does the API listen on?").text
    with pytest.raises(InvalidInputError):
        memory.list(all_projects=True, scope="global")


def test_a_namesake_outside_the_project_is_another_file(memory, shop, blog, tmp_path):
    with pytest.raises(InvalidInputError, match="another project"):
        memory.search(file=blog / "src/billing/tax.py")
    assert bodies(memory.search(file=drop(tmp_path, "copy/src/billing/tax.py", ""))) == []
    other = memory.list(project_path=blog).entries[0].project_id
    assert bodies(memory.search(file="./web/login.css", project_id=other)) == [LOGIN[2], LOGIN[0]]


def test_imported_conversations_and_documents_have_neighbours_too(memory, shop, tmp_path):
    for name in ("Ann", "Bo"):
        lines = [{"session": "1", "speaker": name, "text": f"{name} visits town {n}."} for n in range(4)]
        memory.import_files(json_lines(tmp_path / f"{name}.jsonl", lines))
    read = [[turn.body[-14:] for turn in memory.get(item.short_id, around=1)] for item in memory.sessions()]
    assert read == [["visits town 0.", "visits town 1."]] * 2
    memory.kb.create("book")
    text = "".join(f"# Step {n}\n\n{f'Turn valve number {n} slowly. ' * 30}\n\n" for n in range(5))
    memory.kb.add_file("book", drop(tmp_path, "book.md", text))
    found = memory.get(memory.search("valve number 2", kb="book")[0].entry_id, around=1)
    assert ([entry.title[-1] for entry in found], found.earlier, found.later) == (["1", "2", "3"], 1, 1)


def test_two_projects_of_one_name_are_told_apart(memory, shop, tmp_path):
    for folder in (shop, project(memory, tmp_path / "old" / "shop")):
        memory.write("Tea", "Tea is at four.", project_path=folder)
    assert len({entry.project_name for entry in memory.list(all_projects=True)}) == 2


def test_a_token_looks_back_on_its_own_projects_only(memory, blog):
    own = memory.list().entries[0].project_id
    limited = limited_to(memory, Grant("ann", "read", frozenset([own])))
    assert [hit.project_name for hit in limited.search("API port", all_projects=True)] == ["shop"]
    assert [item.session for item in limited.timeline(all_projects=True)] == [None, "tax"]
    assert bodies(limited.search(file="web/login.css", all_projects=True)) == []
    assert bodies(limited.search(file="C:\\work\\shop\\src\\billing\\tax.py")) == [TAX[2], TAX[0]]
    with pytest.raises(NotFoundError):
        limited.get("login", around=1)


@pytest.mark.slow
def test_all_of_it_works_through_a_server(memory, shop, namesakes, monkeypatch):
    own = memory.list().entries[0].project_id
    monkeypatch.chdir(shop / "src/billing")
    with serving(memory.root) as server:
        monkeypatch.setenv("UAMS_TOKEN", server.token(projects=[own]))

        def asked(*arguments):
            return json.loads(printed_by(*arguments, "--server", server.url, "--project-id", own))

        assert [hit["body"] for hit in asked("search", "--file", "tax.py")["entries"]] == namesakes
        days = asked("timeline", "--since", "May 6, 2026", "--until", "2026年5月", "--all-projects")["items"]
        assert [(item["session"], item["projectName"]) for item in days] == [
            (session, "shop") for session in (None, "talk", "old")
        ]
        text = printed_by("get", "old", "--around", "1", "--server", server.url, "--format", "text")
        assert "edit: legacy/tax.py\n\n… 1 later turn" in text
        monkeypatch.setenv("UAMS_SERVER", server.url)
        routed = json.loads(printed_by("sessions", "--all-projects"))
        assert "projects are covered" in routed["warnings"][0]
