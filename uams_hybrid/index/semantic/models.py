"""Load and run the three models: for embedding, for reranking, and for finding contradictions."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.index.semantic.hub import first_line, folder_fingerprint, model_folder
from uams_hybrid.result import Progress

Vectors = NDArray[np.float32]

_BATCH = 16  # smaller than the usual 32: less padding, and a processor gains nothing from more
_RERANK_BATCH = 8
_RERANK_TOKENS = 384
_ENTAILMENT_TOKENS = 160


class Embedder:
    """Turns texts into vectors of length 1."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._model, folder, precision = _load(settings.model, settings.precision, progress, _open_embedder)
        # A snapshot's folder is named after its revision, so an updated model is another model.
        parts = (folder.name, folder_fingerprint(settings.model), precision, settings.passage_prefix)
        self.identity = hashlib.sha256(repr((settings.model, parts)).encode()).hexdigest()[:16]

    def passages(self, texts: list[str]) -> Vectors:
        return self._encode([self._settings.passage_prefix + text for text in texts])

    def query(self, text: str) -> Vectors:
        vector: Vectors = self._encode([self._settings.query_prefix + text])[0]
        return vector

    def _encode(self, texts: list[str]) -> Vectors:
        encoded = self._model.encode(
            texts, batch_size=_BATCH, show_progress_bar=False, convert_to_tensor=True
        )
        vectors = encoded.float().cpu().numpy()
        unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit


class Reranker:
    """A cross-encoder, which gives a logit for how well a text answers a query."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._model, _, _ = _load(settings.reranker, settings.precision, progress, _open_cross_encoder)

    def scores(self, query: str, texts: list[str]) -> list[float]:
        pairs = [(query, text) for text in texts]
        logits = self._model.predict(
            pairs, batch_size=_RERANK_BATCH, show_progress_bar=False, convert_to_tensor=True
        )
        return list(logits.float().tolist())


class Entailment:
    """A model of natural language inference."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        # Its probabilities meet a fixed threshold, which was not measured with int8.
        precision = "float32" if settings.precision == "int8" else settings.precision
        self._model, _, _ = _load(settings.nli_model, precision, progress, _open_entailment)

    def contradictions(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Return the probability that the second text of each pair contradicts the first."""
        logits = self._model.predict(list(map(tuple, pairs)), show_progress_bar=False, convert_to_tensor=True)
        return list(logits.float().softmax(dim=1)[:, _contradiction_label(self._model)].tolist())


class Models:
    """Each model is loaded when it is first needed."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._settings, self._progress)

    @cached_property
    def reranker(self) -> Reranker:
        return Reranker(self._settings, self._progress)

    @cached_property
    def entailment(self) -> Entailment:
        return Entailment(self._settings, self._progress)


def has_bfloat16() -> bool:
    """Tell whether the processor has instructions for bfloat16. Without them it is slower than float32."""
    import torch

    instructions = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(instructions.get("avx512_bf16") or instructions.get("amx_bf16"))


def _open_embedder(folder: Path) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), local_files_only=True, trust_remote_code=False)


def _open_cross_encoder(folder: Path, max_length: int = _RERANK_TOKENS, **options: Any) -> Any:
    import torch
    from sentence_transformers import CrossEncoder

    return CrossEncoder(
        str(folder),
        local_files_only=True,
        trust_remote_code=False,
        max_length=max_length,
        activation_fn=torch.nn.Identity(),
        **options,
    )


def _open_entailment(folder: Path) -> Any:
    import torch

    # Some are published in float16, which a processor is slow at.
    model = _open_cross_encoder(folder, _ENTAILMENT_TOKENS, model_kwargs={"dtype": torch.float32})
    _contradiction_label(model)
    return model


def _contradiction_label(model: Any) -> int:
    for number, label in model.config.id2label.items():
        if label.lower().startswith("contradict"):
            return int(number)
    raise ValueError("it has no label for contradiction")


def _load(
    name: str, precision: str, progress: Progress, open_model: Callable[[Path], Any]
) -> tuple[Any, Path, str]:
    """Return a model, its folder, and the precision that it runs in."""
    for again in (False, True):  # an interrupted download leaves a cache that looks whole
        folder = model_folder(name, progress, again=again)
        progress("Loading the model", 0, 0)
        try:
            model = open_model(folder)
            return model, folder, _set_precision(model, precision)
        except Exception as error:
            failure = first_line(error)
    raise ModelError(f"cannot load the model {name} ({failure}); restore it or configure another model")


def _fastest_precision(model: Any) -> str:
    import torch
    from sentence_transformers import SentenceTransformer

    if model.device.type != "cpu":
        return "float32"
    if has_bfloat16():
        return "bfloat16"
    # What int8 costs in recall was measured for embeddings on x86 only.
    has_int8 = torch.backends.quantized.engine == "x86" and hasattr(torch.ao, "quantization")
    return "int8" if has_int8 and isinstance(model, SentenceTransformer) else "float32"


def _set_precision(model: Any, precision: str) -> str:
    import torch

    if precision == "auto":
        precision = _fastest_precision(model)
    if precision == "bfloat16":
        model.to(torch.bfloat16)
    elif precision == "int8":
        quantization: Any = torch.ao.quantization
        # The layers that narrow again see outliers, which 8 bits would flatten; they stay as they are.
        layers = {
            name: quantization.per_channel_dynamic_qconfig
            for name, layer in model.named_modules()
            if isinstance(layer, torch.nn.Linear) and layer.in_features <= layer.out_features
        }
        with warnings.catch_warnings(action="ignore"):
            quantization.quantize_dynamic(model.cpu(), layers, inplace=True)
    return precision
