"""Merging `uams.toml` setting by setting, with its comments and layout.

Some settings belong to each machine, so that no remote loosens what is captured or chooses what we run.
A model is never taken or sent. A restriction (an exclusion, or capture being off) travels once, and is then
each machine's own to remove.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.store.scaffold import settings_file
from uams_hybrid.sync.file_merge import MergeConflictError, merged_set, three_way
from uams_hybrid.text.decoding import decode

Key = tuple[str, ...]  # a setting's tables and name

_EXCLUDE, _ENABLED = ("capture", "exclude"), ("capture", "enabled")
_OF_MODELS = ("model", "reranker", "nli_model", "query_prefix", "passage_prefix")
_LOCAL = (*((table, name) for table in ("semantic", "index") for name in _OF_MODELS), ("ump", "semantic"))
_OFF = "\0capture is off"  # counts like one more exclusion


def received(base: bytes | None, ours: bytes | None, theirs: bytes, warnings: list[str]) -> bytes:
    """Return our file after taking the remote's. Raise `MergeConflictError` if a key cannot be edited."""
    old = restrictions_in(base)
    # This machine's own settings are set as in the base, so that the merge sees no change in them.
    shared = ours and _with_local(ours, base, old)
    is_unchanged = shared is None or shared in (base, theirs) or ours == theirs
    merged = theirs if is_unchanged else merge(base, shared or b"", theirs, warnings)
    gained = [one for one in restrictions_in(theirs) if one not in old]
    merged = _with_local(merged, ours, [*restrictions_in(ours), *gained])
    if taken := _differences(ours, merged):
        warnings.append(f"the remote changed these settings in {CONFIG_NAME}: {', '.join(taken)}")
    if kept := set(_differences(base, theirs)) & set(_differences(theirs, merged)):
        warnings.append(f"this machine keeps its own {', '.join(sorted(kept))} in {CONFIG_NAME}")
    return merged


def to_send(ours: bytes, theirs: bytes | None, seen: Collection[str]) -> bytes:
    """Return our file as the remote gets it. `seen` are the restrictions that it has had before."""
    there = restrictions_in(theirs)
    return _with_local(
        ours, theirs, [one for one in restrictions_in(ours) if one in there or one not in seen]
    )


def restrictions_in(data: bytes | None) -> list[str]:
    values = _values(data)
    patterns = values.get(_EXCLUDE, [])
    is_off = str(values.get(_ENABLED)).strip().lower() == "false"
    return [*map(str, patterns if isinstance(patterns, list) else [patterns]), *[_OFF] * is_off]


def fault_in(data: bytes) -> str | None:
    """Return why a root with these settings would not open, if it would not. A newer format is an error."""
    try:
        tables = config.parse_toml(data, Path(CONFIG_NAME))
        config.load_settings((Path(CONFIG_NAME), tables))
        config.load_decay_settings((Path(CONFIG_NAME), tables))
    except InvalidInputError as error:
        return error.message
    config.format_version(tables, "the remote")
    return None


def merge(base: bytes | None, ours: bytes, theirs: bytes, warnings: list[str]) -> bytes:
    """Return the remote's file with our changes. Where both set a key, our value stays as a comment."""
    base = settings_file(by_kit=False).encode() if base is None else base
    old, mine, other = map(_values, (base, ours, theirs))
    known = {*_text(base).splitlines(), *_text(theirs).splitlines()}
    my_lines = [line for line in _text(ours).splitlines() if line not in known]
    comments = [line for line in my_lines if line.startswith("#")]
    text = _text(theirs)
    for key in mine | old:
        try:
            if (value := _merged_value(old.get(key), mine.get(key), other.get(key))) != other.get(key):
                text = _with_value(text, key, value)
        except MergeConflictError:
            name = ".".join(key)
            comments.append(f"# Another copy had: {name} = {_literal(mine.get(key))}")
            warnings.append(
                f"both sides set {name} in {CONFIG_NAME}; the remote's stands, and ours is a comment"
            )
    merged = (text + "".join(f"{line}\n" for line in comments if line not in known)).encode()
    if fault := fault_in(merged):
        warnings.append(
            f"our changes to {CONFIG_NAME} do not fit the remote's ({fault}); they are comments now"
        )
        return theirs + "".join(f"\n# Another copy had: {line}" for line in my_lines).encode() + b"\n"
    return merged


def _merged_value(base: Any, ours: Any, theirs: Any) -> Any:
    if not (isinstance(ours, list) and isinstance(theirs, list)):
        return three_way(base, ours, theirs)
    sides = (base if isinstance(base, list) else [], ours, theirs)
    return [json.loads(item) for item in merged_set(*(list(map(_literal, side)) for side in sides))]


def _with_local(data: bytes, model: bytes | None, restrictions: list[str]) -> bytes:
    """Return `data` with these restrictions, and with the other settings of a machine as `model` has them."""
    present, local, had = _values(data), _values(model), restrictions_in(data)
    wanted: dict[Key, Any] = {key: local.get(key) for key in _LOCAL}
    if {*had} - {_OFF} != (exclusions := {*restrictions} - {_OFF}):
        wanted[_EXCLUDE] = [one for one in dict.fromkeys([*had, *restrictions]) if one in exclusions] or None
    if (_OFF in had) != (_OFF in restrictions):
        wanted[_ENABLED] = False if _OFF in restrictions else None
    for key, value in wanted.items():
        if present.get(key) != value:
            data = _with_value(_text(data), key, value).encode()
    return data


def _with_value(text: str, key: Key, value: object) -> str:
    """Set one key, or remove it if `value` is None. Raise `MergeConflictError` if that does not work."""
    import tomlkit

    wanted = {k: v for k, v in (_values(text.encode()) | {key: value}).items() if v is not None}
    # We read curly quotes and `False` too. If tomlkit refuses them, the lines with settings are mended.
    for source in (text, re.sub(r"(?m)^(?![ \t]*#).+", lambda line: config._retyped(line[0]), text)):
        try:
            table: Any = (document := tomlkit.parse(source))
            for name in key[:-1]:
                table = table.setdefault(name, {})
            if value is None:
                table.pop(key[-1], None)
            else:
                table[key[-1]] = value
            edited = document.as_string()
        except (tomlkit.exceptions.TOMLKitError, AttributeError, TypeError, ValueError, RecursionError):
            continue
        # We also read `Scan-Up-To` as `scan_up_to`, where tomlkit would leave one beside the other.
        if _values(edited.encode()) == wanted:
            return edited
    raise MergeConflictError


def _differences(before: bytes | None, after: bytes) -> list[str]:
    old, new = _values(before), _values(after)
    return [".".join(key) for key in new | old if old.get(key) != new.get(key)]


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _text(data: bytes) -> str:
    return decode(data)[0].replace("\r\n", "\n").removesuffix("\n") + "\n"


def _values(data: bytes | None) -> dict[Key, Any]:
    """Return all settings as a root reads them; none if the file is damaged."""
    try:
        return _flat(config.parse_toml(data or b"", Path(CONFIG_NAME)), ())
    except (InvalidInputError, RecursionError):
        return {}


def _flat(table: dict[str, Any], above: Key) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for name, value in table.items():
        flat |= _flat(value, (*above, name)) if isinstance(value, dict) else {(*above, name): value}
    return flat
