"""The sections of a brief that hold what lasts: preferences, decisions, rules, pins and their conflicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens
from uams_hybrid.conflicts.suspects import announces_change
from uams_hybrid.entry import Entry, match_key, text_of
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.index.memos import chains_of, remembered
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.queries.sessions import rows_with_feedback
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search.last_word import last_word
from uams_hybrid.sessions import reasons
from uams_hybrid.sessions.brief_items import ENTRY_TOKENS, SHORT_TOKENS, Item, Sections, facts_of, without
from uams_hybrid.sessions.rules import LIKELY, SAVED, Rule, current_rules, outdated_rows
from uams_hybrid.sessions.statements import is_guessed
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.vocabulary import LASTING_TYPES

# Comparing a whole large root would keep a session waiting; `uams conflicts` does that.
_NEWEST_COMPARED = 300
_MOST_LOOKED_UP = 20  # saved memories of a type for which a later word is looked for
_OFFER = "perhaps a rule; if the user confirms or denies that, give this id to uams_rules"


def sections(view: View, selection: Selection, budget: int) -> Sections:
    catalog = view.catalog
    rules = [rule for rule in current_rules(view, selection) if rule.origin != SAVED and rule.score >= LIKELY]
    # An entry that was learned from a turn stands among what was said, in fewer tokens.
    learned = outdated_rows(view, selection).union(rule.row for rule in rules)
    preferences, decisions = (
        _without_overridden(_load(view, selection, [row for row in rows if row not in learned]))
        for rows in (queries.rows_of_type(catalog, selection.partitions, kind) for kind in LASTING_TYPES)
    )
    updates = _Updates(view, selection, rules)
    preferences, decisions = updates.current(preferences), updates.current(decisions)
    lasting = preferences | decisions
    saved_text = match_key("\n".join(entry.body for entry in lasting.values()))
    rules = [rule for rule in rules if match_key(rule.text) not in saved_text]
    marked = catalog.entries(rows_with_feedback(catalog))
    decided = [_entry_item(entry) for entry in decisions.values() if entry.feedback is None]
    said = list(
        _rule_items(view, [rule for rule in rules if rule.row not in marked], updates, budget, decided)
    )
    pinned = _load(view, selection, queries.pinned_rows(catalog, selection.partitions))
    found = {
        "preferences": [_entry_item(entry) for entry in preferences.values()],
        "decisions": decided,
        "said by the user": said,
        "changed since": updates.items({*lasting, *(rule.row for rule in rules)}),
        "pinned": [
            _entry_item(entry)
            for row, entry in pinned.items()
            if entry.pinned and row not in lasting and row not in learned
        ],
        "open conflicts": _conflict_items(
            view,
            selection._replace(hidden=selection.hidden.union(updates.replaced, learned, marked)),
            list(lasting),
        ),
    }
    return without(marked.values(), found)


def _load(view: View, selection: Selection, rows: list[int]) -> dict[int, Entry]:
    """Return those of these memories that are selected, in the same order but with the pinned ones first."""
    entries = view.entries([row for row in rows if selection.allows(row)])
    return dict(sorted(entries.items(), key=lambda pair: not pair[1].pinned))


def _without_overridden(entries: dict[int, Entry]) -> dict[int, Entry]:
    """Leave out a global memory if the project has one on its subject, unless either is a guess."""
    topics = {
        row: (subject_key(entry.subject), entry.user_id)
        for row, entry in entries.items()
        if entry.subject and not is_guessed(entry)
    }
    own = {topic for row, topic in topics.items() if entries[row].project_id}
    return {row: entry for row, entry in entries.items() if entry.project_id or topics.get(row) not in own}


class _Updates:
    """Finds the later word on a preference or decision, which is then shown in its place."""

    def __init__(self, view: View, selection: Selection, rules: list[Rule]) -> None:
        self._view, self._selection = view, selection
        self._ruling = {row for rule in rules for row in rule.turn_rows}
        self.replaced: set[int] = set()
        self._found: dict[tuple[int, str], Entry] = {}

    def current(self, entries: dict[int, Entry]) -> dict[int, Entry]:
        return {
            row: entry
            for at, (row, entry) in enumerate(entries.items())
            if at >= _MOST_LOOKED_UP
            or entry.pinned
            or not self.replace(row, entry.body, entry.memory_type, is_saved=True)
        }

    def replace(self, row: int, text: str, memory_type: str, *, is_saved: bool = False) -> bool:
        """Tell whether something later replaces this text, and if so keep that for `items`."""
        # Of several sentences, the others may still hold.
        update = len(split_sentences(text)) == 1 and last_word(self._view, self._selection, row, text)
        if not update:
            return False
        later = self._view.entries([update[0]])[update[0]]
        # What was done can end a decision. But it may as well have broken a rule, which only a rule ends.
        if memory_type != "decision" and later.session and update[0] not in self._ruling:
            return False
        # Two saved memories that only disagree are a conflict, for a person to settle.
        if is_saved and later.session is None and not announces_change(update[1]):
            return False
        self._found[update] = later
        self.replaced.add(row)
        return True

    def items(self, shown_rows: set[int]) -> list[Item]:
        return [
            Item(entry.entry_id, facts_of(entry, _speaker(entry)), [text], SHORT_TOKENS)
            for (row, text), entry in self._found.items()
            if row not in shown_rows
        ]


def _speaker(entry: Entry) -> str | None:
    return USER if entry.session and role_and_text(entry.body)[0] == USER else None


def _rule_items(
    view: View, rules: list[Rule], updates: _Updates, budget: int, beside: list[Item]
) -> Iterator[Item]:
    """Yield the sure rules and then the doubtful, each on a line. A run of them shares one heading.

    Each costs a search for its update. So they are checked only while they can fit, in turn with `beside`.
    """
    others = (min(estimate_tokens(one.lines[0]), one.max_tokens // 2) for one in beside)
    budget += ENTRY_TOKENS * bool(beside)  # what may be left once no more of those fit
    heading: Sequence[str | None] = ()
    has_offered = False
    for rule in sorted(rules, key=lambda rule: not rule.is_sure):
        item = Item(
            None, (), [rule.text], ENTRY_TOKENS, reasons.RULE if rule.is_sure else reasons.DOUBTFUL_RULE
        )
        if budget < 0:
            yield item._replace(lines=())  # it cannot fit, and is only counted
            continue
        entry = view.entries([rule.row]).get(rule.row)
        if entry is None or (not entry.pinned and updates.replace(rule.row, rule.text, rule.memory_type)):
            continue
        author = f"by {rule.user or USER}"
        facts: Sequence[str | None] = ["standing" if rule.is_sure else "tentative", author, "newest first"]
        if not (rule.is_sure or has_offered):
            facts, has_offered = [rule.rule_id[:SHORT_ID], author, _OFFER], True
        yield item._replace(entry_id=entry.entry_id, facts=() if facts == heading else facts)
        heading, budget = facts, budget - estimate_tokens(rule.text) - next(others, 0)


def _conflict_items(view: View, selection: Selection, shown: list[int]) -> list[Item]:
    """Return the contradictions and forks among the newest memories and those that the brief shows."""
    newest = queries.newest_rows(view.catalog, selection.partitions, _NEWEST_COMPARED)
    rows = frozenset(filter(selection.allows, newest + shown[:_NEWEST_COMPARED]))

    def compare() -> object:
        from uams_hybrid.conflicts.finder import find_conflicts

        found = find_conflicts(view, selection._replace(only=rows))
        return [(one.kind, one.entry_ids) for one in found if one.kind in ("contradiction", "fork")]

    items = []
    # A session changes no saved memory, so this outlasts the rest of the brief.
    for kind, ids in remembered(
        view, ["conflicts", sorted(selection.partitions)], [rows, chains_of(view)], compare
    ):
        sides = view.entries([row for side in ids for row in view.catalog.rows_with_id(side)]).values()
        lines = [f"{', '.join(facts_of(side))}: {side.body.strip()}" for side in sides]
        items.append(Item(None, [kind], lines, ENTRY_TOKENS, sides=ids))
    return items


def _entry_item(entry: Entry) -> Item:
    remarks = (
        entry.project_id and "this project",
        "tentative" if entry.confidence == "tentative" else None,
        entry.user_id and f"about {entry.user_id}",
    )
    return Item(entry.entry_id, [*facts_of(entry), *remarks], [text_of(entry).strip()], ENTRY_TOKENS)
