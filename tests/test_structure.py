"""The shape of the package: which way imports point, and what stands where."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parent.parent / "uams_hybrid"
TREES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): ast.parse(file.read_text("utf-8"))
    for file in PACKAGE.rglob("*.py")
    if file != PACKAGE / "__init__.py"
}
# The layers of docs/architecture.md, the lowest first. Within one, too, an import points to the left.
LAYERS = (
    "vocabulary processes messages errors text result times entry config grants "
    "agent_format arguments operations",
    "store privacy index context",
    "conflicts search changes",
    "sessions imports documents chat decay ump sync upkeep indexing",
    "results memory",
    "remote resident mcp server hooks evaluation clients cli __main__",
)
ORDER = " ".join(LAYERS).split()


def imported_by(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("uams_hybrid"):
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removeprefix("uams_hybrid.")
                found = (name, f"{name}.__init__", name.rpartition(".")[0])
                yield from [one for one in found if one in TREES][:1]


def level(module):
    return ORDER.index(module.partition(".")[0])


def texts_in(tree):
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_imports_point_one_way():
    pairs = [(name, other) for name, tree in TREES.items() for other in imported_by(ast.walk(tree))]
    assert [(name, other) for name, other in pairs if level(other) > level(name)] == []


def test_no_modules_import_each_other():
    graph = {name: set(imported_by(ast.walk(tree))) - {name} for name, tree in TREES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(TREES)


@pytest.mark.slow
def test_all_sql_is_in_the_index():
    is_sql = re.compile(r"\b(SELECT|INSERT INTO|DELETE FROM|CREATE TABLE|WHERE) ").search
    with_sql = {name for name, tree in TREES.items() if any(map(is_sql, texts_in(tree)))}
    assert {name.partition(".")[0] for name in with_sql} == {"index"}
