"""A root may come from anyone. Whatever its files say, no command fails, leaves it or drives the terminal."""

import json
import os
import re

import pytest
from support import drop, json_lines, snapshot
from support_inprocess import in_process

from uams_hybrid import Memory
from uams_hybrid.cli import commands
from uams_hybrid.errors import UamsError
from uams_hybrid.store import places
from uams_hybrid.store.root import copy_name

CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
TRAP = "t\x1b[2J\x07\x9b\u202e\u2066\x08x"
UP = "../" * 6 + "x"
TEXT_KEYS = (
    *(
        "title",
        "subject",
        "source",
        "tags",
        "supersedes",
        "compatibleWith",
        "forkOf",
        "aliases",
        "aiIdentity",
    ),
    *("externalId", "session", "ump", "taskType", "owner", "note", "confidence", "formerPath"),
)
TIME_KEYS = ("createdAt", "updatedAt")
# They show nothing that a root holds, or never end.
NOT_RUN = {
    "install",
    "uninstall",
    "completion",
    "mcp",
    "serve",
    "ui",
    "hook",
    "init",
    "eval",
    "join",
    "leave",
    "pause",
    "resume",
}


@pytest.fixture
def world(tmp_path):
    """All that a path with a few ../ in it could reach."""
    return tmp_path.resolve() / "world"


@pytest.fixture
def root(world, home):
    path = world / "a/b/c/d/e/f/root"
    Memory.init(path)
    with Memory.open(path) as memory:
        memory.register_project(home, project_id="p")
    return path


def outside(world, root):
    return {path: data for path, data in snapshot(world).items() if root not in (world / path).parents}


def plant(root, fields, id_start, name=""):
    """Put one file of each kind into the root, and return their ids."""
    texts = {
        "memory/projects/p/active/entries/a": "The staging port is 8443.",
        "memory/projects/p/active/entries/b": "The staging port is 9000.",
        "tasks/projects/p/active/task": "Move staging.",
        "sessions/projects/p/active/talk": "user: always use the staging port",
        "sessions/projects/p/active/handoff": "## Goal\n- staging",
        "memory/global/wish": "Always deploy to staging first.",
        "kb/docs/doc": "# Staging",
        f"kb/k{name}/doc": "Staging",
        "trash/global/gone": "",
    }
    ids = [f"{id_start}{number}-abcdefgh" for number in range(len(texts))]
    for entry_id, (path, text) in zip(ids, texts.items(), strict=True):
        kind = {"handoff": "handoff", "wish": "preference"}.get(path.rpartition("/")[2], "note")
        head = json.dumps({"createdAt": "2020-01-01", "entryId": entry_id, "memoryType": kind} | fields)
        if path.startswith("sessions"):
            head = f"---\nkind: conversation\n---\n<!-- turn {head} -->"
        else:
            head = f"---\n{head}\n---"
        drop(root, f"{path}{name}.md", f"{head}\n{text} {name}\n")
    drop(root, "kb/docs/about.txt", f"About {name}")
    event = dict.fromkeys(("aiIdentity", "user", "operation", "reason", "projectId"), name)
    drop(root, "audit/events/old.jsonl", json.dumps(event | {"entryId": ids[0]}) + "\n")
    registry = json.loads((root / "registry/projects.json").read_bytes())
    registry["projects"].append({"projectId": f"q{name}", "normalizedProjectPath": f"/{name}"})
    drop(root, "registry/projects.json", json.dumps(registry))
    return ids


