"""The two operators of a search: a "quoted phrase" comes first, and a -word is left out.

Only a caller's own query is read this way. A prompt that a hook searches with never comes here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from uams_hybrid.index.query import MAX_QUERY_LENGTH
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search.ranker import Ranked
from uams_hybrid.search.snippets import SNIPPET_LENGTH
from uams_hybrid.text.folding import fold, normalize
from uams_hybrid.text.sentences import sentences
from uams_hybrid.text.tokens import STOP_WORDS, pairs, script_runs, token_terms, tokens

_LONGEST_TYPED = 200  # characters; a longer query, or one of several lines, was pasted
_MAX_PHRASES = 5
_MENTION = 1 / 3
_PHRASE_CANDIDATES = 2000  # the index has no positions, so each of these is read
_FLAG_CANDIDATES = 200
_ABOVE = 0.05  # a wider gap than retention can close

_QUOTED = r'(?<![A-Za-z0-9"])["＂“”„「『](?P<phrase>[^\s"＂“”」』][^"＂“”„「」『』\n]*)["＂“”」』]'
_OPERATOR = rf"`[^`\n]*`|(?P<minus>(?<!\S)[-－])?(?:{_QUOTED}|(?(minus)(?P<word>[^\s,;?!，。；？！]+)|(?!)))"
# What shows a query to be a command: a short flag, a pipe, or a program whose flags are words or clusters.
_COMMAND = (
    r"(?<!\S)(?:-[a-zA-Z]{1,2}(?!\S)|\|\s|&&|\./|\$ |[A-Z][a-z]+-[A-Z][a-z])"
    r"|(?<![A-Za-z0-9-])(?:go (?:test|build|run|vet|install|get|list|tool|mod \w+) |find [-./~$]"
    r"|terraform (?:apply|plan|init|destroy|fmt) |git (?:clean|commit|log|branch|diff) |docker (?:run|exec) "
    r"|(?:ls|ps|rm|cp|tar|grep|curl|netstat|javac?|gcc|g\+\+|clang|ffmpeg|openssl|keytool|xcodebuild|pwsh"
    r"|powershell)(?: \S+)? -)"
)


class Syntax(NamedTuple):
    text: str  # the query without what it leaves out
    phrases: list[str]
    excluded: frozenset[int]  # rows


def read_syntax(view: View, query: str, selection: Selection) -> Syntax:
    query = query[:MAX_QUERY_LENGTH]
    may_exclude = len(query) <= _LONGEST_TYPED and "\n" not in query.strip()
    phrases, unwanted, rest = [], [], query
    for found in re.finditer(_OPERATOR, query):
        if found["phrase"] and not found["minus"]:
            phrases.append(found["phrase"])
        elif found["minus"] and may_exclude and (found["phrase"] or not _is_flag(view, found, selection)):
            unwanted.append(found["phrase"] or found["word"])
            rest = rest[: found.start()] + " " * len(found[0]) + rest[found.end() :]
    if not any(map(str.isalnum, rest)):
        unwanted, rest = [], query  # with nothing else to look for, the dashes were no operators
    # In a long question, quotes mark a title or a figure of speech, which the answer need not repeat.
    if query.rstrip().endswith(("?", "？")) and sum(len(one) + 2 for one in phrases) < _MENTION * len(query):
        phrases = []
    excluded = frozenset(row for text in unwanted for row in _holding(view, text, selection))
    return Syntax(rest.strip(), phrases[:_MAX_PHRASES], excluded)


def phrase_holders(view: View, phrases: list[str], selection: Selection) -> frozenset[int]:
    """Return the selected memories that hold all the phrases or, if none does, any of them."""
    holders = [set(_spelling(view, phrase, selection, _PHRASE_CANDIDATES)) for phrase in phrases]
    return frozenset(set.intersection(*holders) or set.union(*holders)) if holders else frozenset()


def phrases_first(
    view: View, phrases: list[str], holders: list[Ranked], ranked: list[Ranked]
) -> list[Ranked]:
    """Lift `holders` above the rest of `ranked`, and point each at the sentence that has a phrase."""
    entries = view.catalog.entries([item.row for item in holders])
    others = [item for item in ranked if item.row not in entries]
    lift = (1 + _ABOVE) * max(others[0].score, 0.0) - holders[-1].score if others and holders else 0.0
    holds = re.compile("|".join(map(_pattern, phrases))).search
    first = []
    for item in holders:
        body = entries[item.row].body
        spans = sentences(body, None, SNIPPET_LENGTH) if len(body) > SNIPPET_LENGTH or "\n" in body else ()
        span = next((span for span in spans if holds(fold(body[slice(*span)]))), item.span)
        first.append(item.with_signal("phrase", max(lift, _ABOVE))._replace(span=span))
    return first + others


def _is_flag(view: View, found: re.Match[str], selection: Selection) -> bool:
    """Tell -v, -5 or -race from a word to leave out. In doubt it is a flag, which loses no memory."""
    word = fold(found["word"]).rstrip(".")
    if not word[:1].isalpha() or word.endswith("-") or "=" in word or word in STOP_WORDS:
        return True
    if word.isascii() and (len(word) < 3 or re.search(_COMMAND, found.string)):
        return True
    # The memories know the flags of the person's own programs.
    as_flag = re.compile(rf"(?<=\S) -{re.escape(word)}(?![\w-])|`-{re.escape(word)}`").search
    rows = view.keywords.holding(_terms(word), selection, _FLAG_CANDIDATES) if word.isascii() else {}
    return any(as_flag(entry.body.lower()) for entry in view.catalog.entries(rows).values())


def _holding(view: View, text: str, selection: Selection) -> Iterator[int]:
    """Yield every selected memory that holds a word, in any of its forms, or several words in a row."""
    terms = _terms(text)
    count = min(map(view.keywords.frequency, terms), default=0) + 1
    if len(terms) == 1:
        return iter(view.keywords.holding(terms, selection, count))
    return _spelling(view, text, selection, count)


def _spelling(view: View, phrase: str, selection: Selection, limit: int) -> Iterator[int]:
    terms, holds = _terms(phrase), re.compile(_pattern(phrase)).search
    rows = view.keywords.holding(terms, selection, limit) if terms else {}
    for row, entry in view.catalog.entries(rows).items():
        if any(holds(fold(text)) for text in (entry.title, entry.body, *entry.tags, *entry.aliases)):
            yield row


def _terms(text: str) -> list[str]:
    """Return terms that the index has for any passage that holds `text`."""
    terms: list[str] = []
    for run, unspaced in script_runs(normalize(text)):
        if unspaced:
            terms += pairs(run) if len(run) > 1 else run
        else:
            terms += (term for token in tokens(run) for term in token_terms(token)[:1])
    return list(dict.fromkeys(terms))


def _pattern(phrase: str) -> str:
    """Match these words in a row in folded text, whatever spaces, punctuation or markup lie between."""
    words: list[str] = [word for run, _ in script_runs(fold(phrase)) for word in re.findall(r"[^\W_]+", run)]
    if not words:
        return re.escape(fold(phrase))
    start, end = ("(?<![a-z0-9])" * words[0].isascii(), "(?![a-z0-9])" * words[-1].isascii())
    return start + r"[\W_]*+".join(words) + end
