"""Which memories a prompt brings up."""

# ruff: noqa: F811

from support_hooks import Session, session, shop  # noqa: F401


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
