"""The web page, in headless Chromium against the real server."""

import json
import re
import subprocess
from datetime import timedelta
from functools import partial

import pytest
from support import drop, snapshot
from support_browser import chromium, settled, visit, window
from support_server import serving

from uams_hybrid import Memory
from uams_hybrid.times import utc_now

expect = pytest.importorskip("playwright.sync_api", reason="needs the Python package playwright").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

VIEWS = ("search", "conflicts", "tiers", "tasks", "audit")
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'></textarea><b>{count}$&\u202e"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """One root and one server for the whole file. Each test has a project of its own."""
    path = tmp_path_factory.mktemp("page").resolve() / "root"
    Memory.init(path)
    return path


@pytest.fixture(scope="module")
def served(root, browser):
    with serving(root, "--rate", "10000") as server:
        yield server


@pytest.fixture
def project(memory, tmp_path):
    return memory.register_project(tmp_path / "shop").to_json()["project"]["projectId"]


@pytest.fixture
def write(memory, project):
    return lambda title, body, **fields: memory.write(title, body, project_id=project, **fields).entry_id


@pytest.fixture
def tab(browser, served):
    with window(browser, served.url) as opened:
        yield opened


@pytest.fixture
def page(tab, served, project):
    """Signed in with a token that may write in the test's project."""
    return sign_in(tab, served, served.token(projects=[project]))


def sign_in(tab, served, token):
    tab.goto(f"{served.url}/#token={token}")
    return settled(tab)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_search_marks_stems_and_chinese_and_shows_the_parts_of_the_score(page, write, memory, project):
    write("Refunds", "😀 The gateway retried two payments.")
    write("回调", "支付回調必須冪等")
    page.keyboard.type("retrying payment")
    expect(page.locator(".result mark")).to_have_text(["retried", "payments"])
    hit = memory.search("retrying payment", project_id=project, explain=True)[0]
    expect(page.locator(".score strong")).to_have_text(f"{hit.score:.2f}")
    expect(page.locator(".score li[data-signal=keyword]")).to_have_text("Keywords+1.00")

    page.keyboard.press("Enter")
    page.get_by_role("searchbox").fill("回调幂等")
    expect(page.locator(".snippet mark")).to_have_text(["回調", "冪等"])
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("retrying payment")
    page.get_by_role("searchbox").fill("zebra")
    expect(page.locator(".empty h2")).to_have_text("Nothing matches")


def test_the_keyboard_leads_to_an_entry_whose_link_works_in_another_tab(page, write, project):
    old = write("Port", "Staging listens on 8443.")
    new = write("Port", "Staging listens on 9443.", supersedes=[old])
    visit(page, f"#/audit?project={project}")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.locator(".result")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline h3")).to_have_text(["PortCurrent", "PortSuperseded"])
    expect(page.locator(".timeline mark")).to_have_text(["9443"])
    expect(page.locator(".events td.who")).to_have_text(["claude"])
    assert page.url.endswith(f"#/entry?project={project}&id={new}")

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("article .body")).to_have_text("Staging listens on 9443.")
    page.go_back()
    expect(page.locator(".result")).to_have_count(1)
    button(other, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_browsing_goes_by_project_page_and_filter_and_is_not_use(tab, served, root, project, write):
    for number in range(22):
        drop(
            root,
            f"memory/projects/{project}/{number}.md",
            f"---\ncreated: 2026-01-{number + 1:02}\n---\nNo. {number}",
        )
    chosen = write("Style", "Tabs, not spaces.", memory_type="preference", subject="style")
    usage = snapshot(root / "usage")
    page = sign_in(tab, served, served.token())
    page.get_by_label("Project").select_option(project)
    expect(page.locator("#project option:checked")).to_have_text("shop")
    expect(page.locator(".summary")).to_have_text("23 memories, newest first")
    page.locator(".result h2 a").last.click()
    expect(page.locator("article .body")).to_have_text("No. 3")
    page.go_back()
    expect(page.locator(".result").last).to_be_in_viewport()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".snippet")).to_have_text(["No. 2", "No. 1", "No. 0"])
    page.get_by_label("Type").select_option("preference")
    expect(page.locator(".snippet")).to_have_text(["Tabs, not spaces."])
    visit(page, f"#/search?project={project}&q=tabs")
    visit(page, f"#/entry?id={chosen}")
    assert snapshot(root / "usage") == usage

    page.goto(served.url)
    expect(page.get_by_label("Project")).to_have_value(project)


