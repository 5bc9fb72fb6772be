"""Lists every public name. `python tests/surface.py` writes the listing to surface.txt.

It adds what is new, and refuses to drop or change a line: those are promises.
"""

import ast
import dataclasses
import inspect
import json
import os
import re
import sys
import tempfile
import typing
from pathlib import Path

import click
from support_tour import all_commands, tour

import uams_hybrid
from uams_hybrid import Memory, config, errors, results
from uams_hybrid.cli.app import uams
from uams_hybrid.evaluation.ageing import AgeingReport
from uams_hybrid.evaluation.answering import ChatReport
from uams_hybrid.evaluation.conflicts import ConflictReport
from uams_hybrid.evaluation.extraction import ExtractionReport
from uams_hybrid.evaluation.report import Report
from uams_hybrid.facade.knowledge import Knowledge
from uams_hybrid.facade.remote_reports import CallerStatus
from uams_hybrid.facade.tasks import Tasks
from uams_hybrid.facade.ump import Ump
from uams_hybrid.mcp.server import TOOL_SETS
from uams_hybrid.remote import methods
from uams_hybrid.result import camel_case
from uams_hybrid.server import app, replies

LISTING = Path(__file__).with_name("surface.txt")
PACKAGE = Path(uams_hybrid.__file__).parent
GROUPS = {"Memory": Memory, "Memory.kb": Knowledge, "Memory.tasks": Tasks, "Memory.ump": Ump}
# What the tour does not print, or not in full. These keys are read from the types.
_UNTOURED = {
    "eval": Report,
    "eval --decay": AgeingReport,
    "eval --chat": ChatReport,
    "eval PAIRS": ConflictReport,
    "eval MESSAGES": ExtractionReport,
    "status --server": CallerStatus,
}
# Their keys are data, not names.
_FREE_OBJECTS = ("signals", "mcpServers")
_ENTRY_KEYS = {camel_case(field.name) for field in dataclasses.fields(results.Entry)} - {
    "ump",
    "supersedesNotes",
}


def current(printed):
    """Return each promise as (heading, line). `printed` is the tour in JSON."""
    parts = (_commands(), _json_keys(printed), _tools(), _routes(), _python(), _settings(), _error_codes())
    return {promise for part in parts for promise in part}


def listed():
    promises, heading = set(), None
    for line in LISTING.read_text("utf-8").splitlines():
        if line.startswith("  "):
            promises.add((heading, line[2:]))
        elif line:
            heading = line
    return promises


def as_text(promises):
    headings = sorted({heading for heading, _ in promises})
    return "\n".join(
        f"{heading}\n" + "".join(f"  {line}\n" for of, line in sorted(promises) if of == heading)
        for heading in headings
    )


def public_methods():
    for group, kind in GROUPS.items():
        for name in dir(kind):
            if not name.startswith("_"):
                yield group, name, getattr(kind, name)


def _commands():
    shared = {flag for option in uams.params for flag in option.opts} - {"--version"}
    yield from (("command uams", line) for option in uams.params for line in _parameter(option, None))
    for name, command in all_commands(with_groups=True).items():
        yield "commands", name
        assert shared <= {flag for option in command.params for flag in option.opts}, name
        for position, argument in enumerate(it for it in command.params if isinstance(it, click.Argument)):
            yield from ((f"command uams {name}", line) for line in _parameter(argument, position))
        for option in command.params:
            if isinstance(option, click.Option) and option.opts[0] not in shared:
                yield from ((f"command uams {name}", line) for line in _parameter(option, None))


def _parameter(parameter, position):
    name = parameter.opts[0] if position is None else f"argument {position + 1}"
    is_flag = getattr(parameter, "is_flag", False)
    facts = [
        "flag" if is_flag else parameter.type.name.removesuffix(" range"),
        parameter.required and "required",
        (parameter.multiple or parameter.nargs < 0) and "repeatable",
        not is_flag and isinstance(parameter.default, str | int | float) and f"default {parameter.default!r}",
    ]
    yield f"{name}: {', '.join(filter(None, facts))}"
    yield from (f"{name} {choice}" for choice in getattr(parameter.type, "choices", ()))


def _json_keys(printed):
    for name, text in printed:
        fields = json.loads(text)
        yield from ((f"json of uams {name}", path) for path in _paths(fields, ""))
        if "outcome" in fields:
            yield f"json of uams {name}", f"outcome {fields['outcome']}"
    for name, kind in _UNTOURED.items():
        yield from ((f"json of uams {name}", path) for path in _typed_paths(kind, ""))


def _typed_paths(kind, path):
    if dataclasses.is_dataclass(kind):
        for name, inner_kind in typing.get_type_hints(kind).items():
            inner = f"{path}.{camel_case(name)}".removeprefix(".")
            yield inner
            yield from _typed_paths(inner_kind, inner)
    for member in typing.get_args(kind):
        yield from _typed_paths(member, f"{path}[]" if typing.get_origin(kind) is tuple else path)


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(_FREE_OBJECTS):
        # An entry's keys stand once, under `uams get`.
        known = _ENTRY_KEYS if path and value.keys() >= _ENTRY_KEYS else ()
        if known:
            yield f"{path}: an entry"
        for key in value.keys() - known:
            inner = f"{path}.{key}".removeprefix(".")
            yield inner
            yield from _paths(value[key], inner)


