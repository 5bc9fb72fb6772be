"""The web page, in headless Chromium against the real server."""

import json
import re
import subprocess
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import pytest
from support import COMMAND, drop, snapshot
from support_browser import chromium, settled, visit, window
from support_hooks import Session
from support_server import serving

from uams_hybrid import Memory
from uams_hybrid.times import utc_now

expect = pytest.importorskip("playwright.sync_api", reason="needs the Python package playwright").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

VIEWS = ("home", "search", "sessions", "review", "tasks", "trash", "tiers", "audit")
SECRET = "postgres://admin:hunter2secret@db/logs"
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


@pytest.fixture
def colleague(browser, served, project):
    """A second browser, with a profile and a user of its own."""
    with window(browser, served.url) as opened:
        yield sign_in(opened, served, served.token("bob", projects=[project]))


def sign_in(tab, served, token):
    tab.goto(f"{served.url}/#token={token}")
    return settled(tab)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def confirm(page, name):
    button(page.locator("dialog"), name).click()
    expect(page.locator("dialog")).to_have_count(0)


def current(memory, project):
    return sorted(entry.body for entry in memory.list(project_id=project))


def turns(*said):
    return [{"role": role, "text": text} for role, text in said]


def test_search_marks_stems_and_chinese_and_shows_the_parts_of_the_score(page, write, memory, project):
    write("Refunds", "😀 The gateway retried two payments.")
    write("回调", "支付回調必須冪等")
    visit(page, "#/search").keyboard.type("retrying payment")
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
    page.get_by_role("searchbox").fill(hit.entry_id[:8])
    expect(page.locator(".result h2")).to_have_text("Refunds")
    page.get_by_role("searchbox").fill("gateway")
    page.get_by_label("Type").select_option("bug")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".result h2")).to_have_text("Refunds")


def test_the_keyboard_leads_to_an_entry_whose_link_works_in_another_tab(page, write, project):
    old = write("Port", "Staging listens on 8443.")
    new = write("Port", "Staging listens on 9443.", supersedes=[old])
    visit(page, f"#/audit?project={project}")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.locator(".result")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline h3")).to_have_text(["This oneCurrent", "PortSuperseded"])
    expect(page.locator(".timeline :is(del, ins)")).to_have_text(["8443", "9443"])
    expect(page).to_have_title("Port · shop · uams")
    expect(page.locator(".events td.who")).to_have_text(["claude"])
    assert page.url.endswith(f"#/entry?project={project}&id={new}")

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("article .body")).to_have_text("Staging listens on 9443.")
    page.go_back()
    expect(page.locator(".result h2 a")).to_be_focused()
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
    page.locator(".project[aria-current]").get_by_role("link", name="23 memories").click()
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


def test_a_memory_is_added_corrected_moved_deleted_and_restored(
    tab, served, memory, project, write, tmp_path
):
    other = memory.register_project(tmp_path / "blog").project.project_id
    old = write("Freeze", "No deploys on Mondays.", memory_type="decision", subject="freeze")
    page = sign_in(tab, served, served.token(projects=[project, other]))
    button(visit(page, f"#/search?project={project}"), "New memory").click()
    page.get_by_label("Text", exact=True).fill(f"No deploys on Fridays. {SECRET}")
    page.locator("dialog summary").click()
    page.locator("dialog [name=memory_type]").select_option("decision")
    page.get_by_label("Subject").fill("freeze")
    button(page, "Save").click()
    expect(page.locator(".problem")).to_contain_text("looks like a password")
    page.get_by_label("Text", exact=True).fill("No deploys on Fridays.")
    button(page, "Save").click()
    expect(page.locator(".problem .present")).to_contain_text("No deploys on Mondays.")
    confirm(page, "Replace that one")
    button(page, "Pin").click()
    expect(page.locator("h1 .badge")).to_have_text("Pinned")

    button(page, "Correct…").click()
    page.get_by_label("Text", exact=True).fill("No deploys after Thursday.\n```\nmake freeze\n```")
    page.keyboard.press("Control+Enter")
    expect(page.locator("article pre code")).to_have_css("font-family", re.compile("monospace"))
    (entry,) = memory.list(project_id=project)
    assert (entry.subject, entry.pinned, entry.confidence) == ("freeze", True, "confirmed")
    button(page, "Move…").click()
    expect(page.locator(".effects li")).to_have_text(
        ["No deploys on Fridays.", "Freeze: No deploys on Mondays."]
    )
    confirm(page, "Move")
    assert memory.get(old).project_id == other

    expect(page.locator("article .facts")).to_contain_text("blog")
    button(page, "Delete…").click()
    expect(page.locator(".effects")).to_contain_text("stays outdated")
    confirm(page, "Delete")
    expect(page.locator("h1 .badge").first).to_have_text("Deleted")
    erased = write("Salary", "It is large.")
    memory.delete(erased, hard=True)
    expect(visit(page, f"#/entry?id={erased}").locator("h1")).to_contain_text("Nothing is left")
    expect(button(page, "Restore")).to_have_count(0)
    expect(visit(page, "#/trash").locator(".row")).to_have_text([re.compile("after Thursday.*Decision")])
    button(page, "Restore").click()
    expect(page.locator(".empty h2")).to_have_text("The trash is empty")

    button(visit(page, f"#/entry?id={old}"), "Make current again…").click()
    expect(page.locator(".effects")).to_contain_text("Agents will no longer see:No deploys after Thursday.")
    confirm(page, "Make current")
    expect(page.locator(".timeline .badge")).to_have_text(["Current", "Superseded", "Superseded"])
    assert current(memory, other) == ["No deploys on Mondays."]


