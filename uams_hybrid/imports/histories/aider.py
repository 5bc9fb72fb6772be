"""Aider's chat history: one Markdown file in a repository, to which each of its sessions is appended."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import groupby
from pathlib import Path

from uams_hybrid.imports.histories.session import Log, Session
from uams_hybrid.sessions.steps import Call, LoggedStep
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.text.fences import code_blocks, without_code_blocks
from uams_hybrid.times import read_time

HISTORY, START = ".aider.chat.history.md", "# aider chat started at "

_PROMPT, _NOTICE, _REPLY = "####", ">", ""  # how each kind of line starts
_ONE_MESSAGE = r"(?m)^> \S*aider\S* (?:.* )?(?:-m|-f|--msg|--message|--message-file)[ =]"
_MODES = ("/ask ", "/code ", "/architect ", "/context ")
_EDITED = "Applied edit to "


def aider_sessions(path: Path, text: str) -> Iterator[Session]:
    before, *sessions = f"\n{text}".split(f"\n{START}")
    line, seen, is_own = before.count("\n") + 1, Counter[str](), not _is_committed(path)
    for session in sessions:
        # It has no ids, and its folder may move.
        name = "aider-" + re.sub(r"\D", "", session[:20].partition("\n")[0])
        seen[name] += 1
        name += f"-{seen[name]}" * (seen[name] > 1)
        log = Log(name, str(path.parent), is_unattended=bool(re.search(_ONE_MESSAGE, session[:5000])))
        yield Session("aider", name, partial(_steps, session, line, log, is_own=is_own), str(path.parent))
        line += session.count("\n") + 1


def _is_committed(path: Path) -> bool:
    """Tell a history that came with a clone, and so may be anyone's. Git's index holds each path as text."""
    index = checkout.top / ".git/index" if (checkout := checkout_of(path.parent)) else None
    return bool(index and index.is_file() and path.name.encode() in index.read_bytes())


def _steps(session: str, first_line: int, log: Log, *, is_own: bool) -> list[LoggedStep]:
    started = read_time(session.partition("\n")[0])
    prompt, reply, edited, reply_line = "", "", list[str](), 0

    def at(number: int) -> None:
        # Only the start has a time, so a millisecond for each line keeps the order.
        log.at(
            number, started and (started + timedelta(milliseconds=number)).isoformat(), first_line + number
        )

    for kind, number, text in [*_blocks(session), (_PROMPT, 0, "")]:
        if kind == _REPLY and prompt:
            reply, reply_line = f"{reply}\n\n{text}", reply_line or number
        elif kind == _NOTICE:
            edited += (one.removeprefix(_EDITED) for one in text.split("\n") if one.startswith(_EDITED))
        elif kind == _PROMPT:
            text = text.partition(" ")[2] if text.startswith(_MODES) else text
            if text == prompt and not reply:
                continue  # such a command logs its words again
            at(reply_line)
            if edited:
                log.call(Call("edit", {"files": edited}), "edit")
            # A reply spells its edits out, and no hook keeps the contents of files.
            log.answer(without_code_blocks(reply) if edited or "<<<<<<< SEARCH" in reply else reply)
            prompt, reply, edited, reply_line = text, "", [], 0
            at(number)
            if not re.match(r"/[a-z-]+(?!\S)|!", text):
                log.prompt(text, is_typed=is_own)
    return log.steps


def _blocks(session: str) -> Iterator[tuple[str, int, str]]:
    """Yield each run of lines of one kind, with the number of its first line and without the marks."""
    lines = session.split("\n")
    for kind, run in groupby(
        zip(_kinds(session, lines), enumerate(lines), strict=True), lambda pair: pair[0]
    ):
        numbers, texts = zip(*(numbered for _, numbered in run), strict=True)
        if kind:
            texts = tuple(text[len(kind) + 1 :].rstrip() for text in texts)
        if text := "\n".join(texts).strip().removeprefix("<blank>"):
            yield kind, numbers[0], text


def _kinds(session: str, lines: list[str]) -> Iterator[str]:
    """Tell Aider's own lines from a model's headings and quotes, which start alike."""
    # Its own end in two spaces, unless an editor has trimmed them; and it counts tokens after each reply.
    is_trimmed, counts_tokens = "  \n" not in session, "\n> Tokens: " in session
    code = iter(code_blocks(session) if is_trimmed else ())
    block, offset, last, previous = next(code, None), 0, _NOTICE, _NOTICE
    for line in lines:
        while block and block.end <= offset:
            block = next(code, None)
        is_own = not (block and block.start < offset) if is_trimmed else line.endswith("  ")
        mark = line.replace("\xa0", " ").partition(" ")[0]
        kind = mark if is_own and mark in (_PROMPT, _NOTICE) else _REPLY
        if kind == _PROMPT and counts_tokens and last == _REPLY:
            kind = _REPLY
        elif not offset or (kind == _REPLY and previous == _NOTICE and line):
            kind = _NOTICE  # of several lines, only the first is marked
        offset, previous, last = offset + len(line) + 1, kind, kind if line.strip() else last
        yield kind
