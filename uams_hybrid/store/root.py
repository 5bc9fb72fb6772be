"""A root: where it lies, its settings, whether the UAMS kit 0.2 made it, and whether it may be changed."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.errors import NotFoundError, ReadOnlyError, RuleError, StorageError
from uams_hybrid.store import files
from uams_hybrid.store.lock import WRITE_LOCK, locked

CONFIG_NAME = "uams.toml"
LOCK_WAIT_SECONDS = 30.0

_KIT_LOCK_WAIT_SECONDS = 15.0
_LARGE_CATALOG_BYTES = 1_000_000
# Any of these shows that a folder is a root of the kit, or a root at all.
_KIT_MARKS = (
    "migration/write-source-state.json",
    "audit/policy-decisions.jsonl",
    "audit/recovery-journal.jsonl",
    "index/current.json",
)
_MARKS = (CONFIG_NAME, "memory/global", "memory/projects", "registry/projects.json", *_KIT_MARKS)


class Root:
    def __init__(self, named: str | os.PathLike[str] | None = None) -> None:
        self._user_config_path = config.user_config_path()
        self._user_config = config.read_toml(self._user_config_path)
        self.path, self.is_named = config.choose_root(named, self._user_config)
        self.config_path = self.path / CONFIG_NAME
        self.write_lock = self.path / ".locks" / WRITE_LOCK
        # Where to keep the index and its locks if the root must not be written to.
        self.index_elsewhere: Path | None = None
        self._config = config.read_toml(self.config_path)
        self.configs = {self._user_config_path: self._user_config, self.config_path: self._config}
        self.settings = config.load_settings(*self.configs.items())
        self.decay = config.load_decay_settings(*self.configs.items())
        config.format_version(self._config, self.config_path)

    def table(self, name: str) -> config.Table:
        """Return a table of `uams.toml`. Whoever shares the root can write there."""
        return config.Table.of(self.config_path, self._config, name)

    def user_table(self, name: str) -> config.Table:
        """Return a table of the user's own config: the only place for endpoints, keys and tokens."""
        return config.Table.of(self._user_config_path, self._user_config, name)

    def capture_number(self, key: str, default: float) -> float:
        """Return a number of `[capture]`. The user's own wins over the root's."""
        return self.user_table("capture").number(key, self.table("capture").number(key, default))

    @property
    def exists(self) -> bool:
        return self._has_any(_MARKS)

    @property
    def made_by_kit(self) -> bool:
        """Tell whether we must write so that the UAMS kit can still use this root."""
        chosen = self._config.get("kit_compatible")
        return self._has_any(_KIT_MARKS) if chosen is None else bool(chosen)

    @property
    def authoritative(self) -> bool:
        """Tell whether writes belong here. In a root of the kit they do once a migration was accepted."""
        if os.path.exists(self.config_path):
            return True
        return self._is_migration_accepted() if self.exists else not self.is_named

    @property
    def is_large(self) -> bool:
        """Tell whether it pays to have processes in the background."""
        with suppress(OSError):
            sizes = (file.stat().st_size for file in self.path.glob("index/*/catalog.sqlite"))
            return any(size > _LARGE_CATALOG_BYTES for size in sizes)
        return False

    @property
    def key(self) -> str:
        return root_key(self.path)

    def require(self) -> None:
        """Refuse a root that was named but never made, which is most often a typing error."""
        if self.exists or not self.is_named:
            return
        if os.path.isdir(self.path) and not os.access(self.path, os.R_OK | os.X_OK):
            raise NotFoundError(f"cannot look into {self.path}; check its permissions")
        raise NotFoundError(
            f"there is no memory root at {self.path}; check the path, or create it with: "
            f'uams init --uams-root "{self.path}"'
        )

    def require_writable(self) -> None:
        if not os.access(self.path, os.W_OK):
            raise ReadOnlyError(f"{self.path} is read-only; fix its permissions or use another root")

    def require_authoritative(self) -> None:
        if not self.authoritative:
            raise RuleError(
                f"{self.path} is not set up as the place to write (it has neither {CONFIG_NAME} nor an "
                f'accepted migration); run: uams init --uams-root "{self.path}"'
            )

    def require_unlinked(self, paths: Iterable[Path]) -> None:
        """Refuse to put a memory behind a link below a top folder, where no scan would find it."""
        inner = {path.relative_to(self.path).parts[:-1] for path in paths}
        for parts in {whole[:end] for whole in inner for end in range(2, len(whole) + 1)}:
            if os.path.islink(folder := os.path.join(self.path, *parts)):
                raise StorageError(
                    f"{folder} is a link, which is not followed; make it a folder, or link the whole root"
                )

    @contextmanager
    def changing(self, kit_lock: str = "index/.uams-write.lock") -> Iterator[None]:
        """Hold the write lock and, in a root of the kit, the lock that the kit takes for the same change."""
        with ExitStack() as stack:
            # The kit's comes first, so that a search never queues behind a write that waits for the kit.
            if self.made_by_kit:
                stack.enter_context(locked(self.path / kit_lock, _KIT_LOCK_WAIT_SECONDS))
            stack.enter_context(locked(self.write_lock, LOCK_WAIT_SECONDS))
            yield

    def _is_migration_accepted(self) -> bool:
        state = files.read_json(self.path / "migration" / "write-source-state.json")
        record = files.read_json(self.path / "migration" / "acceptance" / f"{state.get('manifestId')}.json")
        is_accepted = record.get("result") == "success" and not record.get("failures")
        return is_accepted and state.get("source") == "uams"

    def _has_any(self, names: tuple[str, ...]) -> bool:
        return any(os.path.exists(self.path / name) for name in names)


def root_key(path: Path) -> str:
    """Return a short name for the root at `path` among the others of this machine."""
    import hashlib

    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def copy_name(path: Path) -> str:
    """Name this copy of a root. Each appends to logs of its own, so that copies merge without conflicts."""
    machine = os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
    return f"{zlib.crc32(os.fsencode(f'{machine} {path}')):08x}"


def unknown_settings(root: Root) -> list[config.UnknownSetting]:
    return [found for path, tables in root.configs.items() for found in config.unknown_keys(path, tables)]


def kit_index_files(root: Path) -> list[Path]:
    """Return the kit's own indexes, which hold titles and words. Its `health --repair` makes them anew."""
    return [root / "index" / name for name in ("current.json", "archive-catalog.json", "search.json")]


def kit_authors(root: Path) -> dict[str, str]:
    """Return the author of each entry by its id. The kit records that only in its log."""
    return {
        str(event.get("entryId")): str(event["aiIdentity"])
        for event in files.read_json_lines(root / "audit" / "policy-decisions.jsonl")
        if event.get("operation") == "write"
        and event.get("outcome") == "accepted"
        and event.get("aiIdentity")
    }
