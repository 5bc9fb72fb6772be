"""Formatting results for a model's context: compact, marked as data, and within a budget of tokens.

Every line of stored text starts with "| ", so none can pass for the closing line or for a heading.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from uams_hybrid.text.code_names import gone_remark
from uams_hybrid.text.terminal import harmless
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

Fields = dict[str, Any]

SHORT_ID = 13  # characters of an id that are shown

_SHORTEST_CUT = 20  # characters of a block that are worth showing
# The characters that the first hits may take, and each later one: the first are the likeliest to answer.
_ROOM_BY_RANK = (500, 400, 320, 260, 220)
_FRAME_TOKENS, _HEADING_TOKENS = 100, 50
_MOST_FILES = 3
_LETTERS = b"abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_BEFORE_ENTRIES = ("outcome", "duplicateIds", "conflicts")
_AFTER_ENTRIES = ("leftOut", "events", "versions", "total", "offset")


def estimate_tokens(text: str) -> int:
    """Err on the high side of common tokenizers: 1 for three letters or one sign, 2 for a Han character."""
    narrow = text.encode("ascii", "ignore")
    letters = len(narrow) - len(narrow.translate(None, _LETTERS))
    wide_bytes = len(text.encode(errors="replace")) - len(narrow)
    return math.ceil(letters / 3 + (len(narrow) - letters) + wide_bytes * 2 / 3)


def render(fields: Fields, detail: str | None, budget: int) -> str:
    """Return the JSON of any result as one block. With `detail` "detail", hits show their whole body."""
    if "omitted" in fields and fields["text"]:
        return str(fields["text"])  # a brief is such a block already
    if "items" in fields:
        return data_block(_timeline_blocks(fields, budget), fields["warnings"], budget)
    if "earlier" in fields and detail != "detail":
        fields = fields | {"entries": _sharing(fields, budget)}
    has_entries = "entries" in fields or "body" in fields
    entries = [
        entry_block(entry, None if detail == "detail" or "snippet" not in entry else room_of_hit(rank))
        for rank, entry in enumerate(fields.get("entries", [fields]) if has_entries else ())
    ]
    keys = [key for key in fields if key not in ("entry", "warnings")]
    leading = _field_lines(fields, _BEFORE_ENTRIES if has_entries else keys)
    closing = _field_lines(fields, _AFTER_ENTRIES if has_entries else ())
    if fields.get("earlier") or fields.get("later"):
        closing.append(f"(turns not shown: {fields['earlier']} earlier, {fields['later']} later)")
    return data_block(leading + entries + closing or ["(nothing found)"], fields.get("warnings", ()), budget)


def data_block(parts: Sequence[str], warnings: Iterable[str] = (), budget: int | None = None) -> str:
    blocks = [*(quoted(f"warning: {warning}") for warning in warnings), *parts]
    return "\n".join([BLOCK_OPENING, *(blocks if budget is None else _fit(blocks, budget)), BLOCK_CLOSING])


def room_of_hit(rank: int) -> int:
    return _ROOM_BY_RANK[min(rank, len(_ROOM_BY_RANK) - 1)]


def local_time(time: str, form: str = "%Y-%m-%d") -> str:
    return f"{local(datetime.fromisoformat(time)):{form}}"


def heading_line(facts: Iterable[str | None]) -> str:
    """Return the line above a memory's text. Ids and names are stored text too, so they get no line break."""
    return "- " + " ".join(harmless(", ".join(filter(None, facts))).replace("[", "(").split())[:400]


def quoted(text: str) -> str:
    return "| " + harmless(text).replace("\n", "\n| ")


def _field_lines(fields: Fields, keys: Iterable[str]) -> list[str]:
    return [
        quoted(f"{key}: {json.dumps(item, ensure_ascii=False)}")
        for key in keys
        if (value := fields.get(key)) is not None
        for item in (value if isinstance(value, list) else [value])
    ]


def entry_block(entry: Fields, room: int | None = None, remarks: Iterable[str | None] = ()) -> str:
    """Return a memory's heading and its text: all of it, or about `room` characters."""
    start = entry["title"].removesuffix("…")
    is_title_repeated = entry["body"].lstrip().startswith(start)
    text = entry["body"] if room is None else _excerpt(entry, room)
    return f"{heading_line([*_facts(entry), *remarks])}\n" + quoted(
        text.rstrip() if is_title_repeated else f"{entry['title']}\n{text.rstrip()}"
    )


def _facts(entry: Fields) -> list[str | None]:
    facts: list[str | None] = [entry["entryId"][:SHORT_ID]]
    if "kb" in entry:
        return [*facts, f"{entry['kb']}/{entry['file']}", entry["page"] and f"page {entry['page']}"]
    facts.append(local_time(entry["createdAt"]))
    if entry["session"] and entry["confidence"] == "tentative":
        facts += [entry["memoryType"] != "note" and entry["memoryType"], "said in a session"]
    else:
        has_subject = entry["subject"] and not entry["subjectGuessed"]
        kind = entry["memoryType"] + (f" on {entry['subject'][:80]}" if has_subject else "")
        facts += [kind, entry["confidence"], f"by {entry['aiIdentity'] or 'unknown'}"]
    return [
        *facts,
        entry.get("projectName") and f"in {entry['projectName']}",
        entry["userId"] and f"about {entry['userId'][:80]}",
        *(f"superseded by {newer[:SHORT_ID]}" for newer in entry["supersededBy"]),
        entry["status"] != "active" and entry["status"],
        entry.get("feedback") and f"marked {entry['feedback']}",
        entry["covers"] and f"digest of {len(entry['covers'])}",
        "warm, perhaps shortened" if entry["tier"] == "warm" and "snippet" not in entry else None,
        entry.get("via") and f"replaces {entry['via'][:SHORT_ID]}",
        entry.get("replacedBy") and f"seems replaced by {entry['replacedBy'][:SHORT_ID]}",
        *(f"disputed by {rival[:SHORT_ID]}" for rival in entry.get("disputedBy", ())),
        gone_remark(entry.get("goneFromCode", ()), entry.get("movedInCode", {})),
    ]


