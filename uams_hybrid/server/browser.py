"""Opening the page for the person at this machine."""

from __future__ import annotations

import getpass
import html
import os
import re
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def login_name() -> str:
    try:
        return re.sub(r"[^\w.-]", "", getpass.getuser()).lstrip("_.-")[:64] or "owner"
    except (OSError, KeyError):
        return "owner"


@contextmanager
def showing(url: str | None) -> Iterator[None]:
    """Open `url` by way of a private file: every user of a machine can read a browser's command line."""
    if url is None:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="uams-ui-", dir=_readable_by_browser()) as folder:
        page = Path(folder) / "open.html"
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        yield


def _readable_by_browser() -> Path | None:
    """A browser from Snap has a /tmp of its own."""
    return Path.home() if os.path.isdir("/snap") and os.access(Path.home(), os.W_OK) else None
