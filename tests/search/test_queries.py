"""Queries as people type them: phrases, words to leave out, other spellings, and days and months."""

from datetime import datetime

import pytest
from support import Cli, bodies, json_lines

from uams_hybrid import Memory

NOW = datetime(2026, 3, 18, 12).astimezone()  # a Wednesday
PHRASE = (
    "Many things went wrong during the night, and it took hours to sort them out. " * 4
    + "\nIn the end the proxy said **Connection** refused.\nWe restarted it."
)
NOTES = {
    "phrase": PHRASE,
    "scattered": "Refused connection and refused again: the connection was refused.",
    "chinese phrase": "昨晚排查了很久，网关那边一直提示连接超时，最后重启才好",
    "chinese scattered": "连接池满了，接超时任务，连接，超时",
    "staging": "Deploy to staging with the blue button.",
    "production": "Deploy to production with the red button.",
    "dry": "Deploy scripts have a dry run.",
    "apart": "Deploy scripts run when the paint is dry.",
    "测试": "部署到测试环境用蓝色按钮",
    "生产": "部署到生产环境用红色按钮",
    "race": "Always test with the race detector, as Go recommends.",
    "force": "Never push with force.",
    "own flag": "Start the indexer with shardtool -warmup each morning.",
    "soren": "Søren Kjærgaard owns billing.",
    "lodz": "The office in Łódź opens in spring.",
    "obrien": "Ask O’Brien about the lease.",
    "grouped": "The plan costs $1,500 a seat.",
    "plain": "The limit is 25000 rows.",
    "ports": "Open the ports 80,443 in the firewall.",
    "decoy": "A note should say what the journal is for; 笔记要写清楚.",
    "version": "The hub runs firmware 2025.10 now.",
    "habit": "On Monday we water the plants.",
}
DATED = {
    "yesterday": ("2026-03-17T10:00", "Lunch moved to the canteen."),
    "monday": ("2026-03-16T10:00", "The printer was mended."),
    "november": ("2025-11-12T10:00", "Bought a kettle."),
}
NAMES = {text: name for name, text in NOTES.items()} | {text: name for name, (_, text) in DATED.items()}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries").resolve()
    Memory.init(folder / "root")
    lines = [{"text": text, "time": "2024-06-01"} for text in NOTES.values()]
    lines += [{"text": text, "time": time} for time, text in DATED.values()]
    with Memory.open(folder / "root", clock=lambda: NOW) as memory:
        memory.import_files(json_lines(folder / "notes.jsonl", lines))
        yield memory


def found(memory, query, **options):
    return [NAMES[body] for body in bodies(memory.search(query, **options))]


@pytest.mark.parametrize("quotes", ['""', "“”", "「」"])
def test_a_quoted_phrase_comes_first_and_the_rest_follows(stocked, quotes):
    for words, name in (("connection refused", ""), ("连接超时", "chinese ")):
        assert found(stocked, words)[:2] == [f"{name}scattered", f"{name}phrase"]
        assert found(stocked, words.join(quotes))[:2] == [f"{name}phrase", f"{name}scattered"]


def test_a_phrase_is_shown_and_explained(stocked):
    first, second = stocked.search('night hours "connection refused"', explain=True)[:2]
    assert "**Connection** refused" in first.snippet
    assert dict(first.signals)["phrase"] > 0
    assert first.score > second.score


def test_in_a_long_question_quotes_are_only_punctuation(stocked):
    assert found(stocked, 'why "connection refused"?')[0] == "phrase"
    question = 'Can you tell me which of them was the "connection refused" that we had again and again?'
    assert found(stocked, question)[0] == "scattered"


def test_a_phrase_that_is_nowhere_or_never_closed_is_only_words(stocked):
    assert (
        found(stocked, '"button deploy"')
        == found(stocked, '"button deploy')
        == found(stocked, "button deploy")
    )


