"""Work out whom a memory is meant for, among the users of a server. `access.py` enforces it."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.grants import Grant, user_in
from uams_hybrid.vocabulary import DELETED


class Audiences(NamedTuple):
    """The rules that fill the catalog's columns `private_to`, `personal_to` and `revision_of`."""

    root: Path = Path()
    # The caller gives these, since they need packages above the index.
    is_personal: Callable[[Entry], bool] = lambda entry: False
    revised_by: Callable[[Entry], str | None] = lambda entry: None

    def of(self, entry: Entry, path: str) -> tuple[str | None, str | None, str | None]:
        """Return the three columns for an entry in the file at `path`."""
        if entry.status == DELETED:
            entry = before_deletion(self.root / path) or entry
        user, owner = user_in(entry.ai_identity), private_to(entry)
        revised = self.revised_by(entry) if owner is not None and entry.supersedes else None
        return owner, user if user and self.is_personal(entry) else None, revised


def private_to(entry: Entry) -> str | None:
    """Return the one user who may read a UMP record that is not meant for others: whoever stored it."""
    return user_in(entry.ai_identity) if entry.ump and _is_private(entry.ump) else None


def is_readable(entry: Entry, grant: Grant) -> bool:
    owner = private_to(entry)
    return grant.sees(entry.project_id) and (owner is None or owner in grant.owners or grant.reads_private)


def before_deletion(tombstone: Path) -> Entry | None:
    """Read a deleted memory from its copy in the trash. Its tombstone lacks its type and any UMP record."""
    from uams_hybrid.store.entries import parse_file
    from uams_hybrid.store.trash import remains_path

    remains = remains_path(tombstone)
    with suppress(OSError):
        data = b"" if remains.is_symlink() else remains.read_bytes()
        memories = parse_file("memory/deleted.md", data, datetime.now(UTC)).memories
        return next((entry for entry, _ in memories), None)
    return None


def _is_private(stored: str) -> bool:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        record = json.loads(stored)
        return record["scope"]["visibility"] not in ("shared", "public") or _redacts_a_field(record)
    return True  # its terms cannot be read


def _redacts_a_field(record: dict[str, Any]) -> bool:
    """Tell whether a record redacts what became a field of its entry, which only UMP's answers would hide."""
    has_field = {
        "body.text.": True,
        "body.structured.uams.": "uams" in record["body"].get("structured", {}),
        "scope.user.": "user" in record["scope"],
        "provenance.source.": "source" in record.get("provenance", {}),
    }
    paths = [f"{path.removeprefix('$.')}." for path in record.get("consent", {}).get("redact", ())]
    fields = [field for field, is_there in has_field.items() if is_there]
    return any(path.startswith(field) or field.startswith(path) for path in paths for field in fields)
