"""`uams hook`: the face that agent clients call at each event.

Whatever happens, it ends within its deadline with exit code 0 and nothing on stderr, since a client would
take anything else as an order to block the user's prompt. So all real work, its imports too, happens in
`main`, after the deadline is set.
"""

from __future__ import annotations

import _thread
import os
import time

from uams_hybrid.hooks.deadline import Deadline

DEADLINE_SECONDS = 6.0

_FLAGS = ("--agent", "--uams-root", "--server")
_MAX_INPUT_BYTES = 32 * 2**20


def main(arguments: list[str]) -> None:
    """Answer the event on standard input, and end the process."""
    deadline = Deadline(DEADLINE_SECONDS)
    finishing = _thread.allocate_lock()
    options = _parse_options(arguments)
    agent = options.get("--agent", "claude")
    answer = b""

    def watchdog() -> None:
        time.sleep(DEADLINE_SECONDS)
        with finishing:
            try:
                deadline.give_up(agent)
            finally:
                os._exit(0)

    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        _thread.start_new_thread(watchdog, ())
        from uams_hybrid.hooks.dialects import has_installed_hooks

        payload = _read_event()
        if not ("--plugin" in arguments and has_installed_hooks(agent)):
            from uams_hybrid.hooks.handling import handle

            answer = handle(payload, agent, options, deadline).encode()
            if deadline.should_prepare and deadline.prepare:
                deadline.prepare()
    except BaseException as error:
        from uams_hybrid.hooks.state import note_fault

        note_fault(agent, error)
    finally:
        try:
            with finishing:
                while answer:
                    answer = answer[os.write(1, answer) :]
        finally:
            # All that was saved is on disk already, and Python's own shutdown takes longer than a capture.
            os._exit(0)


def _read_event() -> bytes:
    """Read standard input until it holds a whole JSON object, since some clients never close it."""
    import json

    data = bytearray()
    while len(data) < _MAX_INPUT_BYTES and (chunk := os.read(0, 2**20)):
        data += chunk
        if chunk.rstrip(b" \t\r\n\0").endswith(b"}"):
            try:
                json.loads(data)
                break
            except (ValueError, RecursionError):
                continue
    return bytes(data)


def _parse_options(arguments: list[str]) -> dict[str, str]:
    """Read the flags that we know. One from a later release, or a typing error, must not stop a prompt."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    options = {flag: words[at + 1] for at, flag in enumerate(words[:-1]) if flag in _FLAGS}
    return options | ({"--semantic": ""} if "--semantic" in words else {})
