"""What a tool is: how it is described, how it is run, and in which words it refuses."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.mcp.schemas import Schema, checked, object_of, text
from uams_hybrid.memory import Memory
from uams_hybrid.result import Result
from uams_hybrid.showing import as_json_text, shown_reason, with_detail
from uams_hybrid.wording import flags_in, reworded

_IDENTITY = {"ai_identity": text("Your name, such as claude or codex. Default: the server's.")}


class Tool(NamedTuple):
    name: str
    description: str
    call: Callable[..., Result]  # takes the memory, the caller's identity, and the arguments
    properties: dict[str, Schema]
    required: tuple[str, ...] = ()
    read_only: bool = True
    writing_arguments: tuple[str, ...] = ()  # if the tool only reads without them
    destructive: bool = False
    takes_folder: bool = False  # its call also gets `folder`, which stands for the project at hand
    siblings: tuple[str, ...] = ()  # the names of the tools that are offered with it

    @property
    def schema(self) -> Schema:
        return object_of(self.properties | _IDENTITY, *self.required)

    def writes(self, arguments: Collection[str]) -> bool:
        if self.writing_arguments:
            return any(name in arguments for name in self.writing_arguments)
        return not self.read_only

    def for_reading(self) -> Tool | None:
        """Return what a read-only server offers of this tool: its first sentence is about reading."""
        if not self.writing_arguments:
            return self if self.read_only else None
        properties = {name: s for name, s in self.properties.items() if name not in self.writing_arguments}
        return self._replace(
            description=self.description.partition(". ")[0], properties=properties, read_only=True
        )

    def run(self, memory: Memory, given: dict[str, Any], folder: str | None = None) -> str:
        """Return the CLI's JSON. As in the kit, an empty argument is absent and an unknown one ignored."""
        arguments = {
            name: checked(name, given[name], schema)
            for name, schema in self.schema["properties"].items()
            if given.get(name) not in (None, "")
        }
        if missing := [name for name in self.required if name not in arguments]:
            raise InvalidInputError(f"{self.name} needs {' and '.join(missing)}")
        detail = arguments.pop("detail", None)
        arguments |= {"folder": folder} if self.takes_folder else {}
        result = self.call(memory, arguments.pop("ai_identity", None), **arguments)
        fields = with_detail(result.to_json(), detail)
        if fields.get("warnings"):
            fields["warnings"] = [self._in_own_terms(warning) for warning in fields["warnings"]]
        return as_json_text(fields)

    def refusal(self, error: UamsError) -> str:
        return self._in_own_terms(shown_reason(error.message))

    def _in_own_terms(self, message: str) -> str:
        """Name tools and arguments where the message names commands and flags."""
        names = {f"--{name.replace('_', '-')}": f"`{name}`" for name in self.properties}
        names |= {f"`{name.replace('_', ' ')}`": name for name in self.siblings}
        message = reworded(message, names | {"--renew": "`action` renew"})
        others = ", ".join(flags_in(message))
        return f"{message} (only the `uams` command has {others})" if others else message


def offered_together(*tools: Tool) -> tuple[Tool, ...]:
    names = tuple(tool.name for tool in tools)
    return tuple(tool._replace(siblings=names) for tool in tools)
