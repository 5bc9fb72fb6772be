"""The names of files and symbols that a text mentions. They may well be another project's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_LONGEST_NAME = 300
_MOST_TOLD = 4
_WORD = r"[\w./\\~:@#$+-]+"
_EXTENSIONS = "c cpp cs css csv go h html java js json jsx kt md php py rb rs sh sql toml ts tsx txt yaml yml"


class Name(NamedTuple):
    text: str
    is_path: bool
    qualifiers: tuple[str, ...] = ()  # of a symbol: "tax" in `tax.calculate()`


def code_names(text: str) -> list[Name]:
    """Return what is written like a path or like a symbol, in order and without repeats."""
    names: list[Name] = []
    for found in re.finditer(_WORD, text):
        word, (start, end) = found[0], found.span()
        if word.isascii():
            names += _names_in(word, text[max(start - 1, 0) : start], text[end : end + 3])
        elif not _is_remote(word):
            # Chinese runs on into a name without a space, and may also be a part of a path.
            for part in re.finditer("[!-~]+", word):
                first, last = start + part.start(), start + part.end()
                names += _names_in(part[0], text[max(first - 1, 0) : first], text[last : last + 3])
            if ends := re.search(r"[!-~].{0,300}[0-9A-Za-z]", word[:_LONGEST_NAME]):
                paths = (word[: ends.end()], ends[0])
                names += (name for path in paths for name in _names_in(path, "", "") if name.is_path)
    return list(dict.fromkeys(names))


def gone_remark(gone: Sequence[str], moved: Mapping[str, str]) -> str | None:
    """Say in a few words that these names are gone, and where those that `moved` are now."""
    told = [f"{name} (now {moved[name]})" if moved.get(name) else name for name in gone[:_MOST_TOLD]]
    more = f" and {len(gone) - len(told)} more" if len(gone) > len(told) else ""
    return f"gone from the code: {', '.join(told)}{more}" if told else None


def _names_in(word: str, before: str, after: str) -> Iterator[Name]:
    is_quoted = before == "`"
    is_called = after.startswith("(") and after != "(s)"
    is_plain = word.isalpha() and word[1:].islower() and not word.endswith("file")  # but Makefile is a path
    if (is_plain and not (is_quoted or is_called)) or len(word) > _LONGEST_NAME or _is_remote(word):
        return
    word = word.replace("\\", "/").rstrip(".:").lstrip("@")
    # A line's number or a symbol may follow a path: tax.py:12, tax.py::calculate.
    path, *rest = re.split(r"(?<=..)[:#]+", word)
    stem, dot, extension = path.rpartition(".")
    if "/" in path or dot or re.fullmatch("[A-Z][a-z]+file", path):
        yield Name(path.removeprefix("./"), is_path=True)
    is_file = "/" in path or (dot and extension in _EXTENSIONS.split() and not (is_called and not rest))
    owners = [stem.rpartition("/")[2]] if is_file else []
    parts = ".".join(rest if is_file else [path, *rest]).split(".")
    for at, part in enumerate(parts):
        has_shape = "_" in part.strip("_") or re.search("[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}", part)
        is_marked = (is_called and at == len(parts) - 1) or (is_quoted and not part[:1].islower())
        if part.isidentifier() and (has_shape or is_marked):
            yield Name(part, is_path=False, qualifiers=(*owners, *parts[:at]))


def _is_remote(word: str) -> bool:
    """Tell a URL, `host:path` and `~/path` from a path in a repository. One letter is a drive."""
    host, colon, rest = word.partition(":")
    return word.startswith("~") or (len(host) > 1 and bool(colon) and "/" not in host and "/" in rest)
