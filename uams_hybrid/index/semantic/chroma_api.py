"""A client for the few calls that we make to a Chroma server.

Chroma's own client waits for ever for a server that hangs, and has no setting against it.
"""

from __future__ import annotations

import hashlib
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from uams_hybrid.config import is_plain_url
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store.root import Root

PATIENT_SECONDS = 30.0
QUICK_SECONDS = 5.0
BATCH = 1000

_PAGE = 10_000
_NOT_CHROMA = "does not answer as Chroma does; check chroma_url"


class ChromaError(Exception):
    """What went wrong, in words that follow "the Chroma server"."""


class ChromaServer(NamedTuple):
    url: str
    token: str | None
    prefix: str  # of the collections that belong to this copy of the root
    tenant: str = "default_tenant"
    database: str = "default_database"

    @property
    def path(self) -> str:
        return f"/tenants/{quote(self.tenant, '')}/databases/{quote(self.database, '')}/collections"

    def call(self, method: str, path: str, body: Any = None, seconds: float | None = None) -> Any:
        """Return the JSON of one answer. With no proxy and no redirect, the token goes to `url` alone."""
        import urllib3

        # A proxy reads the first, and Chroma's own cloud the second.
        headers = (
            {"Authorization": f"Bearer {self.token}", "X-Chroma-Token": self.token} if self.token else {}
        )
        try:
            with urllib3.PoolManager(
                headers=headers, timeout=seconds or QUICK_SECONDS, retries=False
            ) as pool:
                response = pool.request(method, f"{self.url}/api/v2{path}", json=body, redirect=False)
            if response.status in (401, 403):
                raise ChromaError("refused us; check chroma_token")
            if response.status in (400, 404) and path.partition("?")[0] == self.path:
                raise ChromaError("has no such database; check chroma_url, chroma_tenant and chroma_database")
            if response.status >= 300:
                raise ChromaError(f"answered with status {response.status}")
            return response.json()
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ChromaError(_reason(error.__cause__ or error.__context__)) from error

    def clock(self) -> float:
        """Return the server's time, by which machines with different clocks can agree on an age."""
        return float(self.call("GET", "/heartbeat")["nanosecond heartbeat"]) / 1e9

    def collections(self) -> list[Collection]:
        found: list[Collection] = []
        while page := self.call("GET", f"{self.path}?limit=100&offset={len(found)}"):
            found += [Collection.of(self, fields) for fields in page]
        return found

    def collection(self, name: str, metadata: dict[str, Any]) -> Collection:
        """Return the collection called `name`, made with `metadata` if there is none."""
        settings = {"metadata": metadata, "configuration": {"hnsw": {"space": "ip"}}, "get_or_create": True}
        return Collection.of(self, self.call("POST", self.path, {"name": name} | settings))


class Collection(NamedTuple):
    server: ChromaServer
    name: str
    path: str
    metadata: dict[str, Any]  # as it was when this object was made

    @classmethod
    def of(cls, server: ChromaServer, fields: dict[str, Any]) -> Collection:
        return cls(server, fields["name"], f"{server.path}/{quote(fields['id'])}", fields["metadata"] or {})

    def state(self, seconds: float | None = None) -> tuple[dict[str, Any], int]:
        """Return its metadata and the number of its vectors."""
        fields = self.server.call("GET", f"{self.server.path}/{quote(self.name)}", None, seconds)
        return fields["metadata"] or {}, self.server.call("GET", f"{self.path}/count", None, seconds)

    def ids(self) -> set[str]:
        found: list[str] = []
        while page := self._post("get", include=[], limit=_PAGE, offset=len(found))["ids"]:
            found += page
        return set(found)

    def upsert(self, ids: list[str], embeddings: list[str], metadatas: list[dict[str, str]]) -> None:
        """Add or replace vectors. Each embedding is little-endian float32 in base64."""
        self._post("upsert", ids=ids, embeddings=embeddings, metadatas=metadatas)

    def delete(self, ids: list[str]) -> None:
        for start in range(0, len(ids), BATCH):
            self._post("delete", ids=ids[start : start + BATCH])

    def nearest(self, query: list[float], where: Any, limit: int, seconds: float) -> list[str]:
        asked = {"query_embeddings": [query], "n_results": limit, "where": where, "include": []}
        return list(self.server.call("POST", f"{self.path}/query", asked, seconds)["ids"][0])

    def set_metadata(self, metadata: dict[str, Any]) -> None:
        self.server.call("PUT", self.path, {"new_metadata": metadata}, PATIENT_SECONDS)

    def drop(self) -> None:
        self.server.call("DELETE", f"{self.server.path}/{quote(self.name)}", None, PATIENT_SECONDS)

    def _post(self, verb: str, **body: Any) -> Any:
        return self.server.call("POST", f"{self.path}/{verb}", body, PATIENT_SECONDS)


def describe_failure(server: ChromaServer, error: Exception) -> str:
    """Say what went wrong with a server. Any error but ours comes of an answer in an unknown shape."""
    return f"the Chroma server at {server.url} {error if isinstance(error, ChromaError) else _NOT_CHROMA}"


def configured_server(root: Root) -> ChromaServer | None:
    """Return the server in the user's own config. A root may be someone else's, and cannot name one."""
    table = root.user_table("semantic")
    url, token = table.text("chroma_url"), table.text("chroma_token")
    if url is None:
        return None
    if not is_plain_url(url):
        raise InvalidInputError(
            f"{table.path}: chroma_url must look like http://host:8000, with no password; "
            "a token goes in chroma_token"
        )
    if token and not (token.isascii() and token.isprintable()):
        raise InvalidInputError(f"{table.path}: chroma_token must be one line of ASCII")
    place = {key: name for key in ("tenant", "database") if (name := table.text(f"chroma_{key}"))}
    return ChromaServer(url.rstrip("/"), token, f"uams-{_copy_key(root)}-", **place)


def _reason(cause: BaseException | None) -> str:
    """Word the error of the socket, or of the parser, that lies behind one of urllib3's."""
    if isinstance(cause, TimeoutError):
        return "did not answer in time"
    if isinstance(cause, OSError):
        return f"cannot be reached ({cause.strerror or type(cause).__name__})"
    return _NOT_CHROMA


def _copy_key(root: Root) -> str:
    """Name this copy of the root by machine and path. Anything stored in it could be copied or lost."""
    machine = socket.gethostname()
    with suppress(OSError):
        machine += Path("/etc/machine-id").read_text()
    return hashlib.sha256(f"{machine} {root.key}".encode(errors="replace")).hexdigest()[:16]
