"""Replays the recorded output of the UAMS kit 0.2, and names every case where we answer otherwise.

Ranking, wording, the version, extra keys, and ids and times made during a case are not compared.
docs/migration.md tells users about the differences listed here.
"""

import json
import re
import shutil
from contextlib import ExitStack, chdir

import anyio
import pytest
from mcp import Client, MCPError
from support import drop
from support_inprocess import in_process
from support_windows import delete_index, require_posix

from uams_hybrid import Memory
from uams_hybrid.mcp.server import build_server
from uams_hybrid.store import root as root_module

pytestmark = pytest.mark.slow

FINDS_MORE = "search finds what the kit's missed"
PROJECT_COUNTS = "with no --scope, the project is covered too"
ANY_IDENTITY = "any sane identity is accepted"
INDEX_MENDS_ITSELF = "the index is rebuilt when needed"
TENTATIVE = "with no source, an entry is tentative"
TITLE_COUNTS = "the same body under another title is another entry"
MORE_COMMANDS = "there are more commands"
BAD_FILE_STOPS_NOTHING = "one bad file stops nothing"
STAYS_SUPERSEDED = "a superseded entry stays so"
LEADS_TO_SUCCESSOR = "a match on a superseded entry leads to its successor"

DIFFERENCES = {
    "build": {
        "health on a new root": INDEX_MENDS_ITSELF,
        "duplicate body": TITLE_COUNTS,
        "health": TITLE_COUNTS,
    },
    "cli": {
        "discover": MORE_COMMANDS,
        "abbreviated flags": "flags must be spelled out",
        "unknown identity": ANY_IDENTITY,
        "no identity": "the identity is optional",
        "global flag after the command": "both flags work after the command too",
        "read, project given but no scope": PROJECT_COUNTS,
        "read archive, query that should match nothing": "--archive-query filters",
        "read from a subfolder": "a subfolder belongs to its project",
        "search: project given but no scope": PROJECT_COUNTS,
        "search: superseded hidden": LEADS_TO_SUCCESSOR,
        "search: prefix misses": FINDS_MORE,
        "search: word before a full stop misses": FINDS_MORE,
        "search: half of a hyphenated word misses": FINDS_MORE,
        "search: one Chinese character misses": FINDS_MORE,
        "search: Chinese question misses": FINDS_MORE,
        "search: two terms, one absent": FINDS_MORE,
        "search: archive scope": "the archive can be searched",
        "write: title and body only": TENTATIVE,
        "archive by path only": "a path names the project for archive too",
    },
    "mcp": {
        "discover": MORE_COMMANDS,
        "unknown identity": ANY_IDENTITY,
        "search, project but no scope": PROJECT_COUNTS,
        "search ignores limit": "limit is honoured",
        "search, no query": "it lists the memories",
        "search, query starts with a dash": "values are never taken for flags",
        "write, Chinese list body": "values are never taken for flags",
        "write duplicate": TITLE_COUNTS,
        "write, required fields only": TENTATIVE,
        "write unregistered project": "a write registers a new project",
        "write, supersedes as a list": "a list of ids is accepted",
    },
    "scenarios": {
        "expiry without a time zone": "a time without a zone is local",
        "going back to an earlier body": "only a current entry makes a duplicate",
        "archiving the head revives its predecessor": STAYS_SUPERSEDED,
        "archiving the middle revives the first": STAYS_SUPERSEDED,
        "expired successor revives its predecessor": STAYS_SUPERSEDED,
        "credential outside the body": "every field is screened",
        "harmless text taken for a credential": "a reference to a variable passes",
        "other scripts are not indexed": FINDS_MORE,
        "wildcard as an entry id": "an id is no pattern",
        "project id containing a slash": "an id must be one folder name",
        "index folder deleted": INDEX_MENDS_ITSELF,
        "index repair": INDEX_MENDS_ITSELF,
        "plain Markdown among the entries": "any Markdown file is a memory",
        "plain Markdown beside the entries": "any Markdown file is a memory",
        "torn journal line": BAD_FILE_STOPS_NOTHING,
        "hand-edited body": "hand edits show at once",
        "BOM entry file": BAD_FILE_STOPS_NOTHING,
        "schemaVersion 3": BAD_FILE_STOPS_NOTHING,
        "extra identity": MORE_COMMANDS,
        "mistyped root": "a mistyped root is refused",
        "store lock held elsewhere": "a lock time-out is a refusal, not a crash",
    },
}

