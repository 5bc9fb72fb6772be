"""From Word documents to Markdown, by way of HTML. What mammoth would drop is first made plain text."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import mammoth
from bs4 import BeautifulSoup
from lxml import etree
from mammoth import documents, transforms

from uams_hybrid.documents.convert import ENCRYPTED, Converted, is_monospaced
from uams_hybrid.documents.formulas import from_word
from uams_hybrid.documents.html import to_markdown
from uams_hybrid.documents.symbols import as_drawn
from uams_hybrid.documents.word_numbers import Numbering, setting
from uams_hybrid.errors import InvalidInputError

UNPACKED_BYTES = 100 * 2**20  # of the parts of a DOCX, its pictures aside

_CODE_STYLES = ("Code", "Source Code", "HTML Preformatted", "Preformatted Text")
_WORD_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "p[style-name^='List Bullet'] => ul > li:fresh",
        "p[style-name^='List Number'] => ol > li:fresh",
        "p[style-name^='toc '] => !",
        "comment-reference => sup",
        *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE_STYLES),
    ]
)
_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes|comments)\.xml")
# A paragraph's number stands between two noncharacters, until it replaces the one that Markdown gave it.
_NUMBER = re.compile("(?:(?<!\\S)(\\d{1,9}\\.|-) )?\ufdd0([^\ufdd0\ufdd1]*)\ufdd1")
_LEFT_OUT = {
    "pictures": "//*[local-name() = 'blip' or local-name() = 'imagedata']",
    "charts": "//*[local-name() = 'chart']",
    "SmartArt diagrams": "//*[local-name() = 'relIds']",
    "embedded files": "//*[local-name() = 'OLEObject' or local-name() = 'altChunk']",
}


def read_docx(data: bytes) -> Converted:
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(plain := io.BytesIO(), "w") as copy:
        _check(archive)
        names = dict.fromkeys(name for name in archive.namelist() if "/media/" not in name)
        parts = {name: _part(archive, name) for name in names if _TEXT_PART.fullmatch(name)}
        numbering = Numbering(_part(archive, "word/numbering.xml"), _part(archive, "word/styles.xml"))
        lost = list(_losses(archive, list(parts.values())))
        for name in names:
            copy.writestr(name, _spelled_out(parts[name], numbering) if name in parts else archive.read(name))
    converted = mammoth.convert_to_html(
        plain,
        style_map=_WORD_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        transform_document=transforms.paragraph(_marked_if_code),
        convert_image=mammoth.images.img_element(lambda image: {}),  # only its description is kept
    )
    lost += _unknown_with_text(converted.messages, list(parts.values()))
    remarks = (f"these were left out: {', '.join(lost)}",) if lost else ()
    page = BeautifulSoup(converted.value, "lxml")
    for way_back in page.select("a[href*='note-ref-'], a[href*='comment-ref-']"):
        way_back.extract()
    title = page.select_one("h1.title")
    named = " ".join(_NUMBER.sub(r"\2 ", title.get_text()).split()) if title else None
    return Converted(_NUMBER.sub(_as_numbered, to_markdown(page)), named, None, remarks)


def _check(archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    if not any(part.filename.startswith("word/") for part in parts):
        raise InvalidInputError("it is an archive or another Office format; convert it to DOCX or PDF")
    if any(part.flag_bits & 1 for part in parts):
        raise InvalidInputError(ENCRYPTED)
    # `zipfile` never unpacks more than a part declares.
    if sum(part.file_size for part in parts if "/media/" not in part.filename) > UNPACKED_BYTES:
        raise InvalidInputError(f"it unpacks to over {UNPACKED_BYTES >> 20} MB; split it")


def _part(archive: zipfile.ZipFile, name: str) -> Any:
    xml = archive.read(name) if name in archive.NameToInfo else b"<none/>"
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _losses(archive: zipfile.ZipFile, parts: list[Any]) -> Iterator[str]:
    yield from (what for what, path in _LEFT_OUT.items() if any(part.xpath(path) for part in parts))
    if any(_is_hidden(run) for part in parts for run in part.iter("{*}r")):
        yield "hidden text"
    margins = (name for name in archive.namelist() if re.fullmatch(r"word/(?:head|foot)er\d*\.xml", name))
    if any(
        (run.text or "").strip(" -/0123456789")
        for name in margins
        for run in _part(archive, name).iter("{*}t")
    ):
        yield "headers and footers"


def _unknown_with_text(messages: list[Any], parts: list[Any]) -> Iterator[str]:
    for message in (it.message for it in messages if "element was ignored" in it.message):
        name = re.split("[:} ]", message)[-1]
        if any(it.find(".//{*}t") is not None for part in parts for it in part.iter(f"{{*}}{name}")):
            yield f"the text in <{name}>"


def _spelled_out(part: Any, numbering: Numbering) -> bytes:
    """Write numbers, formulas and chosen values into the text."""
    word = f"{{{etree.QName(part).namespace}}}"

    def run(text: str) -> Any:
        made = etree.Element(f"{word}r")
        etree.SubElement(made, f"{word}t").text = text
        return made

    for one in list(part.iter(f"{word}r")):
        _as_shown(one, word)
    for hint in part.iterfind(".//{*}sdtPr/{*}showingPlcHdr/../../{*}sdtContent//{*}t"):
        hint.text = ""  # "Click here to enter text"
    for formula in [*part.iter("{*}oMathPara"), *part.iter("{*}oMath")]:
        if formula.getroottree().getroot() is part and formula.getparent() is not None:
            formula.getparent().replace(formula, run(from_word(formula)))
    for choice in list(part.iter("{*}ddList")):
        entries = [setting(entry, ".") for entry in choice.iter("{*}listEntry")]
        at = int(setting(choice, "result") or 0)
        next(choice.iterancestors("{*}r")).addprevious(run("".join(filter(None, entries[at : at + 1]))))
    # mammoth passes over these elements with all the text that they hold.
    etree.strip_elements(part, f"{word}rt", f"{word}rubyPr")
    etree.strip_tags(
        part, *(word + name for name in ("fldSimple", "customXml", "dir", "bdo", "ruby", "rubyBase"))
    )
    for paragraph in part.iter(f"{word}p"):
        # A text box is there twice, and mammoth reads the second.
        is_copy = next(paragraph.iterancestors("{*}Choice"), None) is not None
        if not is_copy and (label := numbering.next_label(paragraph)):
            paragraph.insert(1, run(f"\ufdd0{label}\ufdd1"))
    return bytes(etree.tostring(part, encoding="utf-8"))


def _as_shown(run: Any, word: str) -> None:
    """Put a run's rarer formats in terms that mammoth knows, or 10⁴ would read 104, and μg mg."""
    font, is_hidden = setting(run, "rPr/rFonts", "ascii") or "", _is_hidden(run)
    for child in run.iter(f"{word}t", f"{word}cr", f"{word}ptab", f"{word}dstrike", f"{word}position"):
        if child.getparent() is run and child.tag == f"{word}t":
            child.text = "" if is_hidden else as_drawn(child.text or "", font)
        elif child.tag == f"{word}dstrike":
            child.tag = f"{word}strike"
        elif child.tag in (f"{word}cr", f"{word}ptab"):
            child.tag = f"{word}tab"
        elif re.fullmatch(r"[4-9]|\d\d", child.get(f"{word}val", "")):  # half points above the line
            child.tag = f"{word}vertAlign"
            child.set(f"{word}val", "superscript")


def _is_hidden(run: Any) -> bool:
    has_text = run.find("{*}rPr/{*}vanish") is not None and bool(run.findtext("{*}t", "").strip())
    return has_text and setting(run, "rPr/vanish") not in ("0", "false", "off")


def _as_numbered(found: re.Match[str]) -> str:
    is_item, label = found.groups()
    return f"- {label} " if is_item and not re.fullmatch(r"\d+[.)]", label) else f"{label} "


def _marked_if_code(paragraph: Any) -> Any:
    """Give a monospaced paragraph the style of code. Most people mark code only by its font."""
    runs = transforms.get_descendants_of_type(paragraph, documents.Run)
    is_plain = paragraph.style_name in (None, "Normal") and not paragraph.numbering
    if runs and is_plain and all(is_monospaced(run.font or "") for run in runs):
        return paragraph.copy(style_name=_CODE_STYLES[0])
    return paragraph
