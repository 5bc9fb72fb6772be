"""Search by meaning with the real default models, through the real worker."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from support import Cli, bodies, configure, drop, json_lines, worker_pid
from support_documents import ENGLISH, as_markdown
from support_mcp import call, connected
from support_models import MEANINGS, default_models, in_process, tiny_tokenizer

from uams_hybrid import Memory

pytest.importorskip("chromadb", reason="needs the semantic extra")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("real models")]

MONEY = "金额一律用整数分存储"
NOTES = [
    MONEY,
    "Deploys are frozen on Fridays.",
    "The office printer is on the second floor.",
    "提交信息用英文祈使句",
    *(f"Host {name} is down" for name in ("build-07", "build-70")),
    *(f"Released {version}" for version in ("v2.3.1", "v2.3.10")),
    *(f"The driver is written in {language}" for language in ("C", "C++", "C#")),
    *(f"Settings come from {place}" for place in (".env", "env")),
]


@pytest.fixture(autouse=True)
def with_default_models(home):
    with default_models():
        yield


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """One root and one worker for the whole file, since loading the model takes seconds."""
    path = tmp_path_factory.mktemp("semantic").resolve() / "root"
    Memory.init(path)
    configure(path, "semantic", wait_seconds=900)  # the first reranking fetches and converts its model
    for number, note in enumerate(NOTES):
        drop(path, f"memory/global/{number}.md", f"---\nentryId: note-{number}\n---\n{note}")
    with default_models():
        indexed = Cli(path)("index", "--semantic")
        assert (indexed["mode"], indexed["embedded"], indexed["warnings"]) == ("hybrid", len(NOTES), [])
        yield path
    os.kill(worker_pid(path), signal.SIGTERM)


def test_a_question_in_one_language_finds_a_memory_in_the_other(uams):
    found = uams("search", "how do we store money", "--semantic")
    assert (found["mode"], bodies(found)[0], found["warnings"]) == ("hybrid", MONEY, [])
    assert bodies(uams("search", "周五可以上线吗", "--semantic"))[0] == "Deploys are frozen on Fridays."


def test_ump_recalls_by_meaning_if_the_root_says_so(root):
    def texts(**request):
        with Memory.open(root) as memory:
            results = memory.ump.recall({"query": "how do we keep cash", **request})["results"]
        return [result["record"]["body"]["text"] for result in results]

    assert texts() == []
    configure(root, "ump", semantic=True)
    assert texts()[0] == MONEY
    assert texts(filter={"kind": ["working"]}) == []


@pytest.mark.anyio
async def test_over_mcp_a_memory_saved_by_another_process_is_found_at_once(root, uams):
    async with connected(root) as client:
        assert bodies(await call(client, "search", query="how do we store money", semantic=True))[0] == MONEY
        uams("write", "--title", "宠物", "--body", "我家的猫叫米索")
        found = await call(client, "search", query="what is my cat called", semantic=True)
        assert (found["mode"], bodies(found)[0]) == ("hybrid", "我家的猫叫米索")


@pytest.mark.parametrize(
    "name", ["build-07", "build-70", "v2.3.1", "v2.3.10", "C", "C++", "C#", ".env", "env"]
)
def test_an_exact_name_comes_first(memory, name):
    assert name in memory.search(name, semantic=True)[0].body.split()


def test_long_text_is_found_by_a_late_passage(root, memory):
    lines = [f"Step {number} of the checklist is routine paperwork." for number in range(120)]
    lines[100] = "Feed the goldfish and clean the aquarium every morning."
    file = drop(root, "memory/global/checklist.md", "\n".join(lines))
    hit = memory.search("怎么照顾鱼缸里的金鱼", semantic=True)[0]
    assert hit.path == str(file)
    assert abs(hit.line - 101) < 10
    file.unlink()


def test_a_long_title_leaves_the_model_room_for_the_body(memory):
    title, texts = "Minutes of the weekly meeting, " * 60, ("Feed the goldfish.", "Renew the passport.")
    ids = [memory.write(title, body, tags=["minutes"]).entry_id for body in texts]
    queries = ("喂金鱼", "更新护照")
    found = [memory.search(query, semantic=True, tags=["minutes"])[0].entry_id for query in queries]
    memory.delete(*ids)
    assert found == ids


def test_only_changed_text_is_embedded_again(root, memory):
    memory.index(semantic=True)
    assert memory.index(semantic=True, rebuild=True).embedded == 0
    drop(root, "memory/global/2.md", "---\nentryId: note-2\n---\nThe printer moved to the basement.")
    (root / "memory/global/1.md").rename(root / "memory/global/renamed.md")
    assert memory.index(semantic=True).embedded == 1


def test_scope_and_supersession_apply_before_the_cut(memory, tmp_path):
    for name in "ab":
        memory.register_project(tmp_path / name, project_id=name)
    crowd = [{"id": number, "text": "request timeout"} for number in range(1100)]
    memory.import_files(json_lines(tmp_path / "a.jsonl", crowd), project_id="a")
    weak = memory.write("慢", "接口响应太慢会被中断", project_id="b")
    hits = memory.search("request timeout", semantic=True, project_id="b", limit=3)
    assert weak.entry_id in [hit.entry_id for hit in hits]
    assert "a" not in [hit.project_id for hit in hits]

    crowd_ids = [entry.entry_id for entry in memory.read(project_id="a").entries if entry.project_id]
    drop(memory.root, "memory/projects/a/new.md", f"---\nsupersedes: {json.dumps(crowd_ids)}\n---\nGone.")
    weak = memory.write("慢", "接口响应太慢会被中断", project_id="a")
    hits = memory.search("request timeout", semantic=True, project_id="a", limit=3)
    assert weak.entry_id in [hit.entry_id for hit in hits]
    assert not any(hit.superseded_by for hit in hits)


def test_the_cross_encoder_tells_an_answer_from_a_mention(memory, uams):
    answer = memory.write("Backups", "The database backup runs at three in the morning.").entry_id
    mention = memory.write("Backups", "Someone should write down how a database backup is restored.").entry_id
    found = uams("search", "what time does the database backup run?", "--semantic", "--rerank", "--explain")
    assert (found["mode"], found["reranked"], found["entries"][0]["entryId"]) == ("hybrid", True, answer)
    verdicts = {hit["entryId"]: hit["signals"]["rerank"] for hit in found["entries"]}
    assert verdicts[answer] > verdicts[mention]


def test_a_knowledge_base_is_searched_by_meaning_and_apart_from_the_memories(memory, tmp_path):
    memory.kb.create("ops")
    memory.kb.add_file("ops", drop(tmp_path, "book.md", as_markdown(ENGLISH)))
    memory.index(semantic=True)
    found = memory.search("打印机卡纸了怎么办", kb="ops", semantic=True, rerank=True, limit=3)
    assert (found.mode, found.reranked, {hit.kb for hit in found}) == ("hybrid", True, {"ops"})
    assert (found[0].file, found[0].heading) == ("book.md", "Warehouse Handbook › Label printers")
    memories = memory.search("打印机在哪里", semantic=True)
    assert "printer" in memories[0].body and not any(hasattr(hit, "kb") for hit in memories)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_runs_both_default_models_without_torch(root, memory):
    assert memory.search("money", semantic=True, rerank=True).reranked
    loaded = Path(f"/proc/{worker_pid(root)}/maps").read_text()
    assert "onnxruntime" in loaded and "torch" not in loaded


@pytest.mark.long
def test_any_other_model_runs_in_sentence_transformers_with_its_own_prompts(tmp_path):
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    layer = StaticEmbedding(tiny_tokenizer(), np.array(MEANINGS["a"], np.float32))
    model = SentenceTransformer(modules=[layer], prompts={"query": "dog dog "})
    model.save(str(tmp_path / "model"), create_model_card=False)
    Memory.init(root := tmp_path / "root")
    for word in ("cat", "dog", "tax"):
        drop(root, f"memory/{word}.md", word)
    configure(root, "semantic", model=str(tmp_path / "model"))
    assert bodies(in_process(root).search("pet", semantic=True))[0] == "dog"
    configure(root, "semantic", query_prefix="cat ")
    assert bodies(in_process(root).search("pet", semantic=True))[0] == "cat"
