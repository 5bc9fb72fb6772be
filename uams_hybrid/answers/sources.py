"""From the hits of a search to citations: quotes, replies in place of questions, and those who disagree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain

from uams_hybrid.answers import quoting, wording
from uams_hybrid.answers.citations import Source, speaker_of
from uams_hybrid.conflicts.finder import conflicts_of
from uams_hybrid.conflicts.judge import DUPLICATE
from uams_hybrid.entry import Entry
from uams_hybrid.index.analysis import matched_terms
from uams_hybrid.index.passages import Span, passages
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.ingest.turns import ASSISTANT, USER
from uams_hybrid.rank.documents import DocumentHit
from uams_hybrid.rank.question import read_question
from uams_hybrid.rank.relevance import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.rank.results import Hit, SearchResult

_LIGHT_VERBS = frozenset(
    ("use", "get", "make", "need", "like", "prefer", "用", "使用", "=使用", "喜", "欢", "喜欢", "=喜欢")
)
# Shares of the question's words: what a single word must make up, and what outweighs a low relevance.
_ONE_WORD_SHARE = 0.3
_MOST_WORDS_SHARE = 0.6
_SHARE_OF_BEST = 0.5  # keyword score
_SMALL_STORE = 100  # passages
_MOST_RIVALS = 3
_NEIGHBOUR = 1000  # characters of a turn beside the hit
_TURNS_AHEAD = 60  # an agent's edits and commands stand between a prompt and its reply


class Sources:
    """Quotes for one question from one view."""

    def __init__(self, view: View, found: SearchResult, question: str, now: datetime) -> None:
        """`found` may be the result for a shorter form of `question`."""
        self._view = view
        self._question = question
        self._hits = found.entries
        self._by_meaning = found.mode == "hybrid"
        self._now = now
        self._read = read_question(found.query, view.keywords, now)
        self._weights = self._read.asked

    def best(self, limit: int, *, are_all_relevant: bool) -> list[Source]:
        """Return up to `limit` different quotes, and then one of each memory that disputes them."""
        chosen: dict[str, Source] = {}
        bearing = self._hits if are_all_relevant else self._bearing()
        for source in chain.from_iterable(map(self._of_hit, bearing)):
            if source.quote and source.quote not in (other.quote for other in chosen.values()):
                chosen.setdefault(source.entry.entry_id, source)
            if len(chosen) == limit:
                break
        quoted = [hit for hit in self._hits if hit.entry_id in chosen]
        for entry, line in chain.from_iterable(map(self._rivals, quoted)):
            chosen.setdefault(entry.entry_id, self._of_entry(entry, line))
        return list(chosen.values())

    def _bearing(self) -> Iterator[Hit]:
        """Yield the relevant hits, but none that would only pad out a far better one."""
        best: float | None = None
        for hit in filter(self._bears_on, self._hits):
            best = hit.score if best is None else best
            if self._by_meaning or hit.score >= _SHARE_OF_BEST * best:
                yield hit

    def _bears_on(self, hit: Hit) -> bool:
        """Check a hit's relevance against its words: a small store cannot tell rare ones from common."""
        is_relevant = hit.relevance >= RECOMMENDED_MIN_RELEVANCE
        if is_relevant and (hit.via or self._read.asks_only_dates or self._by_meaning):
            return True
        if not is_relevant and self._view.keywords.size > _SMALL_STORE:
            return False
        turns = [entry.body for entry, _ in self._beside(hit, -2, 2)] if hit.session else []
        labels = [hit.title, hit.subject or "", getattr(hit, "heading", None) or "", *hit.tags]
        text = "\n".join([*labels, hit.body[slice(*_passage(hit))], *(turn[:_NEIGHBOUR] for turn in turns)])
        terms = {term: role for term, role in self._read.terms.items() if term not in _LIGHT_VERBS}
        shared = [terms[term] for term in matched_terms(text, dict.fromkeys(terms, 1.0))]
        asked = sum(role.weight for role in terms.values() if role.is_asked)
        held = sum(role.weight for role in shared if role.is_asked or role.is_anchor)
        words = sum(role.is_anchor for role in shared)
        if self._is_about_another(text, words):
            return False
        if is_relevant:
            return words > 1 or held >= _ONE_WORD_SHARE * asked
        return words > 0 and held >= _MOST_WORDS_SHARE * asked

    def _is_about_another(self, text: str, shared_words: int) -> bool:
        owner = wording.owner(self._question)
        if not owner or shared_words > 1 or self._view.keywords.size > _SMALL_STORE:
            return False
        terms = content_terms(owner, self._view.keywords)
        anchors = {term: 1.0 for term, role in terms.items() if role.is_anchor}
        return bool(anchors) and not matched_terms(text, anchors)

    def _rivals(self, hit: Hit) -> list[tuple[Entry, int]]:
        """A search compares only its hits, so also look where a write looks: the rival may fit no word."""
        catalog, ids = self._view.catalog, list(hit.disputed_by)
        if not (hit.session or isinstance(hit, DocumentHit)):
            selection = select(catalog, Criteria((hit.layer,), hit.project_id), self._now)
            clashes = (one for one in conflicts_of(self._view, hit, selection) if one.kind != DUPLICATE)
            ids += [entry_id for one in clashes for entry_id in one.entry_ids if entry_id != hit.entry_id]
        found = self._current([row for entry_id in ids for row in catalog.rows_with_id(entry_id)])
        return [
            (entry, line)
            for entry, line in found[:_MOST_RIVALS]
            if entry.entry_id in hit.disputed_by or entry.user_id in (None, hit.user_id)
        ]

    def _of_hit(self, hit: Hit) -> Iterator[Source]:
        found_at = _found_at(hit)
        start, end = _passage(hit)
        speaker, said_from = speaker_of(hit)
        quote = quoting.best_quote(hit.body, (max(start, said_from), end), self._weights, self._question)
        span = quote.span if quote else quoting.opening(hit.body, (max(found_at, said_from), end))
        asked = quote.open_question if quote else None
        if speaker == USER and not asked and _only_asks(hit.body[slice(*span)]):
            asked = hit.body[slice(*span)]
        if asked and hit.session and (reply := self._reply_to(hit)):
            yield self._of_entry(*reply)._replace(in_reply_to=asked)
        if not (asked and speaker == USER):
            line = hit.line + hit.body.count("\n", 0, span[0]) - hit.body.count("\n", 0, found_at)
            yield Source(hit, span, line, self._question_before(hit))

    def _of_entry(self, entry: Entry, line: int) -> Source:
        within = (speaker_of(entry)[1], passages(entry.body)[0][1])
        quote = quoting.best_quote(entry.body, within, self._weights, self._question)
        span = quote.span if quote else quoting.opening(entry.body, within)
        return Source(entry, span, line + entry.body.count("\n", 0, span[0]))

    def _reply_to(self, hit: Hit) -> tuple[Entry, int] | None:
        is_prompt = speaker_of(hit)[0] == USER
        for entry, line in self._beside(hit, 1, _TURNS_AHEAD if is_prompt else 1):
            speaker = speaker_of(entry)[0]
            if is_prompt and speaker == USER:
                break
            if not is_prompt or speaker == ASSISTANT or not (speaker or "").islower():
                return entry, line
        return None

    def _question_before(self, hit: Hit) -> str | None:
        """A bare "8443." needs its question to be understood."""
        if hit.session and len(hit.body.encode()) <= quoting.BARE_REPLY:
            for entry, _ in self._beside(hit, -1, -1):
                return quoting.last_question(entry.body[speaker_of(entry)[1] :])
        return None

    def _beside(self, hit: Hit, first: int, last: int) -> list[tuple[Entry, int]]:
        """Return the turns from `first` to `last` places after a hit, in the order spoken."""
        rows = self._view.catalog.column(
            "SELECT near.row FROM memories turn JOIN memories near ON near.file = turn.file "
            "AND near.position BETWEEN turn.position + ? AND turn.position + ? "
            "WHERE turn.entry_id = ? ORDER BY near.position",
            first,
            last,
            hit.entry_id,
        )
        return [(entry, line) for entry, line in self._current(rows) if entry.user_id in (None, hit.user_id)]

    def _current(self, rows: Sequence[int]) -> list[tuple[Entry, int]]:
        loaded = [(Entry(**fields), line) for fields, line in self._view.load(rows).values()]
        return [(entry, line) for entry, line in loaded if entry.is_current(self._now)]


def _found_at(hit: Hit) -> int:
    """Return where a hit's `line` is in its body. A table's row is shown under a head that is elsewhere."""
    head, _, row = hit.snippet.partition("\n")
    is_row = isinstance(hit, DocumentHit) and head.startswith("|") and hit.snippet not in hit.body
    return max(hit.body.find(row if is_row else hit.snippet), 0)


def _passage(hit: Hit) -> Span:
    found_at = _found_at(hit)
    return next((span for span in passages(hit.body) if found_at < span[1]), (0, 0))


def _only_asks(prompt: str) -> bool:
    """People often ask an agent without a question mark, or give it an order."""
    from uams_hybrid.answers.sifting import QUESTION, REQUEST, LeftOut, sift

    found = list(sift(prompt))
    return bool(found) and all(
        isinstance(one, LeftOut) and one.reason in (QUESTION, REQUEST) for one in found
    )
