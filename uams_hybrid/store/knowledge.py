"""The files of knowledge bases. Each base is a folder below `kb/`, with a Markdown file for each document.

Each section of a document is searched like a memory. `kb/.trash/<base>/<time>/` holds what was removed at
that time: one document, or the whole base.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import Entry, digest, match_key
from uams_hybrid.errors import NotFoundError, StorageError
from uams_hybrid.store import frontmatter
from uams_hybrid.store.entries import Located, ParsedFile, derived_id, inherited
from uams_hybrid.store.frontmatter import list_field, text_field
from uams_hybrid.store.places import KB
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.times import read_time, utc_now

DESCRIPTION = "about.txt"  # it also makes git keep a knowledge base that is still empty
MARKDOWN = "markdown"
FORMATS = {
    **dict.fromkeys((".md", ".markdown"), MARKDOWN),
    ".txt": "text",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
    ".docx": "docx",
}
TRASH_FOLDER = f"{KB}/.trash"  # no scan enters a folder whose name starts with a dot
TRASH_HINT = f"look for the name under {TRASH_FOLDER}/ in the root"

_WHOLE = "-whole"  # ends the name of a trash folder that holds a whole base
_SEPARATOR = " › "
_TITLE_LENGTH = 200


class DocumentFacts(NamedTuple):
    """What is known of a document as a whole."""

    document_id: str
    file: str
    title: str
    source: str | None
    source_digest: str | None
    format: str
    tags: tuple[str, ...]
    pages: int | None
    sections: int
    added_at: str
    ai_identity: str | None


class Citation(NamedTuple):
    heading: str | None
    page: int | None


class ParsedDocument(NamedTuple):
    base: str
    facts: DocumentFacts
    document: ParsedFile
    citations: list[Citation]  # one for each of the document's memories
    was_masked: bool


def base_names(root: Path) -> list[str]:
    try:
        with os.scandir(root / KB) as items:
            found = [item.name for item in items if item.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StorageError(f"cannot read {root / KB}: {error.strerror}; check its permissions") from error
    return sorted((name for name in found if not name.startswith(".")), key=match_key)


def same_name(name: str, names: list[str]) -> str | None:
    """Return `name` as `names` spell it. Case is ignored, as on some file systems."""
    return name if name in names else next((n for n in names if match_key(n) == match_key(name)), None)


def find_base(root: Path, name: str) -> str:
    names = base_names(root)
    if found := same_name(name, names):
        return found
    there = f"use one of {', '.join(names[:10])}" if names else "`uams kb create NAME` makes one"
    raise NotFoundError(f"there is no knowledge base {name[:80]!r}; {there}")


def partition_key(base: str) -> str:
    """Return the partition key of a knowledge base's sections, which is also their layer."""
    return f"{KB}/{clean_text(base)}"


def format_of(name: str) -> str | None:
    return FORMATS.get(os.path.splitext(name)[1].lower())


def stored_name(name: str) -> str:
    """Return the name of the file that stores a document: `guide.pdf.md` for `guide.pdf`."""
    return name if format_of(name) == MARKDOWN else f"{name}.md"


def document_name(stored: str) -> str:
    original = stored.removesuffix(".md")
    return clean_text(stored if format_of(original) in (None, MARKDOWN) else original)