def test_a_stale_correction_is_refused_and_what_was_typed_stays(page, colleague, write, memory, project):
    address = f"#/entry?id={write('Port', 'Staging listens on 8443.')}"
    for one, port in ((page, 7443), (colleague, 9443)):
        button(visit(one, address), "Correct…").click()
        one.get_by_label("Text", exact=True).fill(f"Staging listens on {port}.")
    colleague.get_by_label("Title").fill("Staging")
    confirm(colleague, "Save")
    button(page, "Save").click()
    expect(page.locator(".problem :is(del, ins)")).to_have_text(["8443", "9443"])
    assert current(memory, project) == ["Staging listens on 9443."]
    confirm(page, "Replace that version with mine")
    expect(page.locator("article")).to_contain_text("7443")
    assert [(one.title, one.body) for one in memory.list(project_id=project)] == [
        ("Staging", "Staging listens on 7443.")
    ]

    # The colleague still looks at their own version.
    button(colleague, "Delete…").click()
    expect(colleague.locator(".problem .present").last).to_contain_text("7443")
    expect(button(colleague.locator("dialog"), "Delete")).to_be_disabled()
    deleted = memory.delete(memory.list(project_id=project).entries[0].entry_id).deleted[0].entry_id
    button(colleague, "Cancel").click()
    for one in (page, colleague):
        visit(one, "#/trash")
    button(page, "Restore").click()
    expect(page.locator(".empty")).to_be_visible()
    button(colleague, "Restore").click()
    expect(colleague.locator(".notice.failed")).to_contain_text("It has changed since you saw it")
    assert [
        event.outcome for event in memory.audit(entry_id=deleted, operation="restore", author="bob").events
    ][-1] == "refused"


def test_a_stale_button_leaves_a_colleagues_task_as_it_is(page, colleague, memory, project):
    def note_and_status():
        (task,) = memory.tasks.list(status="all", project_id=project).tasks
        return task.note, task.status

    expect(visit(page, "#/tasks").locator(".empty h2")).to_have_text("No tasks")
    for said in ("The task is on the board", "That task is on the board already"):
        button(page, "New task").click()
        page.keyboard.type("Ship it\n")
        expect(page.locator(".notice strong")).to_have_text(said)
    button(visit(colleague, "#/tasks"), "Block…").click()
    colleague.keyboard.type("No keys\n")
    expect(colleague.locator("[data-status=blocked] .quote")).to_have_text("No keys")
    button(page, "Done…").click()
    page.keyboard.type("Shipped\n")
    expect(page.locator(".problem .present")).to_contain_text("BlockedNo keys")
    assert note_and_status() == ("No keys", "blocked")
    button(page, "Cancel").click()
    button(page, "Reopen…").click()
    expect(page.get_by_label("Note")).to_have_value("Shipped")
    confirm(page, "Reopen")

    button(page, "Claim").click()
    button(page, "Renew").click()
    button(visit(colleague, "#/tasks"), "Take back…").click()
    page.get_by_role("link", name="Ship it").click()
    expect(page.locator("h1 .badge")).to_have_text("Claimed")
    button(page, "Done…").click()
    confirm(page, "Done")
    button(colleague.locator("dialog"), "Take back").click()
    expect(colleague.locator(".problem .badge")).to_have_text("Done")
    assert note_and_status() == ("Shipped", "done")


