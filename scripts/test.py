"""Run the tests in an environment of their own, `.venv`. Arguments go to pytest."""

import os
import sys

from environment import prepared, run

# Compiling every file of torch would take longer than the tests, so Python caches just those they import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
programs = prepared(".venv", "--no-compile", "--editable", ".[semantic,documents,eval,dev]")
# Two more than there are cores, since many tests wait for a disk or a server.
workers = min((os.cpu_count() or 1) + 2, 6)
run(programs / "python", "-m", "pytest", "--numprocesses", workers, *sys.argv[1:])
