"""Commands that take plain words: a thing to remember, a message to sift, a question to answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import click

from uams_hybrid.cli.options import (
    Invocation,
    all_users_option,
    command,
    entry_options,
    global_option,
    project_options,
    scope_option,
)
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import Completed
from uams_hybrid.cli.phrases import Fields, conflict_lines, day, dotted, saved_line, short_id, short_path
from uams_hybrid.cli.saving import given_text
from uams_hybrid.result import Result
from uams_hybrid.vocabulary import MEMORY_TYPES, SNAPSHOT

_answer_option = click.option("--answer", metavar="TEXT", help="The reply to TEXT, which is then a question.")


@dataclass(frozen=True)
class _Gist(Result):
    """An answer without the fields that a model's context can spare."""

    answer: tuple[str, ...]
    source: tuple[str, ...]
    warnings: tuple[str, ...]


@command("add")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@_answer_option
@click.option("--title", help="Default: the start of the text.")
@click.option(
    "--type",
    "memory_type",
    type=Completed(MEMORY_TYPES),
    metavar="TYPE",
    help="Default: what the text reads like.",
)
@click.option("--subject", help="Default: taken from the text, for every type but note.")
@click.option("--source", help="How you know. It makes a single text confirmed.")
@entry_options
@global_option
@project_options
def add(invocation: Invocation, words: tuple[str, ...], **options: Any) -> None:
    """Save a text, or what is durable in a conversation.

    Inside a git repository or a registered project it is saved for that project, and elsewhere for all.

    TEXT may be - for standard input. A conversation is lines that start with "user:" and "assistant:", or
    JSON messages with "role" and "content".

    \b
      uams add "Staging listens on port 8443."
      uams add "Staging listens on port 9443." --supersedes 3aaffd74
      uams add --global "以后都用 pnpm"
      uams add - < conversation.json
    """
    with invocation.memory() as memory:
        result = memory.add(given_text(" ".join(words)), **options)
    show(invocation, result, as_text=lambda fields: "\n".join(_added(fields)))


@command("extract")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@_answer_option
def extract(invocation: Invocation, words: tuple[str, ...], answer: str | None) -> None:
    """Show the facts, preferences and decisions in a message. Saves nothing.

    TEXT is a message or a conversation, as for `uams add`.

    \b
      uams extract "Thanks! From now on use pnpm. Now fix the failing test."
      uams extract "Which port does staging use?" --answer 8443
    """
    with invocation.memory() as memory:
        result = memory.extract(given_text(" ".join(words)), answer=answer)
    show(invocation, result, as_text=lambda fields: "\n".join(_extracted(fields)))


@command("chat")
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@click.option("--semantic", is_flag=True, help="Also search by meaning, with a local model.")
@click.option("--limit", default=3, metavar="N", show_default=True, help="The most memories to quote.")
@click.option("--min-relevance", type=float, metavar="X", help="Quote no memory below this, from 0 to 1.")
@click.option("--kb", metavar="NAME", multiple=True, help="Answer from this knowledge base; repeatable.")
@click.option("--user-id", metavar="ID", help="Only from what is about this person, or about nobody.")
@all_users_option
@scope_option(SNAPSHOT)
@project_options
def chat(invocation: Invocation, words: tuple[str, ...], **options: Any) -> None:
    """Answer a question from memory, with citations.

    \b
      uams chat "which database do orders use?"
      uams chat "金额怎么存？" --semantic
    """
    with invocation.memory() as memory:
        result = memory.chat(given_text(" ".join(words)), **options)
    if invocation.format == "agent":
        fields = result.to_json()
        is_worded = fields["method"] == "model"
        sources = tuple(
            _source(one) + (f" “{one['quote']}”" if is_worded else "") for one in fields["citations"]
        )
        show(invocation, _Gist(tuple(fields["answer"].split("\n")), sources, tuple(fields["warnings"])))
    else:
        show(invocation, result, as_text=lambda fields: "\n".join(_answered(fields)))


def _added(fields: Fields) -> Iterator[str]:
    for entry in fields["entries"]:
        said = "Known already:" if entry["entryId"] in fields["duplicateIds"] else "Saved"
        yield f"{said} {saved_line(entry)}"
    if not fields["entries"]:
        yield "Nothing saved."
    yield from conflict_lines(fields["conflicts"])
    yield from _left_out(fields)


def _extracted(fields: Fields) -> Iterator[str]:
    for statement in fields["statements"]:
        yield f"{statement['memoryType']} · {statement['subject']}\n  {statement['text']}"
    if not fields["statements"]:
        yield "Nothing durable."
    yield from _left_out(fields)


def _left_out(fields: Fields) -> Iterator[str]:
    return (f"left out ({rest['reason']}): {rest['text']}" for rest in fields["leftOut"])


def _answered(fields: Fields) -> Iterator[str]:
    yield fields["answer"]
    if not fields["known"] and fields["mode"] == "keyword" and not fields["warnings"]:
        yield "If the memory has it in other words, --semantic may find it."
    if fields["citations"]:
        yield ""
    for citation in fields["citations"]:
        yield f"{_source(citation)}  {short_path(citation['path'])}:{citation['line']}"
        if fields["method"] == "model":
            yield indent(citation["quote"], "    ")


def _source(citation: Fields) -> str:
    facts = [
        short_id(citation["entryId"]),
        day(citation["createdAt"]),
        citation["aiIdentity"],
        citation["confidence"],
    ]
    if citation["kb"]:
        page = citation["page"] and f"page {citation['page']}"
        facts = [citation["kb"], citation["file"], citation["heading"], page]
    return f"[{citation['number']}] {dotted(*facts)}"
