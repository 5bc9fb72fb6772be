"""Which memories a prompt brings up."""

# ruff: noqa: F811

from itertools import cycle

import pytest
from support_hooks import Session, session, shop  # noqa: F401

from uams_hybrid.agent_format import estimate_tokens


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
