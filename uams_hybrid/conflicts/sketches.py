"""A cheap test of whether two texts share most of their words."""

from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS, pairs, script_runs, tokens

_ALIKE = 0.5  # the share of their sketches that two suspects have in common
_VERY_ALIKE = 0.6  # for larger sketches, which share more by chance
_SMALL_SKETCHES = 24  # words in both together
# As `sketch` leaves them, without a final s.
_STOP_WORDS = ENGLISH_STOP_WORDS | {"doe", "ha", "wa", "thi", "don't", "doesn't", "never"}
_UNTELLING_CHARACTERS = frozenset(" \n，。、：；！？（）“”的了是在和0123456789.,:-")


def look_alike(a: str, b: str) -> bool:
    return likeness(sketch(a), sketch(b)) > 0


def likeness(a: set[str], b: set[str]) -> float:
    """Return the share that two sketches have in common, or 0 if it is too little to matter."""
    size = len(a) + len(b)
    share = 2 * len(a & b) / (size or 1)
    return share if share >= (_ALIKE if size <= _SMALL_SKETCHES else _VERY_ALIKE) else 0.0


def sketch(text: str) -> set[str]:
    """Return the telling words of a text, or its characters if it is mostly Chinese."""
    if len(text.encode(errors="ignore")) > 1.3 * len(text):
        return set(text) - _UNTELLING_CHARACTERS
    # Without a final s, "uses" meets "use"; that other words lose theirs does no harm.
    words = set(f"{text.lower()} ".replace(". ", " ").replace(", ", " ").replace("s ", " ").split())
    return words - _STOP_WORDS


def words_of(text: str) -> list[str]:
    """Return the words of a text, and in Chinese each pair of characters."""
    return [word for run, unspaced in script_runs(text) for word in (pairs if unspaced else tokens)(run)]
