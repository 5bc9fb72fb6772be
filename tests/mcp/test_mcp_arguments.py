"""What the tools make of their arguments, without a server."""

import json

from uams_hybrid.mcp.server import build_server
from uams_hybrid.mcp.tools import TOOLS


def called(memory, name, folder=None, **arguments):
    (tool,) = (tool for tool in TOOLS if tool.name == f"uams_{name}")
    return json.loads(tool.run(memory, arguments, folder))


def test_a_global_write_stays_out_of_the_agents_project_however_the_scope_is_spelled(memory, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    saved = [
        called(memory, "write", str(folder), title="T", body=f"Scope {scope}.", scope=scope)
        for scope in ("global", "Global", None)
    ]
    assert [one["targetLayer"] for one in saved] == ["global", "global", "project-active"]


def test_the_owner_of_a_task_can_renew_its_lease(memory):
    task_id = memory.tasks.add("Ship it").task.entry_id
    first = called(memory, "task", action="claim", id=task_id, lease=5)["task"]
    renewed = called(memory, "task", action="renew", id=task_id, lease=60)["task"]
    assert renewed["leaseUntil"] > first["leaseUntil"]


def test_a_read_only_server_does_not_tell_the_agent_to_write(memory):
    told = [build_server(memory, read_only=read_only).instructions for read_only in (False, True)]
    assert ["uams_write" in text for text in told] == [True, False]
