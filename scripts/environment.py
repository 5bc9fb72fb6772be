"""Virtual environments for the scripts beside this file, made with the standard library alone."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def prepared(name: str, *requirements: str) -> Path:
    """Install into the checkout's environment `name`, made if need be, and return its programs' folder."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked the version
        sys.exit("uams-hybrid needs Python 3.11 or newer")
    programs = CHECKOUT / name / ("Scripts" if os.name == "nt" else "bin")
    print(f"Installing into {name} ...", flush=True)
    if not any(programs.glob("pip*")):
        run(sys.executable, "-m", "venv", "--clear", CHECKOUT / name)
    run(
        programs / "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--constraint",
        "constraints.txt",
        *requirements,
    )
    return programs


def run(*command: object) -> None:
    """Run a command in the checkout, and end this script if it fails."""
    if code := subprocess.call([str(part) for part in command], cwd=CHECKOUT):
        sys.exit(code)
