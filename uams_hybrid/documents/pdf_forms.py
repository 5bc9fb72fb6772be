"""What people enter on a PDF's page: the values of its form, and comments. The page itself draws neither."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pdfminer.pdftypes import PDFStream, resolve1
from pdfminer.psparser import PSLiteral
from pdfminer.utils import decode_text
from pdfplumber.page import Page

from uams_hybrid.documents.convert import box
from uams_hybrid.documents.pdf_text import Character

_HIDDEN = 1 << 1  # a flag of an annotation
_PASSWORD, _PUSH_BUTTON = 1 << 13, 1 << 16  # flags of a field
_DEEPEST = 16


def values(page: Page) -> Iterator[Character]:
    """Yield each field's value, and each text that was typed onto the page, as one character in its place."""
    for annotation in _annotations(page):
        kind, corners = _text(annotation.get("Subtype")), resolve1(annotation.get("Rect"))
        text = _value(annotation) if kind == "Widget" else _text(annotation.get("Contents"))
        if text and kind in ("Widget", "FreeText") and isinstance(corners, list) and len(corners) == 4:
            left, top, right, bottom = _shown_at(page, [float(resolve1(number)) for number in corners])
            yield {"text": text, "x0": left, "top": top, "x1": right, "bottom": bottom, "is_entered": True}


def comments(page: Page) -> Iterator[str]:
    for annotation in _annotations(page):
        is_comment = _text(annotation.get("Subtype")) not in ("Widget", "FreeText", "Link", "Popup")
        if is_comment and (text := _text(annotation.get("Contents"))):
            yield f"Comment: {text}"


def has_attachments(page: Page) -> bool:
    return any(_text(annotation.get("Subtype")) == "FileAttachment" for annotation in _annotations(page))


def _annotations(page: Page) -> Iterator[dict[str, Any]]:
    listed = resolve1(page.page_obj.annots)
    for annotation in map(resolve1, listed if isinstance(listed, list) else ()):
        if isinstance(annotation, dict) and not _flags(annotation.get("F")) & _HIDDEN:
            yield annotation


def _value(widget: dict[str, Any]) -> str:
    field, parent = widget, widget
    for _ in range(_DEEPEST):
        if not isinstance(parent := resolve1(parent.get("Parent")), dict):
            break
        field = parent | field
    if _flags(field.get("Ff")) & (_PASSWORD | _PUSH_BUTTON):
        return ""
    value = _text(field.get("V"))
    if _text(field.get("FT")) == "Btn":
        return box(is_ticked=(_text(widget.get("AS")) or value) not in ("", "Off"))
    # A choice may store a code for the text that it shows.
    options = resolve1(field.get("Opt"))
    pairs = (
        pair for pair in map(resolve1, options if isinstance(options, list) else ()) if isinstance(pair, list)
    )
    return next((_text(pair[-1]) for pair in pairs if pair and _text(pair[0]) == value), value)


def _flags(value: object) -> int:
    return flags if isinstance(flags := resolve1(value), int) else 0


def _text(value: object) -> str:
    value = resolve1(value)
    if isinstance(value, list):
        return ", ".join(_text(item) for item in value if not isinstance(resolve1(item), list))
    if isinstance(value, PSLiteral):
        value = value.name
    elif isinstance(value, PDFStream):
        value = value.get_data()
    if isinstance(value, bytes):
        is_utf8 = value.startswith(b"\xef\xbb\xbf")
        value = value.decode("utf-8-sig", "replace") if is_utf8 else decode_text(value)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _shown_at(page: Page, corners: list[float]) -> tuple[float, float, float, float]:
    """Return where a rectangle of the file is on the page as it is shown, measured from the top left."""
    left, low, right, high = page.page_obj.mediabox
    xs, ys = [x - left for x in corners[0::2]], [high - y for y in corners[1::2]]
    height, width = high - low, right - left
    for _ in range(page.page_obj.rotate // 90):
        xs, ys, height, width = [height - y for y in ys], xs, width, height
    return min(xs) + page.bbox[0], min(ys) + page.bbox[1], max(xs) + page.bbox[0], max(ys) + page.bbox[1]
