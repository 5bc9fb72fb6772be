"""The rules that still hold, read from what `rule_finder` noted when their files were indexed.

A prompt's hook runs this, so it judges no text: it only compares the words and choices that were noted.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.grants import LOCAL_USER, user_in
from uams_hybrid.index.memos import chains_of, remembered, state_of
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.selection import Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.sessions import caller

# From these scores on, someone may be asked about a statement, it is kept, and it may be saved unasked.
POSSIBLE, LIKELY, SURE = 0.25, 0.47, 0.6
SAID, LEARNED, SAVED = "said", "learned", "saved"
# How a sentence takes a rule back: by naming it, by ending a duty, or by lifting a ban.
NAMED, DUTY, BAN = "named", "duty", "ban"

_MOST_WORDS = 0.6  # the share of a withdrawal's words that the rule must have


class Noted(NamedTuple):
    """What an annotation holds."""

    number: int  # of the sentence in its prompt
    rule_id: str  # which its entry has, or would get
    origin: str  # `SAID` in a turn, `LEARNED` from one, or `SAVED` by someone
    session: str | None
    text: str
    memory_type: str
    score: float
    is_standing: bool  # it says so itself, as with "always"
    is_ban: bool
    words: Sequence[str]
    choices: Sequence[Sequence[str]]  # each a thing, and what is chosen for it
    takes_back: str | None
    gives_up: Sequence[str]  # the choices that it names as gone


class Rule(NamedTuple):
    row: int  # of the turn or entry
    text: str
    is_sure: bool
    score: float
    rule_id: str
    origin: str
    memory_type: str
    is_everywhere: bool
    created: float
    user: str  # who said it, on a server
    turn_rows: Sequence[int]  # in which it was said, the newest first


class _Saying(NamedTuple):
    row: int
    created: float
    user: str
    is_everywhere: bool
    noted: Noted


class Rules(NamedTuple):
    # With the doubtful ones, newest first. One for all projects may have its row in another project; of that
    # turn, show only the rule's text.
    holding: list[Rule]
    outdated: set[int]  # the turns and learned entries whose rules are no longer to be handed over
    ended: list[int]  # the learned entries whose rules were replaced or withdrawn


def rules_in(view: View, selection: Selection) -> Rules:
    """A year's rules take longer to compare than all else that a prompt waits for, so they are kept."""

    def work_out() -> Rules:
        withheld = queries.learned_from_withheld(view.catalog)
        holding, outdated = _settled(view, selection._replace(hidden=selection.hidden.union(withheld)))
        rows = {one.row for one in outdated if one.noted.origin != SAVED and one.noted.score >= LIKELY}
        rows -= {one.row for sayings in holding for one in sayings if one.noted.score >= LIKELY}
        ended = [one.row for one in outdated if one.noted.origin == LEARNED]
        return Rules(list(map(_as_rule, holding)), rows.union(withheld), ended)

    def after_a_change() -> object:
        """Most changes bring no rule, though that takes longer to tell than that nothing changed."""
        basis = [queries.state_of_rules(view.catalog), chains_of(view), selection.hidden, selection.only]
        return remembered(view, ["rules as noted", partitions], basis, work_out)

    partitions = sorted(selection.partitions)
    holding, outdated, ended = remembered(
        view, ["held rules", partitions], state_of(view, selection), after_a_change
    )
    return Rules(list(map(Rule._make, holding)), set(outdated), ended)


def to_learn(view: View, context: Context, scope: Scope) -> tuple[list[int], list[int]]:
    """Return the rows of the caller's sure rules that have no entry, and of their entries that should end."""
    rules = rules_in(view, select(view.catalog, caller.injectable(context, scope), context.clock()))
    sure = [rule.row for rule in rules.holding if rule.is_sure and rule.origin == SAID]
    user = context.grant.name if context.grant else LOCAL_USER
    # Another project's rule is saved when a session starts there, since its folder may be excluded now.
    # And a project's exception does not end a rule for all projects.
    own = {
        row: entry
        for row, entry in view.catalog.entries([*sure, *rules.ended]).items()
        if entry.project_id == scope.project_id and user_in(entry.ai_identity) == user
    }
    ended = [row for row in rules.ended if row in own and own[row].confidence == "tentative"]
    return [row for row in sure if row in own], ended


