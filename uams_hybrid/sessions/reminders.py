"""Reminders: what bears on a prompt, or nothing. This runs while the person waits."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens
from uams_hybrid.conflicts.disputes import disputes
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.errors import ModelError
from uams_hybrid.index.queries import threads
from uams_hybrid.index.queries.search import newest_successor
from uams_hybrid.index.queries.sessions import session_rows
from uams_hybrid.index.queries.threads import places_of, typed_parts
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.searcher import MAX_MASK_TERMS, Searcher
from uams_hybrid.index.selection import Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.search import ranker
from uams_hybrid.search.code import PATIENCE_OF_A_PROMPT, CodeCheck
from uams_hybrid.search.hits import Reminder
from uams_hybrid.search.question import Question, read_question
from uams_hybrid.search.ranker import RECOMMENDED_MIN_RELEVANCE, Ranked
from uams_hybrid.search.threads import Places
from uams_hybrid.sessions import caller, reasons, triggers
from uams_hybrid.sessions.outcomes import Outcomes
from uams_hybrid.sessions.quotes import GAP, Quote, Quotes, excerpt
from uams_hybrid.sessions.rules import rules_in
from uams_hybrid.sessions.turns import file_stem, role_and_text
from uams_hybrid.store import usage
from uams_hybrid.store.places import SESSIONS, TASKS, Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.sentences import PASSAGE_BYTES
from uams_hybrid.text.similarity import sentences, without_sentences
from uams_hybrid.text.tokens import matched_terms, token_terms
from uams_hybrid.vocabulary import DONE, HANDOFF, USELESS

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

_CANDIDATES = 40
_MAX_SAVED = 3
_MAX_RULES = 2
_MAX_TURNS = 12
_SHORT_QUESTION = 200  # characters
_TURNS_TESTED = 8
_MAX_CHECKS = 4  # for a later word on a quote, which cost a search each
_ANSWERING_SHARE = 0.25  # of the prompt, below which a sentence is only context and is not checked
_WORDS_WITH_MEANING = 4  # a shorter prompt is close to some turn whatever it says
_TRANSLATED_WORDS = 5
_LIKELY_WORDS = 2  # of the prompt, which are enough for a thread beside one that is surely related
_SURE_RELEVANCE = 0.8  # by meaning or translation, or of a handoff
# A rule shares few words with the order that it governs. These must be this rare together, in words as
# rare as any can be, and this much of the prompt.
_RULE_RARITY = 0.45
_RULE_SHARE = 0.2
_ONE_FACT_TOKENS = 30  # a sentence so short says one thing
_SAME_MATTER = 0.4  # of the prompt's words in a statement, which its update must have too
# What someone called useless comes up again only if it holds this many words, and this much, of the prompt.
_USELESS_WORDS = 3
_USELESS_SHARE = 0.9

# The most tokens of one quote. A saved memory gets more, since half of a rule would mislead.
_SAVED_TOKENS = 200
_MAIN_TURN_TOKENS = 100
_TURN_TOKENS = 60
_MIN_QUOTE_TOKENS = 20
_NEARLY_WHOLE = 1.3  # a text that is only this much too long is not cut

_MAX_LENGTH = 100_000
_SENTENCES_FROM_EACH_END = 2
_MIN_SENTENCE_TOKENS = 5  # "go on" and "继续" ask nothing
_MAX_SENTENCE_LENGTH = 400
# A turn is related if it holds this many of the prompt's words, or if the number that it holds, times
# their share of the prompt, comes to `_ENOUGH_OF_FEW`. A fitted model with more features did no better.
_ENOUGH_WORDS = 4
_ENOUGH_OF_FEW = 1.05
# One word is enough if it is written like a name, such as "Celery" or "get_user", and is much of the prompt.
_NAME = r"(?<=[a-z,] )[A-Z][a-z]\w+|\b[a-z]+[_A-Z]\w+|(?:(?<=[^\0-~])|(?<=[^\0-~] ))[A-Za-z]\w{2,}"
_NAME_SHARE = 0.3
# Words by which people steer an agent, whatever the matter.
_STEERING_WORDS = """
    ok okay yes yeah yep nope sure thanks thank thx please pls hi hello hey good great nice perfect awesome
    cool fine looks look sounds seems go ahead continue proceed try again now let think want need like help
    tell show give get make fix work works working thing things something anything way still actually really
    maybe bit right one see know add write create
    好的 谢谢 可以 不能 不要 不行 一下 帮我 帮忙 继续 这样 那样 看看 试试 现在 应该 需要 没有
    还是 就是 一个 请
