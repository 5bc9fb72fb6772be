"""Many clients on one `uams serve`, which is timed, and then killed under load. See docs/server.md.

    python eval/load.py [--clients 32] [--memories 10000] [--requests 40] [--against CHECKOUT]

It needs the extras `server` and `benchmark`, uses loopback and a temporary folder only, and exits with 1 if
anything was lost.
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
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from uams_hybrid import config
from uams_hybrid.errors import TaskClaimedError, UnreachableError
from uams_hybrid.remote.client import Client
from uams_hybrid.server.tokens import Tokens

CHECKOUT = Path(__file__).resolve().parent.parent
BUNDLED = CHECKOUT / "eval" / "bundled"
SEED = 7
PROJECTS = 4
MIX = {"search": 60, "get": 10, "write": 25, "claim": 5}
WARM_UP = 10  # requests of each client
SEARCHES, BRIEFS = 20, 4
PATIENCE_SECONDS = 120
# A word with digits is also searched by its parts, which other writes share.
AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def texts(name: str) -> list[str]:
    return [json.loads(line)["text"] for line in (BUNDLED / name).read_bytes().splitlines()]


class User(NamedTuple):
    client: Client
    project_id: str
    chance: random.Random


class Server:
    """The `uams` of one checkout, on one root."""

    def __init__(self, checkout: Path, root: Path) -> None:
        self.root, self.port = root, "0"
        self._command = [sys.executable, "-P", "-m", "uams_hybrid", "--uams-root", str(root)]
        self._environment = os.environ | {"PYTHONPATH": str(checkout)}

    def command(self, *arguments: str) -> Any:
        return json.loads(subprocess.check_output([*self._command, *arguments], env=self._environment))

    def start(self) -> None:
        # Clients that never pause would meet the limit on their rate, which is not what is measured.
        serve = [*self._command, "serve", "--port", self.port, "--rate", "100000"]
        self.process = subprocess.Popen(serve, stdout=subprocess.PIPE, env=self._environment)
        assert self.process.stdout
        with self.process.stdout as printed:
            self.url = json.loads(printed.readline())["url"]
        self.port = self.url.rpartition(":")[2]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def processor_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self._processes())

    def megabytes(self) -> int:
        return round(sum(process.memory_info().rss for process in self._processes()) / 1e6)

    def _processes(self) -> list[psutil.Process]:
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]


class Load:
    def __init__(self, checkout: Path, work: Path, clients: int) -> None:
        self.work, self.clients = work, clients
        self.server = Server(checkout, work / "root")
        self.texts, self.questions = texts("memories.jsonl"), texts("questions.jsonl")
        self.projects: list[str] = []
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.acknowledged: dict[str, tuple[str, str]] = {}  # a write's own word -> its id and project
        self.claims: list[str] = []
        self.faults: list[str] = []
        self.interrupted: list[str] = []
        self._words = count(time.time_ns() // 1000)

    def fill(self, memories: int) -> None:
        """Spread memories, each two bundled texts joined, evenly over global and the projects."""
        chance, command = random.Random(SEED), self.server.command
        command("init")
        for at in range(PROJECTS):
            made = command("token", "create", "--user", "owner", "--project", f"example.com/load/p{at}")
            self.projects += made["projects"]
        for at, project_id in enumerate((None, *self.projects)):
            numbers = range(at, memories, PROJECTS + 1)
            lines = (json.dumps({"id": n, "text": " ".join(chance.sample(self.texts, 2))}) for n in numbers)
            (path := self.work / f"{at}.jsonl").write_text("\n".join(lines))
            command("import", str(path), *(["--project-id", project_id] if project_id else []))

    def run(self, requests: int, *, with_kill: bool) -> dict[str, Any]:
        with self.serving():
            self._round(WARM_UP)
            report = self._timed_round(requests) | self._beside_briefs()
            return report | (self.killed_round(max(requests // 4, 2)) if with_kill else {})

    @contextmanager
    def serving(self) -> Iterator[None]:
        self.server.start()
        try:
            self._admin = self._client("admin", "admin", None)
            self._users = [self._user(number) for number in range(self.clients)]
            yield
        finally:
            self.server.kill()

    def _client(self, user: str, role: str, projects: list[str] | None) -> Client:
        token = Tokens(self.server.root).create(user, role, projects, 1).token
        return Client(self.server.url, config.Table(Path(), "server", {"token": token}))

    def _user(self, number: int) -> User:
        """Return a client of one project. Half of them have a token for that project alone."""
        project_id = self.projects[number % PROJECTS]
        client = self._client(f"user{number}", "write", [project_id] if number // PROJECTS % 2 else None)
        return User(client, project_id, random.Random(SEED + number))

    def _round(self, requests: int, halfway: Callable[[], None] = lambda: None) -> float:
        """Have every client make so many requests, and return the seconds that it took."""
        # Few enough that the clients of a project compete for them.
        tasks = {project_id: [self._new_task(project_id) for _ in range(3)] for project_id in self.projects}
        self.seconds.clear()
        numbers, middle = count(), self.clients * requests // 2

        def work(user: User) -> None:
            last_id = tasks[user.project_id][0]
            for _ in range(requests):
                if next(numbers) == middle:
                    halfway()
                last_id = self._step(user, tasks[user.project_id], last_id)

        started = time.perf_counter()
        with ThreadPoolExecutor(self.clients) as pool:
            list(pool.map(work, self._users))
        return time.perf_counter() - started

    def _timed_round(self, requests: int) -> dict[str, Any]:
        before = self.server.processor_seconds()
        elapsed, total = self._round(requests), self.clients * requests
        used = self.server.processor_seconds() - before
        return {
            "requestsPerSecond": round(total / elapsed, 1),
            "processorMillisecondsPerRequest": round(used / total * 1000, 1),
            "coresUsed": round(used / elapsed, 2),
            "megabytes": self.server.megabytes(),
            "milliseconds": {kind: percentiles(self.seconds[kind]) for kind in MIX if self.seconds[kind]},
        }

    def _beside_briefs(self) -> dict[str, Any]:
        """Time one client's searches: alone, and then while others ask for briefs without a pause."""
        (client, project_id, _), searched = self._users[0], threading.Event()

        def search(kind: str) -> None:
            for query in self.questions[:SEARCHES]:
                self._ask(client, kind, "search", query=query, project_id=project_id)

        def brief(user: User) -> None:
            while not searched.is_set():
                self._ask(user.client, "brief", "brief", project_id=user.project_id)

        search("searchAlone")
        with ThreadPoolExecutor(BRIEFS) as pool:
            briefing = pool.map(brief, self._users[:BRIEFS])
            try:
                search("searchBesideBriefs")
            finally:
                searched.set()
            list(briefing)
        kinds = ("searchAlone", "searchBesideBriefs", "brief")
        return {f"{kind}Milliseconds": percentiles(self.seconds[kind]) for kind in kinds}

    def killed_round(self, requests: int) -> dict[str, Any]:
        def restart() -> None:
            self.server.kill()
            self.server.start()

        self._round(requests, restart)
        self._check()
        return {
            "interruptedRequests": len(self.interrupted),
            "acknowledgedWrites": len(self.acknowledged),
            "faults": self.faults,
        }

    def _new_word(self) -> str:
        return f"zq{next(self._words)}q".translate(AS_LETTERS)

    def _new_task(self, project_id: str) -> str:
        arguments = {"title": f"Task {next(self._words)}", "project_id": project_id}
        return str(self._admin.call("tasks.add", arguments, "load", None)["task"]["entryId"])

    def _step(self, user: User, tasks: list[str], last_id: str) -> str:
        """Make one request of the mix, and return the id of the user's last write."""
        client, project_id, chance = user
        (kind,) = chance.choices(list(MIX), list(MIX.values()))
        if kind == "search":
            self._ask(client, kind, "search", query=chance.choice(self.questions), project_id=project_id)
        elif kind == "get":
            self._ask(client, kind, "get", entry_id=last_id)
        elif kind == "claim":
            task_id = chance.choice(tasks)
            if self._ask(client, kind, "tasks.claim", task_id=task_id):
                self.claims.append(task_id)
        else:
            word = self._new_word()
            body = f"{chance.choice(self.texts)} {word}"
            last_id = self._ask(client, kind, "write", title=word, body=body, project_id=project_id)[
                "entryId"
            ]
            self.acknowledged[word] = last_id, project_id
        return last_id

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
            for path in (self.server.root / "memory").rglob("*.md")
            for word in set(re.findall(r"zq[a-j]+q", path.read_text("utf-8")))
        )
        admin = self._admin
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
    parser.add_argument("--requests", type=int, default=40, help="of each client")
    parser.add_argument("--against", type=Path, help="another checkout, which is timed in the same way")
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        # Its key and tokens must not land among the user's own, nor the user's token be sent.
        os.environ.pop("UAMS_TOKEN", None)
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"):
            os.environ[name] = work
        reports = {}
        for name, checkout in (("this", CHECKOUT), ("other", sizes.against)):
            if checkout:
                (folder := Path(work).resolve() / name).mkdir()
                load = Load(checkout.resolve(), folder, sizes.clients)
                load.fill(sizes.memories)
                reports[name] = load.run(sizes.requests, with_kill=name == "this")
    print(json.dumps(vars(sizes) | reports, indent=2, default=str))
    sys.exit(bool(reports["this"]["faults"]))


if __name__ == "__main__":
    main()
