"""Speed and memory of uams-hybrid beside its peers, as ratios within one run. See docs/speed.md.

    python eval/benchmark.py [SET...] [--only PART...] [--work DIR] [--years N...] [--release DIR]

It needs the `semantic` and `benchmark` extras, and Linux. Times are processor time unless they say otherwise.
"""

import argparse
import json
import os
import platform
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import rjieba
from year import BUNDLED, Year, write_note

from uams_hybrid import Memory, config
from uams_hybrid.hooks import state
from uams_hybrid.resident import client
from uams_hybrid.sessions import capture
from uams_hybrid.store import protocol
from uams_hybrid.store.entries import entries_in
from uams_hybrid.store.root import Root, root_key

CHECKOUT = Path(__file__).resolve().parent.parent
SMALL, MEDIUM, LARGE = 1_000, 10_000, 100_000
SEED = 7
LANGUAGES = ("English", "Chinese")
QUESTIONS = 60
WRITES = 100
RERANKED_AMONG = 400  # memories, the first of the last set
KNOWN = 200  # errors with a fix, and as many folders with a rule
TEST_LOG = "tests/test_orders.py::test_total PASSED\n" * 40
HOOKS = (
    *("prompt", "before an edit", "edit", "new failure", "failure with a fix", "file with a rule", "answer"),
    *("preparing the next start, in the background", "session start"),
)
YEAR_EVENTS = (
    *("a whole search", "a prompt's hook", "an answer's hook", "a session's start"),
    *("a start after a note was saved", "a start after an edit by hand"),
)
BARE = "`python -c pass`"
LONG_SESSION = 2_000  # turns
ROUNDS = 11
# A hook that gave up at its deadline would seem to cost less than it does.
PATIENT = "from uams_hybrid import cli, hooks; hooks.DEADLINE_SECONDS = 3600; cli.main()"
# A child's peak memory starts at its parent's, so commands are started from a Python that has loaded nothing.
# It adopts the processes that a command leaves behind (prctl 36), to wait for them and count their time.
LAUNCHER = """
import ctypes, os, sys, time
ctypes.CDLL(None).prctl(36, 1)
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
wall, others = time.perf_counter() - start, 0
try:
    while True:
        others += sum(os.wait3(0)[2][:2])
except ChildProcessError:
    print(sum(usage[:2]) + others, others, wall, usage.ru_maxrss / 2**10)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float  # of processor time, with all of its processes
    beside: float  # the part of that which was spent in processes that it did not wait for
    wall: float
    megabytes: float  # of its largest process


class Program:
    """A new environment with the wheel of a checkout, as a user has it."""

    def __init__(self, name: str, checkout: Path, work: Path) -> None:
        self.name, self._folder = name, work / f"venv of {name}".replace(" ", "-") / "bin"
        if not self._folder.exists():
            subprocess.run([sys.executable, "-m", "venv", self._folder.parent], check=True)
        self.command = self._folder / "uams"
        self._resident: subprocess.Popen[bytes] | None = None
        if checkout == CHECKOUT or not self.command.exists():
            subprocess.run([self._folder / "pip", "install", "--quiet", checkout], check=True)

    def adopt(self, root: Path) -> None:
        """Give a root this program's settings, since an earlier release refuses a later `format_version`."""
        (root / "uams.toml").unlink()
        self.run(root, "init")

    def bare(self) -> Cost:
        return cost(self._folder / "python", "-c", "pass")

    def run(self, root: Path, *arguments: object) -> Cost:
        return self._cost(self.command, "--uams-root", root, *arguments)

    def hook(self, root: Path, project: Path, session: str, event: str, **fields: object) -> Cost:
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(project), **fields}
        return self._cost(
            self._folder / "python",
            "-Pc",  # or it would import the package in the working directory
            PATIENT,
            "hook",
            "--uams-root",
            root,
            given=json.dumps(payload).encode(),
        )

    @contextmanager
    def resident(self, root: Path, project: Path) -> Iterator[None]:
        """Run the root's resident, whose time then counts as that of each command."""
        allow_resident(600)
        command = [self._folder / "python", "-Pm", "uams_hybrid.hooks.preparing", root, project]
        with subprocess.Popen(command, env=plain_environment()) as self._resident:
            try:
                while not client.is_listening(Root(root)):
                    if self._resident.poll() is not None:
                        sys.exit("no resident stayed; the root may be too small for one")
                    time.sleep(1)
                yield
            finally:
                self._resident.terminate()
        self._resident = None
        allow_resident(0)

    def _cost(self, *command: object, given: bytes = b"") -> Cost:
        if not self._resident:
            return cost(*command, given=given)
        clock = ~self._resident.pid << 3 | 2  # what Linux's clock_getcpuclockid returns
        before, spent = time.clock_gettime(clock), cost(*command, given=given)
        return spent._replace(seconds=spent.seconds + time.clock_gettime(clock) - before)


