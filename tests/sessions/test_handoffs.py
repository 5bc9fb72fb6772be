"""Which handoff is the last: between worktrees, between clocks, and between machines."""

# ruff: noqa: F811

import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support import COMMAND, json_lines, snapshot
from support_hooks import Session, section, shop, turns_in, worktree  # noqa: F401
from support_server import serving
from support_sync import a, b, new_root, remote  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.times import utc_now

FEATURE, HOTFIX = "给结账页面加上优惠券输入框", "Fix the typo in the invoice footer"


def work(root, folder, name, prompt, answer):
    session = Session(root, folder, name=name)
    session.prompt(prompt)
    session.tool("Edit", {"file_path": f"{name}.py"})
    session.answer(answer)
    return session


def goal(memory, folder):
    return memory.handoff(project_path=folder).handoff.goal


def switch(folder, *arguments):
    subprocess.run(["git", "-C", folder, "switch", "--quiet", *arguments], check=True)


@pytest.fixture
def tree(shop, tmp_path):
    return worktree(shop, tmp_path / "优惠券", "coupons")


@pytest.mark.slow
def test_this_worktrees_work_comes_first(root, memory, shop, tree):
    work(root, tree, "coupon", FEATURE, "输入框加好了。下一步写校验。")
    for number in range(10):
        work(root, shop, f"fix{number}", HOTFIX, "The footer is right now.")
    turn = memory.search("优惠券", project_path=shop)[0]
    assert (turn.branch, turn.worktree) == ("coupons", "优惠券")
    resumed = Session(root, tree / "src", name="resumed")
    told = resumed.prompt("继续")
    assert (FEATURE in told, HOTFIX in told) == (True, False)
    assert HOTFIX in section(memory, shop, "Last handoff")
    assert all(part in section(memory, shop, "Other unfinished work") for part in (FEATURE, "on coupons"))
    resumed.tool("Edit", {"file_path": "check.py"})
    assert (goal(memory, tree), goal(memory, shop)) == (FEATURE, HOTFIX)


@pytest.mark.slow
def test_and_so_does_its_written_handoff(root, memory, shop, tree, uams):
    uams("handoff", "--goal", FEATURE, "--next", "写校验", cwd=tree)
    memory.handoff(goal=HOTFIX, done=["Fixed"], project_path=shop)
    assert goal(memory, tree) == FEATURE
    assert FEATURE in section(memory, shop, "Other unfinished work")
    assert HOTFIX not in memory.brief(project_path=tree).text
    assert memory.handoff(goal=FEATURE, next_steps=["写校验"], project_path=tree).outcome == "duplicate"


@pytest.mark.slow
def test_a_branch_gets_its_work_back_and_a_new_one_the_latest(root, memory, shop, tree):
    switch(shop, "-c", "search")
    work(root, shop, "search", "Add a search box to the header", "It is half done.")
    switch(shop, "-")
    work(root, shop, "fix", HOTFIX, "The footer is right now.")
    assert goal(memory, shop) == goal(memory, tree) == HOTFIX
    switch(shop, "search")
    assert goal(memory, shop) == "Add a search box to the header"
    work(root, shop, "more", "继续", "还没做完。")
    switch(shop, "-")
    assert goal(memory, shop) == HOTFIX
    switch(shop, "search")
    work(root, shop, "last", "continue", "The box works.")
    switch(shop, "-")
    assert goal(memory, shop) == "Add a search box to the header"


def test_a_prompt_goes_with_the_worktree_that_was_made_for_it(root, memory, shop, tree):
    work(root, shop, "fix", HOTFIX, "The footer is right now.")
    Session(root, shop).prompt(FEATURE)
    Session(root, tree).tool("Edit", {"file_path": "coupon.py"})
    assert (goal(memory, tree), goal(memory, shop)) == (FEATURE, HOTFIX)


def test_an_imported_turn_has_its_branch_and_worktree_though_that_is_gone(memory, shop, tmp_path):
    line = {"type": "user", "sessionId": "s", "gitBranch": "coupons", "message": {"content": FEATURE}}
    memory.import_files(json_lines(tmp_path / "s.jsonl", [line | {"cwd": f"{shop}/.claude/worktrees/w/src"}]))
    assert [(turn.branch, turn.worktree) for turn in turns_in(memory, shop)] == [("coupons", "w")]


