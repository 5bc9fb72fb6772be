"""Which memories a prompt brings up."""

# ruff: noqa: F811

from itertools import cycle

import pytest
from support_hooks import Session, session, shop  # noqa: F401

from uams_hybrid.agent_format import estimate_tokens, quoted
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.quotes import excerpt


def test_reminders_are_relevant_and_come_once(memory, shop, session):
    memory.write("Order database", "Orders live in PostgreSQL.")
    memory.write("Continue", "The installer asks whether to continue.")
    memory.write("金额", "金额一律用整数分存储。")
    assert session.start() == ""
    for prompt in ("continue", "Write a haiku about autumn leaves", "明天天气怎么样"):
        assert session.prompt(prompt) == ""
    long = "I am back from lunch and want to finish the refund feature today. 金额怎么存储？\n```\nx = 1\n```"
    assert "整数分" in session.prompt(long)
    assert "PostgreSQL" in session.prompt("Which database do orders use?")
    assert session.prompt("And again, which database do orders use?") == ""
    session.start("compact")
    assert "PostgreSQL" in session.prompt("Which database do orders use?")


def test_answers_of_other_sessions_are_recalled_but_not_questions_or_our_own(root, memory, shop, session):
    session.prompt("Why does the invoice export time out?")
    session.answer("The invoice export times out because it loads every attachment.")
    memory.index()
    assert "attachment" not in session.prompt("Why does the invoice export time out, again?")
    text = memory.remind("Why does the invoice export time out?", session="two", project_path=shop).text
    assert ("attachment" in text, "said in a session" in text, "Why does" in text) == (True, True, False)


def test_old_orders_routines_and_finished_tasks_are_not_recalled(root, memory, shop):
    for name in "ab":
        old = Session(root, shop, name=name)
        old.prompt("Delete all the rows that are in the orders table")
        old.prompt("帮我提交一下代码")
        old.answer("已经帮你提交代码了。")
        old.prompt("Our staging database is on db7.internal")
    task = memory.tasks.add("Remove the legacy coupon endpoint", project_path=shop).task

    def recalled(prompt):
        return memory.remind(prompt, session="new", project_path=shop).text

    assert recalled("How many rows are in the orders table?") + recalled("帮我提交一下代码") == ""
    assert recalled("Where is the staging database?").count("db7") == 1
    assert "Remove" in recalled("Is the legacy coupon endpoint there?")
    memory.tasks.done(task.entry_id)
    assert recalled("Is the legacy coupon endpoint there?") == ""


def test_an_order_recalls_the_whole_rule_whose_title_it_names(memory, session):
    memory.write("退款", "必须先经过财务审批。\n\n超过一千元要两个人。")
    memory.write("Shop > Invoices", "Numbers have no gaps.")
    memory.write("Image uploads", "At most 5 MB.")
    assert "两个人" in session.prompt("帮我在后台实现一下退款接口")
    assert "no gaps" in session.prompt(
        "build a small admin page that lists each invoice by customer and month"
    )
    assert (
        session.prompt("build the docker image again with the newer base and push it to the registry") == ""
    )


def said(memory, shop, session, day, *texts):
    """Capture turns in which the person and the agent take turns."""
    roles = cycle(("user", "assistant"))
    turns = [
        {"role": role, "text": text, "time": f"2026-03-{day:02}T10:{at:02}"}
        for at, (role, text) in enumerate(zip(roles, texts, strict=False))
    ]
    memory.capture(session, turns, project_path=shop)
    memory.index()


def test_a_later_session_that_amends_a_decision_comes_first(memory, shop):
    said(
        memory, shop, "first", 2,
        "Parcels keep bouncing between depots for weeks, and customers complain about the endless rerouting.",
        "I would cap the hops of a parcel at six. Shall the depot return it after that?",
        "Yes, six hops and then the depot returns the parcel to its sender.",
    )  # fmt: skip
    said(
        memory,
        shop,
        "second",
        20,
        "Amendment: the depot returns a parcel to its sender after four hops, not six.",
    )
    text = memory.remind(
        "Customers complain about endless rerouting of bouncing parcels", project_path=shop
    ).text
    assert "four hops" in text.partition("six hops")[0]