def test_an_entry_is_pinned_deleted_and_restored(page, write, memory):
    entry_id = write("Freeze", "No deploys on Fridays.")
    visit(page, f"#/entry?id={entry_id}")
    button(page, "Pin").click()
    expect(page.locator("h1 .badge")).to_have_text("Pinned")
    assert memory.get(entry_id).pinned

    button(page, "Delete").click()
    button(page.locator("dialog"), "Delete").click()
    expect(page.locator("h1 .badge")).to_have_text("Deleted")
    button(page, "Restore").click()
    expect(page.locator("article .body")).to_have_text("No deploys on Fridays.")
    expect(page.locator(".events td.what")).to_have_text(["Restore", "Delete", "Pin", "Write"])


def test_conflicts_stand_side_by_side_and_are_settled_in_each_way(page, write, memory, project):
    write("Port", "The staging API listens on port 8443.")
    write("The staging API listens on port 9443.", "The staging API listens on port 9443.")
    write("日志", "生产环境的日志保留 30 天。")
    write("日志", "生产环境的日志保留 90 天。")
    write("Pool", "The connection pool holds 10 connections.")
    write("Pool", "The connection pool holds 50 connections.")
    visit(page, f"#/conflicts?project={project}")
    port, logs, pool = (page.locator(".conflict", has_text=word) for word in ("staging", "日志", "pool"))
    expect(port.locator("mark")).to_have_text(["8443", "9443"])
    expect(port.get_by_text("listens on port 9443")).to_have_count(1)
    expect(port.locator("h2")).to_have_text("Contradiction“8443” against “9443”")
    left, right = (side.bounding_box() for side in port.locator(".side").all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)

    button(port, "Keep this one").last.click()
    expect(port).to_have_count(0)
    button(pool, "Both hold").click()
    expect(pool).to_have_count(0)
    button(logs, "Merge…").click()
    refused = "日志在 postgres://admin:hunter2secret@db/logs"
    page.get_by_label("Text").fill(refused)
    button(page, "Merge").click()
    expect(page.locator("dialog .warning")).to_be_visible()
    expect(page.get_by_label("Text")).to_have_value(refused)
    page.get_by_label("Text").fill("日志保留 60 天。")
    button(page, "Merge").click()
    expect(page.locator(".empty h2")).to_have_text("No conflicts")
    current = " ".join(entry.body for entry in memory.list(project_id=project))
    assert sorted(re.findall(r"\d+", current)) == ["10", "50", "60", "9443"]


def test_tiers_are_shown_by_month_with_the_gaps_between(page, root, project, memory):
    for days, text in ((900, "The old cache was slow."), (900, "We tried a queue."), (0, "Now it is fast.")):
        with Memory.open(root, clock=partial(lambda age: utc_now() - age, timedelta(days))) as then:
            last = then.write("Cache", text, project_id=project)
    memory.decay(apply=True)
    visit(page, "#/tiers")
    expect(page.locator(".tile strong")).to_have_text(["1", "0", "2"])
    columns = page.locator(".column").all()
    assert len(columns) in (30, 31)
    assert "Hot 0 · Warm 0 · Cold 2" in columns[0].get_attribute("aria-label")
    cold, hot = (slice_.bounding_box()["height"] for slice_ in page.locator(".column span").all())
    assert cold == pytest.approx(2 * hot, abs=1)

    cooled = next(entry for entry in memory.list(project_id=project) if entry.entry_id != last.entry_id)
    visit(page, f"#/entry?id={cooled.digest_id}")
    expect(page.locator("h1 .badge")).to_have_text("Cold")
    visit(page, f"#/entry?id={cooled.entry_id}")
    button(page, "Make hot").click()
    expect(page.locator("h1 .badge")).to_have_count(0)


