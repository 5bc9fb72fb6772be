"""LoCoMo's `locomo10.json` (github.com/snap-research/locomo): each conversation is a store."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from uams_hybrid.evaluation.readers.records import Record
from uams_hybrid.evaluation.sets import Item, LabelledSet, Question, Store

_TIME = "%I:%M %p on %d %B, %Y"
# The file's numbers, which are not in the order of the paper's list.
_CATEGORIES = {"1": "multi-hop", "2": "temporal", "3": "open-domain", "4": "single-hop"}
_ADVERSARIAL = "5"
# One evidence string may hold several ids, and some have a stray colon or zero.
_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")


def read(name: str, samples: Iterable[Record]) -> LabelledSet:
    stores: list[Store] = []
    adversarial = unknown = 0
    for sample in samples:
        items = _turns(Record(sample.fields.get("conversation"), f"{sample.place}, conversation"))
        questions = []
        for record in sample.parts(sample.fields.get("qa"), "qa"):
            category = record.text("category")
            if category == _ADVERSARIAL:
                adversarial += 1
                continue
            evidence = list(_evidence(record))
            unknown += sum(turn not in items for turn in evidence)
            relevant = {turn: 1 for turn in evidence if turn in items}
            questions.append(
                Question(record.query("question"), relevant, _CATEGORIES.get(category, category))
            )
        stores.append(Store(sample.optional("sample_id") or str(len(stores)), [*items.values()], questions))
    counts = {
        "adversarial questions, which have no answer to find": adversarial,
        "evidence ids that name no turn": unknown,
    }
    return LabelledSet(name, stores, [f"left out {what}: {count}" for what, count in counts.items() if count])


def _turns(conversation: Record) -> dict[str, Item]:
    items = {}
    sessions = [key for key in conversation.fields if re.fullmatch(r"session_\d{1,9}", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        time = conversation.time(conversation.optional(f"{session}_date_time"), _TIME)
        for turn in conversation.parts(conversation.fields[session], session):
            caption = turn.optional("blip_caption")
            words = [f"{turn.text('speaker')}:", turn.optional("text"), caption and f"[image: {caption}]"]
            item = Item(turn.text("dia_id"), " ".join(filter(None, words)), time=time, session=session)
            if item.id in items:
                raise turn.fault(f"the dia_id {item.id[:80]!r} is used twice in one conversation")
            items[item.id] = turn.importable(item)
    return items


def _evidence(record: Record) -> Iterator[str]:
    for text in record.texts("evidence") if record.fields.get("evidence") else ():
        yield from [f"D{int(session)}:{int(turn)}" for session, turn in _TURN_ID.findall(text)] or [text]
