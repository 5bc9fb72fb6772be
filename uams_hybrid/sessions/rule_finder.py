"""Noting the rules in a file when it is indexed: each with its topic, and what takes one back.

The notes are quick to compare, so that `rules` can tell which still hold without judging any text.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from uams_hybrid.conflicts.suspects import announces_change
from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import Annotation
from uams_hybrid.index.queries.sessions import EVERYWHERE, RULE, source_turns
from uams_hybrid.sessions.lasting import FACT, STANDING, Clause, clauses_of, read
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.rules import BAN, DUTY, LEARNED, NAMED, POSSIBLE, SAID, SAVED, Noted
from uams_hybrid.sessions.statements import GUESS, LONGEST_STATEMENT, QUESTION, SECRET, Judged, any_of, judged
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store.entries import derived_id
from uams_hybrid.text.folding import fold
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.tokens import STOP_WORDS, stem
from uams_hybrid.vocabulary import LASTING_TYPES

# In characters. A longer entry holds more than one rule, but a learned one may have its neighbours too.
_LONGEST_ENTRY = {SAVED: 400, LEARNED: 750}

_MAX_PROMPT_LENGTH = 1500  # a longer one is mostly pasted, and its "always" and "never" are someone else's
_LONGEST_NEIGHBOUR = 150  # characters of a sentence that a rule needs beside it
_PROJECTS = r"(?:all|any|every)_(?:of_)?(?:my_)?(?:other_)?(?:projects?|repos?|repositor(?:y|ies))"
# "In any repo file" and "a button for all projects" speak of the product, and must stay in their project.
_ALL_PROJECTS = any_of(
    rf"""(?<!not_)(?:in|across)_{_PROJECTS}(?=_?(?:$|[^\w\s])|_(?:too|please|always|never|from|going|i|you)\b)
    (?:^|[.,;:(]_?|(?:goes|applies|holds|same|true|rule)_)(?:in|for|across|on|to)_{_PROJECTS}
    (?:whatever|whichever|no_matter_(?:what|which))_(?:the_)?project""",
    "(?<!不是)(?:所有|每个|任何|全部)的?(?:项目|仓库)(?!的|列表|页) (?:不管|无论)(?:哪个|什么)(?:项目|仓库)",
)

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


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries):
        role, text = role_and_text(entry.body)
        origin = LEARNED if source_turns(entry.source) else SAVED
        is_saved = entry.session is None and entry.memory_type in LASTING_TYPES
        if entry.is_chatter and role == USER and not entry.unattended:
            found = _in_turn(entry, text)
        elif is_saved and len(entry.body) <= _LONGEST_ENTRY[origin]:
            found = [_in_entry(entry, origin)]
        else:
            continue
        for key, noted in found:
            yield Annotation(number, RULE, key, json.dumps(noted, ensure_ascii=False))


def _in_turn(turn: Entry, prompt: str) -> list[tuple[str, Noted]]:
    """Return the key and value of an annotation for each rule or withdrawal that the person typed."""
    return [
        (key, one._replace(rule_id=derived_id("rule", turn.entry_id, str(one.number)), session=turn.session))
        for key, one in _in_prompt(prompt)
    ]


def _in_entry(entry: Entry, origin: str) -> tuple[str, Noted]:
    text = entry.body.strip()
    noted = _noted(0, text, entry.memory_type, 1.0, _how_taken_back(text))
    key = EVERYWHERE if origin == LEARNED and (not entry.project_id or _is_for_all(text)) else ""
    return key, noted._replace(rule_id=entry.entry_id, origin=origin)


@lru_cache(maxsize=512)  # a server indexes a session again with each of its turns
def _in_prompt(prompt: str) -> list[tuple[str, Noted]]:
    typed = typed_in(prompt)
    sentences = list(judged(typed)) if len(typed) <= _MAX_PROMPT_LENGTH else []
    found = []
    for number, one in enumerate(sentences):
        is_meant = one.reason not in (QUESTION, GUESS, SECRET) and len(one.sentence) <= LONGEST_STATEMENT
        takes_back = _how_taken_back(one.sentence) if is_meant and not one.is_for_now else None
        if one.score >= POSSIBLE and one.kind != FACT and takes_back != NAMED:
            noted = _noted(number, _with_neighbours(sentences, number), one.kind, one.score, takes_back)
        elif takes_back:
            noted = _noted(number, one.sentence, one.kind, 0.0, takes_back)
        else:
            continue
        # "Follow this from now on" names nothing.
        if noted.words and (takes_back or len(noted.words) > 1 or not _points(one.text)):
            found.append((EVERYWHERE if _is_for_all(noted.text) else "", noted))
    return found


def _with_neighbours(sentences: list[Judged], at: int) -> str:
    """Return a rule, after the sentence that says what "them" is, and before "That goes for all projects"."""
    text = sentences[at].text
    before, after = (
        "".join(
            one.sentence for one in some if one.reason != SECRET and len(one.sentence) <= _LONGEST_NEIGHBOUR
        )
        for some in (sentences[:at][-1:], sentences[at + 1 : at + 2])
    )
    words, tags = read(text)
    if before and "them" in words and "-s" not in tags[: words.index("them")]:
        text = f"{before} {text}"
    return f"{text} {after}" if _is_for_all(after) and len(_words_of(after)) <= 2 else text


def _noted(number: int, text: str, memory_type: str, score: float, takes_back: str | None) -> Noted:
    clauses = [clause for clause in clauses_of(text) if clause.words]
    is_standing = _is_for_all(text) or any(not STANDING.isdisjoint(clause.tags) for clause in clauses)
    main = next((one for one in clauses if _words_of(text[one.start : one.end])), None)
    is_ban = main is not None and ("NOT" in main.tags or has_negation(text[main.start : main.end]))
    return Noted(
        number=number,
        rule_id="",
        origin=SAID,
        session=None,
        text=text,
        memory_type=memory_type,
        score=round(score, 3),
        is_standing=is_standing,
        is_ban=is_ban,
        words=_words_of(text),
        choices=_choices_of(text),
        takes_back=takes_back,
        gives_up=_given_up_in(text),
    )


def _points(text: str) -> bool:
    return not {"POINT", "RULE"}.isdisjoint(read(text)[1])


def _is_for_all(text: str) -> bool:
    return _ALL_PROJECTS.search(fold(text)) is not None


def _words_of(text: str) -> list[str]:
    """Return the words that say what a rule is about, sorted. A repeat of the rule has the same."""
    return sorted({word for clause in _clauses(text) for word in _telling(clause.words, clause.tags)})


def _choices_of(text: str) -> list[tuple[str, str]]:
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


def _given_up_in(text: str) -> list[str]:
    """Return what a statement names as gone altogether: "huey" of "We dropped Huey"."""
    if not announces_change(text):
        return []
    from uams_hybrid.conflicts.claims import read_claims, telling

    claims = (claim for claim in read_claims(text) if not telling(claim.topic))
    return [token.word for claim in claims for token in telling(claim.old)]


def _how_taken_back(sentence: str) -> str | None:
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
