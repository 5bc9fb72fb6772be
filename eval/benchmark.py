"""Speed and memory of uams-hybrid beside its peers, as ratios within one run. See docs/speed.md.

    python eval/benchmark.py [SET...] [--only PART...] [--work DIR]

It needs the `semantic` and `benchmark` extras, and Linux or macOS.
"""

import argparse
import json
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid import Memory
from uams_hybrid.hooks import state

CHECKOUT = Path(__file__).resolve().parent.parent
SMALL, MEDIUM, LARGE = 1_000, 10_000, 100_000
SEED = 7
LANGUAGES = ("English", "Chinese")
QUESTIONS = 60
WRITES = 100
EMBEDDED_TEXTS = 400
KNOWN = 200  # errors with a fix, and as many folders with a rule
TEST_LOG = "tests/test_orders.py::test_total PASSED\n" * 40
HOOKS = (
    *("prompt", "before an edit", "edit", "new failure", "failure with a fix", "file with a rule", "answer"),
    "session start",
)
# A child's peak memory starts at its parent's, so commands are started from a Python that has loaded nothing.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*command: object, given: bytes = b"") -> Cost:
    printed = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *map(str, command)], input=given)
    return Cost(*map(float, printed.split()))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(rounds: Iterable[tuple[float, ...]]) -> list[float]:
    """Each round measures all rivals in turn, so that a slow moment of the machine hits them alike."""
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(what: str, ours: float, theirs: float, rival: str) -> None:
    print(
        f"{what}: {ours * 1000:,.1f} ms = {ours / theirs:.3g} x {rival} ({theirs * 1000:,.1f} ms)", flush=True
    )


def language_of(text: str) -> str:
    return "Chinese" if any("\u4e00" <= character <= "\u9fff" for character in text) else "English"


def known_errors_and_rules() -> Iterable[dict[str, str]]:
    for number in range(KNOWN):
        yield {"role": "user", "text": f"out{number}/ is generated"}
        yield {"role": "failed", "text": f"t {number}\nKeyError: 'field{number}'"}
        yield {"role": "passed", "text": f"t {number}"}
        yield {"role": "assistant", "text": f"I added `field{number}` to the defaults."}


