"""A turn of a working session, and what is taken out of its text before it goes anywhere."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import sha256

from uams_hybrid.decoding import clean_text
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

USER, ASSISTANT, EDIT, FAILED, PASSED, PLAN = "user", "assistant", "edit", "failed", "passed", "plan"
AUTOMATED = "automated"  # a prompt that another agent, a hook, a schedule or a script sent
# The most characters that are kept of a turn, by its role.
LIMITS = {USER: 100_000, AUTOMATED: 6000, ASSISTANT: 6000, EDIT: 400, FAILED: 600, PASSED: 300, PLAN: 1500}
CUT = " […] "

# A dict, since it also travels as JSON: role, text, time (ISO 8601), key (the client's id of the event) and,
# where they apply, branch, worktree, unattended ("true") and corrects (its role when first sent).
Turn = dict[str, str]
Line = tuple[str, str]  # a turn's role and text

_MOST_SCANNED = 200_000
_TAG_LENGTH = 6
_HARMLESS_WORDS = ("-x", "-q", "-s", "-v", "-vv", "--quiet", "--verbose", "2>&1")


def kept_lines(lines: Iterable[Line]) -> list[Line]:
    """Return the lines as they may be stored, without those of which nothing is left."""
    kept = ((role, kept_text(text, LIMITS[role])) for role, text in lines if text)
    return [(role, text) for role, text in kept if text.replace(PRIVATE, "").strip()]


def kept_text(text: str, limit: int) -> str:
    """Return `text` without private spans, our own blocks and credentials, in at most `limit` characters."""
    from uams_hybrid.credentials import mask_credentials

    text = without_own_blocks(without_private(clean_text(text))).strip()
    # Masked before it is cut, since half of a secret is no longer recognised.
    if len(text) > _MOST_SCANNED:
        text = f"{text[: _MOST_SCANNED // 2]}\n{text[-_MOST_SCANNED // 2 :]}"
    text = mask_credentials(text)
    if len(text) <= limit:
        return text
    # A request tends to stand at the start, and a conclusion at the end.
    tail = limit // 3
    return mask_credentials(f"{text[: limit - tail - len(CUT)]}{CUT}{text[-tail:]}")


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


def plain_run(command: str) -> str:
    """Return a command without the flags that only change how much it prints, or how soon it stops."""
    words = (word for word in command.split() if word not in _HARMLESS_WORDS and not word.startswith("--tb="))
    return " ".join(word.rstrip("/") for word in words)


def covering_runs(command: str) -> list[str]:
    """Return the runs whose passing shows that `command` would pass: `pytest` for `pytest tests/a.py`."""
    runs = [run := plain_run(command)]
    program, _, target = run.rpartition(" ")
    if program.endswith((" -k", " -t", " -run")):
        return [run, *covering_runs(program.rpartition(" ")[0])]
    if any(word in program for word in ("test", "spec", "check", "lint", "mypy")) and {*"./"} & {*target}:
        cuts = (at for at in range(len(target)) if target.startswith(("/", "::"), at))
        runs += [program, f"{program} .", *(f"{program} {target[:at]}" for at in cuts)]
    return runs


def file_stem(session: str) -> str:
    """Return how the names of a captured session's files start."""
    return f"session--{turn_id(session)[:13]}"


def turn_id(*parts: str) -> str:
    """Return an id in the form of a UUID that a replay of the same event derives too."""
    code = sha256("\0".join(parts).encode(errors="replace")).hexdigest()
    return f"{code[:8]}-{code[8:12]}-{code[12:16]}-{code[16:20]}-{code[20:32]}"


def captured_id(session: str, key: str, body: str) -> str:
    """Return a captured turn's id. It ends in a tag of the text, which outlasts an edit or a deletion."""
    return turn_id(session, key, body)[:-_TAG_LENGTH] + text_tag(session, body)


def text_tag(session: str, body: str) -> str:
    """Return enough to know a turn again in its transcript, and too little to tell what it said."""
    return turn_id(session, body)[-_TAG_LENGTH:]


def role_and_text(body: str) -> Line:
    """Read the body of a stored turn."""
    role, colon, text = body.partition(": ")
    return (role, text) if colon and role in LIMITS else ("", body)
