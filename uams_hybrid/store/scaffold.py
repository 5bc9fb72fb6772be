"""Setting up a root, and describing it: `init`, `discover` and `status`.

Setting up only adds what a root lacks. It never replaces a memory or a setting, but for the
format's version.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from uams_hybrid import __version__, config
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.result import Result
from uams_hybrid.store import files, git
from uams_hybrid.store.lock import locked
from uams_hybrid.store.projects import Project, Registry
from uams_hybrid.store.root import CONFIG_NAME, LOCK_WAIT_SECONDS, Root
from uams_hybrid.text.decoding import decode_exactly, encode_like
from uams_hybrid.times import utc_now

IGNORED = "/index/\n/.locks/\n"

_TEMPLATES = Path(__file__).with_name("templates")
_KIT_IDENTITIES = ("claude", "kiro", "codex", "k3", "trae", "dsh", "workbuddy")
# The kit's commands come first, in its order.
COMMANDS = (
    *("status", "health", "read", "search", "write", "archive", "register-project"),
    *("get", "import", "index", "audit", "init", "eval", "mcp"),
    *("conflicts", "resolve", "feedback", "pin", "unpin", "decay", "stats"),
    *("origin", "history", "delete", "restore"),
    *("add", "extract", "chat", "list", "export", "kb", "brief", "handoff", "task", "hook"),
    *("install", "uninstall", "doctor", "sync", "serve", "token", "ui", "completion"),
    *("merge-projects", "join", "leave", "told", "pause", "resume", "move"),
    *("rules", "timeline", "sessions", "correct", "trash"),
)
# A forwarder is a script at the kit's old path, which people's prompts and hooks go on calling.
_FORWARDER_MARK = "Forwards to uams-hybrid."
_FORWARDER = '''\
"""{mark} `uams init` writes this file; any Python can run it."""
import os
import subprocess
import sys

PYTHON = {python}

root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
command = [PYTHON, "-P", "-m", "uams_hybrid.cli.forwarded", root, {identity}] + sys.argv[1:]
try:
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)
except OSError:
    sys.stderr.write("uams: %s is gone; run `uams init` on this root again\\n" % PYTHON)
    sys.exit(2)
'''
_FORWARDER_IDENTITIES = {"uams_memory.py": "user", "kiro_memory.py": "kiro"}
_BACKUP = "uams-kit-backup"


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


class Status(Result):
    uams_root: str
    uams_version: str
    ai_identity: str
    uams_authoritative: bool
    registered_projects: tuple[Project, ...]
    current_project_id: str | None
    kit_compatible: bool
    warnings: tuple[str, ...] = ()


class InitResult(Result):
    outcome: str  # "created" or "existing"
    uams_root: str
    entry_command: str
    discovery_files: tuple[str, ...]
    preferences_template: str
    kit_backup: str | None = None
    warnings: tuple[str, ...] = ()


def init(
    root: Root, identity: str, *, forwarders: bool, force: bool, default: bool, with_git: bool
) -> InitResult:
    outcome = "existing" if root.exists else "created"
    backup = create(root, forwarders=forwarders, force=force)
    _close_to_others(root)
    warnings = _kit_warnings(root)
    try:
        warnings += _write_pointers(root, identity, force=force)
    except StorageError as error:
        warnings.append("the root works, but has no UAMS_ENTRY files beside it: " + error.message)
    if default:
        _make_default(root)
    if with_git:
        git.start_history(root.path)
    return InitResult(
        outcome,
        str(root.path),
        _entry_command(root),
        tuple(map(str, _pointer_paths(root))),
        str(root.path / "templates" / "preferences.md"),
        str(backup) if backup else None,
        tuple(warnings),
    )


def create(root: Root, *, forwarders: bool = True, force: bool = False) -> Path | None:
    """Add the missing parts of a root. Return where the kit's engine went, if `force` replaced it."""
    if os.path.exists(root.path) and not os.path.isdir(root.path):
        raise InvalidInputError(f"{root.path} is a file; name a folder as the root")
    if not root.exists:
        files.make_folder(root.path)
        _close_to_others(root)
    with locked(root.write_lock, LOCK_WAIT_SECONDS):
        by_kit = root.made_by_kit
        # The config comes first: it is what tells other processes that this is a root to write to.
        for name, text in (
            (root.config_path.name, settings_file(by_kit=by_kit)),
            (".gitignore", IGNORED),
            ("registry/projects.json", '{\n  "schemaVersion": 2,\n  "projects": []\n}\n'),
            ("templates/preferences.md", _template("preferences.md")),
        ):
            if not os.path.lexists(root.path / name):
                files.write_file(root.path / name, text.encode())
        _raise_format(root.config_path)
        for folder in ("memory/global/entries", "memory/projects"):
            files.make_folder(root.path / folder)
        is_taken = (by_kit or os.path.lexists(root.path / "uams")) and not _has_forwarders(root.path)
        return _install_forwarders(root.path) if forwarders and (force or not is_taken) else None


def in_current_format(settings: bytes) -> bytes:
    """Return the content of a `uams.toml` with this release's format version. Damaged content stays."""
    name = Path(CONFIG_NAME)
    try:
        if config.format_version(config.parse_toml(settings, name), name) == config.FORMAT_VERSION:
            return settings
    except InvalidInputError:
        return settings
    return _with_top_value(settings, "format_version", config.FORMAT_VERSION)


