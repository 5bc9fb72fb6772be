"""Whether a session's start has rules to learn. Mostly it has none, and need not load what saves them."""

from __future__ import annotations

from typing import Any

from uams_hybrid.context import Context
from uams_hybrid.index.memos import remembered, state_of
from uams_hybrid.index.selection import select
from uams_hybrid.index.view import View
from uams_hybrid.sessions import caller
from uams_hybrid.store.projects import ProjectName


def rules_if_settled(context: Context, name: ProjectName) -> list[dict[str, Any]] | None:
    """Return the `ruleId` and `turnIds` of each rule, or None if learning would save or end any."""
    scope = context.scope(None, name, allow_unregistered=True)

    def read(view: View) -> list[dict[str, Any]] | None:
        def work_out() -> object:
            from uams_hybrid.sessions.learning import settled_rules

            return settled_rules(view, context, scope)

        selection = select(view.catalog, caller.injectable(context, scope), context.clock())
        owner = ["rules", sorted(selection.partitions)]
        found: list[dict[str, Any]] | None = remembered(view, owner, state_of(view, selection), work_out)
        return found

    return context.read(read) if context.exists else []
