"""What a query asks for: its terms, and the times that it names."""

from datetime import datetime
from typing import NamedTuple

from uams_hybrid.index.query import MAX_QUERY_LENGTH, Terms, content_terms, query_terms
from uams_hybrid.index.searcher import Interval, Searcher
from uams_hybrid.text.dates import Period, read_periods
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import NOTE_WORDS, VAGUE_WORDS

# The words of a date are searched for too, since a text may hold them: "the Q3 roadmap".
_DATE_WORDS_WEIGHT = 0.5
_MAX_INTERVALS = 20
_YEARS_BACK = 5
_YEAR_SECONDS = 365.2425 * 86400
_ABOUT_A_TIME = VAGUE_WORDS | NOTE_WORDS
_LONGEST_BARE = 60  # characters of a question that names nothing but a weekday or a month
_BARE_CUES = ("day", "note", "journal", "diary", "entr", "周", "星期", "礼拜")
_ASKS_WHEN = (
    *("when did", "when was", "when is", "when will", "when were", "how long"),
    *("what year", "what month", "what day", "what date", "which year", "which month", "which day"),
    *("什么时候", "何时", "哪天", "哪一天", "哪年", "哪一年", "几月", "几号", "多久"),
)
_ASKS_FOR_ADVICE = (
    *("you said", "you say", "you told", "you tell", "you mentioned", "you gave", "you wrote", "you listed"),
    *("you suggested", "you recommended", "you provided", "you explained", "did you", "your answer"),
    *(
        "your advice",
        "your suggestion",
        "remind me",
        "previous chat",
        "previous conversation",
        "we discussed",
    ),
    *("你说", "你之前", "你上次", "你提到", "你推荐的", "你建议的", "你给的", "你的回答"),
)


class Question(NamedTuple):
    text: str
    terms: Terms
    asked: dict[str, float]  # the score that each term of the query's own would give, absent ones too
    unknown: float  # the share of that score which belongs to terms that no memory holds
    intervals: list[Interval]
    words: list[str]  # every word of the query, those of its dates too
    asks_when: bool
    asks_only_dates: bool
    time: float  # when it is asked, in seconds since 1970
    is_dated: bool = True  # False for documents: the day that one was added says nothing of it
    is_hurried: bool = False  # a hook asks it, and waits for nothing to be prepared

    @property
    def asks_for_advice(self) -> bool:
        """Whether it asks what the agent said, rather than what is so."""
        folded = fold(self.text)
        return any(cue in folded for cue in _ASKS_FOR_ADVICE)

    @property
    def figures(self) -> list[str]:
        """Its date as a term, if it is one in figures: 2025.11 may be a version, and 20251103 a name."""
        return [word for word in self.words[:1] if word[0].isdigit() and word.isascii() and len(word) > 5]

    @property
    def weights(self) -> dict[str, float]:
        return {term: role.weight for term, role in self.terms.items()}


def read_question(
    text: str,
    keywords: Searcher,
    now: datetime,
    *,
    is_dated: bool = True,
    ignoring: frozenset[str] = frozenset(),
) -> Question:
    """Analyse a query. `now` is aware, and gives the time zone of its dates. `ignoring` adds stop words."""
    text = text[:MAX_QUERY_LENGTH]
    folded = fold(text)
    periods = read_periods(text, now) if is_dated else []
    # A prompt keeps its words: "write the notes for today" asks for no memory of that day.
    about_a_time = _about_a_time(text, folded, periods, keywords, now) if is_dated and not ignoring else None
    if about_a_time:
        periods, terms = about_a_time
    elif periods or ignoring:
        terms = content_terms(
            _blank_out(text, periods), keywords, VAGUE_WORDS | ignoring if periods else ignoring
        )
    else:
        terms = query_terms(text, keywords)
    asks_only_dates = bool(periods) and not _has_anchor(terms)
    words = [term for term, role in terms.items() if role.is_anchor and role.is_asked]
    for period in periods:
        for term, role in query_terms(text[slice(*period.span)], keywords).items():
            terms.setdefault(term, role._replace(weight=role.weight * _DATE_WORDS_WEIGHT, is_asked=False))
            if role.is_anchor and role.is_asked:
                words.append(term)
    asked = {term: role.weight * keywords.rarity(term) for term, role in terms.items() if role.is_asked}
    absent = sum(score for term, score in asked.items() if not keywords.frequency(term))
    unknown = absent / sum(asked.values()) if absent else 0.0
    intervals = [interval for period in periods for interval in _intervals(period, keywords.lifetime)]
    asks_when = any(cue in folded for cue in _ASKS_WHEN)
    return Question(
        text,
        terms,
        asked,
        unknown,
        intervals[:_MAX_INTERVALS],
        words,
        asks_when,
        asks_only_dates,
        now.timestamp(),
        is_dated,
    )


def _about_a_time(
    text: str, folded: str, periods: list[Period], keywords: Searcher, now: datetime
) -> tuple[list[Period], Terms] | None:
    """Return the periods and the terms of a question that only asks for what some time's notes hold."""
    if not periods and len(text) <= _LONGEST_BARE and any(cue in folded for cue in _BARE_CUES):
        from uams_hybrid.text.dates.bounds import bare_period

        periods = list(filter(None, [bare_period(text, now)]))
    if not periods:
        return None
    terms = content_terms(_blank_out(text, periods), keywords, _ABOUT_A_TIME)
    return None if _has_anchor(terms) else (periods, terms)


def _has_anchor(terms: Terms) -> bool:
    return any(role.is_anchor for role in terms.values())


def _blank_out(text: str, periods: list[Period]) -> str:
    for start, end in (period.span for period in periods):
        end += 2 * text.startswith(("'s", "’s"), end)
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def _intervals(period: Period, lifetime: Interval) -> list[Interval]:
    """Return the times that `period` may mean, the latest first."""
    intervals = _in_any_year(period, lifetime) or [(period.start.timestamp(), period.end.timestamp())]
    start, end = intervals[0]
    if period.relation == "after":
        return [(start, max(end, lifetime[1] + 1))]
    # Before a single day mostly means just before it: "the weekend before 10 April".
    if period.relation == "before" and (period.end - period.start).days > 1:
        return [(min(start - 1, lifetime[0]), start)]
    return intervals


def _in_any_year(period: Period, lifetime: Interval) -> list[Interval]:
    """Return a period with no year, such as "June", in each recent year of the store's life."""
    if period.year_known:
        return []
    first, last = lifetime
    last_year = 1970 + int(last // _YEAR_SECONDS)
    readings = filter(None, map(period.in_year, range(last_year + 1, last_year - _YEARS_BACK, -1)))
    intervals = ((reading.start.timestamp(), reading.end.timestamp()) for reading in readings)
    return [(start, end) for start, end in intervals if start <= last and end >= first]
