"""Work out what the index holds of a file. This needs no index, so other processes can do it."""

import json
import os
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry, body_key, digest, has_own_title, match_key, title_from
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.catalog import Annotation, Annotator, subject_key
from uams_hybrid.index.passages import Passages, passages_of
from uams_hybrid.result import replace
from uams_hybrid.store import root, scan
from uams_hybrid.store.entries import Located, ParsedFile, parse_file
from uams_hybrid.store.places import DIGESTS, KB, Place
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.times import was_local
from uams_hybrid.vocabulary import DELETED

# Work is counted in bytes, and each file counts for so many more.
_WORK_OF_A_FILE = 1000
_BATCH = 300_000
_FEWEST_BATCHES = 8  # that repay starting other processes
_SHORT_FIELD = 200
_MASKED_FIELDS = (
    *("entry_id", "title", "memory_type", "subject", "source"),
    *("ai_identity", "session", "external_id", "user_id", "ump"),
)
_MASKED_LISTS = ("tags", "aliases", "supersedes", "compatible_with")
_CREDENTIAL = "credential", "it holds a credential, which is masked; remove it from the file"

Row = tuple[Any, ...]  # of one of the catalog's tables, without the columns that only the catalog can number


class Job(NamedTuple):
    """A file to read, with what the index has of it, which need not be worked out again."""

    path: str
    digest: bytes = b""
    records: Sequence[str] = ()
    entry_id: str | None = None  # for a note that cannot have the id that its path gives


class NewMemory(NamedTuple):
    columns: Row
    supersessions: list[Row]
    named_ids: Row  # its own, and those of the notes that it supersedes
    passages: Passages | None  # a tombstone has none


class Content(NamedTuple):
    """What a file holds, with its credentials masked."""

    memories: Sequence[tuple[str, int, NewMemory | None]] = ()  # each one's record and line
    annotations: Sequence[Annotation] = ()
    problems: Sequence[tuple[str, str]] = ()  # each one's kind and message
    is_conversation: bool = False
    has_local_times: bool = False
    path_id: str | None = None  # of an active note that has no id of its own
    digest_lines: Sequence[Row] = ()
    document: Row | None = None
    sections: Sequence[Row] = ()


class Prepared(NamedTuple):
    fingerprint: int
    digest: bytes
    content: Content | None  # unless the job had the same digest


