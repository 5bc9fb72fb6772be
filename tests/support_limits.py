"""Running commands on hostile input: quickly in this process, or in a real one under caps."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from support import Cli

from uams_hybrid.cli import app
from uams_hybrid.store import scan

MEMORY_BYTES = 2**30
CPU_SECONDS = 10

# RLIMIT_DATA, since libraries reserve far more addresses than they ever use.
_CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_BYTES},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS},) * 2)
from uams_hybrid.cli import main
main()
"""


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str


def capped(root):
    """Return the real command, which the system stops at the caps."""
    return Cli(root, [sys.executable, "-c", _CAPPED])


def in_process(root, *arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        patch.object(scan, "start"),
        patch("gc.freeze"),
    ):
        try:
            app.run(["--uams-root", str(root), *map(str, arguments)])
        except SystemExit as end:
            return Outcome(end.code, stdout.getvalue(), stderr.getvalue())
