"""A BEIR folder (github.com/beir-cellar/beir): `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.evaluation.readers.records import line_records, numbered_lines
from uams_hybrid.evaluation.sets import Item, LabelledSet, Question, Store

CORPUS = "corpus.jsonl"
_GRADE = re.compile(r"-?\d{1,9}")


def read(folder: Path, split: str | None) -> LabelledSet:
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
