"""Tiny real embedding models, which load at once."""

from support import configure, drop

from uams_hybrid import Memory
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


def with_pets(root, models):
    for word in ("cat", "dog", "tax"):
        drop(root, f"memory/{word}.md", word)
    configure(root, "semantic", model=str(models / "a"), wait_seconds=300)
    return root


def in_process(path):
    """Open a root with the worker's engine in this process, which spares importing torch again."""
    from uams_hybrid.index.semantic.engine import Engine

    root = Root(path)
    engine = Engine(path / "index" / "vectors", root.settings, no_progress, server=configured_server(root))
    return Memory(new_context(root, "user", transport=lambda request, deadline: engine.handle(request)))


def save_tiny_models(folder):
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, pre_tokenizers
    from tokenizers.models import WordLevel

    for name, meanings in MEANINGS.items():
        tokenizer = Tokenizer(WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        layer = StaticEmbedding(tokenizer, np.array(meanings, np.float32))
        SentenceTransformer(modules=[layer]).save(str(folder / name), create_model_card=False)
    return folder
