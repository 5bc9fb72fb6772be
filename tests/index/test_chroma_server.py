"""Vectors in a real Chroma server, which goes away, hangs, and comes back empty or behind."""

import shutil
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import bodies, configure, drop, eventually, snapshot, worker_pid
from support_chroma import RunningChroma, use_chroma
from support_models import in_process, save_tiny_models, use_model, with_pets
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.semantic import chroma as mirrors
from uams_hybrid.index.semantic import chroma_api
from uams_hybrid.index.semantic.chroma_api import Collection, configured_server
from uams_hybrid.store.root import Root

pytest.importorskip("chromadb", reason="needs the semantic extra")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("tiny models"),
    posix_only("stops the server with a signal"),
]

CROWD = 300


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return save_tiny_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    server = RunningChroma(tmp_path_factory.mktemp("chroma") / "data")
    yield server
    server.kill()


@pytest.fixture
def chroma(running, monkeypatch):
    monkeypatch.setattr(mirrors, "SEARCH_SECONDS", 60)  # a busy machine is not a server that hangs
    if running.process.poll() is not None:
        running.start()
    for collection in running.api.collections():
        collection.drop()
    use_chroma(running.url)
    return running


@pytest.fixture
def pets(root, models):
    return with_pets(root, models)


@pytest.fixture
def crowded(pets):
    """So many memories that Chroma is asked for the candidates."""
    for n in range(CROWD - 3):
        drop(
            pets,
            f"memory/{n}.md",
            f"---\nentryId: n{n}\n---\n" + "dog " * (10 + n // 20) + "cat " * (1 + n % 20),
        )
    configure(pets, "semantic", exact_up_to=10)
    return pets


@pytest.fixture
def answered(monkeypatch):
    """The queries that the server answered."""
    answers, nearest = [], Collection.nearest
    monkeypatch.setattr(Collection, "nearest", lambda *given: answers.append(nearest(*given)) or answers[-1])
    return answers


def nearest_pet(memory):
    found = memory.search("pet", semantic=True)
    assert found.mode == "hybrid"
    return bodies(found)[0], found.warnings


def test_work_goes_on_while_the_server_is_gone_and_the_worker_refills_it_unasked(crowded, chroma, uams):
    use_chroma(chroma.url, "sesame-of-the-test")
    assert uams("index", "--semantic")["warnings"] == []
    assert list(chroma.counts().values()) == [CROWD]
    assert not (crowded / "index/vectors/chroma").exists()
    pid = worker_pid(crowded)
    assert b"sesame" not in subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(pid)])
    assert not any(b"sesame" in content for content in snapshot(crowded).values())

    chroma.kill()
    uams("write", "--title", "cat cat", "--body", "cat cat")
    assert uams("search", "cat")["warnings"] == []
    (warning,) = uams("index", "--semantic")["warnings"]
    assert warning.startswith(f"the Chroma server at {chroma.url} cannot be reached")
    found = uams("search", "pet", "--semantic")
    assert (found["mode"], set(bodies(found)[:2])) == ("hybrid", {"cat", "cat cat"})
    assert "cannot be reached" in found["warnings"][0]

    shutil.rmtree(chroma.folder)
    chroma.start()
    eventually(lambda: list(chroma.counts().values()) == [CROWD + 1])
    eventually(lambda: uams("search", "pet", "--semantic")["warnings"] == [])
    assert worker_pid(crowded) == pid


def test_the_server_picks_the_candidates_of_a_scope_and_the_answer_is_the_same(crowded, chroma, answered):
    memory = in_process(crowded)
    memory.register_project(crowded.parent / "other", project_id="other")
    memory.write("cat cat", "cat cat", project_id="other")
    exact = bodies(memory.search("pet", semantic=True))
    assert not answered

    memory.index(semantic=True)
    assert bodies(memory.search("pet", semantic=True)) == exact
    assert {id_.partition(" ")[2] for id_ in answered[0]} == {"global"}


