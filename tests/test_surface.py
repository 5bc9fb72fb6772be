"""The public surface is a promise: see surface.py."""

import dataclasses
import inspect
import json
import re
import subprocess
import sys

import surface
from support_tour import NOT_RESULTS, all_commands, tour

from uams_hybrid import results

_READING = (
    *("search", "get", "list", "read", "chat", "extract", "brief", "conflicts", "origin", "history"),
    *("discover", "doctor", "status", "stats", "health", "index", "audit", "eval"),
    *("kb list", "kb list-file", "kb get-file", "task list", "token list"),
)


def test_the_surface_is_as_listed_and_has_one_shape(tmp_path):
    printed = tour(tmp_path, "json")
    current, listed = surface.current(printed), surface.listed()
    assert not listed - current, f"gone or changed:\n{surface.as_text(listed - current)}"
    assert not current - listed, f"new; run `python tests/surface.py`:\n{surface.as_text(current - listed)}"

    shown = [(name, json.loads(text)) for name, text in printed]
    assert {name for name, fields in shown if not isinstance(fields.get("warnings"), list)} == {"get"}
    changing = {name for name, fields in shown if "outcome" in fields}
    assert changing == set(all_commands()) - {*_READING, *NOT_RESULTS}
    for name, fields in shown:
        if "count" in fields and name not in ("import", "export"):
            lists = [value for key, value in fields.items() if isinstance(value, list) and key != "warnings"]
            assert fields["count"] in map(len, lists), name
        assert ("offset" in fields) == ("total" in fields), name


def test_every_type_that_a_caller_gets_is_in_results():
    kinds = [getattr(results, name) for name in results.__all__ if name != "Result"]
    assert all(kind.__dataclass_params__.frozen for kind in kinds)
    annotations = [field.type for kind in kinds for field in dataclasses.fields(kind)]
    annotations += [
        inspect.signature(it).return_annotation for *_, it in surface.public_methods() if callable(it)
    ]
    named = {name for annotation in annotations for name in re.findall(r"\b[A-Z]\w+", annotation)}
    plain = {"None", "Self", "Callable", "Json", "Line", "Span"}  # the last three: dictionaries and pairs
    assert named - plain <= set(results.__all__)


def test_results_and_errors_need_no_extra():
    code = "import sys, uams_hybrid.errors, uams_hybrid.results; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "chromadb", "numpy", "starlette", "bs4", "pdfplumber", "matplotlib"}.isdisjoint(imported)
