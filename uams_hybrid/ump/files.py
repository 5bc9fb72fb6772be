"""Importing and exporting the protocol's files: `.ump.json` with many records, and `.ump.md` with one.

Repeating an import changes nothing, and hand edits are kept. An export keeps to each record's consent.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from uams_hybrid import vocabulary
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError, UamsError
from uams_hybrid.imports.export import ExportResult
from uams_hybrid.imports.loop import commit, store_in_batches, try_each
from uams_hybrid.imports.records import DELETED, IMPORTED, KEPT, UNCHANGED, UPDATED, UmpImport, is_ump
from uams_hybrid.index.queries.imports import rows_in_partitions
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.privacy import consent
from uams_hybrid.result import Progress, replace
from uams_hybrid.store import files
from uams_hybrid.store.entries import OpenFile, edit_file
from uams_hybrid.store.places import TOP_FOLDERS, Place
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.store.root import Root
from uams_hybrid.store.scaffold import create
from uams_hybrid.text.decoding import decode
from uams_hybrid.text.terminal import shown_reason
from uams_hybrid.ump import mapping, protocol, signing
from uams_hybrid.ump.mapping import trimmed
from uams_hybrid.ump.protocol import Json
from uams_hybrid.ump.read import Reader, look_up, partitions_of, was_edited
from uams_hybrid.ump.signing import Key, key_path, owner_key
from uams_hybrid.ump.write import (
    MAX_DEPTH,
    completed,
    direct_predecessors,
    new_entry,
    placed,
    require_unused,
    save,
    validated,
    without_private_spans,
)

_BATCH_SIZE = 500
_NAME_LENGTH = 100
_REDACTED = "some records were redacted after they were signed, so they were taken as unsigned"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)


class _Arrival(NamedTuple):
    record: Json
    signer: str | None  # of the record as it came, before we signed it
    entry: Entry
    is_draft: bool


def import_file(context: Context, path: Path, name: ProjectName, *, dry_run: bool) -> UmpImport:
    """Import a file, or a folder of them. Each record goes to its own project, unless one is named."""
    # A preview must not bring the key or the default root into being, so it borrows temporary ones.
    key = Key.from_seed(os.urandom(32)) if dry_run and not key_path().exists() else owner_key()
    with ExitStack() as stack:
        if dry_run and not context.exists:
            create(scratch := Root(stack.enter_context(TemporaryDirectory())))
            context = stack.enter_context(closing(Context(scratch, context.identity, context.open_index)))
        return _import(editor_for(context), key, _absolute(path), name, context.progress, dry_run=dry_run)


def _import(
    editor: Editor, key: Key, path: Path, name: ProjectName, progress: Progress, *, dry_run: bool
) -> UmpImport:
    arrivals: dict[str, _Arrival] = {}
    refused: list[str] = []
    outcomes: Counter[str] = Counter()

    def read(found: tuple[str, Any]) -> None:
        given = found[1]
        if _was_redacted_after_signing(given):
            given = _with_blanks(signing.unsigned(given))
            editor.warnings += [] if _REDACTED in editor.warnings else [_REDACTED]
        public, remarks = without_private_spans(given, key)
        is_draft = isinstance(public, dict) and public.keys().isdisjoint(("id", "integrity"))
        record = _from_draft(editor, key, public) if is_draft else validated(public, key)
        editor.warnings += [remark for remark in remarks if remark not in editor.warnings]
        entry = new_entry(editor, record)
        if entry.entry_id in arrivals:
            raise InvalidInputError("an earlier record has the same id")
        signer = given.get("integrity", {}).get("signer")
        arrivals[entry.entry_id] = _Arrival(record, signer, entry, is_draft)

    def refuse(found: tuple[str, Any], error: UamsError) -> None:
        refused.append(shown_reason(f"{found[0]}: {error}"))

    def store(batch: list[_Arrival]) -> None:
        reader = Reader(key, editor.now)
        plan = editor.index.read(
            lambda view: [_planned(view, reader, a, records) for a in batch], scan_files=False
        )
        if not dry_run:
            save(editor, "import", [entry for outcome, entry in plan if outcome == IMPORTED])
            _update(editor, [entry for outcome, entry in plan if outcome == UPDATED])
        outcomes.update(outcome for outcome, _ in plan)

    with editor.attempt("import"):
        try_each(list(_records(path)), read, refuse, catching=(InvalidInputError, RuleError))
        if refused and not arrivals:
            raise InvalidInputError(f"nothing was imported: {refused[0]}")
        records = {arrival.record["id"]: arrival.record for arrival in arrivals.values()}
        named, ready = editor.place(name), list(arrivals.values())
        places = {} if named.project_id else _own_places(editor, key, ready, dry_run=dry_run)
        ready = [a._replace(entry=placed(a.entry, places.get(a.entry.entry_id, named))) for a in ready]
        store_in_batches(ready, store, editor.root.changing, progress, batch_size=_BATCH_SIZE)
    if outcomes[KEPT]:
        editor.warnings.append(
            f"{outcomes[KEPT]} of the records differ from the stored ones, which were kept: "
            "only its signer can replace a record, and not after it was edited here"
        )
    return UmpImport(outcomes, refused, editor.warnings)


def export_file(context: Context, path: PathLike, name: ProjectName) -> ExportResult:
    """Export all memories, or one project's, with their history but without what was forgotten."""
    root = context.root.path
    if not context.exists:
        raise NotFoundError(
            f"there is no root at {root}, so nothing was exported; name yours with " + option("root")
        )
    registry = context.registry()
    project = registry.resolve(name)
    partitions = partitions_of([project] if project else registry.projects, with_archives=True)
    partitions += [] if project else [vocabulary.GLOBAL]
    reader = Reader(owner_key(), context.clock(), grant=context.grant)
    records, withheld = context.index.read(
        lambda view: _exportable(view, reader, partitions), scan_files=True, patient=True
    )
    return _write(_absolute(path), records, withheld, root)