class WithModels(ExitStack):
    """A checkout's command on one root, in this environment, which has the models' libraries."""

    def __init__(self, checkout: Path, root: Path) -> None:
        super().__init__()
        self._checkout, self._root = checkout, root
        self.callback(self.stop_worker)

    def run(self, *arguments: object) -> Any:
        command = [sys.executable, "-P", "-m", "uams_hybrid", "--uams-root", self._root, *map(str, arguments)]
        return json.loads(
            subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(self._checkout)})
        )

    def search(self, *arguments: object) -> float:
        start = time.perf_counter()
        found = self.run("search", *arguments)
        if found["mode"] != "hybrid" and not found["reranked"]:
            sys.exit(f"the search used no model: {found['warnings']}")
        return time.perf_counter() - start

    def worker(self) -> psutil.Process:
        return psutil.Process(protocol.read(protocol.Endpoint(root_key(self._root)).card)["pid"])

    def stop_worker(self) -> None:
        (worker := self.worker()).terminate()
        worker.wait()


def plain_environment() -> dict[str, str]:
    # With PYTHONPATH set, every rival would run the same code.
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def allow_resident(seconds: int) -> None:
    """Call this within `own_cache`. The launcher would wait for a resident that a hook starts."""
    config.user_config_path().parent.mkdir(parents=True, exist_ok=True)
    config.user_config_path().write_text(f"[capture]\nresident_seconds = {seconds}\n")


def cost(*command: object, given: bytes = b"") -> Cost:
    printed = subprocess.check_output(
        [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)], input=given, env=plain_environment()
    )
    return Cost(*map(float, printed.split()))


