"""Our own format: `memories.jsonl` and `questions.jsonl` in one folder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from uams_hybrid.evaluation.readers.records import Record, line_records
from uams_hybrid.evaluation.sets import Item, LabelledSet, Question, Store

MEMORIES = "memories.jsonl"
QUESTIONS = "questions.jsonl"


def read(folder: Path) -> LabelledSet:
    items: dict[str, dict[str, Item]] = defaultdict(dict)
    for record in line_records(folder / MEMORIES):
        store, item = items[_store_name(record)], _item(record)
        if item.id in store:
            raise record.fault(f"the id {item.id[:80]!r} is used twice in one store; make the ids unique")
        store[item.id] = item

    def known_id(record: Record, name: str) -> str:
        if name not in items[_store_name(record)]:
            raise record.fault(f"no memory of this question's store has the id {name[:80]!r}")
        return name

    stores = {name: Store(name, list(by_id.values()), []) for name, by_id in items.items()}
    for record in line_records(folder / QUESTIONS):
        if _store_name(record) not in stores:
            raise record.fault(f"{MEMORIES} has nothing in the store {_store_name(record)[:80]!r}")
        stores[_store_name(record)].questions.append(question(record, known_id))
    return LabelledSet(folder.resolve().name, list(stores.values()), [])


def question(record: Record, resolve: Callable[[Record, str], str]) -> Question:
    """Read one question. `resolve` turns each name in "relevant" into the id of a memory."""
    return Question(
        record.query("text"),
        {resolve(record, name): 1 for name in record.texts("relevant")},
        record.optional("category"),
        record.optional("split"),
        record.time(record.optional("time")),
    )


def _store_name(record: Record) -> str:
    return record.optional("store") or "all"


def _item(record: Record) -> Item:
    tags = record.fields.get("tags") or ""
    item = Item(
        record.text("id"),
        record.text("text"),
        record.optional("title"),
        record.time(record.optional("time")),
        record.optional("session"),
        tuple(filter(None, [tags] if isinstance(tags, str) else record.texts("tags"))),
    )
    return record.importable(item)
