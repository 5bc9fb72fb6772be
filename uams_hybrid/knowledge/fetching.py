"""Fetching the one URL that the user gave. Nothing that a document links to is ever fetched."""

from __future__ import annotations

import re
import time
import urllib.request
import zlib
from http.client import HTTPException, HTTPMessage, HTTPResponse
from typing import IO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from uams_hybrid import __version__
from uams_hybrid.credentials import MASK, mask_credentials
from uams_hybrid.errors import InvalidInputError, NotFoundError, UnreachableError
from uams_hybrid.knowledge import limits
from uams_hybrid.knowledge.sources import Content, require_within_limit
from uams_hybrid.store import bases

_SILENCE_SECONDS = 30.0
_READ_BYTES = 2**16
_MEDIA_TYPES = {"text/html": "html", "application/xhtml+xml": "html", "text/markdown": bases.MARKDOWN}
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
        with opener.open(request, timeout=min(_SILENCE_SECONDS, limits.FETCH_SECONDS)) as response:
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
    kind_of_text = _MEDIA_TYPES.get(headers.get_content_type()) or bases.format_of(name)
    if kind_of_text == "html" and bases.format_of(name) in ("pdf", "docx") and data.lstrip()[:1] == b"<":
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
    deadline = time.monotonic() + limits.FETCH_SECONDS
    data = bytearray()
    while piece := response.read1(_READ_BYTES):
        data += piece
        require_within_limit(len(data))
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took over {limits.FETCH_SECONDS:.0f} s")
    if response.length:
        raise ConnectionError("the answer broke off")
    # Some servers compress unasked.
    if response.headers.get("Content-Encoding", "").lower() != "gzip":
        return bytes(data)
    unpacked = zlib.decompressobj(wbits=31).decompress(data, limits.SOURCE_BYTES + 1)
    require_within_limit(len(unpacked))
    return unpacked
