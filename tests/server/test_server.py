"""`uams serve`, `uams ui` and `uams token`, as real processes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, snapshot
from support_server import COMMON_GROUP, Served, Teammate, api_arguments, common_server
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.server import app, gate, service
from uams_hybrid.server.gate import RateLimitedError
from uams_hybrid.server.tokens import project_id_of

pytestmark = [pytest.mark.slow, COMMON_GROUP]


@pytest.fixture(scope="module")
def server(pytestconfig, tmp_path_factory):
    return common_server(pytestconfig, tmp_path_factory)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "memory.example.com", "Origin": "https://memory.example.com"}, 200),
        ({"Origin": "https://memory.example.com"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "other.example.com"}, 403),
        ({"Host": "localhost.example.com", "Origin": "http://localhost.example.com"}, 403),
        ({"Host": "other.example.com@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://other.example.com"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(server, headers, status):
    assert server.request("POST", "/api/status", server.token(), {}, headers).status == status
    page = server.request("GET", "/", headers=headers)
    assert page.status == status
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in page.headers


@pytest.mark.parametrize(
    ("method", "body", "said"),
    [
        ("search", b"not json", "one JSON object"),
        ("search", b"[]", "one JSON object"),
        ("search", b"[" * 100_000, "one JSON object"),
        ("search", b'{"query": "a", "min_relevance": NaN}', "one JSON object"),
        ("search", {}, "query is blank"),
        ("search", {"query": 5}, "query must be of type str"),
        ("search", {"query": "a", "limit": True}, "limit must be of type int"),
        ("search", {"query": "a", "tags": [1]}, "tags must be"),
        ("search", {"query": "a", "project_path": "/"}, "takes no 'project_path'"),
        ("list", {"offset": 10**30}, "offset must be at most"),
        ("delete", {"entry_ids": 7}, "entry_ids must be"),
        ("capture", {"session": "s", "turns": [{"role": "user", "text": None}]}, "turns must be"),
        ("status", {"identity": "\n"}, "identity must be a name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_is_told_why(server, method, body, said):
    reply = server.request("POST", f"/api/{method}", server.token(), body)
    assert reply.status == 400
    assert said in reply.json["error"]["message"]


def test_odd_text_never_makes_the_server_fail(server):
    texts = ("query", "entry_id", "task_id", "name", "kb", "file", "repository", "project_id", "session")
    texts += ("prompt", "question", "text", "title", "body", "version", "outcome", "author", "scope")
    before = snapshot(server.root.parent).keys()
    failed = []
    for odd in ("\ud800\0", "../../outside"):
        token = server.token(role="admin")
        for name in (name for name, operation in OPERATIONS.items() if operation.is_served):
            arguments = api_arguments(name)
            plain = {key: "word" for key in texts if key in arguments and arguments[key].required}
            plain |= {"turns": []} if name == "capture" else {}
            for key in set(arguments).intersection(texts):
                if server.request("POST", f"/api/{name}", token, plain | {key: odd}).status >= 429:
                    failed.append((name, key, odd))
    assert failed == []
    assert {path.parts[0] for path in snapshot(server.root.parent).keys() - before} == {"root"}


def test_what_reads_paths_or_urls_is_not_offered(server):
    token = server.token(role="admin")
    closed = (
        "import_files",
        "export_file",
        "register_project",
        "kb.add_file",
        "ump.import_file",
        "sync",
        "init",
    )
    for name in (*closed, "close", "_editor", "limited_to"):
        assert server.refused(name, token)["code"] == "no-route"
    for path in ("/../uams.toml", "/%2e%2e/app.py", "/page/index.html", "/app.py"):
        assert server.request("GET", path, token).status == 404
    assert server.request("GET", "/api/status", token).status == 405


def test_a_large_request_is_refused_with_or_without_a_length(server):
    import http.client

    limit, token = gate.Limits().request_bytes, server.token()
    assert server.refused("search", token, query="a" * limit)["code"] == "too-large"
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    chunks = (b" " * (limit // 4) for _ in range(5))
    connection.request("POST", "/mcp", chunks, {"Authorization": f"Bearer {token}"})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.anyio
async def test_the_rate_is_limited_for_each_token_and_for_strangers(memory):
    import httpx2

    running = service.Service(memory)
    ann, bob = (running.tokens.lend(user, "read", 1) for user in ("ann", "bob"))
    transport = httpx2.ASGITransport(app.build_app(running, gate.Limits(rate=0.01)))
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
        replies = [
            await client.post("/api/status", headers={"Authorization": f"Bearer {token}"})
            for token in (None, None, ann, ann, bob)
        ]
    assert [reply.status_code for reply in replies] == [401, 429, 200, 429, 200]
    assert replies[3].headers["Retry-After"]


def test_a_bucket_refills(monkeypatch):
    rates, now = gate.Rates(0.2), [0.0]
    monkeypatch.setattr(gate.time, "monotonic", lambda: now[0])
    for allowed in (2, 1):
        for _ in range(allowed):
            rates.count("ann")
        with pytest.raises(RateLimitedError):
            rates.count("ann")
        now[0] += 5


def test_listening_everywhere_needs_a_name():
    with pytest.raises(InvalidInputError, match="--allow-host"):
        gate.host_names("0.0.0.0", ())
    with pytest.raises(InvalidInputError, match="whole name"):
        gate.host_names("127.0.0.1", ["*"])
    assert gate.host_names("0.0.0.0", ["https://Memory.example.com:8443/"]) == {"memory.example.com"}


def test_errors_and_paths_tell_nothing_of_the_servers_folders(server):
    token = server.token()
    saved = server.call("write", token, title="Root", body=f"It lies in {server.root}.")
    assert saved["entry"]["body"] == f"It lies in {server.root}."
    copy = server.root / "memory" / "global" / "copy.md"
    copy.write_text((server.root / saved["entry"]["path"]).read_text() + "Changed.")
    message = server.refused("get", token, entry_id=saved["entryId"])["message"]
    copy.unlink()
    assert "memory/global/copy.md" in message.replace(os.sep, "/")
    assert str(server.root) not in message


def test_one_user_cannot_add_to_anothers_session(server):
    for user, session in (("ann", "one"), ("bob", "one@ann")):
        turns = [{"role": "user", "text": f"Quokka, said {user}."}]
        server.call("capture", server.token(user), session=session, turns=turns, identity="claude")
    hits = server.call("search", server.token(), query="quokka")["entries"]
    assert {hit["body"][-4:-1]: hit["aiIdentity"] for hit in hits} == {
        "ann": "claude@ann",
        "bob": "claude@bob",
    }


def test_looking_need_not_count_as_use(server):
    token = server.token()
    asked = {"entry_id": server.call("write", token, title="Use", body="Counted or not.")["entryId"]}
    before = snapshot(server.root / "usage")
    assert server.request("POST", "/api/get", token, asked, {"Uams-Usage": "off"}).status == 200
    assert snapshot(server.root / "usage") == before
    server.call("get", token, **asked)
    assert snapshot(server.root / "usage") != before


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdks_client_uses_the_tools_over_http(server, mode):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client
    from support_mcp import call, refusal

    def connected(role):
        headers = {"Authorization": f"Bearer {server.token('ann', role)}", "Uams-Identity": "codex"}
        http = httpx2.AsyncClient(headers=headers, trust_env=False)
        return Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode)

    remote = f"git@example.com:acme/{mode}.git"
    async with connected("write") as client:
        await call(client, "write", title="金额", body="金额一律用整数分存储。", project_path=remote)
    async with connected("read") as client:
        assert "uams_write" not in [tool.name for tool in (await client.list_tools()).tools]
        (hit,) = (await call(client, "search", query="金额怎么存", project_path=remote))["entries"]
        assert (hit["aiIdentity"], hit["path"][:6]) == ("codex@ann", "memory")
        assert "role write" in await refusal(client, "write", title="No", body="Not allowed.")


def test_tokens_are_made_listed_and_revoked_while_it_runs(server, monkeypatch):
    uams, env = Teammate(), server.env | {"UAMS_ROOT": str(server.root)}
    made = uams("token", "create", "--user", "Carol", "--project", "git@example.com:a/b.git", env=env)
    status = server.call("status", made["token"])
    assert (status["user"], status["role"], status["allProjects"]) == ("carol", "write", False)
    assert list(status["projectNames"].values()) == ["b"]
    signature = made["token"].rpartition(":")[2].encode()
    assert not any(signature in data for top in (env["HOME"], server.root) for data in snapshot(top).values())
    assert uams("token", "revoke", made["tokenId"][:8], env=env)["count"] == 1
    assert "revoked" in server.refused("status", made["token"])["message"]
    listed = uams.run("token", "list", "--format", "text", env=env).stdout
    assert f"{made['tokenId']}  carol  (write, {made['projects'][0]}, revoked)" in listed


def test_terms_of_a_token_are_checked(memory, root, tmp_path):
    tokens = Served(root).tokens
    for user, days in (("", 1), ("a b", 1), ("ann", 0), ("ann", float("nan")), ("ann", 1e9)):
        with pytest.raises(InvalidInputError):
            tokens.create(user, "write", None, days)
    for _ in range(2):
        tokens.create("ann", "read", None, 1)
    assert tokens.revoke(None, "Ann").count == 2
    for name in ("typo", "", str(tmp_path / "missing")):
        with pytest.raises(Exception, match="git remote"):
            project_id_of(memory, name)
    assert project_id_of(memory, str(tmp_path)) == memory.status().registered_projects[0].project_id


def test_a_port_in_use_is_refused(server):
    with pytest.raises(InvalidInputError, match="another"):
        app.listen("127.0.0.1", server.port)


@posix_only("uses a shell script as the browser")
def test_ui_opens_the_page_with_a_token_that_ends_with_it(root, home, tmp_path):
    from support import eventually

    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    command, env = (
        [*COMMAND, "ui", "--port", "0", "--uams-root", str(root)],
        os.environ | {"BROWSER": str(browser)},
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            address, token = url.split("/#token=")
            page = Served(root)
            page.port = int(address.removeprefix("http://127.0.0.1:"))
            assert page.call("status", token)["role"] == "admin"
            argument = eventually(lambda: opened.exists() and opened.read_text().strip())
            file = Path(argument.removeprefix("file://"))
            assert token not in argument
            assert url in file.read_text()
            assert file.parent.stat().st_mode & 0o077 == 0
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read(), file.exists()) == (0, b"", False)
    with pytest.raises(Exception, match="not issued"):
        page.tokens.verify(token)


@pytest.mark.slow
def test_a_small_load_loses_no_write_when_the_server_is_killed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "eval")
    import load

    Memory.init(tmp_path / "root")
    test = load.Load(load.CHECKOUT, tmp_path, clients=8)
    with Memory.open(tmp_path / "root") as memory:
        test.projects = [project_id_of(memory, f"example.com/p{at}") for at in range(load.PROJECTS)]
    with test.serving():
        report = test.killed_round(12)
    assert report["faults"] == []
    assert report["acknowledgedWrites"] > 10
    assert report["interruptedRequests"] > 0


def test_our_own_tokens_are_never_stored(server):
    token = server.token()
    assert server.refused("write", token, title="Access", body=f"Use {token} there.")["code"] == "credential"
    said = f'Wombat: curl -H "Authorization: Bearer {token}"'
    server.call("capture", token, session="keys", turns=[{"role": "user", "text": said}])
    (hit,) = server.call("search", token, query="wombat")["entries"]
    assert token[-20:] not in hit["body"]
