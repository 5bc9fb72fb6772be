"""Break things on purpose, and check that nothing is lost. See docs/durability.md.

    python -m eval.faults [PART...] [--quick] [--seed 1]

It needs git, and for the part `vectors` the `semantic` extra. On Windows it needs the
`dev` extra, and only `kills`, `crowd` and `churn` run.
It uses loopback and a temporary folder only, and exits with 1 after a fault, keeping that folder.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from .children import Fault, warm_up


class Part(NamedTuple):
    function: str
    size: int
    quick_size: int
    imports: tuple[str, ...] = ()  # of the product, beyond those that all need


_SERVERS = ("cli.serving", "mcp.server", "server.app")
PARTS = {
    "kills": Part("kills.kill_operations", 500, 8, ("decay.run", "documents.add")),
    "crowd": Part("crowd.crowd_one_root", 12, 1, ("cli.serving", "mcp.server")),
    "damage": Part("damage.damage_the_index", 3, 1, _SERVERS),
    "vectors": Part("damage.damage_the_vectors", 1, 1, _SERVERS),
    "mishaps": Part("mishaps.meet_mishaps", 40, 4, ("cli.serving", "mcp.server")),
    "churn": Part("churn.compare_after_churn", 1000, 40),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="the small form that the tests run")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    work = Path(tempfile.mkdtemp(prefix="uams-faults-")).resolve()
    _move_home(work / "home")
    has_failed = False
    for name in options.parts or PARTS:
        part = PARTS[name]
        module, function = part.function.split(".")
        run = getattr(import_module(f"{__package__}.{module}"), function)
        warm_up(*part.imports)
        (work / name).mkdir()
        size = part.quick_size if options.quick else part.size
        try:
            figures = run(work / name, random.Random(options.seed), size)
            print(json.dumps({"part": name, **figures}), flush=True)
        except Fault as fault:
            print(f"{name}, seed {options.seed}, kept in {work / name}: {fault}", file=sys.stderr)
            has_failed = True
    if not has_failed:
        os.chdir(work.parent)
        shutil.rmtree(work, ignore_errors=True)  # Windows keeps git's read-only files
    return int(has_failed)


def _move_home(home: Path) -> None:
    """Keep away from the user's own settings and memory, but not from the models that they have."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    for name in list(os.environ):
        if name.startswith(("UAMS_", "XDG_")):
            del os.environ[name]
    home.mkdir()
    os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home)))
    os.chdir(home)


if __name__ == "__main__":
    sys.exit(main())
