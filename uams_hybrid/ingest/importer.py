"""Storing imported memories: again and again with the same result, and never over a hand edit."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import decode_exactly
from uams_hybrid.entry import Entry, digest, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.govern.editor import Editor
from uams_hybrid.govern.rules import label
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.ingest.json_lines import Line, read_lines
from uams_hybrid.progress import Progress
from uams_hybrid.result import Result
from uams_hybrid.store import conversation, documents, files, names, scan
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.fields import import_digest
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.vocabulary import DELETED

# The lock is released between batches, so that other agents can write during a long import.
_BATCH = 1000
_NAMED_IN_WARNING = 10


@dataclass(frozen=True)
class ImportResult(Result):
    outcome: str
    target_layer: str
    resolved_project_id: str | None
    count: int
    imported: int
    updated: int
    unchanged: int
    kept: int  # changed both in the source and by hand; the hand edit stays
    deleted: int  # since an earlier import; they stay so
    masked: int
    warnings: tuple[str, ...] = ()


class _Item(NamedTuple):
    entry_id: str
    source: str
    path: Path
    line: Line


def import_files(
    editor: Editor, paths: Sequence[PathLike], source: str | None, name: ProjectName, progress: Progress
) -> ImportResult:
    with editor.attempt("import"):
        place = editor.place(name)
        groups = _read_groups(paths, label(source), place)
        total = sum(map(len, groups))
        importer = _Importer(editor, place)
        for batch in _batches(groups):
            progress("Importing", importer.outcomes.total(), total)
            importer.store(batch)
    for items, remark in (
        (importer.masked, "credentials were masked"),
        (importer.kept, "the source changed but a hand edit was kept"),
    ):
        if items:
            places = "; ".join(
                f"{item.path.name}, line {item.line.number}" for item in items[:_NAMED_IN_WARNING]
            )
            editor.warnings.append(f"{remark}: {places}{'; …' if len(items) > _NAMED_IN_WARNING else ''}")
    counts = importer.outcomes
    return ImportResult(
        outcome="accepted",
        target_layer=place.layer,
        resolved_project_id=place.project_id,
        count=total,
        imported=counts["accepted"],
        updated=counts["updated"],
        unchanged=counts["unchanged"],
        kept=counts["kept"],
        deleted=counts["deleted"],
        masked=len(importer.masked),
        warnings=tuple(editor.warnings),
    )


def _read_groups(paths: Sequence[PathLike], named_source: str | None, place: Place) -> list[list[_Item]]:
    """Return what goes into each file: a memory by itself, or the turns of one session in order."""
    seen: dict[str, _Item] = {}
    groups: dict[object, list[_Item]] = {}
    for path in dict.fromkeys(Path(os.path.realpath(os.path.expanduser(path))) for path in paths):
        source = named_source or label(str(path)) or ""
        shown_source = mask_credentials(source)
        unnamed: Counter[tuple[str, ...]] = Counter()
        for line in read_lines(path):
            if line.external_id is not None:
                identity: tuple[str, ...] = (line.external_id,)
            else:
                # Known by what it says; in a conversation, "yes" may well be said twice.
                identity = (line.session or "", line.title or "", str(line.time), line.text)
                unnamed[identity] += 1
                identity += (str(unnamed[identity]),) if line.session else ()
            item = _Item(documents.derived_id(place.shelf, source, *identity), shown_source, path, line)
            first = seen.setdefault(item.entry_id, item)
            if first is item:
                groups.setdefault((source, line.session) if line.session else item.entry_id, []).append(item)
            elif line.external_id is not None:
                other_file = "" if first.path == path else f" of {first.path}"
                raise InvalidInputError(
                    f"{path}, line {line.number}: the id {mask_credentials(line.external_id)[:80]!r} "
                    f"is also on line {first.line.number}{other_file}; make the ids unique or split the file "
                    "(nothing was imported)"
                )
    return list(groups.values())


def _batches(groups: list[list[_Item]]) -> Iterator[list[list[_Item]]]:
    batch: list[list[_Item]] = []
    size = 0
    for group in groups:
        batch.append(group)
        size += len(group)
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Importer:
    def __init__(self, editor: Editor, place: Place) -> None:
        self._editor = editor
        self._root = editor.root
        self._place = place
        self.outcomes: Counter[str] = Counter()
        self.masked: list[_Item] = []
        self.kept: list[_Item] = []

    def store(self, groups: list[list[_Item]]) -> None:
        groups = [[self._without_credentials(item) for item in group] for group in groups]
        ids = [item.entry_id for group in groups for item in group]
        with self._root.changing():
            known = self._editor.index.read(lambda view: _known(view, ids), scan_files=False)
            for_kit = self._root.made_by_kit
            contents: dict[Path, bytes] = {}
            events = []
            for group in groups:
                changed = {}
                for item in group:
                    entry = self._entry(item, known.get(item.entry_id))
                    outcome = self._outcome(item, entry, known.get(item.entry_id))
                    self.outcomes[outcome] += 1
                    if outcome in ("accepted", "updated"):
                        changed[item.entry_id] = entry
                        events.append(self._editor.event("import", outcome, entry))
                if changed:
                    self._render(group, changed, known, contents, for_kit=for_kit)
            self._editor.save(contents)
            self._editor.log(*events)
            self._editor.index.record([path.relative_to(self._root.path).as_posix() for path in contents])

    def _without_credentials(self, item: _Item) -> _Item:
        line = item.line
        masked = line._replace(
            text=mask_credentials(line.text),
            external_id=line.external_id and mask_credentials(line.external_id),
            title=line.title and mask_credentials(line.title),
            session=line.session and mask_credentials(line.session),
            tags=tuple(sorted({mask_credentials(tag) for tag in line.tags})),
        )
        if masked != line:
            self.masked.append(item)
        return item._replace(line=masked)

    def _entry(self, item: _Item, old: Entry | None) -> Entry:
        line, now = item.line, self._editor.now
        created = line.time or (old.created_at if old else now)
        return Entry(
            entry_id=item.entry_id,
            layer=self._place.layer,
            project_id=self._place.project_id,
            title=line.title or title_from(line.text),
            body=line.text,
            created_at=created,
            updated_at=now if old else created,
            content_digest=digest(line.text),
            tags=line.tags,
            source=item.source,
            confidence="confirmed",
            ai_identity=self._editor.identity.lower(),
            external_id=line.external_id,
            session=line.session,
        )

    def _outcome(self, item: _Item, entry: Entry, old: Entry | None) -> str:
        if old is None:
            return "accepted"
        if old.status == DELETED:
            return "deleted"
        if entry.external_id is None or import_digest(entry) == import_digest(old):
            return "unchanged"
        # The digest is text in the file, so it is there exactly if that version was the last one imported.
        stored = decode_exactly(_content(Path(old.path), {}) or b"")[0]
        if import_digest(entry) in stored:
            return "unchanged"
        if import_digest(old) in stored:
            return "updated"
        self.kept.append(item)
        return "kept"

    def _render(
        self,
        group: list[_Item],
        changed: dict[str, Entry],
        known: dict[str, Entry],
        contents: dict[Path, bytes],
        *,
        for_kit: bool,
    ) -> None:
        """Put the new content of the files that `changed` touches into `contents`."""
        root = self._root.path
        updates: dict[Path, list[Entry]] = defaultdict(list)
        new_turns = {}
        for entry_id, entry in changed.items():
            if entry_id in known:
                updates[Path(known[entry_id].path)].append(entry)
            elif entry.session:
                new_turns[entry_id] = entry
            else:
                contents[root / documents.entry_path(entry, for_kit=for_kit)] = documents.render_entry(
                    entry, for_kit=for_kit
                )
        for path, entries in updates.items():
            contents[path] = _updated(_opened(root, path, contents), entries, for_kit=for_kit)
        if new_turns:
            # The conversation may have been moved or renamed since the last import.
            paths = dict.fromkeys(Path(known[item.entry_id].path) for item in group if item.entry_id in known)
            usual_path = root / self._session_path(next(iter(new_turns.values())))
            path = next((path for path in paths if _opened(root, path, contents).turns), usual_path)
            content = _content(path, contents)
            text, encoding = decode_exactly(content) if content else (None, "utf-8")
            merged = conversation.merge(text, [item.entry_id for item in group], new_turns)
            contents[path] = merged.encode(encoding, "surrogateescape")
            if len(contents[path]) > scan.MAX_FILE_BYTES:
                raise InvalidInputError(
                    f"{group[0].path}, line {group[0].line.number}: the session that starts here is over "
                    f"{scan.MAX_FILE_BYTES >> 20} MB; split it and import again"
                )

    def _session_path(self, entry: Entry) -> str:
        session = entry.session or ""
        file_id = documents.derived_id(entry.source or "", session)
        return f"{self._place.folder(SESSIONS)}/{names.file_name(session, file_id)}"


def _known(view: View, ids: list[str]) -> dict[str, Entry]:
    # Tombstones sort first, so a memory beside one wins.
    rows = view.catalog.column(
        f"SELECT row FROM memories WHERE entry_id {IN_LIST} ORDER BY shelf", json.dumps(ids)
    )
    return {entry.entry_id: entry for entry in view.entries(rows).values()}


def _content(path: Path, pending: dict[Path, bytes]) -> bytes | None:
    with files.writing(path):
        return pending.get(path) or (path.read_bytes() if path.exists() else None)


def _opened(root: Path, path: Path, pending: dict[Path, bytes]) -> OpenFile:
    return OpenFile(path.relative_to(root).as_posix(), _content(path, pending) or b"")


def _updated(file: OpenFile, entries: list[Entry], *, for_kit: bool) -> bytes:
    """Return `file` with what an import sets of `entries`; pins and whatever else was added stay."""

    def changes(entry: Entry, *, even_if_empty: bool) -> dict[str, object]:
        return {
            "title": entry.title if even_if_empty or has_own_title(entry) else None,
            "tags": entry.tags if even_if_empty or entry.tags else None,
            "createdAt": entry.created_at.isoformat(),
            "updatedAt": entry.updated_at.isoformat(),
            "importDigest": import_digest(entry),
        }

    if not file.turns:
        return documents.edit_file(file.data, changes(entries[0], even_if_empty=for_kit), entries[0].body)
    return file.with_turns(
        {e.entry_id: file.edited_turn(e.entry_id, changes(e, even_if_empty=False), e.body) for e in entries}
    )
