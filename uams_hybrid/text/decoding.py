"""Text from the bytes of a file that any editor may have saved."""

from __future__ import annotations

import codecs
import re
import unicodedata
from typing import Literal

# Python's own "utf-16" reads both byte orders, but writes only the machine's.
_MARKED_BIG_ENDIAN = "utf_16_be_sig"
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, _MARKED_BIG_ENDIAN),
)
_SAMPLE_BYTES = 400

# Most byte strings are valid in both Chinese encodings, but only the right one gives everyday
# characters: those whose two bytes fall in these ranges (punctuation, then the first level of Han).
_EVERYDAY = {
    "gb18030": lambda lead, trail: (0xA1 <= lead <= 0xA3 or 0xB0 <= lead <= 0xD7) and trail >= 0xA1,
    "big5": lambda lead, trail: 0xA1 <= lead <= 0xC6,
}


def _marked_big_endian(name: str) -> codecs.CodecInfo | None:
    if name != _MARKED_BIG_ENDIAN:
        return None
    return codecs.CodecInfo(
        lambda text, errors="strict": codecs.utf_16_be_encode(f"\ufeff{text}", errors),
        lambda data, errors="strict": codecs.utf_16_decode(data, errors, True),
        name=name,
    )


codecs.register(_marked_big_endian)


def clean_text(text: str) -> str:
    """Return `text` as it is stored: NFC, LF line ends, and encodable as UTF-8."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # JSON escapes and undecodable arguments can both carry half of a surrogate pair.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return normalized("NFC", whole)


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize in linear time. Python sorts a run of marks in quadratic time, so endless ones are cut."""
    if len(text) < 1000 or text.isascii():
        return unicodedata.normalize(form, text)
    # Marks are no word characters, though two half-width kana become marks.
    pieces = re.split(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})", text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def decode(data: bytes) -> tuple[str, str | None]:
    """Return the text, and a remark if its encoding had to be guessed."""
    encoding, remark = _encoding_of(data)
    return _decoded(data, encoding, "replace"), remark


def decode_exactly(data: bytes) -> tuple[str, str]:
    """Return text to edit, and the encoding that with "surrogateescape" saves the rest of it unharmed."""
    encoding, _ = _encoding_of(data)
    is_unicode = encoding.startswith("utf")
    errors = "replace" if is_unicode and not encoding.startswith("utf-8") else "surrogateescape"
    # A legacy code page may lack the characters that an edit brings.
    return _decoded(data, encoding, errors), encoding if is_unicode else "utf-8"


def _decoded(data: bytes, encoding: str, errors: str) -> str:
    if encoding != "cp1252":
        return data.decode(encoding, errors)
    # As Windows reads its five unassigned bytes. Left as bytes, they would spoil a file saved as UTF-8.
    controls = {0xDC00 + byte: byte for byte in b"\x81\x8d\x8f\x90\x9d"}
    return data.decode(encoding, "surrogateescape").translate(controls)


def _encoding_of(data: bytes) -> tuple[str, str | None]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding, None
    # With no mark, UTF-16 shows by the zero that is half of each ASCII character.
    if b"\0" in (sample := data[:_SAMPLE_BYTES]) and len(data) % 2 == 0:
        even, odd = sample[0::2].count(0), sample[1::2].count(0)
        if abs(even - odd) > max(len(sample) // 16, 2):
            return ("utf-16-be" if even > odd else "utf-16-le"), None
    try:
        data.decode()
        return "utf-8", None
    except UnicodeDecodeError:
        patched = data.decode(errors="replace")
    if sum(not character.isascii() for character in patched) > 3 * patched.count("\ufffd"):
        return "utf-8", "holds a few bytes that are not UTF-8"
    share, encoding = max((_everyday_share(data, encoding), encoding) for encoding in _EVERYDAY)
    if share < 0.5:
        encoding = "cp1252"
    return encoding, f"is not UTF-8 and was read as {encoding}"


def _everyday_share(data: bytes, encoding: str) -> float:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return 0.0
    codes = [character.encode(encoding) for character in text[:4000] if not character.isascii()]
    return sum(_EVERYDAY[encoding](code[0], code[1]) for code in codes) / max(len(codes), 1)
