"""Finding the preferences, decisions and facts in a message that will still be worth knowing next month.

Also what follows from their wording: a guess at each one's subject, and whether it is personal or the team's.
`lasting` judges each clause.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.result import Result
from uams_hybrid.sessions.lasting import FACT, PREFERENCE, STANDING, Clause, Setting, clauses_of, judge, read
from uams_hybrid.sessions.rules import LIKELY
from uams_hybrid.sessions.turns import USER, role_and_text, without_own_blocks
from uams_hybrid.text.credentials import MASK, mask_credentials
from uams_hybrid.text.decoding import normalized
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import fold
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS

# Why a sentence is left out.
SECRET, QUESTION, GUESS, PASTED = "secret", "question", "guess", "pasted"
PASSING, REQUEST, CHATTER = "passing", "request", "chatter"

LONGEST_STATEMENT = 400  # characters; what runs on for longer was pasted
_MAX_NOTE_LENGTH = 1000  # a longer note is a document, whatever wishes it holds
_MAX_PROMPT_LENGTH = 20_000


def any_of(english: str, chinese: str = "") -> re.Pattern[str]:
    return re.compile(alternatives(english, chinese))


def alternatives(english: str, chinese: str = "") -> str:
    """Return a pattern for folded text. English alternatives are whole words, with `_` for a space."""
    words = _one_of(english).replace("_", " ")
    return rf"(?<![a-z\d']){words}(?![a-z\d])" + (f"|{_one_of(chinese)}" if chinese else "")


def _one_of(listed: str) -> str:
    """Join alternatives that white space separates. A backslash continues one on the next line."""
    return "(?:" + "|".join(re.sub(r"\\\n *", "", listed).split()) + ")"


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
# What is said before the point, and is no part of it.
_OPENER = re.compile(
    r"(?i)(?:ok(?:ay)?|yes|yeah|no|nope|well|hi|hello|hey|thanks|thank you|great|good|cool|sure|alright|right"
    r"|oh|ugh|hmm|so|also|and|but|now|actually|additionally|btw|by the way|anyway|sorry|fyi|heads up"
    r"|indeed|first(?:ly)?|second(?:ly)?|lastly|finally"
    r"|好的?|好吧|嗯+|哦|行|不?[对對]|[对對]了|[谢謝]{2}|你好|另外|[还還]有|[顺順]便[说說]一下|提醒一下|注意"
    r"|抱歉|不好意思|哈哈+) ?[,，:：!！] ?|(?:oh and|also|and|btw|fyi) |另外"
)
_REMEMBER = re.compile(
    r"(?i)(?:please )?(?:(?:remember|keep in mind|bear in mind)(?: that| this)?|note that|note(?=:)"
    r"|for the record|for future reference)(?: ?: ?|(?<!remember), ?| )(?!to |when |how |what )"
    r"|[请請]?(?:[帮幫]我)?[记記](?:住|一下|下)[:：,， ]*"
)
# Whatever else it says, a sentence with one of these does not last.
_ONLY_NOW = any_of(
    r"""for_now this_(?:time|once) temporarily (?:just|only)_(?:for_)?today
    ^(?:in|for)_this_(?:file|function|pr|task|one) (?:option|approach|plan)_[a-d\d]""",
    "暂时 临时 这次先 方案\\s?[a-d\\d一二三](?![a-z]) ^这个(?:文件|函数|模块)里",
)
_ASIDES = ("oh ", "oh,", "btw", "by the way", "对了", "顺便")  # what follows is no part of the job
_AUXILIARIES = ("is", "are", "does", "did", "should", "shall", "was", "were")

SPEAKS_OF_ITSELF = any_of(r"i(?:'\w+)? me my", "我(?!们)")
# Indexing seldom needs those below, so they are compiled when first used.
_OF_THE_TEAM = alternatives(
    r"we(?:'\w+)? our team everyone everybody th(?:is|e)_(?:repo(?:sitory)?|project|codebase)",
    "我们 咱们 团队 大家 所有人 全[组员] (?:本|这个?)(?:项目|仓库)",
)
_HOW_TO_ANSWER = alternatives(
    r"""(?:answer|address|(?:reply|respond|speak|talk|write|explain)(?:_\w+)?_to)_me_(?:in|as|like|with\w*)
    (?:^|[.,;:!]_)(?:(?:please|always|only)_)*(?:answer|reply|respond|speak)_(?:only_)?in_\w+""",
    "(?:回答|回复|称呼)我(?!们|的) [跟和对]我(?:说话|交流|沟通|[说讲][中英日]文)",
)
_MANNER = alternatives(
    r"""(?:answer|reply|respond|speak)_in be_(?:more_)?(?:concise|brief|direct)
    keep_(?:your_)?(?:answers|replies|responses|comments|commit) no_(?:emojis?|preambles?|apologies)""",
    "用[中英日]文(?:回答|回复|交流) (?:回答|回复)要?(?:简洁|简短|直接)",
)
_PERHAPS_A_WISH = 0.15  # a score; privacy errs on the side of a wish

_MAX_SUBJECT_WORDS = 4
_MAX_WORD_LENGTH = 24
_MAX_PHRASE_LENGTH = 8  # Chinese characters
_CHOICE = r"(?:use|uses|using|prefer|with|to|on|chose|picked|用|选了?|成|到|喜欢) ?"

# Choices whose alternatives share no word, so that the words alone would never bring them together.
_KNOWN_SUBJECTS = {
    "tools/js-packages": (rf"(?:{_CHOICE}|[?:] ?)(?:pnpm|npm|yarn|bun)(?![a-z]| [a-z]+ -)"),
    "tools/python-packages": (rf"{_CHOICE}(?:uv|pip|poetry|pipenv|pdm|conda)(?![a-z])"),
    "style/indentation": alternatives(
        r"(?:use|prefer|with|always)_(?:\w+[_-])?(?:tabs|spaces) indentation", "缩进"
    ),
    "replies/language": alternatives(
        r"(?:answer|reply|respond|talk_to_me)_in_(?:\w+_)?(?:\w+(?:ish|ese|an|ch))",
        "[中英日]文(?:回答|回复|交流)",
    ),
    "person/name": alternatives("my_name call_me", "我叫 叫我 我的名字"),
    "person/home": alternatives("i_(?:now_)?live_in i_moved_to", "我(?:现在|目前|家)?住在 我.{0,6}搬到"),
}
_CUES = """
    always never please now going forward future next time use uses used using prefer prefers like love hate
    avoid rather want usually only decided agreed chose picked settled go let decision final answer instead
    runs run whenever default stop really team
