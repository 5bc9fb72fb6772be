"""Adding documents to a knowledge base. One that cannot be read never stops the rest."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.documents import bases, convert, sources
from uams_hybrid.documents.convert import Converted
from uams_hybrid.documents.results import AddedDocument, AddFileResult, Document, SkippedSource
from uams_hybrid.documents.sources import Source
from uams_hybrid.entry import match_key
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError, UamsError
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.result import Progress
from uams_hybrid.store import frontmatter, knowledge
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import PathLike
from uams_hybrid.text.credentials import MASK, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text

_OPERATION = "kb-add-file"
# A batch holds the lock briefly, and an interruption loses little.
_BATCH_BYTES = 2**19
_BATCH_SECONDS = 10.0


class Wishes(NamedTuple):
    name: str | None
    title: str | None
    tags: Sequence[str]
    replace: bool


def add(
    editor: Editor, kb: str, given: Sequence[PathLike], wishes: Wishes, progress: Progress
) -> AddFileResult:
    wishes = Wishes(
        rules.public_label(wishes.name),
        rules.public_label(wishes.title),
        rules.public_labels(wishes.tags),
        wishes.replace,
    )
    with bases.changing(editor, _OPERATION):
        base = knowledge.find_base(editor.root.path, kb)
        labels = [("name", wishes.name), ("title", wishes.title), *(("tag", tag) for tag in wishes.tags)]
        rules.check_sizes("", labels)
        rules.refuse_credentials(labels)
    expanded = (sources.expand(named, editor.root.path, editor.warnings) for named in given)
    found = list(dict.fromkeys(chain.from_iterable(expanded)))
    if not found:
        raise InvalidInputError(f"no document was found; they end in {', '.join(knowledge.FORMATS)}")
    if len(found) > 1 and (wishes.name or wishes.title):
        raise InvalidInputError("--name and --title are for one document; add the others separately")

    intake = _Intake(editor, base, wishes)
    for done, source in enumerate(found):
        progress("Adding", done, len(found))
        intake.take(source)
    intake.save()
    if not intake.added:
        origin, first = intake.failed[0]
        others = f" (nor could {len(intake.failed) - 1} more be added)" if intake.failed[1:] else ""
        raise type(first)(f"{origin}: {first.message}{others}") from first
    added = tuple(sorted(intake.added, key=lambda document: document.file))
    skipped = tuple(SkippedSource(origin, error.message) for origin, error in intake.failed)
    outcomes = {document.outcome for document in added}
    outcome = next(one for one in ("added", "updated", "unchanged") if one in outcomes)
    return AddFileResult(outcome, base, len(added), added, skipped, tuple(editor.warnings))


class _Draft(NamedTuple):
    name: str
    origin: str
    source_digest: str
    data: bytes = b""  # of the file to write
    remarks: tuple[str, ...] = ()


class _Intake:
    """Converts documents outside the lock, since a PDF can take minutes, and saves them in batches."""

    def __init__(self, editor: Editor, base: str, wishes: Wishes) -> None:
        self.added: list[AddedDocument] = []
        self.failed: list[tuple[str, UamsError]] = []
        self._editor = editor
        self._base = base
        self._wishes = wishes
        self._exclusions = Exclusions.current(editor.root)
        self._waiting: dict[str, _Draft] = {}
        self._saved_at = time.monotonic()

    def take(self, source: Source) -> None:
        origin = _origin(source)
        with self._noting_failure(origin):
            if not source.is_url:
                self._exclusions.refuse(source.location)
            content = sources.read(source)
            kind = convert.format_of(content)
            name = sources.safe_name(self._wishes.name or mask_credentials(content.name), kind)
            if match_key(name) in self._waiting:
                self.save()
            draft = _Draft(name, origin, hashlib.sha256(content.data).hexdigest())
            old = self._replaceable(draft)
            if old and self._is_up_to_date(old, draft):
                self.added.append(AddedDocument(**vars(old), outcome="unchanged"))
            else:
                converted = convert.convert(content, kind)
                self._waiting[match_key(name)] = self._rendered(draft, kind, converted, old)
        is_full = sum(len(draft.data) for draft in self._waiting.values()) >= _BATCH_BYTES
        if is_full or time.monotonic() - self._saved_at >= _BATCH_SECONDS:
            self.save()

    def save(self) -> None:
        drafts, self._waiting = self._waiting.values(), {}
        if not drafts:
            return
        editor, base = self._editor, self._base
        with editor.root.changing():
            folder = editor.root.path / KB / knowledge.find_base(editor.root.path, base)
            accepted: dict[Path, _Draft] = {}
            outcomes: dict[Path, str] = {}
            for draft in drafts:
                with self._noting_failure(draft.origin):
                    old = self._replaceable(draft)
                    path = Path(old.path) if old else folder / knowledge.stored_name(draft.name)
                    bases.keep_in_trash(editor, base, path)
                    accepted[path], outcomes[path] = draft, "updated" if old else "added"
            editor.save({path: draft.data for path, draft in accepted.items()})
            bases.record_documents(editor, _OPERATION, base, outcomes)
            saved = editor.index.read(
                lambda view: [bases.find(view, base, draft.name) for draft in accepted.values()],
                scan_files=False,
            )
        for document, (path, draft) in zip(saved, accepted.items(), strict=True):
            self.added.append(AddedDocument(**vars(document), outcome=outcomes[path]))
            editor.warnings += [f"{document.file}: {remark}" for remark in draft.remarks]
        self._saved_at = time.monotonic()

    @contextmanager
    def _noting_failure(self, origin: str) -> Iterator[None]:
        try:
            with self._editor.attempt(_OPERATION):
                yield
        except StorageError:
            raise
        except UamsError as error:
            self.failed.append((origin, error))

    def _replaceable(self, draft: _Draft) -> Document | None:
        """Return the document that has this name now, if there is one and it may be replaced."""
        base = self._base
        old = self._editor.index.read(lambda view: bases.lookup(view, base, draft.name), scan_files=False)
        is_another = old and old.source != draft.origin and old.source_digest != draft.source_digest
        if is_another and not self._wishes.replace:
            raise RuleError(
                f"{base} has a {draft.name} from elsewhere; add --name to keep both, or --replace"
            )
        return old

    def _is_up_to_date(self, old: Document, draft: _Draft) -> bool:
        wishes = self._wishes
        asks_for_more = (
            wishes.replace or wishes.title not in (None, old.title) or {*wishes.tags} - {*old.tags}
        )
        return old.source_digest == draft.source_digest and not asks_for_more

    def _rendered(self, draft: _Draft, kind: str, converted: Converted, old: Document | None) -> _Draft:
        # Adding a tag must not cost a document the title that it was given.
        is_same = old and old.source_digest == draft.source_digest and not self._wishes.replace
        title = self._wishes.title or (old.title if old and is_same else rules.public_label(converted.title))
        tags = rules.labels(
            [*self._wishes.tags, *rules.public_labels(converted.tags), *(old.tags if old else ())]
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
            remarks += (f"credentials were masked ({masked})",)
        return draft._replace(data=f"{head}{text}\n".encode(), remarks=remarks)


def _origin(source: Source) -> str:
    if source.is_url:
        from uams_hybrid.documents.sources import shown

        return clean_text(shown(source.location))
    return mask_credentials(clean_text(source.location))
