"""Importing UMP files: again and again with the same result, and never over a hand edit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.decoding import decode
from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.govern.editor import Editor
from uams_hybrid.index.view import View
from uams_hybrid.ingest.records import is_ump
from uams_hybrid.progress import Progress
from uams_hybrid.result import Result
from uams_hybrid.showing import shown_reason
from uams_hybrid.store import bounded, documents
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.ump import admission, consent, formats, mapping, names, placing, signing, writing
from uams_hybrid.ump.keys import Key
from uams_hybrid.ump.reading import Reader, look_up, was_edited
from uams_hybrid.ump.signing import Json
from uams_hybrid.ump.spans import without_spans
from uams_hybrid.vocabulary import DELETED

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
            record = admission.admitted(public, key)
            editor.warnings += [remark for remark in remarks if remark not in editor.warnings]
            entry = writing.new_entry(editor, record)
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
        return [arrival._replace(entry=writing.placed(arrival.entry, named)) for arrival in arrivals]
    # A file with a single owner is the user's own, from a product that knew them by another name.
    user = key.did if len({arrival.record["scope"]["owner"] for arrival in arrivals}) > 1 else None
    new = editor.index.read(lambda view: [a for a in arrivals if not look_up(view, a.record["id"])])
    projects = {arrival.entry.entry_id: placing.project_named(arrival.record, user) for arrival in new}
    wanted, registry = sorted(set(filter(None, projects.values()))), editor.registry()
    if unknown := [p for p in wanted if not placing.registered(registry, p, is_local=editor.grant is None)]:
        editor.warnings.append(
            shown_reason(
                "records of projects that are new here, or private to others, are found only with the "
                f"--project-id that `uams status` lists for them: {', '.join(unknown[:5])}"
            )
        )
    places = {} if dry_run else {project: placing.place_of(editor, project) for project in wanted}
    return [
        a._replace(entry=writing.placed(a.entry, places.get(projects.get(a.entry.entry_id) or "", named)))
        for a in arrivals
    ]


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    files = sorted(filter(is_ump, path.rglob("*"))) if path.is_dir() else [path]
    for file in files:
        try:
            text = decode(bounded.read_whole(file))[0]
            if file.name.lower().endswith(names.MARKDOWN_ENDING):
                yield file.name, formats.read_markdown(text)
            else:
                yield from ((f"{file.name}, record {n}", r) for n, r in enumerate(formats.read_json(text), 1))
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
            entry = replace(
                arrival.entry, supersedes=writing.direct_predecessors(view, arrival.record, records)
            )
            if found := look_up(view, arrival.record["id"]):
                outcome = _outcome(view, Reader(key, editor.now), arrival, found[1])
                place = Place(found[1].layer, found[1].project_id)
                plan.append((outcome, replace(writing.placed(entry, place), path=found[1].path)))
            else:
                writing.require_unused(view, entry)
                plan.append(("imported", entry))
        return plan

    with editor.root.changing():
        plan = editor.index.read(planned, scan_files=False)
        if not dry_run:
            writing.save(editor, "import", [entry for outcome, entry in plan if outcome == "imported"])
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
        contents[file.path] = documents.edit_file(file.data, changes, entry.body)
    if contents:
        editor.save({editor.root.path / path: content for path, content in contents.items()})
        editor.log(*(editor.event("import", "updated", entry) for entry in entries))
        editor.index.record(list(contents))