"""
_CUE_WORDS = ENGLISH_STOP_WORDS | set(_CUES.split())
_CHINESE_CUES = (
    "以后|今后|下次|从现在开始|每次|永远|一律|统一|必须|禁止|不要|不许|不再|别再|尽量|优先|默认|原则上"
    "|我们|大家|已经|最终|决定|采用|使用|改用|选了|不?喜欢|讨厌|习惯|希望|结论|定了|能不能|都要"
    "|请(?!求)|这么|[我你那都就的了是在吧用把]"
)


class Statement(Result):
    text: str
    memory_type: str  # "preference", "decision", or "note" for a fact
    subject: str


class LeftOut(Result):
    text: str
    reason: str  # "secret", "question", "guess", "pasted", "passing", "request" or "chatter"


class Judged(NamedTuple):
    """A sentence, and the part of it that is most likely to last."""

    sentence: str
    text: str
    score: float
    kind: str  # what it is if it lasts
    reason: str  # why it is left out otherwise
    is_for_now: bool = False


def statements(text: str) -> list[Statement]:
    """Return the durable facts, preferences and decisions in what a person wrote, in their own words."""
    return list(dict.fromkeys(found for found in sift(text) if isinstance(found, Statement)))


def sift(text: str) -> Iterator[Statement | LeftOut]:
    """Classify each sentence of a message. Code, logs and quoted lines are passed over."""
    for one in judged(text):
        is_kept = one.score >= LIKELY
        yield (
            Statement(one.text, one.kind, subject_of(one.text))
            if is_kept
            else left_out(one.sentence, one.reason)
        )


def judged(text: str) -> Iterator[Judged]:
    for sentence, core, clauses, setting in parsed(text):
        if holds_secret(sentence):
            yield Judged(sentence, "", 0.0, FACT, SECRET)
        elif not clauses or _ONLY_NOW.search(fold(core)):
            yield Judged(sentence, "", 0.0, FACT, _reason(clauses) if clauses else CHATTER, bool(clauses))
        else:
            verdicts = [
                judge(clauses, at, setting) if is_asserted(clauses, at) else (0.0, FACT)
                for at in range(len(clauses))
            ]
            score, kind = max(verdicts)
            first, last = _kept_around(verdicts.index((score, kind)), clauses, [one for one, _ in verdicts])
            kept = _without_opener(core[first.start : last.end])
            if _REMEMBER.match(_without_opener(sentence)) and _reason(clauses) != QUESTION:
                kept, score = core, max(score, LIKELY)
            yield Judged(sentence, kept, score, kind, _reason(clauses))


def parsed(text: str) -> Iterator[tuple[str, str, list[Clause], Setting]]:
    """Yield each sentence, its core without opening words, the core's clauses, and where it stands."""
    # Masked as a whole, since a secret may span sentences or follow its label on the next line.
    text = mask_credentials(without_own_blocks(without_private(text)))
    sentences = []
    for sentence, heading in _prose_sentences(text):
        core = _without_opener(sentence)
        core = core[marked.end() :].strip() if (marked := _REMEMBER.match(core)) else core
        may_state = len(core) <= LONGEST_STATEMENT and not core.endswith((":", "："))
        clauses = [clause for clause in clauses_of(core) if clause.words] if may_state else []
        sentences.append((sentence, core, clauses, read(heading[:LONGEST_STATEMENT])[1] if heading else []))
    every = [clause for _, _, clauses, _ in sentences for clause in clauses]
    on_rules = any("RULE" in one.tags or _opening(one)[0] in STANDING for one in every)
    asks, after_job = "?" in text or "？" in text, False
    for sentence, core, clauses, heading_tags in sentences:
        after_job = after_job and not sentence.lower().startswith(_ASIDES)
        yield sentence, core, clauses, Setting(len(text), asks, on_rules, after_job, heading_tags)
        after_job = after_job or any(map(_is_job, clauses[:1]))


