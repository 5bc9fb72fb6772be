"""Decoding the bytes of a file that any editor may have saved, and encoding an edit of it again."""

from __future__ import annotations

import codecs
import re
import unicodedata
from typing import Literal

from uams_hybrid.errors import InvalidInputError

# Each byte order mark, with the codec that reads past it and the one that writes in its byte order.
_MARKS = {
    codecs.BOM_UTF8: ("utf-8-sig", "utf-8"),
    codecs.BOM_UTF32_LE: ("utf-32", "utf-32-le"),
    codecs.BOM_UTF32_BE: ("utf-32", "utf-32-be"),
    codecs.BOM_UTF16_LE: ("utf-16", "utf-16-le"),
    codecs.BOM_UTF16_BE: ("utf-16", "utf-16-be"),
}
# The code pages that editors still save in. A few words fit many of them about equally, so those of
# Chinese and English, which most of our users write, count for more.
_CODE_PAGE_WEIGHTS = {
    **dict.fromkeys(("cp1252", "gb18030", "big5hkscs"), 3),
    **dict.fromkeys(("cp932", "euc_jis_2004", "cp949", "cp874", "koi8-r"), 1),
    **dict.fromkeys(("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"), 1),
}
_NO_EVIDENCE = 0.02  # a score that stray symbols reach by chance; below it, text is taken for Western
_SAMPLE_BYTES = 20_000


def decode(data: bytes) -> tuple[str, str | None]:
    """Return the text, and a remark if its encoding had to be guessed."""
    encoding, remark = _encoding_of(data)
    return data.decode(encoding, "replace"), remark


def decode_exactly(data: bytes) -> tuple[str, str]:
    """Return text to edit and save with `encode_like`, and its encoding. Stray bytes become surrogates."""
    encoding, _ = _encoding_of(data)
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    return data.decode(encoding, "replace" if is_wide else "surrogateescape"), encoding


def encode_like(text: str, *originals: bytes) -> bytes:
    """Encode `text`, an edit or a merge of `originals`, as the first of them is encoded.

    A code page is only ever a guess, so text that came from one is never converted: its lines get their old
    bytes back. Raises `InvalidInputError` if the rest of `text` cannot be stored beside them.
    """
    guessed: dict[str, bytes] = {}
    certain: set[str] = set()
    code_page = ""
    for data in originals:
        old, encoding = decode_exactly(data)
        if encoding.startswith("utf"):
            certain.update(line for line in re.split("[\r\n]", old) if not line.isascii())
        else:
            code_page = code_page or encoding
            guessed |= {line.decode(encoding, "surrogateescape"): line for line in data.splitlines()}
    lines = re.split("([\r\n])", text)
    if code_page and not certain:
        return _in_code_page(lines, guessed, code_page)
    if any(line in guessed and line not in certain and not line.isascii() for line in lines):
        raise _cannot_mix(code_page)
    mark = _mark_of(originals[0])
    encoding = _MARKS[mark][1] if mark else _encoding_of(originals[0])[0]
    return mark + text.encode(encoding if encoding.startswith("utf") else "utf-8", "surrogateescape")


def encode_derived(text: str, *originals: bytes) -> bytes:
    """Encode text taken from `originals` as UTF-8, unless that would convert it from a guessed code page."""
    if all(_encoding_of(data)[0].startswith("utf") for data in originals):
        return text.encode(errors="surrogateescape")
    return encode_like(text, *originals)


