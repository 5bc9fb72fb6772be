"""Find and mask credentials in text.

A finding refuses a write, so talk about secrets, references to them and placeholders must pass.
Patterns are kept as text and compiled (and cached) by `re` once a substring check calls for them.
To keep time linear, every repeat is bounded, or belongs to a match that the search then moves past.
"""

import re

from uams_hybrid.credentials.finding import Credential
from uams_hybrid.credentials.formats import private_keys, tokens
from uams_hybrid.credentials.headings import in_tables, under_headings
from uams_hybrid.credentials.labels import labelled
from uams_hybrid.credentials.places import logins

__all__ = ["MASK", "Credential", "find_credentials", "mask_credentials", "mask_under", "under"]

MASK = "[masked]"


def find_credentials(text: str) -> list[Credential]:
    """Return the secrets in `text`, in order and without overlaps."""
    lower = text.lower()
    found = [*private_keys(text), *tokens(text), *logins(text, lower), *labelled(text, lower)]
    found += [*in_tables(text, lower), *under_headings(text, lower)]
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
    return mask_credentials(under(title, text)).partition("\n")[2]
