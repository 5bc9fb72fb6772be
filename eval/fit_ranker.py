"""Fit the ranker's weights, and write `models/ranker.json`.

    python eval/fit_ranker.py [SET...] [--mix SET+SET]... [--dry-run]

It needs the semantic extra. It fits on the `tune` questions of `small-stores`, `bundled` and each SET, and
of each mixture, which joins the first stores of two sets in one root. To these it adds lookups of words that
only one memory has. It prints the figures of `tune` and `check`, and keeps new weights only if `check` gains.

A hybrid score is close to linear in the trust that vectors get. So each question is ranked with none and
with all of it, and a softmax over its candidates is fitted on the blend of the two.
"""

import argparse
import json
import random
import re
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from uams_hybrid.evaluation import readers
from uams_hybrid.evaluation.roots import Engines, throwaway_root
from uams_hybrid.evaluation.sets import Question, Store
from uams_hybrid.index import postings
from uams_hybrid.index.selection import Filters, select
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.result import no_progress
from uams_hybrid.search import fusion, ranker
from uams_hybrid.search.fusion import HYBRID, KEYWORD, RELEVANCE, TRUST
from uams_hybrid.search.question import read_question

HERE = Path(__file__).parent
CANDIDATES = 60  # of each side
LOOKUPS = 20  # for each store
FULL_SET = 300  # a set with fewer questions counts for less
IMPORTANCE = {"small-stores": 3}  # it is what most users have
RESTRAINT = 0.003
SIGNAL_RESTRAINT = 10  # times that, for a signal's weight against its present one
WRONG_STORE = 0.03  # the share of questions that another person's store may answer at a relevance of 0.5
TOLERANCE = 0.005


class Case(NamedTuple):
    """One question. Each array has a row for each candidate; `sides` has a column for each signal."""

    set_name: str
    is_tune: bool
    relevant: np.ndarray
    relevant_count: int
    sides: dict[str, np.ndarray]
    trust: np.ndarray
    other_script: np.ndarray


class Judged(NamedTuple):
    """The relevance features of a question's first hits: the right ones, or all in the wrong store."""

    set_name: str
    is_tune: bool
    is_right: bool
    hits: list[dict[str, float]]


