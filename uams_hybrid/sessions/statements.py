"""JOINED"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.result import Result
from uams_hybrid.sessions import cues, pasted
from uams_hybrid.sessions.cues import any_of
from uams_hybrid.sessions.turns import USER, role_and_text, without_own_blocks
from uams_hybrid.text.credentials import MASK, mask_credentials
from uams_hybrid.text.decoding import normalized
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS

# JOINED: The subject of a statement: the same for two that cannot both hold, as far as words can tell.


_MOST_WORDS = 4
_LONGEST_WORD = 24
_LONGEST_PHRASE = 8  # Chinese characters
_CHOICE = r"(?:use|uses|using|prefer|with|to|on|chose|picked|用|选了?|成|到|喜欢) ?"

# Choices whose alternatives share no word, so that the words alone would never bring them together.
_SLOTS = {
    "tools/js-packages": re.compile(rf"(?:{_CHOICE}|[?:] ?)(?:pnpm|npm|yarn|bun)(?![a-z]| [a-z]+ -)"),
    "tools/python-packages": re.compile(rf"{_CHOICE}(?:uv|pip|poetry|pipenv|pdm|conda)(?![a-z])"),
    "style/indentation": any_of(
        r"(?:use|prefer|with|always)_(?:\w+[_-])?(?:tabs|spaces) indentation", "缩进"
    ),
    "replies/language": any_of(
        r"(?:answer|reply|respond|talk_to_me)_in_(?:\w+_)?(?:\w+(?:ish|ese|an|ch))",
        "[中英日]文(?:回答|回复|交流)",
    ),
    "person/name": any_of("my_name call_me", "我叫 叫我 我的名字"),
    "person/home": any_of("i_(?:now_)?live_in i_moved_to", "我(?:现在|目前|家)?住在 我.{0,6}搬到"),
}
# The alternatives of those choices, the words that only name them, and numbers.
_CHOICES = (
    r"(?<![a-z])(?:p?npm|yarn|bun|uv|pip|poetry|pipenv|pdm|conda|tabs?|spaces|two|four|indent|indentation|answer"
    r"|reply|respond|english|chinese|japanese|german|french|spanish)(?![a-z])|\d+"
    r"|[两二四]?个?空格|制表符|缩进|[中英日]文|回答|回复"
)
_NEGATION = r"\b(?:never|not|avoid|stop)\b|n't|不|别|禁止"
_CUES = """
    always never please now going forward future next time use uses used using prefer prefers like love hate
    avoid rather want usually only decided agreed chose picked settled go let decision final answer instead
    runs run whenever default stop really team
