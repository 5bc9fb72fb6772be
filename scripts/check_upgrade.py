"""Check an upgrade from an earlier release, which is taken from git, to this checkout. Not for Windows.

    python scripts/check_upgrade.py [COMMIT]

Two machines with the earlier release share a root that has every kind of file. One is upgraded, both go on
working and syncing, and then the other is upgraded. Each machine is a throwaway home folder. Run this with
the Python in which uams-hybrid is installed, since both releases use its libraries.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
LAST_RELEASE = "fcb79af"  # 0.3
CLIENTS = ("claude", "codex", "cursor", "gemini", "opencode", "vscode", "windsurf", "cline", "kiro")
EVERYTHING = ("--include-archived", "--include-superseded", "--include-expired", "--all-users")
# The release's own script for a frozen root knows every kind of file that it has.
FILL_ROOT = """
import datetime, pathlib, sys
sys.path.insert(0, sys.argv[1])
import make
make.WORK, make.NOW = pathlib.Path.home(), datetime.datetime.now(datetime.UTC)
memory = make.opened()
memory.register_project(make.WORK / "shop", project_id="shop")
for part in (make.forked, make.aged, make.entries, make.brought_in, make.work):
    part(memory)
"""


class Machine:
    def __init__(self, home: Path, release: Path) -> None:
        self.home, self.release = home, release
        self.root, self.shop = home / "root", home / "shop"
        self.shop.mkdir(parents=True)
        self.run("git", "init", "--quiet")
        self.run("git", "remote", "add", "origin", "git@example.com:me/shop.git")
        self.uams("init", "--uams-root", self.root, "--default")
        self.uams("install", *(word for client in CLIENTS for word in ("--agent", client)))

    def start(self, *command: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        # As after `pip install --upgrade`, the same command runs other code.
        env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "PYTHONPATH": str(self.release)}
        words = list(map(str, command))
        return subprocess.run(words, cwd=self.shop, env=env, input=stdin, capture_output=True, text=True)

    def run(self, *command: object, stdin: str = "") -> str:
        done = self.start(*command, stdin=stdin)
        if done.returncode:
            sys.exit(f"{command} ended with {done.returncode} in {self.home.name}: {done.stderr}")
        return done.stdout

    def uams(self, *arguments: object) -> Any:
        return json.loads(self.run(sys.executable, "-m", "uams_hybrid", *arguments))

    def write(self, body: str) -> str:
        return self.uams("write", "--title", "Note", "--body", body, "--project-id", "shop")["entryId"]

    def hook(self, session: str, event: str, **fields: str) -> str:
        """Run the line that was installed for Claude Code, and return what it tells the agent."""
        settings = json.loads((self.home / ".claude/settings.json").read_text("utf-8"))
        line = settings["hooks"][event][0]["hooks"][0]["command"]
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.shop), **fields}
        return self.run("sh", "-c", line, stdin=json.dumps(payload))

    def say(self, session: str, prompt: str) -> str:
        return self.hook(session, "UserPromptSubmit", prompt=prompt)

    def tools(self) -> list[str]:
        """Start the MCP server that was installed for Claude Code, and return the names of its tools."""
        server = json.loads((self.home / ".claude.json").read_text("utf-8"))["mcpServers"]["uams"]
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        hello["clientInfo"] = {"name": "check", "version": "1"}
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/list"},
        ]
        lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
        answers = self.run(server["command"], *server["args"], stdin=lines).splitlines()
        return [tool["name"] for tool in json.loads(answers[-1])["result"]["tools"]]

    def contents(self) -> set[str]:
        """Return what the root holds, as both releases show it."""
        keys = ("entryId", "title", "body", "status", "supersededBy", "tier", "pinned", "tags")
        listed = self.uams("list", "--limit", 1000, "--include-chatter", *EVERYTHING)["entries"]
        items = [{key: entry.get(key) for key in keys} | {"at": entry["createdAt"][:19]} for entry in listed]
        tasks = self.uams("task", "list", "--status", "all")["tasks"]
        items += [{key: task.get(key) for key in ("entryId", "status", "owner", "note")} for task in tasks]
        items += [file["file"] for file in self.uams("kb", "list-file", "handbook")["files"]]
        items += [sorted(pair["entryIds"]) for pair in self.uams("conflicts")["conflicts"]]
        return {json.dumps(item, ensure_ascii=False) for item in items}

    def files(self) -> dict[Path, bytes]:
        """Return the files that hold memory or settings."""
        derived = (".git", ".locks", "index", "audit", "usage")
        paths = (path for path in self.root.rglob("*") if path.is_file())
        return {p: p.read_bytes() for p in paths if p.relative_to(self.root).parts[0] not in derived}

    def holds(self, word: str) -> bool:
        return any(word.encode() in data for data in self.files().values())

    def problems(self) -> list[str]:
        checks = self.uams("doctor")["checks"]
        # The root has a note in GBK on purpose.
        return [c["message"] for c in checks if c["status"] == "problem" and "UTF-8" not in c["message"]]


class Check:
    def __init__(self, folder: Path, old: Path) -> None:
        self.failures = 0
        self.desk, self.laptop = desk, laptop = Machine(folder / "desk", old), Machine(folder / "laptop", old)
        desk.run(sys.executable, "-c", FILL_ROOT, old / "tests/frozen")
        self.wrong = desk.write("The invoice exporter rounds half to even.")
        self.erased = desk.write("The salary of the new hire is kept in the ocelot folder.")
        (desk.root / "memory/global/diary.md").write_text("The narwhal clinic called about the results.\n")
        desk.say("private", "Draft a letter to the landlord about the axolotl tank.")
        desk.uams("sync")
        laptop.uams("sync", "--remote", desk.home / "remote.git")

    def expect(self, promise: str, faults: object) -> None:
        self.failures += bool(faults)
        print(f"FAILED  {promise}: {faults}" if faults else f"ok      {promise}", flush=True)

    def upgrade(self, machine: Machine) -> None:
        name, before, files = machine.home.name, machine.contents(), machine.files()
        machine.release = CHECKOUT
        self.expect(f"{name}: all {len(before)} items are as before", before ^ machine.contents())
        self.expect(f"{name}: reading changes no file", machine.files() != files)
        self.use_clients(machine, "old")
        machine.uams("init")
        machine.uams("install")
        self.use_clients(machine, "new")
        self.expect(f"{name}: doctor finds no problem", machine.problems())
        self.expect(f"{name}: the steps of the upgrade lose nothing", before - machine.contents())

    def use_clients(self, machine: Machine, age: str) -> None:
        session = f"{machine.home.name}-{age}"
        hooks = f"{machine.home.name}: the {age} hooks"
        self.expect(f"{hooks} give a brief", "Orders live in" not in machine.hook(session, "SessionStart"))
        told = machine.say(session, f"Why does the printer jam on glossy paper? ({session})")
        self.expect(f"{hooks} remind", "The printer jams" not in told)
        self.expect(f"{hooks} capture", not machine.holds(f"({session})"))
        self.expect(f"{machine.home.name}: the {age} MCP entry works", "uams_search" not in machine.tools())

    def work_on_both(self) -> None:
        """The desk uses what is new, and the laptop touches the same things meanwhile."""
        desk, laptop = self.desk, self.laptop
        laptop.write("The laptop saved a memory about tapirs.")
        laptop.uams("sync")
        laptop.write("The laptop saved one more, about okapis.")
        laptop.uams("pin", self.erased)
        (laptop.root / "memory/global/diary.md").rename(laptop.root / "memory/global/journal.md")
        laptop.say("private", "Add that the axolotl tank has leaked.")
        desk.write("The desk saved a memory about lemurs.")
        desk.uams("feedback", self.wrong, "--outcome", "wrong")
        desk.uams("delete", "--hard", self.erased, desk.uams("search", "narwhal")["entries"][0]["entryId"])
        desk.uams("delete", "--hard", "--session", "private", "--yes")

    def sync_across_releases(self) -> None:
        desk, laptop = self.desk, self.laptop
        before = laptop.contents()
        desk.uams("sync")
        self.expect("desk: it gets what the old release sent", not desk.holds("tapirs"))
        files = laptop.files()
        done = laptop.start(sys.executable, "-m", "uams_hybrid", "sync")
        if done.returncode:
            print(f"        the old release stops: {done.stderr.strip()}")
            self.expect("laptop: it says what to do", "upgrade uams-hybrid" not in done.stderr)
            self.expect("laptop: it changed nothing", laptop.files() != files or before - laptop.contents())
        else:
            self.expect_obeyed(laptop)
        desk.uams("sync")
        self.expect_erased(desk)

    def sync_after_both_upgrades(self) -> None:
        desk, laptop = self.desk, self.laptop
        for machine in (laptop, desk, laptop):
            machine.uams("sync")
        self.expect("both have the same", desk.contents() ^ laptop.contents())
        for machine in (desk, laptop):
            lost = [word for word in ("lemurs", "tapirs", "okapis") if not machine.holds(word)]
            self.expect(f"{machine.home.name}: it has what either saved", lost)
            self.expect_obeyed(machine)
        desk.uams("uninstall", "--yes")
        configs = (path for path in desk.home.glob(".*") if path.name != ".cache")
        files = [file for path in configs for file in (path, *path.rglob("*")) if file.is_file()]
        left = [file for file in files if b"--uams-root" in file.read_bytes()]
        self.expect("desk: uninstall takes out what either release installed", left)

    def expect_erased(self, machine: Machine) -> None:
        found = [word for word in ("ocelot", "narwhal", "axolotl") if machine.holds(word)]
        self.expect(f"{machine.home.name}: nothing erased is there", found)

    def expect_obeyed(self, machine: Machine) -> None:
        self.expect_erased(machine)
        told = machine.say(
            f"{machine.home.name}-{machine.release.name}", "How does the invoice exporter round?"
        )
        self.expect(f"{machine.home.name}: no agent gets what was called wrong", "half to even" in told)


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commit", nargs="?", default=LAST_RELEASE, help="of the earlier release")
    commit = parser.parse_args().commit
    with tempfile.TemporaryDirectory(prefix="uams-upgrade-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        check = Check(folder, unpack(commit, folder / "old"))
        check.upgrade(check.desk)
        check.work_on_both()
        check.sync_across_releases()
        check.upgrade(check.laptop)
        check.sync_after_both_upgrades()
    return int(bool(check.failures))


if __name__ == "__main__":
    sys.exit(main())
