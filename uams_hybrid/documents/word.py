"""From Word documents to Markdown, by way of HTML. What mammoth would drop is first made plain text."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import mammoth
from bs4 import BeautifulSoup
from lxml import etree
from mammoth import documents, transforms

from uams_hybrid.documents.html import grouped, joined_terms, to_markdown
from uams_hybrid.documents.markup import ENCRYPTED, Converted, as_drawn, is_monospaced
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

_ROMAN = (
    ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"),
    ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"),
)
_CHINESE = ("", *"一二三四五六七八九")
_DEEPEST = 10
# Each element of a formula, with the sign before each of its parts.
_FORMULA_SIGNS = {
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
_FORMULA_SEPARATORS = {"oMathPara": "; ", "eqArr": "; ", "m": "; ", "mr": ", "}


def read_docx(data: bytes) -> Converted:
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(plain := io.BytesIO(), "w") as copy:
        _check(archive)
        names = dict.fromkeys(name for name in archive.namelist() if "/media/" not in name)
        parts = {name: _part(archive, name) for name in names if _TEXT_PART.fullmatch(name)}
        numbering = _Numbering(_part(archive, "word/numbering.xml"), _part(archive, "word/styles.xml"))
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
    texts = (run.text or "" for name in margins for run in _part(archive, name).iter("{*}t"))
    if any(text.strip(" -/0123456789") for text in texts):
        yield "headers and footers"


def _unknown_with_text(messages: list[Any], parts: list[Any]) -> Iterator[str]:
    for message in (it.message for it in messages if "element was ignored" in it.message):
        name = re.split("[:} ]", message)[-1]
        if any(it.find(".//{*}t") is not None for part in parts for it in part.iter(f"{{*}}{name}")):
            yield f"the text in <{name}>"


def _spelled_out(part: Any, numbering: _Numbering) -> bytes:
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
            formula.getparent().replace(formula, run(_formula(formula)))
    for choice in list(part.iter("{*}ddList")):
        entries = [_setting(entry, ".") for entry in choice.iter("{*}listEntry")]
        at = int(_setting(choice, "result") or 0)
        next(choice.iterancestors("{*}r")).addprevious(run("".join(filter(None, entries[at : at + 1]))))
    # mammoth passes over these elements with all the text that they hold.
    etree.strip_elements(part, f"{word}rt", f"{word}rubyPr")
    wrappers = ("fldSimple", "customXml", "dir", "bdo", "ruby", "rubyBase")
    etree.strip_tags(part, *(word + name for name in wrappers))
    for paragraph in part.iter(f"{word}p"):
        # A text box is there twice, and mammoth reads the second.
        is_copy = next(paragraph.iterancestors("{*}Choice"), None) is not None
        if not is_copy and (label := numbering.next_label(paragraph)):
            paragraph.insert(1, run(f"\ufdd0{label}\ufdd1"))
    return bytes(etree.tostring(part, encoding="utf-8"))


def _as_shown(run: Any, word: str) -> None:
    """Put a run's rarer formats in terms that mammoth knows, or 10⁴ would read 104, and μg mg."""
    font, is_hidden = _setting(run, "rPr/rFonts", "ascii") or "", _is_hidden(run)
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
    return has_text and _setting(run, "rPr/vanish") not in ("0", "false", "off")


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


def _setting(element: Any, path: str, name: str = "val") -> str | None:
    """Return an attribute of the element at `path`, in whichever of Word's namespaces."""
    found = element.find(re.sub(r"\w+", r"{*}\g<0>", path)) if element is not None else None
    values = (value for key, value in found.items() if key.endswith(f"}}{name}")) if found is not None else ()
    return next(iter(values), None)


class _Numbering:
    """The numbers that Word shows before paragraphs. A file holds only the rules for counting them."""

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
        if (own := self._lists.get(list_id)) is None or _setting(paragraph, "pPr/rPr/del", "id"):
            return None
        scheme = _setting(own, "abstractNumId")
        overrides, levels = _by(own, "lvlOverride", "ilvl"), _by(self._schemes.get(scheme), "lvl", "ilvl")

        def rule(level: int, name: str) -> str:
            overridden = _setting(overrides.get(str(level)), f"lvl/{name}")
            return overridden or _setting(levels.get(str(level)), name) or ""

        def shown(place: re.Match[str]) -> str:
            level = int(place[1]) - 1
            return _spelled(counts.get(level, int(rule(level, "start") or 1)), rule(level, "numFmt"))

        counts = self._counts[scheme] = {at: n for at, n in self._counts[scheme].items() if at <= depth}
        restart = (list_id, depth) not in self._begun and _setting(overrides.get(str(depth)), "startOverride")
        self._begun.add((list_id, depth))
        counts[depth] = int(restart or (counts[depth] + 1 if depth in counts else rule(depth, "start") or 1))
        if rule(depth, "numFmt") in ("", "bullet", "none"):
            return None
        return re.sub(r"%(\d)", shown, rule(depth, "lvlText")[:100]).strip()

    def _list_of(self, paragraph: Any) -> tuple[str | None, int]:
        """Return a paragraph's list and level, which may come from its style or from a style behind that."""
        holders = [paragraph, self._styles.get(_setting(paragraph, "pPr/pStyle"))]
        while holders[-1] is not None and len(holders) < _DEEPEST:
            holders.append(self._styles.get(_setting(holders[-1], "basedOn")))
        list_id, depth = (
            next(filter(None, (_setting(holder, f"pPr/numPr/{name}") for holder in holders)), None)
            for name in ("numId", "ilvl")
        )
        return list_id, int(depth or 0)


def _by(parent: Any, tag: str, key: str) -> dict[str | None, Any]:
    return {_setting(it, ".", key): it for it in parent.iterfind(f"{{*}}{tag}")} if parent is not None else {}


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


def _formula(element: Any) -> str:
    """Spell a formula out on one line."""
    name = str(element.tag).rpartition("}")[2]
    if name in ("t", "del"):
        return (element.text or "") * (name == "t")
    if signs := _FORMULA_SIGNS.get(name):
        parts = {part: "".join(map(_formula, element.iterfind(f"{{*}}{part}"))) for part in signs}
        lead = (_setting(element, "naryPr/chr") or "∫") * (name == "nary")
        return lead + "".join(sign + grouped(parts[part]) for part, sign in signs.items() if parts[part])
    texts = list(filter(None, map(_formula, element)))
    if name in ("e", "oMath", "num", "den", "sup", "sub"):
        return joined_terms(texts)
    if name == "d":
        given = (_setting(element, f"dPr/{sign}Chr") for sign in ("beg", "sep", "end"))
        left, middle, right = (usual if it is None else it for it, usual in zip(given, "(|)", strict=True))
        return left + middle.join(texts) + right
    accent = {"acc": _setting(element, "accPr/chr") or "\u0302", "bar": "\u0305"}.get(name)
    return grouped("".join(texts)) + accent if accent else _FORMULA_SEPARATORS.get(name, "").join(texts)
