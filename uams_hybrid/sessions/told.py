"""`told`: what hooks handed to a session's agent, and why. The record has ids; the text is looked up now."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.errors import InvalidInputError, NotFoundError, UamsError
from uams_hybrid.index.queries.sessions import rows_of_session, rule_annotations
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.sessions import caller, handoffs, reasons
from uams_hybrid.sessions.handoffs import Activity
from uams_hybrid.sessions.lookup import find_session
from uams_hybrid.sessions.quotes import excerpt
from uams_hybrid.sessions.reminders import Prompt
from uams_hybrid.sessions.rules import LIKELY, Noted
from uams_hybrid.sessions.turns import captured_id, role_and_text
from uams_hybrid.store import told as records
from uams_hybrid.store.places import Place
from uams_hybrid.store.told import Line
from uams_hybrid.text.tokens import WORD_MARK, matched_terms
from uams_hybrid.times import parse_time
from uams_hybrid.vocabulary import DELETED, HANDOFF

_TEXT_TOKENS = 100
_MOST_WORDS = 5


class ToldMemory(Result):
    entry_id: str
    reason: str
    text: str | None  # as it is now; None if the memory is gone
    state: str | None  # what has become of it: "wrong", "useless", "superseded", "archived" or "gone"
    reason_code: str = ""  # `reason` is this in words, with the `shared` ones
    shared: tuple[str, ...] = ()  # the words that it has in common with the prompt


class Telling(Result):
    kind: str  # "brief", "subagent's brief", "reminder" or "advice"
    time: datetime
    prompt_id: str | None  # of the turn that set it off, if that is stored
    prompt: str | None
    memories: tuple[ToldMemory, ...]


class ToldResult(Result):
    session: str | None = None  # None if no session has been told anything
    ai_identity: str | None = None
    count: int = 0
    told: tuple[Telling, ...] = ()  # the oldest first
    left_out: int = 0  # earlier ones, by the limit
    warnings: tuple[str, ...] = ()


def told(context: Context, session: str | None, limit: int, record: Sequence[Line]) -> ToldResult:
    """A server is sent the `record`, since hooks keep that on their own machine."""
    if limit < 1:
        raise InvalidInputError("the limit must be 1 or more")
    if not all(map(records.is_whole, record)):
        raise InvalidInputError("that is not a record which a hook made")
    context = context if record else context.as_owner()
    if not (record or context.grant):
        memories = [str(context.root.path)]
        try:
            record = records.record_of(memories, session)
        except NotFoundError:
            # It may be named by one of its turns, or have been told nothing.
            known = context.read(lambda view: find_session(view, session or "")).session_id
            record = next((one for one in records.sessions_of(memories) if one[0]["session"] == known), [])
            if not record:
                return ToldResult(known)
    if not record:
        return ToldResult()
    shown, name = record[-limit:], record[0]["session"]

    def read(view: View) -> tuple[Telling, ...]:
        rows = _rows_of(view, caller.own_session(context, name))
        turns = [turn for turn in view.entries(rows).values() if turn.status != DELETED]
        return tuple(_telling(view, line, turns, context.clock()) for line in shown)

    return ToldResult(name, record[-1].get("agent"), len(shown), context.read(read), len(record) - len(shown))


def _rows_of(view: View, session: str) -> list[int]:
    """Go by the session's files if its name finds them, since the other way reads every record."""
    with suppress(UamsError):
        if (found := find_session(view, session)).session_id == session:
            return found.rows
    return rows_of_session(view.catalog, session)


