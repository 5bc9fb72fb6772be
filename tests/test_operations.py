"""The table of operations agrees with `Memory`, and every command's result has one shape."""

import dataclasses
import inspect
import json
import pickle
import re
import subprocess
import sys
from operator import attrgetter

import pytest
from support_tour import NOT_RESULTS, all_commands, tour

from uams_hybrid import Memory, agent_format, results
from uams_hybrid.arguments import FLAG, HTTP, LIST, REST
from uams_hybrid.context import ProjectArguments
from uams_hybrid.operations import OPERATIONS

_READING = (
    *("search", "get", "list", "read", "chat", "extract", "brief", "conflicts", "origin", "history"),
    *("discover", "doctor", "status", "stats", "health", "index", "audit", "eval", "timeline", "sessions"),
    *("kb list", "kb list-file", "kb get-file", "task list", "token list", "told", "trash"),
)
_NO_OPERATIONS = ("open", "init", "close", "ump.subscribe", "ump.rehydrate")


@pytest.fixture(scope="module")
def methods(tmp_path_factory):
    """Each public method of a memory by its name, such as "tasks.claim"."""
    Memory.init(root := tmp_path_factory.mktemp("root"))
    with Memory.open(root) as memory:
        owners = {"": memory} | {f"{group}.": getattr(memory, group) for group in ("kb", "tasks", "ump")}
        names = (
            prefix + name
            for prefix, owner in owners.items()
            for name, member in vars(type(owner)).items()
            if name[0] != "_" and not isinstance(member, property)
        )
        yield {name: attrgetter(name)(memory) for name in names}


def test_every_method_is_an_operation(methods):
    assert methods.keys() - _NO_OPERATIONS == OPERATIONS.keys()


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_an_operation_has_the_arguments_and_defaults_of_its_method(methods, operation):
    declared = dict(inspect.signature(methods[operation.name]).parameters)
    listed = {argument.name: argument for argument in operation.arguments if argument.name != "detail"}
    rest = next((declared.pop(one.name) for one in [*declared.values()] if one.kind == one.VAR_KEYWORD), None)
    positional = [name for name, one in declared.items() if one.kind != one.KEYWORD_ONLY]
    assert list(listed)[: len(positional)] == positional
    assert declared.keys() <= listed.keys()
    if rest is None or rest.name == "project":
        assert listed.keys() - declared.keys() == set(ProjectArguments.__annotations__ if rest else ())
    for name, parameter in declared.items():
        argument = listed[name]
        assert (argument.place == REST) == (parameter.kind == parameter.VAR_POSITIONAL)
        if parameter.default is not parameter.empty:
            unset = {FLAG: False, LIST: ()}.get(argument.kind)
            assert parameter.default in (
                (None, unset) if argument.default is None else (argument.default,)
            ), name


def test_a_server_is_never_given_a_path_to_open(methods):
    for operation in (one for one in OPERATIONS.values() if one.is_served):
        declared = inspect.signature(methods[operation.name]).parameters
        for argument in operation.arguments_on(HTTP):
            is_path = argument.completion in ("file", "dir") or "Path" in str(declared.get(argument.name))
            # A server reads that one as the name of a repository.
            assert not is_path or argument.name == "project_path", (operation.name, argument.name)


@pytest.mark.slow
def test_every_result_has_one_shape_and_a_form_for_models(tmp_path):
    shown = [(name, json.loads(text)) for name, text in tour(tmp_path, "json")]
    assert {name for name, fields in shown if not isinstance(fields.get("warnings"), list)} == {"get"}
    changing = {name for name, fields in shown if "outcome" in fields}
    assert changing == set(all_commands()) - {*_READING, *NOT_RESULTS}
    for name, fields in shown:
        if "count" in fields and name not in ("import", "export"):
            lists = [value for key, value in fields.items() if isinstance(value, list) and key != "warnings"]
            assert fields["count"] in map(len, lists), name
        assert ("offset" in fields) == ("total" in fields), name
        if all("body" in entry for entry in fields.get("entries", ())):  # not with --detail simple
            assert agent_format.render(fields, None, 2000).endswith("\n[end of uams memory]"), name


def test_every_type_that_a_caller_gets_is_in_results(methods):
    kinds = [getattr(results, name) for name in results.__all__ if name != "Result"]
    assert all(kind.__dataclass_params__.frozen for kind in kinds)
    annotations = [field.type for kind in kinds for field in dataclasses.fields(kind)]
    annotations += [inspect.signature(method).return_annotation for method in methods.values()]
    named = {name for annotation in annotations for name in re.findall(r"\b[A-Z]\w+", str(annotation))}
    plain = {"None", "Self", "Callable", "Mapping", "Json", "Line", "Span"}  # the last three are aliases
    assert named - plain <= set(results.__all__)


def test_results_and_errors_need_no_extra():
    code = "import sys, uams_hybrid.errors, uams_hybrid.results; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "chromadb", "numpy", "starlette", "bs4", "pdfplumber", "matplotlib"}.isdisjoint(imported)


def test_changing_the_json_of_a_hit_changes_no_later_hit(memory):
    memory.write("Orders", "Orders live in PostgreSQL.")
    memory.search("orders")[0].to_json()["movedInCode"]["a.py"] = "b.py"
    assert memory.search("orders")[0].moved_in_code == {}


def test_a_result_is_a_frozen_dataclass():
    spans = results.Highlights((), snippet=((0, 2),))
    assert dataclasses.asdict(spans) == {"title": (), "snippet": ((0, 2),)}
    assert dataclasses.replace(spans, snippet=()) == results.Highlights((), ()) != spans
    assert {spans, pickle.loads(pickle.dumps(spans))} == {spans}
    with pytest.raises(AttributeError):
        spans.title = ()
    with pytest.raises(AttributeError):
        del spans.title
    assert spans.__replace__(snippet=()) == results.Highlights((), ())
    for values, named in ((((),), {}), (((), (), ()), {}), (((), ()), {"titel": ()})):
        with pytest.raises(TypeError, match="title, snippet"):
            results.Highlights(*values, **named)
