"""`extract`: what is durable in a message or a conversation, by rules and then perhaps by a model."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uams_hybrid.changes.rules import MAX_BODY_LENGTH
from uams_hybrid.chat.llm import Endpoint
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.privacy.spans import without_private, without_private_turns
from uams_hybrid.result import Result
from uams_hybrid.sessions.lasting import DECISION, FACT, PREFERENCE, read
from uams_hybrid.sessions.pasted import parts_of
from uams_hybrid.sessions.statements import (
    CHATTER,
    LONGEST_STATEMENT,
    PASSING,
    PASTED,
    QUESTION,
    REQUEST,
    SECRET,
    SPEAKS_OF_ITSELF,
    LeftOut,
    Statement,
    any_of,
    left_out,
    sift,
    subject_of,
)
from uams_hybrid.sessions.turns import ASSISTANT, AUTOMATED, USER
from uams_hybrid.text.credentials import MASK
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.folding import fold

_Sentence = Statement | LeftOut

_OTHER = "other"  # the role of whoever is neither the user nor the assistant

_ROLES = {
    **dict.fromkeys(
        ("user", "human", "me", "q", "question", "用户", "用戶", "使用者", "我", "问", "問"), USER
    ),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "a", "answer", "助手", "助理", "答"), ASSISTANT),
    **dict.fromkeys(("claude", "chatgpt", "gemini", "codex"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", AUTOMATED, "系统", "系統"), _OTHER),
}
_LABEL = re.compile(rf"^[ *]{{0,4}}({'|'.join(_ROLES)})\**[:：]\** ?", re.IGNORECASE | re.MULTILINE)


_SHORT_REPLY = 120  # bytes
_MOST_LISTED = 100
_MOST_OFFERED = 40
_TYPES = {"preference": PREFERENCE, "decision": DECISION, "fact": FACT}
_TASK = (
    "You keep the long-term memory of an AI agent. Of the numbered sentences, choose those that will still "
    "be worth knowing next month: a lasting fact, a preference or a decision. Leave out chatter, guesses, "
    'the state of the work and one-off orders. Most often none is: {"durable": []}. '
    'Else: {"durable": [{"number": 1, "type": "fact"}]}.'
)

# A question whose answer will soon be of no use.
_FLEETING_QUESTION = any_of(
    r"""why ^(?:can|could|would|will|shall|should|may|did|want) how_(?:do|can|should|would|to|are|about|come)
    now yet done finished ready still wrong happen\w* errors? fail\w* next else time_is_it this that
    (?:is|does)_it\W*$ you_(?:think|need) me""",
    r"""为什么 为啥 怎么(?:办|样|回事|了|改|修) 能不能 可以 帮 要不要 要.{0,8}吗 [完好]了 现在 几点了 报错
    问题 还有 继续 这 那个""",
)
_NO_ANSWER = any_of(
    r"""(?:don't|do_not)_(?:know|have) no_idea sorry unclear depends let_me i'll i_will
    (?:good|great)_question ^(?:sure|ok|okay|certainly|of_course|hi|hello|thanks|hmm)\W*$
    whatever whichever :$""",
    r"""不知道 不清楚 抱歉 看情况 取决于 我来 让我 好问题 随便 都行 ^(?:好的?|嗯+|当然|你好)\W*$ :$""",
)
_ASKS_SECRET = any_of(
    # Not `\b`, which sees no boundary in 你的token.
    r"""^(?!where|.*哪[里儿]?\W*$).*(?<![a-z\d])\
    (?:pass(?:word|phrase|code)|pin|token|secret|(?:api|access|private|the)_key|credential)\
    (?!s?_?(?:usage|limit|count|budget|消耗|用量|数量|上限))s?""",
    "^(?!.*哪[里儿]?\\W*$).*(?:密码|口令|密钥|秘钥|私钥|令牌|验证码)",
)
_HAND_OVER = any_of("paste send give tell share provide enter i_need", "发[我给一] 给我 告诉 提供 输入 贴")
_ASKS_TASTE = any_of("prefer like favou?rite rather", "喜欢 偏好 习惯 倾向")


class Message(NamedTuple):
    role: str
    text: str


class Extraction(Result):
    method: str  # "rules", or "model" if one looked too
    count: int
    statements: tuple[Statement, ...]
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...] = ()


def extract(messages: Sequence[Message], endpoint: Endpoint | None) -> Extraction:
    found = list(dict.fromkeys(_sift_conversation(messages)))
    method, warnings = "rules", []
    doubtful = [one for one in found if _is_doubtful(one) and len(one.text) <= LONGEST_STATEMENT]
    if endpoint and doubtful:
        try:
            chosen = _chosen_by_model(doubtful[:_MOST_OFFERED], endpoint)
            method, found = "model", [chosen.get(one, one) for one in found]
            if len(doubtful) > _MOST_OFFERED:
                warnings.append(f"the model saw {_MOST_OFFERED} of {len(doubtful)} doubtful sentences")
        except ModelError as error:
            warnings.append("extracted by rules only: " + error.message)
    kept = tuple(one for one in found if isinstance(one, Statement))
    rest = sorted((one for one in found if isinstance(one, LeftOut)), key=lambda one: one.reason != SECRET)
    if len(rest) > _MOST_LISTED:
        warnings.append(f"{len(rest)} sentences were left out, of which {_MOST_LISTED} are listed")
    return Extraction(method, len(kept), kept, tuple(rest[:_MOST_LISTED]), tuple(warnings))


def conversation_in(text: str, answer: str | None = None) -> list[Message] | None:
    """Return the turns of a conversation, or of a question and its `answer`; None for a plain text."""
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError("the text is blank; give a few words, or - and the text on standard input")
    if len(text) + len(answer or "") > MAX_BODY_LENGTH:
        raise InvalidInputError(f"the text is over {MAX_BODY_LENGTH:,} characters; give it in parts")
    text = clean_text(text).strip()
    messages: list[Message] | None
    if answer is not None:
        messages = [Message(USER, text), Message(ASSISTANT, clean_text(answer))]
    else:
        messages = _from_json(text) if text[0] in "[{" else _from_lines(text)
    if not messages:
        return None
    texts = without_private_turns([message.text for message in messages])
    return [message._replace(text=text) for message, text in zip(messages, texts, strict=True)]


def as_said(text: str) -> list[Message]:
    """Return a plain text as the user's one message."""
    text = without_private(clean_text(text)).strip()
    label = _LABEL.match(text)
    return [Message(USER, text[label.end() :] if label and _ROLES.get(label[1].lower()) == USER else text)]


def _from_lines(text: str) -> list[Message] | None:
    before, *parts = _LABEL.split(text)
    turns = zip(parts[::2], parts[1::2], strict=True)
    messages = [Message(_ROLES.get(role.lower(), _OTHER), said.strip()) for role, said in turns]
    # "User: deploy", a line of some settings, is no conversation.
    has_both = {USER, ASSISTANT} <= {message.role for message in messages}
    return messages if has_both and not before else None


def _from_json(text: str) -> list[Message] | None:
    whole = _parsed(text)
    if isinstance(whole, dict):
        whole = whole.get("messages", [whole])
    items = whole if isinstance(whole, list) else [_parsed(line) for line in text.split("\n") if line.strip()]
    turns = [item for item in items if isinstance(item, dict) and "role" in item]
    if len(turns) < len(items) or not any("content" in turn for turn in turns):
        return None
    return [
        Message(_ROLES.get(str(turn["role"]).lower(), _OTHER), _text(turn.get("content"))) for turn in turns
    ]


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _text(content: object) -> str:
    """Return the text of a message's content, which may be a list of parts, such as texts and images."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return clean_text("\n".join(text for text in texts if isinstance(text, str)))


def _sift_conversation(messages: Sequence[Message]) -> Iterator[_Sentence]:
    """Yield every sentence. Durable are what the user states, and the replies to lasting questions."""
    question: str | None = None
    is_secret_due = is_about_paste = False
    for message in messages:
        if message.role == _OTHER:
            continue
        own, pasted = (message.text, "") if message.role == ASSISTANT else parts_of(message.text)
        found = list(sift(own))
        asked = [one.text for one in found if isinstance(one, LeftOut) and one.reason == QUESTION]
        wants_secret = any(isinstance(one, LeftOut) and _asks_secret(one) for one in found)
        if is_secret_due:
            # A bare password looks like any word, so the whole reply to a request for one is dropped.
            found, pasted = [left_out(MASK, SECRET) for _ in found[:1]], ""
        if message.role == ASSISTANT and is_about_paste:
            found = [_as_pasted(one) for one in found]  # a summary or a translation repeats the paste
        elif message.role == ASSISTANT:
            found = [_from_assistant(one, is_reply=question is not None) for one in found]
        if question and found and _needs_its_question(found[0]):
            found[0] = _with_question(question, found[0].text)
        yield from found
        foreign = list(sift(pasted))
        yield from map(_as_pasted, foreign)
        if message.role != ASSISTANT:
            is_about_paste = any(isinstance(one, Statement) for one in foreign)
        is_secret_due = wants_secret
        question = asked[-1] if asked and _is_lasting(asked[-1]) else None


def _as_pasted(one: _Sentence) -> LeftOut:
    return one if isinstance(one, LeftOut) and one.reason == SECRET else left_out(one.text, PASTED)


def _asks_secret(one: LeftOut) -> bool:
    said = fold(one.text)
    return bool(_ASKS_SECRET.search(said) and (one.reason == QUESTION or _HAND_OVER.search(said)))


def _from_assistant(one: _Sentence, *, is_reply: bool) -> _Sentence:
    """Keep only decisions, and facts that were asked for. The rest is mostly the assistant's own doings."""
    if isinstance(one, LeftOut):
        return one
    words, tags = read(one.text)
    # "Go with Postgres" is advice, which the user may not take.
    is_advice = tags[0] in ("JOB", "CONDUCT", "USE", "NOT", "ALWAYS", "PLEASE") or words[0] == "go_with"
    is_wanted = is_reply or (one.memory_type == DECISION and "DECIDE" in tags)
    if is_advice or not is_wanted or SPEAKS_OF_ITSELF.search(fold(one.text)):
        return left_out(one.text, CHATTER)
    return one if one.memory_type != PREFERENCE else Statement(one.text, FACT, one.subject)


def _is_lasting(question: str) -> bool:
    return not (_FLEETING_QUESTION.search(fold(question)) or {"NOW", "POINT"} & {*read(question)[1]})


def _needs_its_question(reply: _Sentence) -> bool:
    """Tell whether a reply, such as "8443" or "It is in infra/", is durable together with its question."""
    return (
        _is_doubtful(reply)
        and len(reply.text.encode()) <= _SHORT_REPLY
        and not _NO_ANSWER.search(fold(reply.text))
        and {"NOW", "TROUBLE"}.isdisjoint(read(reply.text)[1])
    )


def _with_question(question: str, reply: str) -> Statement:
    text = f"{question} {reply}" if question.endswith(("?", "？")) else f"{question}? {reply}"
    kind = PREFERENCE if _ASKS_TASTE.search(fold(question)) else FACT
    return Statement(text, kind, subject_of(text if kind == PREFERENCE else question))


def _is_doubtful(one: _Sentence) -> bool:
    return isinstance(one, LeftOut) and one.reason in (CHATTER, PASSING, REQUEST)


def _chosen_by_model(doubtful: list[_Sentence], endpoint: Endpoint) -> dict[_Sentence, Statement]:
    """Let the model pick the durable sentences. It gives only their numbers, so it cannot make one up."""
    numbered = dict(enumerate(doubtful, 1))
    choice = {
        "type": "object",
        "properties": {"number": {"enum": [*numbered]}, "type": {"enum": [*_TYPES]}},
        "required": ["number", "type"],
    }
    reply = endpoint.ask(
        _TASK,
        {"sentences": [{"number": number, "text": one.text} for number, one in numbered.items()]},
        {"durable": {"type": "array", "items": choice, "maxItems": len(numbered)}},
    )
    try:
        picks = [(numbered[pick["number"]], _TYPES[pick["type"]]) for pick in reply["durable"]]
    except (LookupError, TypeError) as error:
        raise ModelError("the model chose a sentence or a type that there is not") from error
    return {one: Statement(one.text, kind, subject_of(one.text)) for one, kind in picks}
