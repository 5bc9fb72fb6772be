"""Many clients on one `uams serve`, which is killed halfway and started again. See docs/server.md.

    python eval/load.py [--clients 32] [--memories 10000] [--requests 100]

It needs the `server` extra, uses loopback and a temporary folder only, and exits with 1 if anything was lost.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

from uams_hybrid import Memory, config
from uams_hybrid.errors import TaskClaimedError, UnreachableError
from uams_hybrid.remote.client import Client
from uams_hybrid.server.tokens import Tokens, project_id_of

BUNDLED = Path(__file__).resolve().parent / "bundled"
SEED = 7
PROJECTS = 4
MIX = {"search": 60, "get": 10, "write": 25, "claim": 5}
PATIENCE_SECONDS = 120
# A word with digits is also searched by its parts, which other writes share.
AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def texts(name: str) -> list[str]:
    return [json.loads(line)["text"] for line in (BUNDLED / name).read_bytes().splitlines()]


class Server:
    def __init__(self, root: Path) -> None:
        self.root, self.port = root, "0"
        self.start()

    def start(self) -> None:
        # Clients that never pause would meet the limit on their rate, which is not what is measured.
        flags = ["--uams-root", str(self.root), "--port", self.port, "--rate", "100000"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "uams_hybrid", "serve", *flags], stdout=subprocess.PIPE
        )
        assert self.process.stdout
        with self.process.stdout as printed:
            self.url = json.loads(printed.readline())["url"]
        self.port = self.url.rpartition(":")[2]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Load:
    def __init__(self, work: Path, clients: int, memories: int, requests: int) -> None:
        self.root, self.clients, self.requests = work / "root", clients, requests
        self.texts, self.questions = texts("memories.jsonl"), texts("questions.jsonl")
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.acknowledged: dict[str, tuple[str, str]] = {}  # a write's own word -> its id and project
        self.claims: list[str] = []
        self.faults: list[str] = []
        self.interrupted: list[str] = []
        self._started = count(1)
        self._halfway = threading.Event()
        self._fill(work, memories)

    def _fill(self, work: Path, memories: int) -> None:
        """Spread memories, each two bundled texts joined, evenly over global and the projects."""
        chance = random.Random(SEED)
        Memory.init(self.root)
        with Memory.open(self.root) as memory:
            self.projects = [project_id_of(memory, f"example.com/load/p{at}") for at in range(PROJECTS)]
            for at, project_id in enumerate((None, *self.projects)):
                numbers = range(at, memories, PROJECTS + 1)
                lines = (
                    json.dumps({"id": n, "text": " ".join(chance.sample(self.texts, 2))}) for n in numbers
                )
                (work / f"{at}.jsonl").write_text("\n".join(lines))
                memory.import_files(work / f"{at}.jsonl", project_id=project_id)
            # Few enough that the clients of a project compete for them.
            self.tasks = {
                project_id: [
                    memory.tasks.add(f"Task {number}", project_id=project_id).task.entry_id
                    for number in range(10)
                ]
                for project_id in self.projects
            }

    def run(self) -> dict[str, Any]:
        self._admin_token = Tokens(self.root).create("admin", "admin", None, 1).token
        self.server = Server(self.root)
        try:
            started = time.perf_counter()
            with ThreadPoolExecutor(self.clients) as pool:
                working = [pool.submit(self._work, number) for number in range(self.clients)]
                while not (self._halfway.wait(0.1) or all(client.done() for client in working)):
                    pass
                self.server.kill()
                killed = time.perf_counter()
                self.server.start()
                down = time.perf_counter() - killed
            for client in working:
                client.result()
            elapsed = time.perf_counter() - started - down
            self._check()
        finally:
            self.server.kill()
        return {
            "requestsPerSecond": round(self.clients * self.requests / elapsed, 1),
            "restartSeconds": round(down, 2),
            "interruptedRequests": len(self.interrupted),
            "acknowledgedWrites": len(self.acknowledged),
            "faults": self.faults,
            "milliseconds": {kind: percentiles(self.seconds[kind]) for kind in MIX if self.seconds[kind]},
        }

    def _client(self, token: str) -> Client:
        return Client(self.server.url, config.Table(Path(), "server", {"token": token}))

    def _work(self, number: int) -> None:
        chance, project_id = random.Random(SEED + number), self.projects[number % PROJECTS]
        projects = [project_id] if number // PROJECTS % 2 else None
        client = self._client(Tokens(self.root).create(f"user{number}", "write", projects, 1).token)
        last_id = self.tasks[project_id][0]
        for step in range(self.requests):
            if next(self._started) == self.clients * self.requests // 2:
                self._halfway.set()
            (kind,) = chance.choices(list(MIX), list(MIX.values()))
            if kind == "search":
                self._ask(client, kind, "search", query=chance.choice(self.questions), project_id=project_id)
            elif kind == "get":
                self._ask(client, kind, "get", entry_id=last_id)
            elif kind == "claim":
                task_id = chance.choice(self.tasks[project_id])
                if self._ask(client, kind, "tasks.claim", task_id=task_id):
                    self.claims.append(task_id)
            else:
                word = f"zq{number}x{step}q".translate(AS_LETTERS)
                body = f"{chance.choice(self.texts)} {word}"
                saved = self._ask(client, kind, "write", title=word, body=body, project_id=project_id)
                last_id = saved["entryId"]
                self.acknowledged[word] = last_id, project_id

    def _ask(self, client: Client, kind: str, method: str, **arguments: Any) -> dict[str, Any]:
        """Repeat a request until it is answered, and time the attempt that was."""
        deadline = time.perf_counter() + PATIENCE_SECONDS
        for attempt in count():
            started = time.perf_counter()
            try:
                answer = client.call(method, arguments, "load", None)
            except TaskClaimedError:
                answer = {}
            except UnreachableError:
                if started > deadline:
                    raise
                self.interrupted += [] if attempt else [kind]
                time.sleep(0.1)
                continue
            self.seconds[kind].append(time.perf_counter() - started)
            break
        return answer

    def _check(self) -> None:
        """Each acknowledged write is in one file and is found by a search, and no task was won twice."""
        in_files = Counter(
            word
            for path in (self.root / "memory").rglob("*.md")
            for word in set(re.findall(r"zq[a-j]+x[a-j]+q", path.read_text("utf-8")))
        )
        admin = self._client(self._admin_token)
        for word, (entry_id, project_id) in self.acknowledged.items():
            if in_files[word] != 1:
                self.faults.append(f"{entry_id} is in {in_files[word]} files")
                continue
            found = admin.call("search", {"query": word, "project_id": project_id}, None, None)
            if (ids := [hit["entryId"] for hit in found["entries"]]) != [entry_id]:
                self.faults.append(f"a search for {word} finds {ids}, not {entry_id}")
        self.faults += [f"{task} was claimed {n} times" for task, n in Counter(self.claims).items() if n > 1]
        if not (health := admin.call("health", {"repair": False}, None, None))["healthy"]:
            self.faults.append(f"health says {health}")


def percentiles(seconds: list[float]) -> dict[str, float]:
    ordered = sorted(seconds)
    shares = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1}
    at = {name: min(int(share * len(ordered)), len(ordered) - 1) for name, share in shares.items()}
    return {"count": len(ordered)} | {name: round(ordered[index] * 1000) for name, index in at.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=100, help="of each client")
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        # Its key and tokens must not land among the user's own, nor the user's token be sent.
        os.environ.pop("UAMS_TOKEN", None)
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"):
            os.environ[name] = work
        report = Load(Path(work).resolve(), **vars(sizes)).run()
    print(json.dumps(vars(sizes) | report, indent=2))
    sys.exit(bool(report["faults"]))


if __name__ == "__main__":
    main()
