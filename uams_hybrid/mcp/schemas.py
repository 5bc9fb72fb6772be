"""JSON Schemas of arguments, and checking a value against one."""

from __future__ import annotations

from typing import Any

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import did_you_mean

Schema = dict[str, Any]

SHARE: Schema = {"type": "number", "minimum": 0, "maximum": 1}

_PYTHON_TYPES: dict[str, Any] = {"string": str, "integer": int, "number": int | float, "boolean": bool}


def text(description: str = "", choices: tuple[str, ...] = ()) -> Schema:
    return _schema("string", description=description, enum=list(choices))


def texts(description: str = "", choices: tuple[str, ...] = ()) -> Schema:
    return _schema("array", items=text(choices=choices), description=description)


def flag(description: str = "") -> Schema:
    return _schema("boolean", description=description)


def object_of(properties: dict[str, Schema], *required: str) -> Schema:
    return _schema("object", required=list(required)) | {"properties": properties}


def _schema(kind: str, **keywords: object) -> Schema:
    return {"type": kind} | {name: value for name, value in keywords.items() if value}


def checked(name: str, value: Any, schema: Schema) -> Any:
    """Return the argument called `name` as the library takes it."""
    kind = schema["type"]
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    # `supersedes` is a string in the kit's schema, and agents send a list all the same.
    if kind == "array" or name == "supersedes":
        if not (is_texts or isinstance(value, str)):
            raise InvalidInputError(f"{name} must be a string or a list of strings")
    elif not isinstance(value, _PYTHON_TYPES[kind]) or isinstance(value, bool) != (kind == "boolean"):
        raise InvalidInputError(f"{name} must be of type {kind}")
    elif "enum" in schema and value.lower() not in schema["enum"]:
        raise InvalidInputError(
            f"{name} must be one of {', '.join(schema['enum'])}{did_you_mean(value, schema['enum'])}"
        )
    return value.lower() if "enum" in schema else value
