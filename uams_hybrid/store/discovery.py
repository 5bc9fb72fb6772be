"""What a root says about itself to agents and people."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uams_hybrid import __version__
from uams_hybrid.result import Result
from uams_hybrid.store import forwarder, kit
from uams_hybrid.store.projects import Project, Registry
from uams_hybrid.store.root import Root

# The kit's commands come first, in its order.
COMMANDS = (
    *("status", "health", "read", "search", "write", "archive", "register-project"),
    *("get", "import", "index", "audit", "init", "eval", "mcp"),
    *("conflicts", "resolve", "feedback", "pin", "unpin", "decay", "stats"),
    *("origin", "history", "delete", "restore"),
    *("add", "extract", "chat", "list", "export", "kb", "brief", "handoff", "task", "hook"),
    *("install", "uninstall", "doctor", "sync", "serve", "token", "ui", "completion"),
    *("merge-projects", "join", "leave"),
)


@dataclass(frozen=True)
class Discovery(Result):
    schema_version: int
    system: str
    uams_version: str
    canonical_root: str
    entry_command: str
    supported_identities: tuple[str, ...]  # examples: any sane name is accepted
    discovery_files: tuple[str, ...]
    boundary: str
    commands: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        spelled = {"supportedIdentities": "supportedAIIdentities"}
        return {spelled.get(key, key): value for key, value in super().to_json().items()}


@dataclass(frozen=True)
class Status(Result):
    uams_root: str
    uams_version: str
    ai_identity: str
    uams_authoritative: bool
    registered_projects: tuple[Project, ...]
    current_project_id: str | None
    kit_compatible: bool
    warnings: tuple[str, ...] = ()


def discover(root: Root) -> Discovery:
    return Discovery(
        schema_version=1,
        system="UAMS",
        uams_version=__version__,
        canonical_root=str(root.path),
        entry_command=entry_command(root),
        supported_identities=kit.IDENTITIES,
        discovery_files=tuple(map(str, pointer_paths(root))),
        boundary="Agents read and change memory through this command or MCP, so that the rules apply.",
        commands=COMMANDS,
    )


def status(root: Root, identity: str) -> Status:
    registry = Registry(root.path)
    current = registry.current()
    return Status(
        uams_root=str(root.path),
        uams_version=__version__,
        ai_identity=identity,
        uams_authoritative=root.authoritative,
        registered_projects=tuple(registry.projects),
        current_project_id=current.project_id if current else None,
        kit_compatible=root.made_by_kit,
        warnings=tuple(kit_warnings(root)),
    )


def pointer_paths(root: Root) -> tuple[Path, Path]:
    return root.path.parent / "UAMS_ENTRY.json", root.path.parent / "UAMS_ENTRY.md"


def entry_command(root: Root) -> str:
    if root.made_by_kit or forwarder.is_installed(root.path):
        return f'python "{forwarder.script_path(root.path)}" --ai-identity <identity>'
    return f'"{sys.executable}" -m uams_hybrid --uams-root "{root.path}" --ai-identity <identity>'


def kit_warnings(root: Root) -> list[str]:
    if not root.made_by_kit or forwarder.is_installed(root.path):
        return []
    return [
        "the kit's old engine (uams/adapters/uams_memory.py) will not see what uams-hybrid writes; "
        f'to make that script forward here, run: uams init --force --uams-root "{root.path}"'
    ]
