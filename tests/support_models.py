"""Tiny real embedding models, which load at once, and the way to the default ones."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from support import configure, drop

from uams_hybrid import Memory
from uams_hybrid.config import user_cache_folder
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.chroma_api import configured_server
from uams_hybrid.memory import new_context
from uams_hybrid.result import no_progress
from uams_hybrid.store.root import Root

WORDS = ["[UNK]", "cat", "dog", "pet", "tax"]
# Both have two dimensions. To A a pet is a cat; to B it is a dog, along the other axis.
MEANINGS = {
    "a": [[0.01, 0.01], [1, 0], [0, 1], [1, 0], [-1, -1]],
    "b": [[0.01, 0.01], [0, 1], [1, 0], [1, 0], [-1, -1]],
}


@contextmanager
def default_models():
    """Lend the throwaway home the default models, so that they are converted only once."""
    link, shared = user_cache_folder() / "models", Path(os.environ["HF_HOME"]) / "uams-tests"
    for folder in (link.parent, shared):
        folder.mkdir(parents=True, exist_ok=True)
    link.symlink_to(shared, target_is_directory=True)
    yield
    link.unlink()


def with_pets(root, models):
    for word in ("cat", "dog", "tax"):
        drop(root, f"memory/{word}.md", word)
    use_model(root, models / "a")
    configure(root, "semantic", wait_seconds=300)
    return root


def use_model(root, folder):
    """Configure a tiny model as one that has been converted, which spares each worker importing torch."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    from uams_hybrid.index.semantic.encoders import GRAPH, PROMPTS, TOKENIZER

    configure(root, "semantic", model=str(folder))
    meanings = np.array(json.loads((folder / "model.safetensors").read_text()), np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["meanings", "input_ids"], ["words"]),
            helper.make_node("ReduceMean", ["words"], ["result"], axes=[1], keepdims=0),
        ],
        "pets",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, "tokens"])],
        [helper.make_tensor_value_info("result", onnx.TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(meanings, "meanings")],
    )
    converted = hub.prepared_folder(str(folder), "auto") / "embedder"
    drop(converted, PROMPTS, '["", ""]')
    tiny_tokenizer().save(str(converted / TOKENIZER))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, converted / GRAPH)


def in_process(path):
    """Open a root with the worker's engine in this process."""
    from uams_hybrid.index.semantic.engine import Engine

    root = Root(path)
    engine = Engine(path / "index" / "vectors", root.settings, no_progress, server=configured_server(root))
    return Memory(new_context(root, "user", transport=lambda request, deadline: engine.handle(request)))


def save_tiny_models(folder):
    for name, meanings in MEANINGS.items():
        drop(folder / name, "config.json", "{}")
        drop(folder / name, "model.safetensors", json.dumps(meanings))
    return folder


def tiny_tokenizer():
    from tokenizers import Tokenizer, pre_tokenizers
    from tokenizers.models import WordLevel

    tokenizer = Tokenizer(WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer
