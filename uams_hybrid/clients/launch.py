"""How a client starts us: our command by absolute path, and the memory that it is to use."""

from __future__ import annotations

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from typing import NamedTuple

SERVER_NAME = "uams"
SEMANTIC = "--semantic"

_OUR_FLAGS = ("--uams-root", "--server", "--ai-identity")


class Launch(NamedTuple):
    program: tuple[str, ...]
    root: str
    server: str | None = None
    is_windows: bool = sys.platform == "win32"
    semantic: bool | None = None  # whether hooks use the model; None keeps what a client has

    @property
    def memory_flags(self) -> list[str]:
        return ["--uams-root", self.root, *(["--server", self.server] if self.server else [])]

    def mcp(self, agent: str) -> list[str]:
        return [*self.program, "mcp", *self.memory_flags, "--ai-identity", agent]

    def hook(self, agent: str, *, was_semantic: bool = False) -> list[str]:
        is_semantic = was_semantic if self.semantic is None else self.semantic
        return [*self.program, "hook", "--agent", agent, *self.memory_flags, *[SEMANTIC] * is_semantic]

    def line(self, words: Sequence[str], windows_shell: str = "bash") -> str:
        """Quote `words` for the shell that will read them."""
        if not self.is_windows:
            return shlex.join(words)
        # With forward slashes, a plain path reads the same in Git Bash, PowerShell and cmd.
        words = [word.replace("\\", "/") for word in words]
        if windows_shell == "bash":
            return shlex.join(words)
        quoted = [_for_powershell(word) for word in words]
        return ("" if quoted[0] == words[0] else "& ") + " ".join(quoted)


def our_program() -> tuple[str, ...]:
    """Return this installation's command.

    It is the same however we were started, since Codex asks for trust again when a hook changes.
    """
    name = "uams.exe" if sys.platform == "win32" else "uams"
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    is_for_user = __file__.startswith(sysconfig.get_path("purelib", schemes[1]))
    script = os.path.join(sysconfig.get_path("scripts", schemes[is_for_user]), name)
    # -P keeps the user's project, where clients start us, off the import path.
    return (script,) if os.path.isfile(script) else (sys.executable, "-P", "-m", "uams_hybrid")


def is_our_hook(command: object) -> bool:
    """Tell a line that `uams install` wrote from a person's, which may call us among other things."""
    try:
        words = shlex.split(command.removeprefix("& ")) if isinstance(command, str) else []
    except ValueError:
        return False
    at = words.index("hook") if "hook" in words else 0
    is_program = _is_ours(words[0]) if at == 1 else words[1:at] == ["-P", "-m", "uams_hybrid"]
    flags = (words[:-1] if words[-1:] == [SEMANTIC] else words)[at + 1 :: 2]
    return is_program and flags in (["--agent", "--uams-root"], ["--agent", "--uams-root", "--server"])


def is_our_server(words: Sequence[str]) -> bool:
    """Tell an entry that `uams install` wrote from one that a person did."""
    return _starts_our_server(words) and {"--uams-root", "--ai-identity"}.issubset(words)


def launch_in(words: Sequence[str]) -> Launch | None:
    """Read back what `Launch.mcp` gave."""
    if not is_our_server(words):
        return None
    flags = _flag_values(words)
    return Launch(tuple(words[: words.index("mcp")]), flags["--uams-root"], flags.get("--server"))


def identity_in(words: Sequence[str]) -> str | None:
    return _flag_values(words)["--ai-identity"] if is_our_server(words) else None


def added_flags(words: Sequence[str]) -> list[str]:
    """Return what a person added to the command of our server, such as --read-only."""
    rest = list(words[words.index("mcp") + 1 :]) if _starts_our_server(words) else []
    return [
        word
        for before, word in zip(["", *rest], rest, strict=False)
        if word.partition("=")[0] not in _OUR_FLAGS and before not in _OUR_FLAGS
    ]


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"[\w/:.-]+", word):
        return word
    # cmd knows only double quotes; PowerShell would expand $ in them, and takes curly quotes for straight.
    return "'" + re.sub("['‘’]", r"\g<0>\g<0>", word) + "'" if re.search('[$`"“”]', word) else f'"{word}"'


def _flag_values(words: Sequence[str]) -> dict[str, str]:
    return dict(zip(words, [*words[1:], ""], strict=True))


def _starts_our_server(words: Sequence[str]) -> bool:
    return "mcp" in words and any(map(_is_ours, words[: words.index("mcp")]))


def _is_ours(program: str) -> bool:
    return re.split(r"[/\\]", program)[-1] in ("uams", "uams.exe", "uams_hybrid")
