"""Make text safe to show: without control characters that could drive a terminal, or a typed secret."""

import re

from uams_hybrid.messages import with_texts

# Control characters but for tab and line feed, and the marks that reorder or split a line.
_UNSAFE = (*range(9), *range(11, 32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: f"\\u{code:04x}" for code in _UNSAFE}


def harmless(text: str) -> str:
    """Spell out control characters. Inside a JSON string, the result means the same as `text`."""
    is_plain = text.replace("\n", "").isprintable()  # far quicker to tell than to translate
    return text if is_plain else text.translate(_ESCAPES)


def shown_reason(reason: str) -> str:
    """Return a refusal as one line. It may repeat what was typed, which may be a secret, or endless."""
    from uams_hybrid.text.credentials import mask_credentials

    def tidied(text: str) -> str:
        return re.sub(r"(\S{300})\S+", r"\1…", mask_credentials(" ".join(text.splitlines())))

    return with_texts(reason, tidied)
