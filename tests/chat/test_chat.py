"""`chat` without a model: quotes, citations, conflicts and silence."""

# ruff: noqa: F811
import json
from pathlib import Path

import pytest
from support import drop, json_lines
from support_inprocess import command  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError

FILLER = "The team met in the large room and talked over many things at length. "
TOKEN = "ghp_" + "8fK2mQx7LwT3vB9nRk2YhC5dE0fG4jUp6sIo"


def quotes(answer):
    return [citation.quote for citation in answer.citations]


def talk(memory, folder, *turns):
    lines = [{"id": at, "session": "s", "text": text} for at, text in enumerate(turns)]
    memory.import_files(json_lines(folder / "talk.jsonl", lines))


def test_the_command_quotes_and_cites_the_line(command, root):
    file = drop(root, "memory/global/ops.md", f"# Ops\n\n{FILLER * 6}\n\n备份保留 30 天。\n\n{FILLER * 6}")
    asking = ("chat", "备份保留多久？", "--uams-root", root)
    answer = json.loads(command(*asking))
    (citation,) = answer["citations"]
    assert (answer["known"], answer["method"], answer["answer"]) == (
        True,
        "quotes",
        "Ops: “备份保留 30 天。” [1]",
    )
    assert Path(citation["path"]).read_text("utf-8").splitlines()[citation["line"] - 1] == citation["quote"]
    assert f"{file}:5" in command(*asking, "--format", "text")
    block = command(*asking, "--format", "agent").splitlines()
    assert len(block) == 4 and "[1]" in block[2]


@pytest.mark.parametrize(
    "question", ["What is the capital of Peru?", "Which database do we use?", "用什么数据库？"]
)
def test_nothing_is_known_when_nothing_is_relevant(memory, question):
    for text in ("From now on use pnpm.", "Staging listens on port 8443.", "以后都用中文回答。"):
        memory.add(text)
    answer = memory.chat(question)
    assert (answer.answer, answer.known, answer.citations) == ("Nothing known.", False, ())


def test_a_small_store_answers_questions_as_people_put_them(memory):
    known = {
        "My wife's birthday is on March 3.": "remind me when my wife was born",
        "The office wifi is Harbour5.": "do you remember the wifi network?",
        "我的狗叫豆豆。": "我家狗的名字是啥",
        "我住在杭州。": "我住哪个城市",
        "备份保留 30 天。": "备份一般会存多长时间",
        "我喜欢喝美式咖啡。": "我喜欢什么？",
    }
    for text in known:
        memory.add(text)
    for text, question in known.items():
        answer = memory.chat(question)
        assert (answer.question, quotes(answer)) == (question, [text])
    unknown = ["when is my son's birthday?", "我的猫叫什么名字", "我喜欢什么颜色", "do you remember mine?"]
    assert [question for question in unknown if memory.chat(question).known] == []


def test_a_quote_says_whom_it_is_about_and_is_not_shown_to_another(memory):
    memory.add("My doctor is Dr Wu.", user_id="bo")
    answer = memory.chat("who is my doctor")
    assert (answer.answer, answer.citations[0].user_id) == ("about bo: “My doctor is Dr Wu.” [1]", "bo")
    assert not memory.chat("do you remember who my doctor is", user_id="ann").known


@pytest.mark.parametrize("others", [1, 300])
def test_a_row_of_a_table_is_quoted_with_its_head_and_its_line(memory, tmp_path, others):
    rows = [f"| worker{number} | {number} |" for number in range(others)]
    text = "\n".join(["# Ops", "", "| Service | Port |", "|---|---|", *rows, "| cache | 6379 |"])
    memory.kb.create("docs")
    memory.kb.add_file("docs", drop(tmp_path, "ops.md", text))
    answer = memory.chat("port of the cache service", kb="docs", min_relevance=0)
    assert answer.answer.endswith("under | Service | Port |: “| cache | 6379 |” [1]")
    (citation,) = answer.citations
    assert Path(citation.path).read_text("utf-8").splitlines()[citation.line - 1] == citation.quote


