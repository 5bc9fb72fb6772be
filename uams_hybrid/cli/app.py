"""Running a command line, and turning errors into one line."""

from __future__ import annotations

import gc
import io
import os
import sys
from errno import EINVAL
from typing import Any, NoReturn

from uams_hybrid.arguments import CLI, FLAG, INTEGER, LIST, NUMBER, OPTION
from uams_hybrid.cli.invocation import SHARED_OPTIONS, Invocation
from uams_hybrid.cli.running import Options, run_operation
from uams_hybrid.errors import UamsError
from uams_hybrid.messages import flag_of
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.text.terminal import harmless, shown_reason

_SEARCH = OPERATIONS["search"]
_NUMBERS = {INTEGER: int, NUMBER: float}


def run(
    words: list[str], invocation: Invocation | None = None, defaults: dict[str, Options] | None = None
) -> NoReturn:
    """`defaults` are those of some commands' options, by command."""
    # Programs read our output as UTF-8, whatever the locale's code page is.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    invocation, code = invocation or Invocation(), 0
    try:
        if not defaults and (options := plain_search(words)):
            for shared in SHARED_OPTIONS:
                invocation.take(shared.name, options.pop(shared.name))
            run_operation(invocation, _SEARCH, options)
        else:
            from uams_hybrid.cli.commands import run_command

            code = run_command(words, invocation, defaults)
        sys.stdout.flush()
    except UamsError as error:
        code = _refuse(error.message)
    except MemoryError:
        code = _refuse("this needs more memory than there is; give it less at a time")
    except KeyboardInterrupt:
        code = 130
    except OSError as error:
        # Python would fail again on exit, over what it still has to print.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has seen enough, as with `| head`, is no fault. Windows reports it as EINVAL.
        is_closed = sys.platform == "win32" and error.errno == EINVAL and not error.filename
        code = (
            0
            if is_closed or isinstance(error, BrokenPipeError)
            else _refuse(f"{error}; fix that and try again")
        )
    # Collecting garbage on the way out would take a tenth of a whole search.
    gc.freeze()
    sys.exit(code)


def plain_search(words: list[str]) -> Options | None:
    """Return the options of a well-formed search, as click would. Loading click takes a tenth of one."""
    arguments = [*SHARED_OPTIONS, *_SEARCH.arguments_on(CLI)]
    flags = {flag_of(one.name): one for one in arguments if one.place == OPTION}
    options: Options = {one.name: {FLAG: False, LIST: ()}.get(one.kind, one.default) for one in arguments}
    rest, others = iter(words), []
    for word in rest:
        if (argument := flags.get(word)) is None:
            others.append(word)
            continue
        value: Any = True if argument.kind == FLAG else next(rest, "-")
        is_in_place = bool(others) or argument in SHARED_OPTIONS
        if not is_in_place or str(value).startswith("-") or value not in (argument.choices or (value,)):
            return None
        try:
            value = _NUMBERS[argument.kind](value) if argument.kind in _NUMBERS else value
        except ValueError:
            return None
        options[argument.name] = (*options[argument.name], value) if argument.kind == LIST else value
    if others[:1] != ["search"] or any(word.startswith("-") for word in others):
        return None
    return options | {"query": tuple(others[1:])}


def _refuse(reason: str) -> int:
    print(f"uams: {harmless(shown_reason(reason))}", file=sys.stderr)
    return 2
