"""Finding the preferences, decisions and facts in a message that will still be worth knowing next month.

Also what follows from their wording: a guess at each one's subject, and whether it is personal or the team's.
All by the rules in `cues`, with no model, index or file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.result import Result
from uams_hybrid.sessions import cues
from uams_hybrid.sessions.cues import any_of
from uams_hybrid.sessions.turns import USER, role_and_text, without_own_blocks
from uams_hybrid.text.credentials import MASK, mask_credentials
from uams_hybrid.text.decoding import normalized
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import fold
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.sentences import QUOTATION, masked, split_sentences
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS

PREFERENCE, DECISION, FACT = "preference", "decision", "note"
DURABLE = (PREFERENCE, DECISION, FACT)
# Why a sentence is left out.
SECRET, QUESTION, GUESS, PASTED = "secret", "question", "guess", "pasted"
PASSING, REQUEST, CHATTER = "passing", "request", "chatter"

LONGEST_STATEMENT = 400  # characters; what runs on for longer was pasted
_MAX_NOTE_LENGTH = 1000  # a longer note is a document, whatever wishes it holds
_MAX_PROMPT_LENGTH = 20_000

_LIST_ITEM = re.compile(r"\s*(?:[-*+•]\s+|\d{1,2}(?:[.)]\s+|、))")
# Quotations, shell and log lines, markup, diffs, and lines that end like code.
_NOT_PROSE = re.compile(
    r"\s{4}|\t|\s*(?:[>$<|{}@]|//|/\*|\[?\d{2,4}[-:/]\d\d|[+-]\S|[A-Z]{4,} |\w+Error\b)|.*[{};]\s*$"
    r"|\s*(?:fatal|error|warning|hint|help|remote|panic): |npm (?:ERR|WARN)"
)
# A sentence that starts so takes back a part of the one before it, and must stay with it.
_EXCEPTION = re.compile(
    r"\s*(?:(?:unless|except|but not|but only|only if)\b|除非|除了|但是?[不只])", re.IGNORECASE
)
_PAUSE = re.compile(
    r"[，；] ?|[,;] |[,;](?=[\u3400-\u9fff])| [-–—]+ "
    r"|(?<!\bis)(?<!are)(?<!was)(?<!not)(?<!'[sm]) (?=so (?!that|much|many|far|i can)\w)"
    r"|(?<=[\u3400-\u9fff]{2}) (?=[\u3400-\u9fff]{2})"
)
# These are also typed without the apostrophe.
_CONTRACTIONS = """
    i'm i've don't doesn't didn't can't won't isn't aren't haven't shouldn't you're we've let's that's what's
    there's
