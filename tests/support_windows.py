"""What cannot be tested on Windows is skipped there, with the reason. scripts/wine.py runs the rest."""

import os
import shutil
import sys
import time
from functools import partial

import pytest

# A test that reaches one of these is about POSIX.
_CALLS = {
    (os, "symlink"): "makes a symbolic link, which needs a privilege on Windows",
    (os, "mkfifo"): "makes a named pipe in a folder, which Windows has not",
    (time, "tzset"): "changes the time zone of a running process, which Windows cannot",
}


def posix_only(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=reason)


def require_posix(reason):
    """Like `posix_only`, for a helper or a fixture."""
    if sys.platform == "win32":
        pytest.skip(reason)


def delete_index(root):
    """Delete the index as a person can. Windows leaves the files that are in use."""
    shutil.rmtree(root / "index", ignore_errors=sys.platform == "win32")
    assert not (root / "index/CURRENT").exists()


class NeedsPosixError(OSError):
    """An `OSError`, so that pytest does without the link to its latest folder."""


def refuse_posix_calls(patch):
    def refuse(reason, *arguments, **options):
        raise NeedsPosixError(reason)

    for (module, name), reason in _CALLS.items() if sys.platform == "win32" else ():
        patch.setattr(module, name, partial(refuse, reason), raising=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except NeedsPosixError as error:
        pytest.skip(str(error))


pytest_runtest_setup = pytest_runtest_call
