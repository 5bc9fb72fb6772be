"""Cut a text into pieces that stay true when quoted alone, and join the chosen ones into a line.

A piece is a sentence, a clause or a line of code. It comes with its leads, which must be quoted with it: the
speaker or title, the line that opens its list, a heading such as "Do not", or a clause that limits it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.sentences import Span, masked, sentences, whole_sentences

GAP = "…"
_LONGEST = 600  # characters; what runs on for longer is a log or encoded data

GREETINGS = """
    ah aw aww btw bye cheers congrats congratulations goodbye haha hello hey hi hmm lol oh ok okay omg ooh
    oops please sorry thank thanks well whoa woah woohoo wow yay yeah yep yes yup
    你好 您好 大家好 早上好 晚上好 早安 晚安 再见 谢谢 感谢 多谢 辛苦 客气 恭喜 加油 麻烦 尊敬 亲爱
    好 好的 好啊 好嘞 行 嗯 嗯嗯 哦 哈 哈哈 哈哈哈 啦 嘛 哇 对了 收到 明白 没问题 太好了 太棒了
"""

_MARKER = re.compile(r"\s*+(?:(?:#{1,6}|[-*+•>]|\d{1,3}[.)])\s+|\d{1,2}、|(?=\|))")
# A speaker, a title, or both.
_LABEL = re.compile(r"(?:[^\W\d][\w.'-]{0,23}+(?: [\w.'-]{1,24}+){0,2}(?:: |：)(?=.*\S)){1,2}")
_WRAPPED_BYTES = 50  # a line this long that ends in a letter was wrapped

# What a summary must not cut, beyond what `whole_sentences` keeps whole.
_UNBREAKABLE = re.compile(
    r"""
    `[^`]{1,600}` | "[^"]{1,200}" | “[^“”]{1,200}” | ‘[^‘’]{1,200}’ | 「[^「」]{1,200}」 | 《[^《》]{1,200}》
    | \([^()]{1,200}\) | （[^（）]{1,200}） | \[[^\[\]]{1,200}\] | 【[^【】]{1,200}】 | \{[^{}]{1,200}\}
    | ://[^\s，。；！？]*[^\s，。；！？.!?,]                                  # a URL
    | (?<=\d)，(?=\d{3})                                                    # 1，000
    | (?<=[:;：；。])\s?\d{1,2}\.                                           # steps: 1. stop
    | (?<=[一-鿿]\s)\d{1,2}\.
    | (?<![A-Za-z\d])(?:St|[A-Z])\.
    | (?<![A-Za-z])(?:No|[ap]\.m)\.(?=\s[^A-Z])
    | (?<=[.!?])["')]                                                       # a stray closing mark
    | \.{2,} | (?<=\s)[.!?]+                                                # go test ./..., git add .
    """,
    re.VERBOSE,
)
# English is cut only before a new subject. Chinese leaves its subjects out, so "说…" needs the clause before.
_CLAUSE_END = re.compile(
    r"(?:[，；]|(?<=[一-鿿])[,;](?=[一-鿿]))(?!.?[说說])"
    r"|(?:,(?= (?:and|but|so) )|;| [-–—])(?= (?:and |but |so )?(?:I|[Ww]e|[Ii]t|[Tt]hey|[Ss]?[Hh]e)['’ ])"
)
_PAUSE = re.compile(r"[\s，、；]")
_STOPS = ".!?。！？"


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    words = rf"(?<![a-z])(?:{'|'.join(english.split())})(?![a-z])"
    return re.compile("|".join([words, *chinese.split()]), re.IGNORECASE)


# "Hey Ann, " or 好的，: the sentence is whole without it, or is nothing else.
_ADDRESS = r"(?i:bye|congrats|hello|hey|hi|thank you|thanks|wow),? [A-Z][a-z]+"
_OPENING_GREETING = re.compile(rf"(?:(?:{_ADDRESS}|(?i:{'|'.join(GREETINGS.split())}))(?:, |，|[.!。！]+$))+")
# A condition, an exception or a doubt, which qualifies its whole sentence.
_CONDITION = _any_of(
    r"""if unless when whenever once until while only except provided assuming suppose otherwise whether
    in\scase as\slong\sas although though maybe perhaps""",
    r"""(?<![比例])如(?![何下今]) 若 假设 假設 要是 万一 萬一 一旦 只要 只有 除非 除了 除外 仅 僅 即使
    哪怕 虽然 雖然 尽管 儘管 前提 的话 的話 (?<![刚人])才 等到 直到 可能 也许 也許
    或者 以为 以為 原本 本来 本來 原定""",
)
# A clause with one of these says where or when the following ones hold, or whose view they are.
_FRAME = _any_of(
    r"said says told thinks? thought claims? claimed plans? planned suggests? suggested",
    r"""^(?:在|对|對|关于|關於|针对|針對|当|當|等|每) (?:[时時前后後下中里裡上]|环境|環境|期间|期間)[，,]$
    说(?!明) 說(?!明) 表示 认为 認為 建议 建議 计划 計劃 打算 预计 預計""",
)
# A sentence that starts so takes back a part of the one before it.
_AFTERTHOUGHT = _any_of(
    r"""no not unless except only otherwise provided as\slong\sas but\s(?:not|never|only)
    (?:it|that|this)(?:['’]s|\s[a-z]{2,5})(?:n['’]t|\snot)
    (?:do\snot|don['’]t|never)\s[a-z]+\s(?:it|that|this)""",
    "不行 这不 這不 没用 沒用 不对 不對 不然 否则 否則 除非 前提 仅限 僅限 但不 但只 但是不 但是只",
)


class Piece(NamedTuple):
    span: Span
    leads: tuple[Span, ...]  # what must be quoted with it
    sentence: Span
    is_code: bool = False


class _Block(NamedTuple):
    span: Span
    # What must be quoted with any of it: who said it, or the line that opens its list.
    leads: tuple[Span, ...]
    is_code: bool


def pieces(text: str) -> Iterator[Piece]:
    for block in _blocks(text):
        found = [Piece(block.span, block.leads, block.span, True)] if block.is_code else _prose(text, block)
        for span, leads, (start, end), is_code in found:
            leads = tuple(_bounded(text, lead) for lead in leads)
            yield Piece(_bounded(text, span), leads, (start, min(end, start + _LONGEST)), is_code)


def join(text: str, spans: Iterable[Span]) -> str:
    """Return the spans of `text` on one line. A gap between them, or in a sentence, is marked."""
    line, last = "", 0
    for start, end in sorted(spans):
        if end <= last:
            continue
        start = max(start, last)
        between = text[last:start]
        # Two lines that were run together would read as one sentence, or as one command.
        if line and (between.strip() or ("\n" in between and line[-1] not in _STOPS + ":：")):
            line = _with_gap(line) + (" " if line[-1].isascii() else "")
        elif line and between:
            line += " "
        elif between.rstrip().endswith((",", "，", "；", " -")):
            line = GAP + (" " if text[start].isascii() else "")
        line += one_line(text[start:end])
        last = end
    is_cut_short = line and line[-1] not in _STOPS and any(map(str.isalnum, text[last:]))
    return _with_gap(line) if is_cut_short else line


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _blocks(text: str) -> Iterator[_Block]:
    """Yield the paragraphs, list items and lines of code, each with its leads."""
    has_speakers = _LABEL.match(text.lstrip()) is not None
    speaker: tuple[Span, ...] = ()
    heading: tuple[Span, ...] = ()
    opening: tuple[Span, ...] = ()
    nested: tuple[Span, ...] = ()
    is_first_item = False
    for (start, end), is_code in _lines(text):
        marker = None if is_code else _MARKER.match(text, start, end)
        label = None if is_code else _LABEL.match(text, marker.end() if marker else start, end)
        is_heading = marker is not None and "#" in marker[0]
        is_item = is_code or (marker is not None and not is_heading)
        if is_heading:
            heading = ()
        if not (is_item or is_first_item):
            opening = nested = ()
        own = (_trimmed(text, label.span()),) if label else ()
        if label and has_speakers and not marker:
            speaker = () if _is_qualified(label[0]) else own
        if prefix := label or marker:
            start = prefix.end()
        yield _Block((start, end), speaker + heading + opening + nested + own, is_code)

        is_first_item = not is_code and text[end - 1] in ":："
        if is_heading and _is_qualified(text[start:end]):
            heading = (*own, (start, end))
        elif is_first_item:
            *_, last = sentences(text, (start, end))
            opening, nested = (opening, (*own, last)) if is_item else ((*own, last), ())


def _lines(text: str) -> Iterator[tuple[Span, bool]]:
    """Yield each line with those that continue it, and whether it is code. Fences are left out."""
    at = 0
    for start, end, is_closed in code_blocks(text):
        opening, line_break, code = text[start:end].partition("\n")
        # A block that opens in the middle of a line, or ends in the same one, stays part of its sentence.
        if line_break and (start == 0 or text[start - 1] == "\n"):
            first = start + len(opening)
            last = first + 1 + len(code.rstrip("`~")) if is_closed else end
            yield from _joined_lines(text, (at, start), is_code=False)
            yield from _joined_lines(text, (first, last), is_code=True)
            at = end
    yield from _joined_lines(text, (at, len(text)), is_code=False)


