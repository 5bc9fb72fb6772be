"""The model worker's life and faults. The models are tiny real ones, made here, that load at once."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import Cli, bodies, configure, eventually, snapshot, worker_pid
from support_mcp import call, connected
from support_models import in_process, save_tiny_models, use_model, with_pets

from uams_hybrid import Memory
from uams_hybrid.errors import ModelError
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.semantic.client import WorkerLink
from uams_hybrid.result import no_progress
from uams_hybrid.store import protocol
from uams_hybrid.store.root import Root, root_key

pytest.importorskip("chromadb", reason="needs the semantic extra")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tiny models")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return save_tiny_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def pets(root, models):
    return with_pets(root, models)


def start_worker(root):
    """Start the root's worker and return its process id. It is asked nothing, so it loads no model."""
    connection, _ = WorkerLink(Root(root), root, no_progress)._start(protocol.Endpoint(root_key(root)))
    connection.close()
    return worker_pid(root)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_a_worker_is_replaced_when_it_is_killed_or_its_model_changes_or_is_lost(pets, models, uams, tmp_path):
    os.kill(start_worker(pets), signal.SIGKILL)
    shutil.rmtree(pets / "index", ignore_errors=True)
    with ThreadPoolExecutor() as pool:
        firsts = list(pool.map(lambda _: bodies(uams("search", "pet", "--semantic"))[0], range(4)))
    assert firsts == ["cat"] * 4
    first_worker = worker_pid(pets)

    shutil.copytree(models / "b", tmp_path / "b")
    use_model(pets, tmp_path / "b")
    assert bodies(uams("search", "pet", "--semantic"))[0] == "dog", "the vectors of two models were mixed"
    assert not is_running(first_worker)

    shutil.rmtree(tmp_path / "b")
    uams("write", "--title", "T", "--body", "a pet rabbit")
    found = uams("search", "pet", "--semantic", "--rerank")
    assert (found["mode"], found["reranked"], bodies(found)) == ("keyword", False, ["a pet rabbit"])
    assert "does not exist" in found["warnings"][0]
    assert "does not exist" in uams.refused("index", "--semantic")


def test_a_hook_never_waits_for_a_cold_model_and_uses_a_warm_one(pets):
    def nearest(view):
        selection = select(view.catalog, Criteria(), memory.context.clock())
        rows = memory.context.warm_semantic().similar(view, "pet", selection, also=[], limit=1)
        return [entry.body for entry in view.entries(rows).values()]

    def is_warm():
        with suppress(ModelError):
            return memory.context.read(nearest) == ["cat"]

    with Memory.open(pets) as memory:
        with pytest.raises(ModelError, match="still loading"):
            memory.context.read(nearest)
        eventually(is_warm)
        os.kill(pid := worker_pid(pets), signal.SIGSTOP)
        try:
            with pytest.raises(ModelError, match="still loading"):
                memory.context.read(nearest)
        finally:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.anyio
async def test_over_mcp_a_search_uses_a_model_that_is_at_hand_and_never_waits_for_it(pets, uams):
    async def search(**options):
        found = await call(client, "search", query="pet", **options)
        return found["mode"], bodies(found)[:1], found["warnings"]

    async with connected(pets) as client:
        assert await search() == ("keyword", [], [])
        assert worker_pid(pets) is None, "a model that was never fetched was started unasked"
        uams("index", "--semantic")
        assert await search() == ("hybrid", ["cat"], [])
        assert await search(semantic=False) == ("keyword", [], [])
        assert uams("search", "pet")["mode"] == "keyword"
        os.kill(pid := worker_pid(pets), signal.SIGKILL)
        eventually(lambda: not is_running(pid))
        assert await search() == ("keyword", [], [])
        eventually(lambda: worker_pid(pets) not in (None, pid))


def test_the_worker_is_private(root):
    pid, endpoint = start_worker(root), protocol.Endpoint(root_key(root))
    assert endpoint.card.parent.stat().st_mode & 0o777 == 0o700
    # With the right token, a setup like this one would send it away.
    for request in (protocol.encode({"op": "rerank", "token": "wrong", "setup": {}}), b"not json\n"):
        connection, _ = endpoint.connect()
        with connection:
            connection.settimeout(60)
            connection.sendall(request)
            assert connection.recv(100) == b""
    assert worker_pid(root) == pid


def test_an_idle_worker_leaves(root):
    configure(root, "semantic", idle_seconds=2)
    pid = start_worker(root)
    assert is_running(pid)
    eventually(lambda: not is_running(pid))
    assert not protocol.Endpoint(root_key(root)).card.exists()