def _excerpt(entry: Fields, room: int) -> str:
    """Return a hit's snippet and the sentences after it: a match often only announces the answer."""
    from uams_hybrid.text.sentences import sentences

    body: str = entry["body"].strip()
    snippet: str = entry.get("snippet", "")
    role, colon, _ = body[:12].partition(": ")
    speaker = f"{role}: " if entry["session"] and colon and role.isalpha() else ""
    start = body.find(snippet)
    if start < 0:
        # It was put together already, as is a table's row with its head.
        return speaker + snippet.removeprefix(speaker)
    if len(body) <= room:
        start = 0
    end = least = max(start, body.find(snippet) + len(snippet))
    for first, last in sentences(body, (least, min(start + room + 1, len(body))), room // 2):
        is_list_number = body[first:last].rstrip(".").isdigit() and last < len(body)
        end = last if last - start <= room and not is_list_number else end
    text = "\n".join(line.rstrip() for line in body[start:end].split("\n") if line.strip())
    return speaker + "…" * (start > len(speaker)) + text.removeprefix(speaker) + " …" * (end < len(body))


def _sharing(fields: Fields, budget: int) -> list[Fields]:
    """Shorten the longest neighbours, so that none pushes out the turn that was asked for."""
    entries = fields["entries"]
    shares = {entry["entryId"]: 1 for entry in entries} | {fields["entryId"]: 3}
    room = budget - _FRAME_TOKENS - _HEADING_TOKENS * len(entries)
    snippets = {}
    for entry in sorted(entries, key=lambda entry: len(entry["body"]) / shares[entry["entryId"]]):
        most = max(room * shares[entry["entryId"]] // sum(shares.values()), _SHORTEST_CUT)
        text = entry["body"][: most * 3]
        while estimate_tokens(quoted(text)) > most:
            text = text[: len(text) * 9 // 10]
        snippets[entry["entryId"]] = text if text == entry["body"] else f"{text}…"
        room -= estimate_tokens(quoted(text))
        shares[entry["entryId"]] = 0
    return [entry | {"snippet": snippets[entry["entryId"]]} for entry in entries]


def _timeline_blocks(fields: Fields, budget: int) -> list[str]:
    """Return the items that fit whole, so that the offset of the next page is exact."""
    blocks: list[str] = []
    room = budget - _FRAME_TOKENS - sum(map(estimate_tokens, fields["warnings"]))
    for item in fields["items"]:
        facts = [
            item["entryId"][:SHORT_ID],
            item["day"],
            item["kind"],
            f"by {item['aiIdentity'] or 'unknown'}",
        ]
        facts += [item["projectName"] and f"in {item['projectName']}", item["branch"]]
        facts += [item["unfinished"] and "unfinished", item["unattended"] and "unattended"]
        more = len(item["files"]) - _MOST_FILES
        files = ", ".join(item["files"][:_MOST_FILES]) + f" and {more} more" * (more > 0)
        lines = [item["goal"], item["outcome"] and f"outcome: {item['outcome']}", files and f"files: {files}"]
        left_out = f"\n({item['moreSaved']} more were saved that day)" if item["moreSaved"] else ""
        block = f"{heading_line(facts)}\n" + quoted("\n".join(filter(None, lines))) + left_out
        if (room := room - estimate_tokens(block) - 1) < 0 and blocks:
            break
        blocks.append(block)
    if (end := fields["offset"] + len(blocks)) < fields["total"]:
        blocks.append(f"({fields['total'] - end} older ones are left out; offset {end} shows the next)")
    return blocks or ["(nothing found)"]


def _fit(blocks: list[str], budget: int) -> list[str]:
    """Return the blocks that fit, the last perhaps cut short, and a line on what was left out."""
    room = budget - estimate_tokens(f"{BLOCK_OPENING}\n{BLOCK_CLOSING}\n")
    costs = [estimate_tokens(block) + 1 for block in blocks]
    if sum(costs) <= room:
        return blocks
    room -= estimate_tokens(_omission(len(blocks), len(blocks))) + 1
    whole = 0
    while costs[whole] <= room:
        room -= costs[whole]
        whole += 1
    start = blocks[whole][: room * 3]
    while start and estimate_tokens(f"{start}…\n") > room:
        start = start[: len(start) * 9 // 10]
    cut = [f"{start}…"] if len(start.partition("| ")[2]) >= _SHORTEST_CUT else []
    return [*blocks[:whole], *cut, _omission(len(blocks) - whole, len(blocks))]


def _omission(missing: int, total: int) -> str:
    return f"({missing} of {total} cut or left out to fit the budget)"
