"""A position in a question's tokens, which the grammars move as they read."""

import re
from collections.abc import Callable, Container, Mapping
from datetime import date
from typing import TypeVar

T = TypeVar("T")

_LONGEST_PHRASE = 5


class Cursor:
    """Tokens are runs of letters, runs of digits and single other characters, folded to lower case."""

    def __init__(self, question: str, folded: str, today: date) -> None:
        self.today = today
        self.spans = [match.span() for match in re.finditer(r"[a-z]+|[0-9]+|\S", folded)]
        self.words = [folded[start:end] for start, end in self.spans]
        self.at = 0
        self._question = question
        self._folded = folded
        self._phrases: dict[int, list[tuple[str, int]]] = {}

    def peek(self, ahead: int = 0) -> str:
        """Return a token near the position, or "" beyond either end."""
        index = self.at + ahead
        return self.words[index] if 0 <= index < len(self.words) else ""

    def touches(self, ahead: int = 0) -> bool:
        """Tell whether that token follows the one before it with no space between."""
        index = self.at + ahead
        return 0 < index < len(self.words) and self.spans[index - 1][1] == self.spans[index][0]

    def is_capitalised(self) -> bool:
        return self.at < len(self.words) and self._question[self.spans[self.at][0]].isupper()

    def take(self, phrases: Container[str]) -> str | None:
        """Move past the longest of `phrases` that stands here, and return it."""
        if self.at not in self._phrases:
            ends = range(min(self.at + _LONGEST_PHRASE, len(self.words)), self.at, -1)
            self._phrases[self.at] = [
                (self._folded[self.spans[self.at][0] : self.spans[end - 1][1]], end) for end in ends
            ]
        for phrase, end in self._phrases[self.at]:
            if phrase in phrases:
                self.at = end
                return phrase
        return None

    def skip(self, *phrases: str) -> bool:
        return self.take(phrases) is not None

    def look_up(self, table: Mapping[str, T]) -> T | None:
        phrase = self.take(table)
        return None if phrase is None else table[phrase]

    def digits(self, shortest: int = 1, longest: int = 2) -> int | None:
        word = self.peek()
        if not (shortest <= len(word) <= longest and word.isascii() and word.isdigit()):
            return None
        self.at += 1
        return int(word)

    def first(self, *rules: Callable[["Cursor"], T | None]) -> T | None:
        """Return what the first fitting rule reads. A rule that returns None need not move back."""
        start = self.at
        for rule in rules:
            found = rule(self)
            if found is not None:
                return found
            self.at = start
        return None
