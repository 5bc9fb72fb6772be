"""The rules that an entry must pass by itself, before the store is consulted."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from uams_hybrid.credentials import find_credentials, under
from uams_hybrid.decoding import clean_text, normalized
from uams_hybrid.entry import Entry, digest
from uams_hybrid.errors import CredentialError, InvalidInputError, RuleError
from uams_hybrid.privacy.spans import PRIVATE, remark_on_private, without_private
from uams_hybrid.times import parse_time
from uams_hybrid.vocabulary import CONFIDENCES, MEMORY_TYPES

MAX_BODY_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 2_000
MAX_TAGS = 100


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


def new_entry(draft: Draft, author: str, now: datetime) -> Entry:
    """Return the entry that `draft` describes, not yet placed in a project, or raise the reason why not."""
    title, body = public_label(draft.title), without_private(clean_text(draft.body))
    subject, source = public_label(draft.subject), public_label(draft.source)
    memory_type = (label(draft.memory_type) or "note").lower()
    confidence = (label(draft.confidence) or ("confirmed" if source else "tentative")).lower()
    tags, supersedes = public_labels(draft.tags), labels(draft.supersedes)

    named_labels = [
        ("title", title),
        ("subject", subject),
        ("source", source),
        ("user id", label(draft.user_id)),
        *(("tag", tag) for tag in tags),
    ]
    check_sizes(body, named_labels)
    # Before any message that repeats what was typed.
    refuse_credentials([*named_labels, ("type", label(draft.memory_type)), ("identity", author)])
    refuse_credentials([("body", under(title, body)), *(("superseded id", old_id) for old_id in supersedes)])
    if label(draft.user_id) != public_label(draft.user_id):
        raise InvalidInputError("a user id cannot be private, since it is stored; give another name")
    if not title or not body.strip():
        raise InvalidInputError("an entry needs a title and a body, and neither may be blank")
    if body.strip() == PRIVATE != draft.body.strip():
        raise InvalidInputError("all of the text is private, so nothing was saved")
    if memory_type not in MEMORY_TYPES:
        from uams_hybrid.wording import did_you_mean

        raise InvalidInputError(
            f"{memory_type[:40]!r} is not a type{did_you_mean(memory_type, MEMORY_TYPES)}; "
            f"use one of {', '.join(MEMORY_TYPES)}"
        )
    if confidence not in CONFIDENCES:
        raise InvalidInputError("the confidence must be confirmed or tentative")
    if confidence == "confirmed" and not source:
        raise RuleError("a confirmed entry needs a source; add --source, or use --confidence tentative")
    if memory_type != "note" and not subject:
        raise RuleError(
            f"an entry of type {memory_type} needs a subject, such as storage/orders, "
            "so that a later one can replace it; add --subject"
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
        source=source,
        confidence=confidence,
        valid_until=parse_time(draft.valid_until or None, "--valid-until"),
        supersedes=supersedes,
        ai_identity=author.lower(),
        user_id=label(draft.user_id),
    )


def label(text: str | None) -> str | None:
    """Return a short field as it is stored, or None if it is blank."""
    return clean_text(text or "").strip() or None


def labels(texts: Sequence[str]) -> tuple[str, ...]:
    given = [texts] if isinstance(texts, str) else texts or ()
    return tuple(sorted({stored for text in given if (stored := label(text))}))


def public_label(text: str | None) -> str | None:
    return label(text and without_private(text))


def public_labels(texts: Sequence[str]) -> tuple[str, ...]:
    """A span may run over several, as when a list was split at a comma inside it."""
    given = [texts] if isinstance(texts, str) else texts or ()
    return labels(without_private("\0".join(given)).split("\0") if remark_on_private(*given) else given)


def check_sizes(body: str, named_labels: Sequence[tuple[str, str | None]]) -> None:
    if len(body) > MAX_BODY_LENGTH:
        raise InvalidInputError(
            f"the body is over {MAX_BODY_LENGTH:,} characters; split it into several entries"
        )
    if sum(name == "tag" for name, _ in named_labels) > MAX_TAGS:
        raise InvalidInputError(f"there are over {MAX_TAGS} tags; keep the ones that matter")
    for name, text in named_labels:
        if text and len(text) > MAX_LABEL_LENGTH:
            raise InvalidInputError(f"the {name} is over {MAX_LABEL_LENGTH:,} characters; shorten it")


def refuse_credentials(named_texts: Iterable[tuple[str, str | None]]) -> None:
    for name, text in named_texts:
        if text and (found := find_credentials(text) or find_credentials(normalized("NFKC", text))):
            raise CredentialError(
                f"the {name} holds what looks like a credential ({found[0].kind}), so nothing was saved; "
                "say where the secret is kept, such as the name of its environment variable"
            )
