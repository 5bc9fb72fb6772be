"""Every route and every tool, with each kind of bad token. The lists are the server's own tables."""

import json
import re
from itertools import count

import pytest
from support import snapshot
from support_server import api_arguments, serving

from uams_hybrid import Memory
from uams_hybrid.mcp.server import TOOL_SETS
from uams_hybrid.server.routes import PUBLIC, ROUTES
from uams_hybrid.server.tokens import Tokens
from uams_hybrid.times import utc_now
from uams_hybrid.ump import signing
from uams_hybrid.ump.signing import Key, owner_key

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("server-tokens")]

SECRET = "zanzibar"
ACCEPTED = {"Accept": "application/json, text/event-stream"}
TOOLS = {tool.name: tool for tool in TOOL_SETS["all"] if not tool.is_local}
DOORS = [route.path for route in ROUTES if route.path not in PUBLIC and route.path != "/mcp"] + list(TOOLS)
# They are about the whole root, or change what is global.
NOT_FOR_ONE_PROJECT = {"decay", "health", "index", "kb.create", "kb.remove", "kb.delete_file", "kb.restore"}


class Team:
    """A server whose project `vault` holds the secret, and requests that aim at it."""

    def __init__(self, served, memory, key):
        self.served, self.memory, self.key = served, memory, key
        self.member = served.token("vera", "admin", ["vault"])
        self._numbers = count()
        self.made = {}

    def target(self, kind):
        """Return the id of something in `vault`; a new one once `made` is cleared."""
        if kind not in self.made:
            text = f"The {SECRET} plan, part {next(self._numbers)}."
            if kind == "task":
                self.made[kind] = self.memory.tasks.add(text, project_id="vault").task.entry_id
            elif kind == "record":
                request = {"kind": "semantic", "body": {"text": text}, "scope": {"project": "vault"}}
                request["scope"]["visibility"] = "shared"
                self.made[kind] = self.served.call("ump.remember", self.member, request=request)["id"]
            else:
                self.made[kind] = self.memory.write("Plan", text, project_id="vault").entry_id
                if kind == "deleted":
                    self.memory.delete(self.made[kind])
        return self.made[kind]

    def request(self, door):
        """Return the verb, path and body of a sound request for a route or a tool."""
        if door in TOOLS:
            call = {"name": door, "arguments": self._for_tool(door)}
            return (
                "POST",
                "/mcp?tools=all",
                {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            )
        if door.startswith("/api/"):
            return "POST", door, self._for_method(door.removeprefix("/api/"))
        if door == "/ump/memory/{id}":
            return "GET", door.format(id=self.target("record")), None
        if door == "/ump/subscribe":
            return "GET", f"{door}?project=vault", None
        return "POST", door, self._for_ump(door.removeprefix("/ump/"))

    def ask(self, door, token):
        verb, path, body = self.request(door)
        reply = self.served.request(verb, path, token, body, ACCEPTED)
        is_done = reply.status == 200 and not (door in TOOLS and reply.json["result"]["isError"])
        return reply, is_done

    def _for_method(self, name):
        if name.startswith("ump."):
            return {"request": self._for_ump(name[4:])} if api_arguments(name) else {}
        if name.startswith("kb."):
            named = {"name": "handbook", "kb": "handbook", "file": "rules.md"}
            return {
                key: named[key]
                for key, one in api_arguments(name).items()
                if one.name in ("name", "kb", "file")
            }
        values = self._texts() | {"project_id": "vault", "session": "one", "triggers": ["0123abcd"]}
        values["kind"] = "conflicts"
        values["turns"] = [{"role": "user", "text": "Hello there."}]
        arguments = {key: values[key] for key in api_arguments(name) if key in values}
        if name == "told":
            line = {
                "session": "one",
                "kind": "brief",
                "memory": "",
                "folder": "",
                "time": "2026-05-08T06:30:00Z",
            }
            return {"record": [line | {"ids": self.target("entry")}]}
        if name == "resolve":
            return {"entry_ids": [self.target("entry"), self.target("other")], "both": True}
        if name == "delete":
            return {"entry_ids": [self.target("entry")]}
        kinds = {"entry_id": "entry", "task_id": "task", "name": "deleted"}
        return arguments | {key: self.target(kinds[key]) for key in api_arguments(name) if key in kinds}

    def _for_tool(self, name):
        if name.startswith("ump_"):
            return self._for_ump(name[4:])
        if name == "uams_task":
            return {"action": "claim", "id": self.target("task")}
        if name == "uams_move":
            return {"id": self.target("entry"), "scope": "project", "project_path": "vault"}
        values = self._texts() | {"project_path": "vault"}
        arguments = {key: values[key] for key in TOOLS[name].properties if key in values}
        return arguments | ({"id": self.target("entry")} if "id" in TOOLS[name].properties else {})

    def _for_ump(self, operation):
        body, scope = {"text": self._texts()["body"]}, {"project": "vault"}
        if operation in ("capabilities", "recall", "remember"):
            record = {"kind": "semantic", "body": body, "scope": scope}
            return {"recall": {"query": "plan", "scope": scope}, "remember": {"record": record}}.get(
                operation, {}
            )
        rest = {
            "get": {},
            "revise": {"patch": {"body": body}},
            "forget": {},
            "feedback": {"outcome": "followed"},
        }
        return {"id": self.target("record")} | rest[operation]

    def _texts(self):
        said = f"Intrusion number {next(self._numbers)}."
        asking = dict.fromkeys(("query", "question", "prompt"), "What is the plan, in all its parts?")
        return asking | dict.fromkeys(("title", "body", "text", "goal", "note"), said)


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team").resolve()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "APPDATA"):
            patch.setenv(name, str(folder / "config"))
        Memory.init(folder / "root")
        with Memory.open(folder / "root") as memory:
            for name in ("vault", "shop"):
                memory.register_project(folder / name, project_id=name)
            (folder / "rules.md").write_text("Be kind.")
            memory.kb.create("handbook")
            memory.kb.add_file("handbook", folder / "rules.md")
            with serving(folder / "root", "--rate", "10000") as served:
                made = Team(served, memory, owner_key())
                made.elsewhere = Tokens(folder / "another root").create("ann", "admin", None, 1).token
                patch.undo()
                yield made


def bad_token(team, kind):
    good = team.served.tokens.create("mallory", "admin", None, 1)
    assert team.served.call("status", good.token)["user"] == "mallory"
    claims = signing.read(good.token, team.key.did, utc_now())
    if kind == "revoked":
        team.served.tokens.revoke(good.record.token_id)
    return {
        "missing": None,
        "revoked": good.token,
        "expired": team.served.token("mallory", "admin", days=1e-9),
        "signed by another key": signing.issue(Key.from_seed(bytes(32)), claims),
        "never recorded": signing.issue(team.key, claims | {"jti": "0" * 16}),
        "for another root": team.elsewhere,
        "malformed": good.token[:-3],
    }[kind]


def stored(team):
    tops = ("memory", "sessions", "tasks", "trash", "digests", "kb", "registry")
    return {top: snapshot(team.served.root / top) for top in tops}


def with_targets(team):
    team.made.clear()
    for door in DOORS:
        team.request(door)
    return stored(team)


def test_only_the_page_and_the_protocols_discovery_are_public(team):
    page = {path for path in PUBLIC if re.fullmatch(r"/([\w-]+\.(js|css|svg|json))?", path)}
    assert PUBLIC - page == {"/.well-known/ump.json", "/ump/capabilities"}
    team.target("entry")
    for path in PUBLIC:
        reply = team.served.request("GET", path)
        assert reply.status == 200
        assert SECRET not in reply.text


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("missing", "send a token"),
        ("revoked", "was revoked"),
        ("expired", "has expired"),
        ("signed by another key", "not signed by"),
        ("never recorded", "not issued for"),
        ("for another root", "not issued for"),
        ("malformed", "not a token"),
    ],
)
def test_no_route_or_tool_takes_a_bad_token(team, kind, reason):
    token = bad_token(team, kind)
    for door in DOORS:
        reply, _ = team.ask(door, token)
        assert (door, reply.status, reply.json["error"]["code"]) == (door, 401, "unauthorized")
        assert reason in reply.json["error"]["message"]
    assert team.served.request("GET", "/no/such/route", token).status == 401