@pytest.mark.parametrize(
    ("query", "left"),
    [
        ("deploy button -staging", {"production", "dry", "apart"}),
        ("-Staging deploy -scripts", {"production"}),
        ('deploy -"dry run"', {"staging", "production", "apart"}),
        ("部署 -测试", {"生产"}),
        ("部署　－测试环境", {"生产"}),
    ],
)
def test_a_dash_leaves_a_word_out(stocked, query, left):
    same_language = {name for name in found(stocked, query) if name.isascii() == query.isascii()}
    assert same_language == left


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("go test -race", "race"),
        ("how do I test with `-race` on", "race"),
        ("mytool -v -race test", "race"),
        ("push --force", "force"),
        ("indexer -warmup", "own flag"),
        ("-staging", "staging"),
        ('deploy "-staging"', "staging"),
        ("deploy - staging", "staging"),
        ("deploy-staging", "staging"),
        ("how to deploy:\n-staging\n-blue", "staging"),
    ],
)
def test_flags_and_other_dashes_stay_words(stocked, query, name):
    assert found(stocked, query)[0] == name


def test_an_empty_answer_names_the_dash(stocked):
    result = stocked.search("kettle -bought")
    assert not result.entries
    assert "dash" in result.warnings[0]


def test_a_prompt_has_no_operators(stocked):
    reminder = stocked.remind('Which button do I press to deploy -staging, the "red button" or the blue one?')
    assert NOTES["staging"] in reminder.text


def test_what_is_left_out_still_outdates_a_hit(memory, tmp_path):
    said = {
        "2026-01-05": "The job queue is Celery.",
        "2026-02-05": "We switched the job queue from Celery to arq.",
    }
    memory.import_files(
        json_lines(tmp_path / "q.jsonl", [{"time": t, "text": text} for t, text in said.items()])
    )
    (hit,) = memory.search("job queue -arq")
    assert hit.body == said["2026-01-05"]
    assert hit.replaced_by


@pytest.mark.slow
def test_the_command_takes_a_dash_without_quotes(stocked):
    cli = Cli(stocked.root)
    assert bodies(cli("search", "button", "deploy", "-staging", "--limit", "1")) == [NOTES["production"]]
    assert "No such option" in cli.run("search", "deploy", "-limit", "1").stderr


@pytest.mark.parametrize(
    ("query", "name"),
    [
        *(("soren", "soren"), ("SØREN", "soren"), ("kjaergaard", "soren"), ("lodz", "lodz")),
        *(("obrien", "obrien"), ("O'Brien's", "obrien"), ("brien", "obrien")),
        *(
            ("1500", "grouped"),
            ("1,500", "grouped"),
            ("25,000", "plain"),
            ("25_000", "plain"),
            ("443", "ports"),
        ),
    ],
)
def test_other_spellings_are_found_and_marked(stocked, query, name):
    hit = stocked.search(query, explain=True)[0]
    assert NAMES[hit.body] == name
    assert len(hit.highlights.snippet) == 1


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        (
            "yesterday",
            ["what does yesterday's note say", "show me yesterday’s journal", "20260317", "2026_03_17"],
        ),
        ("yesterday", ["昨天的笔记", "昨天的日记里写了什么", "3月17日的记录", "昨天聊了啥"]),
        ("monday", ["Monday's notes", "what did I do on Monday?", "周一的笔记", "星期一做了什么"]),
        (
            "november",
            ["2025.11", "notes from 2025.11", "2025.11的笔记", "my November notes", "去年11月的笔记"],
        ),
    ],
)
def test_a_question_about_a_time_gives_its_memories(stocked, name, queries):
    assert {query: found(stocked, query) for query in queries} == {query: [name] for query in queries}


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("2025.10", "version"),
        ("firmware 2025.10", "version"),
        ("Monday", "habit"),
        ("what do we do on Monday", "habit"),
    ],
)
def test_what_only_looks_like_a_time_is_a_word(stocked, query, name):
    assert found(stocked, query)[0] == name