def test_a_good_answer_is_not_padded(memory):
    for text in ("Metrics are on port 9464.", "Staging is on port 8443.", "Use pnpm.", "Mail is on port 25."):
        memory.add(text)
    assert quotes(memory.chat("metrics port")) == ["Metrics are on port 9464."]


def test_asking_makes_no_root(home):
    assert not Memory.open().chat("anything").known
    assert not (home / ".uams").exists()


@pytest.mark.parametrize(
    ("body", "question", "quote"),
    [
        ("## Rollback\n\nRun `make undo` twice.", "how to rollback", "Run `make undo` twice."),
        (
            "To release:\n1. tag it\n2. push the tag",
            "how to release",
            "To release:\n1. tag it\n2. push the tag",
        ),
        ("Who signs invoices?\nMarta does.", "who signs invoices", "Who signs invoices?\nMarta does."),
        (
            "Restart nginx freely. Not in production.",
            "restart nginx",
            "Restart nginx freely. Not in production.",
        ),
    ],
)
def test_a_quote_has_what_it_hangs_on(memory, body, question, quote):
    memory.write("Notes", f"{FILLER * 6}\n\n{body}\n\n## Other\n\n{FILLER * 6}")
    assert quotes(memory.chat(question)) == [quote]


@pytest.mark.parametrize(
    ("turns", "question", "reply"),
    [
        (["Ann: Which port does staging use?", "Bo: 8443.", "Ann: Thanks."], "staging port?", "8443."),
        (["user: 测试环境的端口是多少", "assistant: 8443。"], "测试环境的端口", "8443。"),
        (
            ["user: find the staging port", "edit: a.py", "assistant: It is 8443."],
            "staging port",
            "It is 8443.",
        ),
    ],
)
def test_a_reply_is_quoted_rather_than_its_question(memory, tmp_path, turns, question, reply):
    talk(memory, tmp_path, *turns)
    first, *others = memory.chat(question).citations
    assert (first.quote, first.in_reply_to) == (reply, turns[0].partition(": ")[2])
    assert first.in_reply_to not in [citation.quote for citation in others]


def test_a_question_whose_reply_is_gone_answers_nothing(memory, tmp_path):
    talk(memory, tmp_path, "user: Which port does staging use?", "assistant: 8443.")
    memory.delete(memory.chat("staging port").citations[0].entry_id)
    assert not memory.chat("staging port").known


@pytest.mark.parametrize(
    ("fields", "is_quoted"), [({}, True), ({"userId": "bo"}, False), ({"validUntil": "2020-01-01"}, False)]
)
def test_a_reply_is_not_quoted_if_it_is_another_persons_or_has_expired(memory, fields, is_quoted):
    lines = [
        "---\nkind: conversation\nsession: s\n---",
        '<!-- turn {"entryId": "a"} -->\nuser: Which port does staging use?',
        f"<!-- turn {json.dumps({'entryId': 'b', **fields})} -->\nassistant: 8443.\n",
    ]
    drop(memory.root, "sessions/global/s.md", "\n\n".join(lines))
    assert memory.chat("staging port", user_id="ann").known == is_quoted


def test_a_sentence_that_starts_with_it_is_quoted_with_the_one_before(memory):
    passage = f"The broker, {'a very old one, ' * 18}is RabbitMQ. It restarts on Sundays."
    memory.write("Notes", f"{FILLER * 6}\n\n{passage}")
    assert quotes(memory.chat("restarts on Sundays")) == [passage]


def test_conflicting_sources_are_both_shown_until_resolved(memory):
    old, new = (memory.add(f"Staging listens on port {port}.").entry_id for port in (8443, 9443))
    answer = memory.chat("Which port does staging use?", limit=1)
    assert [set(conflict.entry_ids) for conflict in answer.conflicts] == [{old, new}]
    assert "Sources conflict: [1]" in answer.answer and len(answer.citations) == 2
    memory.resolve(old, keep=new)
    assert memory.chat("Which port does staging use?").answer == "“Staging listens on port 9443.” [1]"


