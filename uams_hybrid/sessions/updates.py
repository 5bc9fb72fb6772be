"""The later word on each preference, decision and rule of a brief, which is then shown in its place.

Each costs a search. So the answers are kept, and the next brief looks only among what has come since.
"""

from __future__ import annotations

from datetime import datetime

from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.conflicts.suspects import announces_change
from uams_hybrid.entry import Entry
from uams_hybrid.index import dictionary
from uams_hybrid.index.memos import Memo
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.sessions.rules import Rule
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import matched_terms

_MOST_LOOKED_UP = 20  # saved memories of a type
_MOST_NEW = 200  # memories, beyond which it is no quicker to look among those alone

_Said = tuple[int, str]  # a row, and a sentence of it


class Updates:
    """For one brief, which calls `keep` when it has asked all that it needs."""

    def __init__(self, view: View, selection: Selection, rules: list[Rule], person: str | None) -> None:
        self._view, self._selection = view, selection
        self._ruling = {row for rule in rules for row in rule.turn_rows}
        self.replaced: set[int] = set()
        self.found: dict[_Said, Entry] = {}  # the updates
        self._answers: dict[_Said, _Said | None] = {}
        name = ["updates", sorted(selection.partitions), person]
        self._memo = Memo(view, name, basis=dictionary.table_path().exists())
        self._before: dict[_Said, _Said | None] = {}
        self._new: dict[int, Entry] = {}  # what was not looked at then
        if kept := self._memo.read():
            last_row, hidden, answers = kept
            new = queries.rows_after(view.catalog, selection, last_row, set(hidden) - selection.hidden)
            if len(new) <= _MOST_NEW:
                self._new = view.catalog.entries(new)
                self._before = {tuple(said): later and tuple(later) for said, later in answers}

    def keep(self) -> None:
        last_row = queries.last_row(self._view.catalog)
        # A smaller brief asks for fewer. The rest stay as long as nothing new could have changed them.
        answers = self._answers if self._new else self._before | self._answers
        self._memo.write([last_row, self._selection.hidden, list(answers.items())])

    def current(self, entries: dict[int, Entry]) -> dict[int, Entry]:
        """Return those of these saved memories that nothing replaces."""
        return {
            row: entry
            for at, (row, entry) in enumerate(entries.items())
            if at >= _MOST_LOOKED_UP
            or not self.replace(row, entry, entry.body, entry.memory_type, is_saved=True)
        }

    def replace(self, row: int, entry: Entry, text: str, memory_type: str, *, is_saved: bool = False) -> bool:
        """Tell whether something later replaces this text of an entry, and if so add that to `found`."""
        # Of several sentences, the others may still hold.
        if entry.pinned or len(split_sentences(text)) != 1:
            return False
        if not (update := self._last_word((row, text), entry.created_at)):
            return False
        later = self._view.catalog.entries([update[0]])[update[0]]
        # What was done can end a decision. But it may as well have broken a rule, which only a rule ends.
        if memory_type != "decision" and later.session and update[0] not in self._ruling:
            return False
        # Two saved memories that only disagree are a conflict, for a person to settle.
        if is_saved and later.session is None and not announces_change(update[1]):
            return False
        self.found[update] = later
        self.replaced.add(row)
        return True

    def _last_word(self, said: _Said, created: datetime) -> _Said | None:
        is_unchanged = said in self._before and self._still_holds(said, created)
        self._answers[said] = self._before[said] if is_unchanged else self._search(self._selection, said)
        return self._answers[said]

    def _still_holds(self, said: _Said, created: datetime) -> bool:
        """Tell that the earlier answer is still there, and that nothing new updates it or what was said."""
        later = self._before[said]
        if later and not (self._selection.allows(later[0]) and self._view.catalog.entries([later[0]])):
            return False
        new = {row: entry.body for row, entry in self._new.items() if entry.created_at >= created}
        for one in filter(None, (said, later)):
            suspects = frozenset(row for row, text in new.items() if self._may_bear_on(text, one[1]))
            if suspects and self._search(self._selection._replace(only=suspects), one):
                return False
        return True

    def _search(self, selection: Selection, said: _Said) -> _Said | None:
        from uams_hybrid.search.last_word import last_word

        return last_word(self._view, selection, *said)

    def _may_bear_on(self, text: str, sentence: str) -> bool:
        """An update that announces no change repeats a word of the sentence, or its translation."""
        if announces_change(text) or are_in_two_languages(text, sentence):
            return True
        return bool(matched_terms(text, content_terms(sentence, self._view.keywords)))