def joined(stores):
    items = [item._replace(id=f"{at}/{item.id}") for at, store in enumerate(stores) for item in store.items]
    questions = [
        question._replace(relevant={f"{at}/{name}": 1 for name in question.relevant})
        for at, store in enumerate(stores)
        for question in random.Random(0).sample(store.questions, min(len(store.questions), FULL_SET // 2))
    ]
    return Store("mixed", items, questions)


def lookups(store):
    """Return questions that are one name or rare word, which keywords must go on deciding."""
    words = [set(re.findall(r"\w[\w.-]{3,}\w", item.whole_text.lower(), re.ASCII)) for item in store.items]
    counts = Counter(word for found in words for word in found)
    rare = [(word, item.id) for item, found in zip(store.items, words, strict=True) for word in sorted(found)]
    rare = [(word, name) for word, name in rare if counts[word] == 1]
    chosen = random.Random(0).sample(rare, min(LOOKUPS, len(rare)))
    return [Question(word, {name: 1}, "lookups") for word, name in chosen]


def each_ranking(sets, engines, questions_for):
    """Yield each question with the ids of its store's rows, and a function that ranks it."""
    for name, stores in sets.items():
        for at, store in enumerate(stores):
            with throwaway_root(store, engines, no_progress) as opened:
                context = opened.memory.context
                context.semantic().catch_up(context.read(lambda view: str(view.catalog.path)))
                entries = context.read(lambda view: view.catalog.entries(view.catalog.searchable_rows()))
                ids = {row: opened.id_of(entry) for row, entry in entries.items()}
                for number, question in enumerate(questions_for(stores, at)):
                    is_tune = question.split == "tune" if question.split else number % 2 == 0
                    yield name, store, question, is_tune, ids, partial(ranked, opened, question, {})


def ranked(opened, question, replies, tables, read, *, semantic=True):
    """Return what `read` makes of the question's ranking. The model is asked only once."""

    def transport(request, deadline):
        return replies.setdefault(0, replies.get(0) or opened.transport(request, deadline))

    def run(view):
        now = (question.time or opened.now).astimezone()
        selection = select(view.catalog, context.criteria(Filters()), now)
        asked = read_question(question.text, view.keywords, now)
        models = Semantic(transport, np.inf, no_progress) if semantic else None
        return read(ranker.scored(view, asked, selection, 10, models, tables), view)

    context = opened.memory.context
    return context.read(run)


def case_of(name, question, is_tune, ids, rank, tables):
    def read(ranking, view):
        hits = {hit.row: hit for hit in ranking.best(10**6)}
        masks = view.keywords.scores({}, list(hits))
        return hits, masks, {row: ranking.relevance_features(row) for row in hits}, ranking.trust_features

    plain = {**tables, HYBRID: tables[HYBRID] | {"translation": 0, "other script": 0}}
    passes = {
        side: rank(plain | {TRUST: dict.fromkeys(tables[TRUST], 0) | {"bias": bias}}, read)
        for side, bias in (("words", -50), ("vectors", 50))
    }
    passes[KEYWORD] = rank(tables, read, semantic=False)
    rows = sorted({row for hits, *_ in passes.values() for row in list(hits)[:CANDIDATES]})
    _, masks, features, trust = passes["vectors"]
    names = list(tables[KEYWORD])

    def parts(hit):
        own = [hit.signals.get(signal, 0.0) for signal in names] if hit else [0.0] * len(names)
        return [(hit.score if hit else 0.0) - sum(own), *own]

    turns = [row not in masks or bool(masks[row].features & postings.IS_TURN) for row in rows]
    found = [features.get(row) or {"other script": 0, "closeness": 0} for row in rows]
    return Case(
        "lookups" if question.category == "lookups" else name,
        is_tune,
        np.array([ids[row] in question.relevant for row in rows]),
        len(question.relevant),
        {side: np.array([parts(hits.get(row)) for row in rows]) for side, (hits, *_) in passes.items()},
        np.array([[(trust | {"turn": turn}).get(key, 0) for key in tables[TRUST]] for turn in turns]),
        np.array(
            [
                np.array([one["closeness"], 1]) * one["other script"] * (not turn)
                for one, turn in zip(found, turns, strict=True)
            ]
        ),
    )


def judged_of(name, question, is_tune, ids, rank, tables, *, is_right):
    def read(ranking, view):
        rows = [hit.row for hit in ranking.best(3) if not is_right or ids[hit.row] in question.relevant]
        return list(filter(None, map(ranking.relevance_features, rows)))

    return Judged(name, is_tune, is_right, rank(tables, read))


def padded(arrays):
    tensors = [torch.tensor(array, dtype=torch.float32) for array in arrays]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def set_shares(cases):
    counts = Counter(case.set_name for case in cases)
    weight = {
        name: min(count / FULL_SET, 1) ** 0.5 * IMPORTANCE.get(name, 1) for name, count in counts.items()
    }
    return np.array([weight[case.set_name] / counts[case.set_name] for case in cases])


class Fit:
    """The weights of one mode. `scales` multiply the signals' present weights."""

    def __init__(self, cases, tables, mode):
        self.cases, self.tables, self.mode = cases, tables, mode
        self.sides = {side: padded([case.sides[side] for case in cases]) for side in cases[0].sides}
        self.features = padded([case.trust for case in cases])
        self.other_script = padded([case.other_script for case in cases])
        self.relevant = padded([case.relevant for case in cases])
        self.is_padding = padded([np.ones(len(case.relevant)) for case in cases]) == 0
        parameter = partial(torch.tensor, dtype=torch.float32, requires_grad=True)
        self.scales = parameter([1] * len(tables[KEYWORD]))
        self.trust = parameter(list(tables[TRUST].values()))
        self.translation = parameter([tables[HYBRID]["translation"], tables[HYBRID]["other script"]])
        # How sure a ranking may be depends on the question, and is of no use once the weights are fitted.
        self.sharpness = parameter([0] * len(tables[TRUST]))

    def scores(self):
        side = cache(lambda name: self.sides[name] @ torch.cat([torch.ones(1), self.scales]))
        if self.mode == KEYWORD:
            return side(KEYWORD)
        trust = torch.sigmoid(self.features @ self.trust)
        return (1 - trust) * side("words") + trust * side("vectors") + self.other_script @ self.translation

    def run(self):
        counted = self.relevant.any(dim=1) & torch.tensor([case.is_tune for case in self.cases])
        shares = torch.tensor(set_shares(self.cases), dtype=torch.float32) * counted
        wanted = (
            self.relevant
            / self.relevant.sum(dim=1, keepdim=True).clamp(min=1)
            * (shares / shares.sum())[:, None]
        )
        parameters = [self.scales, self.trust, self.translation, self.sharpness]
        optimizer = torch.optim.LBFGS(parameters, max_iter=100, line_search_fn="strong_wolfe")

        spreads = self.features[~self.is_padding].std(dim=0)  # none for the bias

        def loss():
            optimizer.zero_grad()
            sharpness = 6 * torch.exp(self.features[:, 0] @ self.sharpness / 4)[:, None]
            logits = (self.scores() * sharpness).masked_fill(self.is_padding, -1e4)
            restrained = (self.trust * spreads).square().sum() + self.translation.square().sum()
            restrained += SIGNAL_RESTRAINT * (self.scales - 1).square().sum()
            total = RESTRAINT * restrained - (wanted * logits.log_softmax(dim=1)).sum()
            total.backward()
            return total

        optimizer.step(loss)

    def figures(self):
        """Return the mean of R@1, R@3 and R@10 for each set, on `tune` and on `check`."""
        order = self.scores().detach().masked_fill(self.is_padding, -1e4).argsort(dim=1, descending=True)
        found = self.relevant.gather(1, order[:, :10]).cumsum(dim=1)[:, [0, 2, 9]].mean(dim=1).tolist()
        recalls = {}
        for case, count in zip(self.cases, found, strict=True):
            recalls.setdefault(case.set_name, ([], []))[not case.is_tune].append(count / case.relevant_count)
        return {
            name: [float(np.mean(half or [np.nan])) for half in halves] for name, halves in recalls.items()
        }

    def fitted(self):
        signals = zip(self.tables[KEYWORD], self.scales.tolist(), strict=True)
        tables = {self.mode: {name: self.tables[self.mode][name] * scale for name, scale in signals}}
        if self.mode == HYBRID:
            tables[HYBRID] |= zip(("translation", "other script"), self.translation.tolist(), strict=True)
            tables[TRUST] = dict(zip(self.tables[TRUST], self.trust.tolist(), strict=True))
        return tables


def refitted(cases, tables, mode):
    fit = Fit(cases, tables, mode)
    before = fit.figures()
    fit.run()
    after = fit.figures()
    print(f"\n{mode}: mean of R@1, R@3 and R@10, tune / check, before and after")
    for name in before:
        print(f"  {name:28}", "   ".join("{:.3f} / {:.3f}".format(*one[name]) for one in (before, after)))
    gains = [after[name][1] - before[name][1] for name in before]
    # Hooks go by keyword, so there no set may lose.
    holds = np.nanmean(gains) > 0 and (mode == HYBRID or np.nanmin(gains) > -TOLERANCE)
    print("  kept" if holds else "  not kept")
    return fit.fitted() if holds else {}


def fitted_relevance(judged, names):
    """Tell right hits from those of the wrong store, and set the bias by how often that store answers."""
    tune = [one for one in judged if one.is_tune and one.hits]
    hits = [
        (hit, one.is_right, share)
        for one, share in zip(tune, set_shares(tune), strict=True)
        for hit in one.hits
    ]
    features, labels, shares = zip(*hits, strict=True)
    names = [name for name in names if name != "bias"]
    matrix = [[hit[name] for name in names] for hit in features]
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    slopes = model.fit(matrix, labels, sample_weight=np.array(shares) / np.mean(shares)).coef_[0]

    def odds(one):
        return max(slopes @ [hit[name] for name in names] for hit in one.hits)

    wrong = [one for one in tune if not one.is_right]
    bar = np.quantile(
        list(map(odds, wrong)), 1 - WRONG_STORE, weights=set_shares(wrong), method="inverted_cdf"
    )
    print("\nrelevance 0.5 on check: the wrong store answers, and of right hits are kept")
    for name in dict.fromkeys(one.set_name for one in judged):
        check = [one for one in judged if one.set_name == name and one.hits and not one.is_tune]
        shares = (
            np.mean([odds(one) > bar for one in check if one.is_right == right]) for right in (False, True)
        )
        print(f"  {name:28}", "   ".join(f"{share:.2f}" for share in shares))
    return {"bias": -float(bar)} | dict(zip(names, slopes.tolist(), strict=True))


def collected(sets, tables):
    def questions_for(stores, at):
        others = stores[at - 1].questions if len(stores) > 1 else []
        return [*stores[at].questions, *lookups(stores[at]), *others]

    cases, judged = [], []
    with Engines(no_progress) as engines:
        for name, store, question, *rest in each_ranking(sets, engines, questions_for):
            is_lookup = question.category == "lookups"
            is_own = is_lookup or question in store.questions
            if is_own:
                cases.append(case_of(name, question, *rest, tables))
            if len(sets[name]) > 1 and not is_lookup:
                judged.append(judged_of(name, question, *rest, tables, is_right=is_own))
    return cases, judged


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--mix", action="append", default=[], metavar="SET+SET")
    parser.add_argument("--dry-run", action="store_true", help="print the figures, and write nothing")
    options = parser.parse_args()
    paths = [HERE / "small-stores", HERE / "bundled", *options.sets]
    sets = {one.name: one.stores for one in readers.read_labelled(paths, None, needed_to="fit")}
    for mixture in options.mix:
        parts = list(readers.read_labelled(mixture.split("+"), None, needed_to="fit"))
        sets["+".join(part.name for part in parts)] = [joined([part.stores[0] for part in parts])]
    tables = dict(fusion.fitted_weights())
    cases, judged = collected(sets, tables)
    changes = refitted(cases, tables, KEYWORD) | refitted(cases, tables, HYBRID)
    changes[RELEVANCE] = fitted_relevance(judged, tables[RELEVANCE])
    rounded = {
        name: {key: round(value, 2) for key, value in one.items()} for name, one in (tables | changes).items()
    }
    if not options.dry_run:
        fusion.weights_path().write_text(json.dumps(rounded, indent=2) + "\n")


if __name__ == "__main__":
    main()