def test_review_is_worked_through_by_keys_and_settles_only_what_was_read(
    page, colleague, write, memory, project
):
    for number, rule in enumerate(("use pnpm instead of npm", "indent with tabs", "squash the commits")):
        memory.capture(
            f"{project}-{number}", turns(("user", f"From now on always {rule}.")), project_id=project
        )
    for title, text, values in (
        ("Port", "The staging API listens on port {}.", (8443, 9443)),
        ("日志", "生产环境的日志保留 {} 天。", (30, 90)),
        ("Pool", "The connection pool holds {} connections.", (10, 50)),
    ):
        for value in values:
            write(title, text.format(value))
    expect(visit(page, "#/home").locator(".waiting strong")).to_have_text(["3", "3", "0"])
    for one in (colleague, page):
        visit(one, "#/review")

    def press(key, left):
        page.keyboard.press(key)
        expect(page.locator(".review")).to_have_count(left)

    page.keyboard.press("j")
    press("a", 5)
    press("x", 4)
    page.keyboard.press("e")
    page.get_by_label("Text").fill("Always install with pnpm.")
    press("Control+Enter", 3)
    expect(page.locator(".conflicts").first).to_be_focused()
    rules = [(one.text, one.confirmed) for one in memory.rules(project_id=project).rules]
    assert sorted(rules) == [
        ("Always install with pnpm.", True),
        ("From now on always squash the commits.", True),
    ]
    button(colleague, "Reject").first.click()
    expect(colleague.locator(".notice.failed")).to_contain_text("It has changed")

    port, logs, pool = (page.locator(".conflicts", has_text=word) for word in ("staging", "日志", "pool"))
    expect(port.locator("mark")).to_have_text(["8443", "9443"])
    expect(port.locator(".why")).to_have_text("Contradiction“8443” against “9443”")
    port.focus()
    press("1", 2)
    button(colleague.locator(".conflicts", has_text="staging"), "Keep this one").last.click()
    expect(colleague.locator(".notice.failed .badge")).to_have_text("Superseded")
    button(pool, "Both hold").click()
    expect(pool).to_have_count(0)
    # The second click of a double click, on the card that has taken the first one's place.
    button(logs, "Both hold").dispatch_event("click", {"detail": 2})
    logs.press("m")
    for take in button(page, "Use this text").all():
        take.click()
    button(page, "Merge").click()
    expect(page.locator(".problem")).to_contain_text("makes both claims")
    page.get_by_label("Text").fill("日志保留 60 天。")
    press("Control+Enter", 0)
    assert sorted(re.findall(r"\d+", " ".join(current(memory, project)))) == ["10", "50", "60", "8443"]


def test_a_hit_opens_in_its_session_and_a_long_memory_at_its_words(page, memory, project, write):
    filler = [("assistant", f"Step {number} went well.") for number in range(70)]
    said = [
        ("user", "Why is checkout slow?"),
        *filler,
        ("failed", "pytest\nTimeout"),
        ("edit", "src/cart.py"),
    ]
    said += [("assistant", "The walrus query ran once for each line."), *filler[:9]]
    memory.capture(f"{project}-long", turns(*said), project_id=project, identity="codex")
    write("Runbook", "Nothing to see.\n" * 200 + "Feed the walrus.\n" + "Nor here.\n" * 50)
    visit(page, "#/search?q=walrus").locator(".result a", has_text="The walrus query").click()
    expect(page.locator(".turn[aria-current] mark")).to_be_in_viewport()
    expect(page.locator("h1")).to_have_text("Why is checkout slow?")
    expect(page.locator(".turn[data-role=edit] pre")).to_have_text("src/cart.py")
    expect(page.locator(".turn[data-role=failed] strong")).to_have_text("Failed")
    expect(page.get_by_text("walrus query")).to_have_count(1)
    expect(page.get_by_text("recorded on its own machine")).to_be_visible()
    button(page, "Earlier turns (13)").click()
    expect(page.locator(".turn").first).to_contain_text("Why is checkout slow?")
    visit(page, "#/search?q=walrus").get_by_role("link", name="Runbook").click()
    expect(page.locator("article mark")).to_be_in_viewport()

    expect(visit(page, "#/sessions").locator(".work h4 a")).to_have_count(2)
    page.get_by_label("Agent").fill("codex")
    page.keyboard.press("Enter")
    expect(page.locator(".work")).to_have_text([re.compile("Why is checkout slow.*cart.py.*codex")])


