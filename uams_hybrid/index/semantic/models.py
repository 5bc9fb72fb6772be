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
from typing import TYPE_CHECKING, TypeVar

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.calibration import calibrated, unit
from uams_hybrid.index.semantic.encoders import GRAPH, Encoder, OnnxModel, PairEncoder, Vectors
from uams_hybrid.index.semantic.endpoint import EndpointEncoder
from uams_hybrid.index.semantic.protocol import LOADING
from uams_hybrid.result import Progress
from uams_hybrid.store.lock import locked

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.torch_models import Entailment

T = TypeVar("T")

_CONVERTED_KINDS = ("bert", "modernbert", "xlm-roberta")
_LARGEST_CONVERTED = 2**29  # bytes of weights; a larger model is chosen for a graphics card
_CONVERSION_SECONDS = 900.0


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
