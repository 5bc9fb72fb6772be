"""The addresses of servers that a user configures."""

from __future__ import annotations

from urllib.parse import urlsplit


def is_plain_url(url: str) -> bool:
    """Tell whether `url` is HTTP or HTTPS with no login, query or fragment, which could hold a secret."""
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_address and url.isprintable() and set(url).isdisjoint("@?# ")
