"""From web pages to Markdown."""

from __future__ import annotations

import re
from collections import deque
from copy import copy
from itertools import pairwise
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from uams_hybrid.documents.markup import Converted, box, decoded, escaped, fenced, without_raised_endings
from uams_hybrid.privacy.spans import remark_on_private, without_private

_NO_CONTENT = (
    "script, style, noscript, template, svg, iframe, object, nav, select, button, title, "
    "[role=navigation], [role=search], [hidden]:not([role=tabpanel]), body > footer, body > aside, "
    ".katex-html, .mwe-math-element img"  # second copies of formulas
)
_PERMALINKS = ("", "#", "¶", "§", "🔗")
_TYPED_INPUTS = ("text", "number", "date", "time", "email", "tel", "url")
_WIDEST_SPAN = 200
_HEADING = re.compile("^h[1-6]$")

# Each element of a formula, with the signs between its parts.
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


def read_html(data: bytes, charset: str | None) -> Converted:
    """Convert a page's content, without the navigation and all else that surrounds it on a site."""
    declared = charset or EncodingDetector.find_declared_encoding(data[:4096], is_html=True)
    text, remarks = decoded(data, declared)
    # Like a browser, and unlike Python's own parser, lxml closes the <p>, <li> and <td> that are left open.
    # Private spans go first, since the parser would drop their tags and keep their text.
    page = BeautifulSoup(without_private(text), "lxml")
    remarks += tuple(filter(None, [remark_on_private(text)]))
    title = " ".join(page.title.get_text().split()) if page.title else None
    # The headings of an accordion are buttons, and its closed panels are content.
    for button in page.select(":is(h1, h2, h3, h4, h5, h6, dt) button"):
        panel = button.get("aria-controls") and page.find(id=button["aria-controls"])
        if isinstance(panel, Tag):
            del panel["hidden"]
        button.unwrap()
    for chosen in page.select("form select:has(option[selected]), td select:has(option[selected])"):
        chosen.replace_with(f" {', '.join(option.get_text() for option in chosen.select('[selected]'))} ")
    for formula in page.select("math, script[type^='math/tex']"):
        formula.replace_with(_formula_of(formula))
    for element in page.select(_NO_CONTENT):
        element.extract()
    mains = page.select("main, [role=main]")
    content = mains[0] if len(mains) == 1 else page
    if content.select_one("img:not([alt]), video, audio, canvas, embed"):
        remarks += ("its pictures and other media were left out",)
    return Converted(to_markdown(content), title, None, remarks)


def to_markdown(content: Tag) -> str:
    for heading in content.find_all(_HEADING):
        for link in heading.find_all("a"):
            if link.get_text().strip(" \n\u200b") in _PERMALINKS:
                link.extract()
    for table in content.find_all("table"):
        _unwrap_if_layout(table)
    for table in content.find_all("table"):
        _make_regular(table)
    for part in content.find_all(["details", "summary"]):
        part.name = "div"
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        table_infer_header=True,
        # A line break in the source is only a space, and must not end a sentence.
        wrap=True,
        wrap_width=None,
        # Addresses would crowd out the words, and a backslash would hide `api_key` from searches and masking.
        strip=["a"],
        escape_underscores=False,
        escape_asterisks=False,
    )
    return without_raised_endings(str(converter.convert_soup(content)).strip())


def _unwrap_if_layout(table: Tag) -> None:
    """Dissolve a table that holds headings, code or tables. A Markdown cell would flatten them."""
    if table.find(["table", "pre", "h1", "h2", "h3"]):
        parts = table.find_all(["thead", "tbody", "tfoot", "tr", "th", "td"])
        for part in [*(part for part in parts if part.find_parent("table") is table), table]:
            part.name = "div"


