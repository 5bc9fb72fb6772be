"""Starting work that goes on after the command, or the hook, has ended."""

import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO


def start_detached(
    module: str,
    *arguments: str | Path,
    cwd: Path | None = None,
    given: bytes = b"",
    log: IO[bytes] | None = None,
) -> subprocess.Popen[bytes]:
    """Run one of our modules in a process that may outlive this one. Its input is what is `given`."""
    process = subprocess.Popen(
        # -P, so that no file in the working directory can be imported.
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=log or subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert process.stdin
    with suppress(OSError), process.stdin:
        process.stdin.write(given)
    threading.Thread(target=process.wait, daemon=True).start()
    return process
