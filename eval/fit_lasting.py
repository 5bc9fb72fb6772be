"""Fit the weights by which `sessions/lasting.py` tells what lasts, and write `models/lasting.json`.

    python eval/fit_lasting.py [FOLDER...]

It needs scikit-learn. It fits on `extraction/tuning.jsonl` and `extraction/prompts.jsonl`, and on the real
prompts of each FOLDER, which holds `memories.jsonl` and `lasting.jsonl` (see docs/answers.md). A word gets a
weight only if our own two files have it, so the weights hold nothing of anyone else's text.

It first prints figures by cross-validation, in which the prompts of a session stay together.
"""

import json
import sys
import zlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from uams_hybrid.evaluation.extraction import labelled_prompts
from uams_hybrid.sessions import lasting, rules
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.statements import is_asserted, parsed

HERE = Path(__file__).parent
OWN_FILES = [HERE / "extraction" / name for name in ("tuning.jsonl", "prompts.jsonl")]
KINDS = {"rule": lasting.PREFERENCE, "decision": lasting.DECISION, "fact": lasting.FACT}
FOLDS = 5
# How far a feature's weight may stray from 0. There are many words and pairs of classes, and each is rare.
SPREAD, SPREAD_OF_WORDS, SPREAD_OF_PAIRS = 0.9, 0.65, 0.45
SURE, ARGUABLE, PLAIN = 3.0, 0.5, 3.5  # what a clause of a real prompt weighs, by the prompt's label
WRITTEN = 1.3  # and a lasting clause of our own files, where the others weigh 1
SMALLEST_WEIGHT = 0.05


class Example(NamedTuple):
    """Clauses of which none lasts, or else at least one, of this kind."""

    clauses: list[set[str]]
    kind: str | None
    weight: float
    group: str
    is_real: bool


def clauses_in(message):
    """Yield the sentence, text and features of each clause."""
    for _, core, clauses, setting in parsed(message):
        for at, clause in enumerate(clauses):
            if is_asserted(clauses, at):
                yield core, core[clause.start : clause.end], lasting.features(clauses, at, setting)


def own_examples():
    for line in (line for file in OWN_FILES for line in file.read_text("utf-8").splitlines()):
        record = json.loads(line)
        message, labels = record["message"], {one["phrase"]: one["type"] for one in record["durable"]}
        if "\n" in message and message.lower().startswith(
            ("user:", "q:", "assistant:", "用户", "问", "助手")
        ):
            continue  # a reply lasts only with its question, which `extract` sees to
        clauses = list(clauses_in(message))
        rest = clauses
        for phrase, kind in labels.items():
            if held := [one for one in clauses if phrase in one[1] or one[1].rstrip(".。?") in phrase]:
                yield Example([features for *_, features in held], kind, WRITTEN, message, False)
                rest = [one for one in rest if one not in held]
            else:
                rest = [one for one in rest if phrase not in one[0]]
        for sentence, _, features in rest:
            # The clauses beside a statement often give its reason, and are no good example of what passes.
            weight = 0.3 if any(phrase in sentence for phrase in labels) else 1.0
            yield Example([features], None, weight, message, False)


def real_examples(folder):
    for prompt in labelled_prompts(Path(folder) / "lasting.jsonl"):
        if clauses := [features for *_, features in clauses_in(typed_in(prompt.text))]:
            weight = PLAIN if prompt.kind is None else SURE if prompt.is_sure else ARGUABLE
            yield Example(clauses, KINDS.get(prompt.kind), weight, prompt.session, True)


def fit(examples):
    """Return the weights. Of an example that lasts, the clause counts that the first round liked best."""
    counts = Counter(
        name
        for one in examples
        for clause in one.clauses
        for name in clause
        if not (one.is_real and name.startswith(lasting.WORDS))
    )
    spreads = {name: spread_of(name) for name, count in counts.items() if count >= 2}
    weights = {}
    for chosen in ([one for one in examples if len(one.clauses) == 1 or not one.kind], examples):
        rows = [
            (clause, one)
            for one in chosen
            for clause in ([max(one.clauses, key=partial(chance, weights))] if one.kind else one.clauses)
        ]
        vectorizer = DictVectorizer()
        table = vectorizer.fit_transform(
            {n: spreads[n] for n in clause if n in spreads} for clause, _ in rows
        )
        table.indices, table.indptr = table.indices.astype(np.int32), table.indptr.astype(np.int32)
        model = LogisticRegression(fit_intercept=False, solver="liblinear", random_state=0)
        columns = [
            model.fit(table, [one.kind == kind for _, one in rows], [one.weight for _, one in rows]).coef_[0]
            for kind in lasting.KINDS
        ]
        weights = {
            name: (row * spreads[name]).round(2).tolist()
            for name, row in zip(vectorizer.feature_names_, np.array(columns).T, strict=True)
        }
    return {name: row for name, row in weights.items() if max(map(abs, row)) >= SMALLEST_WEIGHT}


def spread_of(name):
    if name.startswith(lasting.WORDS):
        return SPREAD_OF_WORDS
    return SPREAD_OF_PAIRS if "&" in name or ">" in name else SPREAD


def chance(weights, clause):
    return lasting.weigh(clause, weights)[0]


def cross_validate(examples):
    scored = []
    for fold in range(FOLDS):
        is_left_out = [zlib.crc32(one.group.encode()) % FOLDS == fold for one in examples]
        weights = fit([one for one, out in zip(examples, is_left_out, strict=True) if not out])
        for one in (one for one, out in zip(examples, is_left_out, strict=True) if out):
            scored.append((max(chance(weights, clause) for clause in one.clauses), one))
    for is_real in sorted({one.is_real for one in examples}):
        part = [(score, one) for score, one in scored if one.is_real == is_real]
        wanted = [score for score, one in part if one.kind and (one.weight == SURE or not is_real)]
        for least in (rules.POSSIBLE, rules.LIKELY, rules.SURE):
            taken = [bool(one.kind) for score, one in part if score >= least]
            print(
                f"{'real prompts' if is_real else 'own clauses'} from {least}: {len(taken)} taken, precision "
                f"{np.mean(taken):.2f}, recall {np.mean(np.array(wanted) >= least):.2f} of {len(wanted)}"
            )


def main(folders):
    examples = [*own_examples(), *(one for folder in folders for one in real_examples(folder))]
    cross_validate(examples)
    lines = (
        f"{json.dumps(name, ensure_ascii=False)}:{json.dumps(row, separators=(',', ':'))}"
        for name, row in fit(examples).items()
    )
    (HERE.parent / "models" / "lasting.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
