"""Running the command in the test's own process, where starting a new one is not what is tested."""

import io
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from typing import NamedTuple
from unittest.mock import patch

import pytest
from support import Cli

from uams_hybrid.cli import app
from uams_hybrid.store import scan


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str


class InProcess(Cli):
    def __init__(self, root=None):
        self.root = root

    def run(self, *arguments):
        return CompletedProcess(arguments, *in_process(self.root, *arguments))


def outcome_of(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    # Neither a forked scan nor frozen objects should outlive the command.
    with redirect_stdout(stdout), redirect_stderr(stderr), patch.object(scan, "start"), patch("gc.freeze"):
        try:
            app.run(list(map(str, arguments)))
        except SystemExit as end:
            return Outcome(end.code, stdout.getvalue(), stderr.getvalue())


def in_process(root, *arguments):
    return outcome_of(*(("--uams-root", root) if root else ()), *arguments)


def printed_by(*arguments, code=0):
    """Return the output of `uams ARGUMENTS`, or its error stream if it is to end with another `code`."""
    outcome = outcome_of(*arguments)
    assert outcome.code == code, (arguments, outcome.stderr)
    return outcome.stderr if code else outcome.stdout


@pytest.fixture
def command():
    return printed_by


@pytest.fixture
def uams(root):
    """Import this to replace the usual fixture of the same name."""
    return InProcess(root)
