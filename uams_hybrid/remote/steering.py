"""What stays on this machine when the memory is on a server: pauses, and the record of what hooks told."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from uams_hybrid.errors import NotFoundError
from uams_hybrid.store import told
from uams_hybrid.store.root import Root

ON_THIS_MACHINE = ("pause", "resume")


def pause_or_resume(name: str, given: dict[str, Any]) -> Any:
    from uams_hybrid.sessions import pausing

    if name == "pause":
        return pausing.pause(None, given.get("session"), given.get("duration"))
    return pausing.resume(None, given.get("session"))


def was_told_by(url: str, root: Root, given: dict[str, Any]) -> bool:
    with suppress(NotFoundError):
        record = told.record_of([url, str(root.path)], given.get("session"))
        return bool(record) and record[0]["memory"] == url
    return False


def with_record(urls: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """Add the record to the arguments of `told`. Its folders are not the server's to know."""
    return given | {"record": [line | {"folder": ""} for line in told.record_of(urls, given.get("session"))]}


def complete(name: str, answer: dict[str, Any], url: str, root: Root) -> None:
    """Do this machine's part of what a server has just answered."""
    if name == "status":
        from uams_hybrid.sessions.pausing import notices

        answer["warnings"] = [*answer.get("warnings", ()), *notices()]
    if name not in ("delete", "restore") or not answer.get("session") or answer["outcome"] == "preview":
        return
    session, is_erased = answer["session"].rpartition("@")[0], answer["outcome"] == "erased"
    if name == "restore":
        told.restore(url, session)
    else:
        told.delete(url, session, hard=is_erased)
    if is_erased:
        from uams_hybrid.changes.delete import drop_waiting_turns

        drop_waiting_turns(str(root.path), session)
