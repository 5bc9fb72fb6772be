"""The catalog's queries for the rules that were found in prompts."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any

from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.vocabulary import DELETED, PROJECT_ACTIVE

RULE = "rule"  # the kind of annotation
EVERYWHERE = "everywhere"  # its key, if the rule was said for all projects
LEARNED_FROM = "said in turn "  # starts the source of an entry that was learned, before the ids of its turns


def rule_annotations(catalog: Catalog, partitions: Sequence[str], user: str) -> list[Any]:
    """Return row, created, author, key and value of each rule in these partitions, the newest first.

    Of other projects, it adds what this `user` said for all projects and an agent may be handed.
    """
    elsewhere = (
        f"key = '{EVERYWHERE}' AND partition_key LIKE '{PROJECT_ACTIVE}/%' AND injectable "
        "AND substr(coalesce(author, ''), instr(coalesce(author, '') || '@', '@') + 1) = ? "
        f"AND row NOT IN (SELECT old.row FROM {SUPERSESSIONS})"
    )
    return catalog.query(
        "SELECT row, created, author, key, value FROM annotations CROSS JOIN memories USING (row) "
        f"WHERE kind = '{RULE}' AND (+partition_key {IN_LIST} OR {elsewhere}) "
        "ORDER BY created DESC, position DESC, json_extract(value, '$[0]') DESC",
        json.dumps(partitions),
        user,
    )


def stored_rules(catalog: Catalog, ids: Collection[str]) -> dict[str, str | None]:
    """Return those of these ids that an entry has or had, each with the time of its deletion, if any."""
    deletion = f"CASE partition_key WHEN '{DELETED}' THEN json_extract(record, '$.updated_at') END"
    sql = f"SELECT entry_id, {deletion} FROM memories CROSS JOIN records USING (row) WHERE entry_id {IN_LIST}"
    return dict(catalog.query(sql, json.dumps(list(ids))))


def learned_sources(catalog: Catalog) -> list[tuple[int, str]]:
    """Return the row and source of each entry that was learned from turns."""
    return catalog.query(
        "SELECT DISTINCT row, source FROM annotations CROSS JOIN live USING (row) "
        f"WHERE kind = '{RULE}' AND instr(source, ?) = 1",
        LEARNED_FROM,
    )
