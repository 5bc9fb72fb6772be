"""Secrets that only the heading above them shows: that of a section, or of a column."""

import re
from collections.abc import Iterator

from uams_hybrid.text.credentials.labels import label_hints, labelled
from uams_hybrid.text.credentials.logins import in_logins
from uams_hybrid.text.credentials.values import (
    Credential,
    is_random,
    is_scrambled,
    looks_like_password,
    lowered,
)

_BARE_LINE = r"[\r\n]++([!-~]{1,200})\r?$"
# A substring that must be there, and a pattern of the heading and the value.
_HEADINGS = (
    ("# ", rf"(?m)^#++ ([^\r\n]{{1,100}}){_BARE_LINE}"),
    ("\ntitle: ", rf'(?m)^title: "?([^\r\n"]{{1,100}})"?\r?\n(?:[^\n]{{0,500}}+\n){{0,30}}?---{_BARE_LINE}'),
)
# "Reset password" heads a guide or a bug, where "Database password" heads a secret.
_ACTION = (
    r"(?i)\b(?:(?:re)?set(?:ting)?|forgot(?:ten)?|chang(?:e|ed|ing)|enter|generate|rotate|update)\b"
    r"|修改|更改|重置|重設|[设設配]置|忘[记記]|找回|[输輸]入|生成"
)
_NO_VALUE = (
    r"!?\[.*[\])]|<.*>|\(.*\)|\*\*.*\*\*|```.*|#[a-z][a-z\d/_-]*|.*:"  # markup
    r"|`?[\w./-]*/[\w-]+\.\w+`?|[A-Z]+-\d+|\d+[/.]\d+[/.]\d+"  # a file, a ticket or a date
)
# How the heading of such a column ends: "DB password", 登录密码.
_SECRET_COLUMNS = (
    *("password", "passwd", "pwd", "api key", "secret key", "access token", "api token"),
    *("密码", "密碼", "口令", "密钥", "密鑰", "金鑰"),
)
_MOST_COLUMNS = 50


def under_headings(text: str, lower: str) -> Iterator[Credential]:
    """Find bare values that only the heading or title above them shows to be secrets."""
    matches = (match for hint, pattern in _HEADINGS if hint in lower for match in re.finditer(pattern, text))
    for match in matches:
        heading, value = match.groups()
        is_name = not (is_scrambled(value) or is_random(value) or value.islower())  # "Overview"
        if is_name or heading == value or not _may_label(heading, value):
            continue
        line = f"{heading}: {value}"
        shift = match.end(2) - len(line)
        small = lowered(line)
        for kind, start, end in (
            *in_logins(line, small, has_label=False),
            *labelled(line, label_hints(small)),
        ):
            if start + shift >= match.start(2):
                yield Credential(kind, start + shift, end + shift)


def in_tables(text: str, lower: str) -> Iterator[Credential]:
    """Find the cells of a Markdown table that only their column's heading shows to be secrets."""
    if "|" not in text or not any(map(lower.__contains__, _SECRET_COLUMNS)):
        return
    columns: dict[int, str] = {}
    above: list[str] = []
    start = 0
    for line in text.split("\n"):
        cells = line.split("|")
        if len(cells) == 1:
            columns = {}
        elif not line.strip("|-: \r"):
            headings = (cell.strip(" *\r").lower() for cell in above[:_MOST_COLUMNS])
            columns = {at: name[-100:] for at, name in enumerate(headings) if name.endswith(_SECRET_COLUMNS)}
        for at, heading in columns.items():
            value = cells[at].strip(" `\r") if at < len(cells) else ""
            if looks_like_password(value) and _may_label(heading, value):
                first = start + sum(map(len, cells[:at])) + at + cells[at].index(value)
                yield Credential("password", first, first + len(value))
        above, start = cells, start + len(line) + 1


def _may_label(heading: str, value: str) -> bool:
    """Tell whether a heading can be the label of a secret, and `value` that secret."""
    return not re.fullmatch(_NO_VALUE, value[:200]) and (is_random(value) or not re.search(_ACTION, heading))
