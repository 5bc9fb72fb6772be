"""The timeline and the list of sessions, as a person reads them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from datetime import date
from itertools import groupby

from uams_hybrid.cli.text import Fields, amount, day, dotted, moment, one_line, paging_line, scope_advice

_MOST_FILES = 5
_MARGIN = " " * len("  09:30  ")


def timeline(fields: Fields) -> str:
    blocks = []
    # By this machine's zone, which may not be a server's.
    for name, group in groupby(fields["items"], key=lambda item: day(item["startedAt"])):
        items = list(group)
        lines = [f"{name} {date.fromisoformat(name):%A}", *(line for item in items for line in _lines(item))]
        if more := sum(item["moreSaved"] for item in items):
            lines.append(f"  and {more:,} more saved: uams list --since {name} --until {name}")
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, _closing(fields)])


def sessions(fields: Fields) -> str:
    rows = (
        f"{item['shortId']}  {dotted(moment(item['endedAt']), *_facts(item))}\n  {item['goal']}\n"
        for item in fields["items"]
    )
    return "\n".join([*rows, _closing(fields)])


def _lines(item: Fields) -> Iterator[str]:
    facts = dotted(f"{item['kind']} {item['shortId']}", *_facts(item))
    yield f"  {moment(item['startedAt'])[11:]}  {facts}"
    labelled = item["kind"] in ("session", "handoff")
    for label, text in (("Goal", item["goal"]), ("Outcome", item["outcome"]), ("Files", _files(item))):
        if text:
            yield f"{_MARGIN}{f'{label}: ' * labelled}{one_line(text)}"


def _facts(item: Fields) -> tuple[object, ...]:
    return (
        item["projectName"] and f"in {item['projectName']}",
        item["aiIdentity"] and f"by {item['aiIdentity']}",
        item["branch"] and f"on {item['branch']}",
        item["turns"] and amount(item["turns"], "turn"),
        item["unfinished"] and "unfinished",
        item["unattended"] and "unattended",
    )


def _files(item: Fields) -> str:
    """Name the folder that the files share only once."""
    paths = item["files"][:_MOST_FILES]
    more = f" and {len(item['files']) - len(paths)} more" if len(item["files"]) > len(paths) else ""
    shared = posixpath.commonprefix(paths).rpartition("/")[0] if len(paths) > 1 else ""
    if not shared:
        return ", ".join(paths) + more
    return f"{shared}/{{{', '.join(path.removeprefix(f'{shared}/') for path in paths)}}}{more}"


def _closing(fields: Fields) -> str:
    lines = [paging_line(fields)]
    if any(item["session"] for item in fields["items"]):
        lines.append("To read a session: uams get ID --around 20")
    if scope_advice(fields):
        lines.append("No project's work is shown; be in its folder, or add --all-projects.")
    return "\n".join(lines)