def _exportable(view: View, reader: Reader, partitions: Sequence[str]) -> tuple[list[Json], int]:
    """Return the records that may be exported, oldest first, and how many may not."""
    headers = reader.headers(view, rows_in_partitions(view.catalog, partitions))
    entries = {entry.entry_id: (headers[row], entry) for row, entry in view.entries(headers).items()}
    records = [
        reader.redacted_and_signed(record, header)
        for header, entry in sorted(entries.values(), key=lambda pair: (pair[1].created_at, pair[0].id))
        if not header.is_forgotten(reader.now)
        and consent.is_exportable(record := reader.full_record(view, entry, for_export=True))
    ]
    return records, len(entries) - len(records)


def _write(path: Path, records: list[Json], withheld: int, root: Path) -> ExportResult:
    """Write an export. Several records under a name in `.ump.md` become a folder of files."""
    warnings = [f"left out {withheld}, whose consent forbids export or has run out"] if withheld else []
    if any(path.resolve().is_relative_to(root / top) for top in TOP_FOLDERS):
        raise InvalidInputError(f"{path} is among the memories themselves; export to another folder")
    if not records and not withheld and path.is_file():
        raise InvalidInputError(
            f"there is no memory to export, so {path} stays as it is; check the root, or give another name"
        )
    if path.name.lower().endswith(protocol.JSON_ENDING):
        text = json.dumps(records, ensure_ascii=False, indent=2)
        _write_privately(path.parent, {path: f"{text}\n".encode()})
    elif len(records) == 1 and not path.is_dir():
        _write_privately(path.parent, {path: _render_markdown(records[0])})
    else:
        contents = {path / _file_name(record): _render_markdown(record) for record in records}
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


