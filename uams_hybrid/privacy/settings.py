"""Settings that we do not know. One may be a slip for an exclusion, so none is passed over in silence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.config import DecaySettings, Settings
from uams_hybrid.store.root import Root

_TABLES = {
    "": ("format_version", "kit_compatible", "root"),
    "capture": ("enabled", "exclude", "brief_tokens", "prompt_tokens"),
    "semantic": (*Settings._fields, "chroma_url", "chroma_token"),
    "index": Settings._fields,
    "people": ("user_id",),
    "ump": ("semantic",),
    "decay": DecaySettings._fields,
    "server": ("url", "token", "allow_http"),
    "llm": ("url", "model", "api_key_env", "timeout_seconds", "use_for"),
}


class Unknown(NamedTuple):
    message: str
    may_be_a_guard: bool  # it may have been meant to keep something from being stored


def unknown_in(root: Root) -> list[Unknown]:
    return [found for path, tables in root.configs.items() for found in _unknown(path, tables)]


def _unknown(path: Path, tables: Mapping[str, Any]) -> Iterator[Unknown]:
    for name, value in tables.items():
        for table, key in ((name, key) for key in value) if isinstance(value, dict) else [("", name)]:
            # A known table that holds no table is refused by whoever reads it.
            if key not in _TABLES.get(table, ()) and (table or key not in _TABLES):
                yield _described(path, table, key)


def _described(path: Path, table: str, key: str) -> Unknown:
    from uams_hybrid.wording import closest

    meant_table = table if table in _TABLES else closest(table, _TABLES) or ""
    homes = {known: home for home in (*reversed(_TABLES), meant_table) for known in _TABLES[home]}
    meant = key if key in homes else closest(key, _TABLES[meant_table]) or closest(key, homes)
    if meant:
        advice = f"write {_spelled(homes[meant], meant)} if you meant that, or remove it"
    else:
        advice = f"remove it, or use one of {', '.join(_TABLES[meant_table])}"
    return Unknown(
        f"{path}: {_spelled(table[:80], key[:80])} is no setting; {advice}",
        "capture" in (meant_table, homes.get(meant or "")),
    )


def _spelled(table: str, key: str) -> str:
    return f"{key} in [{table}]" if table else key
