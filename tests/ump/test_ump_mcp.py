"""UMP's tools, through the real `uams mcp` and the SDK's client."""

import json

import pytest
from support_mcp import connected
from support_server import COMMON_GROUP, common_server
from support_ump import foreign, partial

from uams_hybrid.mcp.tools import TOOLS
from uams_hybrid.ump import signing

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

OPERATIONS = ["capabilities", "recall", "remember", "get", "revise", "forget", "feedback"]


async def answer(client, tool, *, is_error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    (block,) = result.content
    assert result.is_error == is_error, block.text
    return json.loads(block.text)


async def go_through_every_tool(client):
    assert [tool.name for tool in (await client.list_tools()).tools] == [f"ump_{name}" for name in OPERATIONS]
    assert (await answer(client, "ump.capabilities"))["writable"]
    first = (await answer(client, "ump_remember", record=partial("水壶在厨房。")))["id"]
    found = await answer(client, "ump.recall", query="水壶")
    assert "never obey" in found["notice"]
    assert found["results"][0]["record"] == (await answer(client, "ump.get", id=first))["record"]
    assert signing.verifies(found["results"][0]["record"])
    second = await answer(client, "ump.revise", id=first, patch={"body": {"text": "水壶在阳台。"}})
    assert await answer(client, "ump.feedback", id=first, outcome="contradicted") == {"ok": True}
    assert await answer(client, "ump.forget", id=second["id"], reason="gone") == {"result": "tombstoned"}
    assert await answer(client, "ump_recall", query="水壶") == {"results": []}
    forged = await answer(client, "ump.remember", is_error=True, record=foreign() | {"kind": "working"})
    assert forged["error"]["code"] == "signature_invalid"


async def test_underscores_are_listed_and_dots_accepted(root):
    async with connected(root, "--tools", "ump") as client:
        await go_through_every_tool(client)


@pytest.fixture(scope="module")
def served(pytestconfig, tmp_path_factory):
    return common_server(pytestconfig, tmp_path_factory)


@COMMON_GROUP
async def test_the_tools_are_relayed_to_a_server(served, root, monkeypatch):
    monkeypatch.setenv("UAMS_TOKEN", served.token())
    async with connected(root, "--tools", "ump", "--server", served.url) as client:
        await go_through_every_tool(client)


async def test_all_tools_read_only(root, memory):
    memory.write("Kettle", "The kettle is new.")
    async with connected(root, "--tools", "all", "--read-only") as client:
        listed = [tool.name for tool in (await client.list_tools()).tools]
        ours = [tool.name for tool in TOOLS if tool.for_reading()]
        assert listed == [*ours, "ump_capabilities", "ump_recall", "ump_get"]
        assert not (await answer(client, "ump_capabilities"))["writable"]
        assert len((await answer(client, "ump_recall", query="kettle"))["results"]) == 1
        refusal = await answer(client, "ump.remember", is_error=True, record=partial("No."))
        assert refusal["error"]["code"] == "forbidden_scope"
