"""JOINED"""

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
from uams_hybrid.sync import notes
from uams_hybrid.sync.notes import DisagreementError
from uams_hybrid.text.decoding import decode

# JOINED: Merging `uams.toml` setting by setting.


Key = tuple[str, ...]


def fault_in(data: bytes) -> str | None:
    """Return why a root with these settings would not open, if it would not."""
    try:
        tables = config.parse_toml(data, Path(CONFIG_NAME))
        config.load_settings((Path(CONFIG_NAME), tables))
        config.load_decay_settings((Path(CONFIG_NAME), tables))
    except InvalidInputError as error:
        return error.message
    if (version := tables.get("format_version", config.FORMAT_VERSION)) != config.FORMAT_VERSION:
        raise InvalidInputError(
            f"the remote has format_version {version!r} and this release reads {config.FORMAT_VERSION}; "
            "upgrade uams-hybrid"
        )
    return None


def differences(before: bytes, after: bytes) -> list[str]:
    old, new = (values_in(decode(data)[0]) for data in (before, after))
    return [".".join(key) for key in notes.keys_of(new, old) if old.get(key) != new.get(key)]


def merge(base: bytes | None, ours: bytes, theirs: bytes, warnings: list[str]) -> bytes:
    """Return the remote's file with our changes. Where both set a key, our value stays as a comment."""
    old_text = settings_file(by_kit=False) if base is None else decode(base)[0]
    my_text, text = (decode(data)[0].replace("\r\n", "\n") for data in (ours, theirs))
    old, mine, other = map(values_in, (old_text, my_text, text))
    text += "" if text.endswith("\n") else "\n"
    known = {*old_text.splitlines(), *text.splitlines()}
    remarks = [line for line in my_text.splitlines() if line.startswith("#") and line not in known]
    for key in notes.keys_of(mine, old):
        sides: tuple[Any, Any, Any] = old.get(key), mine.get(key), other.get(key)
        try:
            if isinstance(sides[1], list) and isinstance(sides[2], list):
                value = _merged_list(sides[0] if isinstance(sides[0], list) else [], sides[1], sides[2])
            else:
                value = notes.three_way(*sides)
            text = text if value == sides[2] else with_value(text, key, value)
        except DisagreementError:
            name = ".".join(key)
            remarks.append(f"# Another copy had: {name} = {_literal(sides[1])}")
            warnings.append(
                f"both sides set {name} in {CONFIG_NAME}; the remote's stands, and ours is a comment"
            )
    merged = (text + "".join(f"{line}\n" for line in remarks if line not in known)).encode()
    if fault := fault_in(merged):
        warnings.append(
            f"our changes to {CONFIG_NAME} do not fit the remote's ({fault}); they are comments now"
        )
        mine_only = (line for line in my_text.splitlines() if line not in known)
        return theirs + "".join(f"\n# Another copy had: {line}" for line in mine_only).encode() + b"\n"
    return merged


def _merged_list(*sides: list[Any]) -> list[Any]:
    return [json.loads(item) for item in notes.merged_set(*(list(map(_literal, side)) for side in sides))]


def with_value(text: str, key: Key, value: object) -> str:
    """Set or remove one key. Raise `DisagreementError` if the file's layout defeats that."""
    table, name = ".".join(key[:-1]), key[-1]
    sections = re.split(r"(?m)^(?=[ \t]*\[[\w. ]+\])", text)
    names = ["".join(re.findall(r"\A[ \t]*\[([\w. ]+)\]", section)).strip() for section in sections]
    if table not in names:
        sections, names = [*sections, f"\n[{table}]\n"], [*names, table]
    at = names.index(table)
    spelled = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _literal(name)
    line = "" if value is None else f"{spelled} = {_literal(value)}\n"
    present = rf"(?m)^[ \t]*{re.escape(spelled)}[ \t]*=[ \t]*(?:\[[^\]]*\n[^\]]*\](?=\n)|.*)\n"
    sections[at], count = re.subn(present, lambda _: line, sections[at], count=1)
    if not count:
        body = sections[at].rstrip("\n")
        sections[at] = f"{body}\n{line}{sections[at][len(body) + 1 :]}"
    wanted = {k: v for k, v in (values_in(text) | {key: value}).items() if v is not None}
    if values_in(edited := "".join(sections)) != wanted:
        raise DisagreementError
    return edited


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def values_in(text: str) -> dict[Key, Any]:
    try:
        return _flat(config.parse_toml(text.encode(errors="replace"), Path(CONFIG_NAME)), ())
    except (InvalidInputError, RecursionError):
        return {}


def _flat(table: dict[str, Any], above: Key) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for name, value in table.items():
        flat |= _flat(value, (*above, name)) if isinstance(value, dict) else {(*above, name): value}
    return flat


# JOINED: The settings of `uams.toml` that belong to this machine: no remote loosens them, or chooses what we run.
#
# An exclusion travels once, and is then each machine's own to remove. A model is never taken or sent.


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
        text = with_value(text, key, value)
    return text.encode() if changes else data


def _values(data: bytes | None) -> dict[Key, Any]:
    return values_in(decode(data or b"")[0])