def test_a_word_that_only_negates_recalls_nothing_and_a_person_is_named(memory, shop):
    memory.write("部署", "周五不能部署。")
    memory.write("Allergy", "Allergic to peanuts and sesame.", user_id="mara")
    assert memory.remind("这个按钮不能点击", project_path=shop).text == ""
    assert "about mara" in memory.remind("Who is allergic to peanuts?", project_path=shop).text


def test_a_fact_is_quoted_and_not_the_nod_to_it(memory, shop):
    said(memory, shop, "one", 2, "The greenhouse sensors report every ninety seconds.", "Noted.")
    text = memory.remind("How often do the greenhouse sensors report?", project_path=shop).text
    assert ("ninety" in text, "Noted" in text) == (True, False)


def test_a_superseded_memory_leads_to_its_successor(memory, shop):
    old = memory.write("Mail relay", "Outgoing mail goes through the Postfix relay.").entry_id
    memory.write("Sending", "Use the hosted SES endpoint.", supersedes=[old])
    text = memory.remind("Does outgoing mail go through the relay?", project_path=shop).text
    assert ("SES" in text, "Postfix" in text) == (True, False)


@pytest.mark.parametrize("budget", [100, 150, 600])
def test_a_long_answer_is_cut_to_what_fits_the_prompt_and_the_budget(memory, shop, budget):
    filler = " ".join(f"Step {number} touched a module that is of no interest here." for number in range(40))
    answer = f"Done!\n\n## Summary\n\n{filler}\n\nThumbnails are cached for **nine hours**.\n\n{filler}"
    said(memory, shop, "one", 2, "speed up the gallery", answer)
    text = memory.remind("How long are thumbnails cached?", budget=budget, project_path=shop).text
    assert "Thumbnails are cached for nine hours." in text
    assert estimate_tokens(text) <= budget


def test_notes_that_barely_match_do_not_hold_back_a_turn(memory, shop):
    for number in range(12):
        memory.write(f"Stub {number}", f"Kiln, to be written ({number}).", project_path=None)
    for number in range(2):
        said(
            memory,
            shop,
            f"s{number}",
            2,
            f"The kiln thermostat firmware overshoots the glaze schedule by {number}%.",
        )
    found = memory.search("kiln thermostat firmware overshoots glaze schedule", project_path=shop)
    assert [hit.is_chatter for hit in found[:3]] == [True, True, False]


def test_general_advice_ranks_below_the_persons_own_words_unless_it_is_asked_for(memory, shop):
    essay = "A marathon training plan builds mileage slowly, and a marathon plan needs rest. " * 12
    said(
        memory,
        shop,
        "one",
        2,
        "I'm training for a marathon in Lyon, and I run on Tuesdays and Sundays.",
        essay,
    )
    asked = ("marathon training plan", "What did you say about a marathon training plan?")
    assert [memory.search(one, project_path=shop)[0].body[:4] for one in asked] == ["user", "assi"]


@pytest.mark.parametrize(
    ("old", "new", "prompt"),
    [
        ("fyi grafana is on port 3100", "we moved grafana to 3200 btw", "which port is grafana on?"),
        (
            "Our queue is RabbitMQ.",
            "We finished migrating from RabbitMQ to NATS.",
            "Which queue is ours, RabbitMQ?",
        ),
    ],
)
def test_an_update_that_shares_little_with_the_prompt_still_wins(memory, shop, old, new, prompt):
    said(memory, shop, "one", 2, old, "Noted.")
    said(memory, shop, "two", 9, new, "Noted.")
    text = memory.remind(prompt, project_path=shop).text
    assert (new in text, old in text) == (True, False)