def tour(root, ids):
    a, b, task, turn, *_, gone = ids
    reads = [
        *(["search", "staging port", *more] for more in ([], ["--detail", "detail"], ["--kb", "docs"])),
        *(["get", a], ["list", "--include-chatter"], ["read"], ["chat", "what is the staging port"]),
        *(["brief"], ["task", "list"], ["conflicts"], ["origin", a], ["history", a], ["audit"], ["export"]),
        *(
            ["stats"],
            ["rules"],
            ["timeline", "--all-projects"],
            ["sessions", "--all-projects"],
            ["told"],
            ["trash"],
            ["status"],
            ["health"],
            ["discover"],
            ["index"],
            ["doctor"],
            ["decay"],
            ["token", "list"],
        ),
        *(["kb", "list"], ["kb", "list-file", "docs"], ["extract", f"Always use {TRAP} tabs."]),
        *(["delete", "--project-id", "p"], ["import", root / "out.jsonl", "--dry-run"]),
    ]
    changes = [
        *(["export", root / name] for name in ("out.jsonl", "out.ump.json", "out.ump.md")),
        *(["import", root / "out.jsonl"], ["feedback", a, "--outcome", "followed"], ["pin", turn]),
        ["move", b, "--global"],
        *(["pin", a], ["unpin", a], ["task", "claim", task, "--force"], ["task", "done", task, "--force"]),
        *(["add", "The staging port is 1."], ["write", "--title", TRAP, "--body", "The staging port is 2."]),
        *(["handoff", "--goal", TRAP], ["decay", "--apply"], ["resolve", a, b, "--both"]),
        *(["archive", "--entry-id", b], ["restore", b], ["delete", a], ["restore", a], ["restore", gone]),
        *(["delete", turn, "--hard"], ["register-project", "--project-path", f"/{TRAP}"], ["sync"]),
        ["merge-projects", "p", f"/{TRAP}"],
        ["correct", a, "--body", "The staging port is 3."],
    ]
    return reads, changes


def test_the_tour_has_every_command(root):
    toured = {command[0] for part in tour(root, "abcde") for command in part}
    assert toured | NOT_RUN >= set(commands.uams.list_commands(None))


@pytest.mark.slow
@pytest.mark.parametrize("output_format", ["text", "json", "agent"])
def test_no_stored_field_drives_the_terminal(root, output_format):
    name = re.sub(r"[\0-\x1f]", "", TRAP) if os.name == "nt" else TRAP  # Windows allows only the others
    ids = plant(root, dict.fromkeys(TEXT_KEYS, f"{TRAP}\r"), TRAP, name)
    reads, changes = tour(root, ids)
    spelled_out = 0
    for command in (*changes[:1], *reads, *changes):
        _, stdout, stderr = in_process(root, *command, "--format", output_format)
        assert not CONTROLS.search(stdout + stderr), command
        spelled_out += "\\u001b" in stdout
    assert spelled_out > 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "id_start"),
    [
        (dict.fromkeys(TEXT_KEYS, UP), UP),
        (dict.fromkeys(TEXT_KEYS, "a\0b\n\ud800"), "C:\\"),
        (dict.fromkeys(TIME_KEYS, "0001-01-01T00:00:00+14:00"), "a"),
        (dict.fromkeys((*TIME_KEYS, "validUntil", "leaseUntil"), "9999-12-31T23:59:59-12:00"), "a"),
    ],
    ids=["paths", "not text", "first day", "last day"],
)
def test_no_stored_field_fails_a_command_or_leads_outside(world, root, fields, id_start):
    before = outside(world, root)
    reads, changes = tour(root, plant(root, fields, id_start))
    codes = [in_process(root, *command, "--format", "text").code for command in (*reads, *changes)]
    assert codes.count(0) > 40
    assert outside(world, root) == before


