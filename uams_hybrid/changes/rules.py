"""The rules that a new entry must pass.

`new_entry` checks it by itself. `settle` checks it against what is stored, under the write lock.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry, body_key, digest, has_own_title, match_key
from uams_hybrid.errors import CredentialError, InvalidInputError, RuleError, SubjectTakenError
from uams_hybrid.index.audience import private_to
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.index.queries.changes import current_notes
from uams_hybrid.index.view import View
from uams_hybrid.messages import did_you_mean, option
from uams_hybrid.privacy.spans import PRIVATE, remark_on_private, without_private
from uams_hybrid.result import replace
from uams_hybrid.text.credentials import find_credentials, under
from uams_hybrid.text.decoding import clean_text, normalized
from uams_hybrid.times import parse_time
from uams_hybrid.vocabulary import ARCHIVED, CAPTURED, CONFIDENCES, DELETED, MEMORY_TYPES, NEVER

MAX_BODY_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 2_000
MAX_TAGS = 100

# Our own output of a search, in the agent, JSON and text formats. The group is the first hit's id.
_OWN_OUTPUT = (
    r"\[uams memory:[^\n]*\n(?:\|[^\n]*\n)*+- ([0-9a-f-]{8,36}), \d{4}-.*\[end of uams memory\]",
    r'\{\s*"query": "[^\n]{0,2000}?",\s*"scope":[^\[]*\[\s*\{[^\[]{0,40}?"entryId": "([0-9a-f-]{36})".*\}',
    r"[^\n]{1,2000}?  ([0-9a-f]{8}) · \w+ · \d{4}-.*\.md:\d+",
)


class Draft(NamedTuple):
    """A write as it was asked for."""

    title: str
    body: str
    memory_type: str | None
    subject: str | None
    tags: Sequence[str]
    source: str | None
    confidence: str | None
    valid_until: str | datetime | None
    supersedes: Sequence[str]
    user_id: str | None = None
    subject_guessed: bool = False
    aliases: Sequence[str] = ()
    inject: str | None = None


def new_entry(draft: Draft, author: str, now: datetime) -> Entry:
    """Return the entry that `draft` describes, not yet placed in a project, or raise the reason why not."""
    title, body = public_label(draft.title), without_private(clean_text(draft.body))
    subject, source = public_label(draft.subject), public_label(draft.source)
    memory_type = (label(draft.memory_type) or "note").lower()
    confidence = (label(draft.confidence) or ("confirmed" if source else "tentative")).lower()
    tags, supersedes = public_labels(draft.tags), labels(draft.supersedes)
    aliases = public_labels(draft.aliases)

    named_labels = [
        ("title", title),
        ("subject", subject),
        ("source", source),
        ("user id", label(draft.user_id)),
        *(("tag", tag) for tag in tags),
        *(("alias", alias) for alias in aliases),
    ]
    check_sizes(body, named_labels)
    # Before any message that repeats what was typed.
    refuse_credentials([*named_labels, ("type", label(draft.memory_type)), ("identity", author)])
    refuse_credentials([("body", under(title, body)), *(("superseded id", old_id) for old_id in supersedes)])
    if label(draft.user_id) != public_label(draft.user_id):
        raise InvalidInputError("a user id cannot be private, since it is stored; give another name")
    if not title or not body.strip():
        raise InvalidInputError("an entry needs a title and a body, and neither may be blank", case="blank")
    if body.strip() == PRIVATE != draft.body.strip():
        raise InvalidInputError("all of the text is private, so nothing was saved", case="all-private")
    if memory_type not in MEMORY_TYPES:
        raise InvalidInputError(
            f"{memory_type[:40]!r} is not a type{did_you_mean(memory_type, MEMORY_TYPES)}; "
            f"use one of {', '.join(MEMORY_TYPES)}"
        )
    if confidence not in CONFIDENCES:
        raise InvalidInputError("the confidence must be confirmed or tentative")
    if confidence == "confirmed" and not source:
        advice = "add " + option("source") + ", or use " + option("confidence", "tentative")
        raise RuleError("a confirmed entry needs a source; " + advice, case="needs-source")
    if memory_type != "note" and not subject:
        raise RuleError(
            f"an entry of type {memory_type} needs a subject, such as storage/orders, "
            "so that a later one can replace it; add " + option("subject"),
            case="needs-subject",
        )
    return Entry(
        entry_id=str(uuid.uuid4()),
        title=title,
        body=body,
        created_at=now.astimezone(UTC),
        updated_at=now.astimezone(UTC),
        content_digest=digest(body),
        memory_type=memory_type,
        subject=subject,
        subject_guessed=draft.subject_guessed,
        tags=tags,
        aliases=aliases,
        source=source,
        confidence=confidence,
        valid_until=parse_time(draft.valid_until or None, option("valid_until")),
        supersedes=supersedes,
        ai_identity=author.lower(),
        user_id=label(draft.user_id),
        inject=draft.inject,
    )


def source_after(old: Entry) -> str | None:
    """Return the source of an entry that is made from `old`. A file may be confirmed without naming one."""
    if old.source and old.source != CAPTURED:
        return old.source
    return f"entry {old.entry_id}" if old.confidence == "confirmed" else None


def inject_after(olds: Sequence[Entry]) -> str | None:
    """Return the `inject` of an entry that is made from these. What hooks kept back, they still do."""
    if not all(replace(old, feedback=None).is_injectable for old in olds):
        return NEVER
    return next((old.inject for old in olds if old.inject), None)


def settle(view: View, entry: Entry) -> tuple[str, Entry]:
    """Return "accepted" and the entry to save, or "duplicate" and the one that says the same already."""
    replaced = dict(_replaceable(view, entry, old_id) for old_id in entry.supersedes)
    entry = replace(entry, supersedes=tuple(sorted({old.entry_id for old in replaced.values()})))
    entry = replace(entry, pinned=entry.pinned or any(old.pinned for old in replaced.values()))
    now = entry.created_at
    if recalled := _recalled(view, entry.body):
        return "duplicate", recalled
    # An entry that was written already expired is still a duplicate of itself.
    same_body = current_notes(
        view, entry.project_id, now, "body", body_key(entry.body), expiry=entry.valid_until
    )
    for same in _rivals_among(same_body, entry):
        # What a user kept private, and now tells the team, is news.
        if _adds_nothing(entry, same) and not private_to(same):
            return "duplicate", same
    if rivals := _on_subject(view, entry, now):
        raise _must_supersede(f"the current {entry.memory_type} on this subject is", rivals)
    heads = [head for row in replaced for head in view.catalog.heads(row)]
    if heads and (newer := _rivals_among(current_notes(view, entry.project_id, now, "rows", heads), entry)):
        raise _must_supersede("what you supersede was already replaced by", newer)
    return "accepted", entry


def require_free_subject(view: View, entry: Entry, now: datetime) -> None:
    """Refuse to bring `entry` back if that would make two current entries on its subject."""
    if entry.is_current(now) and (rivals := _on_subject(view, entry, now)):
        ids = tuple(rival.entry_id for rival in rivals)
        raise SubjectTakenError(f"its subject now belongs to {' and '.join(ids)}; delete that first", ids)


def label(text: str | None) -> str | None:
    """Return a short field as it is stored, or None if it is blank."""
    return clean_text(text or "").strip() or None


def labels(texts: Sequence[str]) -> tuple[str, ...]:
    given = [texts] if isinstance(texts, str) else texts or ()
    return tuple(sorted({stored for text in given if (stored := label(text))}))


def public_label(text: str | None) -> str | None:
    return label(text and without_private(text))


def public_labels(texts: Sequence[str]) -> tuple[str, ...]:
    """Return labels without private spans. One may run over several, if a list was split inside it."""
    given = [texts] if isinstance(texts, str) else texts or ()
    return labels(without_private("\0".join(given)).split("\0") if remark_on_private(*given) else given)


def check_sizes(body: str, named_labels: Sequence[tuple[str, str | None]]) -> None:
    if len(body) > MAX_BODY_LENGTH:
        raise InvalidInputError(
            f"the body is over {MAX_BODY_LENGTH:,} characters; split it into several entries", case="too-long"
        )
    if sum(name in ("tag", "alias") for name, _ in named_labels) > MAX_TAGS:
        raise InvalidInputError(
            f"there are over {MAX_TAGS} tags and aliases; keep the ones that matter", case="too-long"
        )
    for name, text in named_labels:
        if text and len(text) > MAX_LABEL_LENGTH:
            raise InvalidInputError(
                f"the {name} is over {MAX_LABEL_LENGTH:,} characters; shorten it", case="too-long"
            )


def refuse_credentials(named_texts: Iterable[tuple[str, str | None]]) -> None:
    for name, text in named_texts:
        if text and (found := find_credentials(text) or find_credentials(normalized("NFKC", text))):
            raise CredentialError(
                f"the {name} holds what looks like a credential ({found[0].kind}), so nothing was saved; "
                "say where the secret is kept, such as the name of its environment variable"
            )


def _adds_nothing(entry: Entry, same_body: Entry) -> bool:
    """Compare titles and subjects too, since a body such as "Not allowed." says something else under each."""
    if not has_own_title(entry):
        return True
    subjects = {subject_key(one.subject) for one in (entry, same_body) if one.subject}
    return len(subjects) < 2 and match_key(entry.title) == match_key(same_body.title)


def _recalled(view: View, body: str) -> Entry | None:
    """If `body` is nothing but our own output of a search, return the first memory that it shows."""
    for shape in _OWN_OUTPUT:
        if shown := re.fullmatch(shape, body.strip(), re.DOTALL):
            rows = view.catalog.rows_with_id(shown[1])
            return next((entry for entry in view.entries(rows).values() if entry.status != DELETED), None)
    return None


def _on_subject(view: View, entry: Entry, now: datetime) -> list[Entry]:
    if entry.subject is None:
        return []
    key = subject_key(entry.subject)
    same_subject = current_notes(view, entry.project_id, now, "subject", key, entry.memory_type)
    return [
        rival
        for rival in _rivals_among(same_subject, entry)
        if rival.entry_id not in entry.compatible_with and entry.entry_id not in rival.compatible_with
    ]


def _rivals_among(others: list[Entry], entry: Entry) -> list[Entry]:
    """Leave out `entry` itself, what it supersedes, and what is about another person."""
    left_out = (entry.entry_id, *entry.supersedes)
    return [other for other in others if other.entry_id not in left_out and other.user_id == entry.user_id]


def _replaceable(view: View, entry: Entry, old_id: str) -> tuple[int, Entry]:
    row, old = view.find(old_id)
    if old.project_id != entry.project_id:
        where = "with " + option("project_id", old.project_id) if old.project_id else "it as global"
        raise RuleError(f"{old.entry_id} is in another scope; to supersede it, write " + where)
    if old.status == ARCHIVED:
        raise RuleError(
            f"{old.entry_id} is archived and needs no successor; leave it out of " + option("supersedes"),
            case="archived",
        )
    return row, old


def _must_supersede(situation: str, others: list[Entry]) -> SubjectTakenError:
    ids = tuple(sorted({other.entry_id for other in others}))
    advice = "read it, and to replace it add: " + option("supersedes", *ids)
    return SubjectTakenError(f"{situation} {' and '.join(ids)}; " + advice, ids)
