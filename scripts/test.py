"""Run the tests in an environment of their own, `.venv`. Arguments go to pytest."""

import sys

from environment import prepared, run

# Compiling every file of torch would take longer than the tests that use it.
programs = prepared(".venv", "--no-compile", "--editable", ".[semantic,eval,dev]")
run(programs / "python", "-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", *sys.argv[1:])
