"""Where turns stand in their sessions' exchanges and threads, as `sessions/exchanges.py` noted it."""

from collections.abc import Collection
from typing import NamedTuple

from uams_hybrid.index.catalog import IN_LIST, Catalog

TURN = "turn"  # an annotation whose key is a part, and whose value is "thread exchange"
TYPED = "typed"  # of a prompt that the person did not type all of; its value is what they did

# The parts that a turn can play.
REQUEST = "request"  # a prompt that only asks or orders, or that no person typed
STATEMENT = "statement"
CORRECTION = "correction"  # a prompt that objects to the answer before it
WORK = "work"  # an edit, a command or a plan
NOD = "nod"  # "ok", "Done." or "Noted."
REPORT = "report"  # the answer after work
ANSWER = "answer"
ADVICE = "advice"  # a long answer in a session that only talked
ANSWERS = (REPORT, ANSWER, ADVICE)

_PLACES = (
    "SELECT row, file, position, key, value FROM memories CROSS JOIN annotations USING (row) "
    f"WHERE +kind = '{TURN}' AND"
)
_BEFORE, _AFTER = 15, 60  # turns around a match that are looked at


class TurnPlace(NamedTuple):
    file: int
    position: int
    part: str
    thread: tuple[int, int]  # its file, and its number there
    exchange: int  # counted through the file


def places_of(catalog: Catalog, rows: Collection[int]) -> dict[int, TurnPlace]:
    """Return the places of those of `rows` that are turns between a person and an agent."""
    return _places(catalog.query(f"{_PLACES} row {IN_LIST}", rows))


def places_around(catalog: Catalog, place: TurnPlace) -> dict[int, TurnPlace]:
    """Return the nearer turns of the same thread, in their order."""
    found = catalog.query(
        f"{_PLACES} file = ? AND position BETWEEN ? AND ? ORDER BY position",
        place.file,
        place.position - _BEFORE,
        place.position + _AFTER,
    )
    return {row: other for row, other in _places(found).items() if other.thread == place.thread}


def unanswered_prompts(catalog: Catalog, rows: Collection[int]) -> dict[int, str]:
    """Return the part of each of `rows` that is a prompt, with nothing but work after it."""
    return {
        row: place.part
        for row, place in places_of(catalog, rows).items()
        if place.part in (REQUEST, STATEMENT, CORRECTION)
        and not catalog.query(f"{_PLACES} file = ? AND position > ? AND key != '{WORK}' LIMIT 1", *place[:2])
    }


def typed_parts(catalog: Catalog, rows: Collection[int]) -> dict[int, str]:
    """Return what the person typed, for those of these prompts that also hold pasted text."""
    sql = f"SELECT row, value FROM annotations WHERE row {IN_LIST} AND +kind = '{TYPED}'"
    return dict(catalog.query(sql, rows))


def _places(found: list[tuple[int, int, int, str, str]]) -> dict[int, TurnPlace]:
    places = {}
    for row, file, position, part, numbers in found:
        thread, exchange = map(int, numbers.split())
        places[row] = TurnPlace(file, position, part, (file, thread), exchange)
    return places
