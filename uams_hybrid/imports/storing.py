"""Writing the memories of a plan. Repeating an import changes nothing, and hand edits are kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, time
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import vocabulary
from uams_hybrid.entry import Entry, digest, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports.loop import Destination, store_in_batches
from uams_hybrid.imports.planning import Item, Plan, is_gone
from uams_hybrid.imports.records import (
    DELETED,
    IMPORTED,
    JSON_LINES,
    KEPT,
    MARKDOWN_KINDS,
    NATIVE_MEMORY,
    REMOVED,
    STAYS_DELETED,
    TRANSCRIPT,
    UNCHANGED,
    UPDATED,
    Report,
)
from uams_hybrid.result import Progress, replace
from uams_hybrid.sessions.turns import text_tag
from uams_hybrid.store import files, frontmatter, notes, places, scan
from uams_hybrid.store.entries import (
    OpenFile,
    add_turns,
    derived_id,
    edit_file,
    entry_path,
    import_digest,
    render_entry,
)
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.text.decoding import decode_exactly, encode_like
from uams_hybrid.times import was_local

_REASONS = {KEPT: "it changed in the source, but was edited here too; the edit stays", DELETED: STAYS_DELETED}


def store(plan: Plan, destination: Destination, report: Report, progress: Progress) -> None:
    """Add and update the plan's memories, and expire those that are gone from their sources."""
    lock = destination.lock
    store_in_batches(
        plan.groups(), lambda b: _Batch(destination, report).store(b), lock, progress, size_of=len
    )
    store_in_batches(plan.gone, lambda ids: _Batch(destination, report).expire(ids), lock)


class _Edit(NamedTuple):
    fields: dict[str, object]
    body: str | None = None


