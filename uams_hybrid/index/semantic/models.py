"""Load the three models: for embedding, for reranking, and for finding contradictions."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import numpy as np

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.calibration import PROBE, calibrated, is_same_model, unit
from uams_hybrid.index.semantic.encoders import GRAPH, Encoder, OnnxModel, PairEncoder, Vectors
from uams_hybrid.result import Progress
from uams_hybrid.store.lock import locked
from uams_hybrid.store.protocol import LOADING

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.torch_models import Entailment

T = TypeVar("T")

_CONVERTED_KINDS = ("bert", "modernbert", "xlm-roberta")
_LARGEST_CONVERTED = 2**29  # bytes of weights; a larger model is chosen for a graphics card
_CONVERSION_SECONDS = 900.0
_ENDPOINT_SECONDS = 120.0  # a server may have to load its model first
_BATCH = 32
_LONGEST = 2000  # characters of one text
_SHORTEST_CUT = 100
_MAY_BE_TOO_LONG = (400, 413, 422, 500)


class Embedder:
    """Turns texts into vectors of length 1."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._encoder = _encoder(settings, progress)
        questions = partial(self._encode, is_query=True)
        self.calibration = calibrated(hub.calibration_path(settings), questions, self.passages)
        self.identity = self.calibration.identity

    def passages(self, texts: list[str]) -> Vectors:
        return self._encode(texts, is_query=False)

    def query(self, text: str) -> Vectors:
        vector: Vectors = self._encode([text], is_query=True)[0]
        return vector

    def _encode(self, texts: list[str], *, is_query: bool) -> Vectors:
        if is_query:
            prompt = self._settings.query_prefix or self._encoder.query_prompt
        else:
            prompt = self._settings.passage_prefix or self._encoder.passage_prompt
        return unit(self._encoder.encode(texts, prompt, is_query=is_query))


class Models:
    """Each model is loaded when it is first needed."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._settings, self._progress)

    @cached_property
    def reranker(self) -> PairEncoder:
        """A cross-encoder, which gives a logit for how well a text answers a query."""
        name, precision = self._settings.reranker, self._settings.precision
        if converted := _converted("reranker", name, precision, self._progress):
            return converted
        from uams_hybrid.index.semantic.torch_models import TorchCrossEncoder

        return _load(name, self._progress, partial(TorchCrossEncoder, precision=precision))

    @cached_property
    def entailment(self) -> Entailment:
        hub.require()
        self._progress(LOADING, 0, 0)
        from uams_hybrid.index.semantic.torch_models import Entailment

        precision = self._settings.precision
        return _load(self._settings.nli_model, self._progress, partial(Entailment, precision=precision))


class EndpointEncoder:
    """Embeddings from Ollama, llama.cpp or any other server with OpenAI's interface.

    With no proxy and no redirect, texts and the token go to the named server alone.
    """

    query_prompt = passage_prompt = ""

    def __init__(self, settings: Settings) -> None:
        import urllib3

        parts = urlsplit(settings.embeddings_url)
        path = parts.path.rstrip("/").removesuffix("/embeddings") or "/v1"
        self._url = f"{parts.scheme}://{parts.netloc}{path}/embeddings"
        self._model = settings.embeddings_model
        token = settings.embeddings_token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._pool = urllib3.PoolManager(headers=headers, timeout=_ENDPOINT_SECONDS, retries=False)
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


def _encoder(settings: Settings, progress: Progress) -> Encoder:
    if settings.embeddings_url:
        return EndpointEncoder(settings)
    if converted := _converted("embedder", settings.model, settings.precision, progress):
        return converted
    from uams_hybrid.index.semantic.torch_models import TorchEncoder

    return _load(settings.model, progress, partial(TorchEncoder, precision=settings.precision))


def _converted(role: str, name: str, precision: str, progress: Progress) -> OnnxModel | None:
    """Return the model on onnxruntime, converting it the first time; or None if torch must run it."""
    hub.require()
    folder = hub.prepared_folder(name, precision) / role
    for _ in range(2):  # a cache may be damaged
        if not folder.exists() and precision != "bfloat16":
            _convert(role, hub.model_folder(name, progress), folder, precision, progress)
        progress(LOADING, 0, 0)
        if not (folder / GRAPH).exists():
            break
        try:
            return OnnxModel(folder)
        except Exception:
            shutil.rmtree(folder, ignore_errors=True)
    return None


def _convert(role: str, source: Path, folder: Path, precision: str, progress: Progress) -> None:
    if not _is_convertible(source):
        return
    progress("Converting the model, once", 0, 0)
    unfinished = folder.with_suffix(".unfinished")
    with locked(folder.with_suffix(".lock"), _CONVERSION_SECONDS):
        if folder.exists():
            return
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        module = "uams_hybrid.index.semantic.export"
        ended = subprocess.run(
            [sys.executable, "-P", "-m", module, role, source, unfinished, precision],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # Otherwise torch is asked next, and says what is wrong with the model.
        if ended.returncode == 0:
            os.replace(unfinished, folder)
        shutil.rmtree(unfinished, ignore_errors=True)


def _is_convertible(source: Path) -> bool:
    with suppress(OSError, ValueError, KeyError):
        size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
        kind = json.loads((source / "config.json").read_bytes())["model_type"]
        return kind in _CONVERTED_KINDS and 0 < size <= _LARGEST_CONVERTED
    return False


def _load(name: str, progress: Progress, open_model: Callable[[Path], T]) -> T:
    for again in (False, True):  # an interrupted download leaves a cache that looks whole
        folder = hub.model_folder(name, progress, again=again)
        progress(LOADING, 0, 0)
        try:
            return open_model(folder)
        except Exception as error:
            failure = hub.first_line(error)
    raise ModelError(f"cannot load the model {name} ({failure}); restore it or configure another model")
