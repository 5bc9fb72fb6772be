"""Commands that bring memories in from files, and out again."""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, global_option, project_options
from uams_hybrid.cli.output import show, warn
from uams_hybrid.cli.parsing import FILE
from uams_hybrid.cli.phrases import Fields, memories, short_id, short_path

_COUNTS = ("imported", "updated", "unchanged", "kept", "deleted", "removed", "skipped", "masked")
_SHOWN_FOR_A_REASON = 3


@command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
@click.option("--discover", is_flag=True, help="Preview what agents and Obsidian keep on this machine.")
@click.option("--yes", is_flag=True, help="Import what --discover finds.")
@click.option("--dry-run", is_flag=True, help="Show the report, and change nothing.")
@click.option("--source", help="A name that the memories are known by. Default: the path.")
@global_option
@project_options
def import_files(
    invocation: Invocation, paths: tuple[str, ...], discover: bool, yes: bool, dry_run: bool, **options: Any
) -> None:
    """Import agent files, transcripts, notes, vaults or JSON Lines.

    PATH is a file or a folder: CLAUDE.md, AGENTS.md, GEMINI.md, Cursor rules, memories and transcripts
    of Claude Code and Codex, Markdown, an Obsidian vault, an export, or JSON Lines with "text".

    Sources are never changed. Importing again adds nothing twice. Credentials are masked.

    \b
      uams import --discover
      uams import CLAUDE.md ~/Obsidian/work --dry-run
    """
    with invocation.memory() as memory:
        result = memory.import_files(
            *paths, discover=discover, dry_run=dry_run or (discover and not yes), **options
        )
    advice = (
        "add --yes to import all of it, or name some of its paths"
        if discover and not dry_run
        else "nothing was changed"
    )
    show(invocation, result, as_text=lambda fields: _report(fields, advice))


@command("export")
@click.argument("path", metavar="[FILE]", required=False, type=FILE)
@click.option("--global", "is_global", is_flag=True, help="Only what belongs to no project.")
@project_options
def export(invocation: Invocation, path: str | None, **options: Any) -> None:
    """Write all memories as JSON Lines that import back whole.

    Without FILE the lines are printed. A FILE that ends in .ump.json or .ump.md gets UMP records.

    \b
      uams export backup.jsonl
      uams export shop.ump.json --project-path .
    """
    from uams_hybrid.imports.export import ExportResult, as_text, save

    path = None if path == "-" else path
    result: ExportResult | None
    with invocation.memory() as memory:
        if path and not invocation.server_url:
            result = memory.export_file(path, **options)
        else:
            exported = memory.export(**options).to_json()
            result = save(path, exported) if path else None
    if result:
        show(invocation, result, as_text=_exported)
        return
    warn(*exported["warnings"])
    sys.stdout.write(as_text(exported["lines"]))


def _exported(fields: Fields) -> str:
    return f"Exported {memories(fields['count'])} to {short_path(fields['path'])}"


def _report(fields: Fields, advice: str) -> str:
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
