"""The short answers of the tools, worded from the JSON of their results.

Stored text stands only in a block that marks it as data. What we tell the agent ourselves stands outside.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from uams_hybrid.agent_format import (
    SHORT_ID,
    Fields,
    data_block,
    entry_block,
    heading_line,
    local_time,
    quoted,
    render,
    room_of_hit,
)
from uams_hybrid.operations import HANDOFF_PARTS
from uams_hybrid.result import camel_case
from uams_hybrid.text.terminal import harmless
from uams_hybrid.vocabulary import WRONG

Answer = Callable[[Fields, Fields], str]  # from the result and the call's arguments

_BUDGET = 8000  # tokens of a list; clients cut an answer that is much longer, or put it in a file
_TURN_TOKENS = 400  # for each neighbour of a turn
_LISTED = 200  # characters of each memory in a list
_TASK_BODY = 300
_MINUTE = "%Y-%m-%d %H:%M"
_NARROWING = ("type", "since", "until", "as_of", "scope", "user_id", "min_relevance", "kb", "file", "offset")


def found(fields: Fields, asked: Fields) -> str:
    entries, is_search = fields["entries"], "query" in fields
    if not entries:
        return _answer(fields, f"Nothing found. Try {', or '.join(_wider(fields, asked))}.")
    blocks = [entry_block(one, room_of_hit(at) if is_search else _LISTED) for at, one in enumerate(entries)]
    shown = fields.get("offset", 0) + len(entries)
    is_more = shown < fields.get("total", 0)
    return _answer(fields, f"{fields['total']} in all; `offset` {shown} goes on." if is_more else "", blocks)


def _wider(fields: Fields, asked: Fields) -> Iterable[str]:
    if narrowing := [f"`{name}`" for name in _NARROWING if asked.get(name)]:
        yield f"without {' and '.join(narrowing)}"
    if "query" not in fields:
        yield "a search with a `query`"
    else:
        yield "other words, such as a name, an error's text or the other language"
        if not asked.get("semantic") and fields.get("mode") != "hybrid":
            yield "`semantic` true"
    if not asked.get("all_projects") and not asked.get("kb"):
        yield "`all_projects` true"


def timeline(fields: Fields, asked: Fields) -> str:
    if fields["items"]:
        return render(fields, None, _BUDGET)
    return _answer(fields, f"Nothing found. Try {', or '.join(_wider(fields, asked))}.")


def opened(entry: Fields, asked: Fields) -> str:
    if "entries" in entry:
        return render(entry, None, min(_TURN_TOKENS * (len(entry["entries"]) + 3), _BUDGET))
    remarks = [
        "in a project" if entry["projectId"] else "global",
        entry["supersedes"] and f"supersedes {_ids(entry['supersedes'])}",
        entry["validUntil"] and f"valid until {local_time(entry['validUntil'], _MINUTE)}",
        entry["tags"] and f"tags {' '.join(entry['tags'])}",
        f"source {entry['source']}" if entry["source"] and not entry["session"] else None,
    ]
    return data_block([entry_block(entry, None, remarks)], entry.get("warnings", ()))


def saved(fields: Fields, asked: Fields) -> str:
    entry, entry_id = fields["entry"], _ids([fields["entryId"]])
    if fields["outcome"] == "duplicate":
        return _answer(fields, f"Nothing new was saved: {entry_id} says this already.")
    line = f"Saved {entry_id} {_place(fields)}, as a {entry['confidence']} {entry['memoryType']}"
    line += f", in place of {_ids(entry['supersedes'])}." if entry["supersedes"] else "."
    if fields["conflicts"]:
        line += " It may conflict with another memory; uams_conflicts settles that."
    return _answer(fields, line, _conflict_blocks(fields))


def noted(fields: Fields, asked: Fields) -> str:
    outcome = asked.get("outcome", fields["outcome"])
    line = f"Recorded {_ids([fields['entryId']])} as {outcome}."
    if fields["feedback"] == WRONG:
        line += " It is no longer handed over. Save what holds instead with uams_write and `supersedes`."
    return _answer(fields, line)


def moved(fields: Fields, asked: Fields) -> str:
    verb = "now holds" if fields["outcome"] == "moved" else "already held"
    return _answer(fields, f"{_ids([fields['entryId']])} {verb} {_place(fields)}.")


def told(fields: Fields, asked: Fields) -> str:
    if not fields["told"]:
        return _answer(fields, "Hooks have told that session nothing. uams_brief shows what they would tell.")
    blocks = [heading_line([f"session {fields['session']}", f"by {fields['aiIdentity'] or 'unknown'}"])]
    for telling in reversed(fields["told"]):
        blocks.append(heading_line([telling["kind"], local_time(telling["time"], _MINUTE)]))
        blocks += [quoted(f"after the prompt: {telling['prompt']}")] if telling["prompt"] else []
        for one in telling["memories"]:
            heading = heading_line([one["entryId"][:SHORT_ID], one["reason"], one["state"]])
            blocks.append(f"  {heading}\n{quoted(one['text'])}" if one["text"] else f"  {heading}")
    return _answer(fields, "The newest is first. uams_feedback marks one as wrong or useless.", blocks)


def paused(fields: Fields, asked: Fields) -> str:
    return _answer(
        fields, "Paused. Hooks record and recall nothing until it ends, and you must save nothing."
    )


def conflicts(fields: Fields, asked: Fields) -> str:
    if "conflicts" in fields:
        return _answer(fields, "" if fields["conflicts"] else "No conflicts.", _conflict_blocks(fields))
    current = f"{_ids([fields['entryId']])} is the current one" if fields["entryId"] else "they all hold"
    return _answer(fields, f"Settled: {current}.")


def brief(fields: Fields, asked: Fields) -> str:
    text = fields["text"] or "Nothing is known yet. Save what will matter later with uams_write."
    return _answer(fields, text)


def handoff(fields: Fields, asked: Fields) -> str:
    last = fields["handoff"]
    if last is None:
        return _answer(fields, "There is no handoff yet. uams_search finds what was said in sessions.")
    if fields["outcome"] != "found":
        return _answer(fields, f"Recorded the handoff as {_ids([last['entryId']])}.")
    facts = [last["entryId"][:SHORT_ID], local_time(last["createdAt"], _MINUTE)]
    facts += [f"by {last['aiIdentity'] or 'unknown'}", last["branch"] and f"branch {last['branch']}"]
    lines = [heading_line([*facts, last["built"] and "built from a session"])]
    for part in HANDOFF_PARTS:
        value = last[camel_case(part.name)] or []
        items = [value] if isinstance(value, str) else value
        lines += [quoted(f"{part.name}: {item}") for item in items]
    return _answer(fields, "", lines)


def rules(fields: Fields, asked: Fields) -> str:
    if asked.get("accept") or asked.get("reject"):
        accepted, rejected = (_ids(fields[key]) or "none" for key in ("savedIds", "rejectedIds"))
        return _answer(fields, f"Saved: {accepted}. Rejected: {rejected}.")
    blocks = [
        heading_line([rule["ruleId"][:SHORT_ID], local_time(rule["saidAt"]), rule["state"]])
        + f"\n{quoted(rule['text'])}"
        for rule in fields["rules"]
    ]
    return _answer(
        fields, "" if blocks else "No rules were said in sessions. uams_brief has the saved ones.", blocks
    )


def tasks(fields: Fields, asked: Fields) -> str:
    if "tasks" in fields:
        blocks = [_task_block(task, _TASK_BODY) for task in fields["tasks"]]
        more = "" if asked.get("status") == "all" else " Try `status` all."
        return _answer(fields, "" if blocks else f"No tasks.{more}", blocks)
    task = fields["task"]
    line = (
        f"Task {_ids([task['entryId']])} {'was there already, and ' * (fields['outcome'] == 'duplicate')}is "
    )
    line += " ".join(filter(None, (task["status"], _lease(task))))
    # Whoever takes a task needs to read all of it.
    return _answer(fields, f"{line}.", [_task_block(task, None)] if asked.get("action") == "claim" else [])


def _task_block(task: Fields, room: int | None) -> str:
    facts = [task["entryId"][:SHORT_ID], task["taskType"], task["status"]]
    facts += [task["owner"] and f"by {task['owner']}", _lease(task)]
    body = task["body"] if room is None or len(task["body"]) <= room else f"{task['body'][:room]} …"
    lines = (task["title"], body.strip(), task["note"] and f"note: {task['note']}")
    return "\n".join([heading_line(facts), *map(quoted, filter(None, lines))])


def _place(fields: Fields) -> str:
    return "for the project" if fields["resolvedProjectId"] else "for all projects"


def _lease(task: Fields) -> str | None:
    return f"until {local_time(task['leaseUntil'], _MINUTE)}" if task["leaseUntil"] else None


def _conflict_blocks(fields: Fields) -> list[str]:
    return [
        f"{heading_line([_ids(one['entryIds']), one['kind']])}\n{quoted(one['reason'])}"
        for one in fields["conflicts"]
    ]


def _ids(ids: Iterable[str]) -> str:
    """A file may give itself any id, so one gets no line break."""
    return " and ".join(" ".join(harmless(one[:SHORT_ID]).split()) for one in ids)


def _answer(fields: Fields, line: str, blocks: Sequence[str] = ()) -> str:
    warnings = fields.get("warnings", ())
    return "\n".join(
        filter(None, (line, data_block(blocks, warnings, _BUDGET) if blocks or warnings else ""))
    )
