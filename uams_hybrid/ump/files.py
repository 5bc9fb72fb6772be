"""JOINED"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.imports.export import ExportResult
from uams_hybrid.imports.records import is_ump
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, Result
from uams_hybrid.showing import shown_reason
from uams_hybrid.store import files
from uams_hybrid.store.entries import OpenFile, edit_file
from uams_hybrid.store.files import read_whole
from uams_hybrid.store.places import TOP_FOLDERS, Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.decoding import decode
from uams_hybrid.ump import consent, mapping, protocol, signing
from uams_hybrid.ump.mapping import trimmed
from uams_hybrid.ump.read import Reader, look_up, was_edited
from uams_hybrid.ump.recall_cache import cards_on
from uams_hybrid.ump.signing import Json, Key
from uams_hybrid.ump.write import (
    admitted,
    direct_predecessors,
    new_entry,
    placed,
    require_unused,
    save,
    without_spans,
)
from uams_hybrid.vocabulary import DELETED

# JOINED: The protocol's files: `.ump.json` with any number of records, and `.ump.md` with one.


_MAX_DEPTH = 32  # the parser's time grows with the square of it
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)


def read_json(text: str) -> list[Any]:
    """Read an array, one object, or one object on each line."""
    try:
        loaded = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and text.strip():
            raise InvalidInputError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        return [_json_line(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    except (ValueError, RecursionError):
        raise InvalidInputError("it is nested too deeply, or holds an endless number") from None
    return loaded if isinstance(loaded, list) else [loaded]


def _json_line(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InvalidInputError(f"line {number} is not valid JSON") from None


def render_json(records: Sequence[Json]) -> bytes:
    return f"{json.dumps(records, ensure_ascii=False, indent=2)}\n".encode()


def read_markdown(text: str) -> Json:
    """Read front matter in JSON, as the reference writes it, or in YAML, as the specification shows it."""
    matter = _FRONT_MATTER.match(text)
    if matter is None:
        raise InvalidInputError("it has no front matter between two lines of ---")
    try:
        record = json.loads(matter[1])
    except (ValueError, RecursionError):
        record = _yaml(matter[1])
    if not isinstance(record, dict) or not isinstance(body := record.get("body") or {}, dict):
        raise InvalidInputError("its front matter is not a record")
    below, exact = trimmed(text[matter.end() :]), body.get("text")
    is_exact = isinstance(exact, str) and below in ("", trimmed(exact))
    return record | {"body": body | {"text": exact if is_exact else below}}


def render_markdown(record: Json) -> bytes:
    text = record["body"]["text"]
    # Reading trims the text, so one that was signed untrimmed stands in the front matter too.
    body = {name: value for name, value in record["body"].items() if (name, value) != ("text", trimmed(text))}
    matter = {name: value for name, value in (record | {"body": body}).items() if name != "body" or body}
    return f"---\n{json.dumps(matter, ensure_ascii=False, indent=2)}\n---\n\n{trimmed(text)}\n".encode()


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Leaves times as the text that was signed."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
    try:
        depth = 0
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", Loader)):
            if isinstance(event, yaml.AliasEvent):
                raise InvalidInputError("its front matter uses a YAML alias; write the value out")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise InvalidInputError(f"its front matter is nested over {_MAX_DEPTH} levels; flatten it")
        record = yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InvalidInputError("its front matter is neither JSON nor YAML") from None
    if isinstance(record, dict) and isinstance(record.get("ump"), float):
        record["ump"] = str(record["ump"])
    return record


# JOINED: Importing UMP files: again and again with the same result, and never over a hand edit.


# The lock is released between batches, so that other agents can write during a long import.
_BATCH = 500


@dataclass(frozen=True)
class UmpImport(Result):
    imported: int
    updated: int
    unchanged: int
    kept: int  # differs from what is stored, which the file may not replace
    deleted: int  # since an earlier import; they stay so
    refused: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class _Arrival(NamedTuple):
    record: Json
    signer: str | None  # as it came
    entry: Entry


def import_file(
    editor: Editor, key: Key, path: Path, name: ProjectName, progress: Progress, *, dry_run: bool
) -> UmpImport:
    with editor.attempt("import"):
        arrivals, refused = _arrivals(editor, key, path)
        if refused and not arrivals:
            raise InvalidInputError(f"nothing was imported: {refused[0]}")
        arrivals = _placed(editor, key, arrivals, name, dry_run=dry_run)
        records = {arrival.record["id"]: arrival.record for arrival in arrivals}
        counts: Counter[str] = Counter()
        for start in range(0, len(arrivals), _BATCH):
            progress("Importing", start, len(arrivals))
            counts += _store(editor, key, arrivals[start : start + _BATCH], records, dry_run=dry_run)
    if counts["kept"]:
        editor.warnings.append(
            f"{counts['kept']} of the records differ from the stored ones, which were kept: "
            "only its signer can replace a record, and not after it was edited here"
        )
    return UmpImport(
        **{outcome: counts[outcome] for outcome in ("imported", "updated", "unchanged", "kept", "deleted")},
        refused=tuple(refused),
        warnings=tuple(editor.warnings),
    )


def _arrivals(editor: Editor, key: Key, path: Path) -> tuple[list[_Arrival], list[str]]:
    arrivals: dict[str, _Arrival] = {}
    refused = []
    for where, given in _records(path):
        try:
            public, remarks = without_spans(given, key)
            record = admitted(public, key)
            editor.warnings += [remark for remark in remarks if remark not in editor.warnings]
            entry = new_entry(editor, record)
            signer = given["integrity"]["signer"] if "integrity" in given else None
            if arrivals.setdefault(entry.entry_id, _Arrival(record, signer, entry)).entry is not entry:
                raise InvalidInputError("an earlier record has the same id")
        except (InvalidInputError, RuleError) as error:
            refused.append(shown_reason(f"{where}: {error}"))
    return list(arrivals.values()), refused


def _placed(
    editor: Editor, key: Key, arrivals: list[_Arrival], name: ProjectName, *, dry_run: bool
) -> list[_Arrival]:
    """Give the new records their places. Those that are stored already stay where they are."""
    named = editor.place(name)
    if named.project_id:
        return [arrival._replace(entry=placed(arrival.entry, named)) for arrival in arrivals]
    # A file with a single owner is the user's own, from a product that knew them by another name.
    user = key.did if len({arrival.record["scope"]["owner"] for arrival in arrivals}) > 1 else None
    new = editor.index.read(lambda view: [a for a in arrivals if not look_up(view, a.record["id"])])
    projects = {arrival.entry.entry_id: mapping.project_named(arrival.record, user) for arrival in new}
    wanted, registry = sorted(set(filter(None, projects.values()))), editor.registry()
    if unknown := [p for p in wanted if not mapping.registered(registry, p, is_local=editor.grant is None)]:
        editor.warnings.append(
            shown_reason(
                "records of projects that are new here, or private to others, are found only with the "
                f"--project-id that `uams status` lists for them: {', '.join(unknown[:5])}"
            )
        )
    places = {} if dry_run else {project: mapping.place_of(editor, project) for project in wanted}
    return [
        a._replace(entry=placed(a.entry, places.get(projects.get(a.entry.entry_id) or "", named)))
        for a in arrivals
    ]


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    files = sorted(filter(is_ump, path.rglob("*"))) if path.is_dir() else [path]
    for file in files:
        try:
            text = decode(read_whole(file))[0]
            if file.name.lower().endswith(protocol.MARKDOWN_ENDING):
                yield file.name, read_markdown(text)
            else:
                yield from ((f"{file.name}, record {n}", r) for n, r in enumerate(read_json(text), 1))
        except OSError as error:
            raise InvalidInputError(f"cannot read {file}: {error.strerror}; check the path") from error
        except InvalidInputError as error:
            raise InvalidInputError(f"nothing was imported from {file}: {error}") from None


def _store(
    editor: Editor, key: Key, batch: list[_Arrival], records: dict[str, Json], *, dry_run: bool
) -> Counter[str]:
    def planned(view: View) -> list[tuple[str, Entry]]:
        plan = []
        for arrival in batch:
            entry = replace(arrival.entry, supersedes=direct_predecessors(view, arrival.record, records))
            if found := look_up(view, arrival.record["id"]):
                outcome = _outcome(view, Reader(key, editor.now), arrival, found[1])
                place = Place(found[1].layer, found[1].project_id)
                plan.append((outcome, replace(placed(entry, place), path=found[1].path)))
            else:
                require_unused(view, entry)
                plan.append(("imported", entry))
        return plan

    with editor.root.changing():
        plan = editor.index.read(planned, scan_files=False)
        if not dry_run:
            save(editor, "import", [entry for outcome, entry in plan if outcome == "imported"])
            _update(editor, [entry for outcome, entry in plan if outcome == "updated"])
    return Counter(outcome for outcome, _ in plan)


def _outcome(view: View, reader: Reader, arrival: _Arrival, present: Entry) -> str:
    if present.status == DELETED:
        return "deleted"
    stored, now_shown = mapping.stored_record(present), reader.whole(view, present)
    forms = [form for record in (stored, now_shown) if record for form in (record, consent.redacted(record))]
    if any(signing.unsigned(form) == signing.unsigned(arrival.record) for form in forms):
        return "unchanged"
    if stored is None or was_edited(present) or present.valid_until != mapping.hidden_from(stored):
        return "kept"
    # What we signed and exported is a copy of our files, and so never newer than they are.
    signer = stored["integrity"]["signer"]
    is_same_source = arrival.signer == (None if signer == reader.key.did else signer)
    would_lose = consent.redacted(stored) != stored and consent.redacted(arrival.record) == arrival.record
    return "updated" if is_same_source and not would_lose else "kept"


def _update(editor: Editor, entries: list[Entry]) -> None:
    """Change what the record decides, and keep pins, tags and whatever else a person added."""
    contents = {}
    for entry in entries:
        changes: dict[str, object] = {
            "ump": entry.ump,
            "createdAt": entry.created_at.isoformat(),
            "updatedAt": editor.now.isoformat(),
            "validUntil": entry.valid_until and entry.valid_until.isoformat(),
            "userId": entry.user_id,
        }
        changes |= {"supersedes": list(entry.supersedes)} if entry.supersedes else {}
        file = OpenFile.read(editor.root.path, entry.path)
        changes |= {"title": entry.title} if has_own_title(entry) or file.field("body") else {}
        contents[file.path] = edit_file(file.data, changes, entry.body)
    if contents:
        editor.save({editor.root.path / path: content for path, content in contents.items()})
        editor.log(*(editor.event("import", "updated", entry) for entry in entries))
        editor.index.record(list(contents))


# JOINED: Exporting to UMP files, as far as each record's consent allows.


_NAME_LENGTH = 100


def exportable(view: View, reader: Reader, shelves: Sequence[str]) -> tuple[list[Json], int]:
    """Return the records that may leave, oldest first, and how many may not."""
    cards = cards_on(view, shelves, reader.key.did)
    entries = {entry.entry_id: (cards[row], entry) for row, entry in view.entries(cards).items()}
    records = [
        reader.sealed(record, card)
        for card, entry in sorted(entries.values(), key=lambda pair: (pair[1].created_at, pair[0].id))
        if not card.is_forgotten(reader.now)
        and consent.is_exportable(record := reader.whole(view, entry, for_export=True))
    ]
    return records, len(entries) - len(records)


def write(path: Path, records: list[Json], withheld: int, root: Path) -> ExportResult:
    warnings = [f"left out {withheld}, whose consent forbids export or has run out"] if withheld else []
    if any(path.resolve().is_relative_to(root / top) for top in TOP_FOLDERS):
        raise InvalidInputError(f"{path} is among the memories themselves; export to another folder")
    if not records and not withheld and path.is_file():
        raise InvalidInputError(
            f"there is no memory to export, so {path} stays as it is; check the root, or give another name"
        )
    if path.name.lower().endswith(protocol.JSON_ENDING):
        _write_privately(path.parent, {path: render_json(records)})
    elif len(records) == 1 and not path.is_dir():
        _write_privately(path.parent, {path: render_markdown(records[0])})
    else:
        contents = {path / _file_name(record): render_markdown(record) for record in records}
        if path.is_file() or (path.is_dir() and not contents.keys() >= set(path.iterdir())):
            # What is left of an earlier export could hold what was forgotten since.
            raise InvalidInputError(
                f"{path} is in the way of a folder of records; remove it or choose another"
            )
        files.make_folder(path)
        with files.writing(path):
            path.chmod(0o700)
        _write_privately(path, contents)
        warnings.append(f"a {protocol.MARKDOWN_ENDING} file holds one record, so {path} is a folder of them")
    return ExportResult("accepted", str(path), len(records), tuple(warnings))


def _write_privately(folder: Path, contents: Mapping[Path, bytes]) -> None:
    """Write files of `folder` that nobody else can read, not even while they are being written."""
    files.make_folder(folder)
    with files.writing(folder), TemporaryDirectory(files.TEMPORARY_SUFFIX, ".", folder) as staging:
        files.write_files({Path(staging, path.name): data for path, data in contents.items()})
        for path in contents:
            Path(staging, path.name).chmod(0o600)
            files.when_free(os.replace, Path(staging, path.name), path)
    files.sync_folder(folder)


def _file_name(record: Json) -> str:
    letters: str = record["id"].removeprefix(protocol.ID_START)
    # Windows keeps a few short names, such as "con", for itself.
    is_fit = 4 < len(letters) <= _NAME_LENGTH
    return (letters if is_fit else protocol.entry_ids(record["id"])[-1]) + protocol.MARKDOWN_ENDING
