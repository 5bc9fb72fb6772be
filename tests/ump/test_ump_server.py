"""UMP against the running `uams serve`. The first thirteen tests are the checks of the protocol's runner."""

import asyncio
import http.client
import json
from contextlib import closing, contextmanager, suppress
from urllib.parse import quote

import pytest
from support import Cli, bodies, drop
from support_server import COMMON_GROUP, common_server
from support_ump import foreign, partial

from uams_hybrid import Memory
from uams_hybrid.server.app import build_app
from uams_hybrid.server.gate import Limits
from uams_hybrid.server.service import Service
from uams_hybrid.ump import signing

pytestmark = [COMMON_GROUP, pytest.mark.slow]

PROBE = {"owner": "did:key:zConformanceProbe", "project": "ump/conformance"}


class Client:
    def __init__(self, served, **terms):
        self.served = served
        self.token = served.token(**terms)

    def send(self, operation, request):
        if operation == "get":
            return self.served.request("GET", f"/ump/memory/{quote(request['id'], safe='')}", self.token)
        return self.served.request("POST", f"/ump/{operation}", self.token, request)

    def __call__(self, operation, **request):
        reply = self.send(operation, request)
        assert reply.status == 200, reply.text
        return reply.json

    def refused(self, operation, **request):
        reply = self.send(operation, request)
        return reply.status, reply.json["error"]["code"]

    def probe(self, text, kind):
        provenance = {"actor": PROBE["owner"], "actor_kind": "user", "method": "conformance"}
        scope = PROBE | {"visibility": "private"}
        return self("remember", **partial(text, kind, scope=scope, provenance=provenance))

    @contextmanager
    def subscribed(self, query=""):
        with closing(http.client.HTTPConnection("127.0.0.1", self.served.port, timeout=120)) as connection:
            connection.request(
                "GET", f"/ump/subscribe{query}", headers={"Authorization": f"Bearer {self.token}"}
            )
            stream = connection.getresponse()
            if stream.status == 401:
                raise PermissionError
            assert stream.readline().startswith(b":")
            yield events(stream)


def events(stream):
    for line in stream:
        if line.startswith(b"event: "):
            event = json.loads(stream.readline().removeprefix(b"data: "))
            assert line.decode() == f"event: {event['type']}\n"
            yield event


@pytest.fixture(scope="module")
def served(pytestconfig, tmp_path_factory):
    server = common_server(pytestconfig, tmp_path_factory)
    with Memory.open(server.root) as memory:
        for name in ("shop", "lab"):
            memory.register_project(tmp_path_factory.mktemp(name), project_id=name)
    return server


@pytest.fixture(scope="module")
def client(served):
    return Client(served)


@pytest.fixture(scope="module")
def run(client):
    """What the runner does to its first record, and the answers, in its order."""
    answers = {"remember": client.probe("Run the whole gate before each handoff.", "procedural")}
    first = answers["id"] = answers["remember"]["id"]
    answers["get"] = client("get", id=first)
    answers["recall"] = client("recall", query="gate handoff", scope=PROBE)
    answers["revise"] = client("revise", id=first, patch={"body": {"text": "Run the gate twice."}})
    return answers


def test_l1_capabilities(served):
    reply = served.request("GET", "/ump/capabilities")
    assert (reply.status, reply.json["ump"], len(reply.json["kinds"])) == (200, "1.0", 5)


def test_l1_remember(run):
    assert run["remember"]["id"]
    assert run["remember"]["result"] == "created"


def test_l1_get(run):
    assert run["get"]["record"]["body"]["text"] == "Run the whole gate before each handoff."


def test_l1_recall(run):
    results = run["recall"]["results"]
    assert run["id"] in [result["record"]["id"] for result in results]
    assert isinstance(results[0]["signals"], dict)


def test_l2_revise(run):
    assert run["id"] in run["revise"]["supersedes"]


def test_l2_bitemporal(client, run):
    record = client("get", id=run["id"])["record"]
    assert record["time"]["valid_to"]
    assert record["superseded_by"] == [run["revise"]["id"]]


def test_l2_forget(client):
    passing = client.probe("A passing thought.", "working")
    assert client("forget", id=passing["id"], reason="conformance") == {"result": "tombstoned"}


def test_l2_validation(client):
    assert client.refused("remember", kind="semantic", scope=PROBE) == (400, "invalid_record")


def test_l3_discovery(served, run):
    reply = served.request("GET", "/.well-known/ump.json")
    assert (reply.status, reply.json["ump"], reply.json["conformance"]) == (200, "1.0", "L3")
    assert reply.json["owner"] == run["get"]["record"]["integrity"]["signer"]


def test_l3_signed(run):
    assert signing.verifies(run["get"]["record"])


def test_l3_feedback(client, run):
    assert client("feedback", id=run["id"], outcome="followed", session="conformance") == {"ok": True}


def test_l3_capability_tokens(served, client):
    request = {"query": "gate handoff", "scope": PROBE}
    statuses = [
        served.request("POST", "/ump/recall", token, request).status for token in (None, client.token)
    ]
    assert statuses == [401, 200]


def test_l3_subscribe(served, client):
    reply = served.request("GET", "/ump/subscribe", client.token)
    assert reply.status == 200
    assert "text/event-stream" in reply.headers["Content-Type"]