def _telling(view: View, line: Line, turns: list[Entry], now: datetime) -> Telling:
    def is_prompt(turn: Entry) -> bool:
        # A server gives the session another name, and so its turns other ids.
        return line["turn"] in (turn.entry_id, captured_id(line["session"], line.get("key", ""), turn.body))

    turn = next(filter(is_prompt, turns), None) if line.get("turn") else None
    asked = role_and_text(turn.body)[1] if turn else ""
    prompt, codes = Prompt(asked, view.keywords, now), line.get("reasons", "").split("\t")
    memories = (
        _memory(view, entry_id, codes[at] if at < len(codes) else "", prompt)
        for at, entry_id in enumerate(line["ids"].split("\t"))
    )
    return Telling(
        line["kind"],
        parse_time(line["time"], "a record's time") or now,
        turn.entry_id if turn else None,
        _shortened(asked, {}) if turn else None,
        tuple(memories),
    )


def _memory(view: View, entry_id: str, code: str, prompt: Prompt) -> ToldMemory:
    found = view.entries(view.catalog.rows_with_id(entry_id) if entry_id else [])
    live = [(row, one) for row, one in found.items() if one.entry_id == entry_id and one.status != DELETED]
    if not live:
        return ToldMemory(entry_id, reasons.in_words(code, ()), None, "gone", code.partition(" ")[0])
    row, entry = live[0]
    text = entry.body if entry.session else text_of(entry)
    if code in reasons.OF_RULES:
        text = " ".join(_rules_in(view, row, entry)) or text
    elif code in (reasons.HANDOFF, reasons.OTHER_WORK):
        text = _handoff_of(view, entry)
    shared = _shared(text, prompt)
    state = entry.feedback or ("superseded" if entry.superseded_by else entry.status)
    typed = tuple(_as_typed(shared, prompt.text))
    return ToldMemory(
        entry_id,
        reasons.in_words(code, typed),
        _shortened(text, prompt.words),
        None if state == "active" else state,
        code.partition(" ")[0],
        typed,
    )


def _shortened(text: str, words: Mapping[str, float]) -> str:
    return excerpt(text, words, _TEXT_TOKENS) or text[:_TEXT_TOKENS]  # an excerpt may leave out all of a path


def _handoff_of(view: View, entry: Entry) -> str:
    """Return a handoff's goal and next steps. One that was built has the id of its session's last turn."""
    if entry.memory_type == HANDOFF:
        handoff = handoffs.parse(entry)
    else:
        turns = view.entries(_rows_of(view, entry.session or "")).values()
        before = [
            one for one in turns if one.is_chatter and one.status != DELETED and one.memory_type != HANDOFF
        ]
        handoff = Activity([one for one in before if one.created_at <= entry.created_at] or [entry]).handoff()
    return " ".join(filter(None, (handoff.goal, *handoff.next_steps[:1]))) or entry.body


def _rules_in(view: View, row: int, entry: Entry) -> list[str]:
    """Of a turn, an agent is given only the sentences that are rules."""
    found = rule_annotations(view.catalog, [Place(entry.layer, entry.project_id).partition_key], "")
    noted = [Noted(*json.loads(value)) for own, *_, value in reversed(found) if own == row]
    return [one.text for one in noted if one.score >= LIKELY] or [one.text for one in noted]


def _shared(text: str, prompt: Prompt) -> list[str]:
    """Return the weightiest terms in common. Whole Chinese words read better than the pairs that matched."""
    asked = prompt.whole.asked
    words = matched_terms(text, (term for term in asked if term.startswith(WORD_MARK)))
    others = [term for term in matched_terms(text, prompt.words) if term.isascii() or not words]
    best = sorted([*words, *others], key=lambda term: -asked[term])[:_MOST_WORDS]
    return [term.removeprefix(WORD_MARK) for term in best]


def _as_typed(terms: list[str], prompt: str) -> list[str]:
    """Return these terms, which are stems, as the words of the prompt and in its order."""
    words = [word.strip(".,;:!?\"'`()[]") for word in prompt.split()[:2000] if word.isascii()]
    typed = {next((word for word in words if matched_terms(word, {term: 1.0})), term) for term in terms}
    return sorted(typed, key=lambda word: (prompt.find(word), word))