"""
_STEERING = frozenset(_STEERING_WORDS.split())


def remind(
    context: Context,
    name: ProjectName,
    prompt: str,
    session: str | None,
    seen: Collection[str],
    budget: int,
    *,
    semantic: bool,
    user_id: str | None,
    as_of: datetime | None = None,
) -> Reminder:
    """Return reminders for `prompt`, but for the ids `seen` and what `session` itself said."""
    caller.require_budget(budget)
    scope = context.scope(None, name, allow_unregistered=True)
    if not context.exists:
        return Reminder()
    criteria, now = caller.injectable(context, scope, user_id), context.clock().astimezone()
    criteria = criteria._replace(as_of=as_of)  # `uams eval --own` replays the past
    own = session and caller.own_session(context, session, user_id)
    code = CodeCheck(context, name, PATIENCE_OF_A_PROMPT)

    def gather(view: View) -> Reminder:
        # An agent knows its own session. Left in, its turns would also be the best matches of each prompt.
        stem = f"{Place.active(criteria.project_id).folder(SESSIONS)}/{file_stem(own or '')}"
        own_rows, selection = frozenset(session_rows(view.catalog, stem)), select(view.catalog, criteria, now)
        quotes = Quotes(budget, seen, code, now)
        reminding = _Reminding(view, selection, own_rows, Prompt(prompt, view.keywords, now), quotes, now)
        reminding.gather(context.warm_semantic() if semantic else None)
        return quotes.reminder()

    # Some session has always just changed, and indexing it would double the time that a prompt waits.
    with context.index.ignoring_changes_in(SESSIONS):
        reminder = context.read(gather)
    context.note_use(usage.REMINDED, reminder.entry_ids)
    return reminder


class _Reminding:
    """Fills one reminder. The fix for a pasted error comes first, then saved memories, rules and turns."""

    def __init__(
        self,
        view: View,
        selection: Selection,
        own_rows: frozenset[int],
        prompt: Prompt,
        quotes: Quotes,
        now: datetime,
    ) -> None:
        self._view = view
        self._selection = selection._replace(
            hidden=selection.hidden | own_rows, superseded=selection.superseded - own_rows
        )
        self._rules = rules_in(view, selection)  # in its own session, too, a rule can be taken back
        self._prompt = prompt
        self._quotes = quotes
        self._now = now
        self._checks_left = _MAX_CHECKS
        self._done: set[int] = set()  # the rows that were quoted or passed over

    def gather(self, semantic: Semantic | None) -> None:
        has_fix = self._add_fix()
        if self._prompt.words:
            ranked, by_meaning = self._rank(None), []
            with suppress(ModelError):  # a model that is not warm is not waited for
                by_meaning = self._rank(semantic) if semantic else []
            self._add_saved(by_meaning or ranked)
            self._add_rules()
            # On real sessions keywords chose better turns, so meaning only helps where they find none.
            if not (has_fix or self._add_turns(ranked)) and len(self._prompt.words) >= _WORDS_WITH_MEANING:
                self._add_turns(by_meaning)

    def _rank(self, semantic: Semantic | None) -> list[Ranked]:
        return ranker.rank(self._view, self._prompt.whole, self._selection, _CANDIDATES, semantic)

    def _add_fix(self) -> bool:
        """Add the fix for an error that is pasted into the prompt, and tell whether there is one."""
        if not triggers.of_errors(self._prompt.text):
            return False
        from uams_hybrid.sessions.fixes import fix_for

        if found := fix_for(self._view, self._selection, self._prompt.text):
            row, text = found
            self._done.add(row)
            if (entry := self._view.entries([row])[row]).feedback == USELESS:
                return False
            self._quotes.add(Quote(row, entry, text, ["this error was fixed before"], reason=reasons.FIX))
        return bool(found)

    def _add_saved(self, ranked: list[Ranked]) -> None:
        view, selection = self._view, self._selection
        with_history = selection._replace(hidden=selection.hidden - selection.superseded)
        found = [
            item
            for sentence in self._prompt.outer_sentences()
            for item in ranker.rank_saved(view, sentence, with_history, _MAX_SAVED)
        ]
        # Only the whole ranking knows of dates and of meaning.
        found += (item for item in ranked[:_TURNS_TESTED] if not item.is_captured)
        found.sort(key=lambda item: -item.relevance)
        rows = [self._current(item.row) for item in found if item.relevance >= RECOMMENDED_MIN_RELEVANCE]
        turns = places_of(view.catalog, rows)
        # Cut before those seen are dropped, or asking twice would bring up ever weaker memories.
        rows = [row for row in dict.fromkeys(rows) if row and row not in turns][:_MAX_SAVED]
        rows, reason = (rows, reasons.MATCH) if rows else (self._named(), reasons.NAMED)
        rows = [row for row in rows if row not in self._rules.outdated]
        spans = {item.row: item.span for item in reversed(found)}
        rivals = disputes(view, rows, [], selection) if rows else {}
        for row, entry in view.entries(rows).items():
            if not self._is_finished_task(entry):
                remarks = [f"disputed by {rival[:SHORT_ID]}" for rival in rivals.get(row, ())]
                # Of a long note, only the passage that matched is read.
                span = spans.get(row) if len(entry.body) > PASSAGE_BYTES else None
                text = entry.body[slice(*span)] if span else text_of(entry)
                remarks += ["on another thing of that kind"] * self._is_near_miss(text)
                self._quote(row, Quote(row, entry, text, remarks, reason=reason), _SAVED_TOKENS)

    def _is_near_miss(self, text: str) -> bool:
        """Tell a memory on staging, say, when the prompt asks about production."""
        prompt = self._prompt
        if len(prompt.text) > _SHORT_QUESTION or not prompt.text.rstrip().endswith(("?", "？")):
            return False
        if len(matched_terms(text, prompt.words)) == len(prompt.words):
            return False
        from uams_hybrid.conflicts.near_misses import is_near_miss

        return is_near_miss(prompt.text, text, "")

    def _current(self, row: int) -> int:
        """Return `row` or, if it is superseded, its successor; 0 if that may not be shown."""
        if row not in self._selection.superseded:
            return row
        successor = newest_successor(self._view.catalog, row, self._selection)
        return successor[0] if successor else 0

    def _named(self) -> list[int]:
        """Return the best saved memories whose whole title stands in the prompt.

        An order is mostly words that no memory holds, so by relevance alone "build an endpoint for refunds"
        would miss the rule on "Refunds".
        """
        keywords, prompt = self._view.keywords, self._prompt
        rows = list(keywords.search(prompt.whole.terms, self._selection, _MAX_SAVED, chatter=False))

        def is_named(entry: Entry) -> bool:
            title = content_terms(entry.title.rpartition(" > ")[2], keywords)
            anchors = [term for term, role in title.items() if role.is_anchor]
            return bool(anchors) and not entry.session and all(term in prompt.words for term in anchors)

        return [
            row for row, entry in self._view.catalog.entries(rows[:_MAX_SAVED]).items() if is_named(entry)
        ]

    def _is_finished_task(self, entry: Entry) -> bool:
        """Such a task must not be shown, since it still reads like an order."""
        if not entry.path.startswith(os.path.join(self._view.root, TASKS, "")):
            return False
        from uams_hybrid.sessions.tasks import read_task

        return read_task(self._view.root, entry, self._now).status == DONE

    def _add_rules(self) -> None:
        view, prompt = self._view, self._prompt
        rules = [rule for rule in self._rules.holding if self._selection.allows(rule.row)]
        in_turn = prompt.words_in(list({rule.row for rule in rules}))
        fitting = []
        for rule in (rule for rule in rules if in_turn.get(rule.row)):
            words = matched_terms(rule.text, prompt.words)
            is_rare = prompt.score(words) >= _RULE_RARITY * view.keywords.highest_rarity
            if prompt.is_about(words) or (rule.is_sure and is_rare and prompt.share(words) >= _RULE_SHARE):
                fitting.append((prompt.score(words), rule))
        best = [rule for _, rule in sorted(fitting, key=lambda pair: -pair[0])[:_MAX_RULES]]
        entries = view.entries([rule.row for rule in best])
        for rule in (rule for rule in best if rule.row in entries):
            quote = Quote(rule.row, entries[rule.row], rule.text, ["a rule"] * rule.is_sure)
            reason = reasons.RULE if rule.is_sure else reasons.DOUBTFUL_RULE
            self._quote(rule.row, quote._replace(reason=reason), _SAVED_TOKENS)

    def _add_turns(self, ranked: list[Ranked]) -> bool:
        """Add what other sessions said, and tell whether any was on the matter."""
        view = self._view
        places = places_of(view.catalog, [item.row for item in ranked])
        self._add_handoff([item for item in ranked[:_MAX_SAVED] if item.row not in places])
        turns = self._related([item for item in ranked if item.row in places], places)
        requests = [item.row for item in turns[:_TURNS_TESTED] if places[item.row].part == threads.REQUEST]
        if not turns or self._is_routine(requests):
            return bool(turns)
        outcomes = Outcomes(view, self._selection, turns, places)
        chosen = dict(islice(outcomes.turns(), 2 * _MAX_TURNS))
        outdated = self._rules.outdated
        rows = [row for row in chosen if row not in outdated][:_MAX_TURNS]
        typed = typed_parts(view.catalog, rows)
        entries = view.entries(rows)
        # A correction that is quoted by itself, or not at all, cannot stand beside its mistake.
        known = (
            self._done | outdated | {row for row, entry in entries.items() if self._quotes.has_seen(entry)}
        )
        for number, (row, entry) in enumerate(entries.items()):
            if outcomes.corrections.get(row) in known:
                continue
            place, text = chosen[row], typed.get(row, role_and_text(entry.body)[1])
            tokens = _MAIN_TURN_TOKENS if not number or place.thread in outcomes.in_full else _TURN_TOKENS
            quote = Quote(place.thread, entry, text, position=place.position, reason=reasons.THREAD)
            self._quote(row, quote, tokens)
        return True

    def _related(self, turns: list[Ranked], places: Places) -> list[Ranked]:
        """Return the turns of those threads that are on the prompt's matter. Some turn always looks alike."""
        prompt, held = self._prompt, self._prompt.words_in([item.row for item in turns])
        sure = {
            places[item.row].thread
            for item in turns
            if prompt.is_about(held.get(item.row, ()))
            or (_is_found_otherwise(item) and item.relevance >= _SURE_RELEVANCE)
        }
        if sure.isdisjoint(places[item.row].thread for item in turns[:_TURNS_TESTED]):
            return []
        likely = {places[row].thread for row, words in held.items() if len(words) >= _LIKELY_WORDS}
        return [item for item in turns if places[item.row].thread in sure | likely]

    def _add_handoff(self, ranked: list[Ranked]) -> None:
        rows = [item.row for item in ranked if item.is_captured and item.relevance >= _SURE_RELEVANCE]
        for row, entry in self._view.entries(rows[:1]).items():
            if entry.memory_type == HANDOFF:
                self._quote(row, Quote(row, entry, entry.body, [HANDOFF]), _MAIN_TURN_TOKENS)

    def _is_routine(self, requests: list[int]) -> bool:
        """Tell an order that was given before, word for word. How it went then says nothing of this time."""
        text = self._prompt.text.strip().lower()
        earlier = (
            role_and_text(entry.body)[1].lower() for entry in self._view.catalog.entries(requests).values()
        )
        if text not in earlier:
            return False
        from uams_hybrid.sessions.exchanges import is_bare_order

        return is_bare_order(text)

    def _quote(self, row: int, quote: Quote, tokens: int) -> None:
        """Add the part of a quote that fits the prompt or, in its place, the later word on it."""
        quotes = self._quotes
        if (
            row in self._done
            or not quotes.is_current(quote)
            or (room := quotes.room_for(quote)) < _MIN_QUOTE_TOKENS
        ):
            return
        self._done.add(row)
        is_nearly_whole = estimate_tokens(quote.text) < tokens * _NEARLY_WHOLE
        shown = excerpt(quote.text, self._prompt.words, room if is_nearly_whole else min(tokens, room))
        sentence = self._answering_sentence(shown)
        if sentence and (later := self._last_word(row, sentence)):
            is_sure = self._is_same_matter(later[1], sentence)
            self._add_update(quote, *later, outdates=is_sure)
            if is_sure:
                # The other sentences of a saved memory may still hold.
                shown = "" if quote.entry.session else without_sentences(shown, sentence.__eq__).strip()
                shown = shown if shown.rstrip(":") != quote.entry.title else ""
            else:
                quote = quote._replace(group=row, remarks=[*quote.remarks, "perhaps outdated"])
        self._add(quote._replace(text=shown))

    def _add_update(self, old: Quote, row: int, text: str, *, outdates: bool) -> None:
        entry, old_id = self._view.entries([row])[row], old.entry.entry_id
        if outdates and old.entry.session:
            self._quotes.outdate(old.group, entry.created_at)
        remark = f"{'replaces' if outdates else 'may replace'} {old_id[:SHORT_ID]}"
        self._add(Quote(row, entry, text, [remark], reason=f"{reasons.REPLACES} {old_id}"))

    def _add(self, quote: Quote) -> None:
        if quote.text and (quote.entry.feedback != USELESS or self._is_all_about(quote.text)):
            self._quotes.add(quote)

    def _is_all_about(self, text: str) -> bool:
        words = matched_terms(text, self._prompt.words)
        # Words that no memory has count too, since they show that the prompt asks for something else.
        whole = self._prompt.score(self._prompt.words)
        return len(words) >= _USELESS_WORDS and self._prompt.score(words) >= _USELESS_SHARE * whole

    def _answering_sentence(self, shown: str) -> str | None:
        """Return the sentence by which a quote answers the prompt, if it does."""
        prompt = self._prompt
        shares = {
            one: prompt.share(matched_terms(one, prompt.words)) for one in sentences(shown.replace(GAP, "\n"))
        }
        best = max(shares, key=shares.__getitem__, default="")
        return best if shares.get(best, 0.0) >= _ANSWERING_SHARE else None

    def _last_word(self, row: int, sentence: str) -> tuple[int, str] | None:
        if not self._checks_left:
            return None
        from uams_hybrid.search.last_word import last_word

        self._checks_left -= 1
        return last_word(self._view, self._selection, row, sentence, self._prompt.words)

    def _is_same_matter(self, update: str, sentence: str) -> bool:
        """Tell whether an update is to the part of a sentence that the prompt asks about."""
        new, old = (matched_terms(text, self._prompt.words) for text in (update, sentence))
        is_simple = estimate_tokens(sentence) <= _ONE_FACT_TOKENS
        return is_simple or len(new) >= _SAME_MATTER * len(old) or update.isascii() != sentence.isascii()


