"""How commands grow with projects, a chain and the audit log, and what a first sync costs writers.

    python eval/scale.py growth [--against CHECKOUT]
    python eval/scale.py sync ROOT

`growth` gives each command's processor seconds at one size and at ten times that. `sync` sends a copy of
ROOT, such as eval/year.py makes, to a second root, where another process keeps writing. See docs/sync.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uams_hybrid import Memory
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.project_folders import sighting_of
from uams_hybrid.store.projects import REGISTRY

CHECKOUT = Path(__file__).resolve().parent.parent
REPEATS = 2


class Uams:
    """The command of one checkout, on a new root."""

    def __init__(self, checkout: Path, folder: Path) -> None:
        self.folder, self.root = folder, folder / "root"
        self._command = [sys.executable, "-P", "-m", "uams_hybrid", "--uams-root", str(self.root)]
        self._environment = os.environ | {"PYTHONPATH": str(checkout)}

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*self._command, *arguments], env=self._environment, stdout=subprocess.PIPE)

    def run(self, *arguments: str) -> Any:
        return json.loads(subprocess.check_output([*self._command, *arguments], env=self._environment))

    def seconds(self, *arguments: str) -> float:
        """Return the least processor time of a few runs, git's included."""
        times = []
        for _ in range(REPEATS):
            before = sum(os.times()[2:4])
            self.run(*arguments)
            times.append(sum(os.times()[2:4]) - before)
        return round(min(times), 2)

    def note(self, folder: str, body: str, **fields: object) -> str:
        entry_id = str(uuid.uuid4())
        head = "".join(
            f"{key}: {json.dumps(value)}\n" for key, value in {"entryId": entry_id, **fields}.items()
        )
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / folder / f"{entry_id}.md").write_text(f"---\n{head}createdAt: 2026-05-08\n---\n{body}\n")
        return entry_id


def new_remote(folder: Path) -> str:
    subprocess.run(["git", "init", "-q", "--bare", folder / "remote.git"], check=True)
    return str(folder / "remote.git")


def with_projects(uams: Uams, count: int) -> dict[str, float]:
    """Each project is a repository of this machine, with one note."""
    records = []
    for number in range(count):
        (git := uams.folder / "code" / f"p{number}" / ".git").mkdir(parents=True)
        (git / "description").touch()
        (git / "HEAD").write_text("ref: refs/heads/main\n")
        (git / "config").write_text(f'[remote "origin"]\nurl = https://example.com/p{number}.git\n')
        # Registering a thousand one by one would take minutes.
        if not records:
            uams.run("register-project", "--project-path", str(git.parent), "--project-id", "p0")
            records = json.loads((uams.root / REGISTRY).read_bytes())["projects"]
        else:
            records.append(like_the_first(records[0], number, git.parent))
        uams.note(f"memory/projects/p{number}/active/entries", f"Service {number} listens on port {number}.")
    (uams.root / REGISTRY).write_text(json.dumps({"schemaVersion": 2, "projects": records}))
    uams.run("sync", "--remote", new_remote(uams.folder))
    return {"stats": uams.seconds("stats"), "idle sync": uams.seconds("sync")}


def like_the_first(first: dict[str, Any], number: int, folder: Path) -> dict[str, Any]:
    record = json.loads(json.dumps(first).replace('p0"', f'p{number}"'))
    if "repositorySightings" in record and (checkout := checkout_of(folder)):
        record["repositorySightings"] = [str(sighting_of(record["registeredInCopies"][0], checkout, ""))]
    return dict(record)


def with_chain(uams: Uams, count: int) -> dict[str, float]:
    older: list[str] = []
    for number in range(count):
        older = [uams.note("memory/global/entries", f"The version is {number}.", supersedes=older)]
    return {"origin": uams.seconds("origin", *older)}


def with_audit_log(uams: Uams, count: int) -> dict[str, float]:
    entry_id = uams.run("write", "--title", "Port", "--body", "Staging listens on 8443.")["entryId"]
    (log,) = uams.root.glob("audit/events/*.jsonl")
    line = log.read_text()
    log.write_text(line + "".join(line.replace(entry_id, str(uuid.uuid4())) for _ in range(count)))
    return {"history": uams.seconds("history", entry_id)}


SIZES: dict[Callable[[Uams, int], dict[str, float]], int] = {
    with_projects: 100,
    with_chain: 200,
    with_audit_log: 10_000,
}


def growth(checkout: Path, work: Path) -> dict[str, Any]:
    report = {}
    for fill, size in SIZES.items():
        times = []
        for count in (size, 10 * size):
            uams = Uams(checkout, work / f"{fill.__name__}-{count}")
            uams.run("init")
            times.append(fill(uams, count))
        small, large = times
        report |= {name: [small[name], large[name], f"{large[name] / small[name]:.1f} x"] for name in small}
    return report


def first_sync(work: Path, root: Path) -> dict[str, Any]:
    first, second = Uams(CHECKOUT, work / "first"), Uams(CHECKOUT, work / "second")
    shutil.copytree(root, first.root)
    first.run("sync", "--remote", remote := new_remote(work), "--sessions")
    second.run("init")
    with Memory.open(second.root) as memory:
        memory.write("Before", "The writer has loaded what it needs. 写入已就绪。")
        waits, started = [], time.perf_counter()
        with second.start("sync", "--remote", remote) as sync:
            while sync.poll() is None:
                asked = time.perf_counter()
                memory.write("Meanwhile", f"Written at {datetime.now(UTC)}.")
                waits.append(time.perf_counter() - asked)
                time.sleep(0.5)
            assert sync.stdout
            received = json.load(sync.stdout)["received"]
    return {
        "filesReceived": received,
        "seconds": round(time.perf_counter() - started, 1),
        "writes": len(waits),
        "medianWriteSeconds": round(sorted(waits)[len(waits) // 2], 2),
        "longestWriteSeconds": round(max(waits), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("growth", "sync"))
    parser.add_argument("root", nargs="?", type=Path)
    parser.add_argument("--against", type=Path, help="another checkout, whose growth is measured too")
    given = parser.parse_args()
    if (given.part == "sync") != bool(given.root):
        parser.error("only sync takes a root, and it needs one")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"):
            os.environ[name] = folder
        if given.root:
            report = first_sync(work, given.root)
        else:
            checkouts = {"this": CHECKOUT, "other": given.against}
            report = {name: growth(one.resolve(), work / name) for name, one in checkouts.items() if one}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
