"""What a rule is about, in a form that is quick to compare, so that a later rule can replace it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from uams_hybrid.conflicts.updates import announces_change
from uams_hybrid.sessions.cues import any_of
from uams_hybrid.sessions.rules import BAN, DUTY, NAMED
from uams_hybrid.sessions.wording import Clause, clauses_of
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import STOP_WORDS, stem

_TELLING_CLASSES = ("JOB", "CONDUCT", "STATE", "TROUBLE", "PICK")
# People frame a rule with these, and they say nothing of its topic.
_FRAMING = """
    i'd we'd like want need now new specific adopt follow following practice standard instruction coding code
    style consistent consistently ensure sure make please thing important key another additionally firstly
    secondly lastly finally first second one well good great get give declare define create writing write
    update change slight bit forget ignore disregard scrap cancel earlier previous apply fine ok okay again
    task regarding moving shifting gears introduce emphasize importance few more work stick keep project
    altogether primarily utilize
    再 可 以 取 消 作 废 条 前 之 需 必 吧 成 改 换 设 来
"""
_FRAMING_STEMS = frozenset(map(stem, _FRAMING.split()))
_SAME_AS = {
    "prefix": "start",
    "begin": "start",
    "suffix": "end",
    "indentation": "indent",
    "respond": "answer",
}
_SAME_AS |= {"reply": "answer", "回_复": "answer", "回_答": "answer"}
# Alternatives of which only one can hold at a time.
_FAMILIES = {
    "js": "npm pnpm yarn bun",
    "python": "uv pip poetry pipenv pdm conda",
    "indent": "tabs spaces",
    "language": "english chinese japanese german french spanish",
    "case": "camelcase snake_case pascalcase kebab-case",
}
_FAMILY_OF = {member: family for family, members in _FAMILIES.items() for member in members.split()}
_IN_ENGLISH = {"制表符": "tabs", "空格": "spaces", "中文": "chinese", "英文": "english", "日文": "japanese"}
_CHINESE_MEMBER = re.compile("|".join(_IN_ENGLISH))
_BEFORE_A_VALUE = ("with", "as", "prefix", "suffix", "以", "成", "缀")
_ADDING = ("add", "include", "import", "run", "call", "check", "加", "跑")  # two such rules both hold
_LITERAL = re.compile(r"""(?<![A-Za-z])['"`“‘]([^\s'"`”’]{1,40})['"`”’](?![A-Za-z])""")

_TAKING_BACK = {
    NAMED: any_of(
        r"""(?:forget|ignore|disregard|scrap|drop|cancel|withdraw)_(?:about_)?(?:(?:the|that|my|our)_\
        (?:\S{1,30}_){0,3}(?:rule|convention|instruction|preference)|what_i_(?:said|told_you))
        (?:rule|convention)_(?:\S{1,30}_){0,8}(?:no_longer|is_(?:gone|void|lifted|withdrawn|obsolete))""",
        "(?:规则|规矩|约定|要求|那条).{0,6}(?:取消|作废|不要了|不算|不用了)"
        " (?:取消|忘掉).{0,20}(?:规则|规矩|约定)",
    ),
    DUTY: any_of(
        r"""(?:you|we|i)_no_longer (?:you|we|i)_(?:don't|do_not)_.{1,100}any_?more you_can_stop
        ^(?:don't|do_not|no_need)_.{1,100}any_?more""",
        "不[用必]再 不再需要 ^以后.{0,20}不[用必].{1,30}了",
    ),
    BAN: any_of(
        r"(?:you_(?:can|may)|it's_(?:fine|ok|okay)_to)_.{1,100}(?:again|now|from_now_on) you_(?:can|may)_now",
        "(?:现在|以后).{0,10}可以.{1,30}了",
    ),
}


def words_of(text: str) -> list[str]:
    """Return the words that say what a rule is about, sorted. A repeat of the rule has the same."""
    return sorted({word for clause in _clauses(text) for word in _telling(clause.words, clause.tags)})


def choices_of(text: str) -> list[tuple[str, str]]:
    """Return each thing for which a rule makes a choice, and the choice: "end method name" and "_m"."""
    clauses = _clauses(text)
    found: list[tuple[str, str]] = []
    for clause in clauses:
        # "In the tests, use …" holds beside "In the app, use …".
        scopes = [one for one in clauses if one is not clause and one.words[0] in ("for", "in", "when", "on")]
        scope = {word for one in scopes for word in _telling(one.words, one.tags)}
        verb: list[str] = []
        for words, tags in _parts(clause):
            values = _values(words, tags)
            if not values or {*words} & {*_ADDING, "never", "them"} or "NOT" in tags:
                continue
            families = {_FAMILY_OF[value] for value in values if value in _FAMILY_OF}
            thing = [word for word in _telling(words, tags, values) if not families or word not in "缩进个"]
            # In "start classes with C and methods with m", the second part has the verb of the first.
            thing += [] if {"CONDUCT", "USE"} & {*tags} else verb
            verb = thing[:1]
            if thing or families:
                found.append((" ".join(sorted({*thing, *scope, *families})), " ".join(values)))
    return found


def given_up_in(text: str) -> list[str]:
    """Return what a statement names as gone altogether: "huey" of "We dropped Huey"."""
    if not announces_change(text):
        return []
    from uams_hybrid.conflicts.claims import read_claims, telling

    claims = (claim for claim in read_claims(text) if not telling(claim.topic))
    return [token.word for claim in claims for token in telling(claim.old)]


def how_taken_back(sentence: str) -> str | None:
    folded = fold(sentence)
    return next((way for way, pattern in _TAKING_BACK.items() if pattern.search(folded)), None)


def _clauses(text: str) -> list[Clause]:
    """Read a rule. What it quotes is a value here, and an alternative has its English name."""
    marked = _CHINESE_MEMBER.sub(lambda found: f" {_IN_ENGLISH[found[0]]} ", _LITERAL.sub(r" @\1 ", text))
    marked = re.sub(
        r"(?i)\b(?:start|begin) (?=[a-z]{1,20}ing )", "", marked
    )  # as in "start ending names with"
    clauses = (clause for clause in clauses_of(marked) if clause.words)
    return [clause._replace(words=[word.lstrip("@") or word for word in clause.words]) for clause in clauses]


def _parts(clause: Clause) -> Iterator[tuple[list[str], list[str]]]:
    """Cut a clause at each "and" after a value, and drop the reason or the old choice that follows one."""
    words: list[str] = []
    tags: list[str] = []
    for word, tag in zip(clause.words, clause.tags, strict=True):
        if (word in ("and", "to", "which") or tag in ("WHY", "RATHER")) and _values(words, tags):
            yield words, tags
            if word != "and":
                return
            words, tags = [], []
        else:
            words.append(word)
            tags.append(tag)
    yield words, tags


def _values(words: Sequence[str], tags: Sequence[str]) -> list[str]:
    numbers = [word for word, tag in zip(words, tags, strict=True) if tag == "number" or word in "两二四八"]
    if members := [word for word in words if word in _FAMILY_OF]:
        return members + numbers
    kept = [(word, tag) for word, tag in zip(words, tags, strict=True) if tag not in ("A", "THE")]
    values = []
    for (before, cue), (word, tag), (after, _) in zip(kept, kept[1:], [*kept[2:], ("", "")], strict=False):
        is_chosen = cue in ("USE", "DECIDE")
        is_name = tag in ("code", "name") or (tag == "word" and not before.isascii())
        if (is_name and (is_chosen or before in _BEFORE_A_VALUE)) or (
            is_chosen and tag == "word" and after == "for"
        ):
            values.append(word)
    # A number that follows a name says which thing is meant: "Python 2", "node 3".
    is_label = any(one in ("name", "code") and other == "number" for one, other in pairwise(tags))
    return values or (numbers if len(numbers) == 1 and not is_label else [])


def _telling(words: Sequence[str], tags: Sequence[str], values: Sequence[str] = ()) -> list[str]:
    kept = (
        word
        for word, tag in zip(words, tags, strict=True)
        if (tag in _TELLING_CLASSES or not tag.isupper() or word in ("before", "after"))
        and word not in (*values, "!", ":", "\0")
        and word not in STOP_WORDS
    )
    stems = (stem(_SAME_AS.get(stem(word), _SAME_AS.get(word, word))) for word in kept)
    return [one for one in stems if one not in _FRAMING_STEMS]
