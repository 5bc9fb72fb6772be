"""When two subjects are the same."""

from __future__ import annotations

import re

from uams_hybrid.index.folding import fold


def subject_key(subject: str) -> str:
    """Return a subject without what is only spelling: case, width, script, spaces and separators."""
    folded = fold(subject)
    # A separator between digits means something (v1.10 is not v11.0), as do the signs of C++ and C#.
    numbers_apart = re.sub(r"(?<=\d)[^\w+#]+(?=\d)|(?<=\d)_+(?=\d)", "\0", folded)
    return re.sub(r"[^\w+#\0]|_", "", numbers_apart).replace("\0", ".") or folded.strip()