@pytest.mark.slow
def test_a_server_keeps_where_and_who_but_not_a_fast_clock(root):
    def send(session, prompt, **fields):
        turns = [
            {"role": role, "text": text, **fields} for role, text in (("user", prompt), ("edit", "a.py"))
        ]
        server.call("capture", token, session=session, turns=turns, repository="example.com/shop")

    with serving(root) as server:
        token = server.token()
        send("fast", "Work from a clock that is fast", time=(utc_now() + timedelta(days=1)).isoformat())
        send("fix", HOTFIX, branch="main")
        send("coupon", FEATURE, branch="coupons", worktree="tree")
        send("bot", "Never ask questions. Update the changelog.", unattended="true")
        text = server.call("brief", token, repository="example.com/shop")["text"]
        in_tree = server.call("handoff", token, repository="example.com/shop", worktree="tree")["handoff"]
    assert in_tree["goal"] == FEATURE
    last, _, others = text.partition("## Other unfinished work")
    assert (HOTFIX in last, "on coupons, in worktree tree" in others, "Never" in text) == (True, True, False)


@pytest.mark.slow
def test_hooks_and_commands_tell_a_server_their_worktree(root, shop, tree, monkeypatch):
    with serving(root) as server:
        subprocess.run(["git", "-C", shop, "remote", "add", "origin", "https://example.com/shop"], check=True)
        server.call("capture", server.token(), session="s", turns=[], repository="example.com/shop")
        (project,) = Memory.open(root).status().registered_projects
        monkeypatch.setenv("UAMS_TOKEN", server.token(projects=[project.project_id]))
        command = [*COMMAND, "handoff", "--server", server.url, "--goal", FEATURE, "--done", "All"]
        subprocess.run(command, cwd=tree, check=True, capture_output=True)
        server.call("handoff", server.token(), goal=HOTFIX, done=["All"], repository="example.com/shop")
        told = Session(None, tree, command=[*COMMAND, "hook", "--server", server.url]).start()
    assert (FEATURE in told, HOTFIX in told) == (True, False)


def at(memory, **ahead):
    return Memory.open(memory.root, identity="claude", clock=lambda: utc_now() + timedelta(**ahead))


def leave(memory, how, text):
    if how == "written":
        memory.handoff(goal=text, project_id="shop")
    else:
        memory.capture(
            text, [{"role": "user", "text": text}, {"role": "edit", "text": "a.py"}], project_id="shop"
        )


def last_goal(memory):
    return memory.handoff(project_id="shop").handoff.goal


@pytest.fixture
def clones(a, b, remote, shop):
    a.register_project(shop, project_id="shop")
    a.sync(remote)
    b.sync(remote)


@pytest.mark.slow
@pytest.mark.usefixtures("clones")
@pytest.mark.parametrize(
    ("first", "second", "days"),
    [
        ("written", "written", 0),
        ("captured", "written", 0),
        ("written", "captured", -5),
        ("captured", "captured", 0),
    ],
)
def test_later_work_beats_a_fast_clock_for_good(a, b, first, second, days):
    with at(a, days=days + 1) as fast, at(b, days=days) as right, at(b, days=3) as afterwards:
        leave(fast, first, FEATURE)
        fast.sync()
        right.sync()
        assert last_goal(right) == FEATURE
        leave(right, second, HOTFIX)
        assert last_goal(right) == last_goal(afterwards) == HOTFIX
        right.sync()
        fast.sync()
        assert last_goal(fast) == HOTFIX
        leave(fast, first, "Go back to the coupons now")
        fast.sync()
        right.sync()
        assert last_goal(right) == last_goal(fast) == "Go back to the coupons now"


@pytest.mark.slow
@pytest.mark.usefixtures("clones")
@pytest.mark.parametrize("how", ["written", "captured"])
def test_also_if_it_was_done_before_the_fast_handoff_arrived(a, b, how):
    with at(a, days=1) as fast, at(b, days=3) as afterwards:
        leave(fast, "written", FEATURE)
        fast.sync()
        leave(b, how, HOTFIX)
        b.sync()
        assert last_goal(b) == last_goal(afterwards) == HOTFIX


def test_hooks_keep_their_order_while_a_handoff_is_dated_next_year(root, memory, shop):
    with at(memory, days=365) as fast:
        fast.handoff(goal="From the future", project_path=shop)
    first = work(root, shop, "coupon", FEATURE, "好了。")
    work(root, shop, "fix", HOTFIX, "The footer is right now.")
    assert goal(memory, shop) == HOTFIX
    first.tool("Edit", {"file_path": "more.py"})
    assert goal(memory, shop) == FEATURE