def test_a_server_that_hangs_keeps_no_search_waiting_for_its_filling(crowded, chroma, answered, monkeypatch):
    monkeypatch.setattr(chroma_api, "QUICK_SECONDS", 600)
    memory = in_process(crowded)
    memory.index(semantic=True)
    chroma.process.send_signal(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(mirrors, "SEARCH_SECONDS", 0.1)
            best, (warning,) = nearest_pet(memory)
        assert (best, "did not answer in time" in warning) == ("cat", True)

        memory.write("dog dog", "dog dog")
        catalog = memory.context.index.read(lambda view: str(view.catalog.path))
        for _ in range(3):  # the filling starts, and hangs
            assert not memory.context._transport({"op": "catch_up", "catalog": catalog, "first": True}, 0)[
                "done"
            ]
        assert nearest_pet(memory)[0] == "cat"
    finally:
        chroma.process.send_signal(signal.SIGCONT)
    assert memory.index(semantic=True).warnings == ()
    assert list(chroma.counts().values()) == [CROWD + 1]
    assert (nearest_pet(memory), len(answered)) == (("cat", ()), 1)


def test_a_server_out_of_a_backup_is_not_believed_even_with_as_many_vectors(crowded, chroma, tmp_path):
    drop(crowded, "memory/cat.md", "tax tax")
    memory = in_process(crowded)
    memory.index(semantic=True)
    shutil.copytree(chroma.folder, tmp_path / "backup")
    drop(crowded, "memory/cat.md", "cat")
    memory.index(semantic=True)
    current = chroma.api.collections()[0].ids()

    chroma.kill()
    shutil.rmtree(chroma.folder)
    shutil.copytree(tmp_path / "backup", chroma.folder)
    chroma.start()
    restored = chroma.api.collections()[0].ids()
    assert (len(restored), restored == current) == (len(current), False)
    assert nearest_pet(memory) == ("cat", ())
    assert memory.index(semantic=True).embedded == 0
    assert chroma.api.collections()[0].ids() == current


def test_a_filling_that_is_cut_short_is_finished_later(crowded, chroma, monkeypatch):
    upsert, batches = Collection.upsert, []

    def upsert_and_lose_the_server(*given):
        upsert(*given)
        batches.append(given)
        if len(batches) == 1:
            chroma.kill()

    monkeypatch.setattr(mirrors, "BATCH", 100)
    monkeypatch.setattr(Collection, "upsert", upsert_and_lose_the_server)
    memory = in_process(crowded)
    assert "cannot be reached" in memory.index(semantic=True).warnings[0]
    chroma.start()
    assert memory.index(semantic=True).warnings == ()
    assert (list(chroma.counts().values()), len(batches)) == ([CROWD], 3)


def test_roots_and_machines_never_mix_and_old_collections_go(pets, chroma, models, tmp_path, monkeypatch):
    long_ago = (chroma.api.clock() - mirrors.ABANDONED_SECONDS - 60) * 1000
    chroma.api.collection("uams-gone-model", {mirrors.USED: long_ago})
    chroma.api.collection("uams-named-by-another-program", {"age": 0})
    other = tmp_path.resolve() / "other"
    shutil.copytree(pets, other)
    drop(other, "memory/more.md", "dog dog")
    for root in (pets, other):
        in_process(root).index(semantic=True)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "another-machine")
        in_process(other).index(semantic=True)
    before = chroma.counts()
    assert (sorted(before.values()), "uams-gone-model" in before) == ([0, 3, 4, 4], False)

    shutil.rmtree(pets / "index")
    use_model(pets, models / "b")
    in_process(pets).index(semantic=True)
    after = chroma.counts()
    assert [before[name] for name in before.keys() - after.keys()] == [3]
    assert sorted(after.values()) == [0, 3, 4, 4]


def test_a_hard_delete_reaches_the_server_or_says_that_it_did_not(pets, chroma):
    memory = in_process(pets)
    first, second = (memory.write(text, text).entry_id for text in ("cat cat dog", "cat dog dog"))
    memory.index(semantic=True)
    shutil.rmtree(pets / "index" / "vectors")
    (warning,) = memory.delete(first, hard=True).warnings
    assert ("no longer serves" in warning, list(chroma.counts().values())) == (True, [4])

    use_chroma(f"{chroma.url}/elsewhere")
    (warning,) = Memory.open(pets).delete(second, hard=True).warnings
    assert "chroma_database; the vectors stay there until `uams index --semantic`" in warning
    assert list(chroma.counts().values()) == [4]
    use_chroma(chroma.url)
    in_process(pets).index(semantic=True)
    assert list(chroma.counts().values()) == [3]


def test_a_root_cannot_name_a_server(root, chroma):
    configure(root, "semantic", chroma_url=f"{chroma.url}/of-the-root", chroma_token="theirs")
    assert configured_server(Root(root))[:2] == (chroma.url, None)
    use_chroma("")
    assert configured_server(Root(root)) is None


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1:8000", "ftp://127.0.0.1", "http://me:sesame@127.0.0.1", "http://127.0.0.1:x", "http://"],
)
def test_a_bad_url_is_refused_without_being_repeated_and_stops_nothing_else(root, url):
    use_chroma(url)
    memory = Memory.open(root)
    entry_id = memory.write("T", "a cat").entry_id
    assert bodies(memory.search("cat")) == ["a cat"]
    with pytest.raises(InvalidInputError, match="chroma_url must look like") as refusal:
        memory.index(semantic=True)
    assert "sesame" not in str(refusal.value)
    assert "was not asked" in memory.delete(entry_id, hard=True).warnings[0]


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (401, b"", "check chroma_token"),
        (302, b"", "status 302"),
        (200, b"<html>", "check chroma_url"),
        (200, b"[1]", "check chroma_url"),
    ],
)
def test_what_is_not_chroma_gets_the_token_once_and_is_named(pets, monkeypatch, status, body, advice):
    heard = []

    class Impostor(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append((self.path, self.headers["Authorization"]))
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Impostor) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use_chroma(f"http://127.0.0.1:{server.server_port}/chroma/", "sesame")
        # As a proxy the same server would hear a whole URL, and not a path.
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "")
        (warning,) = in_process(pets).index(semantic=True).warnings
        server.shutdown()
    assert (advice in warning, "sesame" in warning) == (True, False)
    assert heard == [("/chroma/api/v2/heartbeat", "Bearer sesame")]


def test_a_tenant_and_a_database_can_be_named(pets, chroma):
    use_chroma(chroma.url, more='chroma_tenant = "acme"\nchroma_database = "agents"\n')
    assert "chroma_tenant" in in_process(pets).index(semantic=True).warnings[0]
    chroma.api.call("POST", "/tenants", {"name": "acme"})
    chroma.api.call("POST", "/tenants/acme/databases", {"name": "agents"})
    assert in_process(pets).index(semantic=True).warnings == ()
    (collection,) = chroma.api._replace(tenant="acme", database="agents").collections()
    assert (len(collection.ids()), chroma.counts()) == (3, {})
