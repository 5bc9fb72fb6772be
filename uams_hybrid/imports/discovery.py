"""Where agents keep their files on this machine, and which project a file of theirs belongs to."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from uams_hybrid.errors import UamsError
from uams_hybrid.imports.records import SKIPPED, Report
from uams_hybrid.imports.transcripts import opening_of
from uams_hybrid.store.checkouts import checkout_of

AGENT_FILE_NAMES = (
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
    *(".cursorrules", ".windsurfrules", ".clinerules", "copilot-instructions.md"),
)
RULE_FOLDERS = (".claude/rules", ".cursor/rules", ".windsurf/rules", ".kiro/steering", ".clinerules")
LEADS_OUT = "it is a link that leads out of its folder; name it to import it"


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def agent_homes() -> list[Path]:
    """Return the folders whose instructions hold for all projects."""
    gemini = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    others = (".cursor", ".config/opencode", ".agents", ".kiro")
    return [claude_home(), codex_home(), gemini, *(Path.home() / name for name in others)]


def session_folders() -> list[Path]:
    return [claude_home() / "projects", codex_home() / "sessions", codex_home() / "archived_sessions"]


def discover(project_folders: Iterable[str], report: Report) -> list[Path]:
    """Return what is worth importing: agents' homes, the projects that they worked in, and vaults."""
    claude, codex, sessions = claude_home(), codex_home(), session_folders()
    found = [*sessions, codex / "memories", codex / "memories_v2", claude / "rules"]
    found += [home / name for home in agent_homes() for name in AGENT_FILE_NAMES]
    transcripts = [
        *sessions[0].glob("*/*.jsonl"),
        *(p for top in sessions[1:] for p in top.rglob("*.jsonl*")),
    ]
    worked_in = {os.getcwd(), *project_folders, *_claude_projects(), *_folders_of(transcripts)}
    for folder in sorted(filter(_is_lasting, _with_tops(worked_in))):
        names = (*AGENT_FILE_NAMES, *RULE_FOLDERS, ".claude/CLAUDE.md", ".github/copilot-instructions.md")
        for path in (folder / name for name in names if os.path.exists(folder / name)):
            # A cloned repository could link its CLAUDE.md to any file of the user's.
            if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
                found.append(path)
            elif path not in found:
                report.remark(path, None, SKIPPED, LEADS_OUT)
    return [path for path in dict.fromkeys([*found, *_vaults()]) if os.path.exists(path)]


def project_of_memories(folder: Path, project_folders: Iterable[str]) -> str | None:
    """Return the project whose memories Claude Code keeps in `folder`. Its name only hints at it."""
    slug = folder.parent.name
    worked_in = list(_folders_of(sorted(folder.parent.glob("*.jsonl"))))
    known = _with_tops([*worked_in, *project_folders, *_claude_projects()])
    named = next((str(path) for path in sorted(known) if _slug(str(path)) == slug), None)
    return named or next(iter(worked_in), None) or _spelled(Path(folder.anchor), slug)


def _spelled(folder: Path, slug: str) -> str | None:
    """Find the folder below `folder` that has this slug."""
    with suppress(OSError):
        for child in sorted(folder.iterdir()):
            own = _slug(str(child))
            if own == slug and os.path.isdir(child):
                return str(child)
            if slug.startswith(f"{own}-") and (found := _spelled(child, slug)):
                return found
    return None


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def is_folder_name(folder: str) -> bool:
    """Tell a path of this system from one of another, and from one that would lead to another host."""
    return os.path.isabs(folder) and folder.isprintable() and not folder.startswith(("//", "\\\\"))


def _folders_of(transcripts: Iterable[Path]) -> Iterator[str]:
    for path in filter(os.path.isfile, transcripts):
        # The import of that file says what is wrong with it.
        with suppress(OSError, UamsError):
            if (opening := opening_of(path)) and opening.folder:
                yield opening.folder


def _with_tops(folders: Iterable[str]) -> set[Path]:
    paths = {Path(folder) for folder in folders if is_folder_name(folder)}
    return paths | {checkout.main_top for checkout in map(checkout_of, paths) if checkout}


def _is_lasting(folder: Path) -> bool:
    """Further worktrees come and go, and hold the instructions of the main one."""
    checkout = checkout_of(folder)
    return checkout is None or checkout.top == checkout.main_top


def _claude_projects() -> list[str]:
    folder = claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return list(json_table(folder / ".claude.json", "projects"))


def _vaults() -> list[Path]:
    home = Path.home()
    if sys.platform == "win32":
        folders = [Path(os.environ.get("APPDATA") or home / "AppData/Roaming")]
    elif sys.platform == "darwin":
        folders = [home / "Library/Application Support"]
    else:
        folders = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")]
        folders += [home / ".var/app/md.obsidian.Obsidian/config", home / "snap/obsidian/current/.config"]
    vaults = (
        v for folder in folders for v in json_table(folder / "obsidian/obsidian.json", "vaults").values()
    )
    paths = (vault.get("path") for vault in vaults if isinstance(vault, dict))
    return [Path(path) for path in paths if isinstance(path, str) and is_folder_name(path)]


def json_table(path: Path, key: str | None = None) -> dict[str, Any]:
    """Return another program's settings, or one table of them; none if they cannot be read."""
    try:
        table = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError, RecursionError):
        return {}
    table = table.get(key) if key and isinstance(table, dict) else table
    return table if isinstance(table, dict) else {}