def _joined_lines(text: str, span: Span, *, is_code: bool) -> Iterator[tuple[Span, bool]]:
    start = at = span[0]
    for line, following in pairwise([*text[slice(*span)].splitlines(keepends=True), ""]):
        at += len(line)
        if not _continues(line.strip(), following, is_code):
            if line.strip():
                yield _trimmed(text, (start, at)), is_code
            start = at


def _continues(line: str, following: str, in_code: bool) -> bool:
    """Tell whether `following` goes on with `line`, which was only wrapped."""
    if not line or not following.strip():
        return False
    if line.endswith(("\\", "&&")):
        return True
    if in_code:
        return line[-1] in "|,({[" or following[0] in " \t)}]"
    if _MARKER.match(following) or _LABEL.match(following) or line[0] == "#" or line[-1] in ".!?:。！？：":
        return False
    is_long = len(line.encode("utf-8", "replace")) >= _WRAPPED_BYTES
    is_wrapped = line[-1] in ",，、" or (is_long and line[-1].isalpha())
    return is_wrapped or _is_qualified(line) or _is_qualified(following)


def _prose(text: str, block: _Block) -> Iterator[Piece]:
    """Cut a block into sentences, and those without a negation or a condition into clauses."""
    offset = block.span[0]
    prose = text[slice(*block.span)]
    # The line breaks inside a block are only wrapping.
    plain = masked(prose, _UNBREAKABLE).replace("\n", " ")
    for start, end in whole_sentences(plain, _AFTERTHOUGHT):
        if greeting := _OPENING_GREETING.match(plain, start, end):
            start = greeting.end()
        pauses = () if _is_qualified(prose[start:end]) else _CLAUSE_END.finditer(plain, start, end)
        parts = pairwise([start, *(pause.end() for pause in pauses), end])
        frame: tuple[Span, ...] = ()
        for first, last in (_trimmed(plain, part) for part in parts if plain[slice(*part)].strip()):
            clause = (offset + first, offset + last)
            yield Piece(clause, block.leads + frame, (offset + start, offset + end))
            if _FRAME.search(plain[first:last]):
                frame = (*frame[:2], clause)


def _trimmed(text: str, span: Span) -> Span:
    part = text[slice(*span)]
    start = span[1] - len(part.lstrip())
    return start, start + len(part.strip())


def _with_gap(line: str) -> str:
    line = line.removesuffix(" -").rstrip(",，；")
    return line + (" " if line[-1:].isascii() else "") + GAP


def _bounded(text: str, span: Span) -> Span:
    """Return the span, or only its beginning if it is too long to quote."""
    start, end = span
    if end - start <= _LONGEST:
        return span
    pauses = [found.start() for found in _PAUSE.finditer(text, start + 1, start + _LONGEST)]
    return _trimmed(text, (start, pauses[-1] if pauses else start + _LONGEST))


def _is_qualified(sentence: str) -> bool:
    """Tell whether a part of `sentence` could be false without the rest."""
    return has_negation(sentence) or bool(_CONDITION.search(sentence))
