"""Running a command on hostile input, with caps on its memory and time."""

import sys

import pytest
from support import Cli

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


def capped(root):
    """Return the real command, which the system stops at the caps."""
    pytest.importorskip("resource", reason="caps a process by the limits of POSIX")
    return Cli(root, [sys.executable, "-c", _CAPPED])