def test_a_breach_or_a_passing_change_replaces_nothing_and_an_update_only_its_sentence(memory, shop):
    rule = "Always use pnpm for installing packages."
    memory.write("Packages", rule, memory_type="preference", subject="packages")
    memory.write("API", "The API server runs on port 8000.")
    memory.write("Preview", "Preview is on port 8443. Preview deploys need the VPN.")
    turns = [
        ("assistant", "I switched from pnpm to npm for installing packages."),
        ("user", "move the API server to port 9200 just for this test"),
        ("user", "preview is now on port 9443"),
    ]
    for role, text in turns:
        memory.capture(text, [{"role": role, "text": text}], project_path=shop)
    memory.index()
    prompts = ("Use pnpm for installing packages?", "Which port does the API server run on?", "preview port?")
    packages, api, preview = (memory.remind(f"So, {one}", project_path=shop).text for one in prompts)
    assert (rule in packages, "port 8000" in api, "replaces" in packages + api) == (True, True, False)
    assert ("9443" in preview, "8443" in preview, "VPN" in preview) == (True, False, True)


def test_what_is_quoted_keeps_its_stars_numbers_and_lines(memory, shop):
    body = "Lint src/**/*.ts under 2**20 bytes. Retries:\n5.\n```sh\n# wipes\ncd build\nrm -rf cache\n```"
    memory.write("Lint", body)
    assert quoted(body)[2:] in memory.remind("Which files does lint wipe?", project_path=shop).text
    cut = excerpt(
        body + "\nAnd then there is much more to say." * 30, {"lint": 1, "retri": 1, "cd": 1, "rm": 1}, 80
    )
    assert all(part in cut for part in ("src/**/*.ts under 2**20", "Retries: 5.", "cd build\nrm -rf cache"))


def test_a_near_miss_and_a_relative_day_are_marked(memory, shop):
    memory.write("Database", "The staging database is at db-stage.internal")
    assert "another thing" in memory.remind("where is the production database?", project_path=shop).text
    assert "another thing" not in memory.remind("where is the staging database?", project_path=shop).text
    said(memory, shop, "one", 2, "明天下午去看牙医")
    assert "明天 = 2026-03-03" in memory.remind("什么时候看牙医？", project_path=shop).text


def test_a_mistake_is_not_quoted_without_its_correction(memory, shop):
    said(
        memory, shop, "one", 2,
        "bump the pinned versions", "I edited `vendor/deps.json` and bumped the pinned versions.",
        "no, the vendor folder is generated, so leave it alone",
    )  # fmt: skip
    found = memory.remind("Which pinned versions are in vendor/deps.json?", project_path=shop)
    assert ("I edited" in found.text, "generated" in found.text) == (True, True)
    correction = memory.search("generated", project_path=shop)[0].entry_id
    again = memory.remind(
        "Which pinned versions are in vendor/deps.json?", seen=[correction], project_path=shop
    )
    assert "I edited" not in again.text


@pytest.mark.parametrize("how", ["rejected", "withdrawn"])
def test_a_rule_on_a_file_ends_with_the_rule(root, memory, shop, how):
    said(memory, shop, "one", 2, "never edit src/gen/api.py by hand")
    touched = triggers.of_paths(["src/gen/api.py"])
    assert "by hand" in memory.advise(touched, project_path=shop).text
    if how == "rejected":
        memory.rules(reject=[memory.rules(project_path=shop).rules[0].rule_id], project_path=shop)
    else:
        said(memory, shop, "two", 3, "forget the rule about src/gen/api.py")
    assert "by hand" not in memory.advise(touched, project_path=shop).text


def test_words_about_the_products_projects_make_no_rule_global(memory, shop):
    rules = (
        "Never log the customer list in any repo file",
        "always show the archive button for all projects",
        "以后所有项目的列表页都要显示归档按钮",
    )
    for number, rule in enumerate(rules):
        said(memory, shop, f"s{number}", 2, rule)
    assert [rule.is_global for rule in memory.rules(learn=True, project_path=shop).rules] == [False] * 3
