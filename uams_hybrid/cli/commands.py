"""The commands that are built from the table of operations, with what some of them add."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from uams_hybrid.arguments import CLI, PHRASE
from uams_hybrid.cli.options import Invocation, command, group, help_text, parameter_for
from uams_hybrid.cli.output import show, warn
from uams_hybrid.cli.parsing import FILE, Option
from uams_hybrid.errors import NotFoundError
from uams_hybrid.messages import did_you_mean
from uams_hybrid.operations import OPERATIONS, Operation
from uams_hybrid.result import Result
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import MEMORY_TYPES

Options = dict[str, Any]

# Enough for the longest body in any encoding; more than that is refused for its length anyway.
_MAX_INPUT_BYTES = 8_000_000
_MOST_TITLES = 20
_GROUPS = {
    "kb": (
        "Keep documents in knowledge bases, apart from the memories.",
        (
            "kb create handbook",
            "kb add-file handbook runbook.pdf docs/",
            'search "how do we roll back" --kb handbook',
        ),
    ),
    "task": (
        "Share tasks between agents, and claim them.",
        ('task add "Add an index on orders.user_id" --type bug', "task claim 3aaffd74 --ai-identity codex"),
    ),
}


def name_of(operation: Operation) -> str:
    """Return the words of an operation's command, such as "kb add-file"."""
    return operation.command or operation.name.replace("tasks.", "task.").replace(".", " ").replace("_", "-")


def build(word: str) -> click.Command:
    """Return the command, or the group of commands, that starts with this word."""
    rows = (row for row in OPERATIONS.values() if row.help and name_of(row).split()[0] == word)
    commands = [_command_for(row) for row in rows]
    return group(word, help_text(*_GROUPS[word]), commands) if word in _GROUPS else commands[0]


def _command_for(operation: Operation) -> click.Command:
    name, arguments = name_of(operation), operation.arguments_on(CLI)

    def run(invocation: Invocation, **options: Any) -> None:
        for argument in arguments:
            if argument.place == PHRASE:
                options[argument.name] = " ".join(options[argument.name])
            if argument.reads_input and options[argument.name] == "-":
                options[argument.name] = decode(
                    sys.stdin.buffer.read(_MAX_INPUT_BYTES) if sys.stdin else b""
                )[0]
        _RUNNERS.get(operation.name, _run)(invocation, operation, options)

    parameters = {one.name: one for one in (*map(parameter_for, arguments), *_own_parameters(operation.name))}
    text = help_text(operation.help, (f"{name} {example}" for example in operation.examples))
    return command(name, help=text, params=list(parameters.values()))(run)


def _own_parameters(name: str) -> list[click.Parameter]:
    """Return what a command takes beside, or in place of, the arguments of its operation."""
    if name == "archive":
        return [
            click.Argument(["named"], metavar="ID", required=False),
            Option(["--entry-id"], metavar="ID", help="The same as the argument."),
        ]
    if name == "import_files":
        return [Option(["--yes"], is_flag=True, help="Import what --discover finds.")]
    if name == "export":
        return [click.Argument(["path"], metavar="[FILE]", required=False, type=FILE)]
    if name == "sync":
        return [Option(["--sessions/--no-sessions"], default=None, help=OPERATIONS[name].arguments[-1].help)]
    return []


def _run(invocation: Invocation, operation: Operation, options: Options) -> None:
    detail = options.pop("detail", None)
    _show(invocation, operation, _result(invocation, operation, options), detail)


def _result(invocation: Invocation, operation: Operation, options: Options) -> Result:
    with invocation.memory() as memory:
        result: Result = operation.call(memory, options)
    return result


def _show(invocation: Invocation, operation: Operation, result: Result, detail: str | None = None) -> None:
    as_text = None
    if invocation.format == "text":
        from uams_hybrid.cli.reports import REPORTS

        as_text = REPORTS.get(operation.name)
    show(invocation, result, detail, as_text=as_text)


