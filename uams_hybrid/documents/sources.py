"""From what the user named (a file, a folder or a URL) to the bytes of documents.

Only the one URL that the user gave is fetched, never anything that a document links to.
"""

from __future__ import annotations

import os
import re
import stat
import string
import time
import zlib
from collections.abc import Sequence
from email.message import Message
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from uams_hybrid import __version__
from uams_hybrid.documents.convert import Content
from uams_hybrid.errors import InvalidInputError, NotFoundError, UnreachableError
from uams_hybrid.imports.records import shown
from uams_hybrid.imports.walking import Walk
from uams_hybrid.store import knowledge, places
from uams_hybrid.store.projects import PathLike
from uams_hybrid.text.credentials import MASK, mask_credentials
from uams_hybrid.text.decoding import clean_text

SOURCE_BYTES = 100 * 2**20
FETCH_SECONDS = 120.0

_SILENCE_SECONDS = 30.0
_MOST_REDIRECTS = 10
_READ_BYTES = 2**16
_PART_BYTES = 200  # of a name; file systems take 255, and suffixes follow
_MEDIA_TYPES = {"text/html": "html", "application/xhtml+xml": "html", "text/markdown": knowledge.MARKDOWN}
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:sig|token|key|auth|secret|pass|credential)[\w.-]*=)[^&]+", re.I
)


class Source(NamedTuple):
    location: str  # an absolute path, or a URL
    name: str  # what it would be called in a knowledge base; "" for a URL
    is_url: bool = False

    @property
    def origin(self) -> str:
        """The location as it may be stored and shown."""
        return clean_text(_without_secrets(self.location)) if self.is_url else shown(self.location)


def expand(given: PathLike, root: Path, exclude: Sequence[str], remarks: list[str]) -> list[Source]:
    """Return the one source that is named, or all the documents in a folder."""
    if isinstance(given, str) and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", given):
        return [Source(given, "", is_url=True)]
    if not os.fspath(given).strip():
        raise InvalidInputError("the path is blank; name a file, a folder or a URL")
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if not os.path.isdir(path):
        return [Source(str(path), path.name)]
    found = list(
        Walk(path, root, exclude, lambda it, why: remarks.append(f"{shown(str(it))} was left out: " + why))
    )
    documents = [file for file in found if knowledge.format_of(file.name) and not os.path.islink(file)]
    if others := len(found) - len(documents):
        remarks.append(f"{path}: links and files of other kinds were left out ({others:,})")
    return [Source(str(file), file.relative_to(path.parent).as_posix()) for file in documents]


def read(source: Source) -> Content:
    if source.is_url:
        return _fetch(source.location)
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
    _require_within_limit(len(data))
    return Content(data, source.name, knowledge.format_of(source.name))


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


def _require_within_limit(size: int) -> None:
    if size > SOURCE_BYTES:
        raise InvalidInputError(f"it is over {SOURCE_BYTES >> 20} MB; split it")


def _without_secrets(url: str) -> str:
    """Drop a URL's login and mask its tokens. A signed link is as good as a password."""
    return mask_credentials(_SECRET_PARAMETER.sub(rf"\1{MASK}", _LOGIN.sub("", url.partition("#")[0])))


def _fetch(url: str) -> Content:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InvalidInputError(
                "only http and https URLs with a host are fetched; give a file by its path"
            )
        if "@" in parts.netloc:
            raise InvalidInputError("a URL may not hold a login; download the file, and add that")
        data, headers = _download(parse_url(parts.geturl()))
    except ValueError as error:  # its text could repeat a secret of the URL
        raise InvalidInputError("it is no valid URL; check it") from error
    except (HTTPError, OSError, zlib.error) as error:
        reason = error.__cause__ or error
        raise UnreachableError(f"it could not be fetched ({reason}); check the URL, or try again") from error
    last = unquote(parts.path.rstrip("/").rpartition("/")[2]) or parts.hostname
    name = re.split(r"[/\\]", headers.get_filename() or last)[-1]
    kind = _MEDIA_TYPES.get(headers.get_content_type()) or knowledge.format_of(name)
    if kind == "html" and knowledge.format_of(name) in ("pdf", "docx") and data.lstrip()[:1] == b"<":
        raise InvalidInputError(
            "the server sent a web page instead, perhaps to log in; save it with a browser"
        )
    return Content(data, name, kind, headers.get_content_charset())


def _download(url: Url) -> tuple[bytes, Message]:
    """Return the body and the headers. Redirects are followed here, so that each is checked first."""
    for _ in range(_MOST_REDIRECTS + 1):
        with _pool_for(url) as pool, _get(pool, url) as response:
            if 200 <= response.status < 300:
                headers = Message()  # it can parse a file name and a charset out of them
                for name, value in response.headers.items():
                    headers[name] = value
                return _body(response), headers
        if not (location := response.get_redirect_location()):
            break
        url = _redirected(url, location)
    kind = UnreachableError if response.status >= 500 else NotFoundError
    raise kind(f"the server answered {response.status}; check the URL, or save it with a browser")


def _pool_for(url: Url) -> urllib3.PoolManager:
    """Use the proxy that the environment names, which urllib3 does not do by itself."""
    named = getproxies().get(url.scheme or "")
    if not named or proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager()
    proxy = parse_url(named if "://" in named else f"http://{named}")
    if proxy.scheme not in ("http", "https"):
        raise ConnectionError(f"a {proxy.scheme} proxy is not supported")
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else None
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login)


def _get(pool: urllib3.PoolManager, url: Url) -> urllib3.BaseHTTPResponse:
    return pool.request(
        "GET",
        url._replace(fragment=None).url,
        headers={"User-Agent": f"uams/{__version__}"},
        timeout=min(_SILENCE_SECONDS, FETCH_SECONDS),
        retries=False,
        redirect=False,
        preload_content=False,
        enforce_content_length=False,
    )


def _redirected(old: Url, location: str) -> Url:
    """Return a redirect's target. It must be on the host that the user named, never an internal one."""
    new = parse_url(urljoin(old.url, quote(location, safe=string.punctuation, encoding="latin-1")))
    old_host, new_host = ((url.netloc or "").removeprefix("www.") for url in (old, new))
    if new_host != old_host or new.auth or new.scheme not in (old.scheme, "https"):
        target = _without_secrets(new.url)
        raise InvalidInputError(f"it leads elsewhere, to {target}; if you trust that, add that URL")
    return new


def _body(response: urllib3.BaseHTTPResponse) -> bytes:
    _require_within_limit(response.length_remaining or 0)
    deadline = time.monotonic() + FETCH_SECONDS
    data = bytearray()
    # urllib3 must not unpack it: on a stream that unpacks to nothing, it would read on past both limits.
    while piece := response.read1(_READ_BYTES, decode_content=False):
        data += piece
        _require_within_limit(len(data))
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took over {FETCH_SECONDS:.0f} s")
    if response.length_remaining:
        raise ConnectionError("the answer broke off")
    if response.headers.get("Content-Encoding", "").lower() != "gzip":  # some servers compress unasked
        return bytes(data)
    unpacked = zlib.decompressobj(wbits=31).decompress(data, SOURCE_BYTES + 1)
    _require_within_limit(len(unpacked))
    return unpacked
