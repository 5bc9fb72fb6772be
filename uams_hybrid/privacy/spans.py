"""Removing what stands between `<private>` and `</private>`. Every way into a root comes through here.

The model sees a private span and may repeat it, so its phrases are also hashed, to be found in the answer.
"""

from __future__ import annotations

import re
import zlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

PRIVATE = "[private]"
LEFT_OUT = "what stood between <private> and </private> was not saved"
LEFT_OPEN = "a <private> tag was not closed, so all after it was not saved; end a span with </private>"
MAX_PHRASES = 60

PhraseHash = Sequence[int]  # a phrase's length and checksum
_Span = tuple[int, int | None]  # its start and end; None if it is never closed

_SHORTEST, _LONGEST = 6, 200  # bytes of a clause
# Compiled when first used, since most texts have no tag. Between backticks, a lone tag is only spoken of.
_TAG = r"(?i)`</?private>`|<(/?)private(\s[^<>]{0,200})?>"
# A backtick inside a word is an apostrophe.
_INLINE_CODE = r"(?a)(?<![\w`])`[^`\r\n]{1,500}`(?![\w`])"


def without_private(text: str, *, keep_lines: bool = False) -> str:
    """Replace each span. Spans may nest, and one that is never closed runs to the end."""
    pieces, done = [], 0
    for start, end in _spans(text):
        pieces += [text[done:start], PRIVATE]
        if end is None:
            return "".join(pieces)
        pieces.append("\n" * text.count("\n", start, end) * keep_lines)
        done = end
    return "".join(pieces) + text[done:]


def without_private_turns(texts: Sequence[str]) -> list[str]:
    """Replace the spans of a conversation. One may close in a later turn; if not, it ends with its own."""
    end = max((at for at, text in enumerate(texts, 1) if "</private" in text.lower()), default=0)
    # A line for each turn. Clean text has no CR, so that can stand in for a turn's own line ends.
    lines = without_private("\n".join(text.replace("\n", "\r") for text in texts[:end]), keep_lines=True)
    kept = [line.replace("\r", "\n") for line in lines.split("\n")]
    return [*(kept + [""] * end)[:end], *map(without_private, texts[end:])]


def remark_on_private(*texts: str | None) -> str | None:
    """Return what to tell the person if `without_private` takes anything out of these texts."""
    ends = [end for text in texts for _, end in _spans(text or "")]
    return LEFT_OPEN if None in ends else LEFT_OUT if ends else None


def phrase_hashes(prompt: str) -> Sequence[PhraseHash]:
    """Hash each clause of a prompt's spans, and each name, number or address in them."""
    phrases: list[str] = []
    for start, end in _spans(prompt):
        text = re.sub(_TAG, "\n", prompt[start:end])
        clauses = map(str.strip, re.split(r"[\n，。；！？]|[,.;!?](?:\s|$)", text))
        phrases += (one for one in clauses if _SHORTEST <= len(one.encode(errors="replace")) <= _LONGEST)
        words = re.findall(r"(?a)\w[\w@./:+-]{2,100}\w", text)
        phrases += (word for word in words if not word.isalpha() or not word[1:].islower())
        # A capital marks a name, unless it only opens a longer sentence.
        phrases += re.findall(r"(?a)(?<=[a-z,] )[A-Z][a-z]{2,40}\b", text)
        phrases += (word for word in words if word.istitle() and len(text.split()) <= 3)
    return [(len(phrase), _checksum(phrase)) for phrase in dict.fromkeys(phrases)][:MAX_PHRASES]


def without_repeats(text: str, hashes: Sequence[PhraseHash]) -> str:
    """Replace each phrase of `text` that has one of these hashes."""
    for length in sorted({length for length, _ in hashes}, reverse=True):
        wanted = {checksum for size, checksum in hashes if size == length}
        starts = [start.start() for start in re.finditer(r"(?a)(?<!\w)\S|[^\x00-\x7f]", text)]
        done = len(text)
        for at in reversed(starts):
            end = at + length
            if end <= done and _checksum(text[at:end]) in wanted and not _is_inside_word(text, end):
                text, done = text[:at] + PRIVATE + text[end:], at
    return text


