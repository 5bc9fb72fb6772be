"""The rules that still hold, read from what `rule_finder` noted when the sessions were indexed."""

from __future__ import annotations

import json
from typing import NamedTuple

from uams_hybrid.index.queries.rules import rule_annotations
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View


class Rule(NamedTuple):
    row: int  # of the turn or entry
    text: str
    is_sure: bool
    score: float


def current_rules(view: View, selection: Selection) -> list[Rule]:
    """Return the rules and doubtful candidates that nothing later replaced or withdrew, newest first."""
    found = rule_annotations(view.catalog, selection.partitions)
    return [Rule(row, *json.loads(value)) for row, value in found if selection.allows(row)]


def outdated_rows(view: View, selection: Selection) -> set[int]:
    """Return the turns whose rules were all replaced or withdrawn."""
    said = {row for row, _ in rule_annotations(view.catalog, selection.partitions) if selection.allows(row)}
    return said - {rule.row for rule in current_rules(view, selection)}
