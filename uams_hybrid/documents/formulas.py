"""Formulas of Word and of web pages as one line of text, such as `x=(-b±√(b^2-4ac))/(2a)`."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from bs4 import Tag

from uams_hybrid.documents.word_numbers import setting

# Each element with the sign before each of its parts.
_WORD = {
    "f": {"num": "", "den": "/"},
    "sSup": {"e": "", "sup": "^"},
    "sSub": {"e": "", "sub": "_"},
    "sSubSup": {"e": "", "sub": "_", "sup": "^"},
    "sPre": {"sub": "_", "sup": "^", "e": " "},
    "limLow": {"e": "", "lim": "_"},
    "limUpp": {"e": "", "lim": "^"},
    "rad": {"deg": "^", "e": "√"},
    "nary": {"sub": "_", "sup": "^", "e": " "},
    "func": {"fName": "", "e": " "},
}
_WORD_SEPARATORS = {"oMathPara": "; ", "eqArr": "; ", "m": "; ", "mr": ", "}
_MATHML = {
    "mfrac": "/",
    "msup": "^",
    "mover": "^",
    "msub": "_",
    "munder": "_",
    "msubsup": "_^",
    "munderover": "_^",
}
_MATHML_SEPARATORS = {"mtable": "; ", "mtr": ", "}


def from_word(element: Any) -> str:
    name = str(element.tag).rpartition("}")[2]
    if name in ("t", "del"):
        return (element.text or "") * (name == "t")
    if signs := _WORD.get(name):
        parts = {part: "".join(map(from_word, element.iterfind(f"{{*}}{part}"))) for part in signs}
        lead = (setting(element, "naryPr/chr") or "∫") * (name == "nary")
        return lead + "".join(sign + _grouped(parts[part]) for part, sign in signs.items() if parts[part])
    texts = list(filter(None, map(from_word, element)))
    if name in ("e", "oMath", "num", "den", "sup", "sub"):
        return _joined(texts)
    if name == "d":
        given = (setting(element, f"dPr/{sign}Chr") for sign in ("beg", "sep", "end"))
        left, middle, right = (usual if it is None else it for it, usual in zip(given, "(|)", strict=True))
        return left + middle.join(texts) + right
    accent = {"acc": setting(element, "accPr/chr") or "\u0302", "bar": "\u0305"}.get(name)
    return _grouped("".join(texts)) + accent if accent else _WORD_SEPARATORS.get(name, "").join(texts)


def from_mathml(element: Tag) -> str:
    """Return the TeX that a formula was made from if the page has it, or else spell the formula out."""
    if element.name == "math":
        source = element.find("annotation", encoding="application/x-tex")
        if tex := str(element.get("alttext") or (source.get_text() if source else "")).strip():
            return tex
    children = [child for child in element.find_all(recursive=False) if "annotation" not in child.name]
    if not children:
        return element.get_text().strip()
    first, *rest = texts = list(map(from_mathml, children))
    if signs := _MATHML.get(element.name):
        return _grouped(first) + "".join(
            sign + _grouped(text) for sign, text in zip(signs, rest, strict=False)
        )
    if element.name == "mroot":
        return f"^{_grouped(''.join(rest))}√{_grouped(first)}"
    text = sign.join(texts) if (sign := _MATHML_SEPARATORS.get(element.name, "")) else _joined(texts)
    return f"√{_grouped(text)}" if element.name == "msqrt" else text


def _joined(texts: list[str]) -> str:
    """Keep a fraction or a power apart from its neighbours, or 1½ would read 11/2."""
    pieces = texts[:1]
    for before, text in pairwise(texts):
        is_apart = re.search("[/^_√]", before) or "/" in text
        pieces += [
            " " * bool(is_apart and re.match(r"[\w(√∑∏∫]", text) and re.match(r"[\w)]", before[-1:])),
            text,
        ]
    return "".join(pieces)


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|[^\W\d]+|.|\([^()]*\)", text) else f"({text})"
