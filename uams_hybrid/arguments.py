"""How an argument of an operation is described, and how a JSON value is checked against that."""

from __future__ import annotations

from typing import Any, NamedTuple

from uams_hybrid.errors import InvalidInputError

Schema = dict[str, Any]

# The faces that may offer an argument. Python has all that the library takes.
CLI, MCP, HTTP = ALL_FACES = ("cli", "mcp", "http")

# The kinds of value, by their names in JSON Schema.
TEXT, LIST, FLAG, INTEGER, NUMBER, OBJECT = "string", "array", "boolean", "integer", "number", "object"
_PYTHON_TYPES: dict[str, Any] = {TEXT: str, FLAG: bool, INTEGER: int, NUMBER: int | float, OBJECT: dict}

# How an argument is typed on the command line: after its flag, as one word, or as all remaining words.
# The words of PHRASE are joined into one text, and those of REST are the method's `*arguments`.
OPTION, WORD, PHRASE, REST = "option", "word", "phrase", "rest"


class Argument(NamedTuple):
    name: str  # in Python and over HTTP
    help: str = ""
    kind: str = TEXT
    metavar: str | None = None
    default: Any = None
    required: bool = False
    choices: tuple[str, ...] = ()
    faces: tuple[str, ...] = ALL_FACES
    item_kind: str = TEXT  # of a list
    # The rest concerns only the command line.
    place: str = OPTION
    heading: str | None = None  # under which --help lists it
    completion: str | None = None  # "file", "dir", or "choices" if the library takes other values too
    reads_input: bool = False  # a dash stands for standard input

    @property
    def schema(self) -> Schema:
        keywords = {
            "enum": list(self.choices),
            "items": {"type": self.item_kind} if self.kind == LIST else None,
            "default": self.default if self.kind in (INTEGER, NUMBER) else None,
        }
        return schema_of(self.kind, **keywords)


def schema_of(kind: str, **keywords: object) -> Schema:
    return {"type": kind} | {name: value for name, value in keywords.items() if value}


def checked(name: str, value: Any, schema: Schema) -> Any:
    """Return a JSON value as the library takes it. One string stands for a list of one."""
    kind = schema["type"]
    if kind == LIST:
        items = [value] if isinstance(value, str) else value
        item_kind = schema["items"]["type"]
        if not (isinstance(items, list) and all(_is_of(item_kind, it) and _is_all_text(it) for it in items)):
            form = "a string or a list of strings" if item_kind == TEXT else "a list of objects of strings"
            raise InvalidInputError(f"{name} must be {form}")
        return items
    if kind == INTEGER and isinstance(value, float) and value.is_integer():
        return int(value)
    if not _is_of(kind, value):
        raise InvalidInputError(f"{name} must be of type {kind}")
    return value


def _is_of(kind: str, value: object) -> bool:
    # To Python, True is a number too.
    return isinstance(value, _PYTHON_TYPES[kind]) and isinstance(value, bool) == (kind == FLAG)


def _is_all_text(item: str | dict[str, object]) -> bool:
    return isinstance(item, str) or all(isinstance(value, str) for value in item.values())
