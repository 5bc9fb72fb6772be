"""What each command of the table tells a person about its result."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from textwrap import indent

from uams_hybrid.cli import looking_back, steering
from uams_hybrid.cli.text import (
    Fields,
    amount,
    day,
    dotted,
    event_line,
    memories,
    moment,
    one_line,
    paging_line,
    scope_advice,
    short_id,
    short_ids,
    short_path,
    table,
)
from uams_hybrid.text.code_names import gone_remark
from uams_hybrid.vocabulary import TIERS

_COUNTS = ("imported", "updated", "unchanged", "kept", "deleted", "removed", "skipped", "masked")
_SHOWN_FOR_A_REASON = 3
_MOST_LISTED = 20
_RESTORED = {
    "undeleted": "Brought back from the trash",
    "unarchived": "Brought back from the archive",
    "rewarmed": "Hot again",
    "reinstated": "Current again",
    "reverted": "Back at that version",
}


def _saved(fields: Fields) -> str:
    said = {"accepted": "Saved", "unchanged": "Unchanged:"}.get(fields["outcome"], "Known already:")
    lines = [f"{said} {_saved_line(fields['entry'])}", short_path(fields["entry"]["path"])]
    return "\n".join([*lines, *_conflict_lines(fields["conflicts"])])


def _archived(fields: Fields) -> str:
    entry_id = short_id(fields["entryId"])
    return f"Archived {entry_id}. To undo it: uams restore {entry_id}"


def _added(fields: Fields) -> Iterator[str]:
    for entry in fields["entries"]:
        said = "Known already:" if entry["entryId"] in fields["duplicateIds"] else "Saved"
        yield f"{said} {_saved_line(entry)}"
    if not fields["entries"]:
        yield "Nothing saved."
    yield from _conflict_lines(fields["conflicts"])
    yield from _left_out(fields)


def _extracted(fields: Fields) -> Iterator[str]:
    for statement in fields["statements"]:
        yield f"{statement['memoryType']} · {statement['subject']}\n  {statement['text']}"
    if not fields["statements"]:
        yield "Nothing durable."
    yield from _left_out(fields)


def _left_out(fields: Fields) -> Iterator[str]:
    return (f"left out ({rest['reason']}): {rest['text']}" for rest in fields["leftOut"])


def _answered(fields: Fields) -> Iterator[str]:
    yield fields["answer"]
    if not fields["known"] and fields["mode"] == "keyword" and not fields["warnings"]:
        yield "If the memory has it in other words, --semantic may find it."
    if fields["citations"]:
        yield ""
    for citation in fields["citations"]:
        yield f"{source_line(citation)}  {short_path(citation['path'])}:{citation['line']}"
        if fields["method"] == "model":
            yield indent(citation["quote"], "    ")


def source_line(citation: Fields) -> str:
    facts = [
        short_id(citation["entryId"]),
        day(citation["createdAt"]),
        citation["aiIdentity"],
        citation["confidence"],
    ]
    if citation["kb"]:
        page = citation["page"] and f"page {citation['page']}"
        facts = [citation["kb"], citation["file"], citation["heading"], page]
    return f"[{citation['number']}] {dotted(*facts)}"


def exported(fields: Fields) -> str:
    return f"Exported {memories(fields['count'])} to {short_path(fields['path'])}"


def imported(fields: Fields, advice: str) -> str:
    lines = [_source(source) for source in fields["sources"]]
    places = defaultdict(list)
    for remark in fields["remarks"]:
        line = f":{remark['line']}" if remark["line"] else ""
        memory = f"  ({short_id(remark['entryId'])})" if remark["entryId"] else ""
        places[f"{remark['action']}: {remark['reason']}"].append(
            f"{short_path(remark['path'])}{line}{memory}"
        )
    for reason, paths in places.items():
        lines += [reason, *(f"  {path}" for path in paths[:_SHOWN_FOR_A_REASON])]
        if len(paths) > _SHOWN_FOR_A_REASON:
            lines.append(f"  and {len(paths) - _SHOWN_FOR_A_REASON} more; --format json lists all")
    counts = ", ".join(f"{fields[name]} {name}" for name in _COUNTS if fields[name]) or "nothing found"
    is_preview = fields["outcome"] == "preview" and (fields["count"] or fields["removed"])
    lines.append(f"Preview: {counts}; {advice}." if is_preview else f"{counts.capitalize()}.")
    return "\n".join(lines)


def _source(source: Fields) -> str:
    place = f"project {source['projectId']}" if source["projectId"] else "global"
    if source["newProjectPath"]:
        place = f"new project {short_path(source['newProjectPath'])}"
    files = f" in {source['fileCount']} files" if source["fileCount"] > 1 else ""
    return f"{short_path(source['path'])}  {source['kind']}: {source['count']}{files} -> {place}"


def _kb_change(fields: Fields) -> str:
    names = [name for name in (fields["kb"], fields["file"]) if name]
    verb = {"existing": "There is already", "preview": "This would erase"}.get(fields["outcome"])
    undo = f" To undo it: uams kb restore {shlex.join(names)}" if fields["outcome"] == "deleted" else ""
    return f"{verb or fields['outcome'].capitalize()} {'/'.join(names)}.{undo}"


def _bases(fields: Fields) -> str:
    if not fields["total"]:
        return "No knowledge bases. To make one: uams kb create NAME"
    lines = [
        f"{base['name']}  {amount(base['fileCount'], 'document')}  {one_line(base['description'])}"
        for base in fields["bases"]
    ]
    return "\n".join([*map(str.rstrip, lines), paging_line(fields)])


def _documents(fields: Fields) -> str:
    return "\n".join([*map(_document, fields["files"]), paging_line(fields)])


def _files_added(fields: Fields) -> str:
    lines = [f"{file['outcome']:9}  {_document(file)}" for file in fields["files"]]
    return "\n".join([*lines, *(f"skipped    {it['source']}: {it['reason']}" for it in fields["skipped"])])


def _document(file: Fields) -> str:
    facts = [one_line(file["title"]), file["pages"] and amount(file["pages"], "page")]
    facts += [amount(file["sections"], "section"), day(file["addedAt"])]
    return f"{file['file']}  {dotted(*facts)}"


def _tasks(fields: Fields) -> str:
    lines = ["Not added again; this task is there already:"] if fields.get("outcome") == "duplicate" else []
    for shown in fields["tasks"] if "tasks" in fields else [fields["task"]]:
        state = " ".join(filter(None, (shown["status"], shown["owner"] and f"by {shown['owner']}")))
        until = f" until {moment(shown['leaseUntil'])}" if shown["leaseUntil"] else ""
        lines.append(f"{short_id(shown['entryId'])}  {shown['title']}  ({shown['taskType']}, {state}{until})")
        if shown["forkOf"]:
            lines.append(f"  another version of {short_id(shown['forkOf'])}; see `uams conflicts`")
        lines += [
            f"  {line}" for text in (shown["body"], shown["note"]) if text for line in text.splitlines()
        ]
    return "\n".join(lines) or "No tasks. To add one: uams task add TITLE"


def _rules(fields: Fields) -> Iterator[str]:
    for done, ids in (("Saved", fields["savedIds"]), ("Rejected", fields["rejectedIds"])):
        if ids:
            yield f"{done} {short_ids(ids)}."
    for rule in fields["rules"]:
        facts = dotted(rule["state"], day(rule["saidAt"]), rule["isGlobal"] and "all projects")
        yield f"{short_id(rule['ruleId'])}  {one_line(rule['text'])}  ({facts})"
    if any(rule["state"] == "doubtful" for rule in fields["rules"]):
        yield "To settle one: uams rules --accept ID (or --reject ID)"
    if not fields["rules"]:
        yield "No rules were said."


def _handoff(fields: Fields) -> str:
    shown = fields["handoff"]
    if shown is None:
        return "No handoff yet. To record one: uams handoff --done TEXT --next TEXT"
    origin = "Pieced together from a session of" if shown["built"] else "Handoff by"
    where = f", on {shown['branch']}" if shown.get("branch") else ""
    where += f", in worktree {shown['worktree']}" if shown.get("worktree") else ""
    lines = [f"{origin} {shown['aiIdentity']}, {moment(shown['createdAt'])}{where}"]
    lines += [f"Goal: {shown['goal']}"] if shown["goal"] else []
    headings = {
        "done": "Done",
        "deadEnds": "Dead ends",
        "openQuestions": "Open questions",
        "nextSteps": "Next steps",
    }
    for key, heading in headings.items():
        lines += [f"{heading}:", *(f"  - {item}" for item in shown[key])] if shown[key] else []
    return "\n".join(lines)


def conflicts(fields: Fields, titles: Mapping[str, str]) -> str:
    lines = []
    for conflict in fields["conflicts"]:
        lines.append(_conflict_line(conflict))
        lines += [f"  {short_id(it)}  {one_line(titles[it])}" for it in conflict["entryIds"] if it in titles]
    return "\n".join(
        [*(lines or ["No conflicts."]), *_settling_advice(fields["conflicts"]), *scope_advice(fields)]
    )


def _resolved(fields: Fields) -> str:
    others = short_ids(it for it in fields["entryIds"] if it != fields["entryId"])
    if fields["outcome"] == "both":
        return f"Noted that these all hold: {others}."
    said = "Kept" if fields["outcome"] == "kept" else "Saved"
    return f"{said} {short_id(fields['entryId'])}, which supersedes {others}."


def _pinned(fields: Fields) -> str:
    return f"{fields['outcome'].capitalize()} {short_id(fields['entryId'])}."


def _decayed(fields: Fields) -> str:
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


def _deleted(fields: Fields) -> str:
    chosen = fields["deleted"]
    lines = [f"{short_id(it['entryId'])}  {one_line(it['title'] or '')}".rstrip() for it in chosen]
    count, session = memories(fields["count"]), fields.get("session")
    if session:
        count = f"the session {session} ({count})"
        # What was learned from it comes last.
        lines = [*lines[:5], "…", *lines[-15:]] if len(lines) > _MOST_LISTED else lines
        lines = lines if fields["outcome"] == "preview" else []
    if fields["outcome"] == "preview":
        return "\n".join([*lines, f"Preview: {count} would go."])
    if fields["outcome"] == "erased":
        return "\n".join([*lines, f"Erased {count} for good."])
    which = short_id(chosen[0]["entryId"]) if len(chosen) == 1 else "ID"
    return "\n".join([*lines, f"Deleted {count}. To undo it: uams restore {shlex.quote(session or which)}"])


def _restored(fields: Fields) -> str:
    which = (
        short_ids(fields["entryIds"]) if 0 < fields["count"] <= _MOST_LISTED else memories(fields["count"])
    )
    if fields.get("session"):
        which = f"the session {fields['session']} ({memories(fields['count'])})"
    return f"{_RESTORED.get(fields['outcome'], 'Restored')}: {which}."


def _origin(fields: Fields) -> str:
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


def _stats(fields: Fields) -> str:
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


def _registered(fields: Fields) -> str:
    project = fields["project"]
    said = {"registered": "Registered", "existing": "Known already:"}.get(fields["outcome"], "Updated")
    aliases = [f"  also {short_path(alias)}" for alias in project["normalizedWorkspaceAliases"]]
    folder = short_path(project["normalizedProjectPath"])
    return "\n".join([f"{said} {folder}, as the project {project['projectId']}", *aliases])


def _merged(fields: Fields) -> str:
    return f"Merged into the project {fields['project']['projectId']}. Files moved: {fields['moved']}"


def _discovered(fields: Fields) -> str:
    rows = [
        ("root", fields["canonicalRoot"]),
        ("version", fields["uamsVersion"]),
        ("call", fields["entryCommand"]),
        ("commands", " ".join(fields["commands"])),
        ("pointers", ", ".join(fields["discoveryFiles"])),
    ]
    return f"{table(rows)}\n{fields['boundary']}"


def _synced(fields: Fields) -> str:
    lines = [f"Up to date with {fields['remote']}"]
    if fields["outcome"] == "synced":
        lines = [
            f"Synced with {fields['remote']}. Files received: {fields['received']}, sent: {fields['sent']}"
        ]
    return "\n".join([*lines, *_conflict_lines(fields["conflicts"])])


def _status(fields: Fields) -> str:
    kind = " (the UAMS kit can use it too)" if fields["kitCompatible"] else ""
    names = fields.get("projectNames", {})  # a server tells no folders
    projects = [
        f"{project['projectId']}  "
        + (names.get(project["projectId"]) or short_path(project["normalizedProjectPath"]))
        + ("  (current)" if project["projectId"] == fields["currentProjectId"] else "")
        for project in fields["registeredProjects"]
    ]
    rows = [
        ("root", short_path(fields["uamsRoot"]) + kind),
        ("writable", not fields["uamsAuthoritative"] and "not until you run `uams init`"),
        ("version", fields["uamsVersion"]),
        ("identity", fields["aiIdentity"]),
        ("token", "role" in fields and _token(fields)),
        *(
            ("project", project)
            for project in projects or ["none yet; `uams add` in a git repository makes one"]
        ),
    ]
    return table(rows)


def _token(fields: Fields) -> str:
    until = fields["expiresAt"] and f"until {moment(fields['expiresAt'])}"
    return dotted(fields["user"], fields["role"], not fields["allProjects"] and "these projects only", until)


def _health(fields: Fields) -> str:
    state = "Healthy" if fields["healthy"] else amount(len(fields["issues"]), "problem")
    repaired = " The index was rebuilt." if fields["repaired"] else ""
    counts = f"{memories(fields['entryCount'])}, {fields['archiveEntryCount']:,} of them archived"
    outdated = [
        f"{short_id(one['entryId'])}  {one_line(one['title'])}  "
        f"({gone_remark(one['goneFromCode'], one['movedInCode'])})"
        for one in fields.get("namingGoneCode", ())
    ]
    return "\n".join([*fields["issues"], *outdated, f"{state}; {counts}.{repaired}"])


def _indexed(fields: Fields) -> str:
    embedded = f", {fields['embedded']:,} newly embedded" if fields["mode"] != "keyword" else ""
    return f"Up to date for {fields['mode']} search: {memories(fields['entryCount'])}{embedded}."


def _events(fields: Fields) -> str:
    return "\n".join(map(event_line, fields["events"])) or "Nothing logged."


def _saved_line(entry: Fields) -> str:
    facts = dotted(entry["memoryType"], entry["subject"], "project" if entry["projectId"] else "global")
    return f"{short_id(entry['entryId'])}  {one_line(entry['title'])}  ({facts})"


def _conflict_line(conflict: Fields) -> str:
    return f"{conflict['kind']}  {short_ids(conflict['entryIds'])}  {conflict['reason']}"


def _conflict_lines(conflicts: list[Fields]) -> list[str]:
    return [*map(_conflict_line, conflicts), *_settling_advice(conflicts)]


def _settling_advice(conflicts: list[Fields]) -> list[str]:
    ids = short_ids(conflicts[0]["entryIds"]) if len(conflicts) == 1 else "ID ID"
    return [f"To settle it: uams resolve {ids} --keep ID (or --merge TEXT, or --both)"] if conflicts else []


# By operation. Those that are not here show memories, which `text.render` does.
REPORTS: dict[str, Callable[[Fields], str]] = {
    "timeline": looking_back.timeline,
    "sessions": looking_back.sessions,
    "write": _saved,
    "correct": _saved,
    "add": lambda fields: "\n".join(_added(fields)),
    "extract": lambda fields: "\n".join(_extracted(fields)),
    "chat": lambda fields: "\n".join(_answered(fields)),
    "archive": _archived,
    **dict.fromkeys(("kb.create", "kb.remove", "kb.delete_file", "kb.restore"), _kb_change),
    "kb.list": _bases,
    "kb.add_file": _files_added,
    "kb.list_files": _documents,
    "kb.get_file": lambda fields: fields["text"],
    "brief": lambda fields: fields["text"] or "Nothing is known yet.",
    "handoff": _handoff,
    "rules": lambda fields: "\n".join(_rules(fields)),
    **{f"tasks.{verb}": _tasks for verb in ("add", "list", "claim", "release", "block", "done")},
    "resolve": steering.with_effects(_resolved),
    **dict.fromkeys(("pin", "unpin"), _pinned),
    **steering.REPORTS,
    "decay": _decayed,
    "origin": _origin,
    "delete": steering.with_effects(_deleted),
    "restore": steering.with_effects(_restored),
    "register_project": _registered,
    "merge_projects": _merged,
    "sync": _synced,
    "status": _status,
    "discover": _discovered,
    "stats": _stats,
    "health": _health,
    "index": _indexed,
    "audit": _events,
}
