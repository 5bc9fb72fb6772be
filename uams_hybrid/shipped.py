"""Data that lies outside the package in a checkout, and that `pyproject.toml` moves into it for a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(in_checkout: str, package: str) -> Path:
    """Return a file or folder by its path in a checkout, and the subpackage that holds it in a wheel."""
    in_wheel = _PACKAGE / package / Path(in_checkout).name
    return in_wheel if in_wheel.exists() else _PACKAGE.parent / in_checkout