def _spans(text: str) -> list[_Span]:
    """Return the outermost private spans, in order."""
    if "<private" not in text.lower():
        return []
    edges = _edges_of_code(text)
    prose: list[re.Match[str]] = []
    blocks: dict[int, list[re.Match[str]]] = defaultdict(list)
    for tag in re.finditer(_TAG, text):
        if tag[1] is not None:
            at = bisect(edges, tag.start())
            (blocks[at] if at % 2 else prose).append(tag)
    # In code a tag opens nothing by itself, but a pair still hides what it holds.
    found = [span for tags in blocks.values() for span in _paired(tags, {tag.start() for tag in tags})]
    lone = [tag for tags in blocks.values() for tag in _outside(tags, found)]
    in_code = {tag.start() for tag in lone}
    spans = list(_paired(_in_order(*prose, *(tag for tag in lone if not tag[1])), in_code))
    if spans and spans[-1][1] is None:
        # A closing tag in code may only be spoken of, so it counts where no other ends the span.
        late = (tag for tag in lone if not tag[1] or tag.start() > spans[-1][0])
        spans = list(_paired(_in_order(*prose, *late), in_code))
    outermost: list[_Span] = []
    for start, end in sorted(found + spans):
        if not outermost or start >= (outermost[-1][1] or len(text)):
            outermost.append((start, end))
    return outermost


def _in_order(*tags: re.Match[str]) -> list[re.Match[str]]:
    return sorted(tags, key=lambda tag: tag.start())


def _outside(tags: list[re.Match[str]], spans: list[_Span]) -> Iterator[re.Match[str]]:
    """Yield the tags that lie in none of the sorted `spans`."""
    for tag in tags:
        at = bisect(spans, tag.start(), key=lambda span: span[0])
        if not at or tag.start() >= (spans[at - 1][1] or 0):
            yield tag


def _paired(tags: list[re.Match[str]], in_code: Container[int]) -> Iterator[_Span]:
    """Pair tags into spans. A doubtful tag, or one in code, opens one only if a closing tag is spare."""
    sure = [not (tag[1] or tag.start() in in_code or _is_doubtful(tag)) for tag in tags]
    # Counted from the end: the closing tags after each tag that no later sure opening tag needs.
    spare = [0]
    for tag, is_sure in zip(tags[::-1], sure[::-1], strict=True):
        spare.append(spare[-1] + 1 if tag[1] else max(spare[-1] - is_sure, 0))
    depth = start = 0
    for tag, is_sure, closers in zip(tags, sure, spare[-2::-1], strict=True):
        if tag[1] and depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
        elif not tag[1] and (is_sure or closers > depth):
            start, depth = start if depth else tag.start(), depth + 1
    if depth:
        yield start, None


def _is_doubtful(tag: re.Match[str]) -> bool:
    """Tell `<private IP>`, `Vec<Private>` and `host=<private>` from a tag that someone forgot to close."""
    before, after = tag.string[max(tag.start() - 1, 0) : tag.start()], tag.string[tag.end() : tag.end() + 1]
    is_attached = before.isascii() and (before.isalnum() or before in (*"=_@/\"'",))
    return bool((tag[2] or "").strip()) or (not after.isalnum() and (is_attached or tag[0] == "<Private>"))


def _edges_of_code(text: str) -> list[int]:
    """Return where each piece of code starts and ends. A fence that is never closed starts none."""
    from uams_hybrid.text.fences import code_blocks

    fences = [edge for block in code_blocks(text) if block.is_closed for edge in (block.start, block.end)]
    inline = (code for code in re.finditer(_INLINE_CODE, text) if not bisect(fences, code.start()) % 2)
    return sorted([*fences, *(edge for code in inline for edge in (code.start(), code.end() - 1))])


def _is_inside_word(text: str, at: int) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]{2}", text[at - 1 : at + 1]))


def _checksum(phrase: str) -> int:
    return zlib.crc32(phrase.lower().encode(errors="replace"))
