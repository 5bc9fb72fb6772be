"""Whether the packages that search by meaning needs are installed. None of them is imported here."""

from importlib.util import find_spec

from uams_hybrid.errors import ModelError

HOW_TO_INSTALL = 'in the source folder run: pip install ".[semantic]"'


def is_installed() -> bool:
    return bool(find_spec("sentence_transformers") and find_spec("chromadb"))


def require() -> None:
    if not is_installed():
        raise ModelError(f"the semantic extra is not installed; {HOW_TO_INSTALL}")
