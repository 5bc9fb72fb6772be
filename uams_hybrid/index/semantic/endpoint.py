"""Embeddings from Ollama, llama.cpp or any other server with OpenAI's interface."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

import numpy as np

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.index.semantic.calibration import PROBE, is_same_model
from uams_hybrid.index.semantic.encoders import Vectors

_SECONDS = 120.0  # a server may have to load its model first
_BATCH = 32
_LONGEST = 2000  # characters of one text
_SHORTEST_CUT = 100
_MAY_BE_TOO_LONG = (400, 413, 422, 500)


class EndpointEncoder:
    """An `Encoder`. With no proxy and no redirect, texts and the token go to the named server alone."""

    query_prompt = passage_prompt = ""

    def __init__(self, settings: Settings) -> None:
        import urllib3

        parts = urlsplit(settings.embeddings_url)
        path = parts.path.rstrip("/").removesuffix("/embeddings") or "/v1"
        self._url = f"{parts.scheme}://{parts.netloc}{path}/embeddings"
        self._model = settings.embeddings_model
        token = settings.embeddings_token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._pool = urllib3.PoolManager(headers=headers, timeout=_SECONDS, retries=False)
        self._probe: Vectors | None = None

    def encode(self, texts: list[str], prompt: str, *, is_query: bool) -> Vectors:
        inputs = [prompt + text[:_LONGEST].strip() or "." for text in texts]
        batches = (inputs[at : at + _BATCH] for at in range(0, len(inputs), _BATCH))
        return np.concatenate([self._embed(batch) for batch in batches])

    def _embed(self, texts: list[str]) -> Vectors:
        # A server can be restarted with another model under the same name, which the probe gives away.
        response = self._post([PROBE, *texts])
        if response.status in _MAY_BE_TOO_LONG and (longest := max(map(len, texts))) > _SHORTEST_CUT:
            # llama.cpp refuses what its model cannot read whole, and we do not know its tokens.
            if len(texts) > 1:
                return np.concatenate([self._embed([text]) for text in texts])
            self._vectors_in(self._post([PROBE]), 1)
            return self._embed([texts[0][: longest * 2 // 3]])
        vectors = self._vectors_in(response, len(texts) + 1)
        if self._probe is None:
            self._probe = vectors[0]
        if not is_same_model(self._probe, vectors[0]):
            raise self._failure("now runs another model; the next search embeds the memories anew")
        return vectors[1:]

    def _post(self, texts: list[str]) -> Any:
        from urllib3.exceptions import HTTPError

        try:
            body = {"model": self._model, "input": texts}
            return self._pool.request("POST", self._url, json=body, redirect=False)
        except HTTPError as error:
            cause = getattr(error.__context__, "strerror", None) or type(error).__name__
            raise self._failure(f"did not answer ({cause}); check that it is running") from error

    def _vectors_in(self, response: Any, count: int) -> Vectors:
        # The body of a refusal is not shown: servers repeat the token in it.
        if response.status in (401, 403):
            raise self._failure("refused us; check embeddings_token")
        if response.status != 200:
            raise self._failure(
                f"answered with status {response.status}; check embeddings_url and embeddings_model, "
                "and that it serves embeddings"
            )
        try:
            items = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], np.float32)
        except (ValueError, KeyError, TypeError, AttributeError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != count or not (vectors.size and np.isfinite(vectors).all()):
            raise self._failure("did not answer with one vector for each text; check embeddings_url")
        return vectors

    def _failure(self, what: str) -> ModelError:
        return ModelError(f"the embeddings server at {self._url} {what}")
