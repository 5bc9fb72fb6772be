"""Many agents on one root, through the CLI, MCP and hooks, while its index is being rebuilt."""

import os
import random
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid import Memory

from . import ledger
from .children import PATIENCE_SECONDS, Child, is_readable, reply, require
from .faces import Cli, Mcp, Refusal, require_hit
from .ledger import CURRENT, SUPERSEDED, new_word, text_of

_SUBJECT = "zanzibar"  # in no text, so that a search for it finds its entries alone
# On Windows each command is a new interpreter, and with sixteen agents the queue outlasts a writer's wait.
_FACES = ["cli", "mcp", "hook"] * 2 if sys.platform == "win32" else ["cli"] * 5 + ["mcp"] * 6 + ["hook"] * 5


class Done(NamedTuple):
    words: list[str]  # of what was acknowledged
    replaced: list[str]
    counts: Counter[str]


def crowd_one_root(folder: Path, chance: random.Random, steps: int) -> dict[str, Any]:
    root = folder / "root"
    expected = ledger.new_root(root, chance, 260)
    cli, first = Cli(root), new_word(chance)
    cli.write(text_of(first), _SUBJECT)
    expected[first] = CURRENT
    anchor, *others = expected
    counts: Counter[str] = Counter()
    patience = PATIENCE_SECONDS * steps

    def let_loose() -> None:
        with ExitStack() as running:
            pinner = running.enter_context(Child(partial(_keep_pinning, root, anchor)))
            seeds = [chance.random() for _ in _FACES]
            works = [partial(_agent, root, *pair, steps, anchor) for pair in zip(_FACES, seeds, strict=True)]
            for done in [
                agent.result() for agent in [running.enter_context(Child(w, patience)) for w in works]
            ]:
                expected.update({word: CURRENT for word in done.words if word not in expected})
                expected.update(dict.fromkeys(done.replaced, SUPERSEDED))
                counts.update(done.counts)
            pinner.close_input()
            counts["pins"] += pinner.result()

    # No time is measured: this rebuild goes on only when all are done, so whoever waits for it hangs.
    with Child(partial(_stalled_rebuild, root)) as rebuilder:
        rebuilder.line()
        # So many deletions make each of them want to compact the index, too.
        for word in others[:220]:
            (root / "memory" / f"{word}.md").unlink()
            del expected[word]
        let_loose()
        rebuilder.close_input()
        counts["rebuilds"] += rebuilder.result()
    with Child(partial(_keep_rebuilding, root)) as rebuilder:
        let_loose()
        rebuilder.close_input()
        counts["rebuilds"] += rebuilder.result()
    _empty_the_outbox(cli)
    ledger.require_holding(root, expected)
    _holder(cli)
    return {"agents": len(_FACES), **counts}


def _agent(root: Path, face: str, seed: float, steps: int, anchor: str) -> None:
    chance, done = random.Random(seed), Done([], [], Counter())
    with ExitStack() as running:
        client = running.enter_context(Mcp(root)) if face == "mcp" else Cli(root)
        for _ in range(steps):
            if isinstance(client, Cli) and face == "hook":
                _converse(client, str(seed), chance, done)
            else:
                _work(client, anchor, chance, done)
    reply(done)


def _work(client: Cli | Mcp, anchor: str, chance: random.Random, done: Done) -> None:
    own, rival = new_word(chance), new_word(chance)
    client.write(text_of(own))
    done.words.append(own)
    require_hit(client, own)
    # Behind a long queue of writers, a search leaves out what one of them is changing, and says so.
    found = client.search(anchor)
    is_there = any(anchor in hit["body"] for hit in found["entries"])
    require(is_there or found["warnings"], "a memory went missing while it was being pinned")
    done.counts["searches that warned"] += bool(found["warnings"])
    holder = _holder(client)
    done.counts.update(writes=1, searches=3)
    try:
        client.write(text_of(rival), _SUBJECT, holder["entryId"])
    except Refusal as refusal:
        require("to replace it add" in str(refusal), str(refusal))
        done.counts["supersessions refused"] += 1
    else:
        done.words.append(rival)
        done.replaced.append(ledger.word_in(holder["body"]))
        done.counts["supersessions"] += 1


def _holder(client: Cli | Mcp) -> Any:
    result = client.search(_SUBJECT)
    require(result["count"] == 1, f"{result['count']} entries are current on a subject; {result['warnings']}")
    return result["entries"][0]


def _converse(client: Cli, session: str, chance: random.Random, done: Done) -> None:
    prompt, answer = new_word(chance, ledger.TURN), new_word(chance, ledger.TURN)
    client.hook(session, "UserPromptSubmit", prompt=text_of(prompt))
    client.hook(session, "Stop", last_assistant_message=text_of(answer))
    done.words.extend([prompt, answer])
    done.counts["turns"] += 2


def _empty_the_outbox(cli: Cli) -> None:
    """Turns that met a busy root wait for the next hook."""
    from uams_hybrid.hooks import outbox

    for _ in outbox.waiting(str(cli.root)):
        if outbox.waiting(str(cli.root)):
            cli.hook("last", "SessionStart")


def _stalled_rebuild(root: Path) -> None:
    stalls = iter([True])

    def stall(task: str, done: int, total: int) -> None:
        if done == total // 2 and next(stalls, False):
            os.write(1, b"half done\n")
            sys.stdin.read()

    Memory.open(root, progress=stall).index(rebuild=True)
    reply(1)


def _keep_rebuilding(root: Path) -> None:
    _repeat(lambda: Memory.open(root).index(rebuild=True), pause=0)


def _keep_pinning(root: Path, word: str) -> None:
    """A memory whose fields change is indexed anew, and must be found all the while."""
    memory = Memory.open(root)
    entry_id = memory.search(word)[0].entry_id
    _repeat(lambda: (memory.pin(entry_id), memory.unpin(entry_id)), pause=0.2)


def _repeat(work: Callable[[], object], pause: float) -> None:
    """Go on until the input is closed, and reply with the count."""
    times = 0
    while not is_readable(0, pause):
        work()
        times += 1
    reply(times)
