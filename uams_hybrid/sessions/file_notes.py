"""Corrections and decisions about a file or a folder, which come back when an agent touches it.

Most prompts that name a file are orders of the day. So one counts only if it says what always holds there.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, takewhile

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.catalog import Annotation
from uams_hybrid.index.queries.sessions import FILE_NOTE, triggered
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.sessions import triggers
from uams_hybrid.sessions.fixes import excerpt
from uams_hybrid.sessions.turns import EDIT, USER, role_and_text
from uams_hybrid.text.sentences import QUOTATION, Span, masked, whole_sentences
from uams_hybrid.text.tokens import STOP_WORDS, index_terms
from uams_hybrid.vocabulary import HANDOFF, LASTING_TYPES

_WHOLE_LENGTH = 300  # a text up to this long is shown whole: half of a short rule would mislead
_LONGEST_TEXT = 1500
_MOST_PATHS = 4
_MOST_EDITED = 2  # of the files to which a correction that names none can be taken to refer
_TURNS_OF_REPLY = 20
_MOST_NOTES = 2
_MOST_COMPARED = 10

# These are compiled when first used.
_PATH = r"""(?xa)
    (?<![\w./*:~-]) (?P<path> [\w.*-]{0,80}+ (?: [/\\] [\w.*-]{0,80}+ ){1,12}+
        | [\w.*-]{0,80} \.[a-z][a-z\d-]{0,11}+ (?![\w(]) | (?:Docker|Make|Gem|Jenkins|Proc)file\b )
    | (?: \b[Tt]he\s`? | ` | (?<![ -~]) [ ]? ) (?P<folder> [\w-]{2,40}+ ) `? [ ]?
        (?: (?:folder|directory|dir)\b | 目录 | 文件夹 )
"""
_RULE = r"""(?ix)
    (?: ^\W{0,3} | \b(?:and|but|so|please|you|we|should)\s )
        (?: never | always ) \s (?! mind | \w{1,20}(?:[^be]ed|[^s]s)\b )
    | (?: ^\W{0,3} | \b(?:please|we|can\syou)\s ) (?: don['’]?t | do\snot | stop ) \s
        (?! know | think | see | have | need | want | understand | recall
            | get | like | care | mind | worry | for\b )
    | \b(?: must(?:n['’]t)? | from\snow\son | by\shand | off[\s-]limits | hands\soff | we\sdecided
        | (?:is|are|gets?|it['’]?s)\s (?: (?:auto[\s-]?|re)?generated | overwritten | (?:managed|owned)\sby
            | vendored | frozen | deprecated | read-only | append-only )
        | remember\sthat | ask\s(?:me\s)?(?:first|before) | we\sonly | (?:let['’]?s|we['’]ll|we)\skeep
        | should(?:\sonly|\sstay|\sremain|(?:\snot|n['’]t)\s(?:be\s)?(?:edit|chang|touch|modif)\w{0,4})
        | (?:has|have)\sto\s(?:stay|remain) | leave\s\S{1,80}\salone | (?:whenever|every\stime)\syou )\b
    | 不要(?!了) | 别(?:再|手|直接|动|改|碰|用|在|往) | 不[准许得] | 不能(?:手|直接|改|动|用) | 禁止 | 必须
    | 一律 | 以后 | 只能 | 每次 | 是.{0,20}(?:生成的|产物)
"""
# A clause goes on about the file before it if that only set the place, or if it points back.
_PLACE = r"(?i)^\W{0,3}(?:in|inside|under|for|when|if|after|before)\s|^\W{0,3}[在改]|[里下时]面?$|^\S+$"
_POINTS_BACK = r"(?i)\b(?:it|them|there|that file|edit|touch)\b|它|[这那]个?(?:文件|目录)|[改动碰]"
_PAUSE = r"[,;:]\s|\s[-–—]\s|[，；：]"
# How a person corrects the edit just made, for this time and the next.
_CORRECTION = r"""(?ix)
    \bwe\s(?:always|never|only)\s(?!want|need) | \bwe\s(?:don['’]?t\s)?use\s
    | ^\W{0,3}(?:no\W{1,3})?never\s(?!mind) | \b(?:that|this)\s(?:file|folder|directory)\s(?:is|must|should)
    | \b(?:edit|touch|change)\s(?:that|this)\sfile
    | 我们(?:这里|这边|项目)?(?:都|只|不)?用 | [这那]个?(?:文件|目录)(?:是|不|别|只)
"""
_OBJECTION = r"(?i)^\W{0,3}(?:no|nope|ugh|wait|stop)\b|\b(?:don['’]?t|never|not)\b|不[对要能用]|别"
_WITHDRAWAL = r"""(?ix)
    \b(?: no\slonger | (?:not|n['’]t)\s(?:generated|vendored|frozen|read-only) | unfrozen
        | (?:fine|ok|okay|free|safe|allowed)\sto\s(?:edit|change|touch|modify)
        | (?:can|may)\s(?:now\s)?(?:be\sedited|edit|change|touch|modify)\b.{0,80}\b(?:now|again|hand|directly)
        | can\snow\s(?:be\sedited|edit|change|touch|modify) )\b
    | 不再是? | 可以(?:直接|手动?|随便)(?:改|编辑|修改) | 可以(?:改|编辑|修改).{0,40}了
"""
_FOR_NOW = r"""(?ix)
    \b(?: for\snow | yet | today | this\stime | right\snow | (?:can|could)\syou(?!\sstop) | i\sguess
        | (?:for|in)\sthis\s(?:pr|commit|task|branch|one|fix)
        | just\s(?:tell|let|explain|look|read|review|fix) )\b
    | 先别 | 先不 | 暂时 | 这次 | 今天 | 帮我
"""


def notes_on(view: View, selection: Selection, keys: Sequence[str], seen: Collection[str]) -> dict[int, str]:
    """Return by row the last word on the files with these triggers, and an earlier note on another matter."""
    found = {row: spans for row, _, spans in triggered(view.catalog, selection, FILE_NOTE, keys)}
    notes: dict[int, str] = {}
    later_terms: set[str] = set()
    for row, entry in view.entries(list(found)[:_MOST_COMPARED]).items():
        if found[row] is None or len(notes) == _MOST_NOTES:
            break
        text = excerpt(entry, found[row])
        terms = set(index_terms(re.sub(_PATH, " ", re.sub(_RULE, " ", text)))) - STOP_WORDS
        if later_terms.isdisjoint(terms) and entry.entry_id not in seen:
            notes[row] = text
        later_terms |= terms
        if re.search(_WITHDRAWAL, text):
            break
    return notes


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    edited: list[str] = []  # since the last prompt
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body) if entry.is_chatter else ("", entry.body)
        notes: dict[str, list[Span]] = {}
        if role == EDIT:
            edited += text.split("\n")
        elif role == USER:
            # Of the files that were just edited, a correction is about those that are then edited again.
            again = _edited_in_reply(entries[number + 1 : number + _TURNS_OF_REPLY]).intersection(edited)
            notes = {} if entry.unattended else _said(text, sorted(again or {*edited}))
            edited = []
        elif not entry.is_chatter and entry.memory_type not in (HANDOFF, "task"):
            notes = _saved(entry)
        start = len(entry.body) - len(text)
        for path, spans in notes.items():
            shifted = [(start + begin, start + end) for begin, end in spans]
            yield Annotation(
                number, FILE_NOTE, triggers.for_path(path), json.dumps(shifted) if spans else None
            )


def _edited_in_reply(later: Sequence[Entry]) -> set[str]:
    reply = takewhile(lambda said: said[0] != USER, (role_and_text(entry.body) for entry in later))
    return {path for role, text in reply if role == EDIT for path in text.split("\n")}


def _said(prompt: str, edited: list[str]) -> dict[str, list[Span]]:
    """Return the paths on which a prompt lays down a rule, each with the spans that state it."""
    if len(prompt) > _LONGEST_TEXT or re.search(_FOR_NOW, prompt):
        return {}
    notes = _rules(prompt, is_lasting=False)
    may_correct = 0 < len(edited) <= _MOST_EDITED and len(prompt) <= _WHOLE_LENGTH and not _asks(prompt)
    if not notes and may_correct and re.search(_CORRECTION, prompt) and re.search(_OBJECTION, prompt):
        notes = {path: [(0, len(prompt))] for path in edited}
    if not notes:
        return {}
    # Indexing a saved note is spared this.
    from uams_hybrid.sessions.pasted import typed_in

    typed = typed_in(prompt)
    if typed == prompt.strip():
        return notes
    own = [(start, end) for start, end in whole_sentences(prompt) if prompt[start:end] in typed]
    return {
        path: [span for span in own if any(start <= span[0] < end for start, end in notes[path])]
        for path in _rules(typed, is_lasting=False)
        if path in notes
    }


def _saved(entry: Entry) -> dict[str, list[Span]]:
    """The same for a saved memory. A decision or a preference needs no wording to be a rule."""
    body, is_lasting = entry.body, entry.memory_type in LASTING_TYPES
    if len(body) > _LONGEST_TEXT or not body.strip():
        return {}
    named = _paths(f"{entry.title if has_own_title(entry) else ''} {entry.subject or ''}")
    is_rule = named and (is_lasting or re.search(_RULE, body))
    return {path: [(0, len(body))] for path in named if is_rule} | _rules(body, is_lasting=is_lasting)


def _rules(text: str, *, is_lasting: bool) -> dict[str, list[Span]]:
    """Return the spans to show for each path that has a rule; none for one whose rule is withdrawn."""
    if not 0 < len(_paths(text)) <= _MOST_PATHS:
        return {}
    spans = whole_sentences(text)
    clauses = [
        (at, clause)
        for at, (start, end) in enumerate(spans)
        if not _asks(text[start:end]) or "you stop" in text[start:end]
        for clause in re.split(_PAUSE, text[start:end])
    ]
    notes: dict[str, list[Span]] = {}
    for (at, clause), (_, after) in pairwise([*clauses, (0, "")]):
        if not (paths := _paths(clause)):
            continue
        goes_on = not _paths(after) and (re.search(_POINTS_BACK, after) or re.search(_PLACE, clause))
        said = [masked(one, QUOTATION) for one in ([clause, after] if goes_on else [clause])]
        if not is_lasting and any(re.search(_WITHDRAWAL, one) for one in said):
            notes |= {path: [] for path in paths}
        elif is_lasting or any(re.search(_RULE, one) for one in said):
            notes |= dict.fromkeys(
                paths, [(0, len(text))] if len(text) <= _WHOLE_LENGTH else spans[at : at + 2]
            )
    return notes


def _paths(text: str) -> list[str]:
    """Return what may be names of files and folders. A wrong one does no harm, since nothing is called so."""
    if not any(sign in text for sign in (".", "/", "\\", "file", "folder", "dir", "目录", "文件夹")):
        return []
    names = (found["path"] or found["folder"] for found in re.finditer(_PATH, text))
    paths = (name.replace("\\", "/").removeprefix("./").removeprefix("**/").rstrip("./*") for name in names)
    return list(dict.fromkeys(filter(None, (path.partition("/*")[0].lstrip("/") for path in paths))))


def _asks(sentence: str) -> bool:
    return sentence.rstrip().endswith(("?", "？", "吗"))