def test_tasks_move_over_the_board_and_the_log_names_the_user(page, memory, project):
    visit(page, f"#/tasks?project={project}")
    expect(page.locator(".empty h2")).to_have_text("No tasks")
    button(page, "New task").click()
    page.keyboard.type("Ship it\n")
    button(page, "Claim").click()
    button(page.locator("[data-status=claimed]"), "Block…").click()
    page.keyboard.type("No keys\n")
    expect(page.locator("[data-status=blocked] .note")).to_have_text("No keys")
    button(page, "Reopen").click()
    expect(button(page, "Claim")).to_be_visible()

    memory.tasks.claim(memory.tasks.list(project_id=project).tasks[0].entry_id)
    button(page, "Claim").click()
    expect(page.locator(".notice.failed")).to_contain_text("claimed by claude")
    button(page, "Take back…").click()
    button(page, "Take back").click()
    button(page, "Done").click()
    expect(page.locator("[data-status=done] h3")).to_have_text("Ship it")

    page.get_by_role("link", name="Audit log").click()
    expect(page.locator(".events tbody tr").first).to_contain_text("user@annFinish taskAccepted")
    page.get_by_role("link", name="Refused").click()
    expect(page.locator(".events td.what").first).to_have_text("Claim task")


def test_no_button_is_shown_that_the_token_cannot_use(page, served, write, memory, project):
    entry_id = write("Port", "The staging API listens on port 8443.")
    write("Port", "The staging API listens on port 9443.")
    memory.tasks.add("Ship it", project_id=project)
    shared = memory.write("Shared", "Everyone reads this.").entry_id
    changing = page.locator("main button", has_not_text="Copy link")
    places = [f"#/entry?id={entry_id}", f"#/conflicts?project={project}", f"#/tasks?project={project}"]
    try:
        assert [visit(page, place) and changing.count() for place in (*places, f"#/entry?id={shared}")] == [
            2,
            4,
            4,
            0,
        ]
        sign_in(page, served, served.token("bob", "read"))
        expect(page.locator(".user")).to_have_text("bob · read only")
        assert [visit(page, place) and changing.count() for place in places] == [0, 0, 0]
    finally:
        memory.delete(shared)


def test_a_token_is_asked_for_kept_out_of_the_address_and_dropped_when_revoked(tab, served, write):
    entry_id = write("Freeze", "No deploys on Fridays.")
    tab.goto(f"{served.url}/#/entry?id={entry_id}")
    tab.get_by_label("Token").fill("不是令牌")
    button(tab, "Sign in").click()
    expect(tab.get_by_role("alert")).to_contain_text("does not accept that token")
    token = served.token("leaver")
    tab.get_by_label("Token").fill(f" {token} ")
    button(tab, "Sign in").click()
    expect(tab.locator("h1")).to_have_text("Freeze")

    sign_in(tab, served, token).reload()
    assert token not in settled(tab).url + json.dumps(tab.context.storage_state())
    served.tokens.revoke(None, "leaver")
    tab.get_by_role("link", name="Tasks").click()
    expect(tab.get_by_role("alert")).to_contain_text("does not accept that token")


def test_waiting_and_failing_are_shown_and_can_be_got_over(page, served):
    held = []
    page.route("**/api/stats", lambda route: held.append(route))
    page.get_by_role("link", name="Tiers").click()
    expect(page.locator(".loading")).to_have_text("Loading…")
    while not held:
        page.wait_for_timeout(10)
    held[0].abort()
    page.unroute("**/api/stats")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    button(page, "Try again").click()
    expect(page.locator(".empty h2")).to_have_text("No memories here yet")
    for address in ("#/entry?id=absent", "#/tasks?project=absent"):
        expect(visit(page, address).get_by_role("alert")).to_contain_text("Not found")
    expect(visit(page, "#/constructor").get_by_role("searchbox")).to_be_visible()


