"""What the tools make of their arguments, without a server."""

import json

import pytest

from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.mcp.server import build_server
from uams_hybrid.mcp.tools import TOOLS
from uams_hybrid.mcp.ump_tools import UMP_TOOLS


def called(memory, name, folder=None, **arguments):
    (tool,) = (tool for tool in TOOLS if tool.name == f"uams_{name}")
    return json.loads(tool.run(memory, arguments | {"detail": "detail"}, folder))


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


def test_an_unknown_argument_is_named_and_nothing_is_done(memory):
    old = memory.write("Port", "port 8080").entry_id
    with pytest.raises(InvalidInputError, match=r"no argument 'supersede' \(did you mean supersedes\?\)"):
        called(memory, "write", title="Port", body="port 9090", supersede=old)
    assert memory.list().total == 1
    for tool in TOOLS:
        with pytest.raises(InvalidInputError, match="no argument 'colour'"):
            tool.run(memory, {"colour": "red"})


def test_what_agents_and_clients_add_to_every_call_is_taken(memory, tmp_path):
    entry_id = memory.write("Port", "port 8080").entry_id
    added = {"project_path": str(tmp_path), "ai_identity": "kiro", "wait_for_previous": True}
    assert called(memory, "get", id=entry_id, **added) == memory.get(entry_id).to_json()


def test_an_argument_that_a_call_cannot_use_is_named(memory):
    task_id = memory.tasks.add("Ship it").task.entry_id
    done = called(memory, "task", action="done", id=task_id, title="Shipped", lease=60, body="")
    assert done["warnings"] == ["`title` does not apply to this call, and had no effect"]
    (recall,) = (tool for tool in UMP_TOOLS if tool.name == "ump_recall")
    assert "'since'" in json.loads(recall.run(memory, {"query": "ship", "since": "2026"}))["warnings"][0]


@pytest.mark.parametrize("scope", [None, "project"])
def test_a_correction_goes_to_the_project_of_what_it_corrects(memory, tmp_path, scope):
    memory.register_project(tmp_path, project_id="shop")
    old = memory.write("Port", "port 8080", project_id="shop").entry_id
    new = called(memory, "write", title="Port", body="port 9090", supersedes=old[:13], scope=scope)
    assert (new["resolvedProjectId"], new["entry"]["supersedes"]) == ("shop", [old])


def test_a_correction_in_the_wrong_scope_is_refused_in_the_tools_own_terms(memory, tmp_path):
    memory.register_project(tmp_path, project_id="shop")
    old = memory.write("Port", "port 8080", project_id="shop").entry_id
    (write,) = (tool for tool in TOOLS if tool.name == "uams_write")
    with pytest.raises(RuleError) as refused:
        write.run(memory, {"title": "Port", "body": "port 9090", "supersedes": old, "scope": "global"})
    assert write.refusal(refused.value).endswith("write with no `scope` and no `project_path`")


def test_a_bare_record_stays_in_the_agents_project_too(memory, tmp_path):
    memory.register_project(tmp_path, project_id="shop")
    (remember,) = (tool for tool in UMP_TOOLS if tool.name == "ump_remember")
    remember.run(memory, {"kind": "semantic", "body": {"text": "The till is blue."}}, str(tmp_path))
    assert [hit.project_id for hit in memory.search("till", project_id="shop")] == ["shop"]