NOT_COMPARED = ("uamsVersion", "boundary")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Replay:
    def __init__(self, shared, demo):
        self.pristine = shared / "kit" / "root-0.2"
        self.demo = demo
        self.root = demo / "uams-root"
        text = (shared / "kit" / "transcripts.json").read_text("utf-8")
        self.recorded = json.loads(text.replace("/srv/demo", str(demo)))
        self.our_ids = {}
        self.known_ids = {id_ for ids in self.recorded["ids"].values() for id_ in ids.values()}

    def start_afresh(self):
        shutil.rmtree(self.demo, ignore_errors=True)
        for file in filter(lambda path: path.is_file(), self.pristine.rglob("*")):
            content = file.read_bytes().replace(b"/srv/demo", bytes(self.demo))
            drop(self.demo, file.relative_to(self.pristine), content)

    def step_matches(self, step):
        arguments = [self.our_ids.get(argument, argument) for argument in step["argv"]]
        with chdir(self.demo):
            code, stdout, _ = in_process(self.root, *arguments)
        if code != step["exit"] or step["exit"]:
            return (code, stdout) == (step["exit"], "")
        return self.result_matches(json.loads(step["stdout"]), json.loads(stdout), "--limit" in arguments)

    def result_matches(self, kits, ours, is_cut=False):
        if is_cut:
            return len(kits["entries"]) == len(ours["entries"])
        if "query" in kits:
            for result in (kits, ours):
                result["entries"].sort(key=lambda entry: entry["entryId"])
        return self.covers(kits, ours)

    def covers(self, kits, ours):
        """Tell whether our value has all that the kit's has."""
        if isinstance(kits, dict):
            is_old = kits.get("entryId", kits.get("projectId")) in self.known_ids
            skipped = NOT_COMPARED + (() if is_old else ("createdAt", "updatedAt"))
            return all(key in ours and (key in skipped or self.covers(kits[key], ours[key])) for key in kits)
        if isinstance(kits, list):
            return len(kits) == len(ours) and all(map(self.covers, kits, ours))
        if isinstance(kits, str) and isinstance(ours, str):
            kit_id, our_id = UUID.search(kits), UUID.search(ours)
            if kit_id and our_id and kit_id[0] not in self.known_ids:
                return kits.replace(kit_id[0], self.our_ids.setdefault(kit_id[0], our_id[0])) == ours
        return kits == ours

    def set_up(self, name, stack):
        entries = self.recorded["ids"]["entries"]

        def edit(nickname, change):
            (file,) = self.root.rglob(f"{entries[nickname]}--*")
            file.write_bytes(change(file.read_bytes()))

        def tear_journal():
            journal = self.root / "audit" / "recovery-journal.jsonl"
            journal.write_bytes(journal.read_bytes() + b'{"phase": "beg')

        def hold_lock():
            fcntl = pytest.importorskip("fcntl", reason="takes the kit's lock as on POSIX")
            fcntl.flock(stack.enter_context((self.root / "index/.uams-write.lock").open()), fcntl.LOCK_EX)

        def replace(nickname, old, new):
            return lambda: edit(nickname, lambda data: data.replace(old, new))

        def add(path, content):
            return lambda: drop(self.root, path, content)

        {
            "index folder deleted": lambda: delete_index(self.root),
            "index repair": lambda: delete_index(self.root),
            "plain Markdown among the entries": add("memory/global/entries/notes.md", "Notes."),
            "plain Markdown beside the entries": add("memory/global/prefs.md", "zebra"),
            "torn journal line": tear_journal,
            "hand-edited body": lambda: edit("note-en", lambda data: data + b"zebra\n"),
            "CRLF entry file": replace("note-en", b"\n", b"\r\n"),
            "BOM entry file": lambda: edit("note-en", lambda data: b"\xef\xbb\xbf" + data),
            "extra front-matter key": replace("bug", b"{", b'{"author": "claude", '),
            "schemaVersion 3": replace("note-en", b'Version": 2', b'Version": 3'),
            "not authoritative": lambda: shutil.rmtree(self.root / "migration"),
            "extra identity": add("registry/ai-integrations.json", '{"identities": {"cursor": {}}}'),
            "store lock held elsewhere": hold_lock,
        }[name]()


@pytest.fixture
def replay(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(root_module, "_KIT_LOCK_WAIT_SECONDS", 0.1)
    require_posix("the kit's recorded commands have the paths of Linux")
    return Replay(shared, tmp_path.resolve() / "demo")


def test_building_a_root(replay):
    Memory.init(replay.root)
    replay.known_ids = set()
    differing = {step["name"] for step in replay.recorded["build"] if not replay.step_matches(step)}
    assert differing == DIFFERENCES["build"].keys()


def test_commands(replay):
    differing = set()
    for case in replay.recorded["cli"]:
        replay.start_afresh()
        if not replay.step_matches(case):
            differing.add(case["name"])
    assert differing == DIFFERENCES["cli"].keys()


def test_scenarios(replay):
    differing = set()
    for scenario in replay.recorded["scenarios"]:
        replay.start_afresh()
        with ExitStack() as stack:
            if scenario["setup"]:
                replay.set_up(scenario["name"], stack)
            matches = [replay.step_matches(step) for step in scenario["steps"]]
        if not all(matches):
            differing.add(scenario["name"])
    assert differing == DIFFERENCES["scenarios"].keys()


def test_mcp_tool_calls(replay):
    async def matches(case):
        with Memory.open(replay.root, identity="workbuddy") as memory:
            async with Client(build_server(memory, read_only=False)) as client:
                try:
                    asked = case["request"]["params"]
                    ours = await client.call_tool(
                        asked["name"], {**asked.get("arguments", {}), "detail": "detail"}
                    )
                except MCPError:
                    return "error" in case["response"]
        kits = case["response"]["result"]
        if kits["isError"] or ours.is_error:
            return kits["isError"] == ours.is_error
        return replay.result_matches(json.loads(kits["content"][0]["text"]), json.loads(ours.content[0].text))

    differing = set()
    for case in replay.recorded["mcp"]:
        if isinstance(case["request"], dict) and case["request"]["method"] == "tools/call":
            replay.start_afresh()
            if not anyio.run(matches, case):
                differing.add(case["name"])
    assert differing == DIFFERENCES["mcp"].keys()