"""
_SPELLINGS = {
    **{word.replace("'", ""): word for word in _CONTRACTIONS.split()},
    "u": "you",
    "ur": "your",
    "pls": "please",
    "plz": "please",
    "gonna": "going to",
}
_CLAUSE_END = re.compile(r"[，；]|[,;] ?")
_PARTICULAR = re.compile(r"\d|(?<=.)[A-Z]|\w[/_.]\w|[\u3400-\u9fff] ?[a-z]|[a-z] ?[\u3400-\u9fff]")

_OF_THE_TEAM = any_of(
    r"we(?:'\w+)? our team everyone everybody th(?:is|e)_(?:repo(?:sitory)?|project|codebase)",
    "我们 咱们 团队 大家 所有人 全[组员] (?:本|这个?)(?:项目|仓库)",
)
_HOW_TO_ANSWER = any_of(
    r"""(?:answer|address|(?:reply|respond|speak|talk|write|explain)(?:_\w+)?_to)_me_(?:in|as|like|with\w*)
    (?:^|[.,;:!]_)(?:(?:please|always|only)_)*(?:answer|reply|respond|speak)_(?:only_)?in_\w+""",
    "(?:回答|回复|称呼)我(?!们|的) [跟和对]我(?:说话|交流|沟通|[说讲][中英日]文)",
)

_MAX_SUBJECT_WORDS = 4
_MAX_WORD_LENGTH = 24
_MAX_PHRASE_LENGTH = 8  # Chinese characters
_CHOICE = r"(?:use|uses|using|prefer|with|to|on|chose|picked|用|选了?|成|到|喜欢) ?"

# Choices whose alternatives share no word, so that the words alone would never bring them together.
_KNOWN_SUBJECTS = {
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
    """Classify each sentence of a message. Code, logs and quoted lines are passed over."""
    in_job = False  # after an order to make something, the sentences describe that thing
    # Masked as a whole, since a secret may span sentences or follow its label on the next line.
    for sentence, heading in _prose_sentences(mask_credentials(without_own_blocks(without_private(text)))):
        core, says_remember = _core_of(sentence)
        was_in_job, in_job = in_job, in_job or bool(cues.JOB.search(fold(core[:LONGEST_STATEMENT])))
        kind = _classify(core, says_remember=says_remember, heading=heading, in_job=in_job)
        if kind not in (PREFERENCE, DECISION) and not says_remember and _may_be_statement(core):
            core, kind = _lasting_clauses(core, kind, in_job=was_in_job) or (core, kind)
        if holds_secret(sentence):
            yield left_out(sentence, SECRET)
        elif kind in DURABLE:
            yield Statement(core, kind, subject_of(core))
        else:
            yield left_out(sentence, kind)


def left_out(text: str, reason: str) -> LeftOut:
    shown = mask_credentials(normalized("NFKC", text)) if reason == SECRET else text
    return LeftOut(shown if len(shown) <= LONGEST_STATEMENT else f"{shown[:LONGEST_STATEMENT]}…", reason)


def holds_secret(text: str) -> bool:
    shown = mask_credentials(normalized("NFKC", text))
    return MASK in shown or PRIVATE in shown


@lru_cache(maxsize=1024)  # a brief compares each wish with all later ones
def subject_of(text: str) -> str:
    """Guess a subject, which should be the same for two statements that cannot both hold."""
    folded = fold(text)
    for subject, pattern in _KNOWN_SUBJECTS.items():
        if pattern.search(folded):
            return subject
    words = _content_words(folded)
    # An early number says which thing is meant ("node 2"); a later one is the value, which may change.
    named = words[:2] + [word for word in words[2:] if not word[0].isdigit()]
    parts = (
        word[: _MAX_WORD_LENGTH if word.isascii() else _MAX_PHRASE_LENGTH]
        for word in named[:_MAX_SUBJECT_WORDS]
    )
    return "-".join(parts) or "general"


def is_guessed(entry: Entry) -> bool:
    """Tell whether an entry's subject was guessed by `add`, rather than given by someone.

    If the file lacks the field that says so, the title tells: `add` derives one, `write` is given one.
    """
    if entry.subject_guessed:
        return True
    subject = re.sub(r"(?:\+{1,3}|/[0-9a-f]{8})$", "", entry.subject or "")
    guess = subject_of(entry.body)
    if subject != entry.subject and subject == guess:
        return True
    # A successor keeps the subject, whatever its own words.
    return not has_own_title(entry) and (guess == entry.subject or subject in _KNOWN_SUBJECTS)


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
    if choices[0] != choices[1] and any(has_negation(t) or re.search(r"\bstop\b", t) for t in texts):
        return False
    rests = [set(_content_words(re.sub(_CHOICES, " ", text))) for text in texts]
    return rests[0] == rests[1]


def is_personal(entry: Entry) -> bool:
    """Tell whether a memory, or a captured prompt, states a wish that is only its author's."""
    if entry.session:
        role, text = role_and_text(entry.body)
        return role == USER and _holds_personal_wish(text[:_MAX_PROMPT_LENGTH], is_note=False)
    if entry.memory_type == PREFERENCE:
        return not _is_the_teams(fold(f"{entry.title}\n{entry.body}"[:_MAX_NOTE_LENGTH]))
    is_short_note = entry.memory_type == FACT and len(entry.body) <= _MAX_NOTE_LENGTH
    return is_short_note and _holds_personal_wish(entry.body, is_note=True)


