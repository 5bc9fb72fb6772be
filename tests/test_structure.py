"""The shape of the project: which way imports point, and docs that keep up with the product."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import click

from uams_hybrid.cli.app import uams
from uams_hybrid.mcp.server import TOOL_SETS

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGE = CHECKOUT / "uams_hybrid"
LOWEST_FIRST = (
    "store",
    "index",
    "conflicts",
    "rank",
    "govern",
    "ingest",
    "knowledge",
    "answers",
    "decay",
    "sync",
    "ump",
    "agents",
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


def test_every_command_flag_and_tool_is_documented():
    docs = "".join(page.read_text("utf-8") for page in (CHECKOUT / "docs").glob("*.md"))
    commands = [uams.get_command(None, name) for name in uams.list_commands(None)]
    commands += [verb for group in commands for verb in getattr(group, "commands", {}).values()]
    options = [
        option for command in commands for option in command.params if isinstance(option, click.Option)
    ]
    names = [option.opts[0] for option in options] + [command.name for command in commands]
    names += [name for tool in TOOL_SETS["all"] for name in (tool.name, *tool.properties)]
    assert [name for name in names if not re.search(rf"[` ]{name}[` \n]", docs)] == []


def test_links_between_pages_lead_somewhere():
    pages = [page for pattern in ("*.md", "docs/*.md", "models/*.md") for page in CHECKOUT.glob(pattern)]
    prose = {page: re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL) for page in pages}
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", prose[page])]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/mcp.md").read_text("utf-8"), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", example], encoding="utf-8")
    assert "金额一律用整数分存储" in printed
    assert "needs a subject" in printed