def is_asserted(clauses: Sequence[Clause], at: int) -> bool:
    """Tell a clause that the writer means from a question, a guess, and the words of someone else."""
    clause = clauses[at]
    is_polite_rule = "POLITE" in clause.tags and not STANDING.isdisjoint(clause.tags)
    if _is_question(clause) and not (is_polite_rule or "stop" in clause.words):
        return False
    if _announces_a_rule(clause) and at == len(clauses) - 1:
        return False
    is_reported = any(word in ("says", "said") for word in clause.words[1:4]) and clause.words[0] != "i"
    return not is_reported and "HEDGE" not in (*clause.tags, *(one.tags[0] for one in clauses[:at]))


def left_out(text: str, reason: str) -> LeftOut:
    shown = mask_credentials(normalized("NFKC", text)) if reason == SECRET else text
    return LeftOut(shown if len(shown) <= LONGEST_STATEMENT else f"{shown[:LONGEST_STATEMENT]}…", reason)


def holds_secret(text: str) -> bool:
    shown = mask_credentials(normalized("NFKC", text))
    return MASK in shown or PRIVATE in shown


def subject_of(text: str) -> str:
    """Guess a subject, which should be the same for two statements that cannot both hold."""
    folded = fold(text)
    for subject, pattern in _KNOWN_SUBJECTS.items():
        if re.search(pattern, folded):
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
    for line in re.sub(r"\n(?<=[^\n]{50}[a-z,]\n)(?=[a-z]+ )", " ", prose).splitlines():
        item = _LIST_ITEM.match(line)
        if not line.strip() or (not item and _NOT_PROSE.match(line)):
            continue
        text = line[item.end() if item else 0 :].strip()
        if not item:
            heading = text if text.endswith((":", "：")) or text.startswith("#") else ""
        if not text.startswith("#"):
            yield from ((one, heading if item else "") for one in split_sentences(text, _EXCEPTION))


def _without_opener(sentence: str) -> str:
    start = 0
    while opener := _OPENER.match(sentence, start):
        start = opener.end()
    return sentence[start:].strip()


def _kept_around(best: int, clauses: Sequence[Clause], scores: Sequence[float]) -> tuple[Clause, Clause]:
    """Return the first and last clause to keep. People run a rule and their next order together."""

    def is_about_now(at: int) -> bool:
        clause = clauses[at]
        is_narration = at < best and clause.words[0] in ("i'm", "i've") and "-ng" in clause.tags[:3]
        return scores[at] < LIKELY and (_is_question(clause) or _is_job(clause) or is_narration)

    first = next((at for at in range(best, 0, -1) if is_about_now(at - 1)), 0)
    last = next((at for at in range(best, len(clauses) - 1) if is_about_now(at + 1)), len(clauses) - 1)
    return clauses[first], clauses[last]