def test_no_route_or_tool_serves_a_token_for_another_project(team):
    before, token = with_targets(team), team.served.token("mallory", "admin", ["shop"])
    done = set()
    for door in DOORS:
        reply, is_done = team.ask(door, token)
        done |= {door} if is_done else set()
        asked = json.dumps(team.request(door))
        hidden = [SECRET, str(team.served.root), "vera", *team.made.values(), "vault"]
        assert (door, [word for word in hidden if word in reply.text and word not in asked]) == (door, [])
        assert reply.status in (200, 403, 404), (door, reply.text)
    assert stored(team) == before
    # What is left names no project, or answers for one that is unknown with global memories.
    assert done == {
        *(f"/api/{name}" for name in ("status", "discover", "stats", "extract", "ump.capabilities")),
        "/api/projects",
        *(f"/api/kb.{name}" for name in ("list", "list_files", "get_file")),
        *("uams_status", "uams_discover", "uams_search", "uams_brief", "uams_conflicts", "ump_capabilities"),
        *("uams_rules", "uams_timeline"),
        "/api/told",  # it calls a memory that the caller may not see gone
    }


def test_looking_across_projects_or_around_a_turn_stays_within_the_token(team):
    turns = [("user", f"No, keep the {SECRET} plan in plan.py."), ("edit", "plan.py"), ("assistant", "Done.")]
    team.memory.capture("safe", [{"role": role, "text": text} for role, text in turns], project_id="vault")
    wide = {"all_projects": True}
    calls = [
        ("search", wide | {"query": "plan"}),
        ("search", wide | {"file": "plan.py"}),
        ("search", wide),
        ("timeline", wide),
        ("get", {"id": "safe", "around": 2}),
    ]
    team.target("entry")
    for token, may_see in ((team.member, True), (team.served.token("mallory", "admin", ["shop"]), False)):
        for name, arguments in calls:
            call = {"name": f"uams_{name}", "arguments": arguments}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            text = team.served.request("POST", "/mcp", token, body, ACCEPTED).text
            assert (SECRET in text or "vault" in text) == may_see, (call, text)