class _Batch:
    """Collects the files that are written during one hold of the lock."""

    def __init__(self, destination: Destination, report: Report) -> None:
        self._destination = destination
        self._root = destination.root.path
        self._report = report
        self._for_kit = destination.root.made_by_kit
        self._contents: dict[Path, bytes] = {}
        self._events: list[tuple[str, Entry]] = []
        self._texts: dict[str, str] = {}  # of stored files, by path

    def store(self, groups: Sequence[list[Item]]) -> None:
        known = self._destination.entries([item.entry_id for group in groups for item in group])
        for group in groups:
            self._add(group, known)
        self._destination.save(self._contents, self._events)

    def expire(self, entry_ids: Sequence[str]) -> None:
        """Hide the memories that their sources no longer hold. They come back if the source does."""
        for old in self._destination.entries(entry_ids).values():
            if old.status == vocabulary.DELETED:
                continue
            now = self._destination.now.isoformat()
            edit = _Edit({"validUntil": now, "sourceLine": None, "updatedAt": now})
            has_own_end = old.valid_until and not _said_it_was_outdated(old)
            is_touched = old.pinned or has_own_end or not self._was_imported(old, old)
            if is_touched or not self._edit(Path(old.path), {old.entry_id: edit}):
                action, reason = KEPT, "it is gone from the source, but was pinned or edited here, and stays"
            else:
                action, reason = REMOVED, "it is gone from the source, so it has expired"
                self._events.append((REMOVED, old))
            self._report.remark(old.source or "", old.source_line, action, reason, old.entry_id)
        self._destination.save(self._contents, self._events)

    def _add(self, group: list[Item], known: dict[str, Entry]) -> None:
        """Store what goes into one file. `known` has the memories that exist already."""
        entries = {item.entry_id: self._entry(item, known.get(item.entry_id)) for item in group}
        outcomes = {i.entry_id: self._outcome(i, entries[i.entry_id], known.get(i.entry_id)) for i in group}
        outcomes |= dict.fromkeys(_in_deleted_session(group, known), DELETED)
        edits: dict[Path, dict[str, _Edit]] = defaultdict(dict)
        for item in group:
            entry, old = entries[item.entry_id], known.get(item.entry_id)
            if old is None or outcomes[old.entry_id] == DELETED:
                continue
            fields = _changed_origin(item, entry, old)
            if outcomes[old.entry_id] == UPDATED:
                fields |= _imported_fields(item, entry, even_if_empty=self._for_kit and not entry.session)
                fields |= self._as_bare_day(entry)
                edits[Path(old.path)][old.entry_id] = _Edit(fields, entry.body)
            elif fields:
                edits[Path(old.path)][old.entry_id] = _Edit(fields)
            if fields.keys() & {"validUntil", "unattended"} and outcomes[old.entry_id] == UNCHANGED:
                outcomes[old.entry_id] = UPDATED
        for path, of_file in edits.items():
            if not self._edit(path, of_file):
                outcomes |= {entry_id: KEPT for entry_id in of_file if outcomes[entry_id] == UPDATED}
        new = {entry_id: entry for entry_id, entry in entries.items() if outcomes[entry_id] == IMPORTED}
        if new and not self._add_new(group, new, known):
            group = [item for item in group if item.entry_id not in new]
        for item in group:
            outcome = outcomes[item.entry_id]
            self._report.outcomes[outcome] += 1
            if reason := _REASONS.get(outcome):
                self._report.remark(item.file.path, item.record.line, outcome, reason, item.entry_id)
            elif outcome != UNCHANGED:
                self._events.append((outcome, entries[item.entry_id]))

    def _entry(self, item: Item, old: Entry | None) -> Entry:
        record, file, now = item.record, item.file, self._destination.now
        created = record.time or (old.created_at if old else min(file.modified or now, now))
        # A source that the user named may stand for several files, so a line number would mean nothing.
        has_line = file.kind != JSON_LINES or file.source == str(file.path)
        return Entry(
            entry_id=item.entry_id,
            layer=item.place.layer,
            project_id=item.place.project_id,
            title=record.title or title_from(record.text),
            body=record.text,
            created_at=created,
            updated_at=now if old else created,
            content_digest=digest(record.text),
            memory_type=record.memory_type or "note",
            subject=record.subject,
            valid_until=min(file.modified or now, now) if record.is_outdated else None,
            tags=record.tags,
            source=item.source,
            confidence="tentative" if file.kind == TRANSCRIPT else "confirmed",
            ai_identity=file.author or self._destination.identity.lower(),
            external_id=record.external_id,
            source_line=(record.line or None) if has_line else None,
            user_id=record.user_id,
            aliases=record.aliases,
            session=record.session,
            branch=record.branch,
            worktree=record.worktree,
            unattended=record.unattended,
            # What an agent noted or was told in an unknown project may be a client's secret.
            inject=vocabulary.NEVER if _is_of_unknown_project(item) else None,
        )

    def _outcome(self, item: Item, entry: Entry, old: Entry | None) -> str:
        if old is None:
            is_erased = item.file.kind != TRANSCRIPT and self._destination.erased.held_by(entry.body)
            return DELETED if is_erased else IMPORTED
        if old.status == vocabulary.DELETED:
            return DELETED
        if (
            # A turn never changes, and the stored one may have more of its text than we would keep now.
            item.file.kind == TRANSCRIPT
            or entry.external_id is None
            or import_digest(entry) == import_digest(old)
            or self._was_imported(entry, old)
        ):
            return UNCHANGED
        return UPDATED if self._was_imported(old, old) else KEPT

    def _was_imported(self, version: Entry, old: Entry) -> bool:
        """Tell whether `version` is what was last imported as `old`. If so, its digest stands in the file."""
        if old.path not in self._texts:
            self._texts[old.path] = decode_exactly(self._content(Path(old.path)))[0]
        # It was stored with its moment or, as a bare day, without a zone.
        forms = (version, _without_zone(version))
        return any(import_digest(form) in self._texts[old.path] for form in forms)

    def _as_bare_day(self, entry: Entry) -> dict[str, object]:
        """Return the fields that store a bare day without a zone, so it never shifts. The kit needs zones."""
        created = entry.created_at
        if self._for_kit or entry.session or not was_local(created) or created.time() != time():
            return {}
        fields: dict[str, object] = {"createdAt": created.date().isoformat()}
        fields |= {"updatedAt": None} if entry.updated_at == created else {}
        return fields | ({"importDigest": import_digest(_without_zone(entry))} if entry.external_id else {})

    def _edit(self, path: Path, edits: dict[str, _Edit]) -> bool:
        """Change only these fields, so that pins and all else stay. Tell whether the file allows that."""
        file = self._opened(path)
        try:
            if edits.keys() <= file.turns.keys():
                content = file.with_turns({i: file.edited_turn(i, *edit) for i, edit in edits.items()})
            else:
                content = edit_file(file.data, *next(iter(edits.values())))
        except InvalidInputError:
            return False
        self._contents[path] = content
        return True

    def _add_new(self, group: list[Item], entries: dict[str, Entry], known: dict[str, Entry]) -> bool:
        """Add a memory in a file of its own, or turns to their session's. Tell whether that worked."""
        first = next(iter(entries.values()))
        if first.session is None:
            path = self._root / entry_path(first, for_kit=self._for_kit)
            content, as_day = render_entry(first, for_kit=self._for_kit), self._as_bare_day(first)
            if as_day:
                content = frontmatter.update(content.decode(), as_day).encode()
            self._contents[path] = content
            return True
        name = places.file_name(first.session, derived_id(first.source or "", first.session))
        # The conversation may have been moved or renamed since the last import.
        olds = (known[item.entry_id] for item in group if item.entry_id in known)
        paths = dict.fromkeys(Path(old.path) for old in olds if old.session == first.session)
        usual_path = self._root / group[0].place.folder(SESSIONS) / name
        path = group[0].path or next((path for path in paths if self._opened(path).turns), usual_path)
        content = self._content(path)
        text = decode_exactly(content)[0] if content else None
        merged = add_turns(text, [item.entry_id for item in group], entries)
        try:
            content = encode_like(merged, content)  # fails if a person saved the file in a code page
            fault = None
        except InvalidInputError as error:
            fault = f"{path}: {error}"
        if len(content) > scan.MAX_FILE_BYTES:
            fault = f"the session {first.session} is over {scan.MAX_FILE_BYTES >> 20} MB; split it"
        if fault:
            self._report.skip(group[0].file.path, fault, group[0].record.line)
            self._report.warnings.append(f"{group[0].file.path.name} was not imported whole: {fault}")
        else:
            self._contents[path] = content
        return not fault

    def _content(self, path: Path) -> bytes:
        with files.writing(path):
            return self._contents.get(path) or (path.read_bytes() if path.exists() else b"")

    def _opened(self, path: Path) -> OpenFile:
        return OpenFile(path.relative_to(self._root).as_posix(), self._content(path))


