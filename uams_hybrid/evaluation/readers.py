"""Reading labelled sets: our own format, BEIR, LoCoMo and LongMemEval, a user's questions, a saved report."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

import rjieba

from uams_hybrid.config import shipped
from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.evaluation import sets
from uams_hybrid.evaluation.recall_report import RecallFigures
from uams_hybrid.evaluation.report import Figures, Options, Report
from uams_hybrid.evaluation.sets import Item, LabelledSet, Paths, Question, Record, Store, line_records
from uams_hybrid.messages import command, option
from uams_hybrid.result import camel_case
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS, script_runs, token_terms, tokens

# A set to measure, an earlier report to show again, or a file of questions for the user's own root.
Source = LabelledSet | Report[RecallFigures] | Path

_Figures = TypeVar("_Figures", bound=Figures)

MEMORIES, QUESTIONS = "memories.jsonl", "questions.jsonl"

_BEIR_CORPUS = "corpus.jsonl"
_BEIR_GRADE = re.compile(r"-?\d{1,9}")
_LOCOMO_TIME = "%I:%M %p on %d %B, %Y"
# The file's numbers, which are not in the order of the paper's list.
_LOCOMO_CATEGORIES = {"1": "multi-hop", "2": "temporal", "3": "open-domain", "4": "single-hop"}
_LOCOMO_ADVERSARIAL = "5"
# One evidence string may hold several ids, and some have a stray colon or zero.
_LOCOMO_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")
_LONGMEMEVAL_TIME = "%Y/%m/%d (%a) %H:%M"


def bundled_folder() -> Path:
    return shipped("eval/bundled", "evaluation")


def places(paths: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in paths] or [bundled_folder()]


def read_set(path: Path, split: str | None = None) -> list[Source]:
    """Tell from the files what `path` holds, and read it."""
    if not path.is_dir():
        return [_read_file(path)]
    folders = [path] if _holds_set(path) else sorted(filter(_holds_set, path.glob("*/")))
    if not folders:
        raise InvalidInputError(
            f"{path} holds neither {MEMORIES} with {QUESTIONS} nor BEIR's {_BEIR_CORPUS}; "
            "give such a folder, LoCoMo's or LongMemEval's JSON file, or a file of your own questions"
        )
    return [_read_beir(f, split) if (f / _BEIR_CORPUS).exists() else _read_native(f) for f in folders]


def read_labelled(paths: Paths, split: str | None, *, needed_to: str) -> Iterator[LabelledSet]:
    """Yield the sets at `paths`, or the bundled one, for a measurement that needs their memories."""
    for place in places(paths):
        for source in read_set(place, split):
            if not isinstance(source, LabelledSet):
                raise InvalidInputError(
                    f"{place} holds no memories to {needed_to}; give a set with its memories"
                )
            yield source


def measure_each(
    paths: Paths, options: Options, measure: Callable[[LabelledSet], _Figures], *, needed_to: str
) -> Report[_Figures]:
    """Measure the chosen questions of each set. All are read first, so that a fault shows at once."""
    chosen = [one.chosen(options) for one in read_labelled(paths, options.split, needed_to=needed_to)]
    return Report(tuple(map(measure, chosen)), tuple(text for one in chosen for text in one.named_warnings))


def read_own(path: Path, entries: list[Entry], warnings: list[str]) -> LabelledSet:
    """Read a user's questions about the current `entries` of their own root."""

    def entry_id(record: Record, name: str) -> str:
        found = (
            {entry.entry_id for entry in entries if name == entry.entry_id}
            or {entry.entry_id for entry in entries if name == entry.external_id}
            or {entry.entry_id for entry in entries if name and entry.entry_id.startswith(name.lower())}
        )
        if not found:
            raise record.fault(
                f"no current memory in scope has the id or externalId {name[:80]!r}; "
                + command("search")
                + " shows ids, and "
                + option("project_path")
                + " brings a project into scope"
            )
        if len(found) > 1:
            raise record.fault(f"{name[:80]!r} fits {', '.join(sorted(found)[:5])}; give a whole entry id")
        return found.pop()

    items = [
        Item(entry.entry_id, entry.body, entry.title if has_own_title(entry) else None, entry.created_at)
        for entry in entries
    ]
    questions = [_question(record, entry_id) for record in line_records(path)]
    return LabelledSet(path.stem, [Store("own", items, questions)], warnings)


