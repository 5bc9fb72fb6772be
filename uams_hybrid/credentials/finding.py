"""What each way of detection gives."""

from typing import NamedTuple


class Credential(NamedTuple):
    """Where a secret stands. `kind` names its sort for people, and never holds any of it."""

    kind: str
    start: int
    end: int
