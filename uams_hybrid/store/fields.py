"""Between an entry and the fields that a file holds for it."""

from __future__ import annotations

import json
import re
from datetime import datetime

from uams_hybrid.entry import Entry, digest, has_own_title, match_key, title_from
from uams_hybrid.store.frontmatter import Fields
from uams_hybrid.store.places import Place
from uams_hybrid.times import read_time, why_not_a_time
from uams_hybrid.vocabulary import ALWAYS, CONFIDENCES, NEVER, PROJECT_ARCHIVE

CREATED_KEYS = ("createdat", "created", "date")
_MOST_LABELS = 1000
_YES = ("true", "yes", "on", "1", "是")
_DERIVED_KEYS = ("body", "contentDigest", "supersededBy", "tier", "digestId", "covers", "path")


def stored_fields(entry: Entry) -> dict[str, object]:
    """Return what must be written down for `entry`: nothing empty, nothing that reading derives."""
    fields = {key: value for key, value in entry.to_json().items() if value and key not in _DERIVED_KEYS}
    if not has_own_title(entry):
        fields.pop("title", None)
    if entry.external_id is not None:
        fields["importDigest"] = import_digest(entry)
    if entry.supersedes_notes:
        fields["supersedesNotes"] = list(entry.supersedes_notes)
    if entry.ump:
        fields["ump"] = entry.ump
    return fields


def import_digest(entry: Entry) -> str:
    """Digest what an import sets. Kept in the file, it tells a changed source from a hand edit."""
    imported = [entry.title, entry.body, entry.tags, entry.created_at.timestamp(), *entry.aliases]
    return digest(json.dumps(imported))[:12]


class FieldReader:
    """Builds entries from fields as people write them, and notes what it could not use."""

    def __init__(self, place: Place, modified: datetime, default_confidence: str | None = None) -> None:
        self.problems: list[str] = []
        self._place = place
        self._modified = modified
        self._default_confidence = default_confidence

    def entry(self, fields: Fields, body: str, *, fallback_id: str, fallback_title: str = "") -> Entry:
        created = self._time(fields, *CREATED_KEYS) or self._modified
        source = text_field(fields, "source")
        confidence = word_field(fields, "confidence")
        if confidence not in CONFIDENCES:
            confidence = self._default_confidence or ("confirmed" if source else "tentative")
        # The kit took its digest before it dropped the body's final newline.
        stored_digest = text_field(fields, "contentdigest")
        is_true = stored_digest is not None and stored_digest == digest(body + "\n")
        inject = word_field(fields, "inject") or None
        return Entry(
            entry_id=text_field(fields, "entryid") or fallback_id,
            layer=self._place.layer,
            project_id=self._place.project_id,
            title=text_field(fields, "title") or fallback_title or title_from(body),
            body=body,
            status="archived" if self._place.layer == PROJECT_ARCHIVE else "active",
            created_at=created,
            updated_at=self._time(fields, "updatedat", "updated", "modified") or created,
            content_digest=digest(body + "\n" if is_true else body),
            memory_type=word_field(fields, "memorytype", "type") or "note",
            subject=text_field(fields, "subject"),
            tags=self._few("tags", tags_field(fields)),
            source=source,
            confidence=confidence,
            valid_until=self._time(fields, "validuntil"),
            supersedes=list_field(fields, "supersedes"),
            supersedes_notes=list_field(fields, "supersedesnotes"),
            compatible_with=list_field(fields, "compatiblewith"),
            fork_of=text_field(fields, "forkof"),
            ai_identity=text_field(fields, "aiidentity", "author"),
            external_id=text_field(fields, "externalid"),
            source_line=_number_field(fields, "sourceline"),
            aliases=self._few("aliases", list_field(fields, "aliases", "alias")),
            session=text_field(fields, "session"),
            subject_guessed=word_field(fields, "subjectguessed") in _YES,
            branch=text_field(fields, "branch"),
            worktree=text_field(fields, "worktree"),
            unattended=word_field(fields, "unattended") in _YES,
            follows=text_field(fields, "follows"),
            user_id=text_field(fields, "userid"),
            pinned=word_field(fields, "pinned") in _YES,
            inject=inject and (ALWAYS if inject in (ALWAYS, *_YES) else NEVER),
            ump=text_field(fields, "ump"),
        )

    def _few(self, name: str, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len(labels) > _MOST_LABELS:
            self.problems.append(f"only {_MOST_LABELS:,} of its {name} were read")
        return labels[:_MOST_LABELS]

    def _time(self, fields: Fields, *keys: str) -> datetime | None:
        text = text_field(fields, *keys)
        moment = read_time(text) if text else None
        if text and moment is None:
            self.problems.append(f"its {keys[0]} was ignored, since it {why_not_a_time(text)}")
        return moment


def text_field(fields: Fields, *keys: str) -> str | None:
    """Return the first of `keys` that holds any text."""
    for key in keys:
        value = fields.get(key)
        text = ", ".join(value) if isinstance(value, list) else value
        if text and text.strip():
            return text.strip()
    return None


def word_field(fields: Fields, *keys: str) -> str:
    """Return one of our fixed words, in whatever case or width it was typed."""
    return match_key(text_field(fields, *keys) or "").rstrip(".。")


def list_field(fields: Fields, *keys: str) -> tuple[str, ...]:
    value = next((fields[key] for key in keys if fields.get(key)), None) or []
    items = re.split(r"[,，、;]", value) if isinstance(value, str) else value
    return tuple(sorted({item.strip() for item in items} - {""}))


def tags_field(fields: Fields) -> tuple[str, ...]:
    value = fields.get("tags") or fields.get("tag")
    return (
        tuple(sorted(set(split_tags(value)))) if isinstance(value, str) else list_field(fields, "tags", "tag")
    )


def split_tags(text: str) -> list[str]:
    """Read tags that were typed as one text: `a, b`, `a; b`, `[a, b]` or `#a #b`."""
    items = re.split(r"[,，、;；]|\s(?=#)", text.strip().removeprefix("[").removesuffix("]"))
    return [tag for item in items if (tag := item.strip().strip("\"'").lstrip("#").strip())]


def _number_field(fields: Fields, key: str) -> int | None:
    text = text_field(fields, key) or ""
    return int(text) if text.isdecimal() and len(text) < 12 else None