def answer_words(question: Question) -> set[str]:
    """Return the content words of a question's labelled answer, by which summaries and quotes are judged."""
    return content_words((question.record and question.record.optional("answer")) or "")


def content_words(answer: str) -> set[str]:
    """Return stems, numbers and Chinese words, less the index's stop words rather than the summarizer's."""
    words: set[str] = set()
    for run, unspaced in script_runs(fold(answer)):
        words.update(rjieba.cut(run) if unspaced else (t for w in tokens(run) for t in token_terms(w)[:1]))
    return (
        {word for word in words if len(word) > 1 or word.isdigit()} - ENGLISH_STOP_WORDS - CHINESE_STOP_WORDS
    )


def _holds_set(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*.jsonl")}
    return _BEIR_CORPUS in names or {MEMORIES, QUESTIONS} <= names


def _read_file(path: Path) -> Source:
    text = sets.read_text(path)
    if re.match(r'\s*\{\s*"(sets|warnings)"', text):
        return _read_saved(path, text)
    if path.name in (MEMORIES, _BEIR_CORPUS):
        raise InvalidInputError(f"{path} is only a part of a set; give its folder")
    records = sets.records_in(path, text)
    first = next(records, None)
    if first and "haystack_sessions" in first.fields:
        return _read_longmemeval(path.stem, chain([first], records))
    if first and "conversation" in first.fields:
        return _read_locomo(path.stem, chain([first], records))
    if first and not {"text", "relevant"}.isdisjoint(first.fields):
        return path
    raise InvalidInputError(
        f'{first.place if first else path}: expected a question\'s "text" and "relevant", '
        'LoCoMo\'s "conversation" or LongMemEval\'s "haystack_sessions"'
    )


def _read_saved(path: Path, text: str) -> Report[RecallFigures]:
    """Read the JSON of an earlier run, so that its tables and plot can be had without searching again."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{path}: not valid JSON ({error}); save the report again") from error
    adapter = TypeAdapter(
        tuple[tuple[RecallFigures, ...], tuple[str, ...]], config=ConfigDict(alias_generator=camel_case)
    )
    try:
        return Report(*adapter.validate_python((fields.get("sets"), fields.get("warnings"))))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInputError(
            f"{path} is not a whole report of this release ({fault['loc'][-1]}: {fault['msg']}); "
            "save one with `uams eval --format json`"
        ) from error


def _read_native(folder: Path) -> LabelledSet:
    """Read our own format: `memories.jsonl` and `questions.jsonl` in one folder."""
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
        stores[_store_name(record)].questions.append(_question(record, known_id))
    return LabelledSet(folder.resolve().name, list(stores.values()), [])


def _question(record: Record, resolve: Callable[[Record, str], str]) -> Question:
    """Read one question. `resolve` turns each name in "relevant" into the id of a memory."""
    return Question(
        record.query("text"),
        {resolve(record, name): 1 for name in record.texts("relevant")},
        record.optional("category"),
        record.optional("split"),
        record.time(record.optional("time")),
        record=record,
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


def _read_beir(folder: Path, split: str | None) -> LabelledSet:
    """Read `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv` (github.com/beir-cellar/beir)."""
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
        for query_id, grades in _beir_grades(qrels, queries).items()
    ]
    items = _beir_corpus(folder / _BEIR_CORPUS)
    lost = {document for question in questions for document in question.relevant} - items.keys()
    warnings = [f"relevant documents that are blank or not in the corpus count as missed: {len(lost)}"]
    store = Store("all", list(items.values()), questions)
    return LabelledSet(folder.resolve().name, [store], warnings if lost else [])


def _qrels_file(folder: Path, split: str | None) -> Path:
    files = {path.stem: path for path in sorted(folder.glob("*.tsv"))}
    for name in [split] if split else ["test", "dev", *files]:
        if name in files:
            return files[name]
    others = (
        "give " + option("split") + f" with one of {', '.join(files)}"
        if files
        else "it says what answers each query"
    )
    raise NotFoundError(f"there is no {folder / (split or 'test')}.tsv; " + others)


def _beir_grades(path: Path, queries: Container[str]) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    lines = (
        (number, line) for number, line in enumerate(sets.read_text(path).splitlines(), 1) if line.strip()
    )
    for at, (number, line) in enumerate(lines):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t"))]
        except csv.Error:
            cells = []
        if len(cells) >= 3 and _BEIR_GRADE.fullmatch(cells[2]):
            if cells[0] not in queries:
                raise InvalidInputError(f"{path}, line {number}: no query has the id {cells[0][:80]!r}")
            grades[cells[0]][cells[1]] = int(cells[2])
        elif at > 0:  # the first line is the heading
            raise InvalidInputError(
                f"{path}, line {number}: expected a query id, a document id and a whole number, between tabs"
            )
    return grades


def _beir_corpus(path: Path) -> dict[str, Item]:
    items = {}
    for record in line_records(path):
        name, title, text = record.text("_id"), record.optional("title"), record.optional("text")
        if text:
            items[name] = record.importable(Item(name, text, title))
        elif title:
            items[name] = record.importable(Item(name, title))
    return items


def _read_locomo(name: str, samples: Iterable[Record]) -> LabelledSet:
    """Read `locomo10.json` (github.com/snap-research/locomo). Each conversation is a store."""
    stores: list[Store] = []
    adversarial = unknown = 0
    for sample in samples:
        items = _locomo_turns(Record(sample.fields.get("conversation"), f"{sample.place}, conversation"))
        questions = []
        for record in sample.children("qa"):
            category = record.text("category")
            if category == _LOCOMO_ADVERSARIAL:
                adversarial += 1
                continue
            evidence = list(_locomo_evidence(record))
            unknown += sum(turn not in items for turn in evidence)
            relevant = {turn: 1 for turn in evidence if turn in items}
            questions.append(
                Question(record.query("question"), relevant, _LOCOMO_CATEGORIES.get(category, category))
            )
        stores.append(Store(sample.optional("sample_id") or str(len(stores)), [*items.values()], questions))
    counts = {
        "adversarial questions, which have no answer to find": adversarial,
        "evidence ids that name no turn": unknown,
    }
    return LabelledSet(name, stores, [f"left out {what}: {count}" for what, count in counts.items() if count])


def _locomo_turns(conversation: Record) -> dict[str, Item]:
    items = {}
    sessions = [key for key in conversation.fields if re.fullmatch(r"session_\d{1,9}", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        time = conversation.time(conversation.optional(f"{session}_date_time"), _LOCOMO_TIME)
        for turn in conversation.children(session):
            caption = turn.optional("blip_caption")
            words = [f"{turn.text('speaker')}:", turn.optional("text"), caption and f"[image: {caption}]"]
            item = Item(turn.text("dia_id"), " ".join(filter(None, words)), time=time, session=session)
            if item.id in items:
                raise turn.fault(f"the dia_id {item.id[:80]!r} is used twice in one conversation")
            items[item.id] = turn.importable(item)
    return items


def _locomo_evidence(record: Record) -> Iterator[str]:
    for text in record.texts("evidence") if record.fields.get("evidence") else ():
        yield from [f"D{int(session)}:{int(turn)}" for session, turn in _LOCOMO_TURN_ID.findall(text)] or [
            text
        ]


def _read_longmemeval(name: str, instances: Iterable[Record]) -> LabelledSet:
    """Read LongMemEval (github.com/xiaowu0162/LongMemEval). Each question has a store of its own."""
    stores = []
    abstentions = 0
    for instance in instances:
        if instance.text("question_id").endswith("_abs"):
            abstentions += 1
        else:
            stores.append(_longmemeval_store(instance))
    left_out = f"left out abstention questions, which have no answer to find: {abstentions}"
    return LabelledSet(name, stores, [left_out] if abstentions else [])


def _longmemeval_store(instance: Record) -> Store:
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
        for number, turn in enumerate(instance.records(turns, f"haystack_sessions[{at}]"), 1):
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
