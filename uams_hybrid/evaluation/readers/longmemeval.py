"""LongMemEval's JSON (github.com/xiaowu0162/LongMemEval): each question comes with a store of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from uams_hybrid.evaluation.readers.records import Record
from uams_hybrid.evaluation.sets import Item, LabelledSet, Question, Store

_TIME = "%Y/%m/%d (%a) %H:%M"


def read(name: str, instances: Iterable[Record]) -> LabelledSet:
    stores = []
    abstentions = 0
    for instance in instances:
        if instance.text("question_id").endswith("_abs"):
            abstentions += 1
        else:
            stores.append(_store(instance))
    left_out = f"left out abstention questions, which have no answer to find: {abstentions}"
    return LabelledSet(name, stores, [left_out] if abstentions else [])


def _store(instance: Record) -> Store:
    names, dates = instance.texts("haystack_session_ids"), instance.texts("haystack_dates")
    sessions = instance.array("haystack_sessions")
    if not len(names) == len(dates) == len(sessions):
        raise instance.fault("haystack_session_ids, haystack_dates and haystack_sessions differ in length")
    items, relevant = [], {}
    seen: Counter[str] = Counter()
    for at, (name, date, turns) in enumerate(zip(names, dates, sessions, strict=True)):
        # A history may hold one session twice, on different days.
        seen[name] += 1
        prefix = name if seen[name] == 1 else f"{name}#{seen[name]}"
        time = instance.time(date, _TIME)
        for number, turn in enumerate(instance.parts(turns, f"haystack_sessions[{at}]"), 1):
            if content := turn.optional("content"):
                # Not the session's own name: that of a session with evidence has "answer" in it.
                item = Item(f"{prefix}_{number}", f"{turn.text('role')}: {content}", None, time, f"s{at}")
                items.append(turn.importable(item))
                if turn.fields.get("has_answer") is True:
                    relevant[item.id] = 1
    question = Question(
        instance.query("question"),
        relevant,
        instance.optional("question_type"),
        time=instance.time(instance.optional("question_date"), _TIME),
    )
    return Store(instance.text("question_id"), items, [question])
