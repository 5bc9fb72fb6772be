"""`uams kb`."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, group, hard_option, paging_options
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import FILE
from uams_hybrid.cli.phrases import Fields, amount, day, dotted, one_line, paging_line

_base = click.argument("kb", metavar="NAME")


@group("kb")
def knowledge() -> None:
    """Keep documents in knowledge bases, apart from the memories.

    \b
      uams kb create handbook
      uams kb add-file handbook runbook.pdf docs/
      uams search "how do we roll back" --kb handbook
    """


@command("create", knowledge)
@click.argument("name")
@click.option("--description", help="What it is for.")
def create(invocation: Invocation, **options: Any) -> None:
    """Make a knowledge base.

    \b
      uams kb create handbook --description "How we run the shop"
    """
    _act(invocation, "create", options, _change)


@command("list", knowledge)
@paging_options
def list_bases(invocation: Invocation, **options: Any) -> None:
    """Show the knowledge bases.

    \b
      uams kb list
    """
    _act(invocation, "list", options, _bases)


@command("remove", knowledge)
@click.argument("name")
@hard_option
@click.option("--yes", is_flag=True, help="Confirm --hard.")
def remove(invocation: Invocation, **options: Any) -> None:
    """Remove a knowledge base. `uams kb restore` brings it back, unless --hard.

    \b
      uams kb remove handbook
    """
    _act(invocation, "remove", options, _change)


@command("add-file", knowledge)
@_base
@click.argument("sources", metavar="PATH_OR_URL...", nargs=-1, required=True, type=FILE)
@click.option("--name", metavar="FILE", help="What to call it here. Default: its own name.")
@click.option("--title", help="Default: the document's own.")
@click.option("--tag", "tags", multiple=True, help="A tag to search by; repeatable.")
@click.option("--replace", is_flag=True, help="Replace a document of that name, wherever it came from.")
def add_file(invocation: Invocation, kb: str, sources: tuple[str, ...], **options: Any) -> None:
    """Add Markdown, text, HTML, PDF or DOCX files, or folders. Add again to update.

    \b
      uams kb add-file handbook runbook.pdf docs/
    """
    with invocation.memory() as memory:
        result = memory.kb.add_file(kb, *sources, **options)
    show(invocation, result, as_text=_added)


@command("list-file", knowledge)
@_base
@paging_options
def list_files(invocation: Invocation, **options: Any) -> None:
    """Show the documents of a knowledge base.

    \b
      uams kb list-file handbook
    """
    _act(invocation, "list_files", options, _documents)


@command("get-file", knowledge)
@_base
@click.argument("file")
@click.option("--page", type=int, metavar="N", help="Only this page of a PDF.")
def get_file(invocation: Invocation, **options: Any) -> None:
    """Show a document as Markdown.

    \b
      uams kb get-file handbook runbook.pdf --page 3
    """
    _act(invocation, "get_file", options, lambda fields: str(fields["text"]))


@command("delete-file", knowledge)
@_base
@click.argument("file")
@hard_option
def delete_file(invocation: Invocation, **options: Any) -> None:
    """Delete a document. `uams kb restore` brings it back, unless --hard.

    \b
      uams kb delete-file handbook runbook.pdf
    """
    _act(invocation, "delete_file", options, _change)


@command("restore", knowledge)
@_base
@click.argument("file", required=False)
def restore(invocation: Invocation, **options: Any) -> None:
    """Bring back a knowledge base or a document.

    For a document that was not deleted, this undoes its last update.

    \b
      uams kb restore handbook runbook.pdf
    """
    _act(invocation, "restore", options, _change)


def _act(invocation: Invocation, method: str, options: Fields, as_text: Callable[[Fields], str]) -> None:
    with invocation.memory() as memory:
        result = getattr(memory.kb, method)(**options)
    show(invocation, result, as_text=as_text)


def _change(fields: Fields) -> str:
    names = [name for name in (fields["kb"], fields["file"]) if name]
    verb = {"existing": "There is already", "preview": "This would erase"}.get(fields["outcome"])
    undo = f" To undo it: uams kb restore {shlex.join(names)}" if fields["outcome"] == "deleted" else ""
    return f"{verb or fields['outcome'].capitalize()} {'/'.join(names)}.{undo}"


def _bases(fields: Fields) -> str:
    if not fields["total"]:
        return "No knowledge bases. To make one: uams kb create NAME"
    lines = [
        f"{base['name']}  {amount(base['fileCount'], 'document')}  {one_line(base['description'])}"
        for base in fields["bases"]
    ]
    return "\n".join([*map(str.rstrip, lines), paging_line(fields)])


def _documents(fields: Fields) -> str:
    return "\n".join([*map(_document, fields["files"]), paging_line(fields)])


def _added(fields: Fields) -> str:
    lines = [f"{file['outcome']:9}  {_document(file)}" for file in fields["files"]]
    return "\n".join([*lines, *(f"skipped    {it['source']}: {it['reason']}" for it in fields["skipped"])])


def _document(file: Fields) -> str:
    facts = [one_line(file["title"]), file["pages"] and amount(file["pages"], "page")]
    facts += [amount(file["sections"], "section"), day(file["addedAt"])]
    return f"{file['file']}  {dotted(*facts)}"
