"""Nothing that a token is shown depends on text that it cannot read."""

import json
import random
import shutil
from contextlib import closing
from zlib import crc32

import pytest
from support import drop
from support_server import limited_to
from support_ump import partial

from uams_hybrid import Memory
from uams_hybrid.errors import UamsError
from uams_hybrid.grants import Grant
from uams_hybrid.index.semantic.calibration import Calibration
from uams_hybrid.memory import new_context
from uams_hybrid.result import no_progress
from uams_hybrid.store.root import Root
from uams_hybrid.times import parse_time

NOW = parse_time("2026-06-20T12:00:00Z", "now")
NOTES = [
    "Staging listens on port 8443.",
    "Staging listens on port 9000 behind the proxy, as [[Deploys]] explains.",
    "Deploys go out through the staging pipeline, " + "and then through one more gate, " * 120,
    "The orders live in PostgreSQL, and the file name of each dump holds its date.",
    "预发环境的数据库每天备份一次。",
    "订单数据保存在主库，收购清单另存。",
]
HIDDEN = [
    "The zanzibar merger closes in June; staging port, staging port 7000.",
    "Postgres postgresify filename zanzibar " * 40,
    "收购计划下周公布，数据库备份不得外传。",
    *(f"Filler number {number} about staging orders." for number in range(60)),
]
QUERIES = [
    *("staging zanzibar", "staging port", "postgre orders", "file name", "zanz deploys gate"),
    *('"staging port" listens', 'staging -proxy -zanzibar -"port 7000"'),
    *(
        "收购计划",
        "数据库备份",
        "staging in June",
        "what happened before 2026",
        "which port does staging use?",
    ),
]


class WordEmbedder:
    identity = "words"
    calibration = Calibration("words", [], [0.0] * 16, 0.1, 0.0, 1.0)

    def query(self, text):
        import numpy as np

        vector = np.zeros(16, np.float32)
        for piece in [*text.lower().split(), *text]:
            vector[crc32(piece.encode()) % 16] += 1
        # Powers of two add up alike in any order.
        return np.round(vector / np.linalg.norm(vector) * 64) / 64

    def passages(self, texts):
        import numpy as np

        return np.stack([self.query(text) for text in texts])


def opened(root, transport=None):
    return Memory(new_context(Root(root), "claude", clock=lambda: NOW, logs_usage=False, transport=transport))


def note(root, project, name, body, day):
    head = f"entryId: {name}\ntitle: {body.split()[0]}\ncreatedAt: {day}T10:00:00Z"
    drop(root, f"memory/projects/{project}/active/{name}.md", f"---\n{head}\n---\n{body}\n")


def in_another_project(memory):
    for number, text in enumerate(HIDDEN):
        note(memory.root, "vault", f"note-{number}-v", text, f"20{19 + number % 8}-06-03")
    return frozenset(["shop"])


def in_private_records(memory):
    ann = limited_to(memory, Grant("ann", "write"))
    for number, text in enumerate(HIDDEN[:8]):
        time = {"created": f"20{19 + number}-06-03T00:00:00Z"}
        last = ann.ump.remember(partial(text, time=time, scope={"project": "shop"} if number % 2 else {}))[
            "id"
        ]
    ann.ump.forget(
        {"id": ann.ump.revise({"id": last, "patch": {"body": {"text": "Staging zanzibar."}}})["id"]}
    )


def in_what_was_removed(memory):
    in_another_project(memory)
    memory.index()
    shutil.rmtree(memory.root / "memory/projects/vault")
    return frozenset(["shop"])


@pytest.fixture
def twins(root, tmp_path):
    with opened(root) as memory:
        for name in ("shop", "vault"):
            memory.register_project(tmp_path / name, project_id=name)
        for number, text in enumerate(NOTES):
            note(root, "shop", f"note-{number}", text, f"2026-06-0{number + 1}")
        turns = [("user", "Which port does staging use?"), ("assistant", "It is 8443, behind the proxy.")]
        memory.capture("one", [{"role": role, "text": text} for role, text in turns], project_id="shop")
    return root, shutil.copytree(root, tmp_path / "twin", ignore=shutil.ignore_patterns("index"))


def shown(memory, projects, **options):
    bob = limited_to(memory, Grant("bob", "write", projects, at_hand="shop"))
    calls = [bob.brief, bob.conflicts, bob.stats, bob.list, bob.read, bob.export, bob.audit]
    for query in QUERIES:
        calls += [
            lambda query=query: bob.search(query, explain=True, **options),
            lambda query=query: bob.remind(query),
            lambda query=query: bob.chat(query, **options),
            lambda query=query: bob.ump.recall({"query": query}),
        ]
    calls += [lambda: bob.get("note-1"), lambda: bob.history("note-"), lambda: bob.origin("note-0-v")]
    answers = []
    for call in calls:
        try:
            answer = call()
            answers.append(answer if isinstance(answer, dict) else answer.to_json())
        except UamsError as error:
            answers.append(str(error))
    root = json.dumps(str(memory.root), ensure_ascii=False).strip('"')
    return json.dumps(answers, ensure_ascii=False, indent=0).replace(root, "").splitlines()


@pytest.mark.parametrize("hide", [in_another_project, in_private_records, in_what_was_removed])
@pytest.mark.slow
def test_two_roots_that_differ_in_hidden_text_give_the_same_answers(twins, hide):
    with opened(twins[0]) as plain, opened(twins[1]) as other:
        projects = hide(other)
        expected = shown(plain, projects)
        assert sum('"score"' in line for line in expected) > 40
        assert shown(other, projects) == expected


@pytest.mark.parametrize("hide", [in_another_project, in_private_records])
@pytest.mark.slow
def test_hidden_vectors_change_no_search_by_meaning(twins, hide):
    engines = pytest.importorskip("uams_hybrid.index.semantic.engine", reason="needs the semantic extra")
    with opened(twins[1]) as other:
        projects = hide(other)
    answers = []
    for root in twins:
        with closing(engines.Engine(root / "index" / "vectors", Root(root).settings, no_progress)) as engine:
            engine._models.embedder = WordEmbedder()
            with opened(root, lambda request, _, engine=engine: engine.handle(request)) as memory:
                answers.append(shown(memory, projects, semantic=True))
    assert '"mode": "hybrid",' in answers[0]
    assert answers[0] == answers[1]


def test_a_token_gets_the_scores_that_tantivy_gives_for_the_same_text(root):
    chance = random.Random(7)
    words = [f"w{letter}x" for letter in "abcdefghijklmnop"] + ["备份", "数据库", "订单"]
    for number in range(60):
        text = " ".join(chance.choices(words, range(1, 20), k=chance.choice([3, 30, 45, 200, 900])))
        drop(root, f"memory/{number}.md", text)
    with opened(root) as memory:
        for query in ("wax", "wbx wpx 订单", "数据库备份"):
            whole, limited = (
                {hit.entry_id: hit.score for hit in side.search(query, limit=60)}
                for side in (memory, limited_to(memory, Grant("bob", "read")))
            )
            assert len(whole) > 20
            assert limited == pytest.approx(whole, abs=2e-4)