def test_a_session_that_is_captured_late_is_not_the_latest(memory, shop):
    memory.register_project(shop, project_id="shop")
    leave(memory, "captured", HOTFIX)
    time = (utc_now() - timedelta(days=7)).isoformat()
    turns = [
        {"role": role, "text": text, "time": time} for role, text in (("user", FEATURE), ("edit", "b.py"))
    ]
    memory.capture("old", turns, project_id="shop")
    assert last_goal(memory) == HOTFIX


def carried(memory):
    return list(memory.root.glob("sessions/**/handoff--*.md"))


def without_sessions(memory):
    """Leave what a machine has that is sent no raw sessions."""
    for file in memory.root.glob("sessions/**/session--*.md"):
        file.unlink()


@pytest.mark.slow
@pytest.mark.usefixtures("clones")
def test_a_sync_carries_the_work_of_each_worktree_and_no_more(a, b, shop, tree):
    work(a.root, shop, "older", "An older matter, about the walrus", "It is settled.")
    work(a.root, tree, "coupon", FEATURE, "输入框加好了。下一步写校验。")
    session = work(a.root, shop, "fix", HOTFIX, "The footer is right now.")
    session.prompt("thanks, and my walrus says hello")
    session.answer("Bye.")
    Session(a.root, shop, name="chat").prompt("What should I feed a walrus in winter?")
    brief, handoffs = (
        a.brief(project_path=shop).text,
        [a.handoff(project_path=at).handoff for at in (shop, tree)],
    )
    a.sync()
    assert a.brief(project_path=shop).text == brief
    assert len(carried(a)) == 2
    assert not any("walrus" in file.read_text("utf-8") for file in carried(a))
    b.sync()
    without_sessions(b)
    for folder, own, name in zip((shop, tree), handoffs, ("fix", "coupon"), strict=True):
        got = b.handoff(project_path=folder).handoff
        assert vars(got) | {"entry_id": "", "path": ""} == vars(own) | {"entry_id": "", "path": ""}
        assert (got.built, b.get(got.entry_id).session, b.get(got.entry_id).memory_type) == (
            True,
            name,
            "handoff",
        )
    assert FEATURE in section(b, shop, "Other unfinished work")
    work(b.root, tree, "resumed", "继续", "校验写好了。")
    assert goal(b, tree) == FEATURE


@pytest.mark.slow
@pytest.mark.usefixtures("clones")
def test_one_file_follows_a_session_and_an_idle_sync_writes_nothing(a, b, shop):
    session = work(a.root, shop, "fix", HOTFIX, "It is half done.")
    a.sync()
    session.tool("Edit", {"file_path": "more.py"})
    assert "more.py" in a.brief(project_path=shop).text
    assert a.brief(project_path=shop).text.count(HOTFIX) == 1
    a.sync()
    b.sync()
    (file,) = carried(b)
    assert "more.py" in file.read_text("utf-8")
    for memory in (a, b):
        before = snapshot(memory.root / "sessions")
        memory.index(rebuild=True)
        assert (memory.sync().outcome, snapshot(memory.root / "sessions")) == ("up-to-date", before)


@pytest.mark.slow
@pytest.mark.parametrize("hard", [False, True])
def test_a_carried_handoff_that_was_deleted_is_not_written_again(a, remote, shop, hard):
    session = work(a.root, shop, "fix", HOTFIX, "It is half done.")
    a.sync(remote)
    (entry,) = (turn for turn in turns_in(a, shop) if turn.memory_type == "handoff")
    a.delete(entry.entry_id, hard=hard, yes=True)
    Path(entry.path).unlink(missing_ok=True)
    session.answer("A little more is done.")
    a.sync()
    assert not any(turn.memory_type == "handoff" for turn in turns_in(a, shop))


@pytest.mark.slow
@pytest.mark.usefixtures("clones")
def test_a_carried_talk_displaces_no_work(a, b, shop):
    leave(b, "captured", HOTFIX)
    Session(a.root, shop).prompt("How should we design the coupon system?")
    a.sync()
    b.sync()
    for file in b.root.glob("sessions/**/session--*.md"):
        if "coupon" in file.read_text("utf-8"):
            file.unlink()
    assert (last_goal(b), "coupon" in section(b, shop, "Last handoff")) == (HOTFIX, True)


@pytest.mark.parametrize(("days", "is_shown"), [(29, True), (31, False)])
def test_other_unfinished_work_is_shown_for_a_month(memory, shop, days, is_shown):
    with at(memory, days=-days) as earlier:
        earlier.handoff(goal=FEATURE, project_path=shop, branch="coupons", worktree="tree")
    memory.handoff(goal=HOTFIX, project_path=shop)
    assert (FEATURE in section(memory, shop, "Other unfinished work")) == is_shown