def _json_line(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InvalidInputError(f"line {number} is not valid JSON") from None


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
            if depth > MAX_DEPTH:  # the parser's time grows with the square of it
                raise InvalidInputError(f"its front matter is nested over {MAX_DEPTH} levels; flatten it")
        record = yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InvalidInputError("its front matter is neither JSON nor YAML") from None
    if isinstance(record, dict) and isinstance(record.get("ump"), float):
        record["ump"] = str(record["ump"])
    return record


def _was_redacted_after_signing(given: Any) -> bool:
    """Tell a record as the reference exports it: without what it redacts, but with the old signature."""
    terms = given.get("consent") if isinstance(given, dict) and "integrity" in given else None
    paths = terms.get("redact") if isinstance(terms, dict) else None
    if not (paths and isinstance(paths, list) and all(isinstance(path, str) for path in paths)):
        return False
    return not signing.verifies(given) and consent.redacted(given) == given


def _with_blanks(record: Json) -> Json:
    """Put a blank where a part that the schema requires was redacted, as our own export does."""
    for path in consent.BLANKED.keys() & record["consent"]["redact"]:
        part, _, name = path.partition(".")
        if not name:
            record = {part: consent.BLANKED[path]} | record
        elif isinstance(record.get(part), dict):
            record = record | {part: {name: consent.BLANKED[path]} | record[part]}
    return record


def _from_draft(editor: Editor, key: Key, draft: Json) -> Json:
    """Complete a record that has no id yet, as `ump-import` writes them. The same draft gets the same id."""
    record = signing.unsigned(completed(draft, key, editor.identity, editor.now))
    structured = record["body"].get("structured", {})
    if isinstance(heading := structured.get("heading"), str) and heading.strip() and "uams" not in structured:
        record["body"] = record["body"] | {"structured": structured | {"uams": {"title": heading}}}
    content = {name: record[name] for name in ("kind", "body", "scope", "consent") if name in record}
    lasting = consent.redacted(content | {"time": draft.get("time")})
    return validated(record | {"id": signing.content_id(lasting)}, key)


def _own_places(editor: Editor, key: Key, arrivals: list[_Arrival], *, dry_run: bool) -> dict[str, Place]:
    """Return the places of the new records that name a project, by entry id, and register those projects."""
    # A file with a single owner is the user's own, from a product that knew them by another name.
    user = key.did if len({arrival.record["scope"]["owner"] for arrival in arrivals}) > 1 else None
    new = editor.index.read(lambda view: [a for a in arrivals if not look_up(view, a.record["id"])])
    projects = {arrival.entry.entry_id: mapping.project_named(arrival.record, user) for arrival in new}
    wanted, registry = sorted(set(filter(None, projects.values()))), editor.registry()
    if unknown := [p for p in wanted if not mapping.registered(registry, p, is_local=editor.grant is None)]:
        start = "records of projects that are new here, or private to others, are found only with the "
        ids = f" lists for them: {shown_reason(', '.join(unknown[:5]))}"
        editor.warnings.append(start + option("project_id") + " that " + command("status") + ids)
    places = {} if dry_run else {project: mapping.place_of(editor, project) for project in wanted}
    return {entry_id: places[project] for entry_id, project in projects.items() if project in places}


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each record as it is in its file, after a name for it in messages."""
    for file in sorted(filter(is_ump, path.rglob("*"))) if path.is_dir() else [path]:
        try:
            text = decode(files.read_whole(file))[0]
            text = text if "\n" in text else text.replace("\r", "\n")  # elsewhere a CR may be signed text
            if not text.strip():
                raise InvalidInputError("it is empty")
            if file.name.lower().endswith(protocol.MARKDOWN_ENDING):
                yield file.name, read_markdown(text)
            else:
                yield from ((f"{file.name}, record {n}", r) for n, r in enumerate(read_json(text), 1))
        except OSError as error:
            raise InvalidInputError(f"cannot read {file}: {error.strerror}; check the path") from error
        except InvalidInputError as error:
            raise InvalidInputError(f"nothing was imported from {file}: " + error.message) from None


def _planned(view: View, reader: Reader, arrival: _Arrival, records: dict[str, Json]) -> tuple[str, Entry]:
    """Return what becomes of a record, and its entry. `records` are all of the import, by id."""
    entry = replace(arrival.entry, supersedes=direct_predecessors(view, arrival.record, records))
    if found := look_up(view, arrival.record["id"]):
        _, present = found
        entry = replace(entry, layer=present.layer, project_id=present.project_id, path=present.path)
        return _outcome(view, reader, arrival, present), entry
    require_unused(view, entry)
    return IMPORTED, entry


def _outcome(view: View, reader: Reader, arrival: _Arrival, present: Entry) -> str:
    if present.status == vocabulary.DELETED:
        return DELETED
    if arrival.is_draft:
        return UNCHANGED  # its id comes from its content
    stored, now_shown = mapping.stored_record(present), reader.full_record(view, present)
    forms = [form for record in (stored, now_shown) if record for form in (record, consent.redacted(record))]
    if any(signing.unsigned(form) == signing.unsigned(arrival.record) for form in forms):
        return UNCHANGED
    if stored is None or was_edited(present) or present.valid_until != mapping.valid_until_of(stored):
        return KEPT
    # What we signed and exported is a copy of our files, and so never newer than they are.
    signer = stored["integrity"]["signer"]
    is_same_source = arrival.signer == (None if signer == reader.key.did else signer)
    would_lose = consent.redacted(stored) != stored and consent.redacted(arrival.record) == arrival.record
    return UPDATED if is_same_source and not would_lose else KEPT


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
        contents[editor.root.path / file.path] = edit_file(file.data, changes, entry.body)
    if contents:
        commit(editor, contents, [editor.event("import", UPDATED, entry) for entry in entries])


def _render_markdown(record: Json) -> bytes:
    text = record["body"]["text"]
    # Reading trims the text, so one that was signed untrimmed stands in the front matter too.
    body = {name: value for name, value in record["body"].items() if (name, value) != ("text", trimmed(text))}
    matter = {name: value for name, value in (record | {"body": body}).items() if name != "body" or body}
    return f"---\n{json.dumps(matter, ensure_ascii=False, indent=2)}\n---\n\n{trimmed(text)}\n".encode()


def _write_privately(folder: Path, contents: Mapping[Path, bytes]) -> None:
    """Write files of `folder` that nobody else can read, not even while they are being written."""
    files.make_folder(folder)
    with files.writing(folder), TemporaryDirectory(files.TEMPORARY_SUFFIX, ".", folder) as staging:
        files.write_files({Path(staging, path.name): data for path, data in contents.items()})
        for path in contents:
            Path(staging, path.name).chmod(0o600)
            files.retry_while_open(os.replace, Path(staging, path.name), path)
    files.sync_folder(folder)


def _file_name(record: Json) -> str:
    letters: str = record["id"].removeprefix(protocol.ID_START)
    # Windows keeps a few short names, such as "con", for itself.
    is_fit = 4 < len(letters) <= _NAME_LENGTH
    return (letters if is_fit else protocol.entry_ids(record["id"])[-1]) + protocol.MARKDOWN_ENDING


def _absolute(path: PathLike) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
