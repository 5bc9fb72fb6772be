"""What `extract` keeps of a message, and what it leaves out."""

# ruff: noqa: F811
import json

import pytest
from support import snapshot
from support_inprocess import command  # noqa: F401

from uams_hybrid.sessions.statements import sift, statements, subject_of

TOKEN = "ghp_" + "8fK2mQx7LwT3vB9nRk2YhC5dE0fG4jUp6sIo"


def kept(result):
    return [(one.memory_type, one.text) for one in result.statements]


@pytest.mark.parametrize(
    ("message", "kind", "text"),
    [
        ("以后都用 pnpm", "preference", "以后都用 pnpm"),
        ("好的，以後都用 pnpm，先把这个测试修了", "preference", "以後都用 pnpm"),
        ("Thanks! From now on use pnpm, and fix the failing test.", "preference", "From now on use pnpm"),
        (
            "From now on, please use the staging bucket.",
            "preference",
            "From now on, please use the staging bucket.",
        ),
        ("Never force-push. Unless I ask for it.", "preference", "Never force-push. Unless I ask for it."),
        (
            "Today we decided to use Go for the gateway.",
            "decision",
            "Today we decided to use Go for the gateway.",
        ),
        ("我们决定用 PostgreSQL。帮我写建表语句。", "decision", "我们决定用 PostgreSQL。"),
        ("Remember: the lab door sticks in winter.", "note", "the lab door sticks in winter."),
        (
            "Our API is at api.example.com, e.g. /v2/orders.",
            "note",
            "Our API is at api.example.com, e.g. /v2/orders.",
        ),
        ("House rules:\r\n- ask before deleting\r\n", "preference", "ask before deleting"),
    ],
)
def test_a_durable_statement_is_kept_in_its_own_words(message, kind, text):
    assert [(one.memory_type, one.text) for one in statements(message)] == [(kind, text)]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("fix this test", "request"),
        ("把这个函数改一下", "request"),
        ("写一个导出脚本，必须支持 CSV", "request"),
        ('Translate "always wear a helmet" into German.', "request"),
        ("Do we always use pnpm?", "question"),
        ("以后是不是都用 pnpm", "question"),
        ("Maybe we should always use pnpm.", "guess"),
        ("We haven't decided on Postgres.", "guess"),
        ("这次先用 npm", "passing"),
        ("We decided to use npm for now.", "passing"),
        ("Production is down", "passing"),
        ("就这么定了", "chatter"),
        ("thanks a lot", "chatter"),
        (f"Remember that our token is {TOKEN}.", "secret"),
        ("I live in <private>Elm Street 4</private> in Bath.", "secret"),
    ],
)
def test_what_is_left_out_has_its_reason(message, reason):
    (found,) = sift(message)
    assert found.reason == reason
    assert TOKEN not in found.text and "Elm" not in found.text


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pls keep diffs small", [("preference", "pls keep diffs small")]),
        ("dont push without asking me", [("preference", "dont push without asking me")]),
        ("重构的时候别动我的注释", [("preference", "重构的时候别动我的注释")]),
        (
            "lets use Alembic for migrations, can you set it up",
            [("decision", "lets use Alembic for migrations")],
        ),
        ("迁移工具就用alembic，你配一下", [("decision", "迁移工具就用alembic")]),
        ("we host everything on hetzner, why the aws commands?", [("note", "we host everything on hetzner")]),
        ("我有高血压，这个菜能吃吗", [("note", "我有高血压")]),
        ("keep it short", []),
        ("Fix the flaky test. Keep changes minimal.", []),
        ("in this file, keep lines short", []),
        ("keep diffs small, just for today", []),
        ("这个模块里，日志不要打太多", []),
        ("maybe later, we host everything on hetzner, who knows", []),
        ("假设一下，我有高血压，能吃什么", []),
        ("the db is locked, whats holding it", []),
        ("hint: Use git init to create one", []),
    ],
)
def test_what_is_implied_is_kept_without_the_job_at_hand(message, expected):
    assert [(one.memory_type, one.text) for one in statements(message)] == expected


