"""Labelled data, whatever files it was read from."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple


class Item(NamedTuple):
    """One memory. The fields are the keys that `uams import` reads."""

    id: str
    text: str
    title: str | None = None
    time: datetime | None = None
    session: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def whole_text(self) -> str:
        return f"{self.title} {self.text}" if self.title else self.text


class Question(NamedTuple):
    text: str
    relevant: dict[str, int]  # memory id -> grade, from 1 up
    category: str | None = None
    split: str | None = None
    time: datetime | None = None
    ignored: str | None = None  # a memory that is neither a hit nor a miss: the question's own text


class Store(NamedTuple):
    """One person's memory, and the questions asked of it."""

    name: str
    items: list[Item]
    questions: list[Question]

    @property
    def latest(self) -> datetime | None:
        return max((item.time for item in self.items if item.time), default=None)


class LabelledSet(NamedTuple):
    name: str
    stores: list[Store]
    warnings: list[str]