def parse_document(path: str, data: bytes, modified: datetime) -> ParsedDocument:
    """Return all that can be read in `kb/<base>/<file>`. Never raises."""
    from uams_hybrid.text import markdown  # loads a parser, which listing and syncing do not need

    _, base, stored = path.split("/", 2)
    written, remark = decode(data)
    written = clean_text(written)
    # As a whole, since a private key can span sections.
    text = mask_credentials(written)
    matter = frontmatter.parse(text)
    fields, name = matter.fields, mask_credentials(document_name(stored))
    parts = markdown.split(text[matter.body_start :])
    added = read_time(text_field(fields, "addedat") or "") or modified
    pages = text_field(fields, "pages") or ""
    # With no title of its own, it takes the heading that all of it stands under, or else its file's name.
    outermost = {part.headings[0] for part in parts if part.headings}
    title = outermost.pop() if len(outermost) == 1 else name.rpartition("/")[2].rpartition(".")[0]
    facts = DocumentFacts(
        document_id=derived_id(path),
        file=name,
        title=(text_field(fields, "title") or title)[:_TITLE_LENGTH],
        source=text_field(fields, "source"),
        source_digest=text_field(fields, "sourcedigest"),
        format=text_field(fields, "format") or MARKDOWN,
        tags=list_field(fields, "tags", "tag"),
        pages=int(pages) if re.fullmatch("[0-9]{1,9}", pages) else None,
        sections=len(parts),
        added_at=added.isoformat(),
        ai_identity=text_field(fields, "aiidentity"),
    )
    problems = [problem for problem in (remark and f"it {remark}", matter.problem) if problem]
    of_whole: frontmatter.Fields = {"aiidentity": facts.ai_identity, "source": facts.source}
    shared = inherited(of_whole | {"tags": list(facts.tags)}, problems)
    tags = list_field(shared, "tags")
    first_line = text.count("\n", 0, matter.body_start) + 1
    seen: Counter[str] = Counter()
    memories = []
    for part in parts:
        text_digest = digest(part.text)
        seen[text_digest] += 1
        entry = Entry(
            entry_id=derived_id(path, text_digest, str(seen[text_digest])),
            layer=partition_key(base),
            title=_SEPARATOR.join(dict.fromkeys((facts.title, *part.headings))),
            body=part.text,
            created_at=added,
            updated_at=added,
            content_digest=text_digest,
            tags=tags,
            source=text_field(shared, "source") or name,
            confidence="confirmed",
            ai_identity=text_field(shared, "aiidentity"),
        )
        memories.append(Located(entry, first_line + part.line))
    citations = [Citation(_SEPARATOR.join(part.headings) or None, part.page) for part in parts]
    return ParsedDocument(base, facts, ParsedFile(memories, problems), citations, text != written)


def new_trash_folder(root: Path, base: str, *, whole: bool = False) -> Path:
    # The random part keeps the copies of a synced root apart.
    return root / TRASH_FOLDER / base / f"{utc_now():%Y%m%dT%H%M%S%f}-{os.urandom(2).hex()}{_WHOLE * whole}"


def trash_folders(root: Path, base: str) -> list[Path]:
    """Return the trash of a knowledge base: a folder for each way in which its name was ever spelled."""
    return [folder for folder in _subfolders(root / TRASH_FOLDER) if same_name(base, [folder.name])]


def trashed_bases(root: Path, base: str) -> list[Path]:
    """Return each removed knowledge base of this name, the latest first."""
    return [folder for folder in _removals(root, base) if folder.name.endswith(_WHOLE)]


def trashed_copies(root: Path, base: str, file: str) -> list[tuple[Path, str]]:
    """Return each copy of a document with its former path in the knowledge base, the latest first."""
    name = document_name(file)
    found = []
    for folder in _removals(root, base):
        paths = (Path(parent, leaf) for parent, _, leaves in os.walk(folder) for leaf in leaves)
        for path in paths:
            stored = path.relative_to(folder).as_posix()
            is_document = format_of(stored) == MARKDOWN and not path.is_symlink()
            if is_document and same_name(name, [document_name(stored)]):
                found.append((path, stored))
    return found


def _removals(root: Path, base: str) -> list[Path]:
    removals = [removal for folder in trash_folders(root, base) for removal in _subfolders(folder)]
    return sorted(removals, key=lambda removal: removal.name, reverse=True)


def _subfolders(folder: Path) -> list[Path]:
    """List subfolders, but no links: in a cloned root they could lead an erasure anywhere."""
    if os.path.islink(folder) or not os.path.isdir(folder):
        return []
    return [path for path in folder.iterdir() if path.is_dir() and not path.is_symlink()]
