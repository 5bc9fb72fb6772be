"""A `uams` fixture that runs commands in the test's own process. Import it to replace the usual one."""

from subprocess import CompletedProcess

import pytest
from support import Cli
from support_limits import in_process


class _InProcess(Cli):
    def __init__(self, root):
        self.root = root

    def run(self, *arguments):
        return CompletedProcess(arguments, *in_process(self.root, *arguments))


@pytest.fixture
def uams(root):
    return _InProcess(root)
