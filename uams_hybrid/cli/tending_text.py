"""What the commands of `tending.py` tell a person."""

from __future__ import annotations

from collections.abc import Mapping

from uams_hybrid.cli.phrases import (
    Fields,
    amount,
    conflict_line,
    day,
    dotted,
    memories,
    moment,
    one_line,
    scope_advice,
    settling_advice,
    short_id,
    short_ids,
    short_path,
    table,
)
from uams_hybrid.vocabulary import TIERS

_MOST_LISTED = 20
_RESTORED = {
    "undeleted": "Brought back from the trash",
    "unarchived": "Brought back from the archive",
    "rewarmed": "Hot again",
    "reinstated": "Current again",
    "reverted": "Back at that version",
}


def conflicts(fields: Fields, titles: Mapping[str, str]) -> str:
    lines = []
    for conflict in fields["conflicts"]:
        lines.append(conflict_line(conflict))
        lines += [f"  {short_id(it)}  {one_line(titles[it])}" for it in conflict["entryIds"] if it in titles]
    return "\n".join(
        [*(lines or ["No conflicts."]), *settling_advice(fields["conflicts"]), *scope_advice(fields)]
    )


def resolution(fields: Fields) -> str:
    others = short_ids(it for it in fields["entryIds"] if it != fields["entryId"])
    if fields["outcome"] == "both":
        return f"Noted that these all hold: {others}."
    said = "Kept" if fields["outcome"] == "kept" else "Saved"
    return f"{said} {short_id(fields['entryId'])}, which supersedes {others}."


def change(fields: Fields) -> str:
    entry_id, outcome = short_id(fields["entryId"]), fields["outcome"]
    is_pin = outcome.endswith("pinned")
    return f"{outcome.capitalize()} {entry_id}." if is_pin else f"Noted that {entry_id} was {outcome}."


def decay(fields: Fields) -> str:
    lines = [
        f"{short_id(digest['digestId'])}  {digest['tier']}  {digest['period']} {digest['topic']}  "
        f"+{digest['added']} -{digest['removed']}"
        for digest in fields["digests"]
    ]
    if not lines:
        return f"Nothing to do: {_tiers(fields)}."
    lines.append(f"{fields['cooled']:,} cooled and {fields['rewarmed']:,} rewarmed leave {_tiers(fields)}.")
    if fields["outcome"] == "preview":
        lines.append("This is a preview; add --apply to write it.")
    elif fields["runId"]:
        lines.append(f"To undo it: uams restore {fields['runId']}")
    return "\n".join(lines)


def deletion(fields: Fields) -> str:
    chosen = fields["deleted"]
    lines = [f"{short_id(it['entryId'])}  {one_line(it['title'] or '')}".rstrip() for it in chosen]
    count = memories(fields["count"])
    if fields["outcome"] == "preview":
        return "\n".join([*lines, f"Preview: {count} would go."])
    if fields["outcome"] == "erased":
        return "\n".join([*lines, f"Erased {count} for good."])
    which = short_id(chosen[0]["entryId"]) if len(chosen) == 1 else "ID"
    return "\n".join([*lines, f"Deleted {count}. To undo it: uams restore {which}"])


def restoration(fields: Fields) -> str:
    which = (
        short_ids(fields["entryIds"]) if 0 < fields["count"] <= _MOST_LISTED else memories(fields["count"])
    )
    return f"{_RESTORED.get(fields['outcome'], 'Restored')}: {which}."


def origin(fields: Fields) -> str:
    line = f":{fields['sourceLine']}" if fields["sourceLine"] else ""
    rows = [
        ("written", f"{moment(fields['createdAt'])} by {fields['aiIdentity'] or 'someone unknown'}"),
        ("source", f"{short_path(fields['source'])}{line}" if fields["source"] else "none given"),
        ("id there", fields["externalId"]),
        ("session", fields["session"]),
        ("state", dotted(fields["status"], fields["confidence"])),
        ("file", short_path(fields["path"])),
        *(("supersedes", _link(link)) for link in fields["supersedes"]),
        *(("superseded by", _link(link)) for link in fields["supersededBy"]),
    ]
    return f"{one_line(fields['title'])}  {fields['entryId']}\n{table(rows)}"


def stats(fields: Fields) -> str:
    others = ("pinned", "superseded", "expired", "archived", "deleted")
    conflicts = fields["conflictCount"] and f"{fields['conflictCount']:,}; `uams conflicts` lists a scope's"
    rows = [
        ("stored", memories(fields["entryCount"])),
        ("current", _tiers(fields)),
        *((name, fields[name] and f"{fields[name]:,}") for name in others),
        ("summaries", fields["digestCount"] and amount(fields["digestCount"], "digest")),
        ("conflicts", conflicts or "none"),
        *((it["month"], f"{it['added']:,} added, {it['total']:,} in all") for it in fields["growth"]),
    ]
    return table(rows)


def _tiers(fields: Fields) -> str:
    return ", ".join(f"{fields[tier]:,} {tier}" for tier in TIERS)


def _link(link: Fields) -> str:
    facts = dotted(day(link["createdAt"]), link["aiIdentity"], link["status"] != "active" and link["status"])
    return f"{short_id(link['entryId'])}  {one_line(link['title'])}  ({facts})"
