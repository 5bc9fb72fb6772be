"""From a web page to Markdown: its content, without what surrounds it on a site."""

from __future__ import annotations

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from uams_hybrid.knowledge.converting import Converted, decoded
from uams_hybrid.knowledge.markup import escaped, fenced

_NO_CONTENT = (
    "script, style, noscript, template, svg, iframe, object, nav, select, button, title, "
    "[role=navigation], [role=search], [hidden]:not([role=tabpanel]), body > footer, body > aside"
)
_PERMALINKS = ("", "#", "¶", "§", "🔗")
_HEADING = re.compile("^h[1-6]$")


def read_html(data: bytes, charset: str | None) -> Converted:
    declared = charset or EncodingDetector.find_declared_encoding(data[:4096], is_html=True)
    text, remarks = decoded(data, declared)
    # Like a browser, and unlike Python's own parser, lxml closes the <p>, <li> and <td> that are left open.
    page = BeautifulSoup(text, "lxml")
    title = " ".join(page.title.get_text().split()) if page.title else None
    for element in page.select(_NO_CONTENT):
        element.extract()
    mains = page.select("main, [role=main]")
    return Converted(to_markdown(mains[0] if len(mains) == 1 else page), title, None, remarks)


def to_markdown(content: Tag) -> str:
    for heading in content.find_all(_HEADING):
        for link in heading.find_all("a"):
            if link.get_text().strip(" \n\u200b") in _PERMALINKS:
                link.extract()
    for table in content.find_all("table"):
        _unwrap_if_layout(table)
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        table_infer_header=True,
        # Addresses would crowd out the words, and a backslash would hide `api_key` from searches and masking.
        strip=["a"],
        escape_underscores=False,
        escape_asterisks=False,
    )
    return str(converter.convert_soup(content))


def _unwrap_if_layout(table: Tag) -> None:
    """A cell of a Markdown table is one line, which would flatten the headings, code or tables in it."""
    if table.find(["table", "pre", "h1", "h2", "h3"]):
        parts = table.find_all(["thead", "tbody", "tfoot", "tr", "th", "td"])
        for part in [*(part for part in parts if part.find_parent("table") is table), table]:
            part.name = "div"


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: Any) -> str:
        if "_inline" in parent_tags:  # in a cell or a heading
            return text
        return "\n".join(map(escaped, text.split("\n")))

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        span = str(el.get("colspan", ""))
        columns = min(int(span), 50) if re.fullmatch("[1-9][0-9]{0,3}", span) else 1
        return " " + " ".join(text.split()).replace("|", r"\|") + " |" * columns

    convert_th = convert_td

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " ".join(str(el.get("alt") or "").split())

    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        classes = " ".join(" ".join(tag.get_attribute_list("class")) for tag in (el, el.code) if tag)
        language = re.search(r"\blang(?:uage)?-([\w+#-]+)", classes)
        code = el.get_text().strip("\n")
        return f"\n\n{fenced(code, language[1] if language else '')}\n\n" if code.strip() else ""
