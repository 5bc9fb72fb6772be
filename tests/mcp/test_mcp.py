"""The MCP server as a real process, with the SDK's client and with raw bytes."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import jsonschema
import pytest
from mcp import Client, MCPError
from support import Cli, bodies, drop, snapshot
from support_inprocess import uams as uams
from support_mcp import call, connected, refusal
from support_windows import delete_index

from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.mcp import READ_ONLY_TOOLS
from uams_hybrid.mcp.server import build_server
from uams_hybrid.mcp.tools import TOOLS
from uams_hybrid.store import usage

pytestmark = [pytest.mark.slow, pytest.mark.anyio]


async def test_the_tools_do_what_the_commands_do(root, uams, tmp_path):
    async with connected(root) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        hinted = {
            hint: {name for name, tool in tools.items() if getattr(tool.annotations, f"{hint}_hint")}
            for hint in ("read_only", "idempotent", "destructive")
        }
        assert hinted["read_only"] == set(READ_ONLY_TOOLS)
        assert hinted["idempotent"] - hinted["read_only"] == {
            "uams_write",
            "uams_handoff",
            "uams_rules",
            "uams_move",
        }
        assert hinted["destructive"] == {"uams_rules"}
        assert all(tool.meta == {"anthropic/alwaysLoad": True} for tool in tools.values())
        assert 0 < len(client.instructions) <= 512

        saved = await call(client, "write", title="周会", body="-周会改到周三", subject="")
        entry = saved["entry"]
        assert (entry["memoryType"], entry["confidence"], entry["aiIdentity"]) == (
            "note",
            "tentative",
            "codex",
        )
        assert await call(client, "search", query="周会是哪天") == uams("search", "周会是哪天")
        assert await call(client, "get", id=saved["entryId"][:8]) == entry
        assert await call(client, "discover") == uams("discover")
        assert await call(client, "status", ai_identity="kiro") == uams("status", "--ai-identity", "kiro")

        shop = str(tmp_path)
        unregistered = await call(client, "search", query="周会", project_path=shop)
        assert (unregistered["count"], len(unregistered["warnings"])) == (1, 1)
        decision = {"title": "DB", "type": "decision", "subject": "db", "project_path": shop}
        first = await call(client, "write", body="orders in SQLite", **decision)
        assert first["resolvedProjectId"] == uams("status")["registeredProjects"][0]["projectId"]
        assert first["entryId"] in await refusal(client, "write", body="orders in MySQL", **decision)
        await call(client, "write", body="orders in MySQL", supersedes=first["entryId"], **decision)
        assert bodies(await call(client, "search", query="orders", project_path=shop)) == ["orders in MySQL"]
        assert bodies(await call(client, "search", query="orders")) == []

        assert "needs id" in await refusal(client, "get")
        assert "integer" in await refusal(client, "search", query="x", limit="many")
        assert "credential" in await refusal(client, "write", title="T", body="password: not-a-real-one")
        with pytest.raises(MCPError):
            await client.call_tool("uams_read", {})


async def test_feedback_and_conflicts(root, memory):
    ids = [memory.write("Port", f"The API listens on port {port}.").entry_id for port in (8080, 9090)]
    async with Client(build_server(memory, read_only=False)) as client:
        assert await call(client, "conflicts") == memory.conflicts().to_json()
        assert (await call(client, "conflicts"))["count"] == 1
        assert (await call(client, "conflicts", entry_ids=ids, keep=ids[1]))["outcome"] == "kept"
        assert (await call(client, "conflicts"))["count"] == 0
        await call(client, "get", id=ids[1])
        await call(client, "feedback", id=ids[1])
    assert usage.read(root)[ids[1]].weight == 3


async def test_a_running_server_sees_every_change_at_once(root, uams):
    async with connected(root) as client:
        assert (await call(client, "search", query="port"))["count"] == 0
        file = Path(uams("write", "--title", "Port", "--body", "port 8080")["entry"]["path"])
        assert bodies(await call(client, "search", query="port")) == ["port 8080"]

        before = file.stat()
        file.write_bytes(file.read_bytes().replace(b"port 8080", b"port 9090"))
        if os.name != "nt":  # only the ctime of POSIX tells of an edit that keeps both size and time
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert bodies(await call(client, "search", query="9090")) == ["port 9090"]

        uams("index", "--rebuild")
        file.unlink()
        assert (await call(client, "search", query="port"))["count"] == 0
        delete_index(root)
        await call(client, "write", title="Port", body="port 7070")
        assert (
            bodies(uams("search", "port"))
            == bodies(await call(client, "search", query="port"))
            == ["port 7070"]
        )


async def test_a_read_only_server_offers_and_does_no_writing(root, memory):
    memory.write("Port", "port 8080")
    before = snapshot(root / "memory"), snapshot(root / "audit")
    async with connected(root, "--read-only") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys().isdisjoint({"uams_write", "uams_feedback"})
        assert all(tool.annotations.read_only_hint for tool in tools.values())
        assert "keep" not in tools["uams_conflicts"].input_schema["properties"]
        assert "read-only" in await refusal(client, "conflicts", entry_ids=["a", "b"], both=True)
        assert "read-only" in await refusal(client, "write", title="T", body="B")
        assert bodies(await call(client, "search", query="port")) == ["port 8080"]
    assert (snapshot(root / "memory"), snapshot(root / "audit")) == before


@pytest.mark.parametrize("code_page", ["gbk", "cp1252"])
def test_raw_utf8_round_trips_whatever_the_code_page(root, code_page):
    text = "𠮷野家 🚀 café"
    server = subprocess.Popen(
        [*Cli(root).command, "mcp"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": code_page},
    )

    def send(**message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"] if "id" in message else None

    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    assert send(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "uams-memory"
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params={"name": "uams_write", "arguments": {"title": text, "body": text}})
    found = send(id=3, method="tools/call", params={"name": "uams_search", "arguments": {"query": "𠮷野家"}})
    assert f"\n| {text}\n" in found["content"][0]["text"]
    server.stdin.close()
    assert server.wait(60) == 0


@pytest.mark.skipif(
    os.name == "nt" or signal.getsignal(signal.SIGINT) == signal.SIG_IGN, reason="sends SIGINT"
)
def test_ctrl_c_ends_a_server_that_waits_for_input(root):
    with subprocess.Popen(
        [*Cli(root).command, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == -signal.SIGINT


def taken(tool, arguments):
    return {name: value for name, value in arguments.items() if name in tool.properties}


def test_every_choice_that_a_schema_offers_is_accepted(memory, tmp_path):
    memory.register_project(tmp_path)
    common = {"query": "x", "title": "T", "source": "s", "project_path": str(tmp_path), "as_of": "2030-01-01"}
    common["id"] = memory.write("T", "B").entry_id
    for tool in TOOLS:
        jsonschema.Draft202012Validator.check_schema(tool.schema)
        for name, schema in tool.properties.items():
            for choice in schema.get("enum", ()):
                given = taken(tool, common | {"body": choice, "subject": choice}) | {name: choice}
                if name == "action":
                    given |= {"id": memory.tasks.add(choice).task.entry_id, "note": "why"}
                assert tool.run(memory, given)
            if "enum" in schema:
                with pytest.raises(InvalidInputError, match=schema["enum"][0]):
                    tool.run(memory, taken(tool, common | {"body": "B", name: "convention"}))


def test_refusals_and_warnings_name_the_callers_own_arguments(memory, tmp_path):
    tools = {tool.name.removeprefix("uams_"): tool for tool in TOOLS}

    def told(name, **given):
        with pytest.raises(UamsError) as refused:
            tools[name].run(memory, given)
        return tools[name].refusal(refused.value), str(refused.value), refused.value.message

    agent, program, person = told("write", title="T", body="B", valid_until="soon")
    assert ("`valid_until`" in agent, "`valid_until`" in program, "--valid-until" in person) == (True,) * 3
    with pytest.raises(UamsError, match="'--title' is not a type"):
        memory.write("T", "B", memory_type="--title")
    assert "did you mean decision?" in told("write", title="T", body="B", type="decison")[0]
    assert "uams_search" in told("get", id=memory.write("T", "B").entry_id + "0")[0]

    task = memory.tasks.claim(memory.tasks.add("Fix it").task.entry_id).task.entry_id
    assert "add `action` renew" in told("task", action="claim", id=task)[0]
    agent, program, _ = told("task", action="done", id=task, ai_identity="codex")
    assert agent.endswith("(only the `uams` command has --force)")
    assert program.endswith("add `force`")

    memory.register_project(tmp_path)
    found = tools["search"].run(memory, {"query": "x", "scope": "global", "project_path": str(tmp_path)})
    assert "use `scope` project-active" in found


def test_an_agent_can_pass_on_the_ids_that_a_refusal_names(root, memory):
    (write,) = (tool for tool in TOOLS if tool.name == "uams_write")
    for name in ("SQLite", "MySQL"):
        drop(root, f"memory/{name}.md", f"---\ntype: decision\nsubject: db\n---\nOrders are in {name}.")
    decision = {"title": "DB", "body": "Orders are in PostgreSQL.", "type": "decision", "subject": "db"}
    with pytest.raises(UamsError) as refused:
        write.run(memory, decision)
    (ids,) = re.findall(r"`supersedes` ([\w,-]+)", write.refusal(refused.value))
    assert (
        len(
            json.loads(write.run(memory, decision | {"supersedes": ids, "detail": "detail"}))["entry"][
                "supersedes"
            ]
        )
        == 2
    )
