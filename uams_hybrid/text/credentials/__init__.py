"""Find and mask credentials in text.

A secret is known by its own format, by its place in a URL or a command, by the label before it, or by the
heading above it. A finding refuses a write, so talk about secrets, references to them and placeholders must
pass.

Every text is scanned, and substring searches are far quicker than patterns. So patterns are kept as text, and
are compiled and tried only where such a search calls for it. To keep time linear, every repeat is bounded, or
belongs to a match that the search then moves past.
"""

import re

from uams_hybrid.text.credentials.formats import private_keys, service_tokens
from uams_hybrid.text.credentials.headings import in_tables, under_headings
from uams_hybrid.text.credentials.labels import label_hints, labelled
from uams_hybrid.text.credentials.logins import in_logins
from uams_hybrid.text.credentials.values import Credential, lowered

MASK = "[masked]"

_ID_LENGTH = 36
_WORD_OR_ID = r"[a-z-]{0,14}|[0-9a-f-]*"


def find_credentials(text: str) -> list[Credential]:
    """Return the secrets in `text`, in order and without overlaps."""
    if len(text) <= _ID_LENGTH and re.fullmatch(_WORD_OR_ID, text):
        return []  # most of an entry's fields
    lower = lowered(text)
    hints = label_hints(lower)
    found = [*private_keys(text), *service_tokens(text), *in_logins(text, lower, has_label=bool(hints))]
    if hints:
        found += [*labelled(text, hints), *in_tables(text, lower)]
    if "\n" in text:
        found += under_headings(text, lower)
    if not found:
        return found
    merged: list[Credential] = []
    # The sort is stable, so a known format names a secret that has a label too.
    for credential in sorted(found, key=lambda credential: credential.start):
        if merged and credential.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, credential.end))
        else:
            merged.append(credential)
    return merged


def mask_credentials(text: str) -> str:
    """Replace each secret with `[masked]`, keeping its line breaks so that line numbers hold."""
    # Masking one secret can lay bare another that was glued to it.
    while found := find_credentials(text):
        pieces = []
        done = 0
        for _, start, end in found:
            breaks = re.findall("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]", text[start:end])
            # The space keeps a lone CR from joining a later LF into one break.
            pieces += [text[done:start], MASK, *("\r " if mark == "\r" else mark for mark in breaks)]
            done = end
        text = "".join(pieces) + text[done:]
    return text


def under(title: str | None, text: str) -> str:
    """Return `text` below its title as a heading, which may be all that labels a secret."""
    return f"# {' '.join((title or '').split())[-100:]}\n{text}"


def mask_under(title: str | None, text: str) -> str:
    """Mask `text`, taking its title as a label. The title is not returned."""
    return mask_credentials(under(title, text)).partition("\n")[2]
