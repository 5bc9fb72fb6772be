"""Convert a model for onnxruntime, once and in a process of its own, so that the worker never loads torch.

Usage: export.py embedder|reranker MODEL_FOLDER TARGET_FOLDER PRECISION
"""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxruntime.quantization import quantize_dynamic

from uams_hybrid.index.semantic.calibration import SAMPLE, unit
from uams_hybrid.index.semantic.encoders import GRAPH, MAX_TOKENS, PROMPTS, TOKENIZER, OnnxModel
from uams_hybrid.index.semantic.torch_models import TorchCrossEncoder, TorchEncoder

_LEAST_LIKENESS = 0.98
_LARGE_TABLE = 10_000
_LONG_TEXT = " ".join(answer for _, answer in SAMPLE[:10])  # longer than a window of local attention
_CHECKED = [*SAMPLE[:6], (SAMPLE[0][0], _LONG_TEXT)]


class _WholeModel(torch.nn.Module):  # type: ignore[misc]
    """From the tokens of one text to its vector, or of one pair to its logits."""

    def __init__(self, model: Any, output: str) -> None:
        super().__init__()
        self.model, self.output = model, output

    def forward(self, input_ids: Any, token_type_ids: Any = None) -> Any:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        if token_type_ids is not None:
            features["token_type_ids"] = token_type_ids
        return self.model(features)[self.output]


class _ScaledByToken(torch.nn.Module):  # type: ignore[misc]
    """A layer that narrows sees a few tokens with huge values, which would take all 8 bits for themselves."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, values: Any) -> Any:
        size = values.abs().amax(dim=-1, keepdim=True) + 1e-9
        result = torch.nn.functional.linear(values / size, self.layer.weight) * size
        return result if self.layer.bias is None else result + self.layer.bias


class _ByteEmbedding(torch.nn.Module):  # type: ignore[misc]
    """The vocabulary's table is most of a model. In one byte for each number it loses next to nothing."""

    def __init__(self, table: Any) -> None:
        super().__init__()
        self.register_buffer("steps", table.abs().amax(dim=1, keepdim=True) / 127 + 1e-12)
        self.register_buffer("table", table.div_(self.steps).round_().to(torch.int8))

    def forward(self, ids: Any) -> Any:
        return self.table[ids].float() * self.steps[ids]


def export(role: str, source: Path, target: Path, precision: str) -> None:
    """Write the files of an `OnnxModel`. Leave out its graph if that cannot compute what the model does."""
    options: dict[str, Any] = {
        "device": "cpu",
        "model_kwargs": {"attn_implementation": "eager", "dtype": torch.float32},
    }
    if role == "embedder":
        encoder = TorchEncoder(source, "float32", **options)
        prompts, texts = (encoder.query_prompt, encoder.passage_prompt), [text for _, text in _CHECKED]
        write = partial(_write, encoder.model, "sentence_embedding", prompts)
        exact = unit(encoder.encode(texts, prompts[1], is_query=False))

        def likeness(made: OnnxModel) -> float:
            return float((exact * unit(made.encode(texts, prompts[1], is_query=False))).sum(axis=1).min())
    else:
        reranker = TorchCrossEncoder(source, "float32", **options)
        pairs = [(question, text) for question, _ in _CHECKED[:2] for _, text in _CHECKED]
        write, exact = partial(_write, reranker.model, "scores", ("", "")), reranker.logits(pairs)

        def likeness(made: OnnxModel) -> float:
            return float(np.corrcoef(exact.ravel(), made.logits(pairs).ravel())[0, 1])

    with suppress(RuntimeError):  # what the exporter raises for a layer that it does not know
        write(target, precision)
        if likeness(OnnxModel(target)) >= _LEAST_LIKENESS:
            return
    (target / GRAPH).unlink(missing_ok=True)


def _write(model: Any, output: str, prompts: tuple[str, str], target: Path, precision: str) -> None:
    (target / PROMPTS).write_text(json.dumps(prompts))
    example = model.tokenizer([_LONG_TEXT], truncation=True, return_tensors="pt")
    tokenizer = model.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(model.max_seq_length, MAX_TOKENS))
    tokenizer.save(str(target / TOKENIZER), pretty=False)
    if precision != "float32":
        _adapt_to_8_bits(model)
    inputs = {name: example[name] for name in ("input_ids", "token_type_ids") if name in example}
    torch.onnx.export(
        _WholeModel(model, output).eval(),
        tuple(inputs.values()),
        str(target / GRAPH),
        input_names=list(inputs),
        output_names=["result"],
        dynamic_axes={name: {1: "tokens"} for name in inputs},
        opset_version=17,
        dynamo=False,
    )
    if precision != "float32":
        # Weights of 7 bits, since 8 overflow on processors without VNNI.
        options = {"op_types_to_quantize": ["MatMul"], "per_channel": True, "reduce_range": True}
        quantize_dynamic(target / GRAPH, target / GRAPH, **options)


def _adapt_to_8_bits(model: Any) -> None:
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear) and layer.in_features > layer.out_features > 1:
            model.set_submodule(name, _ScaledByToken(layer))
        elif isinstance(layer, torch.nn.Embedding) and layer.num_embeddings > _LARGE_TABLE:
            model.set_submodule(name, _ByteEmbedding(layer.weight.detach()))


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
