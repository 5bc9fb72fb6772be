"""Run any model of sentence-transformers as that library does. Importing this takes seconds."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from uams_hybrid.index.semantic.encoders import MAX_TOKENS, Pair, Vectors

_BATCH = 16  # smaller than the usual 32: less padding, and a processor gains nothing from more
_ENTAILMENT_TOKENS = 160
_DOCUMENT_PROMPTS = ("document", "passage", "corpus")  # in the order that `encode_document` tries them


class TorchEncoder:
    def __init__(self, folder: Path, precision: str, **options: Any) -> None:
        self.model = SentenceTransformer(
            str(folder), local_files_only=True, trust_remote_code=False, **options
        )
        if (self.model.max_seq_length or 0) > MAX_TOKENS and self.model.max_seq_length != float("inf"):
            self.model.max_seq_length = MAX_TOKENS
        _set_precision(self.model, precision)
        prompts = self.model.prompts
        usual = prompts.get(self.model.default_prompt_name, "")
        self.query_prompt: str = prompts.get("query") or usual
        self.passage_prompt: str = next(filter(None, map(prompts.get, _DOCUMENT_PROMPTS)), usual)

    def encode(self, texts: list[str], prompt: str, *, is_query: bool) -> Vectors:
        encode = self.model.encode_query if is_query else self.model.encode_document
        encoded = encode(
            texts, prompt=prompt, batch_size=_BATCH, show_progress_bar=False, convert_to_tensor=True
        )
        vectors: Vectors = encoded.float().cpu().numpy()
        return vectors


class TorchCrossEncoder:
    def __init__(self, folder: Path, precision: str, max_tokens: int = MAX_TOKENS, **options: Any) -> None:
        self.model = CrossEncoder(
            str(folder),
            local_files_only=True,
            trust_remote_code=False,
            max_length=max_tokens,
            activation_fn=torch.nn.Identity(),
            **options,
        )
        _set_precision(self.model, precision)

    def logits(self, pairs: list[Pair]) -> Vectors:
        """Return a row for each pair, with a column for each of the model's labels."""
        found = self.model.predict(pairs, batch_size=_BATCH, show_progress_bar=False, convert_to_tensor=True)
        logits: Vectors = found.float().cpu().numpy().reshape(len(pairs), -1)
        return logits


class Entailment(TorchCrossEncoder):
    """A model of natural language inference."""

    def __init__(self, folder: Path, precision: str) -> None:
        super().__init__(folder, precision, _ENTAILMENT_TOKENS)
        labels = self.model.config.id2label.items()
        self._columns = [int(number) for number, label in labels if label.lower().startswith("contradict")]
        if not self._columns:
            raise ValueError("it has no label for contradiction")

    def contradictions(self, pairs: list[Pair]) -> list[float]:
        """Return the probability that the second text of each pair contradicts the first."""
        return list(torch.from_numpy(self.logits(pairs)).softmax(dim=1)[:, self._columns[0]].tolist())


def _set_precision(model: Any, precision: str) -> None:
    """Without instructions for it, bfloat16 is slower than float32. So is the float16 of some models."""
    instructions = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    has_bfloat16 = instructions.get("avx512_bf16") or instructions.get("amx_bf16")
    is_quicker = precision == "auto" and has_bfloat16 and model.device.type == "cpu"
    model.to(torch.bfloat16 if precision == "bfloat16" or is_quicker else torch.float32)
