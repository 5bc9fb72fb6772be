"""Running an operation of the table and showing its result, with what some commands add to that."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from uams_hybrid.arguments import CLI, PHRASE
from uams_hybrid.cli.invocation import Fields, Invocation, warn
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.messages import did_you_mean
from uams_hybrid.operations import OPERATIONS, Operation
from uams_hybrid.resident import client
from uams_hybrid.result import Answer, Result
from uams_hybrid.store import scan
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import MEMORY_TYPES

Options = dict[str, Any]

# Enough for the longest body in any encoding; more than that is refused for its length anyway.
_MAX_INPUT_BYTES = 8_000_000
_MOST_TITLES = 20


def run_operation(invocation: Invocation, operation: Operation, options: Options) -> None:
    for argument in operation.arguments_on(CLI):
        if argument.place == PHRASE:
            options[argument.name] = " ".join(options[argument.name])
        if argument.reads_input and options[argument.name] == "-":
            options[argument.name] = decode(sys.stdin.buffer.read(_MAX_INPUT_BYTES) if sys.stdin else b"")[0]
    _RUNNERS.get(operation.name, _run)(invocation, operation, options)


def _run(invocation: Invocation, operation: Operation, options: Options) -> None:
    _show(invocation, operation, _result(invocation, operation, options), options)


def _result(invocation: Invocation, operation: Operation, options: Options) -> Result:
    with invocation.memory() as memory:
        result: Result = operation.call(memory, {key: options[key] for key in options if key != "detail"})
    return result


def _show(invocation: Invocation, operation: Operation, result: Result, asked: Options) -> None:
    """A person's report gets the options as the field "asked", beside those of the result."""
    if invocation.format != "text":
        invocation.show_data(result, asked.get("detail"))
        return
    from uams_hybrid.cli import reports, text

    if report := reports.REPORTS.get(operation.name):
        invocation.show(result, lambda fields: report(fields | {"asked": asked}))
    else:
        fields = result.to_json()
        warn(*fields.get("warnings", ()))
        print(text.render(fields | {"asked": asked}))  # it is harmless already, and may have colours


def _find(invocation: Invocation, operation: Operation, options: Options) -> None:
    find = _result if invocation.server_url else _found_here
    result, memory_type = find(invocation, operation, options), options["memory_type"]
    # Files made by hand may have any type, so an unknown one is no reason to refuse.
    is_unusual = memory_type and memory_type.lower() not in MEMORY_TYPES
    if is_unusual and invocation.format == "text" and not result.to_json()["count"]:
        warn(f"--type is not one of the usual types{did_you_mean(memory_type, MEMORY_TYPES)}")
    _show(invocation, operation, result, options)


def _found_here(invocation: Invocation, operation: Operation, options: Options) -> Result:
    root, arguments = Root(invocation.uams_root), {key: options[key] for key in options if key != "detail"}
    # A model may take a minute, for which a resident would show no progress and answer nobody else.
    is_quick = operation.name == "search" and not (options["semantic"] or options["rerank"])
    if is_quick and not invocation.ai_identity and (answer := client.ask(root, operation.name, arguments)):
        return Answer(answer)
    scan.start([f"{root.path}/{top}" for top in TOP_FOLDERS])
    return _result(invocation, operation, options)


def _chat(invocation: Invocation, operation: Operation, options: Options) -> None:
    result = _result(invocation, operation, options)
    _show(invocation, operation, _gist(result.to_json()) if invocation.format == "agent" else result, options)


class _Gist(Result):
    """An answer without the fields that a model's context can spare."""

    answer: tuple[str, ...]
    source: tuple[str, ...]
    warnings: tuple[str, ...]


def _gist(fields: Fields) -> _Gist:
    from uams_hybrid.cli.reports import source_line

    is_worded = fields["method"] == "model"
    sources = (source_line(one) + (f" “{one['quote']}”" if is_worded else "") for one in fields["citations"])
    return _Gist(tuple(fields["answer"].split("\n")), tuple(sources), tuple(fields["warnings"]))


def _archive(invocation: Invocation, operation: Operation, options: Options) -> None:
    ids = [given for given in (options.pop("named"), options["entry_id"]) if given is not None]
    if len(ids) != 1:
        raise InvalidInputError("name one entry, as ID or with --entry-id")
    _run(invocation, operation, options | {"entry_id": ids[0]})


def _brief(invocation: Invocation, operation: Operation, options: Options) -> None:
    _run(invocation, operation, options | {"budget": invocation.budget})


def _conflicts(invocation: Invocation, operation: Operation, options: Options) -> None:
    titles = {}
    with invocation.memory() as memory:
        result = memory.conflicts(**options)
        found = result.to_json()["conflicts"] if invocation.format == "text" else []
        for entry_id in [entry_id for conflict in found for entry_id in conflict["entryIds"]][:_MOST_TITLES]:
            # Unlike `get`, this does not count as a use of the memory.
            with suppress(NotFoundError):
                titles[entry_id] = memory.origin(entry_id).to_json()["title"]
    _show(invocation, operation, result, options | {"titles": titles})


def _import(invocation: Invocation, operation: Operation, options: Options) -> None:
    needs_yes = not options.pop("yes") and options["discover"] and not options["dry_run"]
    result = _result(invocation, operation, options | {"dry_run": options["dry_run"] or needs_yes})
    _show(invocation, operation, result, options)


def _export(invocation: Invocation, operation: Operation, options: Options) -> None:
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
        _show(invocation, operation, save(path, _result(invocation, operation, options).to_json()), options)
    else:
        result = _result(invocation, OPERATIONS["export_file"], options | {"path": path})
        _show(invocation, operation, result, options)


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
