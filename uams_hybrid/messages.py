"""Messages that name arguments and commands, which each face spells in its own terms."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

# Every other flag is the argument's name with dashes.
_FLAGS = {
    "aliases": "--workspace-alias",
    "dead_ends": "--dead-end",
    "duration": "--for",
    "is_global": "--global",
    "memory_type": "--type",
    "next_steps": "--next",
    "open_questions": "--question",
    "root": "--uams-root",
    "tags": "--tag",
    "task_type": "--type",
}
_SHORTEST_START = 2


class Term:
    """An argument by its Python name, perhaps with values for it; or a command by its words."""

    def __init__(self, name: str, values: Sequence[str] = (), *, is_command: bool = False) -> None:
        self.name = name
        self.values = values
        self.is_command = is_command

    def on_command_line(self) -> str:
        if self.is_command:
            return f"`uams {self.name}`"
        return " ".join(f"{flag_of(self.name)} {value}" for value in self.values) or flag_of(self.name)

    def in_python(self) -> str:
        return self.on_command_line() if self.is_command else f"`{self.name}` {','.join(self.values)}".strip()


class Message(str):
    """Text that keeps its terms apart. As a plain string it reads as the command line gives it.

    Join with `+`: an f-string would leave every face with the command line's spelling.
    """

    parts: tuple[str | Term, ...]

    def __new__(cls, *parts: str | Term) -> Message:
        text = "".join(part if isinstance(part, str) else part.on_command_line() for part in parts)
        message = super().__new__(cls, text)
        message.parts = tuple(inner for part in parts for inner in getattr(part, "parts", (part,)))
        return message

    def __add__(self, other: str) -> Message:
        return Message(self, other)

    def __radd__(self, other: str) -> Message:
        return Message(other, self)


def option(name: str, *values: str) -> Message:
    return Message(Term(name, values))


def command(words: str) -> Message:
    return Message(Term(words, is_command=True))


def joined(separator: str, texts: Iterable[str]) -> Message:
    return Message(*[part for text in texts for part in (separator, text)][1:])


def spelled(text: str, spell: Callable[[Term], str]) -> str:
    parts = text.parts if isinstance(text, Message) else (text,)
    return "".join(part if isinstance(part, str) else spell(part) for part in parts)


def with_texts(text: str, change: Callable[[str], str]) -> str:
    """Return `text` with `change` applied to all of it but its terms."""
    if not isinstance(text, Message):
        return change(text)
    return Message(*(change(part) if isinstance(part, str) else part for part in text.parts))


def packed(text: str) -> object:
    """Return a message as JSON from which `unpacked` has it again, terms and all."""
    if not isinstance(text, Message):
        return text
    return [part if isinstance(part, str) else vars(part) for part in text.parts]


def unpacked(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return Message(*(Term(**part) if isinstance(part, dict) else str(part) for part in value))


def flag_of(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def closest(word: str, choices: Collection[str]) -> str | None:
    """Return the choice that `word` is most likely a slip for."""
    from difflib import get_close_matches

    word = word[:60].lower()
    started = [choice for choice in choices if len(word) >= _SHORTEST_START and choice.startswith(word)]
    return next(iter(started or get_close_matches(word, choices, 1, 0.7)), None)


def did_you_mean(word: str, choices: Collection[str]) -> str:
    """Return a remark to put after `word` in a message, or nothing."""
    close = closest(word, choices)
    return f" (did you mean {close}?)" if close else ""


def how_to_install(extra: str) -> str:
    """Name no package for pip: ours is not on PyPI, so in another environment it might get a stranger's."""
    return f'install uams-hybrid again with [{extra}] (in a clone: pip install ".[{extra}]")'
