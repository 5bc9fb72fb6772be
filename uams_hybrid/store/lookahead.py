"""Scanning a root on a second core while a command is still importing its engines.

In a root of 10,000 files the scan is a third of a whole search. Only a process that has just started,
and so has one thread, may call `start`.
"""

from __future__ import annotations

import marshal
import os
import sys
from contextlib import suppress

from uams_hybrid.store import scan

_answer_pipe: int | None = None
_surveys: dict[str, scan.Survey] = {}


def start(folders: list[str], most_files: int) -> None:
    """Survey `folders` and all below them in a child process, which gives up after `most_files`."""
    global _answer_pipe
    if sys.platform == "win32" or (os.cpu_count() or 1) < 2:
        return
    with suppress(OSError):
        reading, writing = os.pipe()
        if os.fork() == 0:
            try:
                # Whoever reads our output must not be kept waiting by the child.
                for descriptor in (reading, 0, 1, 2):
                    os.close(descriptor)
                with open(writing, "wb") as pipe:
                    marshal.dump(_survey_all(folders, most_files), pipe)
            finally:
                os._exit(0)
        os.close(writing)
        _answer_pipe = reading


def survey(folder: str) -> scan.Survey | None:
    """Like `scan.survey`, but with the child's answer the first time, if it has one."""
    global _answer_pipe
    if _answer_pipe is not None:
        descriptor, _answer_pipe = _answer_pipe, None
        with open(descriptor, "rb") as pipe, suppress(EOFError, ValueError):
            _surveys.update(marshal.loads(pipe.read()))
    return _surveys.pop(folder, None) or scan.survey(folder)


def _survey_all(folders: list[str], most_files: int) -> dict[str, scan.Survey]:
    found = {}
    while folders:
        folder = folders.pop()
        if (result := scan.survey(folder, most_files)) is not None:
            found[folder] = _, subfolders, count = result
            folders += [f"{folder}/{name}" for name in subfolders]
            most_files -= count
    return found
