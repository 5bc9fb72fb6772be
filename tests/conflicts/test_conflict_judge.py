"""What the rules say about two texts."""

import json
import random
from pathlib import Path

import pytest

from uams_hybrid.conflicts.judge import compare

PAIRS = Path(__file__).resolve().parents[2] / "eval" / "conflicts"


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("The proxy listens on port 8080.", "The proxy listens on port 9090.", '"8080" against "9090"'),
        (
            "The retry delay is 2 minutes.",
            "The retry delay is 90 seconds.",
            '"2 minutes" against "90 seconds"',
        ),
        ("The runner uses Ruby 3.1.", "The runner uses Ruby 3.10.", '"3.1" against "3.10"'),
        ("Use a learning rate of 3e-4.", "Use a learning rate of 1e-5.", '"3e-4" against "1e-5"'),
        ("The audit is due on 3 May.", "The audit is due on June 3.", '"3 May" against "June 3"'),
        ("Invoices are stored in MySQL.", "Invoices are stored in SQLite.", '"MySQL" against "SQLite"'),
        ("Tracing is enabled.", "Tracing is disabled.", '"Tracing is enabled" against "Tracing is disabled"'),
        ("Sign the tags.", "Don't sign the tags.", '"Sign the tags" against "Don\'t sign the tags"'),
        ("队列长度是三百。", "队列长度是 ５００。", '"三百" against "500"'),
        ("資料保留七天。", "资料保留 30 天。", '"七天" against "30 天"'),
        ("导出支持分页。", "导出不支持分页。", '"导出支持分页" against "导出不支持分页"'),
        ("The gateway timeout is 5 s.", "网关超时是 8 秒。", '"5 s" against "8 秒"'),
    ],
)
def test_a_contradiction_quotes_the_words_that_disagree(a, b, reason):
    assert compare(a, b)[:2] == ("contradiction", reason)
    assert compare(b, a).kind == "contradiction"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Staging has 2 replicas.", "Production has 6 replicas."),
        ("Service A listens on port 81.", "Service B listens on port 82."),
        ("Shard 1 holds 40 GB.", "Shard 2 holds 70 GB."),
        ("The user likes plums.", "The user likes pears."),
        ("On 2 May the import took 5 minutes.", "On 9 May the import took 8 minutes."),
        ("The pool needs at least 2 workers.", "The pool has 6 workers."),
        ("Is the port 8080?", "The port is 9090."),
        ("```\nport = 8080\n```", "```\nport = 9090\n```"),
        ("Billing service\nThe timeout is 5 s.", "Search service\nThe timeout is 9 s."),
        ("I am 5 minutes away. Are you home?", "I am 20 minutes away. Are you home?"),
        ("您的余额为 12 元，请及时充值。", "您的余额为 30 元，请及时充值。"),
        ("预发环境有 2 个副本。", "生产环境有 6 个副本。"),
        ("用户喜欢李子。", "用户喜欢桃子。"),
        ("昨天走了三公里。", "今天走了六公里。"),
    ],
)
def test_look_alikes_are_left_alone(a, b):
    assert {compare(a, b).kind, compare(b, a).kind} <= {"compatible", "unrelated"}


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        ("The lease lasts 120 seconds.", "The lease lasts two minutes.", "duplicate"),
        ("Tracing is disabled.", "Tracing is not enabled.", "duplicate"),
        ("禁止修改历史。", "不要修改历史。", "duplicate"),
        ("The parser calls the lexer.", "The lexer calls the parser.", "compatible"),
        ("The parser uses Python 3.", "The parser uses Python 3.12.", "compatible"),
        ("The parser is fast.", "Lunch is at noon.", "unrelated"),
    ],
)
def test_repetition_is_told_from_agreement(a, b, kind):
    assert compare(a, b).kind == kind


def test_the_one_disagreeing_sentence_is_found_among_many():
    common = "".join(
        f"Rule {word} applies to the mailer. " for word in ["alpha", "beta", "gamma", "delta"] * 5
    )
    verdict = compare(
        f"{common}The mailer sends 50 letters a day.", f"{common}The mailer sends 80 letters a day."
    )
    assert verdict.reason == '"50" against "80"'


