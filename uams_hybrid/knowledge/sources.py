"""From what the user named, a file, a folder or a URL, to the bytes of documents."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.knowledge import limits
from uams_hybrid.store import bases, names
from uams_hybrid.store.projects import PathLike

_PART_BYTES = 200  # file systems take 255, and suffixes follow
_NOT_OURS = ("node_modules", "__pycache__")


class Source(NamedTuple):
    location: str  # an absolute path, or a URL
    name: str  # what it would be called in a knowledge base; "" for a URL
    is_url: bool = False


class Content(NamedTuple):
    data: bytes
    name: str
    format: str | None  # as the name or the server has it
    charset: str | None = None


def expand(given: PathLike, root: Path, remarks: list[str]) -> list[Source]:
    """Return the one source that is named, or all the documents in a folder."""
    if isinstance(given, str) and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", given):
        return [Source(given, "", is_url=True)]
    if not os.fspath(given).strip():
        raise InvalidInputError("the path is blank; name a file, a folder or a URL")
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if not os.path.isdir(path):
        return [Source(str(path), path.name)]
    found = list(_walk(path, root, remarks))
    documents = [file for file in found if bases.format_of(file.name) and not os.path.islink(file)]
    if others := len(found) - len(documents):
        remarks.append(f"{path}: links and files of other kinds were left out ({others:,})")
    return [Source(str(file), file.relative_to(path.parent).as_posix()) for file in documents]


def _walk(folder: Path, root: Path, remarks: list[str]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        remarks.append(f"{error.filename} cannot be read ({error.strerror}), and was left out")

    for parent, folders, leaves in os.walk(folder, onerror=note):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name not in _NOT_OURS and Path(parent, name).resolve() != root
        )
        # Word keeps a file named ~$… beside each document that is open.
        yield from (Path(parent, leaf) for leaf in sorted(leaves) if not leaf.startswith((".", "~$")))


def read(source: Source) -> Content:
    if source.is_url:
        from uams_hybrid.knowledge.fetching import fetch

        return fetch(source.location)
    try:
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(os.stat(source.location).st_mode):
            raise InvalidInputError("it is no ordinary file; save it as one first")
        with open(source.location, "rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise NotFoundError("there is no such file; check the path") from error
    except OSError as error:
        raise InvalidInputError(f"it cannot be read: {error.strerror}") from error
    require_within_limit(len(data))
    return Content(data, source.name, bases.format_of(source.name))


def require_within_limit(size: int) -> None:
    if size > limits.SOURCE_BYTES:
        raise InvalidInputError(f"it is over {limits.in_megabytes(limits.SOURCE_BYTES)}; split it")


def safe_name(name: str, kind: str) -> str:
    """Return `name` in a form that every system takes as a relative path, and with a suffix that we know."""
    stem, suffix = os.path.splitext(name)
    if not bases.format_of(name):
        stem, suffix = name, next(known for known, its_kind in bases.FORMATS.items() if its_kind == kind)
    parts = [_safe_part(part) for part in re.split(r"[/\\]", clean_text(stem)) if part.strip(". ")]
    return bases.document_name("/".join(parts or ["untitled"]) + suffix)


def _safe_part(part: str) -> str:
    visible = "".join(c if c.isprintable() and c not in ':*?"<>|' else "-" for c in part).strip(". ")
    short = visible.encode()[:_PART_BYTES].decode(errors="ignore").rstrip(". ")
    # Windows reserves a few names, such as "aux".
    return short if names.is_safe_folder_name(short.partition(".")[0][:5].strip()) else f"_{short}"
