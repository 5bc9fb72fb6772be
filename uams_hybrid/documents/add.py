"""Adding documents to a knowledge base. One that cannot be read never stops the rest."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.documents import bases, convert, sources
from uams_hybrid.documents.bases import AddedDocument, AddFileResult, Document, SkippedSource
from uams_hybrid.documents.markup import Converted, listed
from uams_hybrid.documents.sources import Source
from uams_hybrid.entry import match_key
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError, UamsError
from uams_hybrid.imports.loop import commit, try_each
from uams_hybrid.messages import joined, option
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.result import Progress
from uams_hybrid.store import frontmatter, knowledge
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import PathLike
from uams_hybrid.text.credentials import MASK, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text

_OPERATION = "kb-add-file"
# Batches are small, so that each holds the lock briefly and an interruption loses little.
_BATCH_BYTES = 2**19
_BATCH_SECONDS = 10.0


class AddOptions(NamedTuple):
    name: str | None
    title: str | None
    tags: Sequence[str]
    replace: bool
    exclude: Sequence[str]


class _Draft(NamedTuple):
    """A document that is not saved yet."""

    name: str
    origin: str
    source_digest: str
    data: bytes = b""  # of the file to write
    remarks: tuple[str, ...] = ()


def add(
    editor: Editor, kb: str, given: Sequence[PathLike], options: AddOptions, progress: Progress
) -> AddFileResult:
    """Add the files, folders and URLs that are `given`. Raise only if no document could be added."""
    name, title = rules.public_label(options.name), rules.public_label(options.title)
    options = options._replace(name=name, title=title, tags=rules.public_labels(options.tags))
    with bases.changing(editor, _OPERATION) as root:
        base = knowledge.find_base(root, kb)
        labels = [("name", name), ("title", title), *(("tag", tag) for tag in options.tags)]
        rules.check_sizes("", labels)
        rules.refuse_credentials(labels)
    expanded = (sources.expand(one, root, options.exclude, editor.warnings) for one in given)
    found = dict.fromkeys(chain.from_iterable(expanded))
    if not found:
        reasons = [
            f"no document was found; they end in {', '.join(knowledge.FORMATS)}",
            *editor.warnings[-1:],
        ]
        raise InvalidInputError(joined("; ", reasons))
    if len(found) > 1 and (name or title):
        raise InvalidInputError(
            option("name") + " and " + option("title") + " are for one document; add the others separately"
        )

    adder = _Adder(editor, base, options)
    try_each(found, adder.take, adder.fail, progress=progress, task="Adding")
    adder.save()
    if not adder.added:
        origin, first = adder.failed[0]
        others = f" (nor could {len(adder.failed) - 1} more be added)" if adder.failed[1:] else ""
        raise type(first)(f"{origin}: " + first.message + others) from first
    added = tuple(sorted(adder.added, key=lambda document: document.file))
    skipped = tuple(SkippedSource(origin, error.message) for origin, error in adder.failed)
    outcomes = {document.outcome for document in added}
    outcome = next(one for one in ("added", "updated", "unchanged") if one in outcomes)
    return AddFileResult(outcome, base, len(added), added, skipped, tuple(editor.warnings))


class _Adder:
    """Converts documents outside the lock, since a PDF can take minutes, and saves batches as it goes."""

    def __init__(self, editor: Editor, base: str, options: AddOptions) -> None:
        self.added: list[AddedDocument] = []
        self.failed: list[tuple[str, UamsError]] = []
        self._editor = editor
        self._base = base
        self._options = options
        self._exclusions = Exclusions.current(editor.root)
        self._waiting: dict[str, _Draft] = {}
        self._saved_at = time.monotonic()

    def take(self, source: Source) -> None:
        is_full = sum(len(draft.data) for draft in self._waiting.values()) >= _BATCH_BYTES
        if is_full or time.monotonic() - self._saved_at >= _BATCH_SECONDS:
            self.save()
        if not source.is_url:
            self._exclusions.refuse(source.location)
        content = sources.read(source)
        kind = convert.format_of(content)
        name = sources.safe_name(self._options.name or mask_credentials(content.name), kind)
        if match_key(name) in self._waiting:
            self.save()  # so that its namesake is found below
        draft = _Draft(name, source.origin, hashlib.sha256(content.data).hexdigest())
        old = self._replaceable(draft)
        if old and self._is_up_to_date(old, draft):
            self.added.append(AddedDocument(**vars(old), outcome="unchanged"))
        else:
            self._waiting[match_key(name)] = self._rendered(draft, kind, convert.convert(content, kind), old)

    def fail(self, source: Source | _Draft, error: UamsError) -> None:
        self._editor.log_refusal(_OPERATION, error)
        if isinstance(error, StorageError):
            raise error  # it would hit every other document too
        self.failed.append((source.origin, error))

    def save(self) -> None:
        if not self._waiting:
            return
        editor, base = self._editor, self._base
        accepted: dict[Path, _Draft] = {}
        events: dict[Path, AuditEvent] = {}

        def accept(draft: _Draft) -> None:
            old = self._replaceable(draft)  # again, now under the lock
            path = Path(old.path) if old else folder / knowledge.stored_name(draft.name)
            bases.copy_to_trash(editor, base, path)
            accepted[path] = draft
            events[path] = bases.audit_event(editor, _OPERATION, "updated" if old else "added", base, path)

        with editor.root.changing():
            folder = editor.root.path / KB / knowledge.find_base(editor.root.path, base)
            try_each(self._waiting.values(), accept, self.fail)
            commit(editor, {path: draft.data for path, draft in accepted.items()}, events.values())
            saved = editor.read(lambda view: [bases.find(view, base, it.name) for it in accepted.values()])
        for document, draft, event in zip(saved, accepted.values(), events.values(), strict=True):
            self.added.append(AddedDocument(**vars(document), outcome=event.outcome))
            editor.warnings += [f"{document.file}: " + remark for remark in draft.remarks]
        self._waiting, self._saved_at = {}, time.monotonic()

    def _replaceable(self, draft: _Draft) -> Document | None:
        """Return the document that has this name now, if there is one and it may be replaced."""
        old = self._editor.read(bases.look_up, self._base, draft.name)
        is_another = old and old.source != draft.origin and old.source_digest != draft.source_digest
        if is_another and not self._options.replace:
            advice = "add " + option("name") + " to keep both, or " + option("replace")
            raise RuleError(f"{self._base} has a {draft.name} from elsewhere; " + advice)
        return old

    def _is_up_to_date(self, old: Document, draft: _Draft) -> bool:
        options = self._options
        asks_for_more = options.title not in (None, old.title) or {*options.tags} - {*old.tags}
        return old.source_digest == draft.source_digest and not (options.replace or asks_for_more)

    def _rendered(self, draft: _Draft, kind: str, converted: Converted, old: Document | None) -> _Draft:
        # Adding a tag must not cost a document the title that it was given.
        is_same = old and old.source_digest == draft.source_digest and not self._options.replace
        title = self._options.title or (old.title if old and is_same else rules.public_label(converted.title))
        tags = rules.labels(
            [*self._options.tags, *rules.public_labels(converted.tags), *(old.tags if old else ())]
        )
        fields = {
            "title": title and mask_credentials(clean_text(title))[: rules.MAX_LABEL_LENGTH],
            "source": draft.origin,
            "sourceDigest": draft.source_digest,
            "format": kind,
            "pages": converted.pages,
            "tags": [mask_credentials(tag) for tag in tags[: rules.MAX_TAGS]],
            "addedAt": self._editor.now.isoformat(),
            "aiIdentity": mask_credentials(self._editor.identity).lower(),
        }
        head = frontmatter.render_yaml({key: value for key, value in fields.items() if value})
        public = without_private(converted.text)
        text, remarks = mask_under(title, public), converted.remarks
        if remark := remark_on_private(converted.text):
            remarks += (remark,)
        if masked := text.count(MASK) - public.count(MASK):
            pairs = enumerate(zip(public.split("\n"), text.split("\n"), strict=True), head.count("\n") + 1)
            lines = listed([number for number, (before, after) in pairs if before != after])
            remarks += (f"credentials were masked ({masked}), on these lines of the stored copy: {lines}",)
        return draft._replace(data=f"{head}{text}\n".encode(), remarks=remarks)