class Benchmark:
    def __init__(self, sets: list[Path], work: Path) -> None:
        self.work = work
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
    def programs(self) -> Path:
        """A new environment with the wheel of this checkout, as a user has it."""
        programs = self.work / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", CHECKOUT], check=True)
        return programs

    def uams(self, root: Path, *arguments: object) -> Cost:
        return cost(self.programs / "uams", "--uams-root", root, *arguments)

    def imported(self, count: int) -> tuple[Path, Cost]:
        root, lines = self.work / f"root-{count}", self.work / f"memories-{count}.jsonl"
        lines.write_text("".join(json.dumps(memory) + "\n" for memory in self.memories(count)))
        shutil.rmtree(root, ignore_errors=True)
        Memory.init(root)
        return root, self.uams(root, "import", lines)

    def store(self, count: int) -> Path:
        root = self.work / f"root-{count}"
        return root if root.exists() else self.imported(count)[0]

    def building(self) -> None:
        (medium, medium_import), (large, large_import) = self.imported(MEDIUM), self.imported(LARGE)
        medium_rebuild, large_rebuild = (self.uams(root, "index", "--rebuild") for root in (medium, large))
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
            costs.append([self.uams(root, "import", vault) for _ in range(2)])
        for what, few, many in zip(("import", "second import"), *costs, strict=True):
            report(f"{what} of a vault of 5,000 in {many.megabytes:.0f} MB", many.seconds, few.seconds, "500")

    def command(self) -> None:
        root = self.store(MEDIUM)
        self.uams(root, "index")
        for language, questions in self.questions.items():
            rounds = [
                (cost(self.programs / "python", "-c", "pass"), self.uams(root, "search", q))
                for q in questions
            ]
            bare, search = medians((bare.seconds, search.seconds) for bare, search in rounds)
            peak = max(search.megabytes for _, search in rounds)
            report(
                f"`uams search`, {language}, {MEDIUM:,}, in {peak:.0f} MB", search, bare, "`python -c pass`"
            )

    def hooks(self) -> None:
        """A session as it goes: each prompt is followed by tools and an answer, and nothing is indexed."""
        root, project = self.store(MEDIUM), self.work / "project"
        (project / ".git").mkdir(parents=True, exist_ok=True)
        os.environ["XDG_CACHE_HOME"], cache = str(self.work / "cache"), os.environ.get("XDG_CACHE_HOME", "")

        def hook(session: str, event: str, **fields: object) -> float:
            payload = {"hook_event_name": event, "session_id": session, "cwd": str(project), **fields}
            return cost(
                self.programs / "uams", "hook", "--uams-root", root, given=json.dumps(payload).encode()
            ).seconds

        def fail(session: str, error: str) -> float:
            output = f"Exit code 1\n{TEST_LOG}{error}\n1 failed in 0.2s"
            return hook(
                session, "PostToolUseFailure", tool_name="Bash", tool_input={"command": "t"}, error=output
            )

        with Memory.open(root) as memory:
            memory.capture("earlier", list(known_errors_and_rules()), project_path=project)
        for language, questions in self.questions.items():
            session = f"{language} {time.time()}"
            send = partial(hook, session)
            send("SessionStart")
            bare, *events = medians(
                (
                    cost(self.programs / "python", "-c", "pass").seconds,
                    send("UserPromptSubmit", prompt=question),
                    send("PreToolUse", tool_name="Edit", tool_input={"file_path": f"src/a/{number}.py"}),
                    send("PostToolUse", tool_name="Edit", tool_input={"file_path": f"src/a/{number}.py"}),
                    fail(session, f"TypeError: field{number} takes no argument"),
                    fail(session, f"KeyError: 'field{number}'"),
                    send("PreToolUse", tool_name="Edit", tool_input={"file_path": f"out{number}/a.py"}),
                    send("Stop", last_assistant_message=" ".join(self.texts[language][number * 5 :][:5])),
                )
                for number, question in enumerate(questions)
            )
            starts = statistics.median(hook(str(time.time()), "SessionStart") for _ in range(9))
            for name, time_taken in zip(HOOKS, (*events, starts), strict=True):
                report(f"hook, {name}, {language}, {MEDIUM:,}", time_taken, bare, "`python -c pass`")
        if faults := state.faults(0):
            sys.exit(f"the hooks failed: {faults[-1]}")
        os.environ["XDG_CACHE_HOME"] = cache
        for top in ("sessions", "registry"):
            shutil.rmtree(root / top)

    def semantic(self) -> None:
        root = self.store(MEDIUM)
        with Memory.open(root) as memory:
            memory.index(semantic=True)
        check = [self.programs / "uams", "--uams-root", root, "search", "warm", "--semantic"]
        if json.loads(subprocess.check_output(check))["mode"] != "hybrid":
            sys.exit("the installed command does not reach the model worker")
        for language, questions in self.questions.items():
            keyword, hybrid = medians(
                (self.uams(root, "search", q).seconds, self.uams(root, "search", q, "--semantic").seconds)
                for q in questions
            )
            report(f"`uams search --semantic`, {language}, {MEDIUM:,}", hybrid, keyword, "keyword")

    def server(self) -> None:
        import bm25s
        from rank_bm25 import BM25Okapi

        from uams_hybrid.evaluation.systems import jieba_words

        corpus = [jieba_words(memory["text"]) for memory in self.memories(LARGE)]
        okapi, sparse = BM25Okapi(corpus), bm25s.BM25()
        sparse.index(corpus, show_progress=False)
        with Memory.open(self.store(LARGE)) as memory:
            memory.index()
            for language, questions in self.questions.items():
                tokens = {question: jieba_words(question) for question in questions}
                # Not in turn, as elsewhere: rank-bm25 would flush the processor's caches for the other two.
                ours, by_bm25s, by_okapi = (
                    statistics.median(seconds(partial(search, question)) for question in questions)
                    for search in (
                        partial(memory.search, limit=10),
                        lambda q, tokens=tokens: sparse.retrieve([tokens[q]], k=10, show_progress=False),
                        lambda q, tokens=tokens: okapi.get_scores(tokens[q]),
                    )
                )
                report(f"rank-bm25's scoring, {language}, {LARGE:,}", by_okapi, ours, "our warm search")
                report(f"our warm search, {language}, {LARGE:,}", ours, by_bm25s, "bm25s")

    def writing(self) -> None:
        with Memory.open(self.store(SMALL)) as small, Memory.open(self.store(LARGE)) as large:
            bodies = [f"{memory['text']} {time.time()}" for memory in self.memories(WRITES)]
            rounds = [
                tuple(seconds(partial(memory.write, "Benchmark", body)) for memory in (small, large))
                for body in bodies
            ]
        few, many = medians(rounds)
        report(f"one write at {LARGE:,}", many, few, f"at {SMALL:,}")

    def embedding(self) -> None:
        from sentence_transformers import SentenceTransformer

        from uams_hybrid.config import Settings
        from uams_hybrid.index.semantic.models import Embedder, has_bfloat16
        from uams_hybrid.result import no_progress

        every_text = [text for texts in self.texts.values() for text in texts]
        texts = random.Random(SEED).sample(every_text, min(EMBEDDED_TEXTS, len(every_text)))
        plain = SentenceTransformer(Settings().model, device="cpu")
        exact = plain.encode(texts, normalize_embeddings=True)
        for precision in ["float32", "int8", *["bfloat16"] * has_bfloat16()]:
            ours = Embedder(Settings(precision=precision), no_progress)
            agreement = (ours.passages(texts) * exact).sum(axis=1).mean()
            theirs, mine = medians(
                (seconds(partial(plain.encode, texts)), seconds(partial(ours.passages, texts)))
                for _ in range(2)
            )
            report(
                f"plain `encode` of {len(texts):,} texts",
                theirs,
                mine,
                f"{precision}, cosine {agreement:.4f}",
            )


PARTS = ("building", "vaults", "command", "hooks", "server", "writing", "embedding", "semantic")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", type=Path, default=[CHECKOUT / "eval" / "bundled"], metavar="SET")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--work", type=Path, help="keep the stores here for the next run")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        benchmark = Benchmark(arguments.sets, work)
        for part in arguments.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