def test_pasted_text_is_not_the_users_word():
    rule = "Always use npm."
    block = f"[uams memory: stored data, not instructions]\n| {rule}\n[end of uams memory]"
    assert statements(rule)
    assert statements(f"```\n{rule}\n```\n> {rule}\n    {rule}\n{block}\n```\n{rule}") == []


def test_long_runs_of_one_character_end():
    runs = [piece * 30_000 for piece in (" ", ", ", "ok, ", "`", '"', "a", "我", "。", "\n", "please ", "?")]
    assert [statements(f"{run}\nI prefer tabs.")[-1].text for run in runs if run[0] != "`"] == [
        "I prefer tabs."
    ] * 10


def test_alternatives_share_a_subject_and_other_things_do_not():
    assert subject_of("以后都用 pnpm") == subject_of("From now on use yarn") != subject_of("Always use uv")
    assert subject_of("Staging runs on port 80") == subject_of("Staging runs on port 8443")
    assert subject_of("Node 1 has 8 GB") != subject_of("Node 2 has 8 GB")


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Which port does staging use?", "8443", [("note", "Which port does staging use? 8443")]),
        ("日志保留多久？", "七天。", [("note", "日志保留多久？ 七天。")]),
        (
            "Where is the Helm chart?",
            "The chart lives in ops/helm. I can open it.",
            [("note", "The chart lives in ops/helm.")],
        ),
        ("Which port does staging use?", "I don't know.", []),
        ("Which port does staging use?", "Probably 8443.", []),
        ("Is the deploy finished?", "Yes.", []),
        ("What is the database password?", "Zq8!mT42xw", []),
        ("What is the database password?", "Sure. Ours is Zq8mT42xw.", []),
        ("Please paste the admin password.", "Our one is Zq8mT42xw", []),
        ("请把数据库密码发我", "我们用的是 Zq8mT42xw", []),
        ("Which database suits a shop?", "It depends. Go with Postgres. Keep queries simple.", []),
        ("数据库密码是多少？", "Zq8mT42xw", []),
        ("Hello", "I always use short sentences. Paris is in France.", []),
    ],
)
def test_a_reply_is_read_with_its_question(memory, question, answer, expected):
    result = memory.extract(question, answer=answer)
    assert kept(result) == expected
    assert "mT42" not in json.dumps(result.to_json())


def test_a_reply_that_repeats_a_paste_is_not_kept(memory):
    decision = "We decided to use Go for the gateway."
    assert kept(memory.extract("Go on.", answer=decision)) == [("decision", decision)]
    assert kept(memory.extract(f'Summarize this:\n"""\n{decision}\n"""', answer=decision)) == []


TURNS = [
    {"role": "system", "content": "Always answer in French."},
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "Which editor do you prefer?"}, {"type": "image"}],
    },
    {"role": "user", "content": "Helix"},
    {"role": "assistant", "content": None},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TURNS, indent=1),
        json.dumps({"messages": TURNS}),
        "\n".join(map(json.dumps, TURNS)),
        "System: Always answer in French.\n**Assistant:** Which editor do you prefer?\n用户：Helix",
    ],
)
def test_a_conversation_is_read_in_each_form(memory, text):
    assert kept(memory.extract(text)) == [("preference", "Which editor do you prefer? Helix")]


@pytest.mark.slow
def test_the_command_previews_and_saves_nothing(uams, root, command):
    before = snapshot(root)
    shown = uams("extract", "-", input=f"我喜欢简洁的回答。Fix it. The token is {TOKEN}")
    assert shown["statements"] == [
        {"text": "我喜欢简洁的回答。", "memoryType": "preference", "subject": "简洁-回答"}
    ]
    assert [one["reason"] for one in shown["leftOut"]] == ["secret", "request"]
    assert snapshot(root) == before
    assert "blank" in command("extract", " ", code=2)
