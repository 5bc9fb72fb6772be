"""A prompt as a query: the words in it that name its matter, and whether a memory shares enough of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.index.searcher import MAX_MASK_TERMS, Searcher
from uams_hybrid.search.question import Question, read_question
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.similarity import sentences
from uams_hybrid.text.tokens import token_terms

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
