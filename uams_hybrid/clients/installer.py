"""`uams install` and `uams uninstall`: adding our parts to each client's files, and taking them out."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.clients import catalog
from uams_hybrid.clients.catalog import Client
from uams_hybrid.clients.configs import ConfigFile, Receipt
from uams_hybrid.clients.launch import SERVER_NAME, Launch, our_program
from uams_hybrid.clients.parts import Part, Server, rule
from uams_hybrid.errors import InvalidInputError, NotFoundError, UamsError
from uams_hybrid.index.semantic import hub
from uams_hybrid.result import Result
from uams_hybrid.store import scaffold
from uams_hybrid.store.root import Root
from uams_hybrid.text.credentials import find_credentials

SKIPPED, UNCHANGED = "skipped", "unchanged"


class FileChange(Result):
    path: str
    parts: tuple[str, ...]  # "mcp", "hooks", "permissions", "rules"
    outcome: str  # "created", "updated", "removed", "unchanged" or "skipped"
    reason: str | None = None  # why it was skipped
    diff: str | None = None  # in a dry run


class ClientChange(Result):
    agent: str
    title: str
    files: tuple[FileChange, ...]
    next_step: str | None = None


class InstallResult(Result):
    outcome: str  # "preview", "installed" or "uninstalled"
    clients: tuple[ClientChange, ...]
    warnings: tuple[str, ...] = ()

    @property
    def skipped(self) -> list[FileChange]:
        return [file for client in self.clients for file in client.files if file.outcome == SKIPPED]


class Snippets(Result):
    mcp_servers: dict[str, object]
    rule: str
    warnings: tuple[str, ...] = ()


def snippets(root: Root, server: str | None, agents: tuple[str, ...], *, dry_run: bool) -> Snippets:
    """Return what to paste into a client that we do not know."""
    if len(agents) > 1:
        raise InvalidInputError("--print takes one --agent: the name that the client is to write under")
    launch = _prepare_launch(root, server, dry_run=dry_run)
    entry = Server(Path()).entry(launch.mcp(config.choose_identity(agents[0] if agents else "agent")))
    return Snippets({SERVER_NAME: entry}, rule(launch))


def install(
    root: Root, server: str | None, agents: tuple[str, ...], *, dry_run: bool, semantic: bool | None = None
) -> InstallResult:
    chosen = catalog.named(agents) or [client for client in catalog.clients() if client.is_present]
    if not chosen:
        raise NotFoundError(
            "no agent client was found; name one with --agent, or paste what `uams install --print` shows"
        )
    launch, receipt = _prepare_launch(root, server, dry_run=dry_run)._replace(semantic=semantic), Receipt()
    changes = []
    for client in chosen:
        places = _by_file((part.path, part) for part in client.parts)
        done = tuple(_change(path, parts, receipt, dry_run, (launch, client.name)) for path, parts in places)
        is_new = any(file.outcome not in (SKIPPED, UNCHANGED) for file in done)
        changes.append(ClientChange(client.name, client.title, done, (is_new and client.next_step) or None))
    return InstallResult("preview" if dry_run else "installed", tuple(changes), tuple(_warnings(launch)))


def uninstall(agents: tuple[str, ...], *, dry_run: bool) -> InstallResult:
    """Take us out of the named clients, or of all. It needs no root, and touches none."""
    chosen, receipt = catalog.named(agents) or catalog.clients(), Receipt()
    # A file may serve two clients, and stays for the one that stays.
    leaving = {os.path.realpath(part.path) for client in chosen for part in client.parts}
    kept = {
        os.path.realpath(part.path): client.title
        for client in catalog.clients()
        if client not in chosen and is_connected(client)
        # Copilot CLI is connected along with VS Code, even where it is not installed.
        if client.is_present or os.path.realpath(client.parts[0].path) not in leaving
        for part in client.parts
    }
    warnings = tuple(f"{path} stays, since {kept[path]} uses it too" for path in sorted(leaving & set(kept)))
    passed = set(kept)
    changes = []
    for client in chosen:
        touched = []
        places = _by_file((path, part) for part in client.parts for path in (part.path, *part.other_paths))
        for path, parts in places:
            if (real := os.path.realpath(path)) in passed:
                continue
            passed.add(real)
            change = _change(path, parts, receipt, dry_run) if _mentions_us(path) else None
            touched += [change] if change and change.outcome != UNCHANGED else []
            if not change or change.outcome != SKIPPED:
                receipt.memos.pop(real, None)
        changes += [ClientChange(client.name, client.title, tuple(touched))] if touched or agents else []
    if not dry_run:
        receipt.tidy()
    return InstallResult("preview" if dry_run else "uninstalled", tuple(changes), warnings)


def is_connected(client: Client) -> bool:
    return any(
        is_installed(part) for part in client.parts if part.kind in ("mcp", "hooks") and not part.owner
    )


def is_installed(part: Part) -> bool:
    try:
        text = ConfigFile(part.path).text
        return part.remove(text, {}) != text
    except (UamsError, RecursionError):
        return False


def _prepare_launch(root: Root, server: str | None, *, dry_run: bool) -> Launch:
    """Return how clients are to start us, and make the default root if it is missing."""
    launch = Launch(our_program(), str(root.path), server)
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", "".join(launch.hook(""))):
        raise InvalidInputError("clients cannot be given a path with a line break or bytes that are not text")
    if server and ("@" in server or "?" in server or find_credentials(server)):
        raise InvalidInputError(
            "the server's address is written into configs, so it must hold no login or token"
        )
    if not server:
        root.require()
        # The configs will name the root, and a root that is named is never made by a write.
        if not (root.exists or dry_run):
            scaffold.create(root)
    return launch


def _by_file(places: Iterable[tuple[Path, Part]]) -> Iterable[tuple[Path, list[Part]]]:
    grouped: dict[Path, list[Part]] = {}
    for path, part in places:
        if part not in grouped.setdefault(path, []):
            grouped[path].append(part)
    return grouped.items()


def _mentions_us(path: Path) -> bool:
    """Tell whether uninstall must look into a file. It should not report a broken one that we are not in."""
    try:
        return SERVER_NAME in ConfigFile(path).text
    except UamsError:
        return os.path.isfile(path)


def _change(
    path: Path, parts: list[Part], receipt: Receipt, dry_run: bool, adding: tuple[Launch, str] | None = None
) -> FileChange:
    """Edit one file: add the parts for the launch and agent in `adding`, or else remove them."""
    where = (str(path), tuple(part.kind for part in parts))
    try:
        file = ConfigFile(path)
        text, memo = file.text, copy.deepcopy(receipt.memos.get(str(file.path), {}))
        file.note_if_blank(memo)
        for part in parts:
            text = (
                part.add(text, memo, adding[0], part.owner or adding[1])
                if adding
                else part.remove(text, memo)
            )
        if text == file.text:
            return FileChange(*where, UNCHANGED)
        file.require_writable()
        outcome = "updated" if "blank" in memo or (text and file.text) else "created" if text else "removed"
        if dry_run:
            return FileChange(*where, outcome, diff=file.diff(text))
        if adding:
            # The receipt comes first, so that whenever we are stopped it covers all that was written.
            receipt.memos[str(file.path)] = memo
            receipt.expect(file.path)
            receipt.save()
        file.write(text, memo, is_program=any(part.is_program for part in parts))
        return FileChange(*where, outcome)
    except RecursionError:
        return FileChange(*where, SKIPPED, "it is nested too deeply")
    except UamsError as error:
        return FileChange(*where, SKIPPED, error.message.partition("; fix ")[0])


def _warnings(launch: Launch) -> Iterator[str]:
    if launch.semantic and not (launch.server or hub.is_installed()):
        yield f"hooks match by keyword until the semantic extra is installed; {hub.HOW_TO_INSTALL}"
    if {"archive-v0", ".cache"}.intersection(Path(launch.program[0]).parts):
        yield f"{launch.program[0]} lies in a cache, which may be cleared; install uams-hybrid for good"
    for path in (launch.program[0], launch.root):
        if re.search(r"\$[\w{]|\{(?:env|file):", path):
            yield f"some clients will take part of {path} for a variable; a plainer path is safer"