def discover(root: Root) -> Discovery:
    return Discovery(
        schema_version=1,
        system="UAMS",
        uams_version=__version__,
        canonical_root=str(root.path),
        entry_command=_entry_command(root),
        supported_identities=_KIT_IDENTITIES,
        discovery_files=tuple(map(str, _pointer_paths(root))),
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
        warnings=tuple(_kit_warnings(root)),
    )


def preferences_template() -> bytes:
    return _template("preferences.md").encode()


def settings_file(*, by_kit: bool) -> str:
    decay = config.DecaySettings()
    defaults = config.Settings()._asdict() | decay._asdict()
    values = {key: json.dumps(value) for key, value in defaults.items()}
    values["half_lives"] = "\n".join(f"# {kind} = {days}" for kind, days in decay.half_lives.items())
    return _template("uams.toml", version=config.FORMAT_VERSION, kit=json.dumps(by_kit), **values)


def _raise_format(path: Path) -> None:
    """Keep earlier releases out. They can read the files, but would bring back what this one has erased."""
    # In a cloned root, a link could lead to any file of the user's.
    if not path.is_symlink():
        with files.writing(path):
            files.write_if_changed(path, in_current_format(path.read_bytes()))


def _close_to_others(root: Root) -> None:
    # A folder that is someone else's, or on a drive without modes, stays as it is.
    with suppress(OSError):
        os.chmod(root.path, os.stat(root.path).st_mode & 0o700)


def _write_pointers(root: Root, identity: str, *, force: bool) -> list[str]:
    """Write the two files beside the root that tell agents where it is. We never read them to find it."""
    json_path, markdown_path = _pointer_paths(root)
    before = files.read_json(json_path).get("canonicalRoot")
    pointer = {
        "canonicalRoot": str(root.path),
        "schemaVersion": "1.0",
        "supportedAIIdentities": list(dict.fromkeys([identity.lower(), *_KIT_IDENTITIES])),
        "discoveryFiles": [str(json_path), str(markdown_path)],
        "note": "A map for agents: it says where the shared memory is. The uams command does not read it.",
        "initializedBy": "uams init",
        "initializedAt": utc_now().isoformat(),
        "entryCommand": _entry_command(root),
    }
    texts = {
        json_path: json.dumps(pointer, ensure_ascii=False, indent=2) + "\n",
        markdown_path: _template("UAMS_ENTRY.md", root=root.path, command=_entry_command(root)),
    }
    for path, text in texts.items():
        if force or before != str(root.path) or not path.exists():
            files.write_file(path, text.encode(errors="backslashreplace"))
    has_moved = before not in (None, str(root.path))
    return [f"{json_path} pointed to {before} and now points here"] if has_moved else []


def _make_default(root: Root) -> None:
    """Set `root` in the user's config, and keep all else in that file."""
    path = config.user_config_path()
    with files.writing(path):
        data = path.read_bytes() if path.exists() else b""
    files.write_file(Path(os.path.realpath(path)), _with_top_value(data, "root", str(root.path)))


def _with_top_value(settings: bytes, key: str, value: object) -> bytes:
    """Set a key that is in no table, however it is spelled, and keep all else."""
    line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
    # Only before the first table is a key a top-level one.
    top, *tables = re.split(r"(?<![^\r\n])(?=[^\S\r\n]*\[)", decode_exactly(settings)[0], maxsplit=1)
    name = key.replace("_", "[-_]?")
    present = rf"(?i)(?<![^\r\n])[^\S\r\n]*[\"']?{name}[\"']?[^\S\r\n]*[=＝][^\r\n]*"
    top, replaced = re.subn(present, lambda _: line, top, count=1)
    return encode_like("".join(["" if replaced else f"{line}\n", top, *tables]), settings)


def _pointer_paths(root: Root) -> tuple[Path, Path]:
    return root.path.parent / "UAMS_ENTRY.json", root.path.parent / "UAMS_ENTRY.md"


def _entry_command(root: Root) -> str:
    if root.made_by_kit or _has_forwarders(root.path):
        return f'python "{_forwarder_path(root.path)}" --ai-identity <identity>'
    return f'"{sys.executable}" -m uams_hybrid --uams-root "{root.path}" --ai-identity <identity>'


def _kit_warnings(root: Root) -> list[str]:
    if not root.made_by_kit or _has_forwarders(root.path):
        return []
    return [
        "the kit's old engine (uams/adapters/uams_memory.py) will not see what uams-hybrid writes; "
        f'to make that script forward here, run: uams init --force --uams-root "{root.path}"'
    ]


def _forwarder_path(root: Path) -> Path:
    return root / "uams" / "adapters" / "uams_memory.py"


def _has_forwarders(root: Path) -> bool:
    try:
        return _FORWARDER_MARK.encode() in _forwarder_path(root).read_bytes()
    except OSError:
        return False


def _install_forwarders(root: Path) -> Path | None:
    """Write the forwarders. If the kit's engine lay in their place, return where it was moved to."""
    backup = None
    if (root / "uams").exists() and not _has_forwarders(root):
        names = itertools.chain([_BACKUP], (f"{_BACKUP}-{number}" for number in itertools.count(2)))
        backup = next(root / name for name in names if not (root / name).exists())
        files.move(root / "uams", backup)
    for name, identity in _FORWARDER_IDENTITIES.items():
        script = _FORWARDER.format(
            mark=_FORWARDER_MARK, python=ascii(sys.executable), identity=ascii(identity)
        )
        files.write_if_changed(_forwarder_path(root).with_name(name), script.encode())
    return backup


def _template(name: str, **values: object) -> str:
    return Template((_TEMPLATES / name).read_text(encoding="utf-8")).substitute(values)
