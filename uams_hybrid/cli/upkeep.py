"""Commands that report on a root and keep it in order."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.cli.phrases import Fields, amount, dotted, event_line, memories, moment, short_path, table


@command("status")
def status(invocation: Invocation) -> None:
    """Show the root, the identity and the projects.

    \b
      uams status
    """
    with invocation.memory() as memory:
        result = memory.status()
    show(invocation, result, as_text=_status)


@command("health")
@click.option("--repair", is_flag=True, help="Rebuild the index and clear what crashes left behind.")
def health(invocation: Invocation, repair: bool) -> None:
    """Name every file that has a problem.

    \b
      uams health
      uams health --repair
    """
    with invocation.memory() as memory:
        result = memory.health(repair=repair)
    show(invocation, result, as_text=_health)


@command("index")
@click.option("--semantic", is_flag=True, help="Also fetch the model and embed what is new.")
@click.option("--rebuild", is_flag=True, help="Index every file afresh. Vectors are reused.")
def index(invocation: Invocation, **options: Any) -> None:
    """Bring the indexes up to date now, instead of at the next search.

    \b
      uams index --semantic
    """
    with invocation.memory() as memory:
        result = memory.index(**options)
    show(invocation, result, as_text=_indexed)


@command("audit")
@click.option("--entry-id", metavar="ID", help="Only events about this entry.")
@click.option("--outcome", help="Only this outcome, such as accepted, duplicate or refused.")
@click.option("--limit", default=50, metavar="N", show_default=True, help="How many of the latest events.")
def audit(invocation: Invocation, **options: Any) -> None:
    """Show who changed what, and what was refused.

    \b
      uams audit --outcome refused
      uams audit --entry-id 3aaffd74
    """
    with invocation.memory() as memory:
        result = memory.audit(**options)
    show(invocation, result, as_text=_events)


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
    return "\n".join([*fields["issues"], f"{state}; {counts}.{repaired}"])


def _indexed(fields: Fields) -> str:
    embedded = f", {fields['embedded']:,} newly embedded" if fields["mode"] != "keyword" else ""
    return f"Up to date for {fields['mode']} search: {memories(fields['entryCount'])}{embedded}."


def _events(fields: Fields) -> str:
    return "\n".join(map(event_line, fields["events"])) or "Nothing logged."