def _without_zone(entry: Entry) -> Entry:
    return replace(entry, created_at=entry.created_at.replace(tzinfo=UTC))


def _is_of_unknown_project(item: Item) -> bool:
    file = item.file
    if item.place.project_id or file.kind not in (TRANSCRIPT, NATIVE_MEMORY):
        return False
    return not (file.folder and Path.home().is_relative_to(file.folder))


def _in_deleted_session(group: list[Item], known: dict[str, Entry]) -> list[str]:
    """If every imported turn of a transcript was deleted, return the ids of the turns before the last."""
    places = [at for at, item in enumerate(group) if item.entry_id in known]
    is_deleted = places and all(known[group[at].entry_id].status == vocabulary.DELETED for at in places)
    is_whole = group[0].file.kind == TRANSCRIPT and group[0].path is None
    return [item.entry_id for item in group[: places[-1]]] if is_deleted and is_whole else []


def _changed_origin(item: Item, entry: Entry, old: Entry) -> dict[str, object]:
    """Return the fields that say where a memory comes from, as far as they have changed."""
    is_markdown = item.file.kind in MARKDOWN_KINDS
    # The transcript may be the only sign that nobody typed a prompt.
    fields: dict[str, object] = {"unattended": True} if entry.unattended and not old.unattended else {}
    if item.path and old.external_id is None:
        # A hook captured it. From 0.4 on, hooks know who spoke, and their ids end in a tag of the text.
        return {} if old.entry_id.endswith(text_tag(old.session or "", old.body)) else fields
    if (old.source or "").endswith(vocabulary.MOVED):
        return fields
    if entry.source != old.source:
        # A resumed session repeats the turns of another file, and a person may have given a better source.
        if not (is_markdown or (item.file.kind == TRANSCRIPT and is_gone(old.source or ""))):
            return fields
        fields["source"] = entry.source
    if entry.source_line != old.source_line:
        fields["sourceLine"] = entry.source_line
    if is_markdown and entry.external_id != old.external_id:
        fields["externalId"] = entry.external_id
    if entry.valid_until:
        fields |= {} if old.valid_until else {"validUntil": entry.valid_until.isoformat()}
    elif is_markdown and old.valid_until and (not old.source_line or _said_it_was_outdated(old)):
        fields["validUntil"] = None  # it had left its source or was marked as outdated there, and is back
    return fields


def _said_it_was_outdated(old: Entry) -> bool:
    """Tell a note that expired by its own status from one that a person gave an end."""
    # Its front matter has become its last paragraph, where lists may stand between the keys.
    last = frontmatter.parse("---\n" + old.body.rpartition("\n\n")[2] + "\n---\n.").fields
    return notes.is_outdated(last, notes.properties(old.body))


def _imported_fields(item: Item, entry: Entry, *, even_if_empty: bool) -> dict[str, object]:
    """Return the fields that an update takes from the source."""
    fields: dict[str, object] = {
        "title": entry.title if even_if_empty or has_own_title(entry) else None,
        "tags": entry.tags if even_if_empty or entry.tags else None,
        "aliases": entry.aliases or None,
        "createdAt": entry.created_at.isoformat(),
        "updatedAt": entry.updated_at.isoformat(),
        "importDigest": import_digest(entry),
    }
    stated = {"memoryType": item.record.memory_type, "subject": item.record.subject}
    return fields | {key: value for key, value in stated.items() if value}
