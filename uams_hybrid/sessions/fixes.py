"""Errors that were mended before, and the sentences that say how.

The command after a failure is seldom its fix, so an error is paired with the answer after its passing.
Most such answers sum up other work, though, and count only if they show that they are about the error.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import Annotation
from uams_hybrid.index.queries.sessions import FIX, triggered
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.steps import covering_commands, normalize_command
from uams_hybrid.sessions.triggers import Words
from uams_hybrid.sessions.turns import ASSISTANT, AUTOMATED, EDIT, FAILED, PASSED, USER, role_and_text
from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.sentences import QUOTATION, Span, whole_sentences, without_bold
from uams_hybrid.vocabulary import HANDOFF

_SHORT_ANSWER = 500  # characters
_LONGEST_EXCERPT = 450
_LONGEST_CODE = 160
_LONGEST_FENCE = 20
_LONGEST_NOTE = 4000
_MOST_ERRORS = 5  # in one prompt or note; more are a log
_ANSWERS_AWAITED = 3

# These are compiled when first used.
_CAUSE = (
    r"(?i)\b(?:cause[ds]?|because|due to|the (?:real |actual )?(?:issue|problem|bug|error|reason|culprit)"
    r" (?:is|was|came|comes|happen|occur)\w*|turn(?:s|ed) out|(?:was|were) missing)\b"
    r"|原因|因为|由于|导致|根因|问题(?:是|出?在)|缺少"
)
_REMEDY = (
    r"(?i)\b(?:fix(?:ed)? (?:it|this|that|by|is|was|with)|fixed|(?:re)?solved|solution|workaround|fix:"
    r"|added|changed|removed|replaced|switched|installed|pinned|upgraded|downgraded|raised|bumped|renamed|moved"
    r"|updated|now \w+s|instead)(?!\w)"
    r"|修复|解决|改[成为用]|换成|加[上了]|添加了|安装了|装了|删[除掉]了|升级|降级|就好了"
)
_REPORT = (
    r"(?i)\W{0,4}(?:(?:i|we)(?:['’]ve| have)? )?(?:\w+ed|done|all|now|wrote|made|built|ran)\b"
    r"|.{0,80}\b(?:now|is (?:done|ready|complete|working))\b|我?已|完成|加了|新增"
)
_AT_WORK = r"(?i)[:：]$|\blet me (?:check|look|see|try|run)|我来看|让我"
_CAUSE_HEADING = r"(?i)cause|problem|\bissue\b|\bbug\b|wrong|happen|going on|why|原因|问题|根因"
_REMEDY_HEADING = r"(?i)\bfix\b|solution|workaround|修复|解决"
_LABEL_LINE = r"#{1,6} .*|\*\*[^*]{1,60}\*\*[:：]?|[^\W\d][\w ']{1,20}[:：]"
_SAYS_NOTHING = (
    r"(?i)^\W*+(?:(?:done|perfect|great|excellent|fixed|found it|let me|here(?:'s| is| are)|好的|搞定|已修复)"
    r"(?: [^.:]{0,40})?|(?:[\w ]{1,34} )?(?:pass(?:es|ing)?|clean|green)(?: now| again)?"
    r"|i (?:found|see) the \w+|[^，。]{0,12}通过了?)\W*$|[?？]$|^\||\btried\b|试过"
)
_UNSOLVED = (
    r"(?i)\bstill (?:fail|broken|get|see|happen|crash|the same|not|doesn)|\bsame (?:error|problem|thing)"
    r"|\b(?:didn|doesn)['’]?t (?:work|fix)|\b(?:couldn|can)['’]?t (?:fix|reproduce|find)"
    r"|\bnot (?:fixed|working)|还是(?:不行|报|失败|一样)|仍然?(?:报|失败)|没有?(?:解决|修好)"
)


class _Error:
    def __init__(self, words: Words, commands: Sequence[str] = (), is_the_task: bool = False) -> None:
        self.words = words
        self.commands = commands  # those whose passing shows that it is gone; none if it was only pasted
        self.is_the_task = is_the_task  # pasted, or met before any edit, and so no slip made on the way
        self.has_passed = False
        self.answers = 0  # since it was last seen


class _Sentence(NamedTuple):
    span: Span
    text: str
    heading: str  # if it is the first sentence under one


def fix_for(view: View, selection: Selection, text: str) -> tuple[int, str] | None:
    """Return the row and the words of the latest fix for an error that is pasted in `text`."""
    return fix_by_triggers(view, selection, triggers.of_errors(text))


def fix_by_triggers(view: View, selection: Selection, keys: Sequence[str]) -> tuple[int, str] | None:
    for row, _, spans in triggered(view.catalog, selection, FIX, keys) if keys else ():
        if entry := view.entries([row]).get(row):
            return row, excerpt(entry, spans)
    return None


def excerpt(entry: Entry, spans: str) -> str:
    """Return, on one line, the parts of a memory that an annotation names."""
    *leading, last = (without_bold(entry.body[start:end]) for start, end in json.loads(spans))
    # Items of a list have no stop of their own.
    text = " ".join(
        [*(part if part[-1:] in ".!?:。！？：" else f"{part};" for part in leading), *last.split()]
    )
    return text.rstrip(":：") if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}…"


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries):
        if not entry.session and entry.memory_type != HANDOFF and len(entry.body) <= _LONGEST_NOTE:
            for words in _quoted_errors(f"{entry.title}\n{entry.body}"):
                if spans := _saved_fix(entry, words):
                    yield Annotation(number, FIX, triggers.for_error(words), json.dumps(spans))
    for words, (number, spans) in _session_fixes(entries).items():
        yield Annotation(number, FIX, triggers.for_error(words), json.dumps(spans))


def _session_fixes(entries: Sequence[Entry]) -> dict[Words, tuple[int, list[Span]]]:
    """Return the answer that mended each error of a session, and its spans."""
    fixes: dict[Words, tuple[int, list[Span]]] = {}
    waiting: dict[Words, _Error] = {}
    unproven: list[_Error] = []  # those that the last answer says it mended, with no command to show it
    has_edited = False
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body) if entry.session else ("", "")
        met: list[_Error] = []
        if role in (USER, AUTOMATED):
            met = [_Error(words, is_the_task=True) for words in _quoted_errors(text)]
            met += unproven if unproven and re.search(_UNSOLVED, text[:_SHORT_ANSWER]) else ()
            has_edited, unproven = False, []
        elif role == FAILED:
            command, _, output = text.partition("\n")
            commands = covering_commands(command)
            met = [_Error(words, commands, not has_edited) for words in triggers.errors_of_failure(output)]
        elif role == PASSED:
            for error in waiting.values():
                error.has_passed |= normalize_command(text) in error.commands
        elif role == EDIT:
            has_edited = True
        elif role == ASSISTANT and waiting and not re.search(_AT_WORK, text[-_SHORT_ANSWER:]):
            for error, spans in _answered(entry.body, waiting):
                fixes[error.words] = (number, spans)
                unproven += [] if error.has_passed else [error]
        for error in met if entry.is_injectable else ():
            fixes.pop(error.words, None)  # it came back
            error.is_the_task |= error.words in waiting and waiting[error.words].is_the_task
            waiting[error.words], error.answers = error, 0
    return fixes


def _answered(body: str, waiting: dict[Words, _Error]) -> Iterator[tuple[_Error, list[Span]]]:
    """Yield the errors that an answer explains, and take out of `waiting` those that no later one will."""
    errors, is_short = list(waiting.values()), len(body) <= _SHORT_ANSWER
    sentences = cache(partial(_sentences, body, len(ASSISTANT) + 2))  # most answers need not be read
    for error in errors:
        is_fresh = error.answers == 0 and (error.has_passed or not error.commands)
        is_only_one = all(other.commands == error.commands for other in errors if not other.answers)
        is_topic = is_fresh and is_only_one and (error.is_the_task or is_short)
        spans: list[Span] = []
        if is_topic or is_short or _names(body, error.words, loosely=False):
            spans = _cause_and_fix(sentences(), error, is_topic=is_topic, is_short=is_short)
        if spans and not error.has_passed and re.search(_UNSOLVED, body):
            spans = []
        error.answers += 1
        if spans or error.has_passed or error.answers == _ANSWERS_AWAITED:
            del waiting[error.words]
        if spans:
            yield error, spans


def _cause_and_fix(
    sentences: list[_Sentence], error: _Error, *, is_topic: bool, is_short: bool
) -> list[Span]:
    """Choose from an answer. Unless the error `is_topic` of it, only what names the error counts."""
    naming = [at for at, one in enumerate(sentences) if _names(one.text, error.words, loosely=is_short)]
    if not (naming or is_topic):
        return []
    causes = _saying(sentences, _CAUSE_HEADING, _CAUSE)
    remedies = _saying(sentences, _REMEDY_HEADING, _REMEDY)
    if is_short:
        # A report opens with what was done, and an explanation with how things were.
        explains = sentences and not re.match(_REPORT, sentences[0].text)
        is_proven = error.has_passed and (naming or (is_topic and (error.is_the_task or explains)))
        is_explained = (naming and remedies) or (is_topic and (causes or (remedies and error.is_the_task)))
        return [one.span for one in sentences] if is_proven or is_explained else []
    if is_topic and causes:
        cause = causes[0]
        chosen = [cause, *[at for at in remedies if at > cause][:1]]
    elif error.has_passed or not error.commands:
        cause = next((at for at in naming if at in causes or at in remedies), -1)
        is_mended_next = cause not in remedies and cause + 1 in remedies
        chosen = [] if cause < 0 else [cause, cause + 1] if is_mended_next else [cause]
    else:
        return []
    # A sentence that ends in a colon only announces what it has to say.
    chosen += [at + 1 for at in chosen if _leads_on(sentences, at)]
    return [sentences[at].span for at in sorted(set(chosen))]


def _saved_fix(entry: Entry, words: Words) -> list[Span]:
    """Choose from a note that quotes an error. One that only reports the error gives nothing."""
    sentences = _sentences(entry.body, 0)
    causes = _saying(sentences, _CAUSE_HEADING, _CAUSE)
    remedies = _saying(
        sentences, _REMEDY_HEADING, rf"{_REMEDY}|\b(?:run|use|set|install|add|means)\b|需要|运行"
    )
    if len(entry.body) <= _SHORT_ANSWER:
        return [one.span for one in sentences] if causes or remedies else []
    naming = next((at for at, one in enumerate(sentences) if _names(one.text, words, loosely=False)), 0)
    chosen = {at for found in (causes, remedies) for at in [at for at in found if at >= naming][:1]}
    return [sentences[at].span for at in sorted(chosen)]


def _saying(sentences: list[_Sentence], heading: str, cue: str) -> list[int]:
    """Return the sentences that open a section with such a heading, and then those that hold the cue."""
    headed = [at for at, one in enumerate(sentences) if one.heading and re.search(heading, one.heading)]
    return headed + [at for at, one in enumerate(sentences) if re.search(cue, one.text)]


def _leads_on(sentences: list[_Sentence], at: int) -> bool:
    if at + 1 == len(sentences) or not sentences[at].text.rstrip("*").endswith((":", "：")):
        return False
    return sentences[at + 1].span[0] - sentences[at].span[1] < _LONGEST_FENCE


def _names(sentence: str, words: Words, *, loosely: bool) -> bool:
    """Tell whether a sentence names an error: by half of its telling words or, `loosely`, by one name."""
    folded, telling = sentence.lower(), set(triggers.telling(words))
    if loosely:
        parts = {part for word in telling for part in re.split("[_-]", word) if len(part) > 3}
        quoted = " ".join(re.findall(QUOTATION, folded))
        if any(part in quoted for part in parts) or any("_" in word and word in folded for word in telling):
            return True
    return sum(word in folded for word in telling) >= max(2, len(telling) / 2)


def _quoted_errors(text: str) -> list[Words]:
    """Return the errors that a person or a note quotes: in lines of their own, in a fence, or in quotes."""
    if ":" not in text and "：" not in text and "`" not in text:
        return []
    found = triggers.errors_in(text, is_prose=True)
    in_blocks = (triggers.errors_in(text[block.start : block.end]) for block in code_blocks(text))
    found = found or next(filter(None, in_blocks), [])
    for quotation in re.findall(QUOTATION, text) if len(text) <= _LONGEST_NOTE else ():
        found += triggers.errors_in(quotation[1:-1]) if quotation.count(" ") > 1 else ()
    return list(dict.fromkeys(found)) if len(set(found)) <= _MOST_ERRORS else []


def _sentences(body: str, start: int) -> list[_Sentence]:
    """Return the sentences of prose that say something, without the marks of lists."""
    text = body[start:]
    for block in code_blocks(text):
        lines = text[block.start : block.end].split("\n")
        # A block of one line is often the fix itself.
        kept = lines[1] if len(lines) == 3 and len(lines[1]) <= _LONGEST_CODE else ""
        blank = ("\n" * (len(lines[0]) + 1) + kept).ljust(block.end - block.start, "\n")
        text = text[: block.start] + blank[: block.end - block.start] + text[block.end :]
    found, heading = [], ""
    for begin, end in whole_sentences(text):
        sentence = text[begin:end]
        if re.fullmatch(_LABEL_LINE, sentence):
            heading = sentence
        elif any(map(str.isalpha, sentence)) and not re.search(_SAYS_NOTHING, sentence[-300:]):
            begin += 2 * sentence.startswith(("- ", "* "))
            label = re.match(r"\*\*[^*]{1,30}\*\*", text[begin:end])
            found.append(_Sentence((start + begin, start + end), sentence, label[0] if label else heading))
            heading = ""
    return found