def clean_text(text: str) -> str:
    """Return `text` as it is stored: NFC, LF line ends, and encodable as UTF-8."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # JSON escapes and undecodable arguments can both carry half of a surrogate pair.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return normalized("NFC", whole)


def is_binary(text: str) -> bool:
    """Tell the decoded bytes of another kind of file from a text with a few stray zeros."""
    return text.count("\0") > 1 + len(text) // 100


def without_codes(text: str) -> str:
    """Drop stray zeros and a terminal's colours, which would hide a word from searches and from masking."""
    return re.sub(r"\0|\x1b\[[0-9;?]{0,40}[A-Za-z]", "", text) if "\0" in text or "\x1b" in text else text


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize in linear time. Python sorts a run of marks in quadratic time, so endless ones are cut."""
    if len(text) < 1000 or text.isascii():
        return unicodedata.normalize(form, text)
    # Marks are no word characters, though two half-width kana become marks.
    pieces = re.split(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})", text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def _mark_of(data: bytes) -> bytes:
    return next(filter(data.startswith, _MARKS), b"")


def _encoding_of(data: bytes) -> tuple[str, str | None]:
    if mark := _mark_of(data):
        return _MARKS[mark][0], None
    if b"\0" in (start := data[:400]) and len(data) % 2 == 0 and (encoding := _unmarked_utf16(start)):
        return encoding, None
    try:
        data.decode()
        return "utf-8", None
    except UnicodeDecodeError:
        patched = data.decode(errors="replace")
    # chardet would rule out UTF-8 over one torn character.
    if sum(not character.isascii() for character in patched) > 3 * patched.count("\ufffd"):
        return "utf-8", "holds a few bytes that are not UTF-8"
    encoding = _code_page_of(data)
    return encoding, f"is not UTF-8 and was read as {encoding}"


def _unmarked_utf16(start: bytes) -> str | None:
    """Tell UTF-16 without a mark, which can be valid UTF-8, from other text with stray zeros."""
    # A zero is half of each ASCII character, so they all stand on one side.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    encoding = "utf-16-be" if even > odd else "utf-16-le"
    if abs(even - odd) <= max(len(start) // 16, 2):
        return None
    # The sample may end in half a character.
    text = start.decode(encoding, "replace").removesuffix("\ufffd")
    if re.search(r"[\0-\x08\x0e-\x19\ufffd]", text) or re.match(rb"[\t\r -~]{3,}\n", start):
        return None  # it is no text when read so, or its first line is whole in single bytes
    # Any two letters make a Chinese character, so bytes that read well as they are need far more zeros.
    reads_well = not re.search(r"[\x01-\x08\x0e-\x19\ufffd]", start.decode(errors="replace")[:-1])
    return None if reads_well and 3 * max(even, odd) < 2 * len(text) else encoding


def _code_page_of(data: bytes) -> str:
    import chardet

    # ASCII words would drown a short text, and adding front matter could then change the guess.
    # A single byte, such as "à" or "§", is a word in nearly every code page.
    words = b" ".join(word for word in data.split() if len(word) > 1 and not word.isascii())
    ranked = chardet.detect_all(
        words + b" ",
        ignore_threshold=True,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_CODE_PAGE_WEIGHTS,
        compat_names=False,
    )
    scores = {
        name: one["confidence"] * _CODE_PAGE_WEIGHTS.get(name, 0)
        for one in ranked
        if (name := one["encoding"])
    }
    scores["cp1252"] = max(scores.get("cp1252", 0), _NO_EVIDENCE)
    return max(scores, key=scores.__getitem__)


def _in_code_page(lines: list[str], old_lines: dict[str, bytes], code_page: str) -> bytes:
    try:
        data = b"".join(old_lines.get(line) or line.encode(code_page, "surrogateescape") for line in lines)
    except UnicodeEncodeError as error:
        raise _cannot_mix(code_page) from error
    text = "".join(lines)
    has_new_characters = not "".join(set(text).difference(*old_lines)).isascii()
    if has_new_characters and decode_exactly(data)[0] != text:
        raise _cannot_mix(code_page)
    return data


def _cannot_mix(code_page: str) -> InvalidInputError:
    return InvalidInputError(
        f"the file is not UTF-8 (it seems to be {code_page}), and the new text does not fit that "
        "encoding; save the file as UTF-8 in an editor, then try again"
    )
