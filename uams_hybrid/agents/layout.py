"""Fitting the sections of a brief into a budget of tokens, so that none starves the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from uams_hybrid.agent_format import estimate_tokens, heading_line, quoted
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

_FEWEST_TOKENS = 12  # of an item's text that are worth showing


class Item(NamedTuple):
    entry_ids: tuple[str, ...]
    facts: Sequence[str]  # its id, date and author
    lines: Sequence[str]  # stored text
    most_tokens: int


class Layout(NamedTuple):
    text: str
    entry_ids: tuple[str, ...]
    omitted: dict[str, int]


def lay_out(sections: Mapping[str, Sequence[Item]], budget: int) -> Layout:
    """Take the first item of each section, then the second of each, and so on while they fit."""
    sections = {name: items for name, items in sections.items() if items}
    if not sections:
        return Layout("", (), {})
    worst_omission = _omission({name: len(items) for name, items in sections.items()})
    room = budget - estimate_tokens(f"{BLOCK_OPENING}\n{worst_omission}\n{BLOCK_CLOSING}") - 1
    shown: dict[str, list[str]] = {name: [] for name in sections}
    ids: list[str] = []
    full: set[str] = set()
    for turn in zip_longest(*sections.values()):
        for name, item in zip(sections, turn, strict=True):
            if item is None or name in full:
                continue
            heading = "" if shown[name] else f"## {name.capitalize()}\n"
            # Only a section's first item is shortened to fit; of later ones, a count says more than a scrap.
            limit = min(item.most_tokens, max(room // 2, room - 100)) if heading else item.most_tokens
            block = _block(heading, item, limit)
            if (cost := estimate_tokens(block) + 1) > room:
                full.add(name)
                continue
            shown[name].append(block)
            ids += item.entry_ids
            room -= cost
    omitted = {name: left for name, items in sections.items() if (left := len(items) - len(shown[name]))}
    blocks = [block for section in shown.values() for block in section]
    lines = [BLOCK_OPENING, *blocks, *([_omission(omitted)] if omitted else []), BLOCK_CLOSING]
    return Layout("\n".join(lines), tuple(dict.fromkeys(ids)), omitted)


def _block(heading: str, item: Item, limit: int) -> str:
    """Share `limit` among the item's lines: short ones stay whole, and the long ones are cut alike."""
    head = heading + heading_line(item.facts)
    lines = [quoted(line) for line in item.lines]
    costs = [estimate_tokens(line) + 1 for line in lines]
    left, share = limit - estimate_tokens(head), limit
    for done, cost in enumerate(sorted(costs)):
        share = left // (len(costs) - done)
        if cost > share:
            break
        left -= cost
    return "\n".join([head, *(_cut(line, max(share, _FEWEST_TOKENS)) for line in lines)])


def _cut(text: str, tokens: int) -> str:
    if estimate_tokens(text) < tokens:
        return text
    start = text[: tokens * 3]
    while estimate_tokens(start) + 3 > tokens:
        start = start[: len(start) * 19 // 20]
    # A cut just after a line break would leave a line that lacks its bar.
    return start.rstrip("\n| ") + "…"


def _omission(omitted: Mapping[str, int]) -> str:
    return f"(left out to fit the budget: {', '.join(f'{name} {count}' for name, count in omitted.items())})"
