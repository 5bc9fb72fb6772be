"""From a Word document to Markdown, by way of HTML."""

from __future__ import annotations

import io
import zipfile
from typing import Any

import mammoth
from bs4 import BeautifulSoup
from mammoth import documents, transforms

from uams_hybrid.documents import sources
from uams_hybrid.documents.convert import Converted, is_monospaced
from uams_hybrid.documents.html import to_markdown
from uams_hybrid.errors import InvalidInputError

_CODE_STYLES = ("Code", "Source Code", "HTML Preformatted", "Preformatted Text")
_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "p[style-name^='List Bullet'] => ul > li:fresh",
        "p[style-name^='List Number'] => ol > li:fresh",
        "p[style-name^='toc '] => !",
        *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE_STYLES),
    ]
)


def read_docx(data: bytes) -> Converted:
    _require_harmless(data)
    converted = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map=_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        transform_document=transforms.paragraph(_marked_if_code),
        convert_image=mammoth.images.img_element(lambda image: {}),  # only its description is kept
    )
    page = BeautifulSoup(converted.value, "lxml")
    title = page.select_one("h1.title")
    return Converted(to_markdown(page), " ".join(title.get_text().split()) if title else None)


def _require_harmless(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("word/") for part in parts):
        raise InvalidInputError("it is an archive or another Office format; convert it to DOCX or PDF")
    if any(part.flag_bits & 1 for part in parts):
        raise InvalidInputError("it is encrypted; save a copy without the password, and add that")
    # `zipfile` never unpacks more than a part declares.
    if sum(part.file_size for part in parts if "/media/" not in part.filename) > sources.UNPACKED_BYTES:
        raise InvalidInputError(
            f"it unpacks to over {sources.in_megabytes(sources.UNPACKED_BYTES)}; split it"
        )


def _marked_if_code(paragraph: Any) -> Any:
    """Most people mark code by its font, not by a style."""
    runs = transforms.get_descendants_of_type(paragraph, documents.Run)
    is_plain = paragraph.style_name in (None, "Normal") and not paragraph.numbering
    if runs and is_plain and all(is_monospaced(run.font or "") for run in runs):
        return paragraph.copy(style_name=_CODE_STYLES[0])
    return paragraph
