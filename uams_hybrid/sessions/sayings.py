"""The rules in a prompt or a saved entry, each with what `rules` needs to compare it with others."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.rules import EVERYWHERE
from uams_hybrid.sessions import topics
from uams_hybrid.sessions.cues import any_of
from uams_hybrid.sessions.lasting import FACT
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.rules import LEARNED, NAMED, POSSIBLE, SAID, Noted
from uams_hybrid.sessions.statements import GUESS, LONGEST_STATEMENT, QUESTION, SECRET, Judged, judged
from uams_hybrid.sessions.wording import STANDING, clauses_of, read
from uams_hybrid.store.entries import derived_id
from uams_hybrid.text.folding import fold
from uams_hybrid.text.negation import has_negation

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


def in_prompt(turn: Entry, prompt: str) -> Iterator[tuple[str, Noted]]:
    """Yield the key and value of an annotation for each rule or withdrawal that the person typed."""
    for key, noted in _in_prompt(prompt):
        rule_id = derived_id("rule", turn.entry_id, str(noted.number))
        yield key, noted._replace(rule_id=rule_id, session=turn.session)


def in_entry(entry: Entry, origin: str) -> Iterator[tuple[str, Noted]]:
    text = entry.body.strip()
    noted = _noted(0, text, entry.memory_type, 1.0, topics.how_taken_back(text))
    key = EVERYWHERE if origin == LEARNED and (not entry.project_id or _is_for_all(text)) else ""
    yield key, noted._replace(rule_id=entry.entry_id, origin=origin)


@lru_cache(maxsize=512)  # a server indexes a session again with each of its turns
def _in_prompt(prompt: str) -> list[tuple[str, Noted]]:
    typed = typed_in(prompt)
    sentences = list(judged(typed)) if len(typed) <= _MAX_PROMPT_LENGTH else []
    found = []
    for number, one in enumerate(sentences):
        is_meant = one.reason not in (QUESTION, GUESS, SECRET) and len(one.sentence) <= LONGEST_STATEMENT
        takes_back = topics.how_taken_back(one.sentence) if is_meant and not one.is_for_now else None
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
    return f"{text} {after}" if _is_for_all(after) and len(topics.words_of(after)) <= 2 else text


def _noted(number: int, text: str, memory_type: str, score: float, takes_back: str | None) -> Noted:
    clauses = [clause for clause in clauses_of(text) if clause.words]
    is_standing = _is_for_all(text) or any(not STANDING.isdisjoint(clause.tags) for clause in clauses)
    main = next((one for one in clauses if topics.words_of(text[one.start : one.end])), None)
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
        words=topics.words_of(text),
        choices=topics.choices_of(text),
        takes_back=takes_back,
        gives_up=topics.given_up_in(text),
    )


def _points(text: str) -> bool:
    return not {"POINT", "RULE"}.isdisjoint(read(text)[1])


def _is_for_all(text: str) -> bool:
    return _ALL_PROJECTS.search(fold(text)) is not None