"""
_CUE_WORDS = ENGLISH_STOP_WORDS | set(_CUES.split())
_CHINESE_CUES = re.compile(
    "以后|今后|下次|从现在开始|每次|永远|一律|统一|必须|禁止|不要|不许|不再|别再|尽量|优先|默认|原则上"
    "|我们|大家|已经|最终|决定|采用|使用|改用|选了|不?喜欢|讨厌|习惯|希望|结论|定了|能不能|都要"
    "|请(?!求)|这么|[我你那都就的了是在吧用把]"
)


@lru_cache(maxsize=1024)  # a brief compares each wish with all later ones
def subject_of(text: str) -> str:
    folded = fold(text)
    for subject, pattern in _SLOTS.items():
        if pattern.search(folded):
            return subject
    words = _telling_words(folded)
    # An early number says which thing is meant ("node 2"); a later one is the value, which may change.
    named = words[:2] + [word for word in words[2:] if not word[0].isdigit()]
    parts = (word[: _LONGEST_WORD if word.isascii() else _LONGEST_PHRASE] for word in named[:_MOST_WORDS])
    return "-".join(parts) or "general"


def is_guessed(entry: Entry) -> bool:
    """Tell a subject that `add` took from the text from one that someone gave.

    A file may lack the mark. Then the title tells, which `add` takes from the text too and `write` is given.
    """
    if entry.subject_guessed:
        return True
    subject = re.sub(r"(?:\+{1,3}|/[0-9a-f]{8})$", "", entry.subject or "")
    guess = subject_of(entry.body)
    if subject != entry.subject and subject == guess:
        return True
    # A successor keeps the subject, whatever its own words.
    return not has_own_title(entry) and (guess == entry.subject or subject in _SLOTS)


def replaces(later: str, earlier: str) -> bool:
    """Tell whether two statements are the same but for the choice that they make.

    A shared subject is not enough: "tabs in Makefiles" and "spaces in Python" both hold.
    """
    subject = subject_of(later)
    if subject != subject_of(earlier):
        return False
    if subject.startswith("person/"):
        return True
    texts = [fold(later), fold(earlier)]
    choices = [set(re.findall(_CHOICES, text)) for text in texts]
    # "Never use yarn" holds beside "use pnpm".
    if choices[0] != choices[1] and any(re.search(_NEGATION, text) for text in texts):
        return False
    rests = [set(_telling_words(re.sub(_CHOICES, " ", text))) for text in texts]
    return rests[0] == rests[1]


def _telling_words(folded: str) -> list[str]:
    bare = _CHINESE_CUES.sub(" ", re.sub(r"\w{1,30}n't|'\w+", "", folded))
    found = re.findall(r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[+#]|\.(?=\w))*", bare)
    return [word for word in found if word not in _CUE_WORDS]


# JOINED: What in a message will still be worth knowing next month. Rules only: no model, no index, no files.


PREFERENCE, DECISION, FACT = "preference", "decision", "note"
DURABLE = (PREFERENCE, DECISION, FACT)
# Why a sentence is left out.
SECRET, QUESTION, GUESS, PASTED = "secret", "question", "guess", "pasted"
PASSING, REQUEST, CHATTER = "passing", "request", "chatter"

LONGEST_STATEMENT = 400  # characters; what runs on for longer was pasted
_HIDDEN = (MASK, PRIVATE)
_CLAUSE_END = re.compile(r"[，；]|[,;] ?")
_PARTICULAR = re.compile(r"\d|(?<=.)[A-Z]|\w[/_.]\w|[\u3400-\u9fff] ?[a-z]|[a-z] ?[\u3400-\u9fff]")


@dataclass(frozen=True)
class Statement(Result):
    text: str
    memory_type: str  # "preference", "decision", or "note" for a fact
    subject: str


@dataclass(frozen=True)
class LeftOut(Result):
    text: str
    reason: str  # "secret", "question", "guess", "pasted", "passing", "request" or "chatter"


def statements(text: str) -> list[Statement]:
    """Return the durable facts, preferences and decisions in what a person wrote, in their own words."""
    return list(dict.fromkeys(found for found in sift(text) if isinstance(found, Statement)))


def sift(text: str) -> Iterator[Statement | LeftOut]:
    """Judge each sentence of a message. Code, logs and quoted lines are passed over."""
    in_job = False
    # Masked as a whole, since a secret may span sentences or follow its label on the next line.
    for sentence in pasted.sentences(mask_credentials(without_own_blocks(without_private(text)))):
        point, is_marked = _point(sentence.text)
        was_in_job, in_job = in_job, in_job or bool(cues.JOB.search(fold(point[:LONGEST_STATEMENT])))
        kind = _kind(point, is_marked=is_marked, heading=sentence.heading, in_job=in_job)
        if kind not in (PREFERENCE, DECISION) and not is_marked:
            point, kind = _by_clause(point, kind, in_job=was_in_job)
        if holds_secret(sentence.text):
            yield left_out(sentence.text, SECRET)
        elif kind in DURABLE:
            yield Statement(point, kind, subject_of(point))
        else:
            yield left_out(sentence.text, kind)


def left_out(text: str, reason: str) -> LeftOut:
    shown = mask_credentials(normalized("NFKC", text)) if reason == SECRET else text
    return LeftOut(shown if len(shown) <= LONGEST_STATEMENT else f"{shown[:LONGEST_STATEMENT]}…", reason)


def holds_secret(text: str) -> bool:
    masked = mask_credentials(normalized("NFKC", text))
    return any(mark in masked for mark in _HIDDEN)


def _point(sentence: str) -> tuple[str, bool]:
    """Return a sentence without its opening words and the job that follows, and if it says "remember"."""
    start = 0
    while opener := cues.OPENER.match(sentence, start):
        start = opener.end()
    marked = cues.REMEMBER.match(sentence, start)
    point = sentence[marked.end() if marked else start :].strip()
    for pause in _CLAUSE_END.finditer(point[:LONGEST_STATEMENT]):
        head, rest = point[: pause.start()], fold(point[pause.end() : 2 * LONGEST_STATEMENT])
        is_job = cues.NEXT_JOB.match(rest) and not (cues.RULE.search(rest) or cues.STANDING.search(rest))
        # "From now on, please use pnpm" has no point before its pause.
        if is_job and _is_whole(fold(head)) and _kind(head) in DURABLE:
            return head, bool(marked)
    return point, bool(marked)


def _is_whole(clause: str) -> bool:
    is_frame = re.match(r"if |when|every time|each time|any time|如果|每次|每当|凡是", clause)
    return not (is_frame or re.search("[时前后候话]$", clause)) and _says_something(clause)


def _says_something(said: str) -> bool:
    """Tell a statement from a bare cue, such as "Agreed." or 就这么定了."""
    rest = cues.DECISION.sub("", cues.STANDING.sub("", said))
    rest = re.sub(
        r"\b(?:on|to|do|it|that|this|so|then|we|i)\b|[那就好吧了啊]|这[么样]|已经|我们?|\W", "", rest
    )
    return len(rest) >= 2


def _kind(sentence: str, *, is_marked: bool = False, heading: str = "", in_job: bool = False) -> str:
    """Return the type of memory that a sentence would make, or the reason why it makes none."""
    if len(sentence) > LONGEST_STATEMENT or sentence.endswith((":", "：")):
        return CHATTER
    written = pasted.without_quotations(sentence)
    said = pasted.spelled_out(fold(written))
    if not _says_something(said):
        return CHATTER
    if is_marked and "?" not in said:
        return DECISION if cues.DECISION.search(said) else _as_wish(said, heading, in_job=False) or FACT
    is_polite_rule = cues.POLITE_REQUEST.search(said) and (
        cues.STANDING.search(said) or cues.RULE.search(said)
    )
    if cues.QUESTION.search(said) and not is_polite_rule:
        return QUESTION
    if cues.GUESS.search(said):
        return GUESS
    if cues.PASSING.search(cues.STANDING.sub("", said)) and not _is_dated_decision(said):
        return PASSING
    if cues.DECISION.search(said) and not (cues.POINTING.search(said) or cues.REPORTED.search(said)):
        return DECISION
    return _as_wish(said, heading, in_job=in_job) or _as_fact(written, said, in_job=in_job)


def _by_clause(sentence: str, kind: str, *, in_job: bool) -> tuple[str, str]:
    """People run what lasts and what they want now into one sentence. Return the first part, and its type.

    Without such a part, return the sentence and the `kind` that it has as a whole.
    """
    if len(sentence) > LONGEST_STATEMENT or sentence.endswith((":", "：")):
        return sentence, kind
    spans = pasted.clauses(sentence)
    written = [pasted.without_quotations(sentence[start:end]) for start, end in spans]
    said = [cues.FILLER.sub("", pasted.spelled_out(fold(clause))) for clause in written]
    said = [re.sub("^(?:can|could) you (?:please )?not ", "don't ", clause) for clause in said]
    if any(map(cues.FOR_NOW.search, said)):
        return sentence, kind
    for at, clause in enumerate(said):
        before = said[at - 1] if at else ""
        if cues.UNREAL.search(clause):
            break
        found = _implied(clause, before, in_job=in_job)
        if not found and len(said) > 1:
            found = _outright(written[at], clause, in_job=in_job)
        if found:
            # Its neighbours stay with it, up to the nearest on each side that is about the job at hand.
            first = next((n for n in range(at, 0, -1) if kind != FACT and _is_about_now(said[n - 1])), 0)
            last = next((n for n in range(at, len(said) - 1) if _is_next_job(said[n + 1])), len(said) - 1)
            if found == FACT or not any(map(_narrows, said[: last + 1])):
                return sentence[spans[first][0] : spans[last][1]], found
        in_job = in_job or bool(cues.JOB.search(clause) or cues.THIS_JOB.match(clause))
    return sentence, kind


def _implied(said: str, before: str, *, in_job: bool) -> str | None:
    if cues.QUESTION.search(said) or not _says_something(said):
        return None
    if cues.is_decision(said, before):
        return DECISION
    if not in_job and cues.is_wish(said, before):
        return PREFERENCE
    if cues.PASSING.search(said) or (cues.POINTING.search(said) and not said.startswith("this is a")):
        return None
    return FACT if cues.is_fact(said) and (_is_ours(said) or not in_job) else None


def _outright(written: str, said: str, *, in_job: bool) -> str | None:
    """A bare "X is Y" inside a longer sentence mostly describes the problem at hand."""
    kind = _kind(written, in_job=in_job)
    is_wish = kind == PREFERENCE and not in_job
    return kind if is_wish or kind == DECISION or (kind == FACT and _is_ours(said)) else None


def _is_ours(said: str) -> bool:
    return bool(cues.OURS.search(said) or said.startswith(("i ", "i'", "我")))


def _narrows(clause: str) -> bool:
    """After "in this file" or before "just today", a wish is no lasting one."""
    return bool(cues.THIS_ONE.search(clause) or cues.PASSING.search(clause))


def _is_about_now(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.POINTING, cues.YOUR_DOING))


def _is_next_job(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.JOB, cues.THIS_JOB))


def _is_dated_decision(said: str) -> bool:
    """In "Today we chose Go", the day is when it was decided and not how long it holds."""
    decided = cues.DECISION.search(said)
    return decided is not None and not (
        cues.PASSING.search(said, decided.start()) or cues.FOR_NOW.search(said)
    )


def _as_wish(said: str, heading: str, *, in_job: bool) -> str | None:
    if cues.STANDING.search(said):
        return PREFERENCE
    if cues.POINTING.search(said):
        return None
    if cues.RULES_HEADING.search(fold(heading[:LONGEST_STATEMENT])) and not in_job:
        return PREFERENCE
    found = cues.RULE.search(said) or cues.MANNER.search(said) or cues.LIKING.search(said)
    if not (found or in_job or cues.ON_THE_SPOT.search(said)):
        found = cues.REQUIREMENT.search(said)
    return PREFERENCE if found and not cues.REPORTED.search(said, 0, found.end()) else None


def _as_fact(written: str, said: str, *, in_job: bool) -> str:
    is_pointing = cues.POINTING.search(said)
    if cues.ABOUT_ME.search(said) and not is_pointing:
        return FACT
    if cues.ORDER.search(said):
        return REQUEST
    is_ours = cues.OURS.search(said)
    if is_pointing or cues.AT_HAND.search(said) or (in_job and not is_ours):
        return PASSING
    is_particular = is_ours or _PARTICULAR.search(written) or cues.GENERAL.search(said)
    return FACT if is_particular and cues.STATE.search(said) and not cues.SMALL_TALK.search(said) else CHATTER


# JOINED: Telling what one person wants of their agents from what holds for a whole team.


_LONGEST_NOTE = 1000  # characters; a longer one is a document, whatever wishes it holds
_LONGEST_PROMPT = 20_000
_OF_THE_TEAM = cues.any_of(
    r"we(?:'\w+)? our team everyone everybody th(?:is|e)_(?:repo(?:sitory)?|project|codebase)",
    "我们 咱们 团队 大家 所有人 全[组员] (?:本|这个?)(?:项目|仓库)",
)
_HOW_TO_ANSWER = cues.any_of(
    r"""(?:answer|address|(?:reply|respond|speak|talk|write|explain)(?:_\w+)?_to)_me_(?:in|as|like|with\w*)
    (?:^|[.,;:!]_)(?:(?:please|always|only)_)*(?:answer|reply|respond|speak)_(?:only_)?in_\w+""",
    "(?:回答|回复|称呼)我(?!们|的) [跟和对]我(?:说话|交流|沟通|[说讲][中英日]文)",
)


def is_personal(entry: Entry) -> bool:
    """Tell whether a memory, or a captured prompt, states a wish that is only its author's."""
    if entry.session:
        role, text = role_and_text(entry.body)
        return role == USER and _holds_wish(text[:_LONGEST_PROMPT], typed_as_fact=False)
    if entry.memory_type == PREFERENCE:
        return not _is_the_teams(fold(f"{entry.title}\n{entry.body}"[:_LONGEST_NOTE]))
    is_short_note = entry.memory_type == FACT and len(entry.body) <= _LONGEST_NOTE
    return is_short_note and _holds_wish(entry.body, typed_as_fact=True)


def _holds_wish(text: str, *, typed_as_fact: bool) -> bool:
    """A rule that was saved as a note is the team's, unless it speaks of its author."""
    if any(_HOW_TO_ANSWER.search(fold(line.strip())) for line in text.splitlines()):
        return True
    wishes = (fold(found.text) for found in statements(text) if found.memory_type == PREFERENCE)
    return any(_is_the_authors(wish) if typed_as_fact else not _is_the_teams(wish) for wish in wishes)


def _is_the_authors(said: str) -> bool:
    return bool(cues.SPEAKS_OF_ITSELF.search(said) or cues.MANNER.search(said))


def _is_the_teams(said: str) -> bool:
    return bool(_OF_THE_TEAM.search(said)) and not (_is_the_authors(said) or _HOW_TO_ANSWER.search(said))
