"""What each command of the table tells a person about its result."""

from __future__ import annotations

import posixpath
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from itertools import groupby
from textwrap import indent

from uams_hybrid.cli.invocation import Fields, Report
from uams_hybrid.cli.text import (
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
_MOST_FILES = 5
_MARGIN = " " * len("  09:30  ")
_RESTORED = {
    "undeleted": "Brought back from the trash",
    "unarchived": "Brought back from the archive",
    "rewarmed": "Hot again",
    "reinstated": "Current again",
    "reverted": "Back at that version",
}


def _timeline(fields: Fields) -> str:
    blocks = []
    # By this machine's zone, which may not be a server's.
    for name, group in groupby(fields["items"], key=lambda item: day(item["startedAt"])):
        items = list(group)
        lines = [
            f"{name} {date.fromisoformat(name):%A}",
            *(line for item in items for line in _item_lines(item)),
        ]
        if more := sum(item["moreSaved"] for item in items):
            lines.append(f"  and {more:,} more saved: uams list --since {name} --until {name}")
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, _timeline_closing(fields)])


def _sessions(fields: Fields) -> str:
    rows = (
        f"{item['shortId']}  {dotted(moment(item['endedAt']), *_item_facts(item))}\n  {item['goal']}\n"
        for item in fields["items"]
    )
    return "\n".join([*rows, _timeline_closing(fields)])


def _item_lines(item: Fields) -> Iterator[str]:
    facts = dotted(f"{item['kind']} {item['shortId']}", *_item_facts(item))
    yield f"  {moment(item['startedAt'])[11:]}  {facts}"
    labelled = item["kind"] in ("session", "handoff")
    for label, text in (("Goal", item["goal"]), ("Outcome", item["outcome"]), ("Files", _item_files(item))):
        if text:
            yield f"{_MARGIN}{f'{label}: ' * labelled}{one_line(text)}"


def _item_facts(item: Fields) -> tuple[object, ...]:
    return (
        item["projectName"] and f"in {item['projectName']}",
        item["aiIdentity"] and f"by {item['aiIdentity']}",
        item["branch"] and f"on {item['branch']}",
        item["turns"] and amount(item["turns"], "turn"),
        item["unfinished"] and "unfinished",
        item["unattended"] and "unattended",
    )


def _item_files(item: Fields) -> str:
    """Name the folder that the files share only once."""
    paths = item["files"][:_MOST_FILES]
    more = f" and {len(item['files']) - len(paths)} more" if len(item["files"]) > len(paths) else ""
    shared = posixpath.commonprefix(paths).rpartition("/")[0] if len(paths) > 1 else ""
    if not shared:
        return ", ".join(paths) + more
    return f"{shared}/{{{', '.join(path.removeprefix(f'{shared}/') for path in paths)}}}{more}"


def _timeline_closing(fields: Fields) -> str:
    lines = [paging_line(fields)]
    if any(item["session"] for item in fields["items"]):
        lines.append("To read a session: uams get ID --around 20")
    if scope_advice(fields):
        lines.append("No project's work is shown; be in its folder, or add --all-projects.")
    return "\n".join(lines)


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


def _exported(fields: Fields) -> str:
    return f"Exported {memories(fields['count'])} to {short_path(fields['path'])}"


def _imported(fields: Fields) -> str:
    advice = "add --yes to import all of it, or name some of its paths"
    advice = "nothing was changed" if fields["asked"]["dry_run"] else advice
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
    if counts == f"{fields['skipped']} skipped":
        counts = f"nothing to import; {counts}"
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


def _conflicts(fields: Fields) -> str:
    lines, titles = [], fields["asked"]["titles"]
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


def _with_effects(report: Callable[[Fields], str]) -> Report:
    """Return a report that tells of a dry run what it would change. That of `delete` has its own preview."""

    def lines(fields: Fields) -> Iterator[str]:
        from uams_hybrid.changes.plan import EFFECTS, PREVIEW

        is_preview = fields["outcome"] == PREVIEW
        yield "Preview: nothing was changed." if is_preview and "deleted" not in fields else report(fields)
        for one in fields["effects"] if is_preview else ():
            yield f"  {short_id(one['entryId'])}  {EFFECTS[one['kind']]}: {one_line(one['text'] or '')}"

    return lines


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
REPORTS: dict[str, Report] = {
    "timeline": _timeline,
    "sessions": _sessions,
    "write": _saved,
    "correct": _saved,
    "add": _added,
    "extract": _extracted,
    "chat": _answered,
    "archive": _archived,
    **dict.fromkeys(("kb.create", "kb.remove", "kb.delete_file", "kb.restore"), _kb_change),
    "kb.list": _bases,
    "kb.add_file": _files_added,
    "kb.list_files": _documents,
    "kb.get_file": lambda fields: fields["text"],
    "brief": lambda fields: fields["text"] or "Nothing is known yet.",
    "handoff": _handoff,
    "rules": _rules,
    **{f"tasks.{verb}": _tasks for verb in ("add", "list", "claim", "release", "block", "done")},
    "resolve": _with_effects(_resolved),
    **dict.fromkeys(("pin", "unpin"), _pinned),
    "told": _told,
    **dict.fromkeys(("pause", "resume"), _pauses),
    "feedback": _with_effects(_feedback),
    "move": _with_effects(_moved),
    "trash": _trash,
    "conflicts": _conflicts,
    "import_files": _imported,
    "export": _exported,
    "decay": _decayed,
    "origin": _origin,
    "delete": _with_effects(_deleted),
    "restore": _with_effects(_restored),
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