def _settled(view: View, selection: Selection) -> tuple[list[list[_Saying]], list[_Saying]]:
    """Return the sayings of each rule that holds, and those that are outdated."""
    holding: dict[tuple[object, ...], list[_Saying]] = {}
    outdated: list[_Saying] = []
    is_ban: dict[tuple[str, ...], bool] = {}  # the last word on a rule, by its words
    chosen: dict[str, str] = {}  # and on each thing
    given_up: set[str] = set()
    withdrawals: dict[str, list[Noted]] = defaultdict(list)  # by each of their words
    for saying, is_retired in _sayings(view, selection):
        if is_retired is None:
            outdated.append(saying)
            continue
        noted, words = saying.noted, tuple(saying.noted.words)
        is_replaced = noted.choices and all(
            one in given_up or chosen.get(thing, one) != one for thing, one in noted.choices
        )
        is_reversed = is_ban.get(words, noted.is_ban) != noted.is_ban
        is_withdrawn = any(_takes_back(one, noted) for word in words for one in withdrawals.get(word, ()))
        if is_retired or is_replaced or is_reversed or is_withdrawn:
            outdated.append(saying)
        elif noted.score >= POSSIBLE:
            holding.setdefault((words, noted.is_ban), []).append(saying)
        if noted.score >= LIKELY:
            is_ban.setdefault(words, noted.is_ban)
            given_up.update(noted.gives_up)
            for thing, choice in noted.choices:
                chosen.setdefault(thing, choice)
        for word in words if noted.takes_back else ():
            withdrawals[word].append(noted)
    return list(holding.values()), outdated


def _sayings(view: View, selection: Selection) -> Iterator[tuple[_Saying, bool | None]]:
    """Yield what is selected, newest first, and whether its entry was retired; None if it was rejected."""
    user = view.grant.name if view.grant else LOCAL_USER
    noted = [
        _Saying(row, created, user_in(author), key == queries.EVERYWHERE, Noted(*json.loads(value)))
        for row, created, author, key, value in queries.rule_annotations(
            view.catalog, selection.partitions, user
        )
    ]
    stored = queries.stored_rules(
        view.catalog, [one.noted.rule_id for one in noted if one.noted.origin == SAID]
    )
    rejected = {
        tuple(one.noted.words): datetime.fromisoformat(deletion).timestamp()
        for one in reversed(noted)
        if (deletion := stored.get(one.noted.rule_id))
    }
    selected = [one for one in noted if selection.allows(one.row)]
    entries = {one.noted.rule_id: one for one in selected if one.noted.origin == LEARNED}
    for saying in selected:
        rule_id, when = saying.noted.rule_id, rejected.get(tuple(saying.noted.words))
        if saying.noted.origin != SAID:
            yield saying, False
        # Only to say it anew as a standing rule undoes a rejection.
        elif when is None or (saying.noted.is_standing and saying.created > when):
            # Once a rule has an entry, that decides: someone may have edited, archived or superseded it.
            entry = entries.get(rule_id)
            yield saying, rule_id in stored and (entry is None or entry.noted.words != saying.noted.words)
        else:
            yield saying, None


def _takes_back(withdrawal: Noted, rule: Noted) -> bool:
    shared = len(set(withdrawal.words).intersection(rule.words))
    if not shared or shared < _MOST_WORDS * len(withdrawal.words):
        return False
    return withdrawal.takes_back == NAMED or (
        rule.is_ban == (withdrawal.takes_back == BAN) and 2 * shared >= len(rule.words)
    )


def _as_rule(sayings: list[_Saying]) -> Rule:
    turns = [one for one in sayings if one.noted.origin == SAID]
    entry = next((one for one in sayings if one.noted.origin != SAID), None)
    shown, score = entry or turns[0], max(one.noted.score for one in sayings)
    # A resumed session may copy a turn, and its time with it.
    is_repeated = len({one.noted.session for one in turns}) > 1 and len({one.created for one in turns}) > 1
    is_standing = any(one.noted.is_standing and one.noted.score >= SURE for one in turns)
    return Rule(
        shown.row,
        shown.noted.text,
        bool(entry) or is_standing or (is_repeated and score >= LIKELY),
        score,
        (entry or turns[-1]).noted.rule_id,
        shown.noted.origin,
        shown.noted.memory_type,
        shown.is_everywhere,
        sayings[0].created,
        shown.user,
        tuple(dict.fromkeys(one.row for one in turns)),
    )
