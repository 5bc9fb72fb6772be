"""Summaries stay short, verbatim and true, and topics are words of their notes."""

import os
import random
import subprocess
import sys

import pytest

from uams_hybrid.decay.pieces import GAP, join, one_line, pieces
from uams_hybrid.decay.run import LARGEST_TOPIC, SMALLEST_TOPIC, group_by_topic
from uams_hybrid.decay.summarizer import LONGEST_SUMMARY, shorten, summarize

CHAT = [
    "Ana: Hey Ben! Great to hear from you. How have you been?",
    "Ben: Hi Ana! Really good, thanks. I adopted a greyhound named Pilot in March.",
    "Ana: Wow, that sounds amazing! I am so glad for you, Ben.",
    "Ben: Yeah, it has been great. I adopted a greyhound named Pilot in March.",
    "Ana: Thanks, Ben! We moved the bakery to Lisbon. Talk to you soon!",
]
CHINESE_CHAT = [
    "小林：你好！最近怎么样？真是太好了。",
    "老周：挺好的，谢谢。我在杭州开了一家陶艺工作室。",
    "小林：哈哈，太棒了，恭喜恭喜，真的非常不错！",
    "老周：谢谢，谢谢。再见！",
]
RAMBLE = "We talked about the garden and the weather for ages. Lunch arrived late and cold. " * 3
CHINESE_RAMBLE = "大家聊了花园和天气。午饭送来得很晚。会议室里摆着绿色的植物。" * 3


def quotes(text):
    """Return every line that one piece of `text` could make."""
    return [join(text, {piece.span, *piece.leads}) for piece in pieces(text)]


def test_facts_are_kept_once_with_their_speakers():
    kept = summarize(CHAT, 0.4)
    assert [line for line in kept if line] == [
        "Ben: … I adopted a greyhound named Pilot in March.",
        "Ana: … We moved the bakery to Lisbon.",
    ]
    assert summarize(CHINESE_CHAT, 0.4) == ["", "老周：…我在杭州开了一家陶艺工作室。", "", ""]


@pytest.mark.parametrize(
    "pair",
    [
        ("Use npm for the frontend.", "Do not use npm for the frontend."),
        ("前端使用镜像仓库。", "前端不使用镜像仓库。"),
        ("The proxy listens on 8080.", "The proxy listens on 8081."),
    ],
)
def test_a_denial_or_another_number_is_no_repeat(pair):
    assert summarize(pair, 2.0) == list(pair)


@pytest.mark.parametrize(
    ("text", "part", "governor"),
    [
        ("If the canary fails, we roll back, and we page Ana.", "page Ana", "If the canary fails"),
        ("We ship on Friday, and we tag it, unless the canary fails.", "ship on Friday", "unless"),
        ("Never run the migration\nagainst Production.", "Production", "Never"),
        ("Drop the old tables. Not in production.", "Drop the old", "Not in production"),
        ("Raise the timeout. That didn't help.", "Raise", "didn't help"),
        ("Never do these:\n- force-push to main\n- skip the hooks", "skip the hooks", "Never do these"),
        ("## Do not\n\n- force-push to main\n- skip the hooks", "skip the hooks", "Do not"),
        ("Don't run this:\n\n```sh\ncd /srv\nrm -rf data\n```", "rm -rf data", "Don't run this"),
        ("It says: ```do not\nrestart the host```", "restart the host", "do not"),
        ("Ana: We met.\n\nThe lease ends in May.\nBen: Fine.", "lease", "Ana:"),
        ("Ana said it broke, and it lost the orders.", "lost the orders", "Ana said"),
        ("如果测试失败，就回滚版本，通知值班同事。", "通知值班同事", "如果测试失败"),
        ("不要在周五发布，重启数据库。", "重启数据库", "不要"),
        ("可以直接合并，除非改了接口。", "直接合并", "除非"),
        ("在測試環境，關閉緩存，打開日誌。", "打開日誌", "在測試環境"),
        ("小赵来电话了，说已经搬到永州。", "搬到永州", "小赵"),
        ("妻子: 老周：车坏了，停在路边。", "停在路边", "老周："),
    ],
)
def test_nothing_is_quoted_without_what_governs_it(text, part, governor):
    lines = [line for line in quotes(text) if part in line]
    assert lines
    assert all(governor in line for line in lines)


@pytest.mark.parametrize(
    "exact",
    [
        "v2.31.0",
        "1,250.75",
        "1，250",
        "./src/app.config.ts",
        r"C:\Users\ana\notes.md",
        "https://example.org/a?b=1,2&c=说明!x",
        "`echo done. Next; we go，好`",
        "go test ./... -run Login",
        "git add . && git commit",
        "ERR_SSL_PROTOCOL_ERROR",
        "Dr. Okafor",
    ],
)
@pytest.mark.parametrize(
    "frame", ["It rained. We saw {} there. It cleared.", "下雨了。我们看到{}出现，后来天晴。"]
)
def test_exact_things_are_never_cut(frame, exact):
    assert any(exact in line for line in quotes(frame.format(exact)))


