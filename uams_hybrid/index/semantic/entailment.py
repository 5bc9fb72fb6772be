"""The model of natural language inference, which says how likely one sentence is to contradict another."""

from __future__ import annotations

from pathlib import Path
from typing import Any

_TOKENS = 160


class Entailment:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._contradiction = _contradiction_label(model)

    def contradictions(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Return the probability that the second text of each pair contradicts the first."""
        logits = self._model.predict(
            [tuple(pair) for pair in pairs], show_progress_bar=False, convert_to_tensor=True
        )
        return list(logits.float().softmax(dim=1)[:, self._contradiction].tolist())


def open_entailment(folder: Path) -> Any:
    import torch
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(
        str(folder),
        local_files_only=True,
        trust_remote_code=False,
        max_length=_TOKENS,
        activation_fn=torch.nn.Identity(),
        model_kwargs={"dtype": torch.float32},  # some are published in float16, which a processor is slow at
    )
    _contradiction_label(model)
    return model


def _contradiction_label(model: Any) -> int:
    for number, label in model.config.id2label.items():
        if label.lower().startswith("contradict"):
            return int(number)
    raise ValueError("it has no label for contradiction")