def seconds(action: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    action()
    return clock() - start


@contextmanager
def own_cache(folder: Path) -> Iterator[None]:
    """Keep the hooks' state and settings apart, and tell of any hook that failed: its figure is too low."""
    with patch.dict(os.environ, XDG_CACHE_HOME=str(folder), XDG_CONFIG_HOME=str(folder / "config")):
        allow_resident(0)
        start = time.time()
        yield
        for _, _, message in state.faults(start):
            print(f"  a hook failed: {message}")


def medians(rounds: Iterable[tuple[float, ...]]) -> list[float]:
    """Each round measures all rivals in turn, so that a slow moment of the machine hits them alike."""
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(what: str, ours: float, theirs: float, rival: str) -> None:
    print(
        f"{what}: {ours * 1000:,.1f} ms = {ours / theirs:.3g} x {rival} ({theirs * 1000:,.1f} ms)", flush=True
    )


def language_of(text: str) -> str:
    return "Chinese" if any("\u4e00" <= character <= "\u9fff" for character in text) else "English"


def words_of(text: str) -> list[str]:
    """The terms that bm25s is given: plain words, and for Chinese jieba's."""
    words = rjieba.cut(text.lower()) if language_of(text) == "Chinese" else re.findall(r"\w+", text.lower())
    return [sys.intern(word) for word in words if word.isalnum()]


def known_errors_and_rules() -> Iterable[dict[str, str]]:
    for number in range(KNOWN):
        yield {"role": "user", "text": f"out{number}/ is generated"}
        yield {"role": "failed", "text": f"t {number}\nKeyError: 'field{number}'"}
        yield {"role": "passed", "text": f"t {number}"}
        yield {"role": "assistant", "text": f"I added `field{number}` to the defaults."}


def add_session(root: Path, session: str, turns: Iterable[dict[str, str]]) -> None:
    """Append turns to a session of the root's one project, as hooks do: in files of a limited size."""
    (folder,) = root.glob("sessions/projects/*/active")
    timed = [{"time": datetime.now(UTC).isoformat(), "key": str(at), **turn} for at, turn in enumerate(turns)]
    for at in range(0, len(timed), 50):
        capture.append(
            Root(root), folder.relative_to(root).as_posix(), "claude", session, timed[at : at + 50], 60
        )


class Benchmark:
    def __init__(self, sets: list[Path], work: Path, years: list[float], release: Path | None) -> None:
        self.sets, self.work, self.years, self.release = sets, work, years, release
        self.texts = self._by_language(sets, "memories.jsonl")
        self.questions = {
            language: random.Random(SEED).sample(texts, min(QUESTIONS, len(texts)))
            for language, texts in self._by_language(sets, "questions.jsonl").items()
        }

    @staticmethod
    def _by_language(sets: list[Path], name: str) -> dict[str, list[str]]:
        lines = [line for folder in sets for line in (folder / name).read_bytes().splitlines()]
        texts = [json.loads(line)["text"] for line in lines]
        return {language: [text for text in texts if language_of(text) == language] for language in LANGUAGES}

    def memories(self, count: int) -> list[dict[str, Any]]:
        """Each is two texts of one language joined, at a time within two years."""
        chance = random.Random(SEED)
        return [
            {
                "id": number,
                "text": " ".join(chance.sample(self.texts[LANGUAGES[number % 2]], 2)),
                "time": time.strftime("%Y-%m-%dT%H:%M", time.gmtime(1.70e9 + chance.random() * 6.3e7)),
            }
            for number in range(count)
        ]

    @cached_property
    def ours(self) -> Program:
        return Program("this checkout", CHECKOUT, self.work)

    @cached_property
    def rivals(self) -> list[Program]:
        return [self.ours, *([Program("the release", self.release, self.work)] if self.release else [])]

    @cache  # noqa: B019 - there is one benchmark
    def imported(self, count: int) -> tuple[Path, Cost]:
        root, lines = self.work / f"imported-{count}", self.work / f"memories-{count}.jsonl"
        lines.write_text("".join(json.dumps(memory) + "\n" for memory in self.memories(count)))
        shutil.rmtree(root, ignore_errors=True)
        Memory.init(root)
        return root, self.ours.run(root, "import", lines)

    def store(self, count: int, program: Program) -> Path:
        """Return an indexed root of notes. Each program has its own, since their indexes differ."""
        root = self.work / f"{count} notes of {program.name}"
        if not root.exists():
            program.run(root, "init")
            for memory in self.memories(count):
                write_note(root, memory["text"], datetime.fromisoformat(memory["time"]).replace(tzinfo=UTC))
        program.run(root, "index")
        return root

    def building(self) -> None:
        (medium, medium_import), (large, large_import) = self.imported(MEDIUM), self.imported(LARGE)
        medium_rebuild, large_rebuild = (
            self.ours.run(root, "index", "--rebuild") for root in (medium, large)
        )
        for what, few, many in (
            ("import", medium_import, large_import),
            ("rebuild", medium_rebuild, large_rebuild),
        ):
            report(
                f"{what} of {LARGE:,} in {many.megabytes:.0f} MB", many.seconds, few.seconds, f"{MEDIUM:,}"
            )

    def vault(self, count: int) -> Path:
        """Each note has front matter, four texts, a callout, a tag and three links."""
        chance, vault = random.Random(SEED), self.work / f"vault-{count}"
        (vault / ".obsidian").mkdir(parents=True, exist_ok=True)
        for number in range(count):
            text = " ".join(chance.sample(self.texts[LANGUAGES[number % 2]], 4))
            links = " ".join(f"[[Note {chance.randrange(count)}]]" for _ in range(3))
            note = vault / f"area {number % 20}" / f"Note {number}.md"
            note.parent.mkdir(exist_ok=True)
            head = f"---\naliases: [N{number}]\ntags: [area/{number % 20}]\n---\n"
            note.write_text(f"{head}{text}\n\n> [!note] See also\n> {links} #topic{number % 50}\n", "utf-8")
        return vault

    def vaults(self) -> None:
        costs = []
        for count in (500, 5_000):
            root, vault = self.work / f"root-of-vault-{count}", self.vault(count)
            shutil.rmtree(root, ignore_errors=True)
            Memory.init(root)
            costs.append([self.ours.run(root, "import", vault) for _ in range(2)])
        for what, few, many in zip(("import", "second import"), *costs, strict=True):
            report(f"{what} of a vault of 5,000 in {many.megabytes:.0f} MB", many.seconds, few.seconds, "500")

    def command(self) -> None:
        roots = {program: self.store(MEDIUM, program) for program in self.rivals}
        for language, questions in self.questions.items():
            rounds = [
                [self.ours.bare(), *(one.run(roots[one], "search", q) for one in roots)]
                for q in questions[: 3 * ROUNDS]
            ]
            bare, *searches = medians(tuple(one.seconds for one in costs) for costs in rounds)
            for at, (program, search) in enumerate(zip(roots, searches, strict=True), 1):
                peak = max(costs[at].megabytes for costs in rounds)
                report(f"`uams search` of {program.name}, {language}, in {peak:.0f} MB", search, bare, BARE)

    def hooks(self) -> None:
        for program in self.rivals:
            root, project = self.store(MEDIUM, program), self.work / "project"
            (project / ".git").mkdir(parents=True, exist_ok=True)
            with own_cache(self.work / "cache"):
                hook = partial(program.hook, root, project)
                hook("earlier", "UserPromptSubmit", prompt="Hello")
                add_session(root, "earlier", known_errors_and_rules())
                program.run(root, "index")
                for _ in self._modes(program, root, project):
                    for language in LANGUAGES:
                        self._session(program, hook, language)
            for top in ("sessions", "registry"):
                shutil.rmtree(root / top)
            shutil.rmtree(root / "memory" / "projects", ignore_errors=True)

    def _modes(self, program: Program, root: Path, project: Path) -> Iterator[None]:
        """Let a loop run with no resident, and then with one."""
        yield
        if program is self.ours:
            print("  with the resident:", flush=True)
            with program.resident(root, project):
                yield

    def _session(self, program: Program, hook: Callable[..., Cost], language: str) -> None:
        """A session as it goes: each prompt is followed by tools, an answer and another one's start."""
        send = partial(hook, f"{language} {time.time()}")

        def edit(event: str, path: str) -> float:
            return send(event, tool_name="Edit", tool_input={"file_path": path}).seconds

        def fail(error: str) -> float:
            output = f"Exit code 1\n{TEST_LOG}{error}\n1 failed in 0.2s"
            return send(
                "PostToolUseFailure", tool_name="Bash", tool_input={"command": "t"}, error=output
            ).seconds

        def answer(text: str) -> tuple[float, float]:
            spent = send("Stop", last_assistant_message=text)
            return spent.seconds - spent.beside, spent.beside

        send("SessionStart")
        bare, *events = medians(
            (
                program.bare().seconds,
                send("UserPromptSubmit", prompt=question).seconds,
                edit("PreToolUse", f"src/a/{number}.py"),
                edit("PostToolUse", f"src/a/{number}.py"),
                fail(f"TypeError: field{number} takes no argument"),
                fail(f"KeyError: 'field{number}'"),
                edit("PreToolUse", f"out{number}/a.py"),
                *answer(" ".join(self.texts[language][number * 5 :][:5])),
                hook(str(time.time()), "SessionStart").seconds,
            )
            for number, question in enumerate(self.questions[language][:ROUNDS])
        )
        for name, spent in zip(HOOKS, events, strict=True):
            report(f"hook of {program.name}, {name}, {language}", spent, bare, BARE)

    def year(self) -> None:
        """The release is measured at the first size only."""
        year = Year(self.sets)
        long = year.turns(LONG_SESSION, datetime.now(UTC) - timedelta(days=1))
        for years in self.years:
            folder = Path(tempfile.mkdtemp(dir=self.work))
            written = year.write(folder, years)
            size = sum(file.stat().st_size for file in written.rglob("*.md"))
            for program in self.rivals[::-1] if years == self.years[0] else [self.ours]:
                print(f"{years:g} x a year ({size / 1e6:,.0f} MB), {program.name}:", flush=True)
                root = written if program is self.ours else Path(shutil.copytree(written, folder / "copy"))
                program.adopt(root)
                with own_cache(self.work / "cache"):
                    self._year_of(program, root, folder / "project", long)
            shutil.rmtree(folder)

    def _year_of(self, program: Program, root: Path, project: Path, long: list[dict[str, str]]) -> None:
        def show(what: str, spent: Cost) -> None:
            print(
                f"  {what}: {spent.seconds:.2f} s, {spent.wall:.2f} s by the clock, {spent.megabytes:.0f} MB",
                flush=True,
            )

        hook, here = partial(program.hook, root, project), ("--project-path", project)
        note, *_, unwanted = sorted(root.glob("memory/projects/*/active/entries/*.md"))
        show("building the index", program.run(root, "index"))
        program.run(root, "brief", *here)
        stored = set(root.rglob("*.md"))
        for _ in self._modes(program, root, project):
            self._days_of(program, root, project, note)
            # The next run asks the same questions, and must not find them answered.
            for added in set(root.rglob("*.md")) - stored:
                added.unlink()
            program.run(root, "brief", *here)
        for is_answered in (True, False):
            session = str(time.time())
            add_session(root, session, long)
            if is_answered:
                hook(session, "Stop", last_assistant_message="That is all.")
            show(
                f"a start after {LONG_SESSION:,} turns {'and an' if is_answered else 'with no'} answer",
                hook(str(time.time()), "SessionStart"),
            )
        show("read", program.run(root, "read", *here))
        show("decay", program.run(root, "decay"))
        show("export", program.run(root, "export", project.with_name(f"{program.name}.jsonl")))
        (erased,) = entries_in("memory/note.md", unwanted.read_bytes())
        show("delete --hard", program.run(root, "delete", erased.entry_id, "--hard", "--yes"))

    def _days_of(self, program: Program, root: Path, project: Path, note: Path) -> None:
        def start() -> Cost:
            return hook(str(time.time()), "SessionStart")

        hook, here, today = (
            partial(program.hook, root, project),
            ("--project-path", project),
            str(time.time()),
        )
        hook(today, "SessionStart")
        rounds = []
        for question in self.questions["English"][:ROUNDS]:
            search, prompt = (
                program.run(root, "search", question, *here),
                hook(today, "UserPromptSubmit", prompt=question),
            )
            answer, prepared = (
                hook(today, "Stop", last_assistant_message=f"I did that. {question}"),
                start(),
            )
            program.run(root, "write", "--title", "Asked", "--body", f"{question} ({today})", *here)
            after_a_write = start()
            note.write_text(f"{note.read_text('utf-8')}Edited.\n", "utf-8")
            rounds.append((program.bare(), search, prompt, answer, prepared, after_a_write, start()))
        bare, *awaited = medians(tuple(one.seconds - one.beside for one in costs) for costs in rounds)
        _, *beside = medians(tuple(one.beside for one in costs) for costs in rounds)
        for what, spent, later in zip(YEAR_EVENTS, awaited, beside, strict=True):
            report(f"  {what} (and {later:.2f} s in the background)", spent, bare, BARE)

    def warm(self) -> None:
        import bm25s

        memories = self.memories(LARGE)
        sparse = bm25s.BM25()
        sparse.index([words_of(memory["text"]) for memory in memories], show_progress=False)
        # So that it loads its entries from disk as we do, by its own means.
        sparse.save(str(self.work / "bm25s"), corpus=memories, show_progress=False)
        stored = bm25s.BM25.load(str(self.work / "bm25s"), load_corpus=True, mmap=True, show_progress=False)
        best_ten = {"k": 10, "show_progress": False}
        with Memory.open(self.imported(LARGE)[0]) as memory:
            for language, questions in self.questions.items():
                words = list(map(words_of, questions))
                # Not in turn, as elsewhere: each would flush the processor's caches for the other.
                ours, bare, whole = (
                    statistics.median(seconds(partial(search, one)) for one in asked)
                    for asked, search in (
                        (questions, partial(memory.search, limit=10)),
                        (words, lambda terms: sparse.retrieve([terms], **best_ten)),
                        (questions, lambda question: stored.retrieve([words_of(question)], **best_ten)),
                    )
                )
                what = f"our warm search, {language}, {LARGE:,}"
                report(what, ours, bare, "bm25s's scoring")
                report(what, ours, whole, "bm25s from question to entries")

    def writing(self) -> None:
        with Memory.open(self.imported(SMALL)[0]) as small, Memory.open(self.imported(LARGE)[0]) as large:
            bodies = [f"{memory['text']} {time.time()}" for memory in self.memories(WRITES)]
            rounds = [
                tuple(
                    seconds(partial(memory.write, "Benchmark", body), time.perf_counter)
                    for memory in (small, large)
                )
                for body in bodies
            ]
        few, many = medians(rounds)
        report(f"one write at {LARGE:,}, by the clock", many, few, f"at {SMALL:,}")

    def semantic(self) -> None:
        """Times are by the clock, since a worker outlives its command."""
        turns, lines = self.work / "turns.jsonl", (self.sets[-1] / "memories.jsonl").read_bytes().splitlines()
        turns.write_bytes(b"\n".join(lines[:RERANKED_AMONG]))
        memories = (BUNDLED / "memories.jsonl", turns)
        asked = self._by_language(self.sets[-1:], "questions.jsonl")["English"][:13]
        for checkout in filter(None, (CHECKOUT, self.release)):
            print(f"search by meaning, {checkout.name}:", flush=True)
            for file, flag in zip(memories, ("--semantic", "--rerank"), strict=True):
                with WithModels(checkout, Path(tempfile.mkdtemp(dir=self.work))) as uams:
                    uams.run("init")
                    uams.run("import", file)
                    uams.run("search", "a model is fetched, and memories are embedded", flag)
                    uams.stop_worker()
                    first, *later = (uams.search(one, flag) for one in asked)
                    print(f"  {flag}: {first:.2f} s cold, {statistics.median(later):.2f} s warm")
                    print(f"  its worker: {uams.worker().memory_info().rss / 2**20:.0f} MB", flush=True)
        folder = Path(tempfile.mkdtemp(dir=self.work))
        with WithModels(CHECKOUT, Year(self.sets).write(folder, self.years[0])) as uams:
            uams.run("index")
            first = uams.search(
                self.questions["English"][0], "--semantic", "--project-path", folder / "project"
            )
            print(f"the first --semantic on {self.years[0]:g} x a year: {first:.1f} s", flush=True)


PARTS = ("building", "vaults", "command", "hooks", "year", "warm", "writing", "semantic")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", type=Path, default=[BUNDLED], metavar="SET")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--work", type=Path, help="keep the stores here for the next run")
    parser.add_argument(
        "--years", nargs="+", type=float, default=[1], metavar="N", help="sizes, such as 1 10"
    )
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release to measure too")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        benchmark = Benchmark(arguments.sets, work, arguments.years, arguments.release)
        for part in arguments.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