def _prose_sentences(message: str) -> Iterator[tuple[str, str]]:
    """Yield each sentence outside code, logs and quotes, with the heading of its list if it is in one."""
    prose = without_code_blocks(message.replace("\r\n", "\n"))
    heading = ""
    # Lines that were wrapped by hand are joined first.
    for line in re.sub(r"(?<=[^\n]{50}[a-z,])\n(?=[a-z]+ )", " ", prose).splitlines():
        item = _LIST_ITEM.match(line)
        if not line.strip() or (not item and _NOT_PROSE.match(line)):
            continue
        text = line[item.end() if item else 0 :].strip()
        if not item:
            heading = text if text.endswith((":", "：")) or text.startswith("#") else ""
        if not text.startswith("#"):
            yield from ((one, heading if item else "") for one in split_sentences(text, _EXCEPTION))


def _clause_spans(sentence: str) -> list[tuple[int, int]]:
    pauses = list(_PAUSE.finditer(masked(sentence, QUOTATION)))
    starts, ends = [0, *(one.end() for one in pauses)], [*(one.start() for one in pauses), len(sentence)]
    return list(zip(starts, ends, strict=True))


def _without_quotations(sentence: str) -> str:
    """Put a name in place of each quotation, whose words are not the writer's own. A single word stays."""
    return re.sub(
        QUOTATION,
        lambda found: "X1" if re.search(r"[ \u3400-\u9fff]", found[0]) else found[0][1:-1],
        sentence,
    )


def _normalize(text: str) -> str:
    """Return the form that cues are matched against: folded, and with shorthand such as "pls" spelled out."""
    return re.sub(
        r"(?<![\w'./-])[a-z]+(?![\w'/-])", lambda word: _SPELLINGS.get(word[0], word[0]), fold(text)
    )


def _core_of(sentence: str) -> tuple[str, bool]:
    """Return a sentence without its opening words or a trailing order, and whether it says "remember"."""
    start = 0
    while opener := cues.OPENER.match(sentence, start):
        start = opener.end()
    marked = cues.REMEMBER.match(sentence, start)
    core = sentence[marked.end() if marked else start :].strip()
    for pause in _CLAUSE_END.finditer(core[:LONGEST_STATEMENT]):
        head, rest = core[: pause.start()], fold(core[pause.end() : 2 * LONGEST_STATEMENT])
        is_job = cues.NEXT_JOB.match(rest) and not (cues.RULE.search(rest) or cues.STANDING.search(rest))
        # "From now on, please use pnpm" says nothing before its comma.
        if is_job and _is_main_clause(fold(head)) and _classify(head) in DURABLE:
            return head, bool(marked)
    return core, bool(marked)


def _is_main_clause(clause: str) -> bool:
    """Tell a main clause from one that only sets a condition or a time."""
    is_frame = re.match(r"if |when|every time|each time|any time|如果|每次|每当|凡是", clause)
    return not (is_frame or re.search("[时前后候话]$", clause)) and _says_something(clause)


def _says_something(said: str) -> bool:
    """Tell a statement from a bare cue, such as "Agreed." or 就这么定了."""
    rest = cues.DECISION.sub("", cues.STANDING.sub("", said))
    rest = re.sub(
        r"\b(?:on|to|do|it|that|this|so|then|we|i)\b|[那就好吧了啊]|这[么样]|已经|我们?|\W", "", rest
    )
    return len(rest) >= 2


def _may_be_statement(sentence: str) -> bool:
    return len(sentence) <= LONGEST_STATEMENT and not sentence.endswith((":", "："))


def _classify(sentence: str, *, says_remember: bool = False, heading: str = "", in_job: bool = False) -> str:
    """Return the type of memory that a sentence would make, or the reason why it makes none."""
    if not _may_be_statement(sentence):
        return CHATTER
    written = _without_quotations(sentence)
    said = _normalize(written)
    if not _says_something(said):
        return CHATTER
    if says_remember and "?" not in said:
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


