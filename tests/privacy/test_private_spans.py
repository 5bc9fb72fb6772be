"""What stands between <private> tags is never stored, by any way in."""

import pytest
from support import drop, json_lines
from support_hooks import Session, captured, repository
from support_inprocess import uams  # noqa: F401
from support_privacy import HIDDEN, holds

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.hooks import state
from uams_hybrid.privacy.spans import without_private

# ruff: noqa: F811


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.mark.parametrize(
    "text",
    [
        "Connect to <private IP>:5432, then run the egret migration.",
        "Return Vec<Private> here, and Option<Private>::None there.",
        "The log says host=<private> port=<private>, so fix it.",
        'It prints "<private>" for 用户名, 请修复。',
        "Wrap the route in <Private> and go on.",
        "```\nuser <private> logged in\n```\nWhy?",
        "See `a <private> b` and go on.",
        "<private-key> and <privateer> are other tags.",
    ],
)
def test_only_the_tag_itself_opens_a_span(text):
    assert without_private(text) == text
    assert without_private(f"{text} {HIDDEN} end") == f"{text} [private] end"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("key=<private>abc</private> ok", "key=[private] ok"),
        ("key=<private>abc and all the rest", "key=[private]"),
        ("工资是<private> 三万", "工资是[private]"),
        ('a <private reason="pay">b</private> c', "a [private] c"),
        ("```\nhost: <private>db7</private>\n```\nok", "```\nhost: [private]\n```\nok"),
        ("```\nnever closed <private> b", "```\nnever closed [private]"),
        ("don`t tell <private> b, it`s secret", "don`t tell [private]"),
        ("<private>a host=<private> b</private> c", "[private] c"),
        ("<private>a\n```\n</private>\n```\nb</private> c", "[private] c"),
        ("run `ssh <private>a` then b</private> c", "run `ssh [private] c"),
        ("```\n<private>a\n```\nb</private> c", "```\n[private] c"),
        ("<private>a\n```\nb</private>\n```\nc", "[private]\n```\nc"),
    ],
)
def test_a_span_that_may_be_meant_hides_its_text(text, kept):
    assert without_private(text) == kept


@pytest.mark.slow
def test_a_person_can_learn_of_a_span_left_open(root, memory, uams, shop):
    assert "not closed" in memory.write("T", "a <private> b").warnings[0]
    Session(root, shop).prompt("My pay is <private> Zq8, so plan the budget")
    assert any("not closed" in check["message"] for check in uams("doctor")["checks"])
    assert "Zq8" not in str(state.faults(0))


def test_no_way_in_stores_a_private_span(root, memory, tmp_path):
    first = memory.write(
        f"Pay {HIDDEN}",
        f"Paid {HIDDEN}.",
        subject=HIDDEN,
        source=HIDDEN,
        tags=["<private>a", "Zq8</private>"],
    )
    second = memory.add(f"{HIDDEN} is paid monthly.")
    memory.resolve(first.entry_id, second.entry_id, merge=f"{HIDDEN} is paid.")
    memory.handoff(goal=f"Ask for {HIDDEN}", next_steps=[f"谈 {HIDDEN}"])
    task = memory.tasks.add(f"Raise {HIDDEN}", f"To {HIDDEN}").task
    memory.tasks.block(task.entry_id, note=f"Until {HIDDEN}")
    memory.ump.remember({"kind": "semantic", "body": {"text": f"Earns {HIDDEN}"}})
    turns = [{"session": "s", "text": text} for text in ("a <private>Zq8", "Zq8 again", "Zq8</private> b")]
    lines = json_lines(
        tmp_path / "in.jsonl", [{"text": f"c {HIDDEN}", "title": HIDDEN, "tags": [HIDDEN]}, *turns]
    )
    assert memory.import_files(lines).imported == 3
    memory.kb.create("hr", description=HIDDEN)
    documents = [
        drop(tmp_path, "a.md", f"# Pay\n{HIDDEN}\n"),
        drop(tmp_path, "b.html", f"<p>Pay {HIDDEN}</p>"),
    ]
    assert memory.kb.add_file("hr", *documents).count == 2
    memory.index()
    assert holds(root, "Zq8") == []
    with pytest.raises(InvalidInputError, match="private"):
        memory.write("T", HIDDEN)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("secret", "answer", "kept"),
    [
        ("my manager is Ms Okapi", "Noted: my manager is ms okapi.", "Noted: [private]."),
        (
            "I earn 98500 at corp",
            "With 98500 you can, but not with 985001x.",
            "With [private] you can, but not with 985001x.",
        ),
        ("我在看心理医生，每周四", "好的，你每周四不开会。", "好的，你[private]不开会。"),
        ("Zorblatt Industries", "I billed Zorblatt.", "I billed [private]."),
        (
            "Please do not tell Ann about it",
            "Please annotate it for Ann.",
            "Please annotate it for [private].",
        ),
        ("host db7.corp.example", "Connecting to db7.corp.example now.", "Connecting to [private] now."),
    ],
)
def test_an_answer_that_repeats_a_private_span_does_not_store_it(root, memory, shop, secret, answer, kept):
    session = Session(root, shop)
    session.prompt(f"Plan my week. <private>{secret}</private>")
    session.answer(answer)
    assert captured(memory, shop)[1] == f"assistant: {kept}"
    assert holds(config.user_cache_folder(), secret[-7:]) == []