@contextmanager
def own_page(root):
    """Run `uams ui`, and yield the link that it prints."""
    command = [*COMMAND, "ui", "--no-open", "--uams-root", str(root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def test_on_its_own_machine_it_shows_what_was_told_and_lost_code_at_one_address(browser, tmp_path):
    shop, root = tmp_path / "shop", tmp_path / "own"
    git = ["git", "-C", shop, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    drop(shop, "src/old_tax.py", "RATE = 19\n")
    for step in ("init -q", "add .", "commit -qm Start", "rm -q src/old_tax.py", "commit -qm Drop"):
        subprocess.run([*git, *step.split()], check=True)
    Memory.init(root)
    with Memory.open(root) as memory:
        memory.register_project(shop, project_id="shop")
        memory.write(
            "Tax rounding", "Invoice tax is rounded for each line in src/old_tax.py.", project_id="shop"
        )
        memory.write("回调", "支付回调会重试，所以必须幂等。", project_id="shop")
    session = Session(root, shop)
    session.start()
    assert "old_tax.py" in session.prompt("How is invoice tax rounded?")
    assert "幂等" in session.prompt("支付回调也会重试吗？")

    with own_page(root) as link:
        address = link.partition("/#")[0]
        with window(browser, address) as page:
            page.goto(link)
            expect(page.locator(".project")).to_have_text([re.compile("shop2 memories1 session")])
            page.get_by_role("link", name="How is invoice tax rounded?").click()
            expect(page.locator(".turn + .told li").first).to_contain_text("src/old_tax.py.")
            expect(page.locator(".told .facts")).to_contain_text(
                ["shares: invoice, tax, rounded", "shares: 支付, 回调, 重试"]
            )
            button(page, "Delete session…").click()
            confirm(page, "Delete")
            button(visit(page, "#/trash"), "Restore").click()
            expect(page.locator(".empty")).to_be_visible()
            visit(page, "#/review").locator(".review.code").press("a")
            expect(page.locator(".notice")).to_contain_text("It stays")
            expect(visit(page, "#/review").locator(".count")).to_have_text(["0", "0", "0"])
    with own_page(root) as again:
        assert again.startswith(f"{address}/#token=")


def test_a_projects_admin_filters_a_log_that_names_only_its_memories(
    tab, served, memory, project, write, uams
):
    entry_id = write("Freeze", "No deploys on Fridays.")
    vault = memory.register_project(memory.root.parent / "vault").project.project_id
    memory.delete(memory.write("Zanzibar", "The plan.", project_id=vault).entry_id)
    memory.capture("safe", turns(("user", "From now on always mention Zanzibar.")), project_id=vault)
    uams("token", "create", "--user", "rita", "--role", "read", "--project", project)
    served.refused("pin", served.token("rita", "read", [project]), entry_id=entry_id)
    page = sign_in(tab, served, served.token("ada", "admin", [project]))
    for view in VIEWS:
        assert not re.search("Zanzibar|vault", visit(page, f"#/{view}").locator("body").text_content())
    page.get_by_label("Outcome").select_option("refused")
    expect(page.locator(".events tbody tr")).to_have_text([re.compile("ritaPinRefusednot allowedshopFreeze")])
    page.get_by_label("Action").select_option("token-create")
    page.get_by_role("link", name="Clear the filters").click()
    page.get_by_label("Action").select_option("token-create")
    expect(page.locator(".events td.entries")).to_have_text([re.compile("rita read")])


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


def test_no_button_is_shown_that_the_token_cannot_use(page, served, write, memory, project):
    entry_id = write("Port", "The staging API listens on port 8443.")
    write("Port", "The staging API listens on port 9443.")
    memory.tasks.add("Ship it", project_id=project)
    shared = memory.write("Shared", "Everyone reads this.").entry_id
    memory.delete(write("Old", "It was slow."))
    memory.capture(project, turns(("user", "From now on always use pnpm.")), project_id=project)
    changing = page.locator("main button", has_not_text="Copy link")
    places = [f"#/entry?id={entry_id}", "#/review", "#/tasks", "#/trash", "#/home", f"#/session?id={project}"]
    try:
        counts = [visit(page, place) and changing.count() for place in (*places, f"#/entry?id={shared}")]
        assert counts == [4, 7, 4, 1, 1, 0, 0]
        sign_in(page, served, served.token("bob", "read", [project]))
        expect(page.locator(".user")).to_have_text("bob · read only")
        assert [visit(page, place) and changing.count() for place in places] == [0] * 6
    finally:
        memory.delete(shared, hard=True)


def test_a_token_is_asked_for_kept_out_of_the_address_and_dropped_when_revoked(tab, served, write):
    entry_id = write("Freeze", "No deploys on Fridays.")
    tab.goto(f"{served.url}/#/entry?id={entry_id}")
    tab.get_by_label("Token").fill("不是令牌")
    button(tab, "Sign in").click()
    expect(tab.get_by_role("alert")).to_contain_text("does not accept that token")
    token = served.token("leaver")
    tab.get_by_label("Token").fill(f" {served.url}/#token={token} ")
    button(tab, "Sign in").click()
    expect(tab.locator("h1")).to_have_text("Freeze")

    sign_in(tab, served, token).reload()
    assert token not in settled(tab).url + json.dumps(tab.context.storage_state())
    button(tab, "New memory").click()
    tab.keyboard.type("Typed too late")
    served.tokens.revoke(None, "leaver")
    button(tab, "Save").click()
    expect(tab.locator("main").get_by_role("alert")).to_contain_text("does not accept that token")
    button(sign_in(tab, served, served.token()), "New memory").click()
    expect(tab.get_by_label("Text", exact=True)).to_have_value("Typed too late")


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
    expect(visit(page, "#/constructor").locator("h1")).to_have_text("Overview")


def test_language_and_theme_follow_the_browser_until_they_are_switched(browser, served, project):
    with window(browser, served.url, locale="zh-CN", color_scheme="dark") as page:
        sign_in(page, served, served.token(projects=[project]))
        expect(page.locator("nav a")).to_contain_text(["总览", "记忆", "会话", "待处理"])
        button(page, "新建记忆").click()
        page.keyboard.insert_text(SECRET)
        button(page, "保存").click()
        expect(page.locator(".problem")).to_have_text(re.compile("^内容里似乎有密码[^a-z]+$"))
        button(page, "取消").click()
        expect(page.locator("html")).to_have_css("background-color", "rgb(19, 21, 23)")
        page.locator("#theme").click()
        button(page, "English").click()
        page.reload()
        expect(page.locator("nav a").first).to_have_text("Overview")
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
    memory.delete(put(entries, "deleted", text, session=None))
    said = turns(*((role, text) for role in ("user", "failed", "edit", "assistant")))
    memory.capture(HOSTILE, [turn | {"branch": text} for turn in said], project_id=project)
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
        expect(page.locator("#project option").last).to_have_text("<i onclick=alert(3)>")
        for view in VIEWS:
            visit(page, f"#/{view}?project={project}")
            check(shows_text=view != "tiers")
        visit(page, f"#/sessions?project={project}").locator(".work:not(.saved) h4 a").click()
        expect(page.locator(".turn")).to_have_count(4)
        check()
        button(visit(page, f"#/review?project={project}"), "Merge…").first.click()
        button(page, "Use this text").first.click()
        assert HOSTILE in page.locator("textarea").input_value()
        visit(page, f"#/search?project={project}").get_by_role("searchbox").fill(HOSTILE)
        expect(page.locator(".result mark").first).to_be_visible()
        check()
        visit(page, "#/entry?id=javascript:alert(4)%26a%23")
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
        text = f"---\nentryId: freeze\n---\n{'Some rule. ' * 90}No deploys on {day}."
        file = drop(root, f"memory/projects/{project}/freeze.md", text)
        subprocess.run([*git, "add", file], check=True)
        subprocess.run([*git, "commit", "-qm", day], check=True)
    visit(page, "#/entry?id=freeze")
    button(page, "Restore this version…").click()
    expect(page.locator("dialog :is(del, ins)")).to_have_text(["Mondays", "Fridays"])
    confirm(page, "Restore this version")
    expect(page.locator("article .body")).to_contain_text("No deploys on Fridays.")
    assert "Fridays" in file.read_text()
