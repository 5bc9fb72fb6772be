"""The scripts at the kit's old path, which people's prompts and hooks go on calling."""

from __future__ import annotations

import itertools
import sys
from pathlib import Path

from uams_hybrid.store import files

_MARK = "Forwards to uams-hybrid."
_SCRIPT = '''\
"""{mark} `uams init` writes this file; any Python can run it."""
import os
import subprocess
import sys

PYTHON = {python}

root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
command = [PYTHON, "-P", "-m", "uams_hybrid.cli.forwarded", root, {identity}] + sys.argv[1:]
try:
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)
except OSError:
    sys.stderr.write("uams: %s is gone; run `uams init` on this root again\\n" % PYTHON)
    sys.exit(2)
'''
_DEFAULT_IDENTITIES = {"uams_memory.py": "user", "kiro_memory.py": "kiro"}
_BACKUP = "uams-kit-backup"


def script_path(root: Path) -> Path:
    return root / "uams" / "adapters" / "uams_memory.py"


def is_installed(root: Path) -> bool:
    try:
        return _MARK.encode() in script_path(root).read_bytes()
    except OSError:
        return False


def install(root: Path) -> Path | None:
    """Write the scripts. Return where the old engine was moved to, if it lay in their place."""
    backup = None
    if (root / "uams").exists() and not is_installed(root):
        names = itertools.chain([_BACKUP], (f"{_BACKUP}-{number}" for number in itertools.count(2)))
        backup = next(root / name for name in names if not (root / name).exists())
        files.move(root / "uams", backup)
    for name, identity in _DEFAULT_IDENTITIES.items():
        script = _SCRIPT.format(mark=_MARK, python=ascii(sys.executable), identity=ascii(identity))
        files.write_if_changed(script_path(root).with_name(name), script.encode())
    return backup
