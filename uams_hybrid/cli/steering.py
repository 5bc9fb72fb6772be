"""The reports of the commands by which a person sees into the memory and steers it."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator

from uams_hybrid.cli.text import Fields, dotted, moment, one_line, paging_line, short_id, short_ids


def _told(fields: Fields) -> Iterator[str]:
    if not fields["told"]:
        whom = f"the session {fields['session']}" if fields["session"] else "any session"
        yield f"There is no record that a hook told {whom} anything. `uams doctor` checks the hooks."
        return
    yield f"Session {fields['session']} of {fields['aiIdentity']}"
    if fields["leftOut"]:
        yield f"({fields['leftOut']} earlier; --limit shows more)"
    for told in fields["told"]:
        prompt = (
            f", for “{one_line(told['prompt'])}” ({short_id(told['promptId'])})" if told["prompt"] else ""
        )
        yield f"\n{moment(told['time'])}  {told['kind'].capitalize()}{prompt}"
        for one in told["memories"]:
            yield f"  {short_id(one['entryId'])}  {one_line(one['text'] or '(deleted)')}"
            state = one["text"] and one["state"]
            marked = state and ("marked " if state in ("wrong", "useless") else "now ") + state
            yield f"            {dotted(one['reason'], marked)}"
    yield "\nTo correct one: uams feedback ID --outcome wrong (or useless)"


def _pauses(fields: Fields) -> Iterator[str]:
    if fields["outcome"] != "paused":
        yield "Resumed." if fields["outcome"] == "resumed" else "There was no such pause."
    for pause in fields["pauses"]:
        which = f"the session {pause['session']}" if pause["session"] else "all sessions on this machine"
        until = f", until {moment(pause['until'])}" if pause["until"] else ""
        option = f" --session {shlex.quote(pause['session'])}" if pause["session"] else ""
        said = "Paused" if fields["outcome"] == "paused" else "Still paused:"
        yield f"{said} {which}{until}. To go on: uams resume{option}"


def _feedback(fields: Fields) -> str:
    entry_id = short_id(fields["entryId"])
    effect = {
        "wrong": "wrong, so agents are no longer told of it",
        "useless": "useless, so it comes up only for a prompt that is all about it",
    }.get(fields.get("feedback") or "")
    if effect is None:
        return f"Noted that {entry_id} was {fields['outcome']}."
    return f"Noted that {entry_id} is {effect}. To undo it: uams feedback {entry_id} --outcome helpful"


def _moved(fields: Fields) -> str:
    entry_id, project = short_id(fields["entryId"]), fields["resolvedProjectId"]
    place = f"in the project {project}" if project else "global"
    others = short_ids(one for one in fields["movedIds"] if one != fields["entryId"])
    if fields["outcome"] == "unchanged":
        return f"{entry_id} is {place} already."
    return f"{entry_id} is now {place}" + (f", with its history: {others}." if others else ".")


def _trash(fields: Fields) -> Iterator[str]:
    for item in fields["deleted"]:
        name = item["name"] if item["turns"] else short_id(item["name"])
        size = f"a session of {item['turns']:,} turns" if item["turns"] else item["entry"]["memoryType"]
        yield f"{name}  {one_line(item['entry']['title'])}"
        yield f"          {dotted(size, 'deleted ' + moment(item['deletedAt']))}"
    if not fields["total"]:
        yield "The trash is empty."
    elif fields["count"] < fields["total"]:
        yield paging_line(fields)


def with_effects(report: Callable[[Fields], str]) -> Callable[[Fields], str]:
    """Return a report that tells of a dry run what it would change. That of `delete` has its own preview."""

    def lines(fields: Fields) -> Iterator[str]:
        from uams_hybrid.changes.plan import EFFECTS, PREVIEW

        is_preview = fields["outcome"] == PREVIEW
        yield "Preview: nothing was changed." if is_preview and "deleted" not in fields else report(fields)
        for one in fields["effects"] if is_preview else ():
            yield f"  {short_id(one['entryId'])}  {EFFECTS[one['kind']]}: {one_line(one['text'] or '')}"

    return lambda fields: "\n".join(lines(fields))


REPORTS: dict[str, Callable[[Fields], str]] = {
    "told": lambda fields: "\n".join(_told(fields)),
    **dict.fromkeys(("pause", "resume"), lambda fields: "\n".join(_pauses(fields))),
    "feedback": with_effects(_feedback),
    "move": with_effects(_moved),
    "trash": lambda fields: "\n".join(_trash(fields)),
}