def test_the_server_has_no_tool_for_the_hooks_of_its_own_machine(team):
    for name in ("uams_pause", "uams_told"):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
        reply = team.served.request("POST", "/mcp", team.member, body, ACCEPTED)
        assert "there is no tool" in reply.json["error"]["message"]


def test_no_route_or_tool_lets_a_reader_change_anything(team):
    before, token = with_targets(team), team.served.token("rita", "read")
    refusals = 0
    for door in DOORS:
        reply, is_done = team.ask(door, token)
        assert is_done or "role" in reply.text, (door, reply.text)
        assert str(team.served.root) not in reply.text, door
        refusals += not is_done
    assert stored(team) == before
    logged = [
        event for event in team.memory.audit(outcome="refused", limit=999).events if event.user == "rita"
    ]
    assert [event.reason for event in logged] == ["forbidden"] * refusals
    assert {"write", "delete", "task-claim", "kb-delete-file"} <= {event.operation for event in logged}


def test_the_same_requests_work_with_a_token_for_that_project(team):
    """Otherwise the tests above would prove only that the requests are malformed."""
    refused = set()
    for door in DOORS:
        if re.search("archive|correct|resolve|delete|forget|revise|claim|block|task$", door):
            team.made.clear()
        reply, is_done = team.ask(door, team.member)
        assert door != "/api/told" or SECRET in reply.text
        refused |= set() if is_done else {(door, reply.status)}
        assert str(team.served.root) not in reply.text, door
        if re.search("archive|correct|/delete|forget|revise|claim", door):
            team.made.clear()
    assert refused == {(f"/api/{name}", 403) for name in NOT_FOR_ONE_PROJECT}
