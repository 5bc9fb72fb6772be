"""The files below a folder that is imported, and what each Markdown file is to us."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from uams_hybrid.ingest import discovery
from uams_hybrid.ingest.records import AGENT_FILE, NATIVE_MEMORY, NOTE
from uams_hybrid.ingest.report import SKIPPED, Report
from uams_hybrid.store.root import CONFIG_NAME

EXCLUDED = "it is excluded by a .no-uams file or by `exclude` in [capture]"

_SUFFIXES = (".md", ".markdown", ".mdc")
_AGENT_FOLDERS = (".claude", ".codex", ".cursor", ".gemini", ".windsurf", ".kiro", ".clinerules", ".github")
_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_NOT_THE_USERS = ("plugins", "worktrees", "extensions", "skills")  # in an agent's folder
_CLAUDE_MEMORY = re.compile(r"/projects/(?:-|[A-Za-z]--)[^/]*/memory/[^/]+$")
_CODEX_MEMORY = re.compile(r"/\.codex/memories(?:_v2)?/")


def is_markdown(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or name.endswith(discovery.AGENT_FILE_NAMES)


def markdown_kind(path: Path) -> str:
    if native_author(path):
        return NATIVE_MEMORY
    is_rule = (
        path.name in discovery.AGENT_FILE_NAMES
        or path.suffix.lower() == ".mdc"
        or any(f"/{folder}/" in path.as_posix() for folder in discovery.RULE_FOLDERS)
        or path.is_relative_to(discovery.claude_home() / "rules")
    )
    return AGENT_FILE if is_rule else NOTE


def native_author(path: Path) -> str | None:
    """Return the agent whose own memory this file is."""
    if _CLAUDE_MEMORY.search(path.as_posix()):
        return "claude"
    in_home = path.is_relative_to(discovery.codex_home()) and path.parent.name.startswith("memories")
    return "codex" if in_home or _CODEX_MEMORY.search(path.as_posix()) else None


def walk(top: Path, root: Path, is_excluded: Callable[[str], bool], report: Report) -> Iterator[Path]:
    """Yield the files below `top` in order, and report what is left out. Hidden names go unmentioned."""
    real_top = Path(os.path.realpath(top))
    is_home = top.name in _AGENT_FOLDERS or top in discovery.agent_homes()
    waiting = [(top, is_home or any(map(top.is_relative_to, discovery.session_folders())))]
    templates: set[Path] = set()
    while waiting:
        folder, is_an_agents = waiting.pop()
        reason = "it holds Obsidian's templates" if folder in templates else None
        reason = reason or _why_not(folder, root, is_excluded, is_an_agents=is_an_agents)
        try:
            items = [] if reason else sorted(os.scandir(folder), key=lambda item: item.name)
        except OSError as error:
            items, reason = [], f"it cannot be read ({error.strerror})"
        if reason:
            report.remark(folder, None, SKIPPED, reason)
        subfolders = []
        for item in items:
            path = folder / item.name
            if item.name == ".obsidian" and (
                named := discovery.json_table(path / "templates.json").get("folder")
            ):
                templates.add(folder / str(named).strip("/"))
            if item.name[0] == "." and item.name not in (*_AGENT_FOLDERS, *discovery.AGENT_FILE_NAMES):
                continue
            if item.is_dir(follow_symlinks=False):
                subfolders.append((path, is_an_agents or item.name in _AGENT_FOLDERS))
            elif item.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(real_top):
                report.remark(path, None, SKIPPED, discovery.LEADS_OUT)
            elif is_an_agents and is_markdown(item.name) and markdown_kind(path) == NOTE:
                report.remark(path, None, SKIPPED, "it is neither a rule nor a memory; name it to import it")
            elif os.path.isfile(path):
                yield path
        waiting += reversed(subfolders)


def _why_not(
    folder: Path, root: Path, is_excluded: Callable[[str], bool], *, is_an_agents: bool
) -> str | None:
    if Path(os.path.realpath(folder)).is_relative_to(root):
        return "it is part of this memory"
    if os.path.exists(folder / CONFIG_NAME) and os.path.isdir(folder / "memory"):
        return "it is a memory root; run `uams export` there, and import that"
    is_installed = folder.name in _INSTALLED or os.path.exists(folder / "pyvenv.cfg")
    if is_installed or (is_an_agents and folder.name in _NOT_THE_USERS):
        return "it holds installed software"
    return EXCLUDED if is_excluded(str(folder)) else None
