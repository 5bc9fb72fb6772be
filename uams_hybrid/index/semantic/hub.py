"""Find the semantic extra's packages, and a model's files: in a folder, in the hub's cache, or by download.

Importing this loads none of those packages.
"""

from __future__ import annotations

import hashlib
import io
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from uams_hybrid.config import Settings, user_cache_folder
from uams_hybrid.errors import ModelError
from uams_hybrid.messages import how_to_install
from uams_hybrid.result import Progress

HOW_TO_INSTALL = how_to_install("semantic")

_CONVERSION_VERSION = 1  # raise it when `export.py` or the sample in `calibration.py` changes
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
_WEIGHTS = ("*.safetensors", "*pytorch_model.bin")


def is_installed() -> bool:
    return bool(find_spec("sentence_transformers") and find_spec("chromadb"))


def require() -> None:
    if not is_installed():
        raise ModelError(f"the semantic extra is not installed; {HOW_TO_INSTALL}")


def can_embed(settings: Settings) -> bool:
    """An endpoint's vectors need nothing that a plain install lacks."""
    return bool(settings.embeddings_url) or is_installed()


def require_embedder(settings: Settings) -> None:
    if not settings.embeddings_url:
        require()


def is_ready(settings: Settings) -> bool:
    """Tell whether the embedding model has run on this machine, so that starting it fetches nothing."""
    return bool(settings.embeddings_url) or (calibration_path(settings).exists() and is_installed())


def prepared_folder(model: str, precision: str) -> Path:
    """Return where we keep what was derived from a model."""
    key = _hash(model, folder_fingerprint(model), precision.replace("auto", "int8"), _CONVERSION_VERSION)
    return user_cache_folder() / "models" / key


def calibration_path(settings: Settings) -> Path:
    if settings.embeddings_url:
        folder = prepared_folder(f"{settings.embeddings_url} {settings.embeddings_model}", "")
    else:
        folder = prepared_folder(settings.model, settings.precision)
    return folder / f"calibration-{_hash(settings.query_prefix, settings.passage_prefix)}.json"


def model_folder(name: str, progress: Progress, *, again: bool = False) -> Path:
    """Return the folder of the model `name`. The network is used only if the cache lacks it, or `again`."""
    if os.path.isabs(name):
        if not os.path.isdir(name):
            raise ModelError(f"the model folder {name} does not exist; restore it or configure another model")
        return Path(name)
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {"ignore_patterns": _OTHER_RUNTIMES, "tqdm_class": _reporter(name, progress)}
    failure = "it has no weights"
    for offline in (False,) if again else (True, False):
        for weights in _WEIGHTS:
            try:
                patterns = [*_SMALL_FILES, weights]
                folder = snapshot_download(name, allow_patterns=patterns, local_files_only=offline, **options)
            except Exception as error:
                failure = first_line(error)
                break
            if any(Path(str(folder)).rglob(weights)):
                return Path(str(folder))
    raise ModelError(
        f"cannot get the model {name} ({failure}); check the name and the network, "
        "set HF_ENDPOINT to a mirror, or configure a local folder"
    )


def folder_fingerprint(model: str) -> str:
    """Return what changes when the files of a local model do; nothing for a model on the hub."""
    if not os.path.isabs(model):
        return ""
    files = sorted(path for path in Path(model).glob("*") if path.is_file())
    return " ".join(f"{path.name}:{path.stat().st_size}:{path.stat().st_mtime_ns}" for path in files)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _reporter(name: str, progress: Progress) -> type:
    from tqdm import tqdm

    class Reporter(tqdm):  # type: ignore[type-arg]
        """Passes the hub's byte counts on to `progress` instead of drawing them."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            options.update(file=io.StringIO(), disable=False)
            super().__init__(*arguments, **options)

        def close(self) -> None:
            """The garbage collector calls this long after the download, which must not be reported again."""

        def display(self, *arguments: Any, **options: Any) -> None:
            with suppress(AttributeError):
                if self.unit == "B" and self.n:
                    progress(f"Downloading {name}", int(self.n), int(self.total or 0))

    return Reporter
