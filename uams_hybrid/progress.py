"""How slow work tells its caller how far it is."""

from collections.abc import Callable

# Called with what is being done, the amount done, and the total (0 if unknown).
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    pass