def test_a_known_subject_stands_in_for_missing_words():
    assert compare("It is 5.", "It is 7.").kind == "unrelated"
    assert compare("It is 5.", "It is 7.", same_subject=True).kind == "contradiction"


@pytest.mark.slow
def test_any_text_gets_a_verdict_and_never_contradicts_itself():
    pieces = "the is not port 80 9.1 v2 1e99 May 3 pm : , ; ( . \n A un- $ % owns MySQL SQLite supports"
    others = "不 是 三 万 点 月 第 每 周 了 İ ß ² ٣ \ud800"
    pieces = [*pieces.split(" "), *others.split(), "at least", "9" * 400]
    chance = random.Random(0)
    for _ in range(1500):
        a, b = (chance.choice(["", " "]).join(chance.choices(pieces, k=chance.randrange(9))) for _ in "ab")
        compare(a, b, same_subject=chance.random() < 0.5)
        assert compare(a, a).kind != "contradiction"
    assert compare("word, " * 100_000, "猫" * 100_000).kind == "unrelated"


@pytest.mark.parametrize(
    ("name", "recall"), [("held-out", 0.8), ("reworded-held-out", 0.65), ("bilingual-held-out", 0.55)]
)
def test_floors_on_the_held_out_pairs(name, recall):
    pairs = [json.loads(line) for line in (PAIRS / f"{name}.jsonl").read_text("utf-8").splitlines()]
    flagged = [pair for pair in pairs if compare(pair["a"], pair["b"]).kind == "contradiction"]
    right = sum(pair["conflict"] for pair in flagged)
    assert right / len(flagged) >= 0.9
    assert right / sum(pair["conflict"] for pair in pairs) >= recall


@pytest.mark.parametrize(
    ("a", "b", "disagree"),
    [
        ("站会在每周二上午。", "站会改到每周五下午。", True),
        ("Standup is on Monday morning.", "Standup is on Monday afternoon.", True),
        ("Keep commit messages short.", "Keep commit messages long.", True),
        ("Keep reports brief.", "Keep reports long and detailed.", True),
        ("Ann likes short emails.", "Ann does not like long emails.", False),
        ("Tokens are 32 characters long.", "Tokens are 32 characters.", False),
        ("Uploads are stored in S3.", "Uploads now live in MinIO.", True),
    ],
)
def test_parts_of_a_day_length_and_where_things_live(a, b, disagree):
    assert (compare(a, b).kind == "contradiction") is disagree


@pytest.mark.parametrize(
    ("a", "b", "disagree"),
    [
        ("Sign the tags before pushing.", "Don't forget to sign the tags before pushing.", False),
        ("发版前更新文档", "发版前别忘了更新文档", False),
        ("My favourite editor is Vim.", "My brother's favourite editor is Emacs.", False),
        ("My favourite editor is Vim.", "Ann's favourite editor is Emacs.", False),
        ("Kafka 不要了", "已删除 Kafka", False),
        ("We use feature branches.", "Delete feature branches after a week.", False),
        ("The project's database is Cassandra.", "We finished migrating from Cassandra to Spanner.", True),
        ("My favourite editor is Nano.", "I switched to Kakoune as my editor.", True),
        ("Ann is vegan.", "Ann loves steak.", True),
        ("Ann is vegan.", "Ben loves steak.", False),
        ("We use Trello for roadmaps.", "Roadmaps are tracked in Basecamp.", True),
        ("We ship every three weeks.", "We ship once a month.", True),
    ],
)
def test_rewordings_changes_and_other_people(a, b, disagree):
    assert {compare(a, b).kind == "contradiction", compare(b, a).kind == "contradiction"} == {disagree}


def test_the_properties_of_two_imported_notes_do_not_conflict(memory, tmp_path):
    vault = tmp_path / "vault"
    (vault / ".obsidian").mkdir(parents=True)
    for name, value in (("Kiln", 1), ("Glaze", 2)):
        (vault / f"{name}.md").write_text(f"---\nurl: https://example.org/{value}\n---\n")
        (vault / f"{name} firing.md").write_text(f"---\npage count: {value}\nformat: type{value}\n---\n")
    memory.import_files(vault)
    assert (memory.read().count, memory.conflicts().conflicts) == (4, ())
