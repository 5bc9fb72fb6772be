"""From web pages to Markdown, and from Word documents by way of HTML."""

from __future__ import annotations

import io
import re
import zipfile
from collections import deque
from copy import copy
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from uams_hybrid.documents.convert import ENCRYPTED, Converted, decoded, escaped, fenced, is_monospaced
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.privacy.spans import remark_on_private, without_private

UNPACKED_BYTES = 100 * 2**20  # of the parts of a DOCX, its pictures aside

_NO_CONTENT = (
    "script, style, noscript, template, svg, iframe, object, nav, select, button, title, "
    "[role=navigation], [role=search], [hidden]:not([role=tabpanel]), body > footer, body > aside"
)
_PERMALINKS = ("", "#", "¶", "§", "🔗")
_WIDEST_SPAN = 200
_HEADING = re.compile("^h[1-6]$")
_CODE_STYLES = ("Code", "Source Code", "HTML Preformatted", "Preformatted Text")
_WORD_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "p[style-name^='List Bullet'] => ul > li:fresh",
        "p[style-name^='List Number'] => ol > li:fresh",
        "p[style-name^='toc '] => !",
        *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE_STYLES),
    ]
)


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
    for element in page.select(_NO_CONTENT):
        element.extract()
    mains = page.select("main, [role=main]")
    return Converted(_to_markdown(mains[0] if len(mains) == 1 else page), title, None, remarks)


def read_docx(data: bytes) -> Converted:
    import mammoth  # a web page need not wait for it

    _check_archive(data)
    converted = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map=_WORD_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        transform_document=mammoth.transforms.paragraph(_marked_if_code),
        convert_image=mammoth.images.img_element(lambda image: {}),  # only its description is kept
    )
    page = BeautifulSoup(converted.value, "lxml")
    title = page.select_one("h1.title")
    return Converted(_to_markdown(page), " ".join(title.get_text().split()) if title else None)


def _to_markdown(content: Tag) -> str:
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
        # Addresses would crowd out the words, and a backslash would hide `api_key` from searches and masking.
        strip=["a"],
        escape_underscores=False,
        escape_asterisks=False,
    )
    return str(converter.convert_soup(content))


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("word/") for part in parts):
        raise InvalidInputError("it is an archive or another Office format; convert it to DOCX or PDF")
    if any(part.flag_bits & 1 for part in parts):
        raise InvalidInputError(ENCRYPTED)
    # `zipfile` never unpacks more than a part declares.
    if sum(part.file_size for part in parts if "/media/" not in part.filename) > UNPACKED_BYTES:
        raise InvalidInputError(f"it unpacks to over {UNPACKED_BYTES >> 20} MB; split it")


def _marked_if_code(paragraph: Any) -> Any:
    """Give a monospaced paragraph the style of code. Most people mark code only by its font."""
    from mammoth import documents, transforms

    runs = transforms.get_descendants_of_type(paragraph, documents.Run)
    is_plain = paragraph.style_name in (None, "Normal") and not paragraph.numbering
    if runs and is_plain and all(is_monospaced(run.font or "") for run in runs):
        return paragraph.copy(style_name=_CODE_STYLES[0])
    return paragraph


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


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: Any) -> str:
        if "_inline" in parent_tags:  # in a cell or a heading
            return text
        return "\n".join(map(escaped, text.split("\n")))

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " " + " ".join(text.split()).replace("|", r"\|") + " |" * _span(el, "colspan")

    convert_th = convert_td

    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"^{text}" if re.match(r"[-−+]?\d", text) else text  # or 10⁶ would read 106

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " ".join(str(el.get("alt") or "").split())

    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        classes = " ".join(" ".join(tag.get_attribute_list("class")) for tag in (el, el.code) if tag)
        language = re.search(r"\blang(?:uage)?-([\w+#-]+)", classes)
        code = el.get_text().strip("\n")
        return f"\n\n{fenced(code, language[1] if language else '')}\n\n" if code.strip() else ""
