"""Which server to use, if any, and with which token."""

from __future__ import annotations

import os

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError


def server_url(flag: str | None, root_flag: str | None) -> str | None:
    """Return the server in force. A flag beats a variable, and a variable the config, be it for a root."""
    if flag is not None:
        return normalized(flag)
    if root_flag is not None:
        return None
    if named := os.environ.get("UAMS_SERVER"):
        return normalized(named)
    if os.environ.get("UAMS_ROOT"):
        return None
    path = config.user_config_path()
    configured = config.Table.of(path, config.read_toml(path), "server").text("url")
    return normalized(configured) if configured else None


def token_for(url: str, settings: config.Table) -> str | None:
    """Return the token for `url`. One that stands beside another URL in the config is not for this one."""
    configured = settings.text("url")
    fits = configured is None or normalized(configured) == url
    return os.environ.get("UAMS_TOKEN", "").strip() or (settings.text("token") if fits else None)


def normalized(url: str) -> str:
    from urllib.parse import urlsplit

    if not config.is_plain_url(url.strip()):
        # The URL is not repeated, since it may hold a password or a token.
        raise InvalidInputError(
            "the server must be a URL such as https://memory.example.com or http://127.0.0.1:8267, "
            "with no user, query or fragment"
        )
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
