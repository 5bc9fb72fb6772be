"""Whether captured sessions crowd saved memories out of a search. See docs/agents.md.

python eval/chatter.py [SET] [--semantic]
"""

import argparse
import json
import random
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from uams_hybrid import Memory

BUNDLED = Path(__file__).resolve().parent / "bundled"
SESSIONS = 5  # about each question
SHOWN = 5
SEED = 7
# The worst kind of chatter: it has all of a question's words, and no answer.
PROMPTS = ("{}", "remind me, {}", "{} 帮我看一下", "before we go on: {}?", "还有一个问题，{}")
REPLIES = ("Let me check {}. I'll look through the code first.", "关于{}，我先看看代码再说。")

Line = dict[str, Any]


def read(path: Path) -> dict[str, list[Line]]:
    by_store = defaultdict(list)
    for line in map(json.loads, path.read_bytes().splitlines()):
        by_store[line.get("store", "")].append(line)
    return by_store


def chatter(questions: list[Line]) -> dict[str, list[dict[str, str]]]:
    """Return sessions that each go through all of the questions, in an order of their own."""
    chance = random.Random(SEED)
    return {
        f"session-{number}": [
            turn
            for question in chance.sample(questions, len(questions))
            for turn in (
                {"role": "user", "text": PROMPTS[number].format(question["text"])},
                {
                    "role": "assistant",
                    "text": chance.choice(REPLIES).format(question["text"]),
                    "key": str(number),
                },
            )
        ]
        for number in range(SESSIONS)
    }


def imported(memory: Memory, lines: list[Line]) -> None:
    path = memory.root.parent / "lines.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    memory.import_files(path)


def hits(memory: Memory, memories: list[Line], questions: list[Line], semantic: bool) -> list[bool]:
    texts = {line["id"]: line["text"].strip() for line in memories}
    if semantic:
        memory.index(semantic=True)
    return [
        any(
            texts[wanted][:200] in hit.body
            for hit in memory.search(question["text"], limit=SHOWN, semantic=semantic)
            for wanted in question["relevant"]
        )
        for question in questions
    ]


def fill(memory: Memory, case: str, memories: list[Line], questions: list[Line]) -> None:
    sessions = chatter(questions)
    if case == "answers only said in a session":
        wanted = {name for question in questions for name in question["relevant"]}
        sessions = {
            f"told-{line['id']}": [{"role": "assistant", "text": f"{line.get('title', '')}\n{line['text']}"}]
            for line in memories
            if line["id"] in wanted
        }
        memories = [line for line in memories if line["id"] not in wanted]
    imported(memory, memories)
    if case == "with chatter ranked like any conversation":
        turns = [(name, turn) for name, session in sessions.items() for turn in session]
        imported(
            memory, [{"session": name, "text": f"{turn['role']}: {turn['text']}"} for name, turn in turns]
        )
    elif case != "saved memories alone":
        for name, session in sessions.items():
            for start in range(0, len(session), 1000):
                memory.capture(name, session[start : start + 1000])


CASES = (
    "saved memories alone",
    "with captured chatter",
    "with chatter ranked like any conversation",
    "answers only said in a session",
)


def measure(folder: Path = BUNDLED, semantic: bool = False) -> dict[str, float]:
    """Return, for each case, the share of questions with an answer among the first hits."""
    memories, questions = read(folder / "memories.jsonl"), read(folder / "questions.jsonl")
    found = defaultdict(list)
    for case in CASES:
        for store, asked in questions.items():
            with tempfile.TemporaryDirectory() as scratch:
                Memory.init(Path(scratch, "root"))
                with Memory.open(Path(scratch, "root")) as memory:
                    fill(memory, case, memories[store], asked)
                    found[case] += hits(memory, memories[store], asked, semantic)
    return {case: statistics.mean(found[case]) for case in CASES}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=BUNDLED, metavar="SET")
    parser.add_argument("--semantic", action="store_true")
    for name, share in measure(**vars(parser.parse_args())).items():
        print(f"hit@{SHOWN} {share:.3f}  {name}")