def _lasting_clauses(sentence: str, kind: str, *, in_job: bool) -> tuple[str, str] | None:
    """Return the part of a sentence that lasts, and its type, given the `kind` of the sentence as a whole.

    People often run a rule and what they want now into one sentence.
    """
    spans = _clause_spans(sentence)
    written = [_without_quotations(sentence[start:end]) for start, end in spans]
    said = [cues.FILLER.sub("", _normalize(clause)) for clause in written]
    said = [re.sub("^(?:can|could) you (?:please )?not ", "don't ", clause) for clause in said]
    if any(map(cues.FOR_NOW.search, said)):
        return None
    for at, clause in enumerate(said):
        before = said[at - 1] if at else ""
        if cues.UNREAL.search(clause):
            break
        found = _implied_type(clause, before, in_job=in_job)
        if not found and len(said) > 1:
            found = _stated_type(written[at], clause, in_job=in_job)
        if found:
            # Its neighbours stay with it, up to the nearest on each side that is about the job at hand.
            first = next((n for n in range(at, 0, -1) if kind != FACT and _is_about_now(said[n - 1])), 0)
            last = next((n for n in range(at, len(said) - 1) if _is_next_job(said[n + 1])), len(said) - 1)
            if found == FACT or not any(map(_limits_scope, said[: last + 1])):
                return sentence[spans[first][0] : spans[last][1]], found
        in_job = in_job or bool(cues.JOB.search(clause) or cues.THIS_JOB.match(clause))
    return None


def _implied_type(said: str, before: str, *, in_job: bool) -> str | None:
    """Return the type of memory that a clause implies by its grammar, if any."""
    if cues.QUESTION.search(said) or not _says_something(said):
        return None
    if cues.is_decision(said, before):
        return DECISION
    if not in_job and cues.is_wish(said, before):
        return PREFERENCE
    if cues.PASSING.search(said) or (cues.POINTING.search(said) and not said.startswith("this is a")):
        return None
    return FACT if cues.is_fact(said) and (_is_ours(said) or not in_job) else None


def _stated_type(written: str, said: str, *, in_job: bool) -> str | None:
    """Classify a clause like a sentence, but more strictly: there "X is Y" mostly describes a problem."""
    kind = _classify(written, in_job=in_job)
    is_wish = kind == PREFERENCE and not in_job
    return kind if is_wish or kind == DECISION or (kind == FACT and _is_ours(said)) else None


def _is_ours(said: str) -> bool:
    return bool(cues.OURS.search(said) or said.startswith(("i ", "i'", "我")))


def _limits_scope(clause: str) -> bool:
    """Tell a clause such as "in this file" or "just today", beside which a wish does not last."""
    return bool(cues.THIS_ONE.search(clause) or cues.PASSING.search(clause))


def _is_about_now(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.POINTING, cues.YOUR_DOING))


def _is_next_job(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.JOB, cues.THIS_JOB))


def _is_dated_decision(said: str) -> bool:
    """Tell "Today we chose Go", where the day says when it was decided and not how long it holds."""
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


def _content_words(folded: str) -> list[str]:
    """Return the words of a statement but for stop words and cues."""
    bare = _CHINESE_CUES.sub(" ", re.sub(r"\w{1,30}n't|'\w+", "", folded))
    found = re.findall(r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[+#]|\.(?=\w))*", bare)
    return [word for word in found if word not in _CUE_WORDS]


def _holds_personal_wish(text: str, *, is_note: bool) -> bool:
    """Look for a personal wish. In a note a wish is the team's by default, and in a prompt its author's."""
    if any(_HOW_TO_ANSWER.search(fold(line.strip())) for line in text.splitlines()):
        return True
    wishes = (fold(found.text) for found in statements(text) if found.memory_type == PREFERENCE)
    return any(_is_the_authors(wish) if is_note else not _is_the_teams(wish) for wish in wishes)


def _is_the_authors(said: str) -> bool:
    return bool(cues.SPEAKS_OF_ITSELF.search(said) or cues.MANNER.search(said))


def _is_the_teams(said: str) -> bool:
    return bool(_OF_THE_TEAM.search(said)) and not (_is_the_authors(said) or _HOW_TO_ANSWER.search(said))