def _tools():
    for name, tools in TOOL_SETS.items():
        yield from (("mcp tools", f"{name}: {tool.name}") for tool in tools)
    for tool in TOOL_SETS["all"]:
        yield from ((f"mcp {tool.name}", line) for line in _properties(tool.schema, ""))


def _properties(schema, prefix):
    for key, inner in schema.get("properties", {}).items():
        required = ", required" if key in schema.get("required", ()) else ""
        yield f"{prefix}{key}: {inner.get('type', 'any')}{required}"
        yield from (f"{prefix}{key} {choice}" for choice in inner.get("enum", ()))
        yield from _properties(inner.get("items", inner), f"{prefix}{key}.")


def _routes():
    for route in app.ROUTES:
        # The page's own files are loaded by the page alone.
        if not route.path.endswith((".js", ".css", ".svg")):
            yield from (("http routes", f"{verb} {route.path}") for verb in route.methods - {"HEAD"})
    for name, method in methods.METHODS.items():
        yield from ((f"http /api/{name}", argument) for argument in method.arguments)
    yield from (("http headers", value) for name, value in vars(methods).items() if name.endswith("_HEADER"))


def _python():
    yield from (("python uams_hybrid", name) for name in uams_hybrid.__all__)
    for group, name, member in public_methods():
        if isinstance(member, property):
            yield f"python {group}", name
            continue
        signature = inspect.signature(member)
        yield f"python {group}", f"{name}() -> {signature.return_annotation}"
        parameters = [it for it in signature.parameters.values() if it.name != "self"]
        for position, parameter in enumerate(parameters, 1):
            place = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{position}: "
            star = "*" if parameter.kind == parameter.VAR_POSITIONAL else ""
            default = getattr(parameter.default, "__name__", repr(parameter.default))
            default = "" if parameter.default is parameter.empty else f"={default}"
            yield f"python {group}.{name}", f"{place}{star}{parameter.name}{default}"
    for name in results.__all__:
        kind = getattr(results, name)
        yield "python uams_hybrid.results", f"{name}({kind.__base__.__name__})"
        for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
            if field.name in kind.__annotations__:
                yield f"python results.{name}", f"{field.name}: {field.type.replace('audit.', '')}"
    yield from (
        ("python uams_hybrid.errors", f"{it.__name__}({it.__base__.__name__})") for it in _errors(errors)
    )


def _settings():
    table = ""
    for line in (PACKAGE / "store/templates/uams.toml").read_text("utf-8").splitlines():
        if line.startswith("["):
            table = f"{line} "
        elif setting := re.match(r"(?:# )?(\w+) = ", line):
            yield "settings of a root", f"{table}{setting[1]}"
    yield from (
        ("settings of a root", f"[decay.half_lives] {it}") for it in config.DecaySettings().half_lives
    )
    # Those of the user's config have no template, so they are found where the code reads them.
    for file in PACKAGE.rglob("*.py"):
        source = file.read_text("utf-8")
        yield from (
            ("settings in the environment", it) for it in re.findall(r'get\("(UAMS_[A-Z_]+)"', source)
        )
        if "user_table(" in source or "config.Table" in source or "user_config.get" in source:
            yield from (("settings of a user", key) for key in _keys_read(source))


def _keys_read(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = ast.unparse(node.func)
            if called.endswith("user_table"):
                yield f"[{node.args[0].value}]"
            elif re.search(r"(?i)(table|settings).*\.(texts?|number|flag)$|user_config.get$", called):
                yield node.args[0].value


def _error_codes():
    yield from (("error codes", f"{kind.code}: {kind.__name__}") for kind in _errors(errors))
    yield from (("error codes of http", kind.code) for kind in _errors(replies))


def _errors(module):
    kinds = (kind for kind in vars(module).values() if isinstance(kind, type))
    return [kind for kind in kinds if issubclass(kind, Exception) and kind.__module__ == module.__name__]


def _rewrite():
    with tempfile.TemporaryDirectory() as folder:
        leading_home = ("UAMS_", "XDG_", "CLAUDE_", "CODEX_", "CURSOR_", "GEMINI_", "CLINE_", "OPENCODE_")
        for name in [it for it in os.environ if it.startswith(leading_home) or it.endswith("_HOME")]:
            del os.environ[name]
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), f"{folder}/home"))
        Path.home().mkdir()
        promises = current(tour(Path(folder).resolve(), "json"))
    if broken := LISTING.exists() and listed() - promises:
        sys.exit(
            f"{as_text(broken)}\nThese are gone or changed. If that breaks nobody, delete their lines first."
        )
    LISTING.write_text(as_text(promises), "utf-8", newline="\n")


if __name__ == "__main__":
    _rewrite()
