"""Adding documents to a knowledge base. One that cannot be read never stops the rest."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.credentials import find_credentials, mask_credentials
from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError, RuleError, StorageError, UamsError
from uams_hybrid.govern import rules
from uams_hybrid.govern.editor import Editor
from uams_hybrid.knowledge import converting, keeping, reading, sources
from uams_hybrid.knowledge.results import Added, AddResult, Document, Skipped
from uams_hybrid.knowledge.sources import Source
from uams_hybrid.progress import Progress
from uams_hybrid.store import bases, frontmatter
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import PathLike

_OPERATION = "kb-add-file"


class Wishes(NamedTuple):
    name: str | None
    title: str | None
    tags: Sequence[str]
    replace: bool


def add(editor: Editor, kb: str, given: Sequence[PathLike], wishes: Wishes, progress: Progress) -> AddResult:
    wishes = Wishes(
        rules.label(wishes.name), rules.label(wishes.title), rules.labels(wishes.tags), wishes.replace
    )
    with keeping.changing(editor, _OPERATION):
        base = bases.find_base(editor.root.path, kb)
        labels = [("name", wishes.name), ("title", wishes.title), *(("tag", tag) for tag in wishes.tags)]
        rules.check_sizes("", labels)
        rules.refuse_credentials(labels)
    found = [source for named in given for source in sources.expand(named, editor.root.path, editor.warnings)]
    if not found:
        raise InvalidInputError(f"no document was found; they end in {', '.join(bases.FORMATS)}")
    if len(found) > 1 and (wishes.name or wishes.title):
        raise InvalidInputError("--name and --title are for one document; add the others separately")

    added: list[Added] = []
    failed: list[tuple[str, UamsError]] = []
    for done, source in enumerate(found):
        progress("Adding", done, len(found))
        try:
            with editor.attempt(_OPERATION):
                added.append(_add_one(editor, base, source, wishes))
        except StorageError:
            raise
        except UamsError as error:
            failed.append((_origin(source), error))
    if not added:
        origin, first = failed[0]
        others = f" (the other {len(failed) - 1} could not be added either)" if failed[1:] else ""
        raise type(first)(f"{origin}: {first}{others}") from first
    skipped = tuple(Skipped(origin, str(error)) for origin, error in failed)
    return AddResult(base, len(added), tuple(added), skipped, tuple(editor.warnings))


def _origin(source: Source) -> str:
    if source.is_url:
        from uams_hybrid.knowledge.fetching import shown

        return clean_text(shown(source.location))
    return mask_credentials(clean_text(source.location))


def _add_one(editor: Editor, base: str, source: Source, wishes: Wishes) -> Added:
    content, origin = sources.read(source), _origin(source)
    kind = converting.format_of(content)
    name = sources.safe_name(wishes.name or mask_credentials(content.name), kind)
    source_digest = hashlib.sha256(content.data).hexdigest()

    def present() -> Document | None:
        old = editor.index.read(lambda view: reading.lookup(view, base, name), scan_files=False)
        if old and not wishes.replace and origin != old.source and source_digest != old.source_digest:
            raise RuleError(f"{base} has a {old.file} from elsewhere; add --name to keep both, or --replace")
        return old

    old = present()
    is_same = old and old.source_digest == source_digest and wishes.title in (None, old.title)
    if old and is_same and set(wishes.tags) <= set(old.tags) and not wishes.replace:
        return Added(**vars(old), outcome="unchanged")

    # Outside the lock: a long PDF takes minutes.
    converted = converting.convert(content, kind)
    title = wishes.title or converted.title
    tags = rules.labels([*(wishes.tags or (old.tags if old else ())), *converted.tags])[: rules.MAX_TAGS]
    fields = {
        "title": title and mask_credentials(clean_text(title))[: rules.MAX_LABEL_LENGTH],
        "source": origin,
        "sourceDigest": source_digest,
        "format": kind,
        "pages": converted.pages,
        "tags": [mask_credentials(tag) for tag in tags],
        "addedAt": editor.now.isoformat(),
        "aiIdentity": mask_credentials(editor.identity).lower(),
    }
    head = frontmatter.render_yaml({key: value for key, value in fields.items() if value})
    secrets = find_credentials(converted.text)
    text = f"{head}{mask_credentials(converted.text) if secrets else converted.text}\n"

    with editor.root.changing():
        bases.find_base(editor.root.path, base)
        old = present()
        path = Path(old.path) if old else editor.root.path / KB / base / bases.stored_name(name)
        outcome = "updated" if old else "added"
        keeping.keep_in_trash(editor, base, path)
        editor.save({path: text.encode()})
        keeping.record(editor, _OPERATION, outcome, base, path)
        document = editor.index.read(lambda view: reading.find(view, base, name), scan_files=False)
    masked = [f"credentials were masked ({len(secrets)})"] if secrets else []
    editor.warnings += [f"{document.file}: {remark}" for remark in (*converted.remarks, *masked)]
    return Added(**vars(document), outcome=outcome)
