"""Which symbol a line of source code defines, told by its shape and without a parser."""

from __future__ import annotations

import re

_LONGEST_LINE = 300  # a longer one is generated

_MODIFIERS = r"""(?:(?:export|default|declare|async|pub(?:\(\w++\))?|public|private|protected|internal
    |static|final|abstract|sealed|partial|open|data|case|override|suspend|inline|unsafe|local|readonly|typedef
)\s++){0,5}+"""
_BY_KEYWORD = rf"""\s*+{_MODIFIERS}(?:
      (?:def|defp|defmodule|fn|fun|func|function\*?|\#define)\s++(?:\([^()]*+\)\s*+|\w++\.)?+(\w++)
    | (?:class|interface|trait|module|object|record|protocol)\s++([A-Z_]\w*+)
    | (?:struct|enum|union)\s++(\w++)\s*+(?:[{{<(:;]|$)     # but `struct stat found` is a use
    | type\s++(\w++)(?:[<\[]|\s++(?!as\s)[=\w\[])
    | (?:const|let|var|val)\s++(\w++)\s*+(?::[^=]*+)?=(?!\s*+(?:require|await\simport)\b)
)"""
_CONSTANT = r"(?:\s++(?=[A-Z]))?+(\w++)(?::[^=]++|\s++)=\s"
_METHOD = rf"\s*+{_MODIFIERS}(\w++)\s*+\([^()]*+\)\s*+(?::[^{{]*+)?\{{\s*+$"
# A type and then a name, as in C and Java.
_AFTER_A_TYPE = r"""\s*+(?!(?:return|new|else|await|throw|case|yield|extern|using|if|while|assert)\b)
    (?=[A-Za-z_])(?:[\w<>\[\],.*&:?]++\s++){1,8}(?<!,\s)[*&]*+(?:\w++::)?+(\w++)(?:\([^;]*+$|\s=\s)"""

_SHAPES = {
    extension: [re.compile(shape, re.VERBOSE | re.ASCII) for shape in (_BY_KEYWORD, *shapes)]
    for extensions, shapes in (
        ("py pyi rb go", [_CONSTANT]),
        ("js jsx mjs cjs ts tsx mts vue svelte sh bash zsh", [_METHOD]),
        ("c h cc cpp cxx hpp java cs dart", [_AFTER_A_TYPE]),
        ("rs kt kts swift scala php lua ex exs zig", []),
    )
    for extension in extensions.split()
}


def is_source(path: str) -> bool:
    return path.rpartition(".")[2] in _SHAPES


def defined_in(line: str, path: str) -> str | None:
    """Return the function, type, constant or variable that a line of the file at `path` defines."""
    for shape in _SHAPES.get(path.rpartition(".")[2], ()) if len(line) <= _LONGEST_LINE else ():
        if found := shape.match(line):
            name = found[found.lastindex or 0]
            # Names such as __init__ are the language's.
            return None if name.startswith("__") and name.endswith("__") else name
    return None
