"""The numbers that Word shows before paragraphs. A file holds only the rules for counting them."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

_ROMAN = (
    ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"),
    ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"),
)
_CHINESE = ("", *"一二三四五六七八九")
_DEEPEST = 10


def setting(element: Any, path: str, name: str = "val") -> str | None:
    """Return an attribute of the element at `path`, in whichever of Word's namespaces."""
    found = element.find(re.sub(r"\w+", r"{*}\g<0>", path)) if element is not None else None
    values = (value for key, value in found.items() if key.endswith(f"}}{name}")) if found is not None else ()
    return next(iter(values), None)


class Numbering:
    def __init__(self, numbering: Any, styles: Any) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._schemes = _by(numbering, "abstractNum", "abstractNumId")
        self._lists = _by(numbering, "num", "numId")
        # Lists of one scheme count on from each other, unless one starts anew.
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def next_label(self, paragraph: Any) -> str | None:
        """Count a paragraph, and return its number as it is shown, such as "3.2" or "(b)"."""
        list_id, depth = self._list_of(paragraph)
        if (own := self._lists.get(list_id)) is None or setting(paragraph, "pPr/rPr/del", "id"):
            return None
        scheme = setting(own, "abstractNumId")
        overrides, levels = _by(own, "lvlOverride", "ilvl"), _by(self._schemes.get(scheme), "lvl", "ilvl")

        def rule(level: int, name: str) -> str:
            return (
                setting(overrides.get(str(level)), f"lvl/{name}")
                or setting(levels.get(str(level)), name)
                or ""
            )

        def shown(place: re.Match[str]) -> str:
            level = int(place[1]) - 1
            return _spelled(counts.get(level, int(rule(level, "start") or 1)), rule(level, "numFmt"))

        counts = self._counts[scheme] = {at: n for at, n in self._counts[scheme].items() if at <= depth}
        restart = (list_id, depth) not in self._begun and setting(overrides.get(str(depth)), "startOverride")
        self._begun.add((list_id, depth))
        counts[depth] = int(restart or (counts[depth] + 1 if depth in counts else rule(depth, "start") or 1))
        if rule(depth, "numFmt") in ("", "bullet", "none"):
            return None
        return re.sub(r"%(\d)", shown, rule(depth, "lvlText")[:100]).strip()

    def _list_of(self, paragraph: Any) -> tuple[str | None, int]:
        """Return a paragraph's list and level, which may come from its style or from a style behind that."""
        holders = [paragraph, self._styles.get(setting(paragraph, "pPr/pStyle"))]
        while holders[-1] is not None and len(holders) < _DEEPEST:
            holders.append(self._styles.get(setting(holders[-1], "basedOn")))
        list_id, depth = (
            next(filter(None, (setting(holder, f"pPr/numPr/{name}") for holder in holders)), None)
            for name in ("numId", "ilvl")
        )
        return list_id, int(depth or 0)


def _by(parent: Any, tag: str, key: str) -> dict[str | None, Any]:
    return {setting(it, ".", key): it for it in parent.iterfind(f"{{*}}{tag}")} if parent is not None else {}


def _spelled(number: int, style: str) -> str:
    tens, ones = divmod(number, 10)
    if not 0 < number < 100:
        return str(number)
    if "Counting" in style:
        return (_CHINESE[tens] * (tens > 1) + "十") * (tens > 0) + _CHINESE[ones]
    text = {
        "Roman": _ROMAN[0][tens] + _ROMAN[1][ones],
        "Letter": chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26),
    }.get(style[len("lower") :], f"{number:02}" if style == "decimalZero" else str(number))
    return text.upper() if style.startswith("upper") else text