@pytest.mark.slow
def test_no_id_or_name_that_is_given_leads_outside(world, root, home):
    secret = drop(world, "a/b/c/d/e/f/x.md", "canary feather")
    document = drop(home, "doc.md", "text")
    in_process(root, "kb", "create", "docs")
    before = outside(world, root)
    for name in ("..", "../../../x.md", str(secret), UP, "..\\x"):
        record = {"ump": "1.0", "id": f"urn:ump:{name}", "kind": "semantic", "body": {"text": name}}
        exported = {"version": 1, "path": f"memory/{name}.md", "frontMatter": ""}
        sources = {
            "lines.jsonl": [{"id": name, "text": name, "session": name, "title": name}],
            "record.ump.json": [record | {"scope": {"owner": name, "project": name}}],
            "export.jsonl": [
                {"uams": {"version": 1, "projectId": name, "folders": ["/a/b"]}},
                {"id": name, "text": "a", "uams": exported},
                {"id": name, "text": "b", "uams": exported | {"path": f"{name}.md"}},
                {"uams": {"version": 1, "path": f"kb/{name}.md", "content": "c"}},
            ],
        }
        for command in (
            *(
                ["import", json_lines(home / file, lines), "--source", name]
                for file, lines in sources.items()
            ),
            *([verb, name] for verb in ("get", "delete", "restore", "history", "pin")),
            *(["kb", verb, name] for verb in ("create", "list-file", "restore")),
            *(["kb", verb, "docs", name] for verb in ("get-file", "delete-file", "restore")),
            *(["kb", "remove", name, "--hard", "--yes"], ["kb", "add-file", name, document]),
            *(["kb", "add-file", "docs", document, "--name", name], ["search", "canary", "--kb", name]),
            *(["task", "add", name, "--type", name], ["task", "claim", name]),
            *(["token", "create", "--user", name, "--project", name], ["token", "revoke", name]),
            ["register-project", "--project-path", home / "other", "--project-id", name],
            ["write", "--title", name, "--body", name, "--subject", name, "--user-id", name],
            ["handoff", "--goal", name, "--ai-identity", name],
        ):
            assert "feather" not in in_process(root, *command).stdout, command
        with Memory.open(root) as memory:
            assert memory.capture(name, [{"role": "user", "text": "hello"}]).captured == 1
    assert outside(world, root) == before


@pytest.mark.parametrize("project_id", [UP, "a/../../../../x", "..\\..\\x"])
def test_a_project_of_a_cloned_registry_cannot_lead_outside(world, root, home, project_id):
    record = {"projectId": project_id, "normalizedProjectPath": home.resolve().as_posix()}
    drop(root, "registry/projects.json", json.dumps({"projects": [record]}))
    before = outside(world, root)
    for command in (["add", "We use Go."], ["task", "add", "Go"], ["handoff", "--goal", "Go"]):
        assert "cannot be a folder" in in_process(root, *command).stderr
    in_process(root, "import", drop(home, "CLAUDE.md", "# Rules\nUse tabs."))
    with Memory.open(root) as memory, pytest.raises(UamsError, match="cannot be a folder"):
        memory.capture("s", [{"role": "user", "text": "hello"}], project_path=home)
    assert outside(world, root) == before


def test_a_log_or_lock_that_is_a_link_is_not_written_through(world, root):
    entry_id = json.loads(in_process(root, "write", "--title", "T", "--body", "one").stdout)["entryId"]
    profile = drop(world, "profile", "# mine\n")
    (root / "usage").mkdir(exist_ok=True)
    for log in (*root.glob("audit/events/*"), root / f"usage/used-{copy_name(root)}.tsv"):
        log.unlink(missing_ok=True)
        log.symlink_to(profile)
    for endless in ("usage/used-0.tsv", "audit/events/0.jsonl"):
        (root / endless).symlink_to("/dev/zero")
    before = outside(world, root)

    assert "not in the audit log" in in_process(root, "write", "--title", "T", "--body", "two").stdout
    commands = (["get", entry_id], ["search", "one"], ["audit"])
    assert [in_process(root, *command).code for command in commands] == [0, 0, 0]
    (root / ".locks/write.lock").unlink()
    (root / ".locks/write.lock").symlink_to(world / "new")
    assert in_process(root, "write", "--title", "T", "--body", "three").code == 2
    assert outside(world, root) == before


@pytest.mark.parametrize("name_file", [places.file_name, places.kit_file_name])
@pytest.mark.parametrize("text", [UP, "/etc/x", "C:\\x", "nul", "a\0b", "é" * 500])
def test_a_file_name_is_one_portable_name(name_file, text):
    name = name_file(text, text)
    assert re.fullmatch(r"[\w-]+\.md", name)
    assert len(name.encode()) <= 255


def test_a_link_in_the_trash_is_not_shown_as_a_deleted_memory(memory, tmp_path):
    entry_id = memory.write("Port", "port 80").entry_id
    memory.delete(entry_id)
    (remains,) = memory.root.glob("trash/**/*.deleted")
    remains.unlink()
    remains.symlink_to(drop(tmp_path, "diary.md", "Nobody else may read this."))
    assert memory.trash().deleted == ()
    assert "Nobody else" not in str(memory.history(entry_id))
