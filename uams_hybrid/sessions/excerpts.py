"""Cutting a turn or a memory down to the sentences that a reminder has room for."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import islice

from uams_hybrid.agent_format import estimate_tokens, quoted
from uams_hybrid.index.postings import is_wide
from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.sentences import sentences, without_bold
from uams_hybrid.text.tokens import matched_terms

GAP = "…"

_LONGEST_PIECE = 180  # characters; Chinese has more to a character, and gets a third
_MAX_PIECES = 200
_SHORTEST_OPENING = 12  # tokens: "Done." and "You're absolutely right!" say nothing
_ASIDE_SHARE = 0.5  # for code and tables
# Of the mean score of a term. An answer tends to give its gist first.
_OPENING_BONUS = 0.8
_NEXT_SHARE = 0.45  # what follows a match often explains it


def excerpt(text: str, asked: Mapping[str, float], tokens: int) -> str:
    """Return `text` if it fits in `tokens`, or else the sentences that best fit the `asked` terms."""
    if estimate_tokens(quoted(text := text.strip())) <= tokens:
        return text
    pieces = _pieces(text)
    costs = [estimate_tokens(piece) + 1 + 2 * piece.endswith("\n") for piece, _ in pieces]
    if sum(costs) <= tokens:
        return _joined(piece for piece, _ in pieces)
    tokens -= estimate_tokens(f" {GAP}")
    starts = {term[:3] for term in asked}
    held = [
        set(matched_terms(piece, dict(asked))) if any(start in piece.lower() for start in starts) else set()
        for piece, _ in pieces
    ]
    bonus = [0.0] * len(pieces)
    telling = [at for at, (_, share) in enumerate(pieces) if share == 1 and costs[at] >= _SHORTEST_OPENING]
    for place, at in enumerate(telling):
        bonus[at] = _OPENING_BONUS * (sum(asked.values()) / len(asked) if asked else 1) / (1 + place)
    weights, chosen = dict(asked), set[int]()

    def score(at: int) -> float:
        return pieces[at][1] * (sum(weights[term] for term in held[at]) + bonus[at])

    while fitting := [at for at in range(len(pieces)) if at not in chosen and costs[at] <= tokens]:
        if (gain := score(best := max(fitting, key=score))) <= 0:
            break
        chosen.add(best)
        tokens -= costs[best] + (best > 0 and best - 1 not in chosen) * estimate_tokens(GAP)
        if best + 1 < len(pieces):
            bonus[best + 1] += _NEXT_SHARE * gain
        for term in held[best]:
            weights[term] /= 3  # so that the next sentence brings something new
    if not chosen:
        return ""
    parts = (f"{GAP} " * (at > 0 and at - 1 not in chosen) + pieces[at][0] for at in sorted(chosen))
    return _joined(parts) + f" {GAP}" * (len(pieces) - 1 not in chosen)


def _joined(pieces: Iterable[str]) -> str:
    return " ".join(pieces).replace("\n ", "\n").strip()


def _pieces(text: str) -> list[tuple[str, float]]:
    """Return the sentences without their Markdown, each with the share that it counts for.

    A line of code keeps its line break, since two commands in one line would be another command.
    """
    edges = [edge for block in code_blocks(text) for edge in (block.start, block.end)]
    pieces: list[tuple[str, float]] = []
    lead_in = ""
    longest = _LONGEST_PIECE // (3 if is_wide(text) else 1)
    for start, end in islice(sentences(text, longest=longest), _MAX_PIECES):
        piece, is_code, ends_line = text[start:end], bisect(edges, start) % 2, text[end : end + 1] in "\n"
        is_list_mark = not ends_line and piece[:-1].isdecimal()
        if piece.startswith(("```", "~~~")) or not (is_code or re.search(r"\w", piece)) or is_list_mark:
            continue
        if is_code:
            piece += "\n" * ends_line
        elif re.match(r"#{1,6} ", piece := without_bold(piece)):
            piece = piece.lstrip("# ").rstrip(":：") + ":"
        if piece.endswith((":", "：")) and not is_code:
            # A heading or a lead-in says nothing without what follows it.
            pieces += [(lead_in, _ASIDE_SHARE / 2)] * bool(lead_in)
            lead_in = piece
        else:
            pieces.append(
                (f"{lead_in} {piece}".lstrip(), _ASIDE_SHARE if is_code or piece[0] == "|" else 1.0)
            )
            lead_in = ""
    return [*pieces, *[(lead_in, _ASIDE_SHARE)] * bool(lead_in)]