def test_two_commands_do_not_read_as_one():
    assert summarize(["```\nmake clean\nmake install\n```"], 1.0) == ["make clean … make install"]


def test_a_short_note_stays_whole():
    assert shorten("Hi! Tabs,\nnot spaces.") == "Hi! Tabs, not spaces."
    assert shorten("") == ""


@pytest.mark.parametrize(
    ("ramble", "facts"),
    [
        (
            RAMBLE,
            ["Never deploy on Fridays.", "Run `make seed` first.", "It fails with E1042 in db/pool.py."],
        ),
        (CHINESE_RAMBLE, ["周五不要发布。", "超时改成30秒。", "日志在/var/log/app.log里。"]),
    ],
)
def test_a_long_note_shrinks_and_keeps_what_is_exact(ramble, facts):
    note = ramble + f" {ramble}".join(facts)
    line = shorten(note)
    assert all(fact in line for fact in facts)
    assert len(line) <= len(note) / 3


@pytest.mark.parametrize("sentence", ["Host db-{} does not answer on its port. ", "第{}号机器不能重启。"])
@pytest.mark.parametrize("count", [8, 14])
def test_a_note_that_is_exact_throughout_shrinks_too(sentence, count):
    note = "".join(map(sentence.format, range(count)))
    assert 0 < len(shorten(note)) <= 0.6 * len(note)


@pytest.mark.parametrize(
    "note",
    ["".join(f"Host db-{n} is full. " for n in range(2000)), "x" * 50_000, "(a, " * 5000, "很，" * 5000],
    ids=["sentences", "one word", "brackets", "clauses"],
)
@pytest.mark.slow
def test_a_huge_note_is_capped(note):
    assert 0 < len(shorten(note)) <= LONGEST_SUMMARY + 2


@pytest.mark.parametrize("texts", [["Hi!"], ["", "好的。"], ["```"], ["The lease ends in May."]])
def test_something_is_always_kept(texts):
    assert any(summarize(texts, 0.01))


WORDS = "Ana: |老周：|Hi, |not |if |cache |we |8080|a.py|数据库|不|在|迁移|ﬁ"
MARKS = ". |, and |。|，|:|\n|\n\n|\r|\u2028|- |# |```|`|(|)| "


def test_each_line_is_verbatim_from_its_own_text():
    chance, parts = random.Random(0), f"{WORDS}|{MARKS}".split("|")
    for _ in range(300):
        texts = ["".join(chance.choices(parts, k=chance.randint(0, 30))) for _ in range(chance.randint(0, 5))]
        kept = summarize(texts, chance.choice([0, 1, chance.random()]))
        assert any(kept) == any(map(str.strip, texts))
        for text, line in zip(texts, kept, strict=True):
            assert len(line.splitlines()) <= 1
            rest = "".join(one_line(text).split())
            for part in "".join(line.split()).split(GAP):
                assert part in rest, text
                rest = rest.partition(part)[2] if part else rest


@pytest.mark.slow
def test_a_large_group_keeps_to_its_share():
    texts = [f"Ana: Order {n} left the depot. Parcel {n * 7} was heavy, and it rained." for n in range(1000)]
    assert 0.2 < sum(map(len, summarize(texts, 0.25))) / sum(map(len, texts)) <= 0.25


NOTES = [
    *(f"Invoices for {name} are overdue" for name in ("Ana", "Ben", "Cy", "Di", "Ed", "Flo", "Gil")),
    *(f"數據庫{rest}" for rest in ("很慢", "要备份", "已升级", "满了", "重启了", "连不上")),
    "The kettle is broken",
]


def test_topics_are_words_as_written():
    assert group_by_topic(NOTES, []) == {
        "Invoices": list(range(7)),
        "數據庫": list(range(7, 13)),
        "": [13],
    }
    assert group_by_topic([], ["kettle"]) == {}


def test_known_topics_come_first_and_keep_their_names():
    groups = group_by_topic(NOTES, ["", "kettles", "overdue", "数据库", "holiday"])
    assert groups == {"kettles": [13], "overdue": list(range(7)), "数据库": list(range(7, 13))}


def test_a_word_that_all_notes_hold_names_no_group():
    places = ["harbour", "orchard", "quarry", "airport"]
    groups = group_by_topic([f"Delivery {n} to the {places[n % 4]}" for n in range(100)], [])
    assert sorted(groups) == sorted(places)
    assert all(SMALLEST_TOPIC <= len(members) <= LARGEST_TOPIC for members in groups.values())


@pytest.mark.slow
def test_every_process_agrees_in_silence_and_leaves_no_cache(tmp_path):
    script = (
        "from uams_hybrid.decay import run, summarizer\n"
        f"print(ascii([summarizer.summarize({CHAT + NOTES!a}, 0.3), run.group_by_topic({NOTES!a}, [])]))"
    )
    folder = tmp_path / "temp"
    folder.mkdir()
    environment = os.environ | {"PYTHONHASHSEED": "12345", "TMPDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert done.stdout.strip() == ascii([summarize(CHAT + NOTES, 0.3), group_by_topic(NOTES, [])])
    assert list(folder.iterdir()) == []