def test_errors_have_the_protocols_codes(served, client):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    public = {"scope": {"visibility": "public"}, "consent": {"exportable": False}}
    assert client.refused("remember", record=partial(secret)) == (400, "invalid_record")
    assert client.refused("remember", record=partial("x", **public)) == (400, "consent_violation")
    assert client.refused("remember", record=foreign() | {"kind": "working"}) == (400, "signature_invalid")
    assert client.refused("remember", record=partial("x", ump="2.0")) == (400, "unsupported")
    assert client.refused("recall", query=" ") == (400, "invalid_record")
    assert client.refused("get", id="urn:ump:nothing") == client.refused("nothing") == (404, "not_found")
    assert client.send("recall", b"{").json["error"]["code"] == "invalid_record"
    assert served.request("GET", "/ump/memory/urn:ump:nothing").json["error"]["code"] == "unauthorized"


def in_process(service):
    """Return a client of a server that runs in this process, with a token."""
    import httpx2

    headers = {"Authorization": f"Bearer {service.tokens.lend('ann', 'write', 1)}"}
    transport = httpx2.ASGITransport(build_app(service, Limits()))
    return httpx2.AsyncClient(transport=transport, base_url="http://localhost", headers=headers)


@pytest.mark.anyio
async def test_a_fault_of_the_root_has_the_same_code_as_over_mcp(root, memory):
    async with in_process(Service(memory)) as client:
        drop(root, "registry/projects.json", "{")
        reply = await client.post("/ump/remember", json=partial("x"))
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "internal")


@pytest.mark.anyio
async def test_streams_that_open_at_the_same_time_count_against_their_token(memory):
    service = Service(memory)
    service.is_stopping = True  # so each ends after its first look
    async with in_process(service) as client:
        replies = await asyncio.gather(*(client.get("/ump/subscribe") for _ in range(20)))
    assert sorted(reply.status_code for reply in replies) == [200] * 16 + [429] * 4
    assert service.streams.total() == 0


def test_roles_decide_who_changes_who_erases_and_who_sees_what(served, client):
    reader, admin = Client(served, role="read"), Client(served, user="bo", role="admin")
    own_admin = Client(served, role="admin")
    body = {"text": "The door has a code.", "structured": {"door": "4711"}}
    ump_id = client("remember", kind="semantic", body=body, consent={"redact": ["body.structured"]})["id"]
    assert reader("get", id=ump_id)["record"]["body"] == {"text": body["text"]}
    assert own_admin("get", id=ump_id)["record"]["body"] == body
    assert admin.refused("get", id=ump_id) == (404, "not_found")
    for operation in ("remember", "revise", "forget", "feedback"):
        assert reader.refused(operation, id=ump_id) == (403, "forbidden_scope")
    assert client.refused("forget", id=ump_id, hard=True) == (403, "forbidden_scope")
    assert admin("forget", id=ump_id, hard=True) == {"result": "erased"}
    erasure = served.call("audit", admin.token)["events"][-1]
    assert (erasure["outcome"], erasure["user"]) == ("erased", "bo")


def test_a_token_for_one_project_reaches_no_other(served, client):
    shop = Client(served, projects=["shop"])
    with shop.subscribed() as news:
        theirs = client("remember", **partial("The lab's centrifuge.", scope={"project": "lab"}))["id"]
        everyones = client("remember", **partial("Everyone's centrifuge."))["id"]
        ours = shop("remember", **partial("The shop's centrifuge.", scope={"project": "shop"}))["id"]
        assert {next(news)["id"], next(news)["id"]} == {everyones, ours}
    assert {result["record"]["id"] for result in shop("recall", query="centrifuge")["results"]} == {
        everyones,
        ours,
    }
    change = {"patch": {"body": {"text": "Mine."}}, "outcome": "followed"}
    for operation in ("get", "revise", "forget", "feedback"):
        assert shop.refused(operation, id=theirs, **change) == (404, "not_found")
    for operation in ("revise", "forget"):
        assert shop.refused(operation, id=everyones, **change) == (403, "forbidden_scope")
    for scope in ({"project": "lab"}, {"project": "unregistered"}):
        assert shop.refused("recall", query="centrifuge", scope=scope) == (403, "forbidden_scope")
        assert shop.refused("remember", **partial("x", scope=scope)) == (403, "forbidden_scope")
    assert served.request("GET", "/ump/subscribe?project=lab", shop.token).status == 403
    assert shop.refused("remember", **partial("x", id=theirs, scope={"project": "shop"}))[0] == 400
    shop("remember", **partial("x", supersedes=[theirs, everyones], scope={"project": "shop"}))
    assert len(client("recall", query="centrifuge")["results"]) == 3


def test_a_stream_shows_what_the_command_line_did_until_its_token_is_revoked(served):
    listener, uams = Client(served, user="listener", role="read"), Cli(served.root)
    with listener.subscribed("?project=shop") as news:
        ump_id = Client(served)("remember", **partial("Overheard afar."))["id"]
        uams("write", "--title", "Till", "--body", "收银台换了。", "--project-id", "shop")
        event = next(news)
        assert (event["type"], event["record"]["body"]["text"]) == ("created", "收银台换了。")
        assert signing.verifies(event["record"])
        served.tokens.revoke(None, "listener")
        Client(served)("forget", id=event["id"])
        assert list(news) == []
    found = uams("search", "overheard")
    assert (bodies(found), found["entries"][0]["externalId"]) == (["Overheard afar."], ump_id)


def test_a_stream_ends_when_its_token_expires(served):
    for seconds in (1, 4, 16, 64):  # on a slow machine it may expire before the stream opens
        with suppress(PermissionError), Client(served, days=seconds / 86_400).subscribed() as news:
            assert list(news) == []
            return
    pytest.fail("no stream opened")
