from typing import Any

from uams_hybrid.memory import Memory
from uams_hybrid.server.tokens import project_id_of as project_id_of  # MOVED


def limited_to(memory: Memory, *values: Any, **options: Any) -> Memory:  # OLD
    return Memory(memory.context.limited_to(*values, **options))