def _opening(clause: Clause) -> list[str]:
    """Return a clause's tags from its first telling word on."""
    return [tag for tag in clause.tags if tag not in ("AND", "PLEASE", "POLITE", "WHY")] or [""]


def _announces_a_rule(clause: Clause) -> bool:
    """Tell "Follow a new convention for names", which leaves the convention to the next sentence."""
    tags = clause.tags
    at = tags.index("RULE") if "RULE" in tags else 0
    is_stated = not {"BE", ":", "LIKE"}.isdisjoint(tags[at:]) or clause.words[at + 1 : at + 2] == ["of"]
    return "A" in tags[max(at - 4, 0) : at] and not (is_stated or clause.words[at].startswith("preference"))


def _is_job(clause: Clause) -> bool:
    """Tell an order about one particular thing: "fix the test", "add a flag", 把这个改一下."""
    tags = _opening(clause)
    if not clause.words[0].isascii():
        return "一_下" in clause.words or tags[0] == "JOB" or clause.words[:2] == ["先", "把"]
    return (tags[0] == "JOB" or clause.words[0] == "write") and not {"THE", "A", "POINT"}.isdisjoint(
        tags[1:3]
    )


def _is_question(clause: Clause) -> bool:
    if clause.words[-1] == "?" or clause.words[0] in _AUXILIARIES or "POLITE" in clause.tags:
        return True
    if clause.words[0] == "do" and clause.tags[1:2] in (["WE"], ["YOU"], ["I"]):
        return True
    asking = (word for word, tag in zip(clause.words, clause.tags, strict=True) if tag == "ASK")
    return "ASK" in clause.tags and (_opening(clause)[0] == "ASK" or not all(map(str.isascii, asking)))


def _reason(clauses: Sequence[Clause]) -> str:
    """Say what a sentence is, given that it does not last."""
    tags = {tag for clause in clauses for tag in clause.tags}
    opening = _opening(clauses[0])[0]
    if any(map(_is_question, clauses)):
        return QUESTION
    if "HEDGE" in tags:
        return GUESS
    if "NOW" not in tags and (opening in ("JOB", "CONDUCT", "USE", "LETS", "WANT") or "PLEASE" in tags):
        return REQUEST
    if opening == "NOT" and len(clauses[0].words) > 2:
        return REQUEST
    return PASSING if opening == "POINT" or not tags.isdisjoint(("NOW", "TROUBLE")) else CHATTER


def _content_words(folded: str) -> list[str]:
    """Return the words of a statement but for stop words and cues."""
    bare = re.sub(_CHINESE_CUES, " ", re.sub(r"\w{1,30}n't|'\w+", "", folded))
    found = re.findall(r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[+#]|\.(?=\w))*", bare)
    return [word for word in found if word not in _CUE_WORDS]


def _holds_personal_wish(text: str, *, is_note: bool) -> bool:
    """Look for a personal wish. In a note a wish is the team's by default, and in a prompt its author's."""
    if any(re.search(_HOW_TO_ANSWER, fold(line.strip())) for line in text.splitlines()):
        return True
    wishes = (fold(one.text or one.sentence) for one in judged(text) if _may_be_a_wish(one))
    return any(_is_the_authors(wish) if is_note else not _is_the_teams(wish) for wish in wishes)


def _may_be_a_wish(one: Judged) -> bool:
    if one.kind == PREFERENCE and one.score >= _PERHAPS_A_WISH:
        return True
    is_open = one.score < LIKELY and one.reason != QUESTION
    return is_open and not {"LIKE", "FUTURE"}.isdisjoint(read(one.sentence[:LONGEST_STATEMENT])[1])


def _is_the_authors(said: str) -> bool:
    return bool(SPEAKS_OF_ITSELF.search(said) or re.search(_MANNER, said))


def _is_the_teams(said: str) -> bool:
    return bool(re.search(_OF_THE_TEAM, said)) and not (
        _is_the_authors(said) or re.search(_HOW_TO_ANSWER, said)
    )
