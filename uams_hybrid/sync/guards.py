"""The settings of `uams.toml` that belong to this machine: no remote loosens them, or chooses what we run.

An exclusion travels once, and is then each machine's own to remove. A model is never taken or sent.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from uams_hybrid.decoding import decode
from uams_hybrid.sync import settings
from uams_hybrid.sync.settings import Key

_EXCLUDE, _ENABLED = ("capture", "exclude"), ("capture", "enabled")
_OWN = (
    *((table, key) for table in ("semantic", "index") for key in ("model", "reranker", "nli_model")),
    *((table, key) for table in ("semantic", "index") for key in ("query_prefix", "passage_prefix")),
    ("ump", "semantic"),
)
_OFF = "\0capture is off"  # counts like one more exclusion


def restrictions_in(data: bytes | None) -> list[str]:
    values = _values(data)
    patterns = values.get(_EXCLUDE, [])
    is_off = str(values.get(_ENABLED)).strip().lower() == "false"
    return [*map(str, patterns if isinstance(patterns, list) else [patterns]), *[_OFF] * is_off]


def taken(merged: bytes, base: bytes | None, ours: bytes | None, theirs: bytes) -> bytes:
    """Return `merged` with our own settings, and the exclusions that the remote has gained."""
    old = restrictions_in(base)
    gained = [one for one in restrictions_in(theirs) if one not in old]
    return _with(merged, ours, [*restrictions_in(ours), *gained])


def given(ours: bytes, theirs: bytes | None, seen: Collection[str]) -> bytes:
    """Return our file as the remote gets it. `seen` are the exclusions that it has had before."""
    there = restrictions_in(theirs)
    return _with(ours, theirs, [one for one in restrictions_in(ours) if one in there or one not in seen])


def alike(data: bytes, model: bytes | None) -> bytes:
    """Return `data` with a machine's own settings as `model` has them, so that a merge skips those."""
    return _with(data, model, restrictions_in(model))


def _with(data: bytes, model: bytes | None, restrictions: list[str]) -> bytes:
    """Raise `DisagreementError` if the layout of the file defeats a change."""
    present, own, had = _values(data), _values(model), restrictions_in(data)
    wanted: dict[Key, Any] = {key: own.get(key) for key in _OWN}
    if {*had} - {_OFF} != {*restrictions} - {_OFF}:
        wanted[_EXCLUDE] = [
            one for one in dict.fromkeys([*had, *restrictions]) if one in restrictions and one != _OFF
        ] or None
    if (_OFF in had) != (_OFF in restrictions):
        wanted[_ENABLED] = False if _OFF in restrictions else None
    changes = {key: value for key, value in wanted.items() if present.get(key) != value}
    text = decode(data)[0].replace("\r\n", "\n").removesuffix("\n") + "\n"
    for key, value in changes.items():
        text = settings.with_value(text, key, value)
    return text.encode() if changes else data


def _values(data: bytes | None) -> dict[Key, Any]:
    return settings.values_in(decode(data or b"")[0])
