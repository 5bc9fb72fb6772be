"""What a model must do, however it is run, and the models that run on onnxruntime."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Pair = tuple[str, str]

MAX_TOKENS = 384
GRAPH, TOKENIZER, PROMPTS = "model.onnx", "tokenizer.json", "prompts.json"  # the files of an export

_MOST_THREADS = 4  # the worker embeds while its user works


class Encoder(Protocol):
    """The prompts are what the model's makers put before a query and before a passage."""

    query_prompt: str
    passage_prompt: str

    def encode(self, texts: list[str], prompt: str, *, is_query: bool) -> Vectors: ...


class PairEncoder(Protocol):
    def logits(self, pairs: list[Pair]) -> Vectors: ...


class OnnxModel:
    """An `Encoder` or a `PairEncoder`, from a folder that `export.py` wrote."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        # First, so that the graph gets the memory that reading the vocabulary leaves free.
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        self.query_prompt, self.passage_prompt = json.loads((folder / PROMPTS).read_bytes())

    def encode(self, texts: list[str], prompt: str, *, is_query: bool) -> Vectors:
        return self._run_each([(prompt + text,) for text in texts])

    def logits(self, pairs: list[Pair]) -> Vectors:
        return self._run_each(pairs)

    def _run_each(self, inputs: Sequence[tuple[str, ...]]) -> Vectors:
        """In a batch, texts would share the range of their 8 bits, and each result depend on the others."""
        return np.concatenate(list(self._threads.map(self._run, inputs)))

    def _run(self, texts: tuple[str, ...]) -> Vectors:
        tokens = self._tokenizer.encode(texts[0], texts[1] if texts[1:] else None)
        given = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids}
        feed = {name: np.array([given[name]], np.int64) for name in self._inputs}
        result: Vectors = self._session.run(["result"], feed)[0]
        return result
