"""The shape of the package: which way imports point."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "uams_hybrid"
LOWEST_FIRST = (
    "text",
    "store",
    "privacy",
    "index",
    "conflicts",
    "search",
    "changes",
    "sessions",
    "imports",
    "documents",
    "chat",
    "decay",
    "ump",
    "sync",
    "facade",
    "memory",
    "results",
    "evaluation",
    "mcp",
    "remote",
    "server",
    "hooks",
    "clients",
    "cli",
    "__main__",
)


def level(name):
    return LOWEST_FIRST.index(name) if name in LOWEST_FIRST else -1


def test_imports_point_one_way():
    upward = []
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        home = file.relative_to(PACKAGE).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("uams_hybrid"):
                targets = (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)
                upward += [(file.name, target) for target in targets if level(target) > level(home)]
    assert upward == []
