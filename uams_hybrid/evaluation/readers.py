"""JOINED"""

from __future__ import annotations

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from itertools import chain
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import rjieba

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.evaluation.report import Report
from uams_hybrid.evaluation.sets import (
    Item,
    LabelledSet,
    Question,
    Record,
    Store,
    array_records,
    files_with_keys,
    json_faults,
    line_records,
    numbered_lines,
    read_text,
)
from uams_hybrid.result import camel_case
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS, script_runs, token_terms, tokens

# JOINED: A BEIR folder (github.com/beir-cellar/beir): `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`.


CORPUS = "corpus.jsonl"
_GRADE = re.compile(r"-?\d{1,9}")


def read_beir(folder: Path, split: str | None) -> LabelledSet:
    qrels = _qrels_file(folder / "qrels", split)
    queries = {record.text("_id"): record for record in line_records(folder / "queries.jsonl")}
    questions = [
        Question(
            queries[query_id].query("text"),
            {document: grade for document, grade in grades.items() if grade > 0},
            split=qrels.stem,
            # Where the queries are documents too, BEIR does not count a query's finding itself.
            ignored=None if query_id in grades else query_id,
        )
        for query_id, grades in _grades(qrels, queries).items()
    ]
    items = _corpus(folder / CORPUS)
    lost = {document for question in questions for document in question.relevant} - items.keys()
    warnings = [f"relevant documents that are blank or not in the corpus count as missed: {len(lost)}"]
    store = Store("all", list(items.values()), questions)
    return LabelledSet(folder.resolve().name, [store], warnings if lost else [])


def _qrels_file(folder: Path, split: str | None) -> Path:
    files = {path.stem: path for path in sorted(folder.glob("*.tsv"))}
    for name in [split] if split else ["test", "dev", *files]:
        if name in files:
            return files[name]
    others = f"give --split with one of {', '.join(files)}" if files else "it says what answers each query"
    raise NotFoundError(f"there is no {folder / (split or 'test')}.tsv; {others}")


def _grades(path: Path, queries: Container[str]) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for at, (number, line) in enumerate(numbered_lines(path)):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t"))]
        except csv.Error:
            cells = []
        if len(cells) >= 3 and _GRADE.fullmatch(cells[2]):
            if cells[0] not in queries:
                raise InvalidInputError(f"{path}, line {number}: no query has the id {cells[0][:80]!r}")
            grades[cells[0]][cells[1]] = int(cells[2])
        elif at > 0:  # the first line is the heading
            raise InvalidInputError(
                f"{path}, line {number}: expected a query id, a document id and a whole number, between tabs"
            )
    return grades


def _corpus(path: Path) -> dict[str, Item]:
    items = {}
    for record in line_records(path):
        name, title, text = record.text("_id"), record.optional("title"), record.optional("text")
        if text:
            items[name] = record.importable(Item(name, text, title))
        elif title:
            items[name] = record.importable(Item(name, title))
    return items


# JOINED: LoCoMo's `locomo10.json` (github.com/snap-research/locomo): each conversation is a store.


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


# JOINED: LongMemEval's JSON (github.com/xiaowu0162/LongMemEval): each question comes with a store of its own.


_LONGMEMEVAL_TIME = "%Y/%m/%d (%a) %H:%M"


def read_longmemeval(name: str, instances: Iterable[Record]) -> LabelledSet:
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
        time = instance.time(date, _LONGMEMEVAL_TIME)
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
        time=instance.time(instance.optional("question_date"), _LONGMEMEVAL_TIME),
    )
    return Store(instance.text("question_id"), items, [question])


# JOINED: Our own format: `memories.jsonl` and `questions.jsonl` in one folder.


MEMORIES = "memories.jsonl"
QUESTIONS = "questions.jsonl"


def read_native(folder: Path) -> LabelledSet:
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


# JOINED: A user's questions about the memories of their own root.


def read_own(path: Path, entries: Sequence[Entry]) -> LabelledSet:
    """Read the questions at `path`, which name some of `entries`."""

    def entry_id(record: Record, name: str) -> str:
        found = (
            {entry.entry_id for entry in entries if name == entry.entry_id}
            or {entry.entry_id for entry in entries if name == entry.external_id}
            or {entry.entry_id for entry in entries if name and entry.entry_id.startswith(name.lower())}
        )
        if not found:
            raise record.fault(
                f"no current memory in scope has the id or externalId {name[:80]!r}; "
                "`uams search` shows ids, and --project-path brings a project into scope"
            )
        if len(found) > 1:
            raise record.fault(f"{name[:80]!r} fits {', '.join(sorted(found)[:5])}; give a whole entry id")
        return found.pop()

    items = [
        Item(entry.entry_id, entry.body, entry.title if has_own_title(entry) else None, entry.created_at)
        for entry in entries
    ]
    questions = [question(record, entry_id) for record in line_records(path)]
    return LabelledSet(path.stem, [Store("own", items, questions)], [])


# JOINED: Labelled pairs of statements: lines of `a`, `b` and `conflict`.


class Pair(NamedTuple):
    a: Item
    b: Item
    conflict: bool


