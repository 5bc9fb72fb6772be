"""Keyword search as users meet it."""

import pytest
from support import bodies, drop, json_lines

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError

NOTES = [
    "上线前先在预发环境跑冒烟测试",
    "把Kafka日志挪到D盘并加锁",
    "周五不要部署到生产环境",
    "Call getUserById before rendering.",
    "selftest-写入 passed",
    "EnglishTest is flaky",
    "The job retried three times.",
    "The driver is written in C",
    "The driver is written in C++",
    "The driver is written in C#",
    "Settings come from .env",
    "Settings come from env",
    "Released v2.3.1",
    "Released v2.3.10",
    "Host build-07 is down",
    "Host build-70 is down",
    "資料庫連線逾時",
    "缓存过期时间是十分钟",
    "ＡＰＩ　ｇａｔｅｗａｙ ８４４３",
    "Meet at the café",
    "Send the resume",
    "デプロイは金曜日に行わないでください",
    "배포는 금요일에 하지 않습니다",
    "Резервные копии хранятся неделю",
    "We run Kubernetes with nightly backups.",
]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stocked").resolve()
    Memory.init(folder / "root")
    with Memory.open(folder / "root") as memory:
        memory.import_files(json_lines(folder / "notes.jsonl", [{"text": note} for note in NOTES]))
        yield memory


def test_each_query_ranks_its_own_note_first(stocked):
    expected = {
        "预发": "预发",
        "冒烟测试": "预发",
        "日志": "Kafka",
        "锁": "Kafka",
        "D盘": "Kafka",
        "kafka": "Kafka",
        "周五能部署吗": "周五",
        "生产部署": "周五",
        "UserById": "getUserById",
        "selftest": "selftest",
        "English": "EnglishTest",
        "retry": "retried",
        "how often did the job retry?": "retried",
        "C": "in C",
        "C++": "in C++",
        "C#": "in C#",
        ".env": "from .env",
        "env": "from env",
        "v2.3.1": "v2.3.1",
        "v2.3.10": "v2.3.10",
        "build-07": "build-07",
        "build-70": "build-70",
        "资料库": "資料庫",
        "緩存過期": "缓存",
        "api GATEWAY": "ＡＰＩ",
        "ｋａｆｋａ": "Kafka",
        "cafe": "café",
        "Résumé": "resume",
        "デプロイ": "デプロイ",
        "금요일": "금요일",
        "резервные": "Резервные",
        "kube": "Kubernetes",
        "backups": "backups.",
    }
    firsts = {query: bodies(stocked.search(query))[:1] for query in expected}
    assert firsts == {
        query: [next(note for note in NOTES if part in note)] for query, part in expected.items()
    }


@pytest.mark.parametrize("query", ["明天天气怎么样", "zebra", "?!", 'title:"x" AND (', "\0"])
def test_a_query_about_nothing_stored_finds_nothing(stocked, query):
    assert bodies(stocked.search(query)) == []


def test_a_hit_holds_only_what_matched(stocked):
    assert bodies(stocked.search("Kubernetes")) == ["We run Kubernetes with nightly backups."]


def test_the_snippet_is_the_matching_line_with_its_number(root, memory):
    lines = [f"第{number}行记录了一些无关紧要的日常内容。" for number in range(1, 401)]
    lines[370] = "熔断阈值是七次"
    drop(root, "memory/global/long.md", "\n".join(lines))
    (hit,) = memory.search("熔断阈值")
    assert (hit.snippet, hit.line) == ("熔断阈值是七次", 371)


def test_the_line_number_counts_the_front_matter(memory):
    memory.write("Limits", "First line.\n\nThe breaker trips after seven failures.\nLast line.")
    (hit,) = memory.search("breaker")
    with open(hit.path, encoding="utf-8") as file:
        assert (
            file.read().splitlines()[hit.line - 1] == hit.snippet == "The breaker trips after seven failures."
        )


@pytest.mark.slow
def test_one_long_document_does_not_crowd_out_the_rest(root, memory):
    drop(root, "memory/long.md", "timeout timeout timeout and more words about it.\n" * 30_000)
    memory.write("Short", "One mention of a timeout among many other words here.")
    assert len(memory.search("timeout", limit=2)) == 2