def _make_regular(table: Tag) -> None:
    """Move a caption before its table, and copy a cell into each row that it spans. Markdown has neither."""
    for part in table.find_all(["caption", "colgroup"]):
        part.name = "p"
        table.insert_before(part)
    above: dict[int, tuple[Tag, int]] = {}  # by column: a cell, and the last row that it covers
    for number, row in enumerate(table.find_all("tr")):
        own, column = deque(row.find_all(["td", "th"], recursive=False)), 0
        for stray in row.find_all(string=re.compile(r"^\s*$"), recursive=False):
            stray.extract()
        while True:
            if column in above and above[column][1] >= number:
                cell = copy(above[column][0])
            elif own:
                cell = own.popleft()
                above[column] = cell, number + _span(cell, "rowspan") - 1
            else:
                break
            row.append(cell)
            column += _span(cell, "colspan")


def _span(cell: Tag, name: str) -> int:
    span = str(cell.get(name, ""))
    return min(int(span), _WIDEST_SPAN) if re.fullmatch("[1-9][0-9]{0,3}", span) else 1


def _follows_digit(element: Tag) -> bool:
    return bool(element.previous_sibling and element.previous_sibling.get_text()[-1:].isdigit())


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: Any) -> str:
        if "_inline" in parent_tags:  # in a cell or a heading
            return text
        return "\n".join(map(escaped, text.split("\n")))

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " " + " ".join(text.split()).replace("|", r"\|") + " |" * _span(el, "colspan")

    convert_th = convert_td

    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        # Or 10⁶ would read 106, and 2ⁿ 2n.
        is_power = re.match(r"[-−+]?\d", text) or (_follows_digit(el) and text[:1].isalpha())
        return f"^{text}" if is_power else text

    def convert_sub(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"_{text}" if _follows_digit(el) else text

    def convert_input(self, el: Tag, text: str, parent_tags: Any) -> str:
        kind = str(el.get("type") or "text").lower()
        if kind in ("checkbox", "radio"):
            # A box with nothing to say beside it opens a menu.
            is_labelled = el.parent and (el.parent.get_text().strip() or el.parent.name in ("td", "p"))
            return box(is_ticked=el.has_attr("checked")) if is_labelled else ""
        return str(el.get("value") or "") if kind in _TYPED_INPUTS else ""

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " ".join(str(el.get("alt") or "").split())

    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        classes = " ".join(" ".join(tag.get_attribute_list("class")) for tag in (el, el.code) if tag)
        language = re.search(r"\blang(?:uage)?-([\w+#-]+)", classes)
        code = el.get_text().strip("\n")
        return f"\n\n{fenced(code, language[1] if language else '')}\n\n" if code.strip() else ""


def _formula_of(element: Tag) -> str:
    """Return the TeX that a formula was made from, if the page has it, or else a line such as `(-b)/(2a)`."""
    if element.name == "math":
        source = element.find("annotation", encoding="application/x-tex")
        if tex := str(element.get("alttext") or (source.get_text() if source else "")).strip():
            return tex
    children = [child for child in element.find_all(recursive=False) if "annotation" not in child.name]
    if not children:
        return element.get_text().strip()
    first, *rest = texts = list(map(_formula_of, children))
    if signs := _MATHML.get(element.name):
        return grouped(first) + "".join(sign + grouped(it) for sign, it in zip(signs, rest, strict=False))
    if element.name == "mroot":
        return f"^{grouped(''.join(rest))}√{grouped(first)}"
    text = sign.join(texts) if (sign := _MATHML_SEPARATORS.get(element.name, "")) else joined_terms(texts)
    return f"√{grouped(text)}" if element.name == "msqrt" else text


def joined_terms(texts: list[str]) -> str:
    """Keep a fraction or a power apart from its neighbours, or 1½ would read 11/2."""
    pieces = texts[:1]
    for before, text in pairwise(texts):
        is_apart = re.search("[/^_√]", before) or "/" in text
        would_touch = re.match(r"[\w)]", before[-1:]) and re.match(r"[\w(√∑∏∫]", text)
        pieces.append(f" {text}" if is_apart and would_touch else text)
    return "".join(pieces)


def grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|[^\W\d]+|.|\([^()]*\)", text) else f"({text})"