def _is_found_otherwise(item: Ranked) -> bool:
    """Tell a match by meaning, or by the translation of enough words: a few fit some turn by chance."""
    return "vector" in item.signals or len(set((item.glosses or {}).values())) >= _TRANSLATED_WORDS


class Prompt:
    def __init__(self, text: str, keywords: Searcher, now: datetime) -> None:
        self.text = clean_text(text[:_MAX_LENGTH])
        self._keywords = keywords
        self._now = now
        prose = without_code_blocks(self.text)
        pieces = (piece for piece in sentences(prose) if estimate_tokens(piece) >= _MIN_SENTENCE_TOKENS)
        self._sentences = [piece[:_MAX_SENTENCE_LENGTH] for piece in pieces]
        self.whole = self._read(prose if self._sentences else "")
        self.words = {
            term: score for term, score in self.whole.asked.items() if self.whole.terms[term].is_anchor
        }

        names = re.findall(_NAME, prose[:_MAX_SENTENCE_LENGTH], re.ASCII)
        self._names = {term for name in names for term in token_terms(name)[:1]}

    def outer_sentences(self) -> list[Question]:
        """Return the first and last sentences. Beside all of a long prompt, a short note seems irrelevant."""
        if len(self._sentences) == 1:
            return [self.whole]
        outer = self._sentences[:_SENTENCES_FROM_EACH_END] + self._sentences[-_SENTENCES_FROM_EACH_END:]
        return [self._read(sentence) for sentence in dict.fromkeys(outer)]

    def words_in(self, rows: Sequence[int]) -> dict[int, list[str]]:
        """Return which of the prompt's words each of these memories holds."""
        known = filter(self._keywords.frequency, self.words)
        terms = sorted(known, key=self.words.__getitem__, reverse=True)[:MAX_MASK_TERMS]
        return {
            row: [term for bit, term in enumerate(terms) if int(match.score) >> bit & 1]
            for row, match in self._keywords.masks(terms, rows).items()
        }

    def score(self, words: Iterable[str]) -> float:
        return sum(map(self.words.__getitem__, words))

    def share(self, words: Iterable[str]) -> float:
        """Return how much of the prompt these words are, but for a script that the store does not know."""
        scripts = {word.isascii() for word in self.words if self._keywords.frequency(word)}
        return self.score(words) / (self.score(word for word in self.words if word.isascii() in scripts) or 1)

    def is_about(self, words: Sequence[str]) -> bool:
        """Tell whether a turn with these of the prompt's words is on its matter."""
        share = self.share(words)
        has_name = share >= _NAME_SHARE and not self._names.isdisjoint(words)
        return has_name or len(words) >= _ENOUGH_WORDS or len(words) * share >= _ENOUGH_OF_FEW

    def _read(self, text: str) -> Question:
        return read_question(text, self._keywords, self._now, ignoring=_STEERING)._replace(is_hurried=True)