@pytest.mark.slow
def test_the_scope_is_applied_before_the_cut(memory, tmp_path):
    for name in "ab":
        memory.register_project(tmp_path / name, project_id=name)
    crowd = [{"id": number, "text": f"timeout timeout {number}"} for number in range(600)]
    memory.import_files(json_lines(tmp_path / "a.jsonl", crowd), project_id="a")
    weak = memory.write(
        "Weak", "A long note that mentions a timeout once, " + "and other things " * 20, project_id="b"
    )
    assert [hit.entry_id for hit in memory.search("timeout", project_id="b", limit=3)] == [weak.entry_id]
    assert bodies(memory.search("timeout", limit=3)) == []


@pytest.mark.slow
def test_superseded_notes_are_left_out_before_the_cut(root, memory):
    for number in range(1100):  # over 1,000, past which tantivy gets the hidden rows as a filter
        drop(root, f"memory/old/{number}.md", f"---\nentryId: old-{number}\n---\ntimeout timeout {number}")
        drop(root, f"memory/new/{number}.md", f"---\nsupersedes: old-{number}\n---\nreplaced {number}")
    weak = memory.write("Weak", "A long note that mentions a timeout once, " + "and other things " * 20)
    hits = memory.search("timeout", limit=3)
    assert hits[0].entry_id == weak.entry_id
    assert not any(hit.superseded_by for hit in hits)


def test_the_old_fact_leads_to_the_new_one_and_history_shows_both(memory):
    old = memory.write("Package manager", "use npm")
    middle = memory.write("包管理器", "改用yarn", supersedes=[old.entry_id])
    new = memory.write("包管理器", "改用pnpm", supersedes=[middle.entry_id])
    assert [(hit.entry_id, hit.via) for hit in memory.search("npm")] == [(new.entry_id, old.entry_id)]
    assert memory.search("npm", include_superseded=True)[0].superseded_by == (middle.entry_id,)
    assert sorted(bodies(memory.read(include_superseded=True))) == ["use npm", "改用pnpm", "改用yarn"]
    assert bodies(memory.search("npm", memory_type="bug")) == []


def test_filters(memory, tmp_path):
    memory.write("A", "order one", memory_type="bug", subject="结算/优惠券", tags=["Checkout", "web"])
    memory.write("B", "order two", source="docs/ADR-007.md", tags=["web"], valid_until="2099-01-01")
    memory.write("C", "order gone", valid_until="2020-01-01")
    memory.import_files(
        json_lines(tmp_path / "x.jsonl", [{"text": "order old", "time": "2023-05-08T15:00:00"}])
    )

    def found(**filters):
        return sorted(body.removeprefix("order ") for body in bodies(memory.search("order", **filters)))

    assert found() == ["old", "one", "two"]
    assert found(memory_type="BUG") == found(subject="优惠") == found(tags=["checkout", "WEB"]) == ["one"]
    assert found(confidence="tentative") == ["one"]
    assert found(source="adr-0") == ["two"]
    assert found(tags=["we"]) == found(subject="%") == []
    assert found(since="2023-05-08", until="2023-05-08") == ["old"]
    assert found(since="2023-05-09") == ["one", "two"]
    assert found(include_expired=True) == ["gone", "old", "one", "two"]


def test_title_subject_tags_and_type_are_searched(memory):
    memory.write("Alpha", "Body.", memory_type="decision", subject="bravo/charlie", tags=["delta"])
    assert [len(memory.search(word)) for word in ("alpha", "charlie", "delta", "decision")] == [1] * 4


@pytest.mark.parametrize(
    "options",
    [{"query": " \n"}, {"scope": "all"}, {"since": "someday"}, {"min_relevance": 2}, {"scope": "default"}],
)
def test_bad_requests_are_refused(memory, options):
    with pytest.raises(InvalidInputError):
        memory.search(**{"query": "x"} | options)


def test_in_a_tiny_store_the_one_note_with_every_word_beats_shorter_ones(memory):
    answer = "The billing service retry limit is five attempts, as agreed with the provider."
    for body in (answer, *(f"billing service retry {word}" for word in ("logs", "alerts", "docs", "queue"))):
        memory.write("Note", body)
    assert bodies(memory.search("billing service retry limit"))[0] == answer
    assert memory.search("billing service retry")[0].relevance > 0.5
