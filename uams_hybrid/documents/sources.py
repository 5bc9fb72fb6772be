"""JOINED"""

from __future__ import annotations

import os
import re
import stat
import time
import urllib.request
import zlib
from collections.abc import Iterator
from http.client import HTTPException, HTTPMessage, HTTPResponse
from pathlib import Path
from typing import IO, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from uams_hybrid import __version__
from uams_hybrid.errors import InvalidInputError, NotFoundError, UnreachableError
from uams_hybrid.store import knowledge, places
from uams_hybrid.store.projects import PathLike
from uams_hybrid.text.credentials import MASK, mask_credentials
from uams_hybrid.text.decoding import clean_text

# JOINED: How much a document may ask of us. Sizes are in bytes.


SOURCE_BYTES = 100 * 2**20
UNPACKED_BYTES = 100 * 2**20  # of the parts of a DOCX, its pictures aside
# A document is indexed under the write lock, for which others wait 30 s at most.
TEXT_BYTES = 5 * 2**20
SECTIONS = 20_000
PARSER_BYTES = 3 * 2**30
PARSER_SECONDS = 900.0
FETCH_SECONDS = 120.0


def in_megabytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MB"


# JOINED: From what the user named, a file, a folder or a URL, to the bytes of documents.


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
    documents = [file for file in found if knowledge.format_of(file.name) and not os.path.islink(file)]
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
        return fetch(source.location)
    try:
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(os.stat(source.location).st_mode):
            raise InvalidInputError("it is no ordinary file; save it as one first")
        with open(source.location, "rb") as file:
            data = file.read(SOURCE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise NotFoundError("there is no such file; check the path") from error
    except OSError as error:
        raise InvalidInputError(f"it cannot be read: {error.strerror}") from error
    require_within_limit(len(data))
    return Content(data, source.name, knowledge.format_of(source.name))


def require_within_limit(size: int) -> None:
    if size > SOURCE_BYTES:
        raise InvalidInputError(f"it is over {in_megabytes(SOURCE_BYTES)}; split it")


def safe_name(name: str, kind: str) -> str:
    """Return `name` in a form that every system takes as a relative path, and with a suffix that we know."""
    stem, suffix = os.path.splitext(name)
    if not knowledge.format_of(name):
        stem, suffix = name, next(known for known, its_kind in knowledge.FORMATS.items() if its_kind == kind)
    parts = [_safe_part(part) for part in re.split(r"[/\\]", clean_text(stem)) if part.strip(". ")]
    return knowledge.document_name("/".join(parts or ["untitled"]) + suffix)


def _safe_part(part: str) -> str:
    visible = "".join(c if c.isprintable() and c not in ':*?"<>|' else "-" for c in part).strip(". ")
    short = visible.encode()[:_PART_BYTES].decode(errors="ignore").rstrip(". ")
    # Windows reserves a few names, such as "aux".
    return short if places.is_safe_folder_name(short.partition(".")[0][:5].strip()) else f"_{short}"


# JOINED: Fetching the one URL that the user gave. Nothing that a document links to is ever fetched.


_SILENCE_SECONDS = 30.0
_READ_BYTES = 2**16
_MEDIA_TYPES = {"text/html": "html", "application/xhtml+xml": "html", "text/markdown": knowledge.MARKDOWN}
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:sig|token|key|auth|secret|pass|credential)[\w.-]*=)[^&]+", re.I
)


def shown(url: str) -> str:
    """Return a URL as it may be stored and shown. A signed link is as good as a password."""
    return mask_credentials(_SECRET_PARAMETER.sub(rf"\1{MASK}", _LOGIN.sub("", url.partition("#")[0])))


def fetch(url: str) -> Content:
    try:
        _require_plain(url)
        request = urllib.request.Request(_in_ascii(url), headers={"User-Agent": f"uams/{__version__}"})
        opener = urllib.request.build_opener(_Redirects)
        with opener.open(request, timeout=min(_SILENCE_SECONDS, FETCH_SECONDS)) as response:
            data, headers = _body(response), response.headers
    except HTTPError as error:
        error.close()
        kind = UnreachableError if error.code >= 500 else NotFoundError
        raise kind(f"the server answered {error.code}; check the URL, or save it with a browser") from error
    except (OSError, HTTPException, zlib.error) as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise UnreachableError(f"it could not be fetched ({reason}); check the URL, or try again") from error
    except ValueError as error:
        raise InvalidInputError("it is no valid URL; check it") from error
    parts = urlsplit(url)
    last = unquote(parts.path.rstrip("/").rpartition("/")[2]) or parts.hostname or ""
    name = re.split(r"[/\\]", headers.get_filename() or last)[-1]
    kind_of_text = _MEDIA_TYPES.get(headers.get_content_type()) or knowledge.format_of(name)
    if kind_of_text == "html" and knowledge.format_of(name) in ("pdf", "docx") and data.lstrip()[:1] == b"<":
        raise InvalidInputError(
            "the server sent a web page instead, perhaps to log in; save it with a browser"
        )
    return Content(data, name, kind_of_text, headers.get_content_charset())


def _require_plain(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InvalidInputError("only http and https URLs with a host are fetched; give a file by its path")
    if "@" in parts.netloc:
        raise InvalidInputError("a URL may not hold a login; download the file, and add that")


def _in_ascii(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc if parts.netloc.isascii() else parts.netloc.encode("idna").decode()
    return quote(parts._replace(netloc=host, fragment="").geturl(), safe="%/:=&?~+!$,;'@()*[]")


class _Redirects(urllib.request.HTTPRedirectHandler):
    """The user named one host, so a redirect may not send us to another, such as one inside their network."""

    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: HTTPMessage,
        newurl: str,
    ) -> urllib.request.Request | None:
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        same_host = old.netloc.lower().removeprefix("www.") == new.netloc.lower().removeprefix("www.")
        # Closed, since the base class would read a body of any length.
        fp.close()
        if not same_host or new.scheme not in (old.scheme, "https"):
            raise InvalidInputError(
                f"it leads elsewhere, to {shown(newurl)}; if you trust that, add that URL"
            )
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def _body(response: HTTPResponse) -> bytes:
    require_within_limit(response.length or 0)
    deadline = time.monotonic() + FETCH_SECONDS
    data = bytearray()
    while piece := response.read1(_READ_BYTES):
        data += piece
        require_within_limit(len(data))
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took over {FETCH_SECONDS:.0f} s")
    if response.length:
        raise ConnectionError("the answer broke off")
    # Some servers compress unasked.
    if response.headers.get("Content-Encoding", "").lower() != "gzip":
        return bytes(data)
    unpacked = zlib.decompressobj(wbits=31).decompress(data, SOURCE_BYTES + 1)
    require_within_limit(len(unpacked))
    return unpacked
