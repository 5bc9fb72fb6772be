"""Starting work that goes on after the command, or the hook, has ended."""

import subprocess
import sys
import threading
from pathlib import Path


def start_detached(module: str, *arguments: str | Path, cwd: Path | None = None) -> None:
    """Run one of our modules in a process that may outlive this one."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=cwd,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    threading.Thread(target=process.wait, daemon=True).start()
