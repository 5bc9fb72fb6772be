"""Finding the files to import: where agents keep theirs, what lies below a folder, and whose each one is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from uams_hybrid.config import applications, env_path, xdg_config
from uams_hybrid.errors import UamsError
from uams_hybrid.imports.histories.agents import AIDER_HISTORY
from uams_hybrid.imports.histories.formats import CLAUDE, CODEX, HistoryFile, session_stores
from uams_hybrid.imports.histories.session import Session
from uams_hybrid.imports.records import AGENT_FILE, NATIVE_MEMORY, NOTE, Report
from uams_hybrid.imports.walking import LEADS_OUT, Walk, really_lies_in
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.steps import dict_at
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.files import read_json

EXCLUDED = "it is excluded by a .no-uams file or by `exclude` in [capture]"

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc")
_AGENT_FILES = (
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
    *(".cursorrules", ".windsurfrules", ".clinerules", "copilot-instructions.md"),
)
_AGENT_FOLDERS = (".claude", ".codex", ".cursor", ".gemini", ".windsurf", ".kiro", ".clinerules", ".github")
_RULE_FOLDERS = (".claude/rules", ".cursor/rules", ".windsurf/rules", ".kiro/steering", ".clinerules")
_IN_A_PROJECT = (
    *_AGENT_FILES,
    *_RULE_FOLDERS,
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    AIDER_HISTORY,
)
_INSTALLED_BY_AGENTS = ("plugins", "worktrees", "extensions", "skills")
_VAULT_MARKS = (".obsidian", "logseq/config.edn")
_CLAUDE_MEMORY = re.compile(r"/projects/(?:-|[A-Za-z]--)[^/]*/memory/[^/]+$")
_CODEX_MEMORY = re.compile(r"/\.codex/memories(?:_v2)?/")


def discover(known_folders: Iterable[str], report: Report) -> list[Path]:
    """Return what is worth importing: agents' homes, the projects that they worked in, and vaults."""
    claude, codex, sessions = _claude_home(), _codex_home(), _session_folders()
    found = [*sessions, codex / "memories", codex / "memories_v2", claude / "rules"]
    found += [
        *_moved_claude_memories(),
        _kiro_home() / "steering",
        *session_stores(),
        *_basic_memory_projects(),
    ]
    found += [env_path("AIDER_CHAT_HISTORY_FILE", Path.home() / AIDER_HISTORY)]
    found += [home / name for home in agent_homes() for name in _AGENT_FILES]
    transcripts = [
        *sessions[0].glob("*/*.jsonl"),
        *(p for top in sessions[1:] for p in top.rglob("*.jsonl*")),
        *(path for top, patterns in session_stores().items() for path in _matching(top, patterns)),
    ]
    worked_in = {*known_folders, *_claude_projects(), *_folders_of(transcripts)}
    # Linked worktrees come and go, and hold the same instructions as the main one.
    for folder in sorted(_with_main_worktrees(worked_in)):
        if (checkout := checkout_of(folder)) and checkout.top != checkout.main_top:
            continue
        for path in filter(os.path.exists, (folder / name for name in _IN_A_PROJECT)):
            # A cloned repository could link its CLAUDE.md to any file of the user's.
            if really_lies_in(path, folder):
                found.append(path)
            elif path not in found:
                report.skip(path, LEADS_OUT)
    return [path for path in dict.fromkeys([*found, *_vaults()]) if os.path.exists(path)]


class ImportWalk(Walk):
    """A walk that also enters agents' hidden folders, and there takes only their rules and sessions."""

    def __init__(
        self, top: Path, exclusions: Exclusions, root: Path, patterns: Sequence[str], report: Report
    ) -> None:
        super().__init__(top, root, patterns, report.skip)
        self._exclusions, self._stores = exclusions, session_stores()
        is_home = top.name in _AGENT_FOLDERS or top in agent_homes()
        self._is_agents = is_home or any(map(top.is_relative_to, _session_folders()))

    def inside(self, folder: Path) -> list[Path]:
        if folder in self._stores:
            return [path for path in _matching(folder, self._stores[folder]) if really_lies_in(path, folder)]
        wanted = (*_AGENT_FOLDERS, *_AGENT_FILES, AIDER_HISTORY)
        return [path for path in folder.iterdir() if path.name[0] != "." or path.name in wanted]

    def why_left_out(self, path: Path, *, is_folder: bool) -> str | None:
        if is_folder and self._exclusions.cover(str(path)):
            return EXCLUDED
        if self._is_agents or any(part in _AGENT_FOLDERS for part in path.relative_to(self._top).parts):
            if is_folder and path.name in _INSTALLED_BY_AGENTS:
                return "it holds installed software"
            if not is_folder and is_markdown(path.name) and markdown_kind(path) == NOTE:
                return "it is neither a rule nor a memory; name it to import it"
        return super().why_left_out(path, is_folder=is_folder)


def is_markdown(name: str) -> bool:
    return name.lower().endswith(_MARKDOWN_SUFFIXES) or name.endswith(_AGENT_FILES)