def test_language_and_theme_follow_the_browser_until_they_are_switched(browser, served, project):
    with window(browser, served.url, locale="zh-CN", color_scheme="dark") as page:
        sign_in(page, served, served.token(projects=[project]))
        expect(page.locator("nav a")).to_have_text(["记忆", "冲突", "分层", "任务", "审计日志"])
        expect(page.locator("html")).to_have_css("background-color", "rgb(19, 21, 23)")
        page.locator("#theme").click()
        button(page, "English").click()
        page.reload()
        expect(page.locator("nav a").first).to_have_text("Memories")
        expect(page.locator("html")).to_have_attribute("lang", "en")
        expect(page.locator("html")).to_have_css("background-color", "rgb(246, 245, 241)")


def test_hostile_text_in_every_field_stays_text_and_fits_a_phone(browser, served, root, memory, tmp_path):
    project = memory.register_project(tmp_path / "<i onclick=alert(3)>").to_json()["project"]["projectId"]
    text = f"{HOSTILE} {'w' * 150}"
    keys = (
        "title",
        "subject",
        "source",
        "tags",
        "aiIdentity",
        "externalId",
        "session",
        "userId",
        "memoryType",
        "forkOf",
    )

    def put(folder, name, body, **more):
        fields = (
            dict.fromkeys(keys, text)
            | {"entryId": f"javascript:alert(4)&{name}#", "confidence": "confirmed"}
            | more
        )
        matter = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        drop(root, f"{folder}/<b>{name}.md", f"---\n{matter}---\n{body}")
        return fields["entryId"]

    entries = f"memory/projects/{project}/active/entries"
    old = put(entries, "old", text)
    put(entries, "a", f"The port is 8443. {text}", supersedes=[old], compatibleWith=[text])
    put(entries, "b", f"The port is 9443. {text}", supersedes=[old])
    put(
        f"tasks/projects/{project}/active",
        "task",
        text,
        memoryType="task",
        status="claimed",
        taskType="__proto__",
        owner=text,
        note=text,
    )
    event = dict.fromkeys(("aiIdentity", "user", "operation", "outcome", "reason", "entryId"), text)
    event |= {"projectId": project, "relatedIds": [old], "timestamp": utc_now().isoformat()}
    drop(root, "audit/events/hostile.jsonl", json.dumps(event) + "\n")

    with window(browser, served.url, viewport={"width": 360, "height": 700}) as page:

        def check(shows_text=True):
            assert (HOSTILE in page.locator("main").text_content()) == shows_text
            assert page.locator("body :is(script, b, i, img, [onerror], [onclick])").count() == 0
            assert page.locator("a:not([href^='#/'])").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert page.locator(".failure").count() == 0

        sign_in(page, served, served.token(projects=[project]))
        expect(page.locator("#project option:checked")).to_have_text("<i onclick=alert(3)>")
        for view in VIEWS:
            visit(page, f"#/{view}?project={project}")
            check(shows_text=view != "tiers")
        button(visit(page, f"#/conflicts?project={project}"), "Merge…").first.click()
        assert HOSTILE in page.locator("textarea").input_value()
        visit(page, f"#/search?project={project}").get_by_role("searchbox").fill(HOSTILE)
        expect(page.locator(".result mark").first).to_be_visible()
        check()
        page.locator(".result h2 a[href$='a%23']").click()
        expect(page.locator(".timeline li")).to_have_count(2)
        check()
        page.locator(".timeline a").click()
        expect(page.locator("h1 .badge")).to_have_text("Superseded")
        check()


def test_a_version_from_git_can_be_restored(page, root, project, request):
    git = ["git", "-C", root, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    request.addfinalizer(lambda: (root / ".git").rename(root.with_name("git")))
    for day in ("Fridays", "Mondays"):
        text = f"---\nentryId: freeze\n---\nNo deploys on {day}."
        file = drop(root, f"memory/projects/{project}/freeze.md", text)
        subprocess.run([*git, "add", file], check=True)
        subprocess.run([*git, "commit", "-qm", day], check=True)
    visit(page, "#/entry?id=freeze")
    button(page, "Restore this version").click()
    expect(page.locator("article .body")).to_have_text("No deploys on Fridays.")
    assert "Fridays" in file.read_text()
