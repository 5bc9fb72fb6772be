"""The process that parses one document: bytes on its input, and one JSON object on its output."""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout, suppress

from uams_hybrid.documents.convert import Converted
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import how_to_install


def parse(kind: str, data: bytes, charset: str | None = None) -> Converted:
    try:
        if kind == "pdf":
            from uams_hybrid.documents.pdf import read_pdf

            return read_pdf(data)
        if kind == "docx":
            from uams_hybrid.documents.word import read_docx

            return read_docx(data)
        from uams_hybrid.documents.html import read_html

        return read_html(data, charset)
    except InvalidInputError:
        raise
    except ImportError as error:
        raise InvalidInputError(
            f"reading {kind.upper()} needs an extra; {how_to_install('documents')}"
        ) from error
    except Exception as error:  # parsers raise anything on a damaged file, and wrap each other's errors
        if isinstance(error, MemoryError | RecursionError) or isinstance(error.__context__, MemoryError):
            raise InvalidInputError("it is too large or too deeply nested to read; split it") from error
        raise InvalidInputError(
            f"it is damaged, or no {kind.upper()} file; open it and save it again"
        ) from error


def _main(kind: str, memory_bytes: str, charset: str) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses, as does a lower limit that is set already
            resource.setrlimit(resource.RLIMIT_AS, (int(memory_bytes), int(memory_bytes)))
    try:
        with redirect_stdout(sys.stderr):
            reply = parse(kind, sys.stdin.buffer.read(), charset or None)._asdict()
    except InvalidInputError as error:
        reply = {"refused": error.message}
    print(json.dumps(reply))


if __name__ == "__main__":
    _main(*sys.argv[1:])
