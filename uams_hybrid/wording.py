"""Messages are written with the command line's flags. This puts them in the terms of other callers."""

from __future__ import annotations

import re
from collections.abc import Mapping

_SAME_IN_PYTHON = (
    *("all-users", "answer", "apply", "as-of", "author", "both", "confidence", "discover", "force", "hard"),
    *("kb", "keep", "lease", "limit", "merge", "name", "note", "offset", "page", "project-id"),
    *("project-path", "remote", "renew", "replace", "scope", "since", "source", "subject", "supersedes"),
    *("timeout", "title", "until", "user-id", "valid-until", "version", "yes"),
)
PYTHON_ARGUMENTS = {f"--{flag}": f"`{flag.replace('-', '_')}`" for flag in _SAME_IN_PYTHON} | {
    "--type": "`memory_type`",
    "--tag": "`tags`",
    "--global": "`is_global`",
    "--uams-root": "`root`",
}
# Whole commands, and what the caller typed, stay as they are.
_KEPT_OR_FLAG = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|\buams [a-z][^;]*|(?<![\w/-])--[a-z][a-z-]*""")


def reworded(message: str, names: Mapping[str, str]) -> str:
    """Replace each flag, or command in backticks, that `names` has another name for."""
    if "--supersedes" in names:
        # A flag is repeated, where an argument is a list.
        message = re.sub(r"(?<=[0-9a-f]{8}) --supersedes (?=\S)", ",", message)
    return _KEPT_OR_FLAG.sub(lambda match: names.get(match[0], match[0]), message)


def flags_in(message: str) -> list[str]:
    return list(dict.fromkeys(it for it in _KEPT_OR_FLAG.findall(message) if it in PYTHON_ARGUMENTS))
