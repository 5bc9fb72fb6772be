"""Run the tests in an environment of their own, `.venv`. Arguments go to pytest."""

import os
import sys

from environment import prepared, run

# Compiling every file of torch would take longer than the tests, so Python caches just those they import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
programs = prepared(".venv", "--no-compile", "--editable", ".[semantic,documents,server,eval,dev]")
run(programs / "python", "-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", *sys.argv[1:])
