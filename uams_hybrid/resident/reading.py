"""What may be asked of a resident. A hook that has none calls the same function itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory
    from uams_hybrid.result import Result

TO_LEARN = "to_learn"  # asks whether any sure rule is still to be saved or ended

_METHODS = ("brief", "remind", "advise", "triggers", "search")


def answer(memory: Memory, method: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON of what a method of `Memory` gives."""
    if method == TO_LEARN:
        return {TO_LEARN: _has_rules_to_learn(memory, **arguments)}
    found: Result = {name: getattr(memory, name) for name in _METHODS}[method](**arguments)
    return found.to_json()


def _has_rules_to_learn(memory: Memory, project_path: str) -> bool:
    from uams_hybrid.sessions.rules import to_learn
    from uams_hybrid.store.projects import ProjectName

    context = memory.context
    scope = context.scope(None, ProjectName(project_path=project_path), allow_unregistered=True)
    return any(context.read(lambda view: to_learn(view, context, scope), ([], [])))
