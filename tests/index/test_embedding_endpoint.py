"""Embeddings from a server with OpenAI's interface: a stand-in for the faults, and a real one if given."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import Cli, bodies, configure, drop, snapshot
from support_models import MEANINGS, WORDS, in_process

from uams_hybrid import Memory, config
from uams_hybrid.errors import InvalidInputError


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append((self.path, self.headers["Authorization"], request))
        meanings = dict(zip(WORDS, MEANINGS[server.meanings], strict=True))
        # An unknown word shows which model this is.
        meanings["[UNK]"] = [0.01, 0.0] if server.meanings == "a" else [0.0, 0.01]
        words = (
            [meanings.get(word, meanings["[UNK]"]) for word in text.split()] for text in request["input"]
        )
        data = [
            {"index": at, "embedding": list(map(sum, zip(*vectors, strict=True)))}
            for at, vectors in enumerate(words)
        ]
        is_too_long = max(map(len, request["input"])) > 300
        status, body = server.reply or (500 if is_too_long else 200, json.dumps({"data": data[::-1]}))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def use_endpoint(url, **more):
    settings = {"embeddings_url": url, "embeddings_model": "pets"} | more
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    path = config.user_config_path()
    drop(path.parent, path.name, "[semantic]\n" + "".join(lines))


@pytest.fixture
def server(root):
    for word in ("cat", "dog", "tax"):
        drop(root, f"memory/{word}.md", word)
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as running:
        running.seen, running.meanings, running.reply = [], "a", None
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        use_endpoint(running.url, embeddings_token="sesame-of-the-test")
        yield running
        running.shutdown()


@pytest.mark.slow
def test_a_plain_install_searches_by_an_endpoint_and_notices_another_model_behind_it(root, server):
    code = "import sys; sys.modules['chromadb'] = None; from uams_hybrid.cli import main; main()"
    uams = Cli(root, [sys.executable, "-c", code])
    found = uams("search", "pet", "--semantic")
    assert (found["mode"], bodies(found)[0]) == ("hybrid", "cat")
    assert {(path, token, request["model"]) for path, token, request in server.seen} == {
        ("/v1/embeddings", "Bearer sesame-of-the-test", "pets")
    }
    assert not any(b"sesame" in content for content in snapshot(root).values())

    server.meanings = "b"
    assert "now runs another model" in uams("search", "pet", "--semantic")["warnings"][0]
    assert bodies(uams("search", "pet", "--semantic"))[0] == "dog", "the vectors of two models were mixed"


def test_a_text_that_the_server_cannot_read_whole_is_cut(root, server):
    drop(root, "memory/cat.md", "cat " * 200)
    assert bodies(in_process(root).search("pet", semantic=True))[0].startswith("cat cat")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "sesame-of-the-test is wrong"), "check embeddings_token"),
        ((404, "no model"), "status 404"),
        ((307, ""), "status 307"),
        ((500, ""), "status 500"),
        ((200, "<html>"), "one vector for each text"),
        ((200, '{"data": [{"embedding": [1]}]}'), "one vector for each text"),
        ((200, '{"data": [{"embedding": [NaN]}, {"embedding": [1]}]}'), "one vector for each text"),
    ],
)
def test_a_server_that_fails_leaves_the_keywords_and_a_cause(root, server, reply, cause):
    server.reply = reply
    found = in_process(root).search("cat", semantic=True)
    assert (found.mode, bodies(found), len(server.seen)) == ("keyword", ["cat"], 1)
    assert cause in found.warnings[0] and "sesame" not in found.warnings[0]


def test_a_root_cannot_name_an_endpoint(root, server):
    config.user_config_path().unlink()
    configure(root, "semantic", embeddings_url=server.url, embeddings_model="pets", model="/no/such/model")
    assert in_process(root).search("cat", semantic=True).mode == "keyword"
    assert server.seen == []


@pytest.mark.parametrize("settings", [{"embeddings_url": "http://me:pw@host"}, {"embeddings_model": ""}])
def test_a_wrong_setting_is_named(root, settings):
    use_endpoint("http://localhost:1", **settings)
    with pytest.raises(InvalidInputError, match="embeddings_url must look like"):
        Memory.open(root)


@pytest.mark.slow
@pytest.mark.skipif(
    "UAMS_TEST_EMBEDDINGS_URL" not in os.environ, reason="needs a server; see models/README.md"
)
def test_with_a_real_server(root, uams):
    model = os.environ.get("UAMS_TEST_EMBEDDINGS_MODEL", "default")
    use_endpoint(os.environ["UAMS_TEST_EMBEDDINGS_URL"], embeddings_model=model)
    notes = ["Amounts are stored as whole cents.", "Deploys are frozen on Fridays.", "龘 " * 900]
    for number, note in enumerate(notes):
        drop(root, f"memory/{number}.md", note)
    for query, note in (("how do we keep money", notes[0]), ("may I release before the weekend", notes[1])):
        found = uams("search", query, "--semantic")
        assert (found["mode"], found["warnings"], bodies(found)[0]) == ("hybrid", [], note)
