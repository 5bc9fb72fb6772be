"""What git and ssh print when they fail, cut down to its reason and to what the user can do."""

from __future__ import annotations

import re

# What ssh failed with stands just above this, below any banner of the server.
_AFTER_SSH = "fatal: Could not read from remote repository"
_ADVICE = {
    "REMOTE HOST IDENTIFICATION HAS CHANGED": "the host has a new key; ask its owner why",
    "Host key verification failed": "connect once with ssh, to check and accept the host's key",
    r"Permission denied \(": "give the host your ssh key and, if that has a passphrase, run `ssh-add`",
    "could not read (?:Username|Password)|Authentication failed": (
        "store a valid login in a git credential helper (`git help credentials`), or use ssh"
    ),
    "certificate verif|SSL certificate": "if its certificate is your own, name it in git's http.sslCAInfo",
}


def reason_in(complaint: str) -> str:
    before, is_of_ssh, _ = complaint.partition(_AFTER_SSH)
    lines = [" ".join(line.split()) for line in before.splitlines()]
    telling = [
        line
        for line in lines
        if re.search(r"\w", line.removeprefix("remote:"))
        and not line.lower().startswith(("to ", "hint", "warning"))
    ]
    return " ".join(telling[-1:] if is_of_ssh else telling[:2]) or is_of_ssh


def advice_on_access(complaint: str) -> str | None:
    """Say what to do if one end did not accept who the other is, which no second try would change."""
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, complaint)), None)
