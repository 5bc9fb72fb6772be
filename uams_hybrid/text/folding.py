"""Make different spellings of the same text equal: width, case, accents, traditional Chinese."""

import unicodedata
from collections.abc import Callable
from functools import cache

# Traditional forms that GB 2312 holds too, so the shortcut in `_simplified` would miss them.
_SHARED_FORMS = dict(
    zip("乾吒夥後徵拚捱摺於榘菸薹袷醣麴麽著瞭藉", "干咤伙后征拼挨折于矩烟苔夹糖曲么着了借", strict=True)
)
# Letters that Unicode does not take apart, as people type them on other keyboards; and the apostrophes.
_AS_TYPED = dict(zip("øØłŁđĐðÐħĦŧŦıŋŊ’ʼʻ´", "oOlLdDdDhHtTinN''''", strict=True))
_AS_TYPED |= {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufe0e\ufe0f\ufeff"


def fold(text: str) -> str:
    """Return the form in which two spellings of a text compare equal."""
    return normalize(text).casefold()


def normalize(text: str) -> str:
    """Fold everything but case, which is still needed to split `camelCase`."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text.translate(_PLAIN))


def is_han(character: str) -> bool:
    return "\u3400" <= character <= "\u9fff" or "\U00020000" <= character <= "\U000323af"


class _Table(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        self[code] = "".join(map(_simplified, _without_marks(chr(code))))
        return self[code]


def _without_marks(character: str) -> str:
    # Marks go before NFKC, which takes quadratic time to sort a long run of them.
    if character in _INVISIBLE:
        return ""
    if "\ud800" <= character <= "\udfff":  # left by undecodable bytes; not valid in UTF-8
        return " "
    parts = unicodedata.normalize("NFKD", _AS_TYPED.get(character, character))
    kept = (part for part in parts if not unicodedata.combining(part) or part in "\u3099\u309a")
    return "".join(_AS_TYPED.get(part, part) for part in kept)


def _simplified(character: str) -> str:
    # One character at a time, so that a word folds alike in every sentence.
    if not is_han(character):
        return character
    # GB 2312 is the everyday simplified set: most queries never pay for loading OpenCC.
    if not character.encode("gb2312", "ignore"):
        character = _simplifier()(character)
    return _SHARED_FORMS.get(character, character)


@cache
def _simplifier() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
    return convert


_PLAIN = _Table()
