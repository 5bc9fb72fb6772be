"""Symbol and Wingdings draw Greek letters and boxes for codes that mean something else, or nothing."""

import re

from mammoth.docx.dingbats import dingbats

_FONT = re.compile(r"(?:^|\+)(Symbol|Webdings|Wingdings)(?![a-z]) ?([23])?")


def as_drawn(text: str, font: str, *, is_decoded: bool = False) -> str:
    """Return what `text` shows in `font`. If it `is_decoded`, a letter in Symbol is the one that is meant."""
    if not (found := _FONT.search(font)):
        return text
    name = " ".join(filter(None, found.groups()))
    codes = "[\uf021-\uf0ff]" if is_decoded and name == "Symbol" else "[!-\xff\uf021-\uf0ff]"
    return re.sub(codes, lambda code: chr(dingbats.get((name, ord(code[0]) & 0xFF), ord(code[0]))), text)