class Preparer:
    def __init__(self, root: Path, audiences: Audiences, annotate: Annotator) -> None:
        self._root = root
        self._audiences = audiences
        self._annotate = annotate

    def prepare(self, job: Job) -> Prepared | OSError:
        try:
            data, fingerprint, modified = scan.read_file(f"{self._root}/{job.path}")
        except OSError as error:
            return error
        if (file_digest := scan.file_digest(data)) == job.digest:
            return Prepared(fingerprint, file_digest, None)
        time = datetime.fromtimestamp(max(modified, 0), UTC)  # Windows refuses earlier ones
        return Prepared(fingerprint, file_digest, self._content(job, data, time))

    def prepare_all(
        self, paths: Sequence[str], job_for: Callable[[str], Job]
    ) -> Generator[Prepared | OSError, None, None]:
        """Yield the result for each path in order. If there is much to do, all cores do it."""
        batches: list[list[str]] = []
        work = _BATCH
        for path in paths:
            if work >= _BATCH:
                batches.append([])
                work = 0
            batches[-1].append(path)
            with suppress(OSError):
                work += _WORK_OF_A_FILE + os.path.getsize(f"{self._root}/{path}")
        if len(batches) < _FEWEST_BATCHES or (os.cpu_count() or 1) < 2:
            yield from map(self.prepare, map(job_for, paths))
            return
        from uams_hybrid.index.parallel import mapped

        for prepared in mapped(self._prepare_batch, (list(map(job_for, batch)) for batch in batches)):
            yield from prepared

    def _prepare_batch(self, jobs: list[Job]) -> list[Prepared | OSError]:
        return list(map(self.prepare, jobs))

    def _content(self, job: Job, data: bytes, modified: datetime) -> Content:
        if len(data) > scan.MAX_FILE_BYTES:
            return _ignored(f"it is over {scan.MAX_FILE_BYTES >> 20} MB and was skipped; split it")
        if job.path.startswith(f"{DIGESTS}/"):
            return _digest(data)
        if job.path.startswith(f"{KB}/"):
            return self._document(job, data, modified)
        parsed = parse_file(job.path, data, modified)
        # An archived note has the id of its active path, and keeps it.
        if not parsed.is_named_by_path or parsed.memories[0].entry.status != "active":
            return self._memories(job, parsed)
        ((note, line),) = parsed.memories
        if job.entry_id:
            parsed = parsed._replace(memories=[Located(replace(note, entry_id=job.entry_id), line)])
        return self._memories(job, parsed)._replace(path_id=note.entry_id)

    def _document(self, job: Job, data: bytes, modified: datetime) -> Content:
        # Most roots have no documents, and are spared the Markdown parser.
        from uams_hybrid.store.knowledge import parse_document

        if job.path.count("/") == 1:
            return _ignored("it is in no knowledge base, and was ignored; move it into a folder")
        parsed = parse_document(job.path, data, modified)
        name, facts = parsed.facts.file, json.dumps(parsed.facts._asdict())
        return self._memories(job, parsed.document, was_masked=parsed.was_masked)._replace(
            document=(clean_text(parsed.base), name, match_key(name), facts), sections=parsed.citations
        )

    def _memories(self, job: Job, parsed: ParsedFile, *, was_masked: bool = False) -> Content:
        was_masked = was_masked or bool(find_credentials(parsed.front_matter))
        entries, memories, indexed = [], [], Counter(job.records)
        for entry, line in parsed.memories:
            if entry.ai_identity is None and entry.entry_id in self._kit_authors:
                entry = replace(entry, ai_identity=self._kit_authors[entry.entry_id])
            record = _record(entry)
            # What the index has word for word holds no credential. So a new turn is the only one searched.
            if indexed[record] < 1 and (masked := _masked(entry)) is not entry:
                entry, record, was_masked = masked, _record(masked), True
            entries.append(entry)
            memories.append((record, line, None if indexed[record] > 0 else self._new(entry, job.path)))
            indexed[record] -= 1
        return Content(
            memories,
            list(self._annotate(entries)) if entries else [],
            [("malformed", problem) for problem in parsed.problems] + [_CREDENTIAL] * was_masked,
            parsed.is_conversation,
            any(was_local(entry.created_at) or was_local(entry.valid_until) for entry in entries),
        )

    def _new(self, entry: Entry, path: str) -> NewMemory:
        is_deleted = entry.status == DELETED
        columns = (
            entry.entry_id,
            DELETED if is_deleted else Place(entry.layer, entry.project_id).partition_key,
            entry.project_id or "",
            entry.created_at.timestamp(),
            entry.updated_at.timestamp() if entry.status == "archived" else None,
            entry.valid_until and entry.valid_until.timestamp(),
            entry.memory_type,
            entry.confidence,
            entry.subject and subject_key(entry.subject),
            entry.source and match_key(entry.source),
            "".join(f"\n{match_key(tag)}\n" for tag in entry.tags),
            body_key(entry.body),
            entry.user_id,
            entry.ai_identity and match_key(entry.ai_identity),
            entry.pinned,
            entry.is_chatter,
            _later_start(entry) if entry.ump else None,
            entry.is_injectable,
            *self._audiences.of(entry, path),
            False,
        )
        return NewMemory(
            columns,
            [(old_id, old_id in entry.supersedes_notes) for old_id in entry.supersedes],
            (entry.entry_id, *entry.supersedes_notes),
            None if is_deleted else passages_of(entry),
        )

    @cached_property
    def _kit_authors(self) -> dict[str, str]:
        return root.kit_authors(self._root)


def _ignored(reason: str) -> Content:
    return Content(problems=[("malformed", reason)])


def _digest(data: bytes) -> Content:
    """A digest holds no memory of its own, and is not searched."""
    from uams_hybrid.store import digests

    if (parsed := digests.parse(clean_text(decode(data)[0]))) is None:
        return _ignored("it is no digest, and was ignored; move notes into memory/")
    digest_id, tier, period, topic, lines = parsed
    heading = (digest_id, tier, period, mask_credentials(topic))
    return Content(
        digest_lines=[(*heading, *line._replace(text=mask_credentials(line.text))) for line in lines]
    )


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=datetime.isoformat).encode


def _record(entry: Entry) -> str:
    """Equal records mean that nothing about the memory changed."""
    fields = vars(entry).items()
    return _encode(
        {name: value for name, value in fields if (value and name != "tier") or name in ("title", "body")}
    )


def _later_start(entry: Entry) -> float | None:
    """Return when a UMP record begins to hold, if that is after it was made."""
    try:
        start = datetime.fromisoformat(json.loads(entry.ump or "")["time"]["valid_from"])
        return start.timestamp() if start > entry.created_at else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _masked_field(text: str) -> str:
    """The turns of a session share most of their fields."""
    return _masked_short_field(text) if len(text) <= _SHORT_FIELD else mask_credentials(text)


_masked_short_field = lru_cache(32)(mask_credentials)


def _masked(entry: Entry) -> Entry:
    """Return `entry` itself, or a copy without the credentials that a person put in its file."""
    changes: dict[str, Any] = {
        name: masked
        for name in _MASKED_FIELDS
        if (text := getattr(entry, name)) and (masked := _masked_field(text)) != text
    }
    changes |= {
        name: masked_items
        for name in _MASKED_LISTS
        if (items := getattr(entry, name)) and (masked_items := tuple(map(_masked_field, items))) != items
    }
    if (body := mask_under(entry.title, entry.body)) != entry.body:
        changes |= {"body": body, "content_digest": digest(body)}
        if not has_own_title(entry):
            changes["title"] = title_from(body)
    return replace(entry, **changes) if changes else entry