def markdown_kind(path: Path) -> str:
    if native_author(path):
        return NATIVE_MEMORY
    is_rule = (
        path.name in _AGENT_FILES
        or path.suffix.lower() == ".mdc"
        or any(f"/{folder}/" in path.as_posix() for folder in _RULE_FOLDERS)
        or any(map(path.is_relative_to, (_claude_home() / "rules", _kiro_home() / "steering")))
    )
    return AGENT_FILE if is_rule else NOTE


def native_author(path: Path) -> str | None:
    """Return the agent that keeps this file as a memory of its own, if one does."""
    if _CLAUDE_MEMORY.search(path.as_posix()) or path.parent in _moved_claude_memories():
        return CLAUDE
    in_home = path.is_relative_to(_codex_home()) and path.parent.name.startswith("memories")
    return CODEX if in_home or _CODEX_MEMORY.search(path.as_posix()) else None


def agent_homes() -> list[Path]:
    """Return the folders whose instructions hold for all projects."""
    gemini = env_path("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    opencode = xdg_config() / "opencode"
    others = (Path.home() / ".cursor", opencode, Path.home() / ".agents", _kiro_home())
    return [_claude_home(), _codex_home(), gemini, *others]


def working_folder(folder: Path) -> str | None:
    """Return the folder by which its notes find their project. A vault has none, even if git backs it up."""
    checkout = checkout_of(folder)
    start = checkout.top if checkout else folder
    is_vault = any(os.path.exists(top / mark) for top in (start, *start.parents) for mark in _VAULT_MARKS)
    return None if is_vault else str(folder)


def project_of_memories(folder: Path, project_folders: Iterable[str]) -> str | None:
    """Return the project whose memories Claude Code keeps in `folder`.

    The parent's name is the project's path with all punctuation turned into dashes, so it cannot be decoded.
    """
    if folder in _moved_claude_memories():
        return None  # all projects share it
    slug = folder.parent.name
    worked_in = list(_folders_of(sorted(folder.parent.glob("*.jsonl"))))
    known = _with_main_worktrees([*worked_in, *project_folders, *_claude_projects()])
    named = next((str(path) for path in sorted(known) if _slug(path) == slug), None)
    # On Windows the name starts with the project's drive, which need not be that of the home folder.
    top = f"{slug[0]}:/" if folder.drive and slug[1:3] == "--" else folder.anchor
    return named or next(iter(worked_in), None) or _find_by_slug(Path(top), slug)


def is_local_path(path: str) -> bool:
    """Tell whether this is an absolute path of this system, and not one that would lead to another host."""
    return os.path.isabs(path) and path.isprintable() and not path.startswith(("//", "\\\\"))


def _claude_home() -> Path:
    return env_path("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _codex_home() -> Path:
    return env_path("CODEX_HOME", Path.home() / ".codex")


def _kiro_home() -> Path:
    return env_path("KIRO_HOME", Path.home() / ".kiro")


def _moved_claude_memories() -> list[Path]:
    """Return the folder that the user's settings give Claude Code for its memories, if they give one."""
    named = read_json(_claude_home() / "settings.json").get("autoMemoryDirectory")
    path = os.path.expanduser(named) if isinstance(named, str) and named.isprintable() else ""
    return [Path(path)] if is_local_path(path) else []


def _session_folders() -> list[Path]:
    return [_claude_home() / "projects", _codex_home() / "sessions", _codex_home() / "archived_sessions"]


def _matching(top: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in top.glob(pattern))


def _find_by_slug(top: Path, slug: str) -> str | None:
    with suppress(OSError):
        for child in sorted(top.iterdir()):
            if _slug(child) == slug and os.path.isdir(child):
                return str(child)
            if slug.startswith(f"{_slug(child)}-") and (found := _find_by_slug(child, slug)):
                return found
    return None


def _slug(path: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(path))


def _folders_of(transcripts: Iterable[Path]) -> Iterator[str]:
    for path in filter(os.path.isfile, transcripts):
        with suppress(OSError, UamsError):  # the import of that file reports what is wrong with it
            for found in HistoryFile(path).read():
                if isinstance(found, Session) and found.folder:
                    yield found.folder


def _with_main_worktrees(folders: Iterable[str]) -> set[Path]:
    paths = set(map(Path, filter(is_local_path, folders)))
    return paths | {checkout.main_top for checkout in map(checkout_of, paths) if checkout}


def _claude_projects() -> list[str]:
    folder = _claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return list(dict_at(read_json(folder / ".claude.json"), "projects"))


def _basic_memory_projects() -> list[Path]:
    usual = (xdg_config() / "basic-memory", Path.home() / ".basic-memory")
    return _listed_in((env_path("BASIC_MEMORY_CONFIG_DIR", one) / "config.json" for one in usual), "projects")


def _vaults() -> list[Path]:
    packaged = (".var/app/md.obsidian.Obsidian/config", "snap/obsidian/current/.config")
    folders = [applications(), *(Path.home() / name for name in packaged)]
    return _listed_in((folder / "obsidian/obsidian.json" for folder in folders), "vaults")


def _listed_in(settings: Iterable[Path], key: str) -> list[Path]:
    """Return the folders in a table of another program's settings."""
    listed = (one for file in settings for one in dict_at(read_json(file), key).values())
    paths = (one.get("path") if isinstance(one, dict) else one for one in listed)
    return [Path(path) for path in paths if isinstance(path, str) and is_local_path(path)]
