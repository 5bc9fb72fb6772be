"""Cutting and deleting parts of `index/`, and killing the model worker, under two running servers."""

import os
import random
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import ledger
from .children import Fault, require
from .faces import Cli, Http, Mcp, require_hit
from .ledger import CURRENT, new_word, text_of

_KEYWORD_FILES = (
    "*/catalog.sqlite",
    "*/catalog.sqlite-wal",
    "*/catalog.sqlite-shm",
    "*/bm25/*.term",
    "*/bm25/*.idx",
    "*/bm25/meta.json",
    "*/bm25*",
    "*",
)
_VECTOR_FILES = ("vectors/chroma", "vectors/cache.sqlite*")
_MEANINGS = {
    "The feline sleeps on the windowsill all afternoon.": "where does the cat nap",
    "我们家的狗每天早上要散步。": "walking the puppy",
}


def _files(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def _empty(path: Path) -> None:
    for file in _files(path):
        os.truncate(file, 0)


def _halve(path: Path) -> None:
    for file in _files(path):
        os.truncate(file, file.stat().st_size // 2)


def _delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


_HARMS: dict[str, Callable[[Path], None]] = {"emptied": _empty, "halved": _halve, "deleted": _delete}


def _harm(root: Path, pattern: str, harm: str) -> None:
    paths = list((root / "index").glob(pattern))
    require(paths, "there is no such file to damage")
    for path in paths:
        _HARMS[harm](path)


def damage_the_index(folder: Path, chance: random.Random, rounds: int) -> dict[str, Any]:
    """The rounds differ in who meets each damage first: either server, or a command."""
    root = folder / "root"
    expected = ledger.new_root(root, chance, 30)
    cases = [(pattern, harm) for pattern in _KEYWORD_FILES for harm in _HARMS]
    chance.shuffle(cases)
    with Mcp(root) as mcp, Http(root) as http:
        faces: list[Cli | Mcp | Http] = [mcp, http, Cli(root)]
        for face in faces:
            require_hit(face, next(iter(expected)))
        for turn in range(rounds):
            for number, (pattern, harm) in enumerate(cases):
                first, word = faces[(number + turn) % 3], new_word(chance)
                try:
                    _harm(root, pattern, harm)
                    if chance.random() < 0.5:
                        require_hit(first, chance.choice(list(expected)))
                    first.write(text_of(word))
                    expected[word] = CURRENT
                    require_hit(mcp, word)
                    require_hit(http, word)
                except Fault as fault:
                    raise Fault(f"{pattern} {harm}: {fault}") from None
        ledger.require_holding(root, expected)
    return {"kinds of damage": len(cases), "times": rounds * len(cases)}


def damage_the_vectors(folder: Path, chance: random.Random, rounds: int) -> dict[str, Any]:
    """With the default model, and settings under which even this small root is searched through Chroma."""
    root = folder / "root"
    expected = ledger.new_root(root, chance, 400)
    settings = (root / "uams.toml").read_text("utf-8")
    changed = settings.replace("[semantic]", "[semantic]\nexact_up_to = 10\nwait_seconds = 200")
    (root / "uams.toml").write_text(changed, "utf-8")
    for number, text in enumerate(_MEANINGS):
        (root / "memory" / f"meaning-{number}.md").write_text(text, "utf-8")
    cli = Cli(root)
    cases = [(pattern, harm) for pattern in _VECTOR_FILES for harm in _HARMS] * rounds
    with Mcp(root) as mcp, Http(root) as http:

        def ask(after: str) -> None:
            for face, (text, question) in zip((mcp, http), _MEANINGS.items(), strict=True):
                found = face.search(question, semantic=True)
                is_right = found["mode"] == "hybrid" and text in [hit["body"] for hit in found["entries"]]
                require(is_right, f"after {after}, a search is {found['mode']} and says {found['warnings']}")

        def carry_on(after: str) -> None:
            """Chroma is asked only while it is not behind: before the write, and after it has caught up."""
            ask(after)
            expected[word := new_word(chance)] = CURRENT
            mcp.write(text_of(word))
            warnings = cli("index", "--semantic")["warnings"]
            require(not warnings, f"after {after}, uams index says {warnings}")
            ask(after)

        try:
            carry_on("no damage")
            for pattern, harm in cases:
                _harm(root, pattern, harm)
                carry_on(f"{pattern} {harm}")
            require(_kill_worker(root), "there is no worker to kill")
            carry_on("a kill")
            # The worker goes on embedding these after it has answered the search.
            for _ in range(300):
                expected[word := new_word(chance)] = CURRENT
                (root / "memory" / f"{word}.md").write_text(text_of(word), "utf-8")
            mcp.search("anything", semantic=True)
            require(_kill_worker(root), "there is no worker to kill")
            carry_on("a kill while it was filling Chroma")
        finally:
            _kill_worker(root)
    for path in root.glob("memory/meaning-*.md"):
        path.unlink()
    ledger.require_holding(root, expected)
    return {"kinds of damage": len(set(cases)), "workers killed": 2}


def _kill_worker(root: Path) -> bool:
    from uams_hybrid.store import protocol
    from uams_hybrid.store.root import root_key

    address = protocol.Endpoint(root_key(root))
    if (connected := address.connect()) is None:
        return False
    connected[0].close()
    with suppress(ProcessLookupError):
        os.kill(protocol.read(address.card)["pid"], signal.SIGKILL)
    return True
