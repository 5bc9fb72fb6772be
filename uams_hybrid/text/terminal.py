"""Escape the control characters by which stored text could drive a terminal."""

# Control characters but for tab and line feed, and the marks that reorder or split a line.
_UNSAFE = (*range(9), *range(11, 32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: f"\\u{code:04x}" for code in _UNSAFE}


def harmless(text: str) -> str:
    """Spell out control characters. Inside a JSON string, the result means the same as `text`."""
    return text.translate(_ESCAPES)
