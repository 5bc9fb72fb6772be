"""Looking for text that must not have been stored."""

from support import snapshot

HIDDEN = "<private>Zq8 salary</private>"


def holds(folder, text):
    return [
        path
        for path, data in snapshot(folder).items()
        if text.lower().encode() in (bytes(path) + data).lower()
    ]
