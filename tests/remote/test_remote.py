"""The command line, the MCP relay and the hooks with `--server`."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import Cli, bodies, drop
from support_hooks import repository
from support_mcp import call, connected, refusal
from support_server import COMMON_GROUP, Teammate, common_server

from uams_hybrid import Memory, config
from uams_hybrid.errors import (
    InvalidInputError,
    SubjectTakenError,
    TaskClaimedError,
    UnauthorizedError,
    UnreachableError,
)
from uams_hybrid.remote import client
from uams_hybrid.remote.address import server_url
from uams_hybrid.remote.memory import RemoteMemory
from uams_hybrid.store.root import Root

pytestmark = [pytest.mark.slow, COMMON_GROUP]


@pytest.fixture(scope="module")
def server(pytestconfig, tmp_path_factory):
    return common_server(pytestconfig, tmp_path_factory)


@pytest.fixture
def clones(tmp_path):
    """Two clones of one repository, at other paths and by other addresses."""
    addresses = {
        "ann": f"git@example.com:acme/{tmp_path.name}.git",
        "bob": f"https://example.com/acme/{tmp_path.name}",
    }
    for user, address in addresses.items():
        subprocess.run(
            ["git", "remote", "add", "origin", address], cwd=repository(tmp_path / user), check=True
        )
    (tmp_path / "bob" / "web").mkdir()
    return tmp_path / "ann", tmp_path / "bob" / "web"


def configure(**settings):
    path = config.user_config_path()
    drop(
        path.parent,
        path.name,
        "[server]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()),
    )


def test_teammates_share_memories_and_claims(server, clones, home):
    uams = Teammate()
    ann = {"cwd": clones[0], "env": {"UAMS_TOKEN": server.token("ann")}}
    configure(url=server.url, token=server.token("bob"))
    uams("add", "订单放在 PostgreSQL 里。", "--server", server.url, **ann)
    task = uams("--server", server.url, "task", "add", "Move staging", **ann)["task"]["entryId"]
    assert bodies(uams("search", "订单", cwd=clones[1])) == ["订单放在 PostgreSQL 里。"]
    assert (
        uams("task", "claim", task[:8], "--ai-identity", "codex", cwd=clones[1])["task"]["owner"]
        == "codex@bob"
    )
    assert "claimed by codex@bob" in uams.refused("task", "claim", task, "--ai-identity", "codex", **ann)
    assert uams("export", "out.jsonl", "--project-path", clones[0], cwd=home)["count"] == 2
    assert "PostgreSQL" in (home / "out.jsonl").read_text("utf-8")
    assert not (home / ".uams").exists()


def test_commands_that_are_local_say_so(server, home):
    configure(url=server.url, token=server.token())
    assert "server's machine" in Teammate().refused("import", "notes.jsonl")
    assert "leave out --server" in Teammate().refused("init", "--server", server.url)
    assert Teammate()("token", "list")["count"] == 0  # of the default root, although a server is configured


def test_a_remote_result_is_the_local_one_but_for_paths(server, monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", server.token())
    remote = RemoteMemory(server.url, Root(), "claude")
    decision = {"memory_type": "decision", "subject": "queue"}
    entry_id = remote.write("Queue", "We use RabbitMQ.", tags=("a", "b"), **decision).to_json()["entryId"]
    with Memory.open(server.root) as local:
        entry = local.get(entry_id)
    assert remote.get(entry_id).to_json() == entry.to_json() | {
        "path": os.path.relpath(entry.path, server.root)
    }
    with pytest.raises(SubjectTakenError) as taken:
        remote.write("Queue", "We use Kafka.", **decision)
    assert taken.value.entry_ids == (entry_id,)
    task = remote.tasks.add("Pick a queue").to_json()["task"]["entryId"]
    remote.tasks.claim(task)
    with pytest.raises(TaskClaimedError) as claimed:
        remote.tasks.claim(task)
    assert claimed.value.owner == "claude@ann"
    assert remote.delete(entry_id, task).to_json()["count"] == 2


def test_a_users_text_may_name_the_servers_folders(server, monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", server.token())
    remote, folder = RemoteMemory(server.url, Root(), "claude"), f"{server.root}/zebras"
    saved = remote.write("Zebras", f"The zebras are in {folder}.", tags=[folder]).to_json()
    assert saved["entry"]["tags"] == [folder]
    reply = remote.chat(f"Are the zebras in {folder}?").to_json()
    assert folder in reply["question"]
    assert folder in reply["answer"]


@pytest.mark.anyio
async def test_mcp_is_relayed_with_the_agents_folder_as_its_project(server, clones, root, monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", server.token())
    Teammate()("join", "--server", server.url, cwd=clones[0])
    async with connected(root, "--server", server.url) as relay:
        await call(relay, "write", title="Port", body="Staging is on 8443.", project_path=str(clones[0]))
        assert bodies(await call(relay, "search", query="staging", project_path=str(clones[1])))
        assert not bodies(await call(relay, "search", query="8443"))
        assert "no entry has" in await refusal(relay, "get", id="nothing")
    with pytest.raises(Exception, match="role write"):
        RemoteMemory(server.url, Root(), None, read_only=True).write("No", "Not now.")


def test_the_nearest_setting_chooses_the_server_or_a_root(monkeypatch):
    configure(url="https://Config.example.com/")
    assert server_url(None, None) == "https://config.example.com"
    monkeypatch.setenv("UAMS_ROOT", "somewhere")
    assert server_url(None, None) is None
    monkeypatch.setenv("UAMS_SERVER", "https://variable.example.com")
    assert server_url(None, None) == "https://variable.example.com"
    assert server_url(None, "somewhere") is None
    assert server_url("https://flag.example.com/uams/", "somewhere") == "https://flag.example.com/uams"
    for bad in (
        "",
        "example.com",
        "ftp://example.com",
        "http://a:hunter2@example.com",
        "http://a:b",
        "http://[",
    ):
        with pytest.raises(InvalidInputError, match="must be a URL") as error:
            server_url(bad, None)
        assert "hunter2" not in str(error.value)


def test_a_token_goes_only_where_it_is_safe(monkeypatch):
    sent = []
    monkeypatch.setattr(client.Client, "_post", lambda self, *request: sent.append(self.url) or (200, b"{}"))
    configure(url="http://memory.example.com", token="umpcap.x")
    for url, reason in (
        ("http://memory.example.com", "not encrypted"),
        ("https://other.example.com", "no token"),
    ):
        with pytest.raises(UnauthorizedError, match=reason):
            RemoteMemory(url, Root(), None).status()
    configure(url="http://memory.example.com", token="umpcap.x", allow_http=True)
    RemoteMemory("http://memory.example.com", Root(), None).status()
    assert sent == ["http://memory.example.com"]


@contextmanager
def impostor(status):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{other.server_port}", asked
        finally:
            other.shutdown()


@pytest.mark.parametrize("status", [200, 307, 502])
def test_what_is_not_our_server_counts_as_unreachable_and_is_not_followed(status, monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", "umpcap.x")
    with impostor(status) as (url, asked), pytest.raises(UnreachableError, match=f"answered {status}"):
        RemoteMemory(f"{url}/uams", Root(), None).status()
    assert asked == ["/uams/api/status"]


def test_a_proxy_that_finds_a_request_too_large_is_not_taken_for_an_outage(monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", "umpcap.x")
    with impostor(413) as (url, _), pytest.raises(InvalidInputError, match="too large"):
        RemoteMemory(url, Root(), None).status()


def test_a_remote_search_loads_no_engine(server):
    code = (
        "import sys, atexit; from uams_hybrid.cli import main; "
        "heavy = {'tantivy', 'sqlite3', 'starlette', 'cryptography'}; "
        "atexit.register(lambda: print(heavy & set(sys.modules))); main()"
    )
    done = Cli(command=[sys.executable, "-c", code]).run(
        "search", "x", "--server", server.url, env={"UAMS_TOKEN": server.token()}
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "set()")
