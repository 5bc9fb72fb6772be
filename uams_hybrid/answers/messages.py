"""Tell a conversation from a plain text, and read its turns."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.govern.rules import MAX_BODY_LENGTH
from uams_hybrid.ingest.turns import ASSISTANT, AUTOMATED, USER
from uams_hybrid.privacy.spans import without_private_turns

OTHER = "other"

_ROLES = {
    **dict.fromkeys(
        ("user", "human", "me", "q", "question", "用户", "用戶", "使用者", "我", "问", "問"), USER
    ),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "a", "answer", "助手", "助理", "答"), ASSISTANT),
    **dict.fromkeys(("claude", "chatgpt", "gemini", "codex"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", AUTOMATED, "系统", "系統"), OTHER),
}
_LABEL = re.compile(rf"^[ *]{{0,4}}({'|'.join(_ROLES)})\**[:：]\** ?", re.IGNORECASE | re.MULTILINE)


class Message(NamedTuple):
    role: str
    text: str


def conversation_in(text: str, answer: str | None = None) -> list[Message] | None:
    """Return the turns of a conversation, or of a question and its `answer`; None for a plain text."""
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError("the text is blank; give a few words, or - and the text on standard input")
    if len(text) + len(answer or "") > MAX_BODY_LENGTH:
        raise InvalidInputError(f"the text is over {MAX_BODY_LENGTH:,} characters; give it in parts")
    text = clean_text(text).strip()
    if answer is not None:
        return [Message(USER, text), Message(ASSISTANT, clean_text(answer))]
    messages = _from_json(text) if text[0] in "[{" else _from_lines(text)
    return messages and _without_private_turns(messages)


def as_said(text: str) -> list[Message]:
    """Return a plain text as the user's one message."""
    text = clean_text(text).strip()
    label = _LABEL.match(text)
    return [Message(USER, text[label.end() :] if label and _ROLES.get(label[1].lower()) == USER else text)]


def _without_private_turns(messages: list[Message]) -> list[Message]:
    texts = without_private_turns([message.text for message in messages])
    return [message._replace(text=text) for message, text in zip(messages, texts, strict=True)]


def _from_lines(text: str) -> list[Message] | None:
    before, *parts = _LABEL.split(text)
    turns = zip(parts[::2], parts[1::2], strict=True)
    messages = [Message(_ROLES.get(role.lower(), OTHER), said.strip()) for role, said in turns]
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
        Message(_ROLES.get(str(turn["role"]).lower(), OTHER), _text(turn.get("content"))) for turn in turns
    ]


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _text(content: object) -> str:
    """Content is a text, or a list of parts of which only some are texts."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return clean_text("\n".join(text for text in texts if isinstance(text, str)))