def test_a_busy_worker_delays_no_write_and_no_search_beyond_its_wait(pets):
    uams = Cli(pets)
    count = uams("index", "--semantic")["entryCount"]
    configure(pets, "semantic", wait_seconds=0.3)
    pid = worker_pid(pets)
    os.kill(pid, signal.SIGSTOP)
    try:
        uams("write", "--title", "T", "--body", "another dog")
        found = uams("search", "another", "--semantic")
    finally:
        os.kill(pid, signal.SIGCONT)
        configure(pets, "semantic", wait_seconds=300)
    assert (found["mode"], bodies(found)) == ("keyword", ["another dog"])
    assert "uams index --semantic" in found["warnings"][0]
    assert uams("index", "--semantic")["entryCount"] == count + 1
    assert worker_pid(pets) == pid


def test_without_the_extra_the_answer_is_by_keyword_and_says_why(pets):
    code = "import sys; sys.modules['chromadb'] = None; from uams_hybrid.cli import main; main()"
    found = Cli(pets, [sys.executable, "-c", code])("search", "cat", "--semantic")
    assert (found["mode"], bodies(found)) == ("keyword", ["cat"])
    assert "semantic extra" in found["warnings"][0]


class Mirror(BaseHTTPRequestHandler):
    """As much of the hub's interface as downloading one model takes."""

    def __init__(self, folder, *arguments):
        self.files = {file.name: file.read_bytes() for file in folder.iterdir()}
        super().__init__(*arguments)

    def do_GET(self):
        path, revision = self.path.partition("?")[0], "c0ffee" * 6 + "c0fe"
        listing = [
            {
                "type": "file",
                "path": name,
                "rfilename": name,
                "size": len(data),
                "oid": sha1(data).hexdigest(),
            }
            for name, data in self.files.items()
        ]
        if "/resolve/" in path:
            body = self.files[path.rpartition("/")[2]]
        else:
            info = {"id": "us/pets", "sha": revision, "siblings": listing}
            body = json.dumps(listing if "/tree/" in path else info).encode()
        self.send_response(200 if "us/pets" in path else 404)
        for header in (
            ("Content-Length", len(body)),
            ("ETag", sha1(body).hexdigest()),
            ("X-Repo-Commit", revision),
        ):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_a_model_comes_from_the_mirror_in_hf_endpoint_with_progress_and_then_from_the_cache(models, tmp_path):
    mirror = ThreadingHTTPServer(("127.0.0.1", 0), partial(Mirror, models / "b"))
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HOME": str(tmp_path)}
    code = "import sys; from uams_hybrid.index.semantic.hub import *; print(model_folder(sys.argv[1], print))"
    fetch = partial(Cli(command=[sys.executable, "-c", code]).run, env=environment)
    assert "set HF_ENDPOINT" in fetch("us/typo").stderr
    *progress, folder = fetch("us/pets").stdout.splitlines()
    mirror.shutdown()
    mirror.server_close()
    assert progress[0].startswith("Downloading us/pets")
    assert set(os.listdir(folder)) == set(os.listdir(models / "b"))
    assert fetch("us/pets").stdout.splitlines() == [folder]


def test_a_hard_delete_erases_the_vector_bytes_and_keeps_the_others(pets):
    import numpy as np

    uams = Cli(pets)
    configure(pets, "semantic", exact_up_to=1)
    entry_id = uams("write", "--title", "cat cat dog", "--body", "cat cat dog")["entryId"]
    uams("index", "--semantic")
    with closing(sqlite3.connect(pets / "index/vectors/cache.sqlite")) as cache:
        vectors = [vector for (vector,) in cache.execute("SELECT vector FROM vectors")]
    (doomed,) = (
        v for v in vectors if np.allclose(np.frombuffer(v, "<f4"), np.array([2, 1]) / 5**0.5, atol=0.01)
    )

    def holders():
        return {path.parts[2] for path, content in snapshot(pets).items() if doomed in content}

    assert "chroma" in holders()
    uams("delete", entry_id, "--hard")
    assert holders() == set()
    with in_process(pets) as memory:
        assert memory.index(semantic=True).embedded == 0
        assert holders() == set()
        assert bodies(memory.search("pet", semantic=True))[0] == "cat"


def test_a_worker_that_is_slow_to_leave_uses_up_one_try(pets):
    endpoint = protocol.Endpoint(root_key(pets))

    def hang_up_and_leave(listener):
        with listener:
            for _ in range(5):
                listener.accept()[0].close()
            endpoint.remove("leaving")

    threading.Thread(target=hang_up_and_leave, args=[endpoint.listen("leaving")], daemon=True).start()
    with Memory.open(pets) as memory:
        assert memory.search("cat", semantic=True).mode == "hybrid"
