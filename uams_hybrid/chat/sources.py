"""Choosing the sources of an answer: which hits bear on a question, and which memories go with them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain

from uams_hybrid.chat.quotes import LONGEST_QUOTE, SHORT_LINE, Passage, Source, speaker_of
from uams_hybrid.conflicts.finder import conflicts_of
from uams_hybrid.conflicts.judge import DUPLICATE
from uams_hybrid.conflicts.near_misses import is_near_miss
from uams_hybrid.conflicts.suspects import announces_change
from uams_hybrid.conflicts.updates import is_update
from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.search import turns_beside
from uams_hybrid.index.query import content_terms
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.search.hits import DocumentHit, Hit, SearchResult
from uams_hybrid.search.question import read_question
from uams_hybrid.search.ranker import RECOMMENDED_MIN_RELEVANCE
from uams_hybrid.sessions.statements import QUESTION, REQUEST, LeftOut, any_of, sift
from uams_hybrid.sessions.turns import ASSISTANT, USER
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import Span, passages
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS, matched_terms
from uams_hybrid.vocabulary import WRONG

# Verbs that fit almost any memory.
_LIGHT_VERBS = frozenset(
    ("use", "get", "make", "need", "like", "prefer", "用", "使用", "=使用", "喜", "欢", "喜欢", "=喜欢")
)
# Shares of the question's words: what a single word must make up, and what outweighs a low relevance.
_ONE_WORD_SHARE = 0.3
_MOST_WORDS_SHARE = 0.6
_SHARE_OF_BEST = 0.5  # of the best hit's keyword score, below which a hit is only padding
_SMALL_STORE = 100  # passages
_MOST_RIVALS = 3
_NEIGHBOUR = 1000  # characters of a turn beside the hit
_TURNS_AHEAD = 60  # an agent's edits and commands stand between a prompt and its reply

# In UTF-8 bytes, which weigh Chinese and English about alike.
_BARE_CHOICE = 20
_BARE_REPLY = 80

_ASKS_WHY = re.compile(r"(?i)\b(?:why|reason|how come)\b|为什么|为何|为啥|原因")
# Words that only ask. No memory holds "do you remember", so they would lower every hit's relevance.
_ASKING = any_of(
    r"""(?:do|did)_you_(?:remember|recall|know) remind_me tell_me i_(?:forgot|forget|wonder) please again
    how_(?:long|many|much|often|old) (?:kind|sort|type)s?_of look_like names? called place city period
    still exactly usually normally currently anything something supposed ok okay allowed
    (?<=why_did_we_)(?:drop|remove|ditch|abandon|replace|stop_using|(?:switch|move)_(?:away_)?from)""",
    """你?还?记得 你?知道 告诉我 提醒我 我忘了 请 一下 来着 到底 究竟 一般会? 通常 平时 目前 现在 还有 还是
    多久 多长时间 多大 啥 名字 地方 城市 东西 可以 能不能 可不可以 有没有 是不是 应该 我家
    (?<=为什么)(?:不再?用|不要|去掉|删掉|放弃|弃用|换掉)了?""",
)
_STOP_WORD = re.compile("|".join(["'s", *sorted(CHINESE_STOP_WORDS, key=len, reverse=True)]))
# Finds the "son" of "my son's birthday".
_OWNER = re.compile(
    r"\b(?!(?:what|who|where|when|how|it|that|there|let)'s)(\w+)'s\b|\b(?:name|birthday|address|age) of "
    r"(?:the |my |our )?(\w+)|\bmy (\w+)|我[的家]([\u3400-\u9fff]{1,2}?)(?=[的叫是在有什哪几多])"
    r"|我([\u3400-\u9fff]{2})的"
)


def gist(question: str) -> str | None:
    """Return a question without the words that only ask; None if it has none, or nothing else."""
    folded = fold(question)
    bare = " ".join(_ASKING.sub(" ", folded).split())
    words = re.findall(r"\w+", _STOP_WORD.sub(" ", bare))
    return bare if _ASKING.search(folded) and not ENGLISH_STOP_WORDS.issuperset(words) else None


class SourceFinder:
    """Finds the sources for one question among the hits of its search."""

    def __init__(self, view: View, found: SearchResult, question: str, now: datetime) -> None:
        """`found` may be the result for a shorter form of `question`."""
        self._view = view
        self._question = question
        self._hits = [hit for hit in found.entries if hit.feedback != WRONG]
        self._by_meaning = found.mode == "hybrid"
        self._now = now
        self._replaced = {hit.replaced_by: hit for hit in reversed(found.entries) if hit.replaced_by}
        self.near_misses: list[Source] = []  # the quotes that `best` left out as being about something else
        self._parsed = read_question(found.query, view.keywords, now)

    def best(self, limit: int, *, are_all_relevant: bool) -> list[Source]:
        """Return up to `limit` different quotes, and then one of each memory that disputes them."""
        chosen: dict[str, Source] = {}
        hits = self._hits if are_all_relevant else self._relevant_hits()
        for source in chain.from_iterable(map(self._of_hit, hits)):
            if not are_all_relevant and self._is_near_miss(source):
                self.near_misses.append(source)
            elif source.quote and source.quote not in (other.quote for other in chosen.values()):
                chosen.setdefault(source.entry.entry_id, source)
            if len(chosen) == limit:
                break
        quoted = [hit for hit in self._hits if hit.entry_id in chosen]
        if quoted and _ASKS_WHY.search(self._question) and (reason := self._reason(quoted, chosen)):
            first, *rest = chosen.values()
            chosen = {source.entry.entry_id: source for source in (first, reason, *rest)}
        for entry, line in chain.from_iterable(map(self._rivals, quoted)):
            chosen.setdefault(entry.entry_id, self._of_entry(entry, line))
        updates = [source for source in chosen.values() if source.entry.entry_id in self._replaced]
        return [source._replace(replaced_by=_replacement(source, updates)) for source in chosen.values()]

    def _is_near_miss(self, source: Source) -> bool:
        """An update is about whatever the memory that it replaces is about."""
        entry, (start, end) = source.entry, source.span
        if old := self._replaced.get(entry.entry_id):
            return is_near_miss(self._question, old.snippet, f"{_labels(old)}\n{source.quote}")
        turns = [turn.body[:SHORT_LINE] for turn, _ in self._beside(entry, -2, 0)] if entry.session else []
        around = entry.body[max(start - LONGEST_QUOTE, 0) : end + LONGEST_QUOTE]
        return is_near_miss(self._question, source.quote, "\n".join([_labels(entry), *turns, around]))

    def _reason(self, quoted: list[Hit], chosen: Mapping[str, Source]) -> Source | None:
        """Return what led to the change that an agent reports: the prompt, or what a bare "2" answered."""
        report = quoted[0]
        if speaker_of(report)[0] != ASSISTANT or not announces_change(chosen[report.entry_id].quote):
            return None
        for entry, line in reversed(self._beside(report, -_TURNS_AHEAD, -1)):
            speaker, start = speaker_of(entry)
            if speaker == ASSISTANT or (speaker == USER and len(entry.body[start:].encode()) > _BARE_CHOICE):
                span = Passage(entry).opening()
                reason = Source(entry, span, line + entry.body.count("\n", 0, span[0]))
                return reason if reason.quote and entry.entry_id not in chosen else None
        return None

    def _relevant_hits(self) -> Iterator[Hit]:
        """Yield the relevant hits, but none that would only pad out a far better one."""
        best: float | None = None
        for hit in filter(self._is_relevant, self._hits):
            best = hit.score if best is None else best
            if self._by_meaning or hit.score >= _SHARE_OF_BEST * best:
                yield hit

    def _is_relevant(self, hit: Hit) -> bool:
        """Judge a hit by its relevance and its words, since a small store cannot tell rare from common."""
        old = self._replaced.get(hit.entry_id)
        if old and self._is_relevant(old):
            return True
        passes = hit.relevance >= RECOMMENDED_MIN_RELEVANCE
        if passes and ((hit.via and not old) or self._parsed.asks_only_dates or self._by_meaning):
            return True
        if passes and len({gloss.partition(" = ")[0] for gloss in hit.glosses}) > 1:
            return True  # it is in the other language, and one translated word may fit by chance
        if not passes and self._view.keywords.size > _SMALL_STORE:
            return False
        turns = [turn.body[:_NEIGHBOUR] for turn, _ in self._beside(hit, -2, 2)] if hit.session else []
        text = "\n".join([_labels(hit), hit.body[slice(*_passage_span(hit))], *turns])
        terms = {term: role for term, role in self._parsed.terms.items() if term not in _LIGHT_VERBS}
        shared = [terms[term] for term in matched_terms(text, terms)]
        asked = sum(role.weight for role in terms.values() if role.is_asked)
        held = sum(role.weight for role in shared if role.is_asked or role.is_anchor)
        words = sum(role.is_anchor for role in shared)
        if self._is_about_another(text, words):
            return False
        if passes:
            return words > 1 or held >= _ONE_WORD_SHARE * asked
        return words > 0 and held >= _MOST_WORDS_SHARE * asked

    def _is_about_another(self, text: str, shared_words: int) -> bool:
        """Tell whether the text never names the one asked about: a wife's birthday is not a son's."""
        owner = _OWNER.search(fold(self._question))
        if not owner or shared_words > 1 or self._view.keywords.size > _SMALL_STORE:
            return False
        terms = content_terms(owner[owner.lastindex or 0], self._view.keywords)
        anchors = [term for term, role in terms.items() if role.is_anchor]
        return bool(anchors) and not matched_terms(text, anchors)

    def _rivals(self, hit: Hit) -> list[tuple[Entry, int]]:
        """Return the memories that dispute a hit, with their lines.

        A search compares only its hits, and a rival may fit no word of the question. So this also looks
        where a write looks.
        """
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
        """Yield a quote of the hit. If that is a turn that asks, its reply comes first, or in its place."""
        found_at = _found_at(hit)
        start, end = _passage_span(hit)
        speaker, said_from = speaker_of(hit)
        if hit.entry_id in self._replaced:
            # The snippet is the update, which may have no word of the question and be worded as an order.
            yield Source(hit, (max(found_at, said_from), found_at + len(hit.snippet)), hit.line)
            return
        passage = Passage(hit, start, end)
        span, asked = passage.best_quote(self._parsed.asked, self._question)
        if span is None:
            needs_words = not (self._by_meaning or self._parsed.asks_only_dates or hit.glosses)
            if speaker == USER and needs_words and not self._answers(hit):
                return  # a prompt that only stands near a match
            span = Passage(hit, found_at, end).opening()
        if speaker == USER and not asked and _only_asks(hit.body[slice(*span)]):
            asked = hit.body[slice(*span)]
        if asked and hit.session and (reply := self._reply_to(hit)):
            yield self._of_entry(*reply)._replace(in_reply_to=asked)
        if not (asked and speaker == USER):
            line = hit.line + hit.body.count("\n", 0, span[0]) - hit.body.count("\n", 0, found_at)
            yield Source(hit, span, line, self._question_before(hit))

    def _answers(self, hit: Hit) -> bool:
        """Tell whether a turn replies to a question with one of the words that were asked for."""
        anchors = [term for term, role in self._parsed.terms.items() if role.is_anchor]
        return bool(hit.via or matched_terms(self._question_before(hit) or "", anchors))

    def _of_entry(self, entry: Entry, line: int) -> Source:
        passage = Passage(entry)
        span = passage.best_quote(self._parsed.asked, self._question)[0] or passage.opening()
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
        """Return the question that a short turn replies to, without which a bare "8443." means nothing."""
        if hit.session and len(hit.body.encode()) <= _BARE_REPLY:
            for entry, _ in self._beside(hit, -1, -1):
                return Passage(entry, end=len(entry.body)).closing_question()
        return None

    def _beside(self, hit: Entry, first: int, last: int) -> list[tuple[Entry, int]]:
        """Return the turns from `first` to `last` places after a hit, in the order spoken."""
        rows = turns_beside(self._view.catalog, hit.entry_id, first, last)
        return [(entry, line) for entry, line in self._current(rows) if entry.user_id in (None, hit.user_id)]

    def _current(self, rows: Sequence[int]) -> list[tuple[Entry, int]]:
        loaded = [(Entry(**fields), line) for fields, line in self._view.load(rows).values()]
        return [
            (entry, line) for entry, line in loaded if entry.is_current(self._now) and entry.feedback != WRONG
        ]


def _replacement(source: Source, updates: Sequence[Source]) -> str | None:
    """Return the id of what replaced a quote. A search checks only its best hits."""
    entry = source.entry
    if isinstance(entry, Hit) and entry.replaced_by:
        return entry.replaced_by
    for update in updates if source.speaker in (USER, ASSISTANT) else ():
        is_later = update.entry.created_at > entry.created_at and update.entry.user_id == entry.user_id
        if is_later and is_update(update.quote, source.quote, reported=update.speaker == ASSISTANT):
            return update.entry.entry_id
    return None


def _labels(entry: Entry) -> str:
    return "\n".join([entry.title, entry.subject or "", getattr(entry, "heading", None) or "", *entry.tags])


def _found_at(hit: Hit) -> int:
    """Return where a hit's `line` is in its body. A table's row is shown under a head that is elsewhere."""
    head, _, row = hit.snippet.partition("\n")
    is_row = isinstance(hit, DocumentHit) and head.startswith("|") and hit.snippet not in hit.body
    return max(hit.body.find(row if is_row else hit.snippet), 0)


def _passage_span(hit: Hit) -> Span:
    found_at = _found_at(hit)
    return next((span for span in passages(hit.body) if found_at < span[1]), (0, 0))


def _only_asks(prompt: str) -> bool:
    """Tell whether a prompt only asks or orders. People often leave out the question mark."""
    reasons = {one.reason if isinstance(one, LeftOut) else None for one in sift(prompt)}
    return bool(reasons) and reasons <= {QUESTION, REQUEST}