def _find(invocation: Invocation, operation: Operation, options: Options) -> None:
    invocation.scan_ahead()
    detail, memory_type = options.pop("detail"), options["memory_type"]
    result = _result(invocation, operation, options)
    # Files made by hand may have any type, so an unknown one is no reason to refuse.
    is_unusual = memory_type and memory_type.lower() not in MEMORY_TYPES
    if is_unusual and invocation.format == "text" and not result.to_json()["count"]:
        warn(f"--type is not one of the usual types{did_you_mean(memory_type, MEMORY_TYPES)}")
    show(invocation, result, detail)


def _chat(invocation: Invocation, operation: Operation, options: Options) -> None:
    result = _result(invocation, operation, options)
    _show(invocation, operation, _gist(result.to_json()) if invocation.format == "agent" else result)


def _gist(fields: Options) -> Result:
    """Return an answer without the fields that a model's context can spare."""
    from uams_hybrid.cli.reports import source_line

    @dataclass(frozen=True)
    class Gist(Result):
        answer: tuple[str, ...]
        source: tuple[str, ...]
        warnings: tuple[str, ...]

    is_worded = fields["method"] == "model"
    sources = (source_line(one) + (f" “{one['quote']}”" if is_worded else "") for one in fields["citations"])
    return Gist(tuple(fields["answer"].split("\n")), tuple(sources), tuple(fields["warnings"]))


def _archive(invocation: Invocation, operation: Operation, options: Options) -> None:
    ids = [given for given in (options.pop("named"), options["entry_id"]) if given is not None]
    if len(ids) != 1:
        raise click.UsageError("Name one entry, as ID or with --entry-id.", click.get_current_context())
    _run(invocation, operation, options | {"entry_id": ids[0]})


def _brief(invocation: Invocation, operation: Operation, options: Options) -> None:
    _run(invocation, operation, options | {"budget": invocation.budget})


def _conflicts(invocation: Invocation, operation: Operation, options: Options) -> None:
    from uams_hybrid.cli import reports

    titles = {}
    with invocation.memory() as memory:
        result = memory.conflicts(**options)
        found = result.to_json()["conflicts"] if invocation.format == "text" else []
        for entry_id in [entry_id for conflict in found for entry_id in conflict["entryIds"]][:_MOST_TITLES]:
            # Unlike `get`, this does not count as a use of the memory.
            with suppress(NotFoundError):
                titles[entry_id] = memory.origin(entry_id).to_json()["title"]
    show(invocation, result, as_text=lambda fields: reports.conflicts(fields, titles))


def _import(invocation: Invocation, operation: Operation, options: Options) -> None:
    from uams_hybrid.cli import reports

    is_confirmed, advice = options.pop("yes"), "nothing was changed"
    if options["discover"] and not options["dry_run"]:
        options["dry_run"], advice = (
            not is_confirmed,
            "add --yes to import all of it, or name some of its paths",
        )
    result = _result(invocation, operation, options)
    show(invocation, result, as_text=lambda fields: reports.imported(fields, advice))


def _export(invocation: Invocation, operation: Operation, options: Options) -> None:
    from uams_hybrid.cli import reports
    from uams_hybrid.imports.export import as_text, export_to, save
    from uams_hybrid.store.projects import ProjectName

    path = options.pop("path")
    if path in (None, "", "-") and not invocation.server_url:
        is_global, name = options.pop("is_global", False), ProjectName(**options)
        with invocation.memory() as memory:
            warnings = export_to(memory.context, name, sys.stdout, is_global=is_global)
        warn(*warnings)
    elif not path or path == "-":
        exported = _result(invocation, operation, options).to_json()
        warn(*exported["warnings"])
        sys.stdout.write(as_text(exported["lines"]))
    elif invocation.server_url:
        show(
            invocation,
            save(path, _result(invocation, operation, options).to_json()),
            as_text=reports.exported,
        )
    else:
        result = _result(invocation, OPERATIONS["export_file"], options | {"path": path})
        show(invocation, result, as_text=reports.exported)


_RUNNERS: dict[str, Callable[[Invocation, Operation, Options], None]] = {
    "search": _find,
    "list": _find,
    "chat": _chat,
    "archive": _archive,
    "brief": _brief,
    "conflicts": _conflicts,
    "import_files": _import,
    "export": _export,
}