def files_at(path: Path) -> list[Path]:
    """Return the files of pairs that `path` is or holds."""
    return files_with_keys(path, {"a", "b"})


def read_pairs(path: Path) -> list[Pair]:
    return [_pair(record, number) for number, record in enumerate(line_records(path))]


def _pair(record: Record, number: int) -> Pair:
    conflict = record.fields.get("conflict")
    if not isinstance(conflict, bool):
        raise record.fault('"conflict" must be true or false')
    a, b = (record.importable(Item(f"pair-{number}-{key}", record.text(key))) for key in "ab")
    return Pair(a, b, conflict)


# JOINED: The JSON of an earlier run, so that its tables and plot can be had without searching again.


def read_saved(path: Path, text: str) -> Report:
    with json_faults(path):
        fields = json.loads(text)
    try:
        report: Report = _rebuilt(Report, fields)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InvalidInputError(
            f"{path} is not a whole report of this release ({type(error).__name__}: {error}); "
            "save one with `uams eval --format json`"
        ) from error
    return report


def _rebuilt(kind: Any, value: Any) -> Any:
    """Undo `Result.to_json`, checking each value against the type of its field."""
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuilt(hint, value[camel_case(name)]) for name, hint in hints.items()})
    if get_origin(kind) is tuple:
        return tuple(_rebuilt(get_args(kind)[0], item) for item in value)
    if get_origin(kind) is dict:
        return {key: _rebuilt(get_args(kind)[1], item) for key, item in value.items()}
    if get_origin(kind) is UnionType:
        return None if value is None else _rebuilt(get_args(kind)[0], value)
    if not isinstance(value, int | float if kind is float else kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


# JOINED: Telling from the files what a path holds, and reading it.


# A set to measure, an earlier report to show again, or a file of questions for the user's own root.
Source = LabelledSet | Report | Path


def bundled_folder() -> Path:
    in_wheel = Path(__file__).with_name("bundled")
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "eval" / "bundled"


def places(paths: Sequence[str | Path]) -> list[Path]:
    return [Path(path).expanduser() for path in paths] or [bundled_folder()]


def read_set(path: Path, split: str | None = None) -> list[Source]:
    if not path.is_dir():
        return [_read_file(path)]
    folders = [path] if _holds_set(path) else sorted(filter(_holds_set, path.glob("*/")))
    if not folders:
        raise InvalidInputError(
            f"{path} holds neither {MEMORIES} with {QUESTIONS} nor BEIR's {CORPUS}; "
            "give such a folder, LoCoMo's or LongMemEval's JSON file, or a file of your own questions"
        )
    return [read_beir(f, split) if (f / CORPUS).exists() else read_native(f) for f in folders]


def _holds_set(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*.jsonl")}
    return CORPUS in names or {MEMORIES, QUESTIONS} <= names


def _read_file(path: Path) -> Source:
    text = read_text(path)
    if re.match(r'\s*\{\s*"(sets|warnings)"', text):
        return read_saved(path, text)
    if not re.match(r"\s*\[", text):
        if path.name in (MEMORIES, CORPUS):
            raise InvalidInputError(f"{path} is only a part of a set; give its folder")
        return path
    records = array_records(path, text)
    first = next(records, None)
    if first and "haystack_sessions" in first.fields:
        return read_longmemeval(path.stem, chain([first], records))
    if first and "conversation" in first.fields:
        return read(path.stem, chain([first], records))
    raise InvalidInputError(
        f"{first.place if first else path}: expected LoCoMo's \"conversation\" or LongMemEval's "
        '"haystack_sessions"; your own questions go one on each line, with no list around them'
    )


# JOINED: Sets together with the words of their labelled answers, by which summaries and quotes are judged.


Answers = dict[tuple[str, str], set[str]]


def sets_with_answers(
    paths: Sequence[str | Path], split: str | None, *, needed_to: str
) -> list[tuple[LabelledSet, Answers]]:
    found = []
    for place in places(paths):
        for source in read_set(place, split):
            if not isinstance(source, LabelledSet):
                raise InvalidInputError(
                    f"{place} holds no memories to {needed_to}; give a set with its memories"
                )
            found.append((source, _answers_at(place, source.name)))
    return found


def content_words(answer: str) -> set[str]:
    """Return stems, numbers and Chinese words, by the index's lists and not by the summarizer's."""
    words: set[str] = set()
    for run, unspaced in script_runs(fold(answer)):
        words.update(rjieba.cut(run) if unspaced else (t for w in tokens(run) for t in token_terms(w)[:1]))
    return (
        {word for word in words if len(word) > 1 or word.isdigit()} - ENGLISH_STOP_WORDS - CHINESE_STOP_WORDS
    )


def _answers_at(place: Path, name: str) -> Answers:
    """Return the words of each answer by store and question. Only our own format is read for them."""
    files = (folder / QUESTIONS for folder in (place, place / name))
    file = next(filter(Path.is_file, files), None)
    return {
        (record.optional("store") or "all", record.query("text")): content_words(
            record.optional("answer") or ""
        )
        for record in (line_records(file) if file else ())
    }
