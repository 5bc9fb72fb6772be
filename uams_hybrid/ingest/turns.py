"""A turn of a working session, and what is taken out of its text before it goes anywhere."""

from __future__ import annotations

from uams_hybrid.decoding import clean_text
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

USER, ASSISTANT, EDIT, FAILED, PASSED, PLAN = "user", "assistant", "edit", "failed", "passed", "plan"
# The most characters that are kept of a turn, by its role.
LIMITS = {USER: 4000, ASSISTANT: 6000, EDIT: 400, FAILED: 600, PASSED: 300, PLAN: 1500}
PRIVATE = "[private]"

# A dict, since it also travels as JSON: role, text, time (ISO 8601) and key (the client's id of the event).
Turn = dict[str, str]

_MOST_SCANNED = 200_000


def kept_text(text: str, limit: int) -> str:
    """Return `text` without private spans, our own blocks and credentials, in at most `limit` characters."""
    from uams_hybrid.credentials import mask_credentials

    text = without_own_blocks(without_private(clean_text(text))).strip()
    # Masked before it is cut, since half of a secret is no longer recognised.
    text = mask_credentials(text[:_MOST_SCANNED])
    if len(text) <= limit:
        return text
    # A request tends to stand at the start, and a conclusion at the end.
    tail = limit // 3
    return mask_credentials(f"{text[: limit - tail - 5]} […] {text[-tail:]}")


def without_private(text: str) -> str:
    """Replace each `<private>` span. Spans may nest, and one that is never closed runs to the end."""
    if "<private" not in text.lower():
        return text
    import re

    pieces, depth, done = [], 0, 0
    for tag in re.finditer(r"(?i)<(/?)private(?:\s[^<>]{0,200})?>", text):
        if not tag[1]:
            if depth == 0:
                pieces += [text[done : tag.start()], PRIVATE]
            depth += 1
        elif depth:
            depth, done = depth - 1, tag.end()
    return "".join(pieces) + ("" if depth else text[done:])


def without_own_blocks(text: str) -> str:
    """Drop what we injected: some clients hand it back as part of the prompt, and models quote it."""
    if BLOCK_OPENING not in text:
        return text
    kept, is_inside = [], False
    for line in text.split("\n"):
        if not is_inside and BLOCK_OPENING in line:
            kept.append(line.partition(BLOCK_OPENING)[0])
            is_inside = True
        elif not is_inside:
            kept.append(line)
        elif line.lstrip().startswith(BLOCK_CLOSING):
            kept.append(line.partition(BLOCK_CLOSING)[2])
            is_inside = False
        elif not line.lstrip().startswith(("|", "- ", "#", "(")):
            # The block was quoted without its end.
            kept.append(line)
            is_inside = False
    return "\n".join(kept).replace("<hook_context>", "").replace("</hook_context>", "")


def role_and_text(body: str) -> tuple[str, str]:
    """Read the body of a stored turn."""
    role, colon, text = body.partition(": ")
    return (role, text) if colon and role in LIMITS else ("", body)
