"""Telling what one person wants of their agents from what holds for a whole team."""

from __future__ import annotations

from uams_hybrid.answers import cues
from uams_hybrid.answers.sifting import FACT, PREFERENCE, statements
from uams_hybrid.entry import Entry
from uams_hybrid.index.folding import fold
from uams_hybrid.ingest.turns import USER, role_and_text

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