@pytest.mark.parametrize("ids", ["ab", "ba"])
def test_a_conflict_names_its_sides_in_the_order_of_the_quotes(memory, ids):
    for name, port in zip(ids, (8443, 9443), strict=True):
        drop(memory.root, f"memory/{port}.md", f"---\nentryId: {name}\n---\nStaging listens on port {port}.")
    assert '"9443" against "8443"' in memory.chat("staging port 9443").answer


def test_a_rival_that_fits_no_word_of_the_question_is_shown(memory):
    memory.add("以后都用 pnpm")
    memory.add("以后都用 yarn")
    answer = memory.chat("pnpm")
    assert (quotes(answer), len(answer.conflicts)) == (["以后都用 yarn", "以后都用 pnpm"], 1)


def test_turns_conflict_too(memory, tmp_path):
    talk(memory, tmp_path, "user: Staging listens on port 8443.", "assistant: Staging listens on port 9443.")
    assert len(memory.chat("staging port").conflicts) == 1


def test_another_project_is_not_quoted(memory, tmp_path):
    memory.add("Staging listens on port 8443.", project_path=tmp_path)
    assert not memory.chat("staging port").known
    assert memory.chat("staging port", project_path=tmp_path).known


def test_secrets_stay_masked(memory):
    drop(memory.root, "memory/global/bot.md", f"The deploy bot signs in with {TOKEN}.")
    answer = memory.chat(f"deploy bot signs in {TOKEN}", min_relevance=0)
    assert "[masked]" in answer.answer and TOKEN not in str(answer.to_json())


def test_a_knowledge_base_is_cited_by_file_and_heading(command, memory, tmp_path):
    (tmp_path / "guide.md").write_text("# Setup\n\nRead on.\n\n## Ports\n\nThe broker listens on 5672.\n")
    memory.kb.create("docs")
    memory.kb.add_file("docs", tmp_path / "guide.md")
    assert not memory.chat("where does the broker listen").known
    shown = command(
        "chat", "where does the broker listen", "--kb", "docs", "--format", "text", "--uams-root", memory.root
    )
    assert (
        "“The broker listens on 5672.” [1]" in shown
        and "[1] docs · guide.md · " in shown
        and "Ports" in shown
    )


def test_bad_limits_are_refused(memory):
    for options in ({"limit": 0}, {"limit": 21}, {"min_relevance": 2}):
        with pytest.raises(InvalidInputError):
            memory.chat("port", **options)


def test_what_was_called_wrong_is_no_answer(memory):
    entry_id = memory.write("Kiln", "The kiln is fired on Thursdays.").entry_id
    assert memory.chat("When is the kiln fired?").known
    memory.feedback(entry_id, "wrong")
    assert not memory.chat("When is the kiln fired?").known


def test_what_was_marked_wrong_is_quoted_neither_as_a_rival_nor_as_a_reply(memory, tmp_path):
    memory.write("Port", "Staging listens on port 9443.")
    wrong = memory.write("Port", "Staging listens on port 8443.").entry_id
    talk(memory, tmp_path, "user: Where is the printer key?", "assistant: In the blue drawer.")
    (reply,) = (entry for entry in memory.read().entries if "drawer" in entry.body)
    for entry_id in (wrong, reply.entry_id):
        memory.feedback(entry_id, "wrong")
    assert quotes(memory.chat("which port does staging use?")) == ["Staging listens on port 9443."]
    assert quotes(memory.chat("where is the printer key?")) == []


def test_a_question_is_answered_from_a_memory_in_the_other_language(memory):
    for text in ("Backups are kept for 30 days.", "Staging listens on port 8443.", "以后都用 pnpm"):
        memory.add(text, is_global=True)
    assert quotes(memory.chat("备份保留多久？")) == ["Backups are kept for 30 days."]
    assert not memory.chat("日志保留多久？").known
